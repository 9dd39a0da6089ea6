//! Before RDNA, some results must not be used for a number of wait states. Each instruction that
//! comes between is one, and `s_nop` makes up the rest.

use raddle_isa::Opcode::*;
use raddle_isa::{Features, Flags, Format, Generation, Instruction, Isa, Register, Swizzle};
use smallvec::SmallVec;

use super::scalar_bits;
use crate::finish::code::{Code, is_explicit_wait};
use crate::finish::flow::{self, State};
use crate::finish::prelude::Wait;

/// From a vector instruction's write of an SGPR, to its use by vector memory, or of exec by DPP.
const SGPR_TO_MEMORY: u8 = 5;
/// From the same, to its use as a lane's number.
const SGPR_TO_LANE: u8 = 4;
const VGPR_TO_DPP: u8 = 2;
const SETTING_TO_USE: u8 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Event {
    VectorWrite(Register),
    WriteOfM0,
    /// Data of more than two dwords is still being read in the next cycle.
    LongStore(Register),
    Setting,
}

impl Event {
    /// The most wait states that anything needs after it.
    fn reach(self) -> u8 {
        match self {
            Event::VectorWrite(register) if register.is_vgpr() => VGPR_TO_DPP,
            Event::VectorWrite(_) => SGPR_TO_MEMORY,
            Event::Setting => SETTING_TO_USE,
            Event::WriteOfM0 | Event::LongStore(_) => 1,
        }
    }

    /// The wait states that an instruction needs after it.
    fn delays(self, later: &Instruction, isa: Isa) -> u8 {
        let (opcode, format) = (later.opcode, later.opcode.format());
        let names = |register: Register| later.operand_registers().any(|it| it.overlaps(register));
        let writes =
            |register: Register| later.definitions().iter().any(|it| it.overlaps(register));
        let swizzle = later.modifiers.valu().swizzle;
        let applies = match self {
            // The code that we jump to knows nothing of what came before.
            _ if opcode == SSetpcB64 => true,
            Event::VectorWrite(written) if written.is_vgpr() => match swizzle {
                Swizzle::Dpp16 { bound_control, .. } => {
                    names(written) || !bound_control && writes(written)
                }
                _ => false,
            },
            Event::VectorWrite(written) if matches!(opcode, VReadlaneB32 | VWritelaneB32) => {
                let lane = later.operand(1).register();
                return SGPR_TO_LANE * u8::from(lane.is_some_and(|lane| lane.overlaps(written)));
            }
            Event::VectorWrite(written) => {
                format.is_vmem() && names(written)
                    || swizzle.is_dpp() && written.overlaps(Register::exec(isa.wave))
            }
            Event::WriteOfM0 => {
                opcode == SSendmsg
                    || later.modifiers.ds().gds
                    || format == Format::Vintrp && isa.generation() == Generation::Gfx9
            }
            Event::LongStore(data) => format.is_valu() && writes(data),
            Event::Setting => matches!(opcode, SGetregB32 | SSetregB32 | SSetregImm32B32),
        };
        self.reach() * u8::from(applies)
    }
}

#[derive(Clone, Default)]
struct Recent {
    /// Each with the fewest wait states that may have passed since.
    events: SmallVec<[(Event, u8); 8]>,
    /// The SGPRs that the current run of scalar loads reads, and those that it writes.
    clause: [u128; 2],
}

impl State for Recent {
    fn join(&mut self, other: &Self) -> bool {
        let clause = [0, 1].map(|side| self.clause[side] | other.clause[side]);
        let mut changed = std::mem::replace(&mut self.clause, clause) != clause;
        for &(event, age) in &other.events {
            if !self
                .events
                .iter()
                .any(|&(own, own_age)| own == event && own_age <= age)
            {
                self.events.push((event, age));
                changed = true;
            }
        }
        changed
    }
}

pub fn resolve(code: &mut Code) {
    let isa = code.isa;
    flow::forward(code, Recent::default(), |code, recent, at| {
        let (instruction, prelude) = (&code.instructions[at], &mut code.preludes[at]);
        if prelude.wait != Wait::NONE {
            recent.pass(1);
            recent.clause = [0; 2];
        }
        if is_explicit_wait(instruction) {
            return;
        }
        for &(event, age) in &recent.events {
            let missing = event.delays(instruction, isa).saturating_sub(age);
            prelude.wait_states = prelude.wait_states.max(missing);
        }
        if isa.chip.has(Features::XNACK) && recent.breaks_clause(instruction) {
            prelude.wait_states = prelude.wait_states.max(1);
        }
        recent.pass(prelude.wait_states + 1);
        recent.note(instruction);
    });
}

impl Recent {
    fn pass(&mut self, states: u8) {
        self.events.retain(|(event, age)| {
            *age += states;
            *age < event.reach()
        });
    }

    /// A run of scalar loads may be replayed, so none of it may overwrite what any of it reads.
    fn breaks_clause(&mut self, instruction: &Instruction) -> bool {
        let [reads, writes] = std::mem::take(&mut self.clause);
        if instruction.opcode.format() != Format::Smem {
            return instruction.opcode == SSetpcB64 && writes != 0;
        }
        let own_reads = scalar_bits(instruction.operand_registers());
        let own_writes = scalar_bits(instruction.definitions().iter().copied());
        let joined = [reads | own_reads, writes | own_writes];
        let breaks = writes != 0 && (joined[0] & joined[1] != 0 || writes & own_writes != 0);
        self.clause = if breaks {
            [own_reads, own_writes]
        } else {
            joined
        };
        breaks
    }

    fn note(&mut self, instruction: &Instruction) {
        let (opcode, written) = (instruction.opcode, instruction.definitions());
        let mut note = |event| self.events.push((event, 0));
        match opcode.format() {
            format if format.is_valu() => {
                written.iter().for_each(|&it| note(Event::VectorWrite(it)))
            }
            _ if written == [Register::M0] => note(Event::WriteOfM0),
            _ if matches!(opcode, SSetregB32 | SSetregImm32B32) => note(Event::Setting),
            format if opcode.has(Flags::STORE | Flags::ATOMIC) => {
                let data = match format {
                    _ if format.is_flat_like() => instruction.operand(2).register(),
                    // An SGPR offset already takes the extra cycle.
                    _ if format.is_buffer() && instruction.operand(2).register().is_none() => {
                        instruction.operand(3).register()
                    }
                    _ => None,
                };
                data.filter(|data| data.dwords() > 2)
                    .into_iter()
                    .for_each(|it| note(Event::LongStore(it)));
            }
            _ => {}
        }
    }
}
