//! Structured control flow and calls, walked with a stack of open constructs and no recursion.
//!
//! Every construct has a *target*: the block that runs after it. A branch to an open construct's
//! target becomes an exit, and any other branch just carries on in the same arm. `OpPhi`s and
//! return values travel in the builder's variables.

use rustc_hash::FxHashMap;
use spirv::Op;

use super::switch::{CaseTables, Cases};
use crate::build::Variable;
use crate::ir::{self, Type, Value};
use crate::spirv::error::{Result, invalid, locate};
use crate::spirv::limits;
use crate::spirv::module::{Id, Instruction, Marks};
use crate::spirv::translate::Translator;
use crate::spirv::translate::values::{Class, Meaning, Scalars};

/// What the walk does next.
#[derive(Clone, Copy)]
pub enum Step {
    /// Translate from this word on.
    Run(u32),
    /// The innermost construct's current arm is complete.
    EndArm,
}

/// Where the values of a block's phis come from.
#[derive(Clone, Copy)]
pub enum Arrival {
    /// The operands that go with this predecessor.
    From(Id),
    /// Variables from this one on, written on each edge to a construct that has now ended.
    Merged(Variable),
}

/// The arm of an `If` that is still to be walked.
#[derive(Clone, Copy)]
pub enum Otherwise {
    Branch { from: Id, to: Id },
    Cases(Cases),
}

#[derive(Clone, Copy)]
pub enum Kind {
    If(Option<Otherwise>),
    Block,
    Loop,
    /// A block around all of a loop, whose target is the header: its end is the back edge.
    Latch,
    /// A block around a function's body, whose target is the function.
    Call,
    /// One case of a long switch. What follows it is the next case.
    Case(Cases),
}

#[derive(Clone, Copy)]
pub struct Construct {
    pub kind: Kind,
    pub label: Value,
    pub target: Id,
    /// The first variable of the target's phis, or of the return value.
    pub carried: Variable,
    /// Whether any lanes get to its end other than killed ones.
    reached: bool,
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub function: Id,
    /// The word of its `OpFunctionCall`, or 0 for the entry point.
    call: u32,
    caller_block: Id,
    /// The index of its `Call` construct.
    pub base: usize,
}

#[derive(Default)]
pub struct Flow {
    pub open: Vec<Construct>,
    /// Where in `open` the outermost construct with each target is, or last was.
    outermost: FxHashMap<Id, usize>,
    pub frames: Vec<Frame>,
    /// The block being walked.
    pub block: Id,
    pub cases: CaseTables,
}

impl Flow {
    /// The constructs that the current function has open.
    pub fn own(&self) -> &[Construct] {
        let base = self.frames.last().map_or(0, |frame| frame.base);
        &self.open[base..]
    }

    pub fn function(&self) -> Id {
        self.frames.last().map_or(0, |frame| frame.function)
    }

    /// The construct of the current function that a branch to `target` leaves: the innermost if
    /// that has the target, else the outermost. A switch's block and `If`s all share theirs.
    pub fn find(&self, target: Id) -> Option<usize> {
        let own = self.own();
        if own.last()?.target == target {
            return Some(self.open.len() - 1);
        }
        let index = *self.outermost.get(&target)?;
        let is_own = index >= self.open.len() - own.len();
        (is_own && self.open.get(index)?.target == target).then_some(index)
    }

    pub fn innermost_label(&self) -> Value {
        self.open.last().map_or(Value::NONE, |open| open.label)
    }
}

impl<'a> Translator<'a> {
    /// Translates the entry point's function and all that it calls.
    pub fn walk(&mut self, function: Id) -> Result<()> {
        let mut step = self.enter_function(function, 0, &[])?;
        while !self.flow.open.is_empty() {
            step = match step {
                Step::Run(at) => self.run_from(at)?,
                Step::EndArm => self.end_arm()?,
            };
        }
        Ok(())
    }

    /// Translates up to a block's terminator, or a call.
    fn run_from(&mut self, mut at: u32) -> Result<Step> {
        loop {
            let instruction = self.module.instruction(at)?;
            match self.spend(1).and_then(|()| self.instruction(instruction)) {
                Ok(None) => at = instruction.end(),
                Ok(Some(step)) => return Ok(step),
                Err(error) => return Err(locate(error, instruction)),
            }
        }
    }

