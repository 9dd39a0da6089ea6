//! What the texture units before RDNA get wrong, and the shader puts right.

use raddle_isa::Generation;

use super::Context;
use super::coordinates::{Vector, components};
use super::queries::{base_layer, base_size, is_3d};
use crate::build::Builder;
use crate::ir::vulkan::{Dimension, ImageAction, ImageOp, Numeric};
use crate::ir::{Alu, Type, Value};

/// Of a sampler's word 0.
const FORCE_UNNORMALIZED: u64 = 1 << 15;
/// The first bits of the data format and the number format, in an image's word 1.
const DATA_FORMAT: u32 = 20;
const NUMBER_FORMAT: u32 = 26;
const FOUR_BYTES: u64 = 10;
/// Each scaled number format comes this far before the integer one of the same sign.
const INTEGER_TO_SCALED: u64 = 2;

/// A gather of integers, prepared.
pub struct Steered {
    pub texture: Value,
    /// Whether the texels will come as floats, and how those turn back.
    scaled: Option<(Value, Alu)>,
}

impl Steered {
    pub fn result(&self, b: &mut Builder, raw: Value) -> Value {
        let Some((is_scaled, conversion)) = self.scaled else {
            return raw;
        };
        let mut words = components(b, raw);
        for word in words.iter_mut().take(4) {
            let integer = b.convert(conversion, Type::B32, *word);
            *word = b.select(is_scaled, integer, *word);
        }
        b.tuple(&words)
    }
}

impl Context<'_> {
    /// Before GFX9 a gather of integers starts at the nearest texel, half a texel too far on.
    pub(super) fn misplaces_gather(self, image: ImageOp) -> bool {
        matches!(image.action, ImageAction::Gather { .. })
            && image.numeric != Numeric::Float
            && self.chip.generation() < Generation::Gfx9
    }

    /// Moves the coordinate back by half a texel. That goes wrong at a cube's edges, so a cube of
    /// bytes is read as floats instead, which the hardware places right.
    pub(super) fn steer_gather(
        self,
        b: &mut Builder,
        image: ImageOp,
        [texture, sampler]: [Value; 2],
        coordinate: &mut [Value],
    ) -> Steered {
        let mut steered = Steered {
            texture,
            scaled: None,
        };
        if image.dimension == Dimension::Cube {
            let mut words = components(b, texture);
            let format = b.bit_field(words[1], DATA_FORMAT, NUMBER_FORMAT - DATA_FORMAT);
            let has_bytes = b.with_constant(Alu::IEq, format, FOUR_BYTES);
            let scaled = b.with_constant(Alu::ISub, words[1], INTEGER_TO_SCALED << NUMBER_FORMAT);
            words[1] = b.select(has_bytes, scaled, words[1]);
            let is_signed = image.numeric == Numeric::Signed;
            steered = Steered {
                texture: b.tuple(&words),
                scaled: Some((has_bytes, if is_signed { Alu::FToS } else { Alu::FToU })),
            };
        }
        let settings = b.extract(sampler, 0);
        let unnormalized = b.with_constant(Alu::And, settings, FORCE_UNNORMALIZED);
        let counts_texels = b.with_constant(Alu::INe, unnormalized, 0);
        let (size, one, back) = (
            base_size(self, b, image, texture),
            b.word(1),
            b.float(Type::B32, -0.5),
        );
        for (axis, &extent) in coordinate.iter_mut().zip(&size[..2]) {
            let extent = b.select(counts_texels, one, extent);
            let extent = b.convert(Alu::UToF, Type::B32, extent);
            let texel = b.frcp(extent);
            let moved = b.ffma(texel, back, *axis);
            *axis = match steered.scaled {
                Some((is_scaled, _)) => b.select(is_scaled, *axis, moved),
                None => moved,
            };
        }
        steered
    }

    /// On GFX9 a 2D view of a 3D image has a 3D descriptor, whose first slice the hardware
    /// ignores. A true 2D image reads its level, if any, where that one reads the slice.
    pub(super) fn add_slice(self, b: &mut Builder, descriptor: Value, address: &mut Vector) {
        let mut third = base_layer(self, b, descriptor);
        if let Some(&level) = address.get(2) {
            let has_slices = is_3d(b, descriptor);
            third = b.select(has_slices, third, level);
        }
        address.insert(2, third);
    }
}
