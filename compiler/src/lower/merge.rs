//! Plans which neighbouring loads and stores become one wide access.
//!
//! A merged load happens where its first member was, and a merged store where its last was.
//! Members share a stretch of straight-line code, with no access between them that might alias.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::address::{Address, Local, Site};
use super::sharing::arm_end;
use super::uniformity::is_uniform;
use crate::abi::{BufferRobustness, Robustness};
use crate::ir::{Coherence, Effect, Function, Op, Space, Type, Value, VulkanOp};
use crate::link::Linked;

/// In instructions. What is loaded early holds SGPRs until then.
const ABSORBING_REACH: u32 = 400;
const VECTOR_DWORDS: u32 = 4;
/// The sizes of scalar loads, and how many of the dwords must be wanted to choose each.
const SCALAR_SIZES: [(u32, u32); 3] = [(16, 11), (8, 5), (4, 1)];

/// Whole dwords that are accessed at once.
#[derive(Clone)]
pub struct Group {
    pub address: Address,
    pub dwords: u8,
    /// Into [`Plan::members`].
    members: Range<u32>,
    /// Where the access happens.
    pub leader: Value,
    /// Of a scalar load from a buffer: up to where its leader dominates.
    reach: Option<Value>,
}

#[derive(Clone, Copy)]
pub struct Member {
    /// Equal for accesses that differ only in their constant.
    class: u32,
    pub address: Address,
    pub bytes: u32,
    pub value: Value,
    pub data: Value,
    /// The construct that it is in.
    label: Value,
}

#[derive(Default)]
pub struct Plan {
    pub groups: Vec<Group>,
    members: Vec<Member>,
    /// Per old value: one more than the index of its group, or 0.
    group_of: Vec<u32>,
}

impl Plan {
    pub fn group_of(&self, value: Value) -> Option<usize> {
        (*self.group_of.get(value.index())? as usize).checked_sub(1)
    }

    /// In the order of their addresses.
    pub fn members(&self, group: &Group) -> &[Member] {
        &self.members[group.members.start as usize..group.members.end as usize]
    }
}

/// The accesses of one class are those with equal keys.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    space: Space,
    coherence: Coherence,
    base: Value,
    local: Option<Local>,
    variable: Value,
    /// What opened the stretch of code that they must share.
    since: Value,
    is_store: bool,
    /// Set where accesses may only merge within one aligned block.
    block: u32,
}

/// What was last done to memory that may alias: LDS, scratch, or all the rest.
#[derive(Clone, Copy, Default)]
struct History {
    written: Value,
    /// The run of stores that is still open.
    stores: Option<Key>,
}

