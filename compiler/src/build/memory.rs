//! What is known of writable memory at the instruction being built.
//!
//! The last few stores are kept apart. A load of what a lane has just stored is then not made, nor
//! one that repeats a load across stores elsewhere, nor a store that is written over unseen.

use smallvec::SmallVec;

use crate::ir::{Access, Coherence, Function, Op, Space, Type, Value};

const REMEMBERED: usize = 16;

#[derive(Default)]
pub struct Memory {
    recent: SmallVec<[Store; REMEMBERED]>,
    /// The last write that may have reached each kind of memory, besides the recent stores.
    local: Value,
    workgroup: Value,
    global: Value,
    /// Since here, no lane has gone another way.
    unseen_since: Value,
}

/// What a load would give.
pub enum Contents {
    Known(Value),
    /// The same as an equal load after this instruction.
    Since(Value),
}

#[derive(Clone, Copy)]
struct Store {
    value: Value,
    place: Place,
    /// Every lane that is here has made it.
    is_certain: bool,
    may_be_read: bool,
}

/// The bytes that a load or a store touches.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Place {
    space: Space,
    /// The base and the variable offset.
    address: [Value; 2],
    offset: u32,
    ty: Type,
}

impl Place {
    fn new(access: Access, address: [Value; 2], ty: Type) -> Place {
        let Access { space, offset, .. } = access;
        Place {
            space,
            address,
            offset,
            ty,
        }
    }

    fn may_overlap(self, other: Place) -> bool {
        let reaches = |a: Place, b: Place| b.offset.wrapping_sub(a.offset) < a.ty.bytes();
        if (self.space, self.address) == (other.space, other.address) {
            return reaches(self, other) || reaches(other, self);
        }
        (self.space == Space::Workgroup) == (other.space == Space::Workgroup)
    }
}

impl Memory {
    /// Called just before the write is appended.
    pub fn note_write(&mut self, function: &mut Function, op: Op, arguments: &[Value]) {
        let value = function.next_value();
        let (access, place) = match (op, arguments) {
            (Op::StoreLocal(_), _) => return self.local = value,
            (Op::Store(access), &[base, offset, data]) => (
                access,
                Place::new(access, [base, offset], function[data].ty),
            ),
            _ => return self.note_anything(value),
        };
        let is_watched = (access.coherence).intersects(Coherence::COHERENT | Coherence::VOLATILE);
        let is_overwritten = |store: &Store| {
            store.value >= self.unseen_since
                && !store.may_be_read
                && store.place == place
                && function[store.value].op == op
        };
        if !is_watched && let Some(position) = self.recent.iter().rposition(is_overwritten) {
            function.remove(self.recent.remove(position).value);
        } else if self.recent.len() == REMEMBERED {
            let oldest = self.recent.remove(0);
            *self.last_write(oldest.place.space) = oldest.value;
        }
        self.recent.push(Store {
            value,
            place,
            is_certain: !access.coherence.contains(Coherence::VOLATILE),
            may_be_read: false,
        });
    }

    fn last_write(&mut self, space: Space) -> &mut Value {
        match space {
            Space::Workgroup => &mut self.workgroup,
            _ => &mut self.global,
        }
    }

    fn note_anything(&mut self, at: Value) {
        self.recent.clear();
        (self.workgroup, self.global) = (at, at);
    }

    /// At a loop's head, anything may have been written by the previous iteration.
    pub fn note_loop(&mut self, at: Value) {
        self.note_anything(at);
        self.local = at;
    }

    /// The stores before `at` must stay.
    #[inline]
    pub fn note_seen(&mut self, at: Value) {
        self.unseen_since = at;
    }

    /// What has been stored from `first` on has been stored on some paths only.
    pub fn note_paths_join(&mut self, first: Value) {
        let later = self.recent.iter_mut().rev();
        let later = later.take_while(|store| store.value >= first);
        later.for_each(|store| store.is_certain = false);
    }

    /// For an instruction that reads writable memory.
    pub fn read(&mut self, function: &Function, op: Op, ty: Type, arguments: &[Value]) -> Contents {
        let (space, wanted) = match (op, arguments) {
            (Op::LoadLocal(_), _) => return Contents::Since(self.local),
            (Op::Load(access), &[base, offset]) => {
                (access.space, Some(Place::new(access, [base, offset], ty)))
            }
            // An image may be a view of any buffer.
            _ => (Space::Storage, None),
        };
        let keeps_stores = match space {
            Space::Workgroup | Space::Global => true,
            Space::Storage => !function.info.checks_exact_bounds,
            _ => false,
        };
        let may_overlap = |store: &Store| match wanted {
            Some(wanted) => store.place.may_overlap(wanted),
            None => store.place.space != Space::Workgroup,
        };
        let since = match self.recent.iter().copied().rfind(may_overlap) {
            Some(store) if store.is_certain && Some(store.place) == wanted && keeps_stores => {
                return Contents::Known(function.argument(store.value, 2));
            }
            Some(store) => store.value,
            None => *self.last_write(space),
        };
        for store in &mut self.recent {
            store.may_be_read |= may_overlap(store);
        }
        Contents::Since(since)
    }
}
