//! Orders the instructions of each block to hide latency, within a register budget.
//!
//! [`loads`] moves loads up, in groups, and puts independent work where the wave would wait for
//! them. [`interleave`] then spaces out the arithmetic that depends on each other.

mod graph;
mod interleave;
mod loads;

use std::ops::Range;

use raddle_isa::{self as isa, Chip, Generation, Register};

use super::flow::positions;
use super::liveness::{Liveness, mark_deaths};
use super::pressure::Pressure;
use super::values::all_of;
use crate::mir::{Instruction, Op, Operand, Program};
use graph::{Graph, Kind};
use loads::Hoister;

/// Registers left unused, as tuples do not pack perfectly.
const MARGIN: Pressure = Pressure { sgprs: 8, vgprs: 1 };
const SHORTEST_REGION: usize = 3;

/// The whole-wave VGPRs to reckon with once a program that has so many is scheduled.
pub fn whole_wave_after(count: i32) -> i32 {
    if count == 0 {
        0
    } else {
        count.max(graph::WHOLE_WAVE_LOADS as i32)
    }
}

/// Keeps what dies where up to date, but not the pressure, of which it estimates the peak.
pub fn schedule(program: &mut Program, liveness: &mut Liveness, budget: Pressure, chip: Chip) {
    let budget = budget - MARGIN;
    let mut graph = Graph::new(program, liveness);
    let mut hoister = Hoister::default();
    let mut ready = Vec::new();
    let mut original = Vec::new();
    for index in 0..program.blocks.len() {
        let Range { mut start, end } = positions(&program.blocks[index]);
        while start < end {
            let is_fence = |position: &usize| is_fence(program, &program.instructions[*position]);
            let region = start..(start..end).find(is_fence).unwrap_or(end);
            start = region.end + 1;
            let mut instructions = program.instructions[region.clone()].iter();
            if region.len() < SHORTEST_REGION && !instructions.any(|it| Kind::of(it).is_load()) {
                continue;
            }
            graph.build(program, liveness, index, region.clone());
            hoister.arrange(&mut graph, &liveness.pressure[region.clone()], budget);
            graph.conclude(program, region.start, &hoister.ready, hoister.clock);
            let order = &mut hoister.order[..];
            // Before RDNA a wave issues so slowly that arithmetic never waits.
            if chip.generation() >= Generation::Gfx10 {
                interleave::interleave(&graph, order, &mut ready);
            }
            original.clear();
            original.extend_from_slice(&program.instructions[region.clone()]);
            for (slot, step) in program.instructions[region].iter_mut().zip(&*order).rev() {
                *slot = original[step.node as usize];
                liveness.peak = liveness
                    .peak
                    .max(budget - step.spare.max(Pressure::default()));
                let (uses, dying) = (
                    &program.operands[slot.uses()],
                    &mut liveness.ends[slot.uses()],
                );
                mark_deaths(slot, uses, dying, |slice| {
                    graph.dying.remove(liveness.values.of(slice), all_of(slice))
                });
            }
        }
    }
}

/// Nothing moves across it.
#[inline]
fn is_fence(program: &Program, instruction: &Instruction) -> bool {
    let is_exec = |it: &Operand| matches!(it, Operand::Fixed(it) if it.overlaps(Register::EXEC_LO.resized(2)));
    match instruction.op {
        Op::Phi | Op::Enter | Op::Leave => true,
        Op::Hardware(opcode) if opcode.has(isa::Flags::WRITES_EXEC) => true,
        _ => program.definitions(instruction).iter().any(is_exec),
    }
}
