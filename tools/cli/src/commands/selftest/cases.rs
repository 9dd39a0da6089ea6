//! The self-test's pipelines. Between them they use each part of the ABI.

use ash::vk::{self, PipelineCreateFlags as Flags, ShaderStageFlags};
use raddle_capture::Ref;
use raddle_capture::describe::*;

use super::bindings::Scheme;
use super::scene::{FORMAT, SIDE, VERTEX_STRIDE};

pub struct Case {
    pub name: &'static str,
    pub scheme: Scheme,
    pub pipeline: Kind,
}

/// `shaders/NAME.spv` is what glslang makes of `shaders/NAME`, as a test checks.
macro_rules! stage {
    ($stage:ident, $name:literal) => {{
        let spirv = include_bytes!(concat!("shaders/", $name, ".spv"));
        Stage::new(ShaderStageFlags::$stage, Module::from_bytes(spirv).words)
    }};
}

pub fn all() -> Vec<Case> {
    let compute = |name, stage, scheme: Scheme| {
        let mut pipeline = ComputePipeline {
            stage,
            layout: scheme.layout(),
            ..ComputePipeline::default()
        };
        if scheme == Scheme::Buffer {
            pipeline.flags = Flags::DESCRIPTOR_BUFFER_EXT;
        }
        let pipeline = Kind::Compute(pipeline);
        Case {
            name,
            scheme,
            pipeline,
        }
    };
    let draw = |name, pipeline| Case {
        name,
        scheme: Scheme::Dynamic,
        pipeline,
    };
    let descriptors = |name, scheme| compute(name, stage!(COMPUTE, "descriptors.comp"), scheme);
    vec![
        compute(
            "control flow",
            stage!(COMPUTE, "control.comp"),
            Scheme::Dynamic,
        ),
        compute(
            "shared memory and subgroups",
            stage!(COMPUTE, "workgroup.comp"),
            Scheme::Dynamic,
        ),
        compute(
            "scratch memory",
            stage!(COMPUTE, "scratch.comp"),
            Scheme::Dynamic,
        ),
        descriptors("dynamic buffer, immutable sampler", Scheme::Dynamic),
        descriptors("inline block, mutable descriptor", Scheme::Inline),
        descriptors("push descriptors", Scheme::Push),
        descriptors("descriptor buffer, embedded sampler", Scheme::Buffer),
        draw("vertex and fragment", Kind::Graphics(graphics())),
        draw("libraries, fast link", link(Flags::empty())),
        draw(
            "libraries, optimised link",
            link(Flags::LINK_TIME_OPTIMIZATION_EXT),
        ),
    ]
}

/// A library for each part, so that the shaders need a prolog and an epilog.
fn link(flags: Flags) -> Kind {
    let parts = [
        (Parts::VERTEX_INPUT_INTERFACE, ShaderStageFlags::empty()),
        (Parts::PRE_RASTERIZATION_SHADERS, ShaderStageFlags::VERTEX),
        (Parts::FRAGMENT_SHADER, ShaderStageFlags::FRAGMENT),
        (Parts::FRAGMENT_OUTPUT_INTERFACE, ShaderStageFlags::empty()),
    ];
    let libraries = parts.map(|(part, stages)| {
        let mut library = graphics();
        library.flags = Flags::LIBRARY_KHR | Flags::RETAIN_LINK_TIME_OPTIMIZATION_INFO_EXT;
        library.p_next.set(LibraryParts { flags: part });
        library.stages.retain(|stage| stage.stage == stages);
        library
            .vertex_input_state
            .take_if(|_| part != Parts::VERTEX_INPUT_INTERFACE);
        Ref::new(Pipeline::new(Default::default(), Kind::Graphics(library)))
    });
    let mut link = GraphicsPipeline {
        flags,
        layout: Scheme::Dynamic.layout(),
        ..GraphicsPipeline::default()
    };
    link.p_next.set(Libraries {
        libraries: libraries.into(),
    });
    Kind::Graphics(link)
}

fn graphics() -> GraphicsPipeline {
    let attributes = [
        (0, vk::Format::R32G32_SFLOAT, 0),
        (2, vk::Format::R8G8B8A8_UNORM, 8),
    ];
    let attributes = attributes.map(|(location, format, offset)| VertexAttribute {
        location,
        binding: 0,
        format,
        offset,
    });
    let mut pipeline = GraphicsPipeline {
        stages: vec![stage!(VERTEX, "scene.vert"), stage!(FRAGMENT, "scene.frag")],
        layout: Scheme::Dynamic.layout(),
        vertex_input_state: Some(VertexInputState {
            bindings: vec![VertexBinding {
                stride: VERTEX_STRIDE,
                ..Default::default()
            }],
            attributes: attributes.into(),
            ..Default::default()
        }),
        input_assembly_state: Some(InputAssemblyState {
            topology: vk::PrimitiveTopology::TRIANGLE_LIST,
            ..Default::default()
        }),
        viewport_state: Some(ViewportState {
            viewport_count: 1,
            viewports: vec![Viewport {
                width: SIDE as f32,
                height: SIDE as f32,
                max_depth: 1.0,
                ..Default::default()
            }],
            scissor_count: 1,
            scissors: vec![Rect {
                width: SIDE,
                height: SIDE,
                ..Default::default()
            }],
            ..Default::default()
        }),
        rasterization_state: Some(RasterizationState {
            line_width: 1.0,
            ..Default::default()
        }),
        multisample_state: Some(MultisampleState {
            rasterization_samples: vk::SampleCountFlags::TYPE_1,
            ..Default::default()
        }),
        depth_stencil_state: Some(Default::default()),
        color_blend_state: Some(ColorBlendState {
            attachments: vec![BlendAttachment {
                color_write_mask: vk::ColorComponentFlags::RGBA,
                ..Default::default()
            }],
            ..Default::default()
        }),
        ..GraphicsPipeline::default()
    };
    pipeline.p_next.set(Rendering {
        color_attachment_formats: vec![FORMAT],
        ..Rendering::default()
    });
    pipeline
}
