//! Finds the loops of a binary from its branches, however its blocks are laid out.

use std::ops::Range;

use crate::{Flags, Instruction, Opcode};

pub struct Block {
    pub instructions: Range<usize>,
    pub loop_depth: u32,
    /// The one that comes later in the code is first.
    successors: [Option<usize>; 2],
    predecessors: Vec<usize>,
    /// When a depth-first search entered and left it.
    visit: Option<Range<usize>>,
}

/// The blocks that can be reached, each after those that lead to it other than round a loop.
/// Each instruction comes with its position in dwords.
pub fn blocks(code: &[(usize, Instruction)]) -> Vec<Block> {
    let mut blocks = split(code);
    search(&mut blocks);
    let mut last_header = vec![None; blocks.len()];
    for header in 0..blocks.len() {
        let Some(span) = blocks[header].visit.clone() else {
            continue;
        };
        // A loop is what leads back to its header from the blocks that were found through it.
        let mut pending = blocks[header].predecessors.clone();
        while let Some(member) = pending.pop() {
            let block = &mut blocks[member];
            let is_within = block
                .visit
                .as_ref()
                .is_some_and(|visit| span.contains(&visit.start));
            if is_within && last_header[member].replace(header) != Some(header) {
                block.loop_depth += 1;
                pending.extend(&block.predecessors);
            }
        }
    }
    blocks.retain(|block| block.visit.is_some());
    blocks.sort_by_key(|block| std::cmp::Reverse(block.visit.as_ref().map(|visit| visit.end)));
    blocks
}

fn split(code: &[(usize, Instruction)]) -> Vec<Block> {
    let target = |(position, instruction): &(usize, Instruction)| {
        let target = instruction.branch_target(*position)?;
        code.binary_search_by_key(&target, |item| item.0).ok()
    };
    let stops = |opcode| {
        matches!(
            opcode,
            Opcode::SBranch | Opcode::SEndpgm | Opcode::SSetpcB64
        )
    };
    let mut starts = vec![0, code.len()];
    for (index, item) in code.iter().enumerate() {
        if item.1.opcode.has(Flags::BRANCH) || stops(item.1.opcode) {
            starts.extend([index + 1].into_iter().chain(target(item)));
        }
    }
    starts.sort_unstable();
    starts.dedup();

    let count = starts.len() - 1;
    let block = |index: usize| {
        let last = &code[starts[index + 1] - 1];
        let next = Some(index + 1).filter(|&next| next < count && !stops(last.1.opcode));
        let taken = target(last).and_then(|target| starts.binary_search(&target).ok());
        Block {
            instructions: starts[index]..starts[index + 1],
            loop_depth: 0,
            successors: [next.max(taken), next.min(taken)],
            predecessors: Vec::new(),
            visit: None,
        }
    };
    (0..count).map(block).collect()
}

fn search(blocks: &mut [Block]) {
    let mut clock = 0;
    let mut path: Vec<(usize, usize)> = Vec::new();
    let mut found = (!blocks.is_empty()).then_some(0);
    loop {
        clock += 1;
        if let Some(block) = found.take().filter(|&block| blocks[block].visit.is_none()) {
            blocks[block].visit = Some(clock..clock);
            path.push((block, 0));
        }
        let Some((block, tried)) = path.pop() else {
            return;
        };
        if let Some(&successor) = blocks[block].successors.get(tried) {
            path.push((block, tried + 1));
            if let Some(successor) = successor {
                blocks[successor].predecessors.push(block);
            }
            found = successor;
        } else if let Some(visit) = &mut blocks[block].visit {
            visit.end = clock;
        }
    }
}
