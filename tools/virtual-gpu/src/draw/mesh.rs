//! Mesh shaders: NGG workgroups that are launched from a grid, with no vertices to read.

use raddle_emulator::Wave;

use super::GARBAGE;
use super::geometry::{Geometry, PRIMITIVE_VGPRS, RING_OFFSET_UNITS};
use crate::fault::Result;
use crate::machine::{Machine, Program};
use crate::registers::*;

/// A workgroup's place in the ring for outputs that do not fit in LDS. Not zero, so that
/// ignoring it shows.
const ORDERED_ID: u32 = 5;
const MOST_LDS_BYTES: u32 = 32 * 1024;

/// Every workgroup of a grid, with x changing fastest.
pub fn workgroups([columns, rows, slices]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    let rows = (0..slices).flat_map(move |z| (0..rows).map(move |y| (y, z)));
    rows.flat_map(move |(y, z)| (0..columns).map(move |x| [x, y, z]))
}

pub fn draw_meshes(machine: &mut Machine, grid: [u32; 3]) -> Result {
    if grid.contains(&0) {
        return Ok(());
    }
    let mut geometry = Geometry::new(machine)?;
    if geometry.program().shader.lds_bytes > MOST_LDS_BYTES {
        return (geometry.program()).breach("a mesh shader can reach only 32 KiB of LDS");
    }
    let get = |field| machine.registers.get(field) as usize;
    let lanes = machine.either(
        get(VGT_GS_MAX_VERT_OUT),
        get(spi_shader_gs_meshlet_dim::THREADGROUP_SIZE) + 1,
    );
    let count = lanes.div_ceil(geometry.program().lanes());
    let most_primitives = get(ge_ngg_subgrp_cntl::PRIM_AMP_FACTOR);
    let places = get(ge_max_output_per_subgroup::MAX_VERTS_PER_SUBGROUP).max(most_primitives);
    for (number, id) in (0..).zip(workgroups(grid)) {
        let (program, group) = (geometry.program(), Workgroup { number, id, count });
        let launch = |index| group.launch(machine, program, index);
        let mut waves: Vec<_> = (0..count).map(launch).collect();
        let outputs = geometry.run(machine, &mut waves, places.max(lanes))?;
        let (vertices, primitives) = outputs.allocated();
        if primitives > most_primitives || (vertices == 0) != (primitives == 0) {
            let what = format!("it asks for {vertices} vertices and {primitives} primitives");
            return program.breach(what);
        }
        geometry.pass_on(machine, &outputs)?;
        machine.emulator.recycle(waves);
    }
    geometry.finish(machine)
}

struct Workgroup {
    number: u32,
    id: [u32; 3],
    /// Of its waves.
    count: usize,
}

impl Workgroup {
    fn launch(&self, machine: &mut Machine, program: &Program, index: usize) -> Wave {
        let mut wave = machine.wave(program);
        let registers = &machine.registers;
        if registers.flag(vgt_shader_stages_en::NGG_WAVE_ID_EN) {
            wave.set_sgpr(2, ORDERED_ID);
        }
        wave.set_sgpr(3, (index << 24 | self.count << 28) as u32);
        wave.set_exec(0);
        let first = index * program.lanes();
        if !machine.is_gfx11() {
            // The workgroup is one vertex of a draw, and its first thread has that vertex's id.
            wave.set_sgpr(5, raddle_emulator::Shader::SCRATCH_OFFSET);
            program.set_vgpr(&mut wave, PRIMITIVE_VGPRS, |lane| match first + lane {
                0 => self.number,
                _ => GARBAGE,
            });
            return wave;
        }
        let [x, y, z] = self.id;
        wave.set_sgpr(4, x | y << 16);
        wave.set_sgpr(5, RING_OFFSET_UNITS | z << 16);
        let [width, height, depth] = [0, 1, 2]
            .map(|axis| registers.get(spi_shader_gs_meshlet_dim::NUM_THREAD_X.nth(axis)) + 1);
        program.set_vgpr(&mut wave, 0, |lane| {
            let thread = (first + lane) as u32;
            let (x, y, z) = (
                thread % width,
                thread / width % height,
                thread / (width * height),
            );
            if z < depth {
                x | y << 10 | z << 20
            } else {
                GARBAGE
            }
        });
        wave
    }
}
