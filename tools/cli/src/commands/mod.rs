//! One module for each command.

pub mod compare;
pub mod compile;
pub mod replay;
pub mod run;
pub mod selftest;
