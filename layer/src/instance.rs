//! Creating and destroying instances.

use std::ffi::CStr;

use ash::vk;
use raddle_capture::describe::ApplicationInfo;
use raddle_capture::live::{Reader, Registry};
use raddle_capture::member::Native;

use crate::guard::{contained, uninterrupted};
use crate::loader::{self, Chain, Dispatch};
use crate::session::Session;

const PROPERTIES_2: &CStr = ash::khr::get_physical_device_properties2::NAME;

pub static INSTANCES: Dispatch<Instance> = Dispatch::new();

pub struct Instance {
    /// The next layer down.
    pub next: ash::Instance,
    pub next_lookup: vk::PFN_vkGetInstanceProcAddr,
    pub next_physical_lookup: Option<vk::PFN_vkGetInstanceProcAddr>,
    /// As the program gave it.
    pub application: ApplicationInfo,
    pub has_properties2: bool,
    pub has_debug_names: bool,
    /// `None` in a program that the user wants left alone.
    pub session: Option<&'static Session>,
}

pub unsafe extern "system-unwind" fn create(
    info: *const vk::InstanceCreateInfo<'static>,
    allocator: *const vk::AllocationCallbacks,
    handle: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: the loader passes valid arguments, and `vkCreateInstance` has this signature.
    uninterrupted(|| unsafe {
        let Some(chain) = Chain::<Option<vk::PFN_vkGetInstanceProcAddr>>::find(
            (*info).p_next,
            vk::StructureType::LOADER_INSTANCE_CREATE_INFO,
        ) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let next_lookup = chain.link.get_instance_proc_addr;
        let next = next_lookup(vk::Instance::null(), c"vkCreateInstance".as_ptr());
        let Some(next): Option<vk::PFN_vkCreateInstance> = std::mem::transmute(next) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let session = contained(Session::current).flatten();
        let given = (*info)
            .p_application_info
            .as_ref()
            .copied()
            .unwrap_or_default();
        let names = loader::names(
            (*info).pp_enabled_extension_names,
            (*info).enabled_extension_count,
        );

        // The device extensions that we add depend on Vulkan 1.1.
        let extends = session.is_some_and(Session::extends_devices);
        let newer = given.api_version(given.api_version.max(vk::API_VERSION_1_1));
        let more_names = loader::with_name(&names, PROPERTIES_2);
        let extended = (*info)
            .application_info(&newer)
            .enabled_extension_names(&more_names);
        chain.advance();
        let result = next(if extends { &extended } else { info }, allocator, handle);
        if result != vk::Result::SUCCESS {
            return result;
        }

        let is_newer = extends || given.api_version >= vk::API_VERSION_1_1;
        let lookup = |name: &CStr| match name {
            _ if !is_newer && name.to_bytes().ends_with(b"2") => None,
            _ => next_lookup(*handle, name.as_ptr()),
        };
        let instance = Instance {
            next: ash::Instance::load_with(|name| loader::core_or_khr(name, lookup), *handle),
            next_lookup,
            next_physical_lookup: chain.link.lookup,
            application: ApplicationInfo::read(&given, &Reader::new(&Registry::default())),
            has_properties2: is_newer || names.contains(&PROPERTIES_2),
            has_debug_names: names.contains(&ash::ext::debug_utils::NAME),
            session,
        };
        INSTANCES.insert(*handle, instance);
        result
    })
}

pub unsafe extern "system-unwind" fn destroy(
    handle: vk::Instance,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: the program's own arguments go down.
    uninterrupted(|| unsafe {
        if let Some(instance) = INSTANCES.remove(handle) {
            (instance.next.fp_v1_0().destroy_instance)(handle, allocator);
        }
    })
}
