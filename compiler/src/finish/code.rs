//! Instructions in their final order, and what must be issued ahead of each.

use std::ops::Range;

use raddle_isa::{DelayAlu, Depctr, Instruction, Isa, Modifiers, Opcode, Register, Waitcnt};
use smallvec::SmallVec;

pub struct Code {
    pub(super) isa: Isa,
    /// A branch is the last or the last but one of its block.
    pub(super) instructions: Vec<Instruction>,
    pub(super) preludes: Vec<Prelude>,
    pub(super) origins: Vec<u32>,
    pub(super) blocks: Vec<Span>,
}

/// A block's part of the instructions.
#[derive(Default)]
pub struct Span {
    pub range: Range<usize>,
    /// Where its branch instructions go, in their order.
    pub targets: SmallVec<[usize; 2]>,
    pub falls_through: bool,
    pub predecessors: SmallVec<[usize; 2]>,
}

/// Counter values to wait for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Wait([u8; 4]);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Counter {
    VectorLoads,
    VectorStores,
    Exports,
    /// LDS, scalar memory and messages.
    Others,
}

#[derive(Clone, Copy)]
pub struct Prelude {
    pub wait: Wait,
    /// An `s_waitcnt_depctr` immediate.
    pub dependencies: u16,
    /// An `s_nop` or `v_nop`.
    pub filler: Option<Opcode>,
    /// An `s_delay_alu` immediate, or zero.
    pub delay: u16,
    /// The length of the clause that starts here, or zero.
    pub clause: u8,
}

/// One line of the final program.
#[derive(Clone, Copy)]
pub enum Line<'a> {
    Block(usize),
    /// With the index of the instruction that it is, or goes ahead of.
    Plain(&'a Instruction, usize),
    Branch(&'a Instruction, usize),
}

impl Wait {
    pub const NONE: Wait = Wait([u8::MAX; 4]);

    pub fn get(self, counter: Counter) -> Option<u8> {
        Some(self.0[counter as usize]).filter(|&count| count != u8::MAX)
    }

    pub fn require(&mut self, counter: Counter, count: u8) {
        let most = &mut self.0[counter as usize];
        *most = count.min(*most);
    }

    pub fn waive(&mut self, counter: Counter) {
        self.0[counter as usize] = u8::MAX;
    }
}

impl Prelude {
    pub const EMPTY: Prelude = Prelude {
        wait: Wait::NONE,
        dependencies: u16::MAX,
        filler: None,
        delay: 0,
        clause: 0,
    };

    pub fn depctr(&self) -> Depctr {
        Depctr::unpack(self.dependencies)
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
    pub fn spell(&self, isa: Isa, mut issue: impl FnMut(&Instruction)) {
        if self.wait != Wait::NONE {
            let [vm, stores, exp, lgkm] = self.wait.0;
            if vm.min(exp).min(lgkm) != u8::MAX {
                let counts = Waitcnt { vm, exp, lgkm }.pack(isa.chip.generation());
                issue(&Instruction::sopp(Opcode::SWaitcnt, counts));
            }
            if stores != u8::MAX {
                let wait = Instruction::new(Opcode::SWaitcntVscnt, &[], &[Register::NULL.into()]);
                issue(&wait.with(Modifiers::Immediate(stores.into())));
            }
        }
        match self.filler {
            Some(Opcode::SNop) => issue(&Instruction::sopp(Opcode::SNop, 0)),
            Some(filler) => issue(&Instruction::new(filler, &[], &[])),
            None => {}
        }
        if self.dependencies != u16::MAX {
            issue(&Instruction::sopp(
                Opcode::SWaitcntDepctr,
                self.dependencies,
            ));
        }
        if self.delay != 0 {
            issue(&Instruction::sopp(Opcode::SDelayAlu, self.delay));
        }
        if self.clause != 0 {
            issue(&Instruction::sopp(
                Opcode::SClause,
                u16::from(self.clause - 1),
            ));
        }
    }
}

/// A wait that selection asked for. It stands only for its own prelude.
pub fn is_explicit_wait(instruction: &Instruction) -> bool {
    matches!(instruction.opcode, Opcode::SWaitcnt | Opcode::SWaitcntVscnt)
}

impl Code {
    pub(super) fn successors(&self, block: usize) -> impl Iterator<Item = usize> + use<> {
        let span = &self.blocks[block];
        let next = span.falls_through.then_some(block + 1);
        span.targets.clone().into_iter().chain(next)
    }

    #[inline]
    pub(super) fn each_line(&self, mut visit: impl FnMut(Line)) {
        for (number, block) in self.blocks.iter().enumerate() {
            visit(Line::Block(number));
            let first_branch = block.range.end - block.targets.len();
            for at in block.range.clone() {
                self.preludes[at].spell(self.isa, |ahead| visit(Line::Plain(ahead, at)));
                let instruction = &self.instructions[at];
                match at.checked_sub(first_branch) {
                    Some(branch) => visit(Line::Branch(instruction, block.targets[branch])),
                    None if is_explicit_wait(instruction) => {}
                    None => visit(Line::Plain(instruction, at)),
                }
            }
        }
    }
}
