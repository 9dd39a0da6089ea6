//! The entry point, and what passes between it and the pipeline.

pub mod built_ins;
pub mod describe;
pub mod entry;
pub mod interface;
