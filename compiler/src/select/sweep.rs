//! Drops the instructions whose results nothing reads.

use raddle_isa as isa;

use crate::mir::{Flags, Instruction, Op, Operand, Program};

pub fn sweep(program: &mut Program) {
    let mut sweep = Sweep {
        used: vec![false; program.temps.len()],
        scc_is_read: false,
    };
    for &(operand, _) in &program.handed_over {
        sweep.read(operand);
    }
    // A back edge's operands are defined after the phis that read them.
    for header in program
        .blocks
        .iter()
        .filter(|block| block.loop_end.is_some())
    {
        let phis = program
            .instructions_of(header)
            .iter()
            .take_while(|phi| phi.op == Op::Phi);
        phis.flat_map(|phi| program.uses(phi))
            .for_each(|&operand| sweep.read(operand));
    }

    // Survivors gather at the end of the list, and then move down together.
    let mut kept = program.instructions.len();
    for index in (0..program.blocks.len()).rev() {
        let block = &program.blocks[index];
        let end = kept;
        block
            .terminator
            .operand()
            .into_iter()
            .for_each(|operand| sweep.read(operand));
        sweep.scc_is_read = block.terminator.reads_scc();
        for position in block.instructions.clone().rev() {
            let instruction = program.instructions[position as usize];
            if sweep.keeps(program, &instruction) {
                kept -= 1;
                program.instructions[kept] = instruction;
            }
        }
        program.blocks[index].instructions = kept as u32..end as u32;
    }
    program.instructions.drain(..kept);
    for block in &mut program.blocks {
        block.instructions.start -= kept as u32;
        block.instructions.end -= kept as u32;
    }
}

struct Sweep {
    used: Vec<bool>,
    scc_is_read: bool,
}

impl Sweep {
    #[inline]
    fn read(&mut self, operand: Operand) {
        if let Some(temp) = operand.temp() {
            self.used[temp.index()] = true;
        }
    }

    #[inline]
    fn keeps(&mut self, program: &Program, instruction: &Instruction) -> bool {
        let flags = match instruction.op {
            Op::Hardware(opcode) => opcode.flags(),
            Op::Enter | Op::Leave => return true,
            _ => isa::Flags::empty(),
        };
        let is_read = |result: &Operand| match *result {
            Operand::Temp(slice) => self.used[slice.temp.index()],
            Operand::Fixed(register) => !register.is_null(),
            _ => false,
        };
        let writes_scc = flags.contains(isa::Flags::WRITES_SCC);
        let keeps = program.definitions(instruction).iter().any(is_read)
            || instruction.flags.contains(Flags::EFFECT)
            || flags.contains(isa::Flags::WRITES_EXEC)
            || writes_scc && self.scc_is_read;
        if keeps {
            self.scc_is_read &= !writes_scc;
            self.scc_is_read |= flags.contains(isa::Flags::READS_SCC);
            program
                .uses(instruction)
                .iter()
                .for_each(|&operand| self.read(operand));
        }
        keeps
    }
}
