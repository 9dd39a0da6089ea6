//! Descriptors, pointers and interpolated inputs are made where they are used, and the builder
//! reuses them wherever that place dominates. This finds those that would still be made several
//! times, in different branches or on each turn of a loop, and makes them once, ahead of the
//! construct that holds their uses. Each then takes registers for longer, so there is a budget.

use rustc_hash::FxHashMap;

use super::Lowering;
use crate::Result;
use crate::abi::Stage;
use crate::ir::vulkan::{ResourceKind, Slot};
use crate::ir::{Effect, Function, Op, Space, Value, VulkanOp};
use crate::link::Linked;
use crate::optimise::Rebuild;

/// The registers that shared values may take at any one place.
const SGPR_BUDGET: u32 = 16;
const VGPR_BUDGET: u32 = 32;
/// A use further than this from the one before it starts afresh.
const REACH: u32 = 600;
/// How many candidates are weighed against each other.
const MOST_CANDIDATES: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Shared {
    /// A set's 64-bit address, which costs hardly more than its pointer.
    Set(u32),
    /// A binding, and the constant that indexes it.
    Descriptor(u32, ResourceKind, Value),
    Input(Op),
}

/// The uses that share one copy of a value.
#[derive(Clone, Copy)]
struct Cluster {
    what: Shared,
    /// The old handle, or the old input.
    example: Value,
    /// The first use, or the construct ahead of which the value is made.
    anchor: Value,
    /// The construct around the anchor, as an index.
    enclosing: Option<usize>,
    last: Value,
    saved: u32,
}

impl Cluster {
    /// The SGPRs and the VGPRs that it takes.
    fn registers(&self) -> [u32; 2] {
        use ResourceKind::{SampledImage, StorageImage};
        match self.what {
            Shared::Set(_) => [0, 0],
            Shared::Descriptor(_, SampledImage | StorageImage, _) => [8, 0],
            Shared::Descriptor(..) => [4, 0],
            Shared::Input(_) => [0, 1],
        }
    }
}

#[derive(Clone, Copy)]
struct Construct {
    label: Value,
    parent: Option<usize>,
    /// The innermost loop that it is, or is in.
    cycle: Option<usize>,
}

/// The marker that closes the arm of `label` in which `inside` lies.
pub fn arm_end(function: &Function, label: Value, inside: Value) -> Value {
    match function[label].op {
        Op::If { otherwise, .. } if inside < otherwise => otherwise,
        _ => function.end_of(label),
    }
}

/// Sorted by anchor.
#[derive(Default)]
pub struct Sharing(Vec<Cluster>);

struct Scan<'a> {
    function: &'a Function,
    constructs: Vec<Construct>,
    current: Option<usize>,
    clusters: Vec<Cluster>,
    latest: FxHashMap<Shared, usize>,
}

impl Sharing {
    pub fn of(Linked { function, live }: &Linked) -> Sharing {
        let mut scan = Scan {
            function,
            constructs: Vec::new(),
            current: None,
            clusters: Vec::new(),
            latest: FxHashMap::default(),
        };
        let is_fragment = function.info.stage == Stage::Fragment;
        for value in function.values() {
            let handles = match function[value].op {
                op @ (Op::If { .. } | Op::Block { .. } | Op::Loop { .. }) => {
                    scan.open(value, matches!(op, Op::Loop { .. }));
                    continue;
                }
                Op::End { .. } => {
                    scan.current = scan.current.and_then(|at| scan.constructs[at].parent);
                    continue;
                }
                Op::Load(access) | Op::Store(access) | Op::Atomic(access, _) => {
                    usize::from(matches!(access.space, Space::Uniform | Space::Storage))
                }
                Op::Vulkan(VulkanOp::Image(_)) => 2,
                op @ Op::Vulkan(VulkanOp::LoadInput {
                    slot: Slot::Location { .. },
                    ..
                }) if is_fragment && live.is_live(value) => {
                    if op.effect() == Effect::Pure && function.argument(value, 0).is_none() {
                        scan.note(Shared::Input(op), value, value);
                    }
                    continue;
                }
                _ => continue,
            };
            for position in (0..handles).filter(|_| live.is_live(value)) {
                scan.handle(function.argument(value, position), value);
            }
        }
        Sharing(choose(scan.clusters))
    }
}

