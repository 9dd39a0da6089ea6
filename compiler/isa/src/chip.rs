//! The chips that RADV supports from GFX7 on: their names, register files and errata.

use std::fmt;
use std::ops::RangeInclusive;

use crate::Opcode;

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
use Generation::*;

impl Generation {
    pub const ALL: [Self; 8] = [Gfx7, Gfx8, Gfx9, Gfx10, Gfx10_3, Gfx11, Gfx11_5, Gfx12];

    /// Before RDNA.
    #[inline]
    pub fn is_gcn(self) -> bool {
        self < Gfx10
    }

    /// The last word of a descriptor for untyped bytes, which are checked by their offset.
    pub fn raw_buffer_format(self) -> u32 {
        match self {
            Gfx7 | Gfx8 | Gfx9 => 0x0002_7fac,
            Gfx10 | Gfx10_3 => 0x3101_6fac,
            _ => 0x3001_6fac,
        }
    }

    /// Different SGPRs and literals that a vector instruction may read; 64-bit shifts take one.
    pub fn constant_bus_limit(self) -> usize {
        if self >= Gfx10 { 2 } else { 1 }
    }

    /// Separate address operands of an image instruction. From GFX11 the last may be a tuple;
    /// before, all are single registers unless there is only one.
    pub fn image_address_limit(self, has_sampler: bool) -> usize {
        match self {
            Gfx7 | Gfx8 | Gfx9 => 1,
            Gfx10_3 => 13,
            Gfx12 if has_sampler => 4,
            _ => 5,
        }
    }

    /// Constant offsets of global and scratch instructions.
    pub fn flat_offsets(self) -> RangeInclusive<i32> {
        match self {
            Gfx7 | Gfx8 => 0..=0,
            Gfx10 | Gfx10_3 => -0x800..=0x7ff,
            Gfx9 | Gfx11 | Gfx11_5 => -0x1000..=0xfff,
            Gfx12 => -0x80_0000..=0x7f_ffff,
        }
    }

    pub fn max_buffer_offset(self) -> i32 {
        if self >= Gfx12 { 0x7f_ffff } else { 0xfff }
    }

    pub fn max_smem_offset(self) -> i32 {
        if self >= Gfx12 { 0x7f_ffff } else { 0xf_ffff }
    }
}

impl fmt::Display for Generation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = ["7", "8", "9", "10", "10.3", "11", "11.5", "12"][*self as usize];
        write!(f, "GFX{number}")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WaveSize {
    Wave32,
    Wave64,
}

impl WaveSize {
    pub const fn from_lanes(lanes: u32) -> Option<Self> {
        match lanes {
            32 => Some(Self::Wave32),
            64 => Some(Self::Wave64),
            _ => None,
        }
    }

    #[inline]
    pub const fn lanes(self) -> u32 {
        32 << self as u32
    }

    /// SGPRs in a lane mask.
    #[inline]
    pub const fn mask_dwords(self) -> u8 {
        1 + self as u8
    }
}

bitflags::bitflags! {
    /// What sets a chip apart from others of its generation.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Features: u32 {
        /// Half as many VGPRs again.
        const LARGE_VGPR_FILE = 1 << 0;
        /// `v_fma_f32` runs at full rate.
        const FAST_FMA = 1 << 1;
        /// `v_fma_mix` exists and is fused.
        const FMA_MIX = 1 << 2;
        const DOT_PRODUCTS = 1 << 3;
        const RAY_INTERSECTION = 1 << 4;
        /// RADV runs geometry as primitive shaders.
        const NGG = 1 << 5;
        /// A pass-through primitive shader need not send the allocation message.
        const NGG_PASSTHROUGH_WITHOUT_MESSAGE = 1 << 6;
        /// Some samples return out of order with other samples.
        const POINT_SAMPLE_ACCELERATION = 1 << 7;
        /// 16-bit loads overwrite the other half of their register.
        const SRAM_ECC = 1 << 8;
        const LDS_16_BANKS = 1 << 9;
        const EIGHT_WAVES = 1 << 10;
        /// Every wave must be given 96 SGPRs.
        const SGPR_INIT_BUG = 1 << 11;
        /// Vertex inputs are shifted when a merged wave has no hull shader threads.
        const LS_VGPR_INIT_BUG = 1 << 12;
        /// Fetching a signed 2-bit alpha gives it unsigned.
        const ALPHA_ADJUST_BUG = 1 << 13;
        /// Image loads misread compressed data unless write compression is off.
        const IMAGE_LOAD_DCC_BUG = 1 << 14;
        /// Fragment depth is off with coarse shading.
        const VRS_DEPTH_BUG = 1 << 15;
        /// After a page fault, a run of scalar loads is replayed from its start.
        const XNACK = 1 << 16;
        /// A scalar buffer load touches memory even where it is out of range.
        const SCALAR_RANGE_BUG = 1 << 17;
    }
}

