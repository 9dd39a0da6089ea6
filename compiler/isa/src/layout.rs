//! Where each field of an instruction lies. The encoder and the decoder both read this.

use crate::Generation::{self, *};
use crate::{Format, Register};

/// Some bits of an instruction. A field of no width is one that a generation lacks.
#[derive(Clone, Copy)]
pub struct Field {
    shift: u8,
    width: u8,
}

pub const NONE: Field = Field { shift: 0, width: 0 };

const fn bits(high: u8, low: u8) -> Field {
    Field {
        shift: low,
        width: high - low + 1,
    }
}

const fn bit(index: u8) -> Field {
    bits(index, index)
}

impl Field {
    pub const fn exists(self) -> bool {
        self.width > 0
    }

    pub const fn width(self) -> u32 {
        self.width as u32
    }

    const fn mask(self) -> u32 {
        ((1u64 << self.width) - 1) as u32
    }
}

/// The first three dwords of an instruction.
#[derive(Clone, Copy)]
pub struct Bits {
    pub dwords: [u32; 3],
    /// A value did not fit its field.
    pub overflow: bool,
}

impl Bits {
    #[inline]
    pub const fn new(prefix: u32) -> Self {
        Self {
            dwords: [prefix, 0, 0],
            overflow: false,
        }
    }

    #[inline]
    pub fn put(&mut self, field: Field, value: impl Into<u32>) {
        let value = value.into();
        self.overflow |= value > field.mask();
        self.dwords[usize::from(field.shift / 32)] |= value << (field.shift % 32);
    }

    #[inline]
    pub fn put_signed(&mut self, field: Field, value: i32) {
        self.put(field, value as u32 & field.mask());
        self.overflow |= self.signed(field) != value;
    }

    #[inline]
    pub fn get(&self, field: Field) -> u32 {
        self.dwords[usize::from(field.shift / 32)] >> (field.shift % 32) & field.mask()
    }

    #[inline]
    pub fn byte(&self, field: Field) -> u8 {
        self.get(field) as u8
    }

    #[inline]
    pub fn flag(&self, field: Field) -> bool {
        self.get(field) != 0
    }

    #[inline]
    pub fn signed(&self, field: Field) -> i32 {
        let unused = 32 - field.width();
        (self.get(field).wrapping_shl(unused) as i32).wrapping_shr(unused)
    }
}

/// Source codes that stand for no value of their own.
pub mod code {
    pub const DPP8: u32 = 233;
    pub const DPP8_FETCH_INACTIVE: u32 = 234;
    pub const SDWA: u32 = 249;
    pub const DPP16: u32 = 250;
    pub const LITERAL: u32 = 255;
    /// No scalar address on GFX9; on GFX10.3 scratch, no address at all.
    pub const NO_ADDRESS: u32 = 127;
}

/// Between a register's index and its code, in either direction: GFX11 exchanged M0 and NULL.
#[inline]
pub fn recode(index: u16, generation: Generation) -> u16 {
    let exchanged = generation >= Gfx11 && index & !1 == Register::M0.index();
    index ^ u16::from(exchanged)
}

pub mod salu {
    use super::*;

    pub const SOP2: u32 = 0x8000_0000;
    pub const SOPK: u32 = 0xb000_0000;
    pub const SOP1: u32 = 0xbe80_0000;
    pub const SOPC: u32 = 0xbf00_0000;
    pub const SOPP: u32 = 0xbf80_0000;
    pub const DEFINITION: Field = bits(22, 16);
    pub const SOURCES: [Field; 2] = [bits(7, 0), bits(15, 8)];
    pub const IMMEDIATE: Field = bits(15, 0);

    /// The prefix and the opcode's field.
    #[inline]
    pub const fn header(format: Format) -> (u32, Field) {
        match format {
            Format::Sop1 => (SOP1, bits(15, 8)),
            Format::Sop2 => (SOP2, bits(29, 23)),
            Format::Sopk => (SOPK, bits(27, 23)),
            Format::Sopc => (SOPC, bits(22, 16)),
            _ => (SOPP, bits(22, 16)),
        }
    }
}

/// VOP1, VOP2 and VOPC.
pub mod short {
    use super::*;

