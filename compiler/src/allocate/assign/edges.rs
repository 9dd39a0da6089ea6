//! Carries the assignment from block to block, and resolves the phis.
//!
//! Few values ever move, so a block's assignment is not stored. It is the locations as they were
//! at the moment of the file's history when its first predecessor ended.

use raddle_isa::Register;

use super::file::{Moment, Registers, lowest_run, span};
use super::{Assigner, Failure, Lanes, Result};
use crate::allocate::copies::Move;
use crate::allocate::flow::{Edge, Phi};
use crate::allocate::liveness::Snapshot;
use crate::allocate::pressure::Pressure;
use crate::allocate::values::{BANKS, Value, all_of, each, side, tracked};
use crate::mir::{Bank, BlockId};

/// In place of the register of a phi that no edge has given a value yet.
const UNSEATED: u16 = u16::MAX;

/// How one bank of a block starts.
#[derive(Clone, Copy)]
pub struct Entry {
    moment: Moment,
    /// Where the registers of its phis start in the list of them.
    phis: u32,
}

impl Assigner<'_> {
    pub(super) fn receive_arguments(&mut self) -> Result {
        for &(temp, register) in &self.program.arguments {
            self.locate(temp, register.index());
            // The hardware writes them whether or not they are used.
            self.file
                .touched
                .insert_run(register.index(), register.dwords());
            self.plan_around(temp, register.index());
            self.reach(register)?;
        }
        for bank in BANKS {
            self.record(Edge {
                bank,
                target: BlockId(0),
                index: 0,
            });
        }
        Ok(())
    }

    /// Widens the limits to a register that the ABI prescribes.
    pub(super) fn reach(&mut self, register: Register) -> Result {
        let bank = if register.is_vgpr() {
            Bank::Vgpr
        } else {
            Bank::Sgpr
        };
        let end = i32::from(register.number()) + i32::from(register.dwords());
        if register.is_vgpr() || register.is_sgpr() {
            if end > self.limits.most[bank] {
                return Err(Failure::Malformed(
                    "the ABI names a register beyond the budget",
                ));
            }
            self.limits.roomy = self.limits.roomy.max(Pressure::of(bank, end));
        }
        Ok(())
    }

    pub(super) fn enter_block(&mut self, id: BlockId) {
        let block = self.program.block(id);
        self.lanes = Lanes::Unknown;
        self.expire_reservations(id);
        self.enter_bank(id, Bank::Sgpr);
        // A block that no lane visits leaves the VGPRs as they are.
        if id.0 == 0
            || !block.logical_predecessors.is_empty()
            || !block.logical_successors.is_empty()
        {
            self.enter_bank(id, Bank::Vgpr);
        }
    }

    #[inline]
    fn enter_bank(&mut self, id: BlockId, bank: Bank) {
        let liveness = self.liveness;
        let live_in = liveness.live_in[id.index()][side(bank)];
        let held = std::mem::replace(
            &mut self.held[side(bank)],
            liveness.live_out[id.index()][side(bank)],
        );
        let entry = match self.entries[id.index()][side(bank)] {
            Some(entry) if entry.moment == self.file.now() => {
                if held != live_in {
                    self.change_over(held, live_in);
                }
                entry
            }
            Some(entry) => {
                self.file.empty(bank);
                liveness
                    .members(live_in)
                    .for_each(|value| self.file.rewind(value, entry.moment));
                entry
            }
            None => self.invent_entry(id, bank),
        };
        let mut next = entry.phis as usize;
        for phi in liveness.flow.phis(id, bank) {
            let first = liveness.values.of(phi.result);
            for dword in each(all_of(phi.result) & !liveness.ends[phi.definition]) {
                self.file.occupy(
                    self.phi_registers[next + usize::from(dword)],
                    first + Value::from(dword),
                );
            }
            next += usize::from(phi.result.class.dwords);
        }
        if let Some(claims) = &mut self.claims {
            let phis = liveness.flow.phis(id, bank).iter().flat_map(|phi| {
                let used = all_of(phi.result) & !liveness.ends[phi.definition];
                each(used).map(|dword| liveness.values.of(phi.result) + Value::from(dword))
            });
            let values = liveness.members(live_in).chain(phis);
            claims[id.index()][side(bank)] = values
                .map(|value| (value, self.file.location(value)))
                .collect();
        }
    }

    /// Frees the values that are only in the old set, and brings back those only in the new.
    fn change_over(&mut self, old: Snapshot, new: Snapshot) {
        let only_in = |this: Snapshot, other: Snapshot| {
            let mut others = self.liveness.words(other);
            self.liveness
                .words(this)
                .iter()
                .filter_map(move |&(word, mut bits)| {
                    while let [(other, common), rest @ ..] = others
                        && *other <= word
                    {
                        bits &= if *other == word { !common } else { u64::MAX };
                        others = rest;
                    }
                    (bits != 0).then_some((word * u64::BITS, bits))
                })
        };
        for (first, bits) in only_in(old, new) {
            each(bits).for_each(|bit| self.file.release(first + Value::from(bit)));
        }
        for (first, bits) in only_in(new, old) {
            for value in each(bits).map(|bit| first + Value::from(bit)) {
                self.file.occupy(self.file.location(value), value);
            }
        }
    }

    /// No edge of this graph leads to the block, so any registers will do.
    #[cold]
    fn invent_entry(&mut self, id: BlockId, bank: Bank) -> Entry {
        self.file.empty(bank);
        let mut registers = span(bank, Pressure::of(bank, self.liveness.peak[bank]));
        for (value, index) in self
            .liveness
            .members(self.liveness.live_in[id.index()][side(bank)])
            .zip(&mut registers)
        {
            self.file.relocate(value, index);
            self.file.free.remove(index);
        }
        self.file.moved.clear();
        let entry = Entry {
            moment: self.file.now(),
            phis: self.phi_registers.len() as u32,
        };
        self.phi_registers.extend(registers);
        self.entries[id.index()][side(bank)] = Some(entry);
        entry
    }

    /// Makes the current assignment the one that the edge's target starts with.
    #[inline]
    fn record(&mut self, edge: Edge) {
        let entry = Entry {
            moment: self.file.now(),
            phis: self.phi_registers.len() as u32,
        };
        self.entries[edge.target.index()][side(edge.bank)] = Some(entry);
        for phi in self.liveness.flow.fed_by(edge) {
            if edge.defers(self.program, *phi) {
                self.phi_registers
                    .extend((0..phi.result.class.dwords).map(|_| UNSEATED));
                continue;
            }
            let operand = phi.operand(edge);
            let donor = tracked(self.program.operands[operand]).filter(|_| self.dies(operand));
            let holder = donor.unwrap_or(phi.result);
            let target = self.program.block(edge.target);
            let until = target.loop_end.map_or(target.instructions.start, |last| {
                self.program.block(last).instructions.end
            });
            for dword in 0..holder.class.dwords {
                let index = self.location(holder, dword);
                self.phi_registers.push(index);
                self.awaited.reserve(index, 1, until);
                if donor.is_none() {
                    self.file.free.insert(index);
                }
            }
            let first = self.location(holder, 0);
            self.plans[phi.result.temp.index()] = Some(first);
            self.plan_around(phi.result.temp, first);
        }
    }

    pub(super) fn record_first_edges(&mut self, from: BlockId) {
        for &edge in self
            .liveness
            .flow
            .all_edges(from)
            .iter()
            .filter(|edge| edge.index == 0)
        {
            self.record(edge);
        }
    }

    /// Emits the copies of a bank's outgoing edges. Returns whether there were any for an edge
    /// that has to adapt, after which the assignment no longer describes the registers.
    #[inline]
    pub(super) fn prepare_edges(&mut self, from: BlockId, bank: Bank) -> Result<bool> {
        let flow = &self.liveness.flow;
        let edges = flow.edges(from, bank);
        for &edge in edges
            .iter()
            .filter(|edge| edge.index == 0 && !flow.fed_by(**edge).is_empty())
        {
            self.seat_phis(edge)?;
        }
        let before = self.sources.len();
        for &edge in edges.iter().filter(|edge| edge.index > 0) {
            self.adapt(edge)?;
        }
        Ok(self.sources.len() > before)
    }

    /// Gives registers to the phis that cannot take over their first operand's.
    fn seat_phis(&mut self, edge: Edge) -> Result {
        for phi in self.liveness.flow.fed_by(edge) {
            if !self.dies(phi.operand(edge)) && !edge.defers(self.program, *phi) {
                let first = self.place_copied(phi.result)?;
                self.copy(
                    first,
                    phi.result.class.dwords,
                    self.program.operands[phi.operand(edge)],
                );
                self.occupy(phi.result, first);
            }
            if !self.file.moved.is_empty() {
                self.flush()?;
            }
        }
        self.flush()
    }

    /// Gives registers to the phis that the first edge left without: if possible, those in which
    /// this edge has their operands.
    fn seat_late(&mut self, edge: Edge, entry: Entry) -> Result {
        let liveness = self.liveness;
        let mut open = !Registers::default();
        for value in liveness.members(liveness.live_in[edge.target.index()][side(edge.bank)]) {
            open.remove(self.file.location_at(value, entry.moment));
        }
        let mut unseated: Vec<(Phi, usize)> = Vec::new();
        let mut next = entry.phis as usize;
        for &phi in liveness.flow.fed_by(edge) {
            let seats = &self.phi_registers[next..][..phi.result.class.dwords.into()];
            match seats {
                [UNSEATED, ..] => unseated.push((phi, next)),
                _ => seats.iter().for_each(|&index| open.remove(index)),
            }
            next += seats.len();
        }
        for is_last_resort in [false, true] {
            for &(phi, seats) in &unseated {
                let class = phi.result.class;
                let operand = tracked(self.program.operands[phi.operand(edge)]);
                let wishes = [
                    operand.map(|it| self.location(it, 0)),
                    self.planned_place(phi.result.temp),
                ];
                let mut wishes = wishes
                    .into_iter()
                    .take(1 + usize::from(is_last_resort))
                    .flatten();
                let mut first = wishes
                    .find(|&it| self.is_valid(class, it) && open.contains_run(it, class.dwords));
                if self.phi_registers[seats] != UNSEATED {
                    continue;
                }
                while first.is_none() && is_last_resort {
                    first =
                        lowest_run(class, span(edge.bank, self.limits.roomy), |word| open[word]);
                    if first.is_none() {
                        self.grow(edge.bank)?;
                    }
                }
                let Some(first) = first else { continue };
                for (seat, index) in self.phi_registers[seats..][..class.dwords.into()]
                    .iter_mut()
                    .zip(first..)
                {
                    *seat = index;
                    open.remove(index);
                }
                self.plans[phi.result.temp.index()] = Some(first);
                self.plan_around(phi.result.temp, first);
            }
        }
        Ok(())
    }

    /// Copies everything to where the target, which has its assignment already, expects it.
    fn adapt(&mut self, edge: Edge) -> Result {
        let liveness = self.liveness;
        let entry = self.entries[edge.target.index()][side(edge.bank)];
        let entry = entry.ok_or(Failure::Malformed(
            "a block's predecessors are out of order",
        ))?;
        if entry.moment != self.file.now() {
            for value in liveness.members(liveness.live_in[edge.target.index()][side(edge.bank)]) {
                let (to, from) = (
                    self.file.location_at(value, entry.moment),
                    self.file.location(value),
                );
                if to != from {
                    self.copies.moves.push(Move::between(to, from));
                }
            }
        }
        let dwords: usize = liveness
            .flow
            .fed_by(edge)
            .iter()
            .map(|phi| usize::from(phi.result.class.dwords))
            .sum();
        let mut next = entry.phis as usize;
        if self.phi_registers[next..next + dwords].contains(&UNSEATED) {
            self.seat_late(edge, entry)?;
        }
        for phi in liveness.flow.fed_by(edge) {
            for dword in each(all_of(phi.result) & !liveness.ends[phi.definition]) {
                let to = self.phi_registers[next + usize::from(dword)];
                let from = self.dword_of(self.program.operands[phi.operand(edge)], dword);
                self.copies.moves.extend(from.map(|from| Move { to, from }));
            }
            next += usize::from(phi.result.class.dwords);
        }
        self.flush()
    }
}
