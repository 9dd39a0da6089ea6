//! Blocks, edges, and the phis of variables.

use super::{Edge, Edges};
use crate::mir::{Block, BlockId, Class, Condition, Op, Operand, Terminator};
use crate::select::Selector;
use crate::select::values::Words;

/// The target of an [`Edge`], until it is known.
pub(super) const PENDING: BlockId = BlockId(u32::MAX);

/// A condition, and whether it is inverted.
pub type Test = (Condition, bool);

pub(super) fn branch((condition, inverted): Test, yes: BlockId, no: BlockId) -> Terminator {
    let (taken, otherwise) = if inverted { (no, yes) } else { (yes, no) };
    Terminator::Branch {
        condition,
        taken,
        otherwise,
    }
}

impl Selector<'_> {
    pub(super) fn next_block(&self) -> BlockId {
        BlockId(self.program.blocks.len() as u32)
    }

    /// The position of the current block's first instruction.
    pub(in crate::select) fn block_start(&self) -> usize {
        self.program
            .blocks
            .last()
            .map_or(0, |block| block.instructions.start as usize)
    }

    pub(super) fn start_block(&mut self, linear: &[BlockId], logical: &[BlockId]) -> BlockId {
        let id = self.next_block();
        for from in logical {
            self.program.blocks[from.index()]
                .logical_successors
                .push(id);
        }
        self.program.blocks.push(Block {
            instructions: self.position()..self.position(),
            linear_predecessors: linear.into(),
            logical_predecessors: logical.into(),
            loop_depth: self.flow.loop_depth,
            ..Block::default()
        });
        self.flow.block = Some(id);
        self.scc = None;
        id
    }

    /// Starts a block that follows from one other block in each graph.
    pub(super) fn continue_from(&mut self, linear: BlockId, logical: Option<BlockId>) -> BlockId {
        let id = self.start_block(&[linear], logical.as_slice());
        if logical.is_some() {
            self.enter();
        }
        id
    }

    /// The current block, if lanes visit it.
    pub(super) fn logical_block(&self) -> Option<BlockId> {
        let visited =
            |id: &BlockId| id.0 == 0 || !self.program.block(*id).logical_predecessors.is_empty();
        self.flow.block.filter(visited)
    }

    pub(in crate::select) fn enter(&mut self) {
        self.pseudo(Op::Enter, &[], &[]);
        self.flow.entered = true;
    }

    pub(in crate::select) fn leave(&mut self) {
        if std::mem::take(&mut self.flow.entered) {
            self.pseudo(Op::Leave, &[], &[]);
        }
    }

    pub(in crate::select) fn end_block(&mut self, terminator: Terminator) -> BlockId {
        self.leave();
        let end = self.position();
        let Some(id) = self.flow.block.take() else {
            self.refuse(crate::Error::internal("code where no edge leads"));
            return BlockId(0);
        };
        let block = &mut self.program.blocks[id.index()];
        block.instructions.end = end;
        block.terminator = terminator;
        id
    }

    /// Ends the block with a terminator that has a [`PENDING`] target.
    pub(super) fn end_with_edge(&mut self, terminator: Terminator, variable_count: usize) -> Edge {
        let variables = self.flow.snapshots.len() as u32;
        self.flow
            .snapshots
            .extend_from_slice(&self.flow.variables[..variable_count]);
        Edge {
            from: self.end_block(terminator),
            variables,
        }
    }

    pub(super) fn resolve_edge(&mut self, from: BlockId, to: BlockId) {
        match &mut self.program.blocks[from.index()].terminator {
            Terminator::Branch {
                otherwise: target, ..
            } if *target == PENDING => *target = to,
            Terminator::Branch { taken: target, .. } | Terminator::Goto(target) => *target = to,
            Terminator::End | Terminator::Jump(_) => {}
        }
    }

    /// Starts the block where `edges` meet, and merges the first `variable_count` variables.
    pub(super) fn join(&mut self, edges: &Edges, logical: &[BlockId], variable_count: usize) {
        let linear: smallvec::SmallVec<[BlockId; 4]> = edges.iter().map(|edge| edge.from).collect();
        let id = self.start_block(&linear, logical);
        for &from in &linear {
            self.resolve_edge(from, id);
        }
        for index in 0..variable_count {
            let snapshots = &self.flow.snapshots;
            let incoming: Words = edges
                .iter()
                .map(|edge| snapshots[edge.variables as usize + index])
                .collect();
            let class = incoming.iter().find_map(|operand| operand.class());
            // A scalar result has only one definition, so differing constants are lane masks.
            self.flow.variables[index] = self.merge(class.unwrap_or(self.mask_class()), &incoming);
        }
    }

    /// A phi, unless all edges bring the same.
    pub(super) fn merge(&mut self, class: Class, incoming: &[Operand]) -> Operand {
        // An undefined edge can share a constant, but not a temporary that it never saw.
        let mut defined = incoming
            .iter()
            .filter(|&&operand| operand != Operand::Undefined);
        let Some(&first) = defined.next() else {
            return Operand::Undefined;
        };
        let agree = defined.all(|&operand| operand == first);
        if agree && (first.is_constant() || !incoming.contains(&Operand::Undefined)) {
            return first;
        }
        self.phi(class, incoming)
    }

    pub(super) fn phi(&mut self, class: Class, incoming: &[Operand]) -> Operand {
        if incoming.len() > usize::from(u16::MAX) {
            self.refuse(crate::Error::unsupported("a label with over 65,535 exits"));
        }
        let result = self.temp(class);
        self.pseudo(Op::Phi, &[result], incoming);
        result
    }
}
