//! What selection must know ahead: use counts, divergence, where lanes part, and how long helper
//! lanes are needed.

use raddle_isa::Generation;

use super::Options;
use crate::abi::Stage;
use crate::ir::{
    Access, Alu, Coherence, Effect, Function, HardwareOp, Op, Scan, Space, SubgroupOp, Type, Value,
};

/// The cost of what must not run with no lanes, or is slow to: memory, messages and branches.
const MUST_SKIP: u32 = 64;
/// Passes over a loop before all its phis are taken to be divergent, which keeps the time linear.
const MOST_PASSES: u8 = 6;
/// Loops within so many others settle in those passes, so that the time is linear in the depth.
const DEEPEST_REPEATED: usize = 4;
/// From this many instructions, a GFX11 shader turns helpers on just to interpolate: three more
/// instructions matter less than the whole-wave registers that it would need without them.
const LARGE_SHADER: usize = 160;

/// How a value varies, and so where it lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    #[default]
    Scalar,
    /// The same in all lanes, but made by a vector instruction.
    Vector,
    Divergent,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Marks: u8 {
        /// A label that lanes reach at different times; an exit that leaves other lanes waiting.
        const DIVERGENT = 1;
        /// A construct that some lanes leave for an outer label, or die in, while others stay.
        const ESCAPED = 1 << 1;
        /// A label that lanes reach from different iterations of a loop.
        const AFTER_LOOP = 1 << 2;
        /// A kill that switches lanes off, and does not merely note them as helpers.
        const REMOVES_LANES = 1 << 3;
        /// A tuple that is used other than by `Extract`.
        const USED_WHOLE = 1 << 4;
    }
}

#[derive(Clone, Copy, Default)]
struct Facts {
    /// Saturates.
    uses: u8,
    level: Level,
    marks: Marks,
}

pub struct Analysis {
    facts: Vec<Facts>,
    /// For each instruction, the summed cost of those before it.
    costs: Vec<u32>,
    /// Helper lanes run up to this instruction, which is outside all constructs. It is
    /// [`Value::NONE`] if they never do.
    pub exact_from: Value,
    /// The last instruction that depends on exec.
    pub last_work: Value,
    pub arguments: Vec<Value>,
    pub terminates: bool,
    /// Some arithmetic gives 16 bits.
    pub has_halves: bool,
    /// Something may round to a half or a double.
    pub rounds_others: bool,
    /// There is a swizzle or a shuffle.
    pub moves_lanes: bool,
}

/// An arm that is nothing but an `Exit`. Its `if` is a conditional exit, followed by the other arm.
#[derive(Clone, Copy)]
pub struct BareArm {
    pub exit: Value,
    pub is_else: bool,
    /// The start of the other arm.
    pub rest: Value,
}

impl BareArm {
    pub fn of(function: &Function, label: Value) -> Option<BareArm> {
        let Op::If { otherwise, .. } = function[label].op else {
            return None;
        };
        let arm = |marker: Value, other: Value| match function[marker.next()].op {
            Op::Exit { label: target, .. } => {
                let (exit, is_else, rest) = (marker.next(), marker == otherwise, other.next());
                Some((
                    BareArm {
                        exit,
                        is_else,
                        rest,
                    },
                    target != label,
                ))
            }
            _ => None,
        };
        match (arm(label, otherwise), arm(otherwise, label)) {
            (Some((_, false)), Some((outward, true))) => Some(outward),
            (first, second) => first.or(second).map(|(arm, _)| arm),
        }
    }
}

impl Analysis {
    pub fn of(function: &Function, options: Options) -> Analysis {
        let mut analysis = Analysis {
            facts: vec![Facts::default(); function.value_count()],
            costs: Vec::with_capacity(function.value_count() + 1),
            exact_from: Value::NONE,
            last_work: Value::NONE,
            arguments: Vec::new(),
            terminates: false,
            has_halves: false,
            rounds_others: false,
            moves_lanes: false,
        };
        analysis.survey(function, options);
        let mut walk = Divergence {
            function,
            options,
            analysis,
            open: Vec::new(),
            passes: Vec::new(),
            is_unsettled: false,
        };
        let mut value = Value::NONE.next();
        while value < function.next_value() {
            // What is divergent cannot rise further, so a loop's later passes skip most of it.
            value = if walk.analysis.is_uniform(value) {
                walk.visit(value)
            } else {
                value.next()
            };
        }
        walk.analysis
    }

