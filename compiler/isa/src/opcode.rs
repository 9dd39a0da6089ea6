//! What the instruction table says about an opcode.

use crate::{Generation, Opcode, WaveSize};

/// The family of encodings that an opcode belongs to. It fixes the order of the operands.
///
/// Lane masks (a comparison's result, carries, the selector of `v_cndmask`) are always explicit.
/// A [`Flags::TIED`] opcode has one more operand at the end: the old value of its definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Sop1,
    Sop2,
    /// The 16-bit constant is [`Modifiers::Immediate`](crate::Modifiers::Immediate).
    Sopk,
    Sopc,
    /// The immediate of a branch counts dwords from the next instruction.
    Sopp,
    /// Operands: base or descriptor, SGPR offset or `Off`.
    Smem,
    /// VOP1, VOP2, VOPC or VOP3: the encoder picks. All multiply-adds are `a * b + c`, in order.
    Valu,
    Vop3p,
    /// Interpolation before GFX11. Operands: the barycentric coordinate, then the partial sum.
    Vintrp,
    /// Interpolation from GFX11.
    Vinterp,
    Ldsdir,
    /// Operands: address, data, second data. Compare-and-store takes the new value first.
    Ds,
    /// Operands: descriptor, VGPR index and offset or `Off`, SGPR offset or constant, data.
    /// An atomic returns into its data if it has a definition.
    Mubuf,
    /// As `Mubuf`.
    Mtbuf,
    /// Operands: image, sampler or `Off`, data or `Off`, then one address tuple or several (NSA).
    /// An atomic returns into its data if it has a definition. A load's data, if any, is the
    /// old value of its definition.
    Mimg,
    /// Operands: VGPR address or `Off`, SGPR address or `Off`, data.
    /// An atomic returns the old value if it has a definition.
    Flat,
    /// As `Flat`.
    Global,
    /// As `Flat`.
    Scratch,
    /// Operands: four VGPRs or `Off`.
    Exp,
}

impl Format {
    pub const fn is_salu(self) -> bool {
        matches!(self, Self::Sop1 | Self::Sop2 | Self::Sopk | Self::Sopc)
    }

    pub const fn is_scalar(self) -> bool {
        self.is_salu() || matches!(self, Self::Sopp | Self::Smem)
    }

    pub const fn is_valu(self) -> bool {
        matches!(
            self,
            Self::Valu | Self::Vop3p | Self::Vintrp | Self::Vinterp
        )
    }

    pub const fn is_buffer(self) -> bool {
        matches!(self, Self::Mubuf | Self::Mtbuf)
    }

    pub const fn is_flat_like(self) -> bool {
        matches!(self, Self::Flat | Self::Global | Self::Scratch)
    }

    /// Goes through the vector memory pipeline.
    pub const fn is_vmem(self) -> bool {
        self.is_buffer() || self.is_flat_like() || matches!(self, Self::Mimg)
    }
}

/// The type of a definition or operand: its width, and how it reads a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    B16,
    F16,
    B16x2,
    F16x2,
    B32,
    F32,
    /// A literal is zero-extended.
    B64,
    /// A literal is sign-extended.
    I64,
    /// A literal is the high half.
    F64,
    B96,
    B128,
    B256,
    B512,
    /// One bit per lane, in SGPRs.
    Mask,
    /// 32 bits of a vector instruction that cannot be a VGPR.
    Sgpr,
    /// 32 bits of a vector instruction that must be a VGPR.
    Vgpr,
    /// A 16 by 16 matrix of dwords, spread over the wave.
    Tile,
    /// The modifiers decide the width.
    Any,
}

impl Type {
    /// Registers taken; 0 for [`Type::Any`].
    pub const fn dwords(self, wave: WaveSize) -> u8 {
        match self {
            Self::B64 | Self::I64 | Self::F64 => 2,
            Self::B96 => 3,
            Self::B128 => 4,
            Self::B256 => 8,
            Self::B512 => 16,
            Self::Mask => wave.mask_dwords(),
            Self::Tile => 8 / wave.mask_dwords(),
            Self::Any => 0,
            _ => 1,
        }
    }

    /// Takes one register, whatever the wave size.
    pub const fn is_single(self) -> bool {
        self as u8 <= Self::F32 as u8
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F16x2 | Self::F32 | Self::F64)
    }

    pub const fn is_16_bit(self) -> bool {
        matches!(self, Self::B16 | Self::F16)
    }

    pub const fn is_64_bit(self) -> bool {
        matches!(self, Self::B64 | Self::I64 | Self::F64)
    }
}

