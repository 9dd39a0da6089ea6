//! Atomics, barriers and the memory model.

use spirv::{MemorySemantics, Op};

use super::memory::Address;
use super::pointer::Place;
use crate::abi::Stage;
use crate::ir::{self, AtomicOp, Barrier, Coherence, Scope, Space, StorageClasses, Type, Value};
use crate::spirv::error::{Result, invalid, unsupported};
use crate::spirv::module::{Id, Instruction};
use crate::spirv::translate::Translator;
use crate::spirv::translate::values::Class;

/// What an atomic instruction does to memory.
#[derive(Clone, Copy)]
pub enum Update {
    Load,
    Store(Value),
    /// The data, and for a compare-exchange the contents that it expects.
    Modify(AtomicOp, Value, Option<Value>),
}

fn storage_classes(semantics: MemorySemantics) -> StorageClasses {
    let mut classes = StorageClasses::empty();
    for (named, class) in [
        (MemorySemantics::UNIFORM_MEMORY, StorageClasses::BUFFER),
        (MemorySemantics::IMAGE_MEMORY, StorageClasses::IMAGE),
        (MemorySemantics::WORKGROUP_MEMORY, StorageClasses::WORKGROUP),
        (MemorySemantics::OUTPUT_MEMORY, StorageClasses::OUTPUT),
    ] {
        classes.set(class, semantics.contains(named));
    }
    classes
}

fn modification(op: Op) -> AtomicOp {
    match op {
        Op::AtomicExchange => AtomicOp::Exchange,
        Op::AtomicIAdd | Op::AtomicIIncrement => AtomicOp::Add,
        Op::AtomicISub | Op::AtomicIDecrement => AtomicOp::Sub,
        Op::AtomicSMin => AtomicOp::SMin,
        Op::AtomicUMin => AtomicOp::UMin,
        Op::AtomicSMax => AtomicOp::SMax,
        Op::AtomicUMax => AtomicOp::UMax,
        Op::AtomicAnd => AtomicOp::And,
        Op::AtomicOr => AtomicOp::Or,
        Op::AtomicXor => AtomicOp::Xor,
        Op::AtomicFAddEXT => AtomicOp::FAdd,
        Op::AtomicFMinEXT => AtomicOp::FMin,
        Op::AtomicFMaxEXT => AtomicOp::FMax,
        _ => AtomicOp::CompareExchange,
    }
}

