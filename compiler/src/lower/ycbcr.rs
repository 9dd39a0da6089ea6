//! A sampler's YCbCr conversion. Colours are in Vulkan's order: Cr, Y, Cb.

use smallvec::SmallVec;

use super::Lowering;
use super::descriptors::Resource;
use super::image::Operation;
use crate::Result;
use crate::abi::{Swizzle, Ycbcr, YcbcrModel};
use crate::build::Builder;
use crate::ir::vulkan::{ImageAction, ImageArgument, ImageOp, Numeric};
use crate::ir::{Alu, Type, Value};

const LUMA: usize = 1;

impl Lowering<'_> {
    /// Samples each plane of a YCbCr image, and converts the colour.
    pub(super) fn sample_planes(
        &self,
        b: &mut Builder,
        operation: &Operation,
        [texture, sampler]: [Resource; 2],
        conversion: Ycbcr,
    ) -> Result<Value> {
        let query = ImageOp {
            action: ImageAction::QuerySize,
            arrayed: false,
            ..operation.image
        };
        let descriptor = self.context.descriptor(b, texture, 0)?;
        let size =
            super::queries::query(self.context, b, query, descriptor, None, Type::B32.times(2));
        let mut colour = [Value::NONE; 3];
        for plane in 0..conversion.format.planes {
            let channels = channels(conversion.format.planes, plane);
            let mut part = Operation {
                used: (1 << channels.len()) - 1,
                ..*operation
            };
            let mut coordinate = operation.words(b, ImageArgument::Coordinate, Numeric::Float);
            if plane > 0 {
                chroma_coordinate(b, conversion, &mut coordinate, size);
            }
            part.arguments[ImageArgument::Coordinate as usize] = b.tuple(&coordinate);
            let texel = self.sample(b, &part, [texture.plane(plane), sampler], None)?;
            for (at, &channel) in (0..).zip(channels) {
                colour[channel] = b.extract(texel, at);
            }
        }
        let mut result = SmallVec::<[Value; 5]>::from_slice(&to_rgba(b, conversion, colour));
        // Such an image is never sparse.
        result.resize(operation.ty.count.into(), b.word(0));
        Ok(b.tuple(&result))
    }
}

/// Which channel of the colour each channel of a plane is.
fn channels(planes: u8, plane: u8) -> &'static [usize] {
    match (planes, plane) {
        (1, _) => &[0, LUMA, 2],
        (_, 0) => &[LUMA],
        (2, _) => &[2, 0],
        (_, 1) => &[2],
        _ => &[0],
    }
}

/// The sampler takes each chroma sample to lie between two of luma. A cosited one lies on the
/// first, so the coordinate moves by half a texel of the image, whose `size` is given.
fn chroma_coordinate(b: &mut Builder, conversion: Ycbcr, coordinate: &mut [Value], size: Value) {
    for (axis, coordinate) in coordinate.iter_mut().enumerate().take(2) {
        if conversion.cosited[axis] && conversion.format.halved[axis] {
            let texels = b.extract(size, axis as u8);
            let texels = b.convert(Alu::UToF, Type::B32, texels);
            let (texel, half) = (b.frcp(texels), b.float(Type::B32, 0.5));
            *coordinate = b.ffma(texel, half, *coordinate);
        }
    }
}

fn to_rgba(b: &mut Builder, conversion: Ycbcr, sampled: [Value; 3]) -> [Value; 4] {
    let mut colour = conversion.swizzle.map(|swizzle| match swizzle {
        Swizzle::Zero => b.word(0),
        Swizzle::Channel(channel @ ..3) => sampled[usize::from(channel)],
        _ => b.float(Type::B32, 1.0),
    });
    if conversion.model != YcbcrModel::Rgb {
        for (channel, value) in colour.iter_mut().enumerate().take(3) {
            let (scale, zero) = range(conversion, channel == LUMA);
            let offset = b.float(Type::B32, -zero);
            *value = add_scaled(b, offset, *value, scale);
        }
    }
    // The shares of red and blue in luma.
    let (of_red, of_blue) = match conversion.model {
        YcbcrModel::Rgb | YcbcrModel::Identity => return colour,
        YcbcrModel::Bt601 => (0.299, 0.114),
        YcbcrModel::Bt709 => (0.2126, 0.0722),
        YcbcrModel::Bt2020 => (0.2627, 0.0593),
    };
    let [cr, y, cb, alpha] = colour;
    let (red, blue, of_green) = (
        2.0 - 2.0 * of_red,
        2.0 - 2.0 * of_blue,
        1.0 - of_red - of_blue,
    );
    let green = add_scaled(b, y, cr, -red * of_red / of_green);
    [
        add_scaled(b, y, cr, red),
        add_scaled(b, green, cb, -blue * of_blue / of_green),
        add_scaled(b, y, cb, blue),
        alpha,
    ]
}

/// What a channel is multiplied by to fill its range, and what is then taken off.
fn range(conversion: Ycbcr, is_luma: bool) -> (f64, f64) {
    // In steps of an 8-bit format.
    let largest = 256.0 - (8.0 - f64::from(conversion.format.bits)).exp2();
    let (zero, span) = match (conversion.narrow_range, is_luma) {
        (true, true) => (16.0, 219.0),
        (true, false) => (128.0, 224.0),
        (false, true) => (0.0, largest),
        (false, false) => (128.0, largest),
    };
    (largest / span, zero / span)
}

fn add_scaled(b: &mut Builder, sum: Value, term: Value, scale: f64) -> Value {
    let scale = b.float(Type::B32, scale);
    b.ffma(term, scale, sum)
}
