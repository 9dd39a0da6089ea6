//! Float arithmetic, comparisons and conversions, and the flags that say how freely to round.

use spirv::{Decoration, FPFastMathMode, FPRoundingMode, Op};

use super::elementary;
use crate::build::Builder;
use crate::ir::{Alu, Flags, Type, Value};
use crate::spirv::error::{Result, unsupported};
use crate::spirv::module::{Instruction, Marks};
use crate::spirv::translate::Translator;
use crate::spirv::translate::values::{Class, Meaning};

/// The flags of undecorated instructions, for 16, 32 and 64 bits.
#[derive(Default)]
pub struct FloatDefaults([Flags; 3]);

impl FloatDefaults {
    pub fn of_mut(&mut self, bits: u32) -> &mut Flags {
        &mut self.0[(bits as usize / 32).min(2)]
    }
}

/// What an `FPFastMathMode` mask forbids.
pub fn fast_math(mask: u32) -> Flags {
    let allows = |wanted| {
        let mask = FPFastMathMode::from_bits_retain(mask);
        mask.contains(FPFastMathMode::FAST) || mask.contains(wanted)
    };
    let rounding = FPFastMathMode::ALLOW_CONTRACT
        | FPFastMathMode::ALLOW_REASSOC
        | FPFastMathMode::ALLOW_RECIP;
    let mut flags = Flags::empty();
    flags.set(Flags::EXACT, !allows(rounding));
    flags.set(Flags::KEEP_SIGNED_ZERO, !allows(FPFastMathMode::NSZ));
    flags.set(
        Flags::KEEP_NAN,
        !allows(FPFastMathMode::NOT_NAN | FPFastMathMode::NOT_INF),
    );
    flags
}

/// Rounds to a half's precision, with what would be denormal there flushed to zero.
fn quantize(b: &mut Builder, x: Value) -> Value {
    let ty = b.ty(x);
    b.float_flags |= Flags::EXACT;
    let half = b.convert(Alu::FConvertToNearest, Type::B16, x);
    let rounded = b.convert(Alu::FConvert, ty, half);
    let (magnitude, least) = (b.fabs(x), b.float(ty, half::f16::MIN_POSITIVE.to_f64()));
    let is_tiny = b.flt(magnitude, least);
    let zero = b.with_constant(Alu::And, x, ty.sign_bit());
    b.select(is_tiny, zero, rounded)
}

fn remainder(b: &mut Builder, rounding: Alu, x: Value, y: Value) -> Value {
    let quotient = elementary::divide(b, x, y);
    let whole = b.unary(rounding, quotient);
    let minus_y = b.fneg(y);
    elementary::multiply_add(b, whole, minus_y, x)
}

fn note_products(b: &mut Builder, compared: [Value; 2]) {
    for value in compared {
        let is_product = b.function.match_alu(value, Alu::FMul).is_some();
        if is_product && compared.iter().all(|&it| b.constant_of(it).is_none()) {
            b.function.info.compared_products.push(value);
        }
    }
}

pub fn is_infinite(b: &mut Builder, x: Value) -> Value {
    b.float_flags |= Flags::KEEP_NAN;
    let (magnitude, infinity) = (b.fabs(x), b.float(b.ty(x), f64::INFINITY));
    b.feq(magnitude, infinity)
}

