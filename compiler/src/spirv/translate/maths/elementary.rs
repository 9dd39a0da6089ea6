//! Elementary functions of scalars, from the few that the hardware has.
//!
//! Each is at least as precise as Vulkan asks. The polynomials are minimax fits of relative error.

use std::f64::consts::{FRAC_PI_2, LN_2, LOG2_E, PI, TAU};

use crate::build::Builder;
use crate::ir::{Alu, Flags, Type, Value};

/// `atan(x) / x` in powers of `x²`, for `x` up to 1. Off by 5.1e-6.
const ARCTANGENT: [f64; 6] = [
    1.0,
    -0.333088984,
    0.196182944,
    -0.122514569,
    0.058769733,
    -0.013954889,
];
/// `acos(x) / sqrt(1 - x)`, for `x` from 0 to 1. Off by 6.7e-6.
const ARCCOSINE: [f64; 5] = [
    FRAC_PI_2,
    -0.214240854,
    0.085086017,
    -0.036313841,
    0.008895254,
];
/// `asin(x) / x` in powers of `x²`, for `x` up to a half. Off by 3.8e-5.
const ARCSINE: [f64; 3] = [1.0, 0.165057756, 0.094298689];
/// Beyond this, the hyperbolic tangent rounds to 1.
const TANH_LIMIT: f64 = 10.0;

/// `x * y + z`, fused unless the flags forbid it.
#[inline]
pub fn multiply_add(b: &mut Builder, x: Value, y: Value, z: Value) -> Value {
    if b.float_flags.contains(Flags::EXACT) {
        let product = b.fmul(x, y);
        return b.fadd(product, z);
    }
    b.ffma(x, y, z)
}

/// A constant as wide as `like`.
pub fn number(b: &mut Builder, like: Value, number: f64) -> Value {
    b.float(b.ty(like), number)
}

/// `alu` of `x` and a constant.
pub fn with(b: &mut Builder, alu: Alu, x: Value, constant: f64) -> Value {
    let constant = number(b, x, constant);
    b.binary(alu, x, constant)
}

pub fn subtract_from(b: &mut Builder, constant: f64, x: Value) -> Value {
    let constant = number(b, x, constant);
    b.fsub(constant, x)
}

pub fn clamp(b: &mut Builder, x: Value, low: f64, high: f64) -> Value {
    let raised = with(b, Alu::FMax, x, low);
    with(b, Alu::FMin, raised, high)
}

fn polynomial(b: &mut Builder, x: Value, coefficients: &[f64]) -> Value {
    let mut highest_first = coefficients.iter().rev();
    let highest = number(b, x, highest_first.next().copied().unwrap_or(0.0));
    highest_first.fold(highest, |sum, &coefficient| {
        let coefficient = number(b, x, coefficient);
        b.ffma(sum, x, coefficient)
    })
}

/// `magnitude`, which is not negative, with the sign bit of `sign`.
fn with_sign(b: &mut Builder, magnitude: Value, sign: Value) -> Value {
    let mask = b.constant(b.ty(sign), b.ty(sign).sign_bit());
    b.ternary(Alu::BitSelect, mask, sign, magnitude)
}

/// Runs `function` in single precision if the arguments are halves, whose range is too small for
/// its intermediate values.
pub fn in_single<const N: usize>(
    b: &mut Builder,
    arguments: [Value; N],
    function: impl FnOnce(&mut Builder, [Value; N]) -> Value,
) -> Value {
    if b.ty(arguments[0]) != Type::B16 {
        return function(b, arguments);
    }
    let widened = arguments.map(|x| b.convert(Alu::FConvert, Type::B32, x));
    let result = function(b, widened);
    b.convert(Alu::FConvert, Type::B16, result)
}

pub fn divide(b: &mut Builder, x: Value, y: Value) -> Value {
    if let (Some(dividend), Some(divisor)) = (b.constant_of(x), b.constant_of(y)) {
        let ty = b.ty(x);
        let quotient = ty.float(dividend) / ty.float(divisor);
        let mode = b.function.info.float_controls.of(ty);
        if !mode.flush_denormals && !mode.round_toward_zero {
            return b.float(ty, quotient);
        }
    }
    let reciprocal = b.frcp(y);
    let estimate = b.fmul(x, reciprocal);
    if b.ty(x) != Type::B64 {
        return estimate;
    }
    // Programs choose doubles for their last bits, so one Newton step wins back the product's
    // rounding. It gives NaN for zeros and infinities, where the estimate is already right.
    let flags = b.float_flags;
    b.float_flags |= Flags::EXACT;
    let minus_y = b.fneg(y);
    let residue = b.ffma(minus_y, estimate, x);
    let refined = b.ffma(residue, reciprocal, estimate);
    let is_ordinary = with(b, Alu::FNe, refined, 0.0);
    b.float_flags = flags;
    b.select(is_ordinary, refined, estimate)
}

pub fn exponential(b: &mut Builder, x: Value) -> Value {
    let scaled = with(b, Alu::FMul, x, LOG2_E);
    b.unary(Alu::FExp2, scaled)
}

pub fn logarithm(b: &mut Builder, x: Value) -> Value {
    let binary = b.unary(Alu::FLog2, x);
    with(b, Alu::FMul, binary, LN_2)
}

pub fn power(b: &mut Builder, x: Value, y: Value) -> Value {
    // Programs count on pow(0, 0) being 1, though the logarithm is infinite.
    let multiply = if b.ty(x) == Type::B32 {
        Alu::FMulLegacy
    } else {
        Alu::FMul
    };
    let logarithm = b.unary(Alu::FLog2, x);
    let scaled = b.binary(multiply, logarithm, y);
    b.unary(Alu::FExp2, scaled)
}

