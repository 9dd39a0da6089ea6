//! Keeps our doings apart from the program's signals.

use std::io::{self, ErrorKind, Write};
use std::{mem, ptr};

/// Runs `work` with all signals blocked on this thread.
pub fn blocked<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the sets are ours, and the caller's mask is put back.
    unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        result
    }
}

/// Standard error, without the `SIGPIPE` that would kill a game whose launcher has gone.
pub struct Stderr;

impl Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        blocked(|| {
            let written = io::stderr().write(bytes);
            if written
                .as_ref()
                .is_err_and(|error| error.kind() == ErrorKind::BrokenPipe)
            {
                discard_pending(libc::SIGPIPE);
            }
            written
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn discard_pending(signal: libc::c_int) {
    // SAFETY: the set is ours, and with no time to wait the call returns at once.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigaddset(&mut set, signal);
        libc::sigtimedwait(&set, ptr::null_mut(), &libc::timespec::default());
    }
}
