//! One module for each command.

pub mod bisect;
pub mod compare;
pub mod compile;
pub mod corpus;
pub mod diff;
pub mod doctor;
pub mod install;
#[cfg(feature = "manuals")]
pub mod manuals;
pub mod replay;
pub mod report;
pub mod run;
pub mod selftest;
