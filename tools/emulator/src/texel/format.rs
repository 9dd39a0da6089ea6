//! Texel formats: from bytes in memory to the four channels of a shader, and back.

use half::f16;

use crate::Generation;

/// Four channels in memory order, before any swizzle: float bits, or integers for integer formats.
pub type Texel = [u32; 4];

/// How the bits of a texel are divided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// The width of each channel, from the least significant bit. Absent channels are 0.
    Channels([u8; 4]),
    /// Three 9-bit mantissas and a 5-bit exponent.
    SharedExponent,
    /// BC1 to BC7: blocks of 4 by 4 texels.
    Block(u8),
}

/// What the bits of a channel mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Float,
    Srgb,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub layout: Layout,
    pub number: Number,
}

use Layout::{Block, Channels, SharedExponent};
use Number::{Float, Sint, Snorm, Srgb, Sscaled, Uint, Unorm, Uscaled};

const FIXED: &[Number] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint];
const ANY: &[Number] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float];
const WIDE: &[Number] = &[Uint, Sint, Float];

/// Descriptor formats: a layout, its kinds of number in order, and its first id on GFX10 and GFX11.
#[rustfmt::skip]
const DESCRIPTOR_FORMATS: &[(Layout, &[Number], u32, u32)] = &[
    (Channels([8, 0, 0, 0]), FIXED, 1, 1),
    (Channels([16, 0, 0, 0]), ANY, 7, 7),
    (Channels([8, 8, 0, 0]), FIXED, 14, 14),
    (Channels([32, 0, 0, 0]), WIDE, 20, 20),
    (Channels([16, 16, 0, 0]), ANY, 23, 23),
    (Channels([11, 11, 10, 0]), &[Float], 36, 30),
    (Channels([10, 11, 11, 0]), &[Float], 43, 31),
    (Channels([2, 10, 10, 10]), &[Unorm, Snorm], 44, 32),
    (Channels([2, 10, 10, 10]), &[Uint, Sint], 48, 34),
    (Channels([10, 10, 10, 2]), FIXED, 50, 36),
    (Channels([8, 8, 8, 8]), FIXED, 56, 42),
    (Channels([32, 32, 0, 0]), WIDE, 62, 48),
    (Channels([16, 16, 16, 16]), ANY, 65, 51),
    (Channels([32, 32, 32, 0]), WIDE, 72, 58),
    (Channels([32, 32, 32, 32]), WIDE, 75, 61),
    (Channels([8, 0, 0, 0]), &[Srgb], 128, 64),
    (Channels([8, 8, 0, 0]), &[Srgb], 129, 65),
    (Channels([8, 8, 8, 8]), &[Srgb], 130, 66),
    (SharedExponent, &[Float], 132, 67),
    (Channels([5, 6, 5, 0]), &[Unorm], 133, 68),
    (Channels([5, 5, 5, 1]), &[Unorm], 134, 69),
    (Channels([1, 5, 5, 5]), &[Unorm], 135, 70),
    (Channels([4, 4, 4, 4]), &[Unorm], 136, 71),
    (Channels([4, 4, 0, 0]), &[Unorm], 137, 72),
    (Channels([32, 0, 0, 0]), &[Float], 140, 75),
    (Block(1), &[Unorm, Srgb], 169, 109),
    (Block(2), &[Unorm, Srgb], 171, 111),
    (Block(3), &[Unorm, Srgb], 173, 113),
    (Block(4), &[Unorm, Snorm], 175, 115),
    (Block(5), &[Unorm, Snorm], 177, 117),
    (Block(6), &[Unorm, Snorm], 179, 119),
    (Block(7), &[Unorm, Srgb], 181, 121),
];

impl Format {
    /// From the `FORMAT` field of a buffer or image descriptor, or of a typed buffer instruction.
    /// Before GFX10 it is a buffer's data format, with its number format above.
    pub fn from_descriptor(generation: Generation, id: u32) -> Option<Self> {
        if generation < Generation::Gfx10 {
            return Self::from_parts(id % 16, id / 16);
        }
        DESCRIPTOR_FORMATS
            .iter()
            .find_map(|&(layout, numbers, gfx10, gfx11)| {
                let first = if generation >= Generation::Gfx11 {
                    gfx11
                } else {
                    gfx10
                };
                let number = *numbers.get(id.checked_sub(first)? as usize)?;
                Some(Self { layout, number })
            })
    }

    /// From a data format and a number format, before GFX10. Render targets have most of them.
    pub fn from_parts(data: u32, number: u32) -> Option<Self> {
        let layout = match data {
            13 => Channels([32, 32, 32, 0]),
            20..34 => return None,
            34 => SharedExponent,
            35..=41 => Block(data as u8 - 34),
            57 => Channels([4, 4, 0, 0]),
            _ => Self::from_color_target(data, 0)?.layout,
        };
        let number = match number {
            7 => Float,
            9 => Srgb,
            _ => *FIXED.get(number as usize)?,
        };
        Some(Self { layout, number })
    }

