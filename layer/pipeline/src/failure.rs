//! Why a pipeline has no code.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use raddle_compiler::ErrorKind;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// Holds a noun phrase for the feature that raddle lacks.
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error("{0}")]
    Failed(String),
}

impl From<raddle_compiler::Error> for Failure {
    fn from(error: raddle_compiler::Error) -> Self {
        match error.kind() {
            ErrorKind::Unsupported(feature) => Self::Unsupported(feature.clone()),
            _ => Self::Failed(error.to_string()),
        }
    }
}

thread_local! {
    /// Set while the thread is in [`guarded`], and filled by a panic.
    static PANIC: Cell<Option<String>> = const { Cell::new(None) };
}

/// Turns a panic into a failure, and keeps it off stderr unless `RUST_BACKTRACE` is set.
pub fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, Failure> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let place = info.location().map(ToString::to_string).unwrap_or_default();
            let message = format!("{} at {place}", info.payload_as_str().unwrap_or("panic"));
            let guarded = PANIC.try_with(|slot| slot.replace(Some(message)).is_some());
            if guarded != Ok(true) || std::env::var_os("RUST_BACKTRACE").is_some() {
                report(info);
            }
        }));
    });
    // An exit handler can get here after the thread's storage is gone.
    let swap = |value| PANIC.try_with(|slot| slot.replace(value)).ok().flatten();
    let outer = swap(Some(String::new()));
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    let message = swap(outer).unwrap_or_default();
    result.map_err(|_| Failure::Failed(format!("internal error: {message}")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_becomes_a_reason_with_its_place() {
        let failure = super::guarded(|| panic!("oops")).unwrap_err().to_string();
        assert!(failure.starts_with("internal error: oops at "), "{failure}");
        assert!(failure.contains("failure.rs"), "{failure}");
    }
}
