//! A shader object can lack the stages that share its wave or its memory. Each of those gets a
//! stand-in, which reads all that it is given and writes all that is asked of it.

use spirv::{BuiltIn, ExecutionMode};

use super::modes::MAX_PATCH_VERTICES;
use super::varyings::is_varying;
use crate::abi::Stage;
use crate::build::Builder;
use crate::ir::vulkan::{Numeric, Slot};
use crate::ir::{Alu, Function, Info, Op, Type, Value, VulkanOp};

const DOMAINS: [ExecutionMode; 3] = [
    ExecutionMode::Triangles,
    ExecutionMode::Quads,
    ExecutionMode::Isolines,
];

/// `functions` are in pipeline order, and stay so.
pub fn add(functions: &mut Vec<Function>) {
    use Stage::{Geometry, TessellationControl, TessellationEvaluation, Vertex};
    let has = |stage| functions.iter().any(|each| each.info.stage == stage);
    let needed: &[Stage] = if has(TessellationControl) || has(TessellationEvaluation) {
        &[TessellationEvaluation, TessellationControl, Vertex]
    } else if has(Geometry) {
        &[Vertex]
    } else {
        return;
    };
    for &stage in needed {
        if let Err(at) = functions.binary_search_by_key(&stage, |each| each.info.stage) {
            let (earlier, later) = functions.split_at(at);
            functions.insert(at, stand_in(stage, earlier.last(), later.first()));
        }
    }
}

fn stand_in(stage: Stage, producer: Option<&Function>, consumer: Option<&Function>) -> Function {
    let info = Info {
        stage,
        is_stand_in: true,
        modes: match stage {
            Stage::TessellationControl => missing_modes(consumer),
            Stage::TessellationEvaluation => missing_modes(producer),
            _ => Vec::new(),
        },
        ..Info::default()
    };
    let mut b = Builder::new(info, 0);
    let load = |b: &mut Builder, slot, vertex| {
        let op = VulkanOp::LoadInput {
            slot,
            numeric: Numeric::Unsigned,
            interpolation: Default::default(),
        };
        b.emit(
            Op::Vulkan(op),
            Type::B32,
            &[vertex, Value::NONE, Value::NONE],
        )
    };
    let id = built_in(match stage {
        Stage::Vertex => BuiltIn::VertexIndex,
        Stage::TessellationControl => BuiltIn::InvocationId,
        _ => BuiltIn::TessCoord,
    });
    let id = load(&mut b, id, Value::NONE);

    // No two outputs are equal or constant, so linking leaves the real stages whole.
    let mut sum = id;
    for slot in slots(producer, true) {
        let vertex = is_arrayed(slot).then(|| b.word(0));
        let input = load(&mut b, slot, vertex.unwrap_or(Value::NONE));
        sum = b.iadd(sum, input);
    }
    let mut outputs = slots(consumer, false);
    if consumer.is_none() {
        outputs.push(built_in(BuiltIn::Position));
    }
    for (number, slot) in (1..).zip(outputs) {
        let arguments = [b.with_constant(Alu::IAdd, sum, number), id];
        let has_vertex = stage == Stage::TessellationControl && is_arrayed(slot);
        let numeric = Numeric::Unsigned;
        let op = Op::Vulkan(VulkanOp::StoreOutput { slot, numeric });
        b.emit(op, Type::VOID, &arguments[..1 + usize::from(has_vertex)]);
    }
    b.finish()
}

fn built_in(name: BuiltIn) -> Slot {
    Slot::BuiltIn { name, component: 0 }
}

fn is_arrayed(slot: Slot) -> bool {
    !slot.is_level() && !matches!(slot, Slot::Patch { .. })
}

/// The varyings that a stage writes, or reads.
fn slots(function: Option<&Function>, written: bool) -> Vec<Slot> {
    let mut slots = Vec::new();
    let Some(function) = function else {
        return slots;
    };
    for value in function.values() {
        let slot = match function[value].op {
            Op::Vulkan(VulkanOp::StoreOutput { slot, .. }) if written => slot,
            Op::Vulkan(VulkanOp::LoadInput { slot, .. }) if !written => slot,
            _ => continue,
        };
        if is_varying(slot, false) && !slots.contains(&slot) {
            slots.push(slot);
        }
    }
    slots
}

/// Either tessellation stage may leave these to the other.
fn missing_modes(other: Option<&Function>) -> Vec<(ExecutionMode, [u32; 3])> {
    let has = |mode| other.is_some_and(|other| other.info.mode(mode).is_some());
    let mut modes = Vec::new();
    if !DOMAINS.into_iter().any(has) {
        modes.push((ExecutionMode::Triangles, [0; 3]));
    }
    if !has(ExecutionMode::OutputVertices) {
        modes.push((ExecutionMode::OutputVertices, [MAX_PATCH_VERTICES, 0, 0]));
    }
    modes
}
