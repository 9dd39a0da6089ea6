//! Source lines for listings. Debug information changes no code, so what is faulty is dropped.

use spirv::{NonsemanticShaderDebuginfo100Op as DebugOp, Op};

use super::Translator;
use super::values::Meaning;
use crate::ir::{Note, NoteText};
use crate::spirv::error::Result;
use crate::spirv::module::Id;

impl Translator<'_> {
    /// `OpLine`, or with a `name` that is no string, the end of its reach.
    pub(super) fn source_line(&mut self, name: Id, line: u32) -> Result<()> {
        if !self.notes {
            return Ok(());
        }
        if let (Meaning::Unknown, Ok(string)) =
            (self.values.get(name), self.module.expect(name, Op::String))
        {
            let files = &mut self.b.function.info.source_files;
            self.values.set(name, Meaning::File(files.len() as u32))?;
            files.push(string.string(1));
        }
        self.b.note = match self.values.get(name) {
            Meaning::File(file) => self.info().add_note(NoteText::Line { file, line }),
            _ => Note::NONE,
        };
        Ok(())
    }

    /// An instruction of NonSemantic.Shader.DebugInfo.100.
    pub(super) fn debug_info(&mut self, number: u32, operands: &[Id]) -> Result<()> {
        match (DebugOp::from_u32(number), operands) {
            (Some(DebugOp::DebugLine), &[source, line, ..]) if self.notes => {
                let name = self
                    .module
                    .definition(source)
                    .map_or(0, |source| source.argument(2));
                // Read in place: making it a value would renumber the constants, and so the code.
                let line = self
                    .module
                    .definition(line)
                    .map_or(0, |line| line.argument(0));
                self.source_line(name, line)
            }
            (Some(DebugOp::DebugNoLine), _) => self.source_line(0, 0),
            _ => Ok(()),
        }
    }
}
