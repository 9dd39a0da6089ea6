//! Physical registers and constants.

use std::fmt;
use std::num::NonZeroU16;
use std::ops::Range;

use crate::{Generation, Type, WaveSize};

/// A run of physical registers.
///
/// All registers share one space of [`Register::SPACE`] indices, the same on every generation:
/// SGPRs from 0, then the special registers, and VGPRs from 256.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Register(NonZeroU16);

impl Register {
    pub const SPACE: usize = 512;
    pub const FIRST_VGPR: u16 = 256;
    const INDEX_BITS: u16 = 9;

    /// On GFX8 and GFX9, the base of the wave's scratch memory. Later these are numbered SGPRs.
    pub const FLAT_SCRATCH: Self = Self::new(102, 2);
    pub const VCC_LO: Self = Self::new(106, 1);
    pub const VCC_HI: Self = Self::new(107, 1);
    /// The first of the trap temporaries, some of which carry a wave's inputs on GFX12.
    pub const TTMP0: Self = Self::new(108, 1);
    pub const M0: Self = Self::new(124, 1);
    /// Reads as zero and discards what is written, from GFX10.
    pub const NULL: Self = Self::new(125, 1);
    pub const EXEC_LO: Self = Self::new(126, 1);
    pub const EXEC_HI: Self = Self::new(127, 1);
    /// Before GFX11: the next fragment wave to leave its ordered section.
    pub const EXITING_WAVE: Self = Self::new(239, 1);
    pub const SCC: Self = Self::new(253, 1);

    /// From an index in the common space. The size is at least one register.
    #[inline]
    pub const fn new(index: u16, dwords: u8) -> Self {
        let index = index % Self::SPACE as u16;
        match NonZeroU16::new(index | (dwords as u16) << Self::INDEX_BITS) {
            Some(packed) if dwords != 0 => Self(packed),
            _ => Self::new(index, 1),
        }
    }

    #[inline]
    pub const fn sgpr(number: u16, dwords: u8) -> Self {
        Self::new(number, dwords)
    }

    #[inline]
    pub const fn vgpr(number: u16, dwords: u8) -> Self {
        Self::new(Self::FIRST_VGPR + number, dwords)
    }

    #[inline]
    pub const fn vcc(wave: WaveSize) -> Self {
        Self::VCC_LO.resized(wave.mask_dwords())
    }

    #[inline]
    pub const fn exec(wave: WaveSize) -> Self {
        Self::EXEC_LO.resized(wave.mask_dwords())
    }

    /// The index of the first register in the common space.
    #[inline]
    pub const fn index(self) -> u16 {
        self.0.get() % Self::SPACE as u16
    }

    /// The number within its file: 3 for both `s3` and `v3`.
    #[inline]
    pub const fn number(self) -> u16 {
        self.index() % Self::FIRST_VGPR
    }

    #[inline]
    pub const fn dwords(self) -> u8 {
        (self.0.get() >> Self::INDEX_BITS) as u8
    }

    /// The indices covered, for tables of [`Register::SPACE`] entries.
    #[inline]
    pub fn indices(self) -> Range<usize> {
        let first = usize::from(self.index());
        first..(first + usize::from(self.dwords())).min(Self::SPACE)
    }

    #[inline]
    pub const fn is_vgpr(self) -> bool {
        self.index() >= Self::FIRST_VGPR
    }

    /// A numbered SGPR, not a special register.
    #[inline]
    pub const fn is_sgpr(self) -> bool {
        self.index() < Self::VCC_LO.index()
    }

    #[inline]
    pub const fn is_null(self) -> bool {
        self.index() == Self::NULL.index()
    }

    #[inline]
    pub const fn resized(self, dwords: u8) -> Self {
        Self::new(self.index(), dwords)
    }

    /// Some registers of the run.
    #[inline]
    pub const fn part(self, offset: u8, dwords: u8) -> Self {
        Self::new(self.index() + offset as u16, dwords)
    }

    #[inline]
    pub const fn overlaps(self, other: Self) -> bool {
        self.index() < other.index() + other.dwords() as u16
            && other.index() < self.index() + self.dwords() as u16
    }

