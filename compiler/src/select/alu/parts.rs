//! Operands that are a byte or a half of a register, which some instructions can read in place.

use raddle_isa::{self as isa, Opcode, Sdwa, Select, Swizzle, Valu};

use crate::ir::{Alu, Value};
use crate::mir::Operand;
use crate::select::Selector;
use crate::select::emit::{Place, Source};

/// Some bits of a word, as 32.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub word: Operand,
    pub offset: u32,
    pub bits: u32,
    pub signed: bool,
}

impl Field {
    fn select(self) -> Option<Select> {
        Some(match (self.bits, self.offset) {
            (8, 0) => Select::Byte0,
            (8, 8) => Select::Byte1,
            (8, 16) => Select::Byte2,
            (8, 24) => Select::Byte3,
            (16, 0) => Select::Word0,
            (16, 16) => Select::Word1,
            _ => return None,
        })
    }
}

impl Selector<'_> {
    /// The field that a 32-bit value extracts.
    pub(super) fn as_field(&self, value: Value) -> Option<Field> {
        let function = self.function;
        let (alu, [inner, b, c]) = function[value]
            .alu()
            .filter(|_| function[value].ty.bits == 32)?;
        let constant = |value| Some(function.constant(value)? as u32);
        let (word, offset, bits) = match alu {
            Alu::ZeroExtend | Alu::SignExtend
                if !matches!(function[inner].op, crate::ir::Op::Load(_)) =>
            {
                let (word, offset) = self.origin_of(inner);
                (word, offset, function[inner].ty.bits.into())
            }
            Alu::And if matches!(constant(b)?, 0xff | 0xffff) => {
                (self.word(inner, 0), 0, constant(b)?.count_ones())
            }
            Alu::UShr | Alu::SShr => (
                self.word(inner, 0),
                constant(b)? % 32,
                32 - constant(b)? % 32,
            ),
            Alu::UBitField | Alu::SBitField => {
                (self.word(inner, 0), constant(b)? % 32, constant(c)? % 32)
            }
            _ => return None,
        };
        Some(Field {
            word,
            offset,
            bits,
            signed: matches!(alu, Alu::SignExtend | Alu::SShr | Alu::SBitField),
        })
    }

    /// Replaces the uses that were cut from a VGPR with that VGPR, by `op_sel` or SDWA.
    pub(in crate::select) fn read_in_place(
        &self,
        opcode: Opcode,
        sources: &[Source],
        valu: &mut Valu,
        uses: &mut [Operand],
    ) {
        let takes_opsel = opcode.takes_opsel(self.generation);
        let has_literal = uses
            .iter()
            .any(|operand| matches!(operand, Operand::Literal(_)));
        let is_plain = valu.swizzle == Swizzle::None && opcode.format() == isa::Format::Valu;
        if !is_plain || !takes_opsel && (has_literal || !opcode.takes_sdwa(self.generation)) {
            return;
        }
        // SDWA has no room to name a lane mask, other than a comparison's result.
        if !takes_opsel && (opcode.operands().len() > 2 || opcode.definitions().len() > 1) {
            return;
        }
        // On GFX8 it has no room for that either, nor for scalar operands.
        if self.generation == isa::Generation::Gfx8
            && (opcode.is_vector_comparison() || !uses.iter().all(|operand| operand.is_vector()))
        {
            return;
        }
        let mut sdwa = Sdwa::default();
        for (index, (source, &ty)) in sources.iter().zip(opcode.operands()).enumerate() {
            let Place::Value(value) = source.place else {
                continue;
            };
            let field = match ty {
                isa::Type::B32
                    if !takes_opsel
                        && self.analysis.uses(value) == 1
                        && self.flow.in_this_loop(value) =>
                {
                    self.as_field(value)
                }
                _ if ty.is_16_bit() => match self.half_of(value) {
                    (word, true) => Some(Field {
                        word,
                        offset: 16,
                        bits: 16,
                        signed: false,
                    }),
                    _ => None,
                },
                _ => None,
            };
            if let Some(field) = field.filter(|field| field.word.is_vector())
                && let Some(select) = field.select()
            {
                uses[index] = field.word;
                if takes_opsel {
                    valu.opsel |= 1 << index;
                } else {
                    sdwa.operands[index] = (select, field.signed);
                    valu.swizzle = Swizzle::Sdwa(sdwa);
                }
            }
        }
    }
}
