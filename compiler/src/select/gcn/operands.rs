//! Before RDNA a vector instruction reads one scalar value, and only a short one takes a literal.

use raddle_isa::{self as isa, Inline, Opcode, Swizzle, Type, Valu};

use super::Lasting;
use crate::mir::{Bank, Class, Operand};
use crate::select::Selector;
use crate::select::emit::{Place, Source};

/// A literal's SGPR is used again for so many instructions.
const LITERAL_LIFETIME: u32 = 160;

fn is_literal(operand: &Operand) -> bool {
    matches!(operand, Operand::Literal(_))
}

fn is_on_bus(operand: &Operand) -> bool {
    !operand.is_vector() && !matches!(operand, Operand::Inline(_))
}

impl Selector<'_> {
    /// `constrained` if some operand must be in one bank.
    pub(in crate::select) fn fit_gcn_operands(
        &mut self,
        opcode: Opcode,
        sources: &[Source],
        valu: &mut Valu,
        uses: &mut [Operand],
        constrained: bool,
    ) {
        let types = opcode.operands();
        for (operand, &ty) in uses.iter_mut().zip(types) {
            if let (Operand::Literal(bits), Type::F32) = (*operand, ty)
                && let Some(inline) = Inline::new(bits.into(), ty, self.generation)
            {
                *operand = Operand::Inline(inline);
            }
        }
        if let Swizzle::Dpp16 { fetch_inactive, .. } = &mut valu.swizzle {
            *fetch_inactive = false;
        }
        if constrained || opcode.has(isa::Flags::TIED) || types.contains(&Type::Mask) {
            self.fit_constant_bus(opcode, sources, valu.swizzle.is_dpp(), uses);
        } else if uses.iter().filter(|operand| is_on_bus(operand)).count() > 1 {
            self.keep_one_scalar(opcode, sources, uses);
        }
        match uses.iter().filter(|operand| is_literal(operand)).count() {
            0 => return,
            1 => move_sign_to_literal(opcode, valu, uses),
            _ => {}
        }
        if !self.holds_literal(opcode, valu, uses) {
            for (operand, &ty) in uses.iter_mut().zip(types) {
                if let Operand::Literal(bits) = *operand {
                    *operand = self.shared_literal(bits, ty);
                }
            }
        }
    }

    /// Leaves on the bus the operand whose copy would be least use, and copies the others.
    fn keep_one_scalar(&mut self, opcode: Opcode, sources: &[Source], uses: &mut [Operand]) {
        let reluctance = |&index: &usize| {
            let (has_copy, users) = match sources[index].place {
                Place::Value(value) => (
                    self.remembered(value, Bank::Vgpr).is_some(),
                    self.analysis.uses(value),
                ),
                _ => (false, 1),
            };
            let repeats = uses.iter().filter(|&&other| other == uses[index]).count();
            let needs_sgpr = is_literal(&uses[index])
                && opcode != Opcode::VMadF32
                && !opcode.has_short_form(self.generation);
            (has_copy, needs_sgpr, std::cmp::Reverse(repeats), users)
        };
        let scalars = (0..uses.len()).filter(|&index| is_on_bus(&uses[index]));
        let Some(kept) = scalars.min_by_key(reluctance) else {
            return;
        };
        let types = opcode.operands();
        let kept = (uses[kept], types[kept].is_64_bit());
        for (index, operand) in uses.iter_mut().enumerate() {
            if is_on_bus(operand) && (*operand, types[index].is_64_bit()) != kept {
                *operand = self.copy_to_vector(sources[index].place, *operand, types[index]);
            }
        }
    }

    /// Whether the instruction will have a short form, with the literal where that takes one.
    /// Finishing sees to a result that misses VCC.
    fn holds_literal(&self, opcode: Opcode, valu: &Valu, uses: &[Operand]) -> bool {
        let is_narrow = |ty: &Type| ty.is_single();
        if *valu != Valu::default() || !opcode.operands().iter().all(is_narrow) {
            return false;
        }
        let is_short = |opcode: Opcode| opcode.has_short_form(self.generation);
        match *uses {
            [a, b, c] if opcode == Opcode::VMadF32 => match is_literal(&c) {
                true => (a.is_vector() || b.is_vector()) && a != c && b != c,
                false => c.is_vector() && a != b,
            },
            [_] => is_short(opcode),
            [_, b] if b.is_vector() => is_short(opcode),
            [a, _] if a.is_vector() => is_short(opcode) && opcode.commuted().is_some_and(is_short),
            _ => false,
        }
    }

    /// Whether an instruction could take the output modifiers of the long form.
    pub(in crate::select) fn can_grow(&self, position: usize) -> bool {
        let instruction = &self.program.instructions[position];
        !self.program.uses(instruction).iter().any(is_literal)
            && (instruction.modifiers.valu().swizzle == Swizzle::None
                || self.generation == isa::Generation::Gfx9)
    }

    fn shared_literal(&mut self, bits: u32, ty: Type) -> Operand {
        let words = if ty == Type::F64 {
            [0, bits]
        } else {
            [bits, 0]
        };
        let dwords = ty.dwords(self.options.wave);
        let parts = words.map(Operand::b32);
        self.lasting(
            Lasting::Literal(words, dwords),
            LITERAL_LIFETIME,
            |selector| selector.collect(Class::sgpr(dwords), &parts[..dwords.into()]),
        )
    }
}

/// Puts a negation into the literal where it can, since a modifier needs the long form.
fn move_sign_to_literal(opcode: Opcode, valu: &mut Valu, uses: &mut [Operand]) {
    const FACTORS: u8 = 0b11;
    const ADDEND: u8 = 0b100;
    if !matches!(opcode, Opcode::VMulF32 | Opcode::VMadF32) || valu.abs != 0 {
        return;
    }
    if let Some(Operand::Literal(bits)) = uses.get_mut(2) {
        *bits ^= u32::from(valu.neg & ADDEND != 0) << 31;
        valu.neg &= !ADDEND;
    }
    if let Some(Operand::Literal(bits)) = uses[..2].iter_mut().find(|it| is_literal(it)) {
        *bits ^= ((valu.neg & FACTORS).count_ones() % 2) << 31;
        valu.neg &= !FACTORS;
    }
}