/// How fast a vector instruction issues.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rate {
    Full,
    Half,
    Quarter,
    /// Runs on the transcendental unit, which has its own hazards.
    Transcendental,
    Double,
}

bitflags::bitflags! {
    /// Properties of an opcode.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u64 {
        const READS_SCC = 1 << 0;
        const WRITES_SCC = 1 << 1;
        const READS_VCC = 1 << 2;
        /// Set for every vector instruction that obeys EXEC.
        const READS_EXEC = 1 << 3;
        const WRITES_EXEC = 1 << 4;
        const READS_M0 = 1 << 5;
        const IGNORES_EXEC = 1 << 6;
        /// The last operand is the old value of the first definition, in the same register.
        const TIED = 1 << 7;
        /// The definition must not overlap an operand.
        const EARLY_CLOBBER = 1 << 8;
        const LOAD = 1 << 9;
        const STORE = 1 << 10;
        const ATOMIC = 1 << 11;
        /// Does something besides writing its definitions or memory.
        const EFFECT = 1 << 12;
        const BRANCH = 1 << 13;
        /// Takes `neg` and `abs` although its operands are not floats.
        const NEG_ABS = 1 << 14;
        const CLAMP = 1 << 15;
        const OMOD = 1 << 16;
        /// Has only a 32-bit encoding.
        const NO_VOP3 = 1 << 17;
        /// The third operand is always a literal.
        const LITERAL_ADDEND = 1 << 18;
        /// The second operand is always a literal.
        const LITERAL_FACTOR = 1 << 19;
        const NO_IMMEDIATE = 1 << 20;
        const NO_ADDRESS = 1 << 21;
        /// Has two 8-bit offsets in place of one of 16 bits.
        const TWO_OFFSETS = 1 << 22;
        /// The two data operands are encoded the other way round before GFX11.
        const SWAPPED_BEFORE_GFX11 = 1 << 23;
        const SAMPLER = 1 << 24;
        /// Returns four values, whatever the `dmask`.
        const GATHER = 1 << 25;
        /// Takes derivatives across the quad.
        const DERIVATIVES = 1 << 26;
        /// This and the next five are the parts of an image address, in the hardware's order.
        /// The coordinates follow the gradients.
        const OFFSET = 1 << 27;
        const BIAS = 1 << 28;
        const COMPARE = 1 << 29;
        const GRADIENTS = 1 << 30;
        const LEVEL = 1 << 31;
        const MIN_LEVEL = 1 << 32;
        /// The gradients are 16-bit.
        const G16 = 1 << 33;
        /// Has a 16-bit operand or definition.
        const HALVES = 1 << 34;
/// Its last definition or its third operand is a lane mask.
const MASKS = 1 << 35;
    }
}

pub(crate) const ABSENT: u16 = u16::MAX;

/// One line of the table.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    name: &'static str,
    definitions: &'static [Type],
    operands: &'static [Type],
    numbers: [u16; Generation::ALL.len()],
    flags: Flags,
    format: Format,
    rate: Rate,
    commutes: bool,
    twin: Option<Opcode>,
    inverse: Option<Opcode>,
    dual: Option<u8>,
}

