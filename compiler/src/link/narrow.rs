//! 16-bit varyings whose other end is in another library, which may hold the driver's code.
//!
//! RADV keeps such a varying in the low half of its word. It is interpolated here from its three
//! vertices, so that the rasteriser need know nothing of its type.

use spirv::BuiltIn;

use crate::Result;
use crate::abi::Stage;
use crate::build::Builder;
use crate::ir::vulkan::{Interpolation, InterpolationMode, Numeric, Slot};
use crate::ir::{Alu, Function, Op, Type, Value, VulkanOp};
use crate::optimise::{Liveness, Rebuild};

/// Rewrites the 16-bit inputs of a fragment shader, or the outputs of the stage before it.
pub fn pass_as_bits(function: Function) -> Result<Function> {
    if !function
        .values()
        .any(|value| narrow_slot(&function, value).is_some())
    {
        return Ok(function);
    }
    let live = Liveness::of(&function);
    let mut builder = Builder::new(function.info.clone(), function.value_count());
    Rebuild::new(&function, &live, &mut builder)
        .run(&mut |r, value| Ok(narrow_slot(r.old, value).map(|slot| rewrite(r, value, slot))))?;
    Ok(builder.finish())
}

fn narrow_slot(function: &Function, value: Value) -> Option<Slot> {
    let is_fragment = function.info.stage == Stage::Fragment;
    let (slot, data) = match function[value].op {
        Op::Vulkan(VulkanOp::LoadInput { slot, .. }) if is_fragment => (slot, value),
        Op::Vulkan(VulkanOp::StoreOutput { slot, .. }) if !is_fragment => {
            (slot, function.argument(value, 0))
        }
        _ => return None,
    };
    (function[data].ty == Type::B16
        && matches!(slot, Slot::Location { .. } | Slot::Primitive { .. }))
    .then_some(slot)
}

fn rewrite(r: &mut Rebuild, value: Value, slot: Slot) -> Value {
    let [first, x, y] = [0, 1, 2].map(|position| r.argument(value, position));
    let (b, numeric) = (&mut *r.builder, Numeric::Unsigned);
    let Op::Vulkan(VulkanOp::LoadInput { interpolation, .. }) = r.old[value].op else {
        let arguments = [b.resize(Type::B32, first, false), x];
        return b.emit(
            Op::Vulkan(VulkanOp::StoreOutput { slot, numeric }),
            Type::VOID,
            &arguments,
        );
    };
    let load = |b: &mut Builder, slot, interpolation, arguments: [Value; 3]| {
        b.emit(
            Op::Vulkan(VulkanOp::LoadInput {
                slot,
                numeric,
                interpolation,
            }),
            Type::B32,
            &arguments,
        )
    };
    let name = match interpolation.mode {
        InterpolationMode::Perspective => BuiltIn::BaryCoordKHR,
        InterpolationMode::Linear => BuiltIn::BaryCoordNoPerspKHR,
        InterpolationMode::Flat | InterpolationMode::PerVertex => {
            let word = load(b, slot, interpolation, [first, x, y]);
            return b.resize(Type::B16, word, false);
        }
    };
    let per_vertex = Interpolation {
        mode: InterpolationMode::PerVertex,
        ..Interpolation::default()
    };
    let zero = b.word(0);
    let sum = (0..3).fold(zero, |sum, component| {
        let vertex = b.word(component.into());
        let word = load(b, slot, per_vertex, [vertex, Value::NONE, Value::NONE]);
        let half = b.resize(Type::B16, word, false);
        let single = b.convert(Alu::FConvert, Type::B32, half);
        let weight = load(
            b,
            Slot::BuiltIn { name, component },
            interpolation,
            [Value::NONE, x, y],
        );
        // A point or a line has no weight for the vertices that it lacks, whatever is read there.
        b.ternary(Alu::FFmaLegacy, single, weight, sum)
    });
    b.convert(Alu::FConvert, Type::B16, sum)
}
