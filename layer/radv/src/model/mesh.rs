//! The user SGPRs and the workgroups of task and mesh shaders.

use raddle_compiler::abi::{
    BuiltInOutputs, BuiltIns, PrimitiveAbi, Shading, Stage, StageInterface, UserData, Varying,
};

use super::Pipeline;
use super::user_sgprs::{Entry, present};

impl Pipeline<'_> {
    /// The user SGPRs that come before the resources, and those that follow the stage's others.
    pub(super) fn mesh_entries(self, stage: &StageInterface) -> [Vec<Entry>; 2] {
        let has = |built_in| stage.built_ins.contains(built_in);
        let (is_task, is_mesh) = (stage.stage == Stage::Task, stage.stage == Stage::Mesh);
        // Before GFX11 the command processor always writes the grid's size.
        let has_grid = has(BuiltIns::NUM_WORKGROUPS) || !self.has_attribute_ring();
        [
            present([
                (is_task, UserData::TaskRings, 2),
                (is_mesh && has_grid, UserData::NumWorkgroups, 3),
                (is_mesh && has(BuiltIns::DRAW_INDEX), UserData::DrawIndex, 1),
                (is_mesh && stage.mesh.has_task, UserData::TaskRingEntry, 1),
            ]),
            present([
                (is_task && has(BuiltIns::DRAW_INDEX), UserData::DrawIndex, 1),
                (is_task, UserData::TaskRingEntry, 1),
            ]),
        ]
    }

    /// `built_ins` are those that have parameters. They are all per primitive.
    pub(super) fn mesh_primitive(
        self,
        stage: &StageInterface,
        built_ins: Vec<Varying>,
        passes_distances: bool,
    ) -> PrimitiveAbi {
        let located = |per_primitive: bool| {
            let outputs = stage.outputs.iter();
            let chosen = outputs
                .filter(move |slot| (slot.shading == Shading::PerPrimitive) == per_primitive);
            chosen.map(|slot| Varying::Location(slot.location))
        };
        let distances = (stage.clip_distances + stage.cull_distances).div_ceil(4);
        let distances = (0..distances)
            .filter(|_| passes_distances)
            .map(Varying::Distances);
        let mut parameters: Vec<_> = located(false).chain(distances).zip(0..).collect();
        let parameter_count = parameters.len() as u8;
        // The ring always has room for one per-vertex parameter.
        let first = parameter_count.max(self.has_attribute_ring().into());
        parameters.extend(built_ins.into_iter().chain(located(true)).zip(first..));
        PrimitiveAbi {
            allocates: true,
            parameters,
            parameter_count,
            misc_vector: stage.built_in_outputs.contains(BuiltInOutputs::POINT_SIZE),
            workgroup_size: self.mesh_workgroup_size(stage),
            ..PrimitiveAbi::default()
        }
    }

    /// Before GFX11 a lane can export only one vertex and one primitive.
    fn mesh_workgroup_size(self, stage: &StageInterface) -> u32 {
        let invocations = stage.compute.workgroup_size.iter().product();
        if self.has_attribute_ring() {
            return invocations;
        }
        (stage.mesh.max_vertices.max(stage.mesh.max_primitives)).max(invocations)
    }
}
