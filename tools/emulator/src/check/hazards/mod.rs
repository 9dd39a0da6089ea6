//! Sequences that the hardware gets wrong unless something separates them.
//!
//! Each rule starts at an instruction of the sequence and searches all paths for the rest of it,
//! so the shortest path decides.

mod gcn;
mod gfx10;

use raddle_isa::{Depctr, Flags, Format, Opcode, Register, WaveSize};

use super::flow::Direction::{Backward, Forward};
use super::flow::Flow;
use super::flow::Verdict::{Continue, Found, Safe};
use super::waits::{drains, drains_stores};
use super::{Declared, Findings, Rule};
use crate::Generation::{self, *};
use crate::code::Located;
use crate::registers::RegisterSet;
use crate::waits::Counter;

/// The instruction that completes a hazard which involves the given one.
type Search = fn(&Flow, usize, &Located) -> Option<usize>;

/// Each rule, and the first and last generation that has the hazard.
#[rustfmt::skip]
const RULES: &[(Rule, Search, Generation, Generation)] = &[
    (Rule::MemoryAfterVectorWrite, gcn::memory_after_vector_write, Gfx7, Gfx9),
    (Rule::LaneAfterVectorWrite, gcn::lane_after_vector_write, Gfx7, Gfx9),
    (Rule::DivisionAfterVcc, gcn::division_after_vcc, Gfx7, Gfx9),
    (Rule::DppAfterWrite, gcn::dpp_after_write, Gfx8, Gfx9),
    (Rule::DppAfterExec, gcn::dpp_after_exec, Gfx8, Gfx9),
    (Rule::WriteAfterWideStore, gcn::write_after_wide_store, Gfx7, Gfx9),
    (Rule::UseAfterM0, gcn::use_after_m0, Gfx7, Gfx9),
    (Rule::AccessAfterSetreg, gcn::access_after_setreg, Gfx7, Gfx9),
    (Rule::BranchOnStaleVcc, gcn::branch_on_stale_vcc, Gfx7, Gfx7),
    (Rule::OverwriteInReplayedLoads, gcn::overwrite_in_replayed_loads, Gfx8, Gfx9),
    (Rule::ScalarWriteAfterMemory, gfx10::scalar_write_after_memory, Gfx10, Gfx10),
    (Rule::VectorWriteAfterScalarLoad, gfx10::vector_write_after_scalar_load, Gfx10, Gfx10),
    (Rule::ExecWriteAfterRead, gfx10::exec_write_after_read, Gfx10, Gfx10),
    (Rule::BranchBetweenMemories, gfx10::branch_between_memories, Gfx10, Gfx10),
    (Rule::BranchOffset, gfx10::branch_offset, Gfx10, Gfx10),
    (Rule::EarlyAllocation, gfx10::early_allocation, Gfx10, Gfx10),
    (Rule::PermlaneAfterCmpx, permlane_after_cmpx, Gfx10, Gfx10),
    (Rule::AddressAfterExec, address_after_exec, Gfx10_3, Gfx10_3),
    (Rule::PermlaneAfterCmpx, permlane_after_cmpx, Gfx11, Gfx12),
    (Rule::TranscendentalUse, transcendental_use, Gfx11, Gfx11),
    (Rule::PartialForwarding, partial_forwarding, Gfx11, Gfx11_5),
    (Rule::MaskWrite, mask_write, Gfx11, Gfx11_5),
    (Rule::ParameterAfterAlu, parameter_after_alu, Gfx11, Gfx12),
    (Rule::ParameterAfterMemory, parameter_after_memory, Gfx11, Gfx12),
    (Rule::MatrixUse, matrix_use, Gfx11, Gfx12),
    (Rule::Deallocation, deallocation, Gfx11, Gfx11_5),
    (Rule::ScalarRewrite, scalar_rewrite, Gfx12, Gfx12),
];

pub fn check(flow: &Flow, declared: &Declared, findings: &mut Findings) {
    for &(rule, search, first, last) in RULES {
        let exempt = rule == Rule::OverwriteInReplayedLoads && !declared.replays_loads;
        if (first..=last).contains(&flow.code.generation) && !exempt {
            let found = flow
                .instructions()
                .filter_map(|(index, located)| search(flow, index, located));
            findings.extend(found.map(|index| (index, rule)));
        }
    }
}

