//! AMD GPU chips and instructions: one table for all generations, and the encoder, decoder and
//! printer that read it.

#![forbid(unsafe_code)]

mod chip;
mod instruction;
mod modifiers;
mod opcode;
mod operand;
mod table;
mod wait;

pub use chip::{Chip, Features, Generation, UnknownChip, Usage, WaveSize};
pub use instruction::Instruction;
pub use modifiers::{
    Cache, Dim, Ds, Export, Image, Interpolate, Memory, Modifiers, Omod, Sdwa, Select, Swizzle,
    Valu,
};
pub use opcode::{Flags, Format, Rate, Type};
pub use operand::{Inline, Operand, Register};
pub use table::Opcode;
pub use wait::{Delay, DelayAlu, Depctr, Waitcnt};
