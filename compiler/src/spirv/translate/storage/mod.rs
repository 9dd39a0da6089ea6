//! Pointers, and each kind of place that they can point to.

pub mod aliasing;
pub mod atomic;
pub mod layout;
pub mod locals;
pub mod memory;
pub mod pointer;
pub mod resources;
pub mod untyped;
