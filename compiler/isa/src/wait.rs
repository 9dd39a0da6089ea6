//! The immediates of `s_waitcnt`, `s_waitcnt_depctr` and `s_delay_alu`.

use crate::Generation;

/// `s_waitcnt`: waits until each counter is at most its value. GFX12 has one instruction for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waitcnt {
    pub vm: u8,
    pub exp: u8,
    pub lgkm: u8,
}

impl Waitcnt {
    /// The largest value of each counter, which does not wait.
    pub const fn none(generation: Generation) -> Self {
        let (vm, lgkm) = match generation {
            Generation::Gfx7 | Generation::Gfx8 => (15, 15),
            Generation::Gfx9 => (63, 15),
            _ => (63, 63),
        };
        Self { vm, exp: 7, lgkm }
    }

    /// A value past a counter's largest does not wait.
    pub fn pack(self, generation: Generation) -> u16 {
        let none = Self::none(generation);
        let vm = u16::from(self.vm.min(none.vm));
        let exp = u16::from(self.exp.min(none.exp));
        let lgkm = u16::from(self.lgkm.min(none.lgkm));
        if generation >= Generation::Gfx11 {
            vm << 10 | lgkm << 4 | exp
        } else {
            vm >> 4 << 14 | lgkm << 8 | exp << 4 | vm & 0xf
        }
    }

    pub fn unpack(immediate: u16, generation: Generation) -> Self {
        let (vm, exp, lgkm) = if generation >= Generation::Gfx11 {
            (immediate >> 10, immediate, immediate >> 4)
        } else {
            (
                immediate >> 14 << 4 | immediate & 0xf,
                immediate >> 4,
                immediate >> 8,
            )
        };
        let none = Self::none(generation);
        Self {
            vm: vm as u8 & none.vm,
            exp: exp as u8 & none.exp,
            lgkm: lgkm as u8 & none.lgkm,
        }
    }
}

/// `s_waitcnt_depctr`: waits until each dependency counter is at most its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Depctr {
    /// VALU writes of VGPRs.
    pub va_vdst: u8,
    /// VALU writes of SGPRs.
    pub va_sdst: u8,
    /// VALU reads of SGPRs.
    pub va_ssrc: u8,
    pub hold_cnt: u8,
    /// Reads of VGPRs by memory instructions.
    pub vm_vsrc: u8,
    /// VALU writes of VCC.
    pub va_vcc: u8,
    /// SALU writes of SGPRs.
    pub sa_sdst: u8,
}

impl Depctr {
    /// Waits for nothing.
    pub const NONE: Self = Self::unpack(u16::MAX);

    pub const fn pack(self) -> u16 {
        (self.va_vdst as u16 & 15) << 12
            | (self.va_sdst as u16 & 7) << 9
            | (self.va_ssrc as u16 & 1) << 8
            | (self.hold_cnt as u16 & 1) << 7
            | (self.vm_vsrc as u16 & 7) << 2
            | (self.va_vcc as u16 & 1) << 1
            | self.sa_sdst as u16 & 1
    }

    pub const fn unpack(immediate: u16) -> Self {
        Self {
            va_vdst: (immediate >> 12) as u8,
            va_sdst: (immediate >> 9) as u8 & 7,
            va_ssrc: (immediate >> 8) as u8 & 1,
            hold_cnt: (immediate >> 7) as u8 & 1,
            vm_vsrc: (immediate >> 2) as u8 & 7,
            va_vcc: (immediate >> 1) as u8 & 1,
            sa_sdst: immediate as u8 & 1,
        }
    }
}

/// What an instruction is delayed for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Delay {
    #[default]
    None,
    /// The VALU instruction 1 to 4 back.
    Valu(u8),
    /// The transcendental instruction 1 to 3 back.
    Transcendental(u8),
    FmaAccumulator,
    /// 1 to 3 cycles after an SALU instruction.
    Salu(u8),
}

impl Delay {
    const fn pack(self) -> u16 {
        match self {
            Self::None => 0,
            Self::Valu(back) => back as u16,
            Self::Transcendental(back) => 4 + back as u16,
            Self::FmaAccumulator => 8,
            Self::Salu(cycles) => 8 + cycles as u16,
        }
    }

    const fn unpack(field: u16) -> Self {
        match field as u8 & 15 {
            back @ 1..=4 => Self::Valu(back),
            code @ 5..=7 => Self::Transcendental(code - 4),
            8 => Self::FmaAccumulator,
            code @ 9..=11 => Self::Salu(code - 8),
            _ => Self::None,
        }
    }
}

/// `s_delay_alu`: a hint for the next instruction, and for the one `skip` (0 to 5) after that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DelayAlu {
    pub first: Delay,
    pub skip: u8,
    pub second: Delay,
}

impl DelayAlu {
    pub const fn pack(self) -> u16 {
        self.first.pack() | (self.skip as u16 & 7) << 4 | self.second.pack() << 7
    }

    pub const fn unpack(immediate: u16) -> Self {
        Self {
            first: Delay::unpack(immediate),
            skip: (immediate >> 4) as u8 & 7,
            second: Delay::unpack(immediate >> 7),
        }
    }
}
