//! The paths through a shader, and two ways to cover them all.

use std::collections::BTreeSet;
use std::hash::Hash;

use rustc_hash::FxHashSet;

use super::{Findings, Rule};
use crate::code::{Code, Located};

pub struct Flow<'a> {
    pub code: &'a Code,
    /// The instructions that some path reaches, in order.
    pub reachable: Vec<usize>,
    pub block_starts: Vec<bool>,
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

/// What a search makes of one instruction.
pub enum Verdict {
    Found,
    /// Nothing further along this path matters.
    Safe,
    Continue,
}

impl<'a> Flow<'a> {
    pub fn new(code: &'a Code, findings: &mut Findings) -> Self {
        let count = code.instructions.len();
        let (mut successors, mut predecessors) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        let (mut seen, mut work) = (vec![false; count], vec![0]);
        while let Some(index) = work.pop() {
            let Some(located) = code.instructions.get(index) else {
                findings.insert((index.saturating_sub(1), Rule::Flow));
                continue;
            };
            if std::mem::replace(&mut seen[index], true) {
                continue;
            }
            let target = located.target().map(|offset| code.index_at(offset));
            let next = located
                .falls_through()
                .then(|| Some(index + 1).filter(|&next| next < count));
            for successor in target.into_iter().chain(next) {
                let Some(successor) = successor else {
                    findings.insert((index, Rule::Flow));
                    continue;
                };
                successors[index].push(successor);
                predecessors[successor].push(index);
                work.push(successor);
            }
        }
        let reachable = (0..count).filter(|&index| seen[index]).collect();
        Self {
            code,
            reachable,
            block_starts: code.block_starts(),
            successors,
            predecessors,
        }
    }

    pub fn instructions(&self) -> impl Iterator<Item = (usize, &'a Located)> {
        self.reachable
            .iter()
            .map(|&index| (index, &self.code.instructions[index]))
    }

    /// Follows every path from instruction `from`, which is not itself visited, carrying a small
    /// state. Returns an instruction for which `visit` said [`Verdict::Found`].
    pub fn search<S: Copy + Eq + Hash>(
        &self,
        from: usize,
        direction: Direction,
        state: S,
        visit: impl Fn(&mut S, &Located) -> Verdict,
    ) -> Option<usize> {
        let edges = if direction == Direction::Forward {
            &self.successors
        } else {
            &self.predecessors
        };
        let (mut seen, mut work) = (FxHashSet::default(), Vec::new());
        let mut current = Some((from, state));
        while let Some((from, state)) = current.take().or_else(|| work.pop()) {
            for &index in &edges[from] {
                let mut state = state;
                if self.block_starts[index] && !seen.insert((index, state)) {
                    continue;
                }
                match visit(&mut state, &self.code.instructions[index]) {
                    Verdict::Found => return Some(index),
                    Verdict::Safe => {}
                    Verdict::Continue => work.extend(current.replace((index, state))),
                }
            }
        }
        None
    }

    /// Carries a state from the entry along every path until nothing changes. `jump` is called where a
    /// branch is taken. `join` merges one state into another, and says whether that changed it.
    pub fn propagate<S: Clone + Default>(
        &self,
        mut step: impl FnMut(&mut S, usize),
        jump: impl Fn(&mut S, usize),
        join: impl Fn(&mut S, &S) -> bool,
    ) {
        let mut entries: Vec<Option<S>> = vec![None; self.successors.len()];
        let mut work: BTreeSet<_> = self.reachable.first().copied().into_iter().collect();
        while let Some(mut index) = work.pop_first() {
            let mut state = entries[index].get_or_insert_default().clone();
            step(&mut state, index);
            while self.block_starts.get(index + 1) == Some(&false) {
                index += 1;
                step(&mut state, index);
            }
            for &next in &self.successors[index] {
                let mut state = state.clone();
                if next != index + 1 {
                    jump(&mut state, index);
                }
                let changed = match &mut entries[next] {
                    Some(entry) => join(entry, &state),
                    empty => empty.replace(state).is_none(),
                };
                if changed {
                    work.insert(next);
                }
            }
        }
    }
}
