//! Pointers, which exist only during translation, and the access chains that move them.

use spirv::{Op, StorageClass};

use super::layout::Layout;
use super::locals::FlatPlace;
use super::memory::{Address, common_alignment, operand_words};
use super::resources::DescriptorPlace;
use crate::build::Variable;
use crate::ir::{self, Alu, Space, Type, Value, VulkanOp};
use crate::spirv::error::{Result, invalid, unsupported};
use crate::spirv::module::{Id, Instruction, Marks};
use crate::spirv::translate::Translator;
use crate::spirv::translate::types::{Shape, Ty};
use crate::spirv::translate::values::{Class, Meaning, Scalars};

/// A variable pointer into a storage buffer: the buffer's address and size, and an offset.
pub const BUFFER_POINTER: [Type; 3] = [Type::B64, Type::B32, Type::B32];

#[derive(Clone, Copy)]
pub struct Pointer {
    pub pointee: Ty,
    pub place: Place,
}

#[derive(Clone, Copy)]
pub enum Place {
    /// In a variable that is a list of scalars: a local, an input or an output.
    Flat(FlatPlace),
    Memory(Address),
    /// A descriptor, or an array of them.
    Descriptor(DescriptorPlace),
    /// The word of an `OpImageTexelPointer`.
    Texel(u32),
}