    #[inline]
    pub fn uses(&self, value: Value) -> u8 {
        self.facts[value.index()].uses
    }

    #[inline]
    pub fn level(&self, value: Value) -> Level {
        self.facts[value.index()].level
    }

    #[inline]
    pub fn is_uniform(&self, value: Value) -> bool {
        self.level(value) != Level::Divergent
    }

    #[inline]
    pub fn has(&self, value: Value, marks: Marks) -> bool {
        self.facts[value.index()].marks.intersects(marks)
    }

    /// Roughly how many instructions run between two places.
    pub fn cost_between(&self, from: Value, to: Value) -> u32 {
        self.costs[to.index()].wrapping_sub(self.costs[from.index() + 1])
    }

    #[inline]
    fn count_use(&mut self, value: Value) {
        let uses = &mut self.facts[value.index()].uses;
        *uses = uses.saturating_add(1);
    }

    fn survey(&mut self, function: &Function, options: Options) {
        let is_fragment = function.info.stage == Stage::Fragment;
        let interpolates_in_quads = options.chip.generation() >= Generation::Gfx11
            && function.value_count() >= LARGE_SHADER;
        let (mut cost, mut depth, mut needs_helpers) = (0u32, 0u32, false);
        self.costs.push(0);
        for value in function.values() {
            let op = &function[value].op;
            if needs_helpers && depth == 0 && !matches!(op, Op::Phi) {
                (self.exact_from, needs_helpers) = (value, false);
            }
            self.costs.push(cost);
            let own_cost = cost_of(op);
            cost = cost.wrapping_add(own_cost);
            if own_cost != 0 {
                self.last_work = value;
            }
            if let Some((alu, arguments)) = function[value].alu() {
                arguments
                    .into_iter()
                    .for_each(|argument| self.count_use(argument));
                let bits = function[value].ty.bits;
                if bits == 16 || bits == 64 {
                    self.has_halves |= bits == 16;
                    self.rounds_others |= !has_scalar_form(alu);
                }
                continue;
            }
            let marks = if matches!(op, Op::Extract(_)) {
                Marks::empty()
            } else {
                Marks::USED_WHOLE
            };
            for &argument in function.arguments(value) {
                self.count_use(argument);
                self.facts[argument.index()].marks |= marks;
            }
            use HardwareOp::*;
            match op {
                Op::If { .. } | Op::Block { .. } | Op::Loop { .. } => depth += 1,
                Op::End { .. } => depth -= 1,
                Op::Terminate => self.terminates = true,
                Op::Subgroup(SubgroupOp::Derivative { .. } | SubgroupOp::Reduce { .. })
                    if function[value].ty.bits != 32 =>
                {
                    self.rounds_others = true;
                    needs_helpers |= is_fragment;
                }
                Op::Subgroup(op) => {
                    needs_helpers |= is_fragment && reads_quad(op);
                    self.moves_lanes |=
                        reads_quad(op) && !matches!(op, SubgroupOp::Derivative { .. });
                }
                Op::Hardware(Image(image)) => {
                    needs_helpers |= is_fragment && image.needs_derivatives();
                }
                Op::Hardware(Interpolate { .. } | LoadParameter { .. }) => {
                    needs_helpers |= interpolates_in_quads && depth == 0;
                }
                Op::Hardware(
                    ScalarArgument { .. } | VectorArgument { .. } | PrologArgument { .. },
                ) => self.arguments.push(value),
                _ => {}
            }
        }
        self.costs.push(cost);
        if needs_helpers {
            self.exact_from = function.next_value();
        }
    }
}

