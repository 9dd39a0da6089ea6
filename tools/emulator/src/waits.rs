//! The wait counters: which registers still belong to an unfinished instruction.
//!
//! Every operation is taken to finish as late as the counters allow. The interpreter steps this
//! state along the path that a wave takes, and the checker along all paths.

use raddle_isa::{Export, Flags, Format, Instruction, Opcode, Register, Waitcnt, WaveSize};

use crate::Generation;
use crate::code::Located;
use crate::registers::RegisterSet;

/// Before GFX12, `Load` and `Sample` are one counter, and so are `Lds` and `Scalar`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    Load,
    Sample,
    Lds,
    Scalar,
    Exp,
}

const COUNTERS: usize = 5;

/// Operations of one kind finish in order, except for scalar loads and flat ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Load,
    /// Before GFX12 it counts in order with `Load`, but the two may write their registers in any order.
    Sample,
    Lds,
    Gds,
    Unordered,
    Message,
    ParameterLoad,
    PixelExport,
    PositionExport,
    OtherExport,
}

impl Event {
    pub fn counter(self) -> Counter {
        match self {
            Self::Load => Counter::Load,
            Self::Sample => Counter::Sample,
            Self::Lds | Self::Gds => Counter::Lds,
            Self::Unordered | Self::Message => Counter::Scalar,
            _ => Counter::Exp,
        }
    }

    /// An export reads its registers late, so only a write to them must wait.
    fn only_reads(self) -> bool {
        matches!(
            self,
            Self::PixelExport | Self::PositionExport | Self::OtherExport
        )
    }

    fn counts_in_order_with(self, other: Self, split: bool) -> bool {
        let vector = |event| matches!(event, Self::Load | Self::Sample);
        self == other && self != Self::Unordered || !split && vector(self) && vector(other)
    }

    fn of(instruction: &Instruction, generation: Generation) -> Option<Self> {
        let split = generation >= Generation::Gfx12;
        let opcode = instruction.opcode;
        // Before GFX10, stores have no counter of their own, and finish in order with loads.
        let counts = !instruction.definitions().is_empty() || generation < Generation::Gfx10;
        Some(match opcode.format() {
            Format::Smem => Self::Unordered,
            Format::Ds if instruction.modifiers.ds().gds => Self::Gds,
            Format::Ds => Self::Lds,
            Format::Ldsdir => Self::ParameterLoad,
            Format::Exp => match instruction.modifiers.export().target {
                ..=Export::NULL => Self::PixelExport,
                Export::POSITION0..=15 => Self::PositionExport,
                _ => Self::OtherExport,
            },
            Format::Sop1 if matches!(opcode, Opcode::SSendmsgRtnB32 | Opcode::SSendmsgRtnB64) => {
                Self::Message
            }
            Format::Mimg if opcode.has(Flags::SAMPLER) => Self::Sample,
            Format::Mimg if split && opcode == Opcode::ImageMsaaLoad => Self::Sample,
            format if format.is_vmem() && counts || opcode.name() == "global_inv" => Self::Load,
            _ => return None,
        })
    }
}

/// What an instruction does to the counters.
#[derive(Clone, Copy)]
pub struct Counting {
    /// The most operations of each [`Counter`] that are unfinished when it starts.
    pub waits: Option<[u8; COUNTERS]>,
    pub event: Option<Event>,
    /// GFX12: each kind has its own counter, and loads write their registers in any order.
    split: bool,
    /// Before GFX11, the lanes that a load does not write can be used.
    lanes_are_free: bool,
}

/// The counters cannot exceed these, so a wait for as many is none.
const CAPACITY: [u8; COUNTERS] = [63, 63, 63, 63, 7];

impl Counting {
    pub fn of(instruction: &Instruction, generation: Generation) -> Self {
        use Counter::*;
        let immediate = instruction.modifiers.immediate();
        let waits = |counts: &[(Counter, u16)]| {
            let mut waits = CAPACITY;
            counts
                .iter()
                .for_each(|&(counter, count)| waits[counter as usize] = count.min(63) as u8);
            Some(waits)
        };
        let waits = match instruction.opcode {
            Opcode::SWaitcnt if generation < Generation::Gfx12 => {
                let Waitcnt { vm, exp, lgkm } = Waitcnt::unpack(immediate, generation.isa());
                let [vm, exp, lgkm] = [vm, exp, lgkm].map(u16::from);
                waits(&[
                    (Load, vm),
                    (Sample, vm),
                    (Lds, lgkm),
                    (Scalar, lgkm),
                    (Exp, exp),
                ])
            }
            Opcode::SWaitcnt | Opcode::SWaitIdle => Some([0; COUNTERS]),
            Opcode::SWaitcntVmcnt => waits(&[(Load, immediate), (Sample, immediate)]),
            Opcode::SWaitcntLgkmcnt => waits(&[(Lds, immediate), (Scalar, immediate)]),
            Opcode::SWaitcntExpcnt | Opcode::SWaitExpcnt => waits(&[(Exp, immediate)]),
            Opcode::SWaitLoadcnt => waits(&[(Load, immediate)]),
            Opcode::SWaitSamplecnt => waits(&[(Sample, immediate)]),
            Opcode::SWaitDscnt => waits(&[(Lds, immediate)]),
            Opcode::SWaitKmcnt => waits(&[(Scalar, immediate)]),
            Opcode::SWaitLoadcntDscnt => {
                waits(&[(Load, immediate >> 8 & 63), (Lds, immediate & 63)])
            }
            Opcode::SWaitStorecntDscnt => waits(&[(Lds, immediate & 63)]),
            opcode if opcode.format() == Format::Vinterp => {
                waits(&[(Exp, instruction.modifiers.valu().wait_exp.into())])
            }
            _ => None,
        };
        let split = generation >= Generation::Gfx12;
        Self {
            waits,
            event: Event::of(instruction, generation),
            split,
            lanes_are_free: generation < Generation::Gfx11,
        }
    }
}

