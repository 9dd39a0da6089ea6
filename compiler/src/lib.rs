//! A SPIR-V compiler for AMD GPUs.

pub mod abi;
pub mod mir;
