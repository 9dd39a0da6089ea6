//! Instructions in their final order.

use std::ops::Range;

use raddle_isa::{Instruction, Isa, Opcode};
use smallvec::SmallVec;

use super::prelude::Prelude;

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

/// One line of the final program.
#[derive(Clone, Copy)]
pub enum Line<'a> {
    Block(usize),
    /// With the index of the instruction that it is, or goes ahead of.
    Plain(&'a Instruction, usize),
    /// With its index, and the block that it goes to.
    Branch(&'a Instruction, usize, usize),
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
                let instruction = &self.instructions[at];
                self.preludes[at].spell(instruction, self.isa.generation(), |ahead| {
                    visit(Line::Plain(ahead, at))
                });
                match at.checked_sub(first_branch) {
                    Some(branch) => visit(Line::Branch(instruction, at, block.targets[branch])),
                    None if is_explicit_wait(instruction) => {}
                    None => visit(Line::Plain(instruction, at)),
                }
            }
        }
    }
}
