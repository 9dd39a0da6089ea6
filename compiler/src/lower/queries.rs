//! An image's size, levels and samples, read from its descriptor with scalar arithmetic.

use raddle_isa::Generation;

use super::Context;
use super::coordinates::Vector;
use crate::build::Builder;
use crate::ir::vulkan::{Dimension, ImageAction, ImageOp};
use crate::ir::{Alu, Type, Value};

/// A field of an image descriptor: its word, first bit and width. Sizes are stored less one.
#[derive(Clone, Copy)]
struct Field(u8, u32, u32);

struct Fields {
    /// The bits of the width that are in another word than the rest.
    width_low: Option<Field>,
    width_high: Field,
    height: Field,
    base_level: Field,
    /// Of a multisampled image, the logarithm of its sample count.
    last_level: Field,
    depth: Field,
    base_layer: Field,
    /// From GFX10.3, the plain 2D type has its pitch here.
    last_layer: Field,
    /// 1 in a view of some slices of a 3D image.
    sliced: Option<Field>,
}

const GFX7: Fields = Fields {
    width_low: None,
    width_high: Field(2, 0, 14),
    base_layer: Field(5, 0, 13),
    last_layer: Field(5, 13, 13),
    sliced: None,
    ..GFX10
};

const GFX9: Fields = Fields {
    last_layer: GFX7.depth,
    ..GFX7
};

const GFX10: Fields = Fields {
    width_low: Some(WIDTH_LOW),
    width_high: Field(2, 0, 12),
    height: Field(2, 14, 14),
    base_level: Field(3, 12, 4),
    last_level: Field(3, 16, 4),
    depth: Field(4, 0, 13),
    base_layer: Field(4, 16, 13),
    last_layer: Field(4, 0, 13),
    sliced: Some(Field(5, 0, 4)),
};
const GFX12: Fields = Fields {
    width_low: Some(WIDTH_LOW),
    width_high: Field(2, 0, 14),
    height: Field(2, 14, 16),
    base_level: Field(1, 25, 5),
    last_level: Field(3, 15, 5),
    depth: Field(4, 0, 14),
    base_layer: Field(4, 16, 14),
    last_layer: Field(4, 0, 14),
    sliced: Some(Field(5, 4, 1)),
};
const WIDTH_LOW: Field = Field(1, 30, 2);
const TYPE: Field = Field(3, 28, 4);
const TYPE_2D: u64 = 9;
const TYPE_3D: u64 = 10;
const BUFFER_STRIDE: Field = Field(1, 16, 14);
const BUFFER_RECORDS: u8 = 2;
const FACES: u64 = 6;

struct Descriptor<'a> {
    b: &'a mut Builder,
    words: Value,
    fields: &'a Fields,
}

pub(super) fn query(
    context: Context,
    b: &mut Builder,
    image: ImageOp,
    words: Value,
    level: Option<Value>,
    ty: Type,
) -> Value {
    let mut descriptor = Descriptor::new(context, b, words);
    let fields = descriptor.fields;
    if image.dimension == Dimension::Buffer {
        let mut records = descriptor.b.extract(words, BUFFER_RECORDS);
        // GFX8 counts them in bytes. A null descriptor has no stride.
        if context.chip.generation() == Generation::Gfx8 {
            let stride = descriptor.field(BUFFER_STRIDE);
            let stride = b.with_constant(Alu::UMax, stride, 1);
            records = b.binary(Alu::UDiv, records, stride);
        }
        return b.resize(ty, records, false);
    }
    let mut answers = match image.action {
        ImageAction::QueryLevels => {
            Vector::from_elem(descriptor.span(fields.base_level, fields.last_level), 1)
        }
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

/// The size of a view's first level, whether or not the descriptor is null.
pub(super) fn base_size(context: Context, b: &mut Builder, image: ImageOp, words: Value) -> Vector {
    Descriptor::new(context, b, words).size(image, None)
}

/// The first layer of a view, or its first slice.
pub(super) fn base_layer(context: Context, b: &mut Builder, words: Value) -> Value {
    let mut descriptor = Descriptor::new(context, b, words);
    descriptor.field(descriptor.fields.base_layer)
}

pub(super) fn is_3d(b: &mut Builder, words: Value) -> Value {
    let word = b.extract(words, TYPE.0);
    let kind = b.bit_field(word, TYPE.1, TYPE.2);
    b.with_constant(Alu::IEq, kind, TYPE_3D)
}

impl<'a> Descriptor<'a> {
    fn new(context: Context, b: &'a mut Builder, words: Value) -> Self {
        let fields = match context.chip.generation() {
            Generation::Gfx7 | Generation::Gfx8 => &GFX7,
            Generation::Gfx9 => &GFX9,
            Generation::Gfx12 => &GFX12,
            _ => &GFX10,
        };
        Descriptor { b, words, fields }
    }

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
        let (one, logarithm) = (self.b.word(1), self.field(self.fields.last_level));
        if image.multisampled {
            self.b.shl(one, logarithm)
        } else {
            one
        }
    }

    fn size(&mut self, image: ImageOp, level: Option<Value>) -> Vector {
        let mut width = self.field(self.fields.width_high);
        if let Some(field) = self.fields.width_low {
            let (low, high) = (
                self.field(field),
                self.b.with_constant(Alu::Shl, width, field.2.into()),
            );
            width = self.b.iadd(high, low);
        }
        let height = self.field(self.fields.height);
        let mut size = match image.dimension {
            Dimension::D1 => Vector::from_slice(&[width]),
            Dimension::Cube => Vector::from_slice(&[height, height]),
            Dimension::D3 => Vector::from_slice(&[width, height, self.field(self.fields.depth)]),
            _ => Vector::from_slice(&[width, height]),
        };
        let base = self.field(self.fields.base_level);
        let level = level.map_or(base, |level| self.b.iadd(base, level));
        for extent in &mut size {
            *extent = self.b.with_constant(Alu::IAdd, *extent, 1);
            if !image.multisampled {
                let minified = self.b.ushr(*extent, level);
                *extent = self.b.with_constant(Alu::UMax, minified, 1);
            }
        }
        let layers = self.span(self.fields.base_layer, self.fields.last_layer);
        if image.dimension == Dimension::D3 {
            if let Some(field) = self.fields.sliced {
                let pitch = self.field(field);
                let is_sliced = self.b.with_constant(Alu::IEq, pitch, 1);
                size[2] = self.b.select(is_sliced, layers, size[2]);
            }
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
