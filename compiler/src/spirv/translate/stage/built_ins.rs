//! Built-in inputs that follow from others, and the instructions that belong to one stage.

use spirv::{BuiltIn, ExecutionMode, Op};

use super::interface::{STREAMS, Sampling};
use crate::abi::Stage;
use crate::ir::vulkan::{Interpolation, Numeric, Slot};
use crate::ir::{self, Alu, Type, Value, VulkanOp};
use crate::spirv::error::{Result, invalid};
use crate::spirv::module::{Id, Instruction};
use crate::spirv::translate::Translator;
use crate::spirv::translate::flow::control::Step;
use crate::spirv::translate::values::Scalars;

impl Translator<'_> {
    /// One component of an unsigned built-in.
    pub fn built_in(&mut self, name: BuiltIn, component: u8) -> Value {
        let derived = self.derived_built_in(name, component);
        derived.unwrap_or_else(|| self.given_built_in(name, component))
    }

    fn given_built_in(&mut self, name: BuiltIn, component: u8) -> Value {
        let op = VulkanOp::LoadInput {
            slot: Slot::BuiltIn { name, component },
            numeric: Numeric::Unsigned,
            interpolation: Interpolation::default(),
        };
        self.b.emit(ir::Op::Vulkan(op), Type::B32, &[])
    }

    /// The hardware numbers invocations row by row, but derivatives need each four consecutive
    /// lanes to be a square. Gives the column, and the row counted through all slices.
    fn place_in_quads(&mut self) -> [Value; 2] {
        let quads_per_row = u64::from(self.info().workgroup_size[0] / 2).max(1);
        let index = self.given_built_in(BuiltIn::LocalInvocationIndex, 0);
        let b = &mut self.b;
        let quad = b.with_constant(Alu::UShr, index, 2);
        [(Alu::URem, 0), (Alu::UDiv, 1)].map(|(alu, bit)| {
            let of_quad = b.with_constant(alu, quad, quads_per_row);
            let (first, within) = (
                b.with_constant(Alu::Shl, of_quad, 1),
                b.bit_field(index, bit, 1),
            );
            b.or(first, within)
        })
    }

    pub fn derived_built_in(&mut self, name: BuiltIn, component: u8) -> Option<Value> {
        let sizes = self.info().workgroup_size;
        let size = sizes.get(usize::from(component)).copied().unwrap_or(1);
        let has_squares = self
            .info()
            .mode(ExecutionMode::DerivativeGroupQuadsKHR)
            .is_some();
        Some(match name {
            BuiltIn::HelperInvocation => self.b.emit(ir::Op::IsHelper, Type::BOOL, &[]),
            BuiltIn::SubgroupSize => self.b.word(self.source.required_wave_size?.into()),
            BuiltIn::DeviceIndex => self.b.word(0),
            BuiltIn::WorkgroupSize => self.b.word(size),
            BuiltIn::LocalInvocationId if size == 1 => self.b.word(0),
            BuiltIn::LocalInvocationId if has_squares => {
                let [column, row] = self.place_in_quads();
                match component {
                    0 => column,
                    1 => self.b.with_constant(Alu::URem, row, sizes[1].into()),
                    _ => self.b.with_constant(Alu::UDiv, row, sizes[1].into()),
                }
            }
            BuiltIn::LocalInvocationIndex if has_squares => {
                let [column, row] = self.place_in_quads();
                let before = self.b.with_constant(Alu::IMul, row, sizes[0].into());
                self.b.iadd(before, column)
            }
            BuiltIn::LocalInvocationIndex
                if sizes[1..] == [1, 1] && self.source.stage != Stage::Mesh =>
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

    pub fn require_stage(&self, stage: Stage) -> Result<()> {
        if self.source.stage != stage {
            return invalid!("only a {} shader can do this", stage.name());
        }
        Ok(())
    }

    /// The interpolation functions, which load an input as `sampling` says.
    pub fn interpolate(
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
    pub fn geometry(&mut self, op: Op, instruction: Instruction) -> Result<()> {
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

    /// The ordered section lasts to the end of the shader, so its end needs no code.
    pub fn interlock(&mut self, op: Op) -> Result<()> {
        if self.info().interlock().is_none() {
            return invalid!("an ordered section needs an interlock mode");
        }
        if op == Op::BeginInvocationInterlockEXT {
            self.b
                .emit(ir::Op::Vulkan(VulkanOp::BeginInterlock), Type::VOID, &[]);
            self.b
                .emit(ir::Op::Barrier(ir::Barrier::DEVICE_MEMORY), Type::VOID, &[]);
        }
        Ok(())
    }

    pub fn set_mesh_outputs(&mut self, instruction: Instruction) -> Result<()> {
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
    pub fn emit_mesh_tasks(&mut self, instruction: Instruction) -> Result<Step> {
        self.require_stage(Stage::Task)?;
        let [x, y, z] = [0, 1, 2].map(|index| instruction.operand(index));
        let counts = [self.word(x)?, self.word(y)?, self.word(z)?];
        if let Some(first) = self.interface.task_counts {
            self.write_all(first, &counts)?;
        }
        self.exit(0)
    }
}
