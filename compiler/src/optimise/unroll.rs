//! Decides which counted loops to unroll.

use super::count::{Count, Forecaster, Limit};
use crate::ir::{Effect, Element, Function, Op, Space, Value, VulkanOp};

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
/// Each copy keeps its test, so little but the counter is saved.
const UNCERTAIN: Allowance = Allowance {
    iterations: 4,
    instructions: 400,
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

/// The unrolled form of a loop.
pub struct Unrolled {
    pub count: Count,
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

/// Whether any loop looks worth unrolling, before anything has been.
pub fn has_candidate(function: &Function) -> bool {
    function.values().any(|root| {
        let forecaster = Forecaster {
            function,
            info: &function.info,
            root,
            known: &|value| function.known(value),
        };
        let most = match function[root].op {
            Op::Loop {
                unroll: Some(true), ..
            } => REQUESTED.iterations,
            Op::Loop { unroll: None, .. } => OVERLAPPING_LOADS.iterations,
            _ => return false,
        };
        let judge = |count| {
            let mut body = forecaster.survey(root, 0)?;
            // The function has not lost its dead code yet.
            body.size /= 2;
            forecaster.judge(root, count, body)
        };
        forecaster.count(root, most).and_then(judge).is_some()
    })
}

impl Forecaster<'_> {
    /// `None` if the root's count is unknown, or unrolling it would not pay.
    pub fn unrolled(&self) -> Option<Unrolled> {
        let count = self.count(self.root, REQUESTED.iterations)?;
        self.judge(self.root, count, self.survey(self.root, 0)?)
    }

    fn judge(&self, label: Value, count: Count, body: Body) -> Option<Unrolled> {
        let Count { repeats, limit } = count;
        let instructions = repeats * body.size;
        let fits =
            |most: Allowance| repeats <= most.iterations && instructions <= most.instructions;
        let repaid = ORDINARY.instructions + PER_ELEMENT * body.elements;
        let pays = match self.function[label].op {
            Op::Loop {
                unroll: Some(wanted),
                ..
            } if !wanted || limit == Limit::Constant => wanted && fits(REQUESTED),
            _ if limit == Limit::Bound => repeats <= 1 || fits(UNCERTAIN),
            _ if limit != Limit::Constant => repeats <= 1 || fits(BRIEF) || fits(ORDINARY),
            _ => {
                repeats <= 1
                    || fits(ORDINARY)
                    || fits(BRIEF)
                    || (body.loads && body.branches <= 1 && fits(OVERLAPPING_LOADS))
                    || (body.elements > 0 && instructions <= repaid && fits(FREEING_ARRAYS))
            }
        };
        pays.then_some(Unrolled {
            count,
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
                Op::Else { .. } | Op::End { .. } | Op::Block { .. } | Op::Subscript { .. } => 0,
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
                    let count = self.count(value, REQUESTED.iterations);
                    let unrolled = count.and_then(|count| self.judge(value, count, inner));
                    body.elements += inner.elements;
                    body.loads |= inner.loads;
                    body.branches += inner
                        .branches
                        .saturating_sub(usize::from(unrolled.is_some()));
                    value = end;
                    match (unrolled, count) {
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
