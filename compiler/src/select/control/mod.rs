//! Control flow: the tree of constructs becomes blocks, branches and exec masks.
//!
//! Lanes that take an exit while others stay behind *wait* at its label, and the wave goes on at
//! the nearest place where lanes may be waiting. A label whose construct nobody escapes from gets
//! all its lanes back, so it restores the exec that it started with. Any other label gathers its
//! lanes in a mask. Such masks, and the SGPR results of these labels, are *variables*: they follow
//! the linear edges, and get a phi wherever those disagree.

mod constructs;
mod exits;
mod graph;
mod helpers;

use smallvec::SmallVec;

pub use graph::Test;

use super::values::Stamp;
use crate::ir::Value;
use crate::mir::{BlockId, Operand};

/// The variable that holds the lanes of a fragment shader that are neither helpers nor dead.
const LIVE: usize = 0;

#[derive(Default)]
pub struct Flow {
    frames: Vec<Frame>,
    /// The open frames' variables, outermost first.
    variables: Vec<Operand>,
    /// For each variable: it is a mask that gains or loses lanes, not a result that is set once.
    accumulates: Vec<bool>,
    /// The variables at the start of each pending edge.
    snapshots: Vec<Operand>,
    /// The block being filled, unless the last one has ended and no edge leads on.
    block: Option<BlockId>,
    /// Exec holds the block's lanes: it is between `Enter` and `Leave`.
    entered: bool,
    exec: Exec,
    epochs: u32,
    loop_depth: u16,
    /// The innermost loop.
    loop_start: Value,
    helpers_run: bool,
    /// The blocks that end the wave when no lane is left alive.
    early_exits: SmallVec<[BlockId; 4]>,
}

/// What is known about exec.
#[derive(Clone, Copy, Default)]
struct Exec {
    /// Two places with the same epoch have the same lanes.
    epoch: u32,
    copy: Option<Operand>,
}

/// A linear edge whose target does not exist yet.
#[derive(Clone, Copy)]
struct Edge {
    from: BlockId,
    /// Into [`Flow::snapshots`].
    variables: u32,
}

type Edges = SmallVec<[Edge; 2]>;

/// An open construct.
struct Frame {
    label: Value,
    end: Value,
    /// The position of the current arm's first instruction.
    arm_start: u32,
    /// At its opening.
    exec: Exec,
    gathering: Gathering,
    escaped: bool,
    /// Its variables: the gathered lanes if it has them, then its SGPR results if it is divergent.
    variables: std::ops::Range<usize>,
    /// While in the first of two real arms.
    otherwise: Option<Otherwise>,
    /// The `Else` arm was a conditional exit, and is done.
    bare_else: bool,
    edges: Edges,
    /// Some edge comes with lanes in exec that belong elsewhere, or are already gathered.
    stale_exec: bool,
    /// The last edge comes with lanes in exec that are not gathered yet.
    lanes_in_exec: bool,
    /// The logical edges to its end.
    arrivals: SmallVec<[BlockId; 4]>,
    /// For each arrival, the words of the results that are not variables.
    results: Vec<Operand>,
    header: Option<Header>,
}

/// How a label gets its lanes back.
#[derive(Clone, Copy, PartialEq)]
enum Gathering {
    /// They all come at once, in exec.
    Together,
    /// They are those that it started with.
    Restore,
    /// They collect in its first variable.
    Mask,
}

/// The way to an `if`'s second arm.
struct Otherwise {
    marker: Value,
    from: BlockId,
    edges: Edges,
    lanes: ElseLanes,
}

#[derive(Clone, Copy, PartialEq)]
enum ElseLanes {
    /// The condition is uniform.
    All,
    /// Those of the frame that are not in exec when the first arm ends.
    Others,
    Saved(Operand),
}

struct Header {
    block: BlockId,
    /// The variables that have phis, which come first in the block.
    variables: SmallVec<[usize; 4]>,
    outer_loop: Value,
}

impl Frame {
    /// Whether lanes may be waiting at its `Else` or `End`.
    fn has_waiting(&self) -> bool {
        self.waits_at_else() || self.gathering != Gathering::Together
    }

    fn waits_at_else(&self) -> bool {
        matches!(&self.otherwise, Some(otherwise) if otherwise.lanes != ElseLanes::All)
    }
}

impl Flow {
    pub fn depth(&self) -> usize {
        self.frames.len()
    }

    /// Whether the arm that an instruction was emitted in is still open.
    pub fn dominates(&self, stamp: Stamp) -> bool {
        let Some(index) = stamp.depth.checked_sub(1) else {
            return true;
        };
        let frame = self.frames.get(index as usize);
        frame.is_some_and(|frame| frame.arm_start <= stamp.position)
    }

    pub fn has_all_lanes(&self) -> bool {
        self.exec.copy == Some(super::emit::ALL_LANES)
    }

    pub fn epoch(&self) -> u32 {
        self.exec.epoch
    }

    /// Whether `value` was defined in the innermost loop, or there is none.
    #[inline]
    pub fn in_this_loop(&self, value: Value) -> bool {
        value > self.loop_start
    }

    /// The innermost frame where lanes may be waiting.
    fn waiting_frame(&self) -> Option<usize> {
        self.frames.iter().rposition(Frame::has_waiting)
    }

    fn add_variable(&mut self, initial: Operand) {
        self.accumulates.truncate(self.variables.len());
        self.accumulates.push(initial != Operand::Undefined);
        self.variables.push(initial);
    }

    fn change_exec(&mut self, copy: Option<Operand>) {
        self.epochs += 1;
        self.exec = Exec {
            epoch: self.epochs,
            copy,
        };
    }
}
