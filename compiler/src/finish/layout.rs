//! Drops empty and unreachable blocks, and makes terminators into as few branches as it can.

use raddle_isa::{Instruction, Isa, Opcode};

use super::code::{Code, Span};
use super::prelude::Prelude;
use super::{Block, Program, Terminator, dual_issue, literals};

/// In instructions, before its branch.
const LONGEST_TEST: usize = 2;

pub fn lay_out(program: &Program, isa: Isa, pairs: bool) -> Code {
    let destinations = destinations(program);
    let terminator = |block: usize| threaded(program.blocks[block].terminator, &destinations);
    let numbers = number_reachable(program.blocks.len(), terminator);
    let mut code = Code {
        isa,
        instructions: Vec::with_capacity(program.instructions.len() + program.blocks.len()),
        preludes: Vec::new(),
        origins: Vec::new(),
        blocks: Vec::with_capacity(program.blocks.len()),
    };
    for (index, block) in program.blocks.iter().enumerate() {
        if numbers[index].is_none() {
            continue;
        }
        let start = code.instructions.len();
        append(&mut code, program, block, pairs);
        let number_of = |target: u32| numbers[target as usize].unwrap_or_default();
        let mut last = terminator(index);
        // A loop that starts with a short test repeats it at its end, and so saves a jump each turn.
        if let Terminator::Goto(head) = last
            && let (block, test) = (&program.blocks[head as usize], terminator(head as usize))
            && let Terminator::Branch {
                taken, otherwise, ..
            } = test
            && head as usize <= index
            && block.instructions.len() <= LONGEST_TEST
            && let (body, after) = (number_of(head) + 1, code.blocks.len() + 1)
            && [[body, after], [after, body]].contains(&[taken, otherwise].map(number_of))
        {
            append(&mut code, program, block, pairs);
            last = test;
        }
        let mut span = branch(&mut code, last, number_of);
        span.range = start..code.instructions.len();
        code.blocks.push(span);
        if !program.origins.is_empty() {
            code.origins.resize(code.instructions.len(), u32::MAX);
        }
    }
    for block in 0..code.blocks.len() {
        for successor in code.successors(block) {
            code.blocks[successor].predecessors.push(block);
        }
    }
    code.preludes = vec![Prelude::EMPTY; code.instructions.len()];
    code
}

fn append(code: &mut Code, program: &Program, block: &Block, pairs: bool) {
    let range = block.instructions.start as usize..block.instructions.end as usize;
    let origins = program.origins.get(range.clone()).unwrap_or_default();
    let instructions = &program.instructions[range];
    if pairs {
        dual_issue::append_paired(code, instructions, origins);
    } else if code.isa.generation().is_gcn() {
        literals::append_legal(code, instructions, origins);
    } else {
        code.instructions.extend_from_slice(instructions);
        code.origins.extend_from_slice(origins);
    }
}

/// Per block: the first block with any code that the wave reaches from there.
fn destinations(program: &Program) -> Vec<u32> {
    let mut destinations: Vec<u32> = (0..program.blocks.len() as u32).collect();
    // Backwards, so that forward edges find their answer ready. A back edge stays as it is.
    for (index, block) in program.blocks.iter().enumerate().rev() {
        if block.instructions.is_empty()
            && let Terminator::Goto(target) = threaded(block.terminator, &destinations)
        {
            destinations[index] = target;
        }
    }
    destinations
}

fn threaded(terminator: Terminator, destinations: &[u32]) -> Terminator {
    match terminator.map(|target| destinations[target as usize]) {
        Terminator::Branch {
            taken, otherwise, ..
        } if taken == otherwise => Terminator::Goto(taken),
        threaded => threaded,
    }
}

fn number_reachable(count: usize, terminator: impl Fn(usize) -> Terminator) -> Vec<Option<usize>> {
    let mut numbers = vec![None; count];
    let mut unvisited = vec![0];
    while let Some(block) = unvisited.pop().map(|block: u32| block as usize) {
        if block < count && numbers[block].replace(0).is_none() {
            match terminator(block) {
                Terminator::None => {}
                Terminator::Goto(target) => unvisited.push(target),
                Terminator::Branch {
                    taken, otherwise, ..
                } => unvisited.extend([taken, otherwise]),
            }
        }
    }
    for (number, slot) in numbers.iter_mut().flatten().enumerate() {
        *slot = number;
    }
    numbers
}

fn branch(code: &mut Code, terminator: Terminator, number_of: impl Fn(u32) -> usize) -> Span {
    let next = code.blocks.len() + 1;
    let mut span = Span::default();
    let mut jump = |opcode, target| {
        code.instructions.push(Instruction::sopp(opcode, 0));
        span.targets.push(target);
    };
    let last = match terminator {
        Terminator::None => return span,
        Terminator::Goto(target) => number_of(target),
        Terminator::Branch {
            opcode,
            taken,
            otherwise,
        } => {
            let (taken, otherwise) = (number_of(taken), number_of(otherwise));
            // The conditional branch goes to the loop's head, or else to the farther block.
            let inverts = taken == next || (otherwise < next && taken > next);
            match opposite(opcode).filter(|_| inverts) {
                Some(opposite) => {
                    jump(opposite, otherwise);
                    taken
                }
                None => {
                    jump(opcode, taken);
                    otherwise
                }
            }
        }
    };
    if last == next {
        span.falls_through = true;
    } else {
        jump(Opcode::SBranch, last);
    }
    span
}

fn opposite(branch: Opcode) -> Option<Opcode> {
    use Opcode::*;
    let pairs = [
        (SCbranchScc0, SCbranchScc1),
        (SCbranchVccz, SCbranchVccnz),
        (SCbranchExecz, SCbranchExecnz),
    ];
    let mut both_ways = pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
    both_ways.find_map(|(from, to)| (from == branch).then_some(to))
}
