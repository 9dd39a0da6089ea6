//! Checks a function against the rules in [`super`]:
//!
//! - markers nest, name each other, and every arm ends in one terminator;
//! - exits name an enclosing label, and are numbered in order;
//! - phis follow their marker, with one argument of their own type per edge;
//! - arguments are defined earlier and, in a closed function, in an enclosing arm;
//! - arithmetic has arguments of the right widths.

use super::{Alu, Function, Op, Type, Value};
use crate::Error;

struct Open {
    label: Value,
    /// The marker that began the current arm.
    arm: Value,
}

struct Verifier<'a> {
    function: &'a Function,
    closed: bool,
    open: Vec<Open>,
    /// Per value: the marker of its arm.
    arm_of: Vec<Value>,
    /// Per label: the exits seen so far.
    edges: Vec<u32>,
    terminated: bool,
}

type Verdict = Result<(), &'static str>;

fn require(condition: bool, complaint: &'static str) -> Verdict {
    if condition { Ok(()) } else { Err(complaint) }
}

/// `closed` also asks that no value is used outside its arm.
pub fn verify(function: &Function, closed: bool) -> Result<(), Error> {
    let mut verifier = Verifier {
        function,
        closed,
        open: Vec::new(),
        arm_of: vec![Value::NONE; function.value_count()],
        edges: vec![0; function.value_count()],
        terminated: false,
    };
    for value in function.values() {
        verifier.instruction(value).map_err(|complaint| {
            let op = function[value].op;
            Error::internal(format!("invalid IR: {complaint}: {value:?} = {op:?}"))
        })?;
    }
    require(verifier.open.is_empty(), "invalid IR: no `End`").map_err(Error::internal)
}

impl Verifier<'_> {
    fn instruction(&mut self, value: Value) -> Verdict {
        let function = self.function;
        let op = function[value].op;
        if op.floats() {
            return Ok(());
        }
        let ends_arm = matches!(op, Op::Else { .. } | Op::End { .. });
        require(self.terminated == ends_arm, "misplaced terminator")?;
        self.terminated = matches!(op, Op::Exit { .. } | Op::Repeat { .. } | Op::Unreachable);
        self.arm_of[value.index()] = self.open.last().map_or(Value::NONE, |open| open.arm);
        match op {
            Op::Phi | Op::LoopPhi => return self.phi(value),
            Op::Alu(alu) => self.widths(value, alu)?,
            _ => {}
        }
        for &argument in function.arguments(value) {
            self.visible(argument, value)?;
        }
        self.structure(value)
    }

    fn structure(&mut self, value: Value) -> Verdict {
        let function = self.function;
        let innermost = self.open.last().map(|open| open.label);
        match function[value].op {
            Op::If { .. } | Op::Block { .. } | Op::Loop { .. } => self.open.push(Open {
                label: value,
                arm: value,
            }),
            Op::Else { label } => {
                let named =
                    matches!(function[label].op, Op::If { otherwise, .. } if otherwise == value);
                require(named && innermost == Some(label), "stray marker")?;
                self.open.pop();
                self.open.push(Open { label, arm: value });
            }
            Op::End { label, edges } => {
                require(innermost == Some(label), "stray marker")?;
                require(function.end_of(label) == value, "stray marker")?;
                require(self.edges[label.index()] == edges, "wrong edge count")?;
                self.open.pop();
            }
            Op::Exit { label, edge } => {
                let encloses = match function[label].op {
                    Op::If { .. } => innermost == Some(label),
                    _ => self.open.iter().any(|open| open.label == label),
                };
                require(encloses, "the label does not enclose the exit")?;
                require(self.edges[label.index()] == edge, "edges out of order")?;
                self.edges[label.index()] += 1;
                for phi in function.phis(function.end_of(label)) {
                    self.visible(function.argument(phi, edge as usize), value)?;
                }
            }
            Op::Repeat { label } => {
                require(innermost == Some(label), "repeat outside its loop's arm")?;
                for phi in function.phis(label) {
                    self.visible(function.argument(phi, 1), value)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn phi(&self, value: Value) -> Verdict {
        let function = self.function;
        let arguments = function.arguments(value);
        let before = value.previous();
        let expected = match (function[value].op, function[before].op) {
            (Op::Phi, Op::End { edges, .. }) => edges as usize,
            (Op::Phi, Op::Phi) => function.arguments(before).len(),
            (Op::LoopPhi, Op::Loop { .. } | Op::LoopPhi) => 2,
            _ => return Err("a phi away from its marker"),
        };
        require(arguments.len() == expected, "wrong number of arguments")?;
        if function[value].op == Op::LoopPhi {
            self.visible(arguments[0], value)?;
        }
        let same_type = |&argument: &Value| function[argument].ty == function[value].ty;
        require(arguments.iter().all(same_type), "mixed types")
    }

    fn visible(&self, argument: Value, user: Value) -> Verdict {
        let definition = &self.function[argument];
        if argument.is_none() || matches!(definition.op, Op::Constant | Op::Undef) {
            return Ok(());
        }
        require(argument < user, "use before definition")?;
        require(definition.ty != Type::VOID, "an argument has no value")?;
        let arm = self.arm_of[argument.index()];
        let in_scope = arm.is_none() || self.open.iter().any(|open| open.arm == arm);
        require(in_scope || !self.closed, "a value escapes its arm")
    }

    fn widths(&self, value: Value, alu: Alu) -> Verdict {
        use Alu::*;
        let function = self.function;
        let ty = function[value].ty;
        let [a, b, c] = [0, 1, 2].map(|at| function[function.argument(value, at)].ty);
        let valid = match alu {
            Select => a == Type::BOOL && b == ty && c == ty,
            Shl | UShr | SShr | FLdexp => a == ty && b == Type::B32,
            BitCount | FindLsb | UFindMsb | SFindMsb | FFrexpExponent => ty == Type::B32,
            ZeroExtend | SignExtend => a != Type::BOOL && a.bits < ty.bits,
            Truncate => ty != Type::BOOL && a.bits > ty.bits,
            High => a.bits == 2 * ty.bits,
            Pack => a == b && ty.bits == 2 * a.bits,
            UToF | SToF | FToU | FToS => a != Type::BOOL,
            FConvert | FConvertTowardZero | FConvertToNearest => a != ty,
            _ if alu.is_comparison() => ty == Type::BOOL && a == b,
            _ => {
                a == ty
                    && [b, c]
                        .iter()
                        .all(|&other| other == ty || other == Type::VOID)
            }
        };
        require(valid, "wrong widths")
    }
}
