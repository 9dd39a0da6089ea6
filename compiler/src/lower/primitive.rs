//! The NGG protocol: a workgroup allocates export space, then its first lanes each export a
//! primitive, and its first lanes each export a vertex.

use raddle_isa::Generation;
use smallvec::SmallVec;

use super::arguments::{
    PRIMITIVE, evaluation, field, hardware, lane_id, load_table, merged, patch, ring_table, sgpr,
    vgpr,
};
use super::mesh::Row;
use super::outputs::{DISTANCES, LAYER, MISC, POSITION, PRIMITIVE_ID, SPECIAL};
use super::{Context, Lowering, lacks, lds};
use crate::Result;
use crate::abi::{BitField, Stage, Topology, UserData, Varying, Workarounds};
use crate::build::{Builder, Variable};
use crate::ir::hardware::{BufferFormat, Export, IndexedAccess};
use crate::ir::{
    Access, Alu, AtomicOp, Barrier, Coherence, HardwareOp, Op, Scope, Space, StorageClasses,
    SubgroupOp, Type, Value,
};

const NONE: Value = Value::NONE;
/// Fields of [`merged::GROUP_INFO`].
pub const GROUP_VERTICES: BitField = BitField { shift: 12, bits: 9 };
pub const GROUP_PRIMITIVES: BitField = BitField { shift: 22, bits: 9 };
/// Fields of [`merged::WAVE_INFO`]. The wave's vertex count is in its lowest bits.
const WAVE_PRIMITIVES: BitField = BitField { shift: 8, bits: 8 };
const WAVE_ID: BitField = BitField { shift: 24, bits: 4 };
/// Of [`merged::RING_OFFSET`], in units of 512 bytes.
const RING_OFFSET: BitField = BitField { shift: 0, bits: 15 };
const RING_OFFSET_UNIT: u64 = 512;
/// Of [`UserData::NggState`].
const PROVOKING_VERTEX: BitField = BitField { shift: 3, bits: 3 };
/// In an exported primitive: discard it.
pub const NULL_PRIMITIVE: u32 = 1 << 31;
const PARAMETER_BYTES: u32 = 16;
/// The ring is fastest when whole groups of this many lanes store.
const RING_LANES: u64 = 8;

/// A counter that emulates a query: its bit in [`UserData::NggState`], and its byte offset.
#[derive(Clone, Copy)]
pub struct Counter(u32, u32);

impl Counter {
    pub const GEOMETRY_PRIMITIVES: Counter = Counter(1 << 6, 0);
    pub const GEOMETRY_INVOCATIONS: Counter = Counter(1 << 6, 4);

    pub fn generated_primitives(stream: u8) -> Counter {
        Counter(1 << 7, 8 + 4 * u32::from(stream))
    }

    pub fn captured_primitives(stream: u8) -> Counter {
        Counter(1 << 8, 24 + 4 * u32::from(stream))
    }
}

