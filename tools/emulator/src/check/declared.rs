//! Rules that need no paths: declared sizes, padding, clauses and forbidden forms.

use raddle_isa::{Flags, Format, Opcode};

use super::flow::Flow;
use super::{Declared, Findings, Rule};
use crate::code::{CODE_END, Located};

/// Debuggers find the end of the code by these. The driver adds room for the prefetcher itself.
const PADDING_WORDS: usize = 5;

pub fn check(flow: &Flow, bytes: &[u8], declared: &Declared, findings: &mut Findings) {
    let after = bytes[flow.code.bytes()..].as_chunks().0;
    if after
        .iter()
        .take_while(|&&word| word == CODE_END.to_le_bytes())
        .count()
        < PADDING_WORDS
    {
        findings.insert((flow.code.instructions.len(), Rule::Padding));
    }
    for (index, located) in flow.instructions() {
        let instruction = &located.instruction;
        let opcode = instruction.opcode;
        let undeclared = match opcode.format() {
            Format::Scratch => declared.scratch_bytes == 0,
            Format::Ds => declared.lds_bytes == 0 && uses_lds(located),
            _ => false,
        };
        let broken = [
            (Rule::RegisterCount, located.vgprs > declared.vgprs),
            (Rule::Allocation, undeclared),
            (
                Rule::Clause,
                opcode == Opcode::SClause && !is_clause(flow, index),
            ),
            (
                Rule::ReversedDpp,
                instruction.modifiers.valu().swizzle.is_dpp() && is_reversed_integer(opcode),
            ),
        ];
        findings.extend(
            broken
                .into_iter()
                .filter(|&(_, broken)| broken)
                .map(|(rule, _)| (index, rule)),
        );
    }
}

/// Lane permutations are LDS instructions that touch no memory.
pub fn uses_lds(located: &Located) -> bool {
    let instruction = &located.instruction;
    instruction.opcode.format() == Format::Ds
        && instruction
            .opcode
            .has(Flags::LOAD | Flags::STORE | Flags::ATOMIC)
        && !instruction.modifiers.ds().gds
}

fn is_reversed_integer(opcode: Opcode) -> bool {
    let name = opcode.name();
    (name.starts_with("v_subrev") || name.contains("rrev_") || name.contains("lrev_"))
        && !name.contains("_f")
}

fn is_clause(flow: &Flow, index: usize) -> bool {
    let length = usize::from(
        flow.code.instructions[index]
            .instruction
            .modifiers
            .immediate()
            % 64,
    ) + 1;
    let members = index + 1..index + 1 + length;
    let Some(instructions) = flow.code.instructions.get(members.clone()) else {
        return false;
    };
    let kind = |located: &Located| match located.instruction.opcode.format() {
        format if format.is_valu() => Some(Format::Valu),
        Format::Mubuf | Format::Mtbuf | Format::Mimg | Format::Global | Format::Scratch => {
            Some(Format::Mubuf)
        }
        format @ (Format::Smem | Format::Ds | Format::Flat) => Some(format),
        _ => None,
    };
    let first = kind(&instructions[0]);
    let fits =
        |located: &Located| kind(located) == first || located.instruction.opcode == Opcode::SNop;
    first.is_some() && instructions.iter().all(fits) && !flow.block_starts[members].contains(&true)
}
