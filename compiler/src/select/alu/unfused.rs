//! The multiply-add that rounds twice. Before RDNA it has the short forms, and on most chips it is
//! the only fast one. It flushes denormals, and otherwise gives the very bits of a product and a sum.

use raddle_isa::Opcode::{VMadF32, VMadLegacyF32};

use crate::ir::{Alu, Flags, Type, Value};
use crate::mir::Operand;
use crate::select::Selector;

impl Selector<'_> {
    pub(super) fn unfused(
        &mut self,
        value: Value,
        alu: Alu,
        arguments: [Value; 3],
    ) -> Option<Operand> {
        let instruction = &self.function[value];
        if instruction.ty != Type::B32 || self.function.info.float_controls.single.keep_denormals {
            return None;
        }
        if matches!(alu, Alu::FAdd | Alu::FSub) {
            let subtracts = alu == Alu::FSub;
            let [a, b, _] = arguments;
            return (self.add_product(a, b, [false, subtracts]))
                .or_else(|| self.add_product(b, a, [subtracts, false]));
        }
        if instruction.flags.contains(Flags::FUSED) {
            return None;
        }
        let opcode = if alu == Alu::FFma {
            VMadF32
        } else {
            VMadLegacyF32
        };
        Some(self.alu(opcode, &arguments.map(|each| self.float(each))))
    }

    /// `negated` tells which of the two is subtracted.
    fn add_product(
        &mut self,
        product: Value,
        addend: Value,
        negated: [bool; 2],
    ) -> Option<Operand> {
        let kinds = [(Alu::FMul, VMadF32), (Alu::FMulLegacy, VMadLegacyF32)];
        let (opcode, [a, b, _]) = kinds
            .into_iter()
            .find_map(|(alu, opcode)| Some((opcode, self.fusible(product, alu)?)))?;
        let all = [a, b, addend];
        let fits = self.fit_together(all.map(|each| self.without_signs(each).0));
        if !fits || !self.is_recent(product) || self.is_modifier(product) {
            return None;
        }
        let mut sources = all.map(|each| self.float(each));
        sources[0].neg ^= negated[0];
        sources[2].neg ^= negated[1];
        Some(self.alu(opcode, &sources))
    }
}
