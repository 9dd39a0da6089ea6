//! End-to-end tests, the AmberScript runner and benchmarks.

pub mod rig;
