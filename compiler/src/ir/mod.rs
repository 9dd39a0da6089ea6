//! The intermediate representation: scalar SSA in a tree of control flow.
//!
//! A [`Function`] is one flat list of instructions in execution order, and a [`Value`] is an
//! index into it. Values have a width but no numeric type: the operation gives the meaning.
//! Tuples exist only as the operands and results of memory, image and descriptor operations.
//!
//! # Control flow
//!
//! Markers in the list bracket three kinds of construct. A construct's *label* is the value of
//! its opening marker, and lanes that parted inside it meet again at its `End`.
//!
//! ```text
//! If(c) arm Else arm End Phi*      Block arm End Phi*      Loop LoopPhi* arm End Phi*
//! ```
//!
//! Every arm ends in exactly one terminator: `Exit`, `Unreachable` or, for a loop, `Repeat`.
//! `Exit` goes to the `End` of any enclosing block or loop, or of the `If` whose arm it ends.
//! It is numbered among its label's edges, and the label's `Phi`s have one argument per edge.
//! A loop has at most one back edge, its `Repeat`: "continue" leaves a block around the body.
//! Where a construct has no edges, `Unreachable` follows its `End`. The function itself ends by
//! running off the list.
//!
//! # Visibility
//!
//! While a function is being optimised, a value may be used wherever its definition dominates,
//! not counting edges that only killed lanes take: those lanes see an undefined value.
//! [`crate::optimise::close`] then makes every value leave its arm through a `Phi`, which is the
//! form that instruction selection reads. Constants and `Undef` belong to no arm.
//!
//! # Levels
//!
//! Translation yields Vulkan-level operations ([`vulkan`]). Lowering replaces them with
//! hardware-level ones ([`hardware`]). All others are common to both levels.

mod alu;
mod bits;
mod function;
pub mod hardware;
mod info;
mod memory;
mod op;
mod print;
mod subgroup;
mod value;
mod verify;
pub mod vulkan;

pub use alu::Alu;
pub use bits::Known;
pub use function::{Function, Instruction};
pub use hardware::HardwareOp;
pub use info::{Binding, Captured, FloatControls, FloatMode, Info, LocalArray, Note, NoteText};
pub use memory::{Access, AtomicOp, Barrier, Coherence, Element, Scope, Space, StorageClasses};
pub use op::{Effect, Flags, Op};
pub use subgroup::{Axis, Scan, SubgroupOp};
pub use value::{Type, Value};
pub use verify::verify;
pub use vulkan::VulkanOp;
