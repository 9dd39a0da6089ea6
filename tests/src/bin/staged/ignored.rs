//! Graphics pipelines whose ignored pointers lead to an unmapped page.

use std::ptr::from_ref;

use ash::vk::{self, DynamicState as Dynamic, GraphicsPipelineLibraryFlagsEXT as Parts};

use crate::vulkan::{Gpu, garbage, shaders, stage};

/// A whole, valid pipeline, for a rule to change.
#[derive(Default)]
struct State {
    viewport: vk::PipelineViewportStateCreateInfo<'static>,
    rasterization: vk::PipelineRasterizationStateCreateInfo<'static>,
    multisample: vk::PipelineMultisampleStateCreateInfo<'static>,
    blend: vk::PipelineColorBlendStateCreateInfo<'static>,
    rendering: vk::PipelineRenderingCreateInfo<'static>,
    dynamic: Vec<Dynamic>,
    render_pass: vk::RenderPass,
    parts: Option<Parts>,
    libraries: Vec<vk::Pipeline>,
}

/// Of the create info's own pointers, those that are not garbage.
const VERTEX_INPUT: u32 = 1 << 0;
const ASSEMBLY: u32 = 1 << 1;
const VERTEX: u32 = 1 << 2;
const FRAGMENT: u32 = 1 << 3;
const VIEWPORT: u32 = 1 << 4;
const RASTERIZATION: u32 = 1 << 5;
const MULTISAMPLE: u32 = 1 << 6;
const BLEND: u32 = 1 << 7;
const DEPTH: u32 = 1 << 8;
const WHOLE: u32 = DEPTH - 1;
const MESH: u32 = 1 << 9;

pub fn pointers() {
    let gpu = Gpu::new();
    let create = |rule: &str, used, edit: &dyn Fn(&mut State)| {
        let pipeline = create(&gpu, used, edit);
        println!("{rule}");
        pipeline
    };
    let no_formats = |state: &mut State| state.rendering.p_color_attachment_formats = garbage();
    create("no tessellation, depth or static viewport", WHOLE, &|_| ());
    create("no colour attachment", WHOLE & !BLEND, &|state| {
        state.rendering.color_attachment_count = 0;
        no_formats(state);
    });
    let discarding = VERTEX_INPUT | ASSEMBLY | VERTEX | RASTERIZATION;
    create("rasteriser discard", discarding, &|state| {
        state.rasterization.rasterizer_discard_enable = vk::TRUE;
    });
    create("dynamic vertex input", WHOLE & !VERTEX_INPUT, &|state| {
        state.dynamic.push(Dynamic::VERTEX_INPUT_EXT);
    });
    let mesh = WHOLE & !(VERTEX_INPUT | ASSEMBLY | VERTEX) | MESH;
    if !shaders().mesh.is_empty() {
        create("mesh shading", mesh, &|_| ());
    }
    create("dynamic blending", WHOLE, &|state| {
        state.dynamic.extend([
            Dynamic::COLOR_BLEND_ENABLE_EXT,
            Dynamic::COLOR_BLEND_EQUATION_EXT,
            Dynamic::COLOR_WRITE_MASK_EXT,
        ]);
        state.blend.p_attachments = garbage();
    });
    let subpasses = [vk::SubpassDescription::default()];
    let info = vk::RenderPassCreateInfo::default().subpasses(&subpasses);
    // SAFETY: the create info is valid.
    let render_pass = unsafe { gpu.device.create_render_pass(&info, None) }.unwrap();
    create("formats beside a render pass", WHOLE & !BLEND, &|state| {
        state.render_pass = render_pass;
        no_formats(state);
    });

    let parts = [
        (Parts::VERTEX_INPUT_INTERFACE, VERTEX_INPUT | ASSEMBLY),
        (
            Parts::PRE_RASTERIZATION_SHADERS,
            VERTEX | VIEWPORT | RASTERIZATION,
        ),
        (Parts::FRAGMENT_SHADER, FRAGMENT | MULTISAMPLE | DEPTH),
        (Parts::FRAGMENT_OUTPUT_INTERFACE, MULTISAMPLE | BLEND),
    ];
    let libraries = parts.map(|(part, used)| {
        create("absent library parts", used, &|state| {
            state.parts = Some(part);
            if part != Parts::FRAGMENT_OUTPUT_INTERFACE {
                no_formats(state);
            }
        })
    });
    create("a link", 0, &|state| state.libraries = libraries.to_vec());
    libraries
        .into_iter()
        .for_each(|library| gpu.destroy(library));
}

