//! Decides which loops to unroll, by running their counters.
//!
//! The count is only a forecast: the rebuild peels that many iterations, and keeps the loop after
//! them if it can still be reached.

use smallvec::SmallVec;

use super::Rebuild;
use crate::build::fold;
use crate::ir::{Op, Value};

/// A number of iterations, and of instructions in all of them.
struct Allowance {
    iterations: usize,
    instructions: usize,
}

const ORDINARY: Allowance = Allowance {
    iterations: 32,
    instructions: 900,
};
/// For a loop that indexes a local array, which can then live in registers.
const FREEING_AN_ARRAY: Allowance = Allowance {
    iterations: 64,
    instructions: 6000,
};
const REQUESTED: Allowance = Allowance {
    iterations: 256,
    instructions: 30_000,
};
/// What unrolling may add to a function in all.
const FUNCTION_BUDGET: usize = 200_000;
/// How many instructions one test or step of a counter may take.
const EVALUATION_STEPS: u32 = 48;

/// The `LoopPhi`s that are constant in an iteration.
type Counters = SmallVec<[(Value, u64); 4]>;

/// A condition, and the truth at which it leaves the loop.
type ExitTest = (Value, bool);

impl Rebuild<'_> {
    /// The old function must be closed.
    pub(super) fn unrolling(mut self) -> Self {
        self.unroll_budget = FUNCTION_BUDGET;
        self
    }

    /// How often the loop's head is reached, if that is known and unrolling pays; else zero.
    pub(super) fn iterations_to_peel(&mut self, label: Value, hint: Option<bool>) -> usize {
        if self.unroll_budget == 0 || hint == Some(false) {
            return 0;
        }
        let (size, indexes_array) = self.survey(label);
        let allowance = match hint {
            Some(true) => REQUESTED,
            _ if indexes_array => FREEING_AN_ARRAY,
            _ => ORDINARY,
        };
        let affordable = allowance.instructions.min(self.unroll_budget) / size;
        let Some(repeats) = self.count(label, allowance.iterations.min(affordable).max(1)) else {
            return 0;
        };
        self.unroll_budget = self.unroll_budget.saturating_sub(repeats * size);
        repeats + 1
    }

    fn survey(&self, label: Value) -> (usize, bool) {
        let (mut size, mut indexes_array) = (1, false);
        for value in (label.0 + 1..self.old.end_of(label).0).map(Value) {
            match self.old[value].op {
                Op::Constant | Op::Undef | Op::Tuple | Op::Extract(_) | Op::Phi | Op::LoopPhi => {}
                Op::Else { .. } | Op::End { .. } | Op::Exit { .. } | Op::Block { .. } => {}
                Op::LoadLocal { .. } | Op::StoreLocal { .. } => {
                    let index = self.old.argument(value, 0);
                    indexes_array |= index > label && self.old.constant(index).is_none();
                    size += 1;
                }
                _ => size += 1,
            }
        }
        (size, indexes_array)
    }

    /// How often the loop repeats, if it is at most `most` times.
    fn count(&mut self, label: Value, most: usize) -> Option<usize> {
        let old = self.old;
        let tests = self.exit_tests(label);
        let mut counters = Counters::new();
        for phi in old.phis(label) {
            let initial = self.argument(phi, 0);
            counters.extend(self.builder.constant_of(initial).map(|bits| (phi, bits)));
        }
        for repeats in 0..=most {
            let mut evaluate =
                |value| self.evaluate(value, label, &counters, &mut { EVALUATION_STEPS });
            let mut is_decided = false;
            for &(condition, leaves) in &tests {
                match evaluate(condition) {
                    Some(truth) if (truth != 0) == leaves => return Some(repeats),
                    known => is_decided |= known.is_some(),
                }
            }
            if !is_decided {
                break;
            }
            let step = |&(phi, _): &(Value, u64)| Some((phi, evaluate(old.argument(phi, 1))?));
            counters = counters.iter().filter_map(step).collect();
        }
        None
    }

    /// The `if`s of the loop, outside other `if`s and loops, with an arm that leaves it.
    fn exit_tests(&self, label: Value) -> SmallVec<[ExitTest; 4]> {
        let leaves =
            |closing| matches!(self.terminator(closing), Op::Exit { label: to, .. } if to <= label);
        let mut tests = SmallVec::new();
        let mut value = label.next();
        while value < self.old.end_of(label) {
            match self.old[value].op {
                Op::If { otherwise, end } => {
                    let condition = self.old.argument(value, 0);
                    if leaves(otherwise) {
                        tests.push((condition, true));
                        value = otherwise;
                    } else {
                        tests.extend(leaves(end).then_some((condition, false)));
                        value = end;
                    }
                }
                Op::Loop { end, .. } => value = end,
                _ => {}
            }
            value = value.next();
        }
        tests
    }

    fn evaluate(
        &mut self,
        value: Value,
        label: Value,
        counters: &Counters,
        steps: &mut u32,
    ) -> Option<u64> {
        let old = self.old;
        if value.is_none() {
            return Some(0);
        }
        if value < label || old[value].op.floats() {
            let copy = self.copy_of(value);
            return self.builder.constant_of(copy);
        }
        *steps = steps.checked_sub(1)?;
        if let Some((alu, [x, y, z])) = old[value].alu() {
            let mut argument = |value| self.evaluate(value, label, counters, steps);
            let arguments = [argument(x)?, argument(y)?, argument(z)?];
            let controls = &self.builder.function.info.float_controls;
            return fold(alu, old[value].ty, old[x].ty, arguments, controls);
        }
        match (old[value].op, old.arguments(value)) {
            (Op::LoopPhi, _) => Some(counters.iter().find(|counter| counter.0 == value)?.1),
            (Op::Phi, [first, rest @ ..]) => {
                let bits = self.evaluate(*first, label, counters, steps)?;
                let mut agrees =
                    |&other| self.evaluate(other, label, counters, steps) == Some(bits);
                rest.iter().all(&mut agrees).then_some(bits)
            }
            _ => None,
        }
    }
}
