//! Algebraic rules. Each looks at a new operation and at what defines its arguments, and may
//! give a simpler value. A commutative operation has its constant, if any, second.
//!
//! No rule knows how a value is used. That keeps the builder one pass, and float maths invariant.

mod compare;
mod convert;
mod division;
mod float;
mod fold;
mod integer;
mod logic;
mod other;
mod range;
mod select;
mod tables;

pub use fold::fold;
pub(super) use other::simplify_other;
pub use tables::choose;

use super::Builder;
use crate::ir::{Alu, Flags, Op, Type, Value};

/// The operation that is being built.
#[derive(Clone, Copy)]
struct Node {
    alu: Alu,
    ty: Type,
    flags: Flags,
    x: Value,
    y: Value,
    z: Value,
}

#[inline]
pub(super) fn simplify(
    b: &mut Builder,
    alu: Alu,
    ty: Type,
    flags: Flags,
    [x, y, z]: [Value; 3],
) -> Option<Value> {
    use Alu::*;
    let node = Node {
        alu,
        ty,
        flags,
        x,
        y,
        z,
    };
    if b.function[x].op.floats()
        && let Some(folded) = fold_node(b, node)
    {
        return Some(folded);
    }
    match alu {
        FAdd | FSub => float::sum(b, node),
        FMul | FMulLegacy => float::product(b, node),
        FFma | FFmaLegacy => float::fused(b, node),
        FNeg | FAbs => float::sign(b, node),
        FMin | FMax => float::extreme(b, node),
        FSaturate | FRcp | FExp2 | FCanonicalize => float::function(b, node),
        FFloor | FCeil | FTrunc | FRoundEven => float::rounding(b, node),
        Select => select::select(b, node),
        IAdd => integer::sum(b, node),
        ISub => integer::difference(b, node),
        IMul => integer::product(b, node),
        UMin | UMax | SMin | SMax => integer::extreme(b, node),
        UDiv | SDiv | URem | SRem => division::divide(b, node),
        And => logic::and(b, node),
        Or | Xor => logic::or(b, node),
        Not => logic::not(b, node),
        Shl | UShr | SShr => logic::shift(b, node),
        UBitField | SBitField => logic::bit_field(b, node),
        IEq | INe | ULt | UGe | SLt | SGe => compare::integers(b, node),
        FEq | FNe | FLt | FGe => compare::floats(b, node),
        ZeroExtend | SignExtend | Truncate | High | Pack => convert::resize(b, node),
        UToF | SToF | FToU | FToS => convert::numeric(b, node),
        FConvert | FConvertTowardZero | FConvertToNearest => convert::precision(b, node),
        _ => None,
    }
}

/// Evaluates an operation on constants. An undefined argument counts as zero.
fn fold_node(b: &mut Builder, node: Node) -> Option<Value> {
    let bits = |value| match b.function[value].op {
        Op::Undef | Op::Nop => Some(0),
        _ => b.constant_of(value),
    };
    if node.ty.count != 1 {
        return None;
    }
    let arguments = [bits(node.x)?, bits(node.y)?, bits(node.z)?];
    let controls = &b.function.info.float_controls;
    let folded = fold(node.alu, node.ty, b.ty(node.x), arguments, controls)?;
    Some(b.constant(node.ty, folded))
}

impl Node {
    /// Builds another operation of this one's type and flags.
    fn with(self, b: &mut Builder, alu: Alu, arguments: &[Value]) -> Value {
        let flags = if alu.heeds_float_flags() {
            self.flags
        } else {
            Flags::empty()
        };
        b.emit_with(Op::Alu(alu), self.ty, flags, arguments)
    }

    /// Whether none of these promises was asked for.
    fn free_of(self, promises: Flags) -> bool {
        !self.flags.intersects(promises)
    }
}

impl Builder {
    #[inline]
    fn defined_by(&self, value: Value, alu: Alu) -> Option<[Value; 3]> {
        self.function.match_alu(value, alu)
    }

    /// `(x, c)` where `value` is `x alu c`.
    #[inline]
    fn defined_with_constant(&self, value: Value, alu: Alu) -> Option<(Value, u64)> {
        let [x, y, _] = self.defined_by(value, alu)?;
        Some((x, self.constant_of(y)?))
    }

    /// `(condition, a, b)` where `value` selects between two constants.
    pub fn choice_of_constants(&self, value: Value) -> Option<[Value; 3]> {
        let choice @ [_, then, otherwise] = self.defined_by(value, Alu::Select)?;
        self.constant_of(then)?;
        self.constant_of(otherwise)?;
        Some(choice)
    }

    #[inline]
    fn float_of(&self, value: Value) -> Option<f64> {
        Some(self.ty(value).float(self.constant_of(value)?))
    }
}

/// `(c ? k1 : k2) op k3` is `c ? k1 op k3 : k2 op k3`, and those fold.
fn distribute_over_choice(b: &mut Builder, node: Node) -> Option<Value> {
    let [condition, then, otherwise] = b.choice_of_constants(node.x)?;
    let then = fold_node(b, Node { x: then, ..node })?;
    let otherwise = fold_node(
        b,
        Node {
            x: otherwise,
            ..node
        },
    )?;
    Some(b.select(condition, then, otherwise))
}
