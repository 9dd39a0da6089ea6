//! From allocated registers to bytes.
//!
//! Only layout and dual issue move instructions. Every later step writes into the [`code::Prelude`]
//! of the instruction that it protects, and encoding spells those out.

mod clauses;
mod code;
mod delays;
mod dual_issue;
mod encode;
mod exec;
mod flow;
mod hazards;
mod layout;
mod listing;
mod program;
mod registers;
mod waits;

use raddle_isa::{Generation, Isa, WaveSize};

pub use code::Code;
pub use encode::{Binary, encode};
pub use listing::listing;
pub use program::{Block, Program, Terminator};

use crate::{Error, Result, Skip};

/// `after_prolog` says that loads may be in flight when the code starts.
pub fn complete(mut program: Program, isa: Isa, after_prolog: bool, skip: Skip) -> Result<Code> {
    let generation = isa.chip.generation();
    if !(Generation::Gfx10_3..=Generation::Gfx11).contains(&generation) {
        return Err(Error::unsupported(format!("code for {generation}")));
    }
    let is_gfx11 = generation >= Generation::Gfx11;
    let pairs = is_gfx11 && isa.wave == WaveSize::Wave32 && !skip.contains(Skip::DUAL_ISSUE);

    exec::tidy(&mut program, isa);
    let mut code = layout::lay_out(&program, isa, pairs);
    if !skip.contains(Skip::CLAUSES) {
        clauses::form(&mut code);
    }
    waits::insert(&mut code, after_prolog);
    hazards::resolve(&mut code);
    if is_gfx11 && !skip.contains(Skip::DELAY_HINTS) {
        delays::insert(&mut code);
    }
    Ok(code)
}
