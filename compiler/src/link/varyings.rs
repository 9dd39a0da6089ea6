//! Joins a stage's outputs to the next one's inputs. Unread varyings go, constant ones move into
//! the reader, equal ones become one, and the rest are packed into as few locations as can be.

use rustc_hash::FxHashMap;
use spirv::BuiltIn;

use super::{Linked, move_outputs, retain_outputs};
use crate::abi::{MAX_VARYING_LOCATIONS, Shading, Stage};
use crate::ir::vulkan::{InterpolationMode, Slot};
use crate::ir::{Function, Op, Value, VulkanOp};
use crate::{ErrorKind, Result};

/// What a producer stores to one slot.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stored {
    Always(Value),
    /// It differs between the vertices that one invocation writes.
    Varies(Slot),
}

pub fn drop_all(producer: &mut Function) {
    retain_outputs(producer, |slot| matches!(slot, Slot::BuiltIn { .. }));
}

pub fn shading_of(slot: Slot, mode: InterpolationMode) -> Shading {
    match mode {
        _ if matches!(slot, Slot::Primitive { .. }) => Shading::PerPrimitive,
        InterpolationMode::Flat => Shading::Flat,
        InterpolationMode::PerVertex => Shading::PerVertex,
        InterpolationMode::Perspective | InterpolationMode::Linear => Shading::Interpolated,
    }
}

pub fn connect(producer: &mut Function, consumer: &mut Linked) -> Result<()> {
    let Linked { function, live } = consumer;
    let rasterised = function.info.stage == Stage::Fragment;
    let is_varying = |slot| is_varying(slot, rasterised);
    let stored = stored_values(producer);

    // Each load, with the slot that stands for all of equal content.
    let mut loads = Vec::new();
    let mut representatives = FxHashMap::default();
    for load in function.values().filter(|&value| live.is_live(value)) {
        let Op::Vulkan(VulkanOp::LoadInput {
            slot,
            interpolation,
            ..
        }) = function[load].op
        else {
            continue;
        };
        let is_viewport =
            matches!(slot, Slot::BuiltIn { name, .. } if name == BuiltIn::ViewportIndex);
        if (is_varying(slot) || is_viewport) && !stored.contains_key(&slot) {
            function.replace_with_constant(load, 0);
        }
        let Some(&content) = stored.get(&slot).filter(|_| is_varying(slot)) else {
            continue;
        };
        if let Stored::Always(value) = content
            && let Some(bits) = producer.constant(value)
        {
            function.replace_with_constant(load, bits);
            continue;
        }
        let shading = if rasterised {
            shading_of(slot, interpolation.mode)
        } else {
            Shading::Flat
        };
        let representative = *representatives.entry((content, shading)).or_insert(slot);
        loads.push((load, representative, shading));
    }

    let mut order: Vec<_> = loads.iter().map(|load| (load.2, load.1)).collect();
    order.sort_by_key(|&(shading, slot)| match slot {
        Slot::Location {
            location,
            component,
        }
        | Slot::Patch {
            location,
            component,
        }
        | Slot::Primitive {
            location,
            component,
        } => (shading, location, component),
        _ => (shading, 0, 0),
    });
    // What only the producer itself reads comes last.
    let reloaded = producer
        .values()
        .filter_map(|value| match producer[value].op {
            Op::Vulkan(VulkanOp::LoadOutput { slot, .. }) if is_varying(slot) => Some(slot),
            _ => None,
        });
    order.extend(reloaded.map(|slot| (shading_of(slot, InterpolationMode::Flat), slot)));
    let packed = pack(&order)?;
    for (load, representative, _) in loads {
        if let Op::Vulkan(VulkanOp::LoadInput { slot, .. }) = &mut function[load].op {
            *slot = packed[&representative];
        }
    }
    move_outputs(producer, |slot| {
        let stays = slot.is_level() || rasterised && !is_varying(slot);
        packed.get(&slot).copied().or(stays.then_some(slot))
    });
    Ok(())
}

/// Before the rasteriser, the built-ins of a vertex are passed on like any other data.
pub fn is_varying(slot: Slot, rasterised: bool) -> bool {
    use BuiltIn::{ClipDistance, CullDistance, PointSize, Position};
    match slot {
        Slot::BuiltIn { name, .. } => {
            !rasterised && matches!(name, Position | PointSize | ClipDistance | CullDistance)
        }
        _ => true,
    }
}

fn stored_values(producer: &Function) -> FxHashMap<Slot, Stored> {
    let emits_many = matches!(
        producer.info.stage,
        Stage::Geometry | Stage::TessellationControl | Stage::Mesh
    );
    let mut stored = FxHashMap::default();
    for store in producer.values() {
        let Op::Vulkan(VulkanOp::StoreOutput { slot, .. }) = producer[store].op else {
            continue;
        };
        let value = producer.argument(store, 0);
        let content = match producer[value].op {
            Op::Undef => continue,
            Op::Constant => Stored::Always(value),
            _ if emits_many => Stored::Varies(slot),
            _ => Stored::Always(value),
        };
        let entry = stored.entry(slot).or_insert(content);
        if *entry != content {
            *entry = Stored::Varies(slot);
        }
    }
    stored
}

/// Gives each slot a new place. A location holds components of one kind of shading.
fn pack(order: &[(Shading, Slot)]) -> Result<FxHashMap<Slot, Slot>> {
    let mut packed = FxHashMap::default();
    let (mut next, mut next_of_patch) = (0usize, 0usize);
    let take = |next: &mut usize| {
        *next += 1;
        (((*next - 1) / 4) as u8, ((*next - 1) % 4) as u8)
    };
    for group in order.chunk_by(|a, b| a.0 == b.0) {
        next = next.next_multiple_of(4);
        for &(_, slot) in group {
            packed.entry(slot).or_insert_with(|| match slot {
                Slot::Patch { .. } => {
                    let (location, component) = take(&mut next_of_patch);
                    Slot::Patch {
                        location,
                        component,
                    }
                }
                Slot::Primitive { .. } => {
                    let (location, component) = take(&mut next);
                    Slot::Primitive {
                        location,
                        component,
                    }
                }
                _ => {
                    let (location, component) = take(&mut next);
                    Slot::Location {
                        location,
                        component,
                    }
                }
            });
        }
    }
    if next.max(next_of_patch) > 4 * MAX_VARYING_LOCATIONS {
        let (what, most) = ("varying locations", MAX_VARYING_LOCATIONS);
        return Err(ErrorKind::OverLimit { what, most }.into());
    }
    Ok(packed)
}
