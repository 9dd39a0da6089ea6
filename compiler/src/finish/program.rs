//! Machine code on physical registers, before it is laid out.

use std::ops::Range;

use raddle_isa::{Instruction, Opcode};

/// The wave starts in the first block.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub blocks: Vec<Block>,
    /// The instructions of all blocks. None is a branch to another block.
    pub instructions: Vec<Instruction>,
    /// Per instruction: the IR value that it came from, or `u32::MAX`. Empty if there will be no
    /// listing.
    pub origins: Vec<u32>,
}

/// Blocks may be empty, unreachable, or branch to the next one: finishing tidies that.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// Its part of [`Program::instructions`].
    pub instructions: Range<u32>,
    pub terminator: Terminator,
}

/// Where the wave goes after a block. Targets index [`Program::blocks`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Terminator {
    /// Nowhere: its last instruction is `s_endpgm` or `s_setpc_b64`.
    #[default]
    None,
    Goto(u32),
    /// `opcode` is one of the `s_cbranch` family.
    Branch {
        opcode: Opcode,
        taken: u32,
        otherwise: u32,
    },
}

impl Terminator {
    /// The same, with other targets.
    pub fn map(self, mut change: impl FnMut(u32) -> u32) -> Terminator {
        match self {
            Terminator::None => Terminator::None,
            Terminator::Goto(target) => Terminator::Goto(change(target)),
            Terminator::Branch {
                opcode,
                taken,
                otherwise,
            } => Terminator::Branch {
                opcode,
                taken: change(taken),
                otherwise: change(otherwise),
            },
        }
    }
}

impl Program {
    /// Puts instructions ahead of the first block's, which no branch goes to.
    pub fn prepend(&mut self, prologue: &[Instruction]) {
        let count = prologue.len() as u32;
        self.instructions.splice(..0, prologue.iter().copied());
        if !self.origins.is_empty() {
            self.origins.splice(..0, prologue.iter().map(|_| u32::MAX));
        }
        for block in &mut self.blocks {
            block.instructions = block.instructions.start + count..block.instructions.end + count;
        }
        if let Some(first) = self.blocks.first_mut() {
            first.instructions.start = 0;
        }
    }
}
