//! Before RDNA only a short instruction takes a literal, and a short one's mask result is VCC.

use raddle_isa::{Instruction, Opcode, Operand, Register, WaveSize};

use super::code::Code;

/// Where the mask went elsewhere, its own register first carries the literal.
pub fn append_legal(code: &mut Code, instructions: &[Instruction], origins: &[u32]) {
    for (at, mut instruction) in instructions.iter().copied().enumerate() {
        if let Some(literal) = instruction.literal().map(Operand::Literal)
            && instruction.opcode.format().is_valu()
            && let Some(&mask) = instruction.definitions().last()
            && !mask.is_vgpr()
            && mask != Register::vcc(WaveSize::Wave64)
        {
            let carrier = mask.resized(1);
            let load = Instruction::new(Opcode::SMovB32, &[carrier], &[literal]);
            code.instructions.push(load);
            code.origins.extend(origins.get(at));
            instruction.set_operand(
                usize::from(instruction.operand(0) != literal),
                carrier.into(),
            );
        }
        code.instructions.push(instruction);
        code.origins.extend(origins.get(at));
    }
}