impl Translator<'_> {
    /// Sets the builder's flags for an instruction that works on floats as wide as `operand`.
    #[inline]
    pub fn set_float_flags(&mut self, instruction: Instruction, operand: u32) -> Result<()> {
        let bits = match self.meaning(operand)? {
            Meaning::Data { component, .. } => component.bits,
            _ => 32,
        };
        self.b.float_flags = self.float_flags(instruction, bits);
        Ok(())
    }

    #[inline]
    fn float_flags(&mut self, instruction: Instruction, bits: u8) -> Flags {
        let marks = self.module.marks(instruction.result());
        let mut flags = *self.floats.of_mut(bits.into());
        if marks.contains(Marks::FAST_MATH_MODE) {
            let mask = self
                .module
                .decoration(instruction.result(), Decoration::FPFastMathMode);
            flags = fast_math(mask.unwrap_or(0));
        }
        if marks.contains(Marks::NO_CONTRACTION) {
            flags |= Flags::EXACT;
        }
        flags
    }

    pub fn float_arithmetic(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        self.set_float_flags(instruction, instruction.argument(0))?;
        let ids = instruction.arguments();
        macro_rules! each {
            ($component:expr) => {
                self.componentwise(instruction, ids, Class::Float, $component)
            };
        }
        match op {
            Op::FAdd => each!(|b, [x, y]| b.fadd(x, y)),
            Op::FSub => each!(|b, [x, y]| b.fsub(x, y)),
            Op::FMul => each!(|b, [x, y]| b.fmul(x, y)),
            Op::FNegate => each!(|b, [x]| {
                let x = b.unary(Alu::FCanonicalize, x);
                b.fneg(x)
            }),
            Op::FDiv => each!(|b, [x, y]| elementary::divide(b, x, y)),
            Op::FRem => each!(|b, [x, y]| remainder(b, Alu::FTrunc, x, y)),
            Op::FMod => each!(|b, [x, y]| remainder(b, Alu::FFloor, x, y)),
            Op::FmaKHR => each!(|b, [x, y, z]| {
                b.float_flags |= Flags::EXACT | Flags::FUSED;
                b.ffma(x, y, z)
            }),
            Op::QuantizeToF16 => each!(|b, [x]| quantize(b, x)),
            Op::IsInf => each!(|b, [x]| is_infinite(b, x)),
            _ => each!(|b, [x]| {
                b.float_flags |= Flags::KEEP_NAN;
                let is_number = b.feq(x, x);
                b.not(is_number)
            }),
        }
    }

    pub fn compare_floats(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        // An unordered comparison is the negation of the opposite ordered one.
        let (alu, swapped, negated) = match op {
            Op::FOrdEqual => (Alu::FEq, false, false),
            Op::FOrdNotEqual => (Alu::FNe, false, false),
            Op::FOrdLessThan => (Alu::FLt, false, false),
            Op::FOrdGreaterThan => (Alu::FLt, true, false),
            Op::FOrdLessThanEqual => (Alu::FGe, true, false),
            Op::FOrdGreaterThanEqual => (Alu::FGe, false, false),
            Op::FUnordEqual => (Alu::FNe, false, true),
            Op::FUnordNotEqual => (Alu::FEq, false, true),
            Op::FUnordLessThan => (Alu::FGe, false, true),
            Op::FUnordGreaterThan => (Alu::FGe, true, true),
            Op::FUnordLessThanEqual => (Alu::FLt, true, true),
            _ => (Alu::FLt, false, true),
        };
        self.set_float_flags(instruction, instruction.argument(0))?;
        // Programs find NaNs by comparing, whether or not they asked for them to be kept.
        self.b.float_flags |= Flags::KEEP_NAN;
        self.componentwise(
            instruction,
            instruction.arguments(),
            Class::Float,
            |b, [x, y]| {
                if matches!(alu, Alu::FEq | Alu::FNe) && x != y {
                    note_products(b, [x, y]);
                }
                let truth = if swapped {
                    b.binary(alu, y, x)
                } else {
                    b.binary(alu, x, y)
                };
                if negated { b.not(truth) } else { truth }
            },
        )
    }

    pub fn convert(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        if self
            .encoding_of(instruction.argument(0))?
            .or(self.result_encoding(instruction)?)
            .is_some()
        {
            return self.convert_encoded(op, instruction);
        }
        let (alu, from, to) = match op {
            Op::ConvertFToU => (Alu::FToU, Class::Float, Class::Integer),
            Op::ConvertFToS => (Alu::FToS, Class::Float, Class::Integer),
            Op::ConvertUToF => (Alu::UToF, Class::Integer, Class::Float),
            Op::ConvertSToF => (Alu::SToF, Class::Integer, Class::Float),
            Op::FConvert => (
                self.float_conversion(instruction)?,
                Class::Float,
                Class::Float,
            ),
            _ => {
                let ty = self.result_component(instruction, Class::Integer)?;
                let resize = |b: &mut Builder, [x]: [Value; 1]| b.resize(ty, x, op == Op::SConvert);
                return self.componentwise(
                    instruction,
                    instruction.arguments(),
                    Class::Integer,
                    resize,
                );
            }
        };
        let ty = self.result_component(instruction, to)?;
        self.set_float_flags(instruction, instruction.argument(0))?;
        let of_result = self.float_flags(instruction, ty.bits);
        self.b.float_flags |= of_result;
        self.componentwise(instruction, instruction.arguments(), from, |b, [x]| {
            b.convert(alu, ty, x)
        })
    }

    pub fn float_conversion(&self, instruction: Instruction) -> Result<Alu> {
        let Some(mode) = self
            .module
            .decoration(instruction.result(), Decoration::FPRoundingMode)
        else {
            return Ok(Alu::FConvert);
        };
        match FPRoundingMode::from_u32(mode) {
            Some(FPRoundingMode::RTE) => Ok(Alu::FConvertToNearest),
            Some(FPRoundingMode::RTZ) => Ok(Alu::FConvertTowardZero),
            _ => unsupported!("rounding toward an infinity"),
        }
    }
}
