//! Copies the live part of a function through a builder, which simplifies it again.
//!
//! Phis become variables on the way, so the copy's control flow may differ from the original's:
//! constant branches go, loops are unrolled, and what follows an early exit leaves its `else`.

use smallvec::SmallVec;

use super::Liveness;
use super::arrays::Promoted;
use super::count::{Count, Forecaster, Limit};
use crate::Result;
use crate::build::{Builder, Variable};
use crate::ir::{Function, Note, Op, Value};

/// Is offered each live instruction that is not arithmetic, a tuple or control flow. It may
/// build a replacement and give its value ([`Value::NONE`] if it has none), or give `None` to
/// have the instruction copied. It also sees each construct's label, and may build ahead of it.
pub type Rewrite<'a> = dyn FnMut(&mut Rebuild, Value) -> Result<Option<Value>> + 'a;

pub struct Rebuild<'a> {
    pub old: &'a Function,
    pub live: &'a Liveness,
    pub builder: &'a mut Builder,
    /// Variables that the rewrite itself may write anywhere, so every loop must carry them.
    pub always_carried: Vec<Variable>,
    /// Per old value: its copy.
    copies: Vec<Value>,
    targets: Vec<Target>,
    /// An old note, and its copy.
    last_note: (Note, Note),
    /// How many more instructions unrolling may add.
    pub(super) unroll_budget: usize,
    pub(super) promoted: Promoted,
    /// The old counters of the open loops that have left every array that they index.
    pub(super) exhausted: Vec<Value>,
}

/// An open construct of the old function.
struct Target {
    old: Value,
    new: Value,
    /// The variables of its live phis are numbered from here.
    results: Variable,
}

/// What lies between two markers.
#[derive(Clone, Copy)]
struct Arm {
    opening: Value,
    closing: Value,
    /// Its last exit is left out, since running off the new arm gets to the same place.
    runs_off: bool,
}

impl Arm {
    fn between(opening: Value, closing: Value) -> Arm {
        Arm {
            opening,
            closing,
            runs_off: false,
        }
    }
}

/// How many early exits of one arm become nested `if`s. Each level costs a lane mask.
const MOST_EARLY_EXITS: u32 = 16;

/// How many levels of `if`s whose arms all go to one place meet again before they go there.
const DEEPEST_COMMON_EXIT: u32 = 3;

/// What the code after the copy of a construct is.
#[derive(Clone, Copy)]
enum Sequel {
    Plain,
    /// The `else` of an `if` that has been left open.
    Else,
    /// Only an exit to this old label, whose results have been given.
    Exit(Value),
}

/// The live `LoopPhi`s that change, and their variables.
type Carried = SmallVec<[(Value, Variable); 8]>;

impl<'a> Rebuild<'a> {
    /// The builder may already hold code, and constructs that are open.
    pub fn new(old: &'a Function, live: &'a Liveness, builder: &'a mut Builder) -> Self {
        Rebuild {
            old,
            live,
            builder,
            always_carried: Vec::new(),
            copies: vec![Value::NONE; old.value_count()],
            targets: Vec::new(),
            last_note: Default::default(),
            unroll_budget: 0,
            promoted: Promoted::default(),
            exhausted: Vec::new(),
        }
    }

    pub fn run(&mut self, rewrite: &mut Rewrite) -> Result<()> {
        self.arm(Arm::between(Value::NONE, self.old.next_value()), rewrite)
    }

    /// The copy of a constant, or of an old value that has been passed.
    #[inline]
    pub fn copy_of(&mut self, value: Value) -> Value {
        match self.copies[value.index()].present() {
            Some(copy) => copy,
            None if value.is_none() => value,
            None => self.copy_constant(value),
        }
    }

    /// The copy of one of an old instruction's arguments.
    pub fn argument(&mut self, value: Value, position: usize) -> Value {
        self.copy_of(self.old.argument(value, position))
    }

    fn copy_constant(&mut self, value: Value) -> Value {
        let instruction = &self.old[value];
        let Some(bits) = instruction.constant() else {
            return self.builder.undef(instruction.ty);
        };
        self.copies[value.index()] = self.builder.constant(instruction.ty, bits);
        self.copies[value.index()]
    }

