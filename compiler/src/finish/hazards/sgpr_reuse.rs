//! Once a vector instruction has read an SGPR, a new value written there cannot be read without
//! an explicit wait.
//!
//! On GFX11 that holds for lane masks in wave64, until a vector instruction reads another SGPR.
//! On GFX12 it holds for every aligned pair of SGPRs, to the end of the shader.

use raddle_isa::{Flags, Format, Generation, Instruction, Opcode, Register, Type};

use super::scalar_bits;
use crate::finish::code::Code;
use crate::finish::flow::{self, State};
use crate::finish::prelude::Prelude;

const VCC: u128 = 0b11 << Register::VCC_LO.index();
/// The SGPRs and VCC, but not M0 and exec.
const AFFECTED: u128 = (1 << (Register::VCC_HI.index() + 1)) - 1;
const EVEN: u128 = u128::MAX / 3;
/// On GFX12, a scalar write has landed after this many more scalar instructions.
const LANDING: u8 = 11;

/// A bit for each SGPR.
#[derive(Clone, Default, PartialEq, Eq)]
struct Reuse {
    read: u128,
    scalar_written: u128,
    vector_written: u128,
    /// Scalar instructions until the last of `scalar_written` has landed.
    landing: u8,
}

impl State for Reuse {
    fn join(&mut self, other: &Self) -> bool {
        let before = self.clone();
        self.read |= other.read;
        self.scalar_written |= other.scalar_written;
        self.vector_written |= other.vector_written;
        self.landing = self.landing.max(other.landing);
        *self != before
    }
}

pub fn resolve(code: &mut Code, after_prolog: bool) {
    let is_gfx12 = code.isa.generation() >= Generation::Gfx12;
    let entry = Reuse {
        read: if is_gfx12 && after_prolog {
            AFFECTED
        } else {
            0
        },
        ..Reuse::default()
    };
    flow::forward(code, entry, |code, reuse, at| {
        let instruction = &code.instructions[at];
        if !is_gfx12 && reuse.read | reuse.scalar_written | reuse.vector_written == 0 {
            reuse.read = mask_operand(instruction);
        } else {
            reuse.step(instruction, &mut code.preludes[at], is_gfx12);
        }
    });
}

#[inline]
fn mask_operand(instruction: &Instruction) -> u128 {
    let opcode = instruction.opcode;
    match opcode.operands() {
        [_, _, Type::Mask] => scalar_bits(instruction.operand(2).register().into_iter()) & AFFECTED,
        _ if opcode.has(Flags::READS_VCC) && opcode.format().is_valu() => VCC,
        _ => 0,
    }
}

impl Reuse {
    fn step(&mut self, instruction: &Instruction, prelude: &mut Prelude, is_gfx12: bool) {
        let (opcode, format) = (instruction.opcode, instruction.opcode.format());
        if format.is_vmem() || format == Format::Smem {
            // Memory instructions wait for all scalar results by themselves.
            (self.scalar_written, self.vector_written) = (0, 0);
        }
        if !format.is_salu() && !format.is_valu() {
            return;
        }
        let carry = if opcode.has(Flags::READS_VCC) { VCC } else { 0 };
        let read = scalar_bits(instruction.operand_registers()) & AFFECTED | carry;
        match opcode {
            // The code that we jump to may read anything.
            Opcode::SSetpcB64 => self.protect(AFFECTED, AFFECTED, prelude),
            _ if is_gfx12 && format.is_salu() => self.protect(read, 0, prelude),
            _ => self.protect(read, read, prelude),
        }
        if !is_gfx12 && prelude.depctr().va_vdst == 0 {
            self.vector_written = 0;
        }

        let written = scalar_bits(instruction.definitions().iter().copied());
        if format.is_salu() {
            return self.note_scalar_write(written & self.read, is_gfx12);
        }
        if is_gfx12 {
            let pairs = (read | read >> 1) & EVEN;
            self.read |= pairs | pairs << 1;
        } else if read != 0 {
            self.read = 0;
        }
        self.vector_written |= written & self.read;
        self.read |= mask_operand(instruction);
    }

    /// Waits for the scalar writes of some registers, and the vector writes of others.
    #[inline]
    fn protect(&mut self, from_scalar: u128, from_vector: u128, prelude: &mut Prelude) {
        if from_scalar & self.scalar_written != 0 {
            prelude.depend_on(|wait| wait.sa_sdst = 0);
            self.scalar_written = 0;
        }
        if from_vector & self.vector_written & VCC != 0 {
            prelude.depend_on(|wait| wait.va_vcc = 0);
            self.vector_written &= !VCC;
        }
        if from_vector & self.vector_written & !VCC != 0 {
            prelude.depend_on(|wait| wait.va_sdst = 0);
            self.vector_written &= VCC;
        }
    }

    fn note_scalar_write(&mut self, reused: u128, is_gfx12: bool) {
        self.landing = self.landing.saturating_sub(1);
        if reused != 0 {
            self.scalar_written |= reused;
            self.landing = LANDING;
        } else if is_gfx12 && self.landing == 0 {
            self.scalar_written = 0;
        }
    }
}
