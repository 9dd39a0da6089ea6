//! Remembers recent results, as programs make many pipelines out of the same shaders.
//!
//! Each half of the work is a pure function of its input, and its key is a hash of all of that.

use std::hash::Hash;
use std::sync::{Arc, LazyLock, Mutex};

use lru::LruCache;
use xxhash_rust::xxh3::Xxh3Default;

use crate::ir::Function;
use crate::{Options, Result, Shader, Skip};

const MOST_ENTRIES: usize = 512;
const MOST_BYTES: usize = 8 << 20;

/// From a stage's SPIR-V to its optimised IR.
pub static OPTIMISED: Memory<Function> = Memory::new(Function::bytes);
/// From a hardware shader's IR to its code.
pub static GENERATED: Memory<Shader> = Memory::new(Shader::bytes);

/// `None` where reuse is off.
#[derive(Clone, Copy)]
pub struct Key(Option<u128>);

impl Key {
    pub fn of(input: impl Hash, options: &Options) -> Key {
        let hash = || {
            let mut hasher = Xxh3Default::new();
            (input, options).hash(&mut hasher);
            hasher.digest128()
        };
        Key((!options.skip.contains(Skip::REUSE)).then(hash))
    }
}

pub struct Memory<T> {
    /// Nobody waits for the lock: it is quicker to compile, and a fork may have left it held.
    recent: LazyLock<Mutex<Recent<T>>>,
    weigh: fn(&T) -> usize,
}

struct Recent<T> {
    results: LruCache<u128, Arc<T>>,
    bytes: usize,
}

impl<T: Clone> Memory<T> {
    const fn new(weigh: fn(&T) -> usize) -> Self {
        let recent: LazyLock<_> = LazyLock::new(|| {
            Mutex::new(Recent {
                results: LruCache::unbounded(),
                bytes: 0,
            })
        });
        Self { recent, weigh }
    }

    pub fn recall_or(&self, key: Key, make: impl FnOnce() -> Result<T>) -> Result<T> {
        let Key(Some(key)) = key else {
            return make();
        };
        if let Some(result) = self.recall(key) {
            return Ok(T::clone(&result));
        }
        let result = make()?;
        if (self.weigh)(&result) <= MOST_BYTES / 4 {
            self.keep(key, Arc::new(result.clone()));
        }
        Ok(result)
    }

    fn recall(&self, key: u128) -> Option<Arc<T>> {
        self.recent.try_lock().ok()?.results.get(&key).cloned()
    }

    fn keep(&self, key: u128, result: Arc<T>) {
        let Ok(mut recent) = self.recent.try_lock() else {
            return;
        };
        let bytes = (self.weigh)(&result);
        if recent.results.put(key, result).is_none() {
            recent.bytes += bytes;
        }
        while (recent.bytes > MOST_BYTES || recent.results.len() > MOST_ENTRIES)
            && let Some((_, oldest)) = recent.results.pop_lru()
        {
            recent.bytes -= (self.weigh)(&oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_made(memory: &Memory<usize>, bytes: usize, skip: Skip) -> bool {
        let options = Options {
            skip,
            ..Options::default()
        };
        let mut is_made = false;
        let result = memory.recall_or(Key::of(bytes, &options), || {
            is_made = true;
            Ok(bytes)
        });
        assert_eq!(result.unwrap(), bytes);
        is_made
    }

    #[test]
    fn only_the_same_input_and_options_are_recalled() {
        let memory = Memory::new(|bytes| *bytes);
        assert!(is_made(&memory, 1, Skip::empty()));
        assert!(!is_made(&memory, 1, Skip::empty()));
        assert!(is_made(&memory, 2, Skip::empty()));
        assert!(is_made(&memory, 1, Skip::UNROLL));
        assert!(is_made(&memory, 1, Skip::REUSE));
        assert!(is_made(&memory, 1, Skip::REUSE));
    }

    #[test]
    fn the_oldest_results_make_room() {
        for (first, count) in [(0, MOST_ENTRIES + 1), (MOST_BYTES / 8, 8)] {
            let memory = Memory::new(|bytes| *bytes);
            assert!((first..first + count).all(|bytes| is_made(&memory, bytes, Skip::empty())));
            assert!(!is_made(&memory, first + 1, Skip::empty()));
            assert!(is_made(&memory, first, Skip::empty()));
        }
    }
}
