//! Where GFX7 and GFX8 put an image's levels: one after another, each with all its slices.
//!
//! Descriptors give the first level, and the hardware derives the others. Render targets give the
//! address of any level, as the driver computed it. So the padding must be the hardware's.

use super::Level;
use crate::bits::field;

/// The side of a micro tile, in pixels.
const MICRO: u32 = 8;
/// Consecutive bytes that go to one memory pipe. Slices are multiples of it.
const PIPE_INTERLEAVE: u32 = 256;

/// The tables that the kernel sets up, and that descriptors and render targets index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tiling {
    /// `GB_TILE_MODE`.
    pub modes: [u32; 32],
    /// `GB_MACROTILE_MODE`.
    pub macro_modes: [u32; 16],
    /// `GB_ADDR_CONFIG`.
    pub configuration: u32,
}

/// What a level is padded to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiles {
    kind: Kind,
    /// The slices in a tile.
    thickness: u32,
    /// Each macro tile is a page of a sparse image.
    paged: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Linear,
    Micro,
    Macro {
        size: [u32; 2],
        alignment: u32,
        /// Levels after the first keep these tiles while they fill one.
        in_later_levels: bool,
    },
}

impl Tiling {
    /// The tiles of entry `index`, for elements of this size.
    pub fn tiles(&self, index: u32, element_bytes: u32, samples: u32) -> Tiles {
        const DEPTH_ORDER: u32 = 2;
        let mode = self.modes[index as usize % 32];
        let array_mode = field(mode, 2, 4);
        let thickness = match array_mode {
            3 | 7 | 9 | 10 | 13 | 15 => 4,
            8 | 14 => 8,
            _ => 1,
        };
        let sparse = matches!(array_mode, 5 | 6 | 9..=11 | 15);
        let is_depth = field(mode, 22, 3) == DEPTH_ORDER;
        let kind = match array_mode {
            0 | 1 => Kind::Linear,
            2 | 3 => Kind::Micro,
            _ => {
                let sample_bytes = MICRO * MICRO * thickness * element_bytes;
                let split = match is_depth {
                    true => 64 << field(mode, 11, 3),
                    false => (sample_bytes << field(mode, 25, 2)).max(PIPE_INTERLEAVE),
                };
                let row_bytes = 1024 << field(self.configuration, 28, 2);
                let bytes = (sample_bytes * samples).min(split).min(row_bytes).max(64);
                let entry = (bytes / 64).ilog2() as usize + 8 * usize::from(sparse);
                macro_tiles(field(mode, 6, 5), self.macro_modes[entry % 16], bytes)
            }
        };
        let paged = sparse && thickness == 1 && !is_depth;
        Tiles {
            kind,
            thickness,
            paged,
        }
    }
}

fn macro_tiles(pipe_configuration: u32, mode: u32, tile_bytes: u32) -> Kind {
    let pipes = match pipe_configuration {
        0..4 => 2,
        4..8 => 4,
        8..16 => 8,
        _ => 16,
    };
    let [width, height, aspect, half_banks] = [0, 2, 4, 6].map(|first| 1 << field(mode, first, 2));
    let (columns, rows) = (width * pipes, height * 2 * half_banks);
    Kind::Macro {
        size: [MICRO * columns * aspect, MICRO * rows / aspect],
        alignment: columns * rows * tile_bytes,
        in_later_levels: tile_bytes * (columns * aspect).min(width * height) >= PIPE_INTERLEAVE,
    }
}

/// An image as a descriptor gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stack {
    pub address: u64,
    pub tiles: Tiles,
    pub element_bytes: u32,
    pub samples: u32,
    /// The side of an element in texels: 4 if it is a compressed block.
    pub block: u32,
    /// The pitch, height and slices of the first level, in texels.
    pub size: [u32; 3],
    pub volume: bool,
    /// `POW2_PAD`: the first level is padded to powers of two, as later ones always are.
    pub padded: bool,
}

impl Tiles {
    fn alignment(self) -> u64 {
        match self.kind {
            Kind::Macro { alignment, .. } => alignment.into(),
            _ => PIPE_INTERLEAVE.into(),
        }
    }

    /// An address without the bank swizzle in its low bits.
    pub fn base(self, address: u64) -> u64 {
        address - address % self.alignment()
    }

    /// Cuts a level's rows into tiles, if those must keep their places.
    pub fn arrange(self, level: Level) -> Level {
        match self.kind {
            Kind::Macro {
                size: [width, height],
                ..
            } if self.paged => Level {
                tile: [width.ilog2(), height.ilog2(), 0],
                ..level
            },
            _ => level,
        }
    }

    /// The smaller tiles that a later level of this size has.
    fn degraded(self, [width, height]: [u32; 2]) -> Tiles {
        let thickness = self.thickness;
        match self.kind {
            Kind::Macro {
                size,
                in_later_levels,
                ..
            } if width < size[0] || height < size[1] || thickness == 1 && !in_later_levels => {
                Tiles {
                    kind: Kind::Micro,
                    thickness: thickness.min(4),
                    ..self
                }
            }
            _ => self,
        }
    }
}

impl Stack {
    pub fn level(&self, level: u32) -> Level {
        let (mut storage, mut slices) = self.place(0, self.tiles.base(self.address));
        for next in 1..=level {
            let end = storage.address + storage.slice_bytes * u64::from(slices);
            (storage, slices) = self.place(next, end);
        }
        storage
    }

    /// A level that starts at or after `address`, and how many slices it has room for.
    fn place(&self, level: u32, address: u64) -> (Level, u32) {
        let [pitch, height, depth] = self.size.map(|side| side.unbounded_shr(level).max(1));
        let mut slices = if self.volume { depth } else { self.size[2] };
        let mut size = [pitch, height].map(|side| side.div_ceil(self.block));
        if self.padded || level > 0 {
            size[1] = size[1].next_power_of_two();
            slices = slices.next_power_of_two();
        }
        let mut tiles = self.tiles;
        if level > 0 {
            size[0] = size[0].next_power_of_two();
            tiles = tiles.degraded(size);
        }
        let pixel_bytes = self.element_bytes * self.samples;
        let tile = match tiles.kind {
            Kind::Linear => [(64 / self.element_bytes).max(8), 1],
            Kind::Micro => [MICRO; 2],
            Kind::Macro { size, .. } => size,
        };
        let (mut pitch, rows) = (size[0], size[1].next_multiple_of(tile[1]));
        // The first level's pitch is given. Others grow until a slice is whole.
        if level > 0 {
            let whole = (PIPE_INTERLEAVE / pixel_bytes / tiles.thickness).max(MICRO * MICRO);
            pitch = pitch.next_multiple_of(tile[0]);
            while !(pitch * rows).is_multiple_of(whole) {
                pitch += tile[0];
            }
        }
        let address = address.next_multiple_of(tiles.alignment());
        (
            tiles.arrange(Level::of_rows(
                address,
                self.element_bytes,
                self.samples,
                [pitch, rows],
            )),
            slices.next_multiple_of(tiles.thickness),
        )
    }
}
