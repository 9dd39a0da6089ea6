//! The functions that stand in for libc's. The DRM shim still fakes the device node and answers
//! questions about the chip; memory, submissions and synchronisation are ours.

mod chip;
mod device;
mod drm;
mod sync;

use std::ffi::{CStr, c_int, c_ulong, c_void};
use std::io;
use std::sync::OnceLock;
use std::time::Duration;

use crate::registers::bits;

/// The exit status after a fault: `EX_SOFTWARE`.
const FAULT_STATUS: c_int = 70;

/// Marks the offsets that we give out for mapping buffers. No file is this long.
const OUR_OFFSETS: i64 = 0x5ad << 48;

/// The virtual GPU has no compressed images, so RADV must not make any.
const RADV_DEBUG: &str = "nodcc,nohiz,nofastclears";

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = configure_radv;

extern "C" fn configure_radv() {
    let flags = std::env::var("RADV_DEBUG").unwrap_or_default();
    if !flags.contains(RADV_DEBUG) {
        let flags = format!("{flags},{RADV_DEBUG}");
        // SAFETY: preloaded libraries are initialised before the program can start a thread.
        unsafe { std::env::set_var("RADV_DEBUG", flags.trim_start_matches(',')) };
    }
}

fn monotonic_time() -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The GPU's timestamp.
pub fn clock(kilohertz: u32) -> u64 {
    (monotonic_time().as_nanos() * u128::from(kilohertz) / 1_000_000) as u64
}

fn stop(reason: impl std::fmt::Display) -> ! {
    eprintln!("virtual GPU: {reason}");
    // SAFETY: always sound. Exit handlers could wait for the submission that just failed.
    unsafe { libc::_exit(FAULT_STATUS) }
}

/// The function of this name in the next library: the shim's, or else libc's.
///
/// # Safety
/// `F` must be its type.
unsafe fn next<F: Copy>(cell: &OnceLock<F>, name: &CStr) -> F {
    // SAFETY: libc defines every name that we look up, and the caller vouches for the type.
    *cell.get_or_init(|| unsafe {
        std::mem::transmute_copy(&libc::dlsym(libc::RTLD_NEXT, name.as_ptr()))
    })
}

/// # Safety
/// As for libc's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ioctl(
    descriptor: c_int,
    request: c_ulong,
    argument: *mut c_void,
) -> c_int {
    static NEXT: OnceLock<unsafe extern "C" fn(c_int, c_ulong, ...) -> c_int> = OnceLock::new();
    // SAFETY: these are the caller's own arguments.
    let pass_on = || unsafe { next(&NEXT, c"ioctl")(descriptor, request, argument) };
    let (kind, number) = (bits(request as u32, 8, 15), bits(request as u32, 0, 7));
    if kind != drm::IOCTL_TYPE {
        return pass_on();
    }
    // SAFETY: the argument is the structure that the kernel defines for this request.
    let result = unsafe {
        match number {
            drm::INFO => {
                let ask_shim = |info: &drm::Info| {
                    next(&NEXT, c"ioctl")(descriptor, request, std::ptr::from_ref(info))
                };
                return device::info(&*argument.cast(), ask_shim);
            }
            drm::SYNCOBJ_CREATE..=drm::SYNCOBJ_TIMELINE_SIGNAL => sync::ioctl(number, argument),
            _ => device::ioctl(number, argument),
        }
    };
    match result {
        Ok(Handled::Yes) => 0,
        Ok(Handled::No) => pass_on(),
        Err(error) => {
            // SAFETY: each thread has its own `errno`.
            unsafe { *libc::__errno_location() = error.raw_os_error().unwrap_or(libc::EINVAL) };
            -1
        }
    }
}

enum Handled {
    Yes,
    No,
}

fn no_such_handle() -> io::Error {
    io::Error::from_raw_os_error(libc::ENOENT)
}

type Mmap = unsafe extern "C" fn(*mut c_void, usize, c_int, c_int, c_int, i64) -> *mut c_void;

/// # Safety
/// As for libc's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mmap64(
    address: *mut c_void,
    length: usize,
    access: c_int,
    flags: c_int,
    mut descriptor: c_int,
    mut offset: i64,
) -> *mut c_void {
    static NEXT: OnceLock<Mmap> = OnceLock::new();
    if offset >> 48 == OUR_OFFSETS >> 48 {
        (descriptor, offset) = (device::heap_descriptor(), offset - OUR_OFFSETS);
    }
    // SAFETY: the caller's arguments, for the file that holds what it asked for.
    unsafe { next(&NEXT, c"mmap64")(address, length, access, flags, descriptor, offset) }
}

/// # Safety
/// As for libc's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mmap(
    address: *mut c_void,
    length: usize,
    access: c_int,
    flags: c_int,
    descriptor: c_int,
    offset: libc::off_t,
) -> *mut c_void {
    // SAFETY: the caller's.
    unsafe { mmap64(address, length, access, flags, descriptor, offset as _) }
}
