//! Decides which loops to unroll, by running their counters.
//!
//! The count is only a forecast: the rebuild peels that many iterations, and keeps the loop after
//! them if it can still be reached.

use smallvec::SmallVec;

use crate::build::fold;
use crate::ir::{Effect, Element, Function, Info, Op, Space, Value, VulkanOp};

/// A number of iterations, and of instructions in all of them.
#[derive(Clone, Copy)]
struct Allowance {
    iterations: usize,
    instructions: usize,
}

const ORDINARY: Allowance = Allowance {
    iterations: 32,
    instructions: 800,
};
/// A few copies add little code, however long the body.
const BRIEF: Allowance = Allowance {
    iterations: 3,
    instructions: 2400,
};
/// For straight code with loads, which can then all be in flight together.
const OVERLAPPING_LOADS: Allowance = Allowance {
    iterations: 128,
    instructions: 2400,
};
/// The most for a loop that indexes local arrays, which can then live in registers.
const FREEING_ARRAYS: Allowance = Allowance {
    iterations: 64,
    instructions: 4000,
};
const REQUESTED: Allowance = Allowance {
    iterations: 256,
    instructions: 30_000,
};
/// How many more instructions a loop may have for each array element that it chooses among.
const PER_ELEMENT: usize = 24;
/// The assumed count of an inner loop whose bounds come from the outer one.
const GUESSED_ITERATIONS: usize = 4;
/// How many levels of inner loops are forecast. Deeper nests are not unrolled as a whole.
const DEEPEST: u32 = 4;
/// What unrolling may add to a function in all.
pub const FUNCTION_BUDGET: usize = 200_000;
/// How many instructions one test or step of a counter may take.
const EVALUATION_STEPS: u32 = 48;

/// The `LoopPhi`s that are constant in an iteration.
type Counters = SmallVec<[(Value, u64); 4]>;

/// A condition, and the truth at which it leaves the loop.
type ExitTest = (Value, bool);

/// The unrolled form of a loop.
pub struct Unrolled {
    pub repeats: usize,
    pub instructions: usize,
}

/// One iteration of a loop, with its inner loops unrolled.
#[derive(Clone, Copy, Default)]
struct Body {
    size: usize,
    /// How many array elements its variable indices choose among.
    elements: usize,
    branches: usize,
    loads: bool,
}

pub struct Forecaster<'a> {
    pub function: &'a Function,
    pub info: &'a Info,
    /// The outermost loop in question.
    pub root: Value,
    /// The bits of a value from before that loop, if it is constant by now.
    pub constant_of: &'a dyn Fn(Value) -> Option<u64>,
}

/// Whether any loop's count is known before anything has been unrolled.
pub fn has_counted_loop(function: &Function) -> bool {
    function.values().any(|root| {
        let forecaster = Forecaster {
            function,
            info: &function.info,
            root,
            constant_of: &|_| None,
        };
        let most = match function[root].op {
            Op::Loop {
                unroll: Some(true), ..
            } => REQUESTED.iterations,
            Op::Loop { unroll: None, .. } => OVERLAPPING_LOADS.iterations,
            _ => return false,
        };
        forecaster.count(root, most).is_some()
    })
}

