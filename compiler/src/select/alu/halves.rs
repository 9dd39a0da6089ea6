//! 16-bit floats: packed pairs, and the instructions that mix them with 32-bit ones.

use raddle_isa::Opcode::{self, *};
use raddle_isa::{Features, Valu};

use crate::abi::Stage;
use crate::ir::{Alu, Flags, Type, Value};
use crate::mir::{Op, Operand};
use crate::select::Selector;
use crate::select::emit::{Place, Source, emit};
use crate::select::setup::{TRUNCATE_HALVES, narrow_rounds_toward_zero};
use crate::select::values::constant_bits;

const ONE: u32 = 1f32.to_bits();

/// The operands of a `v_fma_mix`, and which halves of them it reads.
type Mix = ([Source; 3], Valu);

impl Selector<'_> {
    /// The register that holds a 16-bit value, and whether that is its upper half.
    pub(in crate::select) fn half_of(&self, value: Value) -> (Operand, bool) {
        match self.origin_of(value) {
            (word, offset @ (0 | 16)) => (word, offset == 16),
            _ => (self.word(value, 0), false),
        }
    }

    /// Two 16-bit values in one word.
    pub(in crate::select) fn pack_halves(&mut self, low: Value, high: Value) -> Operand {
        let ((a, a_is_high), (b, b_is_high)) = (self.half_of(low), self.half_of(high));
        let [a_shift, b_shift] = [a_is_high, b_is_high].map(|is_high| 16 * u32::from(is_high));
        match (constant_bits(a), constant_bits(b)) {
            (Some(a), Some(b)) => Operand::b32(a >> a_shift & 0xffff | b >> b_shift << 16),
            _ if a == b && !a_is_high && b_is_high => a,
            (_, Some(0)) => self.field(a, a_shift, 16, false),
            _ if self.is_gfx7() => {
                let halves = [(a, a_shift), (b, b_shift)]
                    .map(|(word, shift)| self.word_op_with(Alu::UShr, word, shift));
                self.pack_word(&halves, 16)
            }
            _ if a.is_vector() || b.is_vector() => {
                // Selectors 0 to 3 are the bytes of the second operand, and 4 to 7 of the first.
                let selectors =
                    0x0504_0100 + 0x0202 * (u32::from(a_is_high) | u32::from(b_is_high) << 16);
                emit!(self, VPermB32, b, a, selectors)
            }
            _ => {
                let a = self.word_op_with(Alu::UShr, a, a_shift);
                emit!(
                    self,
                    if b_is_high {
                        SPackLhB32B16
                    } else {
                        SPackLlB32B16
                    },
                    a,
                    b
                )
            }
        }
    }

    /// For the users that read only low halves.
    pub(in crate::select) fn unpack_high(&mut self, value: Value, low: Value) {
        let word = self.word_op_with(Alu::UShr, self.word(low, 0), 16);
        self.define_word(value, word);
    }

    /// Selects both of a pair, at the first.
    pub(super) fn select_pair(&mut self, low: Value, high: Value, alu: Alu) {
        let (lows, highs): ([Value; 3], [Value; 3]) = (self.arguments(low), self.arguments(high));
        let word = match alu {
            Alu::FConvert
                if narrow_rounds_toward_zero(&self.function.info.float_controls)
                    || !self.has(VFmaMixhiF16) =>
            {
                let halves = [lows[0], highs[0]].map(|wide| self.narrow_float(alu, wide, 16));
                self.pack_word(&halves, 16)
            }
            Alu::FConvert => {
                let half = self.narrow_float(alu, lows[0], 16);
                let mix = self
                    .fused_mix(highs[0])
                    .unwrap_or_else(|| self.mix(Alu::FConvert, highs));
                self.narrow_mix(VFmaMixhiF16, mix, half)
            }
            Alu::Select => {
                let [yes, no] = [1, 2].map(|at| self.pack_halves(lows[at], highs[at]));
                emit!(self, VCndmaskB32, no, yes, self.mask(lows[0]))
            }
            Alu::FSaturate => self.saturate_pair(lows[0], highs[0]),
            Alu::FFma => self.packed(VPkFmaF16, &lows, &highs, Valu::default()),
            _ => {
                let (opcode, neg) = match alu {
                    Alu::FAdd => (VPkAddF16, 0),
                    Alu::FSub => (VPkAddF16, 0b10),
                    Alu::FMul => (VPkMulF16, 0),
                    Alu::FMin => (VPkMinF16, 0),
                    _ => (VPkMaxF16, 0),
                };
                self.packed(
                    opcode,
                    &lows[..2],
                    &highs[..2],
                    Valu {
                        neg,
                        abs: neg,
                        ..Valu::default()
                    },
                )
            }
        };
        self.define_word(low, word);
    }

    fn saturate_pair(&mut self, low: Value, high: Value) -> Operand {
        let word = self.word(low, 0);
        if self.pairs.low_of(high) == Some(low)
            && self.analysis.uses(low) == 1
            && self.analysis.uses(high) == 1
            && let Some(temp) = word.temp()
            && let Some(producer) = self
                .program
                .instructions
                .get_mut(self.producers[temp.index()] as usize)
            && matches!(producer.op, Op::Hardware(VPkAddF16 | VPkMulF16 | VPkFmaF16))
            && producer.origin == low.0
        {
            producer.modifiers = Valu {
                clamp: true,
                ..producer.modifiers.valu()
            }
            .into();
            return word;
        }
        self.packed(VPkMaxF16, &[low; 2], &[high; 2], super::integer::CLAMPED)
    }

    /// In a packed instruction, `neg` is for the low lane and `abs` negates in the high one.
    fn packed(
        &mut self,
        opcode: Opcode,
        lows: &[Value],
        highs: &[Value],
        mut valu: Valu,
    ) -> Operand {
        let mut sources = [Source::from(0); 3];
        for (index, (&low, &high)) in lows.iter().zip(highs).enumerate() {
            let [(low, low_negated), (high, high_negated)] = [low, high].map(|each| {
                self.function
                    .match_alu(each, Alu::FNeg)
                    .map_or((each, false), |[inner, ..]| (inner, true))
            });
            let ((a, a_is_high), (b, b_is_high)) = (self.half_of(low), self.half_of(high));
            let (place, halves) = if a == b && !a.is_constant() {
                (Place::Operand(a), (a_is_high, b_is_high))
            } else {
                let word = self.pack_halves(low, high);
                match constant_bits(word) {
                    Some(bits) if bits >> 16 == bits & 0xffff => {
                        (Place::Constant((bits >> 16).into()), (false, false))
                    }
                    Some(bits) => (Place::Operand(Operand::Literal(bits)), (false, true)),
                    None => (Place::Operand(word), (false, true)),
                }
            };
            sources[index] = place.into();
            valu.neg ^= u8::from(low_negated) << index;
            valu.abs ^= u8::from(high_negated) << index;
            valu.opsel |= u8::from(halves.0) << index;
            valu.opsel_hi |= u8::from(halves.1) << index;
        }
        self.alu_with(opcode, &sources[..lows.len()], valu)
    }

    /// The half that `source` widens, and whether it is in the upper half of its register.
    fn widened_half(&self, source: Source) -> Option<(Source, bool)> {
        let Place::Value(value) = source.place else {
            return None;
        };
        let [half, ..] = self.function.match_alu(value, Alu::FConvert)?;
        let inner = self.float(half);
        let (Place::Value(half), Type::B16) = (inner.place, self.function[half].ty) else {
            return None;
        };
        let (word, is_high) = self.half_of(half);
        let source = Source {
            place: Place::Operand(word),
            neg: source.neg ^ (inner.neg && !source.abs),
            abs: source.abs || inner.abs,
        };
        (word.temp().is_some() && self.flow.in_this_loop(value)).then_some((source, is_high))
    }

    /// A sum, a product, both, or just the first argument, as a multiply-add.
    fn mix(&self, alu: Alu, [a, b, c]: [Value; 3]) -> Mix {
        let nothing = Source::from(0).negated();
        let mut sources = match alu {
            Alu::FMul => [self.float(a), self.float(b), nothing],
            Alu::FAdd => [ONE.into(), self.float(a), self.float(b)],
            Alu::FSub => [ONE.into(), self.float(a), self.float(b).negated()],
            Alu::FFma => [a, b, c].map(|each| self.float(each)),
            _ => [ONE.into(), self.float(a), nothing],
        };
        let mut valu = Valu::default();
        for (index, source) in sources.iter_mut().enumerate() {
            if let Some((half, is_high)) = self.widened_half(*source) {
                *source = half;
                valu.opsel_hi |= 1 << index;
                valu.opsel |= u8::from(is_high) << index;
            }
        }
        (sources, valu)
    }

    /// A 32-bit operation on halves that it widens itself.
    #[inline]
    pub(super) fn mixed_precision(&mut self, alu: Alu, arguments: [Value; 3]) -> Option<Operand> {
        if !self.analysis.has_halves || self.function[arguments[0]].ty != Type::B32 {
            return None;
        }
        let (sources, valu) = self.mix(alu, arguments);
        (valu.opsel_hi != 0 && self.options.chip.has(Features::FMA_MIX))
            .then(|| self.alu_with(VFmaMixF32, &sources, valu))
    }

    /// The operation that makes `wide`, for a conversion to do as well. That depends on its uses
    /// and may round once in place of twice, so it is not for the stages that make positions.
    pub(super) fn fused_mix(&self, wide: Value) -> Option<Mix> {
        let instruction = &self.function[wide];
        let (alu @ (Alu::FMul | Alu::FAdd | Alu::FSub | Alu::FFma), _) = instruction.alu()? else {
            return None;
        };
        let arguments = self.fusible(wide, alu)?;
        let is_free = matches!(self.function.info.stage, Stage::Fragment | Stage::Compute)
            && instruction.ty == Type::B32
            && !instruction.flags.contains(Flags::EXACT)
            && self.is_recent(wide)
            && !self.is_modifier(wide)
            && self.has(VFmaMixloF16);
        is_free.then(|| self.mix(alu, arguments))
    }

    /// Writes one half of `old`.
    pub(super) fn narrow_mix(
        &mut self,
        opcode: Opcode,
        ([a, b, c], valu): Mix,
        old: Operand,
    ) -> Operand {
        self.alu_with(opcode, &[a, b, c, old.into()], valu)
    }

    /// A shader that rounds to no other half or double can have the mode truncate, and then the
    /// last operation on each colour packs it too.
    pub(super) fn pack_truncated(&mut self, low: Value, high: Value) -> Operand {
        if !self.analysis.rounds_others
            && self.function.info.stage == Stage::Fragment
            && let [Some(low), Some(high)] = [low, high].map(|each| self.fused_mix(each))
        {
            self.program.float_mode |= TRUNCATE_HALVES;
            let half = self.narrow_mix(VFmaMixloF16, low, Operand::Undefined);
            return self.narrow_mix(VFmaMixhiF16, high, half);
        }
        emit!(self, VCvtPkRtzF16F32, self.float(low), self.float(high))
    }
}
