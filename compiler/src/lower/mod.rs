//! Lowering: one rebuild that replaces Vulkan's operations with the hardware's, as the [`Abi`]
//! says. Stages that share a wave become one function here.

mod address;
mod arguments;
mod atomics;
mod built_ins;
mod colors;
mod coordinates;
mod culling;
mod derivatives;
mod descriptors;
mod feedback;
mod geometry;
mod image;
mod image_errata;
mod interlock;
mod interpolation;
mod lds;
mod legacy_vertex;
mod memory;
mod merge;
mod mesh;
mod multisample;
mod outputs;
mod primitive;
mod queries;
mod sharing;
mod task;
mod tessellation;
mod turns;
mod uniformity;
mod vertex_input;
mod ycbcr;

use std::cell::OnceCell;

use raddle_isa::{Chip, Generation};
use rustc_hash::FxHashSet;

use crate::abi::{
    Abi, FeedbackInterface, HardwareStage, Interface, PipelineState, ShaderAbi, Stage,
    StageInterface,
};
use crate::build::Builder;
use crate::ir::vulkan::{Numeric, Slot};
use crate::ir::{Function, Info, Op, StorageClasses, Type, Value, VulkanOp};
use crate::link::Linked;
use crate::optimise::Rebuild;
use crate::{Error, Result};

const MAX_MERGED_WORKGROUP: u32 = 256;

/// One hardware shader, ready for instruction selection.
#[derive(Clone, Debug, Hash)]
pub struct Lowered {
    /// Its [`Info`] has the last stage, and the LDS and scratch memory in use.
    pub function: Function,
    pub stages: Vec<Stage>,
    pub wave_size: u8,
    pub hardware: HardwareStage,
    /// Before GFX11: the SGPR with the wave's offset into scratch memory.
    pub scratch_offset_sgpr: Option<u8>,
    /// The most lanes that a workgroup can have.
    pub workgroup_size: u32,
    pub uses_mesh_ring: bool,
}

pub fn lower(
    stages: &[Linked],
    interface: &Interface,
    state: &PipelineState,
    abi: &Abi,
    chip: Chip,
) -> Result<Vec<Lowered>> {
    let lower_shader = |shader| {
        let interfaces = interface.stages_of(shader);
        let context = Context {
            chip,
            state,
            abi,
            shader,
            feedback: &interfaces.last().ok_or_else(|| lacks("stages"))?.feedback,
            row: None,
            moved_ids: [Value::NONE; 4],
        };
        context.lower_shader(&stages[interface.range_of(shader)], interfaces)
    };
    let is_real = |shader: &&ShaderAbi| {
        let stages = &stages[interface.range_of(shader)];
        stages.iter().any(|each| !each.function.info.is_stand_in)
    };
    let shaders = abi.shaders.iter().filter(is_real);
    shaders.map(lower_shader).collect()
}

#[cold]
fn lacks(what: impl std::fmt::Debug) -> Error {
    Error::unsupported(format!("an ABI without {what:?}"))
}

/// What holds throughout one hardware shader.
#[derive(Clone, Copy)]
struct Context<'a> {
    chip: Chip,
    state: &'a PipelineState,
    abi: &'a Abi,
    shader: &'a ShaderAbi,
    feedback: &'a FeedbackInterface,
    /// While a mesh shader exports one, from GFX11.
    row: Option<mesh::Row>,
    /// What stands for the first stage's VGPRs, once culling has moved vertices between lanes.
    moved_ids: [Value; 4],
}

/// The lowering of one stage.
struct Lowering<'a> {
    context: Context<'a>,
    linked: &'a Linked,
    interface: &'a StageInterface,
    /// The labels of the old constructs that were open at the last one's start.
    open: Vec<Value>,
    memory: memory::Memory,
    neighbours: descriptors::Neighbours,
    sharing: sharing::Sharing,
    outputs: outputs::Outputs,
    attributes: vertex_input::Attributes,
    hoisted: derivatives::Hoisted,
    turn: Option<turns::Turn>,
    /// Found if a load of four samples asks.
    wide_tuples: OnceCell<FxHashSet<Value>>,
    geometry: Option<geometry::Emitter>,
    mesh: Option<mesh::Mesh>,
}

