//! Chooses what to spill: wherever too much is live, whatever is cheapest for the room it gives.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;

use super::recipes::Recipe;
use crate::allocate::flow::{Flow, final_uses, positions};
use crate::allocate::intervals::intervals;
use crate::allocate::liveness::{LiveSet, Liveness};
use crate::allocate::values::{ValueSet, all_of, each, side, tracked};
use crate::mir::{Bank, BlockId, Op, Operand, Program, Slice, Temp};

/// How much more often the body of a loop is taken to run, and how many levels count.
const LOOP_WEIGHT: u64 = 8;
const WEIGHED_DEPTH: u16 = 5;

pub struct Chooser<'a> {
    program: &'a Program,
    liveness: &'a mut Liveness,

    bank: Bank,
    limit: i32,
    costs: Vec<u64>,
    owners: Vec<Temp>,
    victims: Vec<bool>,
    victim_values: ValueSet,
    set: LiveSet,
    /// The live dwords of the victims.
    relief: i32,
    /// Every live temporary that is not a victim, and some that are no longer live.
    candidates: BinaryHeap<Reverse<(u64, Temp)>>,
}

impl<'a> Chooser<'a> {
    /// Per temporary: whether to spill it.
    pub fn choose(
        program: &'a Program,
        liveness: &'a mut Liveness,
        recipes: &[Option<Recipe>],

        bank: Bank,
        limit: i32,
    ) -> Vec<bool> {
        let mut chooser = Self {
            program,
            bank,
            limit,
            costs: costs(program, &liveness.flow, recipes),
            owners: liveness.values.owners(program),
            victims: vec![false; program.temps.len()],
            victim_values: ValueSet::new(&liveness.values),
            set: LiveSet::new(&liveness.values),
            relief: 0,
            candidates: BinaryHeap::new(),
            liveness,
        };
        (0..program.blocks.len() as u32)
            .rev()
            .for_each(|id| chooser.block(BlockId(id)));
        chooser.victims
    }

    fn whole(&self, temp: Temp) -> Slice {
        Slice {
            temp,
            first: 0,
            class: self.program.class(temp),
        }
    }

    fn take(&mut self, temp: Temp) {
        self.victims[temp.index()] = true;
        self.victim_values
            .insert(self.liveness.values.first(temp), all_of(self.whole(temp)));
        self.relief += self.live(temp);
    }

    fn live(&self, temp: Temp) -> i32 {
        let whole = self.whole(temp);
        self.set
            .values
            .get(self.liveness.values.of(whole), all_of(whole))
            .count_ones() as i32
    }

    fn in_memory(&self, temps: &[Temp]) -> i32 {
        temps
            .iter()
            .filter(|temp| self.victims[temp.index()])
            .map(|&temp| self.live(temp))
            .sum()
    }

    /// The temporaries of the bank among some operands, each once.
    fn named(&self, operands: impl Iterator<Item = Operand>) -> SmallVec<[Temp; 8]> {
        let slices = operands
            .filter_map(tracked)
            .filter(|slice| slice.class.bank == self.bank);
        let mut temps: SmallVec<_> = slices.map(|slice| slice.temp).collect();
        temps.sort_unstable();
        temps.dedup();
        temps
    }

    fn consider(&mut self, temp: Temp) {
        if !self.victims[temp.index()] {
            self.candidates
                .push(Reverse((self.costs[temp.index()], temp)));
        }
    }

