//! Render passes.

use anyhow::Result;
use ash::{Device, khr, vk};

use super::{Gpu, Session};
use crate::amber::script::Pipeline;

pub enum Pass<'a> {
    Object(vk::RenderPassBeginInfo<'static>),
    /// With colour attachments alone. Only dynamic rendering can give them other locations.
    Dynamic(&'a Pipeline, Vec<vk::RenderingAttachmentInfo<'static>>),
}

impl Pass<'_> {
    pub fn handle(&self) -> vk::RenderPass {
        match self {
            Pass::Object(info) => info.render_pass,
            Pass::Dynamic(..) => vk::RenderPass::null(),
        }
    }

    pub fn begin(&self, gpu: &Gpu, commands: vk::CommandBuffer) {
        let device = &gpu.device;
        // SAFETY: see the parent module.
        unsafe {
            match self {
                Pass::Object(info) => {
                    device.cmd_begin_render_pass(commands, info, vk::SubpassContents::INLINE)
                }
                Pass::Dynamic(state, colours) => {
                    let info = vk::RenderingInfo::default()
                        .render_area(area(state))
                        .layer_count(1)
                        .color_attachments(colours);
                    device.cmd_begin_rendering(commands, &info);
                    let extension =
                        khr::dynamic_rendering_local_read::Device::new(&gpu.instance, device);
                    (extension.fp().cmd_set_rendering_attachment_locations_khr)(
                        commands,
                        &output_locations(state),
                    );
                }
            }
        }
    }

    pub fn end(&self, device: &Device, commands: vk::CommandBuffer) {
        // SAFETY: see the parent module.
        unsafe {
            match self {
                Pass::Object(_) => device.cmd_end_render_pass(commands),
                Pass::Dynamic(..) => device.cmd_end_rendering(commands),
            }
        }
    }
}

pub fn area(state: &Pipeline) -> vk::Rect2D {
    let [width, height] = state.size;
    vk::Extent2D { width, height }.into()
}

pub fn output_locations(state: &Pipeline) -> vk::RenderingAttachmentLocationInfoKHR<'_> {
    vk::RenderingAttachmentLocationInfoKHR::default()
        .color_attachment_locations(&state.output_locations)
}

impl Session<'_> {
    /// The layers of the framebuffer. Views do not count as such.
    pub(super) fn layers(&self, state: &Pipeline) -> u32 {
        let layers = state
            .attachments()
            .map(|view| self.script.buffers[view.buffer].layers);
        layers.min().filter(|_| state.view_mask == 0).unwrap_or(1)
    }

    /// Brings a pipeline's attachments up to date, and makes a pass that keeps their contents.
    pub(super) fn render_pass<'a>(&mut self, state: &'a Pipeline) -> Result<Pass<'a>> {
        let layout = vk::ImageLayout::GENERAL;
        let (mut attachments, mut views) = (Vec::new(), Vec::new());
        for view in state.attachments().chain(state.inputs()) {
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
        if !state.output_locations.is_empty() {
            let attachment = vk::RenderingAttachmentInfo::default().image_layout(layout);
            let colours = views.iter().map(|&view| attachment.image_view(view));
            return Ok(Pass::Dynamic(state, colours.collect()));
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
        let inputs: Vec<_> = state.inputs().map(|_| reference(true)).collect();
        let subpasses = [vk::SubpassDescription::default()
            .input_attachments(&inputs)
            .color_attachments(&colours)
            .resolve_attachments(&resolves)
            .depth_stencil_attachment(&depth_stencil)];
        let masks = [state.view_mask];
        let mut multiview = vk::RenderPassMultiviewCreateInfo::default().view_masks(&masks);
        let info = vk::RenderPassCreateInfo::default()
            .push_next(&mut multiview)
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
                .layers(self.layers(state));
            let framebuffer = device.create_framebuffer(&info, None)?;
            Ok(Pass::Object(
                vk::RenderPassBeginInfo::default()
                    .render_pass(pass)
                    .framebuffer(self.own(framebuffer, Device::destroy_framebuffer))
                    .render_area(area(state)),
            ))
        }
    }
}
