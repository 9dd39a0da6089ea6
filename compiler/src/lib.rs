//! A SPIR-V compiler for AMD GPUs.
//!
//! [`prepare`] turns a pipeline's modules into linked IR, and says what they need of the driver.
//! [`finish`] takes the driver's answer and gives the binaries. [`passes`] has the order of both.

#![forbid(unsafe_code)]

pub mod abi;
pub mod allocate;
mod api;
pub mod build;
mod error;
pub mod finish;
pub mod ir;
pub mod link;
pub mod lower;
pub mod mir;
pub mod optimise;
pub mod passes;
pub mod select;
pub mod spirv;
mod timing;

pub use api::{Compiled, Listings, Options, Prepared, Shader, Skip, Source, Target};
pub use error::{Error, ErrorKind, Result};
pub use passes::{finish, prepare};
pub use timing::{Pass, Timings};
