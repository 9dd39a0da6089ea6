//! Instruction selection: closed, lowered IR to machine IR.
//!
//! [`analysis`] finds which values differ between lanes and where lanes part. One forward walk
//! then selects every instruction. A pattern looks back at what defines its arguments and selects
//! the fused form; the parts that it made needless stay behind until [`sweep`] drops them.

mod alu;
mod analysis;
mod control;
mod emit;
mod gcn;
mod geometry;
mod lanes;
mod memory;
mod ordering;
mod pairs;
mod setup;
mod stage;
mod sweep;
mod values;

use raddle_isa::{Chip, Generation, WaveSize};

use crate::ir::hardware::{ImageInstruction, ImageOpcode};
use crate::ir::{Function, HardwareOp, Op, Space, Value};
use crate::mir::{Bank, Program};
use crate::{Error, Result};
use analysis::Analysis;
use control::Flow;
use pairs::Pairs;
pub use setup::scratch_prologue;
use values::{Locations, Stamp};

/// What selection must know besides the function.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub chip: Chip,
    pub wave: WaveSize,
    /// An NGG or merged shader, whose exec the hardware does not initialise.
    pub merged: bool,
}

pub fn select(function: &Function, options: Options) -> Result<Program> {
    let mut selector = Selector::new(function, options);
    selector.begin_shader();
    let mut value = Value::NONE.next();
    while value < function.next_value() {
        value = selector.select(value);
    }
    selector.end_shader();
    if let Some(error) = selector.error {
        return Err(error);
    }
    let mut program = selector.program;
    sweep::sweep(&mut program);
    Ok(program)
}

struct Selector<'a> {
    function: &'a Function,
    options: Options,
    generation: Generation,
    analysis: Analysis,
    pairs: Pairs,
    program: Program,
    locations: Locations,
    flow: Flow,
    /// For each temporary, the position of the instruction that defines it.
    producers: Vec<u32>,
    /// The instruction being selected.
    current: Value,
    /// Where vector results go: whole-wave registers while all lanes are switched on.
    vector_bank: Bank,
    /// The boolean that SCC holds, and whether it is inverted.
    scc: Option<(Value, bool)>,
    m0: Option<(Value, Stamp)>,
    kept: gcn::Kept,
    /// An LDS store that goes with the next one, and its offset.
    waiting_store: Option<(Value, u32)>,
    /// The first refusal. Selection goes on to the end, so that no step needs to return it.
    error: Option<Error>,
}

impl<'a> Selector<'a> {
    fn new(function: &'a Function, options: Options) -> Self {
        let count = function.value_count();
        let mut program = Program::new(options.wave);
        program.scratch_bytes = function.info.scratch_bytes;
        program.lds_bytes = function.info.workgroup_bytes;
        program.float_mode = setup::float_mode(&function.info.float_controls);
        let analysis = Analysis::of(function, options);
        program.temps.reserve(count * 3 / 2);
        program.instructions.reserve(count * 3 / 2);
        program.operands.reserve(count * 4);
        Selector {
            function,
            options,
            generation: options.chip.generation(),
            pairs: Pairs::of(function, &analysis, options.chip),
            analysis,
            waiting_store: None,
            kept: Default::default(),
            program,
            locations: Locations::new(count),
            flow: Flow::default(),
            producers: Vec::with_capacity(count * 3 / 2),
            current: Value::NONE,
            vector_bank: Bank::Vgpr,
            scc: None,
            m0: None,
            error: None,
        }
    }

