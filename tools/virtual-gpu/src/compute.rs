//! Dispatches: one workgroup after another.

use raddle_emulator::Wave;

use crate::fault::Result;
use crate::machine::{Machine, Program, Stage, Statistic, first_lanes};
use crate::registers::*;

/// Bits of the dispatch initiator.
const PARTIAL_TG_EN: u32 = 1;
const FORCE_START_AT_000: u32 = 2;
const USE_THREAD_DIMENSIONS: u32 = 5;
const CS_W32_EN: u32 = 15;

/// `ends` are one past the last workgroup on each axis.
pub fn dispatch(machine: &mut Machine, mut ends: [u32; 3], initiator: u32) -> Result {
    let program = machine.program(Stage::Compute, bit(initiator, CS_W32_EN));
    let axes = |field: Field| [0, 1, 2].map(|axis| machine.registers.get(field.after(axis)));
    let full = axes(compute_num_thread_x::FULL);
    let mut last = if bit(initiator, PARTIAL_TG_EN) {
        axes(compute_num_thread_x::PARTIAL)
    } else {
        full
    };
    let starts = if bit(initiator, FORCE_START_AT_000) {
        [0; 3]
    } else {
        axes(COMPUTE_START_X)
    };
    if bit(initiator, USE_THREAD_DIMENSIONS) {
        for axis in 0..3 {
            last[axis] = ends[axis].saturating_sub(1) % full[axis].max(1) + 1;
            ends[axis] = ends[axis].div_ceil(full[axis].max(1));
        }
    }
    let mut waves = Vec::new();
    for z in starts[2]..ends[2] {
        for y in starts[1]..ends[1] {
            for x in starts[0]..ends[0] {
                let group = [x, y, z];
                let is_last = |axis: usize| group[axis] + 1 == ends[axis] && last[axis] != 0;
                let size = [0, 1, 2].map(|axis| {
                    if is_last(axis) {
                        last[axis]
                    } else {
                        full[axis]
                    }
                });
                launch(machine, &program, group, size, &mut waves);
                machine.run(&program, &mut waves)?;
                machine.emulator.recycle(waves.drain(..));
            }
        }
    }
    Ok(())
}

/// Runs one workgroup of a task shader.
pub fn run_task(machine: &mut Machine, group: [u32; 3], initiator: u32) -> Result {
    let program = machine.program(Stage::Compute, bit(initiator, CS_W32_EN));
    let size =
        [0, 1, 2].map(|axis| (machine.registers).get(compute_num_thread_x::FULL.after(axis)));
    let mut waves = Vec::new();
    launch(machine, &program, group, size, &mut waves);
    machine.run(&program, &mut waves)?;
    machine.emulator.recycle(waves);
    Ok(())
}

fn launch(
    machine: &mut Machine,
    program: &Program,
    group: [u32; 3],
    size: [u32; 3],
    waves: &mut Vec<Wave>,
) {
    let threads = size.iter().product::<u32>() as usize;
    machine.count(Statistic::ComputeInvocations, threads);
    let count = threads.div_ceil(program.lanes()) as u32;
    for index in 0..count {
        let mut wave = machine.wave(program);
        let registers = &machine.registers;
        if registers.is_gfx12() {
            // The group's id and the wave's index are in trap registers.
            const TTMP: usize = 108;
            wave.set_sgpr(TTMP + 7, group[1] | group[2] << 16);
            wave.set_sgpr(TTMP + 8, index << 25);
            wave.set_sgpr(TTMP + 9, group[0]);
        }
        let in_sgpr =
            |axis| !registers.is_gfx12() && registers.flag(compute_pgm_rsrc2::TGID_X_EN.nth(axis));
        let ids = (0..).zip(group).filter(|&(axis, _)| in_sgpr(axis));
        // The wave's index is there as an ordered append id and, from GFX10, as itself.
        let own_index = if machine.is_gcn() { 0 } else { index };
        let group_size = count | index << 6 | own_index << 20 | u32::from(index == 0) << 31;
        let system = (ids.map(|(_, id)| id)).chain(
            registers
                .flag(compute_pgm_rsrc2::TG_SIZE_EN)
                .then_some(group_size),
        );
        program.set_system_sgprs(&mut wave, system);

        let first = index * program.shader.wave_size;
        wave.set_exec(first_lanes((threads - first as usize).min(program.lanes())));
        let mut next = [
            first % size[0],
            first / size[0] % size[1],
            first / (size[0] * size[1]),
        ];
        let ids: [[u32; 3]; 64] = std::array::from_fn(|_| {
            let id = next;
            next = match id {
                [x, y, z] if x + 1 < size[0] => [x + 1, y, z],
                [_, y, z] if y + 1 < size[1] => [0, y + 1, z],
                [_, _, z] => [0, 0, z + 1],
            };
            id
        });
        let axes = 0..=registers.get(compute_pgm_rsrc2::TIDIG_COMP_CNT).min(2) as usize;
        if machine.is_gfx11() {
            wave.set_vgpr(0, |lane| {
                axes.clone()
                    .map(|axis| ids[lane][axis] << (10 * axis))
                    .sum()
            });
        } else {
            axes.for_each(|axis| wave.set_vgpr(axis, |lane| ids[lane][axis]));
        }
        waves.push(wave);
    }
}
