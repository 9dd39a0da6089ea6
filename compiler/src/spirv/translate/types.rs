//! Types, resolved when they are first used.

use std::ops::Index;

use spirv::{Decoration, Dim, Op, StorageClass};

use super::Translator;
use super::maths::encodings::Encoding;
use super::storage::layout::{MatrixLayout, stored};
use super::storage::pointer::BUFFER_POINTER;
use super::values::Meaning;
use crate::ir::vulkan::{Dimension, Numeric, ResourceKind};
use crate::ir::{Coherence, Type};
use crate::spirv::error::{Result, invalid, unsupported};
use crate::spirv::limits;
use crate::spirv::module::{Id, Instruction};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Ty(u32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ImageType {
    pub dimension: Dimension,
    pub arrayed: bool,
    pub multisampled: bool,
    pub storage: bool,
    pub numeric: Numeric,
    pub texel: Type,
}

impl ImageType {
    pub fn resource_kind(self) -> ResourceKind {
        match self.dimension {
            Dimension::Buffer => ResourceKind::TexelBuffer,
            Dimension::Subpass => ResourceKind::SampledImage,
            _ if self.storage => ResourceKind::StorageImage,
            _ => ResourceKind::SampledImage,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Void,
    Scalar,
    Vector(Ty),
    Matrix(Ty),
    /// One of run-time length has a `length` of 0.
    Array(Ty),
    /// Its members start at this index of [`Types::members`].
    Struct(u32),
    /// The pointee stays an id, since it may contain the pointer.
    Pointer(StorageClass, Id),
    Image(ImageType),
    Sampler,
    /// Two handles: the image and the sampler.
    SampledImage(ImageType),
}

#[derive(Clone, Copy)]
pub struct TypeInfo {
    pub id: Id,
    pub shape: Shape,
    /// How many components, columns, elements or members it has.
    pub length: u32,
    /// Saturates.
    pub scalars: u32,
    /// The type of all its scalars. `VOID` for arrays, structures and fat pointers.
    pub component: Type,
    pub numeric: Numeric,
    /// Of floats that are not IEEE 754's.
    pub encoding: Option<Encoding>,
    /// Its `ArrayStride`, or 0.
    pub stride: u32,
    /// Its size and alignment in workgroup memory that has no explicit layout.
    pub bytes: u32,
    pub align: u32,
    depth: u32,
}

impl TypeInfo {
    /// 1 for a scalar, and 0 for all but scalars and vectors.
    #[inline]
    pub fn vector_length(&self) -> u8 {
        match self.shape {
            Shape::Scalar | Shape::Vector(_) => self.scalars as u8,
            _ => 0,
        }
    }

    #[inline]
    pub fn element(&self) -> Option<Ty> {
        match self.shape {
            Shape::Vector(element) | Shape::Matrix(element) | Shape::Array(element) => {
                Some(element)
            }
            _ => None,
        }
    }

    fn leaf(id: Id, shape: Shape, component: Type, scalars: u32) -> Self {
        let bytes = stored(component).bytes().max(1);
        Self {
            id,
            shape,
            length: 0,
            scalars,
            component,
            numeric: Numeric::Unsigned,
            encoding: None,
            stride: 0,
            bytes,
            align: bytes,
            depth: 0,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Member {
    pub ty: Ty,
    pub first_scalar: u32,
    pub offset: u32,
    /// Its offset in workgroup memory that has no explicit layout.
    pub natural_offset: u32,
    pub matrix: MatrixLayout,
    pub coherence: Coherence,
}

#[derive(Default)]
pub struct Types {
    infos: Vec<TypeInfo>,
    members: Vec<Member>,
}

impl Index<Ty> for Types {
    type Output = TypeInfo;

    #[inline]
    fn index(&self, ty: Ty) -> &TypeInfo {
        &self.infos[ty.0 as usize]
    }
}

impl Types {
    /// Empty for all but structures.
    #[inline]
    pub fn members(&self, ty: Ty) -> &[Member] {
        match self[ty].shape {
            Shape::Struct(first) => &self.members[first as usize..][..self[ty].length as usize],
            _ => &[],
        }
    }

    /// The type of one part of a composite, and how many scalars come before it.
    #[inline]
    pub fn part(&self, ty: Ty, index: u32) -> Result<(Ty, u32)> {
        if index >= self[ty].length {
            return invalid!("type %{} has no part {index}", self[ty].id);
        }
        Ok(match self[ty].element() {
            Some(element) => (element, index.saturating_mul(self[element].scalars)),
            None => {
                let member = &self.members(ty)[index as usize];
                (member.ty, member.first_scalar)
            }
        })
    }

    /// What is left of a type inside all its arrays.
    pub fn innermost(&self, mut ty: Ty) -> Ty {
        while let Shape::Array(element) = self[ty].shape {
            ty = element;
        }
        ty
    }

    /// Visits the IR type of each scalar. The caller bounds their number.
    #[inline]
    pub fn each_scalar(&self, ty: Ty, visit: &mut impl FnMut(Type)) {
        match self[ty].component {
            Type::VOID => self.each_nested_scalar(ty, visit),
            component => (0..self[ty].scalars).for_each(|_| visit(component)),
        }
    }

    fn each_nested_scalar(&self, ty: Ty, visit: &mut impl FnMut(Type)) {
        let info = &self[ty];
        match info.shape {
            _ if info.scalars == 0 => {}
            Shape::Array(element) => {
                (0..info.length).for_each(|_| self.each_scalar(element, visit))
            }
            Shape::Struct(_) => {
                (self.members(ty).iter()).for_each(|member| self.each_scalar(member.ty, visit));
            }
            _ => BUFFER_POINTER.into_iter().for_each(visit),
        }
    }
}

impl Translator<'_> {
    #[inline]
    pub(super) fn ty(&mut self, id: Id) -> Result<Ty> {
        match self.values.get(id) {
            Meaning::Type(ty) => Ok(ty),
            _ => self.resolve_type(id),
        }
    }

    /// Accounts for a value of this type being made, and gives its number of scalars.
    #[inline]
    pub(super) fn afford(&mut self, ty: Ty) -> Result<usize> {
        let info = &self.types[ty];
        let scalars = info.scalars as usize;
        limits::SCALARS.check(scalars)?;
        self.spend(scalars)?;
        Ok(scalars)
    }

    /// The storage class and pointee of a pointer type.
    pub(super) fn pointer_type(&mut self, id: Id) -> Result<(StorageClass, Ty)> {
        let ty = self.ty(id)?;
        match self.types[ty].shape {
            // An untyped pointer is given a pointee by each instruction that uses it.
            Shape::Pointer(class, 0) => Ok((class, ty)),
            Shape::Pointer(class, pointee) => Ok((class, self.ty(pointee)?)),
            _ => invalid!("%{id} is not a pointer type"),
        }
    }

    #[inline(never)]
    fn resolve_type(&mut self, id: Id) -> Result<Ty> {
        let definition = self.module.definition(id)?;
        let info = self.nested(|this| this.read_type(id, definition))?;
        limits::DEFINITION_DEPTH.check(info.depth as usize)?;
        let ty = Ty(self.types.infos.len() as u32);
        self.types.infos.push(info);
        self.values.set(id, Meaning::Type(ty))?;
        Ok(ty)
    }

    fn read_type(&mut self, id: Id, definition: Instruction) -> Result<TypeInfo> {
        let [first, second] = [1, 2].map(|index| definition.operand(index));
        let number = |numeric| TypeInfo {
            numeric,
            ..TypeInfo::leaf(id, Shape::Scalar, Type::scalar(first as u8), 1)
        };
        Ok(match definition.op {
            Some(Op::TypeVoid) => TypeInfo::leaf(id, Shape::Void, Type::VOID, 0),
            Some(Op::TypeBool) => TypeInfo::leaf(id, Shape::Scalar, Type::BOOL, 1),
            Some(Op::TypeInt) => match (first, second) {
                (8 | 16 | 32 | 64, 0) => number(Numeric::Unsigned),
                (8 | 16 | 32 | 64, _) => number(Numeric::Signed),
                _ => return unsupported!("a {first}-bit integer"),
            },
            Some(Op::TypeFloat) => match (first, definition.optional(2)) {
                (16 | 32 | 64, None) => number(Numeric::Float),
                (_, given) => match given.and_then(|given| Encoding::of(first, given)) {
                    None => return unsupported!("such a {first}-bit float"),
                    encoding => TypeInfo {
                        encoding,
                        ..number(Numeric::Unsigned)
                    },
                },
            },
            Some(Op::TypeVector) => self.sequence(id, Shape::Vector, first, second)?,
            Some(Op::TypeMatrix) => self.sequence(id, Shape::Matrix, first, second)?,
            Some(Op::TypeArray) => {
                let length = self.literal(second)?;
                self.sequence(id, Shape::Array, first, length)?
            }
            Some(Op::TypeRuntimeArray) => self.sequence(id, Shape::Array, first, 0)?,
            Some(Op::TypeStruct) => self.structure(id, definition.rest(1))?,
            Some(Op::TypePointer) => self.read_pointer_type(id, first, second)?,
            Some(Op::TypeUntypedPointerKHR) => self.read_pointer_type(id, first, 0)?,
            Some(Op::TypeSampler) => TypeInfo::leaf(id, Shape::Sampler, Type::HANDLE, 1),
            Some(Op::TypeImage) => TypeInfo::leaf(
                id,
                Shape::Image(self.image_type(definition)?),
                Type::HANDLE,
                1,
            ),
            Some(Op::TypeSampledImage) => {
                let image = self.image_type(self.module.expect(first, Op::TypeImage)?)?;
                TypeInfo::leaf(id, Shape::SampledImage(image), Type::HANDLE, 2)
            }
            Some(op) if op.is_type() && op != Op::TypeFunction => return unsupported!("Op{op:?}"),
            _ => return invalid!("%{id} is not the type of a value"),
        })
    }

    fn sequence(
        &mut self,
        id: Id,
        shape: fn(Ty) -> Shape,
        element: Id,
        length: u32,
    ) -> Result<TypeInfo> {
        let element = self.ty(element)?;
        let (shape, inner) = (shape(element), self.types[element]);
        let component = match (shape, inner.shape, length) {
            (Shape::Array(_), ..) => Type::VOID,
            (Shape::Vector(_), Shape::Scalar, 2..=4) => inner.component,
            (Shape::Matrix(_), Shape::Vector(_), 2..=4) => inner.component,
            (Shape::Vector(_), Shape::Scalar, 5..) => {
                return unsupported!("a vector of {length} components");
            }
            _ => return invalid!("%{id} is not a valid vector or matrix type"),
        };
        Ok(TypeInfo {
            id,
            shape,
            length,
            scalars: inner.scalars.saturating_mul(length),
            component,
            stride: self.array_stride(id),
            bytes: inner.bytes.saturating_mul(length),
            depth: inner.depth + 1,
            ..inner
        })
    }

    fn array_stride(&self, id: Id) -> u32 {
        let stride = self.module.decoration(id, Decoration::ArrayStride);
        stride.unwrap_or(0)
    }

    fn structure(&mut self, id: Id, member_types: &[Id]) -> Result<TypeInfo> {
        // Members' own members must be stored before this structure's run of them begins.
        for &member in member_types {
            self.ty(member)?;
        }
        let first = self.types.members.len();
        let mut info = TypeInfo {
            length: member_types.len() as u32,
            bytes: 0,
            ..TypeInfo::leaf(id, Shape::Struct(first as u32), Type::VOID, 0)
        };
        for &member in member_types {
            let ty = self.ty(member)?;
            let inner = self.types[ty];
            let natural_offset = round_up(info.bytes, inner.align);
            self.types.members.push(Member {
                ty,
                first_scalar: info.scalars,
                offset: natural_offset,
                natural_offset,
                matrix: MatrixLayout::default(),
                coherence: Coherence::empty(),
            });
            info.scalars = info.scalars.saturating_add(inner.scalars);
            info.bytes = natural_offset.saturating_add(inner.bytes);
            info.align = info.align.max(inner.align);
            info.depth = info.depth.max(inner.depth + 1);
        }
        info.bytes = round_up(info.bytes, info.align);
        for annotated in self.module.decorations(id) {
            let members = &mut self.types.members[first..];
            let Some(member) = annotated.member.and_then(|at| members.get_mut(at as usize)) else {
                continue;
            };
            match annotated.decoration {
                Decoration::Offset => member.offset = annotated.operand,
                Decoration::MatrixStride => member.matrix.stride = annotated.operand,
                Decoration::RowMajor => member.matrix.row_major = true,
                other => member.coherence |= coherence_of(other),
            }
        }
        Ok(info)
    }

    fn read_pointer_type(&mut self, id: Id, class: u32, pointee: Id) -> Result<TypeInfo> {
        let Some(class) = StorageClass::from_u32(class) else {
            return unsupported!("storage class {class}");
        };
        let (component, scalars) = match class {
            StorageClass::PhysicalStorageBuffer => (Type::B64, 1),
            StorageClass::StorageBuffer => (Type::VOID, BUFFER_POINTER.len()),
            _ => (Type::B32, 1),
        };
        Ok(TypeInfo {
            stride: self.array_stride(id),
            ..TypeInfo::leaf(
                id,
                Shape::Pointer(class, pointee),
                component,
                scalars as u32,
            )
        })
    }

    fn image_type(&mut self, definition: Instruction) -> Result<ImageType> {
        const STORAGE: u32 = 2;
        let sampled = self.ty(definition.operand(1))?;
        let dimension = match Dim::from_u32(definition.operand(2)) {
            Some(Dim::Dim1D) => Dimension::D1,
            Some(Dim::Dim2D | Dim::DimRect) => Dimension::D2,
            Some(Dim::Dim3D) => Dimension::D3,
            Some(Dim::DimCube) => Dimension::Cube,
            Some(Dim::DimBuffer) => Dimension::Buffer,
            Some(Dim::DimSubpassData) => Dimension::Subpass,
            _ => return unsupported!("image dimension {}", definition.operand(2)),
        };
        let image = ImageType {
            dimension,
            arrayed: definition.operand(4) != 0,
            multisampled: definition.operand(5) != 0,
            storage: definition.operand(6) == STORAGE,
            numeric: self.types[sampled].numeric,
            texel: self.types[sampled].component,
        };
        let has_layers = !matches!(dimension, Dimension::D3 | Dimension::Buffer);
        let has_samples = matches!(dimension, Dimension::D2 | Dimension::Subpass);
        if (image.arrayed && !has_layers) || (image.multisampled && !has_samples) {
            return invalid!("Vulkan has no such image type");
        }
        Ok(image)
    }
}

/// What a decoration of a variable or member says about accesses to it.
pub fn coherence_of(decoration: Decoration) -> Coherence {
    match decoration {
        Decoration::NonWritable => Coherence::READ_ONLY,
        Decoration::Coherent => Coherence::COHERENT,
        Decoration::Volatile => Coherence::VOLATILE | Coherence::COHERENT,
        _ => Coherence::empty(),
    }
}

pub fn round_up(bytes: u32, align: u32) -> u32 {
    bytes.checked_next_multiple_of(align).unwrap_or(u32::MAX)
}