    fn arm(&mut self, arm: Arm, rewrite: &mut Rewrite) -> Result<()> {
        let old = self.old;
        let mut value = arm.opening.next();
        // The `if`s whose `else` the rest of this arm has become.
        let mut open_ifs = 0;
        let mut left_to = None;
        while value < arm.closing && self.builder.is_reachable() {
            let instruction = &old[value];
            let is_live = self.live.is_live(value);
            self.take_note(instruction.note);
            match instruction.op {
                Op::Alu(alu) if is_live => {
                    let [x, y, z] = instruction.alu().map(|alu| alu.1).unwrap_or_default();
                    let arguments = [self.copy_of(x), self.copy_of(y), self.copy_of(z)];
                    let (ty, flags) = (instruction.ty, instruction.flags);
                    self.copies[value.index()] = self.builder.alu_with(alu, ty, flags, arguments);
                }
                Op::If { end, .. } | Op::Block { end } | Op::Loop { end, .. } => {
                    if is_live {
                        rewrite(self, value)?;
                        let tail = self.tail_of(arm).filter(|_| open_ifs < MOST_EARLY_EXITS);
                        match self.construct(value, tail, rewrite)? {
                            Sequel::Plain => {}
                            Sequel::Else => (open_ifs, left_to) = (open_ifs + 1, tail),
                            Sequel::Exit(label) => {
                                left_to = Some(label);
                                break;
                            }
                        }
                    }
                    value = end;
                }
                Op::Exit { label, edge } => {
                    self.give_results(label, edge);
                    left_to = Some(label);
                    break;
                }
                Op::Unreachable => self.builder.unreachable(),
                Op::Nop | Op::Constant | Op::Undef | Op::Phi | Op::LoopPhi => {}
                _ if is_live => self.copies[value.index()] = self.instruction(value, rewrite)?,
                _ => {}
            }
            value = value.next();
        }
        for _ in 0..open_ifs {
            self.builder.end();
        }
        if let Some(label) = left_to.filter(|_| !arm.runs_off) {
            self.leave(label);
        }
        Ok(())
    }

    #[inline]
    fn take_note(&mut self, note: Note) {
        // The old function still has notes only if the builder was not given them.
        if !self.old.info.is_annotated {
            self.builder.note = note;
            return;
        }
        if self.last_note.0 != note {
            self.builder.annotate(|_| self.old.info.describe(note));
            self.last_note = (note, self.builder.note);
        }
        self.builder.note = self.last_note.1;
    }

    /// The block that an arm ends by leaving.
    fn tail_of(&self, arm: Arm) -> Option<Value> {
        let label = self
            .destination(arm.closing)
            .filter(|_| !arm.opening.is_none())?;
        matches!(self.old[label].op, Op::Block { .. }).then_some(label)
    }

    #[inline(never)]
    fn instruction(&mut self, value: Value, rewrite: &mut Rewrite) -> Result<Value> {
        let old = self.old;
        let instruction = &old[value];
        let replacement = match instruction.op {
            Op::Tuple | Op::Extract(_) => None,
            Op::Subscript { length: 1 } => Some(self.builder.word(0)),
            Op::Subscript { .. } => Some(self.argument(value, 0)),
            _ => match self.access_promoted(value) {
                None => rewrite(self, value)?,
                promoted => promoted,
            },
        };
        if let Some(replacement) = replacement {
            return Ok(replacement);
        }
        let arguments = old.arguments(value).iter();
        let arguments: SmallVec<[Value; 16]> = arguments.map(|&each| self.copy_of(each)).collect();
        let (op, ty, flags) = (instruction.op, instruction.ty, instruction.flags);
        Ok(self.builder.emit_with(op, ty, flags, &arguments))
    }