/// `inline_push_mask` names the push constants that need no load.
pub fn plan(linked: &Linked, robustness: Robustness, inline_push_mask: u64) -> Plan {
    let function = &linked.function;
    let mut classes = FxHashMap::<Key, u32>::default();
    let mut members = Vec::<Member>::new();
    let mut stretch = Value::NONE;
    let mut labels = Vec::new();
    let mut histories = [History::default(); 3];
    for value in function.values() {
        let is_store = match function[value].op {
            Op::Alu(_) | Op::Constant | Op::Extract(_) | Op::Nop => continue,
            Op::Load(_) | Op::LoadLocal(_) if linked.live.is_live(value) => false,
            Op::Store(_) | Op::StoreLocal(_) if linked.live.is_live(value) => true,
            Op::Load(_) | Op::Vulkan(VulkanOp::StoreOutput { .. }) => continue,
            op => {
                match op {
                    Op::If { .. } | Op::Block { .. } | Op::Loop { .. } => labels.push(value),
                    Op::End { .. } => drop(labels.pop()),
                    _ => {}
                }
                match op.effect() {
                    Effect::Pure | Effect::ReadsConstant | Effect::ReadsLanes => continue,
                    Effect::Control => stretch = value,
                    _ => {}
                }
                histories = [History {
                    written: value,
                    stores: None,
                }; 3];
                continue;
            }
        };
        let Some(Site {
            access,
            address,
            data,
        }) = Site::of(function, value)
        else {
            continue;
        };
        let ty = function[data.present().unwrap_or(value)].ty;
        let bytes = ty.bytes();
        let history = match access.space {
            Space::Workgroup => &mut histories[0],
            Space::Scratch => &mut histories[1],
            _ => &mut histories[2],
        };
        let mut key = Key {
            space: access.space,
            coherence: access.coherence - Coherence::ALWAYS_VALID,
            base: address.base,
            local: address.local,
            variable: address.variable,
            since: stretch,
            is_store,
            block: 0,
        };
        // An access that wraps back into range must not share its fate with one that does not.
        if address.may_wrap && is_strictly_robust(access.space, robustness) {
            key.block = (address.constant / address.align).wrapping_add(1);
        }
        if is_store {
            let is_same_run = |open: Key| {
                Key {
                    since: stretch,
                    ..open
                } == key
            };
            let open = history.stores.filter(|&open| is_same_run(open));
            let open = open.filter(|open| !overlaps(&members, classes.get(open), address, bytes));
            key.since = open.map_or(value, |open| open.since);
            *history = History {
                written: value,
                stores: Some(key),
            };
        } else if access.load_effect() != Effect::ReadsConstant {
            key.since = history.written;
            history.stores = None;
        }
        let is_inline = access.space == Space::PushConstant
            && address.variable.is_none()
            && inline_push_mask
                .checked_shr(address.constant / 4)
                .unwrap_or(0)
                & 1
                != 0;
        let is_plain = !access.coherence.contains(Coherence::VOLATILE);
        let is_aligned = address.align >= 4 && address.constant.is_multiple_of(bytes.clamp(1, 4));
        if is_plain && is_aligned && !is_inline && ty.count == 1 && ty != Type::BOOL {
            let next = classes.len() as u32;
            members.push(Member {
                class: *classes.entry(key).or_insert(next),
                address,
                bytes,
                value,
                data,
                label: labels.last().copied().unwrap_or_default(),
            });
        } else if is_store {
            history.stores = None;
        }
    }
    group(function, members)
}

fn is_strictly_robust(space: Space, robustness: Robustness) -> bool {
    match space {
        Space::Uniform => robustness.uniform_buffers == BufferRobustness::Robust2,
        Space::Storage => robustness.storage_buffers == BufferRobustness::Robust2,
        _ => false,
    }
}

/// Whether a store meets an earlier one of its run. A run too long to search counts as met.
fn overlaps(members: &[Member], class: Option<&u32>, address: Address, bytes: u32) -> bool {
    const SEARCHED: usize = 64;
    let mut run = members.iter().rev().filter(|it| Some(&it.class) == class);
    let meets = |other: &Member| {
        other.address.constant.wrapping_sub(address.constant) < bytes
            || address.constant.wrapping_sub(other.address.constant) < other.bytes
    };
    run.by_ref().take(SEARCHED).any(meets) || run.next().is_some()
}

fn group(function: &Function, mut members: Vec<Member>) -> Plan {
    let mut plan = Plan::default();
    if members.is_empty() {
        return plan;
    }
    members.sort_unstable_by_key(|member| (member.class, member.address.constant, member.value));
    plan.group_of = vec![0; function.value_count()];
    let mut start = 0;
    for class in members.chunk_by(|a, b| a.class == b.class) {
        let first = class[0];
        let (is_store, is_scalar) = match function[first.value].op {
            Op::Load(access) => (
                false,
                access.load_effect() == Effect::ReadsConstant
                    && is_uniform(function, first.address.base)
                    && is_uniform(function, first.address.variable),
            ),
            op => (op.effect() == Effect::Writes, false),
        };
        let mut rest = class;
        while !rest.is_empty() {
            let count = match is_store {
                true => stored_together(rest),
                false => loaded_together(rest, is_scalar),
            };
            // Scalar loads are of whole dwords, so even a lone byte is widened.
            if count > 1 || is_scalar {
                let reach = match first.label.present() {
                    Some(label) => arm_end(function, label, first.value),
                    None => function.next_value(),
                };
                plan.add(&rest[..count], start, is_store, is_scalar.then_some(reach));
            }
            rest = &rest[count..];
            start += count as u32;
        }
    }
    plan.members = members;
    plan.absorb_later_loads(function);
    plan
}

