//! Sequences that the hardware gets wrong unless something comes between them.

mod forwarding;
mod lane_masks;

use raddle_isa::{Format, Generation, Instruction, Isa, Opcode, Register, WaveSize};

use super::code::Code;
use super::flow::{Finding, Search};

pub fn resolve(code: &mut Code) {
    if code.isa.chip.generation() < Generation::Gfx11 {
        return separate_exec_from_long_images(code);
    }
    forwarding::resolve(code);
    if code.isa.wave == WaveSize::Wave64 {
        lane_masks::resolve(code);
    }
}

fn writes_exec(instruction: &Instruction, isa: Isa) -> bool {
    let exec = Register::exec(isa.wave);
    instruction.opcode.has(raddle_isa::Flags::WRITES_EXEC)
        || instruction
            .definitions()
            .iter()
            .any(|written| written.overlaps(exec))
}

/// GFX10.3: an image instruction of four dwords or more must not directly follow a scalar write
/// of exec.
fn separate_exec_from_long_images(code: &mut Code) {
    /// The image, the sampler, the data, and the five addresses that three dwords hold.
    const OPERANDS_OF_THREE_DWORDS: usize = 8;
    let isa = code.isa;
    for block in 0..code.blocks.len() {
        for at in code.blocks[block].range.clone() {
            let instruction = &code.instructions[at];
            if instruction.operand_count() <= OPERANDS_OF_THREE_DWORDS
                || instruction.opcode.format() != Format::Mimg
            {
                continue;
            }
            let search = Search {
                code,
                block,
                before: at,
                is_barrier: |prelude| prelude.clause != 0,
            };
            let follows_write = search.finds((), |(), earlier| match earlier.opcode.format() {
                format if format.is_salu() && writes_exec(earlier, isa) => Finding::Hazard,
                _ if super::code::is_explicit_wait(earlier) => Finding::Undecided,
                _ => Finding::Safe,
            });
            if follows_write {
                code.preludes[at].filler = Some(Opcode::SNop);
            }
        }
    }
}
