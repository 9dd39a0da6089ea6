//! Picks the shorter forms that the assigned registers allow.

use raddle_isa::Opcode::*;
use raddle_isa::{Format, Generation, Instruction, Modifiers, Opcode, Operand, Valu};

pub fn shrink(code: &mut [Instruction], generation: Generation) {
    for instruction in code {
        let shorter = match instruction.opcode.format() {
            Format::Valu | Format::Vop3p => vector(instruction, generation),
            Format::Sop1 | Format::Sop2 | Format::Sopc => scalar(instruction),
            _ => None,
        };
        if let Some(shorter) = shorter.filter(|it| it.opcode.exists_on(generation)) {
            *instruction = shorter;
        }
    }
}

#[inline]
fn vector(instruction: &Instruction, generation: Generation) -> Option<Instruction> {
    let forms = match instruction.opcode {
        VFmaF32 if generation >= Generation::Gfx10 => {
            [Some(VFmacF32), Some(VFmaakF32), Some(VFmamkF32)]
        }
        VMadF32 => [Some(VMacF32), Some(VMadakF32), Some(VMadmkF32)],
        VFmaF16 => [Some(VFmacF16), None, None],
        VFmaDx9ZeroF32 => [Some(VFmacDx9ZeroF32), None, None],
        VDot2F32F16
            if generation >= Generation::Gfx10 && instruction.modifiers == Valu::PACKED.into() =>
        {
            return multiply_add(
                &instruction.with(Modifiers::None),
                [Some(VDot2accF32F16), None, None],
            );
        }
        // Only the first operand of a short encoding can be anything but a VGPR.
        _ if instruction.operand(1).is_vgpr() || !instruction.operand(0).is_vgpr() => return None,
        opcode if opcode.has_short_form(generation) => return instruction.commuted(),
        _ => return None,
    };
    multiply_add(instruction, forms)
}

/// The forms accumulate in place, add a literal, and multiply by one.
fn multiply_add(
    instruction: &Instruction,
    [in_place, adding, scaling]: [Option<Opcode>; 3],
) -> Option<Instruction> {
    let (&[result], Modifiers::None) = (instruction.definitions(), instruction.modifiers) else {
        return None;
    };
    let is_literal = |operand| matches!(operand, Operand::Literal(_));
    let [mut a, mut b, c] = [0, 1, 2].map(|index| instruction.operand(index));
    if !b.is_vgpr() {
        (a, b) = (b, a);
    }
    let (opcode, operands) = match c {
        _ if b.is_vgpr() && c == result.into() => (in_place, [a, b, c]),
        Operand::Literal(_) if b.is_vgpr() => (adding, [a, b, c]),
        _ if c.is_vgpr() && is_literal(a) => (scaling, [b, a, c]),
        _ if c.is_vgpr() && is_literal(b) => (scaling, [a, b, c]),
        _ => return None,
    };
    Some(Instruction::new(opcode?, &[result], &operands))
}

/// Puts a small literal into the instruction's own 16 bits.
#[inline]
fn scalar(instruction: &Instruction) -> Option<Instruction> {
    let literal = instruction.literal()?;
    let instruction = match instruction.operand(0) {
        Operand::Literal(_) if instruction.operand_count() == 2 => instruction.commuted()?,
        _ => *instruction,
    };
    let (signed, unsigned) = (
        i16::try_from(literal as i32).is_ok(),
        u16::try_from(literal).is_ok(),
    );
    let other = instruction.operand(0);
    let in_place = other.register() == instruction.definitions().first().copied();
    let opcode = match instruction.opcode {
        SMovB32 if signed => SMovkI32,
        _ if other.register().is_none() => return None,
        SAddI32 if signed && in_place => SAddkI32,
        SMulI32 if signed && in_place => SMulkI32,
        SCmpEqI32 | SCmpEqU32 if signed => SCmpkEqI32,
        SCmpLgI32 | SCmpLgU32 if signed => SCmpkLgI32,
        SCmpEqI32 | SCmpEqU32 if unsigned => SCmpkEqU32,
        SCmpLgI32 | SCmpLgU32 if unsigned => SCmpkLgU32,
        SCmpGtI32 if signed => SCmpkGtI32,
        SCmpGeI32 if signed => SCmpkGeI32,
        SCmpLtI32 if signed => SCmpkLtI32,
        SCmpLeI32 if signed => SCmpkLeI32,
        SCmpGtU32 if unsigned => SCmpkGtU32,
        SCmpGeU32 if unsigned => SCmpkGeU32,
        SCmpLtU32 if unsigned => SCmpkLtU32,
        SCmpLeU32 if unsigned => SCmpkLeU32,
        _ => return None,
    };
    let operands = &[other][..opcode.operands().len()];
    let short = Instruction::new(opcode, instruction.definitions(), operands);
    Some(short.with(Modifiers::Immediate(literal as u16)))
}
