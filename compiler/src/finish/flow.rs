//! Two ways to ask what may have run before an instruction.

use raddle_isa::Instruction;

use super::code::Code;
use super::prelude::Prelude;

/// What is known at a point, over all paths to it.
pub trait State: Clone {
    /// Takes in another path's state, and says whether that changed anything.
    fn join(&mut self, other: &Self) -> bool;
}

/// Runs `step` over each block, and again wherever a back edge brings something new.
pub fn forward<S: State>(
    code: &mut Code,
    entry: S,
    mut step: impl FnMut(&mut Code, &mut S, usize),
) {
    let mut inputs: Vec<Option<S>> = vec![None; code.blocks.len()];
    let mut is_stale = vec![true; code.blocks.len()];
    if let Some(first) = inputs.first_mut() {
        *first = Some(entry);
    }
    let mut next = 0;
    while let Some(input) = inputs.get(next) {
        let block = next;
        next += 1;
        let Some(input) = input.as_ref().filter(|_| is_stale[block]) else {
            continue;
        };
        let mut state = input.clone();
        is_stale[block] = false;
        for at in code.blocks[block].range.clone() {
            step(code, &mut state, at);
        }
        for successor in code.successors(block) {
            let changed = match &mut inputs[successor] {
                Some(input) => input.join(&state),
                unvisited => unvisited.replace(state.clone()).is_none(),
            };
            if changed {
                is_stale[successor] = true;
                next = next.min(successor);
            }
        }
    }
}

/// What a backward search makes of one instruction.
pub enum Finding {
    Hazard,
    /// Nothing before this instruction matters.
    Safe,
    /// Safe, if its prelude passes the search's test; else look further.
    Undecided,
}

/// A walk backwards from an instruction, along every path.
pub struct Search<'a> {
    pub code: &'a Code,
    pub block: usize,
    pub before: usize,
    /// Whether a prelude cuts off what came before it.
    pub is_barrier: fn(&Prelude) -> bool,
}

/// After this many steps a search gives up, and assumes the worst.
const STEPS: u32 = 400;

impl Search<'_> {
    /// Each path gets its own copy of `seen`.
    pub fn finds<T: Copy>(
        &self,
        seen: T,
        mut judge: impl FnMut(&mut T, &Instruction) -> Finding,
    ) -> bool {
        !(self.is_barrier)(&self.code.preludes[self.before])
            && self.path(self.block, self.before, seen, &mut judge, &mut { STEPS })
    }

    fn path<T: Copy>(
        &self,
        block: usize,
        before: usize,
        mut seen: T,
        judge: &mut impl FnMut(&mut T, &Instruction) -> Finding,
        steps: &mut u32,
    ) -> bool {
        let code = self.code;
        let span = &code.blocks[block];
        for at in (span.range.start..before).rev() {
            *steps = steps.saturating_sub(1);
            match judge(&mut seen, &code.instructions[at]) {
                Finding::Hazard => return true,
                Finding::Safe => return false,
                Finding::Undecided if (self.is_barrier)(&code.preludes[at]) => return false,
                Finding::Undecided if *steps == 0 => return true,
                Finding::Undecided => {}
            }
        }
        *steps = steps.saturating_sub(1);
        span.predecessors.iter().any(|&earlier| {
            *steps == 0 || self.path(earlier, code.blocks[earlier].range.end, seen, judge, steps)
        })
    }
}
