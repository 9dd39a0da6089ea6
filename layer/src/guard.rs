//! What stands between the program's threads and our code.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, ptr};

use crate::program::PROGRAM;
use crate::warn_once;

/// `fenv_t`, or more.
type FloatEnvironment = [u32; 8];

/// `FE_DFL_ENV`
const DEFAULT_FLOATS: *const FloatEnvironment = ptr::without_provenance(usize::MAX);

unsafe extern "C" {
    fn fegetenv(environment: *mut FloatEnvironment) -> c_int;
    fn fesetenv(environment: *const FloatEnvironment) -> c_int;
}

static UNDER_WINE: AtomicBool = AtomicBool::new(false);

/// Comes before any hook.
pub fn prepare() {
    UNDER_WINE.store(PROGRAM.is_under_wine, Ordering::Relaxed);
}

/// Runs our own part of a hook, or a worker's job. A panic in it costs that part, and never reaches
/// the program.
///
/// Games flush denormals, change the rounding and trap on NaNs, and our threads inherit that. The
/// compiler folds constants with the host's floats, so it gets the defaults.
pub fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    let mut theirs = FloatEnvironment::default();
    // SAFETY: `theirs` has room, and is put back.
    let result = unsafe {
        fegetenv(&mut theirs);
        fesetenv(DEFAULT_FLOATS);
        let result = raddle_pipeline::guarded(work);
        fesetenv(&theirs);
        result
    };
    result.inspect_err(|fault| warn_once!("{fault}")).ok()
}

/// Runs the whole of a hook, whose ABI must allow unwinding.
///
/// Wine ends a thread, as it does all others when a game exits, with a `SIGQUIT` whose handler
/// calls `pthread_exit`. That unwinds the stack, and aborts the process at any Rust frame that has
/// something to drop or to catch. So the signal waits until only this frame and the hook's are left.
pub fn uninterrupted<T: Copy>(work: impl FnOnce() -> T + Copy) -> T {
    /// Keeps the landing pads of `work` out of its callers, and a panic too.
    #[inline(never)]
    extern "C" fn apart<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    if !UNDER_WINE.load(Ordering::Relaxed) {
        return apart(work);
    }
    // SAFETY: the sets are ours, and the caller's mask is put back.
    unsafe {
        let (mut quit, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigaddset(&mut quit, libc::SIGQUIT);
        libc::pthread_sigmask(libc::SIG_BLOCK, &quit, &mut before);
        let result = apart(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        result
    }
}