    /// Makes the variables for a construct with this target, unless an enclosing one has them.
    pub fn carried_for(&mut self, target: Id) -> Result<Variable> {
        if !self.module.marks(target).contains(Marks::HAS_PHIS) {
            return Ok(self.b.next_variable());
        }
        if let Some(index) = self.flow.find(target) {
            return Ok(self.flow.open[index].carried);
        }
        let first = self.b.next_variable();
        for phi in self.phis(target) {
            self.declare_carried(phi.result_type())?;
        }
        Ok(first)
    }

    fn declare_carried(&mut self, ty: Id) -> Result<()> {
        let (ty, scope) = (self.ty(ty)?, self.flow.innermost_label());
        self.afford(ty)?;
        self.types.each_scalar(ty, &mut |ty| {
            self.b.declare_within(ty, scope);
        });
        Ok(())
    }

    pub fn push(&mut self, kind: Kind, label: Value, target: Id, carried: Variable) -> Result<()> {
        let Flow {
            open, outermost, ..
        } = &mut self.flow;
        let index = outermost.entry(target).or_insert(open.len());
        if open.get(*index).is_none_or(|outer| outer.target != target) {
            *index = open.len();
        }
        open.push(Construct {
            kind,
            label,
            target,
            carried,
            reached: false,
        });
        limits::NESTING.check(self.flow.open.len())
    }

    pub fn open_block(&mut self, target: Id) -> Result<()> {
        let carried = self.carried_for(target)?;
        let label = self.b.begin_block();
        self.push(Kind::Block, label, target, carried)
    }

    pub fn open_if(&mut self, condition: Value, target: Id, otherwise: Otherwise) -> Result<()> {
        let carried = self.carried_for(target)?;
        let label = self.b.begin_if(condition);
        self.push(Kind::If(Some(otherwise)), label, target, carried)
    }

    /// The phis at the start of a block.
    fn phis(&self, block: Id) -> impl Iterator<Item = Instruction<'a>> + use<'a> {
        let module = self.module;
        let has_phis = module.marks(block).contains(Marks::HAS_PHIS);
        let label = has_phis.then(|| module.definition(block).ok()).flatten();
        std::iter::successors(label, |last| module.instruction(last.end()).ok())
            .skip(1)
            .take_while(|each| {
                matches!(each.op, Some(Op::Phi | Op::Line | Op::NoLine | Op::ExtInst))
            })
            .filter(|each| each.op == Some(Op::Phi))
    }

    /// What all the phis of `block` get when it is entered from `predecessor`.
    fn phi_operands(&mut self, block: Id, predecessor: Id) -> Result<Scalars> {
        let mut scalars = Scalars::new();
        for phi in self.phis(block) {
            let mut pairs = phi.arguments().chunks_exact(2);
            self.spend(1 + pairs.len() / 16)?;
            let Some(pair) = pairs.find(|pair| pair[1] == predecessor) else {
                return invalid!(
                    "phi %{} has no operand for block %{predecessor}",
                    phi.result()
                );
            };
            let ty = self.ty(phi.result_type())?;
            let end = scalars.len() + self.types[ty].scalars as usize;
            self.gather(pair[0], &mut scalars)?;
            if scalars.len() != end {
                return invalid!("an operand of phi %{} has the wrong type", phi.result());
            }
        }
        Ok(scalars)
    }

    pub fn write_all(&mut self, first: Variable, scalars: &[Value]) -> Result<()> {
        for (variable, &scalar) in (first.0..).map(Variable).zip(scalars) {
            self.require_type(scalar, self.b.variable_type(variable))?;
            self.b.write(variable, scalar);
        }
        Ok(())
    }

    /// Writes the variables of a block's phis.
    pub fn carry(&mut self, block: Id, arrival: Arrival, carried: Variable) -> Result<()> {
        if !self.module.marks(block).contains(Marks::HAS_PHIS) {
            return Ok(());
        }
        let scalars = match arrival {
            Arrival::From(predecessor) => self.phi_operands(block, predecessor)?,
            Arrival::Merged(first) if first == carried => return Ok(()),
            Arrival::Merged(first) => self.read_phis(block, first)?,
        };
        self.write_all(carried, &scalars)
    }

    fn read_phis(&mut self, block: Id, first: Variable) -> Result<Scalars> {
        let mut count = 0;
        for phi in self.phis(block) {
            let ty = self.ty(phi.result_type())?;
            count += self.types[ty].scalars;
        }
        Ok(self.read_all(first, count))
    }

