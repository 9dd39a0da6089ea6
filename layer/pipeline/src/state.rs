//! Reduces a description to what can change its code.

use ash::vk;
use raddle_capture::Ref;
use raddle_capture::describe::{self, GraphicsPipeline, Parts};
use raddle_compiler::abi::*;

use crate::Failure;

use vk::DynamicState as Dynamic;

fn unsupported<T>(what: impl Into<String>) -> Result<T, Failure> {
    Err(Failure::Unsupported(what.into()))
}

pub fn stage(stage: vk::ShaderStageFlags) -> Result<Stage, Failure> {
    use vk::ShaderStageFlags as Flags;
    Ok(match stage {
        Flags::VERTEX => Stage::Vertex,
        Flags::TESSELLATION_CONTROL => Stage::TessellationControl,
        Flags::TESSELLATION_EVALUATION => Stage::TessellationEvaluation,
        Flags::GEOMETRY => Stage::Geometry,
        Flags::TASK_EXT => Stage::Task,
        Flags::MESH_EXT => Stage::Mesh,
        Flags::FRAGMENT => Stage::Fragment,
        Flags::COMPUTE => Stage::Compute,
        _ => return unsupported(format!("shader stage {stage:?}")),
    })
}

fn descriptor_kind(kind: vk::DescriptorType) -> Result<DescriptorKind, Failure> {
    let known = DescriptorKind::from_vulkan(kind.as_raw().cast_unsigned());
    known.map_or_else(|| unsupported(format!("descriptor type {kind:?}")), Ok)
}

fn format(format: vk::Format) -> Result<Format, Failure> {
    let known = Format::from_vulkan(format.as_raw().cast_unsigned());
    known.map_or_else(|| unsupported(format!("format {format:?}")), Ok)
}

pub fn layout(layout: &Ref<describe::PipelineLayout>) -> Result<Layout, Failure> {
    let Some(layout) = layout.get() else {
        return Ok(Layout::default());
    };
    let sets = layout.set_layouts.iter().map(|set| match set.get() {
        Some(set) => set_layout(set),
        None => Ok(SetLayout::default()),
    });
    let ranges = layout.push_constant_ranges.iter();
    let ends = ranges.map(|range| range.offset.saturating_add(range.size));
    Ok(Layout {
        sets: sets.collect::<Result<_, _>>()?,
        push_constant_bytes: ends.max().unwrap_or(0),
        independent_sets: (layout.flags)
            .contains(vk::PipelineLayoutCreateFlags::INDEPENDENT_SETS_EXT),
    })
}

fn set_layout(set: &describe::SetLayout) -> Result<SetLayout, Failure> {
    use vk::DescriptorSetLayoutCreateFlags as Flags;
    let flags = set.p_next.get::<describe::BindingFlags>();
    let mutable = set.p_next.get::<describe::MutableTypes>();
    let mut bindings = Vec::with_capacity(set.bindings.len());
    for (index, binding) in set.bindings.iter().enumerate() {
        let kind = descriptor_kind(binding.descriptor_type)?;
        let flags = flags.and_then(|flags| flags.binding_flags.get(index));
        let variable = vk::DescriptorBindingFlags::VARIABLE_DESCRIPTOR_COUNT;
        let types = mutable.and_then(|types| types.mutable_descriptor_type_lists.get(index));
        let kinds = types.iter().flat_map(|types| &types.0).copied();
        bindings.push(Binding {
            variable_count: flags.is_some_and(|flags| flags.contains(variable)),
            conversions: conversions(&binding.immutable_samplers),
            mutable_kinds: kinds.map(descriptor_kind).collect::<Result<_, _>>()?,
            ..Binding::new(binding.binding, kind, binding.descriptor_count)
        });
    }
    bindings.sort_by_key(|binding| binding.binding);
    Ok(SetLayout {
        bindings,
        push_descriptors: set.flags.contains(Flags::PUSH_DESCRIPTOR_KHR),
        descriptor_buffer: set.flags.contains(Flags::DESCRIPTOR_BUFFER_EXT),
        embedded_samplers: set.flags.contains(Flags::EMBEDDED_IMMUTABLE_SAMPLERS_EXT),
    })
}

