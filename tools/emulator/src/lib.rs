//! A strict interpreter and static checker for AMD shader code.
//!
//! Only the instruction table and the decoder are shared with the compiler. What an instruction
//! does, and which waits and hazards it needs, is written here from the ISA manuals, so that the
//! two cannot be wrong together by construction.
//!
//! To run code: describe it in a [`Shader`], get each [`Wave`] of a workgroup from
//! [`Emulator::wave`], set the registers that the hardware would, and call [`Emulator::run`].
#![forbid(unsafe_code)]

mod access;
mod bits;
pub mod check;
mod code;
mod control;
mod emulator;
mod fault;
mod float;
mod image;
mod memory;
mod program;
mod registers;
mod scalar;
pub mod texel;
mod vector;
mod waits;
mod wave;

pub use access::gds::Gds;
pub use emulator::{Emulator, Peculiarities};
pub use fault::{Fault, FaultKind};
pub use memory::{FlatMemory, Memory};
pub use program::Coverage;
pub use wave::{Export, Message, Ordering, Parameters, Shader, Wave};

use raddle_isa::Chip;

/// The instruction sets that can be executed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    Gfx7,
    Gfx8,
    Gfx9,
    Gfx10,
    Gfx10_3,
    Gfx11,
    Gfx11_5,
    Gfx12,
}

impl Generation {
    /// `None` for a generation that is not emulated.
    pub fn of(chip: Chip) -> Option<Self> {
        let all = [
            Self::Gfx7,
            Self::Gfx8,
            Self::Gfx9,
            Self::Gfx10,
            Self::Gfx10_3,
            Self::Gfx11,
            Self::Gfx11_5,
            Self::Gfx12,
        ];
        all.into_iter().find(|own| own.isa() == chip.generation())
    }

    /// A chip that has all of the generation's instructions.
    pub fn chip(self) -> Chip {
        match self {
            Self::Gfx7 => Chip::BONAIRE,
            Self::Gfx8 => Chip::POLARIS10,
            Self::Gfx9 => Chip::VEGA20,
            Self::Gfx10 => Chip::NAVI14,
            Self::Gfx10_3 => Chip::NAVI21,
            Self::Gfx11 => Chip::NAVI31,
            Self::Gfx11_5 => Chip::STRIX1,
            Self::Gfx12 => Chip::GFX1201,
        }
    }

    fn isa(self) -> raddle_isa::Generation {
        self.chip().generation()
    }
}
