//! Forecasts how often a loop repeats, by running its counters.
//!
//! The count is only a forecast: the rebuild peels that many iterations, and keeps the loop after
//! them if it can still be reached.

use std::cell::Cell;

use smallvec::SmallVec;

use crate::build::fold;
use crate::ir::{Alu, Function, Info, Known, Op, Type, Value};

/// How many instructions one test or step of a counter may take.
const EVALUATION_STEPS: u32 = 48;
/// A value whose bounds lie further apart says nothing about a count.
const WIDEST: u64 = 1024;
/// How many `And`s and `Or`s deep a loop's condition is taken apart.
const DEEPEST_CONDITION: u32 = 3;
/// Longer loops are not searched for subscripts.
const LONGEST_SEARCHED: u32 = 4000;
/// With a larger step, a counter might wrap and come back into its array.
const LARGEST_STEP: u64 = 8;

/// The `LoopPhi`s of which something is known in an iteration.
type Counters = SmallVec<[(Value, Known); 4]>;

/// A condition, and the truth at which it leaves the loop.
type ExitTests = SmallVec<[(Value, bool); 4]>;

#[derive(Clone, Copy)]
pub struct Count {
    pub repeats: usize,
    pub limit: Limit,
}

/// What ends a loop after its count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    /// A test that is constant in each iteration.
    Constant,
    /// A test that may leave sooner, as in `for (i = lane; i < 100; i += 64)`.
    Bound,
    /// Nothing, but this counter has then left every array that it indexes.
    Subscript(Value),
}

pub struct Forecaster<'a> {
    pub function: &'a Function,
    pub info: &'a Info,
    /// The outermost loop in question.
    pub root: Value,
    /// What is known by now of a value from before that loop.
    pub known: &'a dyn Fn(Value) -> Known,
}

