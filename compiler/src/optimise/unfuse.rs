//! A program that finds a product equal to something expects their difference to be zero, or NaN
//! for infinities. So the sums that have swallowed such a product get it rounded after all.

use rustc_hash::FxHashSet;

use super::simplify;
use crate::Result;
use crate::abi::Stage;
use crate::ir::{Alu, Effect, Flags, Function, Type, Value};

pub fn unfuse(mut function: Function, products: &[Value]) -> Result<Function> {
    let factors = |value| {
        let [p, q] = [0, 1].map(|at| {
            let factor = function.argument(value, at);
            function
                .match_alu(factor, Alu::FNeg)
                .map_or(factor, |[inner, ..]| inner)
        });
        [p.min(q), p.max(q)]
    };
    let compared: FxHashSet<_> = products.iter().map(|&product| factors(product)).collect();
    let is_loose = |&value: &Value| {
        function.match_alu(value, Alu::FFma).is_some()
            && !function[value].flags.contains(Flags::EXACT)
    };
    let mut sums: FxHashSet<_> = function
        .values()
        .filter(is_loose)
        .filter(|&sum| compared.contains(&factors(sum)))
        .collect();
    if !sums.is_empty() && function.info.stage < Stage::Fragment {
        keep_outputs_invariant(&function, &mut sums);
    }
    if sums.is_empty() {
        return Ok(function);
    }
    for sum in sums {
        function[sum].flags |= Flags::UNFUSE;
    }
    simplify(function)
}

/// Drops the sums whose numbers may be stored. A position must not depend on what else is compared.
fn keep_outputs_invariant(function: &Function, sums: &mut FxHashSet<Value>) {
    let mut is_seen = vec![false; function.value_count()];
    let stores = |&value: &Value| function[value].op.effect() == Effect::Writes;
    let mut pending: Vec<_> = function.values().filter(stores).collect();
    while let Some(value) = pending.pop() {
        if function[value].ty != Type::BOOL && !std::mem::replace(&mut is_seen[value.index()], true)
        {
            sums.remove(&value);
            pending.extend(function.arguments(value));
        }
    }
}
