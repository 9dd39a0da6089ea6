//! Copies create infos out of a running program.

use std::sync::Arc;

use ash::vk;

use super::uses::Uses;
use super::{Registry, find_link};
use crate::Ref;
use crate::describe::*;
use crate::member::{Native, slice};

/// Knows the objects behind handles, and which members of the create info Vulkan ignores.
pub struct Reader<'a> {
    pub(super) registry: &'a Registry,
    pub(crate) uses: Uses,
    dynamic: &'a [vk::DynamicState],
}

impl<'a> Reader<'a> {
    pub fn new(registry: &'a Registry) -> Self {
        Self {
            registry,
            uses: Uses::default(),
            dynamic: &[],
        }
    }

    pub(crate) fn is_static(&self, state: vk::DynamicState) -> bool {
        !self.dynamic.contains(&state)
    }

    /// Whether a switch is on, or can be turned on when drawing.
    pub(crate) fn may_be_on(&self, switch: vk::Bool32, state: vk::DynamicState) -> bool {
        switch != vk::FALSE || !self.is_static(state)
    }

    pub(crate) fn ignores_struct(&self, kind: vk::StructureType) -> bool {
        match kind {
            vk::StructureType::PIPELINE_RENDERING_CREATE_INFO
            | vk::StructureType::RENDERING_ATTACHMENT_LOCATION_INFO_KHR
            | vk::StructureType::RENDERING_INPUT_ATTACHMENT_INDEX_INFO_KHR => {
                !self.uses.dynamic_rendering
            }
            _ => false,
        }
    }

    pub(crate) fn conversion(&self, handle: vk::SamplerYcbcrConversion) -> Ycbcr {
        let conversion = self.registry.get(handle);
        conversion.map(Arc::unwrap_or_clone).unwrap_or_default()
    }

    /// # Safety
    /// `info` is valid for its Vulkan call. So it is for each method below.
    pub unsafe fn module(info: &vk::ShaderModuleCreateInfo) -> Module {
        // SAFETY: the caller's promise.
        Module::from_bytes(unsafe { slice(info.p_code.cast(), info.code_size) })
    }

    /// # Safety
    /// As [`Self::module`].
    pub unsafe fn compute(&self, info: &vk::ComputePipelineCreateInfo<'static>) -> Kind {
        // SAFETY: the caller's promise.
        unsafe {
            let mut pipeline = ComputePipeline::read(info, self);
            read_inline_module(&mut pipeline.stage, &info.stage);
            Kind::Compute(pipeline)
        }
    }

    /// # Safety
    /// As [`Self::module`].
    pub unsafe fn graphics(&self, info: &vk::GraphicsPipelineCreateInfo<'static>) -> Kind {
        // SAFETY: the caller's promise. `Uses` keeps the reader from all that Vulkan ignores.
        unsafe {
            let mut reader = Reader::new(self.registry);
            if let Some(states) = info.p_dynamic_state.as_ref() {
                let count = states.dynamic_state_count as usize;
                reader.dynamic = slice(states.p_dynamic_states, count);
            }
            reader.uses = Uses::of(info, &reader);
            let mut pipeline = GraphicsPipeline::read(info, &reader);
            for (index, stage) in pipeline.stages.iter_mut().enumerate() {
                read_inline_module(stage, &*info.p_stages.add(index));
            }
            Kind::Graphics(pipeline)
        }
    }

    /// # Safety
    /// As [`Self::module`].
    pub unsafe fn shader_object(&self, info: &vk::ShaderCreateInfoEXT<'static>) -> ShaderObject {
        // SAFETY: the caller's promise.
        unsafe {
            let mut shader = ShaderObject::read(info, self);
            if info.code_type == vk::ShaderCodeTypeEXT::SPIRV {
                let code = slice(info.p_code.cast(), info.code_size);
                shader.module = Ref::new(Module::from_bytes(code));
            }
            shader
        }
    }

    /// # Safety
    /// As [`Self::module`].
    pub unsafe fn features(&self, info: &vk::DeviceCreateInfo) -> Features {
        // SAFETY: the caller's promise.
        unsafe {
            let chained = find_link::<vk::PhysicalDeviceFeatures2>(info.p_next);
            let core = chained.map(|chained| &chained.features);
            let core = core.or(info.p_enabled_features.as_ref());
            let mut p_next = Chain::read(info.p_next, self);
            p_next.unknown.clear();
            if let Some(newer) = find_link::<vk::PhysicalDeviceVulkan13Features>(info.p_next) {
                p_next.set(ImageRobustnessFeatures {
                    robust_image_access: newer.robust_image_access != vk::FALSE,
                });
            }
            Features {
                p_next,
                robust_buffer_access: core.is_some_and(|core| core.robust_buffer_access != 0),
            }
        }
    }
}

unsafe fn read_inline_module(stage: &mut Stage, info: &vk::PipelineShaderStageCreateInfo) {
    // SAFETY: the caller's promise.
    unsafe {
        if stage.module.is_null()
            && let Some(inline) = find_link(info.p_next)
        {
            stage.module = Ref::new(Reader::module(inline));
        }
    }
}
