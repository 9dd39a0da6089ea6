//! The interval that a float lies in, if it is not NaN.

use super::Builder;
use crate::ir::Alu::*;
use crate::ir::Value;

/// How many instructions deep a question looks.
const REACH: u32 = 4;

/// Its ends are whole numbers or infinite, so that no rounding can carry a result past them.
#[derive(Clone, Copy, PartialEq)]
pub struct Range {
    pub least: f64,
    pub most: f64,
}

const ANY: Range = Range::new(f64::NEG_INFINITY, f64::INFINITY);
const NOT_NEGATIVE: Range = Range::new(0.0, f64::INFINITY);
const UNIT: Range = Range::new(0.0, 1.0);
/// Floats of every width hold each whole number up to this.
const EXACT: f64 = 2048.0;

impl Range {
    const fn new(least: f64, most: f64) -> Range {
        Range { least, most }
    }

    pub fn of(b: &Builder, value: Value) -> Range {
        within(b, value, REACH)
    }

    fn widened(least: f64, most: f64) -> Range {
        let least = if least >= -EXACT {
            least.min(EXACT).floor()
        } else {
            ANY.least
        };
        let most = if most <= EXACT {
            most.max(-EXACT).ceil()
        } else {
            ANY.most
        };
        Range::new(least, most)
    }

    fn negated(self) -> Range {
        Range::new(-self.most, -self.least)
    }

    fn plus(self, other: Range) -> Range {
        Range::widened(self.least + other.least, self.most + other.most)
    }

    fn times(self, other: Range) -> Range {
        if self.least < 0.0 || other.least < 0.0 {
            return ANY;
        }
        Range::widened(self.least * other.least, self.most * other.most)
    }

    fn hull(self, other: Range) -> Range {
        Range::new(self.least.min(other.least), self.most.max(other.most))
    }
}

fn within(b: &Builder, value: Value, reach: u32) -> Range {
    if let Some(number) = b.float_of(value) {
        return Range::widened(number, number);
    }
    let Some((alu, [x, y, z])) = b.function[value].alu().filter(|_| reach > 0) else {
        return ANY;
    };
    let of = |value| within(b, value, reach - 1);
    // Most values are unbounded, and then the other operand need not be looked at.
    let both = |first: Range, second, join: fn(Range, Range) -> Range| {
        if first == ANY {
            ANY
        } else {
            join(first, of(second))
        }
    };
    let product = || {
        if x == y {
            NOT_NEGATIVE
        } else {
            both(of(y), x, Range::times)
        }
    };
    let is_limit = b.float_of(y).is_some_and(|limit| !limit.is_nan());
    match alu {
        FSaturate | FFract => UNIT,
        FAbs | FExp2 | FSqrt | UToF => NOT_NEGATIVE,
        FRcp if of(x).least >= 1.0 => UNIT,
        FNeg => of(x).negated(),
        FMul | FMulLegacy => product(),
        FFma | FFmaLegacy => both(product(), z, Range::plus),
        FAdd => both(of(y), x, Range::plus),
        FSub => both(of(y).negated(), x, Range::plus),
        // A NaN argument gives the other one, which is sure only of a constant.
        FMax if is_limit => Range::new(of(y).least, of(x).most.max(of(y).most)),
        FMin if is_limit => Range::new(of(x).least.min(of(y).least), of(y).most),
        FMin | FMax => both(of(y), x, Range::hull),
        Select => both(of(y), z, Range::hull),
        _ => ANY,
    }
}
