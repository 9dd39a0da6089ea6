//! Float arithmetic. Negations move outwards and into subtractions, and products fuse with the
//! sums that use them.

use smallvec::SmallVec;

use super::range::Range;
use super::{Builder, Node, distribute_over_choice};
use crate::ir::Alu::*;
use crate::ir::{Alu, Flags, Type, Value};

const ROUNDING: Flags = Flags::EXACT;
const ZEROS: Flags = Flags::EXACT.union(Flags::KEEP_SIGNED_ZERO);
const NANS: Flags = Flags::EXACT.union(Flags::KEEP_NAN);
const ANYTHING: Flags = ZEROS.union(NANS);

/// `FAdd` and `FSub`.
pub fn sum(b: &mut Builder, node: Node) -> Option<Value> {
    let Node { alu, ty, x, y, .. } = node;
    let opposite = if alu == FAdd { FSub } else { FAdd };
    if let Some(addend) = b.float_of(y) {
        if addend.is_nan() {
            return Some(b.float(ty, f64::NAN));
        }
        if alu == FSub {
            let negated = b.fneg(y);
            return Some(node.with(b, FAdd, &[x, negated]));
        }
        // Only -0 leaves -0 as it is.
        if addend == 0.0 && (node.free_of(ZEROS) || addend.is_sign_negative()) {
            return Some(b.unary(FCanonicalize, x));
        }
        if let Some(joined) = join_constants(b, node).or_else(|| distribute_over_choice(b, node)) {
            return Some(joined);
        }
    } else if let Some([negated, ..]) = b.defined_by(y, FNeg) {
        return Some(node.with(b, opposite, &[x, negated]));
    } else if alu == FSub && x == y && node.free_of(NANS) {
        return Some(b.constant(ty, 0));
    } else if alu == FSub && b.float_of(x) == Some(0.0) && node.free_of(ZEROS) {
        let y = b.unary(FCanonicalize, y);
        return Some(b.fneg(y));
    }
    if alu == FAdd
        && let Some([negated, ..]) = b.defined_by(x, FNeg)
    {
        return Some(node.with(b, FSub, &[y, negated]));
    }
    factor(b, node)
        .or_else(|| fuse(b, node))
        .or_else(|| extend_chain(b, node))
}

/// `a * s - c * s` is `(a - c) * s`. Fusing would round only one product, and programs count on
/// zero when `a` equals `c`: to find coinciding points after scaling them to pixels, for one.
fn factor(b: &mut Builder, node: Node) -> Option<Value> {
    if node.alu != FSub || !node.free_of(ANYTHING) {
        return None;
    }
    let ((FFma, p, q, false), (FFma, r, s, false)) =
        (loose_product(b, node.x)?, loose_product(b, node.y)?)
    else {
        return None;
    };
    let orders = [[p, q, r, s], [p, q, s, r], [q, p, r, s], [q, p, s, r]];
    let [left, scale, right, _] = orders.into_iter().find(|order| order[1] == order[3])?;
    let difference = node.with(b, FSub, &[left, right]);
    Some(node.with(b, FMul, &[difference, scale]))
}

/// `fma(a, b, c * d) + e` is `fma(a, b, fma(c, d, e))`, so a dot product takes an addend free.
fn extend_chain(b: &mut Builder, node: Node) -> Option<Value> {
    const LONGEST: usize = 3;
    if node.alu != FAdd || !node.free_of(ROUNDING) {
        return None;
    }
    for (mut link, addend) in [(node.x, node.y), (node.y, node.x)] {
        let mut factors: SmallVec<[[Value; 2]; LONGEST]> = SmallVec::new();
        while let Some([p, q, rest]) = b.defined_by(link, FFma)
            && factors.len() < LONGEST
            && b.function[link].flags == node.flags
        {
            factors.push([p, q]);
            link = rest;
        }
        if !factors.is_empty() && loose_product(b, link).is_some() {
            let innermost = node.with(b, FAdd, &[addend, link]);
            let wrap = |sum, &[p, q]: &[Value; 2]| node.with(b, FFma, &[p, q, sum]);
            return Some(factors.iter().rfold(innermost, wrap));
        }
    }
    None
}

