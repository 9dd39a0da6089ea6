//! The instance and device, with every core feature that the driver has.

use std::cell::Cell;
use std::ffi::CString;

use anyhow::{Context, Result};
use ash::vk;

use crate::amber::Unsupported;
use crate::amber::script::Script;

/// Enabled where the driver has them, so that one device serves most scripts.
const USUAL_EXTENSIONS: [&str; 12] = [
    "VK_EXT_index_type_uint8",
    "VK_EXT_shader_atomic_float",
    "VK_EXT_shader_image_atomic_int64",
    "VK_KHR_16bit_storage",
    "VK_KHR_8bit_storage",
    "VK_KHR_shader_float16_int8",
    "VK_KHR_shader_maximal_reconvergence",
    "VK_KHR_shader_subgroup_uniform_control_flow",
    "VK_KHR_shader_terminate_invocation",
    "VK_KHR_spirv_1_4",
    "VK_KHR_storage_buffer_storage_class",
    "VK_KHR_zero_initialize_workgroup_memory",
];

pub const LIBRARY_EXTENSIONS: [&str; 2] = [
    "VK_EXT_graphics_pipeline_library",
    "VK_KHR_pipeline_library",
];

const SHADING_RATE: &str = "VK_KHR_fragment_shading_rate";
const ROBUSTNESS: &str = "robustBufferAccess";

pub struct Gpu {
    _entry: ash::Entry,
    pub instance: ash::Instance,
    pub device: ash::Device,
    pub mesh: ash::ext::mesh_shader::Device,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    pub subgroup_sizes: (u32, u32),
    queue: vk::Queue,
    sparse_queue: Option<vk::Queue>,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    extensions: Vec<String>,
    /// The feature structures as `Debug` prints them, in the spelling of [`plain`].
    features: String,
    robust: bool,
    lost: Cell<bool>,
}

/// Makes Vulkan's and `ash`'s names of a feature the same.
fn plain(text: &str) -> String {
    text.to_lowercase().replace('_', "")
}

fn wants_robustness(script: &Script) -> bool {
    script.features.iter().any(|name| name == ROBUSTNESS)
}

fn has_sparse_resources(script: &Script) -> bool {
    (script.buffers.iter()).any(|buffer| !buffer.resident.is_empty())
}

