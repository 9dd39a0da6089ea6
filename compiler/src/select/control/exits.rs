//! Exits, by all lanes or some, and the jumps over code that no lane runs.

use raddle_isa::Opcode;

use super::graph::{PENDING, Test, branch};
use super::{Edges, Gathering};
use crate::ir::{self, Alu, SubgroupOp, Type, Value};
use crate::mir::{BlockId, Condition, Operand, Terminator};
use crate::select::Selector;
use crate::select::analysis::{BareArm, Marks};
use crate::select::emit::{ALL_LANES, MaskOp};
use crate::select::values::Words;

/// Code that costs more is jumped over when no lane runs it.
const WORTH_SKIPPING: u32 = 9;
/// A comparison is moved to its branch, as `v_cmpx`, across at most so many instructions.
const COMPARISON_REACH: usize = 12;

/// The active lanes where a condition holds.
#[derive(Clone, Copy)]
pub(super) struct Lanes {
    pub mask: Operand,
    pub inverted: bool,
    /// The mask is zero in inactive lanes.
    pub within_exec: bool,
    /// The instruction that makes the mask, if nothing else needs that.
    producer: Option<(usize, Opcode)>,
}

impl Lanes {
    pub fn opposite(self) -> Lanes {
        Lanes {
            inverted: !self.inverted,
            ..self
        }
    }
}

/// The lanes that take an exit, where it is not all of exec.
struct Takers {
    lanes: Lanes,
    /// The same as an exact mask, once something has asked for it.
    mask: Option<Operand>,
    /// A boolean whose value is known in these lanes, and that value.
    known: (Value, bool),
}

