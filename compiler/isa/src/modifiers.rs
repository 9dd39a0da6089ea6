//! The part of an instruction that is neither opcode, definition nor operand.

use crate::Opcode;

/// The fields that are particular to a format. `None` means that they are all zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Modifiers {
    #[default]
    None,
    /// `Sopk`, `Sopp`, and the message of `s_sendmsg_rtn`.
    Immediate(u16),
    /// `Valu`, `Vop3p` and `Vinterp`.
    Valu(Valu),
    /// A VOPD pair, with the opcode of its second half: see [`Instruction::dual`].
    ///
    /// [`Instruction::dual`]: crate::Instruction::dual
    Dual(Opcode),
    /// `Vintrp` and `Ldsdir`.
    Interpolate(Interpolate),
    /// `Smem`, `Mubuf`, `Mtbuf`, `Flat`, `Global` and `Scratch`.
    Memory(Memory),
    Ds(Ds),
    Image(Image),
    Export(Export),
}

macro_rules! payloads {
    ($($variant:ident $getter:ident),*) => {$(
        impl Modifiers {
            /// The payload of this kind; its default if there is none.
            #[inline]
            pub fn $getter(&self) -> $variant {
                match self {
                    Self::$variant(payload) => *payload,
                    _ => $variant::default(),
                }
            }
        }

        impl From<$variant> for Modifiers {
            #[inline]
            fn from(payload: $variant) -> Self {
                if payload == $variant::default() { Self::None } else { Self::$variant(payload) }
            }
        }
    )*};
}
payloads!(Valu valu, Interpolate interpolate, Memory memory, Ds ds, Image image, Export export);

impl Modifiers {
    #[inline]
    pub fn immediate(&self) -> u16 {
        match self {
            Self::Immediate(immediate) => *immediate,
            _ => 0,
        }
    }
}

/// Modifiers of a vector ALU instruction. In the masks, bit N stands for operand N.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Valu {
    /// `neg_lo` of a packed instruction.
    pub neg: u8,
    /// `neg_hi` of a packed instruction; `v_fma_mix` takes it as `abs`.
    pub abs: u8,
    /// Use the high half of a 16-bit operand, or with [`Valu::OPSEL_DEFINITION`] the definition.
    /// For `v_permlane16`, bit 0 is "fetch inactive" and bit 1 "bound control".
    pub opsel: u8,
    /// Packed: the half that the high lane reads, so start from [`Valu::PACKED`].
    /// `v_fma_mix`: the operand is 16-bit.
    pub opsel_hi: u8,
    pub clamp: bool,
    pub omod: Omod,
    /// `Vinterp`: waits until the export counter is at most this; 7 does not wait.
    pub wait_exp: u8,
    pub swizzle: Swizzle,
}

impl Valu {
    pub const OPSEL_DEFINITION: u8 = 1 << 3;

    /// A packed instruction whose low lane reads low halves, and high lane high halves.
    pub const PACKED: Self = Self {
        neg: 0,
        abs: 0,
        opsel: 0,
        opsel_hi: 0b111,
        clamp: false,
        omod: Omod::None,
        wait_exp: 0,
        swizzle: Swizzle::None,
    };

    /// The modifiers after the first two operands are exchanged.
    pub fn commuted(mut self) -> Self {
        for mask in [
            &mut self.neg,
            &mut self.abs,
            &mut self.opsel,
            &mut self.opsel_hi,
        ] {
            *mask = *mask & !0b11 | (*mask & 1) << 1 | *mask >> 1 & 1;
        }
        if let Swizzle::Sdwa(sdwa) = &mut self.swizzle {
            sdwa.operands.swap(0, 1);
        }
        self
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Omod {
    #[default]
    None,
    Times2,
    Times4,
    Half,
}

/// Takes the first operand from another lane (DPP), or operands from parts of a dword (SDWA).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Swizzle {
    #[default]
    None,
    Dpp16 {
        /// The hardware's `dpp_ctrl`: see [`Swizzle::quad`] and the constants.
        control: u16,
        row_mask: u8,
        bank_mask: u8,
        /// A lane with no source reads zero, and does not keep its old value.
        bound_control: bool,
        fetch_inactive: bool,
    },
    Dpp8 {
        /// Three bits for each of eight lanes, little-endian.
        lanes: [u8; 3],
        fetch_inactive: bool,
    },
    Sdwa(Sdwa),
}

impl Swizzle {
    /// Add the distance or lane to these four, and to `ROW_XMASK` the mask.
    pub const ROW_SHL: u16 = 0x100;
    pub const ROW_SHR: u16 = 0x110;
    pub const ROW_ROR: u16 = 0x120;
    pub const ROW_SHARE: u16 = 0x150;
    pub const ROW_XMASK: u16 = 0x160;
    pub const ROW_MIRROR: u16 = 0x140;
    pub const ROW_HALF_MIRROR: u16 = 0x141;
    /// These six exist before GFX10.
    pub const WAVE_SHL: u16 = 0x130;
    pub const WAVE_ROL: u16 = 0x134;
    pub const WAVE_SHR: u16 = 0x138;
    pub const WAVE_ROR: u16 = 0x13c;
    pub const ROW_BROADCAST_15: u16 = 0x142;
    pub const ROW_BROADCAST_31: u16 = 0x143;

    pub const fn is_dpp(self) -> bool {
        matches!(self, Self::Dpp16 { .. } | Self::Dpp8 { .. })
    }

