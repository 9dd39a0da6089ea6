//! Two LDS accesses at constant distances from one address, as one instruction.

use raddle_isa::Ds;
use raddle_isa::Opcode::*;

use super::address::Address;
use crate::ir::{Access, Alu, Coherence, Effect, Op, Space, Value};
use crate::mir::{Bank, Class, Operand};
use crate::select::Selector;
use crate::select::values::Recipe;

/// How many instructions ahead a neighbour is looked for.
const REACH: u32 = 40;
/// The offsets count elements, or this many of them, in eight bits.
const STRIDE: u32 = 64;
const OFFSETS: u32 = 256;

/// The bytes to add to the address first, the two offsets, and whether they count strides.
fn offsets(bytes: [u32; 2], element: u32) -> Option<(u32, [u32; 2], bool)> {
    let lowest = bytes[0].min(bytes[1]);
    let bases = [
        0,
        lowest / (OFFSETS * element) * (OFFSETS * element),
        lowest % (STRIDE * element),
    ];
    bases.into_iter().find_map(|base| {
        [element, STRIDE * element].into_iter().find_map(|unit| {
            let fits = bytes
                .iter()
                .all(|byte| (byte - base) % unit == 0 && (byte - base) / unit < OFFSETS);
            fits.then(|| {
                (
                    base,
                    bytes.map(|byte| (byte - base) / unit),
                    unit != element,
                )
            })
        })
    })
}

impl Selector<'_> {
    /// The size of an LDS access that can be half of a pair.
    fn element_of(&self, value: Value, access: Access) -> Option<u32> {
        let data = self.function.argument(value, 2).present().unwrap_or(value);
        let bytes = self.function[data].ty.bytes();
        let is_fixed = self
            .function
            .constant(self.function.argument(value, 1))
            .is_some();
        let is_plain =
            access.space == Space::Workgroup && !access.coherence.contains(Coherence::VOLATILE);
        let is_aligned = || {
            (is_fixed || u32::from(access.align) >= bytes) && access.offset.is_multiple_of(bytes)
        };
        (is_plain && matches!(bytes, 4 | 8) && is_aligned()).then_some(bytes)
    }

    /// A later access like this one, which nothing keeps apart from it, and its constant offset.
    pub(super) fn neighbour(&self, value: Value, access: Access) -> Option<(Value, u32)> {
        let function = self.function;
        let element = self.element_of(value, access)?;
        let stores = matches!(function[value].op, Op::Store(_));
        for later in (value.0 + 1..function.next_value().0.min(value.0 + REACH)).map(Value) {
            let op = function[later].op;
            if let (Op::Load(other), false) | (Op::Store(other), true) = (op, stores)
                && function.argument(later, 1) == function.argument(value, 1)
                && self.element_of(later, other) == Some(element)
                && !self.has_place(later)
                && other.offset != access.offset
                && other.offset.max(access.offset) <= u16::MAX.into()
                && offsets([access.offset, other.offset], element).is_some()
            {
                return Some((later, other.offset));
            }
            match op.effect() {
                Effect::Pure | Effect::ReadsConstant | Effect::ReadsLanes => {}
                Effect::ReadsMemory if !stores => {}
                _ => return None,
            }
        }
        None
    }

    /// Moves two elements, at these distances from the address's VGPR. `data` is empty to load.
    pub(super) fn push_pair(
        &mut self,
        address: Operand,
        bytes: [u32; 2],
        element: u32,
        data: &[Operand],
    ) -> Operand {
        let Some((base, [first, second], strided)) = offsets(bytes, element) else {
            self.unsupported();
            return address;
        };
        let address = self.shared(Recipe::Offset(address, base), |selector| {
            selector.word_op_with(Alu::IAdd, address, base)
        });
        self.open_lds();
        let opcodes = match (data.is_empty(), strided) {
            (true, false) => [DsLoad2addrB32, DsLoad2addrB64],
            (true, true) => [DsLoad2addrStride64B32, DsLoad2addrStride64B64],
            (false, false) => [DsStore2addrB32, DsStore2addrB64],
            (false, true) => [DsStore2addrStride64B32, DsStore2addrStride64B64],
        };
        let opcode = opcodes[element as usize / 8];
        let modifiers = Ds {
            offset0: first as u16,
            offset1: second as u8,
            gds: false,
        }
        .into();
        if let [low, high] = *data {
            self.push(opcode, &[], &[address, low, high]).modifiers = modifiers;
            return Operand::Off;
        }
        let result = self.temp(Class::vgpr(element as u8 / 2));
        self.push(opcode, &[result], &[address]).modifiers = modifiers;
        result
    }

    /// Whether the two halves of one access can go as a pair.
    pub(super) fn halves_pair(address: &Address, at: u32, element: u32) -> bool {
        let first = address.offset + at;
        offsets([first, first + element], element).is_some()
    }

    pub(super) fn load_with_neighbour(&mut self, value: Value, access: Access) -> Option<()> {
        let (other, offset) = self.neighbour(value, access)?;
        let element = self.function[value].ty.bytes();
        let address = self.vector(self.function.argument(value, 1));
        let both = self.push_pair(address, [access.offset, offset], element, &[]);
        self.order_load(Effect::ReadsMemory);
        let parts = [(); 2].map(|()| {
            self.temp(Class {
                bank: Bank::Vgpr,
                dwords: element as u8 / 4,
            })
        });
        self.pseudo(crate::mir::Op::Split, &parts, &[both]);
        self.define(value, parts[0]);
        self.define(other, parts[1]);
        Some(())
    }

    /// The first store of a pair waits for the second.
    pub(super) fn store_with_neighbour(&mut self, value: Value, access: Access) -> Option<()> {
        let Some((first, offset)) = self.waiting_store.take() else {
            self.neighbour(value, access)?;
            self.waiting_store = Some((value, access.offset));
            return Some(());
        };
        let data = [first, value].map(|store| self.vector(self.function.argument(store, 2)));
        let address = self.vector(self.function.argument(value, 1));
        self.push_pair(
            address,
            [offset, access.offset],
            u32::from(data[0].dwords()) * 4,
            &data,
        );
        Some(())
    }
}
