//! Probes that confirm our tables for a driver build and its options, before any use of them.

use ash::vk;
use raddle_capture::describe::{
    DynamicStates, GraphicsPipeline, Kind, MultisampleState, PipelineLayout, RasterizationState,
};
use raddle_compiler::abi::{
    Abi, Binding, BuiltInOutputs, BuiltIns, ComputeInterface, DescriptorKind, DeviceAbi,
    FragmentInterface, Interface, Layout, PipelineState, Resources, SetLayout, Shading, Stage,
    StageInterface, UserData, VaryingSlot, VertexInput, Workarounds,
};
use raddle_isa::{Chip, Generation, Isa, Opcode, Operand, WaveSize};
use spirv::{Decoration, Dim, ExecutionMode, ExecutionModel, ImageFormat, Op, StorageClass};

use crate::blob::{self, Blob};
use crate::carrier::{self, Recipe, module::Module};
use crate::model::{self, DescriptorSizes, Series};
use crate::{Driver, Identity, Refusal, driconf};

/// All that we know of a device's ABI. It outlives the device.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Calibration {
    pub series: Series,
    pub chip: Chip,
    descriptor_sizes: DescriptorSizes,
    device: DeviceAbi,
}

impl Calibration {
    /// What the driver's properties and the model say, before any probe.
    pub(crate) fn expected(identity: &Identity) -> Self {
        let mut device = model::device(identity.series, identity.chip);
        device.fmask &= !driconf::debug_flag("nofmask");
        Self {
            series: identity.series,
            chip: identity.chip,
            descriptor_sizes: identity.descriptor_sizes,
            device,
        }
    }

    /// Confirms what is expected. Returns the one thing that only a probe can tell: whether
    /// samplers need the shader's help with coordinates.
    pub(crate) fn run_probes(&self, driver: &Driver) -> Result<bool, Refusal> {
        self.probe_compute(driver)
            .and_then(|()| self.probe_graphics(driver))
            .and_then(|()| self.probe_descriptors(driver))
            .map_err(|refusal| Refusal::Calibration(Box::new(refusal)))
    }

    pub(crate) fn set_helps_samplers(&mut self, helps: bool) {
        let workarounds = Workarounds::ROUND_ARRAY_LAYER | Workarounds::GATHER_TRUNCATION;
        self.device.workarounds.set(workarounds, helps);
    }

    pub fn parse(&self, blobs: Vec<Vec<u8>>) -> Result<Vec<Blob>, Refusal> {
        let blobs = blobs
            .into_iter()
            .map(|bytes| Blob::parse(self.series, bytes));
        let mut blobs = blobs.collect::<Result<Vec<_>, _>>()?;
        // RADV lists task and mesh shaders after the fragment shader.
        blobs.sort_by_key(|blob| !matches!(blob.stage(), Some(Stage::Task | Stage::Mesh)));
        Ok(blobs)
    }

    /// The ABI that the headers of a pipeline report, whether carriers' or patched.
    pub fn abi(
        &self,
        blobs: &[Blob],
        state: &PipelineState,
        interface: &Interface,
    ) -> Result<Abi, Refusal> {
        let choices = model::Choices::of(blobs);
        let mut abi = model::abi_with(self.series, self.chip, state, interface, choices);
        abi.device = self.device;
        abi.sets = model::sets(&state.layout, interface, self.descriptor_sizes);
        blob::expect(blobs.len() == abi.shaders.len(), "number of shaders")?;
        for (shader, blob) in abi.shaders.iter_mut().zip(blobs) {
            *shader = blob.abi(
                interface.stages_of(shader),
                &state.graphics,
                shader,
                self.chip,
            )?;
        }
        Ok(abi)
    }

    /// Reading a header checks it against the interface, so this checks each field that the
    /// interface has a bearing on. The resources must also be where the model puts them.
    fn probe(
        &self,
        driver: &Driver,
        template: Kind,
        stages: Vec<StageInterface>,
    ) -> Result<(), Refusal> {
        let mut state = PipelineState::default();
        state.graphics.vertex_input = Some(VertexInput::default());
        state.graphics.provoking_vertex_last = Some(false);
        let interface = Interface { stages };
        let blobs =
            self.parse(Recipe::new(&template, &state, &interface, self.chip).compile(driver)?)?;
        let abi = self.abi(&blobs, &state, &interface)?;
        let choices = model::Choices::of(&blobs);
        let predicted = model::abi_with(self.series, self.chip, &state, &interface, choices);
        for ((read, predicted), blob) in abi.shaders.iter().zip(&predicted.shaders).zip(&blobs) {
            let (read, predicted) = (&read.user_sgprs, &predicted.user_sgprs);
            let resources = [
                UserData::Set(1),
                UserData::Set(3),
                UserData::InlinePushConstants,
            ];
            let agree =
                resources.map(|data| read.find(data)) == resources.map(|data| predicted.find(data));
            blob::expect(
                agree && read.inline_push_mask == predicted.inline_push_mask,
                "user SGPRs",
            )?;
            blob.check_config(self.chip)?;
        }
        Ok(())
    }

