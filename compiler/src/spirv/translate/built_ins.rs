//! Built-in inputs that follow from others, and the instructions that belong to one stage.

use spirv::{BuiltIn, Op};

use super::Translator;
use super::control::Step;
use super::interface::{STREAMS, Sampling};
use super::values::Scalars;
use crate::abi::Stage;
use crate::ir::vulkan::{Interpolation, Numeric, Slot};
use crate::ir::{self, Alu, Type, Value, VulkanOp};
use crate::spirv::error::{Result, invalid};
use crate::spirv::module::{Id, Instruction};

impl Translator<'_> {
    /// One component of an unsigned built-in.
    pub(super) fn built_in(&mut self, name: BuiltIn, component: u8) -> Value {
        self.derived_built_in(name, component).unwrap_or_else(|| {
            let op = VulkanOp::LoadInput {
                slot: Slot::BuiltIn { name, component },
                numeric: Numeric::Unsigned,
                interpolation: Interpolation::default(),
            };
            self.b.emit(ir::Op::Vulkan(op), Type::B32, &[])
        })
    }

    pub(super) fn derived_built_in(&mut self, name: BuiltIn, component: u8) -> Option<Value> {
        let sizes = self.info().workgroup_size;
        let size = sizes.get(usize::from(component)).copied().unwrap_or(1);
        Some(match name {
            BuiltIn::HelperInvocation => self.b.emit(ir::Op::IsHelper, Type::BOOL, &[]),
            BuiltIn::SubgroupSize => self.b.word(self.source.required_wave_size?.into()),
            BuiltIn::DeviceIndex => self.b.word(0),
            BuiltIn::WorkgroupSize => self.b.word(size),
            BuiltIn::LocalInvocationId if size == 1 => self.b.word(0),
            BuiltIn::LocalInvocationIndex
                if sizes[1..] == [1, 1] && self.source.stage == Stage::Compute =>
            {
                self.built_in(BuiltIn::LocalInvocationId, 0)
            }
            BuiltIn::GlobalInvocationId => {
                let group = self.built_in(BuiltIn::WorkgroupId, component);
                let first = self.b.with_constant(Alu::IMul, group, size.into());
                let local = self.built_in(BuiltIn::LocalInvocationId, component);
                self.b.iadd(first, local)
            }
            BuiltIn::SubgroupEqMask
            | BuiltIn::SubgroupGeMask
            | BuiltIn::SubgroupGtMask
            | BuiltIn::SubgroupLeMask
            | BuiltIn::SubgroupLtMask => {
                let mask = self.lane_mask(name);
                let words = self.ballot_words(mask);
                *words.get(usize::from(component))?
            }
            _ => return None,
        })
    }

    fn lane_mask(&mut self, name: BuiltIn) -> Value {
        let lane = self.lane();
        let first = match name {
            BuiltIn::SubgroupEqMask => 1,
            BuiltIn::SubgroupGeMask | BuiltIn::SubgroupLtMask => !0,
            _ => !1,
        };
        let first = self.b.constant(Type::B64, first);
        let shifted = self.b.shl(first, lane);
        match name {
            BuiltIn::SubgroupEqMask => shifted,
            BuiltIn::SubgroupLtMask | BuiltIn::SubgroupLeMask => self.b.not(shifted),
            _ => self.within_wave(shifted),
        }
    }

    pub(super) fn require_stage(&self, stage: Stage) -> Result<()> {
        if self.source.stage != stage {
            return invalid!("only a {} shader can do this", stage.name());
        }
        Ok(())
    }

    /// The interpolation functions, which load an input as `sampling` says.
    pub(super) fn interpolate(
        &mut self,
        instruction: Instruction,
        input: Id,
        sampling: Sampling,
    ) -> Result<()> {
        self.require_stage(Stage::Fragment)?;
        let pointer = self.pointer(input)?;
        let mut scalars = Scalars::new();
        self.interface.sampling = Some(sampling);
        self.read_through(pointer, &[], &mut scalars)?;
        self.interface.sampling = None;
        self.define(instruction, &scalars)
    }

    /// `OpEmitVertex`, `OpEndPrimitive`, and their forms with a stream.
    pub(super) fn geometry(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        self.require_stage(Stage::Geometry)?;
        let stream = match op {
            Op::EmitVertex | Op::EndPrimitive => 0,
            _ => self.literal(instruction.operand(0))?,
        };
        if stream >= STREAMS {
            return invalid!("there is no stream {stream}");
        }
        let stream = stream as u8;
        let op = if matches!(op, Op::EmitVertex | Op::EmitStreamVertex) {
            self.store_outputs(stream)?;
            VulkanOp::EmitVertex { stream }
        } else {
            VulkanOp::EndPrimitive { stream }
        };
        self.b.emit(ir::Op::Vulkan(op), Type::VOID, &[]);
        Ok(())
    }

    pub(super) fn set_mesh_outputs(&mut self, instruction: Instruction) -> Result<()> {
        self.require_stage(Stage::Mesh)?;
        let counts = [
            self.word(instruction.operand(0))?,
            self.word(instruction.operand(1))?,
        ];
        self.b.emit(
            ir::Op::Vulkan(VulkanOp::SetMeshOutputs),
            Type::VOID,
            &counts,
        );
        Ok(())
    }

    /// `OpEmitMeshTasksEXT` ends the shader, wherever it is. The launch itself comes last.
    pub(super) fn emit_mesh_tasks(&mut self, instruction: Instruction) -> Result<Step> {
        self.require_stage(Stage::Task)?;
        let [x, y, z] = [0, 1, 2].map(|index| instruction.operand(index));
        let counts = [self.word(x)?, self.word(y)?, self.word(z)?];
        if let Some(first) = self.interface.task_counts {
            self.write_all(first, &counts)?;
        }
        self.exit(0)
    }
}
