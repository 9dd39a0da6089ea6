//! A pure model of RADV's ABI: what a carrier's header would say, with no driver at hand.

mod descriptors;
mod fragment;
mod mesh;
mod stages;
mod user_sgprs;
mod vertex;

use raddle_compiler::abi::{
    Abi, BitField, BuiltIns, ComputeAbi, DeviceAbi, HardwareStage, Interface, PipelineState,
    RingEntries, ShaderAbi, Stage, StageInterface, Workarounds,
};
use raddle_isa::{Chip, Features, Generation};

use crate::blob::Blob;
pub use descriptors::{DescriptorSizes, sets};
pub use fragment::fragment_attributes;
use stages::{hardware_stages, prefers_ngg, rings};

/// The upper half of the first address above the hole in a 48-bit address space.
pub(crate) const HIGH_ADDRESSES: u32 = 0xffff_8000;

/// A Mesa release series whose ABI is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Series {
    Mesa25_0,
    #[default]
    Mesa26_1,
}

impl Series {
    pub const ALL: [Series; 2] = [Series::Mesa25_0, Series::Mesa26_1];

    pub fn name(self) -> &'static str {
        match self {
            Series::Mesa25_0 => "25.0",
            Series::Mesa26_1 => "26.1",
        }
    }

    pub fn from_name(name: &str) -> Option<Series> {
        Self::ALL.into_iter().find(|series| series.name() == name)
    }
}

/// What a pipeline is compiled for.
#[derive(Clone, Copy)]
struct Pipeline<'a> {
    series: Series,
    chip: Chip,
    state: &'a PipelineState,
    interface: &'a Interface,
    culls: bool,
}

/// What debug options, workarounds and RADV's estimates have a say in.
#[derive(Clone, Copy)]
pub(crate) struct Choices {
    pub is_ngg: bool,
    pub culls: bool,
}

impl Choices {
    pub fn of(blobs: &[Blob]) -> Self {
        Self {
            is_ngg: blobs.iter().any(Blob::is_ngg),
            culls: blobs.iter().any(Blob::culls),
        }
    }

    /// As under `RADV_DEBUG=nonggc`, which is how compilers are compared.
    pub fn usual(chip: Chip, interface: &Interface) -> Self {
        Self {
            is_ngg: prefers_ngg(chip, interface),
            culls: false,
        }
    }
}

pub fn abi(series: Series, chip: Chip, state: &PipelineState, interface: &Interface) -> Abi {
    abi_with(
        series,
        chip,
        state,
        interface,
        Choices::usual(chip, interface),
    )
}

pub(crate) fn abi_with(
    series: Series,
    chip: Chip,
    state: &PipelineState,
    interface: &Interface,
    Choices { is_ngg, culls }: Choices,
) -> Abi {
    let pipeline = Pipeline {
        series,
        chip,
        state,
        interface,
        culls,
    };
    let shaders = hardware_stages(chip, interface, is_ngg).into_iter();
    Abi {
        device: device(series, chip),
        sets: sets(&state.layout, interface, DescriptorSizes::of(series, chip)),
        shaders: (shaders.map(|(stage, hardware)| pipeline.shader(stage, hardware))).collect(),
    }
}

