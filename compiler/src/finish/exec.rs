//! Drops the changes to exec that turned out to guard no copies.

use raddle_isa::Opcode::*;
use raddle_isa::{Flags, Instruction, Isa, Operand, Register};

use super::{Program, Terminator};

pub fn tidy(program: &mut Program, isa: Isa) {
    let exec = Register::exec(isa.wave);
    // A back edge finds `true`.
    let mut needed_at_start = vec![true; program.blocks.len()];
    for index in (0..program.blocks.len()).rev() {
        let block = &program.blocks[index];
        let (range, terminator) = (block.instructions.clone(), block.terminator);
        let needed = |target: u32| needed_at_start[target as usize];
        let mut is_needed = match terminator {
            Terminator::None => false,
            Terminator::Goto(target) => needed(target),
            Terminator::Branch {
                opcode,
                taken,
                otherwise,
            } => {
                matches!(opcode, SCbranchExecz | SCbranchExecnz)
                    || needed(taken)
                    || needed(otherwise)
            }
        };
        if let (Terminator::Goto(next), false) = (terminator, range.is_empty()) {
            join_complement(program, range.end as usize - 1, next as usize, exec);
        }
        let mut start = range.end as usize;
        for at in range.rev().map(|at| at as usize) {
            let instruction = &program.instructions[at];
            let opcode = instruction.opcode;
            let sets_exec = instruction.definitions() == [exec];
            if sets_exec && !std::mem::take(&mut is_needed) && matches!(opcode, SMovB32 | SMovB64) {
                continue;
            }
            is_needed = is_needed
                || opcode.has(Flags::READS_EXEC)
                || opcode == SSetpcB64
                || instruction
                    .operand_registers()
                    .any(|register| register.overlaps(exec));
            start -= 1;
            if start != at {
                program.instructions[start] = *instruction;
                if !program.origins.is_empty() {
                    program.origins[start] = program.origins[at];
                }
            }
        }
        program.blocks[index].instructions.start = start as u32;
        needed_at_start[index] = is_needed;
    }
}

/// An exit's block narrows exec to the lanes that leave, and ends with `s_xor exec, old, exec`,
/// which is the last use of `old`. With nothing between, one instruction keeps the other lanes.
fn join_complement(program: &mut Program, narrowing: usize, next: usize, exec: Register) {
    let following = program.blocks[next].instructions.clone();
    let Some(complement) = following
        .clone()
        .next()
        .map(|at| program.instructions[at as usize])
    else {
        return;
    };
    let (and, and_not) = match complement.opcode {
        SXorB32 => (SAndB32, SAndNot1B32),
        SXorB64 => (SAndB64, SAndNot1B64),
        _ => return,
    };
    if complement.definitions() != [exec] {
        return;
    }
    let first = &mut program.instructions[narrowing];
    let with = |opcode, mask: Operand| Instruction::new(opcode, &[exec], &[exec.into(), mask]);
    let writes_exec = first.definitions() == [exec];
    let narrows = writes_exec && first.operand(0) == exec.into();
    *first = match (first.opcode, first.opcode.inverse()) {
        (SAndSaveexecB32 | SAndSaveexecB64, _) => with(and_not, first.operand(0)),
        (SAndNot0SaveexecB32 | SAndNot0SaveexecB64, _) => with(and, first.operand(0)),
        (SMovB32 | SMovB64, _) if writes_exec => with(and_not, first.operand(0)),
        (opcode, _) if opcode == and && narrows => with(and_not, first.operand(1)),
        (opcode, _) if opcode == and_not && narrows => with(and, first.operand(1)),
        (opcode, Some(inverse)) if opcode.has(Flags::WRITES_EXEC) => {
            first.opcode = inverse;
            *first
        }
        _ => return,
    };
    program.blocks[next].instructions.start += 1;
}
