//! Machine IR: hardware instructions on SSA temporaries, in a graph with explicit exec masks.
//!
//! # Two graphs
//!
//! The wave follows the *linear* edges, which the terminators name. One lane follows the *logical*
//! edges: through a divergent `if` the wave runs both arms, and a lane only one. So ordinary VGPRs
//! are live, and their phis merge, along logical edges; SGPRs and whole-wave VGPRs along linear
//! ones. A definition dominates its uses in the graph of its bank. Phi operands are uses at the
//! end of the predecessor, and a VGPR phi may name an SGPR or a constant.
//!
//! Blocks are in layout order. Every edge goes forward, but for one back edge per loop (in each
//! graph) from the loop's last block to its header; a loop's blocks are contiguous, and its header
//! has exactly two predecessors. An edge may leave several loops at once. Predecessors are listed
//! in layout order. A block that no lane visits has no logical edges and no VGPR code.
//!
//! Only the edge from a block's *first* predecessor may be critical, in either graph. Such an edge
//! has no room for code. So the block inherits that predecessor's assignment, each phi takes the
//! register of its first operand, and the other edges adapt. Where that operand cannot give its
//! register away (a constant, another bank, repeated, or still live in the block) the allocator
//! first copies it to a new temporary at the end of the predecessor. This is what makes an `if`
//! without `else`, and a loop's only `break`, cost no extra exec switching. The one exception is
//! a block with no live values at all, such as the early exit: any edge to it may be critical.
//!
//! # Exec
//!
//! Between [`Op::Enter`] and [`Op::Leave`], exec holds the lanes that are logically in the block.
//! Only there may the allocator move, spill or reload an ordinary VGPR. A block with logical edges
//! has the form `phis, scalar code, Enter, code, Leave, exec changes`. The VGPR copies of an
//! outgoing edge go just before its last `Leave`, the SGPR copies just before the terminator.
//!
//! A block may also `Leave` and `Enter` again, to run a few instructions under another mask (a
//! store without helper lanes, a reduction over all lanes). After a `Leave`, and up to the next
//! `Enter` or the block's end, at most one instruction names ordinary VGPRs: any VGPR move or
//! reload that it needs goes before the `Leave`, and a spill of its result after the `Enter`.
//! Nothing is scheduled across either marker.
//!
//! # Registers
//!
//! A temporary is a run of whole registers: an 8 or 16-bit value sits in the low bits of one, and
//! a packed pair is one 32-bit value. SGPR tuples are aligned as the hardware needs (pairs to 2,
//! longer ones to 4). An operand may be a [`Slice`] of a tuple, which keeps all of it alive.
//!
//! - **Exec, M0 and SCC** are never temporaries. They are [`Operand::Fixed`] where the encoding
//!   names them, and otherwise implied by the opcode's flags. Their readers and writers keep
//!   their order, and code that the allocator adds preserves all three. SCC is never live
//!   across an edge.
//! - **VCC** is an ordinary SGPR (pair) that lane masks should prefer, for the short encodings
//!   and for [`Condition::AnyLane`]. No instruction here requires it.
//! - **Whole-wave VGPRs** hold data in inactive lanes too, so they never share a register with an
//!   ordinary VGPR, which may hold a value for lanes that are waiting elsewhere. They are few,
//!   have no phis, and are never moved or spilled.
//!
//! A definition may take the register of a use that dies there, unless the instruction is
//! [`Flags::EARLY_CLOBBER`]; [`Instruction::tied`] forces it to. Every instruction is legal as it
//! stands in its longest encoding. The shorter ones (`v_fmac`, `v_fmaak`, `s_addk`, VOP2 with VCC)
//! are chosen once registers are known.

mod operand;
mod print;
mod verify;

use std::ops::Range;

use raddle_isa::{Modifiers, Opcode, Register, WaveSize};
use smallvec::SmallVec;

pub use operand::{Bank, Class, Operand, Slice, Temp};
pub use verify::verify;

/// Before GFX9, stands for the SGPRs with the descriptor of scratch memory, until allocation has
/// found where the others end.
pub const SCRATCH_DESCRIPTOR: Register = Register::TTMP0.resized(4);

/// One hardware shader.
#[derive(Clone, Debug)]
pub struct Program {
    pub wave: WaveSize,
    /// The class of each temporary.
    pub temps: Vec<Class>,
    /// What the hardware has put in registers when the first block starts. All may move or die.
    pub arguments: Vec<(Temp, Register)>,
    /// What [`Terminator::Jump`] hands to the code that follows, and where.
    pub handed_over: Vec<(Operand, Register)>,
    pub blocks: Vec<Block>,
    /// The instructions of all blocks.
    pub instructions: Vec<Instruction>,
    /// The definitions and uses of all instructions.
    pub operands: Vec<Operand>,
    /// Bytes of scratch per lane that the code uses, from offset 0. Spills go above them.
    pub scratch_bytes: u32,
    pub lds_bytes: u32,
    /// RSRC1's `FLOAT_MODE`.
    pub float_mode: u8,
}

/// The position of a block in [`Program::blocks`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(pub u32);

impl BlockId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A straight run of instructions, phis first.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// Its part of [`Program::instructions`].
    pub instructions: Range<u32>,
    pub terminator: Terminator,
    pub linear_predecessors: SmallVec<[BlockId; 4]>,
    pub logical_predecessors: SmallVec<[BlockId; 4]>,
    pub logical_successors: SmallVec<[BlockId; 4]>,
    pub loop_depth: u16,
    /// For a loop's header, the loop's last block.
    pub loop_end: Option<BlockId>,
}