impl Located {
    fn opcode(&self) -> Opcode {
        self.instruction.opcode
    }

    fn is_valu(&self) -> bool {
        self.opcode().format().is_valu()
    }

    fn is_salu(&self) -> bool {
        self.opcode().format().is_salu()
    }

    fn writes_exec(&self) -> bool {
        self.writes.overlaps(Register::exec(WaveSize::Wave64))
    }

    /// The transcendental unit's opcodes. The double-precision ones are among them here.
    fn is_transcendental(&self) -> bool {
        let name = self.opcode().name();
        [
            "v_rcp_", "v_rsq_", "v_sqrt_", "v_exp_", "v_log_", "v_sin_", "v_cos_",
        ]
        .iter()
        .any(|stem| name.starts_with(stem))
    }

    /// The dependencies that it waits for before it starts, by request or by its nature.
    fn waits(&self) -> Depctr {
        let mut waits = Depctr::NONE;
        let format = self.opcode().format();
        if self.opcode() == Opcode::SWaitcntDepctr {
            return Depctr::unpack(self.instruction.modifiers.immediate());
        }
        if format.is_vmem() || matches!(format, Format::Ds | Format::Exp) {
            waits.va_vdst = 0;
        }
        if format == Format::Ldsdir {
            waits.va_vdst = self.instruction.modifiers.interpolate().wait_vdst;
        }
        let memory = format.is_vmem() || format == Format::Smem;
        let touches = |register| self.reads.overlaps(register) || self.writes.overlaps(register);
        let writes_scalar = self.is_valu()
            && self
                .instruction
                .writes(WaveSize::Wave64)
                .any(|register| !register.is_vgpr());
        let conditional = self.target().is_some() && (touches(Register::SCC) || touches(VCC));
        if memory || writes_scalar || conditional {
            waits.sa_sdst = 0;
        }
        if memory
            || self.is_salu()
                && self
                    .instruction
                    .operand_registers()
                    .chain(self.instruction.definitions().iter().copied())
                    .any(Register::is_sgpr)
        {
            waits.va_sdst = 0;
        }
        if memory || format.is_scalar() && touches(VCC) {
            waits.va_vcc = 0;
        }
        waits
    }
}

const VCC: Register = Register::vcc(WaveSize::Wave64);

fn address_after_exec(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    const LONG: usize = 16;
    if located.opcode().format() != Format::Mimg || located.end - located.offset < LONG {
        return None;
    }
    flow.search(index, Backward, (), |(), before| {
        if before.is_salu() && before.writes_exec() {
            Found
        } else {
            Safe
        }
    })?;
    Some(index)
}

fn permlane_after_cmpx(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    if !located.opcode().name().starts_with("v_permlane") {
        return None;
    }
    flow.search(index, Backward, (), |(), before| match before.is_valu() {
        true if before.writes_exec() => Found,
        // GFX10 drops a `v_nop` before it reaches the ALU.
        true if before.opcode() == Opcode::VNop && flow.code.generation == Gfx10 => Continue,
        true => Safe,
        false => Continue,
    })?;
    Some(index)
}

/// Six vector instructions, or two transcendentals, must come between.
fn transcendental_use(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    let result = *located
        .instruction
        .definitions()
        .first()
        .filter(|_| located.is_transcendental())?;
    flow.search(index, Forward, (0, 0), |(vector, transcendental), next| {
        if next.waits().va_vdst == 0 {
            return Safe;
        }
        if next.is_valu() && next.reads.overlaps(result) {
            return Found;
        }
        *vector += u8::from(next.is_valu());
        *transcendental += u8::from(next.is_transcendental());
        if *vector >= 6 || *transcendental >= 2 {
            Safe
        } else {
            Continue
        }
    })
}

