//! The one meter for machine code, whichever compiler made it.
//!
//! `cycles` estimates the time of one wave that has its SIMD to itself: instructions issue in
//! order, each once its operands are ready and its waits are over. Both sides of every branch
//! count, and each level of loop multiplies the cost of what it holds.

mod loops;

use std::collections::VecDeque;

use crate::Generation::*;
use crate::{Flags, Format, Instruction, Isa, Opcode, Rate, Register, Waitcnt, WaveSize};

const LOOP_WEIGHT: u64 = 8;
/// Loops nested deeper than this weigh no more.
const WEIGHED_DEPTH: u32 = 3;

const SALU_LATENCY: u64 = 2;
const VALU_LATENCY: u64 = 5;
const TRANSCENDENTAL_LATENCY: u64 = 10;
const BRANCH_CYCLES: u64 = 4;
const SMEM_LATENCY: u64 = 40;
const LDS_LATENCY: u64 = 24;
const EXPORT_LATENCY: u64 = 16;
const VMEM_LATENCY: u64 = 320;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// All that can execute, waits and hints included. A VOPD pair is one.
    pub instructions: u32,
    /// Without the padding and the data that follow the code.
    pub code_bytes: u32,
    pub cycles: u64,
    /// One more than the highest number of VGPR, and of SGPR, that an instruction names.
    pub vgprs: u32,
    pub sgprs: u32,
    pub valu: u32,
    pub salu: u32,
    pub smem: u32,
    pub vmem: u32,
    pub lds: u32,
    pub branches: u32,
    /// Moves of registers and constants.
    pub copies: u32,
}

/// What a wait can wait for.
#[derive(Clone, Copy)]
enum Counter {
    Load,
    Sample,
    Store,
    Lds,
    Scalar,
    Export,
}

/// Follows the time of a wave through a sequence of instructions.
struct Meter {
    isa: Isa,
    statistics: Statistics,
    now: u64,
    /// How often the current instruction is taken to run.
    weight: u64,
    ready: [u64; Register::SPACE],
    /// When each outstanding access ends, and its weight; oldest first.
    pending: [VecDeque<(u64, u64)>; Counter::Export as usize + 1],
}

impl Isa {
    /// Measures a binary, up to its padding or the first dword that is no instruction.
    pub fn statistics(self, code: &[u32]) -> Statistics {
        let mut end = code.len();
        let mut instructions = Vec::with_capacity(code.len());
        for (position, decoded) in self.instructions(code) {
            match decoded {
                Ok(it) if it.opcode != Opcode::SCodeEnd => instructions.push((position, it)),
                _ => {
                    end = position;
                    break;
                }
            }
        }

        let mut meter = Meter::new(self);
        instructions
            .iter()
            .for_each(|(_, instruction)| meter.count(instruction));
        for block in loops::blocks(&instructions) {
            meter.weight = LOOP_WEIGHT.pow(block.loop_depth.min(WEIGHED_DEPTH));
            instructions[block.instructions]
                .iter()
                .for_each(|(_, instruction)| meter.run(instruction));
        }
        Statistics {
            code_bytes: end as u32 * 4,
            ..meter.statistics
        }
    }
}

impl Meter {
    fn new(isa: Isa) -> Self {
        let pending = Default::default();
        Self {
            isa,
            statistics: Statistics::default(),
            now: 0,
            weight: 1,
            ready: [0; Register::SPACE],
            pending,
        }
    }

    fn run(&mut self, instruction: &Instruction) {
        self.wait(instruction);
        let start = self.now;
        for register in instruction.reads(self.isa.wave) {
            self.now = register
                .indices()
                .fold(self.now, |now, index| now.max(self.ready[index]));
        }
        let (issue, latency) = self.cost(instruction);
        for register in instruction.writes(self.isa.wave) {
            self.ready[register.indices()].fill(self.now + latency);
        }
        if let Some((counter, latency)) = self.access(instruction) {
            self.pending[counter as usize].push_back((self.now + latency, self.weight));
        }
        self.now += issue;
        self.statistics.cycles += (self.now - start) * self.weight;
    }

    fn count(&mut self, instruction: &Instruction) {
        let (totals, opcode) = (&mut self.statistics, instruction.opcode);
        let format = opcode.format();
        totals.instructions += 1;
        totals.valu += u32::from(format.is_valu());
        totals.salu += u32::from(format.is_salu());
        totals.smem += u32::from(format == Format::Smem);
        totals.vmem += u32::from(format.is_vmem());
        totals.lds += u32::from(format == Format::Ds);
        totals.branches += u32::from(opcode.has(Flags::BRANCH));
        let moves = [
            Opcode::VMovB32,
            Opcode::SMovB32,
            Opcode::SMovB64,
            Opcode::SMovkI32,
        ];
        totals.copies += u32::from(moves.contains(&opcode));
        for register in instruction
            .operand_registers()
            .chain(instruction.definitions().iter().copied())
        {
            let end = u32::from(register.number()) + u32::from(register.dwords());
            if register.is_vgpr() {
                totals.vgprs = totals.vgprs.max(end);
            } else if register.is_sgpr() {
                totals.sgprs = totals.sgprs.max(end);
            }
        }
    }

