//! Booleans, comparisons and choices.
//!
//! Every boolean is a lane mask, with any bits in inactive lanes unless its epoch says otherwise.
//! Scalar comparisons and `Not` have no place: each user selects them anew, as SCC or as a mask.

use raddle_isa::Opcode::{self, *};
use raddle_isa::Type as OperandType;

use crate::ir::{Alu, Type, Value};
use crate::mir::{Bank, Condition, Op, Operand};
use crate::select::Selector;
use crate::select::control::Test;
use crate::select::emit::{ALL_LANES, MaskOp, Source, emit};

/// For 16, 32 and 64 bits.
pub(super) fn vector_comparison(alu: Alu, bits: u8) -> Opcode {
    let opcodes = match alu {
        Alu::IEq => [VCmpEqU16, VCmpEqU32, VCmpEqU64],
        Alu::INe => [VCmpNeU16, VCmpNeU32, VCmpNeU64],
        Alu::ULt => [VCmpLtU16, VCmpLtU32, VCmpLtU64],
        Alu::UGe => [VCmpGeU16, VCmpGeU32, VCmpGeU64],
        Alu::SLt => [VCmpLtI16, VCmpLtI32, VCmpLtI64],
        Alu::SGe => [VCmpGeI16, VCmpGeI32, VCmpGeI64],
        Alu::FEq => [VCmpEqF16, VCmpEqF32, VCmpEqF64],
        Alu::FNe => [VCmpLgF16, VCmpLgF32, VCmpLgF64],
        Alu::FLt => [VCmpLtF16, VCmpLtF32, VCmpLtF64],
        _ => [VCmpGeF16, VCmpGeF32, VCmpGeF64],
    };
    opcodes[usize::from(bits / 32)]
}

fn scalar_comparison(alu: Alu, bits: u8) -> Option<Opcode> {
    Some(match (alu, bits) {
        (Alu::IEq, 64) => SCmpEqU64,
        (Alu::INe, 64) => SCmpLgU64,
        (_, 64) => return None,
        (Alu::IEq, _) => SCmpEqU32,
        (Alu::INe, _) => SCmpLgU32,
        (Alu::ULt, _) => SCmpLtU32,
        (Alu::UGe, _) => SCmpGeU32,
        (Alu::SLt, _) => SCmpLtI32,
        (Alu::SGe, _) => SCmpGeI32,
        _ => return None,
    })
}

