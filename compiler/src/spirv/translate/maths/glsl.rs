//! The GLSL.std.450 instruction set.

use std::f64::consts::PI;

use spirv::GlslStd450Op::{self, *};

use super::elementary::{self as math, in_single, multiply_add, number, with};
use crate::build::Builder;
use crate::ir::vulkan::Position;
use crate::ir::{Alu, Flags, Type, Value};
use crate::spirv::error::{Result, unsupported};
use crate::spirv::module::{Id, Instruction};
use crate::spirv::translate::Translator;
use crate::spirv::translate::stage::interface::Sampling;
use crate::spirv::translate::values::{Class, Scalars, Vector};

pub fn sign(b: &mut Builder, x: Value) -> Value {
    let [zero, one, minus_one] = [0.0, 1.0, -1.0].map(|each| number(b, x, each));
    if b.ty(x) == Type::B32 && !b.float_flags.intersects(Flags::EXACT | Flags::KEEP_NAN) {
        // The legacy product of zero and infinity is zero, and the clamp is one instruction.
        let infinity = number(b, x, f64::INFINITY);
        let huge = b.binary(Alu::FMulLegacy, x, infinity);
        let raised = b.fmax(huge, minus_one);
        return b.fmin(raised, one);
    }
    let (is_positive, is_negative) = (b.flt(zero, x), b.flt(x, zero));
    let not_positive = b.select(is_negative, minus_one, zero);
    b.select(is_positive, one, not_positive)
}

fn mix(b: &mut Builder, x: Value, y: Value, t: Value) -> Value {
    // A weight from `step` picks a side, and the other is often a NaN.
    if let Some([condition, then, otherwise]) = b.choice_of_constants(t)
        && !(b.float_flags).intersects(Flags::EXACT | Flags::KEEP_NAN | Flags::KEEP_SIGNED_ZERO)
        && let [Some(then), Some(otherwise)] = [then, otherwise].map(|weight| {
            let weight = b.ty(t).float(b.constant_of(weight)?);
            [(0.0, x), (1.0, y)].into_iter().find(|end| end.0 == weight)
        })
    {
        let picked = b.select(condition, then.1, otherwise.1);
        return b.unary(Alu::FCanonicalize, picked);
    }
    let [from, to, weight] =
        [x, y, t].map(|each| b.constant_of(each).map(|bits| b.ty(x).float(bits)));
    if b.float_flags.contains(Flags::EXACT) || weight.is_some() {
        let rest = math::subtract_from(b, 1.0, t);
        let start = b.fmul(x, rest);
        return multiply_add(b, y, t, start);
    }
    // One step is enough where the difference of the ends is exact, as both then come out right.
    if let (Some(from), Some(to)) = (from, to)
        && b.ty(x).float(b.ty(x).float_bits(to - from)) == to - from
    {
        let span = number(b, x, to - from);
        return b.ffma(t, span, x);
    }
    let minus_x = b.fneg(x);
    let start = b.ffma(minus_x, t, x);
    b.ffma(y, t, start)
}

fn smooth_step(b: &mut Builder, low: Value, high: Value, x: Value) -> Value {
    let (progress, span) = (b.fsub(x, low), b.fsub(high, low));
    let ratio = math::divide(b, progress, span);
    let t = math::clamp(b, ratio, 0.0, 1.0);
    let [minus_two, three] = [-2.0, 3.0].map(|each| number(b, x, each));
    let (square, slope) = (b.fmul(t, t), b.ffma(t, minus_two, three));
    b.fmul(square, slope)
}

fn clamp(b: &mut Builder, [max, min]: [Alu; 2], [x, low, high]: [Value; 3]) -> Value {
    let raised = b.binary(max, x, low);
    b.binary(min, raised, high)
}

/// What is left of `x` after `whole`, which for an infinity is a zero.
fn fraction(b: &mut Builder, x: Value, whole: Value) -> Value {
    let rest = b.fsub(x, whole);
    if !b
        .float_flags
        .intersects(Flags::KEEP_NAN | Flags::KEEP_SIGNED_ZERO)
    {
        return rest;
    }
    let (is_whole, zero) = (
        b.feq(x, whole),
        b.with_constant(Alu::And, x, b.ty(x).sign_bit()),
    );
    b.select(is_whole, zero, rest)
}