/// A vertex or evaluation shader with no later stage, whose primitives the hardware has already assembled.
pub fn pass_through(b: &mut Builder, vertex: &mut Lowering) -> Result<()> {
    let context = vertex.context;
    let abi = context.primitive()?;
    let id_slot = abi
        .parameters
        .iter()
        .find(|entry| entry.0 == Varying::PrimitiveId);
    let id_slot = id_slot.map(|entry| entry.1);
    let has_vertex_id = id_slot.is_some_and(|slot| slot < abi.parameter_count);
    // GFX10 has no per-primitive parameters, so a primitive hands its id to its provoking vertex.
    let hands_id = has_vertex_id && vertex.interface.stage == Stage::Vertex;
    if abi.passthrough == hands_id {
        return Err(lacks("the expected NGG mode"));
    }
    if abi.allocates {
        // The first RDNA chips can hang if the request comes before all waves have started.
        if context.chip.generation() == raddle_isa::Generation::Gfx10 {
            lds::barrier(b);
        }
        let info = sgpr(b, merged::GROUP_INFO);
        allocate(b, |b| {
            [GROUP_VERTICES, GROUP_PRIMITIVES].map(|part| field(b, info, part))
        });
    }
    let primitives = wave_primitives(b);
    if abi.counts_primitives {
        context.count(b, Counter::generated_primitives(0), |_| primitives)?;
    }

    let capture = vertex.capture_through_lds(b)?;
    let export_primitives = |b: &mut Builder| {
        if let Some(capture) = &capture {
            capture.write_primitives(b)?;
        }
        begin_lanes_below(b, primitives);
        let export_id = |b: &mut Builder| match id_slot.filter(|_| !has_vertex_id) {
            Some(slot) => context.export_primitive_id(b, slot),
            None => Ok(()),
        };
        // The ring is written before any export, but parameter exports follow the primitive's.
        if context.is_gfx11() {
            export_id(b)?;
        }
        let primitive = if hands_id {
            context.hand_over_id(b)?
        } else {
            vgpr(b, PRIMITIVE)
        };
        export_primitive(b, primitive);
        if !context.is_gfx11() {
            export_id(b)?;
        }
        b.end();
        Ok(())
    };
    let compute = |b: &mut Builder, vertex: &mut Lowering| {
        if hands_id {
            let thread = context.thread_id(b);
            let address = b.with_constant(Alu::IMul, thread, 4);
            vertex.outputs.words[PRIMITIVE_ID] = lds::load(b, address, 0, 1)[0];
        } else if has_vertex_id {
            vertex.outputs.words[PRIMITIVE_ID] = context.first_stage_vgpr(b, evaluation::PATCH_ID);
        }
        vertex.body(b)?;
        if let Some(capture) = &capture {
            capture.leave_vertex(b, &vertex.outputs);
        }
        Ok(())
    };
    let vertices = sgpr(b, merged::WAVE_INFO);
    // An export stalls until the workgroup has space, so GFX11 gets the work done first.
    if context.is_gfx11() {
        return vertex.export_vertices(b, vertices, compute, export_primitives);
    }
    export_primitives(b)?;
    if hands_id {
        b.function.info.workgroup_bytes = 4 * abi.workgroup_size;
        lds::barrier(b);
    }
    vertex.export_vertices(b, vertices, compute, |_| Ok(()))
}

pub fn wave_primitives(b: &mut Builder) -> Value {
    let info = sgpr(b, merged::WAVE_INFO);
    field(b, info, WAVE_PRIMITIVES)
}

/// Opens an `if` for the first `count` lanes of the wave.
pub fn begin_lanes_below(b: &mut Builder, count: Value) {
    let is_below = hardware(b, HardwareOp::LaneBelow, Type::BOOL, &[count]);
    b.begin_if(is_below);
}

pub fn wave_id(b: &mut Builder) -> Value {
    let info = sgpr(b, merged::WAVE_INFO);
    field(b, info, WAVE_ID)
}

/// `counts` gives the workgroup's vertices and primitives. Exactly one wave may ask.
pub fn allocate(b: &mut Builder, counts: impl FnOnce(&mut Builder) -> [Value; 2]) {
    let wave = wave_id(b);
    let is_first = b.with_constant(Alu::IEq, wave, 0);
    b.begin_if(is_first);
    let counts = counts(b);
    request_space(b, counts);
    b.end();
}

pub fn request_space(b: &mut Builder, [vertices, primitives]: [Value; 2]) {
    let primitives = b.with_constant(Alu::Shl, primitives, 12);
    let payload = b.or(primitives, vertices);
    hardware(b, HardwareOp::AllocateExports, Type::VOID, &[payload]);
}

pub fn export_primitive(b: &mut Builder, primitive: Value) {
    b.annotate(|_| Some("primitive".into()));
    export(
        b,
        Export::PRIMITIVE,
        [primitive, NONE, NONE, NONE],
        true,
        None,
    );
    b.note = Default::default();
}

pub fn export(b: &mut Builder, target: u8, [x, y, z, w]: [Value; 4], last: bool, row: Option<Row>) {
    let export = Export {
        target,
        compressed: false,
        last,
    };
    let row = row.map_or(NONE, |row| row.number);
    let arguments = &[x, y, z, w, row][..4 + usize::from(!row.is_none())];
    hardware(b, HardwareOp::Export(export), Type::VOID, arguments);
}

pub fn await_stores(b: &mut Builder, storage: StorageClasses) {
    let barrier = Barrier {
        execution: Scope::Invocation,
        memory: Scope::Device,
        storage,
        acquire: false,
        release: true,
    };
    b.emit(Op::Barrier(barrier), Type::VOID, &[]);
}