/// The spellings of a row on the generations where it differs from the row's name.
pub(crate) type Spellings = [Option<(Generation, Generation, &'static str)>; 3];

/// A row being described. Spellings are kept apart, as only the printer reads them.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub row: Row,
    pub spellings: Spellings,
}

impl Row {
    pub(crate) const fn describe(
        name: &'static str,
        format: Format,
        (definitions, operands): (&'static [Type], &'static [Type]),
        numbers: [u16; Generation::ALL.len()],
        mut flags: Flags,
    ) -> Entry {
        if !format.is_scalar() && !flags.contains(Flags::IGNORES_EXEC) {
            flags = flags.union(Flags::READS_EXEC);
        }
        if has_16_bit(definitions) || has_16_bit(operands) {
            flags = flags.union(Flags::HALVES);
        }
        if matches!(definitions, [.., Type::Mask]) || matches!(operands, [_, _, Type::Mask]) {
            flags = flags.union(Flags::MASKS);
        }
        let row = Self {
            name,
            definitions,
            operands,
            numbers,
            flags,
            format,
            rate: Rate::Full,
            commutes: false,
            twin: None,
            inverse: None,
            dual: None,
        };
        Entry {
            row,
            spellings: [None; 3],
        }
    }
}

const fn has_16_bit(types: &[Type]) -> bool {
    matches!(types, [first, rest @ ..] if first.is_16_bit() || has_16_bit(rest))
}

impl Entry {
    pub const fn commutes(mut self) -> Self {
        self.row.commutes = true;
        self
    }

    pub const fn twin(mut self, twin: Opcode) -> Self {
        self.row.twin = Some(twin);
        self
    }

    pub const fn inverse(mut self, inverse: Opcode) -> Self {
        self.row.inverse = Some(inverse);
        self
    }

    pub const fn dual(mut self, number: u8) -> Self {
        self.row.dual = Some(number);
        self
    }

    pub const fn rate(mut self, rate: Rate) -> Self {
        self.row.rate = rate;
        self
    }

    pub const fn spelled(
        mut self,
        first: Generation,
        last: Generation,
        name: &'static str,
    ) -> Self {
        let mut free = 0;
        while self.spellings[free].is_some() {
            free += 1;
        }
        self.spellings[free] = Some((first, last, name));
        self
    }
}

/// Declares [`Opcode`] and the arrays that describe it.
macro_rules! table {
    (@number -) => { $crate::opcode::ABSENT };
    (@number $number:literal) => { $number };
    ($($format:ident { $(
        $opcode:ident $name:literal [$($definition:ident)*] [$($operand:ident)*] [$($number:tt)*]
        $({$($flag:ident)*})? $(.$property:ident $arguments:tt)*;
    )* })*) => {
        /// What an instruction does, on whichever generation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u16)]
        pub enum Opcode { $($($opcode,)*)* }

        use Opcode::*;

        impl Opcode {
            pub const ALL: &'static [Opcode] = &[$($($opcode,)*)*];
        }

        static ENTRIES: [$crate::opcode::Entry; Opcode::ALL.len()] = [$($(
            Row::describe(
                $name,
                $crate::Format::$format,
                (&[$($definition),*], &[$($operand),*]),
                [$(table!(@number $number)),*],
                $crate::Flags::empty()$($(.union($crate::Flags::$flag))*)?,
            )$(.$property $arguments)*,
        )*)*];

        pub(crate) static ROWS: [Row; Opcode::ALL.len()] = $crate::opcode::rows(&ENTRIES);

        pub(crate) fn spellings(opcode: Opcode) -> &'static $crate::opcode::Spellings {
            &ENTRIES[opcode as usize].spellings
        }
    };
}
pub(crate) use table;

pub(crate) const fn rows<const N: usize>(entries: &[Entry; N]) -> [Row; N] {
    let mut rows = [entries[0].row; N];
    let mut index = 0;
    while index < N {
        rows[index] = entries[index].row;
        index += 1;
    }
    rows
}

