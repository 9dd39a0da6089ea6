//! Finished blobs on disk, since pipelines made from binaries bypass the driver's caches.
//!
//! A process appends to a *pack* of its own, and then notes the entry in that pack's index. A
//! checksum guards each entry, so any number of processes may share the cache or be killed. A hit
//! is one read, where a file for each entry would cost more than the driver's whole warm path.
//! The size is bounded by dropping the packs that were used longest ago.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

const PACK: &str = "pack";
const INDEX: &str = "index";
/// In an index: a key, and the offset and length of its entry.
const RECORD_BYTES: usize = 24;
/// A pack has at most this share of the limit, and counts as no less than the other.
const SHARES: [u64; 2] = [64, 1024];
const MOST_OPEN_PACKS: usize = 8;

pub struct DiskCache {
    root: PathBuf,
    limit: u64,
    /// Starts the names of the packs of this build of raddle, which must use no others.
    prefix: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    packs: Vec<PathBuf>,
    places: FxHashMap<u128, Place>,
    open: FxHashMap<usize, Arc<File>>,
    writer: Option<Writer>,
}

#[derive(Clone, Copy)]
struct Place {
    pack: usize,
    offset: u32,
    length: u32,
}

struct Writer {
    pack: File,
    index: File,
    /// Of the last entry.
    last: Place,
}

impl DiskCache {
    pub const DEFAULT_LIMIT: u64 = 1 << 30;

    /// What other processes add from now on goes unseen.
    pub fn open(root: PathBuf, limit: u64, build: u64) -> Self {
        let (prefix, mut state) = (format!("{build:016x}-"), State::default());
        let entries = fs::read_dir(&root).into_iter().flatten().flatten();
        let ours = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
        let mut indices = Vec::from_iter(
            ours.map(|entry| entry.path())
                .filter(|path| is(path, INDEX)),
        );
        // A later entry stands in for a damaged one.
        indices.sort();
        for path in indices {
            let (pack, records) = (state.packs.len(), fs::read(&path).unwrap_or_default());
            let records = records.as_chunks().0.iter();
            state
                .places
                .extend(records.map(|record| read_record(record, pack)));
            state.packs.push(path.with_extension(PACK));
        }
        Self {
            root,
            limit,
            prefix,
            state: Mutex::new(state),
        }
    }

    /// A damaged entry is a miss.
    pub fn get(&self, key: u128) -> Option<Vec<Vec<u8>>> {
        let (file, place) = self.state.lock().find(key)?;
        let mut entry = vec![0; u64::from(place.length).min(self.limit / SHARES[0]) as usize];
        file.read_exact_at(&mut entry, place.offset.into()).ok()?;
        decode(key, &entry)
    }

    pub fn put(&self, key: u128, blobs: &[&[u8]]) -> io::Result<()> {
        let entry = encode(key, blobs);
        let Some(room) = (self.limit / SHARES[0]).checked_sub(entry.len() as u64) else {
            return Ok(());
        };
        let mut state = self.state.lock();
        // After an error the files have torn ends, so the writer is put back only on success.
        let mut writer = match state.writer.take() {
            Some(writer) if u64::from(writer.last.offset + writer.last.length) <= room => writer,
            _ => self.start_pack(&mut state.packs)?,
        };
        let place = &mut writer.last;
        (place.offset, place.length) = (place.offset + place.length, entry.len() as u32);
        writer.pack.write_all(&entry)?;
        let [offset, length] = [place.offset, place.length].map(u32::to_le_bytes);
        writer
            .index
            .write_all(&[&key.to_le_bytes()[..], &offset, &length].concat())?;
        state.places.insert(key, *place);
        state.writer = Some(writer);
        Ok(())
    }

    fn start_pack(&self, packs: &mut Vec<PathBuf>) -> io::Result<Writer> {
        fs::create_dir_all(&self.root)?;
        self.make_room()?;
        let time = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_nanos();
        let name = format!("{}{time:016x}-{}", self.prefix, std::process::id());
        let path = self.root.join(name).with_extension(PACK);
        let writer = Writer {
            pack: File::create_new(&path)?,
            index: File::create_new(path.with_extension(INDEX))?,
            last: Place {
                pack: packs.len(),
                offset: 0,
                length: 0,
            },
        };
        packs.push(path);
        Ok(writer)
    }

