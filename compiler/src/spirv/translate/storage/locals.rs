//! Variables that are a flat list of scalars: Function and Private ones, inputs and outputs.
//!
//! Their scalars are the builder's variables, and so SSA values. Only an array that is indexed at
//! run time becomes an IR array, or constant data if all that it ever holds is one constant.

use std::ops::Range;

use spirv::StorageClass;

use super::layout::stored;
use super::memory::{Address, narrow, widen};
use super::pointer::{Place, Pointer};
use crate::build::Variable;
use crate::ir::{Alu, Element, LocalArray, Op, Space, Type, Value};
use crate::spirv::error::{Result, invalid};
use crate::spirv::limits;
use crate::spirv::module::{Id, Instruction, Marks};
use crate::spirv::translate::Translator;
use crate::spirv::translate::flow::control::Kind;
use crate::spirv::translate::maths::composite::choose;
use crate::spirv::translate::types::{Shape, Ty, Types};
use crate::spirv::translate::values::{Meaning, Scalars};

/// A loop that indexes a dimension this short may be unrolled to its length.
const LONGEST_COUNTED: u32 = 8;
/// Reading a constant table takes selects, not loads, while it takes no more than this many.
const MOST_TABLE_SELECTS: u32 = 6;

#[derive(Clone, Copy)]
pub enum Storage {
    /// The builder's variables from this one on.
    Registers(Variable),
    /// A run of the translator's scalars.
    Constant(u32),
    /// The interface's components from this one on.
    Input(u32),
    /// Likewise, for outputs that other invocations can read or write.
    SharedOutput(u32),
}

#[derive(Clone)]
struct Flat {
    storage: Storage,
    scalars: u32,
    /// A range of [`Locals::arrays`].
    arrays: Range<usize>,
}

/// Scalars of a variable that live in an IR array.
#[derive(Clone, Copy)]
struct Array {
    first: u32,
    end: u32,
    number: u16,
    element: Type,
}

/// A constant that has been laid out in the shader's constant data.
#[derive(Clone, Copy)]
struct Table {
    scalars: u32,
    offset: u32,
    stride: u32,
}

pub struct Locals {
    variables: Vec<Flat>,
    arrays: Vec<Array>,
    tables: Vec<Table>,
}

/// The scalar `first + index * stride`, where `index` is absent or below `count`.
#[derive(Clone, Copy)]
pub struct FlatPlace {
    pub variable: u32,
    pub first: u32,
    pub index: Value,
    stride: u32,
    count: u32,
    /// The pointee is still the array of all vertices or primitives.
    pub arrayed: bool,
    pub vertex: Value,
}

impl FlatPlace {
    fn candidates(self, scalar: u32) -> impl Iterator<Item = u32> {
        (0..self.count).map(move |index| self.first + scalar + index * self.stride)
    }
}

/// Some scalars of one variable.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Extent {
    pub variable: u32,
    pub first: u32,
    pub end: u32,
}

impl Locals {
    pub fn with_capacity(variables: usize) -> Self {
        Self {
            variables: Vec::with_capacity(variables),
            arrays: Vec::new(),
            tables: Vec::new(),
        }
    }

    #[inline]
    fn array_at(&self, variable: u32, scalar: u32) -> Option<Array> {
        let arrays = &self.arrays[self.variables[variable as usize].arrays.clone()];
        let array = arrays.get(arrays.partition_point(|array| array.end <= scalar))?;
        (array.first <= scalar).then_some(*array)
    }

    pub fn storage(&self, variable: u32) -> Storage {
        self.variables[variable as usize].storage
    }
}

/// Finds the outermost arrays of a type, with their first scalars.
fn outermost_arrays(types: &Types, ty: Ty, first: u32, found: &mut Vec<(Ty, u32)>) {
    match types[ty].shape {
        _ if types[ty].scalars == 0 => {}
        Shape::Array(_) => found.push((ty, first)),
        _ => {
            for member in types.members(ty) {
                outermost_arrays(types, member.ty, first + member.first_scalar, found);
            }
        }
    }
}

fn greatest_common_divisor(a: u32, b: u32) -> u32 {
    if b == 0 {
        a
    } else {
        greatest_common_divisor(b, a % b)
    }
}