impl Selector<'_> {
    pub(in crate::select) fn define_mask(
        &mut self,
        value: Value,
        mask: Operand,
        within_exec: bool,
    ) {
        self.define_word(value, mask);
        if within_exec {
            self.set_epoch(value, self.flow.epoch());
        }
    }

    /// Defines a uniform boolean by what the last instruction left in SCC.
    pub(in crate::select) fn define_from_scc(&mut self, value: Value, inverted: bool) {
        let mask = self.scc_as_mask(inverted);
        self.define_word(value, mask);
        self.scc = Some((value, inverted));
    }

    fn scc_as_mask(&mut self, inverted: bool) -> Operand {
        let choices = if inverted {
            [Operand::ZERO, ALL_LANES]
        } else {
            [ALL_LANES, Operand::ZERO]
        };
        self.mask_op(MaskOp::SELECT, &choices)
    }

    pub(in crate::select) fn is_within_exec(&self, value: Value) -> bool {
        self.epoch_of(value) == self.flow.epoch()
    }

    /// A boolean that is not a bare `Not`, and whether `value` is its opposite.
    #[inline]
    pub(in crate::select) fn without_not(&self, value: Value) -> (Value, bool) {
        let (mut value, mut inverted) = (value, false);
        while let (false, Some([inner, ..])) = (
            self.has_place(value),
            self.function.match_alu(value, Alu::Not),
        ) {
            (value, inverted) = (inner, !inverted);
        }
        (value, inverted)
    }

    fn is_scalar_comparison(&self, value: Value) -> bool {
        !self.has_place(value)
            && self.function[value]
                .alu()
                .is_some_and(|(alu, _)| alu.is_comparison())
    }

    pub(in crate::select) fn mask(&mut self, value: Value) -> Operand {
        if self.has_place(value) || self.function[value].alu().is_none() {
            return self.word(value, 0);
        }
        if let Some(mask) = self.remembered(value, Bank::Sgpr) {
            return mask;
        }
        let (inner, inverted) = self.without_not(value);
        let mask = if self.is_scalar_comparison(inner) {
            let inverted = self.test_in_scc(value);
            self.scc_as_mask(inverted)
        } else if inverted {
            self.mask_op(MaskOp::AND_NOT, &[self.exec(), self.word(inner, 0)])
        } else {
            return self.word(inner, 0);
        };
        self.remember(value, mask)
    }

    /// Puts a uniform boolean in SCC, and gives whether it is there inverted.
    pub(in crate::select) fn test_in_scc(&mut self, value: Value) -> bool {
        let (inner, inverted) = self.without_not(value);
        let opposite = match self.scc {
            Some((held, opposite)) if held == inner => opposite,
            _ if self.is_scalar_comparison(inner) => self.compare_scalars(inner),
            _ => {
                self.mask_op(MaskOp::AND, &[self.word(inner, 0), self.exec()]);
                false
            }
        };
        self.scc = Some((inner, opposite));
        inverted != opposite
    }

    /// How to branch on a uniform boolean.
    pub(in crate::select) fn test(&mut self, value: Value) -> Test {
        let (inner, inverted) = self.without_not(value);
        let in_scc = matches!(self.scc, Some((held, _)) if held == inner);
        match self.word(inner, 0) {
            // On GFX7 a scalar load in flight corrupts the flag that a branch on VCC reads.
            mask @ Operand::Temp(_) if !in_scc && self.is_within_exec(inner) && !self.is_gfx7() => {
                (Condition::AnyLane(mask), inverted)
            }
            _ => (Condition::Scc, self.test_in_scc(value)),
        }
    }

    /// Gives whether SCC is the opposite of the comparison.
    fn compare_scalars(&mut self, value: Value) -> bool {
        let Some((alu, [a, b, _])) = self.function[value].alu() else {
            return false;
        };
        let bits = self.function[a].ty.bits;
        if bits == 32 && matches!(alu, Alu::IEq | Alu::INe) && self.test_bits(a, b) {
            return (alu == Alu::IEq) == (self.function.constant(b) == Some(0));
        }
        let opcode = scalar_comparison(alu, bits).unwrap_or(SCmpEqU32);
        if bits == 64 {
            emit!(self, opcode, a, b);
        } else {
            let [a, b] = [a, b].map(|each| self.extended(each, matches!(alu, Alu::SLt | Alu::SGe)));
            emit!(self, opcode, a, b);
        }
        false
    }

    /// Where `masked` is some bits of a word and `other` is zero or its one bit, sets SCC to
    /// whether any is set.
    fn test_bits(&mut self, masked: Value, other: Value) -> bool {
        let function = self.function;
        let (Some(other), 1) = (function.constant(other), self.analysis.uses(masked)) else {
            return false;
        };
        let (word, bits) = match function[masked].alu() {
            Some((Alu::And, [word, mask, _])) => {
                (word, function.constant(mask).map(|bits| (bits, bits)))
            }
            Some((Alu::UBitField, [word, offset, count])) => {
                let field = function.constant(offset).zip(function.constant(count));
                let mask =
                    |(offset, count): (u64, u64)| ((1u64 << (count % 32)) - 1) << (offset % 32);
                (word, field.map(|field| (mask(field) & Type::B32.mask(), 1)))
            }
            _ => return false,
        };
        match bits {
            _ if self.is_vector(word) => return false,
            Some((bit, when_set)) if bit.is_power_of_two() && (other == 0 || other == when_set) => {
                emit!(self, SBitcmp1B32, word, bit.trailing_zeros())
            }
            Some((bits, _)) if other == 0 => emit!(self, SAndB32, word, bits as u32),
            _ => return false,
        };
        true
    }

    pub(super) fn select_comparison(&mut self, value: Value, alu: Alu, [a, b, _]: [Value; 3]) {
        let bits = self.function[a].ty.bits;
        let mask = match (alu, bits) {
            (Alu::IEq, 1) => return self.select_logic(value, alu, [a, b, Value::NONE]),
            (Alu::INe, 1) => return self.select_logic(value, Alu::Xor, [a, b, Value::NONE]),
            (Alu::FEq | Alu::FNe | Alu::FLt | Alu::FGe, _) => {
                emit!(
                    self,
                    vector_comparison(alu, bits),
                    self.float(a),
                    self.float(b)
                )
            }
            _ if !self.is_vector(a)
                && !self.is_vector(b)
                && scalar_comparison(alu, bits).is_some_and(|opcode| self.has(opcode)) =>
            {
                return;
            }
            _ if bits == 8 || bits == 16 && self.is_gfx7() => {
                let [a, b] =
                    [a, b].map(|each| self.extended(each, matches!(alu, Alu::SLt | Alu::SGe)));
                emit!(self, vector_comparison(alu, 32), a, b)
            }
            _ => emit!(self, vector_comparison(alu, bits), a, b),
        };
        self.define_mask(value, mask, true);
    }

    /// Turns a comparison that only `value` uses into its opposite.
    fn invert_comparison(&mut self, value: Value, comparison: Value) {
        let Some((position, opcode)) = self.sole_producer(comparison) else {
            return;
        };
        if let (true, Some(inverse)) = (opcode.format().is_valu(), opcode.inverse()) {
            let instruction = &mut self.program.instructions[position];
            (instruction.op, instruction.origin) = (Op::Hardware(inverse), value.0);
            self.alias(value, comparison, 0);
            self.set_epoch(value, self.epoch_of(comparison));
        }
    }

    /// A mask, whether it is to be inverted, and whether it is zero in inactive lanes.
    fn logic_operand(&mut self, value: Value) -> (Operand, bool, bool) {
        match self.without_not(value) {
            (inner, _) if self.is_scalar_comparison(inner) => (self.mask(value), false, false),
            (inner, inverted) => (self.word(inner, 0), inverted, self.is_within_exec(inner)),
        }
    }

    pub(super) fn select_logic(&mut self, value: Value, alu: Alu, [a, b, c]: [Value; 3]) {
        match alu {
            Alu::Not => return self.invert_comparison(value, a),
            Alu::Select => return self.choose_masks(value, [a, b, c]),
            Alu::And | Alu::Or if self.merge_comparisons(value, alu, a, b) => return,
            Alu::And | Alu::Or if self.join_with_scc(value, alu, a, b) => return,
            _ => {}
        }
        let (mut a, mut b) = (self.logic_operand(a), self.logic_operand(b));
        if a.1 {
            std::mem::swap(&mut a, &mut b);
        }
        let ((a, not_a, a_within), (b, not_b, b_within)) = (a, b);
        let (op, within_exec) = match (alu, not_a, not_b) {
            (Alu::And, _, false) => (MaskOp::AND, a_within || b_within),
            (Alu::And, false, true) => (MaskOp::AND_NOT, a_within),
            (Alu::And, ..) => (MaskOp::NOR, false),
            (Alu::Or, _, false) => (MaskOp::OR, a_within && b_within),
            (Alu::Or, false, true) => (MaskOp::OR_NOT, false),
            (Alu::Or, ..) => (MaskOp::NAND, false),
            (Alu::Xor | Alu::IEq, ..) if (not_a == not_b) == (alu == Alu::Xor) => {
                (MaskOp::XOR, a_within && b_within)
            }
            (Alu::Xor | Alu::IEq, ..) => (MaskOp::XNOR, false),
            _ => return self.unsupported(),
        };
        let is_filled = self.is_filled(a) && self.is_filled(b);
        let mask = self.mask_op(op, &[a, b]);
        self.define_mask(value, mask, within_exec);
        if self.analysis.is_uniform(value) && (within_exec || is_filled) {
            self.scc = Some((value, false));
        }
    }

    /// Where one side is a scalar comparison, SCC chooses between the other and a constant.
    fn join_with_scc(&mut self, value: Value, join: Alu, a: Value, b: Value) -> bool {
        let is_test = |side: Value| {
            self.is_scalar_comparison(self.without_not(side).0) && self.analysis.uses(side) == 1
        };
        let (test, other) = if is_test(b) { (b, a) } else { (a, b) };
        let (inner, inverted) = self.without_not(other);
        if !is_test(test) || inverted && self.has_place(inner) {
            return false;
        }
        let mask = self.mask(other);
        let choices = if join == Alu::And {
            [mask, Operand::ZERO]
        } else {
            [ALL_LANES, mask]
        };
        let [yes, no] = if self.test_in_scc(test) {
            [choices[1], choices[0]]
        } else {
            choices
        };
        let joined = self.mask_op(MaskOp::SELECT, &[yes, no]);
        self.define_mask(
            value,
            joined,
            join == Alu::And && self.is_within_exec(other),
        );
        true
    }

    /// Whether a mask is all zeros or all ones, in inactive lanes too.
    fn is_filled(&self, mask: Operand) -> bool {
        let Some(temp) = mask.temp() else {
            return true;
        };
        let producer = self
            .program
            .instructions
            .get(self.producers[temp.index()] as usize);
        producer.is_some_and(|producer| {
            producer.op == Op::Hardware(self.mask_opcode(MaskOp::SELECT))
                && self
                    .program
                    .uses(producer)
                    .iter()
                    .all(|choice| choice.is_constant())
        })
    }

    fn choose_masks(&mut self, value: Value, [condition, yes, no]: [Value; 3]) {
        let (yes, no) = (self.mask(yes), self.mask(no));
        let mask = if self.analysis.is_uniform(condition) {
            let choices = if self.test_in_scc(condition) {
                [no, yes]
            } else {
                [yes, no]
            };
            self.mask_op(MaskOp::SELECT, &choices)
        } else {
            let condition = self.mask(condition);
            let yes = self.mask_op(MaskOp::AND, &[yes, condition]);
            let no = self.mask_op(MaskOp::AND_NOT, &[no, condition]);
            self.mask_op(MaskOp::OR, &[yes, no])
        };
        self.define_word(value, mask);
    }

    pub(super) fn select_choice(&mut self, value: Value, [condition, mut yes, mut no]: [Value; 3]) {
        let (condition, inverted) = self.without_not(condition);
        if inverted {
            std::mem::swap(&mut yes, &mut no);
        }
        let ty = self.function[value].ty;
        let is_uniform = self.analysis.is_uniform(condition);
        if ty == Type::B32 && (!is_uniform || self.is_vector(yes) || self.is_vector(no)) {
            let mask = self.mask(condition);
            let result = emit!(self, VCndmaskB32, self.float(no), self.float(yes), mask);
            return self.define_word(value, result);
        }
        let (mut words, others) = (self.words(yes), self.words(no));
        for (word, other) in words.iter_mut().zip(others) {
            *word = match *word {
                same if same == other => same,
                yes if is_uniform && !yes.is_vector() && !other.is_vector() => {
                    match self.test_in_scc(condition) {
                        false => emit!(self, SCselectB32, yes, other),
                        true => emit!(self, SCselectB32, other, yes),
                    }
                }
                yes => emit!(self, VCndmaskB32, other, yes, self.mask(condition)),
            };
        }
        self.define_words(value, &words);
    }

    /// Compares two 64-bit integers.
    pub(super) fn compare_pairs(&mut self, alu: Alu, a: [Operand; 2], b: [Operand; 2]) -> Operand {
        let [a, b] = [a, b].map(|words| Source::from(self.pair(words, OperandType::B64)));
        emit!(self, vector_comparison(alu, 64), a, b)
    }
}
