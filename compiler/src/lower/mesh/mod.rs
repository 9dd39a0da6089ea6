//! A mesh shader is an NGG shader that starts like a compute shader. Its invocations write any
//! vertex and primitive, which wait in [`storage`] for the [`export`] at the end.
//!
//! From GFX11 the workgroup has the size that the shader asks for, and a wave may export several
//! rows. Before, it has a lane for each vertex and each primitive, so whole waves may be idle.

mod export;
mod storage;

use spirv::BuiltIn;

use self::storage::Storage;
use super::arguments::{lane_id, merged, sgpr};
use super::primitive::wave_id;
use super::{Lowering, lds};
use crate::abi::BuiltIns;
use crate::build::{Builder, Variable};
use crate::ir::{Alu, Barrier, Function, Op, Scope, StorageClasses, SubgroupOp, Type, Value};
use crate::{Error, Result};

/// What the first invocation tells the other waves, as bytes into [`Storage::header`].
const COUNTS: u32 = 0;
const BARRIERS: u32 = 8;
const GROUP_NUMBER: u32 = 12;
const HEADER_BYTES: u32 = 16;
/// An SGPR, from GFX11. The third axis is in the upper half of the next.
const GROUP_ID_XY: u8 = 4;

/// A wave's worth of vertices or primitives.
#[derive(Clone, Copy)]
pub struct Row {
    pub number: Value,
    /// The number of the lane's own vertex or primitive.
    pub thread: Value,
}

pub struct Mesh {
    storage: Storage,
    /// The waves that have invocations, and all that are launched.
    busy_waves: u32,
    waves: u32,
    /// The numbers of the wave and of the lane in the workgroup.
    wave: Value,
    thread: Value,
    group_id: [Value; 3],
    /// Of vertices and of primitives.
    counts: [Variable; 2],
    /// How many barriers have been passed, if idle waves have to keep up with them.
    barriers: Option<Variable>,
}

impl Mesh {
    /// What a loop of the shader may change.
    pub fn variables(&self) -> Vec<Variable> {
        let counts = self
            .counts
            .into_iter()
            .filter(|_| self.storage.counts_in_loop);
        (self.storage.carried().chain(counts).chain(self.barriers)).collect()
    }

    /// Whether the driver must set up the ring for outputs that do not fit in LDS.
    pub fn overflows(&self) -> bool {
        self.storage.overflows()
    }

    fn load_header(&self, b: &mut Builder, offset: u32, count: u32) -> Vec<Value> {
        let start = b.word(0);
        let words = lds::load(b, start, self.storage.header + offset, count);
        words.into_iter().map(|word| first_lane(b, word)).collect()
    }

    fn store_header(&self, b: &mut Builder, offset: u32, words: &[Value]) {
        let (is_first, start) = (b.with_constant(Alu::IEq, self.thread, 0), b.word(0));
        b.begin_if(is_first);
        lds::store(b, start, self.storage.header + offset, words);
        b.end();
    }

    /// Orders outputs, wherever they are kept.
    fn ordering_outputs(&self, mut barrier: Barrier) -> Barrier {
        (barrier.storage).set(StorageClasses::OUTPUT, self.storage.uses_rings());
        barrier.storage |= StorageClasses::WORKGROUP;
        barrier
    }

    /// Lets every wave see all outputs, and the header. The attribute ring is then complete too.
    fn last_barrier(&self, b: &mut Builder) {
        let barrier = Barrier {
            execution: if self.waves > 1 {
                Scope::Workgroup
            } else {
                Scope::Subgroup
            },
            memory: Scope::Workgroup,
            storage: StorageClasses::empty(),
            acquire: true,
            release: true,
        };
        b.emit(Op::Barrier(self.ordering_outputs(barrier)), Type::VOID, &[]);
    }

    /// An idle wave joins in barriers until it has passed as many as the busy waves announce
    /// before their last. A flag would not do: a slow wave could see it a barrier early.
    fn keep_up(&self, b: &mut Builder, passed: Variable) {
        let label = b.begin_loop(&[passed], Some(false));
        lds::barrier(b);
        let (count, all) = (increment(b, passed), self.load_header(b, BARRIERS, 1)[0]);
        let is_done = b.ieq(count, all);
        b.begin_if(is_done);
        b.exit(label);
        b.end();
        b.end();
    }
}

