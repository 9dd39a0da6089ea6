//! Checks the rules in this module's header.

use raddle_isa::Flags as Facts;

use super::{Bank, Block, BlockId, Instruction, Op, Operand, Program};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
enum Graph {
    Linear,
    Logical,
}

impl Graph {
    fn of(bank: Bank) -> Graph {
        if bank == Bank::Vgpr {
            Graph::Logical
        } else {
            Graph::Linear
        }
    }

    fn predecessors(self, block: &Block) -> &[BlockId] {
        match self {
            Graph::Linear => &block.linear_predecessors,
            Graph::Logical => &block.logical_predecessors,
        }
    }

    fn successor_count(self, block: &Block) -> usize {
        match self {
            Graph::Linear => block.terminator.successors().count(),
            Graph::Logical => block.logical_successors.len(),
        }
    }

    /// Each block's immediate dominator. Back edges change none.
    fn dominators(self, program: &Program) -> Vec<usize> {
        let mut dominators = Vec::with_capacity(program.blocks.len());
        for (index, block) in program.blocks.iter().enumerate() {
            let forward = self
                .predecessors(block)
                .iter()
                .map(|from| from.index())
                .filter(|&from| from < index);
            let common = forward.reduce(|mut a, mut b| {
                while a != b {
                    (a, b) = (dominators[a.max(b)], a.min(b));
                }
                a
            });
            dominators.push(common.unwrap_or(0));
        }
        dominators
    }
}

type Check = std::result::Result<(), &'static str>;

fn require(holds: bool, fault: &'static str) -> Check {
    if holds { Ok(()) } else { Err(fault) }
}

pub fn verify(program: &Program) -> Result<()> {
    let mut verifier = Verifier {
        program,
        dominators: [Graph::Linear, Graph::Logical].map(|graph| graph.dominators(program)),
        homes: vec![None; program.temps.len()],
    };
    for (temp, _) in &program.arguments {
        verifier.homes[temp.index()] = Some(0);
    }
    let blocks = 0..program.blocks.len();
    let report =
        |index| move |fault| Error::internal(format!("machine IR, in %block{index}: {fault}"));
    blocks
        .clone()
        .try_for_each(|index| verifier.code(index).map_err(report(index)))?;
    blocks
        .into_iter()
        .try_for_each(|index| verifier.edges(index).map_err(report(index)))
}

struct Verifier<'a> {
    program: &'a Program,
    dominators: [Vec<usize>; 2],
    /// The block of each temporary that is defined so far.
    homes: Vec<Option<usize>>,
}

impl Verifier<'_> {
    fn reaches(&self, operand: Operand, mut block: usize) -> Check {
        let Operand::Temp(slice) = operand else {
            return Ok(());
        };
        let home = self.homes[slice.temp.index()].ok_or("a use before its definition")?;
        let class = self.program.class(slice.temp);
        require(
            slice.first + slice.class.dwords <= class.dwords,
            "a slice outside its tuple",
        )?;
        while block > home {
            block = self.dominators[Graph::of(class.bank) as usize][block];
        }
        require(block == home, "a use that its definition does not dominate")
    }

    fn code(&mut self, index: usize) -> Check {
        let (program, block) = (self.program, &self.program.blocks[index]);
        let (mut entered, mut has_scc, mut may_name_vgprs) = (false, false, false);
        for instruction in program.instructions_of(block) {
            let (results, uses) = (program.definitions(instruction), program.uses(instruction));
            match instruction.op {
                Op::Enter | Op::Leave => {
                    require(
                        entered == (instruction.op == Op::Leave),
                        "a marker out of turn",
                    )?;
                    (entered, may_name_vgprs) = (!entered, true);
                }
                Op::Hardware(opcode) => {
                    require(has_scc || !opcode.has(Facts::READS_SCC), "SCC is not set")?;
                    has_scc |= opcode.has(Facts::WRITES_SCC);
                }
                Op::Collect if uses.len() > 1 => self.sizes_agree(results, uses)?,
                Op::Split => self.sizes_agree(results, uses)?,
                _ => {}
            }
            if instruction.op != Op::Phi {
                uses.iter()
                    .try_for_each(|&operand| self.reaches(operand, index))?;
                let is_ordinary = |operand: &Operand| {
                    operand
                        .class()
                        .is_some_and(|class| class.bank == Bank::Vgpr)
                };
                if !entered && results.iter().chain(uses).any(is_ordinary) {
                    require(
                        std::mem::take(&mut may_name_vgprs),
                        "VGPRs under another exec",
                    )?;
                }
            }
            for temp in results.iter().filter_map(|result| result.temp()) {
                require(
                    self.homes[temp.index()].replace(index).is_none(),
                    "a second definition",
                )?;
            }
        }
        require(!entered, "no `Leave` before the end")?;
        require(has_scc || !block.terminator.reads_scc(), "SCC is not set")?;
        block
            .terminator
            .operand()
            .map_or(Ok(()), |operand| self.reaches(operand, index))
    }

    fn sizes_agree(&self, results: &[Operand], uses: &[Operand]) -> Check {
        let size =
            |operands: &[Operand]| operands.iter().map(|operand| operand.dwords()).sum::<u8>();
        require(
            size(results) == size(uses),
            "parts that do not make the whole",
        )
    }

    fn edges(&self, index: usize) -> Check {
        let (program, block) = (self.program, &self.program.blocks[index]);
        for to in block.terminator.successors() {
            let listed = program
                .blocks
                .get(to.index())
                .map(|to| &to.linear_predecessors);
            require(
                listed.is_some_and(|list| list.contains(&BlockId(index as u32))),
                "an unlisted edge",
            )?;
        }
        let is_early_exit =
            index + 1 == program.blocks.len() && block.logical_predecessors.is_empty();
        for graph in [Graph::Linear, Graph::Logical] {
            let predecessors = graph.predecessors(block);
            require(predecessors.is_sorted(), "predecessors out of order")?;
            let forks = |from: &BlockId| graph.successor_count(program.block(*from)) > 1;
            require(
                is_early_exit || !predecessors.iter().skip(1).any(forks),
                "a critical edge",
            )?;
        }
        let mut phis = program
            .instructions_of(block)
            .iter()
            .take_while(|phi| phi.op == Op::Phi);
        phis.try_for_each(|phi| self.phi(block, phi))
    }

    fn phi(&self, block: &Block, phi: &Instruction) -> Check {
        let class = self.program.definitions(phi)[0]
            .class()
            .ok_or("a phi of no temporary")?;
        let (predecessors, uses) = (
            Graph::of(class.bank).predecessors(block),
            self.program.uses(phi),
        );
        require(
            predecessors.len() == uses.len(),
            "a phi without one use per edge",
        )?;
        predecessors
            .iter()
            .zip(uses)
            .try_for_each(|(from, &operand)| {
                let fits = operand.class().is_none_or(|own| own.dwords == class.dwords);
                require(
                    fits && (class.bank != Bank::Sgpr || !operand.is_vector()),
                    "a phi of another class",
                )?;
                self.reaches(operand, from.index())
            })
    }
}
