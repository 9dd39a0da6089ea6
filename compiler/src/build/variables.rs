//! Mutable variables, kept as their current SSA value and a log that undoes an arm's writes.

use super::Builder;
use crate::ir::{Type, Value};

/// Variables declared one after another have consecutive numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variable(pub u32);

#[derive(Clone, Copy)]
struct State {
    /// [`Value::NONE`] until it is written.
    value: Value,
    /// The length of the log just after its last entry.
    logged: u32,
    /// The construct that it dies with.
    scope: Value,
    ty: Type,
}

struct Undo {
    variable: Variable,
    value: Value,
    logged: u32,
}

/// A variable's value on one edge to a label.
#[derive(Clone, Copy)]
pub struct Change {
    pub variable: Variable,
    pub edge: u32,
    pub value: Value,
}

#[derive(Default)]
pub struct Variables {
    states: Vec<State>,
    log: Vec<Undo>,
}

impl Variables {
    pub fn log_length(&self) -> u32 {
        self.log.len() as u32
    }

    /// Records the variables that were written since `mark` and outlive `label`.
    pub fn snapshot(&self, mark: u32, label: Value, edge: u32, changes: &mut Vec<Change>) {
        for undo in &self.log[mark as usize..] {
            let state = &self.states[undo.variable.0 as usize];
            // Only a variable's first entry since the mark counts, so each is recorded once.
            if undo.logged <= mark && state.scope < label {
                changes.push(Change {
                    variable: undo.variable,
                    edge,
                    value: state.value,
                });
            }
        }
    }

    pub fn undo_to(&mut self, mark: u32) {
        for undo in self.log.drain(mark as usize..).rev() {
            let state = &mut self.states[undo.variable.0 as usize];
            (state.value, state.logged) = (undo.value, undo.logged);
        }
    }
}

impl Builder {
    /// A variable that lasts to the end of the function, undefined until it is written.
    pub fn declare(&mut self, ty: Type) -> Variable {
        self.declare_within(ty, Value::NONE)
    }

    /// A variable that is never read after the end of `label`, so no phi is made for it there or
    /// further out.
    pub fn declare_within(&mut self, ty: Type, label: Value) -> Variable {
        let states = &mut self.variables.states;
        states.push(State {
            value: Value::NONE,
            logged: 0,
            scope: label,
            ty,
        });
        Variable(states.len() as u32 - 1)
    }

    /// A variable that dies with the innermost open construct.
    pub fn declare_here(&mut self, ty: Type) -> Variable {
        let label = self.open.last().map_or(Value::NONE, |open| open.label);
        self.declare_within(ty, label)
    }

    /// The variable that the next declaration will give.
    pub fn next_variable(&self) -> Variable {
        Variable(self.variables.states.len() as u32)
    }

    pub fn variable_type(&self, variable: Variable) -> Type {
        self.variables.states[variable.0 as usize].ty
    }

    #[inline]
    pub fn read(&mut self, variable: Variable) -> Value {
        let state = self.variables.states[variable.0 as usize];
        match state.value.present() {
            Some(value) => value,
            None => self.undef(state.ty),
        }
    }

    #[inline]
    pub fn write(&mut self, variable: Variable, value: Value) {
        let Variables { states, log } = &mut self.variables;
        let state = &mut states[variable.0 as usize];
        if self.terminator.is_some() || state.value == value {
            return;
        }
        if let Some(innermost) = self.open.last()
            && state.scope < innermost.label
            && state.logged <= innermost.log_mark
        {
            log.push(Undo {
                variable,
                value: state.value,
                logged: state.logged,
            });
            state.logged = log.len() as u32;
        }
        state.value = value;
    }
}