    /// The multiple that the first of so many SGPRs must be.
    #[inline]
    pub const fn sgpr_alignment(dwords: u8) -> u16 {
        if dwords > 2 { 4 } else { dwords as u16 }
    }
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (prefix, first) = match (self.index(), self.dwords()) {
            (106, 2) => return f.write_str("vcc"),
            (106, _) => return f.write_str("vcc_lo"),
            (107, _) => return f.write_str("vcc_hi"),
            (124, _) => return f.write_str("m0"),
            (125, _) => return f.write_str("null"),
            (126, 2) => return f.write_str("exec"),
            (126, _) => return f.write_str("exec_lo"),
            (127, _) => return f.write_str("exec_hi"),
            (235, _) => return f.write_str("src_shared_base"),
            (236, _) => return f.write_str("src_shared_limit"),
            (237, _) => return f.write_str("src_private_base"),
            (238, _) => return f.write_str("src_private_limit"),
            (239, _) => return f.write_str("src_pops_exiting_wave_id"),
            (251, _) => return f.write_str("src_vccz"),
            (252, _) => return f.write_str("src_execz"),
            (253, _) => return f.write_str("src_scc"),
            (index @ 108..124, _) => ("ttmp", index - Self::TTMP0.index()),
            _ if self.is_vgpr() => ("v", self.number()),
            (index, _) => ("s", index),
        };
        match self.dwords() {
            1 => write!(f, "{prefix}{first}"),
            dwords => write!(f, "{prefix}[{first}:{}]", first + u16::from(dwords) - 1),
        }
    }
}

impl fmt::Debug for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A constant that costs no literal: an integer from -16 to 64, or one of nine floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inline(u8);

/// The inline floats, as text and in 16, 32 and 64 bits.
const FLOATS: [(&str, u16, u32, u64); 9] = [
    ("0.5", 0x3800, 0x3f00_0000, 0x3fe0 << 48),
    ("-0.5", 0xb800, 0xbf00_0000, 0xbfe0 << 48),
    ("1.0", 0x3c00, 0x3f80_0000, 0x3ff0 << 48),
    ("-1.0", 0xbc00, 0xbf80_0000, 0xbff0 << 48),
    ("2.0", 0x4000, 0x4000_0000, 0x4000 << 48),
    ("-2.0", 0xc000, 0xc000_0000, 0xc000 << 48),
    ("4.0", 0x4400, 0x4080_0000, 0x4010 << 48),
    ("-4.0", 0xc400, 0xc080_0000, 0xc010 << 48),
    ("0.15915494", 0x3118, 0x3e22_f983, 0x3fc4_5f30_6dc9_c882),
];

impl Inline {
    pub const ZERO: Self = Self(128);
    const LARGEST: u8 = 192;
    const SMALLEST: u8 = 208;
    const FIRST_FLOAT: u8 = 240;
    /// One over two pi, which GFX7 lacks.
    const INVERSE_TAU: Self = Self(248);

    #[inline]
    pub const fn integer(value: i64) -> Option<Self> {
        match value {
            0..=64 => Some(Self(Self::ZERO.0 + value as u8)),
            -16..0 => Some(Self(Self::LARGEST + -value as u8)),
            _ => None,
        }
    }

    /// The inline constant that an operand of this type reads as these bits. For a packed
    /// type they are the bits of the register, and `opsel_hi` decides what the high lane reads.
    #[inline]
    pub fn new(bits: u64, ty: Type, generation: Generation) -> Option<Self> {
        let signed = match ty {
            _ if ty.is_64_bit() => bits as i64,
            Type::B16 | Type::F16 => i64::from(bits as i16),
            _ => i64::from(bits as i32),
        };
        Self::integer(signed).or_else(|| {
            let index = FLOATS
                .iter()
                .position(|&(_, half, single, double)| match ty {
                    _ if ty.is_64_bit() => double == bits,
                    Type::F16 => half == bits as u16 && generation > Generation::Gfx7,
                    Type::F16x2 => u32::from(half) == bits as u32,
                    Type::B16 | Type::B16x2 | Type::Mask => false,
                    _ => single == bits as u32,
                })?;
            Some(Self(Self::FIRST_FLOAT + index as u8)).filter(|float| float.exists_on(generation))
        })
    }

    #[inline]
    pub(crate) fn exists_on(self, generation: Generation) -> bool {
        self != Self::INVERSE_TAU || generation > Generation::Gfx7
    }

    /// From the value of an instruction's source field.
    #[inline]
    pub const fn from_code(code: u16) -> Option<Self> {
        match code {
            128..=208 | 240..=248 => Some(Self(code as u8)),
            _ => None,
        }
    }