    pub const VOP1: u32 = 0x7e00_0000;
    pub const VOPC: u32 = 0x7c00_0000;
    pub const VOP1_OPCODE: Field = bits(16, 9);
    pub const VOP2_OPCODE: Field = bits(30, 25);
    pub const VOPC_OPCODE: Field = bits(24, 17);
    pub const DEFINITION: Field = bits(24, 17);
    pub const SOURCE0: Field = bits(8, 0);
    pub const SOURCE1: Field = bits(16, 9);
    /// From GFX11, this bit of a 16-bit operand's VGPR number picks the high half.
    pub const HIGH_HALF: u32 = 0x80;
}

/// VOP3, VOP3P and VINTERP.
pub mod long {
    use super::*;

    pub const VINTERP: u32 = 0xcd00_0000;
    pub const PACKED_OPCODE: Field = bits(22, 16);
    pub const DEFINITION: Field = bits(7, 0);
    pub const MASK_DEFINITION: Field = bits(14, 8);
    pub const ABS: Field = bits(10, 8);
    pub const WAIT_EXP: Field = bits(10, 8);
    pub const OPSEL: Field = bits(14, 11);
    pub const PACKED_OPSEL: Field = bits(13, 11);
    pub const OPSEL_HI: [Field; 2] = [bits(60, 59), bit(14)];
    pub const SOURCES: [Field; 3] = [bits(40, 32), bits(49, 41), bits(58, 50)];
    pub const OMOD: Field = bits(60, 59);
    pub const NEG: Field = bits(63, 61);
    /// 16-bit interpolation has these in place of its first source.
    pub const ATTRIBUTE: Field = bits(37, 32);
    pub const CHANNEL: Field = bits(39, 38);
    pub const HIGH: Field = bit(40);

    pub const fn prefix(generation: Generation) -> u32 {
        if generation as u8 >= Gfx10 as u8 {
            0xd400_0000
        } else {
            0xd000_0000
        }
    }

    pub const fn packed_prefix(generation: Generation) -> u32 {
        if generation as u8 >= Gfx10 as u8 {
            0xcc00_0000
        } else {
            0xd380_0000
        }
    }

    pub const fn opcode(generation: Generation) -> Field {
        if matches!(generation, Gfx7) {
            bits(25, 17)
        } else {
            bits(25, 16)
        }
    }

    pub const fn clamp(generation: Generation) -> Field {
        if matches!(generation, Gfx7) {
            bit(11)
        } else {
            bit(15)
        }
    }
}

/// The dword that follows an instruction with DPP.
pub mod dpp {
    use super::*;

    pub const SOURCE: Field = bits(7, 0);
    pub const LANES: Field = bits(31, 8);
    pub const CONTROL: Field = bits(16, 8);
    pub const FETCH_INACTIVE: Field = bit(18);
    pub const BOUND_CONTROL: Field = bit(19);
    pub const NEG: [Field; 2] = [bit(20), bit(22)];
    pub const ABS: [Field; 2] = [bit(21), bit(23)];
    pub const BANK_MASK: Field = bits(27, 24);
    pub const ROW_MASK: Field = bits(31, 28);
}

/// The dword that follows an instruction with SDWA.
pub mod sdwa {
    use super::*;

    pub const SOURCE: Field = bits(7, 0);
    pub const DEFINITION_SELECT: Field = bits(10, 8);
    pub const UNUSED: Field = bits(12, 11);
    pub const CLAMP: Field = bit(13);
    pub const OMOD: Field = bits(15, 14);
    pub const MASK: Field = bits(14, 8);
    pub const HAS_MASK: Field = bit(15);
    pub const SELECT: [Field; 2] = [bits(18, 16), bits(26, 24)];
    pub const SIGNED: [Field; 2] = [bit(19), bit(27)];
    pub const NEG: [Field; 2] = [bit(20), bit(28)];
    pub const ABS: [Field; 2] = [bit(21), bit(29)];
    pub const SCALAR: [Field; 2] = [bit(23), bit(31)];
}

pub mod dual {
    use super::*;

    pub const PREFIX: u32 = 0xc800_0000;
    pub const OPCODE: [Field; 2] = [bits(25, 22), bits(21, 17)];
    pub const SOURCE0: [Field; 2] = [bits(8, 0), bits(40, 32)];
    pub const SOURCE1: [Field; 2] = [bits(16, 9), bits(48, 41)];
    /// The second lacks its lowest bit, which is the opposite of the first's.
    pub const DEFINITION: [Field; 2] = [bits(63, 56), bits(55, 49)];
}

pub mod vintrp {
    use super::*;

