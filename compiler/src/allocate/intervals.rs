//! Homes for what never moves: whole-wave VGPRs and spill slots. Each is held from its first
//! mention to its last in layout order, and to the end of any loop that it is carried round.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use raddle_isa::{Chip, Instruction, Operand, Register};

use super::flow::{Flow, final_uses, positions};
use super::liveness::Liveness;
use crate::mir::{self, Bank, BlockId, Op, Program, Temp};

/// Positions count two for each instruction, which reads at the first and writes at the second.
#[derive(Clone, Copy)]
pub struct Interval {
    pub start: u32,
    pub end: u32,
}

impl Interval {
    const NEVER: Self = Self {
        start: u32::MAX,
        end: 0,
    };
}

/// The interval of every temporary. The result of a phi is written at the end of each predecessor.
pub fn intervals(program: &Program, flow: &Flow) -> Vec<Interval> {
    intervals_within(
        program,
        flow,
        0..program.blocks.len() as u32,
        mir::Operand::temp,
    )
}

/// Of the temporaries that `temp_of` picks, which only these blocks name.
fn intervals_within(
    program: &Program,
    flow: &Flow,
    blocks: impl Iterator<Item = u32>,
    temp_of: impl Fn(mir::Operand) -> Option<Temp>,
) -> Vec<Interval> {
    let mut blocks = blocks.peekable();
    let mut intervals = vec![Interval::NEVER; program.temps.len()];
    program
        .arguments
        .iter()
        .for_each(|(temp, _)| intervals[temp.index()].start = 0);
    // The loops that are open, outermost first.
    let mut loops: Vec<(Interval, BlockId)> = Vec::new();
    for (index, block) in program.blocks.iter().enumerate() {
        let id = BlockId(index as u32);
        while loops.pop_if(|(_, last)| *last < id).is_some() {}
        if let Some(last) = block.loop_end {
            let end = 2 * program.block(last).instructions.end;
            loops.push((
                Interval {
                    start: 2 * block.instructions.start,
                    end,
                },
                last,
            ));
        }
        if blocks.next_if_eq(&id.0).is_none() {
            continue;
        }
        let mut mention = |operand: mir::Operand, position: u32| {
            let Some(interval) = temp_of(operand).map(|temp| &mut intervals[temp.index()]) else {
                return;
            };
            interval.start = interval.start.min(position);
            let entered =
                loops.get(loops.partition_point(|(range, _)| range.start < interval.start));
            interval.end = interval
                .end
                .max(entered.map_or(position, |(range, _)| range.end));
        };
        for position in positions(block) {
            let instruction = &program.instructions[position];
            let reads = 2 * position as u32;
            if instruction.op != Op::Phi {
                program
                    .uses(instruction)
                    .iter()
                    .for_each(|&it| mention(it, reads));
            }
            program
                .definitions(instruction)
                .iter()
                .for_each(|&it| mention(it, reads + 1));
        }
        let end = 2 * block.instructions.end;
        final_uses(program, block).for_each(|operand| mention(operand, end));
        for &edge in flow.all_edges(id) {
            for phi in flow.fed_by(edge) {
                mention(program.operands[phi.operand(edge)], end);
                mention(mir::Operand::Temp(phi.result), end.saturating_sub(1));
            }
        }
    }
    intervals
}

/// Gives each item, of one unit, the lowest slot that is free all through its interval.
/// Returns the slots, and how many there are.
pub fn pack(items: &[Interval]) -> (Vec<u32>, u32) {
    let mut order: Vec<usize> = (0..items.len()).collect();
    order.sort_by_key(|&item| items[item].start);
    let (mut slots, mut count) = (vec![0; items.len()], 0);
    let (mut held, mut free) = (BinaryHeap::new(), BinaryHeap::new());
    for item in order {
        while let Some(&Reverse((end, slot))) = held.peek()
            && end < items[item].start
        {
            held.pop();
            free.push(Reverse(slot));
        }
        let Reverse(slot) = free.pop().unwrap_or(Reverse(count));
        count = count.max(slot + 1);
        held.push(Reverse((items[item].end, slot)));
        slots[item] = slot;
    }
    (slots, count)
}

