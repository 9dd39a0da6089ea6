//! The `.s` dump: assembly for people to read, which `llvm-mc` turns back into the same bytes.

use std::fmt::{self, Write};

use raddle_isa::{Format, Instruction, Opcode};

use super::code::{Code, Line};
use super::encode::{Binary, CODE_END};
use crate::Shader;
use crate::ir::{Function, Note, Value};

const COMMENT_COLUMN: usize = 64;
const DATA_WORDS_PER_LINE: usize = 8;

/// `function` is the IR that the code was selected from.
pub fn listing(binary: &Binary, function: &Function, shader: &Shader) -> String {
    let code = &binary.code;
    let mut text = String::with_capacity(48 * code.instructions.len());
    // Writing to a string cannot fail.
    let _ = header(&mut text, code, shader);
    body(&mut text, code, function);
    let _ = trailer(&mut text, code, binary);
    text
}

fn header(text: &mut String, code: &Code, shader: &Shader) -> fmt::Result {
    let chip = code.isa.chip;
    let (name, wave) = (shader.name(), shader.wave_size);
    writeln!(
        text,
        "; {name} shader for {} ({}), wave{wave}",
        chip.gfx_name(),
        chip.name()
    )?;
    writeln!(
        text,
        "; {} instructions in {} bytes",
        shader.instructions, shader.executable_bytes
    )?;
    writeln!(
        text,
        "; {} VGPRs and {} SGPRs, for {} waves per SIMD",
        shader.vgprs, shader.sgprs, shader.waves_per_simd
    )?;
    let extras = [
        (shader.spilled_vgprs, "VGPRs spilled"),
        (shader.spilled_sgprs, "SGPRs spilled"),
        (shader.scratch_bytes, "bytes of scratch per lane"),
        (shader.lds_bytes, "bytes of LDS"),
    ];
    for (count, what) in extras.into_iter().filter(|extra| extra.0 > 0) {
        writeln!(text, "; {count} {what}")?;
    }
    writeln!(
        text,
        "; Assemble with llvm-mc {}\n",
        code.isa.llvm_arguments().join(" ")
    )
}

fn body(text: &mut String, code: &Code, function: &Function) {
    let mut is_target = vec![false; code.blocks.len()];
    for &target in code.blocks.iter().flat_map(|block| &block.targets) {
        is_target[target] = true;
    }
    let label = |block| fmt::from_fn(move |out| write!(out, "BB{block}"));
    let mut last_note = Note::NONE;
    code.each_line(|line| {
        let start = text.len();
        let _ = match line {
            Line::Block(block) if !is_target[block] => return,
            Line::Block(block) => write!(text, "{}:", label(block)),
            Line::Branch(branch, _, to) => {
                write!(text, "    {}", code.isa.display_branch(branch, label(to)))
            }
            Line::Plain(instruction, _) => write!(text, "    {}", code.isa.display(instruction)),
        };
        let comment = match line {
            Line::Block(block) => {
                let is_loop = code.blocks[block]
                    .predecessors
                    .iter()
                    .any(|&from| from >= block);
                is_loop.then(|| "loop".to_owned())
            }
            Line::Plain(instruction, at) if std::ptr::eq(instruction, &code.instructions[at]) => {
                let note = note_of(code, function, at);
                let is_new = note != Note::NONE && std::mem::replace(&mut last_note, note) != note;
                let format = instruction.opcode.format();
                let is_access = format.is_vmem() || matches!(format, Format::Smem | Format::Exp);
                function.info.describe(note).filter(|_| is_new || is_access)
            }
            _ => None,
        };
        if let Some(comment) = comment {
            let gap = COMMENT_COLUMN.saturating_sub(text.len() - start);
            let _ = write!(text, "{:gap$} ; {comment}", "");
        }
        text.push('\n');
    });
}

fn note_of(code: &Code, function: &Function, at: usize) -> Note {
    match code.origins.get(at) {
        Some(&origin) if (origin as usize) < function.value_count() => function[Value(origin)].note,
        _ => Note::NONE,
    }
}

fn trailer(text: &mut String, code: &Code, binary: &Binary) -> fmt::Result {
    let padding = Instruction::sopp(Opcode::SCodeEnd, 0);
    writeln!(text, "\n    .rept {}", binary.data - binary.executable)?;
    match padding.opcode.exists_on(code.isa.generation()) {
        true => writeln!(text, "    {}\n    .endr", code.isa.display(&padding))?,
        false => writeln!(text, "    .long {CODE_END:#x}\n    .endr")?,
    }
    let data = &binary.words[binary.data..];
    if !data.is_empty() {
        writeln!(text, "\nconstant_data:")?;
    }
    for line in data.chunks(DATA_WORDS_PER_LINE) {
        let words: Vec<String> = line.iter().map(|word| format!("{word:#010x}")).collect();
        writeln!(text, "    .long {}", words.join(", "))?;
    }
    Ok(())
}