    pub const SOURCE: Field = bits(7, 0);
    pub const CHANNEL: Field = bits(9, 8);
    pub const ATTRIBUTE: Field = bits(15, 10);
    pub const OPCODE: Field = bits(17, 16);
    pub const DEFINITION: Field = bits(25, 18);

    pub const fn prefix(generation: Generation) -> u32 {
        if matches!(generation, Gfx8 | Gfx9) {
            0xd400_0000
        } else {
            0xc800_0000
        }
    }
}

pub mod ldsdir {
    use super::*;

    pub const PREFIX: u32 = 0xce00_0000;
    pub const DEFINITION: Field = bits(7, 0);
    pub const WAIT_VDST: Field = bits(19, 16);
    pub const OPCODE: Field = bits(21, 20);
    pub const SKIP_VMEM_WAIT: Field = bit(23);
}

pub mod export {
    use super::*;

    pub const ENABLE: Field = bits(3, 0);
    pub const TARGET: Field = bits(9, 4);
    pub const COMPRESSED: Field = bit(10);
    pub const DONE: Field = bit(11);
    pub const VALID_MASK: Field = bit(12);
    pub const ROW: Field = bit(13);
    pub const SOURCES: [Field; 4] = [bits(39, 32), bits(47, 40), bits(55, 48), bits(63, 56)];

    pub const fn prefix(generation: Generation) -> u32 {
        if matches!(generation, Gfx8 | Gfx9) {
            0xc400_0000
        } else {
            0xf800_0000
        }
    }
}

pub mod ds {
    use super::*;

    pub const PREFIX: u32 = 0xd800_0000;
    pub const OFFSET: Field = bits(15, 0);
    pub const OFFSETS: [Field; 2] = [bits(7, 0), bits(15, 8)];
    /// The address, then the data.
    pub const SOURCES: [Field; 3] = [bits(39, 32), bits(47, 40), bits(55, 48)];
    pub const DEFINITION: Field = bits(63, 56);

    /// The opcode's field and the GDS bit.
    pub const fn header(generation: Generation) -> (Field, Field) {
        match generation {
            Gfx8 | Gfx9 => (bits(24, 17), bit(16)),
            Gfx12 => (bits(25, 18), NONE),
            _ => (bits(25, 18), bit(17)),
        }
    }
}

/// The fields of a scalar, buffer, flat or image instruction.
pub struct Layout {
    pub prefix: u32,
    pub dwords: usize,
    /// The low bits of the opcode, and those that found no room beside them.
    pub opcode: [Field; 2],
    /// The bits of [`Cache`](crate::Cache), from the lowest.
    pub cache: [Field; 5],
    pub offset: Field,
    pub data: Field,
    /// Where it is not the same as `data`.
    pub definition: Field,
    pub address: Field,
    /// The descriptor or base address, without its `base_shift` low bits.
    pub base: Field,
    pub base_shift: u32,
    /// The offset, address or sampler in SGPRs.
    pub scalar: Field,
    /// Says that the address is an offset; for SMEM, that the offset is a constant.
    pub offen: Field,
    /// For SMEM, says that there is an SGPR offset too.
    pub idxen: Field,
    pub addr64: Field,
    pub tfe: Field,
    pub format: Field,
    pub segment: Field,
    pub image: ImageFields,
}

pub struct ImageFields {
    pub dmask: Field,
    pub dim: Field,
    pub array: Field,
    pub unorm: Field,
    pub r128: Field,
    pub a16: Field,
    pub d16: Field,
    pub lwe: Field,
    /// Dwords of further addresses.
    pub nsa: Field,
}

const NO_IMAGE: ImageFields = ImageFields {
    dmask: NONE,
    dim: NONE,
    array: NONE,
    unorm: NONE,
    r128: NONE,
    a16: NONE,
    d16: NONE,
    lwe: NONE,
    nsa: NONE,
};

const EMPTY: Layout = Layout {
    prefix: 0,
    dwords: 2,
    opcode: [NONE; 2],
    cache: [NONE; 5],
    offset: NONE,
    data: NONE,
    definition: NONE,
    address: NONE,
    base: NONE,
    base_shift: 0,
    scalar: NONE,
    offen: NONE,
    idxen: NONE,
    addr64: NONE,
    tfe: NONE,
    format: NONE,
    segment: NONE,
    image: NO_IMAGE,
};

const fn policy(glc: Field, slc: Field, dlc: Field) -> [Field; 5] {
    [glc, slc, dlc, NONE, NONE]
}

