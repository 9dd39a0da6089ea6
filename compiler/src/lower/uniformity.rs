//! A quick look for values that are surely the same in every lane. Selection has the full
//! analysis, but lowering must choose some forms before that.

use spirv::BuiltIn;

use crate::ir::SubgroupOp::{Ballot, ReadFirst, ReadLane, Reduce};
use crate::ir::vulkan::Slot;
use crate::ir::{Effect, Flags, Function, Op, Scan, Value, VulkanOp};

/// How many instructions one question may visit.
const BUDGET: u32 = 32;

/// `false` only means that it is not evident.
pub fn is_uniform(function: &Function, value: Value) -> bool {
    visit(function, value, false, &mut { BUDGET })
}

/// A guess, for choices that are right either way. It trusts loops and subgroup operations, though
/// their values may differ between lanes that leave a loop at different times.
pub fn seems_uniform(function: &Function, value: Value) -> bool {
    visit(function, value, true, &mut { BUDGET })
}

fn visit(function: &Function, value: Value, guesses: bool, budget: &mut u32) -> bool {
    let instruction = &function[value];
    let follows_arguments = match instruction.op {
        Op::Constant | Op::Undef | Op::Nop => return true,
        Op::Alu(_) | Op::Extract(_) | Op::Tuple => true,
        Op::Subgroup(
            ReadFirst
            | ReadLane
            | Ballot
            | Reduce {
                scan: Scan::Total, ..
            },
        ) => return guesses,
        Op::LoopPhi if guesses && *budget > 0 => {
            *budget -= 1;
            return visit(function, function.argument(value, 0), guesses, budget);
        }
        Op::Load(access) => access.load_effect() == Effect::ReadsConstant,
        Op::Vulkan(VulkanOp::Resource { .. })
            if !instruction.flags.contains(Flags::NON_UNIFORM) =>
        {
            return true;
        }
        Op::Vulkan(VulkanOp::Resource { .. } | VulkanOp::BufferSize) => true,
        Op::Vulkan(VulkanOp::LoadInput {
            slot: Slot::BuiltIn { name, .. },
            ..
        }) => {
            use BuiltIn::{BaseInstance, BaseVertex, DrawIndex, NumWorkgroups, WorkgroupId};
            matches!(
                name,
                WorkgroupId | NumWorkgroups | DrawIndex | BaseInstance | BaseVertex
            )
        }
        _ => false,
    };
    if !follows_arguments || *budget == 0 {
        return false;
    }
    *budget -= 1;
    let mut arguments = function.arguments(value).iter();
    arguments.all(|&argument| visit(function, argument, guesses, budget))
}
