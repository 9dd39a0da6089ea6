//! A strict interpreter and static checker for AMD shader code.
//!
//! Only the instruction table and the decoder are shared with the compiler. What an instruction
//! does, and which waits and hazards it needs, is written here from the ISA manuals, so that the
//! two cannot be wrong together by construction.
//!
//! To run code: describe it in a [`Shader`], get each [`Wave`] of a workgroup from
//! [`Emulator::wave`], set the registers that the hardware would, and call [`Emulator::run`].
#![forbid(unsafe_code)]

mod emulator;
mod fault;
mod memory;
pub mod texel;
mod wave;

pub use emulator::{Coverage, Emulator};
pub use fault::{Fault, FaultKind};
pub use memory::{FlatMemory, Memory};
pub use wave::{Export, Message, Parameters, Shader, Wave};

/// The instruction sets that can be executed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    Gfx10_3,
    Gfx11,
}
