//! Integer sums and products. Constants move outwards, where they merge with each other and
//! become the offsets of loads and stores.

use super::{Builder, Node, distribute_over_choice};
use crate::ir::Alu::*;
use crate::ir::Value;

pub fn sum(b: &mut Builder, node: Node) -> Option<Value> {
    let Node { x, y, .. } = node;
    if let Some(outer) = b.constant_of(y) {
        if outer == 0 {
            return Some(x);
        }
        // (x + c) + d = x + (c + d)
        if let Some((x, inner)) = b.defined_with_constant(x, IAdd) {
            return Some(b.with_constant(IAdd, x, inner.wrapping_add(outer)));
        }
        // (c - x) + d = (c + d) - x
        if let Some([first, x, _]) = b.defined_by(x, ISub)
            && b.constant_of(first).is_some()
        {
            let first = b.iadd(first, y);
            return Some(b.isub(first, x));
        }
        return distribute_over_choice(b, node);
    }
    for (x, y) in [(x, y), (y, x)] {
        // (x + c) + y = (x + y) + c
        if let Some((x, constant)) = b.defined_with_constant(x, IAdd) {
            let inner = b.iadd(x, y);
            return Some(b.with_constant(IAdd, inner, constant));
        }
        if let Some([minuend, subtrahend, _]) = b.defined_by(x, ISub) {
            // (m - y) + y = m
            if subtrahend == y {
                return Some(minuend);
            }
            // (0 - s) + y = y - s
            if b.constant_of(minuend) == Some(0) {
                return Some(b.isub(y, subtrahend));
            }
        }
    }
    None
}

pub fn difference(b: &mut Builder, Node { ty, x, y, .. }: Node) -> Option<Value> {
    if x == y {
        return Some(b.constant(ty, 0));
    }
    if let Some(constant) = b.constant_of(y) {
        return Some(b.with_constant(IAdd, x, constant.wrapping_neg()));
    }
    // (p + q) - q = p
    if let Some([p, q, _]) = b.defined_by(x, IAdd)
        && (p == y || q == y)
    {
        return Some(if q == y { p } else { q });
    }
    // x - (0 - s) = x + s
    let [minuend, subtrahend, _] = b.defined_by(y, ISub)?;
    (b.constant_of(minuend) == Some(0)).then(|| b.iadd(x, subtrahend))
}

pub fn product(b: &mut Builder, node: Node) -> Option<Value> {
    let Node { ty, x, y, .. } = node;
    let factor = b.constant_of(y)?;
    if factor == 0 {
        return Some(y);
    }
    if factor.is_power_of_two() {
        return Some(b.with_constant(Shl, x, u64::from(factor.ilog2())));
    }
    if factor == ty.mask() {
        let zero = b.constant(ty, 0);
        return Some(b.isub(zero, x));
    }
    scale(b, x, factor).or_else(|| distribute_over_choice(b, node))
}

/// `x * factor`, where the factor can join a constant that `x` already has.
pub fn scale(b: &mut Builder, x: Value, factor: u64) -> Option<Value> {
    let (alu, [inner, constant, _]) = b.function[x].alu()?;
    let constant = b.constant_of(constant)?;
    match alu {
        IMul => Some(b.with_constant(IMul, inner, constant.wrapping_mul(factor))),
        Shl => Some(b.with_constant(IMul, inner, factor << constant)),
        IAdd => {
            let scaled = b.with_constant(IMul, inner, factor);
            Some(b.with_constant(IAdd, scaled, constant.wrapping_mul(factor)))
        }
        _ => None,
    }
}

pub fn extreme(b: &mut Builder, node: Node) -> Option<Value> {
    let Node { alu, ty, x, y, .. } = node;
    if x == y {
        return Some(x);
    }
    let limit = b.constant_of(y)?;
    // min(min(x, c), d) = min(x, min(c, d))
    if let Some([x, inner, _]) = b.defined_by(x, alu)
        && b.constant_of(inner).is_some()
    {
        let limit = b.binary(alu, inner, y);
        return Some(b.binary(alu, x, limit));
    }
    let most = b.function.upper_bound(x);
    if matches!(alu, SMin | SMax) && (most | limit) & ty.sign_bit() != 0 {
        return None;
    }
    match alu {
        UMin | SMin if most <= limit => Some(x),
        UMin | SMin if limit == 0 => Some(y),
        UMax | SMax if most <= limit => Some(y),
        UMax | SMax if limit == 0 => Some(x),
        _ => None,
    }
}
