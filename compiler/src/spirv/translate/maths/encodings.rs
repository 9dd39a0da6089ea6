//! Floats that are not IEEE 754's: bfloat16 and two of 8 bits. SPIR-V only converts them and takes
//! their dot products, so they are bits to the IR, and singles for those operations.

use spirv::{Decoration, FPEncoding, Op};

use crate::build::Builder;
use crate::ir::{Alu, Flags, Type, Value};
use crate::spirv::error::{Result, invalid, unsupported};
use crate::spirv::module::{Id, Instruction};
use crate::spirv::translate::Translator;
use crate::spirv::translate::values::{Class, Vector};

/// `OpFDot2MixAcc32VALVE` to `OpFDot4MixAcc32VALVE`, which the `spirv` crate lacks.
const MIXED_DOTS: std::ops::RangeInclusive<u16> = 6916..=6918;

const SINGLE_MANTISSA: u64 = 23;
const SINGLE_BIAS: u64 = 127;
const SINGLE_INFINITY: u64 = 0x7f80_0000;
const SINGLE_QUIET: u64 = 0x0040_0000;
const BYTE_NAN: u64 = 0x7f;
const BYTE_SIGN: u64 = 0x80;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    /// The upper half of a single.
    Brain,
    Byte(ByteFloat),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ByteFloat {
    mantissa: u8,
    bias: u8,
    /// The bits of the largest number. The next are an infinity, unless they are NaN's.
    largest: u8,
}

impl Encoding {
    pub fn of(bits: u32, number: u32) -> Option<Self> {
        let byte = |mantissa, bias, largest| {
            Self::Byte(ByteFloat {
                mantissa,
                bias,
                largest,
            })
        };
        Some(match (bits, FPEncoding::from_u32(number)?) {
            (16, FPEncoding::BFloat16KHR) => Self::Brain,
            (8, FPEncoding::Float8E4M3EXT) => byte(3, 7, 0x7e),
            (8, FPEncoding::Float8E5M2EXT) => byte(2, 15, 0x7b),
            _ => return None,
        })
    }

    fn decode(self, b: &mut Builder, bits: Value) -> Value {
        let word = b.resize(Type::B32, bits, false);
        match self {
            Self::Brain => b.with_constant(Alu::Shl, word, 16),
            Self::Byte(format) => format.decode(b, word),
        }
    }

    fn encode(self, b: &mut Builder, single: Value, rounding: Rounding) -> Value {
        let magnitude = b.with_constant(Alu::And, single, i32::MAX as u64);
        let is_nan = b.with_constant(Alu::UGe, magnitude, SINGLE_INFINITY + 1);
        let (ty, number, nan) = match self {
            Self::Brain => {
                let quiet = b.with_constant(Alu::Or, single, SINGLE_QUIET);
                (
                    Type::B16,
                    rounding.shift(b, single, 16),
                    b.with_constant(Alu::UShr, quiet, 16),
                )
            }
            Self::Byte(format) => {
                let (number, top) = (
                    format.encode(b, magnitude, rounding),
                    b.with_constant(Alu::UShr, single, 24),
                );
                let sign = b.with_constant(Alu::And, top, BYTE_SIGN);
                (Type::B8, b.or(number, sign), b.word(BYTE_NAN as u32))
            }
        };
        let word = b.select(is_nan, nan, number);
        b.resize(ty, word, false)
    }
}

#[derive(Clone, Copy, Default)]
struct Rounding {
    toward_zero: bool,
    saturates: bool,
}

impl Rounding {
    /// Drops the low bits of a word. Ties go to even.
    fn shift(self, b: &mut Builder, mut word: Value, count: u64) -> Value {
        if !self.toward_zero {
            let is_odd = b.bit_field(word, count as u32, 1);
            word = b.iadd(word, is_odd);
            word = b.with_constant(Alu::IAdd, word, (1 << (count - 1)) - 1);
        }
        b.with_constant(Alu::UShr, word, count)
    }
}

impl ByteFloat {
    /// What a denormal's bits count.
    fn step(self) -> f64 {
        (1.0 - f64::from(self.bias + self.mantissa)).exp2()
    }

    /// How many more bits a single's mantissa has, and how much greater its exponent field is.
    fn widening(self) -> (u64, u64) {
        (
            SINGLE_MANTISSA - u64::from(self.mantissa),
            SINGLE_BIAS - u64::from(self.bias),
        )
    }

    fn decode(self, b: &mut Builder, word: Value) -> Value {
        let (shift, exponent) = self.widening();
        let magnitude = b.with_constant(Alu::And, word, BYTE_SIGN - 1);
        let normal = b.with_constant(Alu::Shl, magnitude, shift);
        let normal = b.with_constant(Alu::IAdd, normal, exponent << SINGLE_MANTISSA);
        let (steps, step) = (
            b.convert(Alu::UToF, Type::B32, magnitude),
            b.float(Type::B32, self.step()),
        );
        let mut single = b.fmul(steps, step);
        let past = u64::from(self.largest) + 1;
        let [infinity, nan] =
            [0, SINGLE_QUIET].map(|bits| b.constant(Type::B32, SINGLE_INFINITY | bits));
        for (from, value) in [
            (1 << self.mantissa, normal),
            (past, infinity),
            (BYTE_NAN.min(past + 1), nan),
        ] {
            let reaches = b.with_constant(Alu::UGe, magnitude, from);
            single = b.select(reaches, value, single);
        }
        let sign = b.with_constant(Alu::And, word, BYTE_SIGN);
        let sign = b.with_constant(Alu::Shl, sign, 24);
        b.or(single, sign)
    }