const SMEM7: Layout = Layout {
    prefix: 0xc000_0000,
    dwords: 1,
    opcode: [bits(26, 22), NONE],
    data: bits(21, 15),
    base: bits(14, 9),
    base_shift: 1,
    offen: bit(8),
    offset: bits(7, 0),
    ..EMPTY
};
const SMEM8: Layout = Layout {
    dwords: 2,
    opcode: [bits(25, 18), NONE],
    cache: policy(bit(16), NONE, NONE),
    data: bits(12, 6),
    base: bits(5, 0),
    offen: bit(17),
    offset: bits(52, 32),
    ..SMEM7
};
const SMEM9: Layout = Layout {
    idxen: bit(14),
    scalar: bits(63, 57),
    ..SMEM8
};
const SMEM10: Layout = Layout {
    prefix: 0xf400_0000,
    cache: policy(bit(16), NONE, bit(14)),
    offen: NONE,
    idxen: NONE,
    ..SMEM9
};
const SMEM11: Layout = Layout {
    cache: policy(bit(14), NONE, bit(13)),
    ..SMEM10
};
const SMEM12: Layout = Layout {
    opcode: [bits(18, 13), NONE],
    cache: [bit(23), bit(24), NONE, bit(21), bit(22)],
    offset: bits(55, 32),
    ..SMEM10
};

const MUBUF7: Layout = Layout {
    prefix: 0xe000_0000,
    opcode: [bits(24, 18), NONE],
    cache: policy(bit(14), bit(54), NONE),
    offset: bits(11, 0),
    offen: bit(12),
    idxen: bit(13),
    addr64: bit(15),
    address: bits(39, 32),
    data: bits(47, 40),
    base: bits(52, 48),
    base_shift: 2,
    tfe: bit(55),
    scalar: bits(63, 56),
    ..EMPTY
};
const MUBUF8: Layout = Layout {
    cache: policy(bit(14), bit(17), NONE),
    addr64: NONE,
    ..MUBUF7
};
const MUBUF10: Layout = Layout {
    opcode: [bits(25, 18), NONE],
    cache: policy(bit(14), bit(54), bit(15)),
    ..MUBUF8
};
const MUBUF11: Layout = Layout {
    cache: policy(bit(14), bit(12), bit(13)),
    tfe: bit(53),
    offen: bit(54),
    idxen: bit(55),
    ..MUBUF10
};
const VMEM12: Layout = Layout {
    dwords: 3,
    opcode: [bits(21, 14), NONE],
    cache: [bit(52), bit(53), bit(54), bit(50), bit(51)],
    data: bits(39, 32),
    base: bits(49, 41),
    address: bits(71, 64),
    ..EMPTY
};
const MUBUF12: Layout = Layout {
    prefix: 0xc400_0000,
    opcode: [bits(20, 14), NONE],
    scalar: bits(6, 0),
    tfe: bit(22),
    format: bits(61, 55),
    offen: bit(62),
    idxen: bit(63),
    offset: bits(94, 72),
    ..VMEM12
};

const MTBUF7: Layout = Layout {
    prefix: 0xe800_0000,
    opcode: [bits(18, 16), NONE],
    format: bits(25, 19),
    ..MUBUF7
};
const MTBUF8: Layout = Layout {
    opcode: [bits(18, 15), NONE],
    addr64: NONE,
    ..MTBUF7
};
const MTBUF10: Layout = Layout {
    opcode: [bits(18, 16), bit(53)],
    cache: MUBUF10.cache,
    ..MTBUF8
};
const MTBUF11: Layout = Layout {
    prefix: MTBUF8.prefix,
    opcode: MTBUF8.opcode,
    format: MTBUF8.format,
    ..MUBUF11
};
const MTBUF12: Layout = Layout {
    prefix: 0xc420_0000,
    ..MUBUF12
};