impl Context<'_> {
    /// The number, within the workgroup, of the wave's first lane.
    pub(super) fn first_thread(self, b: &mut Builder) -> Value {
        let wave = wave_id(b);
        b.with_constant(Alu::IMul, wave, self.shader.wave_size.into())
    }

    pub(super) fn thread_id(self, b: &mut Builder) -> Value {
        if let Some(row) = self.row {
            return row.thread;
        }
        let (first, lane) = (self.first_thread(b), lane_id(b));
        b.iadd(first, lane)
    }

    /// Which of a primitive's corners it is.
    pub(super) fn provoking_vertex(self, b: &mut Builder, corners: u32) -> Result<Value> {
        if let Some(is_last) = self.state.graphics.provoking_vertex_last {
            return Ok(b.word(u32::from(is_last) * (corners - 1)));
        }
        let state = self.user(b, UserData::NggState)?;
        Ok(field(b, state, PROVOKING_VERTEX))
    }

    /// Leaves the primitive's id in LDS for its provoking vertex. Gives the primitive to export.
    fn hand_over_id(self, b: &mut Builder) -> Result<Value> {
        let corners = match self.state.graphics.topology {
            Some(Topology::Points) => 1,
            Some(Topology::Lines | Topology::LinesWithAdjacency) => 2,
            _ => 3,
        };
        let provoking = self.provoking_vertex(b, corners)?;
        let lanes = Vec::from_iter((0..corners).map(|corner| self.input_vertex(b, corner)));
        let chosen = (0..).zip(&lanes).fold(lanes[0], |chosen, (corner, &lane)| {
            let is_provoking = b.with_constant(Alu::IEq, provoking, corner);
            b.select(is_provoking, lane, chosen)
        });
        let (address, id) = (b.with_constant(Alu::IMul, chosen, 4), self.primitive_id(b));
        lds::store(b, address, 0, &[id]);
        Ok(self.pack_corners(b, &lanes))
    }

    /// The primitive to export, from the lanes of its vertices.
    pub(super) fn pack_corners(self, b: &mut Builder, lanes: &[Value]) -> Value {
        (0..).zip(lanes).fold(b.word(0), |packed, (corner, &lane)| {
            let placed = b.with_constant(Alu::IMul, lane, self.corner_scale(corner).into());
            b.or(packed, placed)
        })
    }

    /// How many of the workgroup's first `count` lanes are in this wave.
    pub(super) fn share_of_wave(self, b: &mut Builder, count: Value) -> Value {
        let first = self.first_thread(b);
        let rest = b.isub(count, first);
        let rest = b.with_constant(Alu::SMax, rest, 0);
        b.with_constant(Alu::UMin, rest, self.shader.wave_size.into())
    }

    /// As a parameter of the primitive.
    pub(super) fn export_primitive_id(self, b: &mut Builder, slot: u8) -> Result<()> {
        let id = self.primitive_id(b);
        self.export_parameter(b, slot, [id, NONE, NONE, NONE])?;
        self.await_ring(b);
        Ok(())
    }

    /// Adds the wave's `amount` to a counter, while its query is running.
    pub(super) fn count(
        self,
        b: &mut Builder,
        Counter(enable, offset): Counter,
        amount: impl FnOnce(&mut Builder) -> Value,
    ) -> Result<()> {
        let state = self.user(b, UserData::NggState)?;
        let enabled = b.with_constant(Alu::And, state, enable.into());
        let is_running = b.with_constant(Alu::INe, enabled, 0);
        b.begin_if(is_running);
        let amount = amount(b);
        let is_first = b.emit(Op::Subgroup(SubgroupOp::Elect), Type::BOOL, &[]);
        b.begin_if(is_first);
        let offset = self.abi.device.query_counters.wrapping_add(offset);
        if self.has_user(UserData::NggQueryBuffer) || self.is_gfx12() {
            let access = Access {
                space: Space::Global,
                coherence: Coherence::empty(),
                align: 4,
                offset,
            };
            let arguments = [
                self.user_address(b, UserData::NggQueryBuffer)?,
                b.word(0),
                amount,
            ];
            b.emit(Op::Atomic(access, AtomicOp::Add), Type::B32, &arguments);
        } else {
            let offset = offset as u8;
            hardware(b, HardwareOp::GdsAdd { offset }, Type::VOID, &[amount]);
        }
        b.end();
        b.end();
        Ok(())
    }

    fn export_parameter(self, b: &mut Builder, slot: u8, values: [Value; 4]) -> Result<()> {
        if !self.is_gfx11() {
            export(b, Export::PARAMETER + slot, values, false, None);
            return Ok(());
        }
        let values = values.map(|value| value.present().unwrap_or_else(|| b.undef(Type::B32)));
        let thread = self.thread_id(b);
        self.store_attributes(b, thread, PARAMETER_BYTES * u32::from(slot), &values)
    }

    /// The descriptor of the attribute ring, and the offset of the workgroup's part.
    pub(super) fn attribute_ring(self, b: &mut Builder) -> Result<[Value; 2]> {
        let abi = self.primitive()?;
        let slots = abi.parameters.iter().map(|&(_, slot)| slot + 1);
        let stride = PARAMETER_BYTES * u32::from(slots.fold(abi.parameter_count.max(1), u8::max));
        let table = ring_table(b);
        let ring = load_table(b, table, NONE, self.abi.device.attribute_ring_entry, 4);
        let ring = patch(b, ring, 1, Alu::Or, stride << 16);
        let offset = sgpr(b, merged::RING_OFFSET);
        let offset = field(b, offset, RING_OFFSET);
        let offset = b.with_constant(Alu::IMul, offset, RING_OFFSET_UNIT);
        Ok([ring, offset])
    }

    /// Stores words of one vertex or primitive to the attribute ring.
    pub(super) fn store_attributes(
        self,
        b: &mut Builder,
        number: Value,
        byte: u32,
        values: &[Value],
    ) -> Result<()> {
        let [ring, offset] = self.attribute_ring(b)?;
        let access = IndexedAccess {
            format: BufferFormat::Raw,
            offset: byte as u16,
            coherence: Coherence::COHERENT,
            sparse: false,
        };
        let arguments = [ring, number, offset, b.tuple(values)];
        hardware(b, HardwareOp::IndexedStore(access), Type::VOID, &arguments);
        Ok(())
    }

    /// From Vulkan's flags. The hardware has rates of one and two pixels, and swapped the axes in GFX11.
    pub(super) fn shading_rate(self, b: &mut Builder, rate: Value) -> Value {
        let (wide, high) = if self.is_gfx11() { (16, 4) } else { (4, 16) };
        let [x, y] = [(0b1100, wide), (0b0011, high)].map(|(flags, bit)| {
            let flags = b.with_constant(Alu::And, rate, flags);
            let is_coarse = b.with_constant(Alu::INe, flags, 0);
            let (coarse, fine) = (b.word(bit), b.word(0));
            b.select(is_coarse, coarse, fine)
        });
        b.or(x, y)
    }

    pub(super) fn await_ring(self, b: &mut Builder) {
        if (self.abi.device.workarounds).contains(Workarounds::ATTRIBUTE_RING_WAIT) {
            await_stores(b, StorageClasses::OUTPUT);
        }
    }
}

