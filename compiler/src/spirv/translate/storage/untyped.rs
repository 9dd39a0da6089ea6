//! Untyped pointers, whose pointee is whatever the instruction at hand says.

use spirv::Op;

use super::layout::Layout;
use super::pointer::{Place, Pointer};
use crate::spirv::error::Result;
use crate::spirv::module::{Id, Instruction};
use crate::spirv::translate::Translator;
use crate::spirv::translate::types::{Shape, Ty};

impl Translator<'_> {
    /// Only memory can be seen as another type. An array of buffers stays one.
    fn viewed_as(&mut self, pointer: Pointer, pointee: Ty) -> Pointer {
        let pointer = self.open_buffer(pointer);
        match pointer.place {
            Place::Memory(_) => Pointer { pointee, ..pointer },
            _ => pointer,
        }
    }

    pub fn retyped(&mut self, pointer: Pointer, ty: Id) -> Result<Pointer> {
        let pointee = self.ty(ty)?;
        Ok(self.viewed_as(pointer, pointee))
    }

    /// A pointer through which `value` can be stored.
    pub fn retyped_like(&mut self, pointer: Pointer, value: Id) -> Result<Pointer> {
        match self.data(value) {
            Ok((pointee, _)) => Ok(self.viewed_as(pointer, pointee)),
            Err(_) => self.retyped(pointer, self.module.definition(value)?.result_type()),
        }
    }

    /// `OpBitcast` of a pointer into a buffer. Zink casts typed ones too, for float atomics.
    #[cold]
    pub fn cast_pointer(&mut self, instruction: Instruction) -> Result<()> {
        let (_, pointee) = self.pointer_type(instruction.result_type())?;
        let pointer = self.pointer(instruction.argument(0))?;
        let cast = self.viewed_as(pointer, pointee);
        self.define_pointer(instruction.result(), cast)
    }

    /// The instructions whose first operand is the type of what their second points to.
    pub fn untyped(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        let base = self.pointer(instruction.argument(1))?;
        let mut base = self.retyped(base, instruction.argument(0))?;
        if let Place::Memory(address) = &mut base.place {
            address.layout.matrix = Layout::default().matrix;
        }
        let mut indices = instruction.rest(4);
        match op {
            Op::UntypedArrayLengthKHR => {
                return self.array_length(instruction, base, instruction.argument(2));
            }
            Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR => {
                base = self.step_aside(base, instruction.argument(1), instruction.argument(2))?;
                indices = instruction.rest(5);
            }
            _ => {}
        }
        self.follow(instruction.result(), base, indices)
    }

    /// `OpCopyMemory` takes its type from whichever side has one.
    pub fn agree_on_type(&mut self, ids: [Id; 2], pointers: [Pointer; 2]) -> Result<[Pointer; 2]> {
        let target_type = self.type_of_pointer(ids[0])?;
        let is_untyped = matches!(self.types[target_type].shape, Shape::Pointer(_, 0));
        let pointee = pointers[usize::from(is_untyped)].pointee;
        Ok(pointers.map(|pointer| self.viewed_as(pointer, pointee)))
    }
}
