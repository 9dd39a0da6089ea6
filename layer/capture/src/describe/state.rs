//! The fixed-function state of a graphics pipeline.

use ash::vk;

use super::{Chain, Reserved, SampleMask};
use crate::live::Reader;
use crate::member::structs;

use vk::DynamicState as Dynamic;

structs! {
    VertexInputState = vk::PipelineVertexInputStateCreateInfo<'static> {
        p_next: Chain,
        bindings: Vec<VertexBinding> =
            p_vertex_binding_descriptions[vertex_binding_description_count],
        attributes: Vec<VertexAttribute> =
            p_vertex_attribute_descriptions[vertex_attribute_description_count],
    } + { flags: Reserved, };

    VertexBinding = vk::VertexInputBindingDescription {
        binding: u32,
        stride: u32 = stride if |_, r| r.is_static(Dynamic::VERTEX_INPUT_BINDING_STRIDE),
        input_rate: vk::VertexInputRate,
    };

    VertexAttribute = vk::VertexInputAttributeDescription {
        location: u32,
        binding: u32,
        format: vk::Format,
        offset: u32,
    };

    InputAssemblyState = vk::PipelineInputAssemblyStateCreateInfo<'static> {
        p_next: Chain,
        topology: vk::PrimitiveTopology,
        primitive_restart_enable: bool,
    } + { flags: Reserved, };

    TessellationState = vk::PipelineTessellationStateCreateInfo<'static> {
        p_next: Chain,
        patch_control_points: u32,
    } + { flags: Reserved, };

    ViewportState = vk::PipelineViewportStateCreateInfo<'static> {
        p_next: Chain,
        viewport_count: u32,
        viewports: Vec<Viewport> = p_viewports[viewport_count]
            if |_, r| r.is_static(Dynamic::VIEWPORT) && r.is_static(Dynamic::VIEWPORT_WITH_COUNT),
        scissor_count: u32,
        scissors: Vec<Rect> = p_scissors[scissor_count]
            if |_, r| r.is_static(Dynamic::SCISSOR) && r.is_static(Dynamic::SCISSOR_WITH_COUNT),
    } + { flags: Reserved, };

    Viewport = vk::Viewport {
        x: f32,
        y: f32,
        width: f32,
        height: f32,
        min_depth: f32,
        max_depth: f32,
    };

    Rect = vk::Rect2D {
        x: i32 = offset.x,
        y: i32 = offset.y,
        width: u32 = extent.width,
        height: u32 = extent.height,
    };

    Extent = vk::Extent2D {
        width: u32,
        height: u32,
    };

    RasterizationState = vk::PipelineRasterizationStateCreateInfo<'static> {
        p_next: Chain,
        depth_clamp_enable: bool,
        rasterizer_discard_enable: bool,
        polygon_mode: vk::PolygonMode,
        cull_mode: vk::CullModeFlags = cull_mode if |_, r| r.is_static(Dynamic::CULL_MODE),
        front_face: vk::FrontFace = front_face if |_, r| r.is_static(Dynamic::FRONT_FACE),
        depth_bias_enable: bool,
        depth_bias_constant_factor: f32 = depth_bias_constant_factor if uses_depth_bias,
        depth_bias_clamp: f32 = depth_bias_clamp if uses_depth_bias,
        depth_bias_slope_factor: f32 = depth_bias_slope_factor if uses_depth_bias,
        line_width: f32 = line_width if |_, r| r.is_static(Dynamic::LINE_WIDTH),
    } + { flags: Reserved, };

    MultisampleState = vk::PipelineMultisampleStateCreateInfo<'static> {
        p_next: Chain,
        rasterization_samples: vk::SampleCountFlags,
        sample_shading_enable: bool,
        min_sample_shading: f32 = min_sample_shading if |raw, _| raw.sample_shading_enable != 0,
        sample_mask: SampleMask = p_sample_mask if |_, r| r.is_static(Dynamic::SAMPLE_MASK_EXT),
        alpha_to_coverage_enable: bool,
        alpha_to_one_enable: bool,
    } + { flags: Reserved, };

    DepthStencilState = vk::PipelineDepthStencilStateCreateInfo<'static> {
        p_next: Chain,
        flags: vk::PipelineDepthStencilStateCreateFlags,
        depth_test_enable: bool,
        depth_write_enable: bool,
        depth_compare_op: vk::CompareOp,
        depth_bounds_test_enable: bool,
        stencil_test_enable: bool,
        front: StencilState = front if uses_stencil,
        back: StencilState = back if uses_stencil,
        min_depth_bounds: f32 = min_depth_bounds if uses_depth_bounds,
        max_depth_bounds: f32 = max_depth_bounds if uses_depth_bounds,
    };

    StencilState = vk::StencilOpState {
        fail_op: vk::StencilOp,
        pass_op: vk::StencilOp,
        depth_fail_op: vk::StencilOp,
        compare_op: vk::CompareOp,
        compare_mask: u32 = compare_mask if |_, r| r.is_static(Dynamic::STENCIL_COMPARE_MASK),
        write_mask: u32 = write_mask if |_, r| r.is_static(Dynamic::STENCIL_WRITE_MASK),
        reference: u32 = reference if |_, r| r.is_static(Dynamic::STENCIL_REFERENCE),
    };

    ColorBlendState = vk::PipelineColorBlendStateCreateInfo<'static> {
        p_next: Chain,
        flags: vk::PipelineColorBlendStateCreateFlags,
        logic_op_enable: bool,
        logic_op: vk::LogicOp,
        attachments: Vec<BlendAttachment> = p_attachments[attachment_count] if |_, r| {
            r.is_static(Dynamic::COLOR_BLEND_ENABLE_EXT)
                || r.is_static(Dynamic::COLOR_BLEND_EQUATION_EXT)
                || r.is_static(Dynamic::COLOR_WRITE_MASK_EXT)
        },
        blend_constants: [f32; 4] = blend_constants if |_, r| r.is_static(Dynamic::BLEND_CONSTANTS),
    };

    BlendAttachment = vk::PipelineColorBlendAttachmentState {
        blend_enable: bool,
        src_color_blend_factor: vk::BlendFactor,
        dst_color_blend_factor: vk::BlendFactor,
        color_blend_op: vk::BlendOp,
        src_alpha_blend_factor: vk::BlendFactor,
        dst_alpha_blend_factor: vk::BlendFactor,
        alpha_blend_op: vk::BlendOp,
        color_write_mask: vk::ColorComponentFlags,
    };

    DynamicStates = vk::PipelineDynamicStateCreateInfo<'static> {
        p_next: Chain,
        dynamic_state: Vec<Dynamic> = p_dynamic_states[dynamic_state_count],
    } + { flags: Reserved, };
}

fn uses_depth_bias(raw: &vk::PipelineRasterizationStateCreateInfo, reader: &Reader) -> bool {
    reader.is_static(Dynamic::DEPTH_BIAS)
        && reader.may_be_on(raw.depth_bias_enable, Dynamic::DEPTH_BIAS_ENABLE)
}

fn uses_stencil(raw: &vk::PipelineDepthStencilStateCreateInfo, reader: &Reader) -> bool {
    reader.may_be_on(raw.stencil_test_enable, Dynamic::STENCIL_TEST_ENABLE)
}

fn uses_depth_bounds(raw: &vk::PipelineDepthStencilStateCreateInfo, reader: &Reader) -> bool {
    let test = raw.depth_bounds_test_enable;
    reader.is_static(Dynamic::DEPTH_BOUNDS)
        && reader.may_be_on(test, Dynamic::DEPTH_BOUNDS_TEST_ENABLE)
}