    fn read_all(&mut self, first: Variable, count: u32) -> Scalars {
        let variables = (first.0..first.0 + count).map(Variable);
        variables.map(|variable| self.b.read(variable)).collect()
    }

    /// Follows an edge.
    pub fn branch(&mut self, target: Id, arrival: Arrival) -> Result<Step> {
        let marks = self.module.marks(target);
        let is_innermost = self
            .flow
            .open
            .last()
            .is_some_and(|open| open.target == target);
        if (is_innermost || marks.intersects(Marks::MERGE | Marks::LOOP_HEADER))
            && let Some(index) = self.flow.find(target)
        {
            self.carry(target, arrival, self.flow.open[index].carried)?;
            return self.exit(index);
        }
        if marks.contains(Marks::LOOP_HEADER) {
            return self.open_loop(target, arrival);
        }
        self.enter_block(target, arrival)
    }

    pub fn exit(&mut self, index: usize) -> Result<Step> {
        let is_innermost = index + 1 == self.flow.open.len();
        let construct = &mut self.flow.open[index];
        if matches!(construct.kind, Kind::If(_)) && !is_innermost {
            return invalid!(
                "a branch to %{} leaves more than one selection",
                construct.target
            );
        }
        construct.reached = true;
        self.b.exit(construct.label);
        Ok(Step::EndArm)
    }

    pub fn enter_block(&mut self, block: Id, arrival: Arrival) -> Result<Step> {
        let start = self.module.block(block, self.flow.function())?;
        if self.module.marks(block).contains(Marks::HAS_PHIS) {
            let scalars = match arrival {
                Arrival::From(predecessor) => self.phi_operands(block, predecessor)?,
                Arrival::Merged(first) => self.read_phis(block, first)?,
            };
            let mut start = self.values.scalars.len();
            self.values.scalars.extend_from_slice(&scalars);
            for phi in self.phis(block) {
                let ty = self.ty(phi.result_type())?;
                let end = start + self.types[ty].scalars as usize;
                self.define_as(phi, start..end)?;
                start = end;
            }
        }
        self.flow.block = block;
        Ok(Step::Run(start))
    }

    /// `OpBranchConditional`, with the merge block that its header names, if it is one.
    pub fn conditional(&mut self, instruction: Instruction, merge: Option<Id>) -> Result<Step> {
        let condition = self.scalar(instruction.operand(0), Class::Boolean)?;
        let [then, otherwise] = [1, 2].map(|index| instruction.operand(index));
        let from = self.flow.block;
        let decided = self
            .b
            .constant_of(condition)
            .or((then == otherwise).then_some(1));
        if let Some(truth) = decided {
            return self.branch(
                if truth != 0 { then } else { otherwise },
                Arrival::From(from),
            );
        }
        let target = match merge {
            Some(merge) => merge,
            None => self.implied_merge([then, otherwise])?,
        };
        self.open_if(
            condition,
            target,
            Otherwise::Branch {
                from,
                to: otherwise,
            },
        )?;
        self.branch(then, Arrival::From(from))
    }

    /// A conditional branch without a merge instruction leaves some construct on one side. The
    /// side that stays the furthest in is what runs after the `If`.
    fn implied_merge(&self, targets: [Id; 2]) -> Result<Id> {
        let depths = targets.map(|target| self.flow.find(target));
        // Only the innermost `If` can be left, so its target has to be that of the new one too.
        let is_if = |index: usize| matches!(self.flow.open[index].kind, Kind::If(_));
        let ends_if = depths.iter().position(|depth| depth.is_some_and(is_if));
        // The header of a selection with a constant condition opens nothing.
        let is_merge = |&target: &Id| self.module.marks(target).contains(Marks::MERGE);
        let side = ends_if.or(match depths {
            [Some(first), Some(second)] => Some(usize::from(second > first)),
            [None, Some(_)] => Some(0),
            [Some(_), None] => Some(1),
            [None, None] => targets.iter().position(is_merge),
        });
        match side {
            Some(side) => Ok(targets[side]),
            None => invalid!("a conditional branch lacks its merge instruction"),
        }
    }