fn conversions(samplers: &[Ref<describe::Sampler>]) -> Vec<Option<Ycbcr>> {
    let each = samplers.iter().map(|sampler| ycbcr(sampler.get()?));
    match each.clone().any(|conversion| conversion.is_some()) {
        true => each.collect(),
        false => Vec::new(),
    }
}

fn ycbcr(sampler: &describe::Sampler) -> Option<Ycbcr> {
    use vk::{ComponentSwizzle as From, SamplerYcbcrModelConversion as Model};
    let given = &sampler.p_next.get::<describe::YcbcrConversion>()?.0;
    Some(Ycbcr {
        format: YcbcrFormat::from_vulkan(given.format.as_raw().cast_unsigned())?,
        model: match given.ycbcr_model {
            Model::YCBCR_IDENTITY => YcbcrModel::Identity,
            Model::YCBCR_601 => YcbcrModel::Bt601,
            Model::YCBCR_709 => YcbcrModel::Bt709,
            Model::YCBCR_2020 => YcbcrModel::Bt2020,
            _ => YcbcrModel::Rgb,
        },
        narrow_range: given.ycbcr_range == vk::SamplerYcbcrRange::ITU_NARROW,
        swizzle: std::array::from_fn(|channel| match given.components[channel] {
            From::ZERO => Swizzle::Zero,
            From::ONE => Swizzle::One,
            From::R => Swizzle::Channel(0),
            From::G => Swizzle::Channel(1),
            From::B => Swizzle::Channel(2),
            From::A => Swizzle::Channel(3),
            _ => Swizzle::Channel(channel as u8),
        }),
        cosited: [given.x_chroma_offset, given.y_chroma_offset]
            .map(|location| location == vk::ChromaLocation::COSITED_EVEN),
    })
}

/// The strictest over the stages. A stage's own robustness overrides the pipeline's, and that
/// the device's.
pub fn robustness(
    features: &describe::Features,
    pipeline: &describe::Chain,
    stages: &[describe::Stage],
) -> Robustness {
    use vk::PipelineRobustnessBufferBehaviorEXT as Behavior;
    let device = match features.robust_buffer_access {
        _ if features.robust_buffer_access2() => BufferRobustness::Robust2,
        true => BufferRobustness::Robust,
        false => BufferRobustness::Disabled,
    };
    let strictest = |behavior: fn(&describe::Robustness) -> Behavior| {
        let of_stage =
            |stage: &describe::Stage| match stage.p_next.get().or(pipeline.get()).map(behavior) {
                Some(Behavior::DISABLED) => BufferRobustness::Disabled,
                Some(Behavior::ROBUST_BUFFER_ACCESS) => BufferRobustness::Robust,
                Some(Behavior::ROBUST_BUFFER_ACCESS_2) => BufferRobustness::Robust2,
                _ => device,
            };
        stages.iter().map(of_stage).max().unwrap_or(device)
    };
    Robustness {
        storage_buffers: strictest(|given| given.storage_buffers),
        uniform_buffers: strictest(|given| given.uniform_buffers),
        vertex_inputs: strictest(|given| given.vertex_inputs),
    }
}