    /// From the `FORMAT` and `NUMBER_TYPE` fields of `CB_COLOR_INFO`.
    pub fn from_color_target(format: u32, number_type: u32) -> Option<Self> {
        let layout = match format {
            1 => Channels([8, 0, 0, 0]),
            2 => Channels([16, 0, 0, 0]),
            3 => Channels([8, 8, 0, 0]),
            4 => Channels([32, 0, 0, 0]),
            5 => Channels([16, 16, 0, 0]),
            6 => Channels([11, 11, 10, 0]),
            7 => Channels([10, 11, 11, 0]),
            8 => Channels([2, 10, 10, 10]),
            9 => Channels([10, 10, 10, 2]),
            10 => Channels([8, 8, 8, 8]),
            11 => Channels([32, 32, 0, 0]),
            12 => Channels([16, 16, 16, 16]),
            14 => Channels([32, 32, 32, 32]),
            16 => Channels([5, 6, 5, 0]),
            17 => Channels([5, 5, 5, 1]),
            18 => Channels([1, 5, 5, 5]),
            19 => Channels([4, 4, 4, 4]),
            24 => SharedExponent,
            _ => return None,
        };
        let numbers = [Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Srgb, Float];
        Some(Self {
            layout,
            number: *numbers.get(number_type as usize)?,
        })
    }

    /// The size of a texel, or of a block of them.
    pub fn bytes(self) -> usize {
        match self.layout {
            Channels(widths) => usize::from(widths.iter().sum::<u8>() / 8),
            SharedExponent => 4,
            Block(1 | 4) => 8,
            Block(_) => 16,
        }
    }

    pub fn channels(self) -> usize {
        match self.layout {
            Channels(widths) => widths.iter().filter(|&&width| width != 0).count(),
            SharedExponent | Block(6) => 3,
            Block(4) => 1,
            Block(5) => 2,
            Block(_) => 4,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self.number, Uint | Sint)
    }

    /// The number 1 as a channel of this format.
    pub fn one(self) -> u32 {
        if self.is_integer() { 1 } else { 1f32.to_bits() }
    }

    /// Reads the texel at the start of `bytes`, or the first of a block. Absent channels are
    /// 0, 0, 0 and 1.
    #[inline]
    pub fn decode(self, bytes: &[u8]) -> Texel {
        match (self.layout, self.number, bytes.as_chunks::<4>().0) {
            (Channels([8, 8, 8, 8]), Unorm, &[texel, ..]) => {
                texel.map(|byte| (f32::from(byte) / 255.0).to_bits())
            }
            (Channels([32, 32, 32, 32]), _, &[r, g, b, a, ..]) => {
                [r, g, b, a].map(u32::from_le_bytes)
            }
            (Channels([32, 0, 0, 0]), _, &[r, ..]) => [u32::from_le_bytes(r), 0, 0, self.one()],
            _ => self.decode_any(bytes),
        }
    }

    /// See [`crate::Peculiarities::unsigned_alpha`].
    pub(crate) fn decode_with_unsigned_alpha(self, bytes: &[u8]) -> Texel {
        let mut texel = self.decode(bytes);
        let number = match (self.layout, self.number) {
            (Channels([10, 10, 10, 2]), Snorm) => Unorm,
            (Channels([10, 10, 10, 2]), Sscaled) => Uscaled,
            (Channels([10, 10, 10, 2]), Sint) => Uint,
            _ => return texel,
        };
        texel[3] = Self { number, ..self }.decode(bytes)[3];
        texel
    }

    fn decode_any(self, bytes: &[u8]) -> Texel {
        let mut texel = [0, 0, 0, self.one()];
        let mut word = [0; 16];
        word[..self.bytes()].copy_from_slice(&bytes[..self.bytes()]);
        let mut bits = u128::from_le_bytes(word);
        match self.layout {
            Channels(widths) => {
                for (channel, width) in widths.into_iter().map(u32::from).enumerate() {
                    if width != 0 {
                        let field = bits as u32 & ones(width);
                        texel[channel] = self.number_of(channel).decode(field, width);
                        bits >>= width;
                    }
                }
            }
            SharedExponent => {
                let scale = 2f32.powi((bits >> 27) as i32 - 24);
                for (channel, value) in texel[..3].iter_mut().enumerate() {
                    *value = (((bits >> (9 * channel)) as u32 & ones(9)) as f32 * scale).to_bits();
                }
            }
            Block(_) => return self.decode_in_block(bytes, 0, 0),
        }
        texel
    }

