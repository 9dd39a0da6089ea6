//! Finds the 16-bit floats that should share a register, so that one packed instruction makes both.
//!
//! Vectors arrive as scalars in order. A walk pairs each operation with a like one soon after it,
//! if their operands already lie two to a register. Conversions and loaded words start the chains.

use raddle_isa::{Chip, Opcode};

use super::analysis::{Analysis, Level};
use crate::ir::{Alu, Function, Op, Type, Value};

/// How far apart the two of a pair may be.
const REACH: u32 = 12;

/// The low half of a pair is the earlier instruction.
#[derive(Default)]
pub struct Pairs {
    /// Empty if the function has no 16-bit arithmetic.
    partners: Vec<Value>,
}

/// A half of a register, which is named by a value and a word of it.
#[derive(Clone, Copy, PartialEq)]
struct Half {
    register: (Value, u8),
    is_high: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Fit {
    Constants,
    /// The low and the high half of one register.
    InOrder,
    /// Some halves of one register.
    Swizzled,
    /// An instruction must pack them, but neither has a better partner.
    Loose,
    Bad,
}

fn is_packable(alu: Alu) -> bool {
    use Alu::*;
    matches!(
        alu,
        FAdd | FSub | FMul | FFma | FMin | FMax | FSaturate | FConvert | Select
    )
}

impl Pairs {
    pub fn of(function: &Function, analysis: &Analysis, chip: Chip) -> Pairs {
        if !analysis.has_halves || !chip.runs(Opcode::VPkAddF16) {
            return Pairs::default();
        }
        let mut pairs = Pairs {
            partners: vec![Value::NONE; function.value_count()],
        };
        let is_free = |pairs: &Pairs, value: Value| {
            function[value].ty == Type::B16
                && analysis.level(value) != Level::Scalar
                && !pairs.contains(value)
        };
        for low in function.values() {
            if !is_free(&pairs, low) {
                continue;
            }
            let last = function.next_value().0.min(low.0 + 1 + REACH);
            let mut like = (low.0 + 1..last)
                .map(Value)
                .take_while(|&high| {
                    function[high].op == function[low].op
                        || matches!(function[high].op, Op::Alu(_) | Op::Extract(_))
                })
                .filter(|&high| function[high].op == function[low].op && is_free(&pairs, high));
            if let Some(high) = like.find(|&high| pairs.suit(function, low, high)) {
                (pairs.partners[low.index()], pairs.partners[high.index()]) = (high, low);
            }
        }
        pairs
    }

    #[inline]
    pub fn partner(&self, value: Value) -> Option<Value> {
        self.partners.get(value.index())?.present()
    }

    #[inline]
    pub fn contains(&self, value: Value) -> bool {
        self.partner(value).is_some()
    }

    /// The low half of the pair whose high half is `value`.
    #[inline]
    pub fn low_of(&self, value: Value) -> Option<Value> {
        self.partner(value).filter(|&low| low < value)
    }

    fn half(&self, function: &Function, value: Value) -> Option<Half> {
        let inner = function.argument(value, 0);
        let (register, is_high) = match (self.partner(value), function[value].op) {
            (Some(partner), _) => ((partner.min(value), 0), partner < value),
            (_, Op::Alu(Alu::Truncate)) => ((inner, 0), false),
            (_, Op::Alu(Alu::High)) => ((inner, 0), true),
            (_, Op::Extract(index)) => ((inner, index / 2), index % 2 == 1),
            _ => return None,
        };
        Some(Half { register, is_high })
    }

    fn fit(&self, function: &Function, a: Value, b: Value) -> Fit {
        match (self.half(function, a), self.half(function, b)) {
            _ if function[a].op.floats() && function[b].op.floats() => Fit::Constants,
            (Some(a), Some(b)) if a.register == b.register && !a.is_high && b.is_high => {
                Fit::InOrder
            }
            (Some(a), Some(b)) if a.register == b.register => Fit::Swizzled,
            _ if a == b => Fit::Swizzled,
            (None, None) => Fit::Loose,
            _ => Fit::Bad,
        }
    }

    fn suit(&self, function: &Function, low: Value, high: Value) -> bool {
        let both = function
            .arguments(low)
            .iter()
            .copied()
            .zip(function.arguments(high).iter().copied());
        // The high half of a pair exists as soon as the low one does.
        let exists = |value: Value| self.low_of(value).unwrap_or(value) < low;
        let is_whole = |(a, b)| matches!(self.fit(function, a, b), Fit::Constants | Fit::InOrder);
        let [a, b] = [low, high].map(|each| function.argument(each, 0));
        match function[low].op {
            Op::Phi => {
                both.clone()
                    .any(|(a, b)| self.fit(function, a, b) == Fit::InOrder)
                    && both.filter(|&pair| !is_whole(pair)).count() <= 1
            }
            Op::LoopPhi => {
                high == low.next()
                    && will_pair(
                        function,
                        function.argument(low, 1),
                        function.argument(high, 1),
                    )
            }
            Op::Alu(Alu::FConvert) => {
                high == low.next()
                    && b < low
                    && [a, b].map(|each| function[each].ty) == [Type::B32; 2]
            }
            Op::Alu(Alu::Select) => {
                a == b && both.skip(1).all(|pair| exists(pair.1) && is_whole(pair))
            }
            Op::Alu(alu) if is_packable(alu) => {
                let mut loose = 0;
                for pair in both {
                    let [a, b] = [pair.0, pair.1].map(|each| {
                        function
                            .match_alu(each, Alu::FNeg)
                            .map_or(each, |[inner, ..]| inner)
                    });
                    match self.fit(function, a, b) {
                        fit if !exists(b) || fit == Fit::Bad => return false,
                        fit => loose += u32::from(fit == Fit::Loose),
                    }
                }
                loose <= u32::from(high == low.next() && alu != Alu::FSaturate)
            }
            _ => false,
        }
    }
}

/// A guess about two values that the walk has yet to reach.
fn will_pair(function: &Function, low: Value, high: Value) -> bool {
    let is_near = low < high && high.0 - low.0 <= REACH;
    match (function[low].op, function[high].op) {
        (Op::Alu(a), Op::Alu(b)) => {
            is_near && (a == b && is_packable(a) || (a, b) == (Alu::Truncate, Alu::High))
        }
        (a, b) => is_near && a == Op::Phi && b == Op::Phi,
    }
}