/// In wave64: one source is written, then EXEC by the scalar ALU, then another source, with at most
/// two vector instructions between the writes and four between the second and the read.
fn partial_forwarding(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
    struct State {
        vector_instructions: u8,
        /// A bit for each source whose write has been passed.
        passed: u32,
        second_write: Option<u8>,
        exec_written: bool,
    }
    if flow.code.wave != WaveSize::Wave64 || !located.is_valu() {
        return None;
    }
    let vectors = located
        .instruction
        .operand_registers()
        .filter(|register| register.is_vgpr());
    let sources: Vec<_> = vectors.flat_map(Register::indices).take(32).collect();
    if sources.len() < 2 {
        return None;
    }
    flow.search(index, Backward, State::default(), |state, before| {
        if before.waits().va_vdst == 0 {
            return Safe;
        }
        state.exec_written |=
            before.is_salu() && before.writes_exec() && state.second_write.is_some();
        if !before.is_valu() {
            return Continue;
        }
        let distance = state.vector_instructions;
        let written: u32 = sources
            .iter()
            .enumerate()
            .map(|(bit, &source)| u32::from(before.writes.contains(source)) << bit)
            .sum();
        if written & !state.passed != 0 {
            if state.exec_written
                && state
                    .second_write
                    .is_some_and(|second| distance - second <= 3)
            {
                return Found;
            }
            if distance <= 4 {
                (state.second_write, state.exec_written) = (Some(distance), false);
            }
        }
        state.passed |= written;
        state.vector_instructions += 1;
        if distance >= if state.second_write.is_some() { 7 } else { 4 } {
            Safe
        } else {
            Continue
        }
    })?;
    Some(index)
}

/// In wave64: once a register has been read as a lane mask, its next value is not forwarded. A
/// vector instruction that reads any scalar register before the write lifts the danger.
fn mask_write(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    #[derive(Clone, Copy, PartialEq, Eq, Hash)]
    enum State {
        Read,
        Written {
            by_scalar_alu: bool,
            register: Register,
        },
    }
    if flow.code.wave != WaveSize::Wave64 || !located.is_valu() {
        return None;
    }
    let position = located
        .opcode()
        .operands()
        .iter()
        .position(|&ty| ty == raddle_isa::Type::Mask);
    let mask = match position {
        Some(position) => located.instruction.operand(position).register()?,
        None => located.opcode().has(Flags::READS_VCC).then_some(VCC)?,
    };
    if mask.index() >= Register::M0.index() {
        return None;
    }
    flow.search(index, Forward, State::Read, |state, next| match *state {
        State::Read => {
            let scalar = |register: Register| register.index() < Register::EXEC_LO.index();
            if next.is_valu() && next.instruction.operand_registers().any(scalar) {
                return Safe;
            }
            let written = next
                .instruction
                .definitions()
                .iter()
                .find(|register| register.overlaps(mask));
            if let Some(&register) = written.filter(|_| next.is_valu() || next.is_salu()) {
                *state = State::Written {
                    by_scalar_alu: next.is_salu(),
                    register,
                };
            }
            Continue
        }
        State::Written {
            by_scalar_alu,
            register,
        } => {
            let waits = next.waits();
            let waited = match by_scalar_alu {
                true => waits.sa_sdst == 0,
                false => {
                    waits.va_vdst == 0
                        || 0 == if register.overlaps(VCC) {
                            waits.va_vcc
                        } else {
                            waits.va_sdst
                        }
                }
            };
            let reads = (next.is_valu() || next.is_salu()) && next.reads.overlaps(register);
            // The wait that a reader does by its nature is not enough after a scalar write.
            match (reads, waited) {
                (true, _) if by_scalar_alu || !waited => Found,
                (_, true) => Safe,
                _ => Continue,
            }
        }
    })
}

