//! The Vulkan layer.
//!
//! ```text
//! hook: copy the create info ─► driver ─► return to the program
//!           └─► capture (.foz) ─► bounded queue ─► workers: compile ─► dump
//! ```
//!
//! `hooks` is all that the program calls. `session` is the process's capture and dumps. `guard`
//! keeps the program and our code from harming each other.

mod device;
mod guard;
mod hooks;
mod instance;
mod loader;
mod program;
mod session;
mod substitute;

use ash::vk;

/// The only symbol that the library exports.
///
/// # Safety
/// `interface` is the loader's.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn vkNegotiateLoaderLayerInterfaceVersion(
    interface: *mut loader::Interface,
) -> vk::Result {
    guard::prepare();
    // SAFETY: the caller's promise.
    match unsafe { interface.as_mut() } {
        Some(interface) if interface.version >= loader::VERSION => {
            interface.version = loader::VERSION;
            interface.get_instance_proc_addr = Some(hooks::get_instance_proc_addr);
            interface.get_device_proc_addr = Some(hooks::get_device_proc_addr);
            interface.get_physical_device_proc_addr = Some(hooks::get_physical_device_proc_addr);
            vk::Result::SUCCESS
        }
        _ => vk::Result::ERROR_INITIALIZATION_FAILED,
    }
}

/// Warns the first time that this place is reached.
macro_rules! warn_once {
    ($($message:tt)*) => {{
        static WARNED: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
        let warned = WARNED.swap(true, std::sync::atomic::Ordering::Relaxed);
        log::log!(if warned { log::Level::Debug } else { log::Level::Warn }, $($message)*);
    }};
}

use warn_once;
