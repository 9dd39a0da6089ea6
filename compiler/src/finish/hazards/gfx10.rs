//! The hazards of the first RDNA chips, which GFX10.3 no longer has.

use raddle_isa::{Flags, Format, Opcode, Register};

use super::{scalar_bits, writes_exec};
use crate::finish::code::Code;
use crate::finish::flow::{self, State};
use crate::finish::prelude::{Counter, Fillers};

bitflags::bitflags! {
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    struct Events: u8 {
        const SCALAR_READ_EXEC = 1 << 0;
        const COMPARED_INTO_EXEC = 1 << 1;
        const MEMORY = 1 << 2;
        const LDS = 1 << 3;
        const MEMORY_THEN_BRANCH = 1 << 4;
        const LDS_THEN_BRANCH = 1 << 5;
    }
}

#[derive(Clone, Default, PartialEq, Eq)]
struct Recent {
    /// A bit for each scalar register that vector memory or LDS may not have read yet,
    vector_sources: u128,
    /// and the same for scalar memory.
    scalar_sources: u128,
    events: Events,
}

impl State for Recent {
    fn join(&mut self, other: &Self) -> bool {
        let before = self.clone();
        self.vector_sources |= other.vector_sources;
        self.scalar_sources |= other.scalar_sources;
        self.events |= other.events;
        *self != before
    }
}

pub fn resolve(code: &mut Code) {
    flow::forward(code, Recent::default(), |code, recent, at| {
        if code.preludes[at].wait.get(Counter::Lds) == Some(0) {
            recent.scalar_sources = 0;
        }
        match code.instructions[at].opcode.format() {
            format if format.is_valu() => recent.vector(code, at),
            format if format.is_scalar() => recent.scalar(code, at),
            Format::Exp => {}
            format => recent.memory(code, at, format == Format::Ds),
        }
    });
}

impl Recent {
    fn vector(&mut self, code: &mut Code, at: usize) {
        let (instruction, prelude) = (&code.instructions[at], &mut code.preludes[at]);
        let written = scalar_bits(instruction.writes(code.isa.wave));
        let sets_exec = writes_exec(instruction, code.isa);
        // A vector write must not overtake scalar memory's read, nor a scalar read of exec.
        if written & self.scalar_sources != 0 {
            prelude.fillers |= Fillers::SCALAR_MOVE;
            self.scalar_sources = 0;
        }
        if sets_exec && self.events.contains(Events::SCALAR_READ_EXEC) {
            prelude.depend_on(|wait| wait.sa_sdst = 0);
        }
        if written != 0 {
            self.events -= Events::SCALAR_READ_EXEC;
        }
        // `v_nop` is dropped before it can keep these two apart.
        if super::is_permlane(instruction.opcode)
            && self.events.contains(Events::COMPARED_INTO_EXEC)
        {
            prelude.fillers |= Fillers::VECTOR_MOVE;
        }
        self.events.set(Events::COMPARED_INTO_EXEC, sets_exec);
        self.vector_sources = 0;
    }

    fn scalar(&mut self, code: &mut Code, at: usize) {
        let (instruction, prelude) = (&code.instructions[at], &mut code.preludes[at]);
        let (opcode, wave) = (instruction.opcode, code.isa.wave);
        let leaves = opcode == Opcode::SSetpcB64;
        let written = if leaves {
            u128::MAX
        } else {
            scalar_bits(instruction.writes(wave))
        };
        if written & self.vector_sources != 0 {
            prelude.depend_on(|wait| wait.vm_vsrc = 0);
            self.vector_sources = 0;
        }
        if instruction
            .reads(wave)
            .any(|read| read.overlaps(Register::exec(wave)))
        {
            self.events |= Events::SCALAR_READ_EXEC;
        }
        if opcode.format() == Format::Smem {
            self.scalar_sources |= scalar_bits(instruction.reads(wave));
        } else if leaves {
            // The code that we jump to may complete any hazard that is open.
            prelude.depend_on(|wait| wait.sa_sdst = 0);
            prelude.wait.require(Counter::Lds, 0);
            prelude.wait.require(Counter::VectorStores, 0);
        } else if !instruction.definitions().is_empty() {
            self.scalar_sources = 0;
        }
        if opcode.has(Flags::BRANCH) {
            let events = self.events;
            self.events.set(
                Events::MEMORY_THEN_BRANCH,
                events.intersects(Events::MEMORY | Events::MEMORY_THEN_BRANCH),
            );
            self.events.set(
                Events::LDS_THEN_BRANCH,
                events.intersects(Events::LDS | Events::LDS_THEN_BRANCH),
            );
        }
    }

    /// LDS and vector memory must not follow each other across a branch.
    fn memory(&mut self, code: &mut Code, at: usize, is_lds: bool) {
        let (own, other_then_branch) = if is_lds {
            (Events::LDS, Events::MEMORY_THEN_BRANCH)
        } else {
            (Events::MEMORY, Events::LDS_THEN_BRANCH)
        };
        if self.events.contains(other_then_branch) {
            code.preludes[at].wait.require(Counter::VectorStores, 0);
        }
        self.events &= Events::SCALAR_READ_EXEC | Events::COMPARED_INTO_EXEC;
        self.events |= own | Events::SCALAR_READ_EXEC;
        self.vector_sources |= scalar_bits(code.instructions[at].reads(code.isa.wave));
    }
}