const FLAT7: Layout = Layout {
    prefix: 0xdc00_0000,
    opcode: [bits(24, 18), NONE],
    cache: policy(bit(16), bit(17), NONE),
    address: bits(39, 32),
    data: bits(47, 40),
    definition: bits(63, 56),
    ..EMPTY
};
const FLAT9: Layout = Layout {
    offset: bits(12, 0),
    segment: bits(15, 14),
    scalar: bits(54, 48),
    ..FLAT7
};
const FLAT10: Layout = Layout {
    offset: bits(11, 0),
    cache: policy(bit(16), bit(17), bit(12)),
    ..FLAT9
};
const FLAT11: Layout = Layout {
    cache: policy(bit(14), bit(15), bit(13)),
    segment: bits(17, 16),
    offen: bit(55),
    ..FLAT9
};
const FLAT12: Layout = Layout {
    prefix: 0xec00_0000,
    segment: bits(25, 24),
    scalar: bits(6, 0),
    definition: bits(39, 32),
    data: bits(62, 55),
    offen: bit(49),
    offset: bits(95, 72),
    base: NONE,
    ..VMEM12
};

const MIMG7: Layout = Layout {
    prefix: 0xf000_0000,
    opcode: [bits(24, 18), NONE],
    cache: policy(bit(13), bit(25), NONE),
    tfe: bit(16),
    address: bits(39, 32),
    data: bits(47, 40),
    base: bits(52, 48),
    base_shift: 2,
    scalar: bits(57, 53),
    image: ImageFields {
        dmask: bits(11, 8),
        unorm: bit(12),
        array: bit(14),
        r128: bit(15),
        lwe: bit(17),
        ..NO_IMAGE
    },
    ..EMPTY
};
const MIMG8: Layout = Layout {
    image: ImageFields {
        d16: bit(63),
        ..MIMG7.image
    },
    ..MIMG7
};
const MIMG9: Layout = Layout {
    image: ImageFields {
        a16: bit(15),
        r128: NONE,
        ..MIMG8.image
    },
    ..MIMG8
};
const MIMG10: Layout = Layout {
    opcode: [bits(24, 18), bit(0)],
    cache: policy(bit(13), bit(25), bit(7)),
    image: ImageFields {
        nsa: bits(2, 1),
        dim: bits(5, 3),
        array: NONE,
        a16: bit(62),
        ..MIMG8.image
    },
    ..MIMG8
};
const MIMG11: Layout = Layout {
    opcode: [bits(25, 18), NONE],
    cache: policy(bit(14), bit(12), bit(13)),
    tfe: bit(53),
    scalar: bits(62, 58),
    image: ImageFields {
        nsa: bit(0),
        dim: bits(4, 2),
        unorm: bit(7),
        a16: bit(16),
        d16: bit(17),
        lwe: bit(54),
        ..MIMG10.image
    },
    ..MIMG10
};
pub const VIMAGE: Layout = Layout {
    prefix: 0xd000_0000,
    tfe: bit(55),
    image: ImageFields {
        dim: bits(2, 0),
        r128: bit(4),
        d16: bit(5),
        a16: bit(6),
        dmask: bits(25, 22),
        ..NO_IMAGE
    },
    ..VMEM12
};
pub const VSAMPLE: Layout = Layout {
    prefix: 0xe400_0000,
    tfe: bit(3),
    scalar: bits(63, 55),
    image: ImageFields {
        unorm: bit(13),
        lwe: bit(40),
        ..VIMAGE.image
    },
    ..VIMAGE
};

/// The addresses of an image instruction on GFX12.
pub const IMAGE_ADDRESSES: [Field; 5] = [
    bits(71, 64),
    bits(79, 72),
    bits(87, 80),
    bits(95, 88),
    bits(63, 56),
];

/// The formats that `segment` tells apart.
pub const SEGMENTS: [Format; 3] = [Format::Flat, Format::Scratch, Format::Global];

impl Layout {
    /// GFX12 has [`VSAMPLE`] for images too.
    pub fn of(format: Format, generation: Generation) -> &'static Self {
        let by_generation: &[&Self; 6] = match format {
            Format::Smem => &[&SMEM7, &SMEM8, &SMEM9, &SMEM10, &SMEM11, &SMEM12],
            Format::Mubuf => &[&MUBUF7, &MUBUF8, &MUBUF8, &MUBUF10, &MUBUF11, &MUBUF12],
            Format::Mtbuf => &[&MTBUF7, &MTBUF8, &MTBUF8, &MTBUF10, &MTBUF11, &MTBUF12],
            Format::Mimg => &[&MIMG7, &MIMG8, &MIMG9, &MIMG10, &MIMG11, &VIMAGE],
            _ => &[&FLAT7, &FLAT7, &FLAT9, &FLAT10, &FLAT11, &FLAT12],
        };
        by_generation[[0, 1, 2, 3, 3, 4, 4, 5][generation as usize]]
    }
}
