//! Global variables that live outside the shader: descriptors, push constants, workgroup memory.

use spirv::{Decoration, Op, StorageClass};

use super::layout::Layout;
use super::memory::{Address, common_alignment};
use super::pointer::{Place, Pointer};
use crate::ir::vulkan::ResourceKind;
use crate::ir::{self, Alu, Binding, Coherence, Flags, Space, Type, Value, VulkanOp};
use crate::spirv::error::{Result, invalid, unsupported};
use crate::spirv::module::{Id, Instruction, Marks};
use crate::spirv::translate::Translator;
use crate::spirv::translate::types::{Shape, Ty, coherence_of, round_up};
use crate::spirv::translate::values::Scalars;

/// The widest access of workgroup memory.
const WORKGROUP_ALIGNMENT: u32 = 16;
/// All that a workgroup can have, on any chip.
const WORKGROUP_BYTES: u32 = 64 << 10;

#[derive(Clone, Copy)]
pub struct DescriptorPlace {
    /// An index into the IR's bindings.
    binding: u32,
    /// `None` for images and samplers.
    buffer: Option<ResourceKind>,
    /// Into the arrays that have been indexed so far, as if they were one.
    pub index: Value,
    flags: Flags,
}

/// What a descriptor's variable says about the memory behind it.
#[derive(Clone, Copy)]
pub struct Declared {
    pub coherence: Coherence,
    /// It may overlap other bindings, which is otherwise ruled out.
    pub is_aliased: bool,
    pub is_written: bool,
}

#[derive(Default)]
pub struct Resources {
    /// By binding.
    pub declared: Vec<Declared>,
    /// Whether anything writes through an address, and so perhaps to any buffer.
    pub writes_anywhere: bool,
    /// The loads of memory that its declaration does not promise to be read-only.
    pub reads: Vec<Value>,
    /// Whether workgroup memory is made of blocks, which all start at 0.
    pub workgroup_blocks: bool,
}

