//! The walk from the entry point. Each file adds one subject's methods to [`Translator`].

mod amd;
mod constants;
mod dispatch;
mod flow;
mod image;
mod maths;
mod source_lines;
mod stage;
mod storage;
mod subgroup;
mod types;
mod values;

use super::error::Result;
use super::limits;
use super::module::Module;
use crate::Source;
use crate::abi::{BufferRobustness, Robustness};
use crate::build::Builder;
use crate::ir::Info;

/// About how many words of a module make one IR instruction.
const WORDS_PER_INSTRUCTION: usize = 4;
const INSTRUCTIONS_PER_VARIABLE: usize = 8;

pub struct Translator<'a> {
    module: &'a Module<'a>,
    source: &'a Source<'a>,
    notes: bool,
    index_trap: Option<u32>,
    b: Builder,
    values: values::Values,
    types: types::Types,
    flow: flow::control::Flow,
    locals: storage::locals::Locals,
    interface: stage::interface::Interface,
    resources: storage::resources::Resources,
    floats: maths::arithmetic::FloatDefaults,
    /// How deep types and constants are being resolved.
    depth: usize,
    /// Steps taken so far, which bound the time and memory that any input can cost.
    work: usize,
}

impl<'a> Translator<'a> {
    pub fn new(
        module: &'a Module<'a>,
        source: &'a Source<'a>,
        robustness: Robustness,
        options: &crate::Options,
    ) -> Self {
        let notes = options.listings;
        let info = Info {
            stage: source.stage,
            is_annotated: notes,
            checks_exact_bounds: robustness.storage_buffers == BufferRobustness::Robust2,
            zeroes_undefined: options.index_trap.is_some(),
            ..Info::default()
        };
        let expected = module.word_count() / WORDS_PER_INSTRUCTION;
        Self {
            module,
            source,
            notes,
            index_trap: options.index_trap,
            b: Builder::new(info, expected),
            values: values::Values::new(module.bound(), expected),
            types: Default::default(),
            flow: Default::default(),
            locals: storage::locals::Locals::with_capacity(expected / INSTRUCTIONS_PER_VARIABLE),
            interface: Default::default(),
            resources: Default::default(),
            floats: Default::default(),
            depth: 0,
            work: 0,
        }
    }

    #[inline]
    fn spend(&mut self, steps: usize) -> Result<()> {
        self.work += steps;
        limits::WORK.check(self.work + self.b.function.value_count())
    }

    fn info(&mut self) -> &mut Info {
        &mut self.b.function.info
    }

    /// Runs one level of the recursion that resolves types and constants.
    fn nested<T>(&mut self, resolve: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        limits::DEFINITION_DEPTH.check(self.depth)?;
        let resolved = resolve(self);
        self.depth -= 1;
        resolved
    }
}
