//! Image and sampler descriptors.

use raddle_isa::Dim;

use crate::bits::{field, signed_field};
use crate::texel::{Format, Layout, Level, Number, Stack, Surface, Swizzle, Texel, Tiling};
use crate::{FaultKind, Generation, Memory};

const TYPE_1D: u32 = 8;
const TYPE_2D: u32 = 9;
const TYPE_3D: u32 = 10;
const TYPE_CUBE: u32 = 11;
const TYPE_1D_ARRAY: u32 = 12;
const TYPE_2D_MSAA: u32 = 14;
/// Nothing here compresses colours, so an FMASK maps each sample to itself.
const IDENTITY_FMASK: u32 = 0x7654_3210;

const FMASK_FORMAT: Format = Format {
    layout: Layout::Channels([32, 0, 0, 0]),
    number: Number::Uint,
};

/// Where the levels are: before GFX9, or from it.
enum Storage {
    Stack(Stack),
    Surface(Surface),
}

/// A view of an image.
pub struct Image {
    storage: Storage,
    kind: u32,
    samples: u32,
    pub format: Format,
    pub swizzle: Swizzle,
    border_swizzle: u32,
    sample_map: bool,
    /// Of the whole image's level 0, in texels. The depth is that of a 3D image.
    size: [u32; 3],
    base_level: u32,
    /// In the view.
    pub levels: u32,
    base_layer: u32,
    layers: u32,
    /// A 3D image whose slices shrink with each level, rather than a range of them used as layers.
    whole_volume: bool,
    /// Relative to the view's first level.
    pub min_lod: f32,
}

/// One level of a view.
#[derive(Clone, Copy)]
pub struct Mip {
    storage: Level,
    /// Width, height, and depth or layers.
    pub size: [u32; 3],
}

/// The fields of an image descriptor that move between generations.
struct Fields {
    format: u32,
    max_mip: u32,
    min_lod: u32,
    width: u32,
    height: u32,
    base_level: u32,
    last_level: u32,
    last_slice: u32,
    base_layer: u32,
    swizzle_mode: u32,
    /// A range of a 3D image's slices.
    sliced: bool,
    border_swizzle: u32,
}

impl Fields {
    fn decode(generation: Generation, words: [u32; 8]) -> Self {
        let at = |word: usize, first, width| field(words[word], first, width);
        let gfx10 = Self {
            format: at(1, 20, 9),
            max_mip: at(5, 4, 4),
            min_lod: at(1, 8, 12),
            width: (at(1, 30, 2) | at(2, 0, 12) << 2) + 1,
            height: at(2, 14, 14) + 1,
            base_level: at(3, 12, 4),
            last_level: at(3, 16, 4),
            last_slice: at(4, 0, 14),
            base_layer: at(4, 16, 13),
            swizzle_mode: at(3, 20, 5),
            sliced: at(5, 0, 1) != 0,
            border_swizzle: at(3, 25, 3),
        };
        let gfx9 = Self {
            format: at(1, 20, 6),
            max_mip: at(5, 28, 4),
            width: at(2, 0, 14) + 1,
            last_slice: at(4, 0, 13),
            base_layer: at(5, 0, 13),
            sliced: false,
            border_swizzle: at(4, 29, 3),
            ..gfx10
        };
        match generation {
            Generation::Gfx7 | Generation::Gfx8 => Self {
                last_slice: if at(3, 28, 4) == TYPE_3D {
                    gfx9.last_slice
                } else {
                    at(5, 13, 13)
                },
                border_swizzle: 0,
                ..gfx9
            },
            Generation::Gfx9 => gfx9,
            Generation::Gfx10 | Generation::Gfx10_3 => gfx10,
            Generation::Gfx11 | Generation::Gfx11_5 => Self {
                format: at(1, 20, 8),
                max_mip: at(1, 16, 4),
                min_lod: at(5, 27, 5) | at(6, 0, 7) << 5,
                ..gfx10
            },
            Generation::Gfx12 => Self {
                format: at(1, 17, 8),
                max_mip: at(1, 12, 5),
                min_lod: at(5, 26, 6) | at(6, 0, 7) << 6,
                width: (at(1, 30, 2) | at(2, 0, 14) << 2) + 1,
                height: at(2, 14, 16) + 1,
                base_level: at(1, 25, 5),
                last_level: at(3, 15, 5),
                last_slice: at(4, 0, 16),
                base_layer: at(4, 16, 14),
                swizzle_mode: Surface::gfx12_mode(gfx10.swizzle_mode),
                sliced: at(5, 4, 1) != 0,
                ..gfx10
            },
        }
    }
}