impl Translator<'_> {
    pub fn declare_global(&mut self, id: Id) -> Result<()> {
        let definition = self.module.definition(id)?;
        let (class, pointee) = self.variable_type(definition)?;
        let place = match class {
            StorageClass::Private => return self.declare_local(id),
            StorageClass::Input | StorageClass::Output => {
                Place::Flat(self.declare_interface(id, pointee, class)?)
            }
            StorageClass::UniformConstant | StorageClass::Uniform | StorageClass::StorageBuffer => {
                Place::Descriptor(self.declare_binding(id, pointee, class))
            }
            StorageClass::PushConstant => Place::Memory(Address::start_of(Space::PushConstant)),
            StorageClass::Workgroup => Place::Memory(self.allocate_workgroup(id, pointee)?),
            StorageClass::TaskPayloadWorkgroupEXT => Place::Memory(Address {
                layout: Layout::NATURAL,
                ..Address::start_of(Space::TaskPayload)
            }),
            _ => return unsupported!("the {class:?} storage class"),
        };
        self.define_pointer(id, Pointer { pointee, place })
    }

    /// The storage class of a global variable, and the type of what it holds.
    pub fn variable_type(&mut self, variable: Instruction) -> Result<(StorageClass, Ty)> {
        let (class, pointee) = self.pointer_type(variable.result_type())?;
        match (variable.op, class) {
            (Some(Op::Variable), _) => Ok((class, pointee)),
            (_, StorageClass::Private | StorageClass::Input | StorageClass::Output) => {
                invalid!("an untyped variable needs an explicit layout")
            }
            _ => Ok((class, self.ty(variable.argument(1))?)),
        }
    }

    fn has_decoration(&self, ty: Ty, decoration: Decoration) -> bool {
        self.module
            .decoration(self.types[ty].id, decoration)
            .is_some()
    }

    pub fn buffer_kind(&self, class: StorageClass, ty: Ty) -> Option<ResourceKind> {
        match class {
            StorageClass::UniformConstant => None,
            StorageClass::Uniform if !self.has_decoration(ty, Decoration::BufferBlock) => {
                Some(ResourceKind::UniformBuffer)
            }
            _ => Some(ResourceKind::StorageBuffer),
        }
    }

    /// A variable's set and binding, and its name or else its block's.
    pub fn binding_of(&self, id: Id, ty: Ty) -> Binding {
        let number = |decoration| self.module.decoration(id, decoration).unwrap_or(0);
        let name = || {
            self.module
                .name(id)
                .or_else(|| self.module.name(self.types[ty].id))
        };
        Binding {
            set: number(Decoration::DescriptorSet),
            binding: number(Decoration::Binding),
            name: self.notes.then(name).flatten(),
        }
    }

    fn declare_binding(&mut self, id: Id, pointee: Ty, class: StorageClass) -> DescriptorPlace {
        let ty = self.types.innermost(pointee);
        let binding = self.binding_of(id, ty);
        self.info().bindings.push(binding);
        let decorations = self.module.decorations(id);
        let coherence: Coherence = decorations
            .map(|each| coherence_of(each.decoration))
            .collect();
        let is_aliased = self.module.decoration(id, Decoration::Aliased).is_some();
        self.resources.declared.push(Declared {
            coherence,
            is_aliased,
            is_written: false,
        });
        DescriptorPlace {
            binding: self.resources.declared.len() as u32 - 1,
            buffer: self.buffer_kind(class, ty),
            index: self.b.word(0),
            flags: Flags::empty(),
        }
    }

    pub fn workgroup_layout(&self) -> Layout {
        if self.resources.workgroup_blocks {
            Layout::default()
        } else {
            Layout::NATURAL
        }
    }

    fn allocate_workgroup(&mut self, id: Id, ty: Ty) -> Result<Address> {
        self.resources.workgroup_blocks = self.has_decoration(ty, Decoration::Block);
        let layout = self.workgroup_layout();
        let size = layout.size(&self.types, ty);
        let used = self.info().workgroup_bytes;
        let align = common_alignment(WORKGROUP_ALIGNMENT, size);
        let align = align.max(self.types[ty].align);
        let constant = if layout.natural {
            round_up(used, align)
        } else {
            0
        };
        let end = constant.saturating_add(size);
        if end > WORKGROUP_BYTES {
            return invalid!("workgroup variable %{id} ends past {WORKGROUP_BYTES} bytes");
        }
        self.info().workgroup_bytes = used.max(end);
        Ok(Address {
            constant,
            layout,
            ..Address::start_of(Space::Workgroup)
        })
    }

    pub fn index_descriptors(
        &mut self,
        place: &mut DescriptorPlace,
        ty: Ty,
        index: Value,
    ) -> Result<Ty> {
        let Shape::Array(element) = self.types[ty].shape else {
            return invalid!("a descriptor has no parts");
        };
        let length = u64::from(self.types[ty].length);
        let index = self.as_word(index, true);
        let before = self.b.with_constant(Alu::IMul, place.index, length);
        place.index = self.b.iadd(before, index);
        Ok(element)
    }

    fn handle(&mut self, place: DescriptorPlace, kind: ResourceKind) -> Value {
        let binding = place.binding;
        let op = ir::Op::Vulkan(VulkanOp::Resource { binding, kind });
        let is_fixed = self.b.constant_of(place.index).is_some();
        let flags = if is_fixed {
            Flags::empty()
        } else {
            place.flags
        };
        self.b.emit_with(op, Type::HANDLE, flags, &[place.index])
    }

    /// A pointer to one buffer becomes the address of its start. Any other stays as it is.
    #[inline]
    pub fn open_buffer(&mut self, pointer: Pointer) -> Pointer {
        let Place::Descriptor(
            place @ DescriptorPlace {
                buffer: Some(kind), ..
            },
        ) = pointer.place
        else {
            return pointer;
        };
        if let Shape::Array(_) = self.types[pointer.pointee].shape {
            return pointer;
        }
        let space = match kind {
            ResourceKind::UniformBuffer => Space::Uniform,
            _ => Space::Storage,
        };
        let place = Place::Memory(Address {
            base: self.handle(place, kind),
            coherence: self.resources.declared[place.binding as usize].coherence,
            ..Address::start_of(space)
        });
        Pointer { place, ..pointer }
    }

    pub fn read_descriptors(
        &mut self,
        place: DescriptorPlace,
        ty: Ty,
        scalars: &mut Scalars,
    ) -> Result<()> {
        match self.types[ty].shape {
            Shape::Sampler => scalars.push(self.handle(place, ResourceKind::Sampler)),
            Shape::Image(image) => scalars.push(self.handle(place, image.resource_kind())),
            Shape::SampledImage(image) => {
                let kinds = [image.resource_kind(), ResourceKind::Sampler];
                scalars.extend(kinds.map(|kind| self.handle(place, kind)));
            }
            Shape::Array(_) if self.types[ty].scalars > 0 => {
                for index in 0..self.types[ty].length {
                    let (mut place, index) = (place, self.b.word(index));
                    let element = self.index_descriptors(&mut place, ty, index)?;
                    self.read_descriptors(place, element, scalars)?;
                }
            }
            _ => return invalid!("type %{} is not an image or a sampler", self.types[ty].id),
        }
        Ok(())
    }

    /// What the decorations of a handle's variable say.
    pub fn coherence_of_handle(&self, handle: Value) -> Coherence {
        match self.b.function[handle].op {
            ir::Op::Vulkan(VulkanOp::Resource { binding, .. }) => {
                self.resources.declared[binding as usize].coherence
            }
            _ => Coherence::COHERENT,
        }
    }

    /// Compilers put `NonUniform` on the index, the pointer or the handle. Any of them counts.
    pub fn mark_non_uniform(&mut self, pointer: &mut Pointer) {
        match &mut pointer.place {
            Place::Descriptor(place) => place.flags = Flags::NON_UNIFORM,
            Place::Memory(address) => address.base = self.non_uniform(address.base),
            Place::Flat(_) | Place::Texel(_) => {}
        }
    }

    fn non_uniform(&mut self, handle: Value) -> Value {
        let ir::Op::Vulkan(VulkanOp::Resource { binding, kind }) = self.b.function[handle].op
        else {
            return handle;
        };
        let place = DescriptorPlace {
            binding,
            buffer: None,
            index: self.b.function.argument(handle, 0),
            flags: Flags::NON_UNIFORM,
        };
        self.handle(place, kind)
    }

    /// Defines a result that may hold handles, and so heeds `NonUniform`.
    #[inline]
    pub fn define_handles(
        &mut self,
        instruction: Instruction,
        scalars: &mut [Value],
    ) -> Result<()> {
        if self
            .module
            .marks(instruction.result())
            .contains(Marks::NON_UNIFORM)
        {
            for scalar in &mut *scalars {
                *scalar = self.non_uniform(*scalar);
            }
        }
        self.define(instruction, scalars)
    }
}