/// GFX12: once the vector ALU has read either of a pair of SGPRs, their later values are not
/// forwarded. After the scalar ALU writes one, about ten more scalar instructions are enough.
fn scalar_rewrite(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    let written = *located
        .instruction
        .definitions()
        .last()
        .filter(|register| register.index() < Register::M0.index())?;
    let by_scalar_alu = located.is_salu();
    if !by_scalar_alu && !located.is_valu() {
        return None;
    }
    let reader = flow.search(index, Forward, 0, |scalars, next| {
        let waits = next.waits();
        let waited = 0
            == match written.overlaps(VCC) {
                _ if by_scalar_alu => waits.sa_sdst,
                true => waits.va_vcc,
                false => waits.va_sdst,
            };
        let exposed = match by_scalar_alu {
            true => next.is_valu() || next.is_salu() && *scalars < 10,
            false => next.is_valu() && !waited,
        };
        if exposed && next.reads.overlaps(written) {
            return Found;
        }
        *scalars += u8::from(by_scalar_alu && next.is_salu());
        if waited || *scalars > 10 {
            Safe
        } else {
            Continue
        }
    })?;
    let pair = Register::new(written.index() & !1, 2);
    let reads_pair = |other: &Located| other.is_valu() && other.reads.overlaps(pair);
    let earlier = || {
        flow.search(index, Backward, (), |(), before| {
            if reads_pair(before) { Found } else { Continue }
        })
    };
    (reads_pair(located) || earlier().is_some()).then_some(reader)
}

fn parameter_register(located: &Located) -> Option<Register> {
    located
        .instruction
        .definitions()
        .first()
        .copied()
        .filter(|_| located.opcode().format() == Format::Ldsdir)
}

/// `wait_vdst` must be at most the number of vector instructions since the register was used.
/// Transcendentals finish out of order, so with one among those it must be 0.
fn parameter_after_alu(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    const IN_FLIGHT: u8 = 15;
    let register = parameter_register(located)?;
    let allowed = Some(located.waits().va_vdst).filter(|&allowed| allowed > 0)?;
    flow.search(index, Backward, (0, false), |(since, reordered), before| {
        *reordered |= before.is_transcendental();
        if before.is_valu() && (before.reads.overlaps(register) || before.writes.overlaps(register))
        {
            return if *reordered || *since < allowed {
                Found
            } else {
                Safe
            };
        }
        *since += u8::from(before.is_valu());
        if *since >= IN_FLIGHT || before.waits().va_vdst == 0 {
            Safe
        } else {
            Continue
        }
    })?;
    Some(index)
}

fn parameter_after_memory(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    let register: RegisterSet = [parameter_register(located)?].into_iter().collect();
    let generation = flow.code.generation;
    let waits_for_memory = |load: &Located| {
        generation >= Gfx12
            && load.opcode().format() == Format::Ldsdir
            && !load.instruction.modifiers.interpolate().skip_vmem_wait
    };
    if waits_for_memory(located) {
        return None;
    }
    flow.search(
        index,
        Backward,
        [false; 3],
        |[loads_done, stores_done, lds_done], before| {
            let format = before.opcode().format();
            let has_waited = before.waits().vm_vsrc == 0 || waits_for_memory(before);
            if before.is_valu() || format == Format::Exp || has_waited {
                return Safe;
            }
            *loads_done |= [Counter::Load, Counter::Sample]
                .iter()
                .any(|&counter| drains(before, counter, generation));
            *stores_done |= drains_stores(before);
            *lds_done |= drains(before, Counter::Lds, generation);
            let done = match format {
                Format::Ds => *lds_done,
                _ if !format.is_vmem() => true,
                _ if before.instruction.definitions().is_empty() => *stores_done,
                _ => *loads_done,
            };
            if !done && (before.reads.intersects(&register) || before.writes.intersects(&register))
            {
                Found
            } else {
                Continue
            }
        },
    )?;
    Some(index)
}

/// Only the accumulator is forwarded.
fn matrix_use(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    let is_matrix = |located: &Located| located.opcode().name().starts_with("v_wmma");
    if !is_matrix(located) {
        return None;
    }
    let factors: RegisterSet = located.instruction.operand_registers().take(2).collect();
    flow.search(index, Backward, (), |(), before| match before.is_valu() {
        true if is_matrix(before) && before.writes.intersects(&factors) => Found,
        true => Safe,
        false => Continue,
    })?;
    Some(index)
}

fn deallocation(flow: &Flow, index: usize, located: &Located) -> Option<usize> {
    const DEALLOCATE_VGPRS: u16 = 3;
    if located.opcode() != Opcode::SSendmsg
        || located.instruction.modifiers.immediate() != DEALLOCATE_VGPRS
    {
        return None;
    }
    flow.search(index, Backward, (), |(), before| {
        if before.opcode() == Opcode::SNop {
            Safe
        } else {
            Found
        }
    })?;
    Some(index)
}
