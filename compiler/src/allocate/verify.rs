//! Proves an assignment by running the emitted code on symbols.
//!
//! Each block starts with the registers that the assigner claims for it. Copies move symbols
//! about; every other instruction must find the symbols of its operands in its registers, and
//! every edge must deliver what its target claims. So a wrong claim or live set is caught too.

use raddle_isa::{self as isa, Opcode, Register, Type};
use rustc_hash::FxHashMap;

use super::assign::{Assigned, COPY};
use super::flow::Edge;
use super::liveness::Liveness;
use super::values::{BANKS, Value, side};
use crate::mir::{Bank, BlockId, Flags, Op, Operand, Program, Temp, Terminator};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Symbol {
    Dword(Temp, u8),
    Constant(u32),
    /// The exclusive or of two VGPRs, on the way to swapping them.
    Mixed(usize),
    /// Whatever it is, it is right: an undefined value, or one that is not followed.
    Any,
    Nothing,
}

struct Verifier<'a> {
    program: &'a Program,
    liveness: &'a Liveness,
    assigned: &'a Assigned,
    /// Per temporary: what each dword is a copy of, if a `Collect` made it.
    originals: Vec<Vec<Symbol>>,
    owners: Vec<Temp>,
    registers: [Symbol; Register::SPACE],
    mixtures: Vec<[Symbol; 2]>,
}

pub fn verify(program: &Program, liveness: &Liveness, assigned: &Assigned) -> Result<()> {
    let mut verifier = Verifier {
        program,
        liveness,
        assigned,
        originals: vec![Vec::new(); program.temps.len()],
        registers: [Symbol::Nothing; Register::SPACE],
        mixtures: Vec::new(),
        owners: liveness.values.owners(program),
    };
    verifier.trace_copies();
    for &(temp, register) in &program.arguments {
        verifier.write(register, Operand::whole(temp, program.class(temp)));
    }
    let fault =
        |block, what| Error::internal(format!("register assignment, block {block}: {what}"));
    for bank in BANKS {
        verifier
            .deliver(Edge {
                bank,
                target: BlockId(0),
                index: 0,
            })
            .map_err(|what| fault(0, what))?;
    }
    (0..program.blocks.len() as u32)
        .try_for_each(|id| verifier.block(BlockId(id)).map_err(|what| fault(id, what)))
}

type Checked = std::result::Result<(), String>;

fn constant(operand: isa::Operand, dword: u8) -> Symbol {
    match operand {
        isa::Operand::Inline(inline) => {
            Symbol::Constant((inline.bits(Type::B32) >> (32 * dword.min(1))) as u32)
        }
        isa::Operand::Literal(bits) if dword == 0 => Symbol::Constant(bits),
        isa::Operand::Literal(_) => Symbol::Constant(0),
        _ => Symbol::Nothing,
    }
}

impl<'a> Verifier<'a> {
    fn symbol(&self, operand: Operand, dword: u8) -> Symbol {
        match operand {
            Operand::Temp(slice) if slice.class.bank != Bank::WholeWave => {
                let dword = slice.first + dword;
                let original = self.originals[slice.temp.index()].get(usize::from(dword));
                original
                    .copied()
                    .unwrap_or(Symbol::Dword(slice.temp, dword))
            }
            Operand::Inline(inline) => constant(isa::Operand::Inline(inline), dword),
            Operand::Literal(bits) => constant(isa::Operand::Literal(bits), dword),
            _ => Symbol::Any,
        }
    }

    fn trace_copies(&mut self) {
        for collect in self
            .program
            .instructions
            .iter()
            .filter(|it| it.op == Op::Collect)
        {
            let (result, parts) = (
                self.program.definitions(collect)[0],
                self.program.uses(collect),
            );
            let size = |part: &Operand| {
                if parts.len() == 1 {
                    result.dwords()
                } else {
                    part.dwords()
                }
            };
            let dwords = parts
                .iter()
                .flat_map(|part| (0..size(part)).map(move |dword| (*part, dword)));
            let originals = dwords
                .map(|(part, dword)| self.symbol(part, dword))
                .collect();
            if let Some(temp) = result.temp() {
                self.originals[temp.index()] = originals;
            }
        }
    }

    fn write(&mut self, register: Register, value: Operand) {
        for (index, dword) in register.indices().zip(0..) {
            self.registers[index] = self.symbol(value, dword);
        }
    }

    fn expect(&self, index: usize, value: Operand, dword: u8) -> Checked {
        let (found, expected) = (self.registers[index], self.symbol(value, dword));
        if found == expected || expected == Symbol::Any {
            return Ok(());
        }
        Err(format!(
            "{} holds {found:?}, not {expected:?}",
            Register::new(index as u16, 1)
        ))
    }

    fn expect_all(&self, register: Register, value: Operand) -> Checked {
        register
            .indices()
            .zip(0..)
            .try_for_each(|(index, dword)| self.expect(index, value, dword))
    }