impl Opcode {
    #[inline]
    const fn row(self) -> &'static Row {
        &crate::table::ROWS[self as usize]
    }

    /// The name that is the same on every generation: the GFX11 spelling, where there is one.
    #[inline]
    pub const fn name(self) -> &'static str {
        self.row().name
    }

    /// The assembler's name for this opcode on a generation.
    pub fn spelling(self, generation: Generation) -> &'static str {
        let mut others = crate::table::spellings(self).iter().flatten();
        others
            .find(|(first, last, _)| (*first..=*last).contains(&generation))
            .map_or(self.name(), |&(_, _, name)| name)
    }

    #[inline]
    pub const fn format(self) -> Format {
        self.row().format
    }

    #[inline]
    pub const fn number(self, generation: Generation) -> Option<u16> {
        match self.row().numbers[generation as usize] {
            ABSENT => None,
            number => Some(number),
        }
    }

    #[inline]
    pub const fn exists_on(self, generation: Generation) -> bool {
        self.number(generation).is_some()
    }

    #[inline]
    pub const fn definitions(self) -> &'static [Type] {
        self.row().definitions
    }

    #[inline]
    pub const fn operands(self) -> &'static [Type] {
        self.row().operands
    }

    #[inline]
    pub const fn flags(self) -> Flags {
        self.row().flags
    }

    /// Has any of these flags.
    #[inline]
    pub const fn has(self, flags: Flags) -> bool {
        self.row().flags.intersects(flags)
    }

    /// The opcode that gives the same result with the first two operands exchanged.
    #[inline]
    pub const fn commuted(self) -> Option<Opcode> {
        if self.row().commutes {
            Some(self)
        } else {
            self.row().twin
        }
    }

    /// The comparison with the opposite result.
    #[inline]
    pub const fn inverse(self) -> Option<Opcode> {
        self.row().inverse
    }

    /// Its number in a VOPD pair. Numbers from 16 can only be the second half.
    #[inline]
    pub const fn dual_number(self) -> Option<u8> {
        self.row().dual
    }

    #[inline]
    pub const fn rate(self) -> Rate {
        self.row().rate
    }

    #[inline]
    pub const fn is_transcendental(self) -> bool {
        matches!(self.rate(), Rate::Transcendental)
    }

    /// The transcendental unit's hazards hold for doubles too, though its timing does not.
    #[inline]
    pub const fn finishes_out_of_turn(self) -> bool {
        self.is_transcendental() || matches!(self, Self::VRcpF64 | Self::VRsqF64 | Self::VSqrtF64)
    }

    /// Whether the operand takes `neg` and `abs`.
    #[inline]
    pub const fn takes_float_modifiers(self, operand: usize) -> bool {
        let types = self.operands();
        if operand >= types.len() || !self.format().is_valu() || self.has(Flags::NO_VOP3) {
            return false;
        }
        let tied = self.has(Flags::TIED) && operand + 1 == types.len();
        !tied && (types[operand].is_float() || self.has(Flags::NEG_ABS) && operand < 2)
    }

    /// Whether a [`Format::Valu`] opcode has a VOP1, VOP2 or VOPC form.
    #[inline]
    pub const fn has_short_form(self, generation: Generation) -> bool {
        self.short_form(generation).is_some()
    }

    #[inline]
    pub(crate) const fn short_form(self, generation: Generation) -> Option<ShortForm> {
        let (Format::Valu, Some(number)) = (self.format(), self.number(generation)) else {
            return None;
        };
        let vop1 = ShortForm::vop1_base(generation);
        if number < ShortForm::VOP2_BASE {
            Some(ShortForm::Vopc(number))
        } else if number < ShortForm::VOP2_BASE + 0x40 {
            Some(ShortForm::Vop2(number - ShortForm::VOP2_BASE))
        } else if number >= vop1 && number < vop1 + 0x80 {
            Some(ShortForm::Vop1(number - vop1))
        } else {
            None
        }
    }

    /// The `v_cmpx` form of a vector comparison.
    pub fn writing_exec(self, generation: Generation) -> Option<Opcode> {
        let Some(ShortForm::Vopc(number)) = self.short_form(generation) else {
            return None;
        };
        let bit = if generation >= Generation::Gfx11 {
            0x80
        } else {
            0x10
        };
        let number = match self {
            // These sit in a gap of the integer comparisons, with their own spacing.
            Opcode::VCmpClassF32 => return Some(Opcode::VCmpxClassF32),
            Opcode::VCmpClassF64 => return Some(Opcode::VCmpxClassF64),
            Opcode::VCmpClassF16 => return Some(Opcode::VCmpxClassF16),
            _ => number | bit,
        };
        Opcode::from_number(Format::Valu, number, generation)
    }

    /// The opcode that a format's number stands for.
    pub fn from_number(format: Format, number: u16, generation: Generation) -> Option<Opcode> {
        const FORMATS: usize = Format::Exp as usize + 1;
        type Index = [Vec<Option<Opcode>>; FORMATS];
        static INDICES: [std::sync::OnceLock<Index>; Generation::ALL.len()] =
            [const { std::sync::OnceLock::new() }; Generation::ALL.len()];

        let index = INDICES[generation as usize].get_or_init(|| {
            let mut index = Index::default();
            for &opcode in Opcode::ALL {
                if let Some(number) = opcode.number(generation).map(usize::from) {
                    let opcodes = &mut index[opcode.format() as usize];
                    opcodes.resize(opcodes.len().max(number + 1), None);
                    opcodes[number] = Some(opcode);
                }
            }
            index
        });
        *index[format as usize].get(usize::from(number))?
    }
}

/// A 32-bit encoding of a vector instruction, and the opcode's number in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ShortForm {
    Vopc(u16),
    Vop2(u16),
    Vop1(u16),
}

impl ShortForm {
    pub const VOP2_BASE: u16 = 0x100;

    pub const fn vop1_base(generation: Generation) -> u16 {
        match generation {
            Generation::Gfx8 | Generation::Gfx9 => 0x140,
            _ => 0x180,
        }
    }
}