fn create(gpu: &Gpu, used: u32, edit: &dyn Fn(&mut State)) -> vk::Pipeline {
    static FORMAT: vk::Format = vk::Format::R8G8B8A8_UNORM;
    let all_channels = vk::ColorComponentFlags::RGBA;
    let attachment =
        vk::PipelineColorBlendAttachmentState::default().color_write_mask(all_channels);
    let mut state = State::default();
    (state.viewport.viewport_count, state.viewport.p_viewports) = (1, garbage());
    (state.viewport.scissor_count, state.viewport.p_scissors) = (1, garbage());
    (state.blend.attachment_count, state.blend.p_attachments) = (1, &attachment);
    state.rendering = state
        .rendering
        .color_attachment_formats(std::slice::from_ref(&FORMAT));
    state.multisample.rasterization_samples = vk::SampleCountFlags::TYPE_1;
    state.dynamic = vec![Dynamic::VIEWPORT, Dynamic::SCISSOR, Dynamic::LINE_WIDTH];
    edit(&mut state);

    let stages = [
        (VERTEX, vk::ShaderStageFlags::VERTEX, &shaders().vertex),
        (MESH, vk::ShaderStageFlags::MESH_EXT, &shaders().mesh),
        (
            FRAGMENT,
            vk::ShaderStageFlags::FRAGMENT,
            &shaders().fragment,
        ),
    ];
    let stages = stages.iter().filter(|(bit, ..)| used & bit != 0);
    let stages = Vec::from_iter(stages.map(|(_, kind, words)| stage(*kind, gpu.module(words))));
    let input = vk::PipelineVertexInputStateCreateInfo::default();
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
        .topology(vk::PrimitiveTopology::TRIANGLE_LIST);
    let depth = vk::PipelineDepthStencilStateCreateInfo::default();
    let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&state.dynamic);
    let mut parts = vk::GraphicsPipelineLibraryCreateInfoEXT::default();
    let mut libraries = vk::PipelineLibraryCreateInfoKHR::default().libraries(&state.libraries);
    fn pointer<T>(is_used: u32, value: &T) -> *const T {
        if is_used != 0 {
            from_ref(value)
        } else {
            garbage()
        }
    }
    let mut info = vk::GraphicsPipelineCreateInfo {
        stage_count: stages.len() as u32,
        p_stages: if stages.is_empty() {
            garbage()
        } else {
            stages.as_ptr()
        },
        p_vertex_input_state: pointer(used & VERTEX_INPUT, &input),
        p_input_assembly_state: pointer(used & ASSEMBLY, &assembly),
        p_tessellation_state: garbage(),
        p_viewport_state: pointer(used & VIEWPORT, &state.viewport),
        p_rasterization_state: pointer(used & RASTERIZATION, &state.rasterization),
        p_multisample_state: pointer(used & MULTISAMPLE, &state.multisample),
        p_depth_stencil_state: pointer(used & DEPTH, &depth),
        p_color_blend_state: pointer(used & BLEND, &state.blend),
        p_dynamic_state: &dynamic,
        layout: gpu.layout,
        render_pass: state.render_pass,
        ..Default::default()
    };
    if let Some(part) = state.parts {
        parts.flags = part;
        info = info
            .flags(vk::PipelineCreateFlags::LIBRARY_KHR)
            .push_next(&mut parts);
    }
    info = match state.libraries.is_empty() {
        true => info.push_next(&mut state.rendering),
        false => info.push_next(&mut libraries),
    };
    // SAFETY: only pointers that Vulkan ignores are garbage.
    unsafe {
        gpu.device
            .create_graphics_pipelines(Default::default(), &[info], None)
    }
    .unwrap()[0]
}
