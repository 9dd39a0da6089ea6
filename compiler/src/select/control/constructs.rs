//! The opening and closing of ifs, blocks and loops.

use smallvec::SmallVec;

use super::graph::{PENDING, branch};
use super::{Edges, ElseLanes, Frame, Gathering, Header, Otherwise};
use crate::ir::{self, Type, Value};
use crate::mir::{Class, Op, Operand, Terminator};
use crate::select::Selector;
use crate::select::analysis::{BareArm, Level, Marks};
use crate::select::emit::MaskOp;
use crate::select::values::{Words, dwords_of};

impl Selector<'_> {
    /// The class of each word of a phi, and how many it has.
    #[inline]
    pub(super) fn phi_shape(&self, phi: Value) -> (Class, u8) {
        match self.function[phi].ty {
            Type::BOOL => (self.mask_class(), 1),
            _ if self.pairs.low_of(phi).is_some() => (Class::vgpr(1), 0),
            ty if self.analysis.level(phi) == Level::Scalar => (Class::sgpr(1), dwords_of(ty)),
            ty => (Class::vgpr(1), dwords_of(ty)),
        }
    }

    /// Whether a divergent label keeps this result in variables.
    pub(super) fn is_linear(&self, phi: Value) -> bool {
        self.function[phi].ty == Type::BOOL || self.analysis.level(phi) == Level::Scalar
    }

    /// Appends what `phi` takes along one edge.
    pub(super) fn phi_operands(&mut self, phi: Value, edge: usize, words: &mut Words) {
        let argument = self.function.argument(phi, edge);
        let (class, count) = self.phi_shape(phi);
        if let Some(high) = self.pairs.partner(phi).filter(|_| count != 0) {
            words.push(self.pack_halves(argument, self.function.argument(high, edge)));
        } else if matches!(self.function[argument].op, ir::Op::Undef) {
            words.extend((0..count).map(|_| Operand::Undefined));
        } else if self.function[phi].ty == Type::BOOL {
            words.push(self.mask(argument));
        } else {
            for index in 0..usize::from(count) {
                words.push(match self.word(argument, index) {
                    word if word.is_vector() && class == Class::sgpr(1) => {
                        self.gather(class.bank, &[word])
                    }
                    word => word,
                });
            }
        }
    }

    /// Exec as an operand that outlives changes to it.
    pub(in crate::select) fn saved_exec(&mut self) -> Operand {
        let copy = match self.flow.exec.copy {
            Some(copy) => copy,
            None => self.mask_op(MaskOp::MOVE, &[self.exec()]),
        };
        *self.flow.exec.copy.insert(copy)
    }

    fn push_frame(&mut self, label: Value) {
        let end = self.function.end_of(label);
        let escaped = self.analysis.has(label, Marks::ESCAPED);
        let gathering = match self.analysis.has(label, Marks::DIVERGENT) {
            false => Gathering::Together,
            true if escaped => Gathering::Mask,
            true => Gathering::Restore,
        };
        let first_variable = self.flow.variables.len();
        if gathering == Gathering::Mask {
            self.flow.add_variable(Operand::ZERO);
        }
        if gathering != Gathering::Together {
            for phi in self.function.phis(end) {
                let count = if self.is_linear(phi) {
                    self.phi_shape(phi).1
                } else {
                    0
                };
                let initial = if self.analysis.is_uniform(phi) {
                    Operand::Undefined
                } else {
                    Operand::ZERO
                };
                (0..count).for_each(|_| self.flow.add_variable(initial));
            }
        }
        self.flow.frames.push(Frame {
            label,
            end,
            arm_start: self.position(),
            exec: self.flow.exec,
            gathering,
            escaped,
            variables: first_variable..self.flow.variables.len(),
            otherwise: None,
            bare_else: false,
            edges: Edges::new(),
            stale_exec: false,
            lanes_in_exec: false,
            arrivals: SmallVec::new(),
            results: Vec::new(),
            header: None,
        });
    }

    fn innermost(&mut self) -> &mut Frame {
        let last = self.flow.frames.len() - 1;
        &mut self.flow.frames[last]
    }

    /// Whether the label will want the exec that it starts with.
    fn restores(&self, label: Value) -> bool {
        self.analysis.has(label, Marks::DIVERGENT)
            && !self.analysis.has(label, Marks::ESCAPED)
            && self.function.end_of(label) < self.analysis.last_work
    }

    pub(in crate::select) fn open_block(&mut self, label: Value) {
        if self.restores(label) {
            self.saved_exec();
        }
        self.push_frame(label);
    }

    /// Gives the next instruction to select.
    pub(in crate::select) fn open_if(&mut self, label: Value) -> Value {
        let condition = self.function.argument(label, 0);
        let is_uniform = self.analysis.is_uniform(condition);
        let ir::Op::If {
            otherwise: marker, ..
        } = self.function[label].op
        else {
            return label.next();
        };
        self.push_frame(label);
        if let Some(bare) = BareArm::of(self.function, label) {
            self.innermost().bare_else = bare.is_else;
            if is_uniform {
                self.exit_all_if(condition, bare);
            } else {
                self.exit_lanes_if(condition, bare, self.restores(label));
            }
            return bare.rest;
        }

        let variable_count = self.flow.variables.len();
        let from = self.flow.block.unwrap_or(self.next_block());
        let mut otherwise = Otherwise {
            marker,
            from,
            edges: Edges::new(),
            lanes: ElseLanes::All,
        };
        if is_uniform {
            let terminator = branch(self.test(condition), self.next_block(), PENDING);
            otherwise
                .edges
                .push(self.end_with_edge(terminator, variable_count));
            self.innermost().otherwise = Some(otherwise);
            self.continue_from(from, Some(from));
        } else {
            let lanes = self.lanes_where(condition, false);
            let saved = self.narrow_and_save(lanes);
            self.innermost().exec.copy = Some(saved);
            otherwise.lanes = match self.innermost().escaped {
                true => ElseLanes::Saved(self.mask_op(MaskOp::AND_NOT, &[saved, self.exec()])),
                false => ElseLanes::Others,
            };
            self.innermost().otherwise = Some(otherwise);
            self.go_on_if_any(label, Some(from));
        }
        label.next()
    }

    /// Gives the next instruction to select.
    pub(in crate::select) fn otherwise(&mut self, marker: Value, label: Value) -> Value {
        let position = self.position();
        let frame = self.innermost();
        let Some(otherwise) = frame.otherwise.take() else {
            return if frame.bare_else {
                self.function.end_of(label)
            } else {
                marker.next()
            };
        };
        frame.arm_start = position;
        let (exec, variable_count) = (frame.exec, frame.variables.end);
        if otherwise.edges.is_empty() {
            self.refuse(crate::Error::internal("an arm with no way in"));
        }
        self.join(&otherwise.edges, &[otherwise.from], variable_count);
        match otherwise.lanes {
            ElseLanes::All => self.flow.exec = exec,
            ElseLanes::Others => {
                self.write_exec(
                    MaskOp::AND_NOT,
                    &[exec.copy.unwrap_or(Operand::ZERO), self.exec()],
                );
                self.flow.change_exec(None);
            }
            ElseLanes::Saved(lanes) => {
                self.write_exec(MaskOp::MOVE, &[lanes]);
                self.flow.change_exec(Some(lanes));
            }
        }
        self.enter();
        if otherwise.lanes != ElseLanes::All {
            self.skip_if_empty(marker);
        }
        marker.next()
    }

    pub(in crate::select) fn open_loop(&mut self, label: Value) {
        let function = self.function;
        let mut initial = Words::new();
        for phi in function.phis(label) {
            self.phi_operands(phi, 0, &mut initial);
        }
        self.open_block(label);
        let repeats = matches!(
            function[function.end_of(label).previous()].op,
            ir::Op::Repeat { .. }
        );
        if !repeats {
            return self.define_phis(label, &initial);
        }

        let before = self.end_block(Terminator::Goto(self.next_block()));
        self.flow.loop_depth += 1;
        let block = self.start_block(&[before], &[before]);
        let frame = self.innermost();
        let changes_exec = frame.escaped || frame.gathering != Gathering::Together;
        let reached = if frame.escaped {
            0
        } else {
            frame.variables.start
        }..frame.variables.end;
        let variables: SmallVec<_> = reached
            .filter(|&index| self.flow.accumulates[index])
            .collect();
        for &index in &variables {
            let incoming = [self.flow.variables[index], Operand::Undefined];
            self.flow.variables[index] = self.phi(self.mask_class(), &incoming);
        }
        let mut words = initial.iter_mut();
        for phi in function.phis(label) {
            let (class, count) = self.phi_shape(phi);
            for word in words.by_ref().take(count.into()) {
                *word = self.phi(class, &[*word, Operand::Undefined]);
            }
        }
        self.define_phis(label, &initial);
        self.enter();
        if changes_exec {
            self.flow.change_exec(None);
        }
        let outer_loop = std::mem::replace(&mut self.flow.loop_start, label);
        self.innermost().header = Some(Header {
            block,
            variables,
            outer_loop,
        });
    }

    fn define_phis(&mut self, marker: Value, mut words: &[Operand]) {
        for phi in self.function.phis(marker) {
            let (own, rest) = words.split_at(self.phi_shape(phi).1.into());
            if !own.contains(&Operand::Undefined) {
                self.define_words(phi, own);
            }
            words = rest;
        }
    }

    pub(in crate::select) fn repeat(&mut self) {
        let label = self.innermost().label;
        let Some(header) = self.innermost().header.take() else {
            return self.refuse(crate::Error::internal("a repeat outside its loop"));
        };
        let mut next = header
            .variables
            .iter()
            .map(|&index| self.flow.variables[index])
            .collect::<Words>();
        for phi in self.function.phis(label) {
            self.phi_operands(phi, 1, &mut next);
        }
        let last = self.end_block(Terminator::Goto(header.block));
        self.program.blocks[last.index()]
            .logical_successors
            .push(header.block);
        let block = &mut self.program.blocks[header.block.index()];
        block.linear_predecessors.push(last);
        block.logical_predecessors.push(last);
        block.loop_end = Some(last);
        let phis = &self.program.instructions[block.instructions.start as usize..];
        for (phi, operand) in phis.iter().zip(next) {
            debug_assert_eq!(phi.op, Op::Phi);
            self.program.operands[phi.uses()][1] = operand;
        }
        self.flow.loop_depth -= 1;
        self.flow.loop_start = header.outer_loop;
    }

    pub(in crate::select) fn close(&mut self, end: Value) {
        let Some(frame) = self.flow.frames.pop() else {
            return;
        };
        // The block is still open if its own exit is the only way here.
        let joins = self.flow.block.is_none();
        if joins && frame.edges.is_empty() {
            return self.flow.variables.truncate(frame.variables.start);
        }
        if joins {
            self.join(&frame.edges, &frame.arrivals, frame.variables.end);
        }
        if !frame.arrivals.is_empty() {
            self.merge_results(&frame);
        }

        match frame.gathering {
            Gathering::Together if !frame.escaped => self.flow.exec = frame.exec,
            Gathering::Together if !joins => {}
            Gathering::Together => self.flow.change_exec(None),
            Gathering::Restore => {
                if let Some(saved) = frame.exec.copy.filter(|_| end < self.analysis.last_work) {
                    self.write_exec(MaskOp::MOVE, &[saved]);
                }
                self.flow.exec = frame.exec;
            }
            Gathering::Mask => self.resume_gathered(&frame),
        }
        for phi in self.function.phis(end) {
            if frame.gathering != Gathering::Together && !self.analysis.is_uniform(phi) {
                self.set_epoch(phi, self.flow.exec.epoch);
            }
        }
        self.flow.variables.truncate(frame.variables.start);
        if joins && !frame.arrivals.is_empty() {
            self.enter();
            if frame.gathering == Gathering::Mask {
                self.skip_if_empty(end);
            }
        }
    }

    fn resume_gathered(&mut self, frame: &Frame) {
        let gathered = self.flow.variables[frame.variables.start];
        if !frame.lanes_in_exec {
            self.write_exec(MaskOp::MOVE, &[gathered]);
        } else if gathered != Operand::ZERO {
            self.write_exec(MaskOp::OR, &[self.exec(), gathered]);
        }
        self.flow
            .change_exec((!frame.lanes_in_exec).then_some(gathered));
    }

    fn merge_results(&mut self, frame: &Frame) {
        let is_divergent = frame.gathering != Gathering::Together;
        let stride = frame.results.len() / frame.arrivals.len();
        let mut variable = frame.variables.start + usize::from(frame.gathering == Gathering::Mask);
        let mut column = 0;
        let (mut words, mut incoming) = (Words::new(), Words::new());
        for phi in self.function.phis(frame.end) {
            let (class, count) = self.phi_shape(phi);
            for _ in 0..count {
                if is_divergent && self.is_linear(phi) {
                    words.push(self.flow.variables[variable]);
                    variable += 1;
                    continue;
                }
                incoming.clear();
                (0..frame.arrivals.len())
                    .for_each(|edge| incoming.push(frame.results[edge * stride + column]));
                column += 1;
                // An SGPR may have changed, or been skipped, since the lanes left with it.
                let in_sgpr = |word: &Operand| word.temp().is_some() && !word.is_vector();
                words.push(match is_divergent && incoming.iter().any(in_sgpr) {
                    true => self.phi(class, &incoming),
                    false => self.merge(class, &incoming),
                });
            }
            if let (false, &[only]) = (is_divergent, self.function.arguments(phi)) {
                self.set_epoch(phi, self.epoch_of(only));
            }
        }
        self.define_phis(frame.end, &words);
    }
}