fn fuse(b: &mut Builder, node: Node) -> Option<Value> {
    if !node.free_of(ROUNDING) {
        return None;
    }
    let subtracts = node.alu == FSub;
    let (product, addend, negated) = match loose_product(b, node.y) {
        Some(product) => (product, node.x, subtracts),
        None => {
            let product = loose_product(b, node.x)?;
            let addend = if subtracts { b.fneg(node.y) } else { node.y };
            (product, addend, false)
        }
    };
    let (fused, p, mut q, is_negated) = product;
    if negated != is_negated {
        q = b.fneg(q);
    }
    Some(node.with(b, fused, &[p, q, addend]))
}

/// The fused operation, the factors and the sign of a product that may be fused.
fn loose_product(b: &Builder, value: Value) -> Option<(Alu, Value, Value, bool)> {
    let (value, negated) = without_sign(b, value);
    let (alu, [p, q, _]) = b.function[value].alu()?;
    let fused = match alu {
        FMul => FFma,
        FMulLegacy => FFmaLegacy,
        _ => return None,
    };
    (!b.function[value].flags.intersects(ROUNDING)).then_some((fused, p, q, negated))
}

fn without_sign(b: &Builder, value: Value) -> (Value, bool) {
    match b.defined_by(value, FNeg) {
        Some([inner, ..]) => (inner, true),
        None => (value, false),
    }
}

/// `(x op c) op d` is `x op (c op d)`, unless that overflows or vanishes.
fn join_constants(b: &mut Builder, node: Node) -> Option<Value> {
    let [x, first, _] = b.defined_by(node.x, node.alu)?;
    b.constant_of(first)?;
    if (node.flags | b.function[node.x].flags).intersects(ROUNDING) {
        return None;
    }
    // Adding and taking away a large constant is how programs round.
    const LARGEST_ADDEND: f64 = 1024.0;
    if node.alu == FAdd && b.float_of(first)?.abs() >= LARGEST_ADDEND {
        return None;
    }
    let joined = node.with(b, node.alu, &[first, node.y]);
    let is_usable = node.alu == FAdd || is_normal(node.ty, b.constant_of(joined)?);
    is_usable.then(|| node.with(b, node.alu, &[x, joined]))
}

fn is_normal(ty: Type, bits: u64) -> bool {
    let exponent = ty.float_bits(f64::INFINITY);
    bits & exponent != 0 && bits & exponent != exponent
}

/// `FMul` and `FMulLegacy`.
pub fn product(b: &mut Builder, node: Node) -> Option<Value> {
    let Node { alu, ty, x, y, .. } = node;
    let Some(factor) = b.float_of(y) else {
        return match (without_sign(b, x), without_sign(b, y)) {
            ((x, true), (y, true)) => Some(node.with(b, alu, &[x, y])),
            _ => (legacy_product(b, node))
                .or_else(|| masked_product(b, node))
                .or_else(|| signed_product(b, node))
                .or_else(|| switched_product(b, node)),
        };
    };
    if factor == 0.0 && (alu == FMulLegacy || node.free_of(ANYTHING)) {
        return Some(b.constant(ty, 0));
    }
    if factor.is_nan() && alu == FMul {
        return Some(b.float(ty, f64::NAN));
    }
    if alu == FMulLegacy {
        let is_plain = factor.is_finite() && node.free_of(ZEROS);
        return is_plain.then(|| node.with(b, FMul, &[x, y]));
    }
    if factor.abs() == 1.0 {
        let x = b.unary(FCanonicalize, x);
        return Some(if factor < 0.0 { b.fneg(x) } else { x });
    }
    if let Some([x, ..]) = b.defined_by(x, FNeg) {
        let negated = b.fneg(y);
        return Some(node.with(b, FMul, &[x, negated]));
    }
    join_constants(b, node).or_else(|| distribute_over_choice(b, node))
}

