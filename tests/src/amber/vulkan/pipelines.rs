//! Pipelines.

use std::ffi::CString;

use anyhow::Result;
use ash::{Device, vk};

use super::Session;
use super::passes::{area, output_locations};
use crate::amber::Unsupported;
use crate::amber::script::{Attribute, Draw, Pipeline, Shader, SubgroupSize, View};

/// What a stage's create info points to.
struct Stage {
    info: vk::PipelineShaderStageCreateInfo<'static>,
    name: CString,
    entries: Vec<vk::SpecializationMapEntry>,
    values: Vec<u8>,
    subgroup_size: Option<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo<'static>>,
}

/// Calls `create` with the stages' create infos.
fn with_infos<T>(
    stages: &[Stage],
    create: impl FnOnce(&[vk::PipelineShaderStageCreateInfo]) -> T,
) -> T {
    let specializations: Vec<_> = (stages.iter())
        .map(|stage| {
            vk::SpecializationInfo::default()
                .map_entries(&stage.entries)
                .data(&stage.values)
        })
        .collect();
    let mut sizes: Vec<_> = stages.iter().map(|stage| stage.subgroup_size).collect();
    let infos: Vec<_> = (stages.iter().zip(&specializations).zip(&mut sizes))
        .map(|((stage, specialization), size)| {
            let info = stage
                .info
                .name(&stage.name)
                .specialization_info(specialization);
            size.as_mut().map_or(info, |size| info.push_next(size))
        })
        .collect();
    create(&infos)
}

/// The vertex data of a draw, with one binding for each attribute.
pub fn attributes<'a>(state: &'a Pipeline, draw: &'a Draw) -> &'a [Attribute] {
    (draw.positions.as_ref()).map_or(&state.attributes, std::slice::from_ref)
}