    fn encode(self, b: &mut Builder, magnitude: Value, rounding: Rounding) -> Value {
        let (shift, exponent) = self.widening();
        let normal = rounding.shift(b, magnitude, shift);
        let normal = b.with_constant(Alu::ISub, normal, exponent << self.mantissa);
        let normal = b.with_constant(
            Alu::UMin,
            normal,
            u64::from(self.largest) + u64::from(!rounding.saturates),
        );
        let scale = b.float(Type::B32, self.step().recip());
        let steps = b.fmul(magnitude, scale);
        let steps = b.unary(
            if rounding.toward_zero {
                Alu::FTrunc
            } else {
                Alu::FRoundEven
            },
            steps,
        );
        let denormal = b.convert(Alu::FToU, Type::B32, steps);
        let is_normal = b.with_constant(Alu::UGe, magnitude, (exponent + 1) << SINGLE_MANTISSA);
        b.select(is_normal, normal, denormal)
    }
}

impl Translator<'_> {
    pub fn encoding_of(&mut self, value: Id) -> Result<Option<Encoding>> {
        let (ty, _) = self.data(value)?;
        Ok(self.types[ty].encoding)
    }

    pub fn result_encoding(&mut self, instruction: Instruction) -> Result<Option<Encoding>> {
        let ty = self.ty(instruction.result_type())?;
        Ok(self.types[ty].encoding)
    }

    /// A float operand of any encoding.
    fn singles(&mut self, id: Id) -> Result<Vector> {
        Ok(match self.encoding_of(id)? {
            Some(encoding) => self
                .vector(id, Class::Any)?
                .map(|x| encoding.decode(&mut self.b, x)),
            None => self
                .vector(id, Class::Float)?
                .map(|x| self.b.convert(Alu::FConvert, Type::B32, x)),
        })
    }

    fn define_singles(&mut self, instruction: Instruction, singles: Vector) -> Result<()> {
        let alu = self.float_conversion(instruction)?;
        let saturation = Decoration::SaturatedToLargestFloat8NormalConversionEXT;
        let rounding = Rounding {
            toward_zero: alu == Alu::FConvertTowardZero,
            saturates: self
                .module
                .decoration(instruction.result(), saturation)
                .is_some(),
        };
        let result = match self.result_encoding(instruction)? {
            Some(encoding) => singles.map(|x| encoding.encode(&mut self.b, x, rounding)),
            None => {
                let ty = self.result_component(instruction, Class::Float)?;
                singles.map(|x| self.b.convert(alu, ty, x))
            }
        };
        self.define(instruction, &result)
    }

    /// A conversion whose operand or result has an encoding.
    pub fn convert_encoded(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        let operand = instruction.argument(0);
        self.b.float_flags = Flags::EXACT | Flags::KEEP_NAN | Flags::KEEP_SIGNED_ZERO;
        let singles = match op {
            Op::ConvertUToF | Op::ConvertSToF => {
                let alu = if op == Op::ConvertUToF {
                    Alu::UToF
                } else {
                    Alu::SToF
                };
                self.vector(operand, Class::Integer)?
                    .map(|x| self.b.convert(alu, Type::B32, x))
            }
            _ => self.singles(operand)?,
        };
        let alu = match op {
            Op::ConvertFToU => Alu::FToU,
            Op::ConvertFToS => Alu::FToS,
            _ => return self.define_singles(instruction, singles),
        };
        let ty = self.result_component(instruction, Class::Integer)?;
        let result = singles.map(|x| self.b.convert(alu, ty, x));
        self.define(instruction, &result)
    }

    /// `OpDot`, or one of the mixed ones, which add a third operand.
    pub fn encoded_dot(&mut self, instruction: Instruction) -> Result<()> {
        self.set_float_flags(instruction, instruction.argument(0))?;
        let (x, y) = (
            self.singles(instruction.argument(0))?,
            self.singles(instruction.argument(1))?,
        );
        if x.len() != y.len() {
            return invalid!("the operands differ in length");
        }
        let start = self.b.float(Type::B32, -0.0);
        let mut sum = x
            .iter()
            .zip(&*y)
            .fold(start, |sum, (&x, &y)| self.b.ffma(x, y, sum));
        // Direct3D's `dot2add` adds last, as the hardware's dot products do.
        if let Some(&addend) = instruction.rest(4).first() {
            let addend = self.singles(addend)?[0];
            self.b.float_flags |= Flags::EXACT;
            sum = self.b.fadd(sum, addend);
        }
        self.define_singles(instruction, Vector::of(&[sum]))
    }

    /// An instruction whose opcode has no name here.
    pub fn mixed_dot(&mut self, instruction: Instruction) -> Result<()> {
        if !MIXED_DOTS.contains(&self.module.opcode(instruction)) {
            return unsupported!("{instruction}");
        }
        self.encoded_dot(instruction)
    }
}
