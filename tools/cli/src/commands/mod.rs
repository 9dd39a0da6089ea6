//! One module for each command.

pub mod compile;
pub mod replay;
pub mod selftest;