impl Image {
    /// `None` is a null descriptor, which loads zeros and drops stores.
    pub fn decode(
        generation: Generation,
        tiling: &Tiling,
        words: [u32; 8],
    ) -> Result<Option<Self>, FaultKind> {
        let Fields {
            format,
            max_mip,
            min_lod,
            width,
            height,
            base_level,
            last_level,
            last_slice,
            base_layer,
            swizzle_mode,
            sliced,
            border_swizzle,
        } = Fields::decode(generation, words);
        let kind = field(words[3], 28, 4);
        if kind < TYPE_1D || format == 0 {
            return Ok(None);
        }
        let sample_map = match generation {
            Generation::Gfx7 | Generation::Gfx8 => (44..=56).contains(&format),
            Generation::Gfx9 => format == 45,
            Generation::Gfx10 | Generation::Gfx10_3 => (156..=168).contains(&format),
            _ => false,
        };
        let known = match generation {
            _ if sample_map => Some(FMASK_FORMAT),
            Generation::Gfx7 | Generation::Gfx8 | Generation::Gfx9 => {
                Format::from_parts(format, field(words[1], 26, 4))
            }
            _ => Format::from_descriptor(generation, format),
        };
        let format =
            known.ok_or_else(|| FaultKind::Unsupported(format!("image format {format}")))?;
        // A multisampled image has its sample count where others have their last level.
        let multisampled = kind >= TYPE_2D_MSAA;
        // A linear image with no layers has its pitch where others have their depth.
        let pitched = generation >= Generation::Gfx10
            && kind <= TYPE_2D
            && Surface::is_linear(swizzle_mode)
            && base_layer == 0
            && last_slice > 0;
        let block = if matches!(format.layout, Layout::Block(_)) {
            4
        } else {
            1
        };
        let address = u64::from(words[0]) << 8 | u64::from(field(words[1], 0, 8)) << 40;
        let (element_bytes, volume) = (format.bytes() as u32, kind == TYPE_3D);
        let samples = if multisampled { 1 << last_level } else { 1 };
        let storage = if generation <= Generation::Gfx8 {
            let faces = if kind == TYPE_CUBE { 6 } else { 1 };
            let [slices, pitch] =
                [(0, 13), (13, 14)].map(|(first, width)| field(words[4], first, width) + 1);
            Storage::Stack(Stack {
                address,
                tiles: tiling.tiles(swizzle_mode, element_bytes, samples),
                element_bytes,
                samples,
                block,
                size: [pitch, height, slices * faces],
                volume,
                padded: field(words[3], 25, 1) != 0,
            })
        } else {
            Storage::Surface(Surface {
                address,
                swizzle_mode,
                element_bytes,
                width: width.div_ceil(block),
                height: height.div_ceil(block),
                volume,
                levels: if multisampled { 1 } else { max_mip + 1 },
                samples,
                pitch: if pitched { last_slice + 1 } else { 0 },
                gfx9: generation == Generation::Gfx9,
            })
        };
        Ok(Some(Self {
            storage,
            kind,
            samples,
            format,
            swizzle: Swizzle::from_descriptor(words[3]),
            sample_map,
            border_swizzle,
            size: [width, height, last_slice + 1],
            base_level,
            levels: if multisampled {
                1
            } else {
                last_level.saturating_sub(base_level) + 1
            },
            base_layer,
            layers: if pitched {
                1
            } else {
                last_slice.saturating_sub(base_layer) + 1
            },
            whole_volume: volume && !sliced,
            min_lod: min_lod as f32 / 256.0 - base_level as f32,
        }))
    }

    /// Before GFX10, an instruction says only whether it gives a layer. The rest is the image's.
    pub fn dim(&self, layered: bool) -> Dim {
        match (self.kind, layered) {
            (TYPE_3D, _) => Dim::D3,
            (TYPE_CUBE, _) => Dim::Cube,
            (TYPE_1D | TYPE_1D_ARRAY, false) => Dim::D1,
            (TYPE_1D | TYPE_1D_ARRAY, true) => Dim::D1Array,
            (TYPE_2D_MSAA.., false) => Dim::D2Msaa,
            (TYPE_2D_MSAA.., true) => Dim::D2MsaaArray,
            (_, false) => Dim::D2,
            (_, true) => Dim::D2Array,
        }
    }

    /// `level` counts from the view's first.
    pub fn size(&self, level: u32) -> [u32; 3] {
        let level = self.base_level.saturating_add(level);
        let [width, height, depth] = self.size.map(|size| size.unbounded_shr(level).max(1));
        [
            width,
            height,
            if self.whole_volume {
                depth
            } else {
                self.layers
            },
        ]
    }

    pub fn mip(&self, level: u32) -> Mip {
        let mut storage = match &self.storage {
            Storage::Stack(stack) => stack.level(self.base_level + level),
            Storage::Surface(surface) => surface.level(self.base_level + level),
        };
        if !self.whole_volume {
            storage.address = storage.texel(0, 0, self.base_layer, 0);
        }
        Mip {
            storage,
            size: self.size(level),
        }
    }

    pub fn samples(&self) -> u32 {
        self.samples
    }

