//! A module's words, with an index that finds any definition, decoration or block by its id.
//!
//! Indexing is the only step that reads every instruction. It decodes no type or constant: those
//! are resolved when code that is reached uses them.

mod annotations;
mod index;
mod instruction;
mod usage;

use std::borrow::Cow;
use std::ops::Range;

use spirv::{ExecutionModel, Op};

pub use instruction::{Id, Instruction};
pub use usage::Usage;
use usage::Write;

use super::error::{Result, invalid, unsupported};
use super::limits;
use crate::abi::Stage;

const HEADER_WORDS: usize = 5;
/// A guess at how many words there are to each decoration, variable and store.
const WORDS_PER_RECORD: usize = 24;
const NEWEST_VERSION: u32 = 0x0001_06ff;

bitflags::bitflags! {
    /// What hot paths ask about an id, so that they need not walk its decorations.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Marks: u16 {
        const NON_UNIFORM = 1 << 0;
        const NO_CONTRACTION = 1 << 1;
        const FAST_MATH_MODE = 1 << 2;
        const NO_UNSIGNED_WRAP = 1 << 3;
        const CONSTANT = 1 << 4;
        /// A block that a merge instruction names.
        const MERGE = 1 << 5;
        const LOOP_HEADER = 1 << 6;
        const HAS_PHIS = 1 << 7;
        /// A block that a branch reaches, as opposed to a switch.
        const BRANCHED_TO = 1 << 8;
        /// While indexing: a block that may not dominate the current one.
        const BYPASSED = 1 << 9;
        /// A function with a branch to an earlier block that is no loop header.
        const UNORDERED = 1 << 10;
        /// A variable outside all functions.
        const GLOBAL = 1 << 11;
        const BLOCK = 1 << 12;
    }
}

#[derive(Clone, Copy, Default)]
struct Entry {
    /// The defining instruction, for all but the ordinary results inside functions.
    definition: u32,
    /// The head of the id's list of annotations, counted from 1.
    annotations: u32,
    /// Of a pointer: its variable's `Usage`, counted from 1.
    usage: u32,
    /// Of a function: its end. Of a block: the first branch to it, or for a loop header the last.
    link: u32,
    marks: Marks,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EntryPoint {
    pub name: String,
    pub model: ExecutionModel,
    pub(super) function: Id,
    /// The global variables that it lists.
    pub(super) interface: Vec<Id>,
}

impl EntryPoint {
    /// `None` for ray tracing and other stages that raddle lacks.
    pub fn stage(&self) -> Option<Stage> {
        Some(match self.model {
            ExecutionModel::Vertex => Stage::Vertex,
            ExecutionModel::TessellationControl => Stage::TessellationControl,
            ExecutionModel::TessellationEvaluation => Stage::TessellationEvaluation,
            ExecutionModel::Geometry => Stage::Geometry,
            ExecutionModel::TaskEXT => Stage::Task,
            ExecutionModel::MeshEXT => Stage::Mesh,
            ExecutionModel::Fragment => Stage::Fragment,
            ExecutionModel::GLCompute => Stage::Compute,
            _ => return None,
        })
    }
}

#[derive(Default)]
pub struct Module<'a> {
    words: &'a [u32],
    entries: Vec<Entry>,
    annotations: Vec<annotations::Link>,
    usages: Vec<Usage>,
    /// In the order of the module.
    writes: Vec<Write>,
    pub capabilities: Vec<u32>,
    pub has_untyped_pointers: bool,
    pub entry_points: Vec<EntryPoint>,
    pub execution_modes: Vec<Instruction<'a>>,
    pub variables: Vec<Id>,
    /// The constants that are decorated as the workgroup size.
    pub workgroup_size: Vec<Id>,
}

/// A module's words in the host's byte order.
pub fn native_order(words: &[u32]) -> Cow<'_, [u32]> {
    if words.first() == Some(&spirv::MAGIC_NUMBER.swap_bytes()) {
        words.iter().map(|word| word.swap_bytes()).collect()
    } else {
        Cow::Borrowed(words)
    }
}

