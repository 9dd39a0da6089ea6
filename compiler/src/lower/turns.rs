//! An instruction takes one descriptor for the whole wave. Where an array index differs between
//! lanes, they take turns in a loop. Reads in a row, like the taps of a filter, share one loop.

use smallvec::SmallVec;

use super::Lowering;
use super::descriptors::Resource;
use super::uniformity::is_uniform;
use crate::Result;
use crate::build::Builder;
use crate::ir::vulkan::{ImageAction, ImageArgument};
use crate::ir::{Effect, Flags, Function, Op, SubgroupOp, Type, Value, VulkanOp};
use crate::optimise::Rebuild;

/// Arithmetic between two reads is repeated on every turn, so there may be only this much.
const LONGEST_GAP: u32 = 24;

type Indices = SmallVec<[Value; 2]>;

/// An open loop that several reads share.
pub struct Turn {
    label: Value,
    last_read: Value,
    /// Old indices, each with its value on this turn.
    indices: SmallVec<[(Value, Value); 2]>,
}

impl Turn {
    pub fn index(&self, old: Value) -> Option<Value> {
        let mut indices = self.indices.iter();
        indices.find_map(|&(each, now)| (each == old).then_some(now))
    }
}

pub fn read_first(b: &mut Builder, value: Value) -> Value {
    b.emit(Op::Subgroup(SubgroupOp::ReadFirst), b.ty(value), &[value])
}

/// Lets in the lanes that have the first lane's indices, and makes those uniform.
fn begin<'i>(b: &mut Builder, indices: impl Iterator<Item = &'i mut Value>) -> Value {
    let label = b.begin_loop(&[], Some(false));
    let mut is_turn = b.boolean(true);
    for index in indices {
        let first = read_first(b, *index);
        let same = b.ieq(first, *index);
        is_turn = b.and(is_turn, same);
        *index = first;
    }
    b.begin_if(is_turn);
    label
}

fn end(b: &mut Builder, label: Value) {
    b.exit(label);
    b.end();
    b.end();
}

/// Runs `access` once for each combination of array indices among the active lanes.
pub fn for_each_descriptor<'a, const N: usize>(
    b: &mut Builder,
    mut resources: [Resource<'a>; N],
    ty: Type,
    access: impl FnOnce(&mut Builder, [Resource<'a>; N]) -> Result<Value>,
) -> Result<Value> {
    if !resources.iter().any(|resource| resource.varies) {
        return access(b, resources);
    }
    let result = (ty != Type::VOID).then(|| b.declare_here(ty));
    let varying = resources.iter_mut().filter(|resource| resource.varies);
    let label = begin(b, varying.map(|resource| &mut resource.index));
    let value = access(b, resources)?;
    if let Some(result) = result {
        b.write(result, value);
    }
    end(b, label);
    Ok(result.map_or(Value::NONE, |result| b.read(result)))
}

/// The indices that differ between lanes, if this is a read that may share a loop. One that takes
/// derivatives may not, as its coordinates must be made in the whole quad.
#[inline]
fn varying_indices(function: &Function, read: Value) -> Indices {
    use ImageAction::{Gather, Load, SampleExplicit};
    let argument = |name| function.argument(read, name as usize);
    let handles = match function[read].op {
        Op::Load(access) if access.load_effect() != Effect::Unique => {
            [function.argument(read, 0), Value::NONE]
        }
        op @ Op::Vulkan(VulkanOp::Image(image))
            if matches!(image.action, SampleExplicit | Load | Gather { .. })
                && op.effect() != Effect::Unique
                && argument(ImageArgument::Bias).is_none() =>
        {
            [ImageArgument::Image, ImageArgument::Sampler].map(argument)
        }
        _ => return Indices::new(),
    };
    let marked = handles.into_iter().filter(|&handle| {
        matches!(function[handle].op, Op::Vulkan(VulkanOp::Resource { .. }))
            && function[handle].flags.contains(Flags::NON_UNIFORM)
    });
    let indices = marked.map(|handle| function.argument(handle, 0));
    let mut indices = Indices::from_iter(indices.filter(|&index| !is_uniform(function, index)));
    indices.dedup();
    indices
}

impl Lowering<'_> {
    /// Opens a loop ahead of the first of several reads with the same varying indices.
    #[inline]
    pub(super) fn begin_shared_turn(&mut self, r: &mut Rebuild, read: Value) {
        let old = varying_indices(r.old, read);
        if old.is_empty() || self.turn.is_some() || self.memory.follows_another(read) {
            return;
        }
        let Some(last_read) = self.last_read_with(&old, r, read) else {
            return;
        };
        let mut new = Indices::from_iter(old.iter().map(|&index| r.copy_of(index)));
        self.turn = Some(Turn {
            label: begin(r.builder, new.iter_mut()),
            last_read,
            indices: old.into_iter().zip(new).collect(),
        });
    }

    /// What was made within the loop may be used after it, as its only exit comes last.
    #[inline]
    pub(super) fn end_shared_turn(&mut self, b: &mut Builder, read: Value) {
        if let Some(turn) = self.turn.take_if(|turn| turn.last_read == read) {
            end(b, turn.label);
        }
    }

    fn last_read_with(&self, indices: &[Value], r: &Rebuild, first: Value) -> Option<Value> {
        let (mut last, mut gap) = (None, 0);
        let later = (first.0 + 1..r.old.next_value().0).map(Value);
        for value in later {
            let op = r.old[value].op;
            let is_free = op.floats() || !r.live.is_live(value);
            match op {
                _ if op.effect() == Effect::Control => break,
                _ if is_free => {}
                Op::Tuple | Op::Extract(_) | Op::Vulkan(VulkanOp::Resource { .. }) => {}
                Op::Alu(_) if gap < LONGEST_GAP => gap += 1,
                _ => {
                    let own = varying_indices(r.old, value);
                    if own.is_empty() || own.iter().any(|index| !indices.contains(index)) {
                        break;
                    }
                    if !self.memory.follows_another(value) {
                        (last, gap) = (Some(value), 0);
                    }
                }
            }
        }
        last
    }
}
