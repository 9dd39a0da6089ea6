//! The start and end of a wave, helper lanes, and lanes that die.
//!
//! A fragment shader that reads across quads runs with its helper lanes on, up to the last such
//! read. Until then each store is wrapped in the mask of live lanes.

use super::LIVE;
use super::graph::{PENDING, branch};
use crate::abi::Stage;
use crate::ir::{self, Value};
use crate::mir::{Bank, Condition, Operand, Terminator};
use crate::select::Selector;
use crate::select::analysis::Marks;
use crate::select::emit::{ALL_LANES, MaskOp};

impl Selector<'_> {
    fn is_fragment(&self) -> bool {
        self.function.info.stage == Stage::Fragment
    }

    pub(in crate::select) fn begin_shader(&mut self) {
        self.start_block(&[], &[]);
        self.flow.change_exec(None);
        let info = &self.function.info;
        let invocations = info.workgroup_size.into_iter().fold(1, u32::wrapping_mul);
        let full_waves = invocations % self.options.wave.lanes() == 0 && invocations != 0;
        if self.options.merged {
            self.write_exec(MaskOp::MOVE, &[ALL_LANES]);
        }
        if self.options.merged || info.stage == Stage::Compute && full_waves {
            self.flow.exec.copy = Some(ALL_LANES);
        }
        if self.is_fragment() {
            let live = self.mask_op(MaskOp::MOVE, &[self.exec()]);
            self.flow.add_variable(live);
        }
        if !self.analysis.exact_from.is_none() {
            self.write_exec(MaskOp::WHOLE_QUADS, &[self.exec()]);
            self.flow.helpers_run = true;
        }
        self.enter();
        self.declare_arguments();
        if self.function.info.workgroup_bytes > 0 {
            self.open_lds();
        }
    }

    pub(in crate::select) fn end_shader(&mut self) {
        if self.flow.block.is_some() {
            self.end_block(Terminator::End);
        }
        let exits = std::mem::take(&mut self.flow.early_exits);
        if !exits.is_empty() {
            let block = self.start_block(&exits, &[]);
            exits
                .iter()
                .for_each(|&from| self.resolve_edge(from, block));
            self.write_exec(MaskOp::MOVE, &[Operand::ZERO]);
            if self.function.info.interlock().is_some() {
                self.leave_ordered_section();
            }
            self.export_nothing();
            self.end_block(Terminator::End);
        }
    }

    /// Ends the wave from wherever it is. A fragment shader must still make its last export.
    pub(super) fn give_up(&mut self) {
        if self.is_fragment() {
            let from = self.end_block(Terminator::Goto(PENDING));
            self.flow.early_exits.push(from);
        } else {
            self.end_block(Terminator::End);
        }
    }

    pub(in crate::select) fn drop_helpers(&mut self) {
        self.flow.helpers_run = false;
        if self.logical_block().is_some() {
            let live = self.flow.variables[LIVE];
            self.leave();
            self.write_exec(MaskOp::MOVE, &[live]);
            self.flow.change_exec(Some(live));
            self.enter();
        }
    }

    /// Whether every quad is active in full or not at all.
    pub(in crate::select) fn quads_are_whole(&self) -> bool {
        self.flow.helpers_run && !self.analysis.terminates && self.flow.waiting_frame().is_none()
    }

    /// Emits one instruction that helper lanes must not run.
    pub(in crate::select) fn without_helpers(&mut self, emit: impl FnOnce(&mut Self)) {
        if !self.flow.helpers_run {
            return emit(self);
        }
        self.leave();
        let saved = self.mask_op(MaskOp::SAVE_AND, &[self.flow.variables[LIVE]]);
        emit(self);
        self.write_exec(MaskOp::MOVE, &[saved]);
        self.enter();
    }

    /// Emits code on whole-wave registers with all lanes on. It is given the lanes that were.
    pub(in crate::select) fn with_all_lanes<T>(
        &mut self,
        emit: impl FnOnce(&mut Self, Operand) -> T,
    ) -> T {
        if self.flow.has_all_lanes() {
            return emit(self, ALL_LANES);
        }
        self.leave();
        let saved = self.mask_op(MaskOp::SAVE_OR, &[ALL_LANES]);
        self.vector_bank = Bank::WholeWave;
        let result = emit(self, saved);
        self.vector_bank = Bank::Vgpr;
        self.write_exec(MaskOp::MOVE, &[saved]);
        self.enter();
        result
    }

    /// Emits code with the rest of each active quad on. Outside control flow no lane is waiting,
    /// so there the new lanes may join the block and use ordinary registers.
    pub(in crate::select) fn with_whole_quads<T>(
        &mut self,
        join: bool,
        emit: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let saved = self.saved_exec();
        self.leave();
        self.write_exec(MaskOp::WHOLE_QUADS, &[self.exec()]);
        if join {
            self.enter();
        }
        let result = emit(self);
        self.leave();
        self.write_exec(MaskOp::MOVE, &[saved]);
        self.enter();
        result
    }

    pub(in crate::select) fn is_helper(&mut self, value: Value) {
        let mask = match self.flow.helpers_run {
            true => self.mask_op(MaskOp::AND_NOT, &[self.exec(), self.flow.variables[LIVE]]),
            false => Operand::ZERO,
        };
        self.define_mask(value, mask, true);
    }

    /// `Demote` and `Terminate`, which are the same once helpers are not needed.
    pub(in crate::select) fn kill(&mut self, value: Value) {
        if !self.is_fragment() {
            return self.unsupported();
        }
        let lanes = self.lanes_where(self.function.argument(value, 0), false);
        let all_lanes_here = self.flow.waiting_frame().is_none();
        if all_lanes_here && !self.flow.helpers_run {
            self.leave();
            let op = if lanes.inverted {
                MaskOp::AND
            } else {
                MaskOp::AND_NOT
            };
            self.write_exec(op, &[self.exec(), lanes.mask]);
            self.flow.change_exec(None);
            self.end_unless_scc();
            self.flow.variables[LIVE] = self.mask_op(MaskOp::MOVE, &[self.exec()]);
            return;
        }

        let (op, dying) = match lanes.inverted {
            true if all_lanes_here => (MaskOp::AND, lanes.mask),
            false if all_lanes_here => (MaskOp::AND_NOT, lanes.mask),
            _ if lanes.mask == ALL_LANES && !lanes.inverted => (MaskOp::AND_NOT, self.exec()),
            _ => (MaskOp::AND_NOT, self.exact_mask(lanes)),
        };
        let live = self.mask_op(op, &[self.flow.variables[LIVE], dying]);
        self.flow.variables[LIVE] = live;
        self.end_unless_scc();
        if !self.analysis.has(value, Marks::REMOVES_LANES) {
            return;
        }
        self.leave();
        if matches!(self.function[value].op, ir::Op::Terminate) || !self.flow.helpers_run {
            self.write_exec(op, &[self.exec(), dying]);
        } else if all_lanes_here && !self.analysis.terminates {
            self.write_exec(MaskOp::WHOLE_QUADS, &[live]);
        } else {
            let quads = self.mask_op(MaskOp::WHOLE_QUADS, &[live]);
            self.write_exec(MaskOp::AND, &[self.exec(), quads]);
        }
        self.flow.change_exec(None);
        self.enter();
        self.skip_if_empty(value);
    }

    /// SCC tells whether any lane is still alive.
    fn end_unless_scc(&mut self) {
        let logical = self.logical_block();
        let from = self.end_block(branch((Condition::Scc, false), self.next_block(), PENDING));
        self.flow.early_exits.push(from);
        self.continue_from(from, logical);
    }
}
