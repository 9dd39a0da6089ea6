//! Which members of a graphics pipeline's create info Vulkan reads. The others can be garbage.

use ash::vk;

use super::{Reader, find_link};
use crate::Object;
use crate::describe::{self, Parts, Pipeline, RenderPass};
use crate::member::slice;

use vk::DynamicState as Dynamic;
use vk::ShaderStageFlags as Stages;

#[derive(Default)]
pub(crate) struct Uses {
    pub stages: bool,
    pub layout: bool,
    pub render_pass: bool,
    pub dynamic_rendering: bool,
    pub formats: bool,
    pub vertex_input: bool,
    pub input_assembly: bool,
    pub tessellation: bool,
    pub viewport: bool,
    pub rasterization: bool,
    pub multisample: bool,
    pub depth_stencil: bool,
    pub color_blend: bool,
}

/// What decides whether later state is used: the stages, and whether anything is rasterised.
#[derive(Default)]
struct Geometry {
    stages: Stages,
    discards: bool,
}

impl Geometry {
    /// # Safety
    /// `info` is valid, and `parts` is the state that it gives.
    unsafe fn of(info: &vk::GraphicsPipelineCreateInfo, parts: Parts, reader: &Reader) -> Self {
        let mut geometry = Self::default();
        if parts.contains(Parts::PRE_RASTERIZATION_SHADERS) {
            // SAFETY: these members belong to the part.
            let (stages, rasterization) = unsafe {
                let stages = slice(info.p_stages, info.stage_count as usize);
                (stages, info.p_rasterization_state.as_ref())
            };
            stages.iter().for_each(|one| geometry.stages |= one.stage);
            geometry.discards = reader.is_static(Dynamic::RASTERIZER_DISCARD_ENABLE)
                && rasterization.is_some_and(|state| state.rasterizer_discard_enable != 0);
        }
        geometry
    }

    fn add_library(&mut self, library: &Pipeline) {
        for part in library.graphics().iter().flat_map(|g| g.with_libraries()) {
            part.stages.iter().for_each(|one| self.stages |= one.stage);
            let state = part.rasterization_state.as_ref();
            self.discards |= !part.is_dynamic(Dynamic::RASTERIZER_DISCARD_ENABLE)
                && state.is_some_and(|state| state.rasterizer_discard_enable);
        }
    }
}

impl Uses {
    /// # Safety
    /// `info` is valid for its Vulkan call.
    pub(super) unsafe fn of(info: &vk::GraphicsPipelineCreateInfo, reader: &Reader) -> Self {
        // SAFETY: Vulkan always reads the chain and these structs in it.
        let (flags, stated, libraries) = unsafe {
            let flags = find_link::<vk::PipelineCreateFlags2CreateInfoKHR>(info.p_next);
            let parts = find_link::<vk::GraphicsPipelineLibraryCreateInfoEXT>(info.p_next);
            let links = find_link::<vk::PipelineLibraryCreateInfoKHR>(info.p_next);
            (
                describe::effective_flags(info.flags, flags.map(|new| new.flags)),
                parts.map(|parts| parts.flags),
                links.map_or(&[][..], |l| slice(l.p_libraries, l.library_count as usize)),
            )
        };
        let parts = describe::own_parts(stated, flags, !libraries.is_empty());
        // SAFETY: the caller's promise.
        let mut geometry = unsafe { Geometry::of(info, parts, reader) };
        for &library in libraries {
            if let Some(library) = reader.registry.get::<_, Object<Pipeline>>(library) {
                geometry.add_library(&library);
            }
        }

        let input = parts.contains(Parts::VERTEX_INPUT_INTERFACE)
            && !geometry.stages.contains(Stages::MESH_EXT);
        let early = parts.contains(Parts::PRE_RASTERIZATION_SHADERS);
        let shaders = early || parts.contains(Parts::FRAGMENT_SHADER);
        let fragment = parts.contains(Parts::FRAGMENT_SHADER) && !geometry.discards;
        let output = parts.contains(Parts::FRAGMENT_OUTPUT_INTERFACE) && !geometry.discards;
        let render_pass = parts.intersects(!Parts::VERTEX_INPUT_INTERFACE);
        let dynamic_rendering = render_pass && info.render_pass == vk::RenderPass::null();

        let (color, depth_stencil) = match (dynamic_rendering, output) {
            // SAFETY: the formats belong to the output part.
            (true, true) => unsafe { dynamic_attachments(info) },
            // The formats are not known yet, so the depth and stencil state must be there.
            (true, false) => (false, true),
            (false, _) => subpass_attachments(info, reader),
        };
        Self {
            stages: shaders,
            layout: shaders || !libraries.is_empty(),
            render_pass: render_pass && !dynamic_rendering,
            dynamic_rendering,
            formats: output,
            vertex_input: input && reader.is_static(Dynamic::VERTEX_INPUT_EXT),
            input_assembly: input,
            tessellation: early && geometry.stages.contains(Stages::TESSELLATION_CONTROL),
            viewport: early && !geometry.discards,
            rasterization: early,
            multisample: fragment || output,
            depth_stencil: fragment && depth_stencil,
            color_blend: output && color,
        }
    }
}

/// Whether any colour attachment is in use, and whether depth or stencil is.
fn attachments(colors: &[vk::Format], depth: vk::Format, stencil: vk::Format) -> (bool, bool) {
    let used = |format: &vk::Format| *format != vk::Format::UNDEFINED;
    (colors.iter().any(used), used(&depth) || used(&stencil))
}

unsafe fn dynamic_attachments(info: &vk::GraphicsPipelineCreateInfo) -> (bool, bool) {
    // SAFETY: the caller's promise.
    unsafe {
        let Some(rendering) = find_link::<vk::PipelineRenderingCreateInfo>(info.p_next) else {
            return (false, false);
        };
        let count = rendering.color_attachment_count as usize;
        attachments(
            slice(rendering.p_color_attachment_formats, count),
            rendering.depth_attachment_format,
            rendering.stencil_attachment_format,
        )
    }
}

fn subpass_attachments(info: &vk::GraphicsPipelineCreateInfo, reader: &Reader) -> (bool, bool) {
    let pass = reader
        .registry
        .get::<_, Object<RenderPass>>(info.render_pass);
    let rendering = pass.and_then(|pass| pass.rendering(info.subpass));
    let rendering = rendering.unwrap_or_default();
    attachments(
        &rendering.color_attachment_formats,
        rendering.depth_attachment_format,
        rendering.stencil_attachment_format,
    )
}
