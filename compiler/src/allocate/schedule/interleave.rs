//! Puts independent arithmetic between an instruction and the one that needs its result.

use super::graph::{Graph, Index, Kind};
use super::loads::{FAR_LATENCY, NEAR_LATENCY, Step, fits};

/// How many instructions are looked at for each place.
const WINDOW: usize = 20;
const UNPLACED: u32 = u32::MAX;

/// Instructions until the result can be read without a stall or a delay hint.
const fn latency(kind: Kind) -> u32 {
    match kind {
        Kind::Scalar => 2,
        Kind::Vector => 5,
        Kind::Transcendental => 10,
        Kind::ScalarLoad | Kind::SharedLoad => NEAR_LATENCY,
        Kind::FarLoad => FAR_LATENCY,
        Kind::Free | Kind::Effect => 0,
    }
}

/// `ready` is scratch space.
pub fn interleave(graph: &Graph, order: &mut [Step], ready: &mut Vec<u32>) {
    ready.clear();
    ready.resize(order.len(), UNPLACED);
    let mut clock = 0;
    for head in 0..order.len() {
        let mut soonest = arrival(graph, ready, order[head].node);
        // Loads stay together.
        if soonest > clock && !graph.kind(order[head].node).is_load() {
            let end = order.len().min(head + WINDOW);
            soonest = advance_best(graph, ready, &mut order[head..end], soonest, clock);
        }
        let node = order[head].node;
        ready[node as usize] = match graph.kind(node) {
            Kind::Free => soonest,
            kind => {
                clock = clock.max(soonest) + 1;
                clock - 1 + latency(kind)
            }
        };
    }
}

#[inline]
fn arrival(graph: &Graph, ready: &[u32], node: Index) -> u32 {
    let mut latest = graph.nodes[node as usize].earliest;
    for &before in graph.predecessors(node) {
        latest = latest.max(ready[before as usize]);
        if latest == UNPLACED {
            break;
        }
    }
    latest
}

/// Brings the step that can start soonest to the front, and returns when that is.
#[inline]
fn advance_best(
    graph: &Graph,
    ready: &[u32],
    window: &mut [Step],
    mut soonest: u32,
    clock: u32,
) -> u32 {
    let mut best = 0;
    for (index, step) in window.iter().enumerate().skip(1) {
        let node = &graph.nodes[step.node as usize];
        // Work that was put behind a load or a store stays there.
        if node.kind.is_load() || node.kind == Kind::Effect {
            break;
        }
        let is_late = ready[node.latest as usize] >= soonest && node.latest != step.node;
        if is_late || !fits(node.defines, window[0].spare) {
            continue;
        }
        let at = arrival(graph, ready, step.node);
        if at < soonest
            && window[..index]
                .iter()
                .all(|passed| fits(node.defines, passed.spare))
        {
            (best, soonest) = (index, at);
            if at <= clock {
                break;
            }
        }
    }
    let chosen = window[best];
    let defines = graph.nodes[chosen.node as usize].defines;
    for index in (0..best).rev() {
        window[index + 1] = Step {
            spare: window[index].spare - defines,
            ..window[index]
        };
    }
    window[0] = chosen;
    soonest
}
