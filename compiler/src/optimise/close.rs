//! Drops dead code, and gives a phi to each value that is used outside its arm.

use smallvec::SmallVec;

use super::sink::{self, Sinker};
use super::{Liveness, hoist};
use crate::ir::{Flags, Function, Note, Op, Type, Value};

/// An escaping value, and its copy on one edge.
struct Carried {
    value: Value,
    edge: u32,
    copy: Value,
}

/// A construct whose marker has been copied.
struct Open {
    label: Value,
    /// The old marker that ends the current arm.
    arm_end: Value,
    /// The length of [`Closer::escaping`] when it opened.
    mark: usize,
    carried: Vec<Carried>,
    /// For each edge so far: the copied arguments of the live phis.
    results: Vec<Value>,
}

struct Closer<'a> {
    old: &'a Function,
    live: &'a Liveness,
    new: Function,
    copies: Vec<Value>,
    /// Per value: its last user. Per label: its first exit.
    horizon: Vec<Value>,
    open: Vec<Open>,
    /// Blocks open as late as they can, so that what comes before their first exit needs no phi.
    unopened: Vec<Value>,
    /// The values in scope that are used after their arm.
    escaping: Vec<Value>,
    sinker: Sinker,
}

/// The result has no `Nop` but [`Value::NONE`], and its constants come first.
pub fn close(mut old: Function) -> Function {
    let live = Liveness::of(&old);
    let new = Function::with_capacity(std::mem::take(&mut old.info), old.value_count());
    let mut closer = Closer {
        old: &old,
        live: &live,
        new,
        copies: vec![Value::NONE; old.value_count()],
        horizon: vec![Value::NONE; old.value_count()],
        open: Vec::new(),
        unopened: Vec::new(),
        escaping: Vec::new(),
        sinker: Sinker::new(&old),
    };
    closer.each_live(Closer::survey);
    closer.sinker.conclude(&old);
    closer.each_live(Closer::copy);
    closer.new
}

impl<'a> Closer<'a> {
    #[inline]
    fn each_live(&mut self, visit: impl Fn(&mut Self, Value)) {
        let mut value = Value::NONE.next();
        let mut dead_until = Value::NONE;
        while value < self.old.next_value() {
            if self.live.is_live(value) {
                visit(self, value);
            } else if value > dead_until {
                match self.old[value].op {
                    Op::If { end, .. } | Op::Block { end } | Op::Loop { end, .. } => {
                        dead_until = end
                    }
                    Op::Else { .. } | Op::End { .. } | Op::Unreachable => visit(self, value),
                    Op::Exit { .. } | Op::Repeat { .. } => visit(self, value),
                    _ => {}
                }
            }
            value = value.next();
        }
    }

