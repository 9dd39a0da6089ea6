//! Turns Vulkan's sampling coordinates into the hardware's.

use raddle_isa::Generation;
use smallvec::SmallVec;

use super::Context;
use crate::abi::Workarounds;
use crate::build::Builder;
use crate::ir::vulkan::{Dimension, ImageAction, ImageOp};
use crate::ir::{Alu, Type, Value};

pub type Vector = SmallVec<[Value; 4]>;

/// A face's coordinates run from 1 to 2.
const FACE_CENTER: f64 = 1.5;
/// Each cube of an array takes this many slices in an address, of which six exist.
const SLICES_PER_CUBE: f64 = 8.0;
const OFFSET_MASK: u64 = 0x3f;

pub fn components(b: &mut Builder, tuple: Value) -> Vector {
    (0..b.ty(tuple).count)
        .map(|at| b.extract(tuple, at))
        .collect()
}

/// How many coordinates name a texel, leaving out the layer.
pub fn axes(dimension: Dimension) -> usize {
    match dimension {
        Dimension::D1 | Dimension::Buffer => 1,
        Dimension::D2 | Dimension::Subpass => 2,
        Dimension::D3 | Dimension::Cube => 3,
    }
}

/// Six bits in each byte.
pub fn pack_offset(b: &mut Builder, offset: &[Value]) -> Value {
    let mut packed = b.word(0);
    for (&component, shift) in offset.iter().zip([0, 8, 16]) {
        let bits = b.with_constant(Alu::And, component, OFFSET_MASK);
        let bits = b.with_constant(Alu::Shl, bits, shift);
        packed = b.or(packed, bits);
    }
    packed
}

impl Context<'_> {
    /// Converts a sample's coordinate in place, and its gradients if it has any.
    pub(super) fn convert_coordinate(
        self,
        b: &mut Builder,
        image: ImageOp,
        coordinate: &mut Vector,
        gradients: &mut [Vector],
    ) {
        let axes = axes(image.dimension);
        let has_layer = image.arrayed && image.action != ImageAction::QueryLod;
        let is_cube = image.dimension == Dimension::Cube;
        coordinate.resize(axes + usize::from(has_layer), b.word(0));
        let rounds = (self.abi.device.workarounds).contains(Workarounds::ROUND_ARRAY_LAYER);
        if has_layer && (rounds || is_cube) {
            coordinate[axes] = b.unary(Alu::FRoundEven, coordinate[axes]);
        }
        for gradient in gradients.iter_mut() {
            gradient.resize(axes, b.word(0));
        }
        // Before GFX9 the hardware clamps layer and face together, and so would change the face.
        if has_layer && is_cube && self.chip.generation() < Generation::Gfx9 {
            let zero = b.word(0);
            coordinate[axes] = b.fmax(coordinate[axes], zero);
        }
        if is_cube {
            project_onto_face(b, coordinate, gradients);
        }
        if self.is_one_row(image) {
            coordinate.insert(1, b.float(Type::B32, 0.5));
            gradients
                .iter_mut()
                .for_each(|gradient| gradient.push(b.word(0)));
        }
    }

    /// GFX9 keeps a 1D image as a 2D one with one row.
    pub(super) fn is_one_row(self, image: ImageOp) -> bool {
        image.dimension == Dimension::D1 && self.chip.generation() == Generation::Gfx9
    }
}

fn project_onto_face(b: &mut Builder, coordinate: &mut Vector, gradients: &mut [Vector]) {
    let [x, y, z] = [0, 1, 2].map(|axis| coordinate[axis]);
    let parts = [Alu::CubeS, Alu::CubeT, Alu::CubeMajor, Alu::CubeFace];
    let [s, t, major, mut face] = parts.map(|alu| b.ternary(alu, x, y, z));
    let magnitude = b.fabs(major);
    let scale = b.frcp(magnitude);
    for gradient in gradients {
        // By the quotient rule, on `s / magnitude`.
        let [ds, dt, dm] = onto_face(b, face, major, gradient);
        let relative = b.fmul(dm, scale);
        let shrink = b.fneg(relative);
        let project = |(own, derivative)| {
            let numerator = b.ffma(own, shrink, derivative);
            b.fmul(numerator, scale)
        };
        *gradient = [(s, ds), (t, dt)].into_iter().map(project).collect();
    }
    if let Some(&layer) = coordinate.get(3) {
        let slices = b.float(Type::B32, SLICES_PER_CUBE);
        face = b.ffma(layer, slices, face);
    }
    let center = b.float(Type::B32, FACE_CENTER);
    let [s, t] = [s, t].map(|each| b.ffma(each, scale, center));
    *coordinate = Vector::from_slice(&[s, t, face]);
}

/// How `s`, `t` and twice the major axis's magnitude change along a vector, on a given face.
/// Faces are numbered +X, -X, +Y, -Y, +Z, -Z.
fn onto_face(b: &mut Builder, face: Value, major: Value, vector: &[Value]) -> [Value; 3] {
    let [x, y, z] = [0, 1, 2].map(|axis| vector[axis]);
    let [zero, two, four] = [0.0, 2.0, 4.0].map(|number| b.float(Type::B32, number));
    let (is_x, is_z) = (b.flt(face, two), b.fge(face, four));
    let is_negative = b.flt(major, zero);
    let [signed_x, signed_y, signed_z] = [x, y, z].map(|each| {
        let negated = b.fneg(each);
        b.select(is_negative, negated, each)
    });
    let (s_on_x, down) = (b.fneg(signed_z), b.fneg(y));
    let mut by_axis = |on_x, on_y, on_z| {
        let other = b.select(is_z, on_z, on_y);
        b.select(is_x, on_x, other)
    };
    let s = by_axis(s_on_x, x, signed_x);
    let t = by_axis(down, signed_z, down);
    let along = by_axis(signed_x, signed_y, signed_z);
    [s, t, b.fmul(along, two)]
}
