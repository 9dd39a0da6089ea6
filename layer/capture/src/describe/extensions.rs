//! Structs that extend a pipeline, a stage or a piece of fixed-function state.

use ash::vk;

use super::{Extent, Pipeline, Rect, Reserved};
use crate::Ref;
use crate::member::structs;

use vk::DynamicState as Dynamic;

structs! {
    Rendering = vk::PipelineRenderingCreateInfo<'static> {
        view_mask: u32,
        color_attachment_formats: Vec<vk::Format> =
            p_color_attachment_formats[color_attachment_count] if |_, r| r.uses.formats,
        depth_attachment_format: vk::Format = depth_attachment_format if |_, r| r.uses.formats,
        stencil_attachment_format: vk::Format = stencil_attachment_format if |_, r| r.uses.formats,
    };

    /// Replaces the `flags` of its pipeline.
    Flags2 = vk::PipelineCreateFlags2CreateInfoKHR<'static> {
        flags: vk::PipelineCreateFlags2KHR,
    };

    LibraryParts = vk::GraphicsPipelineLibraryCreateInfoEXT<'static> {
        flags: vk::GraphicsPipelineLibraryFlagsEXT,
    };

    Libraries = vk::PipelineLibraryCreateInfoKHR<'static> {
        libraries: Vec<Ref<Pipeline>> = p_libraries[library_count],
    };

    Robustness = vk::PipelineRobustnessCreateInfoEXT<'static> {
        storage_buffers: vk::PipelineRobustnessBufferBehaviorEXT,
        uniform_buffers: vk::PipelineRobustnessBufferBehaviorEXT,
        vertex_inputs: vk::PipelineRobustnessBufferBehaviorEXT,
        images: vk::PipelineRobustnessImageBehaviorEXT,
    };

    RequiredSubgroupSize = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo<'static> {
        required_subgroup_size: u32,
    };

    ShadingRateState = vk::PipelineFragmentShadingRateStateCreateInfoKHR<'static> {
        fragment_size: Extent,
        combiner_ops: [vk::FragmentShadingRateCombinerOpKHR; 2],
    };

    AttachmentLocations = vk::RenderingAttachmentLocationInfoKHR<'static> {
        color_attachment_count: u32,
        color_attachment_locations: Vec<u32> = p_color_attachment_locations[color_attachment_count],
    };

    InputAttachmentIndices = vk::RenderingInputAttachmentIndexInfoKHR<'static> {
        color_attachment_count: u32,
        color_attachment_input_indices: Vec<u32> =
            p_color_attachment_input_indices[color_attachment_count],
        depth_input_attachment_index: Option<u32> = p_depth_input_attachment_index,
        stencil_input_attachment_index: Option<u32> = p_stencil_input_attachment_index,
    };

    DiscardRectangles = vk::PipelineDiscardRectangleStateCreateInfoEXT<'static> {
        discard_rectangle_mode: vk::DiscardRectangleModeEXT,
        discard_rectangle_count: u32,
        discard_rectangles: Vec<Rect> = p_discard_rectangles[discard_rectangle_count]
            if |_, r| r.is_static(Dynamic::DISCARD_RECTANGLE_EXT),
    } + { flags: Reserved, };

    VertexDivisors = vk::PipelineVertexInputDivisorStateCreateInfoKHR<'static> {
        vertex_binding_divisor_count: u32,
        vertex_binding_divisors: Vec<VertexDivisor> =
            p_vertex_binding_divisors[vertex_binding_divisor_count],
    };

    VertexDivisor = vk::VertexInputBindingDivisorDescriptionKHR {
        binding: u32,
        divisor: u32,
    };

    DomainOrigin = vk::PipelineTessellationDomainOriginStateCreateInfo<'static> {
        domain_origin: vk::TessellationDomainOrigin,
    };

    DepthClipControl = vk::PipelineViewportDepthClipControlCreateInfoEXT<'static> {
        negative_one_to_one: bool,
    };

    DepthClip = vk::PipelineRasterizationDepthClipStateCreateInfoEXT<'static> {
        depth_clip_enable: bool,
    } + { flags: Reserved, };

    RasterizationStream = vk::PipelineRasterizationStateStreamCreateInfoEXT<'static> {
        rasterization_stream: u32,
    } + { flags: Reserved, };

    Conservative = vk::PipelineRasterizationConservativeStateCreateInfoEXT<'static> {
        conservative_rasterization_mode: vk::ConservativeRasterizationModeEXT,
        extra_primitive_overestimation_size: f32,
    } + { flags: Reserved, };

    LineState = vk::PipelineRasterizationLineStateCreateInfoKHR<'static> {
        line_rasterization_mode: vk::LineRasterizationModeKHR,
        stippled_line_enable: bool,
        line_stipple_factor: u32 = line_stipple_factor if uses_stipple,
        line_stipple_pattern: u16 = line_stipple_pattern if uses_stipple,
    };

    ProvokingVertex = vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT<'static> {
        provoking_vertex_mode: vk::ProvokingVertexModeEXT,
    };

    DepthBiasRepresentation = vk::DepthBiasRepresentationInfoEXT<'static> {
        depth_bias_representation: vk::DepthBiasRepresentationEXT,
        depth_bias_exact: bool,
    };

    SampleLocationsState = vk::PipelineSampleLocationsStateCreateInfoEXT<'static> {
        sample_locations_enable: bool,
        sample_locations_info: SampleLocations = sample_locations_info if |raw, r| {
            r.is_static(Dynamic::SAMPLE_LOCATIONS_EXT)
                && r.may_be_on(raw.sample_locations_enable, Dynamic::SAMPLE_LOCATIONS_ENABLE_EXT)
        },
    };

    SampleLocations = vk::SampleLocationsInfoEXT<'static> {
        sample_locations_per_pixel: vk::SampleCountFlags,
        sample_location_grid_size: Extent,
        sample_locations: Vec<SampleLocation> = p_sample_locations[sample_locations_count],
    };

    SampleLocation = vk::SampleLocationEXT {
        x: f32,
        y: f32,
    };

    AdvancedBlend = vk::PipelineColorBlendAdvancedStateCreateInfoEXT<'static> {
        src_premultiplied: bool,
        dst_premultiplied: bool,
        blend_overlap: vk::BlendOverlapEXT,
    };

    ColorWrite = vk::PipelineColorWriteCreateInfoEXT<'static> {
        attachment_count: u32 = attachment_count
            if |_, r| r.is_static(Dynamic::COLOR_WRITE_ENABLE_EXT),
        color_write_enables: Vec<bool> = p_color_write_enables[attachment_count]
            if |_, r| r.is_static(Dynamic::COLOR_WRITE_ENABLE_EXT),
    };
}

fn uses_stipple(
    raw: &vk::PipelineRasterizationLineStateCreateInfoKHR,
    reader: &crate::live::Reader,
) -> bool {
    reader.is_static(Dynamic::LINE_STIPPLE_KHR)
        && reader.may_be_on(raw.stippled_line_enable, Dynamic::LINE_STIPPLE_ENABLE_EXT)
}
