//! Creating and destroying devices.

use std::ffi::CStr;
use std::sync::Arc;

use ash::vk;
use raddle_capture::describe::{Application, Origin};
use raddle_capture::live::{Reader, Registry, chain_links, find_link};
use raddle_pipeline::rival::Rival;
use raddle_pipeline::substitute::Substituter;
use raddle_pipeline::{Destination, origin};
use raddle_radv::Refusal;

use crate::guard::{contained, uninterrupted};
use crate::hooks::Extensions;
use crate::instance::{INSTANCES, Instance};
use crate::loader::{self, Chain, Dispatch};
use crate::program::PROGRAM;
use crate::session::Session;
use crate::{substitute, warn_once};

pub static DEVICES: Dispatch<Device> = Dispatch::new();

pub struct Device {
    /// The next layer down.
    pub next: ash::Device,
    pub next_lookup: vk::PFN_vkGetDeviceProcAddr,
    pub extensions: Extensions,
    watch: Option<Watch>,
}

/// What we keep for a device whose pipelines we watch.
pub struct Watch {
    pub session: &'static Session,
    pub application: Arc<Application>,
    pub destination: Destination,
    pub registry: Registry,
    pub has_debug_names: bool,
    /// With `--compare` on RADV.
    pub rival: Option<Rival>,
    /// With `--substitute`.
    pub substituter: Option<Result<Substituter, Refusal>>,
}

impl Device {
    /// `None` in a program that the user wants left alone, and in a forked child.
    pub fn watch(&self) -> Option<&Watch> {
        self.watch
            .as_ref()
            .filter(|watch| watch.session.is_current())
    }
}

pub unsafe extern "system-unwind" fn create(
    physical: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo<'static>,
    allocator: *const vk::AllocationCallbacks,
    handle: *mut vk::Device,
) -> vk::Result {
    // SAFETY: the loader passes valid arguments, and `vkCreateDevice` has this signature.
    uninterrupted(|| unsafe {
        let kind = vk::StructureType::LOADER_DEVICE_CREATE_INFO;
        let chain = Chain::<vk::PFN_vkGetDeviceProcAddr>::find((*info).p_next, kind);
        let Some((chain, instance)) = chain.zip(INSTANCES.get(physical)) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let name = c"vkCreateDevice".as_ptr();
        let next = (chain.link.get_instance_proc_addr)(instance.next.handle(), name);
        let Some(next): Option<vk::PFN_vkCreateDevice> = std::mem::transmute(next) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let call_down = |info: &vk::DeviceCreateInfo| {
            chain.advance();
            next(physical, info, allocator, handle).result()
        };

        let mut watch = contained(|| Watch::new(&instance, physical, &*info)).flatten();
        let extended = watch.as_ref().is_some_and(Watch::wants_extensions)
            && with_extensions(&*info, call_down).is_ok();
        if !extended && let Err(code) = call_down(&*info) {
            return code;
        }

        let next_lookup = chain.link.lookup;
        let lookup = |name: &CStr| next_lookup(*handle, name.as_ptr());
        let next = ash::Device::load_with(|name| loader::core_or_khr(name, lookup), *handle);
        if let Some(watch) = &mut watch {
            contained(|| watch.attach(&next, next_lookup, extended));
            let settings = &watch.session.settings;
            let start = || {
                substitute::start(
                    &instance,
                    physical,
                    *handle,
                    next_lookup,
                    settings.unverified,
                )
            };
            watch.substituter = settings.substitute.then(|| contained(start)).flatten();
        }
        let device = Device {
            extensions: Extensions::load(&instance, &*info, *handle, next_lookup),
            next,
            next_lookup,
            watch,
        };
        DEVICES.insert(*handle, device);
        vk::Result::SUCCESS
    })
}