impl Forecaster<'_> {
    /// `None` unless it is at most `most`.
    pub fn count(&self, label: Value, most: usize) -> Option<Count> {
        self.count_by_tests(label, most)
            .or_else(|| self.count_by_subscripts(label))
    }

    fn count_by_tests(&self, label: Value, most: usize) -> Option<Count> {
        let function = self.function;
        let advance = |phi, edge, counters: &Counters| {
            Some((phi, self.evaluate(function.argument(phi, edge), counters)?))
        };
        let phis = function.phis(label);
        let initial = phis.filter_map(|phi| advance(phi, 0, &Counters::new()));
        let mut counters: Counters = initial.collect();
        if counters.is_empty() {
            return None;
        }
        let mut tests = self.exit_tests(label);
        let mut limit = Limit::Constant;
        for repeats in 0..=most {
            let mut leaves = false;
            tests.retain(|&mut (condition, leaving)| {
                let truth = self.evaluate(condition, &counters).map(Known::constant);
                leaves |= truth == Some(Some(leaving.into()));
                if truth == Some(None) {
                    limit = Limit::Bound;
                }
                truth.is_some()
            });
            if leaves || tests.is_empty() {
                return leaves.then_some(Count { repeats, limit });
            }
            counters = counters
                .iter()
                .filter_map(|&(phi, _)| advance(phi, 1, &counters))
                .collect();
        }
        None
    }

    fn count_by_subscripts(&self, label: Value) -> Option<Count> {
        let function = self.function;
        let end = function.end_of(label);
        if self.info.arrays.is_empty() || end.0 - label.0 > LONGEST_SEARCHED {
            return None;
        }
        function.phis(label).find_map(|phi| {
            let first = self.evaluate(function.argument(phi, 0), &Counters::new())?;
            let [counter, step, _] = function.match_alu(function.argument(phi, 1), Alu::IAdd)?;
            let step = function.constant(step)?;
            let is_counter = counter == phi && function[phi].ty == Type::B32;
            if !is_counter || !(1..=LARGEST_STEP).contains(&step) {
                return None;
            }
            let lengths = (label.0..end.0).map(Value).filter_map(|value| {
                match (function[value].op, function.arguments(value)) {
                    (Op::Subscript { length }, &[index]) if index == phi => Some(length),
                    _ => None,
                }
            });
            let remaining = u64::from(lengths.max()?).checked_sub(first.constant()?)?;
            Some(Count {
                repeats: remaining.div_ceil(step) as usize,
                limit: Limit::Subscript(phi),
            })
        })
    }

    /// From the `if`s of the loop, outside other `if`s and loops, with an arm that leaves it.
    fn exit_tests(&self, label: Value) -> ExitTests {
        let function = self.function;
        let leaves = |closing| match function.terminator(closing) {
            Op::Exit { label: target, .. } => target <= label,
            _ => false,
        };
        let mut tests = ExitTests::new();
        let mut value = label.next();
        while value < function.end_of(label) {
            match function[value].op {
                Op::If { otherwise, end } => {
                    let (condition, then_leaves) = (function.argument(value, 0), leaves(otherwise));
                    if then_leaves || leaves(end) {
                        self.add_tests(condition, then_leaves, DEEPEST_CONDITION, &mut tests);
                    }
                    value = if then_leaves { otherwise } else { end };
                }
                Op::Loop { end, .. } => value = end,
                _ => {}
            }
            value = value.next();
        }
        tests
    }

    /// Adds each part of a condition that is enough to make it `leaving`.
    fn add_tests(&self, condition: Value, leaving: bool, depth: u32, tests: &mut ExitTests) {
        match (self.function[condition].alu(), leaving) {
            (Some((Alu::Not, [inner, ..])), _) => self.add_tests(inner, !leaving, depth, tests),
            (Some((Alu::Or, [x, y, _])), true) | (Some((Alu::And, [x, y, _])), false)
                if depth > 0 =>
            {
                self.add_tests(x, leaving, depth - 1, tests);
                self.add_tests(y, leaving, depth - 1, tests);
            }
            _ => tests.push((condition, leaving)),
        }
    }

    fn evaluate(&self, value: Value, counters: &Counters) -> Option<Known> {
        self.evaluate_within(value, counters, &Cell::new(EVALUATION_STEPS))
    }

    fn evaluate_within(
        &self,
        value: Value,
        counters: &Counters,
        steps: &Cell<u32>,
    ) -> Option<Known> {
        let function = self.function;
        let narrow = |known: Known| (known.most - known.least <= WIDEST).then_some(known);
        if value.is_none() || function[value].op.floats() {
            return Some(Known::exactly(function.constant(value).unwrap_or(0)));
        }
        let is_boolean = function[value].ty == Type::BOOL;
        if value < self.root {
            return narrow((self.known)(value)).filter(|it| !is_boolean || it.constant().is_some());
        }
        steps.set(steps.get().checked_sub(1)?);
        let of = |value| self.evaluate_within(value, counters, steps);
        if let Some((alu, arguments @ [x, y, z])) = function[value].alu() {
            let known = [of(x)?, of(y)?, of(z)?];
            if let [Some(a), Some(b), Some(c)] = known.map(Known::constant) {
                let (ty, controls) = (function[value].ty, &self.info.float_controls);
                return fold(alu, ty, function[x].ty, [a, b, c], controls).map(Known::exactly);
            }
            if matches!(alu, Alu::ULt | Alu::UGe | Alu::SLt | Alu::SGe) {
                let truth = known[0].compare(alu, function[x].ty, known[1]);
                return Some(truth.map_or(function.known(value), |it| Known::exactly(it.into())));
            }
            let of = |argument| Some(known[arguments.iter().position(|&it| it == argument)?]);
            return narrow(function.known_from(value, of)?).filter(|_| !is_boolean);
        }
        match (function[value].op, function.arguments(value)) {
            (Op::LoopPhi, _) => Some(counters.iter().find(|counter| counter.0 == value)?.1),
            (Op::Phi, [first, rest @ ..]) => {
                let bits = of(*first)?.constant()?;
                let agrees = |&other| of(other).and_then(Known::constant) == Some(bits);
                rest.iter().all(agrees).then_some(Known::exactly(bits))
            }
            _ => None,
        }
    }
}
