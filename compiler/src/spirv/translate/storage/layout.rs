//! Where the parts of a type lie in memory.

use crate::ir::{Coherence, Type};
use crate::spirv::translate::types::{Member, Shape, Ty, Types};

/// What a structure's member says about the matrices inside it.
#[derive(Clone, Copy, Default)]
pub struct MatrixLayout {
    /// 0 outside matrices.
    pub stride: u32,
    pub row_major: bool,
}

/// How a pointee is laid out, beyond what its type says.
#[derive(Clone, Copy, Default)]
pub struct Layout {
    /// Decorations are ignored, and parts are packed as tightly as their scalars allow.
    pub natural: bool,
    pub matrix: MatrixLayout,
}

/// A scalar as memory holds it. Booleans take a word.
pub fn stored(component: Type) -> Type {
    if component == Type::BOOL {
        Type::B32
    } else {
        component
    }
}

/// One scalar of a value in memory.
#[derive(Clone, Copy)]
pub struct Field {
    pub offset: u32,
    pub ty: Type,
    pub coherence: Coherence,
}

impl Layout {
    pub const NATURAL: Layout = Layout {
        natural: true,
        matrix: MatrixLayout {
            stride: 0,
            row_major: false,
        },
    };

    /// A member's offset and layout.
    #[inline]
    pub fn member(self, member: &Member) -> (u32, Layout) {
        if self.natural {
            return (member.natural_offset, self);
        }
        let matrix = member.matrix;
        (member.offset, Layout { matrix, ..self })
    }

    /// The distance between the elements of a vector, matrix or array.
    #[inline]
    pub fn stride(self, types: &Types, ty: Ty, element: Ty) -> u32 {
        let explicit = match (types[ty].shape, self.matrix.row_major) {
            _ if self.natural => 0,
            (Shape::Array(_), _) => types[ty].stride,
            (Shape::Matrix(_), true) => types[ty].component.bytes(),
            (Shape::Matrix(_), false) | (_, true) => self.matrix.stride,
            _ => 0,
        };
        if explicit == 0 {
            types[element].bytes
        } else {
            explicit
        }
    }

    /// Visits the scalars of a value at `at`, in order. The caller bounds their number.
    pub fn each_field(self, types: &Types, ty: Ty, at: Field, visit: &mut impl FnMut(Field)) {
        let info = &types[ty];
        if info.scalars == 0 {
            return;
        }
        if let Some(element) = info.element() {
            let stride = self.stride(types, ty, element);
            for index in 0..info.length {
                let offset = at.offset.wrapping_add(index.wrapping_mul(stride));
                self.each_field(types, element, Field { offset, ..at }, visit);
            }
        } else if let Shape::Struct(_) = info.shape {
            for member in types.members(ty) {
                let (offset, layout) = self.member(member);
                let at = Field {
                    offset: at.offset.wrapping_add(offset),
                    coherence: at.coherence | member.coherence,
                    ..at
                };
                layout.each_field(types, member.ty, at, visit);
            }
        } else {
            let ty = info.component;
            visit(Field { ty, ..at });
        }
    }

    /// Where a value's last byte ends. An array of run-time length counts as empty.
    pub fn size(self, types: &Types, ty: Ty) -> u32 {
        let info = &types[ty];
        if self.natural {
            return info.bytes;
        }
        if let Some(element) = info.element() {
            let Some(last) = info.length.checked_sub(1) else {
                return 0;
            };
            let start = last.saturating_mul(self.stride(types, ty, element));
            return start.saturating_add(self.size(types, element));
        }
        // Members do not overlap, so the one that starts last ends last.
        match types.members(ty).iter().max_by_key(|member| member.offset) {
            Some(last) => {
                let (offset, layout) = self.member(last);
                offset.saturating_add(layout.size(types, last.ty))
            }
            None => info.bytes,
        }
    }
}
