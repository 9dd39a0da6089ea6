//! Integer division, which the hardware lacks.

use super::{Builder, Node};
use crate::ir::Alu::*;
use crate::ir::{Flags, Type, Value};

pub fn divide(b: &mut Builder, Node { alu, ty, x, y, .. }: Node) -> Option<Value> {
    let divisor = b.constant_of(y);
    if divisor.is_none() && !b.expands_division {
        return None;
    }
    let signed = matches!(alu, SDiv | SRem);
    if ty.bits < 32 {
        let [x, y] = [x, y].map(|value| b.resize(Type::B32, value, signed));
        let wide = b.binary(alu, x, y);
        return Some(b.resize(ty, wide, signed));
    }
    let wants_remainder = matches!(alu, URem | SRem);
    let may_be_negative = |value| b.function.upper_bound(value) >= ty.sign_bit();
    if divisor == Some(1) {
        return Some(if wants_remainder {
            b.constant(ty, 0)
        } else {
            x
        });
    }
    if signed && (may_be_negative(x) || may_be_negative(y)) {
        return Some(match divisor.map(|divisor| ty.signed(divisor)) {
            Some(divisor @ 2..) if ty == Type::B32 => {
                let quotient = signed_by_constant(b, x, divisor as u32);
                answer(b, quotient, x, y, wants_remainder)
            }
            _ => by_magnitudes(b, x, y, wants_remainder),
        });
    }
    let quotient = match divisor {
        Some(0) => return Some(b.constant(ty, u64::MAX)),
        Some(divisor) if divisor.is_power_of_two() && wants_remainder => {
            return Some(b.with_constant(And, x, divisor - 1));
        }
        Some(divisor) if divisor.is_power_of_two() => {
            b.with_constant(UShr, x, u64::from(divisor.ilog2()))
        }
        Some(divisor) if ty == Type::B32 => unsigned_by_constant(b, x, divisor),
        _ if ty == Type::B32 => return Some(by_reciprocal(b, x, y, wants_remainder)),
        _ => return Some(bit_by_bit(b, x, y, wants_remainder)),
    };
    Some(answer(b, quotient, x, y, wants_remainder))
}

fn answer(b: &mut Builder, quotient: Value, x: Value, y: Value, wants_remainder: bool) -> Value {
    if !wants_remainder {
        return quotient;
    }
    let whole = b.imul(quotient, y);
    b.isub(x, whole)
}

fn by_magnitudes(b: &mut Builder, x: Value, y: Value, wants_remainder: bool) -> Value {
    let (dividend, divisor) = (b.unary(IAbs, x), b.unary(IAbs, y));
    let (alu, signed_like) = if wants_remainder {
        (URem, x)
    } else {
        (UDiv, b.xor(x, y))
    };
    let magnitude = b.binary(alu, dividend, divisor);
    let sign = b.with_constant(SShr, signed_like, u64::from(b.ty(x).bits - 1));
    let flipped = b.xor(magnitude, sign);
    b.isub(flipped, sign)
}

/// The least `(multiplier, shift)` with `x * multiplier >> (32 + shift) == x / divisor` for all
/// `x` up to `most`. The multiplier may need 33 bits.
fn reciprocal(divisor: u64, most: u64) -> (u64, u64) {
    let (divisor, most) = (u128::from(divisor), u128::from(most));
    let mut shift = 0;
    loop {
        let scale = 1u128 << (32 + shift);
        let multiplier = scale.div_ceil(divisor);
        // The excess, summed over the largest dividend, must not reach the next whole number.
        if (multiplier * divisor - scale) * most < scale {
            return (multiplier as u64, shift);
        }
        shift += 1;
    }
}

fn unsigned_by_constant(b: &mut Builder, x: Value, divisor: u64) -> Value {
    let most = b.function.upper_bound(x);
    if most < divisor {
        return b.word(0);
    }
    let (multiplier, shift) = reciprocal(divisor, most);
    let high = b.with_constant(UMulHigh, x, multiplier);
    if multiplier <= Type::B32.mask() {
        return b.with_constant(UShr, high, shift);
    }
    // The 33rd bit adds `x` once more. Halving first keeps the sum in 32 bits.
    let rest = b.isub(x, high);
    let half = b.with_constant(UShr, rest, 1);
    let sum = b.iadd(half, high);
    b.with_constant(UShr, sum, shift - 1)
}

