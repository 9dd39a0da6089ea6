//! The block-compressed formats, BC1 to BC7.

use super::{Format, Layout, Number, Texel};

impl Format {
    /// Reads the texel at `x`, `y` of the 4 by 4 block at the start of `bytes`.
    pub fn decode_in_block(self, bytes: &[u8], x: u32, y: u32) -> Texel {
        let Layout::Block(kind) = self.layout else {
            return self.decode(bytes);
        };
        let channels = self.channels();
        let (row, first) = (4 * channels, (4 * y + x) as usize * channels);
        let mut texel = [0, 0, 0, self.one()];
        if let 4..=6 = kind {
            let decode = match kind {
                4 => bcdec_rs::bc4_float,
                5 => bcdec_rs::bc5_float,
                _ => bcdec_rs::bc6h_float,
            };
            let mut block = [0.0; 48];
            decode(bytes, &mut block, row, self.number == Number::Snorm);
            for channel in 0..channels {
                texel[channel] = block[first + channel].to_bits();
            }
        } else {
            let decode = match kind {
                1 => bcdec_rs::bc1,
                2 => bcdec_rs::bc2,
                3 => bcdec_rs::bc3,
                _ => bcdec_rs::bc7,
            };
            let mut block = [0; 64];
            decode(bytes, &mut block, row);
            for channel in 0..channels {
                texel[channel] = self
                    .number_of(channel)
                    .decode(block[first + channel].into(), 8);
            }
        }
        texel
    }
}
