//! Where each temporary would like to be, so that no copy is needed later.

use raddle_isa::{Opcode, Type};

use super::liveness::{BANKS, Edge, Liveness, positions, tracked};
use crate::mir::{Bank, BlockId, Condition, Instruction, Op, Program, Slice, Temp, Terminator};

/// A lane mask that lives for longer than so many instructions leaves VCC to others.
const LONGEST_IN_VCC: usize = 24;

#[derive(Clone, Copy, Default)]
pub struct Affinity {
    /// The phi or tuple that it ends up in, and how far from the start of that it starts.
    pub leader: Option<(Temp, i8)>,
    pub wants_vcc: bool,
    /// The position of the last instruction that reads it.
    pub last_use: u32,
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
            let mask = &mut all[temp.index()];
            (mask.wants_vcc, mask.last_use) = (true, mask.last_use.max(block.instructions.end));
        }
        for edge in BANKS
            .into_iter()
            .flat_map(|bank| Edge::leaving(program, BlockId(index as u32), bank))
        {
            for phi in edge.phis(program) {
                if let Some(slice) = tracked(program.operands[phi.operand]) {
                    let source = &mut all[slice.temp.index()];
                    source.last_use = source.last_use.max(block.instructions.end);
                    if liveness.ends[phi.operand] != 0 {
                        follow(source, slice, (phi.result.temp, 0));
                    }
                }
            }
        }
        for position in positions(block).rev() {
            note(&mut all, program, liveness, position);
        }
    }
    all
}

/// The last use in layout order has the say.
#[inline]
fn follow(source: &mut Affinity, slice: Slice, (leader, offset): (Temp, i8)) {
    source
        .leader
        .get_or_insert((leader, offset.saturating_sub_unsigned(slice.first)));
}

#[inline]
fn note(all: &mut [Affinity], program: &Program, liveness: &Liveness, position: usize) {
    let instruction = &program.instructions[position];
    if instruction.op == Op::Phi {
        return;
    }
    let (definitions, operands) = match instruction.op {
        Op::Hardware(opcode) if opcode.format().is_valu() => {
            (opcode.definitions(), opcode.operands())
        }
        _ => Default::default(),
    };
    for (index, definition) in program.definitions(instruction).iter().enumerate() {
        if let Some(Slice { temp, class, .. }) = tracked(*definition)
            && class.bank == Bank::Sgpr
        {
            let result = &mut all[temp.index()];
            let is_brief = result.last_use as usize <= position + LONGEST_IN_VCC;
            result.wants_vcc =
                is_brief && (result.wants_vcc || definitions.get(index) == Some(&Type::Mask));
        }
    }
    let result = program
        .definitions(instruction)
        .first()
        .copied()
        .and_then(tracked);
    let handed_on = instruction
        .tied
        .map(usize::from)
        .or(accumulator(instruction));
    let mut offset = 0;
    for (index, operand) in instruction.uses().enumerate() {
        let place = offset;
        offset += program.operands[operand].dwords() as i8;
        let Some(slice) = tracked(program.operands[operand]) else {
            continue;
        };
        let source = &mut all[slice.temp.index()];
        source.last_use = source.last_use.max(position as u32);
        source.wants_vcc |= index == 2 && operands.get(2) == Some(&Type::Mask);
        let inherits =
            |result: &Slice| liveness.ends[operand] != 0 && result.class.bank == slice.class.bank;
        let leader = match result.filter(inherits) {
            Some(result) if instruction.op == Op::Collect => Some((result.temp, place)),
            Some(result) if handed_on == Some(index) => all[result.temp.index()].leader,
            _ => None,
        };
        if let Some(leader) = leader {
            follow(&mut all[slice.temp.index()], slice, leader);
        }
    }
}