    /// Selects one instruction, and gives the next.
    #[inline]
    fn select(&mut self, value: Value) -> Value {
        self.current = value;
        if value == self.analysis.exact_from {
            self.drop_helpers();
        }
        if let Some(low) = self.pairs.low_of(value) {
            self.unpack_high(value, low);
            return value.next();
        }
        match self.function[value].op {
            Op::Nop | Op::Undef | Op::Phi | Op::LoopPhi => {}
            Op::Constant => self.define_constant(value),
            Op::Alu(alu) => self.select_alu(value, alu),
            Op::Tuple => self.select_tuple(value),
            Op::Extract(index) => self.select_extract(value, index),

            Op::If { .. } => return self.open_if(value),
            Op::Else { label } => return self.otherwise(value, label),
            Op::Block { .. } => self.open_block(value),
            Op::Loop { .. } => self.open_loop(value),
            Op::End { .. } => self.close(value),
            Op::Exit { .. } => self.exit(value),
            Op::Repeat { .. } => self.repeat(),
            Op::Unreachable => self.unreachable(),
            Op::Demote | Op::Terminate => self.kill(value),
            Op::IsHelper => self.is_helper(value),

            Op::Load(access) => self.load(value, access),
            Op::Store(access) => self.store(value, access),
            Op::Atomic(access, op) => self.atomic(value, access, op),
            Op::Barrier(barrier) => self.barrier(barrier),
            Op::Subgroup(op) => self.select_subgroup(value, op),
            Op::Clock { device } => self.clock(value, device),
            Op::Hardware(op) => self.select_hardware(value, op),
            op @ (Op::Vulkan(_) | Op::LoadLocal(_) | Op::StoreLocal(_) | Op::Subscript { .. }) => {
                self.refuse(Error::internal(format!("{op:?} was not lowered")));
            }
        }
        value.next()
    }

    fn select_hardware(&mut self, value: Value, op: HardwareOp) {
        use HardwareOp::*;
        match op {
            ScalarArgument { .. } | VectorArgument { .. } | PrologArgument { .. } => {}
            TrapRegister { register } => {
                let trap = raddle_isa::Register::new(
                    raddle_isa::Register::TTMP0.index() + u16::from(register),
                    1,
                );
                let copy = emit::emit!(
                    self,
                    raddle_isa::Opcode::SMovB32,
                    crate::mir::Operand::Fixed(trap)
                );
                self.define_words(value, &[copy]);
            }
            LaneBelow => self.lane_below(value),
            IndexedLoad(access) => self.indexed_load(value, access),
            IndexedStore(access) => self.indexed_store(value, access),
            IndexedAtomic(access, op) => self.indexed_atomic(value, access, op),
            Image(image) => self.image(value, image),
            Interpolate {
                attribute,
                component,
            } => self.interpolate(value, attribute, component),
            LoadParameter {
                attribute,
                component,
                vertex,
            } => {
                self.load_parameter(value, attribute, component, vertex);
            }
            WholeQuad => self.whole_quad(value),
            Ordering(step) => self.ordering(value, step),
            Export(export) => self.export(value, export),
            ExportDualSource => self.export_dual_source(value),
            AllocateExports => self.allocate_exports(value),
            GdsAdd { offset } => self.add_to_gds(value, offset),
            RingStore { offset } => self.ring_store(value, offset),
            GeometryMessage(message) => self.geometry_message(value, message),
            OrderedTurn { ends } => self.ordered_turn(value, ends),
            FeedbackCounter { buffer, subtracts } => {
                self.feedback_counter(value, buffer, subtracts)
            }
            JumpToEpilog => self.jump_to_epilog(value),
        }
    }

    #[cold]
    fn refuse(&mut self, error: Error) {
        self.error.get_or_insert(error);
    }

    /// Refuses the current instruction.
    #[cold]
    fn unsupported(&mut self) {
        let instruction = &self.function[self.current];
        let (op, ty, chip) = (instruction.op, instruction.ty, self.options.chip.gfx_name());
        let atomic = |op, place| format!("a {}-bit atomic {op:?} in {place}", ty.bits);
        let what = match op {
            Op::Atomic(access, op) if access.space == Space::Workgroup => {
                atomic(op, "shared memory")
            }
            Op::Atomic(_, op) | Op::Hardware(HardwareOp::IndexedAtomic(_, op)) => {
                atomic(op, "a buffer")
            }
            Op::Hardware(HardwareOp::Image(ImageInstruction {
                action: ImageOpcode::Atomic(op),
                ..
            })) => atomic(op, "an image"),
            Op::Hardware(HardwareOp::Image(ImageInstruction {
                action: ImageOpcode::Gather,
                ..
            })) => "a gather with an offset and a bias or level".to_owned(),
            _ => format!("{op:?} of {ty:?}"),
        };
        self.refuse(Error::unsupported(format!("{what} on {chip}")));
    }

    /// The first `N` arguments of an instruction, padded with [`Value::NONE`].
    #[inline]
    fn arguments<const N: usize>(&self, value: Value) -> [Value; N] {
        let all = self.function.arguments(value);
        std::array::from_fn(|index| all.get(index).copied().unwrap_or(Value::NONE))
    }
}
