//! Moves loads up and fills the time that they take.
//!
//! A cursor goes through the region in its original order with a rough clock. At each load, and
//! wherever the wave would wait, later instructions are pulled up to the cursor. The pressure at
//! every position ahead is kept up to date, so that nothing is pulled past a place with no room.

use super::graph::{Graph, Index, Kind};
use crate::allocate::pressure::Pressure;

/// In instructions, which is how this clock counts.
pub const FAR_LATENCY: u32 = 200;
pub const NEAR_LATENCY: u32 = 20;
/// How far ahead loads and other work are looked for.
const FAR_REACH: u32 = 512;
const NEAR_REACH: u32 = 192;
const MOST_CANDIDATES: u32 = 48;
/// Of near loads, and of far ones.
const MOST_FAILURES: usize = 2;
/// Filling a wait is given up when so many instructions have found no room.
const MOST_UNFIT: usize = 8;
/// A search that takes one instruction in more than this many was in vain.
const SPARSEST: u32 = 32;
/// How many waiting far loads filling leaves room for.
const MOST_RESERVED_FOR: usize = 8;
/// The most instructions that are pulled up to make the address of one load.
const LARGEST_CONE: usize = 160;
/// A group of loads is not held back for more address arithmetic than this.
const MOST_BEFORE_GROUP: usize = 20;
/// Loads that were issued together are taken to arrive together.
const TOLERANCE: u32 = 32;

/// The first turn of vector arithmetic in a group, so that it runs while descriptors load.
const AFTER_DESCRIPTORS: u32 = 2;

const UNPLACED: u32 = u32::MAX;
/// Pulled up, but not yet in the order.
const CLAIMED: u32 = u32::MAX - 1;

/// An instruction in the new order, and roughly the registers that are spare there.
#[derive(Clone, Copy)]
pub struct Step {
    pub node: Index,
    pub spare: Pressure,
}

/// The spare registers at each position, in narrow arrays that are swept quickly.
#[derive(Default)]
struct Spare {
    sgprs: Vec<i16>,
    vgprs: Vec<i16>,
}

impl Spare {
    #[inline]
    fn at(&self, position: Index) -> Pressure {
        Pressure {
            sgprs: self.sgprs[position as usize].into(),
            vgprs: self.vgprs[position as usize].into(),
        }
    }

    #[inline]
    fn has(&self, from: Index, to: Index, growth: Pressure) -> bool {
        let has = |spare: &[i16], growth: i32| {
            growth <= 0
                || spare[from as usize..to as usize]
                    .iter()
                    .fold(i16::MAX, |a, &b| a.min(b))
                    >= growth as i16
        };
        has(&self.sgprs, growth.sgprs) && has(&self.vgprs, growth.vgprs)
    }

    #[inline]
    fn take(&mut self, from: Index, to: Index, growth: Pressure) {
        for (spare, growth) in [
            (&mut self.sgprs, growth.sgprs),
            (&mut self.vgprs, growth.vgprs),
        ] {
            if growth != 0 {
                spare[from as usize..to as usize]
                    .iter_mut()
                    .for_each(|it| *it = it.saturating_sub(growth as i16));
            }
        }
    }
}

#[inline]
pub fn fits(growth: Pressure, spare: Pressure) -> bool {
    growth.sgprs <= spare.sgprs.max(0) && growth.vgprs <= spare.vgprs.max(0)
}

/// Counts the searches in a row that were in vain. Past a few, each halves the next one.
#[derive(Default)]
struct Patience(u32);

impl Patience {
    const FEW: u32 = 2;
    const MOST_HALVINGS: u32 = 4;

    fn note(&mut self, was_worthwhile: bool) {
        self.0 = if was_worthwhile { 0 } else { self.0 + 1 };
    }

    fn shorten(&self, reach: u32) -> u32 {
        reach >> self.0.saturating_sub(Self::FEW).min(Self::MOST_HALVINGS)
    }
}

#[derive(Default)]
pub struct Hoister {
    pub order: Vec<Step>,
    /// Per node: when its result is there.
    pub ready: Vec<u32>,
    spare: Spare,
    cursor: Index,
    pub clock: u32,
    fills: Patience,
    pulls: Patience,
    /// Every load before this one of the graph's list is placed.
    next_load: usize,
    /// The loads being pulled and what they need, each with its turn in the group.
    group: Vec<(u32, Kind, Index)>,
    /// The far loads of the group go together, once all their addresses are made.
    far_turn: u32,
    /// What the group's addresses take beyond its results.
    addresses: Pressure,
    /// Nodes being pulled, and what each adds to the pressure.
    pulled: Vec<(Index, Pressure)>,
    turns: Vec<u32>,
}

