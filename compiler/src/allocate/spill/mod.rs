//! Lowers the pressure by keeping values in memory: SGPRs in the lanes of whole-wave VGPRs,
//! VGPRs in scratch, and constants nowhere.
//!
//! A spilled value is stored where it is defined and loaded before each use. Then loads are
//! dropped again wherever an earlier copy of the value can be kept in the same block.

mod choose;
mod rewrite;

use raddle_isa::{Chip, Opcode};
use rustc_hash::FxHashMap;

use super::flow::positions;
use super::liveness::Liveness;
use super::pressure::Pressure;
use super::values::tracked;
use crate::mir::{Bank, Op, Operand, Program, Temp};
use crate::{Error, Result};
use choose::Chooser;

/// A value is kept for its next use only if that is within so many instructions.
const LONGEST_KEPT: usize = 512;

pub struct Spiller {
    chip: Chip,
    /// In dwords.
    pub spilled: Pressure,
    pub scratch_bytes: u32,
    /// The temporaries that are in memory already, or that were made to get them there and back.
    exempt: Vec<bool>,
}

/// The instruction that loads one dword of a spilled value.
struct Reload {
    position: u32,
    value: Temp,
    dword: u8,
}

impl Spiller {
    pub fn new(program: &Program, chip: Chip) -> Self {
        Self {
            chip,
            spilled: Pressure::default(),
            scratch_bytes: program.scratch_bytes,
            exempt: Vec::new(),
        }
    }

    /// Spills until a bank's pressure should be at most `limit`, and gives the new liveness.
    pub fn spill(&mut self, program: &mut Program, bank: Bank, limit: i32) -> Result<Liveness> {
        // Scheduling leaves only an estimate of the pressure.
        let mut liveness = Liveness::of(program)?;
        if liveness.peak[bank] <= limit {
            return Ok(liveness);
        }
        self.exempt.resize(program.temps.len(), false);
        let constants = constants(program);
        let victims = Chooser::choose(
            program,
            &mut liveness,
            &constants,
            &self.exempt,
            bank,
            limit,
        );
        if !victims.contains(&true) {
            return Err(Error::internal(
                "an instruction needs more registers than there are",
            ));
        }
        let reloads = self.rewrite(program, &liveness.flow, bank, &victims, &constants)?;
        self.exempt
            .iter_mut()
            .zip(&victims)
            .for_each(|(exempt, victim)| *exempt |= victim);
        self.exempt.resize(program.temps.len(), true);
        let liveness = Liveness::of(program)?;
        keep_nearby(program, &liveness, &reloads, bank, limit);
        Liveness::of(program)
    }
}

/// Per temporary: the constant that fills it, if it is one.
fn constants(program: &Program) -> Vec<Option<Operand>> {
    let mut constants = vec![None; program.temps.len()];
    for instruction in &program.instructions {
        let is_move = matches!(
            instruction.op,
            Op::Collect | Op::Hardware(Opcode::VMovB32 | Opcode::SMovB32)
        );
        if let (true, &[result], &[value]) = (
            is_move,
            program.definitions(instruction),
            program.uses(instruction),
        ) && let Some(result) =
            tracked(result).filter(|it| it.class.dwords == 1 && value.is_constant())
        {
            constants[result.temp.index()] = Some(value);
        }
    }
    constants
}

/// Turns a reload into an alias of the value's last copy, where there is room to keep that.
fn keep_nearby(
    program: &mut Program,
    liveness: &Liveness,
    reloads: &[Reload],
    bank: Bank,
    limit: i32,
) {
    let mut defined_at = vec![usize::MAX; program.temps.len()];
    // Per spilled dword: its last copy in this block, and where that was made.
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
            let Some(&Reload { value, dword, .. }) =
                reloads.next_if(|it| it.position as usize == position)
            else {
                continue;
            };
            let result = program.definitions(&instruction)[0];
            let original = Operand::whole(value, program.class(value)).part(dword, 1);
            let earlier = copies.insert((value, dword), (result, position));
            let (copy, since) = earlier.unwrap_or((original, defined_at[value.index()]));
            if range.contains(&since) && position - since <= LONGEST_KEPT {
                let between = &mut spare[since + 1..position];
                if !between.contains(&0) {
                    between.iter_mut().for_each(|spare| *spare -= 1);
                    program.instructions[position] =
                        program.instruction(Op::Split, &[result], &[copy]);
                }
            }
        }
    }
}
