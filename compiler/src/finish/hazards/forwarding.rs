//! From GFX11: results that are used, or overwritten, while they are still in the vector pipeline.

use raddle_isa::{Format, Generation, Instruction, Interpolate, Isa, Opcode, Register, WaveSize};

use super::{is_permlane, writes_exec};
use crate::finish::code::Code;
use crate::finish::flow::{Finding, Search};
use crate::finish::prelude::Fillers;

/// A transcendental result is unsafe until this many vector instructions have followed it,
const TRANSCENDENTAL_WINDOW: u8 = 6;
/// or this many transcendental ones.
const TRANSCENDENTAL_DEPTH: u8 = 2;
/// The most vector instructions between the later write of a partly forwarded pair and its use,
const LATER_WRITE_WINDOW: u8 = 4;
/// and between the two writes.
const WRITE_GAP: u8 = 2;
const EXEC_WINDOW: u8 = LATER_WRITE_WINDOW + WRITE_GAP + 2;
/// The `wait_vdst` that waits for nothing.
const NO_WAIT: u8 = 15;

/// How many more vector instructions each kind of hazard can reach. Where it is zero, no search
/// is needed.
#[derive(Clone, Copy)]
struct Reach {
    transcendental: u8,
    exec: u8,
}

impl Reach {
    const NONE: Reach = Reach {
        transcendental: 0,
        exec: 0,
    };
    const FULL: Reach = Reach {
        transcendental: TRANSCENDENTAL_WINDOW,
        exec: EXEC_WINDOW,
    };

    fn join(self, other: Reach) -> Reach {
        Reach {
            transcendental: self.transcendental.max(other.transcendental),
            exec: self.exec.max(other.exec),
        }
    }
}

pub fn resolve(code: &mut Code) {
    let mut at_ends: Vec<Reach> = Vec::with_capacity(code.blocks.len());
    for block in 0..code.blocks.len() {
        let predecessors = code.blocks[block].predecessors.iter();
        let incoming = predecessors.map(|&earlier| *at_ends.get(earlier).unwrap_or(&Reach::FULL));
        let mut reach = incoming.fold(Reach::NONE, Reach::join);
        for at in code.blocks[block].range.clone() {
            match code.instructions[at].opcode.format() {
                format if format.is_valu() => vector(code, block, at, &mut reach),
                Format::Ldsdir => parameter_load(code, block, at),
                _ if code.instructions[at].opcode == Opcode::SSetpcB64 => {
                    code.preludes[at].depend_on(|wait| wait.va_vdst = 0);
                }
                _ if writes_exec(&code.instructions[at], code.isa) => reach.exec = EXEC_WINDOW,
                _ => {}
            }
        }
        at_ends.push(reach);
    }
}

fn search(code: &Code, block: usize, before: usize) -> Search<'_> {
    Search {
        code,
        block,
        before,
        is_barrier: |prelude| prelude.depctr().va_vdst == 0,
    }
}

/// Whether it waits for all vector results by itself.
fn drains(instruction: &Instruction) -> bool {
    match instruction.opcode.format() {
        Format::Ds | Format::Exp => true,
        Format::Ldsdir => instruction.modifiers.interpolate().wait_vdst == 0,
        format => format.is_vmem(),
    }
}

fn is_vector(instruction: &Instruction) -> bool {
    instruction.opcode.format().is_valu()
}

fn writes_operand(writer: &Instruction, reader: &Instruction) -> bool {
    let mut written = writer.definitions().iter().filter(|it| it.is_vgpr());
    written.any(|written| reader.operand_registers().any(|it| it.overlaps(*written)))
}

#[inline]
fn vector(code: &mut Code, block: usize, at: usize, reach: &mut Reach) {
    let isa = code.isa;
    let instruction = &code.instructions[at];
    let opcode = instruction.opcode;
    let search = search(code, block, at);
    let must_drain = (reach.transcendental > 0
        && isa.generation() == Generation::Gfx11
        && uses_transcendental(&search, instruction))
        || (reach.exec > 0 && is_partly_forwarded(&search, instruction, isa));
    let must_pad = is_permlane(opcode) && follows_exec_compare(code, block, at);
    if must_drain {
        code.preludes[at].depend_on(|wait| wait.va_vdst = 0);
        *reach = Reach::NONE;
    }
    if must_pad {
        code.preludes[at].fillers |= Fillers::VECTOR_NOP;
    }
    reach.exec = reach.exec.saturating_sub(1);
    reach.transcendental = if opcode.finishes_out_of_turn() {
        TRANSCENDENTAL_WINDOW
    } else {
        reach.transcendental.saturating_sub(1)
    };
}

