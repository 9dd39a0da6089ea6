//! What must be issued ahead of an instruction.

use raddle_isa::Opcode::*;
use raddle_isa::{
    DelayAlu, Depctr, Generation, Instruction, Modifiers, Opcode, Operand, Register, Waitcnt,
};

#[derive(Clone, Copy)]
pub struct Prelude {
    pub wait: Wait,
    /// An `s_waitcnt_depctr` immediate.
    pub dependencies: u16,
    pub fillers: Fillers,
    /// Before RDNA: the wait states that one `s_nop` adds.
    pub wait_states: u8,
    /// An `s_delay_alu` immediate, or zero.
    pub delay: u16,
    /// The length of the clause that starts here, or zero.
    pub clause: u8,
}

/// Counter values to wait for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Wait([u8; Counter::ALL.len()]);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Counter {
    VectorLoads,
    VectorStores,
    Exports,
    /// Before GFX12, scalar memory and messages too.
    Lds,
    /// These two exist from GFX12.
    Samples,
    Scalars,
}

bitflags::bitflags! {
    /// Instructions that are there only to keep others apart.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Fillers: u8 {
        const SCALAR_NOP = 1 << 0;
        /// Only makes the code a dword longer.
        const SPACER = 1 << 1;
        const VECTOR_NOP = 1 << 2;
        /// Copies the instruction's first operand to itself.
        const VECTOR_MOVE = 1 << 3;
        const SCALAR_MOVE = 1 << 4;
        const LOWER_PRIORITY = 1 << 5;
        const RAISE_PRIORITY = 1 << 6;
    }
}

impl Counter {
    pub const ALL: [Counter; 6] = [
        Counter::VectorLoads,
        Counter::VectorStores,
        Counter::Exports,
        Counter::Lds,
        Counter::Samples,
        Counter::Scalars,
    ];
}

const NO_WAIT: u8 = u8::MAX;
/// The priority that a shader keeps between its exports.
const RAISED_PRIORITY: u16 = 2;

impl Wait {
    pub const NONE: Wait = Wait([NO_WAIT; Counter::ALL.len()]);

    pub fn get(self, counter: Counter) -> Option<u8> {
        Some(self.0[counter as usize]).filter(|&count| count != NO_WAIT)
    }

    pub fn require(&mut self, counter: Counter, count: u8) {
        let most = &mut self.0[counter as usize];
        *most = count.min(*most);
    }

    pub fn waive(&mut self, counter: Counter) {
        self.0[counter as usize] = NO_WAIT;
    }

    fn spell(self, generation: Generation, issue: &mut impl FnMut(&Instruction)) {
        let [vm, stores, exp, lgkm, ..] = self.0;
        if generation >= Generation::Gfx12 {
            return self.spell_apart(issue);
        }
        if vm.min(exp).min(lgkm) != NO_WAIT {
            issue(&Instruction::sopp(
                SWaitcnt,
                Waitcnt { vm, exp, lgkm }.pack(generation),
            ));
        }
        if stores != NO_WAIT {
            issue(&wait_with_null(SWaitcntVscnt, stores));
        }
    }

    /// GFX12 has an instruction for each counter, and two that take LDS's as well.
    fn spell_apart(mut self, issue: &mut impl FnMut(&Instruction)) {
        let opcodes = [
            (SWaitLoadcnt, Some(SWaitLoadcntDscnt)),
            (SWaitStorecnt, Some(SWaitStorecntDscnt)),
            (SWaitExpcnt, None),
            (SWaitDscnt, None),
            (SWaitSamplecnt, None),
            (SWaitKmcnt, None),
        ];
        for (counter, (alone, with_lds)) in Counter::ALL.into_iter().zip(opcodes) {
            match (self.get(counter), with_lds.zip(self.get(Counter::Lds))) {
                (Some(count), Some((both, lds))) => {
                    issue(&Instruction::sopp(both, u16::from_le_bytes([lds, count])));
                    self.waive(Counter::Lds);
                }
                (Some(count), None) => issue(&Instruction::sopp(alone, count.into())),
                (None, _) => {}
            }
        }
    }
}

fn wait_with_null(opcode: Opcode, count: u8) -> Instruction {
    Instruction::new(opcode, &[], &[Register::NULL.into()]).with(Modifiers::Immediate(count.into()))
}

impl Fillers {
    #[cold]
    fn spell(self, protected: &Instruction, issue: &mut impl FnMut(&Instruction)) {
        let nop = Instruction::sopp(SNop, 0);
        for filler in self.iter() {
            match filler {
                Fillers::VECTOR_NOP => issue(&Instruction::new(VNop, &[], &[])),
                Fillers::VECTOR_MOVE => {
                    let source = protected.operand(0);
                    issue(&Instruction::new(
                        VMovB32,
                        source.register().as_slice(),
                        &[source],
                    ));
                }
                Fillers::SCALAR_MOVE => issue(&Instruction::new(
                    SMovB32,
                    &[Register::NULL],
                    &[Operand::ZERO],
                )),
                Fillers::LOWER_PRIORITY => {
                    issue(&Instruction::sopp(SSetprio, 0));
                    if self.contains(Fillers::RAISE_PRIORITY) {
                        issue(&wait_with_null(SWaitcntExpcnt, 0));
                    }
                    issue(&nop);
                    issue(&nop);
                }
                Fillers::RAISE_PRIORITY => issue(&Instruction::sopp(SSetprio, RAISED_PRIORITY)),
                _ => issue(&nop),
            }
        }
    }
}

impl Prelude {
    pub const EMPTY: Prelude = Prelude {
        wait: Wait::NONE,
        dependencies: u16::MAX,
        fillers: Fillers::empty(),
        wait_states: 0,
        delay: 0,
        clause: 0,
    };

    #[inline]
    pub fn depctr(&self) -> Depctr {
        match self.dependencies {
            u16::MAX => Depctr::NONE,
            dependencies => Depctr::unpack(dependencies),
        }
    }

    /// Every field that we wait on is waited to zero, so waits combine bit by bit.
    pub fn depend_on(&mut self, change: impl FnOnce(&mut Depctr)) {
        let mut depctr = Depctr::NONE;
        change(&mut depctr);
        self.dependencies &= depctr.pack();
    }

    pub fn set_delay(&mut self, delay: DelayAlu) {
        self.delay = delay.pack();
    }

    /// Calls `issue` with each of its instructions.
    #[inline]
    pub fn spell(
        &self,
        protected: &Instruction,
        generation: Generation,
        mut issue: impl FnMut(&Instruction),
    ) {
        let priorities = Fillers::LOWER_PRIORITY | Fillers::RAISE_PRIORITY;
        if self.fillers.intersects(priorities) {
            (self.fillers & priorities).spell(protected, &mut issue);
        }
        if self.wait != Wait::NONE {
            self.wait.spell(generation, &mut issue);
        }
        if self.fillers.intersects(!priorities) {
            (self.fillers - priorities).spell(protected, &mut issue);
        }
        if self.wait_states != 0 {
            issue(&Instruction::sopp(SNop, u16::from(self.wait_states - 1)));
        }
        if self.dependencies != u16::MAX {
            issue(&Instruction::sopp(SWaitcntDepctr, self.dependencies));
        }
        if self.delay != 0 {
            issue(&Instruction::sopp(SDelayAlu, self.delay));
        }
        if self.clause != 0 {
            issue(&Instruction::sopp(SClause, u16::from(self.clause - 1)));
        }
    }
}
