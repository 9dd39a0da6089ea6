//! `VK_KHR_pipeline_binary`, which is newer than `ash`.

use std::ffi::{CStr, c_void};

use ash::vk;

pub const NAME: &CStr = c"VK_KHR_pipeline_binary";

pub const FEATURES: vk::StructureType = vk::StructureType::from_raw(1_000_483_000);
pub const CREATE_INFO: vk::StructureType = vk::StructureType::from_raw(1_000_483_001);
pub const INFO: vk::StructureType = vk::StructureType::from_raw(1_000_483_002);
pub const KEY: vk::StructureType = vk::StructureType::from_raw(1_000_483_003);
pub const DATA_INFO: vk::StructureType = vk::StructureType::from_raw(1_000_483_006);
pub const HANDLES_INFO: vk::StructureType = vk::StructureType::from_raw(1_000_483_009);

pub type Handle = u64;

/// Any of the extension's structures that begin with a type and a chain.
#[repr(C)]
pub struct Typed<T> {
    pub s_type: vk::StructureType,
    pub p_next: *const c_void,
    pub body: T,
}

impl<T> Typed<T> {
    pub fn new(s_type: vk::StructureType, body: T) -> Self {
        Self {
            s_type,
            p_next: std::ptr::null(),
            body,
        }
    }
}

#[repr(C)]
#[derive(Default)]
pub struct Key {
    pub size: u32,
    pub bytes: [u8; 32],
}

#[repr(C)]
pub struct Data {
    pub size: usize,
    pub bytes: *const u8,
}

#[repr(C)]
pub struct KeysAndData {
    pub count: u32,
    pub keys: *const Typed<Key>,
    pub data: *const Data,
}

#[repr(C)]
pub struct Source {
    pub keys_and_data: *const KeysAndData,
    pub pipeline: vk::Pipeline,
    pub pipeline_create_info: *const c_void,
}

/// The body of both `VkPipelineBinaryInfoKHR` and `VkPipelineBinaryHandlesInfoKHR`.
#[repr(C)]
pub struct Handles {
    pub count: u32,
    pub handles: *mut Handle,
}

pub type Create = unsafe extern "system" fn(
    vk::Device,
    *const Typed<Source>,
    *const vk::AllocationCallbacks,
    *mut Typed<Handles>,
) -> vk::Result;

pub type Destroy = unsafe extern "system" fn(vk::Device, Handle, *const vk::AllocationCallbacks);

pub type GetKey =
    unsafe extern "system" fn(vk::Device, *const c_void, *mut Typed<Key>) -> vk::Result;

pub type GetData = unsafe extern "system" fn(
    vk::Device,
    *const Typed<Handle>,
    *mut Typed<Key>,
    *mut usize,
    *mut u8,
) -> vk::Result;
