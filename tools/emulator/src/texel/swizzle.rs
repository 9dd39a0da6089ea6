//! The channel selects of buffer and image descriptors.

use super::Texel;
use crate::bits::field;

/// For each of the shader's channels: 0 or 1 for that constant, 4 to 7 for a channel in memory.
#[derive(Clone, Copy)]
pub struct Swizzle([u32; 4]);

impl Swizzle {
    pub const IDENTITY: Self = Self([4, 5, 6, 7]);

    /// From a descriptor's fourth word.
    pub fn from_descriptor(word: u32) -> Self {
        Self([0, 3, 6, 9].map(|first| field(word, first, 3)))
    }

    pub fn load(self, stored: Texel, one: u32) -> Texel {
        self.0.map(|select| match select {
            4.. => stored[select as usize % 4],
            1 => one,
            _ => 0,
        })
    }

    pub fn store(self, value: Texel) -> Texel {
        [4, 5, 6, 7].map(|stored| {
            self.0
                .iter()
                .position(|&select| select == stored)
                .map_or(0, |channel| value[channel])
        })
    }
}
