//! What the builder cannot do in one walk: each step here copies the live IR through it again.
//! A step runs only when the function gives it a reason, and nothing seeks a fixed point.

mod arrays;
mod close;
mod liveness;
mod rebuild;
#[cfg(test)]
mod tests;
mod unroll;

pub use close::close;
pub use liveness::Liveness;
pub use rebuild::{Rebuild, Rewrite};

use crate::Result;
use crate::build::Builder;
use crate::ir::{Function, Op};

/// Unrolls loops with a known count, and moves local arrays into registers.
pub fn optimise(mut function: Function, unroll: bool) -> Result<Function> {
    if unroll && contains(&function, |op| matches!(op, Op::Loop { .. })) {
        // Each copy of a loop's body defines its values anew, so they must leave through phis.
        function = rebuild(close(function), |rebuild| rebuild.unrolling())?;
    }
    if contains(&function, |op| matches!(op, Op::LoadLocal { .. })) {
        function = rebuild(function, |rebuild| rebuild.promoting_arrays())?;
    }
    Ok(function)
}

fn contains(function: &Function, wanted: impl Fn(&Op) -> bool) -> bool {
    function.values().any(|value| wanted(&function[value].op))
}

fn rebuild(mut old: Function, configure: impl Fn(Rebuild) -> Rebuild) -> Result<Function> {
    let live = Liveness::of(&old);
    let mut builder = Builder::new(std::mem::take(&mut old.info), old.value_count());
    configure(Rebuild::new(&old, &live, &mut builder)).run(&mut |_, _| Ok(None))?;
    Ok(builder.finish())
}