/// `(q == 0 ? 0 : p) * (p == 0 ? 0 : q)`, which is how Direct3D 9 is translated.
fn legacy_product(b: &mut Builder, node: Node) -> Option<Value> {
    let (p, q) = zero_guarded_pair(b, node)?;
    let alu = if node.alu == FFma {
        FFmaLegacy
    } else {
        FMulLegacy
    };
    Some(node.with(b, alu, &[p, q, node.z]))
}

fn zero_guarded_pair(b: &Builder, node: Node) -> Option<(Value, Value)> {
    let guarded = |value| {
        let [condition, zero, kept] = b.defined_by(value, Select)?;
        let [tested, against, _] = b.defined_by(condition, FEq)?;
        (b.float_of(zero)? == 0.0 && b.float_of(against)? == 0.0).then_some((kept, tested))
    };
    let ((p, guard_of_p), (q, guard_of_q)) = (guarded(node.x)?, guarded(node.y)?);
    let is_allowed = node.ty == Type::B32 && node.free_of(Flags::KEEP_SIGNED_ZERO);
    (guard_of_p == q && guard_of_q == p && is_allowed).then_some((p, q))
}

/// `(c ? 1 : 0) * (d ? 1 : 0)` is `(c & d) ? 1 : 0`.
fn masked_product(b: &mut Builder, node: Node) -> Option<Value> {
    let [c, one, zero] = b.defined_by(node.x, Select)?;
    let [d, other_one, other_zero] = b.defined_by(node.y, Select)?;
    let are_masks = b.float_of(one)? == 1.0 && b.constant_of(zero)? == 0;
    (are_masks && (one, zero) == (other_one, other_zero)).then(|| {
        let both = b.and(c, d);
        b.select(both, one, zero)
    })
}

/// `x * (c ? 1 : -1)` is `c ? x : -x`.
fn signed_product(b: &mut Builder, node: Node) -> Option<Value> {
    [(node.x, node.y), (node.y, node.x)]
        .into_iter()
        .find_map(|(x, sign)| {
            let [condition, then, otherwise] = b.choice_of_constants(sign)?;
            let is_sign =
                [then, otherwise].map(|it| b.float_of(it).map(f64::abs)) == [Some(1.0); 2];
            (is_sign && node.alu == FMul).then(|| {
                let [then, otherwise] = [then, otherwise].map(|it| node.with(b, FMul, &[x, it]));
                b.select(condition, then, otherwise)
            })
        })
}

/// Programs multiply by `c ? 1 : 0` to turn a term off, often one that is then a NaN. That is
/// undefined, but it works on Mesa 26.1. With Direct3D 9's product it does here too.
fn switched_product(b: &mut Builder, node: Node) -> Option<Value> {
    let is_switch = |value| {
        let choice = b.choice_of_constants(value);
        choice.is_some_and(|[_, then, otherwise]| {
            [then, otherwise]
                .iter()
                .any(|&it| b.float_of(it) == Some(0.0))
        })
    };
    let alu = match node.alu {
        FMul => FMulLegacy,
        FFma => FFmaLegacy,
        _ => return None,
    };
    let is_allowed = node.ty == Type::B32 && node.free_of(ANYTHING);
    (is_allowed && (is_switch(node.x) || is_switch(node.y)))
        .then(|| node.with(b, alu, &[node.x, node.y, node.z]))
}

