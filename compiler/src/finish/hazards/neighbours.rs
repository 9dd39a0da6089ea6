//! Pairs of instructions that must not be issued back to back.

use raddle_isa::{Format, Generation, Instruction, Isa, Opcode};

use super::writes_exec;
use crate::finish::code::{Code, is_explicit_wait};
use crate::finish::flow::{Finding, Search};
use crate::finish::prelude::{Fillers, Wait};

/// An image instruction's size with one address operand, and with up to five.
const SHORT_IMAGE: usize = 2;
const MEDIUM_IMAGE: usize = 3;
/// The bits of a buffer offset that a long image instruction before it corrupts.
const FRAGILE_OFFSET_BITS: i32 = 0b110;

fn image_dwords(instruction: &Instruction, isa: Isa) -> usize {
    match instruction.opcode.format() {
        Format::Mimg => isa.size(instruction).unwrap_or_default(),
        _ => 0,
    }
}

/// GFX10 and GFX10.3: the trouble with images whose addresses are in separate registers.
pub fn separate_long_images(code: &mut Code) {
    let isa = code.isa;
    let is_first = isa.generation() == Generation::Gfx10;
    for block in 0..code.blocks.len() {
        for at in code.blocks[block].range.clone() {
            let later = &code.instructions[at];
            let dwords = image_dwords(later, isa);
            let is_fragile = is_first
                && later.opcode.format().is_buffer()
                && later.modifiers.memory().offset & FRAGILE_OFFSET_BITS != 0;
            if dwords <= SHORT_IMAGE && !is_fragile {
                continue;
            }
            let clashes = |earlier: &Instruction| {
                (dwords > MEDIUM_IMAGE
                    && earlier.opcode.format().is_salu()
                    && writes_exec(earlier, isa))
                    || (dwords > SHORT_IMAGE && is_first && earlier.opcode == Opcode::VWritelaneB32)
                    || (is_fragile && image_dwords(earlier, isa) > MEDIUM_IMAGE)
            };
            let search = Search {
                code,
                block,
                before: at,
                is_barrier: |prelude| prelude.clause != 0 || prelude.wait != Wait::NONE,
            };
            let must_separate = search.finds((), |(), earlier| match clashes(earlier) {
                true => Finding::Hazard,
                false if is_explicit_wait(earlier) => Finding::Undecided,
                false => Finding::Safe,
            });
            if must_separate {
                code.preludes[at].fillers |= Fillers::SCALAR_NOP;
            }
        }
    }
}

/// GFX11.5: a shader that exports runs at raised priority, and drops it after each run of exports.
pub fn yield_after_exports(code: &mut Code) {
    let is_export = |instruction: &Instruction| instruction.opcode.format() == Format::Exp;
    // An epilog exports on our behalf.
    let exports = |it: &Instruction| is_export(it) || it.opcode == Opcode::SSetpcB64;
    if !code.instructions.iter().any(exports) {
        return;
    }
    code.preludes[0].fillers |= Fillers::RAISE_PRIORITY;
    for (pair, prelude) in code.instructions.windows(2).zip(&mut code.preludes[1..]) {
        if is_export(&pair[0]) && (!is_export(&pair[1]) || prelude.wait != Wait::NONE) {
            prelude.fillers |= Fillers::LOWER_PRIORITY;
            prelude
                .fillers
                .set(Fillers::RAISE_PRIORITY, pair[1].opcode != Opcode::SEndpgm);
        }
    }
}
