//! The operands of scalar loads before GFX9.

use raddle_isa::Opcode::{SCmpEqU32, SCselectB32};
use raddle_isa::{Features, Register};

use super::Lasting;
use crate::ir::Alu;
use crate::mir::{Class, Operand};
use crate::select::Selector;
use crate::select::emit::emit;

/// The driver maps a page after each buffer, and a load reads at most 64 bytes of it.
const HARMLESS_OFFSETS: u32 = 4096 - 64;

impl Selector<'_> {
    /// The base, the SGPR and the constant of a load. The instruction takes only one of the last
    /// two. `may_stray` if it goes through a descriptor of the program's.
    pub(in crate::select) fn early_scalar_operands(
        &mut self,
        base: Operand,
        scalar: Operand,
        constant: u32,
        may_stray: bool,
    ) -> (Operand, Operand, u32) {
        let variable = scalar
            .temp()
            .map(|_| self.word_op_with(Alu::IAdd, scalar, constant));
        if !may_stray || !self.options.chip.has(Features::SCALAR_RANGE_BUG) {
            return variable.map_or((base, Operand::Off, constant), |sum| (base, sum, 0));
        }
        let mapped = self.lasting(Lasting::Mapped(base), u32::MAX, |selector| {
            selector.mapped(base)
        });
        match variable {
            None if constant <= HARMLESS_OFFSETS => (mapped, Operand::Off, constant),
            _ => {
                let offset = variable.unwrap_or(Operand::b32(constant));
                (
                    mapped,
                    self.word_op(Alu::UMin, offset, mapped.part(2, 1)),
                    0,
                )
            }
        }
    }

    /// Points an empty descriptor at memory that exists, which `s[0:1]` always does.
    fn mapped(&mut self, descriptor: Operand) -> Operand {
        let mut words = [0, 1, 2, 3].map(|at| descriptor.part(at, 1));
        emit!(self, SCmpEqU32, words[2], 0);
        for (word, number) in words.iter_mut().zip(0..2) {
            let fallback = self.argument_in(Register::sgpr(number, 1), Class::sgpr(1));
            *word = emit!(self, SCselectB32, fallback, *word);
        }
        self.collect(Class::sgpr(4), &words)
    }
}
