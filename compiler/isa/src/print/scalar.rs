//! Prints scalar ALU and control instructions.

use std::fmt;

use super::Line;
use crate::{Delay, DelayAlu, Depctr, Flags, Generation, Opcode, Waitcnt};

impl Line<'_, '_> {
    pub(super) fn salu(&mut self) -> fmt::Result {
        let opcode = self.instruction.opcode;
        self.definitions()?;
        if opcode.is_returning_message() {
            return self.item(format_args!(
                "{:#x}",
                self.instruction.modifiers.immediate()
            ));
        }
        opcode
            .written_operands()
            .try_for_each(|index| self.operand(index))
    }

    pub(super) fn sopk(&mut self) -> fmt::Result {
        let opcode = self.instruction.opcode;
        let immediate = self.instruction.modifiers.immediate();
        if matches!(opcode, Opcode::SSetregB32 | Opcode::SSetregImm32B32) {
            self.item(hardware_register(immediate))?;
            return self.operand(0);
        }
        self.salu()?;
        match opcode {
            Opcode::SGetregB32 => self.item(hardware_register(immediate)),
            Opcode::SCallB64 => self.item(immediate),
            _ => self.item(format_args!("{immediate:#x}")),
        }
    }

    pub(super) fn sopp(&mut self) -> fmt::Result {
        let opcode = self.instruction.opcode;
        let immediate = self.instruction.modifiers.immediate();
        match opcode {
            _ if opcode.has(Flags::NO_IMMEDIATE) => Ok(()),
            _ if opcode.has(Flags::BRANCH) => self.item(immediate),
            Opcode::SWaitcnt => self.waitcnt(immediate),
            Opcode::SWaitcntDepctr => self.depctr(immediate),
            Opcode::SDelayAlu => self.delay(immediate),
            Opcode::SSendmsg => match immediate {
                3 if self.generation() >= Generation::Gfx11 => {
                    self.item("sendmsg(MSG_DEALLOC_VGPRS)")
                }
                9 if self.generation() >= Generation::Gfx9 => {
                    self.item("sendmsg(MSG_GS_ALLOC_REQ)")
                }
                _ => self.item(format_args!("{immediate:#x}")),
            },
            Opcode::SNop | Opcode::SSleep | Opcode::SSetprio | Opcode::SSethalt | Opcode::STrap => {
                self.item(immediate)
            }
            _ => self.item(format_args!("{immediate:#x}")),
        }
    }

    /// Writes the counters that are below the value that does not wait. The immediate is written
    /// as a number if it has no such counter, or other bits than theirs.
    fn counters(
        &mut self,
        immediate: u16,
        packed: u16,
        counters: &[(&str, u8, u8)],
    ) -> fmt::Result {
        let mut waits = counters
            .iter()
            .filter(|(_, value, none)| value < none)
            .peekable();
        if immediate != packed || waits.peek().is_none() {
            return self.item(format_args!("{immediate:#x}"));
        }
        waits.try_for_each(|(name, value, _)| write!(self.out, " {name}({value})"))
    }

    fn waitcnt(&mut self, immediate: u16) -> fmt::Result {
        let generation = self.generation();
        let (wait, none) = (
            Waitcnt::unpack(immediate, generation),
            Waitcnt::none(generation),
        );
        let counters = [
            ("vmcnt", wait.vm, none.vm),
            ("expcnt", wait.exp, none.exp),
            ("lgkmcnt", wait.lgkm, none.lgkm),
        ];
        self.counters(immediate, wait.pack(generation), &counters)
    }

    fn depctr(&mut self, immediate: u16) -> fmt::Result {
        let (wait, none) = (Depctr::unpack(immediate), Depctr::NONE);
        let counters = [
            ("depctr_hold_cnt", wait.hold_cnt, none.hold_cnt),
            ("depctr_sa_sdst", wait.sa_sdst, none.sa_sdst),
            ("depctr_va_vdst", wait.va_vdst, none.va_vdst),
            ("depctr_va_sdst", wait.va_sdst, none.va_sdst),
            ("depctr_va_ssrc", wait.va_ssrc, none.va_ssrc),
            ("depctr_va_vcc", wait.va_vcc, none.va_vcc),
            ("depctr_vm_vsrc", wait.vm_vsrc, none.vm_vsrc),
        ];
        // The first RDNA chips have no hold counter, and the assembler clears its bit there.
        let named = if self.generation() > Generation::Gfx10 {
            wait.pack()
        } else {
            !immediate
        };
        self.counters(immediate, named, &counters)
    }

    fn delay(&mut self, immediate: u16) -> fmt::Result {
        let hint = DelayAlu::unpack(immediate);
        if immediate == 0 || hint.pack() != immediate || hint.skip > 5 {
            return self.item(immediate);
        }
        let mut separator = " ";
        let mut part = |text: fmt::Arguments<'_>| {
            write!(
                self.out,
                "{}{text}",
                std::mem::replace(&mut separator, " | ")
            )
        };
        if hint.first != Delay::None {
            part(format_args!("instid0({})", delay_name(hint.first)))?;
        }
        match hint.skip {
            0 => {}
            1 => part(format_args!("instskip(NEXT)"))?,
            skip => part(format_args!("instskip(SKIP_{})", skip - 1))?,
        }
        if hint.second != Delay::None {
            part(format_args!("instid1({})", delay_name(hint.second)))?;
        }
        Ok(())
    }
}

fn delay_name(delay: Delay) -> impl fmt::Display {
    fmt::from_fn(move |out| match delay {
        Delay::None => out.write_str("NO_DEP"),
        Delay::Valu(back) => write!(out, "VALU_DEP_{back}"),
        Delay::Transcendental(back) => write!(out, "TRANS32_DEP_{back}"),
        Delay::FmaAccumulator => out.write_str("FMA_ACCUM_CYCLE_1"),
        Delay::Salu(cycles) => write!(out, "SALU_CYCLE_{cycles}"),
    })
}

/// The register's number, and the offset and size of the bits taken from it.
fn hardware_register(immediate: u16) -> impl fmt::Display {
    let (id, offset, size) = (
        immediate & 0x3f,
        immediate >> 6 & 0x1f,
        (immediate >> 11) + 1,
    );
    fmt::from_fn(move |out| write!(out, "hwreg({id}, {offset}, {size})"))
}