/// A register of an unfinished operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pending {
    pub register: Register,
    pub event: Event,
    /// How many later operations are sure to finish after it.
    newer: u8,
    /// The lanes of a vector register that it uses.
    pub lanes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outstanding {
    pending: Vec<Pending>,
    /// All their registers, to pass over most instructions quickly.
    busy: RegisterSet,
}

impl Outstanding {
    pub fn clear(&mut self) {
        self.pending.clear();
        self.busy = RegisterSet::default();
    }

    /// Issues an instruction on `lanes`. The error is an operation that it should have waited for.
    #[inline]
    pub fn step(
        &mut self,
        located: &Located,
        counting: Counting,
        lanes: u64,
        wave: WaveSize,
    ) -> Result<(), Pending> {
        if let Some(waits) = counting.waits {
            self.retire(waits);
        }
        let mut conflict = None;
        if self.busy.intersects(&located.reads) || self.busy.intersects(&located.writes) {
            conflict = self.conflict(located, counting, lanes);
        }
        if let Some(event) = counting.event {
            self.issue(&located.instruction, event, counting.split, lanes, wave);
        }
        conflict.map_or(Ok(()), Err)
    }

    /// Whether any of these lanes of a register were still to be loaded when the last vector memory
    /// instruction started.
    pub fn was_loading(&self, register: Register, lanes: u64) -> bool {
        self.pending.iter().any(|pending| {
            let is_own = matches!(pending.event, Event::Load | Event::Sample) && pending.newer == 0;
            let shared = pending.register.overlaps(register) && pending.lanes & lanes != 0;
            shared && !is_own && !pending.event.only_reads()
        })
    }

    /// Adds what is unfinished on another path. Returns whether anything changed.
    pub fn join(&mut self, other: &Self) -> bool {
        let before = self.pending.clone();
        other.pending.iter().for_each(|&pending| self.add(pending));
        self.pending != before
    }

    /// Takes all other lanes from the unfinished registers that `chosen` picks.
    pub fn keep_lanes(&mut self, lanes: u64, chosen: impl Fn(Register) -> bool) {
        for mut pending in std::mem::take(&mut self.pending) {
            if chosen(pending.register) {
                pending.lanes &= lanes;
            }
            self.add(pending);
        }
    }

    fn retire(&mut self, waits: [u8; COUNTERS]) {
        let before = self.pending.len();
        self.pending
            .retain(|pending| pending.newer < waits[pending.event.counter() as usize]);
        if self.pending.len() != before {
            self.busy = self
                .pending
                .iter()
                .map(|pending| pending.register)
                .collect();
        }
    }

    fn conflict(&self, located: &Located, counting: Counting, lanes: u64) -> Option<Pending> {
        // Two loads of half a register are taken to fill different halves.
        let in_order = match counting.event {
            Some(Event::Load | Event::Sample) => {
                !counting.split || located.instruction.opcode.has(Flags::TIED)
            }
            event => matches!(event, Some(Event::Lds | Event::Gds)),
        };
        let conflicts = self.pending.iter().copied().filter(|pending| {
            let lands_later = in_order && counting.event == Some(pending.event);
            let read = !pending.event.only_reads() && located.reads.overlaps(pending.register);
            let written = !lands_later && located.writes.overlaps(pending.register);
            let shared = !pending.register.is_vgpr() || pending.lanes & lanes != 0;
            // Only another load may use the other lanes, from GFX11.
            let overwrites = !read && matches!(counting.event, Some(Event::Load | Event::Sample));
            (read || written) && (shared || !counting.lanes_are_free && !overwrites)
        });
        conflicts.max_by_key(|pending| pending.lanes.count_ones())
    }

    fn issue(
        &mut self,
        instruction: &Instruction,
        event: Event,
        split: bool,
        lanes: u64,
        wave: WaveSize,
    ) {
        for pending in &mut self.pending {
            pending.newer += u8::from(pending.event.counts_in_order_with(event, split));
        }
        self.retire(CAPACITY);
        let mut add = |register| {
            self.add(Pending {
                register,
                event,
                newer: 0,
                lanes,
            })
        };
        if event.only_reads() {
            instruction
                .operand_registers()
                .chain([Register::exec(wave)])
                .for_each(add);
        } else {
            instruction
                .definitions()
                .iter()
                .for_each(|&register| add(register));
        }
    }

    /// An entry that is already there keeps the worse of the two cases.
    fn add(&mut self, new: Pending) {
        let same = |old: &&mut Pending| {
            (old.register, old.event, old.lanes) == (new.register, new.event, new.lanes)
        };
        match self.pending.iter_mut().find(same) {
            Some(old) => old.newer = old.newer.min(new.newer),
            None => self.pending.push(new),
        }
        self.busy.insert(new.register);
    }
}
