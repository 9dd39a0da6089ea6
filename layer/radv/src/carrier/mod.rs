//! Carriers: tiny shaders with the interface of ours, which RADV compiles so that it fills in
//! every field of their headers, even those that we know nothing of.

pub mod module;
mod shader;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use ash::vk::{self, PipelineCreateFlags2KHR as Flags};
use raddle_capture::describe::{self, Kind, Pipeline, PipelineLayout};
use raddle_capture::{Object, Ref};
use raddle_compiler::abi::{BufferRobustness, Interface, PipelineState, Stage};
use raddle_isa::Chip;

use crate::{Driver, Refusal};
pub use shader::{may_cull, shades_flat, spare_outputs};

const MAX_PUSH_CONSTANT_BYTES: u32 = 256;

/// The flags of a pipeline that can change its shaders' headers.
const KEPT_FLAGS: Flags = Flags::from_raw(
    Flags::LIBRARY.as_raw() | Flags::RENDERING_FRAGMENT_SHADING_RATE_ATTACHMENT.as_raw(),
);

/// All that goes into a pipeline of carriers.
pub struct Recipe {
    /// The program's pipeline, without its shaders, layout and libraries.
    template: Arc<Object<Pipeline>>,
    pub stages: Vec<Shader>,
    vertex_robustness: BufferRobustness,
    independent_sets: bool,
}

#[derive(Hash)]
pub struct Shader {
    stage: vk::ShaderStageFlags,
    pub spirv: Vec<u32>,
    wave_size: Option<u8>,
    sets: u32,
    dynamic_buffers: bool,
}

impl Hash for Recipe {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.template.content(), &self.stages).hash(hasher);
        (self.vertex_robustness, self.independent_sets).hash(hasher);
    }
}

impl Recipe {
    pub fn new(kind: &Kind, state: &PipelineState, interface: &Interface, chip: Chip) -> Self {
        let rasterised = interface
            .stages
            .iter()
            .map(|stage| stage.stage)
            .rfind(|&stage| stage < Stage::Fragment);
        let stages = interface.stages.iter().map(|stage| {
            // An attribute that the state lacks is a constant, and needs no descriptor.
            let stage = &mut stage.clone();
            if let Some(input) = &state.graphics.vertex_input {
                for (location, components) in (0..).zip(&mut stage.attributes) {
                    *components &= input.covering(location).map_or(0, |_| u8::MAX);
                }
            }
            Shader {
                stage: stage_flag(stage.stage),
                spirv: shader::generate(stage, Some(stage.stage) == rasterised, chip),
                wave_size: stage.required_wave_size,
                sets: stage.resources.sets,
                dynamic_buffers: stage.resources.dynamic_buffers,
            }
        });
        Self {
            template: Object::new(template(kind)),
            stages: stages.collect(),
            vertex_robustness: state.robustness.vertex_inputs,
            independent_sets: state.layout.independent_sets,
        }
    }

    /// Has RADV compile the carriers, and returns their blobs.
    pub fn compile(&self, driver: &Driver) -> Result<Vec<Vec<u8>>, Refusal> {
        self.compile_with(driver, self.layout())
    }

    pub fn compile_with(
        &self,
        driver: &Driver,
        layout: PipelineLayout,
    ) -> Result<Vec<Vec<u8>>, Refusal> {
        let mut pipeline = Pipeline::clone(&self.template);
        let mut stages = self.stages.iter().map(|shader| self.stage(shader));
        let layout = Ref::new(layout);
        match &mut pipeline.kind {
            Kind::Graphics(graphics) => {
                (graphics.stages, graphics.layout) = (stages.collect(), layout)
            }
            Kind::Compute(compute) => {
                (compute.stage, compute.layout) = (stages.next().unwrap_or_default(), layout)
            }
            Kind::ShaderObjects(_) => {}
        }
        // With optimisation, RADV's linker would repack the varyings.
        pipeline.set_flags(pipeline.flags() | Flags::DISABLE_OPTIMIZATION);
        driver.compile(pipeline)
    }