#[inline]
fn whole_wave(operand: mir::Operand) -> Option<Temp> {
    operand.temp().filter(|_| {
        operand
            .class()
            .is_some_and(|class| class.bank == Bank::WholeWave)
    })
}

/// The whole-wave VGPRs. While the others are assigned they sit at the very top of the file.
#[derive(Default)]
pub struct WholeWave {
    /// Each temporary, and where it starts among them.
    homes: Vec<(Temp, u16)>,
    pub count: i32,
}

impl WholeWave {
    pub fn of(program: &Program, liveness: &Liveness) -> Self {
        let blocks = &liveness.values.whole_wave_blocks;
        if blocks.is_empty() {
            return Self::default();
        }
        let intervals =
            intervals_within(program, &liveness.flow, blocks.iter().copied(), whole_wave);
        let mut home_of = vec![None; program.temps.len()];
        let mut homes = Vec::new();
        // Per register: the position up to which it is taken.
        let mut taken: Vec<u32> = Vec::new();
        for position in blocks
            .iter()
            .flat_map(|&id| positions(program.block(BlockId(id))))
        {
            let instruction = &program.instructions[position];
            let reads = 2 * position as u32;

            for temp in program
                .definitions(instruction)
                .iter()
                .copied()
                .filter_map(whole_wave)
            {
                if home_of[temp.index()].is_some() {
                    continue;
                }
                let (dwords, interval) = (
                    usize::from(program.class(temp).dwords),
                    intervals[temp.index()],
                );
                // Only a tied operand hands its register on, since lanes may read each other.
                let tied = instruction
                    .tied
                    .map(|tied| program.uses(instruction)[usize::from(tied)]);
                let inherited = tied.and_then(|tied| {
                    let mir::Operand::Temp(slice) = tied else {
                        return None;
                    };
                    let first = home_of[slice.temp.index()]? + usize::from(slice.first);
                    let dies = intervals[slice.temp.index()].end == reads;
                    (dies && usize::from(slice.class.dwords) == dwords).then_some(first)
                });
                let start = interval.start.min(reads);
                let is_free = |first: &usize| {
                    taken
                        .iter()
                        .skip(*first)
                        .take(dwords)
                        .all(|&end| end < start)
                };
                let first = inherited
                    .or_else(|| (0..taken.len()).find(is_free))
                    .unwrap_or(taken.len());
                taken.resize(taken.len().max(first + dwords), 0);
                taken[first..first + dwords].fill(interval.end);
                home_of[temp.index()] = Some(first);
                homes.push((temp, first as u16));
            }
        }
        Self {
            homes,
            count: taken.len() as i32,
        }
    }

    fn base(&self) -> u16 {
        (Chip::MAX_VGPRS as i32 - self.count) as u16
    }

    /// Each temporary with the index of its first register.
    pub fn registers(&self) -> impl Iterator<Item = (Temp, u16)> {
        self.homes
            .iter()
            .map(|&(temp, first)| (temp, Register::vgpr(self.base() + first, 1).index()))
    }

    /// Moves them down to just above the ordinary VGPRs.
    pub fn settle(&self, code: &mut [Instruction], ordinary: i32) {
        if self.count == 0 {
            return;
        }
        let settled = |register: Register| match register.number().checked_sub(self.base()) {
            Some(first) if register.is_vgpr() => {
                Register::vgpr(ordinary as u16 + first, register.dwords())
            }
            _ => register,
        };
        for instruction in code {
            instruction
                .definitions_mut()
                .iter_mut()
                .for_each(|it| *it = settled(*it));
            for index in 0..instruction.operand_count() {
                if let Operand::Register(register) = instruction.operand(index) {
                    instruction.set_operand(index, settled(register).into());
                }
            }
        }
    }
}
