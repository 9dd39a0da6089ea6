//! What a lone module expects of the pipeline around it.

use super::module::{self, EntryPoint, Module};
use super::translate::Translator;
use crate::Result;
use crate::Source;
use crate::abi::DescriptorKind;
use crate::ir::vulkan::Numeric;

/// Everything that the module declares, whether or not this entry point uses it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inspection {
    /// Sorted by set and binding. Of variables that share a binding, there is one entry.
    pub descriptors: Vec<DescriptorUse>,
    pub push_constant_bytes: u32,
    /// The entry point's own, sorted by location, without built-ins.
    pub inputs: Vec<Varying>,
    pub outputs: Vec<Varying>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DescriptorUse {
    pub set: u32,
    pub binding: u32,
    pub kind: DescriptorKind,
    /// `None` for an array whose length the module leaves open.
    pub count: Option<u32>,
    pub name: Option<String>,
}

/// One location of a stage's inputs or outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Varying {
    pub location: u8,
    /// Bits in XYZW order. A 64-bit value takes two.
    pub components: u8,
    pub numeric: Numeric,
    pub bits: u8,
}

pub fn entry_points(words: &[u32]) -> Result<Vec<EntryPoint>> {
    Ok(Module::read(&module::native_order(words))?.entry_points)
}

pub fn inspect(source: &Source) -> Result<Inspection> {
    let words = module::native_order(source.spirv);
    let options = crate::Options {
        listings: true,
        ..Default::default()
    };
    Translator::new(&Module::read(&words)?, source, Default::default(), &options).inspect()
}
