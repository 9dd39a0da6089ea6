//! The wait counters, on all paths.

use raddle_isa::{Cache, Depctr, Export, Flags, Format, Instruction, Opcode, Register};

use super::declared::uses_lds;
use super::flow::{Direction, Flow, Verdict};
use super::{Findings, Rule};
use crate::Generation;
use crate::code::Located;
use crate::waits::{Counter, Counting, Event, Outstanding};

/// Stands in for the lanes of a load once EXEC may have moved on to others.
const PERHAPS_OTHER_LANES: u64 = 1;
/// The same on GFX12, where only another load may use those lanes, as in a waterfall loop.
const PERHAPS_FREE_FOR_LOADS: u64 = 3;
const GS_DONE: u16 = 3;

pub fn check(flow: &Flow, findings: &mut Findings) {
    registers(flow, findings);
    for (index, located) in flow.instructions() {
        let instruction = &located.instruction;
        let export = instruction.modifiers.export();
        if matches!(
            instruction.opcode,
            Opcode::SBarrier | Opcode::SBarrierSignal
        ) && follows_lds_store(flow, index)
        {
            findings.insert((index, Rule::BarrierWait));
        }
        // On GFX11, fragments may start, and read their attributes, as soon as positions are done.
        let ends_positions =
            export.done && (Export::POSITION0..Export::PRIMITIVE).contains(&export.target);
        if matches!(
            flow.code.generation,
            Generation::Gfx11 | Generation::Gfx11_5
        ) && ends_positions
            && follows_store(flow, index, |store| store.modifiers.memory().idxen)
        {
            findings.insert((index, Rule::AttributeWait));
        }
        let ends_geometry = instruction.opcode == Opcode::SSendmsg
            && instruction.modifiers.immediate() == GS_DONE
            && flow.code.generation < Generation::Gfx11;
        if ends_geometry && follows_store(flow, index, is_ring_store) {
            findings.insert((index, Rule::RingWait));
        }
    }
}

fn registers(flow: &Flow, findings: &mut Findings) {
    let code = flow.code;
    let step = |outstanding: &mut Outstanding, index: usize| {
        let located = &code.instructions[index];
        let counting = Counting::of(&located.instruction, code.generation);
        if let Err(pending) = outstanding.step(located, counting, u64::MAX, code.wave) {
            let only_reloads = matches!(counting.event, Some(Event::Load | Event::Sample))
                && !located.reads.overlaps(pending.register);
            let rule = match pending.event {
                _ if pending.lanes == PERHAPS_FREE_FOR_LOADS && only_reloads => {
                    Rule::WaitInOtherLanes
                }
                _ if pending.lanes == PERHAPS_OTHER_LANES => Rule::WaitInOtherLanes,
                Event::Load | Event::Sample => Rule::VectorLoadWait,
                Event::Unordered | Event::Message => Rule::ScalarLoadWait,
                Event::Lds | Event::Gds => Rule::LdsWait,
                Event::ParameterLoad => Rule::ParameterWait,
                Event::PixelExport | Event::PositionExport | Event::OtherExport => Rule::ExportWait,
            };
            findings.insert((index, rule));
        }
        let exec = Register::exec(code.wave);
        if code.generation < Generation::Gfx11
            && (located.writes.overlaps(exec)
                || located.target().is_some() && located.reads.overlaps(exec))
        {
            outstanding.keep_lanes(PERHAPS_OTHER_LANES, Register::is_vgpr);
        } else if code.generation >= Generation::Gfx12 && located.writes.overlaps(exec) {
            outstanding.keep_lanes(PERHAPS_FREE_FOR_LOADS, Register::is_vgpr);
        }
    };
    let jump = |outstanding: &mut Outstanding, index| {
        if skips_else(flow, index) {
            outstanding.keep_lanes(PERHAPS_OTHER_LANES, |_| true);
        }
    };
    flow.propagate(step, jump, Outstanding::join);
}

/// A branch over the lanes that did not take an `if`. A wave with any lanes cannot skip both sides.
fn skips_else(flow: &Flow, branch: usize) -> bool {
    use Opcode::*;
    let exec = Register::exec(flow.code.wave);
    let mut earlier = flow.code.instructions[..branch].iter().rev();
    let inverts = |located: &Located| {
        matches!(
            located.instruction.opcode,
            SAndNot1B32 | SAndNot1B64 | SXorB32 | SXorB64 | SNotB32 | SNotB64
        )
    };
    flow.code.instructions[branch].instruction.opcode == SCbranchExecz
        && earlier
            .find(|located| located.writes.overlaps(exec))
            .is_some_and(inverts)
}

/// Whether an instruction waits for all that a counter counts.
pub fn drains(located: &Located, counter: Counter, generation: Generation) -> bool {
    Counting::of(&located.instruction, generation)
        .waits
        .is_some_and(|waits| waits[counter as usize] == 0)
}

pub fn drains_stores(located: &Located) -> bool {
    let immediate = located.instruction.modifiers.immediate();
    match located.instruction.opcode {
        Opcode::SWaitcntVscnt | Opcode::SWaitStorecnt => immediate == 0,
        Opcode::SWaitStorecntDscnt => immediate >> 8 & 63 == 0,
        _ => false,
    }
}

/// LDS operations finish in order, so a wait may leave as many unfinished as came after the store.
fn follows_lds_store(flow: &Flow, barrier: usize) -> bool {
    const UNLIMITED: u8 = 63;
    let found = flow.search(
        barrier,
        Direction::Backward,
        UNLIMITED,
        |unfinished, located| {
            if let Some(waits) = Counting::of(&located.instruction, flow.code.generation).waits {
                *unfinished = waits[Counter::Lds as usize].min(*unfinished);
            }
            match located.instruction.opcode {
                _ if *unfinished == 0 => return Verdict::Safe,
                Opcode::SBarrier | Opcode::SBarrierSignal => return Verdict::Safe,
                // In CU mode, the workgroup shares one LDS queue: it is enough that the store is in it.
                Opcode::SWaitcntDepctr
                    if Depctr::unpack(located.instruction.modifiers.immediate()).vm_vsrc == 0 =>
                {
                    return Verdict::Safe;
                }
                opcode if uses_lds(located) && opcode.has(Flags::STORE | Flags::ATOMIC) => {
                    return Verdict::Found;
                }
                opcode if opcode.format() == Format::Ds => *unfinished -= 1,
                _ => {}
            }
            Verdict::Continue
        },
    );
    found.is_some()
}

/// Ring stores bypass the caches.
fn is_ring_store(store: &Instruction) -> bool {
    store.opcode.format() == Format::Mubuf
        && store
            .modifiers
            .memory()
            .cache
            .contains(Cache::GLC | Cache::SLC)
}

/// Whether a store that `chosen` picks may be unfinished.
fn follows_store(flow: &Flow, index: usize, chosen: fn(&Instruction) -> bool) -> bool {
    let generation = flow.code.generation;
    let found = flow.search(index, Direction::Backward, (), |(), located| {
        let instruction = &located.instruction;
        if instruction.opcode.has(Flags::STORE) && chosen(instruction) {
            Verdict::Found
        } else if drains_stores(located)
            || generation < Generation::Gfx10 && drains(located, Counter::Load, generation)
        {
            Verdict::Safe
        } else {
            Verdict::Continue
        }
    });
    found.is_some()
}