impl Scan<'_> {
    fn open(&mut self, label: Value, is_loop: bool) {
        let (parent, own) = (self.current, Some(self.constructs.len()));
        let outer = parent.and_then(|parent| self.constructs[parent].cycle);
        let cycle = if is_loop { own } else { outer };
        self.constructs.push(Construct {
            label,
            parent,
            cycle,
        });
        self.current = own;
    }

    fn handle(&mut self, handle: Value, user: Value) {
        let function = self.function;
        let Op::Vulkan(VulkanOp::Resource { binding, kind }) = function[handle].op else {
            return;
        };
        let set = function.info.bindings[binding as usize].set;
        self.note(Shared::Set(set), handle, user);
        let index = function.argument(handle, 0);
        if function.constant(index).is_some() {
            self.note(Shared::Descriptor(binding, kind, index), handle, user);
        }
    }

    fn note(&mut self, what: Shared, example: Value, user: Value) {
        let next = self.clusters.len();
        let latest = self.latest.entry(what).or_insert(next);
        let is_near = |cluster: &Cluster| user.0.saturating_sub(cluster.last.0) < REACH;
        if !self.clusters.get(*latest).is_some_and(is_near) {
            *latest = next;
            self.clusters.push(Cluster {
                what,
                example,
                anchor: user,
                enclosing: self.current,
                last: user,
                saved: 0,
            });
        }
        let cluster = &mut self.clusters[*latest];
        let before = cluster.anchor;
        while let Some(around) = cluster.enclosing.map(|at| self.constructs[at])
            && arm_end(self.function, around.label, cluster.anchor) < user
        {
            (cluster.anchor, cluster.enclosing) = (around.label, around.parent);
        }
        cluster.last = cluster.last.max(user);
        if let Some(cycle) = self.current.and_then(|at| self.constructs[at].cycle) {
            let cycle = self.constructs[cycle];
            cluster.last = cluster.last.max(self.function.end_of(cycle.label));
            if cluster.anchor > cycle.label {
                (cluster.anchor, cluster.enclosing) = (cycle.label, cycle.parent);
            }
        }
        cluster.saved += u32::from(cluster.anchor != before || cluster.saved > 0);
    }
}

/// Those that save the most for their registers, while the budget lasts.
fn choose(mut clusters: Vec<Cluster>) -> Vec<Cluster> {
    // A VGPR is dearer than interpolating once more.
    clusters.retain(|cluster| cluster.saved > cluster.registers()[1]);
    let size = |cluster: &Cluster| cluster.registers().iter().sum::<u32>();
    clusters.sort_by_key(|cluster| 1024 * size(cluster) / cluster.saved);
    clusters.truncate(MOST_CANDIDATES);
    let mut chosen: Vec<Cluster> = Vec::with_capacity(clusters.len());
    for cluster in clusters {
        let overlaps =
            |other: &&Cluster| other.anchor < cluster.last && cluster.anchor < other.last;
        let rivals = chosen.iter().filter(overlaps).map(Cluster::registers);
        let [sgprs, vgprs] = rivals.fold(cluster.registers(), |a, b| [a[0] + b[0], a[1] + b[1]]);
        if sgprs <= SGPR_BUDGET && vgprs <= VGPR_BUDGET {
            chosen.push(cluster);
        }
    }
    chosen.sort_by_key(|cluster| cluster.anchor);
    chosen
}

impl Lowering<'_> {
    /// Makes what is shared by the uses in the construct at `label`, and those after it.
    pub(super) fn make_shared(&self, r: &mut Rebuild, label: Value) -> Result<()> {
        let all = &self.sharing.0;
        let first = all.partition_point(|cluster| cluster.anchor < label);
        for cluster in all[first..].iter().take_while(|it| it.anchor == label) {
            if let Shared::Input(_) = cluster.what {
                self.input(r.builder, cluster.example, [Value::NONE; 3])?;
                continue;
            }
            let resource = self.resource_at(r, cluster.example)?;
            if let Shared::Set(_) = cluster.what {
                self.context.prepare_set(r.builder, resource)?;
            } else if resource.always_exists {
                self.context.descriptor(r.builder, resource, 0)?;
            }
        }
        Ok(())
    }
}
