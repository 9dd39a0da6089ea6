//! The driver's side of a comparison: RADV's code, statistics and compile time.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::ptr;

use ash::khr::pipeline_executable_properties as executables;
use ash::prelude::VkResult;
use ash::vk;
use raddle_capture::describe::{CAPTURE_DATA, Kind, Module, Pipeline};
use raddle_capture::live::Factory;
use raddle_compiler::Shader;
use raddle_radv::Driver;
use serde::{Deserialize, Serialize};

use crate::{Input, state, thread_microseconds};

/// What the driver made of a pipeline.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Verdict {
    pub driver: String,
    pub error: Option<String>,
    pub microseconds: Option<u64>,
    pub shaders: Vec<RivalShader>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RivalShader {
    pub name: String,
    pub wave_size: u32,
    pub statistics: BTreeMap<String, u64>,
    /// Empty if the driver has no pipeline binaries.
    pub code: Vec<u32>,
}

pub struct Rival {
    name: String,
    device: ash::Device,
    executables: executables::Device,
    binaries: Option<Driver>,
}

impl Rival {
    /// # Safety
    /// `device` has executable properties enabled, is served by `lookup`, and outlives the result.
    pub unsafe fn new(
        name: &str,
        device: &ash::Device,
        lookup: vk::PFN_vkGetDeviceProcAddr,
    ) -> Self {
        // `ash` finds an extension's functions through the instance's table.
        let address = |name: &CStr| match name == c"vkGetDeviceProcAddr" {
            true => lookup as *const c_void,
            false => ptr::null(),
        };
        // SAFETY: the one function that is called has its own signature.
        let instance = unsafe { ash::Instance::load_with(address, vk::Instance::null()) };
        Self {
            name: name.to_owned(),
            device: device.clone(),
            executables: executables::Device::new(&instance, device),
            // SAFETY: the caller's promise.
            binaries: unsafe { Driver::new(device.handle(), lookup) }.ok(),
        }
    }

    /// Has the driver compile the pipeline anew, outside its caches.
    pub fn judge(&self, pipeline: &Pipeline) -> Verdict {
        let mut verdict = Verdict {
            driver: self.name.clone(),
            ..Verdict::default()
        };
        verdict.error = self.compile(pipeline, &mut verdict).err();
        verdict
    }

    fn compile(&self, pipeline: &Pipeline, verdict: &mut Verdict) -> Result<(), String> {
        let stages = Input::stages_of(pipeline);
        let Some(stages) = stages.iter().map(|stage| stage.stage).reduce(|a, b| a | b) else {
            return Ok(());
        };
        pipeline.check_complete()?;
        let mut pipeline = pipeline.clone();
        match &mut pipeline.kind {
            Kind::Graphics(link) if link.is_optimised_link() => {
                *link = link.flattened().into_owned()
            }
            Kind::ShaderObjects(_) => return Err("it has no statistics for shader objects".into()),
            _ => {}
        }
        let mut flags = pipeline.flags() | vk::PipelineCreateFlags2KHR::CAPTURE_STATISTICS;
        if self.binaries.is_some() {
            flags |= CAPTURE_DATA;
        }
        pipeline.set_flags(flags);

        let refused = |code| format!("it says {code:?}");
        let factory = Factory::new(&self.device);
        let start = thread_microseconds();
        // SAFETY: nothing is added to the chain.
        let handle = unsafe {
            factory
                .builder()
                .create_pipeline(&pipeline, ptr::null_mut(), None)
        };
        let handle = handle.map_err(refused)?;
        verdict.microseconds = Some(thread_microseconds() - start);
        // SAFETY: the pipeline is ours, and is not used after this.
        let shaders = unsafe {
            let shaders = self.shaders(handle, stages);
            self.device.destroy_pipeline(handle, None);
            shaders
        };
        verdict.shaders = shaders.map_err(refused)?;
        Ok(())
    }

    /// # Safety
    /// `pipeline` is alive, and was created with its statistics.
    unsafe fn shaders(
        &self,
        pipeline: vk::Pipeline,
        stages: vk::ShaderStageFlags,
    ) -> VkResult<Vec<RivalShader>> {
        let info = vk::PipelineInfoKHR::default().pipeline(pipeline);
        // SAFETY: the caller's promise.
        let (properties, blobs) = unsafe {
            let blobs = self.binaries.as_ref().map(|driver| driver.blobs(pipeline));
            (
                self.executables.get_pipeline_executable_properties(&info)?,
                blobs,
            )
        };
        let mut blobs = blobs.and_then(Result::ok).unwrap_or_default();
        let mut shaders = Vec::new();
        for (properties, index) in properties.iter().zip(0..) {
            let name = name_of(properties);
            // The blobs are in the same order, except that the copy shader is last.
            let blob = match &*name {
                Shader::COPY_NAME => blobs.pop(),
                _ => blobs.drain(..blobs.len().min(1)).next(),
            };
            if !properties.stages.intersects(stages) {
                continue;
            }
            let info = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline);
            let info = info.executable_index(index);
            // SAFETY: the caller's promise.
            let statistics = unsafe { self.executables.get_pipeline_executable_statistics(&info) }?;
            let code = blob.as_deref().and_then(raddle_radv::code_of_any_blob);
            shaders.push(RivalShader {
                name,
                wave_size: properties.subgroup_size,
                statistics: statistics.iter().filter_map(count_of).collect(),
                code: Module::from_bytes(code.unwrap_or_default()).words,
            });
        }
        Ok(shaders)
    }
}

fn name_of(properties: &vk::PipelineExecutablePropertiesKHR) -> String {
    let given = properties.name_as_c_str().unwrap_or_default();
    if given.to_string_lossy().to_lowercase().contains("copy") {
        return Shader::COPY_NAME.to_owned();
    }
    let stages = (0..u32::BITS).map(|bit| vk::ShaderStageFlags::from_raw(1 << bit));
    let stages = stages.filter(|stage| properties.stages.contains(*stage));
    Vec::from_iter(stages.flat_map(state::stage).map(|stage| stage.name())).join("+")
}

fn count_of(statistic: &vk::PipelineExecutableStatisticKHR) -> Option<(String, u64)> {
    let name = statistic.name_as_c_str().ok()?.to_string_lossy();
    let is_count = statistic.format == vk::PipelineExecutableStatisticFormatKHR::UINT64;
    // SAFETY: the format says which member of the union is set.
    (is_count && !name.to_lowercase().contains("hash"))
        .then(|| (name.into_owned(), unsafe { statistic.value.u64 }))
}