impl Translator<'_> {
    pub fn scope(&mut self, id: Id) -> Result<Scope> {
        Ok(match spirv::Scope::from_u32(self.literal(id)?) {
            Some(spirv::Scope::Invocation) => Scope::Invocation,
            Some(spirv::Scope::Subgroup) => Scope::Subgroup,
            Some(spirv::Scope::Workgroup) => Scope::Workgroup,
            Some(_) => Scope::Device,
            None => return invalid!("%{id} is not a scope"),
        })
    }

    /// The memory barrier that a scope and semantics ask for.
    fn ordering(&mut self, scope: Id, semantics: Id) -> Result<Barrier> {
        let semantics = MemorySemantics::from_bits_retain(self.literal(semantics)?);
        let both = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::SEQUENTIALLY_CONSISTENT;
        Ok(Barrier {
            execution: Scope::Invocation,
            memory: self.scope(scope)?,
            storage: storage_classes(semantics),
            acquire: semantics.intersects(both | MemorySemantics::ACQUIRE),
            release: semantics.intersects(both | MemorySemantics::RELEASE),
        })
    }

    fn fence(&mut self, barrier: Barrier) {
        let orders = (barrier.acquire || barrier.release) && !barrier.storage.is_empty();
        if (orders && barrier.memory != Scope::Invocation) || barrier.execution != Scope::Invocation
        {
            self.b.emit(ir::Op::Barrier(barrier), Type::VOID, &[]);
        }
    }

    pub fn barrier(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        let [first, second, third] = [0, 1, 2].map(|index| instruction.operand(index));
        if op == Op::MemoryBarrier {
            let barrier = self.ordering(first, second)?;
            self.fence(barrier);
            return Ok(());
        }
        let mut barrier = self.ordering(second, third)?;
        barrier.execution = self.scope(first)?.min(Scope::Workgroup);
        // These stages' barriers order outputs unasked. Old versions of glslang leave out the
        // semantics of a compute shader's.
        let implied = match self.source.stage {
            Stage::TessellationControl | Stage::Task | Stage::Mesh => StorageClasses::OUTPUT,
            Stage::Compute if barrier.storage.is_empty() => StorageClasses::WORKGROUP,
            _ => StorageClasses::empty(),
        };
        if !implied.is_empty() {
            barrier.storage |= implied;
            barrier.memory = barrier.memory.max(barrier.execution);
            (barrier.acquire, barrier.release) = (true, true);
        }
        self.fence(barrier);
        Ok(())
    }

    pub fn atomic(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        let operands = instruction.rest(if op == Op::AtomicStore { 0 } else { 2 });
        let operand = |index: usize| operands.get(index).copied().unwrap_or(0);
        let mut pointer = self.pointer(operand(0))?;
        if self.module.has_untyped_pointers {
            pointer = match op {
                Op::AtomicStore => self.retyped_like(pointer, operand(3))?,
                _ => self.retyped(pointer, instruction.result_type())?,
            };
        }
        let ty = self.types[pointer.pointee].component;
        if ty.bits < 32 || self.types[pointer.pointee].scalars != 1 {
            return unsupported!("an atomic on anything but a 32-bit or 64-bit scalar");
        }
        let mut data = |index| {
            let value = self.scalar(operand(index), Class::Integer)?;
            self.require_type(value, ty).map(|()| value)
        };
        let update = match (op, modification(op)) {
            (Op::AtomicLoad, _) => Update::Load,
            (Op::AtomicStore, _) => Update::Store(data(3)?),
            (Op::AtomicIIncrement | Op::AtomicIDecrement, op) => {
                Update::Modify(op, self.b.constant(ty, 1), None)
            }
            (_, op @ AtomicOp::CompareExchange) => Update::Modify(op, data(4)?, Some(data(5)?)),
            (_, op) => Update::Modify(op, data(3)?, None),
        };
        let mut ordering = self.ordering(operand(1), operand(2))?;
        ordering.storage |= match pointer.place {
            Place::Texel(_) => StorageClasses::IMAGE,
            Place::Memory(Address {
                space: Space::Workgroup,
                ..
            }) => StorageClasses::WORKGROUP,
            _ => StorageClasses::BUFFER,
        };
        self.fence(Barrier {
            acquire: false,
            ..ordering
        });
        let result = match pointer.place {
            Place::Memory(address) => self.update_memory(address, ty, update)?,
            Place::Texel(at) => self.update_texel(self.module.instruction(at)?, ty, update)?,
            _ => return invalid!("atomics need memory that invocations share"),
        };
        self.fence(Barrier {
            release: false,
            ..ordering
        });
        match update {
            Update::Store(_) => Ok(()),
            _ => self.define(instruction, &[result]),
        }
    }

    fn update_memory(&mut self, mut address: Address, ty: Type, update: Update) -> Result<Value> {
        address.coherence |= Coherence::COHERENT;
        if let Update::Load = update {
            address.coherence |= Coherence::VOLATILE;
        } else {
            self.note_write(address)?;
        }
        let field = address.field(ty);
        let access = address.access(field);
        Ok(match update {
            Update::Load => self.access(address, field, ir::Op::Load(access), ty, &[]),
            Update::Store(data) => {
                self.access(address, field, ir::Op::Store(access), Type::VOID, &[data])
            }
            Update::Modify(op, data, expected) => {
                let data = [data, expected.unwrap_or_default()];
                let data = &data[..1 + usize::from(expected.is_some())];
                self.access(address, field, ir::Op::Atomic(access, op), ty, data)
            }
        })
    }
}