impl Hoister {
    pub fn arrange(&mut self, graph: &mut Graph, pressure: &[Pressure], budget: Pressure) {
        let count = graph.nodes.len();
        self.order.clear();
        self.ready.clear();
        self.ready.resize(count, UNPLACED);
        self.turns.resize(count, 0);
        let narrow = |spare: i32| spare.max(i16::MIN.into()) as i16;
        self.spare.sgprs.clear();
        self.spare
            .sgprs
            .extend(pressure.iter().map(|it| narrow(budget.sgprs - it.sgprs)));
        self.spare.vgprs.clear();
        self.spare
            .vgprs
            .extend(pressure.iter().map(|it| narrow(budget.vgprs - it.vgprs)));
        (self.cursor, self.clock, self.next_load) = (0, 0, 0);
        (self.fills, self.pulls) = Default::default();

        self.pull_loads(graph);
        for node in 0..count as Index {
            self.cursor = node;
            if self.ready[node as usize] != UNPLACED {
                continue;
            }
            let operands = graph
                .predecessors(node)
                .iter()
                .map(|&it| self.ready[it as usize]);
            let arrival = operands.fold(graph.nodes[node as usize].earliest, u32::max);
            if arrival > self.clock {
                self.pull_loads(graph);
                self.fill(graph, arrival);
                let has_waited_long = arrival > self.clock + TOLERANCE;
                self.clock = self.clock.max(arrival);
                if has_waited_long {
                    self.pull_loads(graph);
                }
            }
            if graph.kind(node).is_load() && self.ready[node as usize] == UNPLACED {
                self.pull_loads(graph);
            }
            if self.ready[node as usize] == UNPLACED {
                graph.place(node);
                self.append(graph, node, self.spare.at(node));
                if graph.kind(node) == Kind::Effect {
                    self.cursor = (node + 1).min(count as Index - 1);
                    self.pull_loads(graph);
                }
            }
        }
    }

    #[inline]
    fn append(&mut self, graph: &Graph, node: Index, spare: Pressure) {
        let kind = graph.kind(node);
        self.clock += u32::from(kind != Kind::Free);
        self.ready[node as usize] = match kind {
            Kind::FarLoad => self.clock + FAR_LATENCY,
            Kind::ScalarLoad | Kind::SharedLoad => self.clock + NEAR_LATENCY,
            _ => self.clock,
        };
        self.order.push(Step { node, spare });
    }

    /// Whether whatever depends on this node would have to wait long, or not be pulled at all.
    #[inline]
    fn blocks(&self, graph: &Graph, node: Index) -> bool {
        let ready = self.ready[node as usize];
        match graph.kind(node) {
            Kind::FarLoad => ready > self.clock + TOLERANCE,
            Kind::Effect => ready == UNPLACED,
            _ => false,
        }
    }

    fn pull_loads(&mut self, graph: &mut Graph) {
        while graph
            .loads
            .get(self.next_load)
            .is_some_and(|&load| self.ready[load as usize] != UNPLACED)
        {
            self.next_load += 1;
        }
        let (mut failures, mut candidates) = ([0; 2], 0);
        let (most_candidates, mut has_passed) = (self.pulls.shorten(MOST_CANDIDATES), false);
        for index in self.next_load..graph.loads.len() {
            let load = graph.loads[index];
            let distance = load.saturating_sub(self.cursor);
            if distance > FAR_REACH
                || candidates == most_candidates
                || failures == [MOST_FAILURES; 2]
            {
                break;
            }
            let node = &graph.nodes[load as usize];
            if self.ready[load as usize] != UNPLACED
                || node.kind != Kind::FarLoad && distance > NEAR_REACH
            {
                continue;
            }
            let failures = &mut failures[usize::from(node.kind == Kind::FarLoad)];
            if *failures == MOST_FAILURES
                || node
                    .blocker
                    .is_some_and(|blocker| self.blocks(graph, blocker))
            {
                candidates += 1;
            } else if self.claim(graph, load) {
                has_passed |= candidates > 0;
            } else {
                *failures += 1;
            }
        }
        if candidates == most_candidates {
            self.pulls.note(has_passed);
        }
        self.issue_group(graph);
    }

    /// Gathers a load and all that it needs into `pulled`, in order, unless something blocks it.
    fn find_cone(&mut self, graph: &Graph, load: Index) -> bool {
        self.pulled.clear();
        self.pulled.push((load, Pressure::default()));
        self.ready[load as usize] = CLAIMED;
        let mut next = 0;
        while let Some(&(node, _)) = self.pulled.get(next) {
            if graph.nodes[node as usize].earliest > self.clock + TOLERANCE {
                return false;
            }
            for &before in graph.predecessors(node) {
                if self.blocks(graph, before) || self.pulled.len() > LARGEST_CONE {
                    return false;
                }
                if self.ready[before as usize] == UNPLACED {
                    self.ready[before as usize] = CLAIMED;
                    self.pulled.push((before, Pressure::default()));
                }
            }
            next += 1;
        }
        self.pulled.sort_unstable_by_key(|&(node, _)| node);
        true
    }

