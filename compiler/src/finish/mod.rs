//! From allocated registers to bytes.

mod program;

pub use program::{Block, Program, Terminator};