pub fn lower(b: &mut Builder, shader: &mut Lowering) -> Result<()> {
    let mesh = shader.start_mesh(b)?;
    let (wave, has_idle_waves) = (mesh.wave, mesh.waves > mesh.busy_waves);
    if has_idle_waves {
        let is_busy = b.with_constant(Alu::ULt, wave, mesh.busy_waves.into());
        b.begin_if(is_busy);
    }
    shader.mesh = Some(mesh);
    let known = shader.run_invocations(b)?;

    let mesh = shader.meshing()?;
    let shares_counts = known.is_none() && mesh.waves > 1;
    if let Some(passed) = mesh.barriers {
        mesh.last_barrier(b);
        b.begin_else();
        mesh.keep_up(b, passed);
    }
    if has_idle_waves {
        b.end();
    }
    if mesh.barriers.is_none() && (shares_counts || mesh.storage.uses_memory()) {
        mesh.last_barrier(b);
    }
    let counts = match known {
        Some(counts) => counts,
        None if shares_counts => {
            let words = mesh.load_header(b, COUNTS, 2);
            [words[0], words[1]]
        }
        None => mesh.counts.map(|count| {
            let count = b.read(count);
            first_lane(b, count)
        }),
    };
    shader.export_mesh(b, counts)
}

/// Makes `body` conditional, unless the condition is known.
fn when(
    b: &mut Builder,
    condition: Value,
    body: impl FnOnce(&mut Builder) -> Result<()>,
) -> Result<()> {
    match b.constant_of(condition) {
        Some(0) => Ok(()),
        Some(_) => body(b),
        None => {
            b.begin_if(condition);
            body(b)?;
            b.end();
            Ok(())
        }
    }
}

fn first_lane(b: &mut Builder, word: Value) -> Value {
    b.emit(Op::Subgroup(SubgroupOp::ReadFirst), Type::B32, &[word])
}

fn increment(b: &mut Builder, variable: Variable) -> Value {
    let before = b.read(variable);
    let after = b.with_constant(Alu::IAdd, before, 1);
    b.write(variable, after);
    after
}

fn zeroed(b: &mut Builder) -> Variable {
    let (variable, zero) = (b.declare(Type::B32), b.word(0));
    b.write(variable, zero);
    variable
}

fn has_barrier(function: &Function) -> bool {
    let waits = |op| matches!(op, Op::Barrier(barrier) if barrier.execution >= Scope::Workgroup);
    function.values().any(|value| waits(function[value].op))
}

