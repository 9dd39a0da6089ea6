//! Comparisons.

use super::range::Range;
use super::{Builder, Node, distribute_over_choice};
use crate::ir::Alu::*;
use crate::ir::{Flags, Known, Type, Value};

pub fn integers(b: &mut Builder, node: Node) -> Option<Value> {
    let Node { alu, x, y, .. } = node;
    let ty = b.ty(x);
    if x == y {
        return Some(b.boolean(matches!(alu, IEq | UGe | SGe)));
    }
    if ty == Type::BOOL && matches!(alu, IEq | INe) {
        let differ = b.xor(x, y);
        return Some(if alu == INe { differ } else { b.not(differ) });
    }
    if let Some(constant) = b.constant_of(x) {
        // c < y is y >= c + 1, which puts the constant second.
        let (opposite, highest) = match alu {
            ULt => (UGe, ty.mask()),
            UGe => (ULt, ty.mask()),
            SLt => (SGe, ty.mask() >> 1),
            SGe => (SLt, ty.mask() >> 1),
            _ => return None,
        };
        return Some(if constant == highest {
            b.boolean(matches!(alu, UGe | SGe))
        } else {
            b.with_constant(opposite, y, constant.wrapping_add(1))
        });
    }
    let constant = b.constant_of(y)?;
    by_range(b, node, constant)
        .or_else(|| distribute_over_choice(b, node))
        .or_else(|| equality(b, node, constant))
}

fn by_range(b: &mut Builder, Node { alu, x, .. }: Node, constant: u64) -> Option<Value> {
    let known = b.function.known(x);
    if let Some(truth) = known.compare(alu, b.ty(x), Known::exactly(constant)) {
        return Some(b.boolean(truth));
    }
    match alu {
        ULt if constant == 1 => Some(b.with_constant(IEq, x, 0)),
        UGe if constant == 1 => Some(b.with_constant(INe, x, 0)),
        _ => None,
    }
}

fn equality(b: &mut Builder, Node { alu, x, .. }: Node, constant: u64) -> Option<Value> {
    if !matches!(alu, IEq | INe) {
        return None;
    }
    let (inner, [p, q, _]) = b.function[x].alu()?;
    match (inner, b.constant_of(q)) {
        (IAdd, Some(added)) => Some(b.with_constant(alu, p, constant.wrapping_sub(added))),
        (ISub | Xor, _) if constant == 0 => Some(b.binary(alu, p, q)),
        // Booleans kept as 0 or -1, as in Direct3D's bytecode, become booleans again.
        (And | Or, None) if constant == 0 => {
            let (p, q) = (truth_of_mask(b, p)?, truth_of_mask(b, q)?);
            let truth = b.binary(inner, p, q);
            Some(if alu == INe { truth } else { b.not(truth) })
        }
        _ => None,
    }
}

/// The condition of `condition ? -1 : 0`.
fn truth_of_mask(b: &Builder, value: Value) -> Option<Value> {
    let [condition, then, otherwise] = b.defined_by(value, Select)?;
    let is_mask = b.constant_of(then)? == b.ty(then).mask() && b.constant_of(otherwise)? == 0;
    is_mask.then_some(condition)
}

pub fn floats(b: &mut Builder, node: Node) -> Option<Value> {
    let Node { alu, x, y, .. } = node;
    if x == y && matches!(alu, FLt | FNe) {
        return Some(b.boolean(false));
    }
    if let Some([condition, then, otherwise]) = b.choice_of_constants(y)
        && b.constant_of(x).is_some()
    {
        let [then, otherwise] = [then, otherwise].map(|y| node.with(b, alu, &[x, y]));
        return Some(b.select(condition, then, otherwise));
    }
    if let Some(chosen) = distribute_over_choice(b, node) {
        return Some(chosen);
    }
    // Against zero, the sign does not matter to equality.
    if matches!(alu, FEq | FNe)
        && b.float_of(y) == Some(0.0)
        && let Some((FNeg | FAbs, [x, ..])) = b.function[x].alu()
    {
        return Some(node.with(b, alu, &[x, y]));
    }
    let limit = b.float_of(y).filter(|_| matches!(alu, FLt | FGe))?;
    let range = Range::of(b, x);
    let holds = match (range.most < limit, range.least >= limit) {
        (true, _) => alu == FLt,
        (_, true) => alu == FGe,
        _ => return None,
    };
    // NaN makes either comparison false.
    (!holds || node.free_of(Flags::EXACT | Flags::KEEP_NAN)).then(|| b.boolean(holds))
}