    fn live_phis(&self, marker: Value) -> impl Iterator<Item = Value> + use<'a> {
        let live = self.live;
        self.old.phis(marker).filter(|&phi| live.is_live(phi))
    }

    /// Fills in the horizons, and copies the constants.
    fn survey(&mut self, value: Value) {
        let old = self.old;
        let instruction = &old[value];
        let (marker, edge) = match instruction.op {
            Op::Constant | Op::Undef => {
                self.copies[value.index()] = match instruction.constant() {
                    Some(bits) => self.new.push_constant(instruction.ty, bits),
                    None => self.push(value, &[]),
                };
                return;
            }
            Op::Phi => return,
            Op::Exit { label, edge } => {
                if edge == 0 {
                    self.horizon[label.index()] = value;
                }
                (old.end_of(label), edge as usize)
            }
            Op::Repeat { label } => (label, 1),
            _ => {
                let is_candidate = sink::is_candidate(old, value);
                if is_candidate {
                    self.sinker.note_candidate(value);
                } else {
                    self.sinker.note_user(old, value);
                }
                for &argument in old.arguments(value) {
                    self.horizon[argument.index()] = value;
                    if !is_candidate {
                        self.sinker.note_use(argument, value);
                    }
                }
                return;
            }
        };
        for phi in self.live_phis(marker) {
            let argument = old.argument(phi, edge);
            self.horizon[argument.index()] = value;
            self.sinker.note_use(argument, value);
        }
    }

    fn copy(&mut self, value: Value) {
        let old = self.old;
        match old[value].op {
            Op::Constant | Op::Undef | Op::Phi => {}
            Op::Block { .. } => self.unopened.push(value),
            Op::If { otherwise, end } => {
                self.open_blocks(end);
                self.begin(value, otherwise);
            }
            Op::Loop { end, .. } => {
                self.open_blocks(end);
                for invariant in hoist::invariants(old, self.live, value) {
                    self.copy_of(invariant);
                }
                self.begin(value, end);
            }
            Op::Else { label } => self.otherwise(value, label),
            Op::End { label, edges } => self.end(value, label, edges),
            Op::Exit { label, edge } => {
                self.open_blocks(value);
                self.exit(value, label, edge);
            }
            Op::Repeat { label } => {
                let new_label = self.copies[label.index()];
                for (phi, position) in self.live_phis(label).zip(new_label.0 + 1..) {
                    self.new.arguments_mut(Value(position))[1] = self.argument(phi, 1);
                }
                self.push_marker(value, Op::Repeat { label: new_label });
            }
            // A loop that never repeats still gives its phis two arguments.
            Op::LoopPhi => {
                let initial = self.argument(value, 0);
                self.define(value, &[initial; 2]);
            }
            _ if !self.copies[value.index()].is_none() => {}
            _ if sink::is_candidate(old, value) && self.sinker.holds(value, self.arm_end()) => {}
            _ => self.instruction(value),
        }
    }

    #[inline]
    fn instruction(&mut self, value: Value) {
        let old = self.old;
        let mut arguments = [Value::NONE; 3];
        match old.arguments(value) {
            few @ ([] | [_] | [_, _] | [_, _, _]) => {
                for (copy, &argument) in arguments.iter_mut().zip(few) {
                    *copy = self.copy_of(argument);
                }
                self.define(value, &arguments[..few.len()]);
            }
            many => {
                let copies: SmallVec<[_; 16]> =
                    many.iter().map(|&each| self.copy_of(each)).collect();
                self.define(value, &copies);
            }
        }
    }

    #[inline]
    fn copy_of(&mut self, value: Value) -> Value {
        if self.copies[value.index()].is_none() && !value.is_none() {
            self.release(value);
        }
        self.copies[value.index()]
    }

    /// Copies a value that was held back, or one that is taken out of a loop.
    #[inline(never)]
    fn release(&mut self, value: Value) {
        self.instruction(value);
    }

    fn argument(&mut self, value: Value, position: usize) -> Value {
        self.copy_of(self.old.argument(value, position))
    }

    fn arm_end(&self) -> Value {
        self.open
            .last()
            .map_or(self.old.next_value(), |open| open.arm_end)
    }

    #[inline]
    fn push(&mut self, like: Value, arguments: &[Value]) -> Value {
        let old = &self.old[like];
        self.new
            .push(old.op, old.ty, old.flags, old.note, arguments)
    }

    fn push_marker(&mut self, like: Value, op: Op) -> Value {
        let note = self.old[like].note;
        self.new.push(op, Type::VOID, Flags::empty(), note, &[])
    }

    #[inline]
    fn define(&mut self, value: Value, arguments: &[Value]) {
        let copy = self.push(value, arguments);
        self.bind(value, copy);
    }

    #[inline]
    fn bind(&mut self, value: Value, copy: Value) {
        self.copies[value.index()] = copy;
        if self.horizon[value.index()] > self.arm_end() {
            self.escaping.push(value);
        }
    }

    /// Opens the blocks that the code up to `extent` leaves.
    fn open_blocks(&mut self, mut extent: Value) {
        let mut due: SmallVec<[Value; 4]> = SmallVec::new();
        for at in (0..self.unopened.len()).rev() {
            let block = self.unopened[at];
            if self.horizon[block.index()] <= extent {
                extent = self.old.end_of(block);
                due.push(self.unopened.remove(at));
            }
        }
        for &block in due.iter().rev() {
            self.begin(block, self.old.end_of(block));
        }
    }

    fn begin(&mut self, label: Value, arm_end: Value) {
        for held in self.sinker.due_before(self.old, label) {
            self.copy_of(held);
        }
        let condition = self.argument(label, 0).present();
        self.copies[label.index()] = self.push(label, condition.as_slice());
        self.open.push(Open {
            label,
            arm_end,
            mark: self.escaping.len(),
            carried: Vec::new(),
            results: Vec::new(),
        });
    }

    fn otherwise(&mut self, value: Value, label: Value) {
        if let Some(open) = self.open.last_mut() {
            open.arm_end = self.old.end_of(label);
            self.escaping.truncate(open.mark);
        }
        let label = self.copies[label.index()];
        let (otherwise, end) = (self.push_marker(value, Op::Else { label }), Value::NONE);
        self.new[label].op = Op::If { otherwise, end };
    }

    fn exit(&mut self, value: Value, label: Value, edge: u32) {
        let end = self.old.end_of(label);
        let results = self
            .live_phis(end)
            .map(|phi| self.argument(phi, edge as usize));
        let results: SmallVec<[Value; 8]> = results.collect();
        if let Some(open) = self.open.iter_mut().rfind(|open| open.label == label) {
            let copy = |value: Value| self.copies[value.index()];
            let leaving = self.escaping[open.mark..].iter();
            let leaving = leaving.filter(|value| self.horizon[value.index()] > end);
            open.carried.extend(leaving.map(|&value| Carried {
                value,
                edge,
                copy: copy(value),
            }));
            open.results.extend(results);
        }
        let label = self.copies[label.index()];
        self.push_marker(value, Op::Exit { label, edge });
    }

    fn end(&mut self, value: Value, label: Value, edges: u32) {
        let Some(mut open) = self.open.pop() else {
            return;
        };
        self.escaping.truncate(open.mark);
        let label = self.copies[label.index()];
        let marker = self.push_marker(value, Op::End { label, edges });
        self.new.set_end(label, marker);

        let phi_count = open.results.len() / (edges as usize).max(1);
        for (position, phi) in self.live_phis(value).enumerate() {
            let arguments = open.results[position..].iter().step_by(phi_count);
            self.define(phi, &arguments.copied().collect::<SmallVec<[Value; 8]>>());
        }
        open.carried.sort_by_key(|carried| carried.value);
        let mut partial: SmallVec<[Value; 4]> = SmallVec::new();
        for group in open.carried.chunk_by(|a, b| a.value == b.value) {
            let mut arguments = SmallVec::<[Value; 8]>::from_elem(Value::NONE, edges as usize);
            for carried in group {
                arguments[carried.edge as usize] = carried.copy;
            }
            let ty = self.old[group[0].value].ty;
            let phi = self
                .new
                .push(Op::Phi, ty, Flags::empty(), Note::NONE, &arguments);
            self.bind(group[0].value, phi);
            if group.len() < arguments.len() {
                partial.push(phi);
            }
        }
        // Killed lanes take edges that skip definitions, and see anything in those values.
        for phi in partial {
            let ty = self.new[phi].ty;
            let undefined = self
                .new
                .push(Op::Undef, ty, Flags::empty(), Note::NONE, &[]);
            for argument in self.new.arguments_mut(phi) {
                *argument = argument.present().unwrap_or(undefined);
            }
        }
    }
}
