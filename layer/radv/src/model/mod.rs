//! A pure model of RADV's ABI: what a carrier's header would say, with no driver at hand.

mod descriptors;
mod fragment;
mod user_sgprs;
mod vertex;

use raddle_compiler::abi::{
    Abi, BitField, BuiltIns, ComputeAbi, DeviceAbi, Interface, PipelineState, ShaderAbi, Stage,
    StageInterface, Workarounds,
};
use raddle_isa::{Chip, Features, Generation};

pub use descriptors::{DescriptorSizes, sets};
pub use fragment::fragment_attributes;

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
}

pub fn abi(series: Series, chip: Chip, state: &PipelineState, interface: &Interface) -> Abi {
    let pipeline = Pipeline {
        series,
        chip,
        state,
        interface,
    };
    let shaders = interface.hardware_shaders();
    Abi {
        device: device(series, chip),
        sets: sets(&state.layout, interface, DescriptorSizes::of(series, chip)),
        shaders: shaders.map(|stages| pipeline.shader(stages)).collect(),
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
    DeviceAbi {
        address_high: 0xffff_8000,
        fmask: chip.generation() < Generation::Gfx11,
        attribute_ring_entry: 10 * RING_ENTRY_BYTES,
        sample_positions_entry: 11 * RING_ENTRY_BYTES,
        factor_ring_entry: 5 * RING_ENTRY_BYTES,
        off_chip_ring_entry: 6 * RING_ENTRY_BYTES,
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

pub fn wave_size(stage: &StageInterface) -> u8 {
    let lanes: u32 = stage.compute.workgroup_size.iter().product();
    let small = stage.stage == Stage::Compute && lanes <= 32;
    stage
        .required_wave_size
        .unwrap_or(if small { 32 } else { 64 })
}

impl Pipeline<'_> {
    fn shader(self, stages: &[StageInterface]) -> ShaderAbi {
        let (first, last) = (&stages[0], &stages[stages.len() - 1]);
        let rasterised = matches!(
            last.stage,
            Stage::Vertex | Stage::TessellationEvaluation | Stage::Geometry
        );
        let mut shader = ShaderAbi {
            stage: last.stage,
            wave_size: wave_size(last),
            user_sgprs: Default::default(),
            compute: (last.stage == Stage::Compute).then(|| compute(last)),
            vertex: (first.stage == Stage::Vertex).then(|| self.vertex_input(first)),
            primitive: rasterised.then(|| self.primitive(stages)),
            fragment: (last.stage == Stage::Fragment).then(|| self.fragment(last)),
            patches: self.patches(last),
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
