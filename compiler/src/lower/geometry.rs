//! A geometry shader and the stage before it, merged into one NGG shader that works through LDS.
//!
//! Vertex lanes leave their outputs there. Each geometry lane then writes the vertices that it
//! emits to `max_vertices` places of its own, with a flag word that says what primitive, if any,
//! ends at each. Last, every lane exports the vertex and the primitive of one place. Places that
//! stay empty give null primitives, which is cheaper in code than compacting them.

use raddle_isa::Generation;

use super::Lowering;
use super::arguments::{field, merged, sgpr};
use super::lds::{self, packed_words};
use super::primitive::{
    Counter, GROUP_VERTICES, allocate, begin_lanes_below, export_primitive, wave_primitives,
};
use crate::abi::Topology;
use crate::build::{Builder, Variable};
use crate::ir::{Alu, Op, Scan, SubgroupOp, Type, Value, VulkanOp};
use crate::{Error, ErrorKind, Result};

const MAX_VERTICES: u32 = 256;
const MAX_LDS_BYTES: u32 = 64 * 1024;
/// The flag word is the top of a primitive export, with the strip's parity in its lowest bit.
const NULL_PRIMITIVE: u32 = 1 << 31;

/// The state of a geometry shader's lane.
pub struct Emitter {
    input_stride: u32,
    output_start: u32,
    output_stride: u32,
    /// The words of [`super::outputs::Outputs`] that a place holds, after its flags.
    stored: Vec<usize>,
    /// Vertices per output primitive.
    corners: u32,
    /// The address of the lane's first place.
    places: Value,
    emitted: Variable,
    /// The length of the current strip.
    strip: Variable,
    primitives: Variable,
}

impl Emitter {
    /// What any loop of the shader may change.
    pub fn variables(&self) -> [Variable; 3] {
        [self.emitted, self.strip, self.primitives]
    }
}

pub fn lower(b: &mut Builder, vertex: &mut Lowering, geometry: &mut Lowering) -> Result<()> {
    let context = geometry.context;
    let max_vertices = geometry.interface.geometry.max_vertices;
    let input_stride = lds::stride(packed_words(&vertex.interface.outputs));
    let mut emitter = geometry.emitter(b, input_stride)?;
    let thread = context.thread_id(b);
    vertex.pass_vertices(b, thread)?;

    let primitives = wave_primitives(b);
    begin_lanes_below(b, primitives);
    let lane_bytes = emitter.output_stride * max_vertices;
    emitter.places = b.with_constant(Alu::IMul, thread, lane_bytes.into());
    for variable in emitter.variables() {
        let zero = b.word(0);
        b.write(variable, zero);
    }
    geometry.geometry = Some(emitter);
    geometry.body(b)?;
    let emitter = geometry.geometry.take();
    let emitter = emitter.ok_or_else(|| Error::internal("the emitter is gone"))?;
    emitter.clear_unused(b, max_vertices);
    geometry.count_queries(b, &emitter, primitives)?;
    b.end();
    lds::barrier(b);

    geometry.export_places(b, &emitter, thread)
}

impl Emitter {
    fn place(&self, b: &mut Builder, number: Value) -> Value {
        let offset = b.with_constant(Alu::IMul, number, self.output_stride.into());
        b.iadd(self.places, offset)
    }

    fn clear_unused(&self, b: &mut Builder, max_vertices: u32) {
        let emitted = b.read(self.emitted);
        if b.constant_of(emitted) >= Some(max_vertices.into()) {
            return;
        }
        let label = b.begin_loop(&[self.emitted], Some(false));
        let number = b.read(self.emitted);
        let is_done = b.with_constant(Alu::UGe, number, max_vertices.into());
        b.begin_if(is_done);
        b.exit(label);
        b.end();
        let (place, null) = (self.place(b, number), b.word(NULL_PRIMITIVE));
        lds::store(b, place, self.output_start, &[null]);
        let next = b.with_constant(Alu::IAdd, number, 1);
        b.write(self.emitted, next);
        b.end();
    }
}

