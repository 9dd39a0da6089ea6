//! The entry point: its execution modes, and what happens before and after its function.

use spirv::{ExecutionMode, Op, StorageClass};

use crate::abi::Stage;
use crate::build::Variable;
use crate::ir::{
    self, Alu, Barrier, Flags, FloatMode, Function, Scope, Space, StorageClasses, Type, VulkanOp,
};
use crate::spirv::error::{Result, invalid, locate, unsupported};
use crate::spirv::module::{EntryPoint, Instruction, Marks};
use crate::spirv::translate::Translator;
use crate::spirv::translate::maths::arithmetic::fast_math;
use crate::spirv::translate::storage::memory::Address;
use crate::spirv::translate::values::Class;

const MOST_INVOCATIONS: u64 = 1024;

impl<'a> Translator<'a> {
    pub fn run(mut self) -> Result<Function> {
        let entry_point = self.entry_point()?;
        self.read_modes(entry_point)?;
        self.initialise_globals(entry_point)?;
        let task_counts = [(); 3].map(|()| self.b.declare(Type::B32));
        self.interface.task_counts = Some(task_counts[0]);
        self.walk(entry_point.function)?;
        match self.source.stage {
            Stage::Geometry => {}
            Stage::Task => {
                let counts = task_counts.map(|count| self.b.read(count));
                self.b
                    .emit(ir::Op::Vulkan(VulkanOp::EmitMeshTasks), Type::VOID, &counts);
            }
            _ => self.store_outputs(0)?,
        }
        self.infer_read_only();
        Ok(self.b.finish())
    }

