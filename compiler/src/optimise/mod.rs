//! What the builder cannot do in one walk: each step here copies the live IR through it again.
//! A step runs only when the function gives it a reason, and nothing seeks a fixed point.

mod arrays;
mod close;
mod count;
mod hoist;
mod liveness;
mod rebuild;
mod sink;
mod tables;
#[cfg(test)]
mod tests;
mod unfuse;
mod unroll;

pub use close::close;
pub use liveness::Liveness;
pub use rebuild::{Rebuild, Rewrite};

use crate::Result;
use crate::build::Builder;
use crate::ir::{Function, Op};

/// Unrolls loops with a known count, and moves local arrays into registers.
pub fn optimise(mut function: Function, unroll: bool) -> Result<Function> {
    let products = std::mem::take(&mut function.info.compared_products);
    if !products.is_empty() {
        function = unfuse::unfuse(function, &products)?;
    }
    if unroll && unroll::has_candidate(&function) {
        // Each copy of a loop's body defines its values anew, so they must leave through phis.
        function = rebuild(close(function), unroll::FUNCTION_BUDGET)?;
    }
    let is_load = |value| matches!(function[value].op, Op::LoadLocal(_));
    if !function.info.arrays.is_empty() && function.values().any(is_load) {
        function = rebuild(function, 0)?;
    }
    Ok(function)
}

/// Follows up on values that have been replaced by constants.
pub fn simplify(function: Function) -> Result<Function> {
    rebuild(function, 0)
}

fn rebuild(mut old: Function, unroll_budget: usize) -> Result<Function> {
    let live = Liveness::of(&old);
    let mut builder = Builder::new(std::mem::take(&mut old.info), old.value_count());
    let mut rebuild = Rebuild::new(&old, &live, &mut builder);
    rebuild.unroll_budget = unroll_budget;
    if !rebuild.builder.function.info.arrays.is_empty() {
        rebuild.promote_arrays(unroll_budget == 0);
    }
    rebuild.run(&mut |_, _| Ok(None))?;
    Ok(builder.finish())
}