/// With no debug option and no application's workaround.
pub fn device(series: Series, chip: Chip) -> DeviceAbi {
    const RING_ENTRY_BYTES: u32 = 16;
    let is_25 = series == Series::Mesa25_0;
    let attribute_ring = chip.generation() >= Generation::Gfx11;
    let mut workarounds = Workarounds::empty();
    workarounds.set(
        Workarounds::ATTRIBUTE_RING_WAIT,
        attribute_ring && chip.generation() < Generation::Gfx12,
    );
    // The kernel makes coordinate truncation conformant on GFX11.
    workarounds.set(
        Workarounds::GATHER_TRUNCATION | Workarounds::ROUND_ARRAY_LAYER,
        !attribute_ring,
    );
    workarounds.set(
        Workarounds::IMAGE_LOAD_DCC,
        chip.has(Features::IMAGE_LOAD_DCC_BUG),
    );
    workarounds.set(
        Workarounds::CLAMP_INTEGER_COLORS,
        chip.generation() == Generation::Gfx7 && chip != Chip::HAWAII,
    );
    DeviceAbi {
        // Before GFX9, addresses have only 40 bits and so no upper half to take from.
        address_high: match chip.generation() {
            Generation::Gfx7 | Generation::Gfx8 => 0,
            _ => HIGH_ADDRESSES,
        },
        fmask: chip.generation() < Generation::Gfx11,
        attribute_ring_entry: 10 * RING_ENTRY_BYTES,
        sample_positions_entry: 11 * RING_ENTRY_BYTES,
        factor_ring_entry: 5 * RING_ENTRY_BYTES,
        off_chip_ring_entry: 6 * RING_ENTRY_BYTES,
        task_grid_ring_entry: 7 * RING_ENTRY_BYTES,
        task_payload_ring_entry: 8 * RING_ENTRY_BYTES,
        mesh_ring_entry: 9 * RING_ENTRY_BYTES,
        geometry_input_ring: RingEntries {
            writer: RING_ENTRY_BYTES,
            reader: 2 * RING_ENTRY_BYTES,
        },
        geometry_output_ring: RingEntries {
            writer: 4 * RING_ENTRY_BYTES,
            reader: 3 * RING_ENTRY_BYTES,
        },
        layout_control_points: BitField {
            shift: if is_25 { 12 } else { 7 },
            bits: 5,
        },
        layout_patches: BitField { shift: 0, bits: 7 },
        layout_patches_bias: is_25.into(),
        query_counters: match (series, chip.generation()) {
            // Its buffer starts at the third counter.
            (Series::Mesa25_0, Generation::Gfx12) => 8u32.wrapping_neg(),
            (Series::Mesa25_0, _) => 16,
            _ => 0,
        },
        state_samples: BitField { shift: 0, bits: 4 },
        state_line_mode: BitField { shift: 4, bits: 2 },
        state_primitive: BitField { shift: 22, bits: 2 },
        state_iteration_mask: BitField { shift: 6, bits: 16 },
        workarounds,
    }
}

impl Pipeline<'_> {
    fn wave_size(self, stage: &StageInterface) -> u8 {
        let lanes: u32 = stage.compute.workgroup_size.iter().product();
        let has_wave32 = self.chip.generation() >= Generation::Gfx10;
        let may_narrow = match stage.stage {
            Stage::Mesh => self.series >= Series::Mesa26_1,
            stage => matches!(stage, Stage::Compute | Stage::Task),
        };
        let small = may_narrow && lanes <= 32 && has_wave32;
        stage
            .required_wave_size
            .unwrap_or(if small { 32 } else { 64 })
    }

    fn shader(self, stage: Stage, hardware: HardwareStage) -> ShaderAbi {
        let mut shader = ShaderAbi {
            stage,
            hardware,
            ..ShaderAbi::default()
        };
        let stages = self.interface.stages_of(&shader);
        let (first, last) = (&stages[0], &stages[stages.len() - 1]);
        let emits_to_ring = matches!(
            hardware,
            HardwareStage::Geometry | HardwareStage::MergedGeometry
        );
        shader = ShaderAbi {
            wave_size: self.wave_size(last),
            compute: (hardware == HardwareStage::Compute).then(|| compute(last)),
            vertex: (first.stage == Stage::Vertex).then(|| self.vertex_input(first)),
            primitive: (hardware.feeds_rasteriser()).then(|| self.primitive(stages, hardware)),
            fragment: (stage == Stage::Fragment).then(|| self.fragment(last)),
            patches: self.patches(last),
            rings: emits_to_ring.then(|| rings(last)),
            ..shader
        };
        shader.user_sgprs = self.user_sgprs(stages, &shader);
        shader
    }

    fn has_attribute_ring(self) -> bool {
        self.chip.generation() >= Generation::Gfx11
    }
}

fn compute(stage: &StageInterface) -> ComputeAbi {
    let axes = [
        BuiltIns::WORKGROUP_ID_X,
        BuiltIns::WORKGROUP_ID_Y,
        BuiltIns::WORKGROUP_ID_Z,
    ];
    ComputeAbi {
        workgroup_id: axes.map(|axis| stage.built_ins.contains(axis)),
        workgroup_info: stage.built_ins.contains(BuiltIns::SUBGROUP_ID),
    }
}
