//! Conversions.

use super::{Builder, Node, distribute_over_choice};
use crate::ir::Alu::*;
use crate::ir::{Flags, Type, Value};

pub fn resize(b: &mut Builder, node: Node) -> Option<Value> {
    let Node { alu, ty, x, y, .. } = node;
    if b.ty(x) == ty {
        return Some(x);
    }
    if alu == Pack && b.constant_of(y) == Some(0) {
        return Some(b.convert(ZeroExtend, ty, x));
    }
    let (first, [p, q, _]) = b.function[x].alu()?;
    let inner = b.ty(p);
    match (first, alu) {
        (Pack, High) => Some(q),
        (Pack, Truncate) => Some(b.convert(Truncate, ty, p)),
        (Truncate, Pack) if inner == ty && b.defined_by(y, High)?[0] == p => Some(p),
        (Truncate, Truncate) | (SignExtend, SignExtend) => Some(b.convert(alu, ty, p)),
        (ZeroExtend, ZeroExtend | SignExtend) => Some(b.convert(ZeroExtend, ty, p)),
        (ZeroExtend | SignExtend, Truncate) => Some(b.resize(ty, p, first == SignExtend)),
        (ZeroExtend, High) => Some(b.constant(ty, 0)),
        (Truncate, ZeroExtend) if inner == ty => Some(b.with_constant(And, p, b.ty(x).mask())),
        (High, ZeroExtend) if inner == ty => Some(b.with_constant(UShr, p, u64::from(ty.bits / 2))),
        (Truncate, SignExtend) if inner == ty && ty == Type::B32 => {
            let (offset, count) = (b.word(0), b.word(u32::from(b.ty(x).bits)));
            Some(b.ternary(SBitField, p, offset, count))
        }
        (UShr | SShr, Truncate) if inner.bits == 2 * ty.bits => {
            (b.constant_of(q)? == u64::from(ty.bits)).then(|| b.unary(High, p))
        }
        _ => distribute_over_choice(b, node),
    }
}

/// Between integers and floats.
pub fn numeric(b: &mut Builder, node: Node) -> Option<Value> {
    let Node { alu, ty, x, .. } = node;
    match (b.function[x].alu()?, alu) {
        ((FTrunc, [inner, ..]), FToU | FToS) | ((FFloor, [inner, ..]), FToU) => {
            Some(b.convert(alu, ty, inner))
        }
        ((FMax, [inner, least, _]), FToU)
            if (ty, b.ty(x)) == (Type::B32, Type::B32) && b.float_of(least) == Some(0.0) =>
        {
            Some(b.convert(alu, ty, inner))
        }
        _ => distribute_over_choice(b, node),
    }
}

/// Drops a choice that only saturates a conversion, as Direct3D's is translated.
pub fn saturation(b: &mut Builder, node: Node) -> Option<Value> {
    let (test, [tested, limit, _]) = b.function[node.x].alu()?;
    let is_then_fixed = b.constant_of(node.y).is_some();
    let (fixed, converted) = match is_then_fixed {
        true => (node.y, node.z),
        false => (node.z, node.y),
    };
    let (fixed, (alu, [source, ..])) = (b.constant_of(fixed)?, b.function[converted].alu()?);
    let (least, most) = match alu {
        FToS => (i32::MIN.into(), i32::MAX.into()),
        FToU => (0.0, u32::MAX.into()),
        _ => return None,
    };
    let clamped = b.defined_by(source, FMax);
    let clamped = clamped.filter(|&[_, bound, _]| b.float_of(bound).is_some_and(|it| it <= least));
    let number = clamped.map_or(source, |[number, ..]| number);
    if (node.ty, b.ty(source), number) != (Type::B32, Type::B32, tested) {
        return None;
    }
    match (test, is_then_fixed) {
        (FEq, false) if limit == tested && fixed == 0 => Some(b.convert(alu, node.ty, number)),
        (FGe, true) if b.float_of(limit)? >= most && fixed as f64 == most => Some(converted),
        _ => None,
    }
}

/// Between floats.
pub fn precision(b: &mut Builder, node: Node) -> Option<Value> {
    let Node { alu, ty, x, .. } = node;
    if b.ty(x) == ty {
        return Some(x);
    }
    // Widening is exact, so narrowing undoes it.
    if let Some([inner, ..]) = b.defined_by(x, FConvert)
        && b.ty(inner) == ty
        && b.ty(x).bits > ty.bits
        && node.free_of(Flags::EXACT)
    {
        return Some(b.unary(FCanonicalize, inner));
    }
    if alu != FConvert && b.ty(x).bits < ty.bits {
        return Some(b.convert(FConvert, ty, x));
    }
    distribute_over_choice(b, node)
}
