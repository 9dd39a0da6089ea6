//! AMD GPU chips and instructions: one table for all generations, and the encoder, decoder and
//! printer that read it.

#![forbid(unsafe_code)]

mod chip;
mod decode;
mod encode;
mod instruction;
mod layout;
mod modifiers;
mod opcode;
mod operand;
mod print;
mod properties;
mod shape;
mod statistics;
mod table;
mod wait;

pub use chip::{Chip, Features, Generation, UnknownChip, Usage, WaveSize};
pub use decode::DecodeError;
pub use encode::{EncodeError, Illegal};
pub use instruction::Instruction;
pub use modifiers::{
    Cache, Dim, Ds, Export, Image, Interpolate, Memory, Modifiers, Omod, Sdwa, Select, Swizzle,
    Valu,
};
pub use opcode::{Flags, Format, Rate, Type};
pub use operand::{Inline, Operand, Register};
pub use statistics::Statistics;
pub use table::Opcode;
pub use wait::{Delay, DelayAlu, Depctr, Waitcnt};

/// The instruction set of a chip at a wave size: it encodes, decodes, prints and measures code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Isa {
    pub chip: Chip,
    pub wave: WaveSize,
}

impl Isa {
    pub const fn new(chip: Chip, wave: WaveSize) -> Self {
        Self { chip, wave }
    }

    #[inline]
    pub fn generation(self) -> Generation {
        self.chip.generation()
    }

    /// The arguments with which llvm-mc assembles what this prints.
    pub fn llvm_arguments(self) -> [String; 3] {
        let halves = if self.generation() >= Generation::Gfx11 {
            ",+real-true16"
        } else {
            ""
        };
        [
            "-triple=amdgcn-mesa-mesa3d".into(),
            format!("-mcpu={}", self.chip.gfx_name()),
            format!("-mattr=+wavefrontsize{}{halves}", self.wave.lanes()),
        ]
    }
}
