//! Marks runs of like memory instructions, which the hardware then issues back to back.

use raddle_isa::{Features, Flags, Format, Generation, Instruction, Isa, Operand};

use super::code::Code;
use super::registers::RegisterSet;

/// Longer clauses are faulty on GFX11.
const LONGEST: usize = 32;

/// Instructions of one clause share all of this.
#[derive(PartialEq, Eq)]
struct Kind {
    format: Format,
    action: Flags,
    /// Accesses through different descriptors seldom share cache lines.
    descriptor: Operand,
}

fn kind(instruction: &Instruction, isa: Isa) -> Option<Kind> {
    let generation = isa.generation();
    let format = match instruction.opcode.format() {
        Format::Mtbuf => Format::Mubuf,
        // Separate address registers are unreliable in a clause on GFX10.
        Format::Mimg if generation == Generation::Gfx10 && instruction.operand_count() > 4 => {
            return None;
        }
        // These chips run some samples as loads, so a run of them may be of two kinds.
        Format::Mimg if isa.chip.has(Features::POINT_SAMPLE_ACCELERATION) => return None,
        format if format.is_vmem() || format == Format::Smem => format,
        _ => return None,
    };
    let action = instruction.opcode.flags() & (Flags::STORE | Flags::ATOMIC | Flags::SAMPLER);
    let is_eligible = match instruction.definitions() {
        [] => generation >= Generation::Gfx11 && action.contains(Flags::STORE),
        _ => !action.contains(Flags::ATOMIC) && instruction.operand_count() > 0,
    };
    let first = instruction.operand(0);
    let has_descriptor = first.register().is_some_and(|first| first.dwords() >= 4);
    is_eligible.then_some(Kind {
        format,
        action,
        descriptor: if has_descriptor { first } else { Operand::Off },
    })
}

pub fn form(code: &mut Code) {
    for block in &code.blocks {
        let mut at = block.range.start;
        while at < block.range.end {
            let length = run(&code.instructions[at..block.range.end], code.isa);
            if length > 1 {
                code.preludes[at].clause = length as u8;
            }
            at += length.max(1);
        }
    }
}

/// How many of the first instructions are alike, and need none of each other's results.
#[inline]
fn run(instructions: &[Instruction], isa: Isa) -> usize {
    let first @ Some(_) = kind(&instructions[0], isa) else {
        return 0;
    };
    let mut written = RegisterSet::default();
    let joins = |instruction: &&Instruction| {
        let defined = instruction.definitions().iter().copied();
        let mut named = instruction.operand_registers().chain(defined.clone());
        let joins = kind(instruction, isa) == first && !named.any(|it| written.overlaps(it));
        defined.for_each(|register| written.insert(register));
        joins
    };
    instructions.iter().take(LONGEST).take_while(joins).count()
}