    fn stage(&self, shader: &Shader) -> describe::Stage {
        use vk::PipelineRobustnessBufferBehaviorEXT as Behavior;
        let mut stage = describe::Stage::new(shader.stage, shader.spirv.clone());
        // Robust vertex input has a descriptor for each attribute, not each binding.
        let vertex_inputs = match self.vertex_robustness {
            BufferRobustness::Disabled => Behavior::DISABLED,
            BufferRobustness::Robust => Behavior::ROBUST_BUFFER_ACCESS,
            BufferRobustness::Robust2 => Behavior::ROBUST_BUFFER_ACCESS_2,
        };
        stage.p_next.set(describe::Robustness {
            vertex_inputs,
            ..Default::default()
        });
        if let Some(size) = shader.wave_size {
            stage.p_next.set(describe::RequiredSubgroupSize {
                required_subgroup_size: size.into(),
            });
        }
        stage
    }

    /// A header records of the layout only which sets are used and whether any buffer is dynamic.
    /// So a plain layout stands in for the program's, and its layouts share their carriers.
    fn layout(&self) -> PipelineLayout {
        let (mut sets, mut dynamic_stages) = (1, vk::ShaderStageFlags::empty());
        for shader in &self.stages {
            sets |= shader.sets;
            if shader.dynamic_buffers {
                dynamic_stages |= shader.stage;
            }
        }
        let plain = binding(shader::BINDING, vk::DescriptorType::UNIFORM_BUFFER, 1);
        let mut set_layouts = vec![set_layout(vec![plain.clone()]); sets.ilog2() as usize + 1];
        if !dynamic_stages.is_empty() {
            let mut dynamic = binding(0, vk::DescriptorType::UNIFORM_BUFFER_DYNAMIC, 1);
            dynamic.stage_flags = dynamic_stages;
            set_layouts[0] = set_layout(vec![dynamic, plain]);
        }
        let mut layout = PipelineLayout {
            set_layouts,
            push_constant_ranges: vec![describe::PushConstantRange {
                stage_flags: vk::ShaderStageFlags::ALL,
                offset: 0,
                size: MAX_PUSH_CONSTANT_BYTES,
            }],
            ..PipelineLayout::default()
        };
        if self.independent_sets {
            layout.flags = vk::PipelineLayoutCreateFlags::INDEPENDENT_SETS_EXT;
        }
        layout
    }
}

fn template(kind: &Kind) -> Pipeline {
    let kind = match kind {
        Kind::Graphics(graphics) => {
            let mut graphics = graphics.flattened().into_owned();
            graphics.stages.clear();
            // Linking has already moved each colour to its attachment's number.
            graphics.p_next.remove::<describe::AttachmentLocations>();
            graphics.layout = Ref::default();
            graphics.set_flags(graphics.effective_flags() & KEPT_FLAGS);
            Kind::Graphics(graphics)
        }
        _ => Kind::default(),
    };
    Pipeline {
        kind,
        ..Pipeline::default()
    }
}

fn stage_flag(stage: Stage) -> vk::ShaderStageFlags {
    match stage {
        Stage::Vertex => vk::ShaderStageFlags::VERTEX,
        Stage::TessellationControl => vk::ShaderStageFlags::TESSELLATION_CONTROL,
        Stage::TessellationEvaluation => vk::ShaderStageFlags::TESSELLATION_EVALUATION,
        Stage::Geometry => vk::ShaderStageFlags::GEOMETRY,
        Stage::Task => vk::ShaderStageFlags::TASK_EXT,
        Stage::Mesh => vk::ShaderStageFlags::MESH_EXT,
        Stage::Fragment => vk::ShaderStageFlags::FRAGMENT,
        Stage::Compute => vk::ShaderStageFlags::COMPUTE,
    }
}

pub fn binding(number: u32, kind: vk::DescriptorType, count: u32) -> describe::Binding {
    describe::Binding {
        binding: number,
        descriptor_type: kind,
        descriptor_count: count,
        stage_flags: vk::ShaderStageFlags::ALL,
        ..Default::default()
    }
}

pub fn set_layout(bindings: Vec<describe::Binding>) -> Ref<describe::SetLayout> {
    Ref::new(describe::SetLayout {
        bindings,
        ..Default::default()
    })
}
