//! The stages that GFX7 and GFX8 run by themselves, and that later chips merge in pairs.
//!
//! A local shader leaves its vertices in LDS for the hull shader. An export shader leaves them in
//! a ring in memory for the geometry shader.

use raddle_emulator::Wave;

use super::GARBAGE;
use super::geometry::{Invocation, VertexInputs};
use super::legacy::{VertexStage, wave_id};
use super::tessellation::{FACTOR_OFFSET, OFFCHIP_OFFSET};
use crate::fault::Result;
use crate::machine::{Machine, Program, Stage, first_lanes};
use crate::registers::*;

/// These chips have no other wave size.
pub const LANES: usize = 64;

/// A wave for each 64 threads, whose inputs are `vgprs(thread)` and, after the user data,
/// `sgprs(wave)`.
fn launch<const VGPRS: usize>(
    machine: &mut Machine,
    program: &Program,
    threads: usize,
    loaded_vgprs: usize,
    sgprs: impl Fn(usize) -> Vec<u32>,
    vgprs: impl Fn(usize) -> [u32; VGPRS],
) -> Vec<Wave> {
    let launch = |first: usize| {
        let mut wave = machine.wave(program);
        program.set_system_sgprs(&mut wave, sgprs(first / LANES));
        for index in 0..loaded_vgprs {
            program.set_vgpr(&mut wave, index, |lane| match first + lane {
                thread if thread < threads => vgprs(thread)[index],
                _ => GARBAGE,
            });
        }
        wave.set_exec(first_lanes(threads - first));
        wave
    };
    (0..threads).step_by(LANES).map(launch).collect()
}

/// Runs both shaders on a group of patches. `ids` are theirs.
pub fn run_hull(
    machine: &mut Machine,
    hull: &Program,
    vertices: &[VertexInputs],
    ids: &[u32],
    control_points: usize,
) -> Result {
    let local = machine.program(Stage::Local, false);
    let loaded = machine
        .registers
        .get(spi_shader_pgm_rsrc1_ls::VGPR_COMP_CNT) as usize
        + 1;
    let vertex = |thread: usize| {
        let [id, _, _, instance] = vertices[thread];
        [id, thread as u32, instance, instance]
    };
    let mut waves = launch(
        machine,
        &local,
        vertices.len(),
        loaded,
        |_| Vec::new(),
        vertex,
    );
    machine.run(&local, &mut waves)?;
    machine.emulator.recycle(waves);

    let offchip = machine
        .registers
        .flag(spi_shader_pgm_rsrc2_hs::OC_LDS_EN_GFX8);
    let offsets = |_| {
        Vec::from_iter(
            offchip
                .then_some(OFFCHIP_OFFSET)
                .into_iter()
                .chain([FACTOR_OFFSET]),
        )
    };
    let point = |thread: usize| {
        let (patch, point) = (thread / control_points, thread % control_points);
        [ids[patch], (patch | point << 8) as u32]
    };
    let mut waves = launch(machine, hull, ids.len() * control_points, 2, offsets, point);
    machine.run(hull, &mut waves)?;
    machine.emulator.recycle(waves);
    Ok(())
}

/// Runs the export shader on `vertices`, and returns the geometry shader's waves, ready to run.
pub fn launch_geometry(
    machine: &mut Machine,
    geometry: &Program,
    vertices: &[VertexInputs],
    invocations: &[Invocation],
) -> Result<Vec<Wave>> {
    let (export, registers) = (machine.program(Stage::Export, false), &machine.registers);
    // The ring holds each dword of a wave's vertices together. Its start is left unused.
    let item_dwords = registers.get(vgt_esgs_ring_itemsize::ITEMSIZE);
    let dword_of = |thread: usize| {
        ((thread / LANES + 1) * LANES) as u32 * item_dwords + (thread % LANES) as u32
    };
    let offchip: &[u32] = match registers.flag(spi_shader_pgm_rsrc2_es::OC_LDS_EN) {
        true => &[OFFCHIP_OFFSET, GARBAGE],
        false => &[],
    };
    let offsets = |wave| [offchip, &[4 * dword_of(wave * LANES)]].concat();
    let loaded = registers.get(spi_shader_pgm_rsrc1_es::VGPR_COMP_CNT) as usize + 1;
    let mut waves = launch(
        machine,
        &export,
        vertices.len(),
        loaded,
        offsets,
        |thread| vertices[thread],
    );
    machine.run(&export, &mut waves)?;
    machine.emulator.recycle(waves);

    let count = invocations.len().div_ceil(LANES);
    let rings =
        Vec::from_iter((0..count).map(|wave| VertexStage::ring_offset(machine.registers, wave)));
    let primitive = |thread: usize| {
        let Invocation {
            corners,
            id,
            instance,
        } = invocations[thread];
        let [a, b, c, d, e, f] = corners.map(|corner| dword_of(corner as usize));
        [a, b, id, c, d, e, f, instance]
    };
    let sgprs = |wave| vec![rings[wave], wave_id(wave)];
    Ok(launch(
        machine,
        geometry,
        invocations.len(),
        8,
        sgprs,
        primitive,
    ))
}
