//! Code that is ready to run: each instruction bound, once, to a closure that executes it.

use raddle_isa::{Format, Instruction, WaveSize};

use crate::code::Code;
use crate::control::{self, Control};
use crate::fault::Trap;
use crate::memory::Tracked;
use crate::vector::Workspace;
use crate::waits::Counting;
use crate::{
    FaultKind, Gds, Generation, Memory, Peculiarities, Wave, access, image, scalar, vector,
};

/// All that an instruction can touch.
pub struct Context<'a> {
    pub generation: Generation,
    pub peculiarities: &'a Peculiarities,
    pub wave: &'a mut Wave,
    pub lds: &'a mut Tracked,
    pub gds: &'a mut Gds,
    pub memory: &'a mut dyn Memory,
    pub workspace: &'a mut Workspace,
}

pub type Executor = Box<dyn Fn(&mut Context) -> Result<(), Trap> + Send + Sync>;

/// An executor, or why the instruction has none.
pub type Binding = Result<Executor, FaultKind>;

pub fn executor(
    function: impl Fn(&mut Context) -> Result<(), Trap> + Send + Sync + 'static,
) -> Binding {
    Ok(Box::new(function))
}

pub fn unsupported(what: impl Into<String>) -> FaultKind {
    FaultKind::Unsupported(what.into())
}

pub enum Action {
    Execute(Executor),
    Control(Control),
    /// Faults if it is reached. Data after the code may decode as anything.
    Refuse(FaultKind),
}

pub struct Step {
    pub action: Action,
    pub counting: Counting,
    /// Whether it has run with any lane active.
    pub reached: bool,
}

/// How much of a shader has run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    pub code_bytes: usize,
    pub executed_instructions: u64,
    /// For each basic block, whether it has run with any lane active.
    pub blocks: Vec<bool>,
}

pub struct Program {
    pub code: Code,
    pub steps: Vec<Step>,
    /// What it was decoded from, with the word that ended it.
    pub bytes: Vec<u8>,
    /// Whether memory is known to hold those bytes still.
    pub current: bool,
    pub executed: u64,
    /// See [`Code::sgprs`].
    pub sgprs: u32,
}

impl Program {
    pub fn new(bytes: &[u8], generation: Generation, wave: WaveSize) -> Self {
        let code = Code::decode(bytes, generation, wave);
        let steps = code.instructions.iter().map(|located| {
            let action = match control::classify(located, &code) {
                Some(control) => Action::Control(control),
                None => bind(&located.instruction, generation, wave)
                    .map_or_else(Action::Refuse, Action::Execute),
            };
            Step {
                action,
                counting: Counting::of(&located.instruction, generation),
                reached: false,
            }
        });
        Self {
            steps: steps.collect(),
            bytes: bytes[..bytes.len().min(code.bytes() + 4)].to_vec(),
            sgprs: code.sgprs(),
            code,
            current: true,
            executed: 0,
        }
    }

    pub fn take_coverage(&mut self) -> Coverage {
        let mut blocks = Vec::new();
        for (starts, step) in self.code.block_starts().into_iter().zip(&mut self.steps) {
            let reached = std::mem::take(&mut step.reached);
            match blocks.last_mut() {
                Some(last) if !starts => *last |= reached,
                _ => blocks.push(reached),
            }
        }
        Coverage {
            code_bytes: self.code.bytes(),
            executed_instructions: std::mem::take(&mut self.executed),
            blocks,
        }
    }
}

pub fn bind(instruction: &Instruction, generation: Generation, wave: WaveSize) -> Binding {
    // The apertures, and the flags that mirror VCC and EXEC.
    if let Some(register) = instruction.operand_registers().find(|register| {
        (128..253).contains(&register.index()) && *register != raddle_isa::Register::EXITING_WAVE
    }) {
        return Err(unsupported(register.to_string()));
    }
    let (name, format) = (instruction.opcode.name(), instruction.opcode.format());
    if generation == Generation::Gfx8
        && (name.contains("_d16_") || instruction.modifiers.image().d16)
    {
        return Err(unsupported("GFX8's unpacked d16"));
    }
    match format {
        _ if name.starts_with("v_s_")
            || format.is_salu() && (name.contains("_f16") || name.contains("_f32")) =>
        {
            vector::bind_uniform(instruction, generation, wave)
        }
        Format::Sop1 | Format::Sop2 | Format::Sopk | Format::Sopc | Format::Sopp => {
            scalar::bind(instruction)
        }
        Format::Valu | Format::Vop3p | Format::Vintrp | Format::Vinterp => {
            vector::bind(instruction, generation, wave)
        }
        Format::Ldsdir => vector::bind_parameter_load(instruction),
        Format::Exp => vector::bind_export(instruction),
        Format::Smem => access::bind_scalar(instruction),
        Format::Ds => access::bind_lds(instruction),
        Format::Mubuf | Format::Mtbuf => access::bind_buffer(instruction),
        Format::Global | Format::Flat => access::bind_global(instruction),
        Format::Scratch => access::bind_scratch(instruction),
        Format::Mimg => image::bind(instruction, generation),
    }
}
