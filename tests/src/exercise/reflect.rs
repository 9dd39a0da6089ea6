//! The variables through which a SPIR-V module talks to the outside, with their types.
//!
//! This is separate from the compiler's reader, so that a mistake there cannot shape the inputs
//! that test it.

use std::collections::{HashMap, HashSet};

use spirv::{Decoration, Dim, GlslStd450Op, ImageFormat, Op, StorageClass};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Float,
    Signed,
    Unsigned,
}

#[derive(Clone, Debug)]
pub enum Type {
    Scalar {
        kind: Scalar,
        bytes: usize,
    },
    Vector {
        element: u32,
        count: usize,
    },
    Matrix {
        column: u32,
        count: usize,
    },
    /// No length is a runtime array, or one whose length is computed.
    Array {
        element: u32,
        length: Option<usize>,
    },
    Struct(Vec<u32>),
    Pointer(u32),
    Image(Image),
    Sampler,
    Combined(u32),
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct Image {
    pub scalar: Scalar,
    pub dim: Dim,
    pub arrayed: bool,
    pub multisampled: bool,
    pub storage: bool,
    pub format: ImageFormat,
}

pub struct Variable {
    pub id: u32,
    pub class: StorageClass,
    pub ty: u32,
}

#[derive(Default)]
pub struct Module {
    /// Those that some function mentions.
    pub variables: Vec<Variable>,
    /// For each variable, the index of the word that holds its binding number.
    pub binding_words: HashMap<u32, usize>,
    pub has_arcsine: bool,
    types: HashMap<u32, Type>,
    decorations: HashMap<(u32, Option<u32>, Decoration), u32>,
}

impl Module {
    /// The module must be valid.
    pub fn read(words: &[u32], specialisation: &[(u32, u32)]) -> Module {
        let (mut module, mut constants, mut mentioned) =
            (Module::default(), HashMap::new(), HashSet::<u32>::new());
        let (mut rest, mut in_functions) = (&words[5..], false);
        while let Some(&first) = rest.first() {
            let (operands, after) = rest[1..].split_at((first >> 16) as usize - 1);
            rest = after;
            match (Op::from_u32(first & 0xffff), operands) {
                (Some(Op::Function), _) => in_functions = true,
                (Some(Op::Line), _) => {}
                (Some(Op::ExtInst), &[_, _, _, function, _])
                    if function == GlslStd450Op::Asin as u32 =>
                {
                    module.has_arcsine = true
                }
                _ if in_functions => mentioned.extend(operands),
                (Some(Op::Decorate), &[id, kind, ref value @ ..]) => {
                    if kind == Decoration::Binding as u32 {
                        module
                            .binding_words
                            .insert(id, words.len() - rest.len() - 1);
                    }
                    module.decorate(id, None, kind, value);
                }
                (Some(Op::MemberDecorate), &[id, member, kind, ref value @ ..]) => {
                    module.decorate(id, Some(member), kind, value)
                }
                (Some(Op::Constant | Op::SpecConstant), &[_, id, default, ..]) => {
                    let name = module.decoration(id, Decoration::SpecId);
                    let given = specialisation.iter().find(|entry| Some(entry.0) == name);
                    constants.insert(id, given.map_or(default, |entry| entry.1) as usize);
                }
                (Some(Op::Variable), &[pointer, id, class, ..]) => {
                    if let (&Type::Pointer(ty), Some(class)) =
                        (module.ty(pointer), StorageClass::from_u32(class))
                    {
                        module.variables.push(Variable { id, class, ty });
                    }
                }
                (Some(op), &[id, ref fields @ ..]) => module
                    .types
                    .extend(module.read_type(op, fields, &constants).map(|ty| (id, ty))),
                _ => {}
            }
        }
        module
            .variables
            .retain(|variable| mentioned.contains(&variable.id));
        module
    }

    fn decorate(&mut self, id: u32, member: Option<u32>, kind: u32, value: &[u32]) {
        if let Some(kind) = Decoration::from_u32(kind) {
            self.decorations
                .insert((id, member, kind), value.first().copied().unwrap_or(0));
        }
    }

    fn read_type(&self, op: Op, fields: &[u32], constants: &HashMap<u32, usize>) -> Option<Type> {
        let scalar = |kind, bits: u32| Type::Scalar {
            kind,
            bytes: bits as usize / 8,
        };
        Some(match (op, fields) {
            (Op::TypeFloat, &[bits, ..]) => scalar(Scalar::Float, bits),
            (Op::TypeInt, &[bits, 0]) => scalar(Scalar::Unsigned, bits),
            (Op::TypeInt, &[bits, _]) => scalar(Scalar::Signed, bits),
            (Op::TypeVector, &[element, count]) => Type::Vector {
                element,
                count: count as usize,
            },
            (Op::TypeMatrix, &[column, count]) => Type::Matrix {
                column,
                count: count as usize,
            },
            (Op::TypeArray, &[element, length]) => Type::Array {
                element,
                length: constants.get(&length).copied(),
            },
            (Op::TypeRuntimeArray, &[element]) => Type::Array {
                element,
                length: None,
            },
            (Op::TypeStruct, members) => Type::Struct(members.to_vec()),
            (Op::TypePointer, &[_, pointee]) => Type::Pointer(pointee),
            (Op::TypeSampler, _) => Type::Sampler,
            (Op::TypeSampledImage, &[image]) => Type::Combined(image),
            (
                Op::TypeImage,
                &[
                    sampled_type,
                    dim,
                    _,
                    arrayed,
                    multisampled,
                    usage,
                    format,
                    ..,
                ],
            ) => Type::Image(Image {
                scalar: self.scalar(sampled_type),
                dim: Dim::from_u32(dim)?,
                arrayed: arrayed != 0,
                multisampled: multisampled != 0,
                storage: usage == 2,
                format: ImageFormat::from_u32(format)?,
            }),
            _ => return None,
        })
    }

    pub fn ty(&self, id: u32) -> &Type {
        self.types.get(&id).unwrap_or(&Type::Other)
    }

    pub fn decoration(&self, id: u32, kind: Decoration) -> Option<u32> {
        self.decorations.get(&(id, None, kind)).copied()
    }

    pub fn member_decoration(&self, id: u32, member: usize, kind: Decoration) -> Option<usize> {
        self.decorations
            .get(&(id, Some(member as u32), kind))
            .map(|&value| value as usize)
    }

    /// What a type is made of.
    pub fn scalar(&self, id: u32) -> Scalar {
        match *self.ty(id) {
            Type::Scalar { kind, .. } => kind,
            Type::Vector { element, .. }
            | Type::Array { element, .. }
            | Type::Matrix {
                column: element, ..
            } => self.scalar(element),
            _ => Scalar::Float,
        }
    }

    /// How many locations a vertex input or fragment output of this type takes.
    pub fn locations(&self, id: u32) -> usize {
        match *self.ty(id) {
            Type::Matrix { count, .. } => count,
            Type::Array { element, length } => length.unwrap_or(1) * self.locations(element),
            _ => 1,
        }
    }
}
