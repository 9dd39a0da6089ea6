//! Runs a function for one lane.

use crate::build::{Builder, fold};
use crate::ir::{Access, Coherence, Element, Function, Op, Space, Type, Value};

pub fn access(space: Space, coherence: Coherence, offset: u32) -> Access {
    Access {
        space,
        coherence,
        align: 4,
        offset,
    }
}

pub fn input(b: &mut Builder, ty: Type, number: u32) -> Value {
    let zero = b.word(0);
    b.emit(
        Op::Load(access(Space::PushConstant, Coherence::empty(), number)),
        ty,
        &[Value::NONE, zero],
    )
}

pub fn output(b: &mut Builder, value: Value) {
    let zero = b.word(0);
    b.emit(
        Op::Store(access(Space::Workgroup, Coherence::VOLATILE, 0)),
        Type::VOID,
        &[Value::NONE, zero, value],
    );
}

/// What the function outputs, in order.
pub fn interpret(function: &Function, inputs: &[u64]) -> Vec<u64> {
    let constant = |at| function.constant(Value(at));
    let mut values: Vec<Option<u64>> = (0..function.next_value().0).map(constant).collect();
    values[Value::NONE.index()] = Some(0);
    let arrays = function.info.arrays.iter();
    let mut arrays: Vec<_> = arrays.map(|array| vec![0; array.length as usize]).collect();
    let mut outputs = Vec::new();
    let mut at = Value::NONE.next();
    while at < function.next_value() {
        let instruction = &function[at];
        let argument = |position| values[function.argument(at, position).index()].expect("defined");
        // A marker whose phis take their argument of this number.
        let mut arrival = None;
        match instruction.op {
            Op::Alu(alu) => {
                let source = function[function.argument(at, 0)].ty;
                let controls = &function.info.float_controls;
                values[at.index()] = fold(
                    alu,
                    instruction.ty,
                    source,
                    [0, 1, 2].map(argument),
                    controls,
                );
            }
            Op::Load(access) if access.space == Space::ConstantData => {
                let bytes =
                    &function.info.constant_data[access.offset as usize + argument(1) as usize..];
                values[at.index()] = bytes
                    .first_chunk()
                    .map(|&word| u32::from_le_bytes(word).into());
            }
            Op::Load(access) => {
                values[at.index()] = Some(inputs[access.offset as usize] & instruction.ty.mask())
            }
            Op::Store(_) => outputs.push(argument(2)),
            Op::LoadLocal(Element { array, first, .. }) => {
                values[at.index()] =
                    Some(arrays[usize::from(array)][first as usize + argument(0) as usize]);
            }
            Op::StoreLocal(Element { array, first, .. }) => {
                arrays[usize::from(array)][first as usize + argument(0) as usize] = argument(1);
            }
            Op::If { otherwise, .. } if argument(0) == 0 => at = otherwise,
            Op::Loop { .. } => arrival = Some((at, 0)),
            Op::Repeat { label } => arrival = Some((label, 1)),
            Op::Exit { label, edge } => arrival = Some((function.end_of(label), edge as usize)),
            Op::If { .. } | Op::Block { .. } | Op::Phi | Op::LoopPhi => {}
            op => assert!(op.floats(), "{op:?} was reached"),
        }
        if let Some((marker, edge)) = arrival {
            let incoming = |phi| (phi, values[function.argument(phi, edge).index()]);
            for (phi, value) in function.phis(marker).map(incoming).collect::<Vec<_>>() {
                values[phi.index()] = value;
            }
            at = marker;
        }
        at = at.next();
    }
    outputs
}
