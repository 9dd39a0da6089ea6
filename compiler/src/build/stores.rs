//! The last few stores. A load of what a lane has just stored is not made, and neither is a
//! store that it writes over before anything can read it.

use smallvec::SmallVec;

use crate::ir::{Access, Coherence, Function, Op, Space, Type, Value};

const REMEMBERED: usize = 16;

#[derive(Default)]
pub struct Stores {
    /// Each dominates what is being built, and no other kind of write has come since the first.
    recent: SmallVec<[Value; REMEMBERED]>,
    /// Since here, no lane has read memory or gone another way.
    unseen_since: Value,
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
    fn new(access: Access, arguments: &[Value], ty: Type) -> Option<Place> {
        Some(Place {
            space: access.space,
            address: *arguments.first_chunk()?,
            offset: access.offset,
            ty,
        })
    }

    fn of_store(function: &Function, op: Op, arguments: &[Value]) -> Option<Place> {
        match (op, arguments) {
            (Op::Store(access), &[_, _, data])
                if !access.coherence.contains(Coherence::VOLATILE) =>
            {
                Place::new(access, arguments, function[data].ty)
            }
            _ => None,
        }
    }

    fn is_apart_from(self, other: Place) -> bool {
        let ends_before = |a: Place, b: Place| b.offset.wrapping_sub(a.offset) >= a.ty.bytes();
        if (self.space, self.address) == (other.space, other.address) {
            return ends_before(self, other) && ends_before(other, self);
        }
        (self.space == Space::Workgroup) != (other.space == Space::Workgroup)
    }
}

impl Stores {
    /// Called before the write is appended.
    pub fn note_write(&mut self, function: &mut Function, op: Op, arguments: &[Value]) {
        if matches!(op, Op::StoreLocal(_)) {
            return;
        }
        let Some(place) = Place::of_store(function, op, arguments) else {
            return self.forget();
        };
        let is_watched = matches!(op, Op::Store(it) if it.coherence.contains(Coherence::COHERENT));
        let is_overwritten = |&store: &Value| {
            !is_watched
                && store >= self.unseen_since
                && function[store].op == op
                && self::place(function, store) == Some(place)
        };
        if let Some(position) = self.recent.iter().rposition(is_overwritten) {
            function.remove(self.recent.remove(position));
        } else if self.recent.len() == REMEMBERED {
            self.recent.remove(0);
        }
        self.recent.push(function.next_value());
    }

    /// The stores before `at` must stay.
    #[inline]
    pub fn note_seen(&mut self, at: Value) {
        self.unseen_since = at;
    }

    pub fn forget(&mut self) {
        self.recent.clear();
    }

    /// What has been written from `first` on has been written on some paths only.
    pub fn forget_from(&mut self, first: Value) {
        if self.recent.last() >= Some(&first) {
            self.forget();
        }
    }

    /// What an instruction would load, if that is known.
    #[inline]
    pub fn recall(
        &self,
        function: &Function,
        op: Op,
        ty: Type,
        arguments: &[Value],
    ) -> Option<Value> {
        let Op::Load(access) = op else {
            return None;
        };
        let keeps_stores = match access.space {
            Space::Workgroup | Space::Global => true,
            Space::Storage => !function.info.checks_exact_bounds,
            _ => false,
        };
        let wanted = Place::new(access, arguments, ty).filter(|_| keeps_stores)?;
        let may_overlap =
            |&&store: &&Value| place(function, store).is_none_or(|it| !it.is_apart_from(wanted));
        let &last = self.recent.iter().rfind(may_overlap)?;
        (place(function, last)? == wanted).then(|| function.argument(last, 2))
    }
}

fn place(function: &Function, store: Value) -> Option<Place> {
    Place::of_store(function, function[store].op, function.arguments(store))
}
