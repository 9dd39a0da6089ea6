//! From machine IR to physical registers.
//!
//! The unit of everything here is the dword. Each dword of a temporary dies on its own and can be
//! moved on its own, and a tuple need only be in one piece where an instruction names it. So the
//! registers that a shader needs are the most dwords that are ever live together, and that is
//! known before any is assigned.

mod affinity;
mod assign;
mod copies;
mod flow;
mod intervals;
mod liveness;
mod pressure;
mod schedule;
mod shrink;
mod spill;
#[cfg(test)]
mod tests;
mod values;
mod verify;

use raddle_isa::{Chip, Usage};

use crate::mir::{Bank, Program};
use crate::{Error, Options, Result, Skip, finish};
use assign::{Assigned, Failure, Limits};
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
    pub waves_per_simd: u8,
}

/// Spilling more is the cure for every lack of registers. This is how often it is tried.
const MOST_ROUNDS: usize = 24;
/// Registers kept free in the next round when the tuples of an instruction did not fit.
const HEADROOM: i32 = 2;
/// A forced budget leaves so many registers above those that the ABI names, and enough SGPRs
/// for any one instruction.
const BESIDE_ARGUMENTS: u16 = 6;
const FEWEST_SGPRS: u16 = 32;

/// `usage` has the shader's workgroup and LDS; its register counts are ignored.
pub fn allocate(
    mut program: Program,
    chip: Chip,
    usage: Usage,
    options: &Options,
) -> Result<Allocated> {
    let machine = Machine::new(&program, chip, usage, options);

    let mut liveness = Liveness::of(&mut program)?;

    let mut spiller = Spiller::new(&program, chip);
    let mut headroom = Pressure::default();
    let mut is_scheduled = options.skip.contains(Skip::SCHEDULE);
    for _ in 0..MOST_ROUNDS {
        let mut whole_wave = WholeWave::of(&program, &liveness);
        let limit = machine.most - Pressure::of(Bank::Vgpr, whole_wave.count) - headroom;
        if let Some(bank) = liveness.peak.excess(limit) {
            liveness = spiller.spill(&mut program, liveness, bank, limit[bank])?;
            continue;
        }
        if !std::mem::replace(&mut is_scheduled, true) {
            let apart = if whole_wave.count > 0 {
                whole_wave.count.max(schedule::WHOLE_WAVE_LOADS as i32)
            } else {
                0
            };
            let budget = machine.budget(liveness.peak, apart);
            schedule::schedule(&mut program, &mut liveness, budget, chip);
            whole_wave = WholeWave::of(&program, &liveness);
        }
        let most = machine.most - Pressure::of(Bank::Vgpr, whole_wave.count);
        let limits = Limits {
            snug: machine.snug(liveness.peak, whole_wave.count),
            roomy: machine.budget(liveness.peak, whole_wave.count),
            most,
        };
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
                return Ok(machine.conclude(&program, assigned, &whole_wave, &spiller, options));
            }
            Err(Failure::Crowded(bank)) => {
                // Scheduling leaves only an estimate of the pressure.
                liveness = Liveness::of(&mut program)?;
                let spare = (most - headroom - liveness.peak)[bank];
                headroom += Pressure::of(bank, spare.max(0) + HEADROOM);
            }
            Err(Failure::Malformed(fault)) => return Err(Error::internal(fault)),
        }
    }
    Err(Error::internal(
        "the registers do not suffice, however much is spilled",
    ))
}

/// What the chip allows this shader.
struct Machine {
    chip: Chip,
    usage: Usage,
    /// With more registers than these, a workgroup would not fit.
    most: Pressure,
}

impl Machine {
    fn new(program: &Program, chip: Chip, usage: Usage, options: &Options) -> Self {
        let mut most = Self::share(chip, &usage, chip.min_waves_per_simd(&usage));
        if let Some(vgprs) = options.most_vgprs {
            let prescribed = program
                .arguments
                .iter()
                .map(|it| it.1)
                .chain(program.handed_over.iter().map(|it| it.1));
            let end = |is_vgpr| {
                let registers = prescribed.clone().filter(|it| it.is_vgpr() == is_vgpr);
                registers
                    .map(|it| it.number() + u16::from(it.dwords()))
                    .max()
                    .unwrap_or(0)
            };
            most.vgprs = most
                .vgprs
                .min(vgprs.max(end(true) + BESIDE_ARGUMENTS).into());
            most.sgprs = most.sgprs.min(
                vgprs
                    .max(end(false) + BESIDE_ARGUMENTS)
                    .max(FEWEST_SGPRS)
                    .into(),
            );
        }
        Self { chip, usage, most }
    }

    fn share(chip: Chip, usage: &Usage, waves: u32) -> Pressure {
        Pressure {
            sgprs: chip.sgpr_budget(waves) as i32,
            vgprs: chip.vgpr_budget(waves, usage.wave) as i32,
        }
    }

    fn waves(&self, registers: Pressure) -> u32 {
        let Pressure { sgprs, vgprs } = registers.min(self.most);
        self.chip.waves_per_simd(&Usage {
            sgprs: sgprs as u32,
            vgprs: vgprs as u32,
            ..self.usage
        })
    }

    /// The most registers that give the occupancy of this pressure.
    fn budget(&self, peak: Pressure, whole_wave: i32) -> Pressure {
        let apart = Pressure::of(Bank::Vgpr, whole_wave);
        Self::share(self.chip, &self.usage, self.waves(peak + apart)).min(self.most) - apart
    }

    /// The registers that a wave with this pressure is given anyway.
    fn snug(&self, peak: Pressure, whole_wave: i32) -> Pressure {
        let used = (peak.vgprs + whole_wave) as u32;
        let vgprs = self.chip.allocated_vgprs(used, self.usage.wave) as i32 - whole_wave;
        let budget = self.budget(peak, whole_wave);
        Pressure {
            vgprs: vgprs.min(budget.vgprs),
            ..budget
        }
    }

    fn conclude(
        &self,
        program: &Program,
        assigned: Assigned,
        whole_wave: &WholeWave,
        spiller: &Spiller,
        options: &Options,
    ) -> Allocated {
        let Assigned {
            mut code,
            used,
            sources,
            ..
        } = assigned;
        whole_wave.settle(&mut code.instructions, used.vgprs);
        shrink::shrink(&mut code.instructions, self.chip.generation());
        if options.listings {
            let origin =
                |&index: &u32| program.instructions.get(index as usize).map(|it| it.origin);
            code.origins = sources
                .iter()
                .map(|index| origin(index).unwrap_or(u32::MAX))
                .collect();
        }
        let used = used + Pressure::of(Bank::Vgpr, whole_wave.count);
        Allocated {
            program: code,
            vgprs: used.vgprs as u16,
            sgprs: used.sgprs as u16,
            spilled_vgprs: spiller.spilled.vgprs as u32,
            spilled_sgprs: spiller.spilled.sgprs as u32,
            scratch_bytes: spiller.scratch_bytes,
            waves_per_simd: self.waves(used) as u8,
        }
    }
}
