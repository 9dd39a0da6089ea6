//! The functions that we put in front of the next layer's. None of them runs per frame.

mod identifiers;
mod names;
mod objects;
mod pipelines;
mod shader_objects;

use std::ffi::{CStr, c_char};
use std::mem::transmute;

use ash::vk;
use raddle_capture::live::find_link;

use crate::device::{self, DEVICES};
use crate::instance::{self, INSTANCES, Instance};

const LAYER_NAME: &[u8] = b"VK_LAYER_RADDLE_";

macro_rules! table {
    ($name:expr; $($pattern:pat => $hook:path,)*) => {
        match $name.to_bytes() {
            // SAFETY: the program calls it by the signature that Vulkan gives this name.
            $($pattern => Some(unsafe {
                transmute::<*const (), unsafe extern "system" fn()>($hook as *const ())
            }),)*
            _ => None,
        }
    };
}

/// Hooks that keep our place in the chain, even in a program that we leave alone.
fn instance_hook(name: &CStr) -> vk::PFN_vkVoidFunction {
    table! { name;
        b"vkGetInstanceProcAddr" => get_instance_proc_addr,
        b"vkCreateInstance" => instance::create,
        b"vkDestroyInstance" => instance::destroy,
        b"vkCreateDevice" => device::create,
        b"vkEnumerateDeviceExtensionProperties" => enumerate_device_extensions,
    }
}

fn lifetime_hook(name: &CStr) -> vk::PFN_vkVoidFunction {
    table! { name;
        b"vkGetDeviceProcAddr" => get_device_proc_addr,
        b"vkDestroyDevice" => device::destroy,
    }
}

fn watching_hook(name: &CStr) -> vk::PFN_vkVoidFunction {
    table! { name;
        b"vkCreateShaderModule" => objects::create_module,
        b"vkDestroyShaderModule" => objects::destroy_module,
        b"vkCreateSampler" => objects::create_sampler,
        b"vkDestroySampler" => objects::destroy_sampler,
        b"vkCreateSamplerYcbcrConversion" | b"vkCreateSamplerYcbcrConversionKHR"
            => objects::create_conversion,
        b"vkDestroySamplerYcbcrConversion" | b"vkDestroySamplerYcbcrConversionKHR"
            => objects::destroy_conversion,
        b"vkCreateDescriptorSetLayout" => objects::create_set_layout,
        b"vkDestroyDescriptorSetLayout" => objects::destroy_set_layout,
        b"vkCreatePipelineLayout" => objects::create_pipeline_layout,
        b"vkDestroyPipelineLayout" => objects::destroy_pipeline_layout,
        b"vkCreateRenderPass" => objects::create_render_pass,
        b"vkCreateRenderPass2" | b"vkCreateRenderPass2KHR" => objects::create_render_pass2,
        b"vkDestroyRenderPass" => objects::destroy_render_pass,
        b"vkCreateComputePipelines" => pipelines::create_compute,
        b"vkCreateGraphicsPipelines" => pipelines::create_graphics,
        b"vkDestroyPipeline" => objects::destroy_pipeline,
        b"vkCreateShadersEXT" => shader_objects::create,
        b"vkDestroyShaderEXT" => shader_objects::destroy,
        b"vkSetDebugUtilsObjectNameEXT" => names::set_name,
    }
}

pub unsafe extern "system" fn get_instance_proc_addr(
    handle: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the caller passes a string, and null or an instance.
    unsafe {
        let text = CStr::from_ptr(name);
        instance_hook(text).or(lifetime_hook(text)).or_else(|| {
            let instance = INSTANCES.get(handle)?;
            let next = (instance.next_lookup)(handle, name)?;
            Some(instance.session.and(watching_hook(text)).unwrap_or(next))
        })
    }
}

pub unsafe extern "system" fn get_device_proc_addr(
    handle: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the caller passes a string and a device.
    unsafe {
        let text = CStr::from_ptr(name);
        lifetime_hook(text).or_else(|| {
            let device = DEVICES.get(handle)?;
            let next = (device.next_lookup)(handle, name)?;
            Some(device.watch().and(watching_hook(text)).unwrap_or(next))
        })
    }
}

/// For the functions of extensions that the loader does not know.
pub unsafe extern "system" fn get_physical_device_proc_addr(
    handle: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the caller passes a string and an instance.
    unsafe { INSTANCES.get(handle)?.next_physical_lookup?(handle, name) }
}

/// We have no extensions of our own.
unsafe extern "system" fn enumerate_device_extensions(
    physical: vk::PhysicalDevice,
    layer: *const c_char,
    count: *mut u32,
    properties: *mut vk::ExtensionProperties,
) -> vk::Result {
    // SAFETY: the program's arguments are valid, and go down as they are.
    unsafe {
        if !layer.is_null() && CStr::from_ptr(layer).to_bytes().starts_with(LAYER_NAME) {
            *count = 0;
            return vk::Result::SUCCESS;
        }
        let Some(instance) = INSTANCES.get(physical) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let next = instance
            .next
            .fp_v1_0()
            .enumerate_device_extension_properties;
        next(physical, layer, count, properties)
    }
}

/// The next layer's functions from extensions, where it has them.
pub struct Extensions {
    create_shaders: Option<vk::PFN_vkCreateShadersEXT>,
    destroy_shader: Option<vk::PFN_vkDestroyShaderEXT>,
    set_name: Option<vk::PFN_vkSetDebugUtilsObjectNameEXT>,
    identify_module: Option<vk::PFN_vkGetShaderModuleCreateInfoIdentifierEXT>,
}

impl Extensions {
    /// # Safety
    /// `lookup` serves `device`, which is the instance's and was created with `info`.
    #[expect(
        clippy::missing_transmute_annotations,
        reason = "the fields give the types"
    )]
    pub unsafe fn load(
        instance: &Instance,
        info: &vk::DeviceCreateInfo,
        device: vk::Device,
        lookup: vk::PFN_vkGetDeviceProcAddr,
    ) -> Self {
        // SAFETY: the caller's promise, and Vulkan gives each name its field's signature.
        unsafe {
            let find = |name: &CStr| lookup(device, name.as_ptr());
            // An instance extension's function may be known only to the instance's lookup.
            let set_name = c"vkSetDebugUtilsObjectNameEXT";
            let of_instance = || (instance.next_lookup)(instance.next.handle(), set_name.as_ptr());
            let identifiers =
                find_link::<vk::PhysicalDeviceShaderModuleIdentifierFeaturesEXT>(info.p_next);
            let identify = find(c"vkGetShaderModuleCreateInfoIdentifierEXT")
                .filter(|_| identifiers.is_some_and(|on| on.shader_module_identifier != vk::FALSE));
            Self {
                create_shaders: transmute(find(c"vkCreateShadersEXT")),
                destroy_shader: transmute(find(c"vkDestroyShaderEXT")),
                set_name: transmute(find(set_name).or_else(of_instance)),
                identify_module: transmute(identify),
            }
        }
    }
}