fn uses_transcendental(search: &Search, reader: &Instruction) -> bool {
    search.finds((0, 0), |(vectors, transcendentals), earlier| {
        if is_vector(earlier) {
            let is_transcendental = earlier.opcode.finishes_out_of_turn();
            if is_transcendental && writes_operand(earlier, reader) {
                return Finding::Hazard;
            }
            *vectors += 1;
            *transcendentals += u8::from(is_transcendental);
        }
        let has_landed =
            *vectors >= TRANSCENDENTAL_WINDOW || *transcendentals >= TRANSCENDENTAL_DEPTH;
        if has_landed || drains(earlier) {
            Finding::Safe
        } else {
            Finding::Undecided
        }
    })
}

/// In wave64: one operand was written just before a scalar write of exec, and another just after.
fn is_partly_forwarded(search: &Search, reader: &Instruction, isa: Isa) -> bool {
    #[derive(Clone, Copy, Default)]
    struct Seen {
        vectors: u8,
        /// `vectors` just past the farthest operand's write that could be the later one.
        later: Option<u8>,
        /// The same, of those that a write of exec has been found before.
        armed: Option<u8>,
    }
    let vgprs = reader
        .operand_registers()
        .filter(|register| register.is_vgpr());
    let is_affected = isa.wave == WaveSize::Wave64 && isa.generation() < Generation::Gfx12;
    if !is_affected || vgprs.map(Register::dwords).sum::<u8>() < 2 {
        return false;
    }
    search.finds(Seen::default(), |seen, earlier| {
        let is_near =
            |write: Option<u8>, vectors| write.is_some_and(|at| vectors - at <= WRITE_GAP);
        if is_vector(earlier) {
            let feeds = writes_operand(earlier, reader);
            if feeds && is_near(seen.armed, seen.vectors) {
                return Finding::Hazard;
            }
            seen.vectors += 1;
            if feeds && seen.vectors <= LATER_WRITE_WINDOW + 1 {
                seen.later = Some(seen.vectors);
            }
        } else if writes_exec(earlier, isa) {
            seen.armed = seen.later;
        }
        let is_past = seen.vectors > LATER_WRITE_WINDOW && !is_near(seen.later, seen.vectors);
        if is_past || drains(earlier) {
            Finding::Safe
        } else {
            Finding::Undecided
        }
    })
}

/// A `v_permlane` must not be the next vector instruction after a `v_cmpx`.
fn follows_exec_compare(code: &Code, block: usize, before: usize) -> bool {
    let search = Search {
        is_barrier: |prelude| prelude.fillers.contains(Fillers::VECTOR_NOP),
        ..search(code, block, before)
    };
    search.finds((), |(), earlier| match is_vector(earlier) {
        true if writes_exec(earlier, code.isa) => Finding::Hazard,
        true => Finding::Safe,
        false => Finding::Undecided,
    })
}

/// A parameter load writes its register out of order with the instructions that use it.
fn parameter_load(code: &mut Code, block: usize, at: usize) {
    let Some(&target) = code.instructions[at].definitions().first() else {
        return;
    };
    let names_target = |earlier: &Instruction| {
        let defined = earlier.definitions().iter().copied();
        earlier
            .operand_registers()
            .chain(defined)
            .any(|it| it.overlaps(target))
    };

    let mut wait_vdst = NO_WAIT;
    let gave_up = search(code, block, at).finds((0, false), |(vectors, is_unordered), earlier| {
        if is_vector(earlier) {
            // Transcendentals finish out of turn, so counting past one proves nothing.
            *is_unordered |= earlier.opcode.finishes_out_of_turn();
            if names_target(earlier) {
                wait_vdst = wait_vdst.min(if *is_unordered { 0 } else { *vectors });
                return Finding::Safe;
            }
            *vectors += 1;
        }
        if *vectors >= NO_WAIT || drains(earlier) {
            Finding::Safe
        } else {
            Finding::Undecided
        }
    });

    let memory = Search {
        is_barrier: |prelude| prelude.depctr().vm_vsrc == 0,
        ..search(code, block, at)
    };
    let is_being_read = memory.finds((), |(), earlier| match earlier.opcode.format() {
        format if format.is_valu() || format == Format::Exp => Finding::Safe,
        format if (format.is_vmem() || format == Format::Ds) && names_target(earlier) => {
            Finding::Hazard
        }
        _ => Finding::Undecided,
    });
    let has_field = code.isa.generation() >= Generation::Gfx12;
    if is_being_read && !has_field {
        code.preludes[at].depend_on(|wait| wait.vm_vsrc = 0);
    }
    let instruction = &mut code.instructions[at];
    let wait_vdst = if gave_up { 0 } else { wait_vdst };
    let fields = instruction.modifiers.interpolate();
    instruction.modifiers = Interpolate {
        wait_vdst,
        skip_vmem_wait: has_field && !is_being_read,
        ..fields
    }
    .into();
}