impl Selector<'_> {
    pub(super) fn lanes_where(&mut self, condition: Value, inverted: bool) -> Lanes {
        let (inner, flips) = self.without_not(condition);
        let is_near = |position: usize| {
            position >= self.block_start()
                && position + COMPARISON_REACH >= self.position() as usize
        };
        let producer = self.sole_producer(inner).filter(|&(position, opcode)| {
            !opcode.has(raddle_isa::Flags::READS_SCC)
                && opcode.format() != raddle_isa::Format::Smem
                && is_near(position)
                && self.analysis.uses(condition) == 1
        });
        Lanes {
            mask: self.mask(inner),
            inverted: inverted != flips,
            within_exec: self.is_within_exec(inner) || self.flow.has_all_lanes(),
            producer,
        }
    }

    /// The lanes as a mask that is zero elsewhere.
    pub(super) fn exact_mask(&mut self, lanes: Lanes) -> Operand {
        match lanes {
            Lanes { inverted: true, .. } => {
                self.mask_op(MaskOp::AND_NOT, &[self.exec(), lanes.mask])
            }
            Lanes {
                within_exec: true, ..
            } => lanes.mask,
            _ if lanes.mask == ALL_LANES => self.mask_op(MaskOp::MOVE, &[self.exec()]),
            _ => self.mask_op(MaskOp::AND, &[self.exec(), lanes.mask]),
        }
    }

    /// Before RDNA `v_cmpx` writes a mask too, and gains nothing.
    fn exec_comparison(&self, lanes: Lanes) -> Option<(usize, Opcode)> {
        let (position, opcode) = lanes
            .producer
            .filter(|(_, opcode)| opcode.format().is_valu() && !self.is_gcn())?;
        let opcode = if lanes.inverted {
            opcode.inverse()?
        } else {
            opcode
        };
        Some((position, opcode.writing_exec(self.generation)?))
    }

    /// Switches off all other lanes.
    pub(super) fn narrow(&mut self, lanes: Lanes) {
        self.leave();
        if let Some((position, opcode)) = self.exec_comparison(lanes) {
            let comparison = self.program.instructions[position];
            let uses = Words::from_slice(self.program.uses(&comparison));
            self.push(opcode, &[], &uses).modifiers = comparison.modifiers;
        } else if lanes.inverted {
            self.write_exec(MaskOp::AND_NOT, &[self.exec(), lanes.mask]);
        } else if !lanes.within_exec {
            self.write_exec(MaskOp::AND, &[self.exec(), lanes.mask]);
        } else if let Some((position, opcode)) = lanes
            .producer
            .filter(|(_, opcode)| opcode.format().is_salu())
        {
            let uses = Words::from_slice(self.program.uses(&self.program.instructions[position]));
            self.push(opcode, &[self.exec()], &uses);
        } else {
            self.write_exec(MaskOp::MOVE, &[lanes.mask]);
            return self.flow.change_exec(Some(lanes.mask));
        }
        self.flow.change_exec(None);
    }

    /// Also gives the old exec.
    pub(super) fn narrow_and_save(&mut self, lanes: Lanes) -> Operand {
        let op = if lanes.inverted {
            MaskOp::SAVE_AND_NOT
        } else {
            MaskOp::SAVE_AND
        };
        if self.flow.exec.copy.is_some()
            || self.exec_comparison(lanes).is_some()
            || !self.has(self.mask_opcode(op))
        {
            let saved = self.saved_exec();
            self.narrow(lanes);
            return saved;
        }
        self.leave();
        self.flow.change_exec(None);
        self.mask_op(op, &[lanes.mask])
    }

    /// The edges to the next place in a frame where lanes may be waiting.
    fn waiting_edges(&mut self, frame: usize) -> &mut Edges {
        let frame = &mut self.flow.frames[frame];
        match (frame.waits_at_else(), &mut frame.otherwise) {
            (true, Some(otherwise)) => &mut otherwise.edges,
            _ => &mut frame.edges,
        }
    }

    /// The frame to jump to if exec is empty after `from`, unless it is better to run on.
    fn skip_target(&self, from: Value) -> Option<usize> {
        let index = self.flow.waiting_frame()?;
        let frame = &self.flow.frames[index];
        let to = match &frame.otherwise {
            Some(otherwise) if frame.waits_at_else() => otherwise.marker,
            _ => frame.end,
        };
        (self.analysis.cost_between(from, to) > WORTH_SKIPPING).then_some(index)
    }

    pub(super) fn skip_if_empty(&mut self, from: Value) {
        if self.skip_target(from).is_some() {
            self.go_on_if_any(from, self.logical_block());
        }
    }

    /// Ends the block, whose exec may now be empty, and starts the one that follows `logical`.
    pub(super) fn go_on_if_any(&mut self, from: Value, logical: Option<BlockId>) {
        let linear = match self.skip_target(from) {
            Some(frame) => self.branch_to_waiting((Condition::ExecZero, false), frame),
            None => self.end_block(Terminator::Goto(self.next_block())),
        };
        self.continue_from(linear, logical);
    }

    /// Gives the block that ended.
    fn branch_to_waiting(&mut self, test: Test, frame: usize) -> BlockId {
        let next = self.next_block();
        let variable_count = self.flow.frames[frame].variables.end;
        if self.waiting_edges(frame).is_empty() {
            let edge = self.end_with_edge(branch(test, PENDING, next), variable_count);
            self.waiting_edges(frame).push(edge);
            return edge.from;
        }
        let from = self.end_block(branch(test, next, BlockId(next.0 + 1)));
        self.continue_from(from, None);
        self.go_to_waiting(frame);
        from
    }

    fn go_to_waiting(&mut self, frame: usize) {
        let variable_count = self.flow.frames[frame].variables.end;
        let edge = self.end_with_edge(Terminator::Goto(PENDING), variable_count);
        self.waiting_edges(frame).push(edge);
    }

    /// As `go_to_waiting`, with lanes in exec that do not belong there or are already gathered.
    fn go_with_stale_exec(&mut self, index: usize) {
        let frame = &mut self.flow.frames[index];
        frame.stale_exec |= !frame.waits_at_else();
        self.go_to_waiting(index);
    }

    /// The frame that an exit names, and its edge's number.
    fn target_of(&self, exit: Value) -> (usize, usize) {
        let ir::Op::Exit { label, edge } = self.function[exit].op else {
            return (0, 0);
        };
        let frame = self
            .flow
            .frames
            .iter()
            .rposition(|frame| frame.label == label);
        (frame.unwrap_or(0), edge as usize)
    }

    /// Hands an exit's values to its label.
    fn carry(&mut self, target: usize, edge: usize, mut takers: Option<&mut Takers>) {
        let frame = &self.flow.frames[target];
        let is_divergent = frame.gathering != Gathering::Together;
        let mut variable = frame.variables.start + usize::from(frame.gathering == Gathering::Mask);
        let mut results = Words::new();
        for phi in self.function.phis(frame.end) {
            if !is_divergent || !self.is_linear(phi) {
                self.phi_operands(phi, edge, &mut results);
            } else if self.analysis.is_uniform(phi) {
                let mut words = Words::new();
                self.phi_operands(phi, edge, &mut words);
                for word in words {
                    if word != Operand::Undefined {
                        self.flow.variables[variable] = word;
                    }
                    variable += 1;
                }
            } else {
                debug_assert_eq!(self.function[phi].ty, Type::BOOL);
                let true_lanes =
                    self.true_lanes(self.function.argument(phi, edge), takers.as_deref_mut());
                self.add_lanes(variable, true_lanes);
                variable += 1;
            }
        }
        self.flow.frames[target].results.extend_from_slice(&results);
    }

    fn mask_of(&mut self, takers: &mut Takers) -> Operand {
        let mask = takers.mask.unwrap_or_else(|| self.exact_mask(takers.lanes));
        *takers.mask.insert(mask)
    }

    /// Whether a condition holds in at least the first active lane.
    fn holds_somewhere(&self, condition: Value) -> bool {
        let function = self.function;
        let reads_first = |first: Value, of| {
            function[first].op == ir::Op::Subgroup(SubgroupOp::ReadFirst)
                && function.argument(first, 0) == of
        };
        match function.match_alu(condition, Alu::IEq) {
            Some([a, b, _]) => reads_first(a, b) || reads_first(b, a),
            None => function[condition].op == ir::Op::Subgroup(SubgroupOp::Elect),
        }
    }

    /// The lanes that take an exit with `value` true.
    fn true_lanes(&mut self, value: Value, takers: Option<&mut Takers>) -> Operand {
        let mut lanes = self.lanes_where(value, false);
        if let Some((known, holds)) = takers.as_ref().map(|takers| takers.known) {
            let (inner, flips) = self.without_not(value);
            if inner == known {
                lanes.mask = if holds { ALL_LANES } else { Operand::ZERO };
                (lanes.inverted, lanes.within_exec) = (flips, false);
            }
        }
        let (never, always) = match lanes.inverted {
            false => (Operand::ZERO, ALL_LANES),
            true => (ALL_LANES, Operand::ZERO),
        };
        match takers {
            _ if lanes.mask == never => Operand::ZERO,
            None if lanes.mask == always => self.exec(),
            None => self.exact_mask(lanes),
            Some(takers) => {
                let taking = self.mask_of(takers);
                match lanes.inverted {
                    _ if lanes.mask == always => taking,
                    true => self.mask_op(MaskOp::AND_NOT, &[taking, lanes.mask]),
                    false => self.mask_op(MaskOp::AND, &[taking, lanes.mask]),
                }
            }
        }
    }

    /// A lane reaches a label once, so a mask there only ever gains lanes.
    fn add_lanes(&mut self, variable: usize, lanes: Operand) {
        self.flow.variables[variable] = match self.flow.variables[variable] {
            old if lanes == Operand::ZERO => old,
            Operand::ZERO if lanes == self.exec() => self.mask_op(MaskOp::MOVE, &[lanes]),
            Operand::ZERO => lanes,
            old => self.mask_op(MaskOp::OR, &[old, lanes]),
        };
    }

    fn arrive(&mut self, target: usize) {
        let block = self.logical_block();
        self.flow.frames[target].arrivals.extend(block);
    }

    pub(in crate::select) fn exit(&mut self, exit: Value) {
        let (target, edge) = self.target_of(exit);
        self.carry(target, edge, None);
        self.arrive(target);
        let next_stop = match self.analysis.has(exit, Marks::DIVERGENT) {
            true => self.flow.waiting_frame().unwrap_or(target).max(target),
            false => target,
        };
        let is_innermost = target + 1 == self.flow.frames.len();
        let frame = &mut self.flow.frames[target];
        let ends_arm = is_innermost && frame.otherwise.is_none() && self.current == exit;
        match frame.gathering {
            Gathering::Together if ends_arm && frame.edges.is_empty() => {}
            Gathering::Mask if ends_arm && !frame.stale_exec => {
                frame.lanes_in_exec = true;
                self.go_to_waiting(target);
            }
            gathering => {
                if gathering == Gathering::Mask {
                    let variable = frame.variables.start;
                    self.add_lanes(variable, self.exec());
                }
                self.go_with_stale_exec(next_stop);
            }
        }
    }

    /// An exit under a uniform condition.
    pub(super) fn exit_all_if(&mut self, condition: Value, arm: BareArm) {
        let (target, edge) = self.target_of(arm.exit);
        let frame = &self.flow.frames[target];
        let is_direct = frame.gathering == Gathering::Together && frame.edges.is_empty();
        if is_direct {
            self.carry(target, edge, None);
            self.arrive(target);
        }
        let (test, inverted) = self.test(condition);
        let test = (test, inverted != arm.is_else);
        let from = if is_direct {
            self.branch_to_waiting(test, target)
        } else {
            let next = self.next_block();
            let from = self.end_block(branch(test, next, BlockId(next.0 + 1)));
            let variables = Words::from_slice(&self.flow.variables);
            self.continue_from(from, Some(from));
            self.exit(arm.exit);
            self.flow.variables.copy_from_slice(&variables);
            let (position, last) = (self.position(), self.flow.frames.len() - 1);
            self.flow.frames[last].arm_start = position;
            from
        };
        self.continue_from(from, Some(from));
    }

    /// An exit under a divergent condition. `saves` if the `if` wants the old exec at its end.
    pub(super) fn exit_lanes_if(&mut self, condition: Value, arm: BareArm, saves: bool) {
        let (target, edge) = self.target_of(arm.exit);
        let (inner, flips) = self.without_not(condition);
        let lanes = self.lanes_where(condition, arm.is_else);
        let mut takers = Takers {
            lanes,
            mask: None,
            known: (inner, arm.is_else == flips),
        };
        self.carry(target, edge, Some(&mut takers));
        let from = self.logical_block();
        let frame = &self.flow.frames[target];
        let gathered = (frame.gathering == Gathering::Mask).then_some(frame.variables.start);

        if frame.arrivals.is_empty() {
            self.arrive(target);
            let mut staying = lanes.opposite();
            if let Some(variable) = gathered {
                let taking = self.mask_of(&mut takers);
                self.add_lanes(variable, taking);
                staying.producer = None;
            }
            if saves {
                self.flow.frames[target].exec.copy = Some(self.narrow_and_save(staying));
            } else {
                self.narrow(staying);
            }
        } else {
            // Later edges need a block for their copies, under the lanes that take them.
            // If it stays empty, finishing joins the two changes to exec, which it knows by
            // the xor.
            let is_saved = self.flow.exec.copy.is_some();
            let producer = lanes
                .producer
                .filter(|(_, opcode)| is_saved && opcode.format().is_valu());
            let saved = self.narrow_and_save(Lanes { producer, ..lanes });
            let before = self.end_block(Terminator::Goto(self.next_block()));
            self.continue_from(before, from);
            self.arrive(target);
            self.leave();
            if let Some(variable) = gathered {
                self.add_lanes(variable, self.exec());
            }
            self.write_exec(MaskOp::XOR, &[saved, self.exec()]);
            self.flow.change_exec(None);
        }
        if arm.is_else != flips && self.holds_somewhere(inner) {
            let linear = self.end_block(Terminator::Goto(self.next_block()));
            self.continue_from(linear, from);
        } else {
            self.go_on_if_any(self.current, from);
        }
    }

    /// No lane gets here, but the wave may, with none.
    pub(in crate::select) fn unreachable(&mut self) {
        if self.flow.block.is_none() {
            return;
        }
        match self.flow.waiting_frame() {
            Some(frame) => self.go_with_stale_exec(frame),
            None => self.give_up(),
        }
    }
}
