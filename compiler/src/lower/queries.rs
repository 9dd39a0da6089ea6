//! An image's size, levels and samples, read from its descriptor with scalar arithmetic.

use super::coordinates::Vector;
use crate::build::Builder;
use crate::ir::vulkan::{Dimension, ImageAction, ImageOp};
use crate::ir::{Alu, Type, Value};

/// A field of an image descriptor: its word, first bit and width. Sizes are stored less one.
#[derive(Clone, Copy)]
struct Field(u8, u32, u32);

const WIDTH_LOW: Field = Field(1, 30, 2);
const WIDTH_HIGH: Field = Field(2, 0, 12);
const HEIGHT: Field = Field(2, 14, 14);
const BASE_LEVEL: Field = Field(3, 12, 4);
/// Of a multisampled image, the logarithm of its sample count.
const LAST_LEVEL: Field = Field(3, 16, 4);
const TYPE: Field = Field(3, 28, 4);
/// Or the last layer; or, of the plain 2D type, the pitch.
const DEPTH: Field = Field(4, 0, 13);
const BASE_LAYER: Field = Field(4, 16, 13);
/// 1 in a view of some slices of a 3D image.
const ARRAY_PITCH: Field = Field(5, 0, 4);
const TYPE_2D: u64 = 9;
const BUFFER_RECORDS: u8 = 2;
const FACES: u64 = 6;

struct Descriptor<'a> {
    b: &'a mut Builder,
    words: Value,
}

pub fn query(
    b: &mut Builder,
    image: ImageOp,
    words: Value,
    level: Option<Value>,
    ty: Type,
) -> Value {
    if image.dimension == Dimension::Buffer {
        let records = b.extract(words, BUFFER_RECORDS);
        return b.resize(ty, records, false);
    }
    let mut descriptor = Descriptor { b, words };
    let mut answers = match image.action {
        ImageAction::QueryLevels => Vector::from_elem(descriptor.span(BASE_LEVEL, LAST_LEVEL), 1),
        ImageAction::QuerySamples => Vector::from_elem(descriptor.samples(image), 1),
        _ => descriptor.size(image, level),
    };
    // A null descriptor is all zeros, and so are its answers.
    let format = b.extract(words, 1);
    let (is_null, zero) = (b.with_constant(Alu::IEq, format, 0), b.word(0));
    answers.resize(ty.count.into(), zero);
    for answer in &mut answers {
        let word = b.select(is_null, zero, *answer);
        *answer = b.resize(ty.component(), word, false);
    }
    b.tuple(&answers)
}

impl Descriptor<'_> {
    fn field(&mut self, Field(word, first, bits): Field) -> Value {
        let word = self.b.extract(self.words, word);
        self.b.bit_field(word, first, bits)
    }

    fn span(&mut self, first: Field, last: Field) -> Value {
        let (first, last) = (self.field(first), self.field(last));
        let difference = self.b.isub(last, first);
        self.b.with_constant(Alu::IAdd, difference, 1)
    }

    fn samples(&mut self, image: ImageOp) -> Value {
        let (one, logarithm) = (self.b.word(1), self.field(LAST_LEVEL));
        if image.multisampled {
            self.b.shl(one, logarithm)
        } else {
            one
        }
    }

    fn size(&mut self, image: ImageOp, level: Option<Value>) -> Vector {
        let (low, high) = (self.field(WIDTH_LOW), self.field(WIDTH_HIGH));
        let high = self.b.with_constant(Alu::Shl, high, WIDTH_LOW.2.into());
        let (width, height) = (self.b.iadd(high, low), self.field(HEIGHT));
        let mut size = match image.dimension {
            Dimension::D1 => Vector::from_slice(&[width]),
            Dimension::Cube => Vector::from_slice(&[height, height]),
            Dimension::D3 => Vector::from_slice(&[width, height, self.field(DEPTH)]),
            _ => Vector::from_slice(&[width, height]),
        };
        let base = self.field(BASE_LEVEL);
        let level = level.map_or(base, |level| self.b.iadd(base, level));
        for extent in &mut size {
            *extent = self.b.with_constant(Alu::IAdd, *extent, 1);
            if !image.multisampled {
                let minified = self.b.ushr(*extent, level);
                *extent = self.b.with_constant(Alu::UMax, minified, 1);
            }
        }
        let layers = self.span(BASE_LAYER, DEPTH);
        if image.dimension == Dimension::D3 {
            let pitch = self.field(ARRAY_PITCH);
            let is_sliced = self.b.with_constant(Alu::IEq, pitch, 1);
            size[2] = self.b.select(is_sliced, layers, size[2]);
        } else if image.dimension == Dimension::Cube {
            size.push(self.b.with_constant(Alu::UDiv, layers, FACES));
        } else {
            let (kind, one) = (self.field(TYPE), self.b.word(1));
            let is_single = self.b.with_constant(Alu::IEq, kind, TYPE_2D);
            size.push(self.b.select(is_single, one, layers));
        }
        size
    }
}
