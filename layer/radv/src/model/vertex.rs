//! Vertex input, and the exports of the last stage before the rasteriser.

use raddle_compiler::abi::{
    BufferRobustness, BuiltInOutputs, BuiltIns, HardwareStage, PrimitiveAbi, Stage, StageInterface,
    Topology, Varying, VertexAbi,
};
use raddle_isa::{Chip, Features, Generation};

use super::{Pipeline, Series};
use crate::carrier;

const TARGET_SIZE: u32 = 128;
const MAX_WORKGROUP_SIZE: u32 = 256;

impl Pipeline<'_> {
    pub(super) fn vertex_input(self, stage: &StageInterface) -> VertexAbi {
        let per_attribute = self.state.robustness.vertex_inputs != BufferRobustness::Disabled;
        let is_read = |location: u32| stage.attributes.get(location as usize) > Some(&0);
        let attributes = match &self.state.graphics.vertex_input {
            Some(input) => &input.attributes[..],
            None if stage.attributes.iter().any(|&read| read != 0) => return VertexAbi::Prolog,
            None => &[],
        };
        let read = attributes.iter().filter(|entry| is_read(entry.location));
        let descriptors = read.fold(0, |mask, attribute| match per_attribute {
            true => mask | 1u32.wrapping_shl(attribute.location),
            false => mask | 1u32.wrapping_shl(attribute.binding),
        });
        VertexAbi::Fetch {
            descriptors,
            per_attribute,
        }
    }

    /// The patches that one workgroup of a control shader takes.
    pub(super) fn patches(self, control: &StageInterface) -> Option<u32> {
        const MAX_THREADS: u32 = 192;
        const MAX_PATCHES: u32 = 127;
        /// Of LDS, less a slot that RADV keeps. The off-chip ring's block is no smaller.
        const BUDGET: u32 = 32 * 1024 - 16;
        const LEVEL_SLOTS: u32 = 2;
        let points = self.state.graphics.patch_control_points;
        let points = u32::from(points.filter(|_| control.stage == Stage::TessellationControl)?);
        let modes = control.tessellation;
        let slots = modes.output_vertices * modes.kept.vertex_words.div_ceil(4)
            + modes.kept.patch_words.div_ceil(4)
            + LEVEL_SLOTS;
        let bytes = points * (16 * control.inputs.len() as u32 + 4) + 16 * slots;
        let threads = points.max(modes.output_vertices).max(1);
        let patches = (MAX_THREADS / threads)
            .min(BUDGET / bytes)
            .clamp(1, MAX_PATCHES);
        // A last wave that would be much less than full is left out.
        let (wave, lanes) = (u32::from(self.wave_size(control)), patches * threads);
        let is_wasteful = lanes > wave && wave - lanes % wave >= threads.max(8);
        Some(if is_wasteful {
            (lanes - lanes % wave) / threads
        } else {
            patches
        })
    }

    pub(super) fn primitive(
        self,
        stages: &[StageInterface],
        hardware: HardwareStage,
    ) -> PrimitiveAbi {
        let is_ngg = hardware == HardwareStage::Primitive;
        let stage = &stages[stages.len() - 1];
        let writes = |output| stage.built_in_outputs.contains(output);
        // A library exports whatever some later fragment shader might read.
        let (reads_primitive_id, reads_distances) = match self.interface.stage(Stage::Fragment) {
            Some(fragment) => (
                fragment.built_ins.contains(BuiltIns::PRIMITIVE_ID),
                fragment.clip_distances + fragment.cull_distances != 0,
            ),
            None => (self.state.graphics.library, self.state.graphics.library),
        };

        let built_ins = [
            (BuiltInOutputs::PRIMITIVE_ID, Varying::PrimitiveId),
            (BuiltInOutputs::LAYER, Varying::Layer),
            (BuiltInOutputs::VIEWPORT_INDEX, Varying::ViewportIndex),
        ];
        let built_ins = built_ins.into_iter().filter(|(output, _)| writes(*output));
        let mut varyings: Vec<Varying> = built_ins.map(|(_, varying)| varying).collect();
        if stage.stage == Stage::Mesh {
            return self.mesh_primitive(stage, varyings, reads_distances);
        }
        let (built_in_count, locations) = (varyings.len(), stage.outputs.iter());
        varyings.extend(locations.map(|slot| Varying::Location(slot.location)));
        varyings
            .extend(carrier::spare_outputs(stage).map(|spare| Varying::Location(spare.location)));
        varyings[built_in_count..].sort_by_key(|varying| match varying {
            Varying::Location(location) => *location,
            _ => 0,
        });
        let adds_id = reads_primitive_id && stage.stage < Stage::Geometry;
        let primitive_has_id = adds_id && is_ngg && stage.stage == Stage::Vertex;
        let hands_id = primitive_has_id && self.chip.generation() == Generation::Gfx10;
        if hands_id || adds_id && !primitive_has_id {
            varyings.push(Varying::PrimitiveId);
        }
        if reads_distances {
            let slots = (stage.clip_distances + stage.cull_distances).div_ceil(4);
            varyings.extend((0..slots).map(Varying::Distances));
        }
        let parameter_count = varyings.len() as u8;
        let mut parameters: Vec<_> = varyings.into_iter().zip(0..).collect();
        if primitive_has_id && !hands_id {
            // The ring always has room for one per-vertex parameter.
            let slot = parameter_count.max(self.has_attribute_ring().into());
            parameters.push((Varying::PrimitiveId, slot));
        }

        let exports = PrimitiveAbi {
            parameters,
            parameter_count,
            misc_vector: (stage.built_in_outputs).intersects(BuiltInOutputs::MISC_VECTOR),
            ..PrimitiveAbi::default()
        };
        if !is_ngg {
            return exports;
        }

        let culls = self.culls && carrier::may_cull(stage, self.chip);
        let passthrough = stage.stage != Stage::Geometry && !hands_id && !culls;
        let needs_message = !self.chip.has(Features::NGG_PASSTHROUGH_WITHOUT_MESSAGE);
        let (input_vertices, output_vertices) = match stages {
            [vertex, geometry] => geometry_workgroup(vertex, geometry),
            _ => (0, 0),
        };
        PrimitiveAbi {
            passthrough,
            culls,
            allocates: !passthrough || needs_message,
            counts_primitives: self.state.graphics.counts_primitives || stage.feedback.is_active(),
            workgroup_size: match stage.feedback.is_active() && self.series >= Series::Mesa26_1 {
                true => MAX_WORKGROUP_SIZE,
                false => TARGET_SIZE.max(output_vertices),
            },
            input_vertices,
            output_vertices,
            ..exports
        }
    }
}

