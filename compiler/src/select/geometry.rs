//! The rings and messages of geometry without NGG, and GFX11's transform feedback counters.

use raddle_isa::Opcode::*;
use raddle_isa::{Cache, Ds, Memory, Waitcnt};

use super::Selector;
use crate::ir::Value;
use crate::ir::hardware::GeometryMessage;
use crate::mir::{Bank, Class, Flags, Operand};

impl Selector<'_> {
    pub(super) fn ring_store(&mut self, value: Value, constant: u16) {
        let [descriptor, offset, base, data] = self.arguments(value);
        let uses = [
            self.in_bank(Bank::Sgpr, descriptor),
            offset.present().map_or(Operand::Off, |it| self.vector(it)),
            self.in_bank(Bank::Sgpr, base),
            self.vector(data),
        ];
        let memory = Memory {
            offset: constant.into(),
            offen: !offset.is_none(),
            // Another compute unit reads it, once.
            cache: Cache::GLC | Cache::SLC,
            ..Memory::default()
        };
        self.push(BufferStoreB32, &[], &uses).modifiers = memory.into();
    }

    pub(super) fn geometry_message(&mut self, value: Value, message: GeometryMessage) {
        const GS: u16 = 2;
        const GS_DONE: u16 = 3;
        const CUT: u16 = 1 << 4;
        const EMIT: u16 = 2 << 4;
        const STREAM_SHIFT: u16 = 8;
        let immediate = match message {
            GeometryMessage::Emit { stream } => GS | EMIT | u16::from(stream) << STREAM_SHIFT,
            GeometryMessage::Cut { stream } => GS | CUT | u16::from(stream) << STREAM_SHIFT,
            GeometryMessage::Done => GS_DONE,
        };
        self.load_m0(self.function.argument(value, 0));
        self.push_immediate(SSendmsg, &[], immediate);
    }

    /// The counters may change only after the turn has come, and must have before it is passed on.
    pub(super) fn ordered_turn(&mut self, value: Value, ends: bool) {
        const RELEASE_AND_DONE: u8 = 0b11;
        if ends {
            self.await_gds();
        }
        let nothing = self.gather(Bank::Vgpr, &[Operand::ZERO]);
        self.m0 = None;
        self.load_m0(self.function.argument(value, 0));
        let unused = self.temp(Class::vgpr(1));
        let count = self.push(DsOrderedCount, &[unused], &[nothing]);
        count.flags |= Flags::EFFECT;
        count.modifiers = Ds {
            offset0: 0,
            offset1: u8::from(ends) * RELEASE_AND_DONE,
            gds: true,
        }
        .into();
        if !ends {
            self.await_gds();
        }
    }

    fn await_gds(&mut self) {
        let mut wait = Waitcnt::none(self.generation);
        wait.lgkm = 0;
        self.push_immediate(SWaitcnt, &[], wait.pack(self.generation));
    }

    pub(super) fn feedback_counter(&mut self, value: Value, buffer: u8, subtracts: bool) {
        let opcode = if subtracts {
            DsSubGsRegRtn
        } else {
            DsAddGsRegRtn
        };
        let bytes = self.vector(self.function.argument(value, 0));
        let old = self.temp(Class::vgpr(2));
        let change = self.push(opcode, &[old], &[bytes]);
        change.flags |= Flags::EFFECT;
        change.modifiers = Ds {
            offset0: 4 * u16::from(buffer),
            offset1: 0,
            gds: true,
        }
        .into();
        self.define_word(value, super::values::halves(old)[0]);
    }
}
