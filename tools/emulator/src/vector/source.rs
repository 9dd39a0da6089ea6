//! Reading a vector instruction's source: from registers, other lanes, or parts of a dword.

use raddle_isa::{Operand, Register, Swizzle};

use super::kernel::{Planes, Type};
use crate::bits::{all_if, bit, field, lanes, signed_field};
use crate::float::from_half;
use crate::registers::{Lanes, Registers};
use crate::{Generation, Wave};

#[derive(Clone, Copy)]
pub enum Origin {
    Operand(Operand, raddle_isa::Type),
    /// Element `index` of an attribute's `[P0, P10, P20]`.
    Parameter {
        attribute: u8,
        channel: u8,
        index: usize,
    },
}

#[derive(Clone, Copy)]
pub enum Part {
    Whole,
    Field {
        first: u32,
        width: u32,
        signed: bool,
    },
    /// Which half of the register each half of the value comes from.
    Halves {
        low: bool,
        high: bool,
    },
}

impl Part {
    pub fn half(high: bool) -> Self {
        if high {
            Self::Field {
                first: 16,
                width: 16,
                signed: false,
            }
        } else {
            Self::Whole
        }
    }
}

#[derive(Clone, Copy)]
pub struct Source {
    pub origin: Origin,
    /// As the kernel takes it.
    pub ty: Type,
    /// Every lane reads this lane of its quad, active or not.
    pub quad_lane: Option<usize>,
    pub part: Part,
    /// The register holds a half, and the kernel takes a single.
    pub widen: bool,
    /// `abs` and `neg`: the bits to clear, then to flip, in the word that has the sign.
    pub clear: u32,
    pub flip: u32,
}

impl Source {
    pub fn new(origin: Origin, ty: Type) -> Self {
        Self {
            origin,
            ty,
            quad_lane: None,
            part: Part::Whole,
            widen: false,
            clear: 0,
            flip: 0,
        }
    }

    pub fn set_signs(&mut self, abs: bool, neg: bool) {
        let sign = if self.ty.bits() == 16 {
            1 << 15
        } else {
            1 << 31
        };
        (self.clear, self.flip) = (sign * u32::from(abs), sign * u32::from(neg));
    }

    /// Fills `planes` with the raw value, and returns its poison.
    #[inline]
    pub fn fetch(&self, wave: &Wave, planes: &mut Planes) -> u64 {
        let registers = &wave.registers;
        let wide = self.ty.bits() == 64;
        match self.origin {
            Origin::Operand(Operand::Register(register), _) if register.is_vgpr() => {
                let first = usize::from(register.number());
                planes[0] = registers.vgprs[first];
                if wide {
                    planes[1] = registers.vgprs[(first + 1) % 256];
                    return registers.poison_of(register.into());
                }
                registers.vgpr_poison[first]
            }
            Origin::Operand(operand, ty) => {
                let (value, poison) = registers.uniform(operand, ty);
                planes[0].fill(value as u32);
                if wide {
                    planes[1].fill((value >> 32) as u32);
                }
                // A register that is only partly poison holds a lane mask or a 16-bit value.
                all_if(poison as u32 == u32::MAX || (poison >> 32) as u32 == u32::MAX)
            }
            Origin::Parameter {
                attribute,
                channel,
                index,
            } => {
                let mut poison = all_if(registers.scalar(Register::M0).1 != 0);
                for (quad, values) in planes[0].chunks_exact_mut(4).enumerate() {
                    match wave.parameters.get(quad, attribute, channel) {
                        Some(parameters) => values.fill(parameters[index]),
                        None => poison |= 0xf << (4 * quad),
                    }
                }
                poison
            }
        }
    }

    /// Applies the modifiers to the first `count` lanes, and returns the new poison.
    #[inline]
    pub fn modify(&self, planes: &mut Planes, count: usize, mut poison: u64) -> u64 {
        if let Some(lane) = self.quad_lane {
            planes[0]
                .chunks_exact_mut(4)
                .for_each(|quad| quad.fill(quad[lane]));
            poison = (poison >> lane & 0x1111_1111_1111_1111) * 0xf;
        }
        let values = &mut planes[usize::from(self.ty.bits() == 64)][..count];
        match self.part {
            Part::Whole => {}
            Part::Field {
                first,
                width,
                signed: false,
            } => update(values, |bits| field(bits, first, width)),
            Part::Field {
                first,
                width,
                signed: true,
            } => update(values, |bits| signed_field(bits, first, width) as u32),
            Part::Halves { low, high } => update(values, |bits| {
                field(bits, 16 * u32::from(low), 16) | field(bits, 16 * u32::from(high), 16) << 16
            }),
        }
        if self.widen {
            update(values, |bits| from_half(bits).to_bits());
        }
        if self.clear | self.flip != 0 {
            update(values, |bits| bits & !self.clear ^ self.flip);
        }
        poison
    }
}