fn reads_quad(op: &SubgroupOp) -> bool {
    use SubgroupOp::*;
    matches!(
        op,
        Derivative { .. } | QuadPermute(_) | QuadAny | QuadAll | Shuffle | Swizzle { .. }
    )
}

#[inline]
fn cost_of(op: &Op) -> u32 {
    match op {
        Op::Alu(alu) if alu.is_transcendental() => 3,
        Op::Alu(_) | Op::Tuple => 1,
        Op::Nop | Op::Constant | Op::Undef | Op::Extract(_) | Op::Phi | Op::LoopPhi => 0,
        Op::Block { .. } | Op::Else { .. } | Op::End { .. } => 0,
        Op::Exit { .. } | Op::Unreachable => 0,
        Op::Load(access) | Op::Store(access) if access.space == Space::Workgroup => 4,
        _ => MUST_SKIP,
    }
}

/// Whether a load goes through the scalar cache when its address is uniform.
pub fn suits_scalar_cache(function: &Function, load: Value, access: Access) -> bool {
    let is_fixed = function.constant(function.argument(load, 1)).is_some();
    let aligned = access.align >= 4 || is_fixed && access.space != Space::Global;
    let bytes = function[load].ty.bytes();
    let within_dwords = access.offset.is_multiple_of(4) || access.offset % 4 + bytes <= 4;
    let cached = !matches!(access.space, Space::Workgroup | Space::Scratch);
    cached && aligned && within_dwords && access.load_effect() == Effect::ReadsConstant
}

/// Whether a conversion to an integer is the reciprocal that a uniform division starts from. The
/// rest of the division is then worth moving to the scalar unit.
pub fn starts_uniform_division(function: &Function, analysis: &Analysis, value: Value) -> bool {
    let float = function.argument(value, 0);
    let scaled = function.match_alu(float, Alu::FMul);
    let is_reciprocal =
        scaled.is_some_and(|[inner, ..]| function.match_alu(inner, Alu::FRcp).is_some());
    is_reciprocal && function[value].ty == Type::B32 && analysis.is_uniform(float)
}

/// Whether the scalar unit can do it.
#[inline]
#[rustfmt::skip]
fn has_scalar_form(alu: Alu) -> bool {
    use Alu::*;
    matches!(alu, Select | IAdd | ISub | IMul | UMulHigh | SMulHigh | UMul24 | IAbs
        | UMin | UMax | SMin | SMax | And | Or | Xor | Not | Shl | UShr | SShr
        | UBitField | SBitField | BitSelect | BitReverse | BitCount | FindLsb | UFindMsb | SFindMsb
        | FNeg | FAbs | ZeroExtend | SignExtend | Truncate | High | Pack)
}

struct Open {
    label: Value,
    /// Some lanes are waiting at this construct's `Else` or `End`.
    has_waiting: bool,
    /// A divergent `if` with two real arms, in the first.
    before_else: bool,
    bare_else: bool,
    is_loop: bool,
    /// In this pass over the loop, lanes first began to wait at its end or beyond.
    lanes_parted: bool,
}

/// A walk of the tree that repeats each loop until its facts settle. Facts only ever rise.
struct Divergence<'a> {
    function: &'a Function,
    options: Options,
    analysis: Analysis,
    open: Vec<Open>,
    /// Per open loop: how often it has been walked.
    passes: Vec<u8>,
    /// A loop too deep to be repeated by itself has learnt something.
    is_unsettled: bool,
}

