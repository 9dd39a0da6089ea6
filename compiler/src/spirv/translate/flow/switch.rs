//! `OpSwitch`, as a chain of `If`s inside a block.
//!
//! Cases that fall into each other form a *run*. The run A, B, C becomes
//! `if a|b|c { if a|b { if a { A } B } C }`, so a fall-through is the end of an arm.

use spirv::Op;

use super::control::{Arrival, Kind, Otherwise, Step};
use crate::ir::{Alu, Value};
use crate::spirv::error::{Result, invalid};
use crate::spirv::module::{Id, Instruction, Marks};
use crate::spirv::translate::Translator;
use crate::spirv::translate::values::Class;

/// Past this many runs, each is an `If` of its own that leaves the block, so nesting is bounded.
const LONGEST_CHAIN: usize = 64;

#[derive(Clone, Copy)]
struct Target {
    block: Id,
    condition: Condition,
    /// The next target is what this one falls into.
    falls_through: bool,
}

/// The literals of a target, as a range of [`CaseTables::literals`].
#[derive(Clone, Copy)]
struct Condition {
    start: usize,
    end: usize,
    is_default: bool,
}

struct Switch {
    selector: Value,
    header: Id,
    merge: Id,
    /// The literals that do not lead to the default.
    others: Condition,
    /// The end of its targets. The run that has the default comes last.
    end: usize,
}

#[derive(Default)]
pub struct CaseTables {
    switches: Vec<Switch>,
    targets: Vec<Target>,
    literals: Vec<u64>,
}

/// The part of a switch that is still to be walked.
#[derive(Clone, Copy)]
pub struct Cases {
    switch: u32,
    next: u32,
}

