//! Opening and closing constructs, and the phis at their ends.

use smallvec::SmallVec;

use super::Builder;
use super::variables::{Change, Variable};
use crate::ir::{Flags, Op, Type, Value};

/// A construct that is still open.
pub struct Construct {
    /// [`Value::NONE`] if it was opened in unreachable code.
    pub label: Value,
    /// The length of the variables' log when it opened.
    pub log_mark: u32,
    edges: u32,
    changes: Vec<Change>,
    /// The first instruction in it that may not dominate its end.
    first_skipped: Value,
    /// The variables of a loop's `LoopPhi`s.
    carried: Vec<Variable>,
}

/// A variable and its value on each edge.
pub type Merge = (Variable, SmallVec<[Value; 4]>);

impl Builder {
    #[inline]
    pub fn is_reachable(&self) -> bool {
        self.terminator.is_none()
    }

    /// Goes on with [`Self::begin_else`] or [`Self::end`]. The caller handles a constant
    /// condition, since only it can avoid visiting the dead arm.
    pub fn begin_if(&mut self, condition: Value) -> Value {
        let (otherwise, end) = (Value::NONE, Value::NONE);
        self.begin(Op::If { otherwise, end }, &[condition])
    }

    pub fn begin_else(&mut self) {
        let Some(&Construct {
            label, log_mark, ..
        }) = self.open.last()
        else {
            return;
        };
        if !matches!(
            self.function[label].op,
            Op::If {
                otherwise: Value::NONE,
                ..
            }
        ) {
            return;
        }
        self.exit(label);
        self.variables.undo_to(log_mark);
        self.forget_from(label);
        self.terminator = None;
        let (otherwise, end) = (self.marker(Op::Else { label }, &[]), Value::NONE);
        self.function[label].op = Op::If { otherwise, end };
    }

    /// A block that nothing leaves early dissolves at its end, so it costs nothing.
    pub fn begin_block(&mut self) -> Value {
        self.begin(Op::Block { end: Value::NONE }, &[])
    }

    /// Running off the end of a loop repeats it. `written` must hold every variable that the
    /// loop may write in one iteration and read in the next, or after leaving in the next.
    pub fn begin_loop(&mut self, written: &[Variable], unroll: Option<bool>) -> Value {
        let initial: SmallVec<[Value; 16]> = written.iter().map(|&each| self.read(each)).collect();
        let end = Value::NONE;
        let label = self.begin(Op::Loop { end, unroll }, &[]);
        if label.is_none() {
            return label;
        }
        self.memory.note_loop(label);
        for (&variable, initial) in written.iter().zip(initial) {
            let phi = self.push_phi(Op::LoopPhi, variable, &[initial, initial]);
            self.write(variable, phi);
        }
        if let Some(construct) = self.open.last_mut() {
            construct.carried = written.to_vec();
        }
        label
    }

    fn begin(&mut self, op: Op, arguments: &[Value]) -> Value {
        let label = if self.is_reachable() {
            self.marker(op, arguments)
        } else {
            Value::NONE
        };
        self.open.push(Construct {
            label,
            log_mark: self.variables.log_length(),
            edges: 0,
            changes: Vec::new(),
            first_skipped: label,
            carried: Vec::new(),
        });
        label
    }

    /// Goes to the end of an enclosing block or loop.
    pub fn exit(&mut self, label: Value) {
        if !self.is_reachable() {
            return;
        }
        let Some(depth) = self.open.iter().rposition(|open| open.label == label) else {
            return self.unreachable();
        };
        let next_inside = self.open.get(depth + 1).map(|inner| inner.label);
        let target = &mut self.open[depth];
        let edge = target.edges;
        target.edges += 1;
        if edge == 0 && matches!(self.function[label].op, Op::Block { .. }) {
            target.first_skipped = next_inside.unwrap_or(self.function.next_value());
        }
        let changes = &mut target.changes;
        self.variables
            .snapshot(target.log_mark, label, edge, changes);
        self.terminate_arm(Op::Exit { label, edge });
    }

    pub fn unreachable(&mut self) {
        if self.is_reachable() {
            self.terminate_arm(Op::Unreachable);
        }
    }

    /// Stops the active lanes.
    pub fn terminate(&mut self) {
        let always = self.boolean(true);
        self.emit(Op::Terminate, Type::VOID, &[always]);
        self.unreachable();
    }

