//! How many registers a shader may take, and what they cost in occupancy.

use raddle_isa::{Chip, Usage};

use super::pressure::Pressure;
use crate::mir::{Bank, Program};

/// A forced budget still leaves room for any one instruction, and above the ABI's registers.
const FEWEST: Pressure = Pressure {
    sgprs: 32,
    vgprs: 14,
};
const BESIDE_ARGUMENTS: i32 = 6;

/// How many registers to use, from the most welcome number to the least. Whole-wave VGPRs
/// come on top.
#[derive(Clone, Copy)]
pub struct Limits {
    /// These cost nothing.
    pub snug: Pressure,
    /// These cost no occupancy. Values are moved before more are taken.
    pub roomy: Pressure,
    pub most: Pressure,
}

pub struct Budget {
    pub chip: Chip,
    usage: Usage,
    /// With more registers than these, a workgroup would not fit.
    ceiling: Pressure,
    /// The number asked for in a test, and the fewest that may come of it.
    forced: Option<(i32, Pressure)>,
}

impl Budget {
    pub fn new(program: &Program, chip: Chip, usage: Usage, forced: Option<u16>) -> Self {
        let forced = forced.map(|count| {
            let arguments = program.arguments.iter().map(|&(_, register)| register);
            let prescribed =
                arguments.chain(program.handed_over.iter().map(|&(_, register)| register));
            let needs = prescribed.map(|register| {
                let bank = if register.is_vgpr() {
                    Bank::Vgpr
                } else {
                    Bank::Sgpr
                };
                let end = register.number() + u16::from(register.dwords());
                Pressure::of(bank, i32::from(end) + BESIDE_ARGUMENTS)
            });
            (count.into(), needs.fold(FEWEST, Pressure::max))
        });
        let ceiling = share(chip, &usage, chip.min_waves_per_simd(&usage));
        Self {
            chip,
            usage,
            ceiling,
            forced,
        }
    }

    pub fn fewest_sgprs(&self) -> i32 {
        self.usage.sgprs as i32
    }

    /// Leaves an aligned four SGPRs above the others.
    pub fn reserve_descriptor(&mut self) {
        let waves = self.chip.min_waves_per_simd(&self.usage);
        self.ceiling.sgprs = (self.chip.sgpr_budget(waves) as i32 & !3) - 4;
    }

    /// Beyond these, values are spilled.
    pub fn most(&self, whole_wave: i32) -> Pressure {
        let apart = Pressure::of(Bank::Vgpr, whole_wave);
        let forced = self.forced.map(|(count, fewest)| {
            fewest.max(
                Pressure {
                    sgprs: count,
                    vgprs: count,
                } - apart,
            )
        });
        forced.into_iter().fold(self.ceiling - apart, Pressure::min)
    }

    pub fn waves(&self, registers: Pressure) -> u32 {
        let Pressure { sgprs, vgprs } = registers.min(self.ceiling);
        self.chip.waves_per_simd(&Usage {
            sgprs: sgprs as u32,
            vgprs: vgprs as u32,
            ..self.usage
        })
    }

    pub fn limits(&self, peak: Pressure, whole_wave: i32) -> Limits {
        let (apart, most) = (Pressure::of(Bank::Vgpr, whole_wave), self.most(whole_wave));
        let roomy = most.min(share(self.chip, &self.usage, self.waves(peak + apart)) - apart);
        let given = self
            .chip
            .allocated_vgprs((peak + apart).vgprs as u32, self.usage.wave);
        let snug = Pressure {
            vgprs: roomy.vgprs.min(given as i32 - whole_wave),
            ..roomy
        };
        Limits { snug, roomy, most }
    }
}

/// The registers of each of so many waves on a SIMD.
fn share(chip: Chip, usage: &Usage, waves: u32) -> Pressure {
    Pressure {
        sgprs: chip.sgpr_budget(waves) as i32,
        vgprs: chip.vgpr_budget(waves, usage.wave) as i32,
    }
}