    /// Cycles until the next instruction can issue, and until the result can be read.
    fn cost(&self, instruction: &Instruction) -> (u64, u64) {
        let (opcode, generation) = (instruction.opcode, self.isa.generation());
        let slowness = match opcode.rate() {
            Rate::Full => 1,
            Rate::Half => 2,
            Rate::Quarter | Rate::Transcendental => 4,
            Rate::Double => 16,
        };
        // Before RDNA a wave issues every fourth cycle, and results are always ready by then.
        if generation < Gfx10 {
            return (4 * slowness, 0);
        }
        let passes = if self.isa.wave == WaveSize::Wave64 {
            2
        } else {
            1
        };
        match opcode.format() {
            _ if opcode == Opcode::SDelayAlu || opcode == Opcode::SClause => (0, 0),
            _ if opcode.has(Flags::BRANCH) => (BRANCH_CYCLES, 0),
            _ if opcode.is_transcendental() => (passes, TRANSCENDENTAL_LATENCY + 4 * (passes - 1)),
            format if format.is_valu() => (slowness * passes, VALU_LATENCY + slowness * passes - 1),
            format if format.is_scalar() => (1, SALU_LATENCY),
            _ => (passes, 0),
        }
    }

    /// Before GFX12 samples count with loads and scalar loads with LDS; before GFX10, stores too.
    fn access(&self, instruction: &Instruction) -> Option<(Counter, u64)> {
        let (opcode, generation) = (instruction.opcode, self.isa.generation());
        let is_split = generation >= Gfx12;
        Some(match opcode.format() {
            Format::Smem => (
                if is_split {
                    Counter::Scalar
                } else {
                    Counter::Lds
                },
                SMEM_LATENCY,
            ),
            Format::Ds => (Counter::Lds, LDS_LATENCY),
            Format::Exp | Format::Ldsdir => (Counter::Export, EXPORT_LATENCY),
            format if !format.is_vmem() || opcode.has(Flags::EFFECT) => return None,
            _ if instruction.definitions().is_empty() && generation >= Gfx10 => {
                (Counter::Store, VMEM_LATENCY)
            }
            _ if is_split && opcode.uses_sample_encoding() => (Counter::Sample, VMEM_LATENCY),
            _ => (Counter::Load, VMEM_LATENCY),
        })
    }

    fn wait(&mut self, instruction: &Instruction) {
        let immediate = instruction.modifiers.immediate();
        let count = usize::from(immediate & 0x3f);
        match instruction.opcode {
            Opcode::SWaitcnt => {
                let generation = self.isa.generation();
                let (wait, none) = (
                    Waitcnt::unpack(immediate, generation),
                    Waitcnt::none(generation),
                );
                let counters = [
                    (Counter::Load, wait.vm, none.vm),
                    (Counter::Lds, wait.lgkm, none.lgkm),
                    (Counter::Export, wait.exp, none.exp),
                ];
                for (counter, count, _) in
                    counters.into_iter().filter(|(_, count, none)| count < none)
                {
                    self.drain(counter, count.into());
                }
            }
            Opcode::SWaitcntVscnt | Opcode::SWaitStorecnt => self.drain(Counter::Store, count),
            Opcode::SWaitLoadcnt | Opcode::SWaitBvhcnt => self.drain(Counter::Load, count),
            Opcode::SWaitSamplecnt => self.drain(Counter::Sample, count),
            Opcode::SWaitDscnt => self.drain(Counter::Lds, count),
            Opcode::SWaitKmcnt => self.drain(Counter::Scalar, count),
            Opcode::SWaitExpcnt => self.drain(Counter::Export, count),
            opcode @ (Opcode::SWaitLoadcntDscnt | Opcode::SWaitStorecntDscnt) => {
                let loads = opcode == Opcode::SWaitLoadcntDscnt;
                self.drain(
                    if loads { Counter::Load } else { Counter::Store },
                    usize::from(immediate >> 8),
                );
                self.drain(Counter::Lds, count);
            }
            opcode if opcode.format() == Format::Vinterp => {
                let count = instruction.modifiers.valu().wait_exp;
                if count < Waitcnt::none(self.isa.generation()).exp {
                    self.drain(Counter::Export, count.into());
                }
            }
            _ => {}
        }
    }

    /// Waits until at most so many accesses are outstanding.
    fn drain(&mut self, counter: Counter, count: usize) {
        let pending = &mut self.pending[counter as usize];
        for (end, weight) in pending.drain(..pending.len().saturating_sub(count)) {
            // An access from before a loop delays only its first round.
            self.statistics.cycles += end.saturating_sub(self.now) * weight.min(self.weight);
            self.now = self.now.max(end);
        }
    }
}
