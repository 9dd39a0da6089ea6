//! The instructions of a fragment shader's ordered section.

use raddle_isa::Opcode::*;
use raddle_isa::{Modifiers, Register};

use super::Selector;
use crate::ir::hardware::Ordering;
use crate::ir::{Barrier, Value};
use crate::mir::{Bank, Class, Flags, Operand};

/// `s_setreg` of the three bits of `POPS_PACKER`.
const PACKER: u16 = 2 << 11 | 25;
/// Bits 24 and 25 of `MODE`.
const GFX9_PACKER: u16 = 1 << 11 | 24 << 6 | 1;
const ORDERED_PS_DONE: u16 = 7;
/// GFX11 waits for leave to export unless told not to, and GFX12 only if told to.
const GFX12_EXPORT_READY: u16 = 2;

impl Selector<'_> {
    pub(super) fn ordering(&mut self, value: Value, step: Ordering) {
        match step {
            Ordering::AwaitExport => {
                let event = u16::from(self.is_gfx12()) * GFX12_EXPORT_READY;
                self.push_immediate(SWaitEvent, &[], event);
            }
            Ordering::ChoosePacker => {
                let packer = self.in_bank(Bank::Sgpr, self.function.argument(value, 0));
                let register = if self.is_gcn() { GFX9_PACKER } else { PACKER };
                let write = self.push(SSetregB32, &[], &[packer]);
                write.modifiers = Modifiers::Immediate(register);
                write.flags |= Flags::EFFECT;
            }
            Ordering::ExitingWave => {
                let wave = self.temp(Class::sgpr(1));
                let source = Operand::Fixed(Register::EXITING_WAVE);
                self.push(SMovB32, &[wave], &[source]).flags |= Flags::EFFECT;
                self.define_word(value, wave);
            }
            // Nothing wakes a wave of GFX9, so it only naps.
            Ordering::Sleep if self.is_gcn() => self.push_immediate(SSleep, &[], 3),
            Ordering::Sleep => self.push_immediate(SSleep, &[], u16::MAX),
            Ordering::Leave => self.leave_ordered_section(),
        }
    }

    pub(super) fn leave_ordered_section(&mut self) {
        self.barrier(Barrier::DEVICE_MEMORY);
        if !self.is_gfx11() {
            self.push_immediate(SSendmsg, &[], ORDERED_PS_DONE);
        }
    }
}
