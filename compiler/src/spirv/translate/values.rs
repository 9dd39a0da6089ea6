//! What each id stands for. Every value, however nested its type, is a run of IR scalars.

use std::ops::{Deref, Range};

use smallvec::SmallVec;

use super::Translator;
use super::dispatch::InstructionSet;
use super::storage::pointer::Pointer;
use super::types::Ty;
use crate::build::Builder;
use crate::ir::{Type, Value};
use crate::spirv::error::{Result, invalid};
use crate::spirv::module::{Id, Instruction, Marks};

/// The scalars of a value of any type. A 4x4 matrix needs no allocation.
pub type Scalars = SmallVec<[Value; 16]>;

#[derive(Clone, Copy, Default)]
pub enum Meaning {
    /// Not reached yet. Global ids are resolved at their first use.
    #[default]
    Unknown,
    Type(Ty),
    /// A run of [`Values::scalars`]. `count` is that of a scalar or vector, and otherwise 0.
    Data {
        ty: Ty,
        start: u32,
        component: Type,
        count: u8,
    },
    /// An index into [`Values::pointers`].
    Pointer(u32),
    /// A function's variable that has not been used yet.
    Undeclared,
    Instructions(InstructionSet),
    /// An index into the IR's source files.
    File(u32),
}

pub struct Values {
    meanings: Vec<Meaning>,
    pub scalars: Vec<Value>,
    pub pointers: Vec<Pointer>,
}

impl Values {
    pub fn new(bound: usize, expected: usize) -> Self {
        Self {
            meanings: vec![Meaning::Unknown; bound],
            scalars: Vec::with_capacity(2 * expected),
            pointers: Vec::with_capacity(expected / 4),
        }
    }

    #[inline]
    pub fn get(&self, id: Id) -> Meaning {
        self.meanings.get(id as usize).copied().unwrap_or_default()
    }

    #[inline]
    pub fn set(&mut self, id: Id, meaning: Meaning) -> Result<()> {
        match self.meanings.get_mut(id as usize) {
            Some(slot) => *slot = meaning,
            None => return invalid!("%{id} is outside the module's id bound"),
        }
        Ok(())
    }
}

/// A scalar or a vector.
#[derive(Clone, Copy)]
pub struct Vector {
    components: [Value; 4],
    count: u8,
}

impl Vector {
    /// The first `count` results of `component`, and at most four.
    #[inline]
    pub fn from_fn(count: usize, mut component: impl FnMut(usize) -> Value) -> Self {
        let mut components = [Value::NONE; 4];
        let count = count.min(components.len());
        for (index, slot) in components[..count].iter_mut().enumerate() {
            *slot = component(index);
        }
        Self {
            components,
            count: count as u8,
        }
    }

    #[inline]
    pub fn of(components: &[Value]) -> Self {
        Self::from_fn(components.len(), |index| components[index])
    }

    #[inline]
    pub fn map(self, mut each: impl FnMut(Value) -> Value) -> Self {
        Self::from_fn(self.len(), |index| each(self.components[index]))
    }

    #[inline]
    pub fn zip(self, other: Self, mut each: impl FnMut(Value, Value) -> Value) -> Self {
        Self::from_fn(self.len(), |index| {
            each(self.components[index], other.components[index])
        })
    }

    /// The components, if there are exactly `N`.
    pub fn exactly<const N: usize>(self) -> Result<[Value; N]> {
        match <[Value; N]>::try_from(&*self) {
            Ok(components) => Ok(components),
            Err(_) => invalid!("an operand has {} components, not {N}", self.len()),
        }
    }
}

impl Deref for Vector {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        &self.components[..usize::from(self.count).min(4)]
    }
}

/// What an operation takes, as far as the IR can tell: by width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Any,
    Boolean,
    Integer,
    Float,
}

impl Class {
    #[inline]
    pub fn admits(self, component: Type) -> bool {
        match self {
            Class::Any => component.bits >= 1,
            Class::Boolean => component.bits == 1,
            Class::Integer => component.bits >= 8,
            Class::Float => component.bits >= 16,
        }
    }
}