    /// The bytes of the texel, or of the block that holds it.
    pub fn element<'m>(
        &self,
        memory: &'m mut dyn Memory,
        mip: &Mip,
        [x, y, slice]: [u32; 3],
        sample: u32,
    ) -> Result<&'m mut [u8], FaultKind> {
        let shift = if matches!(self.format.layout, Layout::Block(_)) {
            2
        } else {
            0
        };
        let address = mip.storage.texel(x >> shift, y >> shift, slice, sample);
        memory.bytes(address, mip.storage.element_bytes as usize)
    }

    /// In memory order.
    pub fn read(
        &self,
        memory: &mut dyn Memory,
        mip: &Mip,
        at: [u32; 3],
        sample: u32,
    ) -> Result<Texel, FaultKind> {
        if self.sample_map {
            return Ok([IDENTITY_FMASK; 4]);
        }
        Ok(self.format.decode_in_block(
            self.element(memory, mip, at, sample)?,
            at[0] % 4,
            at[1] % 4,
        ))
    }

    /// The texels at two columns of two rows, by rows, where one look at memory finds them all.
    #[inline]
    pub fn read_square(
        &self,
        memory: &mut dyn Memory,
        mip: &Mip,
        xs: [u32; 2],
        ys: [u32; 2],
        slice: u32,
    ) -> Option<[Texel; 4]> {
        if !matches!(self.format.layout, Layout::Channels(_)) {
            return None;
        }
        let start = mip
            .storage
            .texel(xs[0].min(xs[1]), ys[0].min(ys[1]), slice, 0);
        let bytes = memory.rest(start).ok()?;
        let read = |x: usize, y: usize| {
            let offset = (mip.storage.texel(xs[x], ys[y], slice, 0) - start) as usize;
            Some(
                self.format
                    .decode(bytes.get(offset..offset + mip.storage.element_bytes as usize)?),
            )
        };
        Some([read(0, 0)?, read(1, 0)?, read(0, 1)?, read(1, 1)?])
    }

    /// Puts a border colour in memory order, as if it were a texel.
    pub fn border_texel(&self, [x, y, z, w]: Texel) -> Texel {
        match self.border_swizzle {
            1 => [x, w, y, z],
            2 => [w, z, y, x],
            3 => [w, x, y, z],
            4 => [z, y, x, w],
            5 => [y, x, w, z],
            _ => [x, y, z, w],
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wrap {
    Repeat,
    Mirror,
    Edge,
    MirrorOnceEdge,
    Border,
    MirrorOnceBorder,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MipFilter {
    None,
    Nearest,
    Linear,
}

/// How the texels under a filter are combined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reduction {
    Blend,
    Min,
    Max,
}

pub struct Sampler {
    pub wrap: [Wrap; 3],
    /// True where the reference is: bit 0 less than the texel, bit 1 equal, bit 2 greater.
    pub comparison: u8,
    pub unnormalised: bool,
    /// Nearest filtering takes the floor of the exact coordinate, not of its fixed-point value.
    pub truncate: bool,
    pub seamless: bool,
    pub reduction: Reduction,
    pub min_lod: f32,
    pub max_lod: f32,
    pub lod_bias: f32,
    pub magnify_linear: bool,
    pub minify_linear: bool,
    pub mip_filter: MipFilter,
    border_type: u32,
    border_index: u32,
}

impl Sampler {
    pub fn decode(generation: Generation, words: [u32; 4]) -> Self {
        use Wrap::*;
        let wraps = [
            Repeat,
            Mirror,
            Edge,
            MirrorOnceEdge,
            Border,
            MirrorOnceBorder,
            Border,
            MirrorOnceBorder,
        ];
        let lod_bits = if generation == Generation::Gfx12 {
            13
        } else {
            12
        };
        let flag = |word: usize, first| field(words[word], first, 1) != 0;
        Self {
            wrap: [0, 3, 6].map(|first| wraps[field(words[0], first, 3) as usize]),
            comparison: field(words[0], 12, 3) as u8,
            unnormalised: flag(0, 15),
            truncate: flag(0, 27),
            seamless: !flag(0, 28),
            reduction: match field(words[0], 29, 2) {
                1 => Reduction::Min,
                2 => Reduction::Max,
                _ => Reduction::Blend,
            },
            min_lod: field(words[1], 0, lod_bits) as f32 / 256.0,
            max_lod: field(words[1], lod_bits, lod_bits) as f32 / 256.0,
            lod_bias: signed_field(words[2], 0, 14) as f32 / 256.0,
            magnify_linear: flag(2, 20),
            minify_linear: flag(2, 22),
            mip_filter: match field(words[2], 26, 2) {
                0 => MipFilter::None,
                1 => MipFilter::Nearest,
                _ => MipFilter::Linear,
            },
            border_type: field(words[3], 30, 2),
            border_index: field(
                words[3],
                if generation >= Generation::Gfx11 {
                    18
                } else {
                    0
                },
                12,
            ),
        }
    }

    /// `table` is the address of the custom colours.
    pub fn border(
        &self,
        format: Format,
        memory: &mut dyn Memory,
        table: u64,
    ) -> Result<Texel, FaultKind> {
        Ok(match self.border_type {
            0 => [0; 4],
            1 => [0, 0, 0, format.one()],
            2 => [format.one(); 4],
            _ => memory.words(table + 16 * u64::from(self.border_index))?,
        })
    }
}
