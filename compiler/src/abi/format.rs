//! Uncompressed colour formats, as vertex attributes and colour attachments use them.

/// How the bits of a channel are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Numeric {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Float,
    Srgb,
}

impl Numeric {
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Uint | Self::Sint)
    }
}

/// The widths of a format's channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Packing {
    /// Each channel has this many bits: 8, 16, 32 or 64.
    Array(u8),
    /// Channels of less than 8 bits in one or two bytes.
    Small,
    Rgb10A2,
    Rg11B10,
    Rgb9E5,
    /// One 8-bit channel, which is alpha.
    Alpha8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    pub packing: Packing,
    pub channels: u8,
    pub numeric: Numeric,
    /// Blue comes first in memory.
    pub bgr: bool,
}

impl Format {
    /// The format with this `VkFormat` number. Undefined, depth, compressed and multi-planar
    /// formats give `None`.
    pub fn from_vulkan(number: u32) -> Option<Self> {
        use Numeric::*;
        use Packing::*;
        // Vulkan numbers formats in runs that differ only in how channels are read.
        const OF_8: [Numeric; 7] = [Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Srgb];
        const OF_16: [Numeric; 7] = [Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float];
        const OF_32: [Numeric; 3] = [Uint, Sint, Float];
        let run = |first: u32, numerics: &[Numeric]| {
            let index = (number - first) as usize;
            (index / numerics.len(), numerics[index % numerics.len()])
        };
        let (packing, channels, numeric, bgr) = match number {
            1 => (Small, 2, Unorm, false),
            2 | 3 | 6..=8 | 1_000_340_000 | 1_000_340_001 | 1_000_470_000 => {
                (Small, 4, Unorm, false)
            }
            4 | 5 => (Small, 3, Unorm, false),
            9..=57 => {
                let (shape, numeric) = run(9, &OF_8);
                let channels = [1, 2, 3, 3, 4, 4, 4][shape];
                (Array(8), channels, numeric, matches!(shape, 3 | 5))
            }
            58..=69 => {
                let (shape, numeric) = run(58, &OF_8[..6]);
                (Rgb10A2, 4, numeric, shape == 0)
            }
            70..=97 => {
                let (shape, numeric) = run(70, &OF_16);
                (Array(16), shape as u8 + 1, numeric, false)
            }
            98..=121 => {
                let (shape, numeric) = run(98, &OF_32);
                let bits = if shape < 4 { 32 } else { 64 };
                (Array(bits), shape as u8 % 4 + 1, numeric, false)
            }
            122 => (Rg11B10, 3, Float, false),
            123 => (Rgb9E5, 3, Float, false),
            1_000_470_001 => (Alpha8, 1, Unorm, false),
            _ => return None,
        };
        Some(Self {
            packing,
            channels,
            numeric,
            bgr,
        })
    }

    /// The channels that exist, as bits in RGBA order.
    pub fn channel_mask(self) -> u8 {
        match self.packing {
            Packing::Alpha8 => 0b1000,
            _ => (1 << self.channels) - 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Format, Numeric::*, Packing::*};

    #[test]
    fn runs_begin_and_end_where_vulkan_says() {
        let cases = [
            (9, Array(8), 1, Unorm, false),
            (37, Array(8), 4, Unorm, false),
            (50, Array(8), 4, Srgb, true),
            (58, Rgb10A2, 4, Unorm, true),
            (69, Rgb10A2, 4, Sint, false),
            (97, Array(16), 4, Float, false),
            (106, Array(32), 3, Float, false),
            (110, Array(64), 1, Uint, false),
            (121, Array(64), 4, Float, false),
        ];
        for (number, packing, channels, numeric, bgr) in cases {
            let expected = Format {
                packing,
                channels,
                numeric,
                bgr,
            };
            assert_eq!(Format::from_vulkan(number), Some(expected), "{number}");
        }
        assert_eq!(Format::from_vulkan(0), None);
        assert_eq!(Format::from_vulkan(126), None);
    }
}
