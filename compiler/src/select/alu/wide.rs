//! 64-bit integers, as two words.

use raddle_isa::Opcode::*;
use raddle_isa::Type as OperandType;

use crate::ir::{Alu, Value};
use crate::mir::Operand;
use crate::select::Selector;
use crate::select::emit::{MaskOp, emit};
use crate::select::values::{constant_bits, halves};

type Pair = [Operand; 2];

fn any_vector(a: Pair, b: Pair) -> bool {
    a.iter().chain(&b).any(|word| word.is_vector())
}

fn widened(word: Operand) -> Pair {
    [word, Operand::ZERO]
}

impl Selector<'_> {
    pub(super) fn select_wide(&mut self, value: Value, alu: Alu, [a, b, c]: [Value; 3]) {
        use Alu::*;
        let x = self.wide_words(a);
        let result = match alu {
            Shl | UShr | SShr => self.wide_shift(alu, x, self.word(b, 0)),
            Not => x.map(|word| self.unary(SNotB32, VNotB32, word)),
            IAbs => self.wide_magnitude(x),
            BitReverse => [x[1], x[0]].map(|word| self.unary(SBrevB32, VBfrevB32, word)),
            BitSelect => {
                let (set, clear) = (self.wide_words(b), self.wide_words(c));
                let difference = self.wide_op(Xor, set, clear);
                let chosen = self.wide_op(And, difference, x);
                self.wide_op(Xor, chosen, clear)
            }
            BitCount | FindLsb | UFindMsb | SFindMsb => widened(self.wide_search(alu, x)),
            _ => self.wide_op(alu, x, self.wide_words(b)),
        };
        self.define_words(value, &result);
    }

    pub(in crate::select) fn wide_op(&mut self, alu: Alu, a: Pair, b: Pair) -> Pair {
        use Alu::*;
        match alu {
            And | Or | Xor => [0, 1].map(|half| self.word_op(alu, a[half], b[half])),
            IAdd | ISub => self.wide_sum(alu == ISub, a, b),
            IMul => {
                let [low, mut high] = self.full_product(a[0], b[0]);
                for (x, y) in [(a[0], b[1]), (a[1], b[0])] {
                    let cross = self.word_op(IMul, x, y);
                    high = self.word_op(IAdd, high, cross);
                }
                [low, high]
            }
            UMulHigh | SMulHigh => self.wide_high_product(alu == SMulHigh, a, b),
            UMin | UMax | SMin | SMax => {
                let less =
                    self.compare_pairs(if matches!(alu, UMin | UMax) { ULt } else { SLt }, a, b);
                let (yes, no) = if matches!(alu, UMin | SMin) {
                    (a, b)
                } else {
                    (b, a)
                };
                if any_vector(a, b) {
                    return self.choose_pair(less, yes, no);
                }
                self.mask_op(MaskOp::AND, &[less, self.exec()]);
                [0, 1].map(|half| emit!(self, SCselectB32, yes[half], no[half]))
            }
            UAddSat | USubSat | SAddSat | SSubSat => self.wide_saturating(alu, a, b),
            _ => {
                self.unsupported();
                a
            }
        }
    }

    pub(super) fn choose_pair(&mut self, mask: Operand, yes: Pair, no: Pair) -> Pair {
        [0, 1].map(|half| emit!(self, VCndmaskB32, no[half], yes[half], mask))
    }

    fn wide_sum(&mut self, subtracts: bool, a: Pair, b: Pair) -> Pair {
        if b[0] == Operand::ZERO {
            return [
                a[0],
                self.word_op(if subtracts { Alu::ISub } else { Alu::IAdd }, a[1], b[1]),
            ];
        }
        if !any_vector(a, b) {
            let (first, second) = if subtracts {
                (SSubU32, SSubbU32)
            } else {
                (SAddU32, SAddcU32)
            };
            return [
                emit!(self, first, a[0], b[0]),
                emit!(self, second, a[1], b[1]),
            ];
        }
        let (first, second) = if subtracts {
            (VSubCoU32, VSubCoCiU32)
        } else {
            (VAddCoU32, VAddCoCiU32)
        };
        let [low, carry] = self.alu_with_carry(first, &[a[0].into(), b[0].into()]);
        [low, emit!(self, second, a[1], b[1], carry)]
    }

    fn full_product(&mut self, a: Operand, b: Operand) -> Pair {
        if a.is_vector() || b.is_vector() {
            return halves(emit!(self, VMadU64U32, a, b, 0));
        }
        [Alu::IMul, Alu::UMulHigh].map(|alu| self.word_op(alu, a, b))
    }

    fn wide_high_product(&mut self, signed: bool, a: Pair, b: Pair) -> Pair {
        let lowest = self.word_op(Alu::UMulHigh, a[0], b[0]);
        let first = self.full_product(a[1], b[0]);
        let first = self.wide_sum(false, first, widened(lowest));
        let second = self.full_product(a[0], b[1]);
        let second = self.wide_sum(false, second, widened(first[0]));
        let mut high = self.full_product(a[1], b[1]);
        for carried in [first[1], second[1]] {
            high = self.wide_sum(false, high, widened(carried));
        }
        // Read as unsigned, a negative factor is 2⁶⁴ too large.
        for (factor, other) in [(a, b), (b, a)].into_iter().filter(|_| signed) {
            let sign = self.sign_of(factor);
            let excess = self.wide_op(Alu::And, sign, other);
            high = self.wide_sum(true, high, excess);
        }
        high
    }

    fn wide_saturating(&mut self, alu: Alu, a: Pair, b: Pair) -> Pair {
        let subtracts = matches!(alu, Alu::USubSat | Alu::SSubSat);
        let result = self.wide_sum(subtracts, a, b);
        let (overflows, limit) = match alu {
            Alu::UAddSat => (
                self.compare_pairs(Alu::ULt, result, a),
                [Operand::b32(u32::MAX); 2],
            ),
            Alu::USubSat => (self.compare_pairs(Alu::ULt, a, b), [Operand::ZERO; 2]),
            _ => {
                let (lower, upper) = if subtracts { (a, result) } else { (result, a) };
                let moved_against_b = self.compare_pairs(Alu::SLt, lower, upper);
                let negative = emit!(self, VCmpLtI32, b[1], 0);
                let sign = self.sign_of(result);
                let limit = [sign[0], self.word_op_with(Alu::Xor, sign[1], 1 << 31)];
                (
                    self.mask_op(MaskOp::XOR, &[moved_against_b, negative]),
                    limit,
                )
            }
        };
        self.choose_pair(overflows, limit, result)
    }

    fn sign_of(&mut self, pair: Pair) -> Pair {
        [self.word_op_with(Alu::SShr, pair[1], 31); 2]
    }

    /// `pair`, negated if `sign` is all ones.
    pub(super) fn with_sign(&mut self, pair: Pair, sign: Operand) -> Pair {
        let flipped = self.wide_op(Alu::Xor, pair, [sign; 2]);
        self.wide_sum(true, flipped, [sign; 2])
    }

    pub(super) fn wide_magnitude(&mut self, pair: Pair) -> Pair {
        let [sign, _] = self.sign_of(pair);
        self.with_sign(pair, sign)
    }

    pub(super) fn wide_shift(&mut self, alu: Alu, pair: Pair, count: Operand) -> Pair {
        if let Some(rest) = constant_bits(count).and_then(|count| (count % 64).checked_sub(32)) {
            return match alu {
                Alu::Shl => [Operand::ZERO, self.word_op_with(alu, pair[0], rest)],
                Alu::UShr => widened(self.word_op_with(alu, pair[1], rest)),
                _ => [self.word_op_with(alu, pair[1], rest), self.sign_of(pair)[0]],
            };
        }
        let (scalar, vector) = match alu {
            Alu::Shl => (SLshlB64, VLshlrevB64),
            Alu::UShr => (SLshrB64, VLshrrevB64),
            _ => (SAshrI64, VAshrrevI64),
        };
        let whole = self.pair(pair, OperandType::B64);
        halves(match whole.is_vector() || count.is_vector() {
            true => emit!(self, vector, count, whole),
            false => emit!(self, scalar, whole, count),
        })
    }

    fn wide_search(&mut self, alu: Alu, mut pair: Pair) -> Operand {
        if alu == Alu::SFindMsb {
            let sign = self.sign_of(pair);
            pair = self.wide_op(Alu::Xor, pair, sign);
        }
        // A wave of 32 has an empty upper half in its ballots.
        let distance = if alu == Alu::BitCount && pair[1] == Operand::ZERO && !pair[0].is_vector() {
            emit!(self, SBcnt1I32B32, pair[0])
        } else if !any_vector(pair, pair) {
            let opcode = match alu {
                Alu::BitCount => SBcnt1I32B64,
                Alu::FindLsb => SCtzI32B64,
                _ => SClzI32U64,
            };
            emit!(self, opcode, self.pair(pair, OperandType::B64))
        } else if alu == Alu::BitCount {
            emit!(
                self,
                VBcntU32B32,
                pair[1],
                emit!(self, VBcntU32B32, pair[0], 0)
            )
        } else {
            let (opcode, near, far) = if alu == Alu::FindLsb {
                (VCtzI32B32, 0, 1)
            } else {
                (VClzI32U32, 1, 0)
            };
            let far = emit!(self, VOrB32, 32, emit!(self, opcode, pair[far]));
            emit!(self, VMinU32, emit!(self, opcode, pair[near]), far)
        };
        if matches!(alu, Alu::BitCount | Alu::FindLsb) {
            distance
        } else {
            self.highest_bit(distance, 63)
        }
    }
}
