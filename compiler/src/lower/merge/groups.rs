//! Cuts classes of accesses into groups, each of which is one load or store of whole dwords.

use std::ops::Range;

use super::Member;
use crate::ir::{Effect, Function, Op, Space, Value};
use crate::link::Linked;
use crate::lower::address::Address;
use crate::lower::sharing::arm_end;
use crate::lower::uniformity::seems_uniform;

const VECTOR_DWORDS: u32 = 4;
const SCALAR_DWORDS: u32 = 16;
/// The sizes of scalar loads, and how many of the dwords must be wanted to choose each.
const SCALAR_SIZES: [(u32, u32); 3] = [(16, 11), (8, 5), (4, 1)];
/// In instructions. What is loaded early holds SGPRs until it is used.
const REACH: u32 = 400;
/// A shader that loads more scalar dwords than this may run out of SGPRs.
const PLENTY: usize = 64;

#[derive(Clone)]
pub struct Group {
    pub address: Address,
    pub dwords: u8,
    /// Into [`Plan::members`].
    members: Range<u32>,
    /// Where the access happens.
    pub leader: Value,
    /// Of a scalar load: up to where its leader dominates.
    dominates: Option<Value>,
}

#[derive(Default)]
pub struct Plan {
    pub groups: Vec<Group>,
    members: Vec<Member>,
    /// Per old value: one more than the index of its group, or 0.
    group_of: Vec<u32>,
}

/// Per old value: where it is first needed. Empty where SGPRs are in no danger.
struct FirstUses(Vec<Value>);

impl FirstUses {
    fn of(Linked { function, live }: &Linked, members: &[Member]) -> FirstUses {
        let is_fixed =
            |member: &&Member| member.data.is_none() && member.address.variable.is_none();
        if members.iter().filter(is_fixed).count() <= PLENTY {
            return FirstUses(Vec::new());
        }
        let mut first = vec![Value::NONE; function.value_count()];
        for user in function.values().rev().filter(|&user| live.is_live(user)) {
            for argument in function.arguments(user) {
                first[argument.index()] = user;
            }
        }
        FirstUses(first)
    }

    /// Scalar loads sink to their first use, which merging with an earlier one would prevent.
    fn delay(&self, load: Value) -> u32 {
        let first = self.0.get(load.index());
        first.map_or(0, |first| first.0.saturating_sub(load.0) / REACH)
    }
}

impl Plan {
    pub(super) fn new(linked: &Linked, mut members: Vec<Member>) -> Plan {
        let function = &linked.function;
        let mut plan = Plan::default();
        if members.is_empty() {
            return plan;
        }
        let uses = FirstUses::of(linked, &members);
        let class =
            |member: &Member| match member.data.is_none() && member.address.variable.is_none() {
                true => (member.class, uses.delay(member.value)),
                false => (member.class, 0),
            };
        members
            .sort_unstable_by_key(|member| (class(member), member.address.constant, member.value));
        plan.group_of = vec![0; function.value_count()];
        let mut start = 0;
        for class in members.chunk_by(|a, b| class(a) == class(b)) {
            plan.cut(function, class, start);
            start += class.len();
        }
        plan.members = members;
        plan.absorb_later_loads(function, &uses);
        plan
    }

    pub fn group_of(&self, value: Value) -> Option<usize> {
        (*self.group_of.get(value.index())? as usize).checked_sub(1)
    }

    /// In the order of their addresses.
    pub fn members(&self, group: &Group) -> &[Member] {
        &self.members[group.members.start as usize..group.members.end as usize]
    }

    /// `class` is at `start` of all the members.
    fn cut(&mut self, function: &Function, class: &[Member], start: usize) {
        let first = class[0];
        let is_exact = !first.data.is_none() || first.address.align < 4;
        let is_constant = function[first.value].op.effect() == Effect::ReadsConstant;
        let is_scalar = is_constant
            && !is_exact
            && seems_uniform(function, first.address.base)
            && seems_uniform(function, first.address.variable);
        let dominates = is_scalar.then(|| match first.label.present() {
            Some(label) => arm_end(function, label, first.value),
            None => function.next_value(),
        });
        let mut done = 0;
        while done < class.len() {
            let rest = &class[done..];
            let count = match (is_exact, is_scalar, is_constant) {
                (true, ..) => filling(rest),
                (_, true, _) => dense(rest),
                // It may yet prove uniform. If not, selection splits it.
                (_, _, true) => adjacent(rest, SCALAR_DWORDS),
                _ => adjacent(rest, VECTOR_DWORDS),
            };
            // Scalar loads are of whole dwords, so even a lone byte is widened.
            if count > 1 || is_scalar {
                self.add(&rest[..count], (start + done) as u32, dominates);
            }
            done += count;
        }
    }