    /// Adds a load to the group, if there is room for it all the way.
    fn claim(&mut self, graph: &mut Graph, load: Index) -> bool {
        if !self.find_cone(graph, load) {
            self.pulled
                .iter()
                .for_each(|&(node, _)| self.ready[node as usize] = UNPLACED);
            return false;
        }
        let (mut total, mut peak, mut address) = <(Pressure, Pressure, Pressure)>::default();
        for (node, growth) in &mut self.pulled {
            *growth = graph.place(*node);
            (address, total) = (total, total + *growth);
            peak = peak.max(total);
        }
        // Each stretch between two of them is crossed by those that follow it.
        let (mut from, mut crossing) = (self.cursor, total);
        let has_room = self.pulled.iter().all(|&(node, growth)| {
            let has_room = self.spare.has(from, node, crossing);
            (from, crossing) = (node, crossing - growth);
            has_room
        });
        if load != self.cursor && !(has_room && fits(peak, self.spare.at(self.cursor))) {
            for &(node, _) in &self.pulled {
                self.ready[node as usize] = UNPLACED;
                graph.unplace(node);
            }
            return false;
        }
        let is_crowded = !fits(self.addresses + peak, self.spare.at(self.cursor));
        if is_crowded || self.pulled.len() > MOST_BEFORE_GROUP {
            self.issue_group(graph);
        }
        self.addresses += (address - total).max(Pressure::default());
        self.commit(total);
        for &(node, growth) in &self.pulled {
            // Arithmetic has the even turns, and near loads the odd ones.
            let claimed = graph
                .predecessors(node)
                .iter()
                .filter(|&&it| self.ready[it as usize] == CLAIMED);
            let after = claimed
                .map(|&it| self.turns[it as usize].next_multiple_of(2))
                .max()
                .unwrap_or(0);
            self.turns[node as usize] = match graph.kind(node) {
                Kind::FarLoad => {
                    self.far_turn = self.far_turn.max(after);
                    after
                }
                Kind::ScalarLoad | Kind::SharedLoad => after + 1,
                // An SGPR that it frees may be wanted for a descriptor's address.
                Kind::Vector | Kind::Transcendental if growth.sgprs >= 0 => {
                    after.max(AFTER_DESCRIPTORS)
                }
                _ => after,
            };
            self.group
                .push((self.turns[node as usize], graph.kind(node), node));
        }
        true
    }

    /// Takes the room for the nodes in `pulled`, which add so much in all.
    fn commit(&mut self, total: Pressure) {
        let (mut from, mut crossing) = (self.cursor, total);
        for &(node, growth) in &self.pulled {
            self.spare.take(from, node, crossing);
            (from, crossing) = (node, crossing - growth);
        }
    }

    fn issue_group(&mut self, graph: &Graph) {
        if self.group.is_empty() {
            return;
        }
        let mut group = std::mem::take(&mut self.group);
        let far_turn = std::mem::take(&mut self.far_turn);
        group.sort_unstable_by_key(|&(turn, kind, node)| match kind {
            Kind::FarLoad => (far_turn, true, node),
            _ => (turn, kind == Kind::SharedLoad, node),
        });
        let spare = self.spare.at(self.cursor) - std::mem::take(&mut self.addresses);
        group
            .drain(..)
            .for_each(|(_, _, node)| self.append(graph, node, spare));
        self.group = group;
    }

    /// Room for the far loads that could not go yet. Overlapping them saves more than any filling.
    fn reserve_for_loads(&self, graph: &Graph) -> Pressure {
        let ahead = graph.loads[self.next_load..]
            .iter()
            .take(2 * MOST_RESERVED_FOR);
        let waiting = ahead.filter(|&&load| {
            self.ready[load as usize] == UNPLACED && graph.kind(load) == Kind::FarLoad
        });
        let results = waiting.skip(1).take(MOST_RESERVED_FOR);
        results.fold(Pressure::default(), |sum, &load| {
            sum + graph.nodes[load as usize].defines
        })
    }

    /// Pulls up work that needs no load, until the clock reaches `arrival`.
    fn fill(&mut self, graph: &mut Graph, arrival: u32) {
        let reach = (4 * arrival.saturating_sub(self.clock)).min(self.fills.shorten(FAR_REACH));
        let end = (self.cursor + reach).min(graph.nodes.len() as Index);
        let reserve = self.reserve_for_loads(graph);
        let (mut spare, mut total) = (self.spare.at(self.cursor), Pressure::default());
        self.pulled.clear();
        let mut failures = 0;
        for node in self.cursor + 1..end {
            let is_ready = self.ready[node as usize] == UNPLACED
                && graph.nodes[node as usize].earliest <= self.clock
                && graph
                    .predecessors(node)
                    .iter()
                    .all(|&it| self.ready[it as usize] <= self.clock)
                && !graph.kind(node).is_load();
            if is_ready {
                let growth = graph.place(node);
                if fits(growth, spare - reserve) {
                    spare -= growth;
                    total += growth;
                    self.pulled.push((node, growth));
                    self.append(graph, node, spare);
                    if self.clock >= arrival {
                        break;
                    }
                    continue;
                }
                graph.unplace(node);
                failures += 1;
                if failures == MOST_UNFIT {
                    break;
                }
            }
            spare = spare.min(self.spare.at(node));
        }
        let was_worthwhile = self.clock >= arrival || self.pulled.len() as u32 > reach / SPARSEST;
        self.fills.note(was_worthwhile);
        self.commit(total);
    }
}
