//! The hardware stages that RADV runs a pipeline's shaders on.

use raddle_compiler::abi::{
    BuiltInOutputs, HardwareStage, Interface, RingAbi, Stage, StageInterface, Topology,
};
use raddle_isa::{Chip, Features, Generation};

/// The most vertices that an NGG workgroup emits.
const MAX_EMITTED: u32 = 256;

pub fn prefers_ngg(chip: Chip, interface: &Interface) -> bool {
    let captures = (interface.stages.iter()).any(|stage| stage.feedback.is_active());
    // RDNA 1 and 2 can hang if a tessellated primitive's invocations need several workgroups.
    let is_split = interface.stage(Stage::Geometry).is_some_and(|stage| {
        let modes = stage.geometry;
        modes.max_vertices.saturating_mul(modes.invocations) > MAX_EMITTED
            && interface.stage(Stage::TessellationEvaluation).is_some()
    });
    chip.generation() >= Generation::Gfx11 || chip.has(Features::NGG) && !captures && !is_split
}

/// Each hardware shader's last stage and kind, in the order of RADV's binaries.
pub fn hardware_stages(
    chip: Chip,
    interface: &Interface,
    is_ngg: bool,
) -> Vec<(Stage, HardwareStage)> {
    use HardwareStage::*;
    let merges = chip.generation() >= Generation::Gfx9;
    let has = |stage| interface.stage(stage).is_some();
    let hardware_of = |stage| match stage {
        Stage::Compute | Stage::Task => Some(Compute),
        Stage::Fragment => Some(Pixel),
        Stage::Mesh => Some(Primitive),
        Stage::Vertex if has(Stage::TessellationControl) => (!merges).then_some(Local),
        Stage::TessellationControl => Some(if merges { MergedHull } else { Hull }),
        Stage::Geometry if !is_ngg => Some(if merges { MergedGeometry } else { Geometry }),
        Stage::Geometry => Some(Primitive),
        _ if has(Stage::Geometry) => (!merges).then_some(Export),
        _ => Some(if is_ngg { Primitive } else { Vertex }),
    };
    let stages = interface.stages.iter().map(|each| each.stage);
    let shaders = stages.filter_map(|stage| Some((stage, hardware_of(stage)?)));
    let copy = (has(Stage::Geometry) && !is_ngg).then_some((Stage::Geometry, Copy));
    shaders.chain(copy).collect()
}

pub fn rings(geometry: &StageInterface) -> RingAbi {
    /// RADV aims at this many primitives in a workgroup, within this much LDS.
    const PRIMITIVES: u32 = 64;
    const LDS_BYTES: u32 = 32 * 1024;
    const MAX_VERTICES: u32 = 255;
    const POSITION_WORDS: u32 = 4;
    let input = geometry.geometry.input.unwrap_or(Topology::Points);
    // Neighbouring primitives share the vertices of adjacency.
    let fresh = match input.vertices() {
        all @ ..=3 => all,
        all => all / 2,
    };
    let fitting = LDS_BYTES / (16 * geometry.inputs.len() as u32 + 4);

    let varyings = (geometry.outputs.iter()).map(|slot| slot.components.count_ones());
    let single_words = geometry.built_in_outputs - BuiltInOutputs::POSITION;
    let rasterised = POSITION_WORDS
        + varyings.sum::<u32>()
        + single_words.bits().count_ones()
        + u32::from(geometry.clip_distances + geometry.cull_distances);
    let mut stream_words = geometry.feedback.private_words;
    stream_words[0] = stream_words[0].saturating_add(rasterised as u8);
    RingAbi {
        input_vertices: (PRIMITIVES * fresh).min(fitting).min(MAX_VERTICES),
        stream_words,
    }
}