impl Lowering<'_> {
    fn meshing(&self) -> Result<&Mesh> {
        let mesh = self.mesh.as_ref();
        mesh.ok_or_else(|| Error::internal("not a mesh shader"))
    }

    fn invocations(&self) -> u32 {
        self.interface.compute.workgroup_size.iter().product()
    }

    /// The lane's number in the workgroup, if its wave had this number.
    fn thread_in_row(&self, b: &mut Builder, row: Value) -> Value {
        let first = b.with_constant(Alu::IMul, row, self.context.shader.wave_size.into());
        let lane = lane_id(b);
        b.iadd(first, lane)
    }

    fn start_mesh(&self, b: &mut Builder) -> Result<Mesh> {
        let wave_size = u32::from(self.context.shader.wave_size);
        let busy_waves = self.invocations().div_ceil(wave_size);
        let waves = self.context.primitive()?.workgroup_size.div_ceil(wave_size);
        let must_keep_up = (2..waves).contains(&busy_waves) && has_barrier(&self.linked.function);
        let wave = if waves == 1 { b.word(0) } else { wave_id(b) };
        let mut mesh = Mesh {
            storage: Storage::new(b, self)?,
            busy_waves,
            waves,
            wave,
            thread: self.thread_in_row(b, wave),
            group_id: [Value::NONE; 3],
            counts: [zeroed(b), zeroed(b)],
            barriers: must_keep_up.then(|| zeroed(b)),
        };
        if must_keep_up {
            let none = b.word(0);
            mesh.store_header(b, BARRIERS, &[none]);
        }
        // Made here, these serve every branch and every turn of a loop.
        if mesh.storage.uses_attribute_ring() {
            self.context.attribute_ring(b)?;
        }
        if self.interface.mesh.reads_payload {
            self.context.payload(b)?;
        }
        let axes = BuiltIns::WORKGROUP_ID_X | BuiltIns::WORKGROUP_ID_Y | BuiltIns::WORKGROUP_ID_Z;
        if self.interface.built_ins.intersects(axes) {
            mesh.group_id = self.group_id(b, &mesh)?;
        }
        Ok(mesh)
    }

    fn group_id(&self, b: &mut Builder, mesh: &Mesh) -> Result<[Value; 3]> {
        let context = self.context;
        if context.is_gfx11() {
            let (xy, z) = (GROUP_ID_XY, merged::RING_OFFSET);
            return Ok([(xy, 0), (xy, 16), (z, 16)].map(|(register, shift)| {
                let word = sgpr(b, register);
                b.bit_field(word, shift, 16)
            }));
        }
        // The workgroups are the vertices of a draw, and only the first lane of each has its id.
        let vertex = context.first_stage_vgpr(b, 0);
        let number = if mesh.busy_waves == 1 {
            first_lane(b, vertex)
        } else {
            mesh.store_header(b, GROUP_NUMBER, &[vertex]);
            lds::barrier(b);
            mesh.load_header(b, GROUP_NUMBER, 1)[0]
        };
        // Most grids have one row, and need no division.
        let (columns, rows) = (
            context.workgroup_count(b, 0)?,
            context.workgroup_count(b, 1)?,
        );
        let id = [zeroed(b), zeroed(b), zeroed(b)];
        b.write(id[0], number);
        let is_beyond = b.uge(number, columns);
        b.begin_if(is_beyond);
        let mut rest = number;
        for (axis, size) in [columns, rows].into_iter().enumerate() {
            let quotient = b.binary(Alu::UDiv, rest, size);
            let whole = b.imul(quotient, size);
            let remainder = b.isub(rest, whole);
            b.write(id[axis], remainder);
            rest = quotient;
        }
        b.write(id[2], rest);
        b.end();
        Ok(id.map(|axis| b.read(axis)))
    }

    /// The shader's own code. Gives the counts of vertices and primitives if they are constants.
    fn run_invocations(&mut self, b: &mut Builder) -> Result<Option<[Value; 2]>> {
        let thread = self.meshing()?.thread;
        let exists = match self.invocations() % u32::from(self.context.shader.wave_size) {
            0 => b.boolean(true),
            _ => b.with_constant(Alu::ULt, thread, self.invocations().into()),
        };
        let mut known = None;
        when(b, exists, |b| {
            self.body(b)?;
            let mesh = self.meshing()?;
            let counts = mesh.counts.map(|count| b.read(count));
            known = Some(counts).filter(|all| all.iter().all(|&it| b.constant_of(it).is_some()));
            if let Some(passed) = mesh.barriers {
                let all = increment(b, passed);
                mesh.store_header(b, COUNTS, &[counts[0], counts[1], all]);
            } else if known.is_none() && mesh.waves > 1 {
                mesh.store_header(b, COUNTS, &counts);
            }
            Ok(())
        })?;
        Ok(known)
    }

    pub(super) fn set_mesh_outputs(&self, b: &mut Builder, counts: [Value; 2]) -> Result<Value> {
        for (variable, count) in self.meshing()?.counts.into_iter().zip(counts) {
            b.write(variable, count);
        }
        Ok(Value::NONE)
    }

    pub(super) fn mesh_barrier(&self, b: &mut Builder, mut barrier: Barrier) -> Result<Value> {
        let mesh = self.meshing()?;
        if mesh.busy_waves == 1 {
            barrier.execution = barrier.execution.min(Scope::Subgroup);
        }
        if let Some(passed) = mesh
            .barriers
            .filter(|_| barrier.execution >= Scope::Workgroup)
        {
            increment(b, passed);
        }
        if barrier.storage.contains(StorageClasses::OUTPUT) {
            barrier = mesh.ordering_outputs(barrier);
        }
        Ok(b.emit(Op::Barrier(barrier), Type::VOID, &[]))
    }

    /// The built-in inputs that a mesh shader does not get as a compute shader does.
    pub(super) fn mesh_built_in(
        &self,
        b: &mut Builder,
        name: BuiltIn,
        axis: usize,
    ) -> Option<Value> {
        let (mesh, size) = (self.mesh.as_ref()?, self.interface.compute.workgroup_size);
        Some(match name {
            BuiltIn::WorkgroupId => mesh.group_id[axis],
            BuiltIn::DrawIndex if self.interface.mesh.has_task => b.word(0),
            BuiltIn::SubgroupId if mesh.busy_waves > 1 => mesh.wave,
            BuiltIn::LocalInvocationIndex => mesh.thread,
            BuiltIn::LocalInvocationId if size[axis] == self.invocations() => mesh.thread,
            BuiltIn::LocalInvocationId if !self.context.is_gfx11() => {
                let (index, step) = (mesh.thread, size[..axis].iter().product());
                let steps = b.with_constant(Alu::UDiv, index, u32::into(step));
                b.with_constant(Alu::URem, steps, size[axis].into())
            }
            _ => return None,
        })
    }
}