impl<'a> Context<'a> {
    fn lower_shader(self, stages: &[Linked], interfaces: &[StageInterface]) -> Result<Lowered> {
        let expected: usize = stages.iter().map(|each| each.function.value_count()).sum();
        if self.shader.wave_size == 32 && self.is_gcn() {
            return Err(Error::unsupported("before RDNA, a subgroup size of 32"));
        }
        let is_meshing = matches!(self.shader.stage, Stage::Task | Stage::Mesh);
        if is_meshing && self.chip.generation() < Generation::Gfx10_3 {
            return Err(Error::unsupported("before RDNA 2, mesh shading"));
        }
        let mut builder = Builder::new(merged_info(stages)?, expected + expected / 4 + 64);
        builder.expands_division = true;
        let b = &mut builder;
        let culls = self.primitive().is_ok_and(|abi| abi.culls);
        let halves = culls.then(|| culling::split(&stages[0], &interfaces[0]));
        let parts = match &halves {
            Some((halves, interfaces)) => halves.iter().zip(&interfaces[..]),
            None => stages.iter().zip(interfaces),
        };
        let mut lowerings: Vec<Lowering> = parts
            .map(|(linked, interface)| Lowering::new(self, linked, interface, b))
            .collect();
        let mut workgroup_size = u32::from(self.shader.wave_size);
        use HardwareStage::*;
        match (self.shader.hardware, &mut lowerings[..]) {
            (Compute, [compute]) => {
                workgroup_size = compute.interface.compute.workgroup_size.iter().product();
                if is_meshing {
                    self.payload(b)?;
                }
                compute.body(b)?;
            }
            (Pixel, [fragment]) => {
                fragment.hoist_derivatives(b)?;
                fragment.body(b)?;
                fragment.leave_ordered_section(b);
                fragment.export_fragment(b)?;
            }
            (Primitive, [shader]) if is_meshing => {
                workgroup_size = self.primitive()?.workgroup_size;
                mesh::lower(b, shader)?;
            }
            (Primitive, [vertex]) => primitive::pass_through(b, vertex)?,
            (Primitive, [position, rest]) if culls => {
                workgroup_size = self.primitive()?.workgroup_size;
                culling::lower(b, position, rest)?;
            }
            (Primitive, [vertex, geometry]) => {
                workgroup_size = self.primitive()?.workgroup_size;
                geometry::places::lower(b, vertex, geometry)?;
            }
            (MergedHull, [vertex, control]) => {
                workgroup_size = MAX_MERGED_WORKGROUP;
                tessellation::lower_merged(b, vertex, control)?;
            }
            (Local, [vertex]) => {
                workgroup_size = MAX_MERGED_WORKGROUP;
                tessellation::lower_vertex(b, vertex)?;
            }
            (Hull, [control]) => {
                workgroup_size = MAX_MERGED_WORKGROUP;
                tessellation::lower_control(b, control)?;
            }
            (MergedGeometry, [vertex, geometry]) => {
                workgroup_size = MAX_MERGED_WORKGROUP;
                geometry::rings::lower_merged(b, vertex, geometry)?;
            }
            (Export, [vertex]) => geometry::rings::lower_vertex(b, vertex)?,
            (Geometry, [geometry]) => geometry::rings::lower_geometry(b, geometry)?,
            (Copy, [geometry]) => geometry::rings::lower_copy(b, geometry)?,
            (Vertex, [vertex]) => legacy_vertex::lower(b, vertex)?,
            (hardware, _) => return Err(lacks(format_args!("the stages of {hardware:?}"))),
        }
        Ok(Lowered {
            function: builder.finish(),
            stages: (stages.iter().map(|each| &each.function.info))
                .filter_map(|info| (!info.is_stand_in).then_some(info.stage))
                .collect(),
            wave_size: self.shader.wave_size,
            hardware: self.shader.hardware,
            scratch_offset_sgpr: self.scratch_offset_sgpr(),
            workgroup_size,
            uses_mesh_ring: (lowerings.iter().flat_map(|each| &each.mesh))
                .any(mesh::Mesh::overflows),
        })
    }

