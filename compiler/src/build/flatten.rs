//! If-conversion: an `if` with little in its arms runs them both, and selects the results.

use smallvec::SmallVec;

use super::Builder;
use super::control::Merge;
use crate::ir::{Alu, Coherence, Effect, Op, Space, Type, Value};

/// What both arms together may cost, in simple instructions. A divergent branch costs about five.
const BUDGET: u32 = 14;
const TRANSCENDENTAL_COST: u32 = 3;

/// A `Demote` or `Terminate` in one of the arms.
struct Kill {
    instruction: Value,
    in_else: bool,
}

impl Builder {
    /// Flattens the `if` at `label`, whose arms are complete but which has no `End` yet.
    pub(super) fn flatten_if(&mut self, label: Value, merges: &[Merge]) -> bool {
        let Some((markers, kill)) = self.cheap_arms(label) else {
            return false;
        };
        let condition = self.function.argument(label, 0);
        for marker in markers {
            self.function.remove(marker);
        }
        if let Some(kill) = kill {
            let op = self.function[kill.instruction].op;
            let own = self.function.argument(kill.instruction, 0);
            self.function.remove(kill.instruction);
            let taken = if kill.in_else {
                self.not(condition)
            } else {
                condition
            };
            let both = self.and(taken, own);
            self.emit(op, Type::VOID, &[both]);
        }
        for (variable, values) in merges {
            let merged = match values[..] {
                [then, otherwise] => self.select(condition, then, otherwise),
                _ => values[0],
            };
            self.write(*variable, merged);
        }
        true
    }

    /// The markers to remove, if the arms are within the budget and safe to run in every lane.
    fn cheap_arms(&self, label: Value) -> Option<(SmallVec<[Value; 4]>, Option<Kill>)> {
        let Op::If { otherwise, .. } = self.function[label].op else {
            return None;
        };
        let mut markers = SmallVec::from_slice(&[label, otherwise]);
        let mut kill = None;
        let mut cost = 0;
        for value in (label.0 + 1..self.function.next_value().0).map(Value) {
            match self.function[value].op {
                Op::Else { .. } => {}
                Op::Exit { label: target, .. } if target == label => markers.push(value),
                Op::Unreachable => markers.push(value),
                Op::Demote | Op::Terminate if kill.is_none() => {
                    kill = Some(Kill {
                        instruction: value,
                        in_else: value > otherwise,
                    });
                }
                op => cost += self.speculation_cost(value, op)?,
            }
            if cost > BUDGET {
                return None;
            }
        }
        Some((markers, kill))
    }

    fn speculation_cost(&self, value: Value, op: Op) -> Option<u32> {
        match op {
            Op::Nop | Op::Constant | Op::Undef | Op::Tuple | Op::Extract(_) => Some(0),
            Op::Alu(Alu::FNeg | Alu::FAbs | Alu::FSaturate) => Some(0),
            Op::Alu(alu) if alu.is_division() => None,
            Op::Alu(alu) if alu.is_transcendental() => Some(TRANSCENDENTAL_COST),
            Op::Load(access) => {
                let is_fixed = self.constant_of(self.function.argument(value, 1)).is_some();
                let is_valid = access.space == Space::PushConstant
                    || access.coherence.contains(Coherence::ALWAYS_VALID);
                (is_fixed && is_valid && op.effect() == Effect::ReadsConstant).then_some(1)
            }
            _ => (op.effect() == Effect::Pure).then_some(1),
        }
    }
}