    /// Removes the oldest packs, until a full one fits beside the rest.
    fn make_room(&self) -> io::Result<()> {
        let mut packs = Vec::new();
        for path in fs::read_dir(&self.root)?
            .flatten()
            .map(|entry| entry.path())
        {
            // Another process may be removing it.
            match path.metadata() {
                Ok(found) if is(&path, PACK) => packs.push((found.modified()?, found.len(), path)),
                // The folders of an earlier layout, which no build would otherwise remove.
                Ok(_) if path.file_name().is_some_and(|name| name.len() == 2) => {
                    drop(fs::remove_dir_all(path))
                }
                _ => {}
            }
        }
        packs.sort();
        let mut total = self.limit / SHARES[0];
        for (_, size, path) in packs.into_iter().rev() {
            total += size.max(self.limit / SHARES[1]);
            if total > self.limit {
                let _ = fs::remove_file(path.with_extension(INDEX));
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

impl State {
    fn find(&mut self, key: u128) -> Option<(Arc<File>, Place)> {
        let place = *self.places.get(&key)?;
        if !self.open.contains_key(&place.pack) {
            let file = File::open(&self.packs[place.pack]).ok()?;
            // A read-only cache still serves hits.
            let _ = file.set_modified(SystemTime::now());
            if self.open.len() >= MOST_OPEN_PACKS {
                self.open.clear();
            }
            self.open.insert(place.pack, Arc::new(file));
        }
        Some((self.open[&place.pack].clone(), place))
    }
}

fn is(path: &Path, kind: &str) -> bool {
    path.extension().is_some_and(|extension| extension == kind)
}

fn read_record(record: &[u8; RECORD_BYTES], pack: usize) -> (u128, Place) {
    let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| record[at + byte]));
    let key = u128::from_le_bytes(std::array::from_fn(|byte| record[byte]));
    (
        key,
        Place {
            pack,
            offset: word(16),
            length: word(20),
        },
    )
}

fn checksum(key: u128, body: &[u8]) -> [u8; 8] {
    xxh3_64_with_seed(body, (key >> 64) as u64 ^ key as u64).to_le_bytes()
}

fn encode(key: u128, blobs: &[&[u8]]) -> Vec<u8> {
    let mut body = Vec::new();
    for blob in blobs {
        body.extend((blob.len() as u32).to_le_bytes());
        body.extend(*blob);
    }
    [&checksum(key, &body), &body[..]].concat()
}

fn decode(key: u128, entry: &[u8]) -> Option<Vec<Vec<u8>>> {
    let (stored, mut body) = entry.split_first_chunk()?;
    if *stored != checksum(key, body) {
        return None;
    }
    let mut blobs = Vec::new();
    while let Some((length, rest)) = body.split_first_chunk() {
        let (blob, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        blobs.push(blob.to_vec());
        body = rest;
    }
    Some(blobs)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const PACK_BYTES: usize = 1000;

    /// As a new process would.
    fn open(root: &tempfile::TempDir) -> DiskCache {
        DiskCache::open(root.path().join("new"), PACK_BYTES as u64 * SHARES[0], 1)
    }

    #[test]
    fn any_damage_is_a_miss() {
        let root = tempfile::tempdir().unwrap();
        let cache = open(&root);
        cache.put(7, &[b"vertex", b"fragment"]).unwrap();
        let pack = cache.state.lock().packs[0].clone();
        for path in [pack.with_extension(INDEX), pack] {
            assert_eq!(open(&root).get(7).unwrap(), [&b"vertex"[..], b"fragment"]);
            let whole = fs::read(&path).unwrap();
            for at in 0..whole.len() {
                let mut flipped = whole.clone();
                flipped[at] ^= 1;
                for damaged in [&whole[..at], &flipped] {
                    fs::write(&path, damaged).unwrap();
                    let cache = open(&root);
                    assert_eq!([6, 7].map(|key| cache.get(key)), [None, None], "at {at}");
                }
            }
            fs::write(path, whole).unwrap();
        }
        assert_eq!(DiskCache::open(cache.root, cache.limit, 2).get(7), None);
    }

    #[test]
    fn a_full_cache_drops_what_was_used_longest_ago() {
        let root = tempfile::tempdir().unwrap();
        let (cache, blob) = (open(&root), [0; PACK_BYTES - 12]);
        for key in 0..SHARES[0] {
            cache.put(key.into(), &[&blob]).unwrap();
            let file = File::open(cache.state.lock().packs.last().unwrap()).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(100 - key))
                .unwrap();
        }
        assert!(cache.get(0).is_some());
        cache.put(100, &[&blob]).unwrap();
        cache.put(101, &[&blob, &blob]).unwrap();
        let kept = [0, 1, 2, 100, 101].map(|key| open(&root).get(key).is_some());
        assert_eq!(kept, [true, false, true, true, false]);
    }

    #[test]
    fn concurrent_writers_lose_nothing() {
        let root = &tempfile::tempdir().unwrap();
        let entry = |key: u128| vec![key as u8; 100];
        std::thread::scope(|scope| {
            for first in [0, 50, 100, 150] {
                scope.spawn(move || {
                    let cache = open(root);
                    for key in first..first + 50 {
                        cache.put(key, &[&entry(key)]).unwrap();
                        assert_eq!(open(root).get(key), Some(vec![entry(key)]));
                    }
                });
            }
        });
        let cache = open(root);
        assert!((0..200).all(|key| cache.get(key) == Some(vec![entry(key)])));
    }
}