/// `pipeline` names no libraries.
pub fn graphics(pipeline: &GraphicsPipeline) -> Result<GraphicsState, Failure> {
    use vk::PipelineCreateFlags2KHR as Flags;
    let flags = pipeline.effective_flags();
    let fixed = |state| !pipeline.is_dynamic(state);
    let assembly = pipeline.input_assembly_state.as_ref();
    let topology = assembly.map(|state| state.topology.as_raw().cast_unsigned());
    let rasterization = pipeline.rasterization_state.as_ref();
    let multisample = pipeline.multisample_state.as_ref();
    let provoking = rasterization.and_then(|state| state.p_next.get::<describe::ProvokingVertex>());
    let last = vk::ProvokingVertexModeEXT::LAST_VERTEX;
    let input = pipeline.vertex_input_state.as_ref();
    let input = input.filter(|_| fixed(Dynamic::VERTEX_INPUT_EXT));
    Ok(GraphicsState {
        library: flags.contains(Flags::LIBRARY),
        vertex_input: input
            .map(|input| vertex_input(pipeline, input))
            .transpose()?,
        topology: topology.and_then(Topology::from_vulkan),
        no_polygon_points: fixed(Dynamic::POLYGON_MODE_EXT)
            && rasterization.is_some_and(|state| state.polygon_mode != vk::PolygonMode::POINT),
        fills_polygons: fixed(Dynamic::POLYGON_MODE_EXT)
            && rasterization.is_some_and(|state| state.polygon_mode == vk::PolygonMode::FILL),
        patch_control_points: (pipeline.tessellation_state.as_ref())
            .filter(|_| fixed(Dynamic::PATCH_CONTROL_POINTS_EXT))
            .and_then(|state| state.patch_control_points.try_into().ok()),
        provoking_vertex_last: fixed(Dynamic::PROVOKING_VERTEX_MODE_EXT)
            .then(|| provoking.is_some_and(|mode| mode.provoking_vertex_mode == last)),
        smooth_lines: false,
        counts_primitives: false,
        coarse_shading: may_shade_coarsely(pipeline),
        multisample: Multisample {
            samples: multisample
                .filter(|_| fixed(Dynamic::RASTERIZATION_SAMPLES_EXT))
                .map(|state| state.rasterization_samples.as_raw() as u8),
            sample_shading: multisample.is_some_and(|state| state.sample_shading_enable),
            alpha_to_coverage: multisample
                .filter(|_| fixed(Dynamic::ALPHA_TO_COVERAGE_ENABLE_EXT))
                .map(|state| state.alpha_to_coverage_enable),
            alpha_to_one: multisample
                .filter(|_| fixed(Dynamic::ALPHA_TO_ONE_ENABLE_EXT))
                .map(|state| state.alpha_to_one_enable),
        },
        color_output: color_output(pipeline)?,
        view_mask: pipeline.rendering().view_mask,
        view_index_from_device_index: flags.contains(Flags::VIEW_INDEX_FROM_DEVICE_INDEX),
    })
}

fn may_shade_coarsely(pipeline: &GraphicsPipeline) -> bool {
    let keep = [vk::FragmentShadingRateCombinerOpKHR::KEEP; 2];
    let rate = pipeline.p_next.get::<describe::ShadingRateState>();
    pipeline.is_dynamic(Dynamic::FRAGMENT_SHADING_RATE_KHR)
        || rate.is_some_and(|rate| {
            let size = &rate.fragment_size;
            (size.width, size.height) != (1, 1) || rate.combiner_ops != keep
        })
}

/// Whether a device with the `smoothLines` feature may draw them with this pipeline.
pub fn may_smooth_lines(pipeline: &GraphicsPipeline) -> bool {
    let Some(rasterization) = &pipeline.rasterization_state else {
        return true;
    };
    let smooth = vk::LineRasterizationModeKHR::RECTANGULAR_SMOOTH;
    let lines = rasterization.p_next.get::<describe::LineState>();
    pipeline.is_dynamic(Dynamic::LINE_RASTERIZATION_MODE_EXT)
        || lines.is_some_and(|lines| lines.line_rasterization_mode == smooth)
}

