//! From machine IR to physical registers.
//!
//! The unit of everything here is the dword. Each dword of a temporary dies on its own and can be
//! moved on its own, and a tuple need only be in one piece where an instruction names it. So the
//! registers that a shader needs are the most dwords that are ever live together, and that is
//! known before any is assigned.

mod affinity;
mod assign;
mod budget;
mod copies;
mod flow;
mod intervals;
mod liveness;
mod pressure;
mod schedule;
mod scratch;
mod shrink;
mod spill;
#[cfg(test)]
mod tests;
mod values;
mod verify;

use raddle_isa::{Chip, Register, Usage};

use crate::mir::{Bank, Program};
use crate::{Error, Options, Result, Skip, finish};
use assign::{Assigned, Failure};
use budget::Budget;
use intervals::WholeWave;
use liveness::Liveness;
use pressure::Pressure;
use spill::Spiller;

/// A shader on physical registers, and what it takes.
#[derive(Clone, Debug)]
pub struct Allocated {
    pub program: finish::Program,
    /// The highest register used plus one.
    pub vgprs: u16,
    pub sgprs: u16,
    /// In dwords.
    pub spilled_vgprs: u32,
    pub spilled_sgprs: u32,
    /// Per lane: the program's own, and the spills.
    pub scratch_bytes: u32,
    /// Before GFX9: where the code expects the descriptor of its scratch memory.
    pub scratch_descriptor: Option<Register>,
    pub waves_per_simd: u8,
}

/// Spilling more is the cure for every lack of registers. This is how often it is tried.
const MOST_ROUNDS: usize = 24;
/// Registers kept free in the next round when the tuples of an instruction did not fit.
const HEADROOM: i32 = 2;

/// `usage` has the shader's workgroup and LDS; its SGPRs are the fewest that it must be given.
pub fn allocate(
    mut program: Program,
    chip: Chip,
    usage: Usage,
    options: &Options,
) -> Result<Allocated> {
    let mut budget = Budget::new(&program, chip, usage, options.most_vgprs);
    let mut liveness = Liveness::of(&mut program)?;
    let mut spiller = Spiller::new(&program, chip);
    let (mut headroom, mut shortfall) = (Pressure::default(), Pressure::default());
    let mut is_scheduled = options.skip.contains(Skip::SCHEDULE);
    for _ in 0..MOST_ROUNDS {
        if scratch::needs_descriptor(chip, spiller.scratch_bytes) {
            budget.reserve_descriptor();
        }
        let mut whole_wave = WholeWave::of(&program, &liveness);
        let limit = budget.most(whole_wave.count) - headroom;
        if let Some(bank) = liveness.peak.excess(limit) {
            let before = liveness.peak[bank];
            liveness = spiller.spill(&mut program, liveness, bank, (limit - shortfall)[bank])?;
            // Reloads at the end of a block can crowd each other. Aiming lower sends phis to memory.
            shortfall += Pressure::of(bank, (liveness.peak[bank] >= before).into());
            continue;
        }
        if !std::mem::replace(&mut is_scheduled, true) {
            let roomy = budget
                .limits(liveness.peak, schedule::whole_wave_after(whole_wave.count))
                .roomy;
            schedule::schedule(&mut program, &mut liveness, roomy, chip);
            whole_wave = WholeWave::of(&program, &liveness);
        }
        let limits = budget.limits(liveness.peak, whole_wave.count);
        match assign::assign(
            &program,
            &liveness,
            &whole_wave,
            limits,
            chip,
            options.verify,
        ) {
            Ok(assigned) => {
                if options.verify {
                    verify::verify(&program, &liveness, &assigned)?;
                }
                return Ok(conclude(
                    &program,
                    &budget,
                    assigned,
                    &whole_wave,
                    &spiller,
                    options,
                ));
            }
            Err(Failure::Crowded(bank)) => {
                // Scheduling leaves only an estimate of the pressure.
                liveness = Liveness::of(&mut program)?;
                let spare = (limits.most - headroom - liveness.peak)[bank];
                headroom += Pressure::of(bank, spare.max(0) + HEADROOM);
            }
            Err(Failure::Malformed(fault)) => return Err(Error::internal(fault)),
        }
    }
    Err(Error::internal(
        "the registers do not suffice, however much is spilled",
    ))
}

fn conclude(
    program: &Program,
    budget: &Budget,
    Assigned {
        mut code,
        used,
        sources,
        ..
    }: Assigned,
    whole_wave: &WholeWave,
    spiller: &Spiller,
    options: &Options,
) -> Allocated {
    whole_wave.settle(&mut code.instructions, used.vgprs);
    shrink::shrink(&mut code.instructions, budget.chip.generation());
    if options.listings {
        let source = |&index: &u32| program.instructions.get(index as usize);
        code.origins = sources
            .iter()
            .map(|index| source(index).map_or(u32::MAX, |it| it.origin))
            .collect();
    }
    let mut used = used + Pressure::of(Bank::Vgpr, whole_wave.count);
    used.sgprs = used.sgprs.max(budget.fewest_sgprs());
    let scratch_descriptor = scratch::needs_descriptor(budget.chip, spiller.scratch_bytes)
        .then(|| scratch::settle(&mut code.instructions, &mut used));
    Allocated {
        program: code,
        vgprs: used.vgprs as u16,
        sgprs: used.sgprs as u16,
        spilled_vgprs: spiller.spilled.vgprs as u32,
        spilled_sgprs: spiller.spilled.sgprs as u32,
        scratch_bytes: spiller.scratch_bytes,
        scratch_descriptor,
        waves_per_simd: budget.waves(used) as u8,
    }
}
