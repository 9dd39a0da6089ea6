//! The hazards of the first RDNA chips, which GFX10.3 fixed.

use raddle_isa::{Format, Opcode, Register, WaveSize};

use crate::Generation::Gfx10;
use crate::check::flow::Direction::{Backward, Forward};
use crate::check::flow::Flow;
use crate::check::flow::Verdict::{Continue, Found, Safe};
use crate::check::waits::{drains, drains_stores};
use crate::code::Located;
use crate::waits::Counter;

const EXEC: Register = Register::exec(WaveSize::Wave64);

impl Located {
    /// `Some(true)` for LDS, `Some(false)` for vector memory.
    fn memory_is_lds(&self) -> Option<bool> {
        let format = self.opcode().format();
        (format.is_vmem() || format == Format::Ds).then_some(format == Format::Ds)
    }
}

pub fn scalar_write_after_memory(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    let lds = located.memory_is_lds()?;
    let finishes = |next: &Located| match located.instruction.definitions() {
        _ if lds => drains(next, Counter::Lds, Gfx10),
        [] => drains_stores(next),
        _ => drains(next, Counter::Load, Gfx10),
    };
    flow.search(index, Forward, (), |(), next| {
        if next.is_valu() || next.waits().vm_vsrc == 0 || finishes(next) {
            Safe
        } else if next.opcode().format().is_scalar() && next.writes.intersects(&located.reads) {
            Found
        } else {
            Continue
        }
    })
}

pub fn vector_write_after_scalar_load(
    flow: &Flow,
    index: usize,
    located: &Located,
) -> Option<usize> {
    if located.opcode().format() != Format::Smem {
        return None;
    }
    flow.search(index, Forward, (), |(), next| {
        if next.is_salu() && !next.opcode().name().starts_with("s_waitcnt")
            || drains(next, Counter::Scalar, Gfx10)
        {
            Safe
        } else if next.is_valu() && next.writes.intersects(&located.reads) {
            Found
        } else {
            Continue
        }
    })
}

pub fn exec_write_after_read(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    if !located.is_salu() || !located.reads.overlaps(EXEC) {
        return None;
    }
    flow.search(index, Forward, (), |(), next| {
        let explicit = next.opcode().format() == Format::Sopp && next.target().is_none();
        if next.is_valu() && next.writes_exec() {
            Found
        } else if (explicit || next.is_valu()) && next.waits().sa_sdst == 0 {
            Safe
        } else {
            Continue
        }
    })
}

pub fn branch_between_memories(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    let lds = located.memory_is_lds()?;
    flow.search(index, Forward, false, |branched, next| {
        *branched |= next.target().is_some();
        match next.memory_is_lds() {
            Some(other) if other != lds && *branched => Found,
            Some(_) => Safe,
            None if drains_stores(next) => Safe,
            None => Continue,
        }
    })
}

pub fn branch_offset(_: &Flow, index: usize, located: &Located) -> Option<usize> {
    located
        .target()
        .filter(|_| located.instruction.modifiers.immediate() == 0x3f)
        .map(|_| index)
}

pub fn early_allocation(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    const GS_ALLOC_REQ: u16 = 9;
    if located.opcode() != Opcode::SSendmsg
        || located.instruction.modifiers.immediate() != GS_ALLOC_REQ
    {
        return None;
    }
    flow.search(index, Backward, (), |(), before| match before.opcode() {
        Opcode::SBarrier => Safe,
        _ if before.offset == 0 => Found,
        _ => Continue,
    })?;
    Some(index)
}
