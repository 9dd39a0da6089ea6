//! GFX11 in wave32: joins nearby independent vector instructions into VOPD pairs.

use raddle_isa::{Flags, Instruction, Isa};

use super::code::Code;
use super::registers::RegisterSet;

/// How far ahead a partner is sought.
const WINDOW: usize = 10;

/// Appends one block's instructions.
pub fn append_paired(code: &mut Code, instructions: &[Instruction], origins: &[u32]) {
    // A bit for each of the next instructions that has already been moved up.
    let mut taken: u32 = 0;
    for (at, instruction) in instructions.iter().enumerate() {
        if taken & 1 == 0 {
            let pair = pair_first(&instructions[at..], taken, code.isa);
            taken |= pair.map_or(0, |(distance, _)| 1 << distance);
            code.instructions
                .push(pair.map_or(*instruction, |(_, pair)| pair));
            code.origins.extend(origins.get(at));
        }
        taken >>= 1;
    }
}

/// The nearest instruction that can move up to pair with the first, and the pair.
fn pair_first(instructions: &[Instruction], taken: u32, isa: Isa) -> Option<(usize, Instruction)> {
    let first = &instructions[0];
    first.opcode.dual_number()?;
    let (mut read, mut written) = (RegisterSet::default(), RegisterSet::default());
    first
        .definitions()
        .iter()
        .for_each(|&register| written.insert(register));
    for (distance, later) in instructions.iter().enumerate().take(WINDOW).skip(1) {
        if taken >> distance & 1 != 0 {
            continue;
        }
        let is_free = || {
            let is_busy = |register| written.overlaps(register) || read.overlaps(register);
            !later
                .reads(isa.wave)
                .any(|register| written.overlaps(register))
                && !later.definitions().iter().copied().any(is_busy)
        };
        if later.opcode.dual_number().is_some()
            && is_free()
            && let Some(pair) = paired(first, later)
        {
            return Some((distance, pair));
        }
        if later.opcode.has(Flags::EFFECT) {
            break;
        }
        later
            .operand_registers()
            .for_each(|register| read.insert(register));
        later
            .writes(isa.wave)
            .for_each(|register| written.insert(register));
    }
    None
}

/// Either may be the first half, and swapping a half's operands may free a register bank.
fn paired(first: &Instruction, later: &Instruction) -> Option<Instruction> {
    let forms = |half: &Instruction| [Some(*half), half.commuted()].into_iter().flatten();
    let join = |x, y| Instruction::dual(&x, &y).or_else(|| Instruction::dual(&y, &x));
    // One half must write an even register, and the other an odd one.
    let parity = |half: &Instruction| half.definitions().first().map(|it| it.index() % 2);
    if parity(first) == parity(later) {
        return None;
    }
    forms(first).find_map(|x| forms(later).find_map(|y| join(x, y)))
}
