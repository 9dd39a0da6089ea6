//! Bitwise and boolean operations, shifts and bit fields.

use super::{Builder, Node, distribute_over_choice, integer};
use crate::ir::Alu::*;
use crate::ir::{Alu, Type, Value};

pub fn and(b: &mut Builder, node: Node) -> Option<Value> {
    let Node { ty, x, y, .. } = node;
    let Some(mask) = b.constant_of(y) else {
        return (same_or_opposite(b, node, x, 0).or_else(|| absorb(b, node, Or)))
            .or_else(|| zero_tests(b, node, IEq));
    };
    let possible = b.function.possible_bits(x);
    if possible & !mask == 0 {
        return Some(x);
    }
    if possible & mask == 0 {
        return Some(b.constant(ty, 0));
    }
    let (alu, [inner, second, third]) = b.function[x].alu()?;
    match (alu, b.constant_of(second)) {
        // A field of unknown width may end below the mask.
        (UBitField, _) if b.constant_of(third).is_none() => None,
        (And, Some(first_mask)) => Some(b.with_constant(And, inner, first_mask & mask)),
        // Aligning down leaves an aligned addend as it is.
        (IAdd, Some(addend)) if is_low_mask(!mask & ty.mask()) && addend & !mask == 0 => {
            let aligned = b.and(inner, y);
            Some(b.iadd(aligned, second))
        }
        (Or, Some(set)) if set & mask == 0 => Some(b.and(inner, y)),
        (UShr | SShr | UBitField, Some(offset)) if ty == Type::B32 && is_low_mask(mask) => {
            let count = (mask & possible).ilog2() + 1;
            let offset = offset as u32 % 32;
            (offset + count <= 32).then(|| b.bit_field(inner, offset, count))
        }
        _ => distribute_over_choice(b, node),
    }
}

fn is_low_mask(mask: u64) -> bool {
    mask.wrapping_add(1).is_power_of_two()
}

/// `Or` and `Xor`.
pub fn or(b: &mut Builder, node: Node) -> Option<Value> {
    let Node { alu, ty, x, y, .. } = node;
    let Some(bits) = b.constant_of(y) else {
        if alu == Or {
            return (same_or_opposite(b, node, x, u64::MAX).or_else(|| absorb(b, node, And)))
                .or_else(|| zero_tests(b, node, INe));
        }
        return (x == y).then(|| b.constant(ty, 0));
    };
    if bits == 0 {
        return Some(x);
    }
    if bits == ty.mask() {
        return Some(if alu == Or { y } else { b.not(x) });
    }
    if let Some((x, inner)) = b.defined_with_constant(x, alu) {
        let joined = if alu == Or {
            inner | bits
        } else {
            inner ^ bits
        };
        return Some(b.with_constant(alu, x, joined));
    }
    distribute_over_choice(b, node)
}

/// `x op x` is `same`, and `x op !x` is `opposite`.
fn same_or_opposite(b: &mut Builder, node: Node, same: Value, opposite: u64) -> Option<Value> {
    if node.x == node.y {
        return Some(same);
    }
    let [x, y] = [node.x, node.y].map(|value| b.defined_by(value, Not).map(|[inner, ..]| inner));
    if b.are_opposite(node.x, node.y) {
        return Some(b.constant(node.ty, opposite));
    }
    // !x & !y = !(x | y)
    let dual = if node.alu == And { Or } else { And };
    let inner = b.binary(dual, x?, y?);
    Some(b.not(inner))
}

/// `x == 0 & y == 0` is `(x | y) == 0`, and its opposite likewise.
fn zero_tests(b: &mut Builder, node: Node, test: Alu) -> Option<Value> {
    let ((x, 0), (y, 0)) = (
        b.defined_with_constant(node.x, test)?,
        b.defined_with_constant(node.y, test)?,
    ) else {
        return None;
    };
    ([x, y].map(|value| b.ty(value)) == [Type::B32; 2]).then(|| {
        let either = b.or(x, y);
        b.with_constant(test, either, 0)
    })
}

/// `x & (x | y)` is `x`. Both `x & (x & y)` and `x & (!x | y)` are `x & y`.
fn absorb(b: &mut Builder, node: Node, dual: Alu) -> Option<Value> {
    for (x, y) in [(node.x, node.y), (node.y, node.x)] {
        match b.function[y].alu() {
            Some((alu, [p, q, _])) if p == x || q == x => {
                if alu == dual {
                    return Some(x);
                }
                if alu == node.alu {
                    return Some(y);
                }
            }
            Some((alu, [p, q, _])) if alu == dual => {
                let mut orders = [(p, q), (q, p)].into_iter();
                if let Some((_, rest)) = orders.find(|&(first, _)| b.are_opposite(x, first)) {
                    return Some(b.binary(node.alu, x, rest));
                }
            }
            _ => {}
        }
    }
    None
}

