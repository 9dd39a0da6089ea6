//! What the header of a mesh shader adds.

use raddle_compiler::abi::{StageInterface, Topology, UserData};

use super::{Blob, expect};
use crate::Refusal;

impl Blob {
    pub(super) fn check_mesh(&self, interface: &StageInterface) -> Result<(), Refusal> {
        let (fields, modes) = (&self.layout.mesh, interface.mesh);
        // Mesa numbers topologies as OpenGL does.
        let topology = match modes.output {
            Some(Topology::Triangles) => 4,
            Some(Topology::Lines) => 1,
            _ => 0,
        };
        let declared = [
            fields.topology,
            self.layout.merged.output_vertices,
            fields.primitives,
        ];
        let expected = [topology, modes.max_vertices, modes.max_primitives];
        expect(
            declared.map(|field| self.get(field)) == expected,
            "mesh outputs",
        )?;
        self.check_flags(&[
            (fields.has_task, modes.has_task, "task shader"),
            (fields.has_query, false, "mesh shader queries"),
            (fields.overflows, false, "mesh scratch ring"),
        ])?;
        let routing = [fields.layer, fields.viewport_index, fields.shading_rate];
        self.check_routing(routing, interface.built_in_outputs)
    }

    /// What is in the entry of `count` SGPRs that would hold a vertex shader's base vertex.
    pub(super) fn mesh_draw_values(
        &self,
        first: u8,
        count: u32,
    ) -> Result<Vec<(UserData, u8)>, Refusal> {
        const GRID_SGPRS: u32 = 3;
        let has_index = self.flag(self.layout.vertex.needs_draw_id);
        let before_index = count.wrapping_sub(has_index.into());
        expect(
            matches!(before_index, 0 | GRID_SGPRS),
            "size of a user SGPR value",
        )?;
        let grid = (before_index != 0).then_some((UserData::NumWorkgroups, first));
        let index = has_index.then_some((UserData::DrawIndex, first + before_index as u8));
        Ok(grid.into_iter().chain(index).collect())
    }

    /// Has RADV make the ring for outputs that do not fit in LDS, and number the workgroups.
    pub(super) fn enable_mesh_ring(&mut self) {
        let fields = &self.layout.mesh;
        self.set(fields.overflows, 1);
        if let Some(numbers_workgroups) = fields.numbers_workgroups {
            self.set(numbers_workgroups, 1);
        }
    }
}
