//! Facts about opcodes that follow from their rows, or hold for only a few.

use crate::Generation::{self, *};
use crate::Opcode::{self, *};
use crate::{Flags, Format, Type, WaveSize};

impl Opcode {
    /// Different SGPRs and literals that a vector instruction may read.
    #[inline]
    pub fn constant_bus_limit(self, generation: Generation) -> usize {
        match self {
            VLshlrevB64 | VLshrrevB64 | VAshrrevI64 => 1,
            _ => generation.constant_bus_limit(),
        }
    }

    /// Whether [`Valu::opsel`](crate::Valu::opsel) applies to a vector instruction.
    pub fn takes_opsel(self, generation: Generation) -> bool {
        let is_legacy = matches!(
            self,
            VMadLegacyF16 | VMadLegacyU16 | VMadLegacyI16 | VFmaLegacyF16 | VDivFixupLegacyF16
        );
        let has_halves = match generation {
            Gfx7 | Gfx8 => false,
            Gfx9 | Gfx10 | Gfx10_3 => !self.has_short_form(generation) && !is_legacy,
            _ => true,
        };
        has_halves && self.has(Flags::HALVES) && self.definitions() != [Type::Sgpr]
            || self.is_permlane16()
            || self.format() == Format::Vop3p
    }

    /// Whether a vector instruction can take its first operand from another lane.
    pub fn takes_dpp(self, generation: Generation) -> bool {
        let is_excluded = matches!(
            self,
            VMulLoU32
                | VMulHiU32
                | VMulHiI32
                | VPermlane64B32
                | VDivScaleF32
                | VDivFmasF32
                | VDivFixupF32
                | VFmaDx9ZeroF32
                | VFmacDx9ZeroF32
                | VMacLegacyF32
                | VPkFmacF16
        );
        let is_packed = self.format() == Format::Vop3p
            && !self.is_mixed_precision()
            && !matches!(self, VDot2F32F16 | VDot2F32Bf16);
        self.is_dword_sized()
            && generation >= Gfx8
            && (generation >= Gfx11
                || self.has_short_form(generation) && !self.is_vector_comparison())
            && !(is_excluded || is_packed || self.is_permlane16())
    }

    /// Whether a vector instruction can read and write parts of dwords by SDWA.
    pub fn takes_sdwa(self, generation: Generation) -> bool {
        (Gfx8..Gfx11).contains(&generation)
            && self.has_short_form(generation)
            && self.is_dword_sized()
            && !self.has(Flags::TIED | Flags::NO_VOP3)
    }

    /// Reads and writes at most a dword per lane, and has room for the dword of DPP or SDWA.
    fn is_dword_sized(self) -> bool {
        let fits =
            |&ty: &Type| ty == Type::Mask || ty != Type::Sgpr && ty.dwords(WaveSize::Wave64) == 1;
        self.operands().iter().chain(self.definitions()).all(fits)
            && !self.operands().is_empty()
            && self.fixed_literal().is_none()
            && !self.is_swap()
            && !self.has(Flags::READS_M0)
    }

    pub fn is_vector_comparison(self) -> bool {
        self.format() == Format::Valu
            && (self.has(Flags::WRITES_EXEC) || matches!(self.definitions(), [Type::Mask]))
    }

    pub fn is_mixed_precision(self) -> bool {
        matches!(self, VFmaMixF32 | VFmaMixloF16 | VFmaMixhiF16)
    }

    pub fn is_permlane16(self) -> bool {
        matches!(
            self,
            VPermlane16B32 | VPermlanex16B32 | VPermlane16VarB32 | VPermlanex16VarB32
        )
    }

    /// Its definitions are `[a, b]` and its operands `[b, a]`.
    pub fn is_swap(self) -> bool {
        matches!(self, VSwapB32 | VSwapB16)
    }

    pub(crate) fn is_returning_message(self) -> bool {
        matches!(self, SSendmsgRtnB32 | SSendmsgRtnB64)
    }

    /// On GFX12 it is a VSAMPLE instruction, and counts as a sample.
    pub fn uses_sample_encoding(self) -> bool {
        self.has(Flags::SAMPLER) || self == ImageMsaaLoad
    }

    /// The operand that is always a literal.
    #[inline]
    pub fn fixed_literal(self) -> Option<usize> {
        if self.has(Flags::LITERAL_FACTOR) {
            Some(1)
        } else {
            self.has(Flags::LITERAL_ADDEND).then_some(2)
        }
    }

    /// The operands that the assembly shows: all but a tied one.
    #[inline]
    pub(crate) fn written_operands(self) -> std::ops::Range<usize> {
        0..self.operands().len() - usize::from(self.has(Flags::TIED))
    }

    /// The operands that have a source field, in the fields' order.
    #[inline]
    pub(crate) fn encoded_operands(self) -> impl Iterator<Item = usize> {
        let literal = self.fixed_literal();
        self.written_operands()
            .filter(move |&index| Some(index) != literal)
    }

    /// The bit of the tied operand in a modifier mask, if it is one of the three sources.
    #[inline]
    pub(crate) fn tied_bit(self) -> u8 {
        u8::from(self.has(Flags::TIED) && self.operands().len() == 3 && !self.is_permlane16()) << 2
    }

    /// Bits that the assembler cannot express are set, as it sets them.
    pub(crate) fn encoded_opsel_hi(self, opsel_hi: u8) -> u8 {
        match self.operands() {
            _ if self.is_mixed_precision() => opsel_hi,
            [Type::F16x2 | Type::B16x2, _] => opsel_hi | 0b100,
            [Type::F16x2 | Type::B16x2, ..] => opsel_hi,
            _ => 0b111,
        }
    }

    /// Which of the address and the two data fields holds an operand of an LDS instruction.
    pub(crate) fn ds_position(self, index: usize, generation: Generation) -> usize {
        match index {
            1 | 2 if self.has(Flags::SWAPPED_BEFORE_GFX11) && generation < Gfx11 => 3 - index,
            _ => index + usize::from(self.has(Flags::NO_ADDRESS)),
        }
    }

    /// Dwords of a buffer instruction's data. GFX8 does not pack 16-bit components.
    pub(crate) fn buffer_dwords(self, ty: Type, generation: Generation) -> u8 {
        let unpacked = (generation == Gfx8).then(|| self.name().split_once("d16_format_"));
        unpacked
            .flatten()
            .map_or(ty.dwords(WaveSize::Wave64), |(_, xyzw)| xyzw.len() as u8)
    }

    /// Dwords of a flat, global or scratch instruction's VGPR address.
    pub(crate) fn flat_address_dwords(self, has_address: bool, has_base: bool) -> u8 {
        match self.format() {
            _ if self.has(Flags::NO_ADDRESS) || self.operands().is_empty() => 0,
            Format::Scratch => has_address.into(),
            _ => 2 - u8::from(has_base),
        }
    }
}
