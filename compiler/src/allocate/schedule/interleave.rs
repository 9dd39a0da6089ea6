//! Puts independent arithmetic between an instruction and the one that needs its result.

use super::graph::{Graph, Kind};
use super::loads::{FAR_LATENCY, NEAR_LATENCY, Step};
use crate::allocate::pressure::Pressure;

/// How many instructions are looked at for each place.
const WINDOW: usize = 12;
const UNPLACED: u32 = u32::MAX;

/// Instructions until the result can be read without a stall or a delay hint.
const fn latency(kind: Kind) -> u32 {
    match kind {
        Kind::Scalar => 2,
        Kind::Vector => 5,
        Kind::Transcendental => 10,
        Kind::NearLoad => NEAR_LATENCY,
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
        let arrival = |step: &Step| {
            graph
                .predecessors(step.node)
                .iter()
                .fold(0, |at, &it| at.max(ready[it as usize]))
        };
        let (mut best, mut soonest) = (head, arrival(&order[head]));
        let mut spare = order[head].spare;
        let is_fixed = |kind: Kind| kind.is_load() || kind == Kind::Effect;
        if soonest > clock {
            for (index, step) in order.iter().enumerate().skip(head + 1).take(WINDOW - 1) {
                let node = &graph.nodes[step.node as usize];
                // Work that was put behind a load stays there, and loads stay together.
                if is_fixed(node.kind) || graph.kind(order[head].node).is_load() {
                    break;
                }
                let at = arrival(step);
                if at < soonest
                    && node
                        .defines
                        .excess(spare.max(Pressure::default()))
                        .is_none()
                {
                    (best, soonest) = (index, at);
                    if at <= clock {
                        break;
                    }
                }
                spare = spare.min(step.spare);
            }
        }
        let chosen = order[best];
        let node = &graph.nodes[chosen.node as usize];
        for index in (head..best).rev() {
            order[index + 1] = Step {
                spare: order[index].spare - node.defines,
                ..order[index]
            };
        }
        order[head] = chosen;
        ready[chosen.node as usize] = if node.kind == Kind::Free {
            soonest
        } else {
            clock = clock.max(soonest) + 1;
            clock - 1 + latency(node.kind)
        };
    }
}