impl Translator<'_> {
    pub fn glsl(&mut self, number: u32, ids: &[Id], instruction: Instruction) -> Result<()> {
        let Some(function) = GlslStd450Op::from_u32(number) else {
            return unsupported!("GLSL.std.450 instruction {number}");
        };
        self.set_float_flags(instruction, instruction.argument(2))?;
        if matches!(function, NMin | NMax | NClamp) {
            self.b.float_flags |= Flags::KEEP_NAN;
        }
        macro_rules! each {
            ($class:ident, $component:expr) => {
                self.componentwise(instruction, ids, Class::$class, $component)
            };
        }
        if let Some((alu, class)) = unary(function) {
            return self.componentwise(instruction, ids, class, |b, [x]| b.unary(alu, x));
        }
        if let Some((alu, class)) = binary(function) {
            return self.componentwise(instruction, ids, class, |b, [x, y]| b.binary(alu, x, y));
        }
        if let Some(evaluate) = elementary(function) {
            return each!(Float, |b, [x]| evaluate(b, x));
        }
        if let Some(evaluate) = wide_elementary(function) {
            return each!(Float, |b, x| in_single(b, x, |b, [x]| evaluate(b, x)));
        }
        match function {
            FClamp | NClamp => each!(Float, |b, all| clamp(b, [Alu::FMax, Alu::FMin], all)),
            UClamp => each!(Integer, |b, all| clamp(b, [Alu::UMax, Alu::UMin], all)),
            SClamp => each!(Integer, |b, all| clamp(b, [Alu::SMax, Alu::SMin], all)),
            SSign => each!(Integer, |b, [x]| {
                let [low, high] = [u64::MAX, 1].map(|bits| b.constant(b.ty(x), bits));
                clamp(b, [Alu::SMax, Alu::SMin], [x, low, high])
            }),
            FMix => each!(Float, |b, [x, y, t]| mix(b, x, y, t)),
            Step => each!(Float, |b, [edge, x]| {
                let [zero, one] = [0.0, 1.0].map(|each| math::number(b, x, each));
                let is_before = b.flt(x, edge);
                b.select(is_before, zero, one)
            }),
            SmoothStep => each!(Float, |b, [low, high, x]| smooth_step(b, low, high, x)),
            Fma => each!(Float, |b, [x, y, z]| b.ffma(x, y, z)),
            Pow => each!(Float, |b, [x, y]| math::power(b, x, y)),
            Atan2 => each!(Float, |b, both| in_single(b, both, |b, [y, x]| {
                math::arctangent_of_ratio(b, y, x)
            })),
            Ldexp => self.with_exponent(Alu::FLdexp, ids, instruction),
            FindILsb => self.count_bits(Alu::FindLsb, ids, instruction),
            FindUMsb => self.count_bits(Alu::UFindMsb, ids, instruction),
            FindSMsb => self.count_bits(Alu::SFindMsb, ids, instruction),
            Modf | ModfStruct | Frexp | FrexpStruct => self.split_float(function, instruction),
            Determinant | MatrixInverse => self.invert(function, instruction),
            Length | Distance | Cross | Normalize | FaceForward | Reflect | Refract => {
                self.geometric(function, ids, instruction)
            }
            InterpolateAtCentroid | InterpolateAtSample | InterpolateAtOffset => {
                let sampling = self.sampling(function, instruction.argument(3))?;
                self.interpolate(instruction, instruction.argument(2), sampling)
            }
            _ => self.packing(function, instruction),
        }
    }

    fn sampling(&mut self, function: GlslStd450Op, operand: Id) -> Result<Sampling> {
        Ok(match function {
            InterpolateAtCentroid => Sampling::At(Position::Centroid, [Value::NONE; 2]),
            InterpolateAtSample => {
                Sampling::At(Position::AtSample, [self.word(operand)?, Value::NONE])
            }
            _ => {
                let offset = self.vector(operand, Class::Float)?.exactly::<2>()?;
                let offset = offset.map(|each| self.b.convert(Alu::FConvert, Type::B32, each));
                Sampling::At(Position::AtOffset, offset)
            }
        })
    }

    /// The functions that have two results: in a structure, or the second through a pointer.
    fn split_float(&mut self, function: GlslStd450Op, instruction: Instruction) -> Result<()> {
        let x = self.vector(instruction.argument(2), Class::Float)?;
        let pointer = match function {
            Modf | Frexp => Some(self.pointer(instruction.argument(3))?),
            _ => None,
        };
        let second_type = match pointer {
            Some(pointer) => pointer.pointee,
            None => {
                let both = self.ty(instruction.result_type())?;
                self.types.part(both, 1)?.0
            }
        };
        let width = Type::scalar(self.types[second_type].component.bits.max(8));
        let b = &mut self.b;
        let (first, second): (Vector, Vector) = if matches!(function, Modf | ModfStruct) {
            let whole = x.map(|x| b.unary(Alu::FTrunc, x));
            (x.zip(whole, |x, whole| fraction(b, x, whole)), whole)
        } else {
            let exponents = x.map(|x| b.unary(Alu::FFrexpExponent, x));
            let exponents = exponents.map(|exponent| b.resize(width, exponent, true));
            (x.map(|x| b.unary(Alu::FFrexpMantissa, x)), exponents)
        };
        let mut scalars = Scalars::from_slice(&first);
        match pointer {
            Some(pointer) => self.write_through(pointer, &[], &second)?,
            None => scalars.extend_from_slice(&second),
        }
        self.define(instruction, &scalars)
    }
}

