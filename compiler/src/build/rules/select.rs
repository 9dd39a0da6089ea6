//! Choices between two values.

use super::{Builder, Node, convert};
use crate::ir::Alu::*;
use crate::ir::{Flags, Op, Type, Value};

pub fn select(b: &mut Builder, node: Node) -> Option<Value> {
    let (condition, then, otherwise) = (node.x, node.y, node.z);
    if let Some(truth) = b.constant_of(condition) {
        return Some(if truth != 0 { then } else { otherwise });
    }
    if then == otherwise || b.function[otherwise].op == Op::Undef {
        return Some(then);
    }
    if b.function[then].op == Op::Undef {
        return Some(otherwise);
    }
    if let Some([opposite, ..]) = b.defined_by(condition, Not) {
        return Some(b.select(opposite, otherwise, then));
    }
    if node.ty == Type::BOOL {
        return boolean(b, condition, then, otherwise);
    }
    nested(b, condition, then, otherwise)
        .or_else(|| by_comparison(b, node))
        .or_else(|| convert::saturation(b, node))
}

fn boolean(b: &mut Builder, condition: Value, then: Value, otherwise: Value) -> Option<Value> {
    let known = |value, if_condition| match b.constant_of(value) {
        Some(truth) => Some(truth != 0),
        None if value == condition => Some(if_condition),
        None => b.are_opposite(value, condition).then_some(!if_condition),
    };
    Some(match (known(then, true), known(otherwise, false)) {
        (Some(true), _) => b.or(condition, otherwise),
        (_, Some(false)) => b.and(condition, then),
        (Some(false), _) => {
            let opposite = b.not(condition);
            b.and(opposite, otherwise)
        }
        (_, Some(true)) => {
            let opposite = b.not(condition);
            b.or(opposite, then)
        }
        (None, None) => return None,
    })
}

fn nested(b: &mut Builder, condition: Value, then: Value, otherwise: Value) -> Option<Value> {
    if let Some([inner, p, q]) = b.defined_by(then, Select) {
        if inner == condition {
            return Some(b.select(condition, p, otherwise));
        }
        // c ? (d ? p : o) : o  =  (c & d) ? p : o
        if q == otherwise {
            let both = b.and(condition, inner);
            return Some(b.select(both, p, otherwise));
        }
    }
    let [inner, p, q] = b.defined_by(otherwise, Select)?;
    if inner == condition {
        return Some(b.select(condition, then, q));
    }
    (p == then).then(|| {
        let either = b.or(condition, inner);
        b.select(either, then, q)
    })
}

/// Choosing between the two sides of a comparison is a minimum or a maximum.
fn by_comparison(b: &mut Builder, node: Node) -> Option<Value> {
    let (comparison, [p, q, _]) = b.function[node.x].alu()?;
    let takes_first = match (node.y, node.z) {
        arms if arms == (p, q) => true,
        arms if arms == (q, p) => false,
        _ => return None,
    };
    let strict = Flags::EXACT | Flags::KEEP_NAN | Flags::KEEP_SIGNED_ZERO;
    let is_loose = !b.function[node.x].flags.intersects(strict);
    let (if_first, if_second) = match comparison {
        IEq => return Some(node.z),
        INe => return Some(node.y),
        ULt => (UMin, UMax),
        UGe => (UMax, UMin),
        SLt => (SMin, SMax),
        SGe => (SMax, SMin),
        FLt if is_loose => (FMin, FMax),
        FGe if is_loose => (FMax, FMin),
        _ => return None,
    };
    Some(node.with(b, if takes_first { if_first } else { if_second }, &[p, q]))
}
