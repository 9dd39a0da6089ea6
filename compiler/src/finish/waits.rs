//! Waits for memory, interpolation and export instructions, as late and as loosely as is safe.
//!
//! Each kind of operation completes in order with its own kind, scalar loads apart. So an
//! operation is complete once its counter is no higher than the number of its kind issued since.

use raddle_isa::{
    Export, Features, Flags, Format, Generation, Instruction, Isa, Opcode, Register, Valu, Waitcnt,
};
use smallvec::SmallVec;

use super::code::Code;
use super::flow::{self, State};
use super::prelude::{Counter, Wait};
use super::registers::RegisterSet;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Queue {
    VectorLoad,
    /// From GFX12. Before, samples are vector loads.
    Sample,
    VectorStore,
    Lds,
    /// Scalar loads, messages and flat accesses, which complete in any order.
    Scalar(Counter),
    ParameterLoad,
    /// An export reads its registers, and exec, some time after it is issued.
    Export(ExportKind),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ExportKind {
    Color,
    Depth,
    Position,
    Primitive,
    DualSource,
    Parameter,
}

/// Where a vertex prolog may be loading attributes: four for each of 32, after the system values.
fn prolog_vgprs(generation: Generation, merged: bool) -> std::ops::Range<u16> {
    if generation >= Generation::Gfx12 || !merged {
        4..133
    } else {
        6..138
    }
}

impl Queue {
    #[inline]
    fn of(instruction: &Instruction, generation: Generation) -> Option<Queue> {
        let opcode = instruction.opcode;
        let is_split = generation >= Generation::Gfx12;
        let scalar = Queue::Scalar(if is_split {
            Counter::Scalars
        } else {
            Counter::Lds
        });
        Some(match opcode.format() {
            Format::Smem => scalar,
            // GDS keeps no order with LDS.
            Format::Ds if instruction.modifiers.ds().gds => scalar,
            Format::Ds => Queue::Lds,
            Format::Ldsdir => Queue::ParameterLoad,
            Format::Exp => Queue::Export(match instruction.modifiers.export().target {
                Export::MRTZ => ExportKind::Depth,
                Export::PRIMITIVE => ExportKind::Primitive,
                Export::PARAMETER0.. => ExportKind::Parameter,
                Export::DUAL_SOURCE0.. => ExportKind::DualSource,
                Export::POSITION0.. => ExportKind::Position,
                _ => ExportKind::Color,
            }),
            Format::Flat => Queue::Scalar(Counter::VectorLoads),
            // Before RDNA stores are counted with loads, and keep their order with them.
            format if format.is_vmem() && generation.is_gcn() => Queue::VectorLoad,
            format if format.is_vmem() => match instruction.definitions() {
                [] if opcode.has(Flags::STORE | Flags::ATOMIC) => Queue::VectorStore,
                [] => return None,
                _ if is_split
                    && (opcode.has(Flags::SAMPLER) || opcode == Opcode::ImageMsaaLoad) =>
                {
                    Queue::Sample
                }
                _ => Queue::VectorLoad,
            },
            _ => match opcode {
                Opcode::SSendmsgRtnB32 | Opcode::SSendmsgRtnB64 => scalar,
                _ => return None,
            },
        })
    }

    fn counter(self) -> Counter {
        match self {
            Queue::VectorLoad => Counter::VectorLoads,
            Queue::VectorStore => Counter::VectorStores,
            Queue::Sample => Counter::Samples,
            Queue::Lds => Counter::Lds,
            Queue::Scalar(counter) => counter,
            Queue::ParameterLoad | Queue::Export(_) => Counter::Exports,
        }
    }

    /// The highest count that still waits.
    fn most_younger(self, generation: Generation) -> u8 {
        let none = Waitcnt::none(generation);
        match self {
            Queue::Scalar(_) => 0,
            Queue::ParameterLoad | Queue::Export(_) => 6,
            Queue::Lds => none.lgkm - 1,
            _ => none.vm - 1,
        }
    }
}

/// A register that an operation in flight will write, or for an export read.
#[derive(Clone, Copy)]
struct Claim {
    register: Register,
    queue: Queue,
    /// The fewest operations of its queue that may have been issued since.
    younger: u8,
    /// A later write of this same order needs no wait.
    order: Option<WriteOrder>,
}

/// Instructions that write their registers in the order of their issue.
#[derive(Clone, Copy, PartialEq, Eq)]
enum WriteOrder {
    Loads,
    Samples,
    Lds,
}

impl WriteOrder {
    fn of(instruction: &Instruction, isa: Isa) -> Option<WriteOrder> {
        let opcode = instruction.opcode;
        let is_sample = opcode.has(Flags::SAMPLER) || opcode == Opcode::ImageMsaaLoad;
        match opcode.format() {
            Format::Ds => Some(WriteOrder::Lds),
            Format::Flat => None,
            format if !format.is_vmem() || isa.generation() >= Generation::Gfx12 => None,
            _ if is_sample && isa.chip.has(Features::POINT_SAMPLE_ACCELERATION) => None,
            _ if is_sample => Some(WriteOrder::Samples),
            _ => Some(WriteOrder::Loads),
        }
    }
}

#[derive(Clone, Default)]
struct InFlight {
    claims: SmallVec<[Claim; 16]>,
    claimed: RegisterSet,
    /// Per counter: whether it may be above zero.
    is_counting: [bool; Counter::ALL.len()],
}

impl State for InFlight {
    fn join(&mut self, other: &Self) -> bool {
        let before = self.is_counting;
        for (ours, theirs) in self.is_counting.iter_mut().zip(other.is_counting) {
            *ours |= theirs;
        }
        let changed = before != self.is_counting;
        other
            .claims
            .iter()
            .fold(changed, |changed, &claim| self.add(claim) | changed)
    }
}

pub fn insert(code: &mut Code, after_prolog: bool, merged: bool) {
    let mut entry = InFlight::default();
    if after_prolog {
        entry.is_counting[Counter::VectorLoads as usize] = true;
        for first in prolog_vgprs(code.isa.generation(), merged).step_by(4) {
            entry.add(Claim {
                register: Register::vgpr(first, 4),
                queue: Queue::VectorLoad,
                younger: 0,
                order: None,
            });
        }
    }
    flow::forward(code, entry, step);
}

#[inline]
fn step(code: &mut Code, flight: &mut InFlight, at: usize) {
    let isa = code.isa;
    let mut wait = code.preludes[at].wait;
    // No wait may fall inside a clause.
    let covered = usize::from(code.preludes[at].clause.max(1));
    for instruction in &code.instructions[at..at + covered] {
        flight.needs(instruction, isa, &mut wait);
    }
    let instruction = &mut code.instructions[at];
    if wait != Wait::NONE {
        flight.settle(wait);
        if instruction.opcode.format() == Format::Vinterp {
            absorb_export_wait(instruction, &mut wait);
        }
        code.preludes[at].wait = wait;
    }
    if let Some(queue) = Queue::of(instruction, isa.generation()) {
        flight.issue(instruction, queue, isa);
        // It counts as an LDS access too, since it might have been one.
        if instruction.opcode.format() == Format::Flat {
            flight.issue(instruction, Queue::Scalar(Counter::Lds), isa);
        }
    } else if instruction.opcode.format() == Format::Global {
        // GFX12 counts an invalidation as a load, and a write-back as a store.
        flight.is_counting[Counter::VectorLoads as usize] = true;
        flight.is_counting[Counter::VectorStores as usize] = true;
    }
}

/// `v_interp` has a field of its own for the export counter.
fn absorb_export_wait(instruction: &mut Instruction, wait: &mut Wait) {
    if let Some(count) = wait.get(Counter::Exports) {
        let valu = instruction.modifiers.valu();
        let wait_exp = valu.wait_exp.min(count);
        instruction.modifiers = Valu { wait_exp, ..valu }.into();
        wait.waive(Counter::Exports);
    }
}

impl InFlight {
    #[inline]
    fn needs(&self, instruction: &Instruction, isa: Isa, wait: &mut Wait) {
        match instruction.opcode {
            Opcode::SWaitcnt | Opcode::SWaitcntVscnt => self.explicit(instruction, isa, wait),
            _ if self.claims.is_empty() => {}
            // The code that we jump to knows nothing of what is in flight.
            Opcode::SSetpcB64 => {
                for claim in &self.claims {
                    wait.require(claim.queue.counter(), claim.younger);
                }
            }
            opcode => {
                for register in instruction.operand_registers() {
                    self.reading(register, wait);
                }
                if opcode.has(Flags::READS_VCC) {
                    self.reading(Register::vcc(isa.wave), wait);
                }
                if opcode.has(Flags::READS_M0) {
                    self.reading(Register::M0, wait);
                }
                for &register in instruction.definitions() {
                    self.writing(register, instruction, isa, wait);
                }
                if opcode.has(Flags::WRITES_EXEC) {
                    self.writing(Register::exec(isa.wave), instruction, isa, wait);
                }
            }
        }
    }

    fn explicit(&self, instruction: &Instruction, isa: Isa, wait: &mut Wait) {
        let immediate = instruction.modifiers.immediate();
        let mut require = |counter: Counter, count: u8, none: u8| {
            if count < none && self.is_counting[counter as usize] {
                wait.require(counter, count);
            }
        };
        if instruction.opcode == Opcode::SWaitcntVscnt {
            return require(Counter::VectorStores, immediate as u8, u8::MAX);
        }
        let generation = isa.chip.generation();
        let (counts, none) = (
            Waitcnt::unpack(immediate, generation),
            Waitcnt::none(generation),
        );
        require(Counter::VectorLoads, counts.vm, none.vm);
        require(Counter::Exports, counts.exp, none.exp);
        require(Counter::Lds, counts.lgkm, none.lgkm);
        require(Counter::Samples, counts.vm, none.vm);
        require(Counter::Scalars, counts.lgkm, none.lgkm);
    }

    #[inline]
    fn reading(&self, register: Register, wait: &mut Wait) {
        if self.claimed.overlaps(register) {
            self.wait_for(register, wait, |claim| {
                !matches!(claim.queue, Queue::Export(_))
            });
        }
    }

    #[inline]
    fn writing(&self, register: Register, writer: &Instruction, isa: Isa, wait: &mut Wait) {
        if self.claimed.overlaps(register) {
            let order = WriteOrder::of(writer, isa);
            self.wait_for(register, wait, |claim| {
                order.is_none() || claim.order != order
            });
        }
    }

    fn wait_for(&self, register: Register, wait: &mut Wait, conflicts: impl Fn(&Claim) -> bool) {
        for claim in &self.claims {
            if claim.register.overlaps(register) && conflicts(claim) {
                wait.require(claim.queue.counter(), claim.younger);
            }
        }
    }

    fn settle(&mut self, wait: Wait) {
        for counter in Counter::ALL {
            self.is_counting[counter as usize] &= wait.get(counter) != Some(0);
        }
        self.claims.retain(|claim| {
            let count = wait.get(claim.queue.counter());
            count.is_none_or(|count| count > claim.younger)
        });
        self.claimed = RegisterSet::default();
        for claim in &self.claims {
            self.claimed.insert(claim.register);
        }
    }

    fn issue(&mut self, instruction: &Instruction, queue: Queue, isa: Isa) {
        self.is_counting[queue.counter() as usize] = true;
        for claim in self.claims.iter_mut().filter(|claim| claim.queue == queue) {
            claim.younger = (claim.younger + 1).min(queue.most_younger(isa.generation()));
        }
        let order = WriteOrder::of(instruction, isa);
        let mut claim = |register| {
            self.add(Claim {
                register,
                queue,
                younger: 0,
                order,
            });
        };
        if let Queue::Export(_) = queue {
            instruction.operand_registers().for_each(&mut claim);
            claim(Register::exec(isa.wave));
        } else {
            instruction.definitions().iter().copied().for_each(claim);
        }
    }

    /// Whether that was news.
    fn add(&mut self, new: Claim) -> bool {
        if self.claimed.overlaps(new.register) {
            let is_same = |old: &&mut Claim| {
                old.register == new.register && (old.queue, old.order) == (new.queue, new.order)
            };
            if let Some(old) = self.claims.iter_mut().find(is_same) {
                let is_news = new.younger < old.younger;
                old.younger = old.younger.min(new.younger);
                return is_news;
            }
        }
        self.claimed.insert(new.register);
        self.claims.push(new);
        true
    }
}
