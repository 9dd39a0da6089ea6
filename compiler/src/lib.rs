//! A SPIR-V compiler for AMD GPUs.
