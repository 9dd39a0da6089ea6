//! The text form of machine IR, which is the `.mir` dump.

use std::fmt::{self, Display, Formatter};

use raddle_isa::{Modifiers, Omod, Swizzle, Type, Valu};

use super::{Bank, Block, BlockId, Condition, Instruction, Op, Operand, Program, Terminator};

impl Display for Program {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(out, "; wave{}", self.wave.lanes())?;
        for &(temp, register) in &self.arguments {
            let argument = Operand::whole(temp, self.class(temp));
            writeln!(out, "argument {} in {register}", self.show(argument))?;
        }
        for (index, block) in self.blocks.iter().enumerate() {
            write!(out, "\n{}:", BlockId(index as u32))?;
            write_edges(out, block)?;
            for instruction in self.instructions_of(block) {
                self.write_instruction(out, instruction)?;
            }
            self.write_terminator(out, block.terminator)?;
        }
        Ok(())
    }
}

impl Display for BlockId {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "block{}", self.0)
    }
}

fn write_edges(out: &mut Formatter<'_>, block: &Block) -> fmt::Result {
    let graphs = [
        ("linear", &block.linear_predecessors),
        ("logical", &block.logical_predecessors),
    ];
    for (graph, predecessors) in graphs.into_iter().filter(|(_, list)| !list.is_empty()) {
        write!(out, "  ; {graph}")?;
        predecessors
            .iter()
            .try_for_each(|from| write!(out, " {}", from.0))?;
    }
    if let Some(end) = block.loop_end {
        write!(out, "  ; loops until {}", end.0)?;
    }
    writeln!(out)
}

impl Program {
    /// A temporary is its bank's letter and its number, then its size or the slice's range.
    fn show(&self, operand: Operand) -> impl Display {
        fmt::from_fn(move |out| match operand {
            Operand::Temp(slice) => {
                let letter = match slice.class.bank {
                    Bank::Sgpr => 's',
                    Bank::Vgpr => 'v',
                    Bank::WholeWave => 'w',
                };
                write!(out, "%{letter}{}", slice.temp.0)?;
                match (slice.class.dwords, self.class(slice.temp).dwords) {
                    (1, 1) => Ok(()),
                    (part, whole) if part == whole => write!(out, "x{whole}"),
                    (1, _) => write!(out, "[{}]", slice.first),
                    (part, _) => write!(out, "[{}:{}]", slice.first, slice.first + part - 1),
                }
            }
            Operand::Fixed(register) => write!(out, "{register}"),
            Operand::Inline(inline) => match inline.as_integer() {
                Some(integer) => write!(out, "{integer}"),
                None => write!(out, "{:?}", f32::from_bits(inline.bits(Type::F32) as u32)),
            },
            Operand::Literal(bits) => write!(out, "{bits:#x}"),
            Operand::Undefined => out.write_str("undefined"),
            Operand::Off => out.write_str("off"),
        })
    }

    fn write_list(&self, out: &mut Formatter<'_>, operands: &[Operand]) -> fmt::Result {
        for (index, &operand) in operands.iter().enumerate() {
            let separator = if index == 0 { " " } else { ", " };
            write!(out, "{separator}{}", self.show(operand))?;
        }
        Ok(())
    }

    fn write_instruction(&self, out: &mut Formatter<'_>, instruction: &Instruction) -> fmt::Result {
        out.write_str("   ")?;
        self.write_list(out, self.definitions(instruction))?;
        if instruction.definition_count != 0 {
            out.write_str(" =")?;
        }
        let name = match instruction.op {
            Op::Hardware(opcode) => opcode.name(),
            Op::Phi => "phi",
            Op::Collect => "collect",
            Op::Split => "split",
            Op::ConstantData => "constant_data",
            Op::Enter => "enter",
            Op::Leave => "leave",
        };
        write!(out, " {name}")?;
        self.write_list(out, self.uses(instruction))?;
        write_modifiers(out, instruction.modifiers)?;
        if let Some(tied) = instruction.tied {
            write!(out, " tied:{tied}")?;
        }
        writeln!(out)
    }

