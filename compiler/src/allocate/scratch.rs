//! Before GFX9 scratch memory is a buffer, whose descriptor sits above all other SGPRs.

use raddle_isa::{Chip, Generation, Instruction, Register};

use super::pressure::Pressure;
use crate::mir::SCRATCH_DESCRIPTOR;

pub fn needs_descriptor(chip: Chip, scratch_bytes: u32) -> bool {
    scratch_bytes > 0 && chip.generation() < Generation::Gfx9
}

/// Gives the descriptor its registers, and counts them as used.
pub fn settle(code: &mut [Instruction], used: &mut Pressure) -> Register {
    let dwords = SCRATCH_DESCRIPTOR.dwords();
    let first = (used.sgprs as u16).next_multiple_of(dwords.into());
    let descriptor = Register::sgpr(first, dwords);
    used.sgprs = i32::from(first) + i32::from(dwords);
    for instruction in code {
        if instruction.operand(0) == SCRATCH_DESCRIPTOR.into() {
            instruction.set_operand(0, descriptor.into());
        }
    }
    descriptor
}
