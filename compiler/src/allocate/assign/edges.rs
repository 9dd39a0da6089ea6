//! Carries the assignment from block to block, and resolves the phis.

use std::ops::Range;

use raddle_isa::{self as isa, Opcode, Register};

use super::file::{Registers, VCC, Value, lowest_run, span};
use super::{Assigner, COPY, Failure, Lanes, Result};
use crate::allocate::copies::Move;
use crate::allocate::liveness::{BANKS, Edge, Pressure, all_of, each, tracked};
use crate::finish;
use crate::mir::{Bank, BlockId, Class, Condition, Operand, Program, Terminator};

/// Where each block expects its values. Per bank, there is one register for each dword that is
/// live into it, then one for each dword of its phis.
pub struct Entries {
    ranges: Vec<[Option<Range<u32>>; 2]>,
    registers: Vec<u16>,
}

impl Entries {
    pub(super) fn new(program: &Program) -> Self {
        Self {
            ranges: vec![[None, None]; program.blocks.len()],
            registers: Vec::new(),
        }
    }

    fn range(&self, block: BlockId, bank: Bank) -> Option<Range<usize>> {
        let range = self.ranges[block.index()][usize::from(bank == Bank::Vgpr)].as_ref()?;
        Some(range.start as usize..range.end as usize)
    }

    pub fn of(&self, block: BlockId, bank: Bank) -> &[u16] {
        &self.registers[self.range(block, bank).unwrap_or_default()]
    }
}