fn vertex_input(
    pipeline: &GraphicsPipeline,
    input: &describe::VertexInputState,
) -> Result<VertexInput, Failure> {
    let dynamic_stride = pipeline.is_dynamic(Dynamic::VERTEX_INPUT_BINDING_STRIDE);
    let divisors = input.p_next.get::<describe::VertexDivisors>();
    let divisors = divisors.map_or(&[][..], |all| &all.vertex_binding_divisors);
    let attributes = input.attributes.iter().map(|attribute| {
        let number = attribute.binding;
        let binding = input.bindings.iter().find(|one| one.binding == number);
        let missing = || Failure::Failed(format!("vertex binding {number} is not described"));
        let binding = binding.ok_or_else(missing)?;
        let divisor = divisors.iter().find(|one| one.binding == number);
        Ok(VertexAttribute {
            location: attribute.location,
            binding: number,
            format: format(attribute.format)?,
            offset: attribute.offset,
            stride: (!dynamic_stride).then_some(binding.stride),
            rate: match binding.input_rate {
                vk::VertexInputRate::VERTEX => InputRate::Vertex,
                _ => InputRate::Instance {
                    divisor: divisor.map_or(1, |one| one.divisor),
                },
            },
        })
    });
    Ok(VertexInput {
        attributes: attributes.collect::<Result<_, Failure>>()?,
    })
}

fn color_output(pipeline: &GraphicsPipeline) -> Result<Option<ColorOutput>, Failure> {
    const NEED_EPILOG: [Dynamic; 5] = [
        Dynamic::COLOR_BLEND_ENABLE_EXT,
        Dynamic::COLOR_BLEND_EQUATION_EXT,
        Dynamic::COLOR_WRITE_MASK_EXT,
        Dynamic::ALPHA_TO_COVERAGE_ENABLE_EXT,
        Dynamic::ALPHA_TO_ONE_ENABLE_EXT,
    ];
    if !(pipeline.own_parts()).contains(Parts::FRAGMENT_OUTPUT_INTERFACE)
        || NEED_EPILOG.iter().any(|state| pipeline.is_dynamic(*state))
    {
        return Ok(None);
    }
    let formats = pipeline.rendering().color_attachment_formats;
    if formats.len() > MAX_COLOR_TARGETS {
        return unsupported(format!("more than {MAX_COLOR_TARGETS} colour attachments"));
    }
    let moved = pipeline.p_next.get::<describe::AttachmentLocations>();
    let locations = moved.map_or(&[][..], |moved| &moved.color_attachment_locations);
    let is_moved = locations.iter().zip(0..).any(|(&to, from)| to != from);
    let blend = pipeline.color_blend_state.as_ref();
    let blends = blend.map_or(&[][..], |state| &state.attachments);
    let targets = formats.iter().zip(blends).map(|(&attachment, blend)| {
        if attachment == vk::Format::UNDEFINED {
            return Ok(None);
        }
        let factors = [blend.src_color_blend_factor, blend.dst_color_blend_factor];
        Ok(Some(ColorTarget {
            format: format(attachment)?,
            write_mask: blend.color_write_mask.as_raw() as u8,
            blend: blend.blend_enable,
            blend_reads_source_alpha: blend.blend_enable && factors.iter().any(is_source_alpha),
        }))
    });
    let multisample = pipeline.multisample_state.as_ref();
    Ok(Some(ColorOutput {
        targets: targets.collect::<Result<_, Failure>>()?,
        locations: if is_moved {
            locations.to_vec()
        } else {
            Vec::new()
        },
        alpha_to_coverage: multisample.is_some_and(|state| state.alpha_to_coverage_enable),
        alpha_to_one: multisample.is_some_and(|state| state.alpha_to_one_enable),
        dual_source: blends.first().is_some_and(has_second_source),
    }))
}

fn is_source_alpha(factor: &vk::BlendFactor) -> bool {
    use vk::BlendFactor as Factor;
    matches!(
        *factor,
        Factor::SRC_ALPHA | Factor::ONE_MINUS_SRC_ALPHA | Factor::SRC_ALPHA_SATURATE
    )
}

fn has_second_source(blend: &describe::BlendAttachment) -> bool {
    let second = vk::BlendFactor::SRC1_COLOR..=vk::BlendFactor::ONE_MINUS_SRC1_ALPHA;
    let factors = [
        blend.src_color_blend_factor,
        blend.dst_color_blend_factor,
        blend.src_alpha_blend_factor,
        blend.dst_alpha_blend_factor,
    ];
    blend.blend_enable && factors.iter().any(|factor| second.contains(factor))
}