/// `FFma` and `FFmaLegacy`.
pub fn fused(b: &mut Builder, node: Node) -> Option<Value> {
    let Node { alu, x, y, z, .. } = node;
    let unfused = if alu == FFma { FMul } else { FMulLegacy };
    if node.flags.contains(Flags::UNFUSE) {
        let flags = (node.flags - Flags::UNFUSE) | ROUNDING;
        let product = b.alu_with(unfused, node.ty, flags, [x, y, Value::NONE]);
        return Some(b.alu_with(FAdd, node.ty, flags, [product, z, Value::NONE]));
    }
    if b.float_of(z) == Some(0.0) && node.free_of(ZEROS) {
        return Some(node.with(b, unfused, &[x, y]));
    }
    let is_nan = |value| b.float_of(value).is_some_and(f64::is_nan);
    if is_nan(z) || (alu == FFma && is_nan(y)) {
        return Some(b.float(node.ty, f64::NAN));
    }
    if let Some(scaled) = scale_last(b, node) {
        return Some(scaled);
    }
    let Some(factor) = b.float_of(y) else {
        return legacy_product(b, node).or_else(|| switched_product(b, node));
    };
    let product_vanishes = factor == 0.0 && node.free_of(ANYTHING);
    let product_folds = b.constant_of(x).is_some() && node.free_of(ROUNDING);
    if product_vanishes || product_folds || (factor.abs() == 1.0 && alu == FFma) {
        let product = node.with(b, unfused, &[x, y]);
        return (b.function[product].op.floats() || factor.abs() == 1.0)
            .then(|| node.with(b, FAdd, &[product, z]));
    }
    None
}

/// `a * s * k + c * s * l` is `(a * k + c * l) * s`, where `s` normalises a vector. The dot
/// product with a fixed direction then needs neither that vector nor to wait for its length.
fn scale_last(b: &mut Builder, node: Node) -> Option<Value> {
    let normalised = |b: &Builder, value| match loose_product(b, value)? {
        (FFma, p, s, false) if b.defined_by(s, FRsq).is_some() => Some((p, s)),
        _ => None,
    };
    b.constant_of(node.y)
        .filter(|_| node.alu == FFma && node.free_of(ANYTHING))?;
    let (a, scale) = normalised(b, node.x)?;
    let rest = match (normalised(b, node.z), loose_product(b, node.z)?) {
        (Some((rest, s)), _) if s == scale => rest,
        (None, (FFma, term, l, false)) => {
            let (c, _) = normalised(b, term).filter(|&(_, s)| s == scale)?;
            node.with(b, FMul, &[c, l])
        }
        _ => return None,
    };
    let sum = node.with(b, FFma, &[a, node.y, rest]);
    Some(node.with(b, FMul, &[sum, scale]))
}

/// `FNeg` and `FAbs`.
pub fn sign(b: &mut Builder, node: Node) -> Option<Value> {
    let (inner, [x, ..]) = b.function[node.x].alu()?;
    match (inner, node.alu) {
        (FNeg, FNeg) => Some(x),
        (FNeg | FAbs, FAbs) => Some(b.fabs(x)),
        (FSaturate, FAbs) => Some(node.x),
        _ => distribute_over_choice(b, node),
    }
}

/// `FMin` and `FMax`.
pub fn extreme(b: &mut Builder, node: Node) -> Option<Value> {
    let Node { alu, x, y, .. } = node;
    if x == y {
        return Some(b.unary(FCanonicalize, x));
    }
    let Some(limit) = b.float_of(y) else {
        // max(x, -x) = |x|
        let is_mirror = without_sign(b, x).0 == without_sign(b, y).0;
        return (is_mirror && alu == FMax && node.free_of(ZEROS)).then(|| {
            let x = b.unary(FCanonicalize, x);
            b.fabs(x)
        });
    };
    let range = Range::of(b, x);
    let (always_limit, never_limit) = match alu {
        FMax => (range.most <= limit, range.least >= limit),
        _ => (range.least >= limit, range.most <= limit),
    };
    // Even where signed zeros are kept, either zero is the larger of the two.
    if always_limit {
        return Some(y);
    }
    if never_limit && node.free_of(NANS) {
        return Some(b.unary(FCanonicalize, x));
    }
    // Saturation is free on the instruction before, and a NaN had better be black than white.
    if (alu, limit) == (FMin, 1.0) && range.least >= 0.0 && node.free_of(ANYTHING) {
        return Some(node.with(b, FSaturate, &[x]));
    }
    let (inner, [p, q, _]) = b.function[x].alu()?;
    match (inner, b.float_of(q), alu) {
        (FMax, Some(0.0), FMin) if limit == 1.0 => Some(node.with(b, FSaturate, &[p])),
        // This order turns NaN into 1, where saturation gives 0.
        (FMin, Some(1.0), FMax) if limit == 0.0 && node.free_of(ANYTHING) => {
            Some(node.with(b, FSaturate, &[p]))
        }
        (FSaturate, _, FMin) if limit >= 1.0 => Some(x),
        (FSaturate, _, FMax) if limit <= 0.0 => Some(x),
        (_, Some(_), _) if inner == alu => {
            let limit = node.with(b, alu, &[q, y]);
            Some(node.with(b, alu, &[p, limit]))
        }
        _ => distribute_over_choice(b, node),
    }
}