impl Assigner<'_> {
    pub(super) fn receive_arguments(&mut self) -> Result {
        for &(temp, register) in &self.program.arguments {
            let bank = self.program.class(temp).bank;
            self.locate(temp, register.index());
            // The hardware writes them whether or not they are used.
            self.file
                .touched
                .insert_run(register.index(), register.dwords());
            self.plan_around(temp, register.index());
            self.reach(bank, register)?;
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
    fn reach(&mut self, bank: Bank, register: Register) -> Result {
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

    pub(super) fn enter_block(&mut self, id: BlockId) -> Result {
        let (program, liveness) = (self.program, self.liveness);
        self.file.free = !Registers::default();
        self.lanes = Lanes::Unknown;
        if id.0 > 0 {
            self.planned = Registers::default();
        }
        self.phi_registers.retain(|&(_, last)| last >= id);
        self.awaited = Registers::default();
        self.phi_registers
            .iter()
            .for_each(|&(index, _)| self.awaited.insert(index));
        for bank in BANKS {
            let own = Edge {
                bank,
                target: id,
                index: 0,
            };
            let range = match self.entries.range(id, bank) {
                Some(range) => range,
                None => self.invent_entry(own),
            };
            let mut registers = self.entries.registers[range].iter();
            for &(temp, dwords) in liveness.live_in(id, bank) {
                for (dword, &index) in each(dwords).zip(&mut registers) {
                    self.file
                        .occupy(index, self.values[temp.index()] + Value::from(dword));
                }
            }
            for phi in own.phis(program) {
                let value = self.values[phi.result.temp.index()];
                for (dword, &index) in (0..phi.result.class.dwords).zip(&mut registers) {
                    if liveness.ends[phi.definition] >> dword & 1 == 0 {
                        self.file.occupy(index, value + Value::from(dword));
                    }
                }
            }
        }
        Ok(())
    }

    /// No edge of this graph leads to the block, so any registers will do.
    fn invent_entry(&mut self, edge: Edge) -> Range<usize> {
        let live_in = self.liveness.live_in(edge.target, edge.bank).iter();
        let phis = edge
            .phis(self.program)
            .map(|phi| u32::from(phi.result.class.dwords));
        let count: u32 = live_in
            .map(|(_, dwords)| dwords.count_ones())
            .chain(phis)
            .sum();
        let start = self.entries.registers.len();
        self.entries
            .registers
            .extend(span(edge.bank, Pressure::of(edge.bank, count as i32)));
        self.close_entry(edge, start);
        start..self.entries.registers.len()
    }

    fn close_entry(&mut self, edge: Edge, start: usize) {
        let range = start as u32..self.entries.registers.len() as u32;
        self.entries.ranges[edge.target.index()][usize::from(edge.bank == Bank::Vgpr)] =
            Some(range);
    }

    /// Makes the current assignment the one that the edge's target starts with.
    fn record(&mut self, edge: Edge) {
        let start = self.entries.registers.len();
        for &(temp, dwords) in self.liveness.live_in(edge.target, edge.bank) {
            let locations = &self.file.location[self.values[temp.index()] as usize..];
            self.entries
                .registers
                .extend(each(dwords).map(|dword| locations[usize::from(dword)]));
        }
        let target = self.program.block(edge.target);
        let last_writer = target
            .loop_end
            .unwrap_or(BlockId(edge.target.0.saturating_sub(1)));
        for phi in edge.phis(self.program) {
            let donor =
                tracked(self.program.operands[phi.operand]).filter(|_| self.dies(phi.operand));
            let holder = donor.unwrap_or(phi.result);
            for dword in 0..holder.class.dwords {
                let index = self.location(holder, dword);
                self.entries.registers.push(index);
                self.phi_registers.push((index, last_writer));
            }
            let first = self.location(holder, 0);
            self.plans[phi.result.temp.index()] = Some(first);
            self.plan_around(phi.result.temp, first);
        }
        self.close_entry(edge, start);
    }

    /// Emits the copies of a bank's outgoing edges. Returns whether there were any for an edge
    /// that has to adapt, after which the assignment no longer describes the registers.
    pub(super) fn prepare_edges(&mut self, from: BlockId, bank: Bank) -> Result<bool> {
        let edges = Edge::leaving(self.program, from, bank);
        for &edge in edges.iter().filter(|edge| edge.index == 0) {
            for phi in edge.phis(self.program) {
                if !self.dies(phi.operand) {
                    let first = self.place_copied(phi.result)?;
                    self.copy(
                        first,
                        phi.result.class.dwords,
                        self.program.operands[phi.operand],
                    );
                    self.occupy(phi.result, first);
                }
                if !self.file.moved.is_empty() {
                    self.flush()?;
                }
            }
        }
        self.flush()?;
        let before = self.sources.len();
        for &edge in edges.iter().filter(|edge| edge.index > 0) {
            self.adapt(edge)?;
        }
        Ok(self.sources.len() > before)
    }

    /// Copies everything to where the target, which has its assignment already, expects it.
    fn adapt(&mut self, edge: Edge) -> Result {
        let range = self.entries.range(edge.target, edge.bank);
        let range = range.ok_or(Failure::Malformed(
            "a block's predecessors are out of order",
        ))?;
        let mut next = range.start;
        for &(temp, dwords) in self.liveness.live_in(edge.target, edge.bank) {
            let locations = &self.file.location[self.values[temp.index()] as usize..];
            for dword in each(dwords) {
                let (to, from) = (self.entries.registers[next], locations[usize::from(dword)]);
                if to != from {
                    self.copies.moves.push(Move::between(to, from));
                }
                next += 1;
            }
        }
        for phi in edge.phis(self.program) {
            for dword in each(all_of(phi.result) & !self.liveness.ends[phi.definition]) {
                let to = self.entries.registers[next + usize::from(dword)];
                let from = self.dword_of(self.program.operands[phi.operand], dword);
                self.copies.moves.extend(from.map(|from| Move { to, from }));
            }
            next += usize::from(phi.result.class.dwords);
        }
        if self.copies.moves.is_empty() {
            return Ok(());
        }
        let mut taken = Registers::default();
        self.entries.registers[range]
            .iter()
            .for_each(|&index| taken.insert(index));
        self.flush_around(taken)
    }

    pub(super) fn leave_block(&mut self, id: BlockId) -> Result<finish::Terminator> {
        let terminator = match self.program.block(id).terminator {
            Terminator::End => {
                self.emit(isa::Instruction::sopp(Opcode::SEndpgm, 0), COPY);
                finish::Terminator::None
            }
            Terminator::Jump(address) => {
                self.jump(address)?;
                finish::Terminator::None
            }
            Terminator::Goto(target) => {
                self.prepare_edges(id, Bank::Sgpr)?;
                finish::Terminator::Goto(target.0)
            }
            Terminator::Branch {
                condition,
                taken,
                otherwise,
            } => {
                let opcode = self.branch(id, condition)?;
                finish::Terminator::Branch {
                    opcode,
                    taken: taken.0,
                    otherwise: otherwise.0,
                }
            }
        };
        for edge in BANKS
            .into_iter()
            .flat_map(|bank| Edge::leaving(self.program, id, bank))
        {
            if edge.index == 0 {
                self.record(edge);
            }
        }
        Ok(terminator)
    }

    /// Emits the scalar copies of a conditional branch, and returns its opcode.
    fn branch(&mut self, id: BlockId, condition: Condition) -> Result<Opcode> {
        let (opcode, mask) = match condition {
            Condition::Scc => (Opcode::SCbranchScc1, None),
            Condition::ExecZero => (Opcode::SCbranchExecz, None),
            Condition::AnyLane(mask) => (Opcode::SCbranchScc1, Some(mask)),
        };
        let Some(mask) = mask else {
            self.prepare_edges(id, Bank::Sgpr)?;
            return Ok(opcode);
        };
        let wave = self.program.wave;
        let place = self
            .physical(mask)
            .register()
            .filter(|_| !self.is_scattered(mask));
        let adapts = Edge::leaving(self.program, id, Bank::Sgpr)
            .iter()
            .any(|edge| edge.index > 0);
        let opcode = if place == Some(Register::exec(wave)) {
            Opcode::SCbranchExecnz
        } else if place == Some(Register::vcc(wave)) && !adapts {
            Opcode::SCbranchVccnz
        } else {
            self.test(mask)?;
            opcode
        };
        self.prepare_edges(id, Bank::Sgpr)?;
        Ok(opcode)
    }

    /// Sets SCC if a lane mask is not zero.
    fn test(&mut self, mask: Operand) -> Result {
        let compare =
            |opcode, value| isa::Instruction::new(opcode, &[], &[value, isa::Operand::ZERO]);
        let test = match (self.program.wave.mask_dwords(), tracked(mask)) {
            (1, _) => compare(Opcode::SCmpLgU32, self.physical(mask)),
            (_, Some(slice))
                if self.is_scattered(mask) || !Opcode::SCmpLgU64.exists_on(self.generation) =>
            {
                let single = Class::sgpr(1);
                let spare = self
                    .any_free(single)
                    .or(Some(VCC).filter(|&vcc| self.is_open(single, vcc)));
                let spare = spare.ok_or(Failure::Crowded(Bank::Sgpr))?;
                self.file.touched.insert(spare);
                let halves =
                    [0, 1].map(|dword| Register::new(self.location(slice, dword), 1).into());
                isa::Instruction::new(Opcode::SOrB32, &[Register::new(spare, 1)], &halves)
            }
            _ => compare(Opcode::SCmpLgU64, self.physical(mask)),
        };
        self.emit(test, COPY);
        Ok(())
    }

    /// Puts what is handed over in place, and the address somewhere else.
    fn jump(&mut self, address: Operand) -> Result {
        let mut taken = Registers::default();
        for &(value, register) in &self.program.handed_over {
            self.reach(
                if register.is_vgpr() {
                    Bank::Vgpr
                } else {
                    Bank::Sgpr
                },
                register,
            )?;
            self.copy(register.index(), register.dwords(), value);
            taken.insert_run(register.index(), register.dwords());
        }
        let pair = Class::sgpr(2);
        let current = self
            .physical(address)
            .register()
            .filter(|_| !self.is_scattered(address));
        let current = current
            .map(Register::index)
            .filter(|&first| (!taken).contains_run(first, 2));
        let first = current.or_else(|| {
            lowest_run(pair, span(Bank::Sgpr, self.limits.most), |word| {
                !taken[word]
            })
        });
        let first = first.ok_or(Failure::Crowded(Bank::Sgpr))?;
        self.copy(first, 2, address);
        taken.insert_run(first, 2);
        self.file.touched = self.file.touched | taken;
        self.lanes = Lanes::Own;
        self.flush_around(taken)?;
        self.emit(
            isa::Instruction::new(Opcode::SSetpcB64, &[], &[Register::new(first, 2).into()]),
            COPY,
        );
        Ok(())
    }
}
