//! Value numbering: finds an equal instruction that dominates the one being built.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use crate::ir::{Flags, Function, Op, Type, Value};

/// An instruction that is about to be built.
pub struct Key<'a> {
    op: &'a Op,
    ty: Type,
    flags: Flags,
    arguments: &'a [Value],
    /// Equal instructions before this one may have had another result.
    since: Value,
    hash: u32,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    hash: u32,
    value: Value,
}

/// An open-addressed table. Entries leave in the reverse order of their arrival, so removing
/// one never breaks another's probe sequence.
pub struct Numbering {
    table: Vec<Entry>,
    arrivals: Vec<Entry>,
}

impl Numbering {
    pub fn new(expected: usize) -> Numbering {
        let capacity = expected.clamp(64, 2048);
        Numbering {
            table: vec![Entry::default(); (2 * capacity).next_power_of_two()],
            arrivals: Vec::with_capacity(capacity),
        }
    }

    /// An equal instruction. If there is none, the caller must append this one next.
    #[inline]
    pub fn find_or_add(&mut self, function: &Function, key: Key) -> Option<Value> {
        let mask = self.table.len() - 1;
        let mut slot = key.hash as usize & mask;
        while !self.table[slot].value.is_none() {
            let entry = self.table[slot];
            if entry.hash == key.hash && key.matches(function, entry.value) {
                return Some(entry.value);
            }
            slot = (slot + 1) & mask;
        }
        self.table[slot] = Entry {
            hash: key.hash,
            value: function.next_value(),
        };
        self.arrivals.push(self.table[slot]);
        if 2 * self.arrivals.len() > self.table.len() {
            self.grow();
        }
        None
    }

    #[cold]
    fn grow(&mut self) {
        self.table = vec![Entry::default(); 4 * self.table.len()];
        for at in 0..self.arrivals.len() {
            let entry = self.arrivals[at];
            let slot = self.probe(entry.hash, Value::NONE);
            self.table[slot] = entry;
        }
    }

    fn probe(&self, hash: u32, wanted: Value) -> usize {
        let mask = self.table.len() - 1;
        let mut slot = hash as usize & mask;
        while self.table[slot].value != wanted {
            slot = (slot + 1) & mask;
        }
        slot
    }

    /// Forgets the instructions from `first` on, which do not dominate what follows.
    pub fn forget_from(&mut self, first: Value) {
        while let Some(entry) = self.arrivals.pop_if(|entry| entry.value >= first) {
            let slot = self.probe(entry.hash, entry.value);
            self.table[slot] = Entry::default();
        }
    }
}

impl<'a> Key<'a> {
    #[inline]
    pub fn new(op: &'a Op, ty: Type, flags: Flags, arguments: &'a [Value], since: Value) -> Self {
        let mut hasher = FxHasher::default();
        if let (Op::Alu(alu), [a, rest @ ..]) = (op, arguments) {
            // Symmetric in the first two arguments, which may commute.
            let b = rest.first().unwrap_or(a);
            let c = rest.get(1).map_or(0, |c| c.0);
            hasher.write_u64(u64::from(a.0.min(b.0)) << 32 | u64::from(a.0.max(b.0)));
            hasher.write_u64(u64::from(c) << 8 | *alu as u64);
        } else {
            op.hash(&mut hasher);
            arguments.iter().for_each(|value| hasher.write_u32(value.0));
            hasher.write_u32(since.0);
        }
        Key {
            op,
            ty,
            flags,
            arguments,
            since,
            hash: hasher.finish() as u32,
        }
    }

    fn matches(&self, function: &Function, value: Value) -> bool {
        let other = &function[value];
        if other.op != *self.op || other.ty != self.ty || other.flags != self.flags {
            return false;
        }
        let swapped = match (self.op, self.arguments, function.arguments(value)) {
            (Op::Alu(alu), [a, b, c @ ..], [x, y, z @ ..]) => {
                a == y && b == x && c == z && alu.is_commutative()
            }
            _ => false,
        };
        value > self.since && (swapped || function.arguments(value) == self.arguments)
    }
}