impl Translator<'_> {
    /// `OpVariable` in a function. Most are declared at their first use, where their scope is known.
    pub fn function_variable(&mut self, instruction: Instruction) -> Result<()> {
        if instruction.argument(0) != StorageClass::Function as u32 {
            return invalid!("a variable in a function is not of the Function storage class");
        }
        (self.values).set(instruction.result(), Meaning::Undeclared)?;
        self.initialise(instruction)
    }

    /// Stores a variable's initialiser, if it has one.
    pub fn initialise(&mut self, variable: Instruction) -> Result<()> {
        let Some(&initialiser) = variable.arguments().get(1) else {
            return Ok(());
        };
        let pointer = self.pointer(variable.result())?;
        if let Place::Flat(place) = pointer.place
            && let Storage::Constant(_) = self.locals.storage(place.variable)
        {
            return Ok(());
        }
        let scalars = self.scalars(initialiser)?;
        self.write_through(pointer, &[], &scalars)
    }

    /// The word before which a variable of the current function holds nothing of use, or 0.
    pub fn birth(&self, id: Id) -> u32 {
        let is_ordered = !self
            .module
            .marks(self.flow.function())
            .contains(Marks::UNORDERED);
        match self.module.usage(id) {
            Some(usage) if is_ordered => usage.born,
            _ => 0,
        }
    }

    /// The innermost open construct after which a variable is not read.
    fn scope_of(&self, id: Id, last_read: u32) -> Value {
        if self.module.marks(id).contains(Marks::GLOBAL) {
            return Value::NONE;
        }
        let own = self.flow.own();
        let inner = if self.birth(id) == 0 { &[] } else { own };
        let mut inner = inner.iter().filter(|open| !matches!(open.kind, Kind::Call));
        let found = inner.rfind(|open| self.module.position(open.target) > last_read);
        found.or(own.first()).map_or(Value::NONE, |open| open.label)
    }

    pub fn declare_local(&mut self, id: Id) -> Result<()> {
        let (_, pointee) = self.pointer_type(self.module.definition(id)?.result_type())?;
        let usage = self.module.usage(id).copied().unwrap_or_default();
        let place = match usage.constant() {
            Some(constant) => {
                let (_, scalars) = self.data(constant)?;
                if scalars.len() != self.types[pointee].scalars as usize {
                    return invalid!("%{constant} does not have the type of variable %{id}");
                }
                self.add_flat(Storage::Constant(scalars.start as u32), pointee)
            }
            None => self.declare_registers(pointee, self.scope_of(id, usage.last_read))?,
        };
        if usage.indexed && usage.constant().is_none() {
            self.add_arrays(place.variable, pointee)?;
        }
        let place = Place::Flat(place);
        self.define_pointer(id, Pointer { pointee, place })
    }

    pub fn declare_registers(&mut self, ty: Ty, scope: Value) -> Result<FlatPlace> {
        self.afford(ty)?;
        let first = self.b.next_variable();
        self.types.each_scalar(ty, &mut |ty| {
            self.b.declare_within(ty, scope);
        });
        Ok(self.add_flat(Storage::Registers(first), ty))
    }

    pub fn add_flat(&mut self, storage: Storage, ty: Ty) -> FlatPlace {
        self.locals.variables.push(Flat {
            storage,
            scalars: self.types[ty].scalars,
            arrays: 0..0,
        });
        FlatPlace {
            variable: self.locals.variables.len() as u32 - 1,
            first: 0,
            index: Value::NONE,
            stride: 0,
            count: 1,
            arrayed: false,
            vertex: Value::NONE,
        }
    }

    fn add_arrays(&mut self, variable: u32, ty: Ty) -> Result<()> {
        let mut found = Vec::new();
        outermost_arrays(&self.types, ty, 0, &mut found);
        let start = self.locals.arrays.len();
        for (ty, first) in found {
            let (mut element, mut has_handles) = (Type::B8, false);
            self.types.each_scalar(ty, &mut |ty| {
                element.bits = element.bits.max(stored(ty).bits);
                has_handles |= ty == Type::HANDLE;
            });
            if has_handles {
                continue;
            }
            let length = self.types[ty].scalars;
            let number = self.info().arrays.len();
            limits::ARRAYS.check(number + 1)?;
            self.info().arrays.push(LocalArray { element, length });
            self.locals.arrays.push(Array {
                first,
                end: first + length,
                number: number as u16,
                element,
            });
        }
        self.locals.variables[variable as usize].arrays = start..self.locals.arrays.len();
        Ok(())
    }

    pub fn whole_extent(&self, variable: u32) -> Extent {
        let end = self.locals.variables[variable as usize].scalars;
        Extent {
            variable,
            first: 0,
            end,
        }
    }

    /// The builder's variables within some extents, each once.
    pub fn variables_of(&mut self, mut extents: Vec<Extent>) -> Result<Vec<Variable>> {
        extents.sort_unstable();
        let mut variables = Vec::new();
        let mut done = (0, 0);
        for Extent {
            variable,
            first,
            end,
        } in extents
        {
            let Storage::Registers(base) = self.locals.storage(variable) else {
                continue;
            };
            let mut scalar = if done.0 == variable {
                first.max(done.1)
            } else {
                first
            };
            while scalar < end {
                match self.locals.array_at(variable, scalar) {
                    Some(array) => scalar = array.end,
                    None => {
                        variables.push(Variable(base.0 + scalar));
                        scalar += 1;
                    }
                }
            }
            done = (variable, scalar);
        }
        self.spend(variables.len())?;
        Ok(variables)
    }

    /// See [`crate::Options::index_trap`].
    #[inline]
    pub fn check_index(&mut self, index: Value, length: u32) {
        let Some(address) = self.index_trap else {
            return;
        };
        let index = self.as_word(index, true);
        let b = &mut self.b;
        let is_past = b.with_constant(Alu::UGe, index, length.into());
        if b.constant_of(is_past).is_none() {
            let start = Address::start_of(Space::Global);
            let store = Op::Store(start.access(start.field(Type::B32)));
            let arguments = [b.constant(Type::B64, address.into()), b.word(0), index];
            b.begin_if(is_past);
            b.emit(store, Type::VOID, &arguments);
            b.end();
        }
    }

    /// Moves a place to one part of its pointee, and gives the part's type.
    #[inline]
    pub fn index_flat(&mut self, place: &mut FlatPlace, ty: Ty, index: Value) -> Result<Ty> {
        let Some(element) = self.types[ty].element() else {
            let member = &self.types.members(ty)[self.member_index(ty, index)?];
            place.first += member.first_scalar;
            return Ok(member.ty);
        };
        if std::mem::take(&mut place.arrayed) {
            place.vertex = self.as_word(index, true);
            return Ok(element);
        }
        let (length, stride) = (self.types[ty].length, self.types[element].scalars);
        let Some(last) = length.checked_sub(1) else {
            return invalid!("a local array has no length");
        };
        self.check_index(index, length);
        let is_counted = length <= LONGEST_COUNTED
            && self.b.function[index].op == Op::LoopPhi
            && self.locals.array_at(place.variable, place.first).is_some();
        let is_fixed = stride == 0 || (last == 0 && !is_counted);
        // An index out of range is undefined, and here never leaves the array.
        if let Some(index) = self.b.constant_of(index).or(is_fixed.then_some(0)) {
            place.first += index.min(u64::from(last)) as u32 * stride;
            return Ok(element);
        }
        let mut index = self.as_word(index, true);
        if is_counted {
            let length = length as u8;
            index = self.b.emit(Op::Subscript { length }, Type::B32, &[index]);
        }
        if place.index.is_none() {
            (place.index, place.stride, place.count) = (index, stride, length);
            return Ok(element);
        }
        let unit = greatest_common_divisor(place.stride, stride);
        let (outer, inner) = (place.stride / unit, stride / unit);
        let before = self
            .b
            .with_constant(Alu::IMul, place.index, u64::from(outer));
        let within = self.b.with_constant(Alu::IMul, index, u64::from(inner));
        place.index = self.b.iadd(before, within);
        place.count = (place.count - 1) * outer + last * inner + 1;
        place.stride = unit;
        Ok(element)
    }

    /// The places of the vertices of an arrayed input or output, and their type.
    fn vertices(&mut self, place: FlatPlace, ty: Ty) -> Result<Vec<(FlatPlace, Ty)>> {
        let length = if self.types[ty].scalars == 0 {
            0
        } else {
            self.types[ty].length
        };
        let vertex = |vertex| {
            let (mut place, index) = (place, self.b.word(vertex));
            let element = self.index_flat(&mut place, ty, index)?;
            Ok((place, element))
        };
        (0..length).map(vertex).collect()
    }

    /// The numbers of the builder's variables that hold a scalar, vector or matrix pointee, if
    /// nothing more is involved. Most loads and stores are of this kind.
    #[inline(always)]
    pub fn plain_variables(&self, pointer: &Pointer) -> Option<Range<u32>> {
        let Place::Flat(place) = &pointer.place else {
            return None;
        };
        let (flat, info) = (
            &self.locals.variables[place.variable as usize],
            &self.types[pointer.pointee],
        );
        let Storage::Registers(base) = flat.storage else {
            return None;
        };
        let is_plain = place.index.is_none() && flat.arrays.is_empty() && info.component.bits != 0;
        is_plain.then(|| base.0 + place.first..base.0 + place.first + info.scalars)
    }

    pub fn read_flat(&mut self, place: FlatPlace, ty: Ty, scalars: &mut Scalars) -> Result<()> {
        if place.arrayed {
            let mut vertices = self.vertices(place, ty)?.into_iter();
            return vertices.try_for_each(|(place, ty)| self.read_flat(place, ty, scalars));
        }
        let storage = self.locals.storage(place.variable);
        let count = self.types[ty].scalars;
        for scalar in 0..count {
            let at = place.first + scalar;
            scalars.push(match (storage, self.locals.array_at(place.variable, at)) {
                (Storage::Registers(base), Some(array)) => {
                    let (index, stride, first) = self.array_position(place, array, at);
                    let op = Op::LoadLocal(Element {
                        array: array.number,
                        stride,
                        first,
                    });
                    let loaded = self.b.emit(op, array.element, &[index]);
                    let ty = self.b.variable_type(Variable(base.0 + at));
                    narrow(&mut self.b, loaded, ty)
                }
                _ if place.index.is_none() => self.read_scalar(storage, at, place.vertex)?,
                (Storage::Constant(start), _) if (place.count - 1) * count > MOST_TABLE_SELECTS => {
                    self.read_table(place, start, at)?
                }
                _ => {
                    self.spend(place.count as usize)?;
                    let mut candidates = Scalars::new();
                    for at in place.candidates(scalar) {
                        let candidate = self.read_scalar(storage, at, place.vertex)?;
                        // Two run-time indices can span scalars of other types that neither picks.
                        let first = *candidates.first().unwrap_or(&candidate);
                        let fits = self.b.ty(candidate) == self.b.ty(first);
                        candidates.push(if fits { candidate } else { first });
                    }
                    choose(&mut self.b, place.index, &candidates)
                }
            });
        }
        Ok(())
    }

    fn read_scalar(&mut self, storage: Storage, at: u32, vertex: Value) -> Result<Value> {
        match storage {
            Storage::Registers(base) => Ok(self.b.read(Variable(base.0 + at))),
            Storage::Constant(start) => Ok(self.values.scalars[(start + at) as usize]),
            Storage::Input(first) => self.load_input(first + at, vertex),
            Storage::SharedOutput(first) => Ok(self.load_output(first + at, vertex)),
        }
    }

    fn array_position(&mut self, place: FlatPlace, array: Array, at: u32) -> (Value, u16, u32) {
        let first = at - array.first;
        match (place.index.present(), u16::try_from(place.stride)) {
            (None, _) => (self.b.word(0), 1, first),
            (Some(index), Ok(stride)) => (index, stride, first),
            (Some(index), Err(_)) => (
                self.b
                    .with_constant(Alu::IMul, index, u64::from(place.stride)),
                1,
                first,
            ),
        }
    }

    fn read_table(&mut self, place: FlatPlace, start: u32, at: u32) -> Result<Value> {
        let table = self.table(
            start,
            self.locals.variables[place.variable as usize].scalars,
        )?;
        let ty = self.b.ty(self.values.scalars[(start + at) as usize]);
        if ty.bits == 0 {
            return invalid!("a constant holds an image or a sampler");
        }
        let mut address = Address {
            constant: table.offset + at * table.stride,
            ..Address::start_of(Space::ConstantData)
        };
        let index = self
            .b
            .with_constant(Alu::UMin, place.index, u64::from(place.count - 1));
        self.advance(&mut address, index, place.stride * table.stride, true);
        let field = address.field(ty);
        let loaded = self.access(
            address,
            field,
            Op::Load(address.access(field)),
            stored(ty),
            &[],
        );
        Ok(narrow(&mut self.b, loaded, ty))
    }

    fn table(&mut self, start: u32, count: u32) -> Result<Table> {
        if let Some(&table) = self
            .locals
            .tables
            .iter()
            .rfind(|table| table.scalars == start)
        {
            return Ok(table);
        }
        self.spend(count as usize + self.locals.tables.len())?;
        let scalars = &self.values.scalars[start as usize..][..count as usize];
        let widths = scalars.iter().map(|&scalar| self.b.ty(scalar).bytes());
        let stride = widths.fold(Type::B32.bytes(), u32::max);
        let bits = |&scalar| self.b.constant_of(scalar).unwrap_or(0);
        let elements: Vec<u64> = scalars.iter().map(bits).collect();
        let offset = self.info().add_table(&elements, stride);
        let table = Table {
            scalars: start,
            offset,
            stride,
        };
        self.locals.tables.push(table);
        Ok(table)
    }

    #[inline]
    pub fn write_flat(&mut self, place: FlatPlace, ty: Ty, scalars: &[Value]) -> Result<()> {
        let flat = &self.locals.variables[place.variable as usize];
        match flat.storage {
            Storage::Registers(base) => self.write_registers(place, base, scalars),
            Storage::SharedOutput(first) => self.write_shared(place, ty, first, scalars),
            Storage::Constant(_) => Ok(()),
            Storage::Input(_) => invalid!("an input cannot be written"),
        }
    }

    fn write_registers(
        &mut self,
        place: FlatPlace,
        base: Variable,
        scalars: &[Value],
    ) -> Result<()> {
        for (scalar, &value) in (0..).zip(scalars) {
            let at = place.first + scalar;
            let ty = self.b.variable_type(Variable(base.0 + at));
            self.require_type(value, ty)?;
            if let Some(array) = self.locals.array_at(place.variable, at) {
                let (index, stride, first) = self.array_position(place, array, at);
                let op = Op::StoreLocal(Element {
                    array: array.number,
                    stride,
                    first,
                });
                let data = widen(&mut self.b, value, array.element);
                self.b.emit(op, Type::VOID, &[index, data]);
            } else if place.index.is_none() {
                self.b.write(Variable(base.0 + at), value);
            } else {
                self.spend(place.count as usize)?;
                for (position, at) in (0..).zip(place.candidates(scalar)) {
                    let variable = Variable(base.0 + at);
                    if self.b.variable_type(variable) == ty {
                        let is_it = self.b.with_constant(Alu::IEq, place.index, position);
                        let old = self.b.read(variable);
                        let new = self.b.select(is_it, value, old);
                        self.b.write(variable, new);
                    }
                }
            }
        }
        Ok(())
    }

    fn write_shared(
        &mut self,
        place: FlatPlace,
        ty: Ty,
        first: u32,
        scalars: &[Value],
    ) -> Result<()> {
        if place.arrayed {
            let mut rest = scalars;
            for (place, ty) in self.vertices(place, ty)? {
                let (own, others) = rest.split_at(self.types[ty].scalars as usize);
                self.write_shared(place, ty, first, own)?;
                rest = others;
            }
            return Ok(());
        }
        self.spend(place.count as usize * scalars.len())?;
        for (position, start) in (0..).zip(place.candidates(0)) {
            if let Some(index) = place.index.present() {
                let is_it = self.b.with_constant(Alu::IEq, index, position);
                self.b.begin_if(is_it);
            }
            for (component, &value) in (first + start..).zip(scalars) {
                if self.b.ty(value) == self.interface.type_of(component) {
                    self.store_output(component, value, place.vertex);
                }
            }
            if !place.index.is_none() {
                self.b.end();
            }
        }
        Ok(())
    }
}
