//! The edges of the two graphs, each with the phis that it feeds.

use std::ops::Range;

use super::values::{side, tracked};
use crate::mir::{Bank, Block, BlockId, Condition, Op, Operand, Program, Slice, Terminator};

#[inline]
pub fn positions(block: &Block) -> Range<usize> {
    block.instructions.start as usize..block.instructions.end as usize
}

/// What a block's terminator reads.
#[inline]
pub fn final_uses<'a>(
    program: &'a Program,
    block: &Block,
) -> impl Iterator<Item = Operand> + use<'a> {
    let jumps = matches!(block.terminator, Terminator::Jump(_));
    let handed_over = if jumps {
        program.handed_over.as_slice()
    } else {
        &[]
    };
    block
        .terminator
        .operand()
        .into_iter()
        .chain(handed_over.iter().map(|&(value, _)| value))
}

pub fn terminator_operand(terminator: &mut Terminator) -> Option<&mut Operand> {
    match terminator {
        Terminator::Jump(operand)
        | Terminator::Branch {
            condition: Condition::AnyLane(operand),
            ..
        } => Some(operand),
        _ => None,
    }
}

/// A logical edge for VGPRs, or a linear one for SGPRs.
#[derive(Clone, Copy)]
pub struct Edge {
    pub bank: Bank,
    pub target: BlockId,
    /// Its place among the target's predecessors.
    pub index: u32,
}

impl Edge {
    /// Whether this first edge gives a phi nothing, and so leaves a later one to choose its registers.
    #[inline]
    pub fn defers(self, program: &Program, phi: Phi) -> bool {
        let target = program.block(self.target);
        let edges = match self.bank {
            Bank::Vgpr => &target.logical_predecessors,
            _ => &target.linear_predecessors,
        };
        program.operands[phi.operand(self)] == Operand::Undefined
            && edges.len() > 1
            && target.loop_end.is_none()
    }
}

#[derive(Clone, Copy)]
pub struct Phi {
    pub result: Slice,
    /// In [`Program::operands`].
    pub definition: usize,
}

impl Phi {
    /// Where its operand for an edge is in [`Program::operands`].
    #[inline]
    pub fn operand(self, edge: Edge) -> usize {
        self.definition + 1 + edge.index as usize
    }
}

/// Lists with one part for each block and bank.
struct Lists<T> {
    items: Vec<T>,
    ends: Vec<u32>,
}

impl<T> Lists<T> {
    fn new(blocks: usize, items: usize) -> Self {
        let mut ends = Vec::with_capacity(2 * blocks + 1);
        ends.push(0);
        Self {
            items: Vec::with_capacity(items),
            ends,
        }
    }

    #[inline]
    fn close(&mut self) {
        self.ends.push(self.items.len() as u32);
    }

    #[inline]
    fn get(&self, first: usize, count: usize) -> &[T] {
        &self.items[self.ends[first] as usize..self.ends[first + count] as usize]
    }
}

pub struct Flow {
    edges: Lists<Edge>,
    phis: Lists<Phi>,
}

impl Flow {
    pub fn of(program: &Program) -> Self {
        let count = program.blocks.len();
        let (mut edges, mut phis) = (Lists::new(count, 3 * count), Lists::new(count, 0));
        // Predecessors are listed in layout order, so an edge's place is how many came before it.
        let mut entered = vec![[0; 2]; count];
        for block in &program.blocks {
            let mut add = |edges: &mut Lists<Edge>, bank, target: BlockId| {
                let count = &mut entered[target.index()][side(bank)];
                edges.items.push(Edge {
                    bank,
                    target,
                    index: *count,
                });
                *count += 1;
            };
            block
                .terminator
                .successors()
                .for_each(|target| add(&mut edges, Bank::Sgpr, target));
            edges.close();
            block
                .logical_successors
                .iter()
                .for_each(|&target| add(&mut edges, Bank::Vgpr, target));
            edges.close();

            for bank in [Bank::Sgpr, Bank::Vgpr] {
                for phi in program
                    .instructions_of(block)
                    .iter()
                    .take_while(|it| it.op == Op::Phi)
                {
                    let definition = phi.first_operand as usize;
                    let result =
                        tracked(program.operands[definition]).filter(|it| it.class.bank == bank);
                    phis.items
                        .extend(result.map(|result| Phi { result, definition }));
                }
                phis.close();
            }
        }
        Self { edges, phis }
    }

    #[inline]
    pub fn edges(&self, from: BlockId, bank: Bank) -> &[Edge] {
        self.edges.get(2 * from.index() + side(bank), 1)
    }

    #[inline]
    pub fn all_edges(&self, from: BlockId) -> &[Edge] {
        self.edges.get(2 * from.index(), 2)
    }

    #[inline]
    pub fn phis(&self, block: BlockId, bank: Bank) -> &[Phi] {
        self.phis.get(2 * block.index() + side(bank), 1)
    }

    #[inline]
    pub fn fed_by(&self, edge: Edge) -> &[Phi] {
        self.phis(edge.target, edge.bank)
    }
}
