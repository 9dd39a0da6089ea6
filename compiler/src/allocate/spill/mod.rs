//! Lowers the pressure by keeping values in memory: SGPRs in the lanes of whole-wave VGPRs,
//! VGPRs in scratch, and constants and scalar loads nowhere, as they can be made again.
//!
//! A spilled value is stored where it is defined and loaded before each use. Then loads are
//! dropped again wherever an earlier copy of the value can be kept in the same block.

mod choose;
mod recipes;
mod rewrite;

use raddle_isa::Chip;
use rustc_hash::FxHashMap;

use super::flow::positions;
use super::liveness::Liveness;
use super::pressure::Pressure;
use crate::mir::{Bank, Op, Operand, Program, Slice};
use crate::{Error, Result};
use choose::Chooser;

/// A value is kept for its next use only if that is within so many instructions.
const LONGEST_KEPT: usize = 512;

pub struct Spiller {
    chip: Chip,
    /// In dwords.
    pub spilled: Pressure,
    pub scratch_bytes: u32,
}

/// The instruction that loads part of a spilled value.
struct Reload {
    position: u32,
    part: Slice,
}

impl Spiller {
    pub fn new(program: &Program, chip: Chip) -> Self {
        Self {
            chip,
            spilled: Pressure::default(),
            scratch_bytes: program.scratch_bytes,
        }
    }

    /// Spills until a bank's pressure should be at most `limit`, and gives the new liveness.
    pub fn spill(
        &mut self,
        program: &mut Program,
        mut liveness: Liveness,
        bank: Bank,
        limit: i32,
    ) -> Result<Liveness> {
        let recipes = recipes::recipes(program, self.chip.generation());
        let victims = Chooser::choose(program, &mut liveness, &recipes, bank, limit);
        if !victims.contains(&true) {
            return Err(Error::internal(
                "an instruction needs more registers than there are",
            ));
        }
        let reloads = self.rewrite(program, &liveness.flow, bank, &victims, &recipes);

        let liveness = Liveness::of(program)?;
        match keep_nearby(program, &liveness, &reloads, bank, limit) {
            0 => Ok(liveness),
            _ => Liveness::of(program),
        }
    }
}

/// Turns a reload into an alias of the value's last copy, where there is room to keep that.
/// Gives how many.
fn keep_nearby(
    program: &mut Program,
    liveness: &Liveness,
    reloads: &[Reload],
    bank: Bank,
    limit: i32,
) -> usize {
    let mut kept = 0;
    let mut defined_at = vec![usize::MAX; program.temps.len()];
    // Per part of a spilled value: its last copy in this block, and where that was made.
    let mut copies = FxHashMap::default();
    let narrow = |pressure: &Pressure| (limit - pressure[bank]).clamp(0, u8::MAX.into()) as u8;
    let mut spare: Vec<u8> = liveness.pressure.iter().map(narrow).collect();
    let mut reloads = reloads.iter().peekable();
    for index in 0..program.blocks.len() {
        let range = positions(&program.blocks[index]);
        copies.clear();
        for position in range.clone() {
            let instruction = program.instructions[position];
            for temp in program
                .definitions(&instruction)
                .iter()
                .filter_map(|it| it.temp())
            {
                defined_at[temp.index()] = position;
            }
            let Some(&Reload { part, .. }) = reloads.next_if(|it| it.position as usize == position)
            else {
                continue;
            };
            let result = program.definitions(&instruction)[0];

            let earlier = copies.insert(part, (result, position));
            let (copy, since) =
                earlier.unwrap_or((Operand::Temp(part), defined_at[part.temp.index()]));
            if range.contains(&since) && position - since <= LONGEST_KEPT {
                let between = &mut spare[since + 1..position];
                if between
                    .iter()
                    .fold(u8::MAX, |least, &spare| least.min(spare))
                    >= part.class.dwords
                {
                    between
                        .iter_mut()
                        .for_each(|spare| *spare -= part.class.dwords);
                    program.instructions[position] =
                        program.instruction(Op::Split, &[result], &[copy]);
                    kept += 1;
                }
            }
        }
    }
    kept
}
