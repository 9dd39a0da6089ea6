//! Where an image's texels are, from GFX9.
//!
//! Layers and mip levels start where the hardware puts them, because drivers make views of
//! compressed levels by moving the base address. Inside a level the order is private: plain rows.
//! Only tiles of 64 KiB keep their places, as each may be a page of a sparse image.
//! Linear images are exactly as on hardware.

/// A whole image, as a descriptor or a render target's registers give it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Surface {
    /// In bytes. The bank swizzle in the low bits of a tiled address is ignored.
    pub address: u64,
    /// `SW_MODE`; 0 is linear.
    pub swizzle_mode: u32,
    /// Bytes in a texel, or in a block of a compressed format.
    pub element_bytes: u32,
    /// Of level 0, in elements.
    pub width: u32,
    pub height: u32,
    /// Whether slices are those of a 3D image, rather than array layers.
    pub volume: bool,
    /// All that the image has (`MAX_MIP + 1`), not just those of a view. 1 if multisampled.
    pub levels: u32,
    pub samples: u32,
    /// A linear image's row length in elements, where it is not the natural one; else 0.
    pub pitch: u32,
    /// GFX9 keeps the largest level first, and never moves the base address.
    pub gfx9: bool,
}

/// One mip level, with all its slices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Level {
    pub address: u64,
    pub element_bytes: u32,
    /// The samples of a pixel are adjacent.
    pub pixel_bytes: u32,
    pub row_bytes: u64,
    pub slice_bytes: u64,
    /// The width, height and depth of the tiles that it is cut into, as powers of two.
    pub tile: [u32; 3],
}

impl Level {
    /// A level whose slices have this many pixels across and down.
    pub fn of_rows(
        address: u64,
        element_bytes: u32,
        samples: u32,
        [pitch, rows]: [u32; 2],
    ) -> Self {
        let pixel_bytes = element_bytes * samples;
        let row_bytes = u64::from(pitch) * u64::from(pixel_bytes);
        Self {
            address,
            element_bytes,
            pixel_bytes,
            row_bytes,
            tile: [0; 3],
            slice_bytes: row_bytes * u64::from(rows),
        }
    }

    #[inline]
    pub fn texel(&self, x: u32, y: u32, slice: u32, sample: u32) -> u64 {
        let [width, height, depth] = self.tile;
        let [left, top] = [x >> width << width, y >> height << height];
        let front = slice >> depth << depth;
        let row = ((slice - front) << height) + (y - top);
        let along = (left << height << depth) + (row << width) + (x - left);
        self.address
            + u64::from(front) * self.slice_bytes
            + u64::from(top << depth) * self.row_bytes
            + u64::from(along) * u64::from(self.pixel_bytes)
            + u64::from(sample * self.element_bytes)
    }
}

/// Our number for GFX12's linear mode, whose rows are aligned to 128 bytes in place of 256.
const NARROW_LINEAR: u32 = 32;

impl Surface {
    /// The `swizzle_mode` with the same tile size as one of GFX12's.
    pub fn gfx12_mode(mode: u32) -> u32 {
        [NARROW_LINEAR, 1, 5, 10, 29, 5, 9, 29][mode as usize % 8]
    }

    pub fn is_linear(swizzle_mode: u32) -> bool {
        matches!(swizzle_mode, 0 | NARROW_LINEAR)
    }

    pub fn level(&self, level: u32) -> Level {
        if self.volume && self.levels <= 1 && self.has_bricks() {
            return self.bricks();
        }
        let (offset, row_pixels, slice_bytes) = match self.tile_log2() {
            Some(_) if self.volume => self.packed(level),
            Some(_) if self.gfx9 => self.padded().packed(level),
            None if self.gfx9 => self.stacked(level),
            _ => self.chained(level),
        };
        let alignment = 1 << self.tile_log2().unwrap_or(0);
        let whole_tiles = level < self.first_in_tail() && (level == 0 || !self.gfx9);
        let is_paged = self.tile_log2() == Some(16) && !self.volume && whole_tiles;
        let (width, height) = if is_paged { self.tile_size() } else { (1, 1) };
        Level {
            tile: [width.ilog2(), height.ilog2(), 0],
            address: (self.address & !(alignment - 1)) + offset,
            element_bytes: self.element_bytes,
            pixel_bytes: self.pixel_bytes(),
            row_bytes: u64::from(row_pixels) * u64::from(self.pixel_bytes()),
            slice_bytes,
        }
    }

    /// The modes of sparse 3D images, whose tiles of 64 KiB are several slices deep.
    fn has_bricks(&self) -> bool {
        matches!((self.swizzle_mode, self.gfx9), (9 | 17, _) | (8 | 16, true))
    }

    /// A 3D image of one level, in tiles that are as nearly cubes as can be.
    fn bricks(&self) -> Level {
        let texels_log2 = 16 - self.pixel_bytes().ilog2();
        let tile = [2, 1, 0].map(|extra| (texels_log2 + extra) / 3);
        let size = [
            self.width.next_multiple_of(1 << tile[0]),
            self.height.next_multiple_of(1 << tile[1]),
        ];
        Level {
            tile,
            ..Level::of_rows(self.address & !0xffff, self.element_bytes, 1, size)
        }
    }

