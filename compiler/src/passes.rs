//! The order of the passes.

use crate::abi::{Abi, PipelineState};
use crate::{Compiled, Error, Prepared, Result, Source, Target};

/// Translates, optimises and links the stages of one pipeline or library.
pub fn prepare(_sources: &[Source], _state: &PipelineState, _target: &Target) -> Result<Prepared> {
    Err(Error::unsupported("translation"))
}

/// Makes machine code for the driver's ABI.
pub fn finish(_prepared: Prepared, _abi: &Abi) -> Result<Compiled> {
    Err(Error::unsupported("code generation"))
}
