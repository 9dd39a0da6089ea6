//! Lowers the pressure by keeping values in memory: SGPRs in the lanes of whole-wave VGPRs,
//! VGPRs in scratch, and constants nowhere.
//!
//! A spilled value is stored where it is defined and loaded before each use. Then loads are
//! dropped again wherever an earlier copy of the value can be kept in the same block.

mod rewrite;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use raddle_isa::{Chip, Opcode};
use rustc_hash::FxHashMap;

use super::intervals::intervals;
use super::liveness::{
    self, BANKS, Edge, LiveSet, Liveness, Pressure, final_uses, positions, tracked,
};
use crate::mir::{Bank, BlockId, Op, Operand, Program, Temp};
use crate::{Error, Result};

/// How much more often the body of a loop is taken to run, and how many levels count.
const LOOP_WEIGHT: u64 = 8;
const WEIGHED_DEPTH: u16 = 5;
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

    /// Spills until a bank's pressure should be at most `limit`, and updates the liveness.
    pub fn spill(
        &mut self,
        program: &mut Program,
        liveness: &mut Liveness,
        bank: Bank,
        limit: i32,
    ) -> Result<()> {
        self.exempt.resize(program.temps.len(), false);
        let constants = constants(program);
        let victims = self.choose(program, liveness, &constants, bank, limit);
        if !victims.contains(&true) {
            return Err(Error::internal(
                "an instruction needs more registers than there are",
            ));
        }
        let reloads = self.rewrite(program, bank, &victims, &constants)?;
        self.exempt
            .iter_mut()
            .zip(&victims)
            .for_each(|(exempt, victim)| *exempt |= victim);
        self.exempt.resize(program.temps.len(), true);
        liveness.recompute(program)?;
        keep_nearby(program, liveness, &reloads, bank, limit);
        liveness::resolve_splits(program)?;
        liveness.recompute(program)
    }

    /// Walks each block backwards, and wherever too much is live gives up what is cheapest.
    fn choose(
        &self,
        program: &Program,
        liveness: &mut Liveness,
        constants: &[Option<Operand>],
        bank: Bank,
        limit: i32,
    ) -> Vec<bool> {
        let costs = costs(program, constants);
        let mut victims = vec![false; program.temps.len()];
        let mut set = LiveSet {
            dwords: vec![0; program.temps.len()],
            ..LiveSet::default()
        };
        let members = usize::from(bank == Bank::Vgpr);
        let mut candidates = BinaryHeap::new();
        for (index, block) in program.blocks.iter().enumerate().rev() {
            let id = BlockId(index as u32);
            let peak = liveness.pressure[positions(block)]
                .iter()
                .map(|pressure| pressure[bank])
                .max();
            if peak.unwrap_or(0).max(liveness.exit_pressure[index][bank]) <= limit {
                continue;
            }
            liveness.insert_live_out(&mut set, program, id);
            let live = |set: &LiveSet, temp: Temp| set.dwords[temp.index()].count_ones() as i32;
            let in_memory = |set: &LiveSet, victims: &[bool], temps: &[Temp]| -> i32 {
                temps
                    .iter()
                    .filter(|temp| victims[temp.index()])
                    .map(|&temp| live(set, temp))
                    .sum()
            };
            let mut relief = in_memory(&set, &victims, &set.members[members]);
            let mut seen = 0;
            candidates.clear();
            let phis: Vec<_> = Edge::leaving(program, id, bank)
                .iter()
                .flat_map(|edge| edge.phis(program))
                .collect();
            for position in [None].into_iter().chain(positions(block).rev().map(Some)) {
                // The temporaries that must be in registers here, even if they are spilled.
                let mut named: Vec<Temp> =
                    match position.map(|position| &program.instructions[position]) {
                        Some(phi) if phi.op == Op::Phi => Vec::new(),
                        Some(it) => program.operands[it.definitions().start..it.uses().end]
                            .iter()
                            .filter_map(|it| it.temp())
                            .collect(),
                        None => {
                            let in_registers =
                                phis.iter().filter(|phi| !victims[phi.result.temp.index()]);
                            let operands = in_registers.map(|phi| program.operands[phi.operand]);
                            operands
                                .chain(final_uses(program, block))
                                .filter_map(Operand::temp)
                                .collect()
                        }
                    };
                named.retain(|&temp| program.class(temp).bank == bank);
                named.sort_unstable();
                named.dedup();
                let pressure =
                    position.map_or(liveness.exit_pressure[index], |at| liveness.pressure[at]);
                let new = set.members[members][seen..]
                    .iter()
                    .filter(|temp| !self.exempt[temp.index()]);
                candidates.extend(new.map(|&temp| Reverse((costs[temp.index()], temp))));
                seen = set.members[members].len();

                let mut excess =
                    pressure[bank] - relief + in_memory(&set, &victims, &named) - limit;
                let mut passed_over = Vec::new();
                while excess > 0
                    && let Some(candidate @ Reverse((_, temp))) = candidates.pop()
                {
                    if named.binary_search(&temp).is_ok() {
                        passed_over.push(candidate);
                    } else if live(&set, temp) > 0
                        && !std::mem::replace(&mut victims[temp.index()], true)
                    {
                        excess -= live(&set, temp);
                        relief += live(&set, temp);
                    }
                }
                candidates.extend(passed_over);
                let Some(position) = position else {
                    // All that is left are the operands of phis, so those go to memory instead.
                    for phi in &phis {
                        if excess > 0
                            && !std::mem::replace(&mut victims[phi.result.temp.index()], true)
                        {
                            excess -= i32::from(phi.result.class.dwords);
                        }
                    }
                    continue;
                };
                let instruction = &program.instructions[position];
                if instruction.op == Op::Phi {
                    let results = program
                        .definitions(instruction)
                        .iter()
                        .filter_map(|it| it.temp());
                    named.extend(results.filter(|&temp| program.class(temp).bank == bank));
                }
                relief -= in_memory(&set, &victims, &named);
                liveness.step(&mut set, program, instruction);
                relief += in_memory(&set, &victims, &named);
            }
            BANKS
                .into_iter()
                .for_each(|bank| set.drain(bank).for_each(drop));
        }
        victims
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

/// Per temporary: the memory traffic of spilling it, over the length of code that it relieves.
fn costs(program: &Program, constants: &[Option<Operand>]) -> Vec<u64> {
    const PRECISION: u64 = 1 << 16;
    const CONSTANT_DISCOUNT: u64 = 8;
    let mut costs = vec![0; program.temps.len()];
    for block in &program.blocks {
        let weight = PRECISION * LOOP_WEIGHT.pow(block.loop_depth.min(WEIGHED_DEPTH).into());
        for instruction in program.instructions_of(block) {
            let operands =
                &program.operands[instruction.definitions().start..instruction.uses().end];
            for slice in operands.iter().copied().filter_map(tracked) {
                let share = u64::from(slice.class.dwords) * weight;
                costs[slice.temp.index()] += share / u64::from(program.class(slice.temp).dwords);
            }
        }
    }
    for ((cost, interval), constant) in costs.iter_mut().zip(intervals(program)).zip(constants) {
        let length = u64::from(interval.end.saturating_sub(interval.start)) + 1;
        *cost /= length
            * if constant.is_some() {
                CONSTANT_DISCOUNT
            } else {
                1
            };
    }
    costs
}

/// Turns a reload into an alias of the value's last copy, where there is room to keep that.
fn keep_nearby(
    program: &mut Program,
    liveness: &mut Liveness,
    reloads: &[Reload],
    bank: Bank,
    limit: i32,
) {
    let mut defined_at = vec![usize::MAX; program.temps.len()];
    // Per spilled dword: its last copy in this block, and where that was made.
    let mut copies = FxHashMap::default();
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
                let between = &mut liveness.pressure[since + 1..position];
                if between.iter().all(|pressure| pressure[bank] < limit) {
                    between
                        .iter_mut()
                        .for_each(|pressure| *pressure += Pressure::of(bank, 1));
                    program.instructions[position] =
                        program.instruction(Op::Split, &[result], &[copy]);
                }
            }
        }
    }
}