impl Translator<'_> {
    pub fn switch(&mut self, instruction: Instruction, merge: Id) -> Result<Step> {
        let selector = self.scalar(instruction.operand(0), Class::Integer)?;
        let (ty, default, header) = (self.b.ty(selector), instruction.operand(1), self.flow.block);
        let words = if ty.bits == 64 { 3 } else { 2 };
        let read = |case: &[u32]| {
            let high = if words == 3 { case[1] } else { 0 };
            (
                case[words - 1],
                (u64::from(high) << 32 | u64::from(case[0])) & ty.mask(),
            )
        };
        let mut cases: Vec<(Id, u64)> = instruction.rest(2).chunks_exact(words).map(read).collect();
        cases.retain(|&(block, _)| block != default);
        self.spend(cases.len())?;
        self.open_block(merge)?;

        let known = self.b.constant_of(selector);
        if known.is_some() || cases.is_empty() {
            let taken = cases.iter().find(|&&(_, literal)| Some(literal) == known);
            return self.branch(taken.map_or(default, |case| case.0), Arrival::From(header));
        }
        cases.sort_by_key(|&(block, literal)| (self.module.position(block), block, literal));
        let tables = &mut self.flow.cases;
        let first_literal = tables.literals.len();
        let mut targets = Vec::new();
        let mut add = |block, literals: &[(Id, u64)]| {
            let start = tables.literals.len();
            tables.literals.extend(literals.iter().map(|case| case.1));
            let condition = Condition {
                start,
                end: tables.literals.len(),
                is_default: literals.is_empty(),
            };
            targets.push(Target {
                block,
                condition,
                falls_through: false,
            });
            condition
        };
        for group in cases.chunk_by(|a, b| a.0 == b.0) {
            add(group[0].0, group);
        }
        let others = Condition {
            start: first_literal,
            ..add(default, &[])
        };
        let targets = self.order_runs(targets, merge)?;

        let tables = &mut self.flow.cases;
        let cases = Cases {
            switch: tables.switches.len() as u32,
            next: tables.targets.len() as u32,
        };
        tables.targets.extend(targets);
        tables.switches.push(Switch {
            selector,
            header,
            merge,
            others,
            end: tables.targets.len(),
        });
        self.next_cases(cases)
    }

    /// Puts each target just before the one that it falls into, and the default's run last.
    fn order_runs(&mut self, targets: Vec<Target>, merge: Id) -> Result<Vec<Target>> {
        let is_fallen_into = |target: &Target| {
            target.block != merge && self.module.marks(target.block).contains(Marks::BRANCHED_TO)
        };
        if !targets.iter().any(is_fallen_into) {
            return Ok(targets);
        }
        let mut successors = Vec::new();
        for target in &targets {
            successors.push(self.falls_into(target.block, &targets)?);
        }
        let mut runs = Vec::new();
        let mut placed = 0;
        for head in (0..targets.len()).filter(|&index| !successors.contains(&Some(index))) {
            let members = std::iter::successors(Some(head), |&index| successors[index]);
            let run = members.take(targets.len()).map(|index| Target {
                falls_through: successors[index].is_some(),
                ..targets[index]
            });
            runs.push(run.collect::<Vec<_>>());
            placed += runs.last().map_or(0, Vec::len);
            self.spend(targets.len() / 16)?;
        }
        let is_open_ended = |run: &Vec<Target>| run.last().is_some_and(|last| last.falls_through);
        if placed != targets.len() || runs.iter().any(is_open_ended) {
            return invalid!("the cases of a switch fall into each other in no order");
        }
        runs.sort_by_key(|run| run.iter().any(|target| target.condition.is_default));
        Ok(runs.concat())
    }

    /// Searches a case for a branch to another.
    fn falls_into(&mut self, case: Id, targets: &[Target]) -> Result<Option<usize>> {
        let mut seen = rustc_hash::FxHashSet::from_iter([case]);
        let mut pending = vec![case];
        while let Some(block) = pending.pop() {
            if self.flow.find(block).is_some() {
                continue;
            }
            if block != case
                && let Some(other) = targets.iter().position(|t| t.block == block)
            {
                return Ok(Some(other));
            }
            self.spend(targets.len() / 16)?;
            let mut instruction = self.module.expect(block, Op::Label)?;
            // No case is left from inside a nested construct, so the search skips to its merge.
            let successors = loop {
                self.spend(1)?;
                instruction = self.module.instruction(instruction.end())?;
                match instruction.op {
                    Some(Op::Branch | Op::SelectionMerge | Op::LoopMerge) => {
                        break [instruction.operand(0); 2];
                    }
                    Some(Op::BranchConditional) => break [1, 2].map(|at| instruction.operand(at)),
                    Some(Op::Label | Op::FunctionEnd) => break [case; 2],
                    _ => {}
                }
            };
            pending.extend(successors.into_iter().filter(|&next| seen.insert(next)));
        }
        Ok(None)
    }

    /// Opens the next run, and enters its first case.
    pub fn next_cases(&mut self, cases: Cases) -> Result<Step> {
        let tables = &self.flow.cases;
        let switch = &tables.switches[cases.switch as usize];
        let Switch {
            selector,
            header,
            merge,
            others,
            end,
        } = *switch;
        let remaining = &tables.targets[cases.next as usize..end];
        let length = remaining
            .iter()
            .take_while(|target| target.falls_through)
            .count()
            + 1;
        let run = remaining[..length].to_vec();
        let (is_last, is_long) = (length == remaining.len(), remaining.len() > LONGEST_CHAIN);

        // Lanes run a case if they chose it or one before it in the run.
        let mut entered = Vec::new();
        let mut any = self.b.boolean(false);
        for target in &run[..length - usize::from(is_last)] {
            let chosen = if target.condition.is_default {
                let other = self.matches(selector, others);
                self.b.not(other)
            } else {
                self.matches(selector, target.condition)
            };
            any = self.b.or(any, chosen);
            entered.push(any);
        }
        if !is_last {
            let rest = Cases {
                next: cases.next + length as u32,
                ..cases
            };
            if is_long {
                let (carried, label) = (self.b.next_variable(), self.b.begin_if(any));
                self.push(Kind::Case(rest), label, 0, carried)?;
            } else {
                self.open_if(any, merge, Otherwise::Cases(rest))?;
            }
        }
        for (target, &condition) in run[1..].iter().zip(&entered).rev() {
            let (from, to) = (header, target.block);
            self.open_if(condition, to, Otherwise::Branch { from, to })?;
        }
        self.branch(run[0].block, Arrival::From(header))
    }

    fn matches(&mut self, selector: Value, condition: Condition) -> Value {
        let mut any = self.b.boolean(false);
        let literals = &self.flow.cases.literals[condition.start..condition.end];
        for span in literals.chunk_by(|&a, &b| a.checked_add(1) == Some(b)) {
            let within = match *span {
                [only] => self.b.with_constant(Alu::IEq, selector, only),
                _ => {
                    let from_first = self.b.with_constant(Alu::ISub, selector, span[0]);
                    self.b
                        .with_constant(Alu::ULt, from_first, span.len() as u64)
                }
            };
            any = self.b.or(any, within);
        }
        any
    }
}
