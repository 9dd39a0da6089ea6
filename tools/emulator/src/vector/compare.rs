//! The vector comparisons.

use std::cmp::Ordering;

use super::kernel::{Half, Input, Kernel, kernel};
use crate::bits::bit;

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

/// `name` is what follows `cmp_` or `cmpx_`, such as `nlt_f32`.
pub fn find(name: &str) -> Option<Kernel> {
    let (predicate, suffix) = name.split_once('_')?;
    if predicate == "class" {
        return match suffix {
            "f16" => Some(kernel(|a: u16, mask: u16| {
                class(a.into(), mask.into(), 5, 10)
            })),
            "f32" => Some(kernel(|a: u32, mask: u32| class(a.into(), mask, 8, 23))),
            "f64" => Some(kernel(|a: u64, mask: u32| class(a, mask, 11, 52))),
            _ => None,
        };
    }
    let accepted = outcomes(predicate)?;
    Some(match suffix {
        "f16" => compare::<Half>(accepted),
        "f32" => compare::<f32>(accepted),
        "f64" => compare::<f64>(accepted),
        "i16" => compare::<i16>(accepted),
        "i32" => compare::<i32>(accepted),
        "i64" => compare::<i64>(accepted),
        "u16" => compare::<u16>(accepted),
        "u32" => compare::<u32>(accepted),
        "u64" => compare::<u64>(accepted),
        _ => return None,
    })
}

/// The outcomes for which a predicate is true.
pub fn outcomes(predicate: &str) -> Option<u8> {
    Some(match predicate {
        "f" => 0,
        "lt" => LESS,
        "eq" => EQUAL,
        "le" => LESS | EQUAL,
        "gt" => GREATER,
        "lg" | "ne" => LESS | GREATER,
        "ge" => GREATER | EQUAL,
        "o" => LESS | EQUAL | GREATER,
        "u" => UNORDERED,
        "t" | "tru" => u8::MAX,
        _ => !outcomes(predicate.strip_prefix('n')?)?,
    })
}

#[inline]
pub fn holds(accepted: u8, order: Option<Ordering>) -> bool {
    let outcome = match order {
        Some(Ordering::Less) => LESS,
        Some(Ordering::Equal) => EQUAL,
        Some(Ordering::Greater) => GREATER,
        None => UNORDERED,
    };
    accepted & outcome != 0
}

fn compare<T: Input + PartialOrd>(accepted: u8) -> Kernel {
    kernel(move |a: T, b: T| holds(accepted, a.partial_cmp(&b)))
}

/// The mask's bits are: signalling and quiet NaN, then the kinds of number from -inf up to +inf.
/// The value is taken as bits: no mode flushes it, and compilers test single bits with a NaN.
fn class(value: u64, mask: u32, exponent_bits: u32, mantissa_bits: u32) -> bool {
    let mantissa = value & ((1 << mantissa_bits) - 1);
    let highest = (1 << exponent_bits) - 1;
    let magnitude = match (value >> mantissa_bits & highest, mantissa) {
        (0, 0) => 0,
        (0, _) => 1,
        (exponent, _) if exponent < highest => 2,
        (_, 0) => 3,
        _ => return bit(mask, (mantissa >> (mantissa_bits - 1)) as usize),
    };
    let negative = value >> (exponent_bits + mantissa_bits) != 0;
    bit(
        mask,
        if negative {
            5 - magnitude
        } else {
            6 + magnitude
        },
    )
}
