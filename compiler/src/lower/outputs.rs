//! The values that a stage has stored to its outputs, in rows of four words.

use spirv::BuiltIn;

use crate::abi::{MAX_VARYING_LOCATIONS, StageInterface};
use crate::build::Builder;
use crate::ir::vulkan::{Numeric, Slot};
use crate::ir::{Alu, Info, Note, Type, Value};

/// The rows after those of the locations.
pub const POSITION: usize = MAX_VARYING_LOCATIONS;
/// Two rows: the clip distances, then the cull distances.
pub const DISTANCES: usize = POSITION + 1;
/// Point size, shading rate, layer, viewport index.
pub const MISC: usize = DISTANCES + 2;
/// Depth, stencil, sample mask; or a geometry shader's primitive id.
pub const SPECIAL: usize = MISC + 1;
/// A mesh primitive's three indices, and whether it is culled.
pub const CORNERS: usize = SPECIAL + 1;
/// Single words.
pub const LAYER: usize = 4 * MISC + 2;
pub const PRIMITIVE_ID: usize = 4 * SPECIAL;
pub const CULLED: usize = 4 * CORNERS + 3;
const ROWS: usize = CORNERS + 1;

pub struct Outputs {
    /// The rows, then the captured words. [`Value::NONE`] where nothing is stored.
    pub words: Vec<Value>,
    /// Per row: the note of its last store, which names the variable.
    notes: [Note; ROWS],
    clip_distances: usize,
}

impl Outputs {
    pub fn new(interface: &StageInterface, info: &Info) -> Self {
        Outputs {
            words: vec![Value::NONE; 4 * ROWS + info.transform_feedback.len()],
            notes: [Note::NONE; ROWS],
            clip_distances: interface.clip_distances.into(),
        }
    }

    pub fn row(&self, row: usize) -> [Value; 4] {
        std::array::from_fn(|component| self.words[4 * row + component])
    }

    /// The position in [`Self::words`]. Linking has refused the slots that have none.
    pub fn index(&self, slot: Slot) -> usize {
        let (row, component) = match slot {
            Slot::Location {
                location,
                component,
            }
            | Slot::Patch {
                location,
                component,
            }
            | Slot::Primitive {
                location,
                component,
            } => (location.into(), component.into()),
            Slot::Captured { component } => (ROWS, component.into()),
            Slot::SecondSource { component } => (1, component.into()),
            Slot::BuiltIn { name, component } => match (name, usize::from(component)) {
                (BuiltIn::Position, component) => (POSITION, component % 4),
                (BuiltIn::ClipDistance, component) => (DISTANCES, component),
                (BuiltIn::CullDistance, component) => (DISTANCES, self.clip_distances + component),
                (BuiltIn::PointSize, _) => (MISC, 0),
                (BuiltIn::PrimitiveShadingRateKHR, _) => (MISC, 1),
                (BuiltIn::Layer, _) => (MISC, 2),
                (BuiltIn::ViewportIndex, _) => (MISC, 3),
                (
                    BuiltIn::PrimitivePointIndicesEXT
                    | BuiltIn::PrimitiveLineIndicesEXT
                    | BuiltIn::PrimitiveTriangleIndicesEXT,
                    corner,
                ) => (CORNERS, corner % 3),
                (BuiltIn::CullPrimitiveEXT, _) => return CULLED,
                (BuiltIn::FragStencilRefEXT, _) => (SPECIAL, 1),
                (BuiltIn::SampleMask, 0) => (SPECIAL, 2),
                (BuiltIn::SampleMask, _) => (SPECIAL, 3),
                _ => (SPECIAL, 0),
            },
        };
        4 * row + component
    }

    /// Has the listings say that what follows is this row, in this role.
    pub fn annotate(&self, b: &mut Builder, row: usize, role: std::fmt::Arguments) {
        b.annotate(|info| match info.describe(self.notes[row]) {
            Some(name) => Some(format!("{name} ({role})")),
            None => Some(role.to_string()),
        });
    }

    pub fn store(&mut self, b: &mut Builder, slot: Slot, numeric: Numeric, data: Value) {
        let index = self.index(slot);
        if let Some(note) = self.notes.get_mut(index / 4) {
            *note = b.note;
        }
        self.words[index] = match b.function[data].op {
            crate::ir::Op::Undef => b.undef(Type::B32),
            _ => convert(b, data, Type::B32, numeric),
        };
    }
}

/// The same number in another width.
pub fn convert(b: &mut Builder, value: Value, ty: Type, numeric: Numeric) -> Value {
    match (b.ty(value), ty) {
        (from, to) if from == to => value,
        (Type::BOOL, _) => {
            let (one, zero) = (b.constant(ty, 1), b.constant(ty, 0));
            b.select(value, one, zero)
        }
        (_, Type::BOOL) => b.with_constant(Alu::INe, value, 0),
        _ if numeric == Numeric::Float => b.convert(Alu::FConvert, ty, value),
        _ => b.resize(ty, value, numeric == Numeric::Signed),
    }
}