    fn claims(&self, block: BlockId, bank: Bank) -> &'a [(Value, u16)] {
        let claims = self.assigned.claims.as_ref();
        claims.map_or(&[], |claims| &claims[block.index()][side(bank)])
    }

    /// The operand that is just this dword.
    fn operand(&self, value: Value) -> Operand {
        let temp = self.owners[value as usize];
        let dword = value - self.liveness.values.first(temp);
        Operand::whole(temp, self.program.class(temp)).part(dword as u8, 1)
    }

    fn deliver(&self, edge: Edge) -> Checked {
        let phis = self.liveness.flow.fed_by(edge).iter();
        let sources: FxHashMap<_, _> = phis
            .map(|phi| (phi.result.temp, self.program.operands[phi.operand(edge)]))
            .collect();
        let mut claims = self.claims(edge.target, edge.bank).iter();
        let delivered = claims.try_for_each(|&(value, index)| {
            let temp = self.owners[value as usize];
            match sources.get(&temp) {
                Some(&source) => self.expect(
                    index.into(),
                    source,
                    (value - self.liveness.values.first(temp)) as u8,
                ),
                None => self.expect(index.into(), self.operand(value), 0),
            }
        });
        delivered.map_err(|what| format!("on the way to block {}, {what}", edge.target.0))
    }

    fn block(&mut self, id: BlockId) -> Checked {
        self.registers = [Symbol::Nothing; Register::SPACE];
        for &(value, index) in BANKS
            .map(|bank| self.claims(id, bank))
            .into_iter()
            .flatten()
        {
            self.registers[usize::from(index)] = self.symbol(self.operand(value), 0);
        }
        let range = &self.assigned.code.blocks[id.index()].instructions;
        for index in range.start as usize..range.end as usize {
            let physical = &self.assigned.code.instructions[index];
            match self.assigned.sources[index] {
                COPY => self.copy(physical),
                source => self
                    .execute(physical, source as usize)
                    .map_err(|what| format!("at {physical:?}, {what}"))?,
            }
        }
        if let Terminator::Jump(_) = self.program.block(id).terminator {
            let mut handed_over = self.program.handed_over.iter();
            handed_over.try_for_each(|&(value, register)| self.expect_all(register, value))?;
        }
        self.liveness
            .flow
            .all_edges(id)
            .iter()
            .try_for_each(|&edge| self.deliver(edge))
    }

    fn read(&self, operand: isa::Operand, dword: u8) -> Symbol {
        match operand.register() {
            Some(register) => self.registers[register.part(dword, 1).indices().start],
            None => constant(operand, dword),
        }
    }

    fn copy(&mut self, physical: &isa::Instruction) {
        let mut results = Vec::new();
        for (index, register) in physical.definitions().iter().enumerate() {
            for (to, dword) in register.indices().zip(0..) {
                let symbol = match physical.opcode {
                    Opcode::VXorB32 => {
                        self.mix([0, 1].map(|index| self.read(physical.operand(index), 0)))
                    }
                    Opcode::VLshrrevB64 => self.read(physical.operand(1), dword),
                    Opcode::SOrB32 => Symbol::Nothing,
                    _ => self.read(physical.operand(index), dword),
                };
                results.push((to, symbol));
            }
        }
        results
            .into_iter()
            .for_each(|(to, symbol)| self.registers[to] = symbol);
    }

    fn mix(&mut self, pair: [Symbol; 2]) -> Symbol {
        if let [Symbol::Mixed(mixture), part] | [part, Symbol::Mixed(mixture)] = pair {
            let [a, b] = self.mixtures[mixture];
            return if part == a {
                b
            } else if part == b {
                a
            } else {
                Symbol::Nothing
            };
        }
        self.mixtures.push(pair);
        Symbol::Mixed(self.mixtures.len() - 1)
    }

    fn execute(&mut self, physical: &isa::Instruction, position: usize) -> Checked {
        let instruction = &self.program.instructions[position];
        let (definitions, uses) = (
            self.program.definitions(instruction),
            self.program.uses(instruction),
        );
        if instruction.op == Op::ConstantData {
            if physical.opcode == Opcode::SGetpcB64 {
                self.write(physical.definitions()[0], definitions[0]);
            }
            return Ok(());
        }
        for (index, &value) in uses.iter().enumerate() {
            let is_tied = instruction.tied == Some(index as u8);
            let register = match (is_tied, physical.definitions().first()) {
                (true, Some(result))
                    if definitions[0]
                        .class()
                        .is_some_and(|it| it.bank != Bank::WholeWave) =>
                {
                    Some(result.resized(value.dwords()))
                }
                (true, _) => None,
                _ => physical.operand(index).register(),
            };
            let Some(register) = register else { continue };
            self.expect_all(register, value)?;
            let overlaps = physical
                .definitions()
                .iter()
                .any(|result| result.overlaps(register));
            if overlaps
                && !is_tied
                && instruction.tied.is_none()
                && instruction.flags.contains(Flags::EARLY_CLOBBER)
            {
                return Err(format!("a result overlaps {register}"));
            }
        }
        for (&register, &value) in physical.definitions().iter().zip(definitions) {
            self.write(register, value);
        }
        Ok(())
    }
}
