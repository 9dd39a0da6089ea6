//! Operations, and what passes may assume about each.

use super::vulkan::ImageAction;
use super::{Access, Alu, AtomicOp, Barrier, Element, HardwareOp, SubgroupOp, Value, VulkanOp};

/// What an instruction does. Arguments are shown in parentheses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Nop,
    /// Its bits are in [`super::Instruction::constant`].
    Constant,
    Undef,
    Alu(Alu),
    /// `(components…)`.
    Tuple,
    /// `(tuple)`.
    Extract(u8),

    /// `(condition)`. `otherwise` and `end` are this construct's `Else` and `End`.
    If {
        otherwise: Value,
        end: Value,
    },
    Else {
        label: Value,
    },
    Block {
        end: Value,
    },
    /// `unroll` is the program's hint, if it gave one.
    Loop {
        end: Value,
        unroll: Option<bool>,
    },
    End {
        label: Value,
        edges: u32,
    },
    Exit {
        label: Value,
        edge: u32,
    },
    Repeat {
        label: Value,
    },
    /// No lane gets here.
    Unreachable,
    /// `(one value per edge)`, directly after `End`.
    Phi,
    /// `(initial, next)`, directly after `Loop`. `next` is the value at `Repeat`.
    LoopPhi,

    /// `(base, offset)`: see [`super::Space`].
    Load(Access),
    /// `(base, offset, data)`.
    Store(Access),
    /// `(base, offset, data)`, then `(expected)` for a compare-exchange. Gives the old contents.
    Atomic(Access, AtomicOp),
    /// `(index)`.
    LoadLocal(Element),
    /// `(index, data)`.
    StoreLocal(Element),
    /// `(counter)`: that value, as it indexes a short dimension of a local array. It tells the
    /// optimiser how far the loop can go, and no copy of the function keeps it.
    Subscript {
        length: u8,
    },
    Barrier(Barrier),

    Subgroup(SubgroupOp),
    /// `(condition)`: those lanes go on as helpers.
    Demote,
    /// `(condition)`: those lanes stop.
    Terminate,
    /// Whether this lane is a helper now.
    IsHelper,
    /// A 64-bit time: the device's if `device`, else the wave's.
    Clock {
        device: bool,
    },

    Vulkan(VulkanOp),
    Hardware(HardwareOp),
}

/// How freely an instruction may be merged, moved and dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Depends on its arguments alone, and is safe to run where the program would not.
    Pure,
    /// Depends on its arguments alone, but is costly or may fault where the program would not.
    ReadsConstant,
    /// Depends on which lanes are active.
    ReadsLanes,
    /// Depends on memory that stores and barriers may change.
    ReadsMemory,
    /// Is never merged or moved, but is dropped if unused.
    Unique,
    /// Changes memory, outputs or the set of live lanes.
    Writes,
    /// A marker, terminator or phi.
    Control,
}

impl Op {
    #[inline]
    pub fn effect(&self) -> Effect {
        match self {
            Op::Nop | Op::Constant | Op::Undef => Effect::Pure,
            Op::Alu(_) | Op::Tuple | Op::Extract(_) | Op::Subscript { .. } => Effect::Pure,
            Op::If { .. } | Op::Else { .. } | Op::Block { .. } | Op::Loop { .. } => Effect::Control,
            Op::End { .. } | Op::Exit { .. } | Op::Repeat { .. } => Effect::Control,
            Op::Unreachable | Op::Phi | Op::LoopPhi => Effect::Control,
            Op::Load(access) => access.load_effect(),
            Op::LoadLocal(_) => Effect::ReadsMemory,
            Op::Store(_) | Op::Atomic(..) | Op::StoreLocal(_) => Effect::Writes,
            Op::Barrier(_) | Op::Demote | Op::Terminate => Effect::Writes,
            Op::Subgroup(_) | Op::IsHelper => Effect::ReadsLanes,
            Op::Clock { .. } => Effect::Unique,
            Op::Vulkan(op) => op.effect(),
            Op::Hardware(op) => op.effect(),
        }
    }

    /// Whether it is a derivative, or an image operation that makes its own.
    #[inline]
    pub fn takes_derivatives(&self) -> bool {
        match self {
            Op::Vulkan(VulkanOp::Image(image)) => matches!(
                image.action,
                ImageAction::SampleImplicit | ImageAction::QueryLod
            ),
            Op::Hardware(HardwareOp::Image(image)) => image.needs_derivatives(),
            op => matches!(op, Op::Subgroup(SubgroupOp::Derivative { .. })),
        }
    }

    /// What a load or store of a local array reaches.
    #[inline]
    pub fn element(&self) -> Option<Element> {
        match *self {
            Op::LoadLocal(element) | Op::StoreLocal(element) => Some(element),
            _ => None,
        }
    }

    /// Whether it belongs to no arm, and may be used anywhere.
    #[inline]
    pub fn floats(&self) -> bool {
        matches!(self, Op::Constant | Op::Undef | Op::Nop)
    }
}

bitflags::bitflags! {
    /// Float rules never look at how a value is used, so equal expressions give equal bits in
    /// every shader: all maths is invariant, with no flag to ask for it.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u8 {
        /// No fusing, reassociation or other change to the rounding.
        const EXACT = 1 << 0;
        const KEEP_SIGNED_ZERO = 1 << 1;
        /// Infinities and NaNs must behave as IEEE 754 says.
        const KEEP_NAN = 1 << 2;
        /// An `IAdd` that is known not to wrap as an unsigned sum.
        const NO_WRAP = 1 << 3;
        const SATURATE = 1 << 4;
        /// A resource whose array index may differ between lanes.
        const NON_UNIFORM = 1 << 5;
        /// An `FFma` that its next copy takes apart.
        const UNFUSE = 1 << 6;
        /// An `FFma` that must round once. Others may round twice, on chips where that is faster.
        const FUSED = 1 << 7;
    }
}
