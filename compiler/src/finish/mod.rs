//! From allocated registers to bytes.
//!
//! Only layout and dual issue move instructions. Every later step writes into the [`prelude::Prelude`]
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
mod literals;
mod prelude;
mod program;
mod registers;
mod relays;
mod waits;

use raddle_isa::{Generation, Isa, WaveSize};

pub use encode::Binary;
pub use listing::listing;
pub use program::{Block, Program, Terminator};

use crate::{ErrorKind, Result, Skip};

/// What finishing must know besides the program.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub isa: Isa,
    /// A prolog's loads may be in flight when the code starts.
    pub after_prolog: bool,
    /// Its VGPRs then follow those of the later stage.
    pub merged: bool,
    pub constant_data: &'a [u8],
    pub skip: Skip,
}

pub fn assemble(mut program: Program, job: Job) -> Result<Binary> {
    exec::tidy(&mut program, job.isa);
    match complete(&program, job) {
        Err(error) if matches!(error.kind(), ErrorKind::OverLimit { .. }) => {
            relays::insert(&mut program);
            complete(&program, job)
        }
        binary => binary,
    }
}

fn complete(program: &Program, job: Job) -> Result<Binary> {
    let Job { isa, skip, .. } = job;
    let is_gfx11 = isa.generation() >= Generation::Gfx11;
    let pairs = is_gfx11 && isa.wave == WaveSize::Wave32 && !skip.contains(Skip::DUAL_ISSUE);

    let mut code = layout::lay_out(program, isa, pairs);
    // GFX10's hazard fixes can fall between loads, and a clause may not hold them.
    if !skip.contains(Skip::CLAUSES) && isa.generation() > Generation::Gfx10 {
        clauses::form(&mut code);
    }
    waits::insert(&mut code, job.after_prolog, job.merged);
    hazards::resolve(&mut code, job.after_prolog);
    if is_gfx11 && !skip.contains(Skip::DELAY_HINTS) {
        delays::insert(&mut code);
    }
    encode::encode(code, job.constant_data)
}
