//! Vertex input, and the NGG side of the last stage before the rasteriser.

use raddle_compiler::abi::{
    BufferRobustness, BuiltInOutputs, BuiltIns, PrimitiveAbi, Stage, StageInterface, Varying,
    VertexAbi,
};
use raddle_isa::Features;

use super::Pipeline;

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

    pub(super) fn primitive(self, stages: &[StageInterface]) -> PrimitiveAbi {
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
        let locations = stage.outputs.iter();
        varyings.extend(locations.map(|slot| Varying::Location(slot.location)));
        if reads_primitive_id && stage.stage == Stage::TessellationEvaluation {
            varyings.push(Varying::PrimitiveId);
        }
        if reads_distances {
            let slots = (stage.clip_distances + stage.cull_distances).div_ceil(4);
            varyings.extend((0..slots).map(Varying::Distances));
        }
        let parameter_count = varyings.len() as u8;
        let mut parameters: Vec<_> = varyings.into_iter().zip(0..).collect();
        if reads_primitive_id && stage.stage == Stage::Vertex {
            // The ring always has room for one per-vertex parameter.
            let slot = parameter_count.max(self.has_attribute_ring().into());
            parameters.push((Varying::PrimitiveId, slot));
        }

        let passthrough = stage.stage != Stage::Geometry;
        let needs_message = !self.chip.has(Features::NGG_PASSTHROUGH_WITHOUT_MESSAGE);
        PrimitiveAbi {
            passthrough,
            allocates: !passthrough || needs_message,
            parameters,
            parameter_count,
            misc_vector: stage
                .built_in_outputs
                .intersects(BuiltInOutputs::MISC_VECTOR),
            counts_primitives: false,
            workgroup_size: MAX_WORKGROUP_SIZE,
        }
    }
}
