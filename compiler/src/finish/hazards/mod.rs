//! Sequences that the hardware gets wrong unless something comes between them.

mod forwarding;
mod gcn;
mod gfx10;
mod neighbours;
mod sgpr_reuse;

use raddle_isa::{Flags, Generation, Instruction, Isa, Opcode, Register, WaveSize};

use super::code::Code;

pub fn resolve(code: &mut Code, after_prolog: bool) {
    let generation = code.isa.generation();
    if generation.is_gcn() {
        return gcn::resolve(code);
    }
    if generation == Generation::Gfx10 {
        gfx10::resolve(code);
    }
    if generation < Generation::Gfx11 {
        return neighbours::separate_long_images(code);
    }
    forwarding::resolve(code);
    if generation >= Generation::Gfx12 || code.isa.wave == WaveSize::Wave64 {
        sgpr_reuse::resolve(code, after_prolog);
    }
    if generation == Generation::Gfx11_5 {
        neighbours::yield_after_exports(code);
    }
}

#[inline]
fn writes_exec(instruction: &Instruction, isa: Isa) -> bool {
    let exec = Register::exec(isa.wave);
    instruction.opcode.has(Flags::WRITES_EXEC)
        || instruction
            .definitions()
            .iter()
            .any(|written| written.overlaps(exec))
}

fn is_permlane(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, VPermlane16B32 | VPermlanex16B32 | VPermlane64B32)
        || matches!(opcode, VPermlane16VarB32 | VPermlanex16VarB32)
}

/// A bit for each SGPR, and for VCC, M0 and exec.
#[inline]
fn scalar_bits(registers: impl Iterator<Item = Register>) -> u128 {
    let scalars = registers.filter(|it| it.index() <= Register::EXEC_HI.index() && !it.is_null());
    scalars.fold(0, |bits, it| bits | ((1 << it.dwords()) - 1) << it.index())
}
