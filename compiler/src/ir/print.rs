//! The text form of a function, as in the `.ir` dump.

use std::fmt::{self, Display, Formatter};

use super::{Flags, Function, Note, Op, Type, Value};

/// Deeper code is indented no further, so that the text grows only with the code.
const DEEPEST_INDENT: usize = 40;

impl Display for Function {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.print_header(out)?;
        let mut depth = 1;
        let mut last_note = Note::NONE;
        for value in self.values() {
            let instruction = &self[value];
            if instruction.op.floats() {
                continue;
            }
            if matches!(instruction.op, Op::Else { .. } | Op::End { .. }) {
                depth -= 1;
            }
            write!(out, "{:1$}", "", 2 * DEEPEST_INDENT.min(depth))?;
            self.print_instruction(out, value)?;
            if instruction.note != last_note
                && let Some(text) = self.info.describe(instruction.note)
            {
                write!(out, "  ; {text}")?;
                last_note = instruction.note;
            }
            writeln!(out)?;
            if let Op::If { .. } | Op::Else { .. } | Op::Block { .. } | Op::Loop { .. } =
                instruction.op
            {
                depth += 1;
            }
        }
        writeln!(out, "}}")
    }
}

impl Function {
    fn print_header(&self, out: &mut Formatter<'_>) -> fmt::Result {
        for (index, array) in self.info.arrays.iter().enumerate() {
            writeln!(out, "array{index}: [{:?}; {}]", array.element, array.length)?;
        }
        writeln!(out, "{} {{", self.info.stage.name())
    }

    fn print_instruction(&self, out: &mut Formatter<'_>, value: Value) -> fmt::Result {
        let instruction = &self[value];
        if instruction.ty != Type::VOID {
            write!(out, "{value:?}: {:?} = ", instruction.ty)?;
        }
        match instruction.op {
            Op::If { .. } => {
                write!(out, "L{}: if ", value.0)?;
                self.print_argument(out, self.argument(value, 0))?;
                return out.write_str(" {");
            }
            Op::Else { .. } => return out.write_str("} else {"),
            Op::End { .. } => return out.write_str("}"),
            Op::Block { .. } => return write!(out, "L{}: block {{", value.0),
            Op::Loop { .. } => return write!(out, "L{}: loop {{", value.0),
            Op::Exit { label, edge } => return write!(out, "exit L{} #{edge}", label.0),
            Op::Repeat { .. } => return out.write_str("repeat"),
            Op::Alu(op) => write!(out, "{op:?}")?,
            Op::Subgroup(op) => write!(out, "{op:?}")?,
            Op::Vulkan(op) => write!(out, "{op:?}")?,
            Op::Hardware(op) => write!(out, "{op:?}")?,
            Op::Load(access) => write!(out, "Load.{access}")?,
            Op::Store(access) => write!(out, "Store.{access}")?,
            Op::Atomic(access, op) => write!(out, "Atomic{op:?}.{access}")?,
            op => write!(out, "{op:?}")?,
        }
        for (name, _) in Flags::iter_names(&instruction.flags) {
            write!(out, ".{}", name.to_lowercase())?;
        }
        for (position, &argument) in self.arguments(value).iter().enumerate() {
            out.write_str(if position == 0 { " " } else { ", " })?;
            self.print_argument(out, argument)?;
        }
        Ok(())
    }

    fn print_argument(&self, out: &mut Formatter<'_>, value: Value) -> fmt::Result {
        let instruction = &self[value];
        match instruction.constant() {
            Some(bits) if instruction.ty == Type::BOOL => write!(out, "{}", bits != 0),
            Some(bits @ 0..1024) => write!(out, "{bits}"),
            Some(bits) => write!(out, "{bits:#x}"),
            None if instruction.op == Op::Undef => out.write_str("undef"),
            None => write!(out, "{value:?}"),
        }
    }
}

impl Display for super::Access {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}", self.space)?;
        for (name, _) in self.coherence.iter_names() {
            write!(out, ".{}", name.to_lowercase())?;
        }
        write!(out, "[+{}]", self.offset)
    }
}