impl Forecaster<'_> {
    /// `None` if the root's count is unknown, or unrolling it would not pay.
    pub fn unrolled(&self) -> Option<Unrolled> {
        let repeats = self.count(self.root, REQUESTED.iterations)?;
        self.judge(self.root, repeats, self.survey(self.root, 0)?)
    }

    fn judge(&self, label: Value, repeats: usize, body: Body) -> Option<Unrolled> {
        let instructions = repeats * body.size;
        let fits =
            |most: Allowance| repeats <= most.iterations && instructions <= most.instructions;
        let repaid = ORDINARY.instructions + PER_ELEMENT * body.elements;
        let pays = match self.function[label].op {
            Op::Loop {
                unroll: Some(wanted),
                ..
            } => wanted && fits(REQUESTED),
            _ => {
                repeats <= 1
                    || fits(ORDINARY)
                    || fits(BRIEF)
                    || (body.loads && body.branches <= 1 && fits(OVERLAPPING_LOADS))
                    || (body.elements > 0 && instructions <= repaid && fits(FREEING_ARRAYS))
            }
        };
        pays.then_some(Unrolled {
            repeats,
            instructions,
        })
    }

    fn survey(&self, label: Value, depth: u32) -> Option<Body> {
        let function = self.function;
        let mut body = Body::default();
        let mut value = label.next();
        while value < function.end_of(label) {
            let op = function[value].op;
            body.branches += usize::from(matches!(op, Op::If { .. }));
            body.loads |= reads_memory(op);
            body.size += match op {
                Op::Constant | Op::Undef | Op::Tuple | Op::Extract(_) | Op::LoopPhi => 0,
                Op::Else { .. } | Op::End { .. } | Op::Block { .. } => 0,
                Op::Exit { label, .. } => match function[label].op {
                    Op::If { .. } => 0,
                    _ => 1 + function.phis(function.end_of(label)).count(),
                },
                Op::LoadLocal(Element { array, stride, .. })
                | Op::StoreLocal(Element { array, stride, .. }) => {
                    if function.argument(value, 0) > label {
                        let length = self.info.arrays[usize::from(array)].length;
                        body.elements += (length / u32::from(stride.max(1))) as usize;
                    }
                    1
                }
                Op::Loop { end, .. } if function.repeats(value) => {
                    let inner = (depth < DEEPEST).then(|| self.survey(value, depth + 1))??;
                    let repeats = self.count(value, REQUESTED.iterations);
                    let unrolled = repeats.and_then(|repeats| self.judge(value, repeats, inner));
                    body.elements += inner.elements;
                    body.loads |= inner.loads;
                    body.branches += inner
                        .branches
                        .saturating_sub(usize::from(unrolled.is_some()));
                    value = end;
                    match (unrolled, repeats) {
                        (Some(unrolled), _) => unrolled.instructions,
                        (None, Some(_)) => inner.size,
                        (None, None) => GUESSED_ITERATIONS * inner.size,
                    }
                }
                _ => 1,
            };
            value = value.next();
        }
        Some(body)
    }

    /// How often the loop repeats, if it is at most `most` times.
    fn count(&self, label: Value, most: usize) -> Option<usize> {
        let function = self.function;
        let evaluate =
            |value, counters: &Counters| self.evaluate(value, counters, &mut { EVALUATION_STEPS });
        let advance = |phi, edge, counters: &Counters| {
            Some((phi, evaluate(function.argument(phi, edge), counters)?))
        };
        let initial = function
            .phis(label)
            .filter_map(|phi| advance(phi, 0, &Counters::new()));
        let mut counters: Counters = initial.collect();
        let mut tests = self.exit_tests(label);
        for repeats in 0..=most {
            let mut leaves = false;
            tests.retain(|&mut (condition, leaving)| {
                let truth = evaluate(condition, &counters).map(|bits| bits != 0);
                leaves |= truth == Some(leaving);
                truth.is_some()
            });
            if leaves || tests.is_empty() {
                return leaves.then_some(repeats);
            }
            counters = counters
                .iter()
                .filter_map(|&(phi, _)| advance(phi, 1, &counters))
                .collect();
        }
        None
    }

    /// The `if`s of the loop, outside other `if`s and loops, with an arm that leaves it.
    fn exit_tests(&self, label: Value) -> SmallVec<[ExitTest; 4]> {
        let function = self.function;
        let leaves = |closing| matches!(function.terminator(closing), Op::Exit { label: to, .. } if to <= label);
        let mut tests = SmallVec::new();
        let mut value = label.next();
        while value < function.end_of(label) {
            match function[value].op {
                Op::If { otherwise, end } => {
                    let condition = function.argument(value, 0);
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

    fn evaluate(&self, value: Value, counters: &Counters, steps: &mut u32) -> Option<u64> {
        let function = self.function;
        if value.is_none() || function[value].op.floats() {
            return Some(function.constant(value).unwrap_or(0));
        }
        if value < self.root {
            return (self.constant_of)(value);
        }
        *steps = steps.checked_sub(1)?;
        let mut evaluate = |value| self.evaluate(value, counters, steps);
        if let Some((alu, [x, y, z])) = function[value].alu() {
            let arguments = [evaluate(x)?, evaluate(y)?, evaluate(z)?];
            return fold(
                alu,
                function[value].ty,
                function[x].ty,
                arguments,
                &self.info.float_controls,
            );
        }
        match (function[value].op, function.arguments(value)) {
            (Op::LoopPhi, _) => Some(counters.iter().find(|counter| counter.0 == value)?.1),
            (Op::Phi, [first, rest @ ..]) => {
                let bits = evaluate(*first)?;
                rest.iter()
                    .all(|&other| evaluate(other) == Some(bits))
                    .then_some(bits)
            }
            _ => None,
        }
    }
}

fn reads_memory(op: Op) -> bool {
    match op {
        Op::Load(access) => matches!(
            access.space,
            Space::Uniform | Space::Storage | Space::Global
        ),
        Op::Vulkan(VulkanOp::Image(_)) => op.effect() != Effect::Writes,
        _ => false,
    }
}
