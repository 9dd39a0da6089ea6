//! Moves local arrays into variables: any whose indices are all constant, and small ones
//! whatever their indices, which then choose among the elements.

use std::ops::Range;

use super::Rebuild;
use super::tables::{self, Table};
use crate::build::{Builder, Variable};
use crate::ir::{Access, Alu, Effect, Element, Function, Op, Space, Value};

/// Past this, an array with a variable index stays in scratch memory.
const MOST_SELECTED_BYTES: u32 = 256;
/// How many parts of an index are looked at.
const MOST_TERMS: usize = 16;

#[derive(Default)]
pub struct Promoted {
    /// Per array: the variables of its elements.
    elements: Vec<Option<Range<u32>>>,
    tables: Vec<Option<Table>>,
}

/// The elements that an access may reach: `variables`, at index 0, 1, 2…
struct Reach {
    variables: std::iter::StepBy<Range<u32>>,
    is_constant: bool,
}

impl Promoted {
    fn reach(&self, function: &Function, op: Op, index: Value) -> Option<Reach> {
        let Element {
            array,
            stride,
            first,
        } = op.element()?;
        let elements = self.elements.get(usize::from(array))?.as_ref()?;
        let at = |index: u64| {
            let element = u64::from(first) + (index & u64::from(u32::MAX)) * u64::from(stride);
            (u64::from(elements.start) + element).min(u64::from(elements.end)) as u32
        };
        let constant = function.constant(index);
        let (low, high) = (at(constant.unwrap_or(0)), at(function.upper_bound(index)));
        Some(Reach {
            variables: (low..elements.end.min(high + 1)).step_by(usize::from(stride.max(1))),
            is_constant: constant.is_some(),
        })
    }

    /// The variables that the stores between two markers may write.
    pub fn written_between(&self, old: &Function, opening: Value, closing: Value) -> Vec<Variable> {
        let mut written = Vec::new();
        if self.elements.is_empty() {
            return written;
        }
        for value in (opening.0..closing.0).map(Value) {
            if let op @ Op::StoreLocal(_) = old[value].op
                && let Some(reach) = self.reach(old, op, old.argument(value, 0))
            {
                written.extend(reach.variables.map(Variable));
            }
        }
        written.sort_unstable();
        written.dedup();
        written
    }
}

impl Rebuild<'_> {
    /// A promoted array is left with a length of zero. Those with variable indices stay as they
    /// are unless this `is_last` chance for the indices to become constant.
    pub(super) fn promote_arrays(&mut self, is_last: bool) {
        self.promoted.tables = tables::find(self.old, &self.builder.function.info.arrays);
        let mut is_indexed = vec![false; self.builder.function.info.arrays.len()];
        for value in self.old.values().filter(|&value| self.live.is_live(value)) {
            if let Some(Element { array, .. }) = self.old[value].op.element() {
                let index = self.old.argument(value, 0);
                is_indexed[usize::from(array)] |= self.old.constant(index).is_none();
            }
        }
        for (number, is_indexed) in is_indexed.into_iter().enumerate() {
            let array = self.builder.function.info.arrays[number];
            let is_small =
                array.element.bytes().saturating_mul(array.length) <= MOST_SELECTED_BYTES;
            let is_table = self.promoted.tables[number].is_some();
            let is_promoted = !is_table && (!is_indexed || (is_last && is_small));
            if is_table || is_promoted {
                self.builder.function.info.arrays[number].length = 0;
            }
            let elements = is_promoted.then(|| {
                let first = self.builder.next_variable().0;
                for _ in 0..array.length {
                    self.builder.declare(array.element);
                }
                first..first + array.length
            });
            self.promoted.elements.push(elements);
        }
    }

    /// Builds a load or store of a promoted array. One out of bounds reaches nothing.
    pub(super) fn access_promoted(&mut self, value: Value) -> Option<Value> {
        let old = self.old;
        let element = old[value].op.element()?;
        if !self.exhausted.is_empty() && self.is_past_the_end(old.argument(value, 0)) {
            return Some(self.builder.undef(old[value].ty));
        }
        let (index, data) = (self.argument(value, 0), self.argument(value, 1));
        if let Some(table) = self.promoted.tables.get_mut(usize::from(element.array))? {
            let read = data
                .is_none()
                .then(|| table.read(self.builder, old[value].ty, element, index));
            return Some(read.unwrap_or_default());
        }
        let reach = self
            .promoted
            .reach(old, old[value].op, old.argument(value, 0))?;
        let b = &mut *self.builder;
        if data.is_none() && !reach.is_constant {
            let elements = reach.variables.clone().map(|it| b.read(Variable(it)));
            let elements: Vec<Value> = elements.collect();
            if let Some(loaded) = load_original(b, &elements, index) {
                return Some(loaded);
            }
        }
        let mut loaded = b.undef(old[value].ty);
        for (position, variable) in (0..).zip(reach.variables.map(Variable)) {
            let is_chosen = if reach.is_constant {
                b.boolean(true)
            } else {
                b.with_constant(Alu::IEq, index, position)
            };
            let element = b.read(variable);
            if data.is_none() {
                loaded = b.select(is_chosen, element, loaded);
            } else {
                let stored = b.select(is_chosen, data, element);
                b.write(variable, stored);
            }
        }
        Some(loaded)
    }

    /// Whether an old index has a term that has left its dimension.
    fn is_past_the_end(&self, index: Value) -> bool {
        let old = self.old;
        let mut terms = vec![index];
        for _ in 0..MOST_TERMS {
            let Some(term) = terms.pop() else { break };
            match old[term].op {
                Op::Subscript { .. } if self.exhausted.contains(&old.argument(term, 0)) => {
                    return true;
                }
                Op::Alu(Alu::IAdd | Alu::IMul | Alu::Shl) => terms.extend(old.arguments(term)),
                _ => {}
            }
        }
        false
    }
}

/// `elements[index]`, where they are copies of evenly spaced parts of a read-only buffer.
fn load_original(b: &mut Builder, elements: &[Value], index: Value) -> Option<Value> {
    let place = |element: Value| match b.function[element].op {
        Op::Load(access)
            if matches!(access.space, Space::Uniform | Space::Storage)
                && access.load_effect() == Effect::ReadsConstant =>
        {
            Some((access, b.function.arguments(element)))
        }
        _ => None,
    };
    let [first, second, _, ..] = *elements else {
        return None;
    };
    let (access, arguments) = place(first)?;
    let stride = place(second)?.0.offset.checked_sub(access.offset)?;
    for (position, &element) in (0u32..).zip(elements) {
        let offset = access.offset.checked_add(position.checked_mul(stride)?)?;
        if place(element)? != (Access { offset, ..access }, arguments) {
            return None;
        }
    }
    let [base, start] = *arguments else {
        return None;
    };
    let index = b.with_constant(Alu::UMin, index, elements.len() as u64 - 1);
    let distance = b.with_constant(Alu::IMul, index, stride.into());
    let offset = b.iadd(start, distance);
    let align = 1 << (stride | u32::from(access.align)).trailing_zeros();
    let load = Op::Load(Access { align, ..access });
    Some(b.emit(load, b.ty(first), &[base, offset]))
}