    fn block(&mut self, id: BlockId) {
        let (program, bank) = (self.program, self.bank);
        let block = program.block(id);
        let at_exit = self.liveness.exit_pressure[id.index()][bank];
        let within = self.liveness.pressure[positions(block)]
            .iter()
            .map(|pressure| pressure[bank]);
        if within.fold(at_exit, i32::max) <= self.limit {
            return;
        }
        self.liveness.resume(&mut self.set, program, id);
        let live_out = self
            .liveness
            .words(self.liveness.live_out[id.index()][side(bank)]);
        let spilled = |word: u32| self.victim_values.0[word as usize];
        self.relief = live_out
            .iter()
            .map(|&(word, bits)| (bits & spilled(word)).count_ones() as i32)
            .sum();
        let kept = live_out.iter().flat_map(|&(word, bits)| {
            each(bits & !spilled(word)).map(move |bit| word * u64::BITS + u32::from(bit))
        });
        let temps = kept.map(|value| self.owners[value as usize]);
        self.candidates = temps
            .map(|temp| Reverse((self.costs[temp.index()], temp)))
            .collect();
        self.relieve_exit(id, at_exit);

        for position in positions(block).rev() {
            let instruction = &program.instructions[position];
            let is_phi = instruction.op == Op::Phi;
            let uses = if is_phi {
                &[]
            } else {
                program.uses(instruction)
            };
            let named = self.named(program.definitions(instruction).iter().chain(uses).copied());
            self.relieve(
                self.liveness.pressure[position][bank],
                if is_phi { &[] } else { &named },
            );
            self.relief -= self.in_memory(&named);
            let dead: SmallVec<[_; 8]> = named
                .iter()
                .copied()
                .filter(|&temp| self.live(temp) == 0)
                .collect();
            self.liveness.step(&mut self.set, program, instruction);
            dead.into_iter().for_each(|temp| self.consider(temp));
            self.relief += self.in_memory(&named);
        }
    }

    fn relieve_exit(&mut self, id: BlockId, pressure: i32) {
        let (program, flow) = (self.program, &self.liveness.flow);
        let edges = flow.edges(id, self.bank).iter();
        let mut phis: Vec<_> = edges
            .flat_map(|&edge| {
                flow.fed_by(edge)
                    .iter()
                    .map(move |phi| (phi.result, phi.operand(edge)))
            })
            .collect();
        phis.retain(|(result, _)| !self.victims[result.temp.index()]);
        let operands = phis.iter().map(|&(_, operand)| program.operands[operand]);
        let named = self.named(operands.chain(final_uses(program, program.block(id))));
        let mut excess = self.relieve(pressure, &named);
        // All that is left are the operands of phis, so the phis themselves go to memory.
        phis.sort_by_key(|(result, _)| self.costs[result.temp.index()]);
        for (result, _) in phis {
            if excess > 0 {
                self.take(result.temp);
                excess -= i32::from(result.class.dwords);
            }
        }
    }

    /// Takes victims at a point where the named temporaries are in registers even if they are
    /// spilled. Returns by how much that falls short.
    fn relieve(&mut self, pressure: i32, named: &[Temp]) -> i32 {
        let mut excess = pressure - self.relief + self.in_memory(named) - self.limit;
        let mut passed_over = Vec::new();
        while excess > 0
            && let Some(candidate @ Reverse((_, temp))) = self.candidates.pop()
        {
            let live = self.live(temp);
            if named.binary_search(&temp).is_ok() {
                passed_over.push(candidate);
            } else if live > 0 && !self.victims[temp.index()] {
                excess -= live;
                self.take(temp);
            }
        }
        self.candidates.extend(passed_over);
        excess
    }
}

/// Per temporary: the memory traffic of spilling it, over the length of code that it relieves.
fn costs(program: &Program, flow: &Flow, recipes: &[Option<Recipe>]) -> Vec<u64> {
    const PRECISION: u64 = 1 << 16;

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
    for ((cost, interval), recipe) in costs.iter_mut().zip(intervals(program, flow)).zip(recipes) {
        let length = u64::from(interval.end.saturating_sub(interval.start)) + 1;
        let discount = match recipe {
            Some(Recipe::Constant(_)) => 8,
            Some(Recipe::Load { .. }) => 4,
            None => 1,
        };
        *cost /= length * discount;
    }
    costs
}
