//! Integers of up to 32 bits. Above a narrower value, its register holds anything.

use raddle_isa::Opcode::{self, *};
use raddle_isa::Valu;

use crate::ir::{self, Alu, Flags, Value};
use crate::mir::Operand;
use crate::select::Selector;
use crate::select::emit::{Source, emit};
use crate::select::values::constant_bits;

const LOW_24_BITS: u32 = 0xff_ffff;
pub(super) const CLAMPED: Valu = Valu {
    clamp: true,
    opsel_hi: 0,
    ..Valu::PACKED
};

/// The scalar and the vector opcode.
pub(in crate::select) fn word_opcodes(alu: Alu) -> Option<(Opcode, Opcode)> {
    Some(match alu {
        Alu::IAdd => (SAddU32, VAddNcU32),
        Alu::ISub => (SSubU32, VSubNcU32),
        Alu::IMul => (SMulI32, VMulLoU32),
        Alu::UMulHigh => (SMulHiU32, VMulHiU32),
        Alu::SMulHigh => (SMulHiI32, VMulHiI32),
        Alu::UMin => (SMinU32, VMinU32),
        Alu::UMax => (SMaxU32, VMaxU32),
        Alu::SMin => (SMinI32, VMinI32),
        Alu::SMax => (SMaxI32, VMaxI32),
        Alu::And => (SAndB32, VAndB32),
        Alu::Or => (SOrB32, VOrB32),
        Alu::Xor => (SXorB32, VXorB32),
        Alu::Shl => (SLshlB32, VLshlrevB32),
        Alu::UShr => (SLshrB32, VLshrrevB32),
        Alu::SShr => (SAshrI32, VAshrrevI32),
        _ => return None,
    })
}

/// The vector opcodes for the 16-bit operations that depend on the upper bits.
fn half_opcode(alu: Alu) -> Option<Opcode> {
    Some(match alu {
        Alu::UMin => VMinU16,
        Alu::UMax => VMaxU16,
        Alu::SMin => VMinI16,
        Alu::SMax => VMaxI16,
        Alu::Shl => VLshlrevB16,
        Alu::UShr => VLshrrevB16,
        Alu::SShr => VAshrrevI16,
        _ => return None,
    })
}

fn is_shift(alu: Alu) -> bool {
    matches!(alu, Alu::Shl | Alu::UShr | Alu::SShr)
}

pub(in crate::select) fn is_signed(alu: Alu) -> bool {
    use Alu::*;
    matches!(
        alu,
        SMulHigh | SMin | SMax | SShr | IAbs | SFindMsb | SAddSat | SSubSat
    )
}

