//! Render passes and pipelines.

use std::ffi::CString;

use anyhow::Result;
use ash::{Device, vk};

use super::Session;
use crate::amber::script::{Attribute, Draw, Pipeline, Shader, SubgroupSize};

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

fn area(state: &Pipeline) -> vk::Rect2D {
    let [width, height] = state.size;
    vk::Extent2D { width, height }.into()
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
        let (viewports, scissors) = ([state.viewport.unwrap_or(whole)], [area(state)]);
        let viewport = vk::PipelineViewportStateCreateInfo::default()
            .viewports(&viewports)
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
        let info = vk::GraphicsPipelineCreateInfo::default()
            .vertex_input_state(&vertex_input)
            .input_assembly_state(&assembly)
            .tessellation_state(&tessellation)
            .viewport_state(&viewport)
            .rasterization_state(&state.rasterization)
            .multisample_state(&multisample)
            .depth_stencil_state(&state.depth)
            .color_blend_state(&blend)
            .layout(self.layout(draw.pipeline)?.handle)
            .render_pass(pass);
        let created = with_infos(&self.stages(state)?, |stages| {
            let infos = [info.stages(stages)];
            // SAFETY: see the parent module.
            unsafe {
                self.gpu
                    .device
                    .create_graphics_pipelines(Default::default(), &infos, None)
            }
        });
        let pipeline = created.map_err(|(_, error)| error)?[0];
        self.pipelines.insert(key, pipeline);
        Ok(self.own(pipeline, Device::destroy_pipeline))
    }

    /// Brings a pipeline's attachments up to date, and makes a pass that keeps their contents.
    pub(super) fn render_pass(
        &mut self,
        state: &Pipeline,
    ) -> Result<vk::RenderPassBeginInfo<'static>> {
        let layout = vk::ImageLayout::GENERAL;
        let (mut attachments, mut views) = (Vec::new(), Vec::new());
        for view in state.attachments() {
            let buffer = &self.script.buffers[view.buffer];
            // Loading and storing are the default operations.
            let attachment = vk::AttachmentDescription::default()
                .format(buffer.layout.format)
                .samples(vk::SampleCountFlags::from_raw(buffer.samples))
                .initial_layout(layout)
                .final_layout(layout);
            attachments.push(attachment);
            views.push(self.image_view(view, true)?);
        }
        let mut numbers = 0..;
        let mut reference = |used: bool| vk::AttachmentReference {
            attachment: used
                .then(|| numbers.next())
                .flatten()
                .unwrap_or(vk::ATTACHMENT_UNUSED),
            layout,
        };
        let colours: Vec<_> = state
            .colours
            .iter()
            .map(|view| reference(view.is_some()))
            .collect();
        let depth_stencil = reference(state.depth_stencil.is_some());
        let resolves: Vec<_> = (0..colours.len())
            .map(|index| reference(index < state.resolves.len()))
            .collect();
        let subpasses = [vk::SubpassDescription::default()
            .color_attachments(&colours)
            .resolve_attachments(&resolves)
            .depth_stencil_attachment(&depth_stencil)];
        let info = vk::RenderPassCreateInfo::default()
            .attachments(&attachments)
            .subpasses(&subpasses);
        let device = &self.gpu.device;
        // SAFETY: see the parent module.
        unsafe {
            let pass = self.own(
                device.create_render_pass(&info, None)?,
                Device::destroy_render_pass,
            );
            let info = vk::FramebufferCreateInfo::default()
                .render_pass(pass)
                .attachments(&views)
                .width(state.size[0])
                .height(state.size[1])
                .layers(1);
            let framebuffer = device.create_framebuffer(&info, None)?;
            Ok(vk::RenderPassBeginInfo::default()
                .render_pass(pass)
                .framebuffer(self.own(framebuffer, Device::destroy_framebuffer))
                .render_area(area(state)))
        }
    }
}
