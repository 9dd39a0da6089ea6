//! Sampler YCbCr conversions, which are shader code on AMD's chips.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ycbcr {
    pub format: YcbcrFormat,
    pub model: YcbcrModel,
    pub narrow_range: bool,
    /// Where Cr, Y, Cb and alpha come from.
    pub swizzle: [Swizzle; 4],
    /// For each axis: chroma samples lie on the even luma samples, and not between two.
    pub cosited: [bool; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct YcbcrFormat {
    pub planes: u8,
    pub bits: u8,
    /// For each axis: the chroma planes have half the size.
    pub halved: [bool; 2],
}

impl YcbcrFormat {
    /// The format with this `VkFormat` number. RADV ignores the conversion of any other.
    pub fn from_vulkan(number: u32) -> Option<Self> {
        const CORE: u32 = 1_000_156_000;
        const TWO_FULL_PLANES: u32 = 1_000_330_000;
        /// Each depth of core formats has these in a row.
        const ARRANGEMENTS: [(u8, [bool; 2]); 7] = [
            (1, [false; 2]),
            (1, [false; 2]),
            (3, [true; 2]),
            (2, [true; 2]),
            (3, [true, false]),
            (2, [true, false]),
            (3, [false; 2]),
        ];
        let mut depths = [(8, 0), (10, 10), (12, 20), (16, 27)].into_iter().zip(0..);
        depths.find_map(|((bits, first), rank)| {
            let (planes, halved) = match number == TWO_FULL_PLANES + rank {
                true => (2, [false; 2]),
                false => *ARRANGEMENTS.get(number.wrapping_sub(CORE + first) as usize)?,
            };
            Some(Self {
                planes,
                bits,
                halved,
            })
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum YcbcrModel {
    /// The channels are already red, green and blue.
    Rgb,
    /// Only their range is expanded.
    Identity,
    Bt601,
    Bt709,
    Bt2020,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Swizzle {
    Zero,
    One,
    Channel(u8),
}