    fn live_phis(&self, marker: Value) -> impl Iterator<Item = Value> + use<'a> {
        let live = self.live;
        self.old.phis(marker).filter(|&phi| live.is_live(phi))
    }

    fn construct(
        &mut self,
        label: Value,
        tail: Option<Value>,
        rewrite: &mut Rewrite,
    ) -> Result<Sequel> {
        let end = self.old.end_of(label);
        let results = self.builder.next_variable();
        for phi in self.live_phis(end) {
            self.builder.declare_here(self.old[phi].ty);
        }
        self.targets.push(Target {
            old: label,
            new: Value::NONE,
            results,
        });
        let mut sequel = Sequel::Plain;
        match self.old[label].op {
            Op::If { .. } => sequel = self.branch(label, tail, rewrite)?,
            Op::Loop { unroll, .. } => self.cycle(label, end, unroll, rewrite)?,
            _ => {
                self.open_block();
                self.arm(Arm::between(label, end), rewrite)?;
                self.builder.end();
            }
        }
        self.targets.pop();
        for (phi, number) in self.live_phis(end).zip(results.0..) {
            self.copies[phi.index()] = self.builder.read(Variable(number));
        }
        Ok(sequel)
    }

    fn open_block(&mut self) {
        let new = self.builder.begin_block();
        self.retarget(new);
    }

    fn retarget(&mut self, new: Value) {
        if let Some(target) = self.targets.last_mut() {
            target.new = new;
        }
    }

    fn target(&self, label: Value) -> Option<&Target> {
        self.targets.iter().rfind(|target| target.old == label)
    }

    fn give_results(&mut self, label: Value, edge: u32) {
        let first = self.target(label).map_or(0, |target| target.results.0);
        for (phi, number) in self.live_phis(self.old.end_of(label)).zip(first..) {
            let result = self.argument(phi, edge as usize);
            self.builder.write(Variable(number), result);
        }
    }

    /// An `if` has no new label: it is left by running off its arm.
    fn leave(&mut self, label: Value) {
        if let Some(new) = self.target(label).and_then(|target| target.new.present()) {
            self.builder.exit(new);
        }
    }

    /// The label that an arm ends by going to.
    fn destination(&self, closing: Value) -> Option<Value> {
        match self.old.terminator(closing) {
            Op::Exit { label, .. } => Some(label),
            _ => None,
        }
    }

    /// Copies an `if`, whose phis have their variables. One arm that leaves becomes the only arm,
    /// and the other follows the `if`. But where it goes to `tail`, which is also where the code
    /// after the `if` goes, the `if` stays open, and that code becomes its `else`.
    fn branch(
        &mut self,
        label: Value,
        tail: Option<Value>,
        rewrite: &mut Rewrite,
    ) -> Result<Sequel> {
        let Op::If { otherwise, end } = self.old[label].op else {
            return Ok(Sequel::Plain);
        };
        let mut condition = self.argument(label, 0);
        let mut arms = [Arm::between(label, otherwise), Arm::between(otherwise, end)];
        let exit = self.common_exit(label, DEEPEST_COMMON_EXIT);
        arms.iter_mut()
            .for_each(|arm| arm.runs_off = exit.is_some());
        if let Some(truth) = self.builder.constant_of(condition) {
            self.arm(arms[usize::from(truth == 0)], rewrite)?;
            return Ok(exit.map_or(Sequel::Plain, Sequel::Exit));
        }
        if let Some(exit) = exit {
            self.builder.begin_if(condition);
            self.arm(arms[0], rewrite)?;
            self.builder.begin_else();
            self.arm(arms[1], rewrite)?;
            self.builder.end();
            return Ok(Sequel::Exit(exit));
        }
        let [then_rejoins, else_rejoins] =
            arms.map(|arm| self.destination(arm.closing) == Some(label));
        if then_rejoins && (!else_rejoins || self.is_empty(label, otherwise)) {
            condition = self.builder.not(condition);
            arms.swap(0, 1);
        }
        let [mut first, second] = arms;
        first.runs_off = then_rejoins != else_rejoins
            && tail.is_some()
            && self.destination(first.closing) == tail;
        self.builder.begin_if(condition);
        self.arm(first, rewrite)?;
        if first.runs_off {
            self.builder.begin_else();
            self.arm(second, rewrite)?;
        } else if then_rejoins && else_rejoins {
            self.builder.begin_else();
            self.arm(second, rewrite)?;
            self.builder.end();
        } else {
            self.builder.end();
            self.arm(second, rewrite)?;
        }
        Ok(if first.runs_off {
            Sequel::Else
        } else {
            Sequel::Plain
        })
    }

    /// The block that both arms of an `if` end by leaving, perhaps from further such `if`s.
    fn common_exit(&self, label: Value, depth: u32) -> Option<Value> {
        let old = self.old;
        let Op::If { otherwise, end } = old[label].op else {
            return None;
        };
        let exit = |closing| {
            let last = old.before(closing);
            match (old[last].op, old[old.before(last)].op) {
                (Op::Exit { label, .. }, _) => Some(label),
                (Op::Unreachable, Op::End { label, .. }) if depth > 1 => {
                    self.common_exit(label, depth - 1)
                }
                _ => None,
            }
        };
        let first = exit(otherwise).filter(|&to| matches!(old[to].op, Op::Block { .. }))?;
        (exit(end)? == first && self.live.is_live(first)).then_some(first)
    }

    fn is_empty(&self, opening: Value, closing: Value) -> bool {
        let mut inside = (opening.0 + 1..closing.0).map(Value);
        !inside.any(|value| self.live.is_live(value) && !self.old[value].op.floats())
    }

    /// A block around any peeled iterations and, if they may not be all, the loop itself.
    fn cycle(
        &mut self,
        label: Value,
        end: Value,
        hint: Option<bool>,
        rewrite: &mut Rewrite,
    ) -> Result<()> {
        let carried = self.carried(label);
        let (peeled, exhausted) = match self.unrolled_count(label) {
            None => (0, None),
            Some(Count {
                repeats,
                limit: Limit::Subscript(counter),
            }) => (repeats, Some(counter)),
            Some(count) => (count.repeats + 1, None),
        };
        if peeled > 0 {
            self.open_block();
        }
        for _ in 0..peeled {
            self.iteration(label, &carried, rewrite)?;
        }
        if self.builder.is_reachable() {
            let mut written = self.promoted.written_between(self.old, label, end);
            written.extend(carried.iter().map(|&(_, variable)| variable));
            written.extend(&self.always_carried);
            let new = self.builder.begin_loop(&written, hint);
            if peeled == 0 {
                self.retarget(new);
            }
            self.exhausted.extend(exhausted);
            self.iteration(label, &carried, rewrite)?;
            self.exhausted.pop_if(|last| exhausted == Some(*last));
            self.builder.end();
        }
        if peeled > 0 {
            self.builder.end();
        }
        Ok(())
    }

    fn unrolled_count(&mut self, label: Value) -> Option<Count> {
        if !self.old.repeats(label) {
            let (repeats, limit) = (0, Limit::Constant);
            return Some(Count { repeats, limit });
        }
        let new = &self.builder.function;
        let forecaster = Forecaster {
            function: self.old,
            info: &new.info,
            root: label,
            known: &|value| match self.copies[value.index()].present() {
                Some(copy) => new.known(copy),
                None => self.old.known(value),
            },
        };
        let unrolled = (self.unroll_budget > 0).then(|| forecaster.unrolled())??;
        self.unroll_budget = self.unroll_budget.checked_sub(unrolled.instructions)?;
        Some(unrolled.count)
    }

    fn carried(&mut self, label: Value) -> Carried {
        let mut carried = Carried::new();
        for phi in self.live_phis(label) {
            let initial = self.argument(phi, 0);
            self.copies[phi.index()] = initial;
            if ![phi, self.old.argument(phi, 0)].contains(&self.old.argument(phi, 1)) {
                let variable = self.builder.declare_here(self.old[phi].ty);
                self.builder.write(variable, initial);
                carried.push((phi, variable));
            }
        }
        carried
    }

    fn iteration(&mut self, label: Value, carried: &Carried, rewrite: &mut Rewrite) -> Result<()> {
        if !self.builder.is_reachable() {
            return Ok(());
        }
        for &(phi, variable) in carried {
            self.copies[phi.index()] = self.builder.read(variable);
        }
        self.arm(Arm::between(label, self.old.end_of(label)), rewrite)?;
        for &(phi, variable) in carried {
            let next = self.argument(phi, 1);
            self.builder.write(variable, next);
        }
        Ok(())
    }
}
