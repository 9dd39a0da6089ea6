//! Decides whether a device substitutes, and tries it for each pipeline.

use ash::prelude::VkResult;
use ash::vk;
use raddle_capture::Object;
use raddle_capture::describe::Pipeline;
use raddle_pipeline::substitute::{Code, Fallback, Substituter, cache_directory};
use raddle_radv::{CreateInfo, Driver, Identity, Program, Refusal};

use crate::device::Watch;
use crate::instance::Instance;
use crate::warn_once;

/// The log target that has a line for each pipeline.
const TRACE: &str = "raddle::substitute";

/// The code that runs, or why the driver's runs in its place.
pub type Substitution = Result<Code, String>;

/// Says in one line why a device does not substitute.
///
/// # Safety
/// `device` was made from `physical`, which is the instance's, and outlives the result.
pub unsafe fn start(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    device: vk::Device,
    lookup: vk::PFN_vkGetDeviceProcAddr,
    opted_in: bool,
) -> Result<Substituter, Refusal> {
    let start = || {
        let get_properties = instance.next.fp_v1_1().get_physical_device_properties2;
        // SAFETY: the caller's promise. An instance that substitutes has Vulkan 1.1.
        let identity = unsafe { Identity::query(get_properties, physical) }?;
        let cache = cache_directory();
        identity.admit(opted_in, cache.as_deref())?;
        let names = &instance.application;
        let program = Program {
            application: names.application_name.to_string_lossy().into_owned(),
            engine: names.engine_name.to_string_lossy().into_owned(),
        };
        program.check()?;
        // SAFETY: the caller's promise.
        let driver = unsafe { Driver::new(device, lookup) }?;
        Substituter::new(driver, &identity, cache.filter(|_| !caches_are_off()))
    };
    start().inspect_err(|refusal| warn_once!("not substituting: {refusal}"))
}

fn caches_are_off() -> bool {
    let value = std::env::var_os("MESA_SHADER_CACHE_DISABLE");
    value.is_some_and(|value| raddle_pipeline::settings::switch(&value) == Ok(true))
}

/// For what always runs the driver's code. Gives nothing unless the user asked to substitute it.
pub fn decline(watch: &Watch, pipeline: &Object<Pipeline>, what: &str) -> Option<Substitution> {
    let is_asked = watch.substituter.is_some() && watch.session.takes(pipeline);
    is_asked.then(|| Err(fall_back(pipeline, format!("{what} is never substituted"))))
}

fn fall_back(pipeline: &Object<Pipeline>, reason: String) -> String {
    log::debug!(target: TRACE, "fell back {}: {reason}", pipeline.content());
    reason
}

/// Gives no result if the driver is to create the pipeline, and no substitution if there is
/// nothing to tell.
///
/// # Safety
/// `info` and `allocator` are valid for the device, and `pipeline` describes `info`.
pub unsafe fn create(
    watch: &Watch,
    pipeline: &Object<Pipeline>,
    info: CreateInfo,
    allocator: Option<&vk::AllocationCallbacks>,
) -> (Option<VkResult<vk::Pipeline>>, Option<Substitution>) {
    let Some(substituter) = &watch.substituter else {
        return (None, None);
    };
    let attempt = match substituter {
        _ if !watch.session.takes(pipeline) => Ok(None),
        // SAFETY: the caller's promise.
        Ok(substituter) => unsafe { substituter.create(pipeline, info, allocator) },
        Err(refusal) => Err(refusal.clone().into()),
    };
    let id = || pipeline.content();
    let reason = match attempt {
        Ok(Some((handle, code))) => {
            let hashes = || String::from_iter(code.hashes().map(|hash| format!(" {hash:016x}")));
            log::debug!(target: TRACE, "substituted {}{}", id(), hashes());
            return (Some(Ok(handle)), Some(Ok(code)));
        }
        Err(Fallback::CompileRequired) => {
            return (Some(Err(vk::Result::PIPELINE_COMPILE_REQUIRED)), None);
        }
        Err(fallback) => Some(fall_back(pipeline, fallback.to_string())),
        Ok(None) => None,
    };
    let relink = |substituter: &Substituter| {
        // SAFETY: the caller's promise.
        unsafe { substituter.link_with_driver_code(pipeline, info, allocator) }
    };
    (substituter.as_ref().ok().and_then(relink), reason.map(Err))
}