impl Plan {
    /// Lets a scalar load also serve a later one nearby that it dominates, if that makes it no
    /// larger than four dwords, or than it already is.
    fn absorb_later_loads(&mut self, function: &Function) {
        let space = |group: &Group| match function[group.leader].op {
            Op::Load(access) if access.space != Space::Global => {
                Some((access.space, access.coherence))
            }
            _ => None,
        };
        let is_candidate = |group: &Group| {
            group.reach.is_some() && !group.address.may_wrap && space(group).is_some()
        };
        let mut order: Vec<usize> = (0..self.groups.len())
            .filter(|&at| is_candidate(&self.groups[at]))
            .collect();
        order.sort_unstable_by_key(|&at| self.groups[at].leader);
        let mut hosts: Vec<usize> = Vec::new();
        for index in order {
            let guest = self.groups[index].clone();
            hosts.retain(|&at| {
                let host = &self.groups[at];
                host.reach > Some(guest.leader) && guest.leader.0 - host.leader.0 < ABSORBING_REACH
            });
            let joined = hosts.iter().rev().find_map(|&at| {
                let host = &self.groups[at];
                let (span, is_same_space) =
                    (host.joined_with(&guest)?, space(host) == space(&guest));
                is_same_space.then_some((at, span))
            });
            let Some((at, (constant, dwords))) = joined else {
                hosts.push(index);
                continue;
            };
            let host = &mut self.groups[at];
            (host.address.constant, host.dwords) = (constant, dwords);
            for member in guest.members {
                self.group_of[self.members[member as usize].value.index()] = at as u32 + 1;
            }
        }
    }

    fn add(&mut self, members: &[Member], start: u32, is_store: bool, reach: Option<Value>) {
        let values = members.iter().map(|member| member.value);
        let leader = if is_store { values.max() } else { values.min() };
        let ends = members.iter().map(|member| member.end_from(&members[0]));
        self.groups.push(Group {
            address: Address {
                constant: members[0].address.constant & !3,
                may_wrap: members.iter().any(|member| member.address.may_wrap),
                ..members[0].address
            },
            dwords: ends.max().unwrap_or(0).div_ceil(4) as u8,
            members: start..start + members.len() as u32,
            leader: leader.unwrap_or_default(),
            reach,
        });
        for member in members {
            self.group_of[member.value.index()] = self.groups.len() as u32;
        }
    }
}

impl Group {
    /// The constant and the size of a load that covers both.
    fn joined_with(&self, other: &Group) -> Option<(u32, u8)> {
        let (own, others) = (self.address, other.address);
        let end = |group: &Group| u64::from(group.address.constant) / 4 + u64::from(group.dwords);
        let first = own.constant.min(others.constant);
        let dwords = end(self).max(end(other)) - u64::from(first / 4);
        let fits = dwords <= self.dwords.max(4).next_power_of_two().into();
        (fits && own.base == others.base && own.variable == others.variable)
            .then_some((first, dwords as u8))
    }
}

impl Member {
    /// Where it ends, in bytes from the dword in which `first` starts.
    fn end_from(&self, first: &Member) -> u32 {
        (self.address.constant - (first.address.constant & !3)).saturating_add(self.bytes)
    }
}

/// How many of the first loads to merge. Vector loads fetch nothing that is not wanted.
fn loaded_together(loads: &[Member], is_scalar: bool) -> usize {
    let within = |dwords: u32| {
        let ends = loads.iter().map(|load| load.end_from(&loads[0]));
        ends.take_while(move |&end| end <= 4 * dwords).zip(loads)
    };
    if is_scalar {
        for (size, least) in SCALAR_SIZES {
            let dwords = |(end, load): (u32, &Member)| {
                (1u32 << ((end - 1) / 4)) | (1 << ((end - load.bytes) / 4))
            };
            let wanted = within(size).map(dwords).fold(0, |all, bits| all | bits);
            if wanted.count_ones() >= least {
                return within(size).count();
            }
        }
    }
    let mut reached = 4;
    let is_adjacent = |&(end, load): &(u32, &Member)| {
        let touches = end - load.bytes < reached + 4;
        reached = reached.max(end.next_multiple_of(4));
        touches
    };
    within(VECTOR_DWORDS).take_while(is_adjacent).count().max(1)
}

/// How many of the first stores to merge: they must fill whole dwords.
fn stored_together(stores: &[Member]) -> usize {
    let (mut reached, mut count) = (0, 1);
    for (store, position) in stores.iter().zip(1..) {
        let end = store.end_from(&stores[0]);
        if end != reached + store.bytes || end > 4 * VECTOR_DWORDS {
            break;
        }
        reached = end;
        if end % 4 == 0 {
            count = position;
        }
    }
    count
}