fn unary(function: GlslStd450Op) -> Option<(Alu, Class)> {
    Some(match function {
        Round | RoundEven => (Alu::FRoundEven, Class::Float),
        Trunc => (Alu::FTrunc, Class::Float),
        Floor => (Alu::FFloor, Class::Float),
        Ceil => (Alu::FCeil, Class::Float),
        Fract => (Alu::FFract, Class::Float),
        Sqrt => (Alu::FSqrt, Class::Float),
        InverseSqrt => (Alu::FRsq, Class::Float),
        Exp2 => (Alu::FExp2, Class::Float),
        Log2 => (Alu::FLog2, Class::Float),
        SAbs => (Alu::IAbs, Class::Integer),
        _ => return None,
    })
}

fn binary(function: GlslStd450Op) -> Option<(Alu, Class)> {
    Some(match function {
        FMin | NMin => (Alu::FMin, Class::Float),
        FMax | NMax => (Alu::FMax, Class::Float),
        UMin => (Alu::UMin, Class::Integer),
        UMax => (Alu::UMax, Class::Integer),
        SMin => (Alu::SMin, Class::Integer),
        SMax => (Alu::SMax, Class::Integer),
        _ => return None,
    })
}

type Function = fn(&mut Builder, Value) -> Value;

fn elementary(function: GlslStd450Op) -> Option<Function> {
    Some(match function {
        FAbs => |b, x| {
            let x = b.unary(Alu::FCanonicalize, x);
            b.fabs(x)
        },
        FSign => sign,
        Radians => |b, x| with(b, Alu::FMul, x, PI / 180.0),
        Degrees => |b, x| with(b, Alu::FMul, x, 180.0 / PI),
        Sin => |b, x| math::circular(b, Alu::FSinTurns, x),
        Cos => |b, x| math::circular(b, Alu::FCosTurns, x),
        Tan => math::tangent,
        Exp => math::exponential,
        Log => math::logarithm,
        _ => return None,
    })
}

/// The functions whose halves are worked out as singles.
fn wide_elementary(function: GlslStd450Op) -> Option<Function> {
    Some(match function {
        Asin => math::arcsine,
        Acos => math::arccosine,
        Atan => math::arctangent,
        Sinh => |b, x| math::hyperbolic(b, Alu::FSub, x),
        Cosh => |b, x| math::hyperbolic(b, Alu::FAdd, x),
        Tanh => math::hyperbolic_tangent,
        Asinh => math::area_sine,
        Acosh => |b, x| math::area(b, x, -1.0),
        Atanh => math::area_tangent,
        _ => return None,
    })
}
