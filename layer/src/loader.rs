//! The loader's interface to layers, which `ash` does not declare.

use std::ffi::{CStr, CString, c_void};
use std::sync::Arc;

use ash::vk::{self, Handle};
use parking_lot::RwLock;
use raddle_capture::live::chain_links;

pub const VERSION: u32 = 2;

/// `VkNegotiateLayerInterface`
#[repr(C)]
pub struct Interface {
    kind: u32,
    next: *mut c_void,
    pub version: u32,
    pub get_instance_proc_addr: Option<vk::PFN_vkGetInstanceProcAddr>,
    pub get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
    pub get_physical_device_proc_addr: Option<vk::PFN_vkGetInstanceProcAddr>,
}

/// `VkLayerInstanceLink` or `VkLayerDeviceLink`: the lookups of the next layer down.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Link<Lookup> {
    next: *const Self,
    pub get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    /// For physical-device functions in an instance's link, and for device functions in a device's.
    pub lookup: Lookup,
}

/// `VkLayerInstanceCreateInfo` or `VkLayerDeviceCreateInfo`, as `VK_LAYER_LINK_INFO`.
#[repr(C)]
struct LinkInfo<Lookup> {
    kind: vk::StructureType,
    next: *const c_void,
    function: u32,
    link: *const Link<Lookup>,
}

const LAYER_LINK_INFO: u32 = 0;

/// Our place in the chain of layers, during a create call.
pub struct Chain<Lookup> {
    info: *mut LinkInfo<Lookup>,
    pub link: Link<Lookup>,
}

impl<Lookup: Copy> Chain<Lookup> {
    /// # Safety
    /// `first` is the `pNext` of a create info from the loader, and `kind` goes with `Lookup`.
    pub unsafe fn find(first: *const c_void, kind: vk::StructureType) -> Option<Self> {
        // SAFETY: the caller's promise. The loader lets each layer write to its struct.
        unsafe {
            let links = chain_links(first).filter(|link| link.0 == kind);
            let mut infos = links.map(|link| link.1.cast::<LinkInfo<Lookup>>().cast_mut());
            let info = infos.find(|info| (**info).function == LAYER_LINK_INFO)?;
            let link = *(*info).link.as_ref()?;
            Some(Self { info, link })
        }
    }

    /// Hands the chain to the next layer. Each call down needs this, since that layer moves it on.
    ///
    /// # Safety
    /// The create call is still in progress.
    pub unsafe fn advance(&self) {
        // SAFETY: the caller's promise.
        unsafe { (*self.info).link = self.link.next };
    }
}

/// A function by its core name or, failing that, as the extension's that it came from.
pub fn core_or_khr(name: &CStr, lookup: impl Fn(&CStr) -> vk::PFN_vkVoidFunction) -> *const c_void {
    let suffixed = || lookup(&CString::new([name.to_bytes(), b"KHR"].concat()).ok()?);
    let function = lookup(name).or_else(suffixed);
    function.map_or(std::ptr::null(), |function| function as *const c_void)
}

/// Our state for each instance or device, found by the dispatch pointer that starts each of its
/// dispatchable objects.
pub struct Dispatch<T>(RwLock<Vec<(usize, Arc<T>)>>);

impl<T> Dispatch<T> {
    pub const fn new() -> Self {
        Self(RwLock::new(Vec::new()))
    }

    unsafe fn key(handle: impl Handle) -> Option<usize> {
        // SAFETY: the caller's promise.
        unsafe { (handle.as_raw() as *const usize).as_ref().copied() }
    }

    /// # Safety
    /// `handle` is null or a living dispatchable object. So it is for each method below.
    pub unsafe fn insert(&self, handle: impl Handle, state: T) {
        // SAFETY: the caller's promise.
        let key = unsafe { Self::key(handle) };
        self.0.write().extend(key.map(|key| (key, Arc::new(state))));
    }

    pub unsafe fn get(&self, handle: impl Handle) -> Option<Arc<T>> {
        // SAFETY: the caller's promise.
        let key = unsafe { Self::key(handle) }?;
        let all = self.0.read();
        Some(all.iter().rfind(|entry| entry.0 == key)?.1.clone())
    }

    pub unsafe fn remove(&self, handle: impl Handle) -> Option<Arc<T>> {
        // SAFETY: the caller's promise.
        let key = unsafe { Self::key(handle) }?;
        let mut all = self.0.write();
        let index = all.iter().rposition(|entry| entry.0 == key)?;
        Some(all.remove(index).1)
    }
}

/// The extension names of a create info.
///
/// # Safety
/// `names` points to `count` strings, which outlive the result.
pub unsafe fn names<'a>(names: *const *const std::ffi::c_char, count: u32) -> Vec<&'a CStr> {
    // SAFETY: the caller's promise.
    Vec::from_iter((0..count as usize).map(|index| unsafe { CStr::from_ptr(*names.add(index)) }))
}

/// The pointers for `names`, with `extra` added unless it is among them.
pub fn with_name(names: &[&CStr], extra: &CStr) -> Vec<*const std::ffi::c_char> {
    let others = names.iter().filter(|name| **name != extra);
    others.chain([&extra]).map(|name| name.as_ptr()).collect()
}
