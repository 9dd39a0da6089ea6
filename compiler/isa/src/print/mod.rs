//! Instructions as text that llvm-mc assembles to the same bytes.

mod memory;
mod scalar;
mod vector;

use std::fmt::{self, Display, Write};

use crate::{Flags, Format, Generation, Inline, Instruction, Isa, Opcode, Operand, Type};

/// An instruction being written.
struct Line<'a, 'f> {
    isa: Isa,
    instruction: &'a Instruction,
    out: &'a mut fmt::Formatter<'f>,
    /// What goes before the next operand.
    separator: &'static str,
}

impl Isa {
    /// The target of a branch is printed as its distance.
    pub fn display(self, instruction: &Instruction) -> impl Display {
        fmt::from_fn(move |out| {
            Line {
                isa: self,
                instruction,
                out,
                separator: " ",
            }
            .write()
        })
    }

    /// With a name for its target, if it is a branch.
    pub fn display_branch(self, instruction: &Instruction, label: impl Display) -> impl Display {
        fmt::from_fn(move |out| match instruction.opcode.has(Flags::BRANCH) {
            true => write!(
                out,
                "{} {label}",
                instruction.opcode.spelling(self.generation())
            ),
            false => self.display(instruction).fmt(out),
        })
    }

    /// A listing with a label at each branch target. Whatever is no legal instruction, and all
    /// that follows the padding after the code, is given as data.
    pub fn disassemble(self, code: &[u32]) -> String {
        let end = self.code_end(code);
        let decoded: Vec<_> = self.instructions(&code[..end]).collect();
        let starts = |position: &usize| {
            decoded
                .binary_search_by_key(position, |item| item.0)
                .is_ok()
        };
        let mut targets: Vec<usize> = decoded
            .iter()
            .filter_map(|(position, instruction)| instruction.ok()?.branch_target(*position))
            .filter(starts)
            .collect();
        targets.sort_unstable();
        targets.dedup();

        let listing = fmt::from_fn(|out| {
            let mut encoded = Vec::new();
            for (index, &(position, instruction)) in decoded.iter().enumerate() {
                if let Ok(label) = targets.binary_search(&position) {
                    writeln!(out, "BB{}:", label + 1)?;
                }
                let dwords = &code[position..decoded.get(index + 1).map_or(end, |next| next.0)];
                encoded.clear();
                let legal = instruction
                    .ok()
                    .filter(|it| self.encode(it, &mut encoded).is_ok());
                let Some(instruction) = legal else {
                    write_data(out, dwords)?;
                    continue;
                };
                match instruction
                    .branch_target(position)
                    .map(|at| targets.binary_search(&at))
                {
                    Some(Ok(label)) => {
                        let label = format_args!("BB{}", label + 1);
                        writeln!(out, "    {}", self.display_branch(&instruction, label))?;
                    }
                    _ => writeln!(out, "    {}", self.display(&instruction))?,
                }
            }
            code[end..]
                .chunks(4)
                .try_for_each(|dwords| write_data(out, dwords))
        });
        listing.to_string()
    }

    /// The dwords up to the end of the first run of `s_code_end`, or all if there is none.
    pub(crate) fn code_end(self, code: &[u32]) -> usize {
        let is_padding = |item: &(usize, Result<Instruction, _>)| {
            item.1
                .is_ok_and(|instruction| instruction.opcode == Opcode::SCodeEnd)
        };
        let mut rest = self.instructions(code).skip_while(|item| !is_padding(item));
        rest.find(|item| !is_padding(item))
            .map_or(code.len(), |(position, _)| position)
    }
}

fn write_data(out: &mut fmt::Formatter<'_>, dwords: &[u32]) -> fmt::Result {
    for (index, dword) in dwords.iter().enumerate() {
        write!(
            out,
            "{}{dword:#010x}",
            if index == 0 { "    .long " } else { ", " }
        )?;
    }
    writeln!(out)
}

