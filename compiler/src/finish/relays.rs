//! A branch reaches 128 KiB. In longer code it goes by way of relays, which need no registers.

use raddle_isa::{Instruction, Opcode};
use rustc_hash::FxHashMap;

use super::{Block, Program, Terminator};

/// Instructions from one station of relays to the next. Two such stretches, with their waits and
/// hints, are within a branch's reach.
const STRETCH: u32 = 1500;

/// A block, and where it goes in the layout.
struct Placed {
    stretch: u32,
    /// Relays stand at the start of their stretch.
    is_code: bool,
    block: Block,
}

struct Relays {
    placed: Vec<Placed>,
    /// The relay at the start of a stretch that goes to a block.
    made: FxHashMap<(u32, u32), u32>,
    /// The instruction that keeps a relay from being empty, and so from being threaded away.
    filler: u32,
}

pub fn insert(program: &mut Program) {
    let mut relays = Relays {
        placed: split(program),
        made: FxHashMap::default(),
        filler: program.instructions.len() as u32,
    };
    program
        .instructions
        .push(Instruction::sopp(Opcode::SNop, 0));
    program
        .origins
        .extend(program.origins.first().map(|_| u32::MAX));
    // Relays are appended, and so get their own turn.
    let mut index = 0;
    while let Some(placed) = relays.placed.get(index) {
        let (stretch, is_code, terminator) =
            (placed.stretch, placed.is_code, placed.block.terminator);
        relays.placed[index].block.terminator =
            terminator.map(|to| relays.towards(stretch, is_code, to));
        index += 1;
    }

    let mut order: Vec<usize> = (0..relays.placed.len()).collect();
    order.sort_by_key(|&at| (relays.placed[at].stretch, relays.placed[at].is_code));
    let mut numbers = vec![0; order.len()];
    for (number, &at) in (0..).zip(&order) {
        numbers[at] = number;
    }
    let renumbered = |&at: &usize| Block {
        instructions: relays.placed[at].block.instructions.clone(),
        terminator: relays.placed[at]
            .block
            .terminator
            .map(|to| numbers[to as usize]),
    };
    program.blocks = order.iter().map(renumbered).collect();
}

/// The blocks in order, cut where a stretch ends.
fn split(program: &Program) -> Vec<Placed> {
    let mut placed: Vec<Placed> = Vec::new();
    let (mut firsts, mut lasts) = (Vec::new(), Vec::new());
    let mut position = 0;
    for block in &program.blocks {
        firsts.push(placed.len() as u32);
        let mut rest = block.instructions.clone();
        loop {
            let mut end = rest.end.min(rest.start + STRETCH - position % STRETCH);
            // The addition after this one counts from its address.
            if end < rest.end && program.instructions[end as usize - 1].opcode == Opcode::SGetpcB64
            {
                end += 1;
            }
            let block = Block {
                instructions: rest.start..end,
                terminator: Terminator::Goto(placed.len() as u32 + 1),
            };
            placed.push(Placed {
                stretch: position / STRETCH,
                is_code: true,
                block,
            });
            position += end - rest.start;
            rest.start = end;
            if rest.is_empty() {
                break;
            }
        }
        position += 1;
        lasts.push(placed.len() - 1);
    }
    for (block, last) in program.blocks.iter().zip(lasts) {
        placed[last].block.terminator = block.terminator.map(|to| firsts[to as usize]);
    }
    placed
}

impl Relays {
    /// `target`, or the next relay on the way there.
    fn towards(&mut self, from: u32, is_code: bool, target: u32) -> u32 {
        let to = self.placed[target as usize].stretch;
        let station = match from.abs_diff(to) {
            0 | 1 => return target,
            _ if to > from => from + 1,
            _ => from - u32::from(!is_code),
        };
        *self.made.entry((station, target)).or_insert_with(|| {
            let block = Block {
                instructions: self.filler..self.filler + 1,
                terminator: Terminator::Goto(target),
            };
            self.placed.push(Placed {
                stretch: station,
                is_code: false,
                block,
            });
            self.placed.len() as u32 - 1
        })
    }
}