impl Lowering<'_> {
    /// Lays out LDS.
    fn emitter(&self, b: &mut Builder, input_stride: u32) -> Result<Emitter> {
        let (abi, modes) = (self.context.primitive()?, self.interface.geometry);
        if modes.max_vertices > MAX_VERTICES {
            let (what, most) = ("emitted vertices", MAX_VERTICES as usize);
            return Err(ErrorKind::OverLimit { what, most }.into());
        }
        let function = &self.linked.function;
        let stores = function
            .values()
            .filter_map(|value| match function[value].op {
                Op::Vulkan(VulkanOp::StoreOutput { slot, .. }) => Some(self.outputs.index(slot)),
                _ => None,
            });
        let mut stored: Vec<usize> = stores.collect();
        stored.sort_unstable();
        stored.dedup();

        // Places of an odd number of 16-byte units allow the widest accesses, but take more room.
        let output_start = (input_stride * abi.input_vertices).next_multiple_of(16);
        let words = 1 + stored.len() as u32;
        let size = |stride: u32| output_start + stride * abi.output_vertices;
        let mut strides = [16 * (words.div_ceil(4) | 1), 4 * words].into_iter();
        let output_stride = strides.find(|&stride| size(stride) <= MAX_LDS_BYTES);
        let output_stride = output_stride
            .ok_or_else(|| Error::unsupported("a geometry shader with so much output"))?;
        let bytes = size(output_stride);
        b.function.info.workgroup_bytes = bytes;
        Ok(Emitter {
            input_stride,
            output_start,
            output_stride,
            stored,
            corners: modes.output.map_or(1, Topology::vertices),
            places: Value::NONE,
            emitted: b.declare(Type::B32),
            strip: b.declare(Type::B32),
            primitives: b.declare(Type::B32),
        })
    }

    fn emitting(&self) -> Result<&Emitter> {
        let emitter = self.geometry.as_ref();
        emitter.ok_or_else(|| Error::invalid("a vertex is emitted outside a geometry shader"))
    }

    pub(super) fn geometry_input(
        &self,
        b: &mut Builder,
        vertex: Value,
        location: u8,
        component: u8,
    ) -> Result<Value> {
        let count = self.interface.geometry.input.map_or(1, Topology::vertices);
        let vertex = vertex.present().unwrap_or_else(|| b.word(0));
        let index_of = |b: &mut Builder, number| self.context.input_vertex(b, number);
        let index = (1..count).fold(index_of(b, 0), |chosen, number| {
            let is_meant = b.with_constant(Alu::IEq, vertex, number.into());
            let index = index_of(b, number);
            b.select(is_meant, index, chosen)
        });
        Ok(lds::input(
            b,
            index,
            self.emitting()?.input_stride,
            location,
            component,
        ))
    }

    pub(super) fn emit_vertex(&self, b: &mut Builder) -> Result<Value> {
        let emitter = self.emitting()?;
        let [emitted, strip, primitives] = emitter.variables().map(|variable| b.read(variable));
        let max_vertices = self.interface.geometry.max_vertices;
        let has_room = b.with_constant(Alu::ULt, emitted, max_vertices.into());
        let known = b.constant_of(has_room);
        match known {
            Some(0) => return Ok(Value::NONE),
            Some(_) => {}
            None => drop(b.begin_if(has_room)),
        }
        let completes = b.with_constant(Alu::UGe, strip, (emitter.corners - 1).into());
        let parity = b.with_constant(Alu::And, strip, (emitter.corners == 3).into());
        let null = b.word(NULL_PRIMITIVE);
        let flags = b.select(completes, parity, null);
        let outputs = emitter.stored.iter().map(|&at| self.outputs.words[at]);
        let words: Vec<Value> = [flags].into_iter().chain(outputs).collect();
        let place = emitter.place(b, emitted);
        lds::store(b, place, emitter.output_start, &words);

        let [zero, one] = [0, 1].map(|number| b.word(number));
        let steps = [one, one, b.select(completes, one, zero)];
        let counts = [emitted, strip, primitives].into_iter().zip(steps);
        for (variable, (count, step)) in emitter.variables().into_iter().zip(counts) {
            let next = b.iadd(count, step);
            b.write(variable, next);
        }
        if known.is_none() {
            b.end();
        }
        Ok(Value::NONE)
    }

    pub(super) fn end_primitive(&self, b: &mut Builder) -> Result<Value> {
        let zero = b.word(0);
        b.write(self.emitting()?.strip, zero);
        Ok(Value::NONE)
    }

    fn count_queries(&self, b: &mut Builder, emitter: &Emitter, invocations: Value) -> Result<()> {
        let context = self.context;
        let own = b.read(emitter.primitives);
        let total = |b: &mut Builder| match b.constant_of(own) {
            Some(each) => b.with_constant(Alu::IMul, invocations, each),
            None => {
                let (op, scan, cluster) = (Alu::IAdd, Scan::Total, 64);
                let sum = Op::Subgroup(SubgroupOp::Reduce { op, scan, cluster });
                b.emit(sum, Type::B32, &[own])
            }
        };
        if context.primitive()?.counts_primitives {
            context.count(b, Counter::GENERATED_PRIMITIVES, total)?;
        }
        // Pipeline statistics do not see NGG geometry shaders before GFX11.
        if !context.is_gfx11() {
            context.count(b, Counter::GEOMETRY_PRIMITIVES, total)?;
            context.count(b, Counter::GEOMETRY_INVOCATIONS, |_| invocations)?;
        }
        Ok(())
    }

    fn export_places(&mut self, b: &mut Builder, emitter: &Emitter, thread: Value) -> Result<()> {
        let context = self.context;
        // With a geometry shader, the hardware counts the places that the workgroup has.
        let places = match self.interface.geometry.max_vertices {
            0 if context.chip.generation() == Generation::Gfx10 => {
                return Err(Error::unsupported(
                    "on GFX10, a geometry shader with no vertices",
                ));
            }
            0 => b.word(0),
            _ => {
                let info = sgpr(b, merged::GROUP_INFO);
                field(b, info, GROUP_VERTICES)
            }
        };
        allocate(b, |_| [places, places]);
        let first = context.first_thread(b);
        let in_wave = b.binary(Alu::USubSat, places, first);
        let in_wave = b.with_constant(Alu::UMin, in_wave, context.shader.wave_size.into());
        let place = b.with_constant(Alu::IMul, thread, emitter.output_stride.into());
        let compute = |b: &mut Builder, geometry: &mut Self| {
            let words = lds::load(
                b,
                place,
                emitter.output_start,
                1 + emitter.stored.len() as u32,
            );
            let primitive = geometry.assemble(b, thread, words[0], emitter.corners)?;
            export_primitive(b, primitive);
            for (&at, &word) in emitter.stored.iter().zip(&words[1..]) {
                geometry.outputs.words[at] = word;
            }
            Ok(())
        };
        self.export_vertices(b, in_wave, compute, |_| Ok(()))
    }

    /// The primitive that ends at vertex `last`. Every other triangle of a strip swaps two
    /// corners to keep its winding, and leaves the provoking one where it is.
    fn assemble(&self, b: &mut Builder, last: Value, flags: Value, corners: u32) -> Result<Value> {
        let in_corner = |corner| self.context.corner_scale(corner);
        let each = (0..corners).map(in_corner).sum::<u32>();
        let back = (0..corners).map(|corner| (corners - 1 - corner) * in_corner(corner));
        let indices = b.with_constant(Alu::IMul, last, each.into());
        let mut indices = b.with_constant(Alu::ISub, indices, back.sum::<u32>().into());
        if corners == 3 {
            let provoking = self.context.provoking_vertex(b, corners)?;
            let is_last = b.with_constant(Alu::INe, provoking, 0);
            let [front, rear] =
                [0, 1].map(|at| b.word(in_corner(at).wrapping_sub(in_corner(at + 1))));
            let (swap, none) = (b.select(is_last, front, rear), b.word(0));
            let is_odd = b.with_constant(Alu::INe, flags, 0);
            let swap = b.select(is_odd, swap, none);
            indices = b.iadd(indices, swap);
        }
        let is_null = b.with_constant(Alu::SLt, flags, 0);
        Ok(b.select(is_null, flags, indices))
    }
}