/// The vertices that a workgroup reads and emits. RADV's own rounding may give fewer, which would
/// change only where the emitted ones start in LDS.
fn geometry_workgroup(vertex: &StageInterface, geometry: &StageInterface) -> (u32, u32) {
    /// Position, distances and the other built-ins.
    const BUILT_IN_SLOTS: u32 = 5;
    let modes = geometry.geometry;
    let corners = modes.input.map_or(1, Topology::vertices);
    let emitted = match modes.max_vertices.saturating_mul(modes.invocations) {
        all @ ..=MAX_WORKGROUP_SIZE => all.max(1),
        _ => modes.max_vertices.min(MAX_WORKGROUP_SIZE),
    };
    let input_bytes = 16 * vertex.outputs.len() as u32 + 4;
    let slots = geometry.outputs.len() + carrier::spare_outputs(geometry).count();
    let output_bytes = 16 * (slots as u32 + BUILT_IN_SLOTS);
    let fitting = Chip::MAX_LDS_BYTES / (corners * input_bytes + emitted * output_bytes);
    let primitives = (MAX_WORKGROUP_SIZE / emitted.max(1)).min(fitting);
    let primitives = primitives.clamp(1, TARGET_SIZE);
    (TARGET_SIZE.min(primitives * corners), primitives * emitted)
}