    fn narrowest_wave(&self) -> WaveSize {
        match self.chip.generation() >= Generation::Gfx10 {
            true => WaveSize::Wave32,
            false => WaveSize::Wave64,
        }
    }

    fn probe_compute(&self, driver: &Driver) -> Result<(), Refusal> {
        let stage = StageInterface {
            resources: probe_resources(),
            built_ins: BuiltIns::NUM_WORKGROUPS,
            required_wave_size: Some(self.narrowest_wave().lanes() as u8),
            ..compute_stage()
        };
        self.probe(driver, Kind::default(), vec![stage])
    }

    /// One pipeline with many flags on. Every real carrier checks those that are off.
    fn probe_graphics(&self, driver: &Driver) -> Result<(), Refusal> {
        let slots = [(2, Shading::Flat), (5, Shading::Interpolated)];
        let slots = slots.map(|(location, shading)| VaryingSlot {
            location,
            components: 1,
            shading,
        });
        let vertex = StageInterface {
            stage: Stage::Vertex,
            resources: probe_resources(),
            built_ins: BuiltIns::INSTANCE_INDEX | BuiltIns::BASE_INSTANCE | BuiltIns::DRAW_INDEX,
            built_in_outputs: BuiltInOutputs::POSITION | BuiltInOutputs::LAYER,
            outputs: slots.to_vec(),
            clip_distances: 2,
            cull_distances: 1,
            ..StageInterface::default()
        };
        let fragment = StageInterface {
            stage: Stage::Fragment,
            built_ins: BuiltIns::POINT_COORD,
            built_in_outputs: BuiltInOutputs::DEPTH | BuiltInOutputs::SAMPLE_MASK,
            inputs: slots.to_vec(),
            writes_memory: true,
            fragment: FragmentInterface {
                discards: true,
                ..FragmentInterface::default()
            },
            ..StageInterface::default()
        };
        let template = GraphicsPipeline {
            vertex_input_state: Some(Default::default()),
            input_assembly_state: Some(Default::default()),
            viewport_state: Some(Default::default()),
            rasterization_state: Some(RasterizationState {
                line_width: 1.0,
                ..Default::default()
            }),
            multisample_state: Some(MultisampleState {
                rasterization_samples: vk::SampleCountFlags::TYPE_4,
                ..Default::default()
            }),
            dynamic_state: Some(DynamicStates {
                dynamic_state: vec![
                    vk::DynamicState::VIEWPORT_WITH_COUNT,
                    vk::DynamicState::SCISSOR_WITH_COUNT,
                ],
                ..Default::default()
            }),
            ..GraphicsPipeline::default()
        };
        self.probe(driver, Kind::Graphics(template), vec![vertex, fragment])
    }

