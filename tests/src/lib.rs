//! End-to-end tests, the AmberScript runner and benchmarks.

pub mod amber;
pub mod executed;
pub mod exercise;
pub mod generator;
pub mod picture;
pub mod rig;
pub mod suite;