    fn write_terminator(&self, out: &mut Formatter<'_>, terminator: Terminator) -> fmt::Result {
        match terminator {
            Terminator::End => writeln!(out, "    end"),
            Terminator::Goto(target) => writeln!(out, "    goto {target}"),
            Terminator::Branch {
                condition,
                taken,
                otherwise,
            } => {
                match condition {
                    Condition::Scc => write!(out, "    if scc")?,
                    Condition::ExecZero => write!(out, "    if exec is zero")?,
                    Condition::AnyLane(mask) => write!(out, "    if any {}", self.show(mask))?,
                }
                writeln!(out, " goto {taken} else {otherwise}")
            }
            Terminator::Jump(address) => {
                writeln!(out, "    jump {}", self.show(address))?;
                self.handed_over.iter().try_for_each(|&(value, register)| {
                    writeln!(out, "        with {} in {register}", self.show(value))
                })
            }
        }
    }
}

/// Writes `name:value` for each field that is not zero.
fn write_fields(out: &mut Formatter<'_>, fields: &[(&str, i32)]) -> fmt::Result {
    let mut present = fields.iter().filter(|(_, value)| *value != 0);
    present.try_for_each(|(name, value)| write!(out, " {name}:{value}"))
}

fn write_modifiers(out: &mut Formatter<'_>, modifiers: Modifiers) -> fmt::Result {
    match modifiers {
        Modifiers::None | Modifiers::Dual(_) => Ok(()),
        Modifiers::Immediate(immediate) => write!(out, " {immediate:#x}"),
        Modifiers::Valu(valu) => write_valu(out, valu),
        Modifiers::Interpolate(input) => {
            write!(out, " attr{}.{}", input.attribute, input.channel)?;
            write_fields(out, &[("parameter", input.parameter.into())])
        }
        Modifiers::Memory(memory) => write_fields(
            out,
            &[
                ("offset", memory.offset),
                ("offen", memory.offen.into()),
                ("idxen", memory.idxen.into()),
                ("format", memory.format.into()),
                ("tfe", memory.tfe.into()),
                ("cache", memory.cache.bits().into()),
            ],
        ),
        Modifiers::Ds(ds) => write_fields(
            out,
            &[
                ("offset0", ds.offset0.into()),
                ("offset1", ds.offset1.into()),
            ],
        ),
        Modifiers::Image(image) => {
            write!(out, " {:?}", image.dim)?;
            write_fields(
                out,
                &[
                    ("dmask", image.dmask.into()),
                    ("a16", image.a16.into()),
                    ("d16", image.d16.into()),
                    ("tfe", image.tfe.into()),
                    ("cache", image.cache.bits().into()),
                ],
            )
        }
        Modifiers::Export(export) => {
            write!(out, " target:{}", export.target)?;
            write_fields(
                out,
                &[
                    ("compr", export.compressed.into()),
                    ("done", export.done.into()),
                ],
            )
        }
    }
}

fn write_valu(out: &mut Formatter<'_>, valu: Valu) -> fmt::Result {
    write_fields(
        out,
        &[
            ("neg", valu.neg.into()),
            ("abs", valu.abs.into()),
            ("op_sel", valu.opsel.into()),
            ("op_sel_hi", valu.opsel_hi.into()),
            ("clamp", valu.clamp.into()),
        ],
    )?;
    if valu.omod != Omod::None {
        write!(out, " omod:{:?}", valu.omod)?;
    }
    match valu.swizzle {
        Swizzle::None => Ok(()),
        Swizzle::Dpp16 { control, .. } => write!(out, " dpp:{control:#x}"),
        Swizzle::Dpp8 { lanes, .. } => write!(out, " dpp8:{lanes:x?}"),
        Swizzle::Sdwa(sdwa) => write!(out, " sdwa:{:?}", sdwa.operands.map(|(part, _)| part)),
    }
}
