//! SPIR-V as text.

use std::path::Path;

use raddle_capture::describe::Module;
use rspirv::binary::{Consumer, Disassemble, ParseAction, parse_words};
use rspirv::dr::{Instruction, Loader, ModuleHeader};
use rspirv::spirv::Op;

/// Keeps the declarations as they come, since `rspirv`'s loader refuses those that it has no
/// section for, such as `OpExecutionModeId` and debug information.
#[derive(Default)]
struct Reader {
    loader: Loader,
    declarations: Vec<Instruction>,
    in_function: bool,
}

impl Consumer for Reader {
    fn initialize(&mut self) -> ParseAction {
        self.loader.initialize()
    }

    fn finalize(&mut self) -> ParseAction {
        self.loader.finalize()
    }

    fn consume_header(&mut self, header: ModuleHeader) -> ParseAction {
        self.loader.consume_header(header)
    }

    fn consume_instruction(&mut self, instruction: Instruction) -> ParseAction {
        match instruction.class.opcode {
            Op::Function => self.in_function = true,
            Op::FunctionEnd => self.in_function = false,
            Op::Capability | Op::Extension | Op::ExtInstImport => {}
            _ if self.in_function => {}
            _ => {
                self.declarations.push(instruction);
                return ParseAction::Continue;
            }
        }
        self.loader.consume_instruction(instruction)
    }
}

fn disassemble(words: &[u32]) -> Result<String, String> {
    let mut reader = Reader::default();
    parse_words(words, &mut reader).map_err(|error| error.to_string())?;
    let mut module = reader.loader.module();
    module.types_global_values = reader.declarations;
    Ok(module.disassemble())
}

/// `None` if there is no such module.
pub fn text(path: &Path) -> Option<String> {
    let module = Module::read_file(path).ok()?;
    let text = raddle_pipeline::guarded(|| disassemble(&module.words));
    let text = text.unwrap_or_else(|failure| Err(failure.to_string()));
    Some(text.unwrap_or_else(|cause| format!("; Cannot be shown: {cause}")))
}
