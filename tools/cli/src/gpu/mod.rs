//! A Vulkan device on which any archived pipeline can be created.

mod features;
pub mod shim;

use std::ffi::CStr;

use anyhow::{Context, bail};
use ash::vk::{self};
use raddle_capture::describe::{Application, Origin};
use raddle_pipeline::origin;

use features::Enabled;

/// Extensions whose names have these words need a window system, clash with core features, or
/// make programs create pipelines in ways that a replay does not.
const LEFT_OUT: [&str; 16] = [
    "swapchain",
    "present",
    "display",
    "hdr_metadata",
    "video",
    "full_screen",
    "low_latency",
    "EXT_buffer_device_address",
    "negative_viewport_height",
    "NV_shading_rate_image",
    "fragment_density",
    "pipeline_binary",
    "module_identifier",
    "generated_commands",
    "descriptor_heap",
    "portability",
];

/// An instance, and the physical device chosen from it.
pub struct Adapter {
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    pub origin: Origin,
    _loader: ash::Entry,
}

pub struct Gpu {
    pub device: ash::Device,
    pub has_shader_objects: bool,
    pub adapter: Adapter,
}

impl Adapter {
    /// Takes the device that `rank` rates highest. The instance has the program's names, since
    /// drivers choose workarounds by them.
    pub fn open(application: &Application, rank: impl Fn(&Origin) -> u8) -> anyhow::Result<Self> {
        // SAFETY: this loads the system's Vulkan loader.
        let loader = unsafe { ash::Entry::load() }.map_err(|error| {
            anyhow::anyhow!("cannot load the Vulkan loader (Debian's libvulkan1): {error}")
        })?;
        let recorded = &application.application_info;
        let names = vk::ApplicationInfo::default()
            .application_name(&recorded.application_name)
            .application_version(recorded.application_version)
            .engine_name(&recorded.engine_name)
            .engine_version(recorded.engine_version)
            .api_version(vk::API_VERSION_1_3);
        let info = vk::InstanceCreateInfo::default().application_info(&names);
        // SAFETY: the create info is valid, and each physical device is the instance's own.
        unsafe {
            let instance = loader.create_instance(&info, None);
            let instance = instance.context("cannot start a Vulkan driver")?;
            let mut devices = instance.enumerate_physical_devices().unwrap_or_default();
            devices.retain(|&device| {
                instance.get_physical_device_properties(device).api_version >= vk::API_VERSION_1_3
            });
            let devices = devices.into_iter().rev();
            let devices = devices.map(|device| (device, origin::of(&instance, device, true)));
            let Some((physical, origin)) = devices.max_by_key(|(_, origin)| rank(origin)) else {
                instance.destroy_instance(None);
                bail!("there is no Vulkan 1.3 device");
            };
            Ok(Self {
                instance,
                physical,
                origin,
                _loader: loader,
            })
        }
    }

    /// Creates a device with the recorded features. `extend` may add to the create info.
    pub fn into_gpu(
        self,
        application: &Application,
        extend: impl FnOnce(&vk::DeviceCreateInfo, &Create) -> ash::prelude::VkResult<ash::Device>,
    ) -> anyhow::Result<Gpu> {
        // SAFETY: the physical device is the instance's own.
        let offered =
            unsafe { (self.instance).enumerate_device_extension_properties(self.physical) }?;
        let names = offered.iter().flat_map(|one| one.extension_name_as_c_str());
        let wanted = |name: &&CStr| !LEFT_OUT.iter().any(|w| name.to_string_lossy().contains(w));
        let names = Vec::from_iter(names.filter(wanted));

        let mut features = Enabled::new(&names);
        let mut offered = features.chain();
        // SAFETY: each link has room for the struct that its type names.
        unsafe { (self.instance).get_physical_device_features2(self.physical, &mut offered) };
        features.basic = offered.features;
        features.keep_recorded(application);
        let mut features = features.chain();

        let has_shader_objects = names.contains(&ash::ext::shader_object::NAME);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let names = Vec::from_iter(names.iter().map(|name| name.as_ptr()));
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&names)
            .push_next(&mut features);
        // SAFETY: all that the create info points to lives to the end of this function.
        let create = |info: &vk::DeviceCreateInfo| unsafe {
            self.instance.create_device(self.physical, info, None)
        };
        let device = extend(&info, &create).context("cannot create a Vulkan device")?;
        Ok(Gpu {
            device,
            has_shader_objects,
            adapter: self,
        })
    }
}

pub type Create<'a> = dyn Fn(&vk::DeviceCreateInfo) -> ash::prelude::VkResult<ash::Device> + 'a;

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: objects borrow the device, so none is left.
        unsafe { self.device.destroy_device(None) };
    }
}

impl Drop for Adapter {
    fn drop(&mut self) {
        // SAFETY: a device owns its adapter, so none is left.
        unsafe { self.instance.destroy_instance(None) };
    }
}
