//! Where each temporary would like to be, so that no copy is needed later.

use raddle_isa::{Flags, Opcode};

use super::flow::positions;
use super::liveness::Liveness;
use super::values::tracked;
use crate::mir::{BlockId, Condition, Instruction, Op, Operand, Program, Slice, Temp, Terminator};

/// A lane mask that lives for longer than so many instructions leaves VCC to others.
const LONGEST_IN_VCC: usize = 24;

#[derive(Clone, Copy, Default)]
pub struct Affinity {
    /// One more than the number of the phi or tuple that it ends up in, or zero.
    leader: u32,
    /// How far from the start of that it starts.
    offset: i8,
    pub wants_vcc: bool,
    /// For a lane mask, the position of its last use as one; for a tuple, where it is collected.
    pub position: u32,
}

impl Affinity {
    #[inline]
    pub fn leader(&self) -> Option<(Temp, i8)> {
        Some((Temp(self.leader.checked_sub(1)?), self.offset))
    }

    /// The last use in layout order has the say.
    #[inline]
    fn follow(&mut self, slice: Slice, (leader, offset): (Temp, i8)) {
        if self.leader == 0 {
            (self.leader, self.offset) =
                (leader.0 + 1, offset.saturating_sub_unsigned(slice.first));
        }
    }

    fn use_as_mask(&mut self, position: usize) {
        (self.wants_vcc, self.position) = (true, self.position.max(position as u32));
    }
}

/// The operand whose register a multiply-add can accumulate in, for a shorter encoding.
#[inline]
pub fn accumulator(instruction: &Instruction) -> Option<usize> {
    match instruction.op {
        Op::Hardware(Opcode::VFmaF32 | Opcode::VMadF32 | Opcode::VFmaF16 | Opcode::VDot2F32F16) => {
            Some(2)
        }
        _ => None,
    }
}

pub fn affinities(program: &Program, liveness: &Liveness) -> Vec<Affinity> {
    let mut all = vec![Affinity::default(); program.temps.len()];
    for (index, block) in program.blocks.iter().enumerate().rev() {
        if let Terminator::Branch {
            condition: Condition::AnyLane(mask),
            ..
        } = block.terminator
            && let Some(temp) = mask.temp()
        {
            all[temp.index()].use_as_mask(positions(block).end);
        }
        for &edge in liveness.flow.all_edges(BlockId(index as u32)) {
            for phi in liveness
                .flow
                .fed_by(edge)
                .iter()
                .filter(|phi| liveness.ends[phi.operand(edge)] != 0)
            {
                if let Some(slice) = tracked(program.operands[phi.operand(edge)]) {
                    let (source, result) = (slice.temp, phi.result.temp);
                    all[source.index()].follow(slice, (result, 0));
                    // Phis that share out a tuple lie side by side, as its parts do.
                    if program.class(source).dwords > slice.class.dwords {
                        let end = &mut all[source.index()].position;
                        *end = block.instructions.end.max(*end);
                        all[result.index()].follow(phi.result, (source, slice.first as i8));
                    }
                }
            }
        }
        for (position, instruction) in positions(block).zip(program.instructions_of(block)).rev() {
            match instruction.op {
                Op::Collect => note_parts(&mut all, program, liveness, position),
                Op::Hardware(opcode) if opcode.has(Flags::MASKS) => {
                    note_masks(&mut all, program, liveness, position)
                }
                _ => {}
            }
            if let Some(index) = instruction
                .tied
                .map(usize::from)
                .or(accumulator(instruction))
            {
                let operand = instruction.uses().start + index;
                let result = program
                    .definitions(instruction)
                    .first()
                    .copied()
                    .and_then(tracked);
                if let Some(leader) = result.and_then(|result| all[result.temp.index()].leader())
                    && let Some(slice) =
                        tracked(program.operands[operand]).filter(|_| liveness.ends[operand] != 0)
                    && result.is_some_and(|result| result.class.bank == slice.class.bank)
                {
                    all[slice.temp.index()].follow(slice, leader);
                }
            }
        }
    }
    all
}

fn note_parts(all: &mut [Affinity], program: &Program, liveness: &Liveness, position: usize) {
    let instruction = &program.instructions[position];
    let Some(result) = program
        .definitions(instruction)
        .first()
        .copied()
        .and_then(tracked)
    else {
        return;
    };
    all[result.temp.index()].position = position as u32;
    let mut offset = 0;
    for operand in instruction.uses() {
        let part = program.operands[operand];
        if let Some(slice) = tracked(part)
            .filter(|it| it.class.bank == result.class.bank && liveness.ends[operand] != 0)
        {
            all[slice.temp.index()].follow(slice, (result.temp, offset));
        }
        offset += part.dwords() as i8;
    }
}

/// A lane mask is an instruction's third operand, or its last result.
fn note_masks(all: &mut [Affinity], program: &Program, liveness: &Liveness, position: usize) {
    let instruction = &program.instructions[position];
    let scalar = |operand: Option<&Operand>| operand.filter(|it| !it.is_vector())?.temp();
    if let Some(mask) = scalar(program.definitions(instruction).last()) {
        let affinity = &mut all[mask.index()];
        affinity.wants_vcc = !liveness.values.crosses(mask)
            && affinity.position as usize <= position + LONGEST_IN_VCC;
    }
    if let Some(mask) =
        scalar(program.uses(instruction).get(2)).filter(|&mask| !liveness.values.crosses(mask))
    {
        all[mask.index()].use_as_mask(position);
    }
}
