//! One module for each command.

pub mod bisect;
pub mod compare;
pub mod compile;
pub mod replay;
pub mod run;
pub mod selftest;