/// A chip, such as [`Chip::NAVI31`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Chip(u8);

struct Facts {
    name: &'static str,
    gfx_name: &'static str,
    generation: Generation,
    features: Features,
}

macro_rules! chips {
    ($($generation:ident $shared:tt { $($chip:ident $name:literal $gfx:literal $own:tt)* })*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Index { $($($chip,)*)* }

        impl Chip {
            $($(pub const $chip: Self = Self(Index::$chip as u8);)*)*
            pub const ALL: &'static [Self] = &[$($(Self::$chip,)*)*];
        }

        static FACTS: [Facts; Chip::ALL.len()] = [$($(Facts {
            name: $name,
            gfx_name: $gfx,
            generation: $generation,
            features: chips!(@features $shared).union(chips!(@features $own)),
        },)*)*];
    };
    (@features [$($feature:ident)*]) => { Features::empty()$(.union(Features::$feature))* };
}

chips! {
    Gfx7 [ALPHA_ADJUST_BUG SCALAR_RANGE_BUG] {
        BONAIRE "bonaire" "gfx704" []
        KAVERI "kaveri" "gfx700" []
        KABINI "kabini" "gfx703" [LDS_16_BANKS]
        HAWAII "hawaii" "gfx701" [FAST_FMA]
    }
    Gfx8 [] {
        TONGA "tonga" "gfx802" [SGPR_INIT_BUG ALPHA_ADJUST_BUG]
        ICELAND "iceland" "gfx802" [SGPR_INIT_BUG ALPHA_ADJUST_BUG]
        CARRIZO "carrizo" "gfx801" [FAST_FMA ALPHA_ADJUST_BUG XNACK]
        POLARIS10 "polaris10" "gfx803" [EIGHT_WAVES ALPHA_ADJUST_BUG]
        POLARIS11 "polaris11" "gfx803" [EIGHT_WAVES ALPHA_ADJUST_BUG]
        POLARIS12 "polaris12" "gfx803" [EIGHT_WAVES ALPHA_ADJUST_BUG]
        VEGAM "vegam" "gfx803" [EIGHT_WAVES ALPHA_ADJUST_BUG]
        FIJI "fiji" "gfx803" [ALPHA_ADJUST_BUG]
        STONEY "stoney" "gfx810" [LDS_16_BANKS XNACK]
    }
    Gfx9 [FAST_FMA] {
        VEGA10 "vega10" "gfx900" [LS_VGPR_INIT_BUG]
        RAVEN "raven" "gfx902" [LS_VGPR_INIT_BUG XNACK]
        VEGA12 "vega12" "gfx904" [FMA_MIX]
        VEGA20 "vega20" "gfx906" [FMA_MIX DOT_PRODUCTS SRAM_ECC]
        RAVEN2 "raven2" "gfx909" [XNACK]
        RENOIR "renoir" "gfx90c" [XNACK]
    }
    Gfx10 [FAST_FMA FMA_MIX] {
        NAVI10 "navi10" "gfx1010" [NGG]
        NAVI12 "navi12" "gfx1011" [NGG DOT_PRODUCTS]
        NAVI14 "navi14" "gfx1012" [DOT_PRODUCTS]
        GFX1013 "gfx1013" "gfx1013" [NGG RAY_INTERSECTION]
    }
    Gfx10_3 [FAST_FMA FMA_MIX DOT_PRODUCTS RAY_INTERSECTION NGG] {
        NAVI21 "navi21" "gfx1030" [VRS_DEPTH_BUG]
        NAVI22 "navi22" "gfx1031" [VRS_DEPTH_BUG]
        VANGOGH "vangogh" "gfx1033" [VRS_DEPTH_BUG IMAGE_LOAD_DCC_BUG]
        NAVI23 "navi23" "gfx1032" [NGG_PASSTHROUGH_WITHOUT_MESSAGE IMAGE_LOAD_DCC_BUG]
        NAVI24 "navi24" "gfx1034" [NGG_PASSTHROUGH_WITHOUT_MESSAGE]
        REMBRANDT "rembrandt" "gfx1035" [NGG_PASSTHROUGH_WITHOUT_MESSAGE IMAGE_LOAD_DCC_BUG]
        RAPHAEL_MENDOCINO "raphael_mendocino" "gfx1036" [NGG_PASSTHROUGH_WITHOUT_MESSAGE]
    }
    Gfx11 [FAST_FMA FMA_MIX DOT_PRODUCTS RAY_INTERSECTION NGG NGG_PASSTHROUGH_WITHOUT_MESSAGE] {
        NAVI31 "navi31" "gfx1100" [LARGE_VGPR_FILE]
        NAVI32 "navi32" "gfx1101" [LARGE_VGPR_FILE]
        NAVI33 "navi33" "gfx1102" []
        PHOENIX "phoenix" "gfx1103" []
        PHOENIX2 "phoenix2" "gfx1103" []
    }
    Gfx11_5 [FAST_FMA FMA_MIX DOT_PRODUCTS RAY_INTERSECTION NGG NGG_PASSTHROUGH_WITHOUT_MESSAGE] {
        STRIX1 "strix1" "gfx1150" [POINT_SAMPLE_ACCELERATION]
        STRIX_HALO "strix_halo" "gfx1151" [POINT_SAMPLE_ACCELERATION LARGE_VGPR_FILE]
        KRACKAN1 "krackan1" "gfx1152" [POINT_SAMPLE_ACCELERATION]
        GFX1153 "gfx1153" "gfx1153" []
    }
    Gfx12 [FAST_FMA FMA_MIX DOT_PRODUCTS RAY_INTERSECTION NGG NGG_PASSTHROUGH_WITHOUT_MESSAGE] {
        GFX1200 "gfx1200" "gfx1200" [LARGE_VGPR_FILE]
        GFX1201 "gfx1201" "gfx1201" [LARGE_VGPR_FILE]
    }
}

