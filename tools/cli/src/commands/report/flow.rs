//! The control flow and register pressure of machine code, whichever compiler made it.

use raddle_isa::{Instruction, Isa, Opcode, Register};
use serde::Serialize;

#[derive(Serialize)]
pub struct Flow {
    blocks: Vec<Block>,
    /// The registers that are live before each instruction. A write ends a register's life even
    /// where only some lanes are active, so this is a lower bound in divergent code.
    vgprs: Vec<u32>,
    sgprs: Vec<u32>,
}

#[derive(Serialize)]
struct Block {
    /// Indices of instructions.
    start: usize,
    end: usize,
    successors: Vec<usize>,
}

/// A bit for each register: the scalar ones in the first word, the vector ones in the last two.
#[derive(Clone, Copy, Default, PartialEq)]
struct Live([u128; Register::SPACE / 128]);

impl Live {
    fn step_back(&mut self, instruction: &Instruction, isa: Isa) {
        let plain = |register: &Register| register.is_vgpr() || register.is_sgpr();
        for index in instruction
            .writes(isa.wave)
            .filter(plain)
            .flat_map(Register::indices)
        {
            self.0[index / 128 % self.0.len()] &= !(1 << (index % 128));
        }
        for index in instruction
            .reads(isa.wave)
            .filter(plain)
            .flat_map(Register::indices)
        {
            self.0[index / 128 % self.0.len()] |= 1 << (index % 128);
        }
    }

    fn after(block: &Block, entries: &[Self]) -> Self {
        let entries = block.successors.iter().map(|&next| entries[next]);
        entries.fold(Self::default(), |a, b| {
            Self(std::array::from_fn(|i| a.0[i] | b.0[i]))
        })
    }
}

fn falls_through(instruction: &Instruction) -> bool {
    !matches!(
        instruction.opcode,
        Opcode::SBranch | Opcode::SEndpgm | Opcode::SSetpcB64
    )
}

fn blocks(positions: &[usize], instructions: &[Instruction]) -> Vec<Block> {
    let target = |index: usize| {
        let position = instructions[index].branch_target(positions[index])?;
        positions.binary_search(&position).ok()
    };
    let mut starts = vec![0, instructions.len()];
    for (index, instruction) in instructions.iter().enumerate() {
        if target(index).is_some() || !falls_through(instruction) {
            starts.extend(target(index).into_iter().chain([index + 1]));
        }
    }
    starts.sort_unstable();
    starts.dedup();
    let block = |&[start, end]: &[usize; 2]| {
        let next =
            (falls_through(&instructions[end - 1]) && end < instructions.len()).then_some(end);
        let successors = next.into_iter().chain(target(end - 1));
        Block {
            start,
            end,
            successors: successors
                .flat_map(|to| starts.binary_search(&to))
                .collect(),
        }
    };
    starts.array_windows().map(block).collect()
}

impl Flow {
    /// `None` if the code does not decode.
    pub fn of(isa: Isa, code: &[u32]) -> Option<Self> {
        let decoded = isa
            .instructions(code)
            .map(|(position, one)| Some((position, one.ok()?)));
        let (positions, instructions): (Vec<_>, Vec<_>) = decoded.collect::<Option<_>>()?;
        let blocks = blocks(&positions, &instructions);
        let mut entries = vec![Live::default(); blocks.len()];
        let (mut vgprs, mut sgprs) = (vec![0; positions.len()], vec![0; positions.len()]);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (number, block) in blocks.iter().enumerate().rev() {
                let mut live = Live::after(block, &entries);
                for index in (block.start..block.end).rev() {
                    live.step_back(&instructions[index], isa);
                    sgprs[index] = live.0[0].count_ones();
                    vgprs[index] = live.0[2].count_ones() + live.0[3].count_ones();
                }
                changed |= std::mem::replace(&mut entries[number], live) != live;
            }
        }
        Some(Self {
            blocks,
            vgprs,
            sgprs,
        })
    }
}

#[cfg(test)]
mod tests {
    use raddle_isa::{Chip, WaveSize};

    use super::*;

    #[test]
    fn a_value_read_in_a_loop_lives_to_the_branch_back() {
        let code = [
            0x7e00_0280, // v_mov_b32 v0, 0
            0x7e02_0300, // v_mov_b32 v1, v0
            0xbfa2_fffe, // s_cbranch_scc1 to the line above
            0xbfb0_0000, // s_endpgm
        ];
        let flow = Flow::of(Isa::new(Chip::NAVI31, WaveSize::Wave32), &code).unwrap();
        assert_eq!(flow.vgprs, [0, 1, 1, 0]);
        let successors = Vec::from_iter(flow.blocks.iter().map(|block| &block.successors[..]));
        assert_eq!(successors, [&[1][..], &[2, 1], &[]]);
    }
}