    fn end_arm(&mut self) -> Result<Step> {
        if let Some(Construct {
            kind: Kind::If(pending),
            ..
        }) = self.flow.open.last_mut()
            && let Some(otherwise) = pending.take()
        {
            self.b.begin_else();
            return match otherwise {
                Otherwise::Branch { from, to } => self.branch(to, Arrival::From(from)),
                Otherwise::Cases(cases) => self.next_cases(cases),
            };
        }
        self.b.end();
        let Some(construct) = self.flow.open.pop() else {
            return Ok(Step::EndArm);
        };
        let frame = matches!(construct.kind, Kind::Call)
            .then(|| self.flow.frames.pop())
            .flatten();
        match (construct.kind, frame) {
            _ if !self.b.is_reachable() => Ok(Step::EndArm),
            (Kind::Latch, _) => Ok(Step::EndArm),
            (Kind::Case(rest), _) => self.next_cases(rest),
            _ if !construct.reached => Ok(self.fall_out()),
            (_, Some(frame)) => self.resume(frame, construct.carried),
            (_, None) => self.branch(construct.target, Arrival::Merged(construct.carried)),
        }
    }

    /// `OpKill`. Direct3D's discard is a demotion, and games rely on derivatives after it, so the
    /// lanes go on as helpers.
    pub fn kill(&mut self) -> Step {
        self.demote();
        self.fall_out()
    }

    pub fn demote(&mut self) {
        let always = self.b.boolean(true);
        self.b.emit(ir::Op::Demote, Type::VOID, &[always]);
    }

    /// Takes killed lanes to where they can next meet live ones. They leave the innermost loop,
    /// since it may have no other end for them.
    fn fall_out(&mut self) -> Step {
        let open = &self.flow.open;
        let innermost_loop = open.iter().rfind(|open| matches!(open.kind, Kind::Loop));
        if let Some(construct) = innermost_loop.or(open.last()) {
            self.b.exit(construct.label);
        }
        Step::EndArm
    }

    pub fn call(&mut self, instruction: Instruction) -> Result<Step> {
        self.enter_function(instruction.argument(0), instruction.at, instruction.rest(3))
    }

    fn enter_function(&mut self, function: Id, call: u32, arguments: &[Id]) -> Result<Step> {
        if self
            .flow
            .frames
            .iter()
            .any(|frame| frame.function == function)
        {
            return invalid!("function %{function} calls itself");
        }
        let header = self.module.expect(function, Op::Function)?;
        let carried = self.b.next_variable();
        self.declare_carried(header.result_type())?;
        let mut arguments = arguments.iter();
        let mut next = self.module.instruction(header.end())?;
        while next.op != Some(Op::Label) {
            match next.op {
                Some(Op::FunctionParameter) => {
                    let meaning: Meaning = self.meaning(arguments.next().copied().unwrap_or(0))?;
                    self.values.set(next.result(), meaning)?;
                }
                Some(Op::FunctionEnd) => return invalid!("function %{function} has no body"),
                _ => {}
            }
            self.spend(1)?;
            next = self.module.instruction(next.end())?;
        }
        self.flow.frames.push(Frame {
            function,
            call,
            caller_block: self.flow.block,
            base: self.flow.open.len(),
        });
        let label = self.b.begin_block();
        self.push(Kind::Call, label, function, carried)?;
        self.flow.block = next.operand(0);
        Ok(Step::Run(next.end()))
    }

    /// `OpReturn` and `OpReturnValue`.
    pub fn leave_function(&mut self, value: Option<Id>) -> Result<Step> {
        let index = self.flow.frames.last().map_or(0, |frame| frame.base);
        if let Some(value) = value {
            let scalars = self.scalars(value)?;
            if scalars.len() != self.returned_scalars(self.flow.function())? as usize {
                return invalid!("%{value} does not have the function's return type");
            }
            self.write_all(self.flow.open[index].carried, &scalars)?;
        }
        self.exit(index)
    }

    fn returned_scalars(&mut self, function: Id) -> Result<u32> {
        let ty = self.ty(self.module.definition(function)?.result_type())?;
        Ok(self.types[ty].scalars)
    }

    fn resume(&mut self, frame: Frame, returned: Variable) -> Result<Step> {
        if frame.call == 0 {
            return Ok(Step::EndArm);
        }
        let call = self.module.instruction(frame.call)?;
        let count = self.returned_scalars(frame.function)?;
        let scalars = self.read_all(returned, count);
        self.define(call, &scalars)?;
        self.flow.block = frame.caller_block;
        Ok(Step::Run(call.end()))
    }
}