impl Selector<'_> {
    /// A binary operation on 32 bits, in the unit that its operands call for.
    #[inline]
    pub(in crate::select) fn word_op(&mut self, alu: Alu, a: Operand, b: Operand) -> Operand {
        let Some((scalar, vector)) = word_opcodes(alu) else {
            self.unsupported();
            return a;
        };
        match (alu, a, b) {
            (Alu::IMul | Alu::UMulHigh | Alu::And, Operand::ZERO, _) => a,
            (Alu::IMul | Alu::UMulHigh | Alu::And, _, Operand::ZERO) => b,
            (Alu::IAdd | Alu::Or | Alu::Xor, Operand::ZERO, _) => b,
            (
                Alu::IAdd | Alu::Or | Alu::Xor | Alu::Shl | Alu::UShr | Alu::SShr,
                _,
                Operand::ZERO,
            ) => a,
            _ if !a.is_vector() && !b.is_vector() => emit!(self, scalar, a, b),
            _ if is_shift(alu) => emit!(self, vector, b, a),
            _ => emit!(self, vector, a, b),
        }
    }

    pub(in crate::select) fn word_op_with(
        &mut self,
        alu: Alu,
        word: Operand,
        bits: u32,
    ) -> Operand {
        self.word_op(alu, word, Operand::b32(bits))
    }

    pub(super) fn unary(&mut self, scalar: Opcode, vector: Opcode, word: Operand) -> Operand {
        emit!(self, if word.is_vector() { vector } else { scalar }, word)
    }

    /// `count` bits of `word` from `offset`, extended to 32.
    pub(in crate::select) fn field(
        &mut self,
        word: Operand,
        offset: u32,
        count: u32,
        signed: bool,
    ) -> Operand {
        if let (Some(bits), 1..) = (constant_bits(word), count) {
            let ty = ir::Type::scalar(count as u8);
            let bits = u64::from(bits >> offset) & ty.mask();
            return Operand::b32(if signed {
                ty.signed(bits) as u32
            } else {
                bits as u32
            });
        }
        match (signed, offset, count) {
            (false, ..) if offset + count >= 32 => self.word_op_with(Alu::UShr, word, offset),
            (true, ..) if offset + count >= 32 => self.word_op_with(Alu::SShr, word, offset),
            (false, 0, _) => self.word_op_with(Alu::And, word, (1 << count) - 1),
            _ if word.is_vector() => emit!(
                self,
                if signed { VBfeI32 } else { VBfeU32 },
                word,
                offset,
                count
            ),
            (true, 0, 8) => emit!(self, SSextI32I8, word),
            (true, 0, 16) => emit!(self, SSextI32I16, word),
            _ => emit!(
                self,
                if signed { SBfeI32 } else { SBfeU32 },
                word,
                count << 16 | offset
            ),
        }
    }

    /// The word that a narrow value was cut from, and its first bit there.
    pub(in crate::select) fn origin_of(&self, value: Value) -> (Operand, u32) {
        let function = self.function;
        let (mut value, mut offset) = (value, 0);
        let width = u32::from(function[value].ty.bits);
        loop {
            let (instruction, inner) = (&function[value], function.argument(value, 0));
            let own_bits = u32::from(instruction.ty.bits);
            if let Some(low) = self.pairs.low_of(value) {
                return (self.word(low, 0), offset + 16);
            }
            let step = match instruction.op {
                ir::Op::Extract(index) if own_bits < 32 => {
                    let first = u32::from(index) * own_bits + offset;
                    return (self.word(inner, first as usize / 32), first % 32);
                }
                ir::Op::Alu(Alu::Truncate) if own_bits < 32 => Some(0),
                ir::Op::Alu(Alu::High) if own_bits < 32 => Some(own_bits),
                ir::Op::Alu(Alu::UShr | Alu::SShr) if own_bits <= 32 => {
                    let count = function
                        .constant(function.argument(value, 1))
                        .map(|count| count as u32 % own_bits);
                    count.filter(|count| count + offset + width <= own_bits)
                }
                _ => None,
            };
            match step {
                Some(step) => (value, offset) = (inner, offset + step),
                None => return (self.word(value, 0), offset),
            }
        }
    }

    /// An integer of up to 32 bits, as 32.
    pub(in crate::select) fn extended(&mut self, value: Value, signed: bool) -> Operand {
        let instruction = &self.function[value];
        let (word, bits) = (self.word(value, 0), u32::from(instruction.ty.bits));
        let load_zeroed_the_rest = matches!(instruction.op, ir::Op::Load(_)) && word.is_vector();
        if bits >= 32 || !signed && load_zeroed_the_rest {
            return word;
        }
        if let Some((position, opcode)) = self.sole_producer(value).filter(|_| load_zeroed_the_rest)
            && let Some(opcode) = crate::select::memory::sign_extending(opcode)
        {
            self.program.instructions[position].op = crate::mir::Op::Hardware(opcode);
            return word;
        }
        let (word, offset) = self.origin_of(value);
        self.field(word, offset, bits, signed)
    }

    /// Joins two to four narrow values into a word, the first lowest.
    pub(in crate::select) fn pack_word(&mut self, parts: &[Operand], bits: u8) -> Operand {
        /// `v_perm_b32` selectors, where bytes 0 to 3 are the second operand's.
        const LOW_BYTES: u32 = 0x0c0c_0400;
        const LOW_HALVES: u32 = 0x0504_0100;
        match (parts, bits) {
            (&[only], _) => only,
            (&[low, high], _) if self.is_gfx7() => self.shift_together(low, high, bits),
            (&[low, high], 16) if low.is_vector() || high.is_vector() => {
                match (constant_bits(low), constant_bits(high)) {
                    (_, Some(0)) => self.field(low, 0, 16, false),
                    (Some(0), _) => self.word_op_with(Alu::Shl, high, 16),
                    _ => emit!(self, VPermB32, high, low, LOW_HALVES),
                }
            }
            (&[low, high], 16) => emit!(self, SPackLlB32B16, low, high),
            (&[low, high], _) if low.is_vector() || high.is_vector() => {
                emit!(self, VPermB32, high, low, LOW_BYTES)
            }
            (&[low, high], _) => self.shift_together(low, high, bits),
            _ => {
                let halves = [&parts[..2], &parts[2..]].map(|half| self.pack_word(half, 8));
                self.pack_word(&halves, 16)
            }
        }
    }

    fn shift_together(&mut self, low: Operand, high: Operand, bits: u8) -> Operand {
        let low = self.field(low, 0, bits.into(), false);
        let high = self.word_op_with(Alu::Shl, high, bits.into());
        self.word_op(Alu::Or, low, high)
    }

    /// From leading zeros, or -1, to the position of the highest bit, or -1.
    pub(super) fn highest_bit(&mut self, leading: Operand, last: u32) -> Operand {
        let position = self.word_op_with(Alu::Xor, leading, last);
        self.word_op_with(Alu::SMax, position, u32::MAX)
    }

    pub(super) fn select_integer(&mut self, value: Value, alu: Alu, arguments: [Value; 3]) {
        let bits = self.function[arguments[0]].ty.bits;
        let fused = match (bits, arguments) {
            (32, _) => self.fuse_integer(alu, arguments),
            (16, [a, b, _]) if self.is_vector(a) => self.fuse_extremes(alu, a, b),
            _ => None,
        };
        let result = fused.unwrap_or_else(|| self.integer(value, alu, bits, arguments));
        self.define_word(value, result);
    }

    fn integer(&mut self, value: Value, alu: Alu, bits: u8, [a, b, c]: [Value; 3]) -> Operand {
        use Alu::*;
        let (x, y, width) = (self.word(a, 0), self.word(b, 0), u32::from(bits));
        let is_vector = x.is_vector() || y.is_vector();
        let direct = match bits {
            16 if !self.is_gfx7() => half_opcode(alu),
            32 if alu != IMul => word_opcodes(alu).map(|(_, vector)| vector),
            _ => None,
        };
        if let (true, Some(opcode)) = (is_vector, direct) {
            return if is_shift(alu) {
                emit!(self, opcode, b, a)
            } else {
                emit!(self, opcode, a, b)
            };
        }
        match alu {
            IMul | UMul24 if is_vector && (alu == UMul24 || self.fit_24_bits(a, b)) => {
                emit!(self, VMulU32U24, a, b)
            }
            UMul24 => {
                let [x, y] =
                    [a, b].map(
                        |each| match self.function.upper_bound(each) > LOW_24_BITS.into() {
                            true => self.field(self.word(each, 0), 0, 24, false),
                            false => self.word(each, 0),
                        },
                    );
                self.word_op(IMul, x, y)
            }
            IMul => match constant_bits(y).map(|factor| factor.wrapping_sub(1)) {
                // A full product takes four passes.
                Some(rest) if is_vector && rest.is_power_of_two() && self.has(VLshlAddU32) => {
                    emit!(self, VLshlAddU32, x, rest.ilog2(), x)
                }
                _ => self.word_op(IMul, x, y),
            },
            IAdd | ISub | And | Or | Xor => self.word_op(alu, x, y),
            Not => self.unary(SNotB32, VNotB32, x),
            Shl | UShr | SShr => {
                let count = if bits < 32 {
                    self.field(y, 0, width.ilog2(), false)
                } else {
                    y
                };
                let x = if alu == Shl {
                    x
                } else {
                    self.extended(a, alu == SShr)
                };
                self.word_op(alu, x, count)
            }
            UMulHigh | SMulHigh | UMin | UMax | SMin | SMax => {
                let [x, y] = [a, b].map(|each| self.extended(each, is_signed(alu)));
                if bits < 32 && matches!(alu, UMulHigh | SMulHigh) {
                    let product = self.word_op(IMul, x, y);
                    return self.word_op_with(UShr, product, width);
                }
                self.word_op(alu, x, y)
            }
            IAbs => match self.extended(a, true) {
                x if is_vector => {
                    let negated = self.word_op(ISub, Operand::ZERO, x);
                    self.word_op(SMax, x, negated)
                }
                x => emit!(self, SAbsI32, x),
            },
            UAddSat | SAddSat | USubSat | SSubSat => self.saturating(alu, bits, x, y),
            UBitField | SBitField => self.bit_field(alu == SBitField, x, y, self.word(c, 0)),
            BitSelect if is_vector || self.is_vector(c) => emit!(self, VBfiB32, a, b, c),
            BitSelect => {
                let (set, clear) = (emit!(self, SAndB32, b, a), emit!(self, SAndNot1B32, c, a));
                self.word_op(Or, set, clear)
            }
            BitReverse => {
                let reversed = self.unary(SBrevB32, VBfrevB32, x);
                self.word_op_with(UShr, reversed, 32 - width)
            }
            BitCount | FindLsb | UFindMsb | SFindMsb => {
                let x = self.extended(a, alu == SFindMsb);
                self.search_bits(alu, x)
            }
            Dot4U8 | Dot4S8 | Dot4SU8 | Dot2U16 | Dot2S16 => {
                self.dot_product(value, alu, [a, b, c])
            }
            _ => {
                self.unsupported();
                x
            }
        }
    }

    pub(super) fn fit_24_bits(&self, a: Value, b: Value) -> bool {
        [b, a]
            .iter()
            .all(|&each| self.function.upper_bound(each) <= LOW_24_BITS.into())
    }

    pub(super) fn search_bits(&mut self, alu: Alu, word: Operand) -> Operand {
        let leading = match alu {
            Alu::BitCount if word.is_vector() => return emit!(self, VBcntU32B32, word, 0),
            Alu::BitCount => return emit!(self, SBcnt1I32B32, word),
            Alu::FindLsb => return self.unary(SCtzI32B32, VCtzI32B32, word),
            Alu::UFindMsb => self.unary(SClzI32U32, VClzI32U32, word),
            _ => self.unary(SClsI32, VClsI32, word),
        };
        self.highest_bit(leading, 31)
    }

    fn bit_field(
        &mut self,
        signed: bool,
        word: Operand,
        offset: Operand,
        count: Operand,
    ) -> Operand {
        if let (Some(offset), Some(count)) = (constant_bits(offset), constant_bits(count)) {
            return self.field(word, offset % 32, count % 32, signed);
        }
        if [word, offset, count]
            .iter()
            .any(|operand| operand.is_vector())
        {
            return emit!(
                self,
                if signed { VBfeI32 } else { VBfeU32 },
                word,
                offset,
                count
            );
        }
        // The scalar instruction reads seven bits of the count, and five of the offset.
        let count = self.field(count, 0, 5, false);
        let both = emit!(self, SPackLlB32B16, offset, count);
        emit!(self, if signed { SBfeI32 } else { SBfeU32 }, word, both)
    }

    /// What has no instruction of its own width saturates at the top of a word.
    fn saturating(&mut self, alu: Alu, bits: u8, x: Operand, y: Operand) -> Operand {
        let (half, word) = match alu {
            Alu::UAddSat => (VAddNcU16, VAddNcU32),
            Alu::SAddSat => (VAddNcI16, VAddNcI32),
            Alu::USubSat => (VSubNcU16, VSubNcU32),
            _ => (VSubNcI16, VSubNcI32),
        };
        if bits == 16 && self.has(half) {
            return self.alu_with(half, &[x.into(), y.into()], CLAMPED);
        }
        let shift = 32 - u32::from(bits);
        let [x, y] = [x, y].map(|each| self.word_op_with(Alu::Shl, each, shift));
        let result = match self.has(word) || !is_signed(alu) && !self.is_gfx7() {
            true => self.alu_with(word, &[x.into(), y.into()], CLAMPED),
            false => self.within_range(alu, x, y),
        };
        self.word_op_with(Alu::UShr, result, shift)
    }

    /// Saturates with no clamp bit: first limits `y` to what leaves the result in range.
    fn within_range(&mut self, alu: Alu, x: Operand, y: Operand) -> Operand {
        use Alu::*;
        let [least, greatest] = [i32::MIN, i32::MAX].map(|limit| Operand::b32(limit as u32));
        let limited = match alu {
            UAddSat => {
                let room = self.word_op_with(Xor, x, u32::MAX);
                self.word_op(UMin, y, room)
            }
            USubSat => self.word_op(UMin, y, x),
            _ => {
                let pivot = if alu == SAddSat { 0 } else { u32::MAX };
                let [below, above] = [SMin, SMax].map(|side| self.word_op_with(side, x, pivot));
                let bounds = match alu {
                    SAddSat => [(least, below), (greatest, above)],
                    _ => [(above, greatest), (below, least)],
                };
                let [low, high] = bounds.map(|(a, b)| self.word_op(ISub, a, b));
                emit!(self, VMed3I32, y, low, high)
            }
        };
        let adds = matches!(alu, UAddSat | SAddSat);
        self.word_op(if adds { IAdd } else { ISub }, x, limited)
    }

    fn dot_product(&mut self, value: Value, alu: Alu, [a, b, sum]: [Value; 3]) -> Operand {
        let saturates = self.function[value].flags.contains(Flags::SATURATE);
        // In `v_dot4_i32_iu8`, `neg` marks the signed operands.
        let (opcode, neg) = match alu {
            Alu::Dot4U8 => (VDot4U32U8, 0),
            Alu::Dot4S8 if self.is_gfx11() => (VDot4I32Iu8, 0b11),
            Alu::Dot4S8 => (VDot4I32I8, 0),
            Alu::Dot4SU8 => (VDot4I32Iu8, 0b01),
            Alu::Dot2U16 => (VDot2U32U16, 0),
            _ => (VDot2I32I16, 0),
        };
        if opcode.exists_on(self.generation)
            && self.options.chip.has(raddle_isa::Features::DOT_PRODUCTS)
        {
            // A packed instruction would repeat an inline constant in both halves.
            let [a, b] = [a, b].map(|each| match self.word(each, 0) {
                Operand::Inline(_) => Source::from(self.vector(each)),
                _ => each.into(),
            });
            return self.alu_with(
                opcode,
                &[a, b, sum.into()],
                Valu {
                    neg,
                    clamp: saturates,
                    ..Valu::PACKED
                },
            );
        }
        let width = if matches!(alu, Alu::Dot2U16 | Alu::Dot2S16) {
            16
        } else {
            8
        };
        let signed = [
            !matches!(alu, Alu::Dot4U8 | Alu::Dot2U16),
            matches!(alu, Alu::Dot4S8 | Alu::Dot2S16),
        ];
        let mut total = if saturates {
            Operand::ZERO
        } else {
            self.word(sum, 0)
        };
        for offset in (0..32).step_by(width as usize) {
            let x = self.field(self.word(a, 0), offset, width, signed[0]);
            let y = self.field(self.word(b, 0), offset, width, signed[1]);
            total = emit!(self, VMadI32I24, x, y, total);
        }
        match saturates {
            true => self.saturating(
                if signed[0] {
                    Alu::SAddSat
                } else {
                    Alu::UAddSat
                },
                32,
                total,
                self.word(sum, 0),
            ),
            false => total,
        }
    }
}