    /// Writes a texel at the start of `bytes`, clamping each channel to its range. Compressed
    /// formats cannot be written.
    pub fn encode(self, texel: Texel, bytes: &mut [u8]) {
        if let (Channels([32, 0, 0, 0]), Some(bytes)) = (self.layout, bytes.first_chunk_mut()) {
            *bytes = texel[0].to_le_bytes();
            return;
        }
        if let (Channels([8, 8, 8, 8]), Unorm, Some(bytes)) =
            (self.layout, self.number, bytes.first_chunk_mut::<4>())
        {
            // The only tie, at one half, goes up to an even number.
            *bytes = texel.map(|bits| (f64::from(f32::from_bits(bits)) * 255.0 + 0.5) as u8);
            return;
        }
        let bits = match self.layout {
            Channels(widths) => {
                let present = widths
                    .into_iter()
                    .map(u32::from)
                    .enumerate()
                    .filter(|c| c.1 != 0);
                present.rev().fold(0, |bits: u128, (channel, width)| {
                    let field = self.number_of(channel).encode(texel[channel], width);
                    bits << width | u128::from(field & ones(width))
                })
            }
            SharedExponent => encode_shared_exponent(texel).into(),
            Block(_) => return,
        };
        bytes[..self.bytes()].copy_from_slice(&bits.to_le_bytes()[..self.bytes()]);
    }

    /// The alpha of an sRGB format is linear.
    pub(super) fn number_of(self, channel: usize) -> Number {
        if self.number == Srgb && channel == 3 {
            Unorm
        } else {
            self.number
        }
    }
}

fn ones(width: u32) -> u32 {
    u32::MAX >> (32 - width)
}

impl Number {
    pub(super) fn decode(self, field: u32, width: u32) -> u32 {
        let signed = (field << (32 - width)) as i32 >> (32 - width);
        let unit = || field as f32 / ones(width) as f32;
        let value = match self {
            Uint => return field,
            Sint => return signed as u32,
            Unorm => unit(),
            Snorm => (signed as f32 / (ones(width) >> 1) as f32).max(-1.0),
            Uscaled => field as f32,
            Sscaled => signed as f32,
            Srgb if unit() <= 0.04045 => unit() / 12.92,
            Srgb => ((unit() + 0.055) / 1.055).powf(2.4),
            Float if width == 32 => return field,
            Float if width == 16 => f16::from_bits(field as u16).to_f32(),
            // The 10- and 11-bit floats are halves with no sign and a shorter mantissa.
            Float => f16::from_bits((field << (15 - width)) as u16).to_f32(),
        };
        value.to_bits()
    }

    fn encode(self, bits: u32, width: u32) -> u32 {
        let value = f32::from_bits(bits);
        let (max, signed_max) = (ones(width), (ones(width) >> 1) as i32);
        let unit = |value: f32| {
            (f64::from(value.clamp(0.0, 1.0)) * f64::from(max)).round_ties_even() as u32
        };
        match self {
            Uint => bits.min(max),
            Sint => (bits as i32).clamp(!signed_max, signed_max) as u32,
            Unorm => unit(value),
            Snorm => (value.clamp(-1.0, 1.0) * signed_max as f32).round_ties_even() as i32 as u32,
            Uscaled => (value as u32).min(max),
            Sscaled => (value as i32).clamp(!signed_max, signed_max) as u32,
            Srgb if value <= 0.003_130_8 => unit(value * 12.92),
            Srgb => unit(1.055 * value.powf(1.0 / 2.4) - 0.055),
            Float if width == 32 => bits,
            Float if width == 16 => f16::from_f32(value).to_bits().into(),
            Float if value.is_nan() => max,
            Float if value <= 0.0 => 0,
            Float => {
                let finite = if value.is_finite() {
                    value.min(f16::MAX.to_f32())
                } else {
                    value
                };
                u32::from(f16::from_f32(finite).to_bits()) >> (15 - width)
            }
        }
    }
}

fn encode_shared_exponent(texel: Texel) -> u32 {
    const LARGEST: f32 = 65408.0;
    let clamp = |bits| {
        Some(f32::from_bits(bits))
            .filter(|x| *x > 0.0)
            .map_or(0.0, |x| x.min(LARGEST))
    };
    let rgb = [texel[0], texel[1], texel[2]].map(clamp);
    let mantissa = |value: f32, exponent: i32| (value * 2f32.powi(24 - exponent) + 0.5) as u32;
    let largest = rgb.into_iter().fold(0.0, f32::max);
    let exponent = (0..31)
        .find(|&exponent| mantissa(largest, exponent) < 512)
        .unwrap_or(31);
    rgb.iter().rev().fold(exponent as u32, |bits, &value| {
        bits << 9 | mantissa(value, exponent)
    })
}