/// What a shader takes of a compute unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    pub wave: WaveSize,
    pub vgprs: u32,
    /// Numbered SGPRs, without VCC.
    pub sgprs: u32,
    /// Per workgroup. For a fragment shader, its attributes count too.
    pub lds_bytes: u32,
    /// Invocations per workgroup; one wave's for a stage without workgroups.
    pub workgroup_size: u32,
    /// A workgroup spreads over both compute units of a workgroup processor.
    pub wgp_mode: bool,
}

impl Chip {
    pub const MAX_VGPRS: u32 = 256;
    pub const MAX_LDS_BYTES: u32 = 64 * 1024;

    /// From a gfx number or Mesa's name, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.trim();
        Self::ALL.iter().copied().find(|chip| {
            name.eq_ignore_ascii_case(chip.name()) || name.eq_ignore_ascii_case(chip.gfx_name())
        })
    }

    #[inline]
    fn facts(self) -> &'static Facts {
        &FACTS[usize::from(self.0)]
    }

    /// Mesa's name, such as `navi31`.
    pub fn name(self) -> &'static str {
        self.facts().name
    }

    /// The gfx number, such as `gfx1100`, which is also LLVM's name for the processor.
    pub fn gfx_name(self) -> &'static str {
        self.facts().gfx_name
    }

    #[inline]
    pub fn generation(self) -> Generation {
        self.facts().generation
    }

    #[inline]
    pub fn has(self, features: Features) -> bool {
        self.facts().features.contains(features)
    }

    /// Whether it has an instruction. A few came with one chip, ahead of their generation.
    #[inline]
    pub fn runs(self, opcode: Opcode) -> bool {
        let needs = match opcode {
            _ if self.generation() != Gfx9 => Features::empty(),
            Opcode::VXnorB32 | Opcode::VFmacF32 => Features::DOT_PRODUCTS,
            _ if opcode.is_mixed_precision() => Features::FMA_MIX,
            _ => Features::empty(),
        };
        opcode.exists_on(self.generation()) && self.has(needs)
    }

    pub fn max_waves_per_simd(self) -> u32 {
        match self.generation() {
            _ if self.has(Features::EIGHT_WAVES) => 8,
            Gfx7 | Gfx8 | Gfx9 => 10,
            Gfx10 => 20,
            _ => 16,
        }
    }

    pub fn simds_per_cu(self) -> u32 {
        if self.generation() >= Gfx10 { 2 } else { 4 }
    }

    /// VGPRs that the waves of a SIMD share.
    pub fn physical_vgprs(self, wave: WaveSize) -> u32 {
        let wave64 = match self.generation() {
            _ if self.has(Features::LARGE_VGPR_FILE) => 768,
            Gfx7 | Gfx8 | Gfx9 => 256,
            _ => 512,
        };
        wave64 * 64 / wave.lanes()
    }

    /// A wave is given a multiple of this many VGPRs.
    pub fn vgpr_granule(self, wave: WaveSize) -> u32 {
        if self.generation() >= Gfx10_3 {
            self.physical_vgprs(wave) / 64
        } else {
            self.vgpr_encoding_granule(wave)
        }
    }

    /// The unit of the VGPR count in a shader's resource register.
    pub fn vgpr_encoding_granule(self, wave: WaveSize) -> u32 {
        4 * 64 / wave.lanes()
    }

    /// The VGPRs that a wave gets when it uses so many.
    pub fn allocated_vgprs(self, used: u32, wave: WaveSize) -> u32 {
        used.max(1).next_multiple_of(self.vgpr_granule(wave))
    }

    /// The most VGPRs that a wave can use with so many waves on its SIMD.
    pub fn vgpr_budget(self, waves: u32, wave: WaveSize) -> u32 {
        let share = self.physical_vgprs(wave) / waves.max(1);
        (share - share % self.vgpr_granule(wave)).min(Self::MAX_VGPRS)
    }

    /// The size of the SGPR file and its granule. From GFX10 every wave has its own SGPRs.
    fn sgpr_file(self) -> Option<(u32, u32)> {
        match self.generation() {
            _ if self.has(Features::SGPR_INIT_BUG) => Some((800, 96)),
            Gfx7 => Some((512, 8)),
            Gfx8 | Gfx9 => Some((800, 16)),
            _ => None,
        }
    }

    /// SGPRs allocated beyond the numbered ones: VCC, then the XNACK mask, then the scratch
    /// base that GFX9 uses.
    fn extra_sgprs(self) -> u32 {
        match self.generation() {
            Gfx9 => 6,
            _ if self.has(Features::XNACK) => 4,
            _ => 2,
        }
    }

    /// The SGPRs that a wave gets when it uses so many numbered ones.
    pub fn allocated_sgprs(self, used: u32) -> u32 {
        self.sgpr_file().map_or(128, |(_, granule)| {
            (used + self.extra_sgprs()).next_multiple_of(granule)
        })
    }

    /// The most numbered SGPRs that a wave can use with so many waves on its SIMD.
    pub fn sgpr_budget(self, waves: u32) -> u32 {
        let Some((file, granule)) = self.sgpr_file() else {
            return 106;
        };
        let share = (file / waves.max(1)).min(128);
        let addressable = if self.generation() == Gfx7 { 104 } else { 102 };
        ((share - share % granule).max(granule) - self.extra_sgprs()).min(addressable)
    }

    /// A workgroup is given a multiple of this much LDS.
    pub fn lds_granule(self) -> u32 {
        if self.generation() >= Gfx10_3 {
            1024
        } else {
            512
        }
    }

    /// A wave is given a multiple of this much scratch memory.
    pub fn scratch_granule(self) -> u32 {
        if self.generation() >= Gfx11 {
            256
        } else {
            1024
        }
    }

    /// The waves that each SIMD must hold for one workgroup to fit.
    pub fn min_waves_per_simd(self, usage: &Usage) -> u32 {
        let simds = self.simds_per_cu() << u32::from(usage.wgp_mode);
        usage
            .workgroup_size
            .max(1)
            .div_ceil(usage.wave.lanes())
            .div_ceil(simds)
    }

    /// Occupancy: the waves of such a shader that fit on a SIMD.
    pub fn waves_per_simd(self, usage: &Usage) -> u32 {
        let by_vgprs =
            self.physical_vgprs(usage.wave) / self.allocated_vgprs(usage.vgprs, usage.wave);
        let by_sgprs = self.sgpr_file().map_or(u32::MAX, |(file, _)| {
            file / self.allocated_sgprs(usage.sgprs)
        });
        let waves = self.max_waves_per_simd().min(by_vgprs).min(by_sgprs);

        // Waves come in whole workgroups, which share the LDS and the barriers.
        let cus = 1 + u32::from(usage.wgp_mode);
        let simds = self.simds_per_cu() * cus;
        let group_waves = usage.workgroup_size.max(1).div_ceil(usage.wave.lanes());
        let mut groups = waves * simds / group_waves;
        if usage.lds_bytes > 0 {
            let lds = usage.lds_bytes.next_multiple_of(self.lds_granule());
            groups = groups.min(Self::MAX_LDS_BYTES * cus / lds);
        }
        if group_waves > 1 {
            groups = groups.min(16 * cus);
        }
        (groups * group_waves).div_ceil(simds)
    }
}

impl fmt::Display for Chip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.gfx_name())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("unknown chip `{0}`: give a gfx number such as gfx1100, or a name such as navi31")]
pub struct UnknownChip(String);

impl std::str::FromStr for Chip {
    type Err = UnknownChip;

    fn from_str(name: &str) -> Result<Self, UnknownChip> {
        Self::from_name(name).ok_or_else(|| UnknownChip(name.to_owned()))
    }
}