impl Gpu {
    pub fn open(script: &Script) -> Result<Gpu> {
        // SAFETY: see the parent module. The entry outlives all that is made from it.
        unsafe {
            let entry = ash::Entry::load()?;
            let application = vk::ApplicationInfo::default()
                .application_name(c"amber")
                .api_version(vk::API_VERSION_1_3);
            let info = vk::InstanceCreateInfo::default().application_info(&application);
            let instance = entry.create_instance(&info, None)?;
            let physical = *(instance.enumerate_physical_devices()?.first()).context("no GPU")?;

            let offered = instance.enumerate_device_extension_properties(physical)?;
            let extensions: Vec<String> = (offered.iter())
                .filter_map(|extension| extension.extension_name_as_c_str().ok()?.to_str().ok())
                .filter(|name| {
                    USUAL_EXTENSIONS.contains(name) || script.extensions.iter().any(|e| e == name)
                })
                .map(String::from)
                .collect();
            let names = extensions.iter().map(|name| CString::new(&**name));
            let names = names.collect::<Result<Vec<_>, _>>()?;
            let names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();

            let mut vulkan11 = vk::PhysicalDeviceVulkan11Features::default();
            let mut vulkan12 = vk::PhysicalDeviceVulkan12Features::default();
            let mut vulkan13 = vk::PhysicalDeviceVulkan13Features::default();
            let mut mesh = vk::PhysicalDeviceMeshShaderFeaturesEXT::default();
            let mut clocks = vk::PhysicalDeviceShaderClockFeaturesKHR::default();
            let mut atomics = vk::PhysicalDeviceShaderAtomicFloat2FeaturesEXT::default();
            let mut sums = vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT::default();
            let mut all = vk::PhysicalDeviceFeatures2::default()
                .push_next(&mut clocks)
                .push_next(&mut atomics)
                .push_next(&mut sums)
                .push_next(&mut mesh)
                .push_next(&mut vulkan11)
                .push_next(&mut vulkan12)
                .push_next(&mut vulkan13);
            instance.get_physical_device_features2(physical, &mut all);
            let mut vulkan10 = all.features;
            let features = plain(&format!(
                "{vulkan10:?}{vulkan11:?}{vulkan12:?}{vulkan13:?}{mesh:?}{clocks:?}{atomics:?}{sums:?}"
            ));
            // Robustness changes the code that a driver generates.
            let robust = wants_robustness(script);
            vulkan10.robust_buffer_access = robust.into();
            vulkan13.robust_image_access = robust.into();
            let has_rates = extensions.iter().any(|name| name == SHADING_RATE);
            mesh.primitive_fragment_shading_rate_mesh_shader &= vk::Bool32::from(has_rates);
            vulkan11.p_next = std::ptr::null_mut();
            vulkan12.p_next = std::ptr::null_mut();
            vulkan13.p_next = std::ptr::null_mut();

            let families = instance.get_physical_device_queue_family_properties(physical);
            let sparse_family = (0..)
                .zip(families)
                .find(|(_, family)| family.queue_flags.contains(vk::QueueFlags::SPARSE_BINDING))
                .map(|(number, _)| number)
                .filter(|_| has_sparse_resources(script));
            let mut queues = vec![vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            if let Some(family @ 1..) = sparse_family {
                queues.push(queues[0].queue_family_index(family));
            }
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&names)
                .enabled_features(&vulkan10)
                .push_next(&mut vulkan11)
                .push_next(&mut vulkan12)
                .push_next(&mut vulkan13);
            let info = match extensions.iter().any(|name| name == "VK_EXT_mesh_shader") {
                true => info.push_next(&mut mesh),
                false => info,
            };
            // RADV has prologs and epilogs only with this feature.
            let mut libraries = vk::PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT::default()
                .graphics_pipeline_library(true);
            let info = match extensions.iter().any(|name| name == LIBRARY_EXTENSIONS[0]) {
                true => info.push_next(&mut libraries),
                false => info,
            };
            let mut feedback = vk::PhysicalDeviceTransformFeedbackFeaturesEXT::default()
                .transform_feedback(true)
                .geometry_streams(true);
            let info = match extensions
                .iter()
                .any(|name| name == super::feedback::EXTENSION)
            {
                true => info.push_next(&mut feedback),
                false => info,
            };
            let mut bounds = vk::PhysicalDeviceRobustness2FeaturesEXT::default()
                .robust_buffer_access2(robust)
                .robust_image_access2(robust);
            let info = match extensions.iter().any(|name| name == "VK_EXT_robustness2") {
                true => info.push_next(&mut bounds),
                false => info,
            };
            let mut rates = vk::PhysicalDeviceFragmentShadingRateFeaturesKHR::default()
                .pipeline_fragment_shading_rate(true)
                .primitive_fragment_shading_rate(true);
            let info = match has_rates {
                true => info.push_next(&mut rates),
                false => info,
            };
            let device = instance.create_device(physical, &info, None)?;

            let mut limits = vk::PhysicalDeviceVulkan13Properties::default();
            let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut limits);
            instance.get_physical_device_properties2(physical, &mut properties);
            let info = vk::CommandPoolCreateInfo::default()
                .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
            let pool = device.create_command_pool(&info, None)?;
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(pool)
                .command_buffer_count(1);
            Ok(Gpu {
                memory: instance.get_physical_device_memory_properties(physical),
                subgroup_sizes: (limits.min_subgroup_size, limits.max_subgroup_size),
                queue: device.get_device_queue(0, 0),
                sparse_queue: sparse_family.map(|family| device.get_device_queue(family, 0)),
                commands: device.allocate_command_buffers(&info)?[0],
                mesh: ash::ext::mesh_shader::Device::new(&instance, &device),
                pool,
                extensions,
                features,
                robust,
                lost: Cell::new(false),
                device,
                instance,
                _entry: entry,
            })
        }
    }

    /// Whether opening another device for this script would gain nothing.
    pub fn suits(&self, script: &Script) -> bool {
        !self.lost.get()
            && self.robust == wants_robustness(script)
            && (self.sparse_queue.is_some() || !has_sparse_resources(script))
            && (script.extensions.iter()).all(|name| self.extensions.contains(name))
    }

    pub fn check(&self, script: &Script) -> Result<(), Unsupported> {
        let lacks_feature = |name: &&String| {
            let field = plain(name.rsplit('.').next().unwrap_or(name));
            self.features.contains(&format!(" {field}: 0"))
        };
        let features = script.features.iter().filter(lacks_feature);
        let extensions = script
            .extensions
            .iter()
            .filter(|name| !self.extensions.contains(name));
        match features.chain(extensions).next() {
            Some(name) => Err(Unsupported(name.clone())),
            None => Ok(()),
        }
    }

    /// Binds memory to sparse resources, and waits for that.
    pub fn bind_sparse(&self, info: vk::BindSparseInfo) -> Result<()> {
        let lacking = || Unsupported("sparse binding".into());
        let queue = self.sparse_queue.ok_or_else(lacking)?;
        // SAFETY: see the parent module.
        unsafe {
            (self.device).queue_bind_sparse(queue, &[info], vk::Fence::null())?;
            Ok(self.device.queue_wait_idle(queue)?)
        }
    }

    /// Records commands, runs them, and makes all that they wrote visible to everything.
    pub fn submit(&self, record: impl FnOnce(&ash::Device, vk::CommandBuffer)) -> Result<()> {
        let (device, commands) = (&self.device, [self.commands]);
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);
        let stages = vk::PipelineStageFlags::ALL_COMMANDS;
        let later = stages | vk::PipelineStageFlags::HOST;
        // SAFETY: the command buffer is idle, as each submission is waited for.
        let result = unsafe {
            device.begin_command_buffer(self.commands, &Default::default())?;
            record(device, self.commands);
            let flags = vk::DependencyFlags::empty();
            device.cmd_pipeline_barrier(self.commands, stages, later, flags, &[barrier], &[], &[]);
            device.end_command_buffer(self.commands)?;
            let submission = vk::SubmitInfo::default().command_buffers(&commands);
            (device.queue_submit(self.queue, &[submission], vk::Fence::null()))
                .and_then(|()| device.queue_wait_idle(self.queue))
        };
        self.lost.set(result.is_err());
        Ok(result?)
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: sessions borrow the device, so they have destroyed their objects.
        unsafe {
            self.device.destroy_command_pool(self.pool, None);
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}
