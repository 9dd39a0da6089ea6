//! A geometry shader and the stage before it, merged into one NGG shader that works through LDS.
//!
//! Vertex lanes leave their outputs there. Each geometry lane then writes the vertices that it
//! emits to `max_vertices` places of its own. A place has room for a vertex of each stream, after a
//! flag word that says what primitive, if any, ends there. Last, every lane exports the vertex and
//! the primitive of one place. Places that stay empty give null primitives, which is cheaper in
//! code than compacting them.
//!
//! The flag word is the top of a primitive export, with the strip's parity in its lowest bit.

use raddle_isa::{Chip, Generation};

use super::{Emitter, Stream};
use crate::abi::{MAX_STREAMS, Topology};
use crate::build::Builder;
use crate::ir::{Alu, Op, Scan, SubgroupOp, Type, Value};
use crate::lower::arguments::{field, merged, sgpr};
use crate::lower::feedback::ordered::{self, Primitives, Vertices};
use crate::lower::outputs::Outputs;
use crate::lower::primitive::{
    Counter, GROUP_VERTICES, NULL_PRIMITIVE, allocate, begin_lanes_below, export_primitive,
    wave_primitives,
};
use crate::lower::{Lowering, lds};
use crate::{Error, Result};

/// The layout of LDS, in bytes.
#[derive(Clone, Copy)]
pub struct Places {
    /// Of each stream's flag word in the first place.
    starts: [u32; MAX_STREAMS],
    stride: u32,
    /// Where transform feedback keeps its counts.
    end: u32,
    /// Vertices per output primitive.
    corners: u32,
    /// The address of the lane's first place, from the workgroup's.
    own: Value,
}

pub fn lower(b: &mut Builder, vertex: &mut Lowering, geometry: &mut Lowering) -> Result<()> {
    let max_vertices = geometry.interface.geometry.max_vertices;
    let streams = geometry.streams(b)?;
    let mut places = geometry.lay_out(b, &streams)?;
    let thread = geometry.context.thread_id(b);
    vertex.pass_vertices(b, thread)?;

    let invocations = wave_primitives(b);
    begin_lanes_below(b, invocations);
    places.own = b.with_constant(Alu::IMul, thread, (places.stride * max_vertices).into());
    let emitter = Emitter {
        streams,
        places: Some(places),
    };
    let Emitter { streams, .. } = geometry.run_emitter(b, emitter)?;
    for stream in &streams {
        places.clear_unused(b, stream, max_vertices);
    }
    geometry.count_queries(b, &streams, invocations)?;
    b.end();
    lds::barrier(b);

    let count = geometry.place_count(b)?;
    if geometry.interface.feedback.is_active() {
        geometry.capture_places(b, places, &streams, count)?;
    }
    geometry.export_places(b, places, &streams[0], count)
}

impl Places {
    fn start(self, stream: &Stream) -> u32 {
        self.starts[usize::from(stream.number)]
    }

    /// Writes to the stream's next place.
    fn store(self, b: &mut Builder, stream: &Stream, words: &[Value]) {
        let emitted = b.read(stream.emitted);
        let offset = b.with_constant(Alu::IMul, emitted, self.stride.into());
        let place = b.iadd(self.own, offset);
        lds::store(b, place, self.start(stream), words);
    }

    pub(super) fn emit(self, b: &mut Builder, stream: &Stream, outputs: &Outputs) {
        let [_, strip, primitives] = stream.variables().map(|variable| b.read(variable));
        let completes = b.with_constant(Alu::UGe, strip, (self.corners - 1).into());
        let parity = b.with_constant(Alu::And, strip, (self.corners == 3).into());
        let null = b.word(NULL_PRIMITIVE);
        let flags = b.select(completes, parity, null);
        let outputs = stream.stored.iter().map(|&at| outputs.words[at]);
        let words: Vec<Value> = [flags].into_iter().chain(outputs).collect();
        self.store(b, stream, &words);

        let [zero, one] = [0, 1].map(|number| b.word(number));
        let completed = b.select(completes, one, zero);
        let (strip, primitives) = (b.iadd(strip, one), b.iadd(primitives, completed));
        b.write(stream.strip, strip);
        b.write(stream.primitives, primitives);
    }

    fn clear_unused(self, b: &mut Builder, stream: &Stream, max_vertices: u32) {
        let emitted = b.read(stream.emitted);
        if b.constant_of(emitted) >= Some(max_vertices.into()) {
            return;
        }
        let label = b.begin_loop(&[stream.emitted], Some(false));
        let number = b.read(stream.emitted);
        let is_done = b.with_constant(Alu::UGe, number, max_vertices.into());
        b.begin_if(is_done);
        b.exit(label);
        b.end();
        let null = b.word(NULL_PRIMITIVE);
        self.store(b, stream, &[null]);
        let next = b.with_constant(Alu::IAdd, number, 1);
        b.write(stream.emitted, next);
        b.end();
    }
}