#[cold]
fn wrong_type<T>(id: Id) -> Result<T> {
    invalid!("%{id} has the wrong type")
}

impl Translator<'_> {
    #[inline(always)]
    pub(super) fn meaning(&mut self, id: Id) -> Result<Meaning> {
        match self.values.get(id) {
            Meaning::Unknown | Meaning::Undeclared => self.resolve(id),
            known => Ok(known),
        }
    }

    #[inline(never)]
    fn resolve(&mut self, id: Id) -> Result<Meaning> {
        let marks = self.module.marks(id);
        if let Meaning::Undeclared = self.values.get(id) {
            self.declare_local(id)?;
        } else if marks.contains(Marks::CONSTANT) {
            self.nested(|this| this.define_constant(id))?;
        } else if marks.contains(Marks::GLOBAL) {
            self.declare_global(id)?;
        } else {
            return invalid!("%{id} is used where it has no value");
        }
        Ok(self.values.get(id))
    }

    /// A scalar or vector operand: where its scalars start, their type, and their number.
    #[inline(always)]
    pub(super) fn operand(&mut self, id: Id, class: Class) -> Result<(usize, Type, usize)> {
        match self.meaning(id)? {
            Meaning::Data {
                start,
                component,
                count: count @ 1..,
                ..
            } if class.admits(component) => Ok((start as usize, component, count.into())),
            _ => wrong_type(id),
        }
    }

    #[inline]
    pub(super) fn vector(&mut self, id: Id, class: Class) -> Result<Vector> {
        let (start, _, count) = self.operand(id, class)?;
        Ok(Vector::of(&self.values.scalars[start..][..count]))
    }

    #[inline(always)]
    pub(super) fn scalar(&mut self, id: Id, class: Class) -> Result<Value> {
        match self.operand(id, class)? {
            (start, _, 1) => Ok(self.values.scalars[start]),
            _ => wrong_type(id),
        }
    }

    /// An integer scalar, made 32 bits wide.
    #[inline]
    pub(super) fn word(&mut self, id: Id) -> Result<Value> {
        let value = self.scalar(id, Class::Integer)?;
        Ok(self.as_word(value, false))
    }

    #[inline]
    pub(super) fn as_word(&mut self, value: Value, signed: bool) -> Value {
        if self.b.ty(value) == Type::B32 {
            return value;
        }
        self.b.resize(Type::B32, value, signed)
    }

    /// An operand that SPIR-V requires to be constant.
    pub(super) fn literal(&mut self, id: Id) -> Result<u32> {
        let value = self.scalar(id, Class::Any)?;
        match self.b.constant_of(value) {
            Some(bits) => Ok(u32::try_from(bits).unwrap_or(u32::MAX)),
            None => invalid!("%{id} is not a constant"),
        }
    }

    /// Where the first `N` of `ids` start, which must be of one type, and how long each is.
    #[inline(always)]
    fn starts<const N: usize>(&mut self, ids: &[Id], class: Class) -> Result<([usize; N], usize)> {
        let Some(ids) = ids.first_chunk::<N>() else {
            return invalid!("an operand is missing");
        };
        let (first, component, count) = self.operand(ids[0], class)?;
        let mut starts = [first; N];
        for index in 1..N {
            match self.operand(ids[index], Class::Any)? {
                (start, ty, length) if (ty, length) == (component, count) => starts[index] = start,
                _ => return wrong_type(ids[index]),
            }
        }
        Ok((starts, count))
    }

    /// The first `N` of `ids`, which must be of one type.
    pub(super) fn alike<const N: usize>(
        &mut self,
        ids: &[Id],
        class: Class,
    ) -> Result<[Vector; N]> {
        let (starts, count) = self.starts(ids, class)?;
        Ok(starts.map(|start| Vector::of(&self.values.scalars[start..][..count])))
    }

    /// Defines the result by applying `each` to the operands' components in turn.
    #[inline]
    pub(super) fn componentwise<const N: usize>(
        &mut self,
        instruction: Instruction,
        ids: &[Id],
        class: Class,
        mut each: impl FnMut(&mut Builder, [Value; N]) -> Value,
    ) -> Result<()> {
        let (starts, count) = self.starts::<N>(ids, class)?;
        let scalars = &mut self.values.scalars;
        let start = scalars.len();
        for index in 0..count {
            let operands = std::array::from_fn(|operand| scalars[starts[operand] + index]);
            scalars.push(each(&mut self.b, operands));
        }
        let component = self.b.ty(scalars[start]);
        self.define_vector(instruction, start, component, count)
    }

    /// Defines a scalar or vector result from stored scalars that are all of one type.
    #[inline(always)]
    pub(super) fn define_vector(
        &mut self,
        instruction: Instruction,
        start: usize,
        component: Type,
        count: usize,
    ) -> Result<()> {
        let ty = self.ty(instruction.result_type())?;
        let declared = &self.types[ty];
        if (declared.component, declared.scalars as usize) != (component, count) {
            return wrong_type(instruction.result());
        }
        self.define_checked(instruction.result(), ty, start)
    }

    /// The type of a value, and where its scalars are.
    #[inline]
    pub(super) fn data(&mut self, id: Id) -> Result<(Ty, Range<usize>)> {
        match self.meaning(id)? {
            Meaning::Data { ty, start, .. } => {
                let start = start as usize;
                Ok((ty, start..start + self.types[ty].scalars as usize))
            }
            _ => invalid!("%{id} is not a value"),
        }
    }

    /// Appends the scalars of any value, pointers included.
    #[inline]
    pub(super) fn gather(&mut self, id: Id, scalars: &mut Scalars) -> Result<()> {
        if let Meaning::Pointer(index) = self.meaning(id)? {
            return self.pointer_as_scalars(self.values.pointers[index as usize], scalars);
        }
        let (_, range) = self.data(id)?;
        self.spend(range.len())?;
        self.values.scalars[range]
            .iter()
            .for_each(|&scalar| scalars.push(scalar));
        Ok(())
    }

    #[inline]
    pub(super) fn scalars(&mut self, id: Id) -> Result<Scalars> {
        let mut scalars = Scalars::new();
        self.gather(id, &mut scalars)?;
        Ok(scalars)
    }

    /// Gives an instruction's result its scalars.
    #[inline]
    pub(super) fn define(&mut self, instruction: Instruction, scalars: &[Value]) -> Result<()> {
        let start = self.values.scalars.len();
        scalars
            .iter()
            .for_each(|&scalar| self.values.scalars.push(scalar));
        self.define_as(instruction, start..start + scalars.len())
    }

    /// Like [`Self::define`], with scalars that are already stored. This is where types are
    /// checked, so that operands can be trusted to be what their ids say.
    pub(super) fn define_as(
        &mut self,
        instruction: Instruction,
        range: Range<usize>,
    ) -> Result<()> {
        let ty = self.ty(instruction.result_type())?;
        let declared = &self.types[ty];
        let component = declared.component;
        let scalars = &self.values.scalars[range.clone()];
        let fits = component == Type::VOID || scalars.iter().all(|&s| self.b.ty(s) == component);
        if !fits || scalars.len() != declared.scalars as usize {
            return invalid!("the result does not have the result type");
        }
        self.define_checked(instruction.result(), ty, range.start)
    }

    /// Like [`Self::define_as`], for scalars that are known to be those of a `ty`.
    #[inline]
    pub(super) fn define_checked(&mut self, id: Id, ty: Ty, start: usize) -> Result<()> {
        let info = &self.types[ty];
        let meaning = Meaning::Data {
            ty,
            start: start as u32,
            component: info.component,
            count: info.vector_length(),
        };
        self.work += info.scalars as usize;
        self.values.set(id, meaning)
    }

    /// The width of the components of a scalar or vector result.
    pub(super) fn result_component(
        &mut self,
        instruction: Instruction,
        class: Class,
    ) -> Result<Type> {
        let ty = self.ty(instruction.result_type())?;
        match self.types[ty].component {
            component if class.admits(component) => Ok(component),
            _ => invalid!("the result has the wrong type"),
        }
    }
}
