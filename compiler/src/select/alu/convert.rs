//! Conversions between widths, and between integers and floats.

use raddle_isa::Opcode::*;

use crate::ir::{Alu, Value};
use crate::mir::Operand;
use crate::select::Selector;
use crate::select::analysis::starts_uniform_division;
use crate::select::emit::{Place, Source, emit};
use crate::select::setup::{float_mode, narrow_rounds_toward_zero};

const SIGN: u32 = 1 << 31;
const TWO_TO_32: f64 = 4_294_967_296.0;

impl Selector<'_> {
    pub(super) fn select_conversion(&mut self, value: Value, alu: Alu, [a, b, _]: [Value; 3]) {
        use Alu::*;
        let (from, to) = (self.function[a].ty.bits, self.function[value].ty.bits);
        let result = match alu {
            Truncate => return self.alias(value, a, 0),
            High if from == 64 => return self.alias(value, a, 1),
            High => self.word_op_with(UShr, self.word(a, 0), to.into()),
            Pack if to == 64 => {
                return self.define_words(value, &[self.word(a, 0), self.word(b, 0)]);
            }
            Pack => self.pack(a, b, from),
            ZeroExtend | SignExtend => {
                let low = self.extended(a, alu == SignExtend);
                if to == 64 {
                    let high = if alu == SignExtend {
                        self.word_op_with(SShr, low, 31)
                    } else {
                        Operand::ZERO
                    };
                    return self.define_words(value, &[low, high]);
                }
                low
            }
            UToF | SToF => self.integer_to_float(a, alu == SToF, to),
            FToU | FToS if to == 64 => {
                let words = self.float_to_wide(a, alu == FToS);
                return self.define_words(value, &words);
            }
            FToU if starts_uniform_division(self.function, &self.analysis, value) => {
                emit!(self, VReadfirstlaneB32, self.float_to_integer(a, false, to))
            }
            FToU | FToS => self.float_to_integer(a, alu == FToS, to),
            FConvert | FConvertTowardZero | FConvertToNearest if to > from => self.widen(a, to),
            FConvert | FConvertTowardZero | FConvertToNearest if to == from => {
                return self.alias(value, a, 0);
            }
            FConvert | FConvertTowardZero | FConvertToNearest => self.narrow_float(alu, a, to),
            PackHalfTowardZero => self.pack_truncated(a, b),
            PackUnorm16 => emit!(self, VCvtPkNormU16F32, self.float(a), self.float(b)),
            PackSnorm16 => emit!(self, VCvtPkNormI16F32, self.float(a), self.float(b)),
            PackUint16 => emit!(self, VCvtPkU16U32, a, b),
            _ => emit!(self, VCvtPkI16I32, a, b),
        };
        self.define(value, result);
    }

    fn pack(&mut self, low: Value, high: Value, bits: u8) -> Operand {
        let rounded = [low, high].map(|half| {
            let [wide, ..] = self.function.match_alu(half, Alu::FConvertTowardZero)?;
            (self.function[wide].ty.bits == 32).then_some(wide)
        });
        match rounded {
            [Some(low), Some(high)] => {
                emit!(self, VCvtPkRtzF16F32, self.float(low), self.float(high))
            }
            _ if bits == 16 => self.pack_halves(low, high),
            _ => self.pack_word(&[self.word(low, 0), self.word(high, 0)], bits),
        }
    }

    /// The word and the byte of it that an unsigned value is.
    fn as_byte(&self, value: Value) -> Option<(Operand, u32)> {
        let (word, offset) = match self.as_field(value) {
            Some(field) if field.bits == 8 && !field.signed => (field.word, field.offset),
            _ if self.function[value].ty.bits == 8 => self.origin_of(value),
            _ => return None,
        };
        (offset % 8 == 0).then_some((word, offset / 8))
    }

    fn integer_to_float(&mut self, integer: Value, signed: bool, to: u8) -> Operand {
        let from = self.function[integer].ty.bits;
        let single = match (
            from,
            to,
            self.as_byte(integer).filter(|_| !signed || from > 8),
        ) {
            (64, 64, _) => {
                let [low, high] = self.wide_words(integer);
                let high = emit!(self, if signed { VCvtF64I32 } else { VCvtF64U32 }, high);
                return emit!(self, VFmaF64, high, TWO_TO_32, emit!(self, VCvtF64U32, low));
            }
            (64, ..) => self.wide_to_single(self.wide_words(integer), signed),
            (_, 64, _) => {
                return emit!(
                    self,
                    if signed { VCvtF64I32 } else { VCvtF64U32 },
                    self.extended(integer, signed)
                );
            }
            (16, 16, _) if !self.is_gfx7() => {
                return emit!(self, if signed { VCvtF16I16 } else { VCvtF16U16 }, integer);
            }
            (8, 16, _) if !self.is_gfx7() => {
                return emit!(self, VCvtF16I16, self.extended(integer, signed));
            }
            (32, _, None) => emit!(self, if signed { VCvtF32I32 } else { VCvtF32U32 }, integer),
            (.., Some((word, byte))) => {
                let opcodes = [VCvtF32Ubyte0, VCvtF32Ubyte1, VCvtF32Ubyte2, VCvtF32Ubyte3];
                emit!(self, opcodes[byte as usize], word)
            }
            _ => emit!(
                self,
                if signed { VCvtF32I32 } else { VCvtF32U32 },
                self.extended(integer, signed)
            ),
        };
        // Whatever a half can hold, a single holds exactly.
        if to == 16 {
            emit!(self, VCvtF16F32, single)
        } else {
            single
        }
    }

    /// Converts the top 32 significant bits, with one more to say whether any below are set.
    fn wide_to_single(&mut self, words: [Operand; 2], signed: bool) -> Operand {
        let magnitude = if signed {
            self.wide_magnitude(words)
        } else {
            words
        };
        let shift = emit!(self, VMinU32, 32, emit!(self, VClzI32U32, magnitude[1]));
        let [rest, top] = self.wide_shift(Alu::Shl, magnitude, shift);
        let sticky = emit!(self, VOrB32, top, emit!(self, VMinU32, 1, rest));
        let result = emit!(
            self,
            VLdexpF32,
            emit!(self, VCvtF32U32, sticky),
            emit!(self, VSubNcU32, 32, shift)
        );
        if signed {
            emit!(self, VAndOrB32, words[1], SIGN, result)
        } else {
            result
        }
    }

    fn float_to_integer(&mut self, float: Value, signed: bool, to: u8) -> Operand {
        let choose = |when_signed, when_not| if signed { when_signed } else { when_not };
        match (
            self.function[float].ty.bits,
            self.fusible(float, Alu::FFloor),
        ) {
            (64, _) => emit!(self, choose(VCvtI32F64, VCvtU32F64), self.float(float)),
            (16, _) if to <= 16 => emit!(self, choose(VCvtI16F16, VCvtU16F16), self.float(float)),
            (16, _) => emit!(self, choose(VCvtI32F32, VCvtU32F32), self.widen(float, 32)),
            (_, Some([unrounded, ..])) if signed => {
                emit!(self, VCvtFloorI32F32, self.float(unrounded))
            }
            _ => emit!(self, choose(VCvtI32F32, VCvtU32F32), self.float(float)),
        }
    }

    fn float_to_wide(&mut self, float: Value, signed: bool) -> [Operand; 2] {
        let double = match self.function[float].ty.bits {
            64 => self.float(float),
            _ => self.widen(float, 64).into(),
        };
        let whole = emit!(self, VTruncF64, double);
        let high = emit!(
            self,
            VFloorF64,
            emit!(self, VMulF64, whole, TWO_TO_32.recip())
        );
        let low = emit!(self, VFmaF64, high, -TWO_TO_32, whole);
        [
            emit!(self, VCvtU32F64, low),
            emit!(self, if signed { VCvtI32F64 } else { VCvtU32F64 }, high),
        ]
    }

    fn widen(&mut self, float: Value, to: u8) -> Operand {
        if self.function[float].ty.bits == 32 {
            return emit!(self, VCvtF64F32, self.float(float));
        }
        let single = emit!(self, VCvtF32F16, self.float(float));
        if to == 64 {
            emit!(self, VCvtF64F32, single)
        } else {
            single
        }
    }

    pub(super) fn narrow_float(&mut self, alu: Alu, float: Value, to: u8) -> Operand {
        let controls = &self.function.info.float_controls;
        let mode_truncates = if to == 16 {
            narrow_rounds_toward_zero(controls)
        } else {
            controls.single.round_toward_zero
        };
        let truncates = alu == Alu::FConvertTowardZero
            || alu == Alu::FConvert
                && controls
                    .of(self.function[self.current].ty)
                    .round_toward_zero;
        let mut source = self.float(float);
        if self.function[float].ty.bits == 64 && (to == 16 || truncates && !mode_truncates) {
            let (truncated, is_inexact) = self.truncate_double(source);
            if to == 32 {
                return truncated;
            }
            // Rounding to odd first makes the second rounding right.
            source = emit!(
                self,
                VOrB32,
                truncated,
                emit!(self, VCndmaskB32, 0, 1, is_inexact)
            )
            .into();
        }
        let opcode = if to == 16 { VCvtF16F32 } else { VCvtF32F64 };
        match (truncates, mode_truncates) {
            (true, false) => emit!(self, VCvtPkRtzF16F32, source, 0),
            (false, true) => {
                const ROUND_FIELDS: u8 = 0xf;
                let source = match source.place {
                    Place::Value(value) => Source {
                        place: Place::Operand(self.vector(value)),
                        ..source
                    },
                    _ => source,
                };
                self.leave();
                self.set_rounding(0);
                let result = emit!(self, opcode, source);
                self.pin_last();
                self.set_rounding(float_mode(controls) & ROUND_FIELDS);
                self.enter();
                result
            }
            _ => match self.fused_mix(float) {
                Some(mix) => self.narrow_mix(VFmaMixloF16, mix, Operand::Undefined),
                None => emit!(self, opcode, source),
            },
        }
    }

    fn set_rounding(&mut self, fields: u8) {
        /// The `s_setreg` immediate for the low four bits of `MODE`.
        const ROUNDING: u16 = 3 << 11 | 1;
        match self.has(SRoundMode) {
            true => self.push_immediate(SRoundMode, &[], fields.into()),
            false => self.push_immediate(
                SSetregImm32B32,
                &[Operand::Literal(fields.into())],
                ROUNDING,
            ),
        }
    }

    /// A double rounded toward zero as a single, and whether that changed it.
    fn truncate_double(&mut self, double: Source) -> (Operand, Operand) {
        let rounded = emit!(self, VCvtF32F64, double);
        let back = emit!(self, VCvtF64F32, rounded);
        let went_up = emit!(
            self,
            VCmpGtF64,
            Source::from(back).absolute(),
            double.absolute()
        );
        (
            emit!(self, VSubrevCoCiU32, 0, rounded, went_up),
            emit!(self, VCmpLgF64, back, double),
        )
    }
}