/// Calls `create` with a copy of `info` that also lets us read and replace RADV's code.
unsafe fn with_extensions<T>(
    info: &vk::DeviceCreateInfo,
    create: impl FnOnce(&vk::DeviceCreateInfo) -> T,
) -> T {
    type Features<'a> = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR<'a>;
    // SAFETY: `info` is valid, and what is added to the copy lives to the end of the call.
    unsafe {
        let names = loader::names(
            info.pp_enabled_extension_names,
            info.enabled_extension_count,
        );
        let names = loader::with_name(&names, ash::khr::pipeline_executable_properties::NAME);
        let mut info = info.enabled_extension_names(&names);
        let mut features = Features::default().pipeline_executable_info(true);
        if find_link::<Features>(info.p_next).is_none() {
            features.p_next = info.p_next.cast_mut();
            info.p_next = (&raw const features).cast();
        }
        raddle_radv::with_pipeline_binaries(&info, create)
    }
}

impl Watch {
    unsafe fn new(
        instance: &Instance,
        physical: vk::PhysicalDevice,
        info: &vk::DeviceCreateInfo,
    ) -> Option<Self> {
        let session = instance.session.filter(|session| session.is_current())?;
        let registry = Registry::default();
        // SAFETY: the physical device is the instance's, and `info` is valid.
        let application = unsafe {
            Application {
                application_info: instance.application.clone(),
                physical_device_features: Reader::new(&registry).features(info),
                raddle: Some(Origin {
                    program: PROGRAM.name.clone(),
                    smooth_lines: has_smooth_lines(info),
                    ..origin::of(&instance.next, physical, instance.has_properties2)
                }),
            }
        };
        Some(Self {
            session,
            destination: Destination::choose(&session.settings, &application),
            application: Arc::new(application),
            registry,
            has_debug_names: instance.has_debug_names,
            rival: None,
            substituter: None,
        })
    }

    fn radv(&self) -> Option<&Origin> {
        let origin = self.application.raddle.as_ref();
        origin.filter(|origin| origin.target.is_some())
    }

    fn wants_extensions(&self) -> bool {
        self.session.extends_devices() && self.radv().is_some()
    }

    /// Sets up what needs the device. `extended` says whether it has our extensions.
    unsafe fn attach(
        &mut self,
        device: &ash::Device,
        lookup: vk::PFN_vkGetDeviceProcAddr,
        extended: bool,
    ) {
        if self.session.settings.compare {
            let chip = Some(self.destination.chip.gfx_name());
            let same_chip = |origin: &&Origin| {
                let own = origin
                    .target
                    .as_deref()
                    .and_then(raddle_isa::Chip::from_name);
                own.map(raddle_isa::Chip::gfx_name) == chip
            };
            let origin = self.radv().filter(same_chip).filter(|_| extended);
            // SAFETY: the extensions are on, and the watch is dropped before the device.
            self.rival = origin.map(|origin| unsafe { Rival::new(&origin.driver, device, lookup) });
            if self.rival.is_none() {
                warn_once!(
                    "comparing needs RADV 24.3 or later on the target chip; \
                     `raddle compare` on the capture works anywhere"
                );
            }
        }
    }
}

unsafe fn has_smooth_lines(info: &vk::DeviceCreateInfo) -> bool {
    /// `VkPhysicalDeviceVulkan14Features`, which is newer than `ash`, up to `smoothLines`.
    #[repr(C)]
    struct Vulkan14Features {
        header: vk::BaseInStructure<'static>,
        earlier: [vk::Bool32; 8],
        smooth_lines: vk::Bool32,
    }
    const VULKAN_14_FEATURES: vk::StructureType = vk::StructureType::from_raw(55);
    // SAFETY: `info` is valid, and each link is the struct that its type names.
    unsafe {
        let lines = find_link::<vk::PhysicalDeviceLineRasterizationFeaturesKHR>(info.p_next);
        let core = chain_links(info.p_next).find(|link| link.0 == VULKAN_14_FEATURES);
        lines.is_some_and(|lines| lines.smooth_lines != vk::FALSE)
            || core.is_some_and(|link| (*link.1.cast::<Vulkan14Features>()).smooth_lines != 0)
    }
}

pub unsafe extern "system-unwind" fn destroy(
    handle: vk::Device,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: `handle` is null or the program's device, and its own arguments go down.
    uninterrupted(|| unsafe {
        if let Some(device) = DEVICES.remove(handle) {
            let destroy = device.next.fp_v1_0().destroy_device;
            contained(move || device.watch().map(|watch| watch.session.drain()));
            destroy(handle, allocator);
        }
    })
}