    fn pixel_bytes(&self) -> u32 {
        (self.element_bytes * self.samples.max(1)).max(1)
    }

    fn tile_log2(&self) -> Option<u32> {
        match self.swizzle_mode {
            0 | NARROW_LINEAR => None,
            1..=3 => Some(8),
            4..=7 | 20..=23 => Some(12),
            28.. => Some(18),
            _ => Some(16),
        }
    }

    /// Storage rounds a level's size up, although sampling rounds it down.
    fn stored_size(&self, level: u32) -> (u32, u32) {
        (
            self.width.div_ceil(1 << level),
            self.height.div_ceil(1 << level),
        )
    }

    /// The pixels that a level's width and height are padded to.
    fn tile_size(&self) -> (u32, u32) {
        let Some(tile_log2) = self.tile_log2() else {
            let bytes = 1 << self.pixel_bytes().trailing_zeros();
            let alignment = if self.swizzle_mode == NARROW_LINEAR {
                128
            } else {
                256
            };
            return ((alignment / bytes).max(1), 1);
        };
        let pixels_log2 = tile_log2.saturating_sub(self.pixel_bytes().ilog2());
        let wide = self.samples.max(1).ilog2().is_multiple_of(2);
        let width_log2 = (pixels_log2 + u32::from(wide)) / 2;
        (1 << width_log2, 1 << (pixels_log2 - width_log2))
    }

    /// The first of the small levels that share one tile.
    fn first_in_tail(&self) -> u32 {
        let tile_log2 = self.tile_log2().unwrap_or(0);
        if tile_log2 <= 8 || self.levels <= 1 {
            return self.levels.max(1);
        }
        let (width, height) = self.tile_size();
        // Narrow depth and stencil enter the tail with 32-bit depth, whose metadata they share.
        let (x_shift, y_shift) = match (self.swizzle_mode % 4, self.element_bytes) {
            (0, 1) => (1, 1),
            (0, 2) => (1, 0),
            _ => (0, 0),
        };
        let fits = |&level: &u32| {
            let (w, h) = self.stored_size(level);
            w <= (width / 2) >> x_shift
                && h <= height >> y_shift
                && self.levels - level <= tile_log2 - 4
        };
        (0..self.levels).find(fits).unwrap_or(self.levels)
    }

    /// Each slice holds its whole mip chain, smallest level first.
    fn chained(&self, level: u32) -> (u64, u32, u64) {
        let (tile_width, tile_height) = self.tile_size();
        let tail = self.first_in_tail();
        let tail_bytes = if tail < self.levels {
            1 << self.tile_log2().unwrap_or(0)
        } else {
            0
        };
        let row_pixels = |level| match self.pitch {
            0 => self.stored_size(level).0.next_multiple_of(tile_width),
            pitch => pitch,
        };
        let bytes = |level| {
            let rows = self.stored_size(level).1.next_multiple_of(tile_height);
            u64::from(row_pixels(level)) * u64::from(rows) * u64::from(self.pixel_bytes())
        };
        let bytes_from = |first| tail_bytes + (first..tail).map(bytes).sum::<u64>();
        match level.checked_sub(tail) {
            Some(index) => (
                tail_bytes >> (index + 1),
                ((tile_width / 2) >> index).max(1),
                bytes_from(0),
            ),
            None => (bytes_from(level + 1), row_pixels(level), bytes_from(0)),
        }
    }

    /// The image grown to whole tiles, or to the half tile that all its levels share. That is all
    /// that its views on GFX9 agree on: those of a compressed image differ in size.
    fn padded(&self) -> Self {
        let (tile_width, tile_height) = self.tile_size();
        let shares_tile = self.tile_log2() > Some(8)
            && self.width <= tile_width / 2
            && self.height <= tile_height;
        Self {
            width: self
                .width
                .next_multiple_of(tile_width >> u32::from(shares_tile && self.levels > 1)),
            height: self.height.next_multiple_of(tile_height),
            ..*self
        }
    }

    /// GFX9's linear images: each level is below the last, at the same pitch.
    fn stacked(&self, level: u32) -> (u64, u32, u64) {
        let pitch = self
            .pitch
            .max(self.width.next_multiple_of(self.tile_size().0));
        let row_bytes = u64::from(pitch) * u64::from(self.pixel_bytes());
        let bytes_before = |level| {
            (0..level)
                .map(|level| row_bytes * u64::from(self.stored_size(level).1))
                .sum()
        };
        (bytes_before(level), pitch, bytes_before(self.levels.max(1)))
    }

    /// For an image that is only ever addressed from its base, as tiled 3D images are. Its levels
    /// are not padded.
    fn packed(&self, level: u32) -> (u64, u32, u64) {
        let bytes = |level| {
            let (width, height) = self.stored_size(level);
            u64::from(width) * u64::from(height) * u64::from(self.pixel_bytes())
        };
        let bytes_before = |level| (0..level).map(bytes).sum();
        (
            bytes_before(level),
            self.stored_size(level).0,
            bytes_before(self.levels.max(1)),
        )
    }
}