impl Session<'_> {
    fn stage(&mut self, shader: &Shader) -> Result<Stage> {
        let info = vk::ShaderModuleCreateInfo::default().code(&shader.spirv);
        // SAFETY: see the parent module.
        let module = unsafe { self.gpu.device.create_shader_module(&info, None) }?;
        let constants = shader.specialization.iter();
        let entry = |(offset, &(constant_id, _))| vk::SpecializationMapEntry {
            constant_id,
            offset,
            size: 4,
        };
        let size = shader.subgroup_size.map(|size| match size {
            SubgroupSize::Min => self.gpu.subgroup_sizes.0,
            SubgroupSize::Max => self.gpu.subgroup_sizes.1,
            SubgroupSize::Exactly(size) => size,
        });
        let (least, most) = self.gpu.subgroup_sizes;
        if let Some(size) = size.filter(|size| !(least..=most).contains(size)) {
            return Err(Unsupported(format!("subgroups of {size}")).into());
        }
        let required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        Ok(Stage {
            info: vk::PipelineShaderStageCreateInfo::default()
                .flags(shader.flags)
                .stage(shader.stage)
                .module(self.own(module, Device::destroy_shader_module)),
            name: CString::new(&*shader.entry_point)?,
            entries: (0..).step_by(4).zip(constants.clone()).map(entry).collect(),
            values: constants
                .flat_map(|(_, value)| value.to_ne_bytes())
                .collect(),
            subgroup_size: size.map(|size| required.required_subgroup_size(size)),
        })
    }

    fn stages(&mut self, state: &Pipeline) -> Result<Vec<Stage>> {
        anyhow::ensure!(!state.shaders.is_empty(), "the pipeline has no shader");
        state
            .shaders
            .iter()
            .map(|shader| self.stage(shader))
            .collect()
    }

    pub(super) fn compute_pipeline(&mut self, index: usize) -> Result<vk::Pipeline> {
        if let Some(&pipeline) = self.pipelines.get(&(index, None)) {
            return Ok(pipeline);
        }
        let layout = self.layout(index)?.handle;
        let created = with_infos(&self.stages(&self.script.pipelines[index])?, |stages| {
            let info = vk::ComputePipelineCreateInfo::default()
                .stage(stages[0])
                .layout(layout);
            // SAFETY: see the parent module.
            unsafe {
                self.gpu
                    .device
                    .create_compute_pipelines(Default::default(), &[info], None)
            }
        });
        let pipeline = created.map_err(|(_, error)| error)?[0];
        self.pipelines.insert((index, None), pipeline);
        Ok(self.own(pipeline, Device::destroy_pipeline))
    }

    pub(super) fn graphics_pipeline(
        &mut self,
        draw: &Draw,
        pass: vk::RenderPass,
    ) -> Result<vk::Pipeline> {
        let key = (
            draw.pipeline,
            Some((draw.topology, draw.positions.is_some())),
        );
        if let Some(&pipeline) = self.pipelines.get(&key) {
            return Ok(pipeline);
        }
        let state = &self.script.pipelines[draw.pipeline];
        let describe = |(binding, attribute): (u32, &Attribute)| {
            let &Attribute {
                location,
                format,
                offset,
                stride,
                rate,
                ..
            } = attribute;
            (
                vk::VertexInputBindingDescription {
                    binding,
                    stride,
                    input_rate: rate,
                },
                vk::VertexInputAttributeDescription {
                    location,
                    binding,
                    format,
                    offset,
                },
            )
        };
        let (bindings, attributes): (Vec<_>, Vec<_>) =
            (0..).zip(attributes(state, draw)).map(describe).unzip();
        let vertex_input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&bindings)
            .vertex_attribute_descriptions(&attributes);
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(draw.topology);
        let tessellation = vk::PipelineTessellationStateCreateInfo::default()
            .patch_control_points(state.patch_size);
        let [width, height] = state.size.map(|side| side as f32);
        let whole = vk::Viewport::default()
            .width(width)
            .height(height)
            .max_depth(1.0);
        let viewports = match &state.viewports[..] {
            [] => &[whole],
            given => given,
        };
        let scissors = vec![area(state); viewports.len()];
        let viewport = vk::PipelineViewportStateCreateInfo::default()
            .viewports(viewports)
            .scissors(&scissors);
        let samples = state
            .attachments()
            .map(|view| self.script.buffers[view.buffer].samples);
        let multisample = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(vk::SampleCountFlags::from_raw(samples.max().unwrap_or(1)));
        let targets = vec![state.blend; state.colours.len()];
        let blend = vk::PipelineColorBlendStateCreateInfo::default()
            .logic_op_enable(state.logic_op.is_some())
            .logic_op(state.logic_op.unwrap_or_default())
            .attachments(&targets);
        let (mut conservative, mut rate) = (state.conservative, state.shading_rate);
        let rasterization = match &mut conservative {
            Some(conservative) => state.rasterization.push_next(conservative),
            None => state.rasterization,
        };
        let info = vk::GraphicsPipelineCreateInfo::default()
            .vertex_input_state(&vertex_input)
            .input_assembly_state(&assembly)
            .tessellation_state(&tessellation)
            .viewport_state(&viewport)
            .rasterization_state(&rasterization)
            .multisample_state(&multisample)
            .depth_stencil_state(&state.depth)
            .color_blend_state(&blend)
            .layout(self.layout(draw.pipeline)?.handle)
            .render_pass(pass);
        let info = rate.as_mut().map_or(info, |rate| info.push_next(rate));
        let format = |view: View| self.script.buffers[view.buffer].layout.format;
        let formats: Vec<_> = state.attachments().map(format).collect();
        let mut rendering =
            vk::PipelineRenderingCreateInfo::default().color_attachment_formats(&formats);
        let mut locations = output_locations(state);
        let info = match state.output_locations[..] {
            [] => info,
            _ => info.push_next(&mut rendering).push_next(&mut locations),
        };
        let pipeline = with_infos(&self.stages(state)?, |stages| match state.link {
            Some(flags) => self.link(info, stages, flags),
            None => self.create_graphics(info.stages(stages)),
        })?;
        self.pipelines.insert(key, pipeline);
        Ok(pipeline)
    }

    fn create_graphics(&mut self, info: vk::GraphicsPipelineCreateInfo) -> Result<vk::Pipeline> {
        let device = &self.gpu.device;
        // SAFETY: see the parent module.
        let created =
            unsafe { device.create_graphics_pipelines(Default::default(), &[info], None) };
        Ok(self.own(
            created.map_err(|(_, error)| error)?[0],
            Device::destroy_pipeline,
        ))
    }

    /// Makes a library of each part of a pipeline, and links them.
    fn link(
        &mut self,
        whole: vk::GraphicsPipelineCreateInfo,
        stages: &[vk::PipelineShaderStageCreateInfo],
        flags: vk::PipelineCreateFlags,
    ) -> Result<vk::Pipeline> {
        use vk::{GraphicsPipelineLibraryFlagsEXT as Part, PipelineCreateFlags as Flags};
        let (fragment, earlier): (Vec<vk::PipelineShaderStageCreateInfo>, Vec<_>) = stages
            .iter()
            .partition(|stage| stage.stage == vk::ShaderStageFlags::FRAGMENT);
        let mut libraries = Vec::new();
        for (part, stages) in [
            (Part::VERTEX_INPUT_INTERFACE, &[][..]),
            (Part::PRE_RASTERIZATION_SHADERS, &earlier),
            (Part::FRAGMENT_SHADER, &fragment),
            (Part::FRAGMENT_OUTPUT_INTERFACE, &[]),
        ] {
            let is_mesh = |stage: &vk::PipelineShaderStageCreateInfo| {
                stage.stage == vk::ShaderStageFlags::MESH_EXT
            };
            if part == Part::VERTEX_INPUT_INTERFACE && earlier.iter().any(is_mesh) {
                continue;
            }
            let mut part = vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(part);
            let info =
                whole.flags(Flags::LIBRARY_KHR | Flags::RETAIN_LINK_TIME_OPTIMIZATION_INFO_EXT);
            libraries.push(self.create_graphics(info.stages(stages).push_next(&mut part))?);
        }
        let mut libraries = vk::PipelineLibraryCreateInfoKHR::default().libraries(&libraries);
        let info = vk::GraphicsPipelineCreateInfo::default()
            .flags(flags)
            .layout(whole.layout);
        self.create_graphics(info.push_next(&mut libraries))
    }
}
