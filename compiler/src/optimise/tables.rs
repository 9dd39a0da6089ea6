//! Finds local arrays that are only ever given constants, and reads them as tables instead.
//!
//! Reading an element before it is written gives any value, so where each element is only ever
//! given one constant, the order of loads and stores does not matter.

use crate::build::{Builder, choose};
use crate::ir::{Access, Alu, Coherence, Element, Function, LocalArray, Op, Space, Type, Value};

/// The elements of a constant array.
pub struct Table {
    elements: Vec<u64>,
    /// Where it is in the constant data, once it has been put there.
    offset: Option<u32>,
}

/// A table for each array that is one.
pub fn find(function: &Function, arrays: &[LocalArray]) -> Vec<Option<Table>> {
    let mut contents: Vec<Option<Vec<Option<u64>>>> = vec![Some(Vec::new()); arrays.len()];
    for value in function.values() {
        let Op::StoreLocal(Element {
            array,
            stride,
            first,
        }) = function[value].op
        else {
            continue;
        };
        let array = usize::from(array);
        let mut record = || {
            let index = function.constant(function.argument(value, 0))?;
            let bits = function.constant(function.argument(value, 1))?;
            let elements = contents[array].as_mut()?;
            elements.resize(arrays[array].length as usize, None);
            let element =
                elements.get_mut((u64::from(first) + index * u64::from(stride)) as usize)?;
            (*element.get_or_insert(bits) == bits).then_some(())
        };
        if record().is_none() {
            contents[array] = None;
        }
    }
    let table = |elements: Vec<Option<u64>>| Table {
        elements: elements
            .into_iter()
            .map(Option::unwrap_or_default)
            .collect(),
        offset: None,
    };
    contents
        .into_iter()
        .map(|elements| elements.map(table))
        .collect()
}

impl Table {
    /// Element `first + index * stride`. Past the end, it is some element.
    pub fn read(
        &mut self,
        b: &mut Builder,
        ty: Type,
        Element { first, stride, .. }: Element,
        index: Value,
    ) -> Value {
        let reachable = self
            .elements
            .iter()
            .skip(first as usize)
            .step_by(usize::from(stride.max(1)));
        if let Some(index) = b.constant_of(index) {
            return b.constant(ty, reachable.copied().nth(index as usize).unwrap_or(0));
        }
        let count = reachable
            .len()
            .min(b.function.upper_bound(index).saturating_add(1) as usize);
        // Booleans have no form in memory.
        if count <= 1 || ty == Type::BOOL {
            return choose(
                b,
                ty,
                index,
                &reachable.take(count).copied().collect::<Vec<_>>(),
            );
        }
        let bytes = ty.bytes();
        let info = &mut b.function.info;
        let start = *(self.offset).get_or_insert_with(|| info.add_table(&self.elements, bytes));
        let access = Access {
            space: Space::ConstantData,
            coherence: Coherence::READ_ONLY,
            align: bytes as u8,
            offset: start + first * bytes,
        };
        let index = b.with_constant(Alu::UMin, index, count as u64 - 1);
        let offset = b.with_constant(Alu::IMul, index, u64::from(stride) * u64::from(bytes));
        b.emit(Op::Load(access), ty, &[Value::NONE, offset])
    }
}