    fn is_gfx12(self) -> bool {
        self.chip.generation() >= Generation::Gfx12
    }

    /// GFX9 or earlier.
    fn is_gcn(self) -> bool {
        self.chip.generation().is_gcn()
    }

    /// Or later.
    fn is_gfx11(self) -> bool {
        self.chip.generation() >= Generation::Gfx11
    }
}

/// Has the listings say which binding an access goes through.
fn name_binding(r: &mut Rebuild, access: Value) {
    let old = r.old;
    if let Op::Vulkan(VulkanOp::Resource { binding, .. }) = old[old.argument(access, 0)].op {
        r.builder.annotate(|_| {
            let binding = old.info.bindings.get(binding as usize)?.describe();
            let line = old.info.describe(old[access].note);
            Some(line.map_or(binding.clone(), |line| format!("{binding}, {line}")))
        });
    }
}

fn merged_info(stages: &[Linked]) -> Result<Info> {
    let [earlier @ .., last] = stages else {
        return Ok(Info::default());
    };
    let mut info = last.function.info.clone();
    info.constant_data.clear();
    info.arrays.clear();
    info.notes.clear();
    for stage in earlier {
        let both = info.float_controls.and(stage.function.info.float_controls);
        info.float_controls =
            both.ok_or_else(|| Error::unsupported("merging stages with opposite float modes"))?;
    }
    Ok(info)
}

impl<'a> Lowering<'a> {
    fn new(
        context: Context<'a>,
        linked: &'a Linked,
        interface: &'a StageInterface,
        b: &mut Builder,
    ) -> Self {
        Lowering {
            context,
            linked,
            interface,
            open: Vec::new(),
            memory: memory::Memory::new(context, linked, b),
            neighbours: descriptors::neighbours(context, &linked.function, interface),
            sharing: sharing::Sharing::of(linked),
            outputs: outputs::Outputs::new(interface, &linked.function.info),
            attributes: Default::default(),
            hoisted: Default::default(),
            turn: None,
            wide_tuples: OnceCell::new(),
            geometry: None,
            mesh: None,
        }
    }

    /// The stage's own code.
    fn body(&mut self, b: &mut Builder) -> Result<()> {
        if self.interface.stage == Stage::Vertex {
            self.fetch_attributes(b)?;
        }
        let mut rebuild = Rebuild::new(&self.linked.function, &self.linked.live, b);
        if let Some(emitter) = &self.geometry {
            rebuild.always_carried = emitter.variables();
        } else if let Some(mesh) = &self.mesh {
            rebuild.always_carried = mesh.variables();
        }
        rebuild.run(&mut |rebuild, value| {
            self.begin_shared_turn(rebuild, value);
            let lowered = self.rewrite(rebuild, value)?;
            self.end_shared_turn(rebuild.builder, value);
            Ok(lowered)
        })?;
        b.note = Default::default();
        Ok(())
    }

    fn rewrite(&mut self, r: &mut Rebuild, value: Value) -> Result<Option<Value>> {
        let op = r.old[value].op;
        name_binding(r, value);
        if let Some(site) = address::Site::of(r.old, value) {
            return Ok(Some(match op {
                Op::Atomic(_, op) => self.atomic(r, value, site, op)?,
                _ => self.access(r, value, site)?,
            }));
        }
        let lowered = match op {
            Op::If { .. } | Op::Block { .. } | Op::Loop { .. } => {
                self.open
                    .retain(|&label| label < value && r.old.end_of(label) > value);
                self.open.push(value);
                return self.make_shared(r, value).map(|()| None);
            }
            Op::Subgroup(_) => return Ok(self.hoisted.derivative(value)),
            Op::Barrier(barrier) if self.mesh.is_some() => self.mesh_barrier(r.builder, barrier)?,
            Op::Barrier(barrier) if self.interface.stage == Stage::Task => {
                self.task_barrier(r.builder, barrier)
            }
            // A control shader's outputs are in LDS.
            Op::Barrier(mut barrier) if barrier.storage.contains(StorageClasses::OUTPUT) => {
                barrier.storage =
                    (barrier.storage - StorageClasses::OUTPUT) | StorageClasses::WORKGROUP;
                r.builder.emit(Op::Barrier(barrier), Type::VOID, &[])
            }
            Op::Vulkan(op) => self.vulkan(r, value, op)?,
            _ => return Ok(None),
        };
        Ok(Some(lowered))
    }