#[inline]
pub fn update(values: &mut [u32], function: impl Fn(u32) -> u32) {
    values
        .iter_mut()
        .for_each(|value| *value = function(*value));
}

/// Turns denormals into zeros of the same sign.
#[inline]
pub fn flush_denormals(planes: &mut Planes, count: usize, ty: Type) {
    let [low, high] = planes;
    match ty {
        Type::Float16 => update(&mut low[..count], |bits| {
            if bits & 0x7c00 == 0 {
                bits & 0x8000
            } else {
                bits
            }
        }),
        Type::Float32 => update(&mut low[..count], |bits| {
            if bits & 0x7f80_0000 == 0 {
                bits & 1 << 31
            } else {
                bits
            }
        }),
        _ => {
            for (low, high) in low
                .iter_mut()
                .zip(high)
                .filter(|(_, high)| **high & 0x7ff0_0000 == 0)
            {
                (*low, *high) = (0, *high & 1 << 31);
            }
        }
    }
}

/// Which lane each lane takes its first source from.
#[derive(Clone, Copy)]
pub struct Shuffle {
    pub from: Lanes<Option<u8>>,
    /// The lanes that may be written.
    pub enabled: u64,
    /// A lane with no source reads zero. Otherwise it is not written.
    pub bound_control: bool,
    pub fetch_inactive: bool,
}

impl Shuffle {
    pub fn new(
        from: impl Fn(u32) -> Option<u32>,
        bound_control: bool,
        fetch_inactive: bool,
    ) -> Self {
        let from = std::array::from_fn(|lane| from(lane as u32).map(|lane| lane as u8 % 64));
        Self {
            from,
            enabled: u64::MAX,
            bound_control,
            fetch_inactive,
        }
    }

    /// `None` if it is no DPP of this generation.
    pub fn dpp(swizzle: Swizzle, generation: Generation) -> Option<Self> {
        let rdna = generation >= Generation::Gfx10;
        match swizzle {
            Swizzle::Dpp8 {
                lanes: [a, b, c],
                fetch_inactive,
            } if rdna => {
                let selects = u32::from_le_bytes([a, b, c, 0]);
                Some(Self::new(
                    |lane| Some(lane & !7 | field(selects, lane % 8 * 3, 3)),
                    true,
                    fetch_inactive,
                ))
            }
            Swizzle::Dpp16 {
                control,
                row_mask,
                bank_mask,
                bound_control,
                fetch_inactive,
            } => {
                let (control, amount) = (u32::from(control), u32::from(control) % 16);
                let in_row = |lane: u32, from: u32| (from < 16).then_some(lane & !15 | from);
                let from: &dyn Fn(u32) -> Option<u32> = match control {
                    0..=0xff => &|lane| Some(lane & !3 | field(control, lane % 4 * 2, 2)),
                    0x101..=0x10f => &|lane| in_row(lane, lane % 16 + amount),
                    0x111..=0x11f => &|lane| in_row(lane, (lane % 16).wrapping_sub(amount)),
                    0x121..=0x12f => &|lane| in_row(lane, lane.wrapping_sub(amount) % 16),
                    0x140 => &|lane| Some(lane ^ 15),
                    0x141 => &|lane| Some(lane ^ 7),
                    0x150..=0x15f if rdna => &|lane| in_row(lane, amount),
                    0x160..=0x16f if rdna => &|lane| Some(lane ^ amount),
                    _ if rdna => return None,
                    // Shifts and rotations of the whole wave, and broadcasts into later rows.
                    0x130 => &|lane| (lane < 63).then_some(lane + 1),
                    0x134 => &|lane| Some(lane + 1),
                    0x138 => &|lane| lane.checked_sub(1),
                    0x13c => &|lane| Some(lane + 63),
                    0x142 => &|lane| (lane & !15).checked_sub(1),
                    0x143 => &|lane| (lane & !31).checked_sub(1),
                    _ => return None,
                };
                let enabled =
                    (0..64).filter(|lane| bit(row_mask, lane / 16) && bit(bank_mask, lane / 4 % 4));
                Some(Self {
                    enabled: enabled.map(|lane| 1 << lane).sum(),
                    ..Self::new(from, bound_control, fetch_inactive && rdna)
                })
            }
            _ => None,
        }
    }

    /// Moves the values and their poison, and returns the lanes to write.
    pub fn apply(&self, registers: &Registers, values: &mut Lanes, poison: &mut u64) -> u64 {
        let (exec, before, poison_before) = (registers.exec(), *values, std::mem::take(poison));
        let readable = if self.fetch_inactive {
            registers.all_lanes()
        } else {
            exec
        };
        let mut written = exec & self.enabled;
        for lane in lanes(written) {
            match self.from[lane]
                .map(usize::from)
                .filter(|&from| bit(readable, from))
            {
                Some(from) => {
                    values[lane] = before[from];
                    *poison |= (poison_before >> from & 1) << lane;
                }
                None if self.bound_control => values[lane] = 0,
                None => written &= !(1 << lane),
            }
        }
        written
    }
}
