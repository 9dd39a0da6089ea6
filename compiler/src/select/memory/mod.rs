//! Loads, stores and atomics of every space, split into the pieces that instructions move.

mod address;
mod atomic;
mod image;
mod neighbours;
mod opcodes;
mod order;

use raddle_isa::{Generation, Opcode};

use super::Selector;
use super::analysis::suits_scalar_cache;
use super::emit::emit;
use super::values::{Words, dwords_of};
use crate::ir::{Access, Alu, Effect, Space, Value};
use crate::mir::{Bank, Class, Flags, Operand};
use address::Address;
pub(super) use opcodes::sign_extending;
use order::Direction;

/// One instruction's share of an access.
#[derive(Clone, Copy)]
struct Piece {
    at: u32,
    bytes: u32,
    /// LDS only: it moves as two halves, each with its own offset.
    paired: bool,
}

impl Selector<'_> {
    /// The longest piece from byte `at` of an access of `total` bytes.
    fn piece(&self, address: &Address, at: u32, total: u32) -> Piece {
        let offset = address.offset.wrapping_add(at);
        let align = address.align.min(1 << (offset | 16).trailing_zeros());
        let rest = total - at;
        let whole = |bytes| Piece {
            at,
            bytes,
            paired: false,
        };
        // Only LDS and scratch need alignment.
        let is_misaligned = align < 4 && matches!(address.space, Space::Workgroup | Space::Scratch);
        if is_misaligned || rest < 4 || !at.is_multiple_of(4) {
            return whole(if align >= 2 && rest >= 2 && at.is_multiple_of(2) {
                2
            } else {
                1
            });
        }
        // Before GFX9, the dwords of a lane's scratch memory lie apart.
        if address.space == Space::Scratch && self.generation < Generation::Gfx9 {
            return whole(4);
        }
        let longest = rest.min(16) & !3;
        if address.space != Space::Workgroup || align == 16 {
            return whole(longest);
        }
        let pair_fits =
            |element: u32| longest >= 2 * element && Self::halves_pair(address, at, element);
        match align {
            8 if pair_fits(8) => Piece {
                at,
                bytes: 16,
                paired: true,
            },
            8 => whole(longest.min(8)),
            _ if pair_fits(4) => Piece {
                at,
                bytes: 8,
                paired: true,
            },
            _ => whole(4),
        }
    }

    fn push_halves(&mut self, address: &Address, piece: Piece, data: &[Operand]) -> Operand {
        let (first, element) = (address.offset + piece.at, piece.bytes / 2);
        self.push_pair(address.vector, [first, first + element], element, data)
    }

    /// Keeps the last instruction in order with effects, if memory may change under it.
    fn order_load(&mut self, effect: Effect) {
        match (effect, self.program.instructions.last_mut()) {
            (Effect::ReadsMemory, Some(load)) => load.flags |= Flags::READS_WRITABLE,
            (Effect::Unique, Some(load)) => load.flags |= Flags::EFFECT,
            _ => {}
        }
    }

    pub(super) fn load(&mut self, value: Value, access: Access) {
        let [base, offset] = self.arguments(value);
        let is_uniform = self.analysis.is_uniform(offset)
            && (access.space == Space::Buffer || self.analysis.is_uniform(base));
        if is_uniform && suits_scalar_cache(self.function, value, access) {
            return self.scalar_load(value, access);
        }
        if self.has_place(value) || self.load_with_neighbour(value, access).is_some() {
            return;
        }
        let total = self.function[value].ty.bytes();
        let address = self.address(value, access, total);
        let cache = self.cache_policy(access.coherence, Direction::Load);
        let mut words = Words::new();
        let mut at = 0;
        while at < total {
            let piece = self.piece(&address, at, total);
            let result = if piece.paired {
                self.push_halves(&address, piece, &[])
            } else {
                let place = self.displaced(address, at);
                let result = self.temp(Class::vgpr(piece.bytes.div_ceil(4) as u8));
                self.access(
                    opcodes::load(address.space, piece.bytes),
                    &[result],
                    &place,
                    &[],
                    cache,
                );
                result
            };
            self.order_load(access.load_effect());
            match words.last_mut() {
                Some(word) if at % 4 != 0 => {
                    *word = emit!(self, Opcode::VLshlOrB32, result, at % 4 * 8, *word)
                }
                _ => self.append_result(value, result, &mut words),
            }
            at += piece.bytes;
        }
        self.define_words(value, &words);
    }

    fn scalar_load(&mut self, value: Value, access: Access) {
        let count = u32::from(dwords_of(self.function[value].ty));
        let address = self.scalar_address(value, access, count * 4);
        let first = address.offset & !3;
        let mut words = Words::new();
        let mut at = 0;
        while at < count {
            let (rest, offset) = (count - at, first.wrapping_add(at * 4));
            let rounded = rest.next_power_of_two().min(16);
            // Reading too much is safe in a buffer, or where it cannot reach another page.
            let is_safe = address.space == Space::Buffer
                || (address.align | offset).is_multiple_of(rounded * 4);
            let dwords = if rounded <= rest || is_safe && rounded - rest <= rounded / 4 {
                rounded
            } else {
                rounded / 2
            };
            let (base, scalar, offset) = if self.generation < Generation::Gfx9 {
                let may_stray = access.space == Space::Buffer;
                self.early_scalar_operands(address.base, address.scalar, offset, may_stray)
            } else {
                (address.base, address.scalar, offset)
            };
            let result = self.temp(Class::sgpr(dwords as u8));
            let load = self.push(
                opcodes::scalar_load(address.space, dwords),
                &[result],
                &[base, scalar],
            );
            load.modifiers = raddle_isa::Memory {
                offset: offset as i32,
                ..Default::default()
            }
            .into();
            self.append_result(value, result, &mut words);
            at += dwords;
        }
        words[0] = self.word_op_with(Alu::UShr, words[0], address.offset % 4 * 8);
        self.define_words(value, &words);
    }

    pub(super) fn store(&mut self, value: Value, access: Access) {
        if self.store_with_neighbour(value, access).is_some() {
            return;
        }
        let data = self.function.argument(value, 2);
        let total = self.function[data].ty.bytes();
        let address = self.address(value, access, total);
        let cache = self.cache_policy(access.coherence, Direction::Store);
        let words = self.words(data);
        let mut at = 0;
        while at < total {
            let piece = self.piece(&address, at, total);
            let own = &words[at as usize / 4..(at + piece.bytes).div_ceil(4) as usize];
            if piece.paired {
                let (low, high) = own.split_at(own.len() / 2);
                let halves = [low, high].map(|half| self.gather(Bank::Vgpr, half));
                self.push_halves(&address, piece, &halves);
            } else {
                let data = match at % 4 {
                    0 if own.len() == words.len() => self.vector(data),
                    0 => self.gather(Bank::Vgpr, own),
                    byte => {
                        let shifted = self.word_op_with(Alu::UShr, own[0], byte * 8);
                        self.gather(Bank::Vgpr, &[shifted])
                    }
                };
                let opcode = opcodes::store(address.space, piece.bytes);
                let place = self.displaced(address, at);
                let store = |selector: &mut Self| {
                    selector.access(opcode, &[], &place, &[data], cache);
                };
                // Helper lanes have private memory like any other.
                if address.space == Space::Scratch {
                    store(self)
                } else {
                    self.without_helpers(store)
                }
            }
            at += piece.bytes;
        }
    }
}