impl<'a> Module<'a> {
    pub fn read(words: &'a [u32]) -> Result<Self> {
        limits::MODULE_BYTES.check(size_of_val(words))?;
        let [spirv::MAGIC_NUMBER, ..] = words else {
            return invalid!("it does not start with SPIR-V's magic number");
        };
        let Some(&[_, version, _, bound, _]) = words.first_chunk::<HEADER_WORDS>() else {
            return invalid!("the header is cut short");
        };
        if version > NEWEST_VERSION {
            return unsupported!("SPIR-V {}.{}", version >> 16, (version >> 8) & 0xff);
        }
        limits::IDS.check(bound as usize)?;
        index::build(Module {
            words,
            entries: vec![Entry::default(); bound as usize],
            annotations: Vec::with_capacity(words.len() / WORDS_PER_RECORD),
            usages: Vec::with_capacity(words.len() / WORDS_PER_RECORD),
            writes: Vec::with_capacity(words.len() / WORDS_PER_RECORD),
            ..Module::default()
        })
    }

    pub fn word_count(&self) -> usize {
        self.words.len()
    }

    /// Whether entry points list every global variable that they use, as from SPIR-V 1.4 on.
    pub fn lists_all_variables(&self) -> bool {
        self.words[1] >= 0x0001_0400
    }

    /// One more than the highest id.
    pub fn bound(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn instruction(&self, at: u32) -> Result<Instruction<'a>> {
        match Instruction::read(self.words, at) {
            Some(instruction) => Ok(instruction),
            None => invalid!("the instruction at word {at} is empty or cut short"),
        }
    }

    #[inline]
    fn entry(&self, id: Id) -> Entry {
        self.entries.get(id as usize).copied().unwrap_or_default()
    }

    #[inline]
    pub fn marks(&self, id: Id) -> Marks {
        self.entry(id).marks
    }

    /// Where a block or function starts.
    #[inline]
    pub fn position(&self, id: Id) -> u32 {
        self.entry(id).definition
    }

    /// Where the instructions of one of `function`'s blocks start.
    #[inline]
    pub fn block(&self, id: Id, function: Id) -> Result<u32> {
        const LABEL_WORDS: u32 = 2;
        let entry = self.entry(id);
        if !entry.marks.contains(Marks::BLOCK) || !self.extent(function).contains(&entry.definition)
        {
            return invalid!("%{id} is not a block of this function");
        }
        Ok(entry.definition + LABEL_WORDS)
    }

    /// The instruction that defines something global, a function, a block or a local pointer.
    #[inline]
    pub fn definition(&self, id: Id) -> Result<Instruction<'a>> {
        match self.position(id) {
            0 => invalid!("%{id} is not defined"),
            at => self.instruction(at),
        }
    }

    /// Like [`Self::definition`], for an id that only `op` may define.
    #[inline]
    pub fn expect(&self, id: Id, op: Op) -> Result<Instruction<'a>> {
        let definition = self.definition(id)?;
        if definition.op != Some(op) {
            return invalid!("%{id} is not an Op{op:?}");
        }
        Ok(definition)
    }

    /// The words of a function, or of an ordered function's loop up to its back edge.
    pub fn extent(&self, id: Id) -> Range<u32> {
        self.position(id)..self.entry(id).link
    }

    /// How the Function, Private or Output variable or parameter behind a pointer is used.
    pub fn usage(&self, pointer: Id) -> Option<&Usage> {
        let index = self.entry(pointer).usage.checked_sub(1)?;
        self.usages.get(index as usize)
    }

    pub fn opcode(&self, instruction: Instruction) -> u16 {
        self.words[instruction.at as usize] as u16
    }

    /// All that may change a Function, Private or Output variable within some words.
    pub fn writes(&self, words: Range<u32>) -> &[Write] {
        let first = self.writes.partition_point(|write| write.at < words.start);
        let later = &self.writes[first..];
        &later[..later.partition_point(|write| write.at < words.end)]
    }
}
