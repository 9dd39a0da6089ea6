//! Plans which neighbouring loads and stores become one wide access.
//!
//! A scan sorts accesses into classes: those that differ only in a constant offset, and share a
//! stretch of straight-line code with nothing between them that might alias. [`groups`] then cuts
//! each class into what one instruction can move. A merged load happens where its first member
//! was, and a merged store where its last was.

mod groups;

use rustc_hash::FxHashMap;

use super::address::{Address, Local, Site, step};
use crate::abi::{BufferRobustness, Robustness};
use crate::ir::{Coherence, Effect, Function, Op, Space, Type, Value, VulkanOp};
use crate::link::Linked;
pub use groups::Plan;

#[derive(Clone, Copy)]
pub struct Member {
    class: u32,
    address: Address,
    bytes: u32,
    value: Value,
    /// What a store writes.
    pub data: Value,
    /// The construct that it is in.
    label: Value,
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
    is_aligned: bool,
    /// Set where accesses may only merge within one array element.
    element: Option<i32>,
}

/// What was last done to memory that may alias: LDS, scratch, or all the rest.
#[derive(Clone, Copy, Default)]
struct History {
    written: Value,
    /// The run of stores that is still open.
    stores: Option<Key>,
}

struct Scan<'a> {
    function: &'a Function,
    robustness: Robustness,
    inline_push_mask: u64,
    classes: FxHashMap<Key, u32>,
    members: Vec<Member>,
    /// The last marker, and the labels that are open.
    stretch: Value,
    labels: Vec<Value>,
    histories: [History; 3],
}

/// `inline_push_mask` names the push constants that need no load.
pub fn plan(linked: &Linked, robustness: Robustness, inline_push_mask: u64) -> Plan {
    let function = &linked.function;
    let mut scan = Scan {
        function,
        robustness,
        inline_push_mask,
        classes: FxHashMap::default(),
        members: Vec::new(),
        stretch: Value::NONE,
        labels: Vec::new(),
        histories: Default::default(),
    };
    for value in function.values() {
        match function[value].op {
            Op::Alu(_) | Op::Constant | Op::Extract(_) | Op::Nop => {}
            Op::Vulkan(VulkanOp::StoreOutput { .. }) => {}
            Op::Load(_) | Op::Store(_) | Op::LoadLocal(_) | Op::StoreLocal(_) => {
                if linked.live.is_live(value) {
                    scan.access(value);
                }
            }
            op => scan.other(value, op),
        }
    }
    Plan::new(linked, scan.members)
}

impl Scan<'_> {
    fn other(&mut self, value: Value, op: Op) {
        match op {
            Op::If { .. } | Op::Block { .. } | Op::Loop { .. } => self.labels.push(value),
            Op::End { .. } => self.labels.truncate(self.labels.len().saturating_sub(1)),
            _ => {}
        }
        match op.effect() {
            Effect::Pure | Effect::ReadsConstant | Effect::ReadsLanes => return,
            Effect::Control => self.stretch = value,
            _ => {}
        }
        self.histories.fill(History {
            written: value,
            stores: None,
        });
    }

    fn access(&mut self, value: Value) {
        let Some(site) = Site::of(self.function, value) else {
            return;
        };
        let ty = self.function[site.data.present().unwrap_or(value)].ty;
        let mut key = self.key(site, ty);
        let is_mergeable = self.is_mergeable(site, ty, key.is_aligned);
        let memory = match site.access.space {
            Space::Workgroup => 0,
            Space::Scratch => 1,
            _ => 2,
        };
        let History { written, stores } = self.histories[memory];
        if key.is_store {
            let since = key.since;
            let open = stores.filter(|&open| Key { since, ..open } == key);
            let open = open.filter(|open| !self.overlaps(open, site.address, ty.bytes()));
            key.since = open.map_or(value, |open| open.since);
            self.histories[memory] = History {
                written: value,
                stores: is_mergeable.then_some(key),
            };
        } else if site.access.load_effect() != Effect::ReadsConstant {
            key.since = written;
            self.histories[memory].stores = None;
        }
        if is_mergeable {
            let next = self.classes.len() as u32;
            self.members.push(Member {
                class: *self.classes.entry(key).or_insert(next),
                address: site.address,
                bytes: ty.bytes(),
                value,
                data: site.data,
                label: self.labels.last().copied().unwrap_or_default(),
            });
        }
    }

    fn key(
        &self,
        Site {
            access,
            address,
            data,
        }: Site,
        ty: Type,
    ) -> Key {
        // An offset that wraps back into range must not share its fate with one that does not. A
        // negative index wraps at the start of an element.
        let element = (address.may_wrap && self.is_strictly_robust(access.space)).then(|| {
            let size = step(self.function, address.variable).max(address.align);
            (address.constant as i32).div_euclid(size.min(i32::MAX as u32) as i32)
        });
        Key {
            space: access.space,
            coherence: access.coherence - Coherence::ALWAYS_VALID,
            base: address.base,
            local: address.local,
            variable: address.variable,
            since: self.stretch,
            is_store: !data.is_none(),
            is_aligned: address.align >= 4
                && address.constant.is_multiple_of(ty.bytes().clamp(1, 4)),
            element,
        }
    }

    fn is_strictly_robust(&self, space: Space) -> bool {
        match space {
            Space::Uniform => self.robustness.uniform_buffers == BufferRobustness::Robust2,
            Space::Storage => self.robustness.storage_buffers == BufferRobustness::Robust2,
            _ => false,
        }
    }

    fn is_mergeable(
        &self,
        Site {
            access,
            address,
            data,
        }: Site,
        ty: Type,
        is_aligned: bool,
    ) -> bool {
        let pushed = self.inline_push_mask.checked_shr(address.constant / 4);
        let is_inline = access.space == Space::PushConstant
            && address.variable.is_none()
            && pushed.is_some_and(|mask| mask & 1 != 0);
        // Vector memory takes any address, but checks the range for whole dwords.
        let may_be_misaligned = matches!(access.space, Space::Storage | Space::Global)
            && data.is_none()
            && address.align < 4
            && !self.is_strictly_robust(access.space);
        let is_plain = !access.coherence.contains(Coherence::VOLATILE) && ty != Type::BOOL;
        is_plain && ty.count == 1 && !is_inline && (is_aligned || may_be_misaligned)
    }

    /// Whether a store meets an earlier one of its run. A run too long to search counts as met.
    fn overlaps(&self, run: &Key, address: Address, bytes: u32) -> bool {
        const SEARCHED: usize = 64;
        let class = self.classes.get(run).copied();
        let since_run = (self.members.iter().rev()).take_while(|member| member.value >= run.since);
        let mut earlier = since_run.filter(|member| Some(member.class) == class);
        let meets = |other: &Member| {
            other.address.constant.wrapping_sub(address.constant) < bytes
                || address.constant.wrapping_sub(other.address.constant) < other.bytes
        };
        earlier.by_ref().take(SEARCHED).any(meets) || earlier.next().is_some()
    }
}