impl Divergence<'_> {
    #[inline]
    fn visit(&mut self, value: Value) -> Value {
        let function = self.function;
        let instruction = &function[value];
        let level = match instruction.op {
            Op::Alu(Alu::FToU) if starts_uniform_division(function, &self.analysis, value) => {
                Level::Scalar
            }
            Op::Alu(alu) => {
                let own = if has_scalar_form(alu) {
                    Level::Scalar
                } else {
                    Level::Vector
                };
                let [a, b, c] = instruction
                    .alu()
                    .map_or([Value::NONE; 3], |(_, arguments)| arguments);
                let level = |each| self.analysis.level(each);
                own.max(level(a)).max(level(b)).max(level(c))
            }
            Op::Nop | Op::Constant | Op::Undef | Op::Clock { .. } => return value.next(),
            Op::Tuple | Op::Extract(_) => self.highest(value),
            Op::If { .. } => return self.open_if(value),
            Op::Else { label } => return self.otherwise(value, label),
            Op::Block { .. } | Op::Loop { .. } => {
                self.push(value);
                return value.next();
            }
            Op::End { label, .. } => return self.close(value, label),
            Op::Exit { .. } => {
                self.exit(value, false);
                return value.next();
            }
            Op::Demote | Op::Terminate => {
                self.kill(value);
                return value.next();
            }
            Op::Phi | Op::Repeat { .. } | Op::Unreachable => return value.next(),
            Op::LoopPhi => self.analysis.level(function.argument(value, 0)),
            Op::Load(access) => self.load(value, access),
            Op::Subgroup(op) => self.subgroup(value, op),
            Op::Hardware(HardwareOp::ScalarArgument { .. } | HardwareOp::TrapRegister { .. }) => {
                Level::Scalar
            }
            Op::Hardware(HardwareOp::Ordering(_)) => Level::Scalar,
            Op::Hardware(op @ (HardwareOp::IndexedLoad(_) | HardwareOp::Image(_)))
                if op.effect() == Effect::ReadsConstant =>
            {
                self.highest(value).max(Level::Vector)
            }
            _ => Level::Divergent,
        };
        self.raise(value, level);
        value.next()
    }

    /// Gives whether that changed it. Booleans are in SGPRs whatever makes them.
    #[inline]
    fn raise(&mut self, value: Value, level: Level) -> bool {
        let facts = &mut self.analysis.facts[value.index()];
        let is_mask = level == Level::Vector && self.function[value].ty == Type::BOOL;
        let rises = level > facts.level && !is_mask;
        if rises {
            facts.level = level;
        }
        rises
    }

    fn mark(&mut self, value: Value, marks: Marks) {
        self.analysis.facts[value.index()].marks |= marks;
    }

    #[inline]
    fn highest(&self, value: Value) -> Level {
        let levels = self.function.arguments(value).iter();
        levels.fold(Level::Scalar, |most, &each| {
            most.max(self.analysis.level(each))
        })
    }

    fn load(&self, value: Value, access: Access) -> Level {
        let may_race = access
            .coherence
            .intersects(Coherence::COHERENT | Coherence::VOLATILE);
        let [base, offset] =
            [0, 1].map(|at| self.analysis.level(self.function.argument(value, at)));
        let base = if access.space == Space::Buffer {
            Level::Scalar
        } else {
            base
        };
        if base.max(offset) == Level::Divergent || may_race || access.space == Space::Scratch {
            Level::Divergent
        } else if suits_scalar_cache(self.function, value, access) {
            Level::Scalar
        } else {
            Level::Vector
        }
    }

    fn subgroup(&self, value: Value, op: SubgroupOp) -> Level {
        use SubgroupOp::*;
        let level = |position| self.analysis.level(self.function.argument(value, position));
        match op {
            Any | All | Ballot | ReadFirst | ReadLane => Level::Scalar,
            Shuffle if level(1) != Level::Divergent => Level::Scalar,
            Shuffle | Swizzle { .. } | QuadPermute(_) | QuadAny | QuadAll => level(0),
            Reduce {
                scan: Scan::Total,
                cluster,
                ..
            } if u32::from(cluster) >= self.options.wave.lanes() => Level::Scalar,
            _ => Level::Divergent,
        }
    }

    fn push(&mut self, label: Value) -> &mut Open {
        let is_loop = matches!(self.function[label].op, Op::Loop { .. });
        self.passes.extend(is_loop.then_some(0));
        self.open.push_mut(Open {
            label,
            // Learning this anew on each pass of an outer loop would take exponential time.
            has_waiting: self.analysis.has(label, Marks::AFTER_LOOP),
            before_else: false,
            bare_else: false,
            is_loop,
            lanes_parted: false,
        })
    }

    fn open_if(&mut self, label: Value) -> Value {
        let divergent = !self.analysis.is_uniform(self.function.argument(label, 0));
        let bare = BareArm::of(self.function, label);
        let open = self.push(label);
        let Some(bare) = bare else {
            open.before_else = divergent;
            return label.next();
        };
        open.bare_else = bare.is_else;
        self.exit(bare.exit, divergent);
        bare.rest
    }

    fn otherwise(&mut self, marker: Value, label: Value) -> Value {
        match self.open.last_mut() {
            Some(open) if open.bare_else => return self.function.end_of(label),
            Some(open) => open.before_else = false,
            None => {}
        }
        marker.next()
    }

    fn exit(&mut self, exit: Value, by_some_lanes: bool) {
        let Op::Exit { label, .. } = self.function[exit].op else {
            return;
        };
        let Some(target) = self.open.iter().rposition(|open| open.label == label) else {
            return;
        };
        let passed = &self.open[target + 1..];
        let leaves_others = passed
            .iter()
            .any(|open| open.has_waiting || open.before_else);
        if !(by_some_lanes || leaves_others || self.open[target].before_else) {
            return;
        }
        self.mark(exit, Marks::DIVERGENT);
        self.mark(label, Marks::DIVERGENT);
        let is_first = !std::mem::replace(&mut self.open[target].has_waiting, true);
        for open in self.open[target..].iter_mut().filter(|open| open.is_loop) {
            open.lanes_parted |= is_first;
            self.analysis.facts[label.index()].marks |= Marks::AFTER_LOOP;
        }
        self.escape(target + 1);
    }

    fn escape(&mut self, outermost: usize) {
        for open in &self.open[outermost..] {
            self.analysis.facts[open.label.index()].marks |= Marks::ESCAPED;
        }
    }

    /// Demoted quads must leave loops, which they might never finish. Elsewhere inside control
    /// flow it is cheaper to let them run on.
    fn kill(&mut self, value: Value) {
        if matches!(self.function[value].op, Op::Terminate)
            || value >= self.analysis.exact_from
            || self.open.is_empty()
            || self.open.iter().any(|open| open.is_loop)
        {
            self.mark(value, Marks::REMOVES_LANES);
            self.escape(0);
        }
    }

    fn close(&mut self, end: Value, label: Value) -> Value {
        if self.must_repeat() {
            return label.next();
        }
        self.open.pop();
        let function = self.function;
        for phi in function.phis(end) {
            let arguments = function.arguments(phi).iter();
            let mut defined = arguments.filter(|&&each| !matches!(function[each].op, Op::Undef));
            let first = defined.next();
            let mixes_lanes = self.analysis.has(label, Marks::DIVERGENT)
                && (self.analysis.has(label, Marks::AFTER_LOOP)
                    || defined.any(|each| Some(each) != first));
            self.raise(
                phi,
                if mixes_lanes {
                    Level::Divergent
                } else {
                    self.highest(phi)
                },
            );
        }
        end.next()
    }

    /// At the end of a loop: whether this pass learnt something that its start did not know.
    fn must_repeat(&mut self) -> bool {
        let Some(open) = self.open.last_mut().filter(|open| open.is_loop) else {
            return false;
        };
        let (label, is_deep) = (open.label, self.passes.len() > DEEPEST_REPEATED);
        let repeated = self.passes.len().min(DEEPEST_REPEATED) - 1;
        self.passes[repeated] = self.passes[repeated].saturating_add((!is_deep).into());
        let passes = self.passes[repeated];
        let mut changed = std::mem::take(&mut open.lanes_parted) | self.is_unsettled;
        for phi in self.function.phis(label) {
            let level = if passes > MOST_PASSES {
                Level::Divergent
            } else {
                self.highest(phi)
            };
            changed |= self.raise(phi, level);
        }
        self.is_unsettled = changed && is_deep;
        if is_deep || !changed {
            self.passes.pop();
        }
        changed && !is_deep
    }
}