pub fn function(b: &mut Builder, node: Node) -> Option<Value> {
    let Node { alu, ty, x, .. } = node;
    if alu == FCanonicalize {
        let must_flush = b.function.info.float_controls.of(ty).flush_denormals;
        return (!must_flush || is_canonical(b, x)).then_some(x);
    }
    if alu == FSaturate && Range::of(b, x).most <= 0.0 {
        return Some(b.constant(ty, 0));
    }
    let (inner, [p, q, _]) = b.function[x].alu()?;
    let is_loose = !(node.flags | b.function[x].flags).intersects(ROUNDING);
    match (inner, alu) {
        (FSaturate, FSaturate) => Some(x),
        (FMax, FSaturate) if b.float_of(q)? <= 0.0 => Some(node.with(b, FSaturate, &[p])),
        (FSqrt, FRcp) if is_loose => Some(node.with(b, FRsq, &[p])),
        (FRsq, FRcp) if is_loose => Some(node.with(b, FSqrt, &[p])),
        (FExp2, FRcp) if is_loose => {
            let negated = b.fneg(p);
            Some(node.with(b, FExp2, &[negated]))
        }
        (FRcp, FRcp) | (FLog2, FExp2) if is_loose => Some(b.unary(FCanonicalize, p)),
        (FMul | FMulLegacy, FExp2) if is_loose => small_power(b, node, p, q),
        _ => distribute_over_choice(b, node),
    }
}

/// `exp2(log2(x) * n)`, which is how `pow` arrives, as multiplications.
fn small_power(b: &mut Builder, node: Node, logarithm: Value, exponent: Value) -> Option<Value> {
    let [base, ..] = b.defined_by(logarithm, FLog2)?;
    let exponent = b.float_of(exponent)?;
    if exponent.abs() == 0.5 {
        let root = if exponent > 0.0 { FSqrt } else { FRsq };
        return Some(node.with(b, root, &[base]));
    }
    if ![2.0, 3.0, 4.0, 5.0, 6.0, 8.0].contains(&exponent) {
        return None;
    }
    let exponent = exponent as u32;
    let mut power = base;
    for bit in (0..exponent.ilog2()).rev() {
        power = node.with(b, FMul, &[power, power]);
        if exponent & (1 << bit) != 0 {
            power = node.with(b, FMul, &[power, base]);
        }
    }
    Some(power)
}

/// Rounding a whole number changes nothing.
pub fn rounding(b: &mut Builder, node: Node) -> Option<Value> {
    let (inner, _) = b.function[node.x].alu()?;
    let is_whole = matches!(inner, FFloor | FCeil | FTrunc | FRoundEven | UToF | SToF);
    is_whole.then_some(node.x)
}

/// Whether arithmetic has already flushed `value`'s denormals.
fn is_canonical(b: &Builder, value: Value) -> bool {
    match b.function[without_sign(b, value).0].alu() {
        Some((UToF | SToF | FCanonicalize | FFloor | FCeil | FTrunc | FRoundEven, _)) => true,
        Some((alu, _)) => alu.heeds_float_flags(),
        None => false,
    }
}