fn signed_by_constant(b: &mut Builder, x: Value, divisor: u32) -> Value {
    let sign = b.with_constant(SShr, x, 31);
    if divisor.is_power_of_two() {
        // Shifting rounds down, so a negative dividend is raised first.
        let bias = b.with_constant(And, sign, u64::from(divisor - 1));
        let raised = b.iadd(x, bias);
        return b.with_constant(SShr, raised, u64::from(divisor.ilog2()));
    }
    let (multiplier, shift) = reciprocal(u64::from(divisor), Type::B32.sign_bit());
    let mut high = b.with_constant(SMulHigh, x, multiplier);
    if multiplier >= Type::B32.sign_bit() {
        high = b.iadd(high, x);
    }
    let rounded_down = b.with_constant(SShr, high, shift);
    b.isub(rounded_down, sign)
}

/// A float estimate of 2³² / y and one Newton step leave the quotient at most two short.
fn by_reciprocal(b: &mut Builder, x: Value, y: Value, wants_remainder: bool) -> Value {
    /// Far enough under 2³² that the estimate is never too high.
    const SCALE: f64 = 4_294_966_784.0;
    let flags = std::mem::replace(&mut b.float_flags, Flags::EXACT);
    let float = b.convert(UToF, Type::B32, y);
    let (inverse, scale) = (b.frcp(float), b.float(Type::B32, SCALE));
    let scaled = b.fmul(inverse, scale);
    b.float_flags = flags;

    let estimate = b.convert(FToU, Type::B32, scaled);
    let negated = b.with_constant(IMul, y, u64::MAX);
    let error = b.imul(negated, estimate);
    let correction = b.binary(UMulHigh, estimate, error);
    let inverse = b.iadd(estimate, correction);

    let mut quotient = b.binary(UMulHigh, x, inverse);
    let mut remainder = answer(b, quotient, x, y, true);
    for _ in 0..2 {
        let is_short = b.uge(remainder, y);
        let more = b.with_constant(IAdd, quotient, 1);
        quotient = b.select(is_short, more, quotient);
        // If the difference wraps, it is the larger of the two.
        let less = b.isub(remainder, y);
        remainder = b.binary(UMin, remainder, less);
    }
    if wants_remainder { remainder } else { quotient }
}

/// Long division. The dividend's bits leave one register at the top as the quotient's enter it.
fn bit_by_bit(b: &mut Builder, x: Value, y: Value, wants_remainder: bool) -> Value {
    let ty = b.ty(x);
    let variables @ [bits, remainder, steps] = [ty, ty, Type::B32].map(|ty| b.declare_here(ty));
    let initial = [x, b.constant(ty, 0), b.word(u32::from(ty.bits))];
    for (variable, value) in variables.into_iter().zip(initial) {
        b.write(variable, value);
    }
    let label = b.begin_loop(&variables, Some(false));
    let [old_bits, old_remainder, old_steps] = variables.map(|variable| b.read(variable));

    let top = b.with_constant(UShr, old_bits, u64::from(ty.bits - 1));
    let doubled = b.with_constant(Shl, old_remainder, 1);
    let partial = b.or(doubled, top);
    let (reaches, overflowed) = (b.uge(partial, y), b.with_constant(SLt, old_remainder, 0));
    let fits = b.or(reaches, overflowed);
    let reduced = b.isub(partial, y);
    let new_remainder = b.select(fits, reduced, partial);
    b.write(remainder, new_remainder);

    let shifted = b.with_constant(Shl, old_bits, 1);
    let with_bit = b.with_constant(Or, shifted, 1);
    let new_bits = b.select(fits, with_bit, shifted);
    b.write(bits, new_bits);

    let new_steps = b.with_constant(ISub, old_steps, 1);
    b.write(steps, new_steps);
    let is_done = b.with_constant(IEq, new_steps, 0);
    b.begin_if(is_done);
    b.exit(label);
    b.end();
    b.end();
    b.read(if wants_remainder { remainder } else { bits })
}