    pub fn entry_point(&self) -> Result<&'a EntryPoint> {
        let (stage, name) = (self.source.stage, self.source.entry_point);
        let named = || {
            self.module
                .entry_points
                .iter()
                .filter(|entry| entry.name == name)
        };
        if let Some(found) = named().find(|entry| entry.stage() == Some(stage)) {
            return Ok(found);
        }
        match named().find(|entry| entry.stage().is_none()) {
            Some(other) => unsupported!("the {:?} stage", other.model),
            None => invalid!(
                "the module has no {} entry point named {name:?}",
                stage.name()
            ),
        }
    }

    fn read_modes(&mut self, entry_point: &EntryPoint) -> Result<()> {
        for &instruction in &self.module.execution_modes {
            if instruction.operand(0) == entry_point.function {
                self.read_mode(instruction)
                    .map_err(|error| locate(error, instruction))?;
            }
        }
        if !matches!(
            self.source.stage,
            Stage::Compute | Stage::Task | Stage::Mesh
        ) {
            return Ok(());
        }
        let is_constant = |id: &&u32| self.module.marks(**id).contains(Marks::CONSTANT);
        if let Some(&id) = self.module.workgroup_size.iter().rfind(is_constant) {
            let size = self.vector(id, Class::Integer)?.exactly::<3>()?;
            let size = size.map(|value| self.b.constant_of(value).unwrap_or(0) as u32);
            self.info().workgroup_size = size;
        }
        let size = self.info().workgroup_size;
        let invocations = size.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        if !(1..=MOST_INVOCATIONS).contains(&invocations) {
            return invalid!(
                "a workgroup of {size:?} must have 1 to {MOST_INVOCATIONS} invocations"
            );
        }
        Ok(())
    }

    fn read_mode(&mut self, instruction: Instruction) -> Result<()> {
        use ExecutionMode::*;
        let Some(mode) = ExecutionMode::from_u32(instruction.operand(1)) else {
            return unsupported!("execution mode {}", instruction.operand(1));
        };
        let mut operands = [0, 1, 2].map(|index| instruction.argument(index));
        if mode == FPFastMathDefault {
            let (ty, mask) = (self.ty(operands[0])?, self.literal(operands[1])?);
            *self.floats.of_mut(self.types[ty].component.bits.into()) = fast_math(mask);
            return Ok(());
        }
        if instruction.op == Some(Op::ExecutionModeId) {
            for (operand, &id) in operands.iter_mut().zip(instruction.arguments()) {
                *operand = self.literal(id)?;
            }
        }
        match mode {
            LocalSize | LocalSizeId => self.info().workgroup_size = operands,
            DenormPreserve => self.float_mode(operands[0]).keep_denormals = true,
            DenormFlushToZero => self.float_mode(operands[0]).flush_denormals = true,
            RoundingModeRTE => self.float_mode(operands[0]).round_to_nearest = true,
            RoundingModeRTZ => self.float_mode(operands[0]).round_toward_zero = true,
            SignedZeroInfNanPreserve => {
                *self.floats.of_mut(operands[0]) |= Flags::KEEP_SIGNED_ZERO | Flags::KEEP_NAN;
            }
            ShadingRateInterlockOrderedEXT | ShadingRateInterlockUnorderedEXT => {
                return unsupported!("shading rate interlock");
            }
            Shader64BitIndexingEXT => return unsupported!("64-bit indexing"),
            _ => {}
        }
        self.info().modes.push((mode, operands));
        Ok(())
    }

    fn float_mode(&mut self, bits: u32) -> &mut FloatMode {
        let controls = &mut self.info().float_controls;
        match bits {
            16 => &mut controls.half,
            64 => &mut controls.double,
            _ => &mut controls.single,
        }
    }

    /// Initialisers run before all control flow. Variables without one wait for their first use.
    fn initialise_globals(&mut self, entry_point: &EntryPoint) -> Result<()> {
        let module = self.module;
        let mut listed = entry_point.interface.clone();
        listed.sort_unstable();
        let captures = self.info().mode(ExecutionMode::Xfb).is_some();
        let mut clears_workgroup = false;
        for &id in &module.variables {
            let variable = module.definition(id)?;
            let is_initialised =
                variable.op == Some(Op::Variable) && variable.arguments().len() > 1;
            let is_listed = || listed.binary_search(&id).is_ok();
            let done = match StorageClass::from_u32(variable.argument(0)) {
                Some(StorageClass::Output) if (is_initialised || captures) && is_listed() => self
                    .pointer(id)
                    .and_then(|_| self.initialise_output(variable)),
                Some(StorageClass::Private)
                    if module.usage(id).is_some_and(|usage| usage.accessed) =>
                {
                    self.initialise(variable)
                }
                Some(StorageClass::Workgroup)
                    if is_initialised && self.info().workgroup_size[0] != 0 =>
                {
                    let is_ours = is_listed() || !module.lists_all_variables();
                    clears_workgroup |= is_ours;
                    if is_ours {
                        self.pointer(id).map(drop)
                    } else {
                        Ok(())
                    }
                }
                _ => Ok(()),
            };
            done.map_err(|error| locate(error, variable))?;
        }
        if clears_workgroup {
            self.clear_workgroup();
        }
        Ok(())
    }

    /// Outputs that invocations share are initialised by all alike, before any goes on.
    fn initialise_output(&mut self, variable: Instruction) -> Result<()> {
        self.initialise(variable)?;
        if matches!(self.source.stage, Stage::TessellationControl | Stage::Mesh) {
            self.workgroup_barrier(StorageClasses::OUTPUT);
        }
        Ok(())
    }

    /// Zeroes the workgroup variables declared so far, the only initialiser that Vulkan allows.
    fn clear_workgroup(&mut self) {
        /// What a lane clears in one store.
        const CHUNK: u32 = 16;
        let bytes = self.info().workgroup_bytes.next_multiple_of(CHUNK);
        self.info().workgroup_bytes = bytes;
        let invocations: u32 = self.info().workgroup_size.iter().product();
        let index = self.built_in(spirv::BuiltIn::LocalInvocationIndex, 0);
        let first = self.b.with_constant(Alu::IMul, index, CHUNK.into());
        let cursor: Variable = self.b.declare(Type::B32);
        self.b.write(cursor, first);

        let label = self.b.begin_loop(&[cursor], None);
        let offset = self.b.read(cursor);
        let is_done = self.b.with_constant(Alu::UGe, offset, bytes.into());
        self.b.begin_if(is_done);
        self.b.exit(label);
        self.b.end();
        for constant in (0..CHUNK).step_by(size_of::<u32>()) {
            let address = Address {
                offset,
                constant,
                align: CHUNK,
                ..Address::start_of(Space::Workgroup)
            };
            let (field, zero) = (address.field(Type::B32), self.b.word(0));
            let store = ir::Op::Store(address.access(field));
            self.access(address, field, store, Type::VOID, &[zero]);
        }
        let next = self
            .b
            .with_constant(Alu::IAdd, offset, u64::from(invocations * CHUNK));
        self.b.write(cursor, next);
        self.b.end();
        self.workgroup_barrier(StorageClasses::WORKGROUP);
    }

    fn workgroup_barrier(&mut self, storage: StorageClasses) {
        let barrier = Barrier {
            execution: Scope::Workgroup,
            memory: Scope::Workgroup,
            storage,
            acquire: true,
            release: true,
        };
        self.b.emit(ir::Op::Barrier(barrier), Type::VOID, &[]);
    }
}