    /// DPP16 that writes every lane.
    pub const fn dpp16(control: u16) -> Self {
        Self::Dpp16 {
            control,
            row_mask: 0xf,
            bank_mask: 0xf,
            bound_control: true,
            fetch_inactive: false,
        }
    }

    /// Each lane of a quad reads the given lane of it.
    pub const fn quad([a, b, c, d]: [u16; 4]) -> Self {
        Self::dpp16(a | b << 2 | c << 4 | d << 6)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sdwa {
    pub definition: Select,
    /// The hardware's `dst_unused`: 0 pads with zeros, 1 sign-extends, 2 preserves.
    pub unused: u8,
    /// The part read, and whether it is sign-extended.
    pub operands: [(Select, bool); 2],
}

/// A part of a dword.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Select {
    Byte0,
    Byte1,
    Byte2,
    Byte3,
    Word0,
    Word1,
    #[default]
    Dword,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Interpolate {
    pub attribute: u8,
    pub channel: u8,
    /// `v_interp_mov_f32`: 0 is P10, 1 is P20, 2 is P0.
    pub parameter: u8,
    /// 16-bit interpolation: the attribute's high half.
    pub high: bool,
    /// `Ldsdir`: waits until at most so many VALU results are outstanding; 15 does not wait.
    pub wait_vdst: u8,
    /// `Ldsdir` on GFX12: does not wait for vector memory instructions to read their operands.
    pub skip_vmem_wait: bool,
}

bitflags::bitflags! {
    /// The cache policy. The encoder itself marks an atomic that has a definition as returning.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Cache: u8 {
        const GLC = 1 << 0;
        const SLC = 1 << 1;
        const DLC = 1 << 2;
        /// GFX12 has a temporal hint in place of those three bits, and a scope.
        const SCOPE_SE = 1 << 3;
        const SCOPE_DEVICE = 2 << 3;
        const SCOPE_SYSTEM = 3 << 3;
    }
}

impl Cache {
    /// GFX12: the hardware's `th`, 0 to 7.
    pub const fn temporal_hint(self) -> u8 {
        self.bits() & 7
    }

    /// GFX12: the hardware's `scope`, 0 to 3.
    pub const fn scope(self) -> u8 {
        self.bits() >> 3 & 3
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Memory {
    /// In bytes.
    pub offset: i32,
    pub cache: Cache,
    /// Buffers: the VGPR address has an offset, after the index if it has both.
    pub offen: bool,
    pub idxen: bool,
    /// Buffers: one more dword tells whether the data is resident.
    pub tfe: bool,
    /// GFX7 buffers: the VGPR address is 64 bits.
    pub addr64: bool,
    /// `Mtbuf`: the generation's own format number; before GFX10, `dfmt | nfmt << 4`.
    pub format: u8,
}

impl Memory {
    /// Dwords in a buffer instruction's VGPR address.
    pub const fn address_dwords(&self) -> u8 {
        self.offen as u8 + self.idxen as u8 + 2 * self.addr64 as u8
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ds {
    /// In bytes; or, with two offsets, the first of them in elements.
    pub offset0: u16,
    pub offset1: u8,
    pub gds: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Image {
    pub dmask: u8,
    pub dim: Dim,
    pub cache: Cache,
    pub unorm: bool,
    pub r128: bool,
    pub a16: bool,
    pub d16: bool,
    pub tfe: bool,
    pub lwe: bool,
}

/// The shape of an image, in the hardware's order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Dim {
    #[default]
    D1,
    D2,
    D3,
    Cube,
    D1Array,
    D2Array,
    D2Msaa,
    D2MsaaArray,
}

impl Dim {
    pub const ALL: [Self; 8] = [
        Self::D1,
        Self::D2,
        Self::D3,
        Self::Cube,
        Self::D1Array,
        Self::D2Array,
        Self::D2Msaa,
        Self::D2MsaaArray,
    ];

    /// Coordinates in an address, layer and sample included.
    pub const fn coordinates(self) -> u8 {
        [1, 2, 3, 3, 2, 3, 3, 4][self as usize]
    }

    pub const fn is_layered(self) -> bool {
        matches!(
            self,
            Self::Cube | Self::D1Array | Self::D2Array | Self::D2MsaaArray
        )
    }

    /// Components of each of the two gradients.
    pub const fn gradients(self) -> u8 {
        [1, 2, 3, 2, 1, 2, 2, 2][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Export {
    pub target: u8,
    /// The hardware's `en`. With `compressed`, two bits stand for each of the first two operands.
    pub enable: u8,
    pub done: bool,
    /// Before GFX11.
    pub compressed: bool,
    /// Before GFX11.
    pub valid_mask: bool,
    /// From GFX11: M0 holds the row.
    pub row: bool,
}

impl Export {
    pub const MRT0: u8 = 0;
    pub const MRTZ: u8 = 8;
    pub const NULL: u8 = 9;
    pub const POSITION0: u8 = 12;
    pub const PRIMITIVE: u8 = 20;
    pub const DUAL_SOURCE0: u8 = 21;
    pub const PARAMETER0: u8 = 32;

    /// Whether `enable` covers an operand.
    pub const fn reads(&self, operand: usize) -> bool {
        match self.compressed {
            true => self.enable >> (2 * operand) & 0b11 != 0,
            false => self.enable >> operand & 1 != 0,
        }
    }
}
