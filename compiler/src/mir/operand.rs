//! Temporaries, their classes, and what else an instruction can name.

use raddle_isa::{Inline, Register};

/// An SSA value: an index into [`super::Program::temps`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Temp(pub u32);

impl Temp {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    Sgpr,
    Vgpr,
    /// VGPRs whose inactive lanes matter.
    WholeWave,
}

/// The registers that a temporary needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Class {
    pub bank: Bank,
    pub dwords: u8,
}

impl Class {
    pub const fn sgpr(dwords: u8) -> Self {
        Self {
            bank: Bank::Sgpr,
            dwords,
        }
    }

    pub const fn vgpr(dwords: u8) -> Self {
        Self {
            bank: Bank::Vgpr,
            dwords,
        }
    }

    pub const fn whole_wave(dwords: u8) -> Self {
        Self {
            bank: Bank::WholeWave,
            dwords,
        }
    }
}

/// Some or all registers of a temporary. An SGPR slice is aligned as a tuple of its size is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slice {
    pub temp: Temp,
    pub first: u8,
    /// Repeats the temporary's bank, and has the slice's own size.
    pub class: Class,
}

/// A use or a definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Temp(Slice),
    /// Exec, M0 or the null register.
    Fixed(Register),
    /// Among several uses of a `Collect`, a constant is one dword. As the only one, or in a phi,
    /// it fills the definition; only inline integers fill a pair, and are sign-extended.
    Inline(Inline),
    Literal(u32),
    /// Any bits will do. Only in a phi, in a `Collect` (sized as a constant is), or tied.
    Undefined,
    /// An optional operand that is left out.
    Off,
}

impl Operand {
    pub const ZERO: Self = Self::Inline(Inline::ZERO);

    /// All of a temporary.
    #[inline]
    pub const fn whole(temp: Temp, class: Class) -> Self {
        Self::Temp(Slice {
            temp,
            first: 0,
            class,
        })
    }

    /// A 32-bit constant.
    #[inline]
    pub fn b32(bits: u32) -> Self {
        raddle_isa::Operand::b32(bits).into()
    }

    #[inline]
    pub const fn temp(self) -> Option<Temp> {
        match self {
            Self::Temp(slice) => Some(slice.temp),
            _ => None,
        }
    }

    /// The bank and size of a temporary or slice.
    #[inline]
    pub const fn class(self) -> Option<Class> {
        match self {
            Self::Temp(slice) => Some(slice.class),
            _ => None,
        }
    }

    /// Whether it is in VGPRs of either kind.
    #[inline]
    pub const fn is_vector(self) -> bool {
        matches!(self, Self::Temp(slice) if !matches!(slice.class.bank, Bank::Sgpr))
    }

    #[inline]
    pub const fn is_constant(self) -> bool {
        matches!(self, Self::Inline(_) | Self::Literal(_))
    }

    /// Its size among the uses of a `Collect`.
    #[inline]
    pub const fn dwords(self) -> u8 {
        match self {
            Self::Temp(slice) => slice.class.dwords,
            Self::Fixed(register) => register.dwords(),
            _ => 1,
        }
    }

    /// Some of the registers of a temporary or a fixed register. Anything else stays as it is.
    #[inline]
    pub const fn part(self, first: u8, dwords: u8) -> Self {
        match self {
            Self::Temp(slice) => Self::Temp(Slice {
                temp: slice.temp,
                first: slice.first + first,
                class: Class {
                    bank: slice.class.bank,
                    dwords,
                },
            }),
            Self::Fixed(register) => Self::Fixed(register.part(first, dwords)),
            other => other,
        }
    }
}

impl From<raddle_isa::Operand> for Operand {
    #[inline]
    fn from(operand: raddle_isa::Operand) -> Self {
        match operand {
            raddle_isa::Operand::Off => Self::Off,
            raddle_isa::Operand::Register(register) => Self::Fixed(register),
            raddle_isa::Operand::Inline(inline) => Self::Inline(inline),
            raddle_isa::Operand::Literal(bits) => Self::Literal(bits),
        }
    }
}

const _: () = assert!(size_of::<Operand>() == 8);