    fn add(&mut self, members: &[Member], start: u32, dominates: Option<Value>) {
        let first = &members[0];
        let values = members.iter().map(|member| member.value);
        let leader = if first.data.is_none() {
            values.min()
        } else {
            values.max()
        };
        let ends = members.iter().map(|member| member.end_from(first));
        self.groups.push(Group {
            address: Address {
                constant: first.origin(),
                may_wrap: members.iter().any(|member| member.address.may_wrap),
                ..first.address
            },
            dwords: ends.max().unwrap_or(0).div_ceil(4) as u8,
            members: start..start + members.len() as u32,
            leader: leader.unwrap_or_default(),
            dominates,
        });
        for member in members {
            self.group_of[member.value.index()] = self.groups.len() as u32;
        }
    }

    /// Lets a scalar load from a buffer also serve a later one nearby that it dominates.
    fn absorb_later_loads(&mut self, function: &Function, uses: &FirstUses) {
        let kind = |group: &Group| match function[group.leader].op {
            Op::Load(access) if access.space != Space::Global => {
                Some((access.space, access.coherence))
            }
            _ => None,
        };
        let is_candidate = |group: &Group| {
            let is_prompt = uses.delay(group.leader) == 0;
            group.dominates.is_some()
                && !group.address.may_wrap
                && is_prompt
                && kind(group).is_some()
        };
        let mut order: Vec<usize> = (0..self.groups.len()).collect();
        order.retain(|&at| is_candidate(&self.groups[at]));
        order.sort_unstable_by_key(|&at| self.groups[at].leader);
        let mut hosts: Vec<usize> = Vec::new();
        for index in order {
            let guest = self.groups[index].clone();
            hosts.retain(|&at| {
                let host = &self.groups[at];
                host.dominates > Some(guest.leader) && guest.leader.0 - host.leader.0 < REACH
            });
            let joined = hosts.iter().rev().find_map(|&at| {
                let host = &self.groups[at];
                let span = host.joined_with(&guest)?;
                (kind(host) == kind(&guest)).then_some((at, span))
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
}

impl Group {
    /// The constant and the size of a load that covers both, unless it would need a larger
    /// instruction than this one, and more than four dwords.
    fn joined_with(&self, other: &Group) -> Option<(u32, u8)> {
        let (own, others) = (self.address, other.address);
        let end = |group: &Group| u64::from(group.address.constant) / 4 + u64::from(group.dwords);
        let first = own.constant.min(others.constant);
        let dwords = end(self).max(end(other)) - u64::from(first / 4);
        let fits = dwords <= self.dwords.max(4).next_power_of_two().into();
        let is_same_place = own.base == others.base && own.variable == others.variable;
        (fits && is_same_place).then_some((first, dwords as u8))
    }
}

impl Member {
    /// The constant of a group that starts with it.
    fn origin(&self) -> u32 {
        match self.address.align {
            4.. => self.address.constant & !3,
            _ => self.address.constant,
        }
    }

    /// Where it ends, in bytes into a group that starts with `first`.
    fn end_from(&self, first: &Member) -> u32 {
        (self.address.constant - first.origin()).saturating_add(self.bytes)
    }
}

/// The first members that fit in so many dwords, each with where it starts and ends.
fn within(members: &[Member], dwords: u32) -> impl Iterator<Item = Range<u32>> {
    let ends = members
        .iter()
        .map(|member| (member.end_from(&members[0]), member.bytes));
    ends.take_while(move |&(end, _)| end <= 4 * dwords)
        .map(|(end, bytes)| end - bytes..end)
}

/// How many loads to take for the largest scalar load that is mostly wanted.
fn dense(loads: &[Member]) -> usize {
    let is_worthwhile = |&(size, least): &(u32, u32)| {
        let dwords = |bytes: Range<u32>| (1u32 << (bytes.start / 4)) | (1 << ((bytes.end - 1) / 4));
        let wanted = within(loads, size)
            .map(dwords)
            .fold(0, |all, bits| all | bits);
        wanted.count_ones() >= least
    };
    let size = SCALAR_SIZES.into_iter().find(is_worthwhile);
    size.map_or(1, |(size, _)| within(loads, size).count())
}

/// How many loads to take without fetching a dword that is not wanted.
fn adjacent(loads: &[Member], most: u32) -> usize {
    let mut reached = 4;
    let touches = |bytes: &Range<u32>| {
        let touches = bytes.start < reached + 4;
        reached = reached.max(bytes.end.next_multiple_of(4));
        touches
    };
    within(loads, most).take_while(touches).count().max(1)
}

/// How many accesses to take that exactly fill whole dwords, with none across two of them.
fn filling(members: &[Member]) -> usize {
    let (mut reached, mut count) = (0, 1);
    for (bytes, position) in within(members, VECTOR_DWORDS).zip(1..) {
        if bytes.start != reached || !reached.is_multiple_of((bytes.end - reached).min(4)) {
            break;
        }
        reached = bytes.end;
        if reached.is_multiple_of(4) {
            count = position;
        }
    }
    count
}
