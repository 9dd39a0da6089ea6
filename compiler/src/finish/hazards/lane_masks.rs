//! GFX11 in wave64: once a vector instruction has read an SGPR as a lane mask, a new value
//! written there cannot be read without an explicit wait.

use raddle_isa::{Depctr, Flags, Format, Instruction, Opcode, Register, Type};

use crate::finish::code::Code;
use crate::finish::flow::{self, State};

const VCC: u128 = 0b11 << Register::VCC_LO.index();

/// A bit for each SGPR.
#[derive(Clone, Default, PartialEq, Eq)]
struct Masks {
    read: u128,
    scalar_written: u128,
    vector_written: u128,
}

impl State for Masks {
    fn join(&mut self, other: &Self) -> bool {
        let before = self.clone();
        self.read |= other.read;
        self.scalar_written |= other.scalar_written;
        self.vector_written |= other.vector_written;
        *self != before
    }
}

/// Leaves out M0 and exec.
#[inline]
fn bits(registers: impl Iterator<Item = Register>) -> u128 {
    let sgprs = registers.filter(|register| register.index() <= Register::VCC_HI.index());
    sgprs.fold(0, |bits, it| bits | ((1 << it.dwords()) - 1) << it.index())
}

pub fn resolve(code: &mut Code) {
    flow::forward(code, Masks::default(), step);
}

#[inline]
fn step(code: &mut Code, masks: &mut Masks, at: usize) {
    let instruction = &code.instructions[at];
    let format = instruction.opcode.format();
    if *masks == Masks::default() {
        masks.read = mask_operand(instruction);
        return;
    }
    if format.is_vmem() || format == Format::Smem {
        // Memory instructions wait for all scalar results by themselves.
        (masks.scalar_written, masks.vector_written) = (0, 0);
    }
    if !format.is_salu() && !format.is_valu() {
        return;
    }
    let mut read = bits(instruction.operand_registers());
    if instruction.opcode.has(Flags::READS_VCC) {
        read |= VCC;
    }
    let prelude = &mut code.preludes[at];
    // The code that we jump to may read anything.
    let exposed = if instruction.opcode == Opcode::SSetpcB64 {
        u128::MAX
    } else {
        read
    };
    if exposed & masks.scalar_written != 0 {
        prelude.depend_on(|wait| wait.sa_sdst = 0);
    }
    if exposed & masks.vector_written & VCC != 0 {
        prelude.depend_on(|wait| wait.va_vcc = 0);
    }
    if exposed & masks.vector_written & !VCC != 0 {
        prelude.depend_on(|wait| wait.va_sdst = 0);
    }
    masks.settle(prelude.depctr());

    let written = bits(instruction.definitions().iter().copied());
    if format.is_salu() {
        masks.scalar_written |= written & masks.read;
        return;
    }
    // A vector read of any SGPR ends the earlier reads.
    if read != 0 {
        masks.read = 0;
    }
    masks.vector_written |= written & masks.read;
    masks.read |= mask_operand(instruction);
}

#[inline]
fn mask_operand(instruction: &Instruction) -> u128 {
    let opcode = instruction.opcode;
    match opcode.operands() {
        [_, _, Type::Mask] => bits(instruction.operand(2).register().into_iter()),
        _ if opcode.has(Flags::READS_VCC) && opcode.format().is_valu() => VCC,
        _ => 0,
    }
}

impl Masks {
    fn settle(&mut self, wait: Depctr) {
        if wait.sa_sdst == 0 {
            self.scalar_written = 0;
        }
        if wait.va_vcc == 0 || wait.va_vdst == 0 {
            self.vector_written &= !VCC;
        }
        if wait.va_sdst == 0 || wait.va_vdst == 0 {
            self.vector_written &= VCC;
        }
    }
}
