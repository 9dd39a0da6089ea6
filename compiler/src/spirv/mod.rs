//! SPIR-V to IR.
//!
//! [`module`] indexes the words in one pass. [`translate()`] then walks from the entry point and
//! hands each instruction that it reaches to the builder, so that dead functions, branches on
//! constants and unused types cost nothing more. [`inspect()`] describes a module's interface.

mod capabilities;
mod error;
mod inspect;
pub mod limits;
mod module;
mod translate;

pub use inspect::{DescriptorUse, Inspection, Varying, entry_points, inspect};
pub use module::EntryPoint;

use crate::abi::Robustness;
use crate::ir::Function;
use crate::{Options, Result, Source};

/// For listings, names and source lines are kept. They never change the code.
pub fn translate(source: &Source, robustness: Robustness, options: &Options) -> Result<Function> {
    let words = module::native_order(source.spirv);
    let module = module::Module::read(&words)?;
    capabilities::check(&module.capabilities)?;
    translate::Translator::new(&module, source, robustness, options).run()
}