impl Lowering<'_> {
    /// In the wave's first `count` lanes, has `compute` fill in the outputs, and exports them.
    /// `meanwhile` runs in all lanes, some time after `compute`.
    pub(super) fn export_vertices(
        &mut self,
        b: &mut Builder,
        count: Value,
        compute: impl FnOnce(&mut Builder, &mut Self) -> Result<()>,
        meanwhile: impl FnOnce(&mut Builder) -> Result<()>,
    ) -> Result<()> {
        let has_parameters = self.context.primitive()?.parameter_count != 0;
        let uses_ring = has_parameters && self.context.is_gfx11();
        let words = 0..if uses_ring {
            self.outputs.words.len()
        } else {
            0
        };
        let variables: Vec<Variable> = words.map(|_| b.declare(Type::B32)).collect();
        begin_lanes_below(b, count);
        compute(b, self)?;
        self.layer_from_view(b)?;
        if !uses_ring {
            self.export_vertex(b)?;
            b.end();
            return meanwhile(b);
        }

        let stored = |(word, _): &(&mut Value, &Variable)| !word.is_none();
        for (word, &variable) in self.outputs.words.iter_mut().zip(&variables).filter(stored) {
            b.write(variable, *word);
        }
        b.end();
        for (word, &variable) in self.outputs.words.iter_mut().zip(&variables).filter(stored) {
            *word = b.read(variable);
        }
        let rounded = b.with_constant(Alu::IAdd, count, RING_LANES - 1);
        let rounded = b.with_constant(Alu::And, rounded, !(RING_LANES - 1));
        begin_lanes_below(b, rounded);
        self.export_parameters(b)?;
        b.end();
        meanwhile(b)?;
        self.context.await_ring(b);
        begin_lanes_below(b, count);
        self.export_position(b)?;
        b.end();
        Ok(())
    }

    /// RADV draws each view to the layer of that number.
    pub(super) fn layer_from_view(&mut self, b: &mut Builder) -> Result<()> {
        if self.context.state.graphics.view_mask != 0 && self.outputs.words[LAYER].is_none() {
            self.outputs.words[LAYER] = self.context.user(b, UserData::ViewIndex)?;
        }
        Ok(())
    }

    /// Without the attribute ring.
    pub(super) fn export_vertex(&self, b: &mut Builder) -> Result<()> {
        self.await_memory(b)?;
        self.export_position(b)?;
        self.export_parameters(b)
    }

    /// With no parameter to wait for, RDNA starts pixels as soon as the position is out.
    pub(super) fn await_memory(&self, b: &mut Builder) -> Result<()> {
        let starts_early = self.context.primitive()?.parameter_count == 0 && !self.context.is_gcn();
        if starts_early && self.interface.writes_memory {
            await_stores(b, StorageClasses::BUFFER | StorageClasses::IMAGE);
        }
        Ok(())
    }

    pub(super) fn export_parameters(&self, b: &mut Builder) -> Result<()> {
        self.export_parameters_of(b, false)
    }

    /// Of the vertex, or of a mesh shader's primitive.
    pub(super) fn export_parameters_of(&self, b: &mut Builder, primitive: bool) -> Result<()> {
        let abi = self.context.primitive()?;
        let has_slot =
            |location| (abi.parameters.iter()).any(|entry| entry.0 == Varying::Location(location));
        if let Some(output) = (self.interface.outputs.iter()).find(|it| !has_slot(it.location)) {
            return Err(lacks(Varying::Location(output.location)));
        }
        let single = |row: usize, at: usize| [self.outputs.row(row)[at], NONE, NONE, NONE];
        for &(varying, slot) in &abi.parameters {
            let values = match varying {
                _ if (slot >= abi.parameter_count) != primitive => continue,
                Varying::Location(location) => self.outputs.row(usize::from(location) % POSITION),
                Varying::Distances(row) => self.outputs.row(DISTANCES + usize::from(row % 2)),
                Varying::Layer => single(MISC, 2),
                Varying::ViewportIndex => single(MISC, 3),
                Varying::PrimitiveId => single(SPECIAL, 0),
                Varying::PointCoord => continue,
            };
            if values != [NONE; 4] {
                let role = format_args!("parameter {slot}");
                match varying {
                    Varying::Location(at) => {
                        self.outputs.annotate(b, usize::from(at) % POSITION, role)
                    }
                    _ => b.annotate(|_| Some(format!("{varying:?} ({role})"))),
                }
                self.context.export_parameter(b, slot, values)?;
            }
        }
        b.note = Default::default();
        Ok(())
    }

    pub(super) fn position(&self, b: &mut Builder) -> [Value; 4] {
        let mut position = self.outputs.row(POSITION);
        for (value, default) in position.iter_mut().zip([0.0, 0.0, 0.0, 1.0]) {
            *value = value
                .present()
                .unwrap_or_else(|| b.float(Type::B32, default));
        }
        position
    }

    pub(super) fn export_position(&self, b: &mut Builder) -> Result<()> {
        let mut vectors = SmallVec::<[[Value; 4]; 4]>::from_elem(self.position(b), 1);
        if self.context.primitive()?.misc_vector {
            vectors.push(self.misc_vector(b));
        }
        let count = usize::from(self.interface.clip_distances + self.interface.cull_distances);
        for first in (0..count).step_by(4) {
            let row = self.outputs.row(DISTANCES + first / 4);
            vectors.push(std::array::from_fn(|at| match row[at].present() {
                None if first + at < count => b.word(0),
                _ => row[at],
            }));
        }
        for (number, &values) in (0..).zip(&vectors) {
            let last = usize::from(number) + 1 == vectors.len();
            b.annotate(|_| Some(format!("position {number}")));
            export(b, Export::POSITION + number, values, last, self.context.row);
        }
        b.note = Default::default();
        Ok(())
    }

    fn misc_vector(&self, b: &mut Builder) -> [Value; 4] {
        let [size, mut rate, mut layer, viewport] = self.outputs.row(MISC);
        if !rate.is_none() {
            rate = self.context.shading_rate(b, rate);
        }
        if self.context.chip.generation() < Generation::Gfx9 {
            return [size, rate, layer, viewport];
        }
        if !viewport.is_none() {
            let viewport = b.with_constant(Alu::Shl, viewport, 16);
            layer = layer
                .present()
                .map_or(viewport, |layer| b.or(layer, viewport));
        }
        [size, rate, layer, NONE]
    }
}