impl Translator<'_> {
    #[inline(always)]
    pub fn pointer(&mut self, id: Id) -> Result<Pointer> {
        match self.meaning(id)? {
            Meaning::Pointer(index) => Ok(self.values.pointers[index as usize]),
            _ => self.pointer_from_scalars(id),
        }
    }

    #[inline]
    pub fn define_pointer(&mut self, id: Id, pointer: Pointer) -> Result<()> {
        let index = self.values.pointers.len() as u32;
        self.values.pointers.push(pointer);
        self.values.set(id, Meaning::Pointer(index))
    }

    /// A pointer that was loaded, converted, selected or merged.
    #[inline(never)]
    fn pointer_from_scalars(&mut self, id: Id) -> Result<Pointer> {
        let (ty, range) = self.data(id)?;
        let (class, pointee) = self.pointer_type(self.types[ty].id)?;
        let scalars = Scalars::from_slice(&self.values.scalars[range]);
        let scalar_align = if pointee == ty {
            1
        } else {
            self.types[pointee].align
        };
        let address = match (class, &scalars[..]) {
            (StorageClass::PhysicalStorageBuffer, &[base]) => Address {
                base,
                base_align: scalar_align,
                ..Address::start_of(Space::Global)
            },
            (StorageClass::Workgroup, &[offset]) => Address {
                offset,
                align: scalar_align,
                layout: self.workgroup_layout(),
                ..Address::start_of(Space::Workgroup)
            },
            (StorageClass::StorageBuffer, &[base, limit, offset]) => {
                for (&scalar, ty) in scalars.iter().zip(BUFFER_POINTER) {
                    self.require_type(scalar, ty)?;
                }
                Address {
                    base,
                    base_align: scalar_align,
                    limit,
                    offset,
                    align: scalar_align,
                    ..Address::start_of(Space::Global)
                }
            }
            _ => return invalid!("a pointer to {class:?} storage cannot vary"),
        };
        let place = Place::Memory(address);
        Ok(Pointer { pointee, place })
    }

    pub fn pointer_as_scalars(&mut self, pointer: Pointer, scalars: &mut Scalars) -> Result<()> {
        let Place::Memory(address) = self.open_buffer(pointer).place else {
            return unsupported!("a pointer to a local variable or a descriptor, used as a value,");
        };
        let offset = self.whole_offset(address);
        match address.space {
            Space::Workgroup => scalars.push(offset),
            Space::Global if address.limit.is_none() => {
                let offset = self.b.resize(Type::B64, offset, false);
                scalars.push(self.b.iadd(address.base, offset));
            }
            Space::Global => scalars.extend([address.base, address.limit, offset]),
            Space::Storage => {
                let mut ask = |op, ty| self.b.emit(ir::Op::Vulkan(op), ty, &[address.base]);
                let base = ask(VulkanOp::BufferAddress, Type::B64);
                scalars.extend([base, ask(VulkanOp::BufferSize, Type::B32), offset]);
            }
            _ => return invalid!("a pointer to uniform storage cannot vary"),
        }
        Ok(())
    }

    /// `OpAccessChain` and its three relatives.
    pub fn access_chain(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        let mut pointer = self.pointer(instruction.argument(0))?;
        let mut indices = instruction.rest(3);
        if matches!(op, Op::PtrAccessChain | Op::InBoundsPtrAccessChain) {
            pointer = self.step_aside(pointer, instruction.argument(0), instruction.argument(1))?;
            indices = instruction.rest(4);
        }
        self.follow(instruction.result(), pointer, indices)
    }

    /// Defines `result` as the part of a pointee that `indices` lead to.
    #[inline(always)]
    pub fn follow(&mut self, result: Id, mut pointer: Pointer, indices: &[Id]) -> Result<()> {
        let mut marks = self.module.marks(result);
        for &id in indices {
            let index = self.scalar(id, Class::Integer)?;
            if let Place::Descriptor(_) = pointer.place {
                marks |= self.module.marks(id);
                pointer = self.open_buffer(pointer);
            }
            let ty = pointer.pointee;
            pointer.pointee = match &mut pointer.place {
                Place::Flat(place) => self.index_flat(place, ty, index)?,
                Place::Memory(address) => self.index_memory(address, ty, index)?,
                Place::Descriptor(place) => self.index_descriptors(place, ty, index)?,
                Place::Texel(_) => return invalid!("a texel has no parts"),
            };
            if marks.contains(Marks::NON_UNIFORM) {
                self.mark_non_uniform(&mut pointer);
            }
        }
        self.define_pointer(result, pointer)
    }

    /// The index of a structure's member, which must be constant.
    #[inline]
    pub fn member_index(&self, ty: Ty, index: Value) -> Result<usize> {
        match self.b.constant_of(index) {
            Some(index) if index < self.types.members(ty).len() as u64 => Ok(index as usize),
            _ => invalid!("an index does not fit type %{}", self.types[ty].id),
        }
    }

    /// Applies the `Element` operand of an `OpPtrAccessChain`, which may be negative.
    pub fn step_aside(&mut self, pointer: Pointer, id: Id, element: Id) -> Result<Pointer> {
        let element = self.scalar(element, Class::Integer)?;
        if self.b.constant_of(element) == Some(0) {
            return Ok(pointer);
        }
        let mut address = match pointer.place {
            Place::Memory(address) => address,
            Place::Descriptor(mut place) => {
                let element = self.as_word(element, true);
                place.index = self.b.iadd(place.index, element);
                let place = Place::Descriptor(place);
                return Ok(Pointer { place, ..pointer });
            }
            _ => return invalid!("only a pointer to memory has neighbours"),
        };
        let stride = self.pointer_stride(id, pointer.pointee, address.layout)?;
        address.offset = self.whole_offset(address);
        address.align = common_alignment(address.align, address.constant);
        address.constant = 0;
        self.advance(&mut address, element, stride, false);
        let place = Place::Memory(address);
        Ok(Pointer { place, ..pointer })
    }

    pub fn type_of_pointer(&mut self, id: Id) -> Result<Ty> {
        match self.meaning(id)? {
            Meaning::Data { ty, .. } => Ok(ty),
            _ => self.ty(self.module.definition(id)?.result_type()),
        }
    }

    /// The `ArrayStride` of the type of the pointer `id`.
    fn pointer_stride(&mut self, id: Id, pointee: Ty, layout: Layout) -> Result<u32> {
        let ty = self.type_of_pointer(id)?;
        Ok(match self.types[ty].stride {
            stride @ 1.. if !layout.natural => stride,
            _ => layout.size(&self.types, pointee),
        })
    }

    /// `OpPtrEqual`, `OpPtrNotEqual` and `OpPtrDiff`.
    pub fn compare_pointers(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        let first = self.scalars(instruction.argument(0))?;
        let second = self.scalars(instruction.argument(1))?;
        let same_types = first
            .iter()
            .map(|&s| self.b.ty(s))
            .eq(second.iter().map(|&s| self.b.ty(s)));
        let pointer = self.pointer(instruction.argument(0))?;
        let (true, Place::Memory(address)) = (same_types, self.open_buffer(pointer).place) else {
            return invalid!("the pointers differ in type");
        };
        let [first, second] = [first, second].map(|scalars| match scalars[..] {
            [base, _, offset] => {
                let offset = self.b.resize(Type::B64, offset, false);
                self.b.iadd(base, offset)
            }
            _ => scalars[0],
        });
        let result = match op {
            Op::PtrEqual => self.b.ieq(first, second),
            Op::PtrNotEqual => self.b.ine(first, second),
            _ => {
                let stride =
                    self.pointer_stride(instruction.argument(0), pointer.pointee, address.layout)?;
                let ty = self.result_component(instruction, Class::Integer)?;
                let bytes = self.b.isub(first, second);
                let elements = self.b.with_constant(Alu::SDiv, bytes, u64::from(stride));
                self.b.resize(ty, elements, true)
            }
        };
        self.define(instruction, &[result])
    }

    /// `OpConvertPtrToU` and `OpConvertUToPtr`.
    pub fn convert_pointer(&mut self, instruction: Instruction) -> Result<()> {
        let ty = self.result_component(instruction, Class::Integer)?;
        match self.scalars(instruction.argument(0))?[..] {
            [address] if Class::Integer.admits(self.b.ty(address)) => {
                let converted = self.b.resize(ty, address, false);
                self.define(instruction, &[converted])
            }
            _ => invalid!("only a physical pointer is a number"),
        }
    }

    /// `OpCopyObject` and `OpCopyLogical`.
    pub fn copy_object(&mut self, instruction: Instruction) -> Result<()> {
        let original = instruction.argument(0);
        if let Meaning::Pointer(_) = self.meaning(original)? {
            let mut pointer = self.pointer(original)?;
            if self
                .module
                .marks(instruction.result())
                .contains(Marks::NON_UNIFORM)
            {
                self.mark_non_uniform(&mut pointer);
            }
            return self.define_pointer(instruction.result(), pointer);
        }
        let mut scalars = self.scalars(original)?;
        self.define_handles(instruction, &mut scalars)
    }

    #[inline]
    pub fn load(&mut self, instruction: Instruction) -> Result<()> {
        let mut pointer = self.pointer(instruction.argument(0))?;
        if let Some(variables) = self.plain_variables(&pointer) {
            let start = self.values.scalars.len();
            (self.values.scalars).extend(variables.map(|each| self.b.read(Variable(each))));
            return self.define_checked(instruction.result(), pointer.pointee, start);
        }
        if self.module.has_untyped_pointers {
            pointer = self.retyped(pointer, instruction.result_type())?;
        }
        let mut scalars = Scalars::new();
        self.read_through(pointer, instruction.rest(3), &mut scalars)?;
        self.define_handles(instruction, &mut scalars)
    }

    #[inline]
    pub fn store(&mut self, instruction: Instruction) -> Result<()> {
        let mut pointer = self.pointer(instruction.operand(0))?;
        if let Some(variables) = self.plain_variables(&pointer)
            && let Meaning::Data { ty, start, .. } = self.meaning(instruction.operand(1))?
            && ty == pointer.pointee
        {
            for (variable, &scalar) in variables.zip(&self.values.scalars[start as usize..]) {
                self.b.write(Variable(variable), scalar);
            }
            return Ok(());
        }
        if self.module.has_untyped_pointers {
            pointer = self.retyped_like(pointer, instruction.operand(1))?;
        }
        let scalars = self.scalars(instruction.operand(1))?;
        self.write_through(pointer, instruction.rest(2), &scalars)
    }

    pub fn copy_memory(&mut self, instruction: Instruction) -> Result<()> {
        let ids = [0, 1].map(|index| instruction.operand(index));
        let mut pointers = [self.pointer(ids[0])?, self.pointer(ids[1])?];
        if self.module.has_untyped_pointers {
            pointers = self.agree_on_type(ids, pointers)?;
        }
        let [target, source] = pointers;
        let for_target = instruction.rest(2);
        let for_source = match instruction.rest(2 + operand_words(for_target)) {
            [] => for_target,
            own => own,
        };
        let mut scalars = Scalars::new();
        self.read_through(source, for_source, &mut scalars)?;
        self.write_through(target, for_target, &scalars)
    }

    /// `operands` are SPIR-V's memory operands.
    #[inline]
    pub fn read_through(
        &mut self,
        pointer: Pointer,
        operands: &[u32],
        scalars: &mut Scalars,
    ) -> Result<()> {
        let ty = pointer.pointee;
        self.afford(ty)?;
        match self.open_buffer(pointer).place {
            Place::Flat(place) => self.read_flat(place, ty, scalars),
            Place::Memory(address) => self.read_memory(address.qualified(operands), ty, scalars),
            Place::Descriptor(place) => self.read_descriptors(place, ty, scalars),
            Place::Texel(_) => invalid!("only atomics can use a texel pointer"),
        }
    }

    #[inline]
    pub fn write_through(
        &mut self,
        pointer: Pointer,
        operands: &[u32],
        scalars: &[Value],
    ) -> Result<()> {
        let ty = pointer.pointee;
        if scalars.len() != self.types[ty].scalars as usize {
            return invalid!("the value does not have the pointee's type");
        }
        match self.open_buffer(pointer).place {
            Place::Flat(place) => self.write_flat(place, ty, scalars),
            Place::Memory(address) => self.write_memory(address.qualified(operands), ty, scalars),
            Place::Descriptor(_) | Place::Texel(_) => invalid!("the pointee cannot be stored to"),
        }
    }

    /// `OpArrayLength`.
    pub fn array_length(
        &mut self,
        instruction: Instruction,
        pointer: Pointer,
        member: u32,
    ) -> Result<()> {
        let member = self
            .types
            .members(pointer.pointee)
            .get(member as usize)
            .copied();
        let (Place::Memory(address), Some(member)) = (self.open_buffer(pointer).place, member)
        else {
            return invalid!("the operand is not a buffer with such a member");
        };
        let size = match (address.space, self.types[member.ty].shape) {
            (Space::Storage | Space::Uniform, Shape::Array(_)) => {
                let op = ir::Op::Vulkan(VulkanOp::BufferSize);
                self.b.emit(op, Type::B32, &[address.base])
            }
            (_, Shape::Array(_)) if !address.limit.is_none() => address.limit,
            _ => return invalid!("the member is not an array in a buffer"),
        };
        let start = self.whole_offset(address);
        let start = self
            .b
            .with_constant(Alu::IAdd, start, u64::from(member.offset));
        let bytes = self.b.binary(Alu::USubSat, size, start);
        let stride = self.types[member.ty].stride.max(1);
        let length = self.b.with_constant(Alu::UDiv, bytes, u64::from(stride));
        let ty = self.result_component(instruction, Class::Integer)?;
        let length = self.b.resize(ty, length, false);
        self.define(instruction, &[length])
    }
}