pub fn not(b: &mut Builder, node: Node) -> Option<Value> {
    let (alu, [x, y, _]) = b.function[node.x].alu()?;
    if alu == Not {
        return Some(x);
    }
    let Some(opposite) = opposite_comparison(alu) else {
        return distribute_over_choice(b, node);
    };
    Some(b.binary(opposite, x, y))
}

/// The opposite of a float comparison is unordered, and programs test for NaN that way.
fn opposite_comparison(alu: Alu) -> Option<Alu> {
    Some(match alu {
        IEq => INe,
        INe => IEq,
        ULt => UGe,
        UGe => ULt,
        SLt => SGe,
        SGe => SLt,
        _ => return None,
    })
}

impl Builder {
    /// Whether each value is evidently the `Not` of the other.
    pub(super) fn are_opposite(&self, x: Value, y: Value) -> bool {
        match (self.function[x].alu(), self.function[y].alu()) {
            (Some((Not, [inner, ..])), _) if inner == y => true,
            (_, Some((Not, [inner, ..]))) => inner == x,
            (Some((alu, first)), Some((other, second))) => {
                first == second && opposite_comparison(alu) == Some(other)
            }
            _ => false,
        }
    }
}

pub fn shift(b: &mut Builder, node: Node) -> Option<Value> {
    let Node { alu, ty, x, y, .. } = node;
    let width = u64::from(ty.bits);
    if b.constant_of(x) == Some(0) {
        return Some(x);
    }
    let Some(count) = b.constant_of(y) else {
        // The hardware masks the count itself.
        let (count, mask) = b.defined_with_constant(y, And)?;
        return (!mask & (width - 1) == 0).then(|| b.binary(alu, x, count));
    };
    if count == 0 {
        return Some(x);
    }
    if count >= width {
        return Some(b.with_constant(alu, x, count % width));
    }
    if alu == Shl {
        return shift_left(b, node, count).or_else(|| distribute_over_choice(b, node));
    }
    let most = b.function.upper_bound(x);
    if most >> count == 0 {
        return Some(b.constant(ty, 0));
    }
    if alu == SShr && most < ty.sign_bit() {
        return Some(b.ushr(x, y));
    }
    shift_right(b, node, count).or_else(|| distribute_over_choice(b, node))
}

fn shift_left(b: &mut Builder, Node { ty, x, .. }: Node, count: u64) -> Option<Value> {
    // (x >> c) << c clears the low bits.
    if let Some((x, first)) = b.defined_with_constant(x, UShr)
        && first == count
    {
        return Some(b.with_constant(And, x, ty.mask() << count));
    }
    integer::scale(b, x, 1 << count)
}

fn shift_right(b: &mut Builder, Node { alu, ty, x, .. }: Node, count: u64) -> Option<Value> {
    let width = u64::from(ty.bits);
    let (first_alu, [inner, first, _]) = b.function[x].alu()?;
    let first = b.constant_of(first)?;
    match (first_alu, alu) {
        (UShr, UShr) if first + count < width => Some(b.with_constant(UShr, inner, first + count)),
        (SShr, SShr) => Some(b.with_constant(SShr, inner, (first + count).min(width - 1))),
        (Shl, UShr) if b.function.upper_bound(inner) <= ty.mask() >> first => {
            let direction = if first < count { UShr } else { Shl };
            Some(b.with_constant(direction, inner, first.abs_diff(count)))
        }
        (Shl, _) if ty == Type::B32 && first <= count => {
            let field = if alu == UShr { UBitField } else { SBitField };
            let (offset, length) = (b.word((count - first) as u32), b.word(32 - count as u32));
            Some(b.ternary(field, inner, offset, length))
        }
        (And, UShr) if ty == Type::B32 && is_low_mask(first >> count) => {
            let length = (first >> count).count_ones();
            Some(b.bit_field(inner, count as u32, length))
        }
        _ => None,
    }
}

pub fn bit_field(
    b: &mut Builder,
    Node {
        alu, ty, x, y, z, ..
    }: Node,
) -> Option<Value> {
    let (offset, count) = (b.constant_of(y)? % 32, b.constant_of(z)? % 32);
    if count == 0 {
        return Some(b.constant(ty, 0));
    }
    if offset + count >= 32 {
        let shift = if alu == UBitField { UShr } else { SShr };
        return Some(b.with_constant(shift, x, offset));
    }
    if alu == UBitField && offset == 0 {
        return Some(b.with_constant(And, x, (1 << count) - 1));
    }
    // A field of a shifted word is a field of the word.
    let (x, shifted) = b.defined_with_constant(x, UShr)?;
    (shifted + offset + count <= 32).then(|| {
        let offset = b.word((shifted + offset) as u32);
        b.ternary(alu, x, offset, z)
    })
}
