//! Holds values back until their first use, inside an arm if all their uses are there.
//!
//! Programs load whole matrices and descriptors long before they need them, which would take more
//! SGPRs than there are. The scheduler moves the loads up again as far as registers allow.
//! Arithmetic on a single value takes no more registers later, and may then not run at all.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;

use crate::ir::{Effect, Function, HardwareOp, Op, Space, Value, VulkanOp};

#[derive(Clone, Copy, Default)]
struct Uses {
    first: Value,
    last: Value,
}

pub struct Sinker {
    /// Per value, counting the uses of held-back values that use it.
    uses: Vec<Uses>,
    candidates: Vec<Value>,
    pinned: Vec<Value>,
    /// Each held-back value, by its first use.
    held: BinaryHeap<Reverse<(Value, Value)>>,
}

/// A load at a fixed offset, a component of one, or arithmetic on one word.
#[inline]
pub fn is_candidate(function: &Function, value: Value) -> bool {
    let is_fixed = |argument: Value| function[argument].op.floats();
    let is_load = |value| match function[value].op {
        Op::Load(access) => {
            matches!(access.space, Space::Buffer | Space::Global)
                && access.load_effect() == Effect::ReadsConstant
                && function.constant(function.argument(value, 1)).is_some()
        }
        _ => false,
    };
    match (function[value].op, function[value].alu()) {
        (_, Some((_, [x, y, z]))) => {
            is_fixed(y) && is_fixed(z) && function[value].ty.bits == 32 && function[x].ty.bits <= 32
        }
        (Op::Extract(_), _) => is_load(function.argument(value, 0)),
        _ => is_load(value),
    }
}

/// Whether it reads its arguments in other lanes, which may be inactive by then.
fn reads_other_lanes(op: Op) -> bool {
    match op {
        Op::Hardware(HardwareOp::Image(image)) => image.needs_derivatives(),
        Op::Vulkan(VulkanOp::Image(_)) | Op::Subgroup(_) | Op::Tuple => true,
        _ => false,
    }
}

impl Sinker {
    pub fn new(function: &Function) -> Sinker {
        Sinker {
            uses: vec![Uses::default(); function.value_count()],
            candidates: Vec::new(),
            pinned: Vec::new(),
            held: BinaryHeap::new(),
        }
    }

    /// Uses are noted in order.
    #[inline]
    pub fn note_use(&mut self, value: Value, user: Value) {
        let uses = &mut self.uses[value.index()];
        uses.first = uses.first.present().unwrap_or(user);
        uses.last = user;
    }

    /// Keeps arithmetic where it is if `user` needs it in lanes that may skip `user` itself.
    #[inline]
    pub fn note_user(&mut self, function: &Function, user: Value) {
        if reads_other_lanes(function[user].op) {
            let arguments = function.arguments(user).iter().copied();
            let arithmetic = arguments.filter(|&it| function[it].alu().is_some());
            self.pinned.extend(arithmetic);
        }
    }

    /// A candidate's own arguments are used wherever it is.
    pub fn note_candidate(&mut self, value: Value) {
        self.candidates.push(value);
    }

    pub fn conclude(&mut self, function: &Function) {
        for &value in &self.pinned {
            let (first, last) = (value, function.next_value().next());
            self.uses[value.index()] = Uses { first, last };
        }
        for &candidate in self.candidates.iter().rev() {
            let own = self.uses[candidate.index()];
            let source = &mut self.uses[function.argument(candidate, 0).index()];
            source.first = source
                .first
                .present()
                .map_or(own.first, |first| first.min(own.first));
            source.last = source.last.max(own.last);
        }
    }

    /// Holds a candidate back, unless it is used past the end of its arm.
    pub fn holds(&mut self, value: Value, arm_end: Value) -> bool {
        let uses = self.uses[value.index()];
        if uses.last <= arm_end {
            self.held.push(Reverse((uses.first, value)));
        }
        uses.last <= arm_end
    }

    /// The held values that must be made before a construct opens. Those that only one arm of it
    /// uses can wait, unless it is a loop.
    pub fn due_before(&mut self, function: &Function, label: Value) -> SmallVec<[Value; 8]> {
        let end = function.end_of(label);
        let (mut due, mut waiting) = (SmallVec::new(), SmallVec::<[_; 8]>::new());
        while let Some(&entry @ Reverse((first, value))) = self.held.peek()
            && first <= end
        {
            self.held.pop();
            let last = self.uses[value.index()].last;
            let can_wait = match function[label].op {
                Op::If { otherwise, .. } => (first > otherwise) == (last > otherwise),
                op => matches!(op, Op::Block { .. }),
            };
            if can_wait && first > label && last <= end {
                waiting.push(entry);
            } else {
                due.push(value);
            }
        }
        self.held.extend(waiting);
        due
    }
}