impl Line<'_, '_> {
    fn write(&mut self) -> fmt::Result {
        if let Some(halves) = self.instruction.halves() {
            return self.pair(&halves);
        }
        let opcode = self.instruction.opcode;
        self.out.write_str(opcode.spelling(self.generation()))?;
        match opcode.format() {
            Format::Valu => self.valu(),
            Format::Vop3p => self.packed(),
            Format::Vinterp => self.vinterp(),
            Format::Vintrp => self.vintrp(),
            Format::Ldsdir => self.ldsdir(),
            Format::Smem => self.smem(),
            Format::Ds => self.ds(),
            Format::Mubuf | Format::Mtbuf => self.buffer(),
            Format::Mimg => self.image(),
            Format::Flat | Format::Global | Format::Scratch => self.flat(),
            Format::Exp => self.export(),
            Format::Sopp => self.sopp(),
            Format::Sopk => self.sopk(),
            Format::Sop1 | Format::Sop2 | Format::Sopc => self.salu(),
        }
    }

    fn generation(&self) -> Generation {
        self.isa.generation()
    }

    /// Writes the next of the items that commas separate.
    fn item(&mut self, text: impl Display) -> fmt::Result {
        self.out
            .write_str(std::mem::replace(&mut self.separator, ", "))?;
        write!(self.out, "{text}")
    }

    fn flag(&mut self, name: &str, is_set: bool) -> fmt::Result {
        if is_set {
            write!(self.out, " {name}")
        } else {
            Ok(())
        }
    }

    /// Writes a setting unless it is zero.
    fn setting(&mut self, name: &str, value: impl Into<i64>) -> fmt::Result {
        match value.into() {
            0 => Ok(()),
            value => write!(self.out, " {name}:{value}"),
        }
    }

    fn definitions(&mut self) -> fmt::Result {
        self.instruction
            .definitions()
            .iter()
            .try_for_each(|&register| self.item(register_text(register, self.generation())))
    }

    fn operand(&mut self, index: usize) -> fmt::Result {
        self.item(operand_text(self.instruction, index, self.generation()))
    }
}

fn register_text(register: crate::Register, generation: Generation) -> impl Display {
    let scratch = crate::Register::FLAT_SCRATCH;
    let is_named = matches!(generation, Generation::Gfx8 | Generation::Gfx9);
    fmt::from_fn(move |out| match register {
        _ if !is_named => register.fmt(out),
        _ if register == scratch => out.write_str("flat_scratch"),
        _ if register == scratch.part(0, 1) => out.write_str("flat_scratch_lo"),
        _ if register == scratch.part(1, 1) => out.write_str("flat_scratch_hi"),
        _ => register.fmt(out),
    })
}

fn operand_text(instruction: &Instruction, index: usize, generation: Generation) -> impl Display {
    let ty = instruction
        .opcode
        .operands()
        .get(index)
        .copied()
        .unwrap_or(Type::Any);
    let is_fixed = instruction.opcode.fixed_literal() == Some(index)
        || instruction.opcode == Opcode::SSetregImm32B32;
    let operand = instruction.operand(index);
    fmt::from_fn(move |out| match operand {
        Operand::Off => out.write_str("off"),
        Operand::Register(register) => register_text(register, generation).fmt(out),
        Operand::Inline(inline) => inline.write(ty, out),
        Operand::Literal(value) => {
            // The assembler would make an inline constant of it, unless told not to.
            let bits = if ty == Type::F64 {
                u64::from(value) << 32
            } else {
                value.into()
            };
            match !is_fixed && Inline::new(bits, ty, generation).is_some() {
                true => write!(out, "lit({value:#x})"),
                false => write!(out, "{value:#x}"),
            }
        }
    })
}

/// Writes ` name:[a,b,…]`.
fn write_list(out: &mut impl Write, name: &str, values: impl Iterator<Item = u32>) -> fmt::Result {
    write!(out, " {name}:")?;
    for (index, value) in values.enumerate() {
        write!(out, "{}{value}", if index == 0 { '[' } else { ',' })?;
    }
    out.write_char(']')
}
