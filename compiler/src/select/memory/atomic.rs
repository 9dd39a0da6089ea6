//! Atomics on buffers, global memory and LDS.

use super::opcodes;
use super::order::Direction;
use crate::ir::{Access, AtomicOp, Space, Value};
use crate::mir::{Bank, Class, Operand};
use crate::select::Selector;

impl Selector<'_> {
    /// The data of an atomic, followed in the same tuple by what a compare-exchange expects.
    pub(super) fn atomic_data(&mut self, data: Value, expected: Value) -> Operand {
        // The result may overwrite it, so a copy is not worth sharing.
        let mut words = self.words(data);
        words.extend(self.words(expected));
        self.gather(Bank::Vgpr, &words)
    }

    /// The definition, if the old contents are wanted.
    pub(super) fn atomic_result(&mut self, value: Value, dwords: u8) -> Option<Operand> {
        let result = (self.analysis.uses(value) != 0).then(|| self.temp(Class::vgpr(dwords)))?;
        self.define(value, result);
        Some(result)
    }

    pub(in crate::select) fn atomic(&mut self, value: Value, access: Access, op: AtomicOp) {
        let [_, _, data, expected] = self.arguments(value);
        let ty = self.function[data].ty;
        let is_used = self.analysis.uses(value) != 0;
        let opcode = opcodes::atomic(op, access.space, ty.bits == 64, is_used);
        let Some(opcode) = opcode.filter(|_| ty.bits >= 32) else {
            return self.unsupported();
        };
        let address = self.address(value, access, ty.bytes());
        let address = self.displaced(address, 0);
        let cache = self.cache_policy(access.coherence, Direction::Atomic);
        let mut uses = smallvec::SmallVec::<[Operand; 2]>::new();
        match access.space {
            Space::Workgroup => uses.extend(
                [data]
                    .into_iter()
                    .chain(expected.present())
                    .map(|each| self.vector(each)),
            ),
            _ => uses.push(self.atomic_data(data, expected)),
        }
        let is_tied = access.space == Space::Buffer;
        let dwords = if is_tied {
            uses[0].dwords()
        } else {
            ty.bits / 32
        };
        let mut result = self.atomic_result(value, dwords);
        if result.is_none() && access.space == Space::Workgroup && op == AtomicOp::Exchange {
            result = Some(self.temp(Class::vgpr(dwords)));
        }
        self.without_helpers(|selector| {
            let atomic = selector.access(opcode, result.as_slice(), &address, &uses, cache);
            atomic.tied = (is_tied && is_used).then_some(atomic.use_count as u8 - 1);
        });
    }
}