    /// Closes the innermost construct.
    pub fn end(&mut self) {
        let Some(label) = self.open.last().map(|open| open.label) else {
            return;
        };
        let op = self.function[label].op;
        match op {
            Op::If { .. } => {
                self.begin_else();
                self.exit(label);
            }
            Op::Block { .. } if self.dissolve_block(label) => return,
            Op::Block { .. } => self.exit(label),
            Op::Loop { .. } => self.repeat(label),
            _ => {}
        }
        let Some(mut construct) = self.open.pop().filter(|_| !label.is_none()) else {
            return;
        };
        self.variables.undo_to(construct.log_mark);
        self.terminator = None;
        let merges = self.merges(&mut construct);
        if construct.edges > 0 && self.flatten_if(label, &merges) {
            return;
        }
        self.forget_from(construct.first_skipped);
        self.close(label, construct.edges, &merges);
    }

    fn close(&mut self, label: Value, edges: u32, merges: &[Merge]) {
        let marker = self.marker(Op::End { label, edges }, &[]);
        self.function.set_end(label, marker);
        for (variable, values) in merges {
            let merged = self.sole_value(values, label);
            let merged = merged.or_else(|| self.equal_phi(marker, values));
            let merged = merged.unwrap_or_else(|| self.push_phi(Op::Phi, *variable, values));
            self.write(*variable, merged);
        }
        if edges == 0 {
            self.unreachable();
        }
    }

    /// Drops a block whose only way out is its end.
    fn dissolve_block(&mut self, label: Value) -> bool {
        let edges = self.open.last().map_or(0, |open| open.edges);
        let last = self.terminator.map(|last| (last, self.function[last].op));
        match last {
            Some((exit, op)) if op == (Op::Exit { label, edge: 0 }) => {
                self.function.remove(exit);
                self.terminator = None;
            }
            _ if edges == 0 => {}
            _ => return false,
        }
        self.function.remove(label);
        self.open.pop();
        true
    }

    fn repeat(&mut self, label: Value) {
        if !self.is_reachable() {
            return;
        }
        let carried = self
            .open
            .last_mut()
            .map(|open| std::mem::take(&mut open.carried));
        for (position, variable) in (1..).zip(carried.unwrap_or_default()) {
            let next = self.read(variable);
            self.function.arguments_mut(Value(label.0 + position))[1] = next;
        }
        self.terminate_arm(Op::Repeat { label });
    }

    /// The variables that some edge has changed. Their values are those from before the construct.
    fn merges(&mut self, construct: &mut Construct) -> Vec<Merge> {
        let changes = &mut construct.changes;
        changes.sort_unstable_by_key(|change| change.variable);
        let groups = changes.chunk_by(|a, b| a.variable == b.variable);
        let merge = |group: &[Change]| {
            let variable = group[0].variable;
            let mut values = SmallVec::from_elem(self.read(variable), construct.edges as usize);
            for change in group {
                values[change.edge as usize] = change.value;
            }
            (variable, values)
        };
        groups.map(merge).collect()
    }

    /// The one value that a phi of `values` could have, if it dominates the end of `label`.
    fn sole_value(&self, values: &[Value], label: Value) -> Option<Value> {
        let is_defined = |value: &&Value| self.function[**value].op != Op::Undef;
        let Some(&first) = values.iter().find(is_defined) else {
            return values.first().copied();
        };
        let dominates = first < label || self.function[first].op.floats();
        let agrees = |value: &Value| *value == first || (dominates && !is_defined(&value));
        values.iter().all(agrees).then_some(first)
    }

    /// One of the last few phis after `end` that has these arguments.
    fn equal_phi(&self, end: Value, values: &[Value]) -> Option<Value> {
        const SEARCHED: usize = 16;
        let phis = (end.0 + 1..self.function.next_value().0).rev().map(Value);
        let mut recent = phis.take(SEARCHED);
        recent.find(|&phi| self.function.arguments(phi) == values)
    }

    fn push_phi(&mut self, op: Op, variable: Variable, values: &[Value]) -> Value {
        let ty = self.variable_type(variable);
        self.function
            .push(op, ty, Flags::empty(), self.note, values)
    }

    fn terminate_arm(&mut self, terminator: Op) {
        self.terminator = Some(self.marker(terminator, &[]));
    }

    fn marker(&mut self, op: Op, arguments: &[Value]) -> Value {
        let function = &mut self.function;
        let marker = function.push(op, Type::VOID, Flags::empty(), self.note, arguments);
        self.note_lanes_change(marker);
        marker
    }
}