    /// Reads from ACO's code for one texture lookup what no header says: where descriptors lie,
    /// the upper half of pointers, and whether samplers need the shader's help with coordinates.
    fn probe_descriptors(&self, driver: &Driver) -> Result<bool, Refusal> {
        // The offset of the last binding depends on the size of every other, and on their order.
        use vk::DescriptorType as Type;
        let bindings = [
            (Type::SAMPLED_IMAGE, 3),
            (Type::UNIFORM_BUFFER, 5),
            (Type::STORAGE_IMAGE, 7),
            (Type::SAMPLER, 11),
            (Type::COMBINED_IMAGE_SAMPLER, 13),
            (Type::STORAGE_TEXEL_BUFFER, 17),
            (Type::STORAGE_BUFFER_DYNAMIC, 2),
            (Type::COMBINED_IMAGE_SAMPLER, 1),
        ];
        let (mut vulkan, mut set) = (Vec::new(), SetLayout::default());
        for (number, (kind, count)) in (0..).zip(bindings) {
            vulkan.push(carrier::binding(number, kind, count));
            let kind = DescriptorKind::from_vulkan(kind.as_raw() as u32);
            set.bindings
                .extend(kind.map(|kind| Binding::new(number, kind, count)));
        }
        let layout = Layout {
            sets: vec![set],
            ..Layout::default()
        };
        let last = bindings.len() - 1;
        let sets = model::sets(&layout, &Interface::default(), self.descriptor_sizes);
        let placed = &sets[0].bindings[last];

        let layout = PipelineLayout {
            set_layouts: vec![carrier::set_layout(vulkan)],
            ..PipelineLayout::default()
        };
        let stages = vec![compute_stage()];
        let mut recipe = Recipe::new(
            &Kind::default(),
            &Default::default(),
            &Interface { stages },
            self.chip,
        );
        recipe.stages[0].spirv = texture_lookup(last as u32);
        let blobs = self.parse(recipe.compile_with(driver, layout)?)?;
        let words = blobs
            .first()
            .map(Blob::executable_words)
            .unwrap_or_default();

        let isa = Isa::new(self.chip, self.narrowest_wave());
        let (mut rest, mut instructions) = (&words[..], Vec::new());
        while let Ok((instruction, length)) = isa.decode(rest) {
            instructions.push(instruction);
            rest = &rest[length..];
        }
        // Without optimisation, ACO moves each offset into a register.
        let has_constant = |value: u32| {
            instructions
                .iter()
                .any(|instruction| match instruction.opcode {
                    Opcode::SMovkI32 => instruction.modifiers.immediate() as i16 as u32 == value,
                    _ => instruction
                        .operands()
                        .any(|operand| operand == Operand::Literal(value)),
                })
        };
        let offsets = [placed.offset, placed.offset + placed.sampler_offset];
        blob::expect(offsets.into_iter().all(has_constant), "descriptor offsets")?;
        // An upper half of zero leaves no trace in the code.
        let is_high = self.device.address_high == model::HIGH_ADDRESSES;
        blob::expect(has_constant(model::HIGH_ADDRESSES) == is_high, "pointers")?;
        // The kernel's version and `radv_disable_trunc_coord` both bear on this.
        let mut opcodes = instructions.iter().map(|instruction| instruction.opcode);
        Ok(opcodes.any(|opcode| matches!(opcode, Opcode::VRndneF32 | Opcode::SRndneF32)))
    }
}

fn compute_stage() -> StageInterface {
    StageInterface {
        compute: ComputeInterface {
            workgroup_size: [7, 5, 3],
            shared_bytes: 0,
        },
        ..StageInterface::default()
    }
}

fn probe_resources() -> Resources {
    Resources {
        sets: 0b1010,
        push_dwords: 1 << 40 | 0b110,
        push_bytes: 41 * 4,
        ..Resources::default()
    }
}

/// A compute shader that samples an array texture at a coordinate which it loads and stores back.
fn texture_lookup(binding: u32) -> Vec<u32> {
    let mut module = Module::new();
    module.mode(ExecutionMode::LocalSize, &[1, 1, 1]);
    let float = module.float();
    let (uint, texel) = (module.uint(), module.vector(float, 4));
    let (arrayed, sampled, format) = (1, 1, ImageFormat::Unknown as u32);
    let image = [float, Dim::Dim2D as u32, 0, arrayed, 0, sampled, format];
    let image = module.shared_type(Op::TypeImage, &image);
    let combined = module.shared_type(Op::TypeSampledImage, &[image]);
    let texture = module.variable(StorageClass::UniformConstant, combined);
    module.decorate(texture, Decoration::DescriptorSet, &[0]);
    module.decorate(texture, Decoration::Binding, &[binding]);

    module.require(spirv::Capability::PhysicalStorageBufferAddresses);
    let (pair, half) = (module.vector(uint, 2), module.uint_constant(16));
    let address = module.value(Op::CompositeConstruct, pair, &[half, half]);
    let pointer = module.pointer(StorageClass::PhysicalStorageBuffer, texel);
    let memory = module.value(Op::Bitcast, pointer, &[address]);
    let aligned = spirv::MemoryAccess::ALIGNED.bits();
    let coordinate = module.value(Op::Load, texel, &[memory, aligned, 16]);
    let texture = module.value(Op::Load, combined, &[texture]);
    let level = [spirv::ImageOperands::LOD.bits(), module.float_constant(0.0)];
    let operands = [texture, coordinate, level[0], level[1]];
    let color = module.value(Op::ImageSampleExplicitLod, texel, &operands);
    module.statement(Op::Store, &[memory, color, aligned, 16]);
    module.finish(ExecutionModel::GLCompute)
}