    #[inline]
    pub const fn code(self) -> u16 {
        self.0 as u16
    }

    /// Its value, unless it is a float.
    #[inline]
    pub const fn as_integer(self) -> Option<i32> {
        match self.0 {
            ..=Self::LARGEST => Some((self.0 - Self::ZERO.0) as i32),
            code if code <= Self::SMALLEST => Some(-((code - Self::LARGEST) as i32)),
            _ => None,
        }
    }

    /// What an operand of this type reads. Integers are sign-extended to 64 bits.
    #[inline]
    pub const fn bits(self, ty: Type) -> u64 {
        if let Some(integer) = self.as_integer() {
            return integer as u64;
        }
        let (_, half, single, double) = FLOATS[(self.0 - Self::FIRST_FLOAT) as usize];
        match ty {
            Type::F16 | Type::F16x2 => half as u64,
            Type::B64 | Type::I64 | Type::F64 => double,
            _ => single as u64,
        }
    }

    pub(crate) fn write(self, ty: Type, out: &mut impl fmt::Write) -> fmt::Result {
        match self.as_integer() {
            Some(integer) => write!(out, "{integer}"),
            None if self == Self::INVERSE_TAU && ty.is_64_bit() => {
                out.write_str("0.15915494309189532")
            }
            None => out.write_str(FLOATS[usize::from(self.0 - Self::FIRST_FLOAT)].0),
        }
    }
}

/// What an instruction reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// An optional operand that is left out.
    Off,
    Register(Register),
    Inline(Inline),
    Literal(u32),
}

impl Operand {
    pub const ZERO: Self = Self::Inline(Inline::ZERO);

    /// A 32-bit constant, inline if it is on every generation.
    #[inline]
    pub fn b32(bits: u32) -> Self {
        Inline::new(bits.into(), Type::B32, Generation::Gfx7)
            .map_or(Self::Literal(bits), Self::Inline)
    }

    /// The cheapest operand that this type reads as these bits, if there is one.
    /// Give a lane mask as `B32` or `B64`.
    #[inline]
    pub fn constant(bits: u64, ty: Type, generation: Generation) -> Option<Self> {
        if let Some(inline) = Inline::new(bits, ty, generation) {
            return Some(Self::Inline(inline));
        }
        let literal = match ty {
            Type::B16 | Type::F16 => u32::from(bits as u16),
            Type::F64 if bits as u32 == 0 => (bits >> 32) as u32,
            // Below 2^31 it does not matter how the hardware extends it.
            Type::B64 | Type::I64 if bits >> 31 == 0 => bits as u32,
            Type::F64 | Type::B64 | Type::I64 => return None,
            _ => bits as u32,
        };
        Some(Self::Literal(literal))
    }

    #[inline]
    pub const fn register(self) -> Option<Register> {
        match self {
            Self::Register(register) => Some(register),
            _ => None,
        }
    }

    #[inline]
    pub const fn is_vgpr(self) -> bool {
        matches!(self, Self::Register(register) if register.is_vgpr())
    }
}

impl From<Register> for Operand {
    #[inline]
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl From<Option<Register>> for Operand {
    #[inline]
    fn from(register: Option<Register>) -> Self {
        register.map_or(Self::Off, Self::Register)
    }
}

/// An operand in 16 bits. The value of a literal is kept by the instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Packed(u16);

impl Packed {
    pub const OFF: Self = Self(0);
    pub const LITERAL: Self = Self(255);

    #[inline]
    pub const fn new(operand: Operand) -> Self {
        match operand {
            Operand::Off => Self::OFF,
            Operand::Register(register) => Self(register.0.get()),
            Operand::Inline(inline) => Self(inline.code()),
            Operand::Literal(_) => Self::LITERAL,
        }
    }

    #[inline]
    pub fn register(self) -> Option<Register> {
        NonZeroU16::new(self.0)
            .filter(|packed| packed.get() >= Register::SPACE as u16)
            .map(Register)
    }

    #[inline]
    pub fn unpack(self, literal: u32) -> Operand {
        match self.register() {
            Some(register) => Operand::Register(register),
            None if self == Self::OFF => Operand::Off,
            None if self == Self::LITERAL => Operand::Literal(literal),
            None => Operand::Inline(Inline(self.0 as u8)),
        }
    }
}
