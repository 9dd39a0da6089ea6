//! The dependencies that chips before GFX10 do not check. Most need a number of wait states
//! between two instructions: any instruction is one, and `s_nop` is one more than its count.

use raddle_isa::{Flags, Format, Opcode, Register};

use super::VCC;
use crate::Generation::{Gfx7, Gfx9};
use crate::check::flow::Direction::{Backward, Forward};
use crate::check::flow::Flow;
use crate::check::flow::Verdict::{Continue, Found, Safe};
use crate::check::waits::drains;
use crate::code::Located;
use crate::waits::Counter;

/// An instruction that `chosen` picks, with fewer than `needed` wait states after this one.
fn within(
    flow: &Flow,
    index: usize,
    needed: u16,
    chosen: impl Fn(&Located) -> bool,
) -> Option<usize> {
    within_unless(flow, index, needed, chosen, |_| false)
}

fn within_unless(
    flow: &Flow,
    index: usize,
    needed: u16,
    chosen: impl Fn(&Located) -> bool,
    ends: impl Fn(&Located) -> bool,
) -> Option<usize> {
    let longest_nop = if flow.code.generation == Gfx7 { 8 } else { 16 };
    flow.search(index, Forward, 0, |passed, next| {
        if chosen(next) {
            return Found;
        }
        *passed += match next.opcode() {
            Opcode::SNop => next.instruction.modifiers.immediate() % longest_nop + 1,
            _ => 1,
        };
        if *passed >= needed || ends(next) {
            Safe
        } else {
            Continue
        }
    })
}

/// An early use of the SGPRs that a vector instruction wrote, unless they were written again.
fn scalar_use(
    flow: &Flow,
    index: usize,
    needed: u16,
    uses: impl Fn(&Located, Register) -> bool,
) -> Option<usize> {
    let located = Some(&flow.code.instructions[index]).filter(|located| located.is_valu())?;
    let result = *located
        .instruction
        .definitions()
        .last()
        .filter(|result| !result.is_vgpr())?;
    let overwrites = |next: &Located| result.indices().all(|index| next.writes.contains(index));
    within_unless(flow, index, needed, |next| uses(next, result), overwrites)
}

impl Located {
    fn source(&self, index: usize) -> Option<Register> {
        self.instruction.operand(index).register()
    }

    fn is_dpp(&self) -> bool {
        self.instruction.modifiers.valu().swizzle.is_dpp()
    }

    /// The hardware register that it reads or writes.
    fn hardware_register(&self) -> Option<u16> {
        use Opcode::{SGetregB32, SSetregB32, SSetregImm32B32};
        matches!(self.opcode(), SGetregB32 | SSetregB32 | SSetregImm32B32)
            .then(|| self.instruction.modifiers.immediate() % 64)
    }
}

pub fn memory_after_vector_write(flow: &Flow, index: usize, _: &Located) -> Option<usize> {
    scalar_use(flow, index, 5, |next, result| {
        let mut operands = next.instruction.operand_registers();
        next.opcode().format().is_vmem() && operands.any(|operand| operand.overlaps(result))
    })
}

pub fn lane_after_vector_write(flow: &Flow, index: usize, _: &Located) -> Option<usize> {
    scalar_use(flow, index, 4, |next, result| {
        matches!(next.opcode(), Opcode::VReadlaneB32 | Opcode::VWritelaneB32)
            && next.source(1).is_some_and(|lane| lane.overlaps(result))
    })
}

pub fn division_after_vcc(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    if !located.is_valu() || !located.writes.overlaps(VCC) {
        return None;
    }
    within(flow, index, 4, |next| {
        next.opcode().name().starts_with("v_div_fmas")
    })
}

pub fn dpp_after_write(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    if !located.is_valu() {
        return None;
    }
    within(flow, index, 2, |next| {
        next.is_dpp()
            && next
                .source(0)
                .is_some_and(|moved| located.writes.overlaps(moved))
    })
}

pub fn dpp_after_exec(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    if !located.is_valu() || !located.writes_exec() {
        return None;
    }
    within(flow, index, 5, Located::is_dpp)
}

/// A store reads its third and fourth dwords late, unless it spends that time on a scalar offset
/// or on a long image descriptor.
pub fn write_after_wide_store(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    let (instruction, opcode) = (&located.instruction, located.opcode());
    let data = match opcode.format() {
        _ if !opcode.has(Flags::STORE | Flags::ATOMIC) => return None,
        format if format.is_buffer() && instruction.operand(2).register().is_none() => 3,
        format if format.is_flat_like() => 2,
        Format::Mimg if instruction.modifiers.image().r128 => 2,
        _ => return None,
    };
    let data = (instruction.operand(data).register()).filter(|data| data.dwords() > 2)?;
    within(flow, index, 1, |next| {
        next.is_valu() && next.writes.overlaps(data)
    })
}

/// Messages and GDS read M0 early. On GFX9, so do interpolation, LDS by lane and indexed moves.
pub fn use_after_m0(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    if !located.is_salu() || !located.writes.overlaps(Register::M0) {
        return None;
    }
    within(flow, index, 1, |next| {
        let (name, format) = (next.opcode().name(), next.opcode().format());
        let on_gfx9 =
            format == Format::Vintrp || name.contains("addtid") || name.starts_with("s_movrel");
        name.starts_with("s_sendmsg")
            || name == "s_ttracedata"
            || next.instruction.modifiers.ds().gds
            || on_gfx9 && flow.code.generation == Gfx9
    })
}

pub fn access_after_setreg(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    let written =
        (located.hardware_register()).filter(|_| located.opcode() != Opcode::SGetregB32)?;
    within(flow, index, 2, |next| {
        next.hardware_register() == Some(written)
    })
}

/// GFX7: a scalar load that returns spoils the flag that says VCC is zero, until VCC is written.
pub fn branch_on_stale_vcc(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    if !matches!(
        located.opcode(),
        Opcode::SCbranchVccz | Opcode::SCbranchVccnz
    ) {
        return None;
    }
    flow.search(index, Backward, false, |written, before| {
        if before.opcode().format() == Format::Smem {
            return Found;
        }
        *written |= before.writes.overlaps(VCC);
        if *written && drains(before, Counter::Scalar, Gfx7) {
            Safe
        } else {
            Continue
        }
    })?;
    Some(index)
}

/// After a page fault, adjacent scalar loads all run again, so none may overwrite what an earlier
/// one read.
pub fn overwrite_in_replayed_loads(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    if located.opcode().format() != Format::Smem {
        return None;
    }
    flow.search(index, Forward, (), |(), next| {
        match next.opcode().format() {
            Format::Smem if next.writes.intersects(&located.reads) => Found,
            Format::Smem => Continue,
            _ => Safe,
        }
    })
}
