//! Finds what a loop would work out alike on every turn.
//!
//! Each such result then holds a register all through the loop, so only those that save the most
//! are taken, and the loop's inner branches are left alone.

use smallvec::SmallVec;

use super::Liveness;
use crate::ir::{Alu, Coherence, Effect, Function, Op, Space, Value};

/// How many instructions of a loop are looked at.
const REACH: u32 = 400;
/// The registers that one loop's invariant results may take.
const BUDGET: u32 = 4;
/// What a register must save on each turn, in simple instructions.
const LEAST_SAVING: u32 = 4;
const TRANSCENDENTAL_COST: u32 = 3;
const LOAD_COST: u32 = 16;

#[derive(Clone, Copy, Default)]
struct Invariant {
    /// Its own and that of its arguments within the loop. `None` if it varies.
    cost: Option<u32>,
    /// Something that varies uses it.
    is_result: bool,
}

/// The invariants to make ahead of the loop at `label`, along with their arguments.
pub fn invariants(function: &Function, live: &Liveness, label: Value) -> SmallVec<[Value; 8]> {
    let end = function.end_of(label).min(Value(label.0 + REACH));
    let mut found = vec![Invariant::default(); (end.0 - label.0) as usize];
    // A load may fault where the program would not have made it.
    let mut is_sure_to_run = true;
    let mut branch_end = Value::NONE;
    for value in (label.0 + 1..end.0).map(Value) {
        let op = function[value].op;
        if !live.is_live(value) {
            continue;
        }
        let inner = || {
            let arguments = function.arguments(value).iter();
            arguments.filter_map(|&it| {
                let is_inner = it > label && it < value && !function[it].op.floats();
                is_inner.then(|| (it.0 - label.0) as usize)
            })
        };
        let loads_alike = || is_sure_to_run && is_steady(function, op, label);
        let own = own_cost(op, loads_alike).filter(|_| value > branch_end);
        let cost = own.and_then(|own| {
            inner().try_fold(own, |sum, at| Some(sum.saturating_add(found[at].cost?)))
        });
        found[(value.0 - label.0) as usize].cost = cost;
        if cost.is_none() {
            inner().for_each(|at| found[at].is_result = true);
        }
        if let Op::If { end, .. } | Op::Loop { end, .. } = op {
            branch_end = branch_end.max(end);
        }
        is_sure_to_run &= branch_end.is_none() && !matches!(op, Op::Terminate | Op::Exit { .. });
    }

    let values = (label.0..).map(Value);
    let results = values.zip(found).filter(|(_, it)| it.is_result);
    let mut savings: SmallVec<[(u32, Value); 8]> = results
        .filter_map(|(value, it)| Some((it.cost? / registers(function, value), value)))
        .filter(|&(saving, _)| saving >= LEAST_SAVING)
        .collect();
    savings.sort_by_key(|&(saving, _)| std::cmp::Reverse(saving));
    let mut taken = 0;
    let within_budget = savings.into_iter().take_while(|&(_, value)| {
        taken += registers(function, value);
        taken <= BUDGET
    });
    within_budget.map(|(_, value)| value).collect()
}

/// Whether a load from one place gives the same on every turn. One that can see other lanes' stores
/// never does, since games wait on those without saying that they are volatile.
fn is_steady(function: &Function, load: Op, label: Value) -> bool {
    let end = function.end_of(label);
    let may_write = |value| match function[Value(value)].op {
        Op::StoreLocal(_) => false,
        Op::Store(access) => access.space != Space::Workgroup,
        op => op.effect() == Effect::Writes,
    };
    match (load, load.effect()) {
        (Op::Load(access), Effect::ReadsMemory) => {
            matches!(access.space, Space::Storage | Space::Buffer | Space::Global)
                && !access.coherence.contains(Coherence::COHERENT)
                && end.0 - label.0 <= REACH
                && !(label.0..end.0).any(may_write)
        }
        (_, effect) => effect == Effect::ReadsConstant,
    }
}

/// `None` if it cannot move.
fn own_cost(op: Op, loads_alike: impl FnOnce() -> bool) -> Option<u32> {
    match (op, op.effect()) {
        (Op::Constant | Op::Undef | Op::Tuple, _) => None,
        (Op::Alu(alu), _) if alu.is_comparison() => None,
        (Op::Alu(alu), _) if alu.is_transcendental() => Some(TRANSCENDENTAL_COST),
        (Op::Alu(Alu::FNeg | Alu::FAbs | Alu::Pack | Alu::Truncate | Alu::High), _) => Some(0),
        (Op::Alu(_), _) => Some(1),
        (_, Effect::Pure) => Some(0),
        (Op::Load(_), _) if loads_alike() => Some(LOAD_COST),
        _ => None,
    }
}

fn registers(function: &Function, value: Value) -> u32 {
    function[value].ty.bytes().div_ceil(4).max(1)
}