/// Where the wave goes after a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Terminator {
    /// `s_endpgm`.
    #[default]
    End,
    Goto(BlockId),
    Branch {
        condition: Condition,
        taken: BlockId,
        otherwise: BlockId,
    },
    /// `s_setpc_b64` to an epilog, with [`Program::handed_over`] in place.
    Jump(Operand),
}

impl Terminator {
    /// The linear successors.
    pub fn successors(self) -> impl Iterator<Item = BlockId> {
        let targets = match self {
            Self::End | Self::Jump(_) => [None, None],
            Self::Goto(target) => [Some(target), None],
            Self::Branch {
                taken, otherwise, ..
            } => [Some(taken), Some(otherwise)],
        };
        targets.into_iter().flatten()
    }

    pub fn reads_scc(self) -> bool {
        matches!(
            self,
            Self::Branch {
                condition: Condition::Scc,
                ..
            }
        )
    }

    /// The SGPRs that it reads.
    pub fn operand(self) -> Option<Operand> {
        match self {
            Self::Jump(operand)
            | Self::Branch {
                condition: Condition::AnyLane(operand),
                ..
            } => Some(operand),
            _ => None,
        }
    }
}

/// What a conditional branch tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Scc,
    ExecZero,
    /// A lane mask is not zero: `s_cbranch_vccnz` if it is in VCC, else a compare, which may
    /// overwrite SCC.
    AnyLane(Operand),
}

/// A hardware instruction, or one of the few that the allocator expands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Hardware(Opcode),
    /// One use per predecessor: logical ones if it defines a VGPR, else linear ones.
    Phi,
    /// Defines the concatenation of its uses; with one use it is a copy. A VGPR may be made of
    /// anything, an SGPR of SGPRs and constants. A whole-wave result is written in active lanes.
    Collect,
    /// Defines consecutive parts of its one use, in the same bank.
    Split,
    /// The address of the shader's constant data, in an SGPR pair: `s_getpc_b64`, `s_add_u32` of
    /// a literal that is patched at layout, `s_addc_u32`. Overwrites SCC.
    ConstantData,
    /// From here, exec holds the block's lanes.
    Enter,
    /// From here, it may not.
    Leave,
}

bitflags::bitflags! {
    /// What the allocator and the scheduler must know beyond the operands.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u8 {
        /// Stays though its results are unused, and keeps its order with other effects and with
        /// [`Self::READS_WRITABLE`] loads: stores, atomics, exports, barriers, waits, messages.
        const EFFECT = 1;
        /// Loads memory that may change. Loads with neither flag move freely within a block.
        const READS_WRITABLE = 1 << 1;
        /// No definition may overlap a use, other than a tied one.
        const EARLY_CLOBBER = 1 << 2;
    }
}

/// One instruction. Its operands are in [`Program::operands`], definitions first, each group in
/// the order of `raddle_isa::Instruction`.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub op: Op,
    pub modifiers: Modifiers,
    pub flags: Flags,
    /// The use whose register the first definition takes. If it lives on, or is not a temporary
    /// of the same bank, the allocator copies it there first. A tied use that the encoding does
    /// not name (a DPP move's old value) is the last, and is then dropped.
    pub tied: Option<u8>,
    pub first_operand: u32,
    pub definition_count: u8,
    pub use_count: u16,
    /// The IR instruction that it came from, for the listing's comments.
    pub origin: u32,
}

impl Instruction {
    pub fn definitions(&self) -> Range<usize> {
        let first = self.first_operand as usize;
        first..first + usize::from(self.definition_count)
    }

    pub fn uses(&self) -> Range<usize> {
        let first = self.definitions().end;
        first..first + usize::from(self.use_count)
    }
}

impl Program {
    pub fn new(wave: WaveSize) -> Self {
        Self {
            wave,
            temps: Vec::new(),
            arguments: Vec::new(),
            handed_over: Vec::new(),
            blocks: Vec::new(),
            instructions: Vec::new(),
            operands: Vec::new(),
            scratch_bytes: 0,
            lds_bytes: 0,
            float_mode: 0,
        }
    }

    pub fn new_temp(&mut self, class: Class) -> Temp {
        self.temps.push(class);
        Temp(self.temps.len() as u32 - 1)
    }

    pub fn class(&self, temp: Temp) -> Class {
        self.temps[temp.index()]
    }

    pub fn block(&self, id: BlockId) -> &Block {
        &self.blocks[id.index()]
    }

    pub fn instructions_of(&self, block: &Block) -> &[Instruction] {
        &self.instructions[block.instructions.start as usize..block.instructions.end as usize]
    }

    /// Each is a whole temporary or a fixed register.
    pub fn definitions(&self, instruction: &Instruction) -> &[Operand] {
        &self.operands[instruction.definitions()]
    }

    pub fn uses(&self, instruction: &Instruction) -> &[Operand] {
        &self.operands[instruction.uses()]
    }

    /// Stores the operands of a new instruction, which the caller then places.
    #[inline]
    pub fn instruction(
        &mut self,
        op: Op,
        definitions: &[Operand],
        uses: &[Operand],
    ) -> Instruction {
        let first_operand = self.operands.len() as u32;
        // Too few to be worth a call to `memcpy`.
        for group in [definitions, uses] {
            group
                .iter()
                .for_each(|&operand| self.operands.push(operand));
        }
        Instruction {
            op,
            modifiers: Modifiers::default(),
            flags: Flags::empty(),
            tied: None,
            first_operand,
            definition_count: definitions.len() as u8,
            use_count: uses.len() as u16,
            origin: u32::MAX,
        }
    }
}