impl Lowering<'_> {
    fn lay_out(&self, b: &mut Builder, streams: &[Stream]) -> Result<Places> {
        let abi = self.context.primitive()?;
        let start = (self.input_vertex_stride() * abi.input_vertices).next_multiple_of(16);
        let (mut starts, mut words) = ([0; MAX_STREAMS], 0);
        for stream in streams {
            starts[usize::from(stream.number)] = start + 4 * words;
            words += 1 + stream.stored.len() as u32;
        }
        // Places of an odd number of 16-byte units allow the widest accesses, but take more room.
        let end = |stride: u32| start + stride * abi.output_vertices;
        let spare = u32::from(self.interface.feedback.is_active()) * ordered::LDS_BYTES;
        let mut strides = [16 * (words.div_ceil(4) | 1), 4 * words].into_iter();
        let stride = strides.find(|&stride| end(stride) + spare <= Chip::MAX_LDS_BYTES);
        let stride =
            stride.ok_or_else(|| Error::unsupported("a geometry shader with so much output"))?;
        b.function.info.workgroup_bytes = end(stride) + spare;
        Ok(Places {
            starts,
            stride,
            end: end(stride),
            corners: self.interface.geometry.output.map_or(1, Topology::vertices),
            own: Value::NONE,
        })
    }

    fn count_queries(&self, b: &mut Builder, streams: &[Stream], invocations: Value) -> Result<()> {
        let context = self.context;
        let total = |b: &mut Builder, streams: &[Stream]| {
            let own = streams.iter().fold(b.word(0), |sum, stream| {
                let primitives = b.read(stream.primitives);
                b.iadd(sum, primitives)
            });
            if let Some(each) = b.constant_of(own) {
                return b.with_constant(Alu::IMul, invocations, each);
            }
            let (op, scan, cluster) = (Alu::IAdd, Scan::Total, 64);
            let sum = Op::Subgroup(SubgroupOp::Reduce { op, scan, cluster });
            b.emit(sum, Type::B32, &[own])
        };
        if context.primitive()?.counts_primitives {
            for one in streams.chunks(1) {
                let counter = Counter::generated_primitives(one[0].number);
                context.count(b, counter, |b| total(b, one))?;
            }
        }
        // Pipeline statistics do not see NGG geometry shaders before GFX11.
        if !context.is_gfx11() {
            context.count(b, Counter::GEOMETRY_PRIMITIVES, |b| total(b, streams))?;
            context.count(b, Counter::GEOMETRY_INVOCATIONS, |_| invocations)?;
        }
        Ok(())
    }

    /// With a geometry shader, the hardware counts the places that the workgroup has.
    fn place_count(&self, b: &mut Builder) -> Result<Value> {
        match self.interface.geometry.max_vertices {
            0 if self.context.chip.generation() == Generation::Gfx10 => Err(Error::unsupported(
                "on GFX10, a geometry shader with no vertices",
            )),
            0 => Ok(b.word(0)),
            _ => {
                let info = sgpr(b, merged::GROUP_INFO);
                Ok(field(b, info, GROUP_VERTICES))
            }
        }
    }

    /// Each lane captures the primitives that end at its place.
    fn capture_places(
        &self,
        b: &mut Builder,
        places: Places,
        streams: &[Stream],
        count: Value,
    ) -> Result<()> {
        let thread = self.context.thread_id(b);
        let (has_place, first) = (b.ult(thread, count), b.word(0));
        let place = b.select(has_place, thread, first);
        let place = b.with_constant(Alu::IMul, place, places.stride.into());
        let is_captured = |stream: &&Stream| self.interface.feedback.captures(stream.number);
        let mut sources = Vec::new();
        for stream in streams.iter().filter(is_captured) {
            let flags = lds::load(b, place, places.start(stream), 1)[0];
            let is_live = b.with_constant(Alu::SGe, flags, 0);
            let is_live = b.and(has_place, is_live);
            let (number, total) =
                ordered::rank(b, self.context, is_live, places.end, stream.number)?;
            sources.push(Primitives {
                stream: stream.number,
                total,
                number,
                corners: self.assemble(b, thread, flags, places.corners)?,
                vertices: Vertices {
                    start: places.start(stream) + 4,
                    stride: places.stride,
                    stored: stream.stored.clone(),
                },
            });
        }
        let corners = b.word(places.corners);
        (self.capture()).write_in_order(b, &sources, corners, places.end)
    }

    fn export_places(
        &mut self,
        b: &mut Builder,
        places: Places,
        stream: &Stream,
        count: Value,
    ) -> Result<()> {
        let context = self.context;
        allocate(b, |_| [count, count]);
        let (thread, in_wave) = (context.thread_id(b), context.share_of_wave(b, count));
        let place = b.with_constant(Alu::IMul, thread, places.stride.into());
        let compute = |b: &mut Builder, geometry: &mut Self| {
            let words = lds::load(
                b,
                place,
                places.start(stream),
                1 + stream.stored.len() as u32,
            );
            let primitive = geometry.assemble(b, thread, words[0], places.corners)?;
            export_primitive(b, primitive);
            for (&at, &word) in stream.stored.iter().zip(&words[1..]) {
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
