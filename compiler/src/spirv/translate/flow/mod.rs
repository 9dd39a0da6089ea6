//! Control flow and calls.

pub mod control;
pub mod loops;
pub mod switch;
