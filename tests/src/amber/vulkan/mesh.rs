//! Draws of task and mesh shaders.

use anyhow::Result;
use ash::vk;

use super::Session;
use crate::amber::script::{Draw, MeshGrid};

impl Session<'_> {
    pub(super) fn draw_mesh(&mut self, index: usize, grid: MeshGrid) -> Result<()> {
        const STRIDE: u32 = size_of::<vk::DrawMeshTasksIndirectCommandEXT>() as u32;
        let bind = self.bind_resources(index, vk::PipelineBindPoint::GRAPHICS)?;
        let pass = self.render_pass(&self.script.pipelines[index])?;
        let without_vertices = Draw {
            pipeline: index,
            ..Draw::default()
        };
        let pipeline = self.graphics_pipeline(&without_vertices, pass.handle())?;
        let (mut buffer, mut draws, mut counter) = (vk::Buffer::null(), 0, None);
        if let MeshGrid::Indirect { grids, count } = grid {
            buffer = self.as_buffer(grids)?;
            draws = self.script.buffers[grids].bytes.len() as u32 / STRIDE;
            counter = count.map(|count| self.as_buffer(count)).transpose()?;
        }
        let mesh = &self.gpu.mesh;
        // SAFETY: see the parent module.
        self.gpu.submit(|device, commands| unsafe {
            pass.begin(self.gpu, commands);
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::GRAPHICS, pipeline);
            bind(device, commands);
            match (grid, counter) {
                (MeshGrid::Direct([x, y, z]), _) => mesh.cmd_draw_mesh_tasks(commands, x, y, z),
                (_, None) => mesh.cmd_draw_mesh_tasks_indirect(commands, buffer, 0, draws, STRIDE),
                (_, Some(counter)) => mesh.cmd_draw_mesh_tasks_indirect_count(
                    commands, buffer, 0, counter, 0, draws, STRIDE,
                ),
            }
            pass.end(device, commands);
        })
    }
}