/// `alu` is the sine or cosine of turns.
pub fn circular(b: &mut Builder, alu: Alu, x: Value) -> Value {
    let turns = with(b, Alu::FMul, x, 1.0 / TAU);
    b.unary(alu, turns)
}

pub fn tangent(b: &mut Builder, x: Value) -> Value {
    let (sine, cosine) = (
        circular(b, Alu::FSinTurns, x),
        circular(b, Alu::FCosTurns, x),
    );
    divide(b, sine, cosine)
}

fn arccosine_of_magnitude(b: &mut Builder, x: Value) -> Value {
    let magnitude = b.fabs(x);
    let complement = subtract_from(b, 1.0, magnitude);
    let (root, factor) = (
        b.unary(Alu::FSqrt, complement),
        polynomial(b, magnitude, &ARCCOSINE),
    );
    b.fmul(root, factor)
}

pub fn arccosine(b: &mut Builder, x: Value) -> Value {
    let angle = arccosine_of_magnitude(b, x);
    let (is_negative, mirrored) = (with(b, Alu::FLt, x, 0.0), subtract_from(b, PI, angle));
    b.select(is_negative, mirrored, angle)
}

pub fn arcsine(b: &mut Builder, x: Value) -> Value {
    let angle = arccosine_of_magnitude(b, x);
    let large = subtract_from(b, FRAC_PI_2, angle);
    let large = with_sign(b, large, x);
    // Near zero that difference has lost its precision.
    let square = b.fmul(x, x);
    let factor = polynomial(b, square, &ARCSINE);
    let (small, is_small) = (b.fmul(x, factor), with(b, Alu::FLt, square, 0.25));
    b.select(is_small, small, large)
}

/// The angle of a slope from 0 to 1, or with `is_steep` that of its reciprocal.
fn first_quadrant(b: &mut Builder, slope: Value, is_steep: Value) -> Value {
    let square = b.fmul(slope, slope);
    let factor = polynomial(b, square, &ARCTANGENT);
    let angle = b.fmul(slope, factor);
    let mirrored = subtract_from(b, FRAC_PI_2, angle);
    b.select(is_steep, mirrored, angle)
}

pub fn arctangent(b: &mut Builder, x: Value) -> Value {
    let magnitude = b.fabs(x);
    let (is_steep, reciprocal) = (with(b, Alu::FGe, magnitude, 1.0), b.frcp(magnitude));
    let slope = b.select(is_steep, reciprocal, magnitude);
    let angle = first_quadrant(b, slope, is_steep);
    with_sign(b, angle, x)
}

pub fn arctangent_of_ratio(b: &mut Builder, y: Value, x: Value) -> Value {
    let (rise, run) = (b.fabs(y), b.fabs(x));
    let (least, most) = (b.fmin(rise, run), b.fmax(rise, run));
    // At the origin, where the angle is undefined, programs still expect a number.
    let multiply = if b.ty(x) == Type::B32 {
        Alu::FMulLegacy
    } else {
        Alu::FMul
    };
    let reciprocal = b.frcp(most);
    let slope = b.binary(multiply, least, reciprocal);
    // Equal sides have a slope of 1 even if they are too large to have a reciprocal.
    let (is_diagonal, one) = (b.feq(rise, run), number(b, x, 1.0));
    let slope = b.select(is_diagonal, one, slope);
    let is_steep = b.flt(run, rise);
    let angle = first_quadrant(b, slope, is_steep);
    let (is_behind, mirrored) = (with(b, Alu::FLt, x, 0.0), subtract_from(b, PI, angle));
    let angle = b.select(is_behind, mirrored, angle);
    with_sign(b, angle, y)
}

/// `alu` subtracts for the hyperbolic sine, and adds for the cosine.
pub fn hyperbolic(b: &mut Builder, alu: Alu, x: Value) -> Value {
    let minus_x = b.fneg(x);
    let (rising, falling) = (exponential(b, x), exponential(b, minus_x));
    let twice = b.binary(alu, rising, falling);
    with(b, Alu::FMul, twice, 0.5)
}

pub fn hyperbolic_tangent(b: &mut Builder, x: Value) -> Value {
    let limited = clamp(b, x, -TANH_LIMIT, TANH_LIMIT);
    let scaled = with(b, Alu::FMul, limited, 2.0 * LOG2_E);
    let growth = b.unary(Alu::FExp2, scaled);
    let (less, more) = (
        with(b, Alu::FAdd, growth, -1.0),
        with(b, Alu::FAdd, growth, 1.0),
    );
    let tangent = divide(b, less, more);
    if !b
        .float_flags
        .intersects(Flags::KEEP_NAN | Flags::KEEP_SIGNED_ZERO)
    {
        return tangent;
    }
    let is_ordinary = with(b, Alu::FNe, x, 0.0);
    b.select(is_ordinary, tangent, x)
}

/// `log(x + sqrt(x² + addend))`: the inverse hyperbolic cosine for -1.
pub fn area(b: &mut Builder, x: Value, addend: f64) -> Value {
    let addend = number(b, x, addend);
    let square = b.ffma(x, x, addend);
    let root = b.unary(Alu::FSqrt, square);
    let sum = b.fadd(x, root);
    logarithm(b, sum)
}

pub fn area_sine(b: &mut Builder, x: Value) -> Value {
    let magnitude = b.fabs(x);
    let area = area(b, magnitude, 1.0);
    with_sign(b, area, x)
}

pub fn area_tangent(b: &mut Builder, x: Value) -> Value {
    let (more, less) = (with(b, Alu::FAdd, x, 1.0), subtract_from(b, 1.0, x));
    let ratio = divide(b, more, less);
    let twice = logarithm(b, ratio);
    with(b, Alu::FMul, twice, 0.5)
}
