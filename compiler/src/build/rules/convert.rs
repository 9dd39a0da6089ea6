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
        _ => distribute_over_choice(b, node),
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