    fn vulkan(&mut self, r: &mut Rebuild, value: Value, op: VulkanOp) -> Result<Value> {
        match op {
            // Its users look at the old instruction, and load the descriptor where they need it.
            VulkanOp::Resource { .. } => Ok(r.builder.undef(r.old[value].ty)),
            VulkanOp::BeginInterlock => self.context.await_overlapped_waves(r.builder),
            VulkanOp::BufferSize => self.buffer_size(r, value),
            VulkanOp::BufferAddress => self.buffer_address(r, value),
            VulkanOp::Image(image) => self.image(r, value, image),
            VulkanOp::LoadInput { .. } => {
                let arguments = [0, 1, 2].map(|position| r.argument(value, position));
                self.input(r.builder, value, arguments)
            }
            VulkanOp::StoreOutput { slot, numeric } => {
                let arguments = [0, 1].map(|position| r.argument(value, position));
                if self.interface.stage == Stage::TessellationControl {
                    self.store_control_output(r.builder, slot, arguments)?;
                } else if self.mesh.is_some() {
                    self.store_mesh_output(r.builder, value, (slot, numeric), arguments)?;
                } else {
                    self.outputs.store(r.builder, slot, numeric, arguments[0]);
                }
                Ok(Value::NONE)
            }
            VulkanOp::LoadOutput { slot } => {
                let vertex = r.argument(value, 0);
                if self.mesh.is_some() {
                    return self.load_mesh_output(r.builder, slot, r.old[value].ty, vertex);
                }
                let word = self.load_control_output(r.builder, slot, vertex)?;
                Ok(outputs::convert(
                    r.builder,
                    word,
                    r.old[value].ty,
                    Numeric::Unsigned,
                ))
            }
            VulkanOp::EmitVertex { stream } => self.emit_vertex(r.builder, stream),
            VulkanOp::EndPrimitive { stream } => self.end_primitive(r.builder, stream),
            VulkanOp::SetMeshOutputs => {
                let counts = [0, 1].map(|position| r.argument(value, position));
                self.set_mesh_outputs(r.builder, counts)
            }
            VulkanOp::EmitMeshTasks => {
                let grid = [0, 1, 2].map(|position| r.argument(value, position));
                self.emit_mesh_tasks(r.builder, grid)
            }
        }
    }

    /// The old `LoadInput` at `load`, given the copies of its arguments.
    fn input(&self, b: &mut Builder, load: Value, arguments: [Value; 3]) -> Result<Value> {
        let instruction = &self.linked.function[load];
        let Op::Vulkan(VulkanOp::LoadInput {
            slot,
            numeric,
            interpolation,
        }) = instruction.op
        else {
            return Err(Error::internal("not an input"));
        };
        if self.interface.stage.is_tessellation()
            && let Some(word) = self.tessellation_input(b, slot, arguments[0])?
        {
            // A control shader's outputs are kept as bits.
            let is_bits = self.interface.stage == Stage::TessellationEvaluation;
            let numeric = if is_bits { Numeric::Unsigned } else { numeric };
            return Ok(outputs::convert(b, word, instruction.ty, numeric));
        }
        let word = match (slot, self.interface.stage) {
            (Slot::BuiltIn { name, component }, _) => {
                self.built_in(b, name, component, interpolation, arguments)?
            }
            (
                Slot::Location {
                    location,
                    component,
                }
                | Slot::Primitive {
                    location,
                    component,
                },
                stage,
            ) => match stage {
                Stage::Vertex => self.attributes.get(b, location, component),
                Stage::Geometry => self.geometry_input(b, arguments[0], location, component)?,
                _ => {
                    let varying = crate::abi::Varying::Location(location);
                    self.interpolate(b, varying, component, interpolation, arguments)?
                }
            },
            _ => return Err(Error::invalid("an input with an index")),
        };
        Ok(outputs::convert(b, word, instruction.ty, numeric))
    }
}
