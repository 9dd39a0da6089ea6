//! Geometry shaders: their inputs, and the vertices that they emit to each stream. With NGG those
//! go to [`places`] in LDS, and without it to [`rings`] in memory.

pub mod places;
pub mod rings;

use super::Lowering;
use super::lds::{self, packed_words};
use crate::abi::{MAX_STREAMS, Topology};
use crate::build::{Builder, Variable};
use crate::ir::vulkan::Slot;
use crate::ir::{Alu, Op, Type, Value, VulkanOp};
use crate::{Error, ErrorKind, Result};

const MAX_VERTICES: u32 = 256;

/// The state of a geometry shader's lane.
pub struct Emitter {
    /// The first, and any other that is emitted to.
    streams: Vec<Stream>,
    /// With NGG.
    places: Option<places::Places>,
}

struct Stream {
    number: u8,
    /// The words of [`super::outputs::Outputs`] that make up a vertex.
    stored: Vec<usize>,
    emitted: Variable,
    /// NGG only: the length of the current strip, and the primitives so far.
    strip: Variable,
    primitives: Variable,
}

impl Stream {
    fn variables(&self) -> [Variable; 3] {
        [self.emitted, self.strip, self.primitives]
    }
}

impl Emitter {
    /// What any loop of the shader may change.
    pub fn variables(&self) -> Vec<Variable> {
        self.streams.iter().flat_map(Stream::variables).collect()
    }

    fn stream(&self, number: u8) -> Option<&Stream> {
        self.streams.iter().find(|stream| stream.number == number)
    }
}

impl Lowering<'_> {
    fn streams(&self, b: &mut Builder) -> Result<Vec<Stream>> {
        if self.interface.geometry.max_vertices > MAX_VERTICES {
            let (what, most) = ("emitted vertices", MAX_VERTICES as usize);
            return Err(ErrorKind::OverLimit { what, most }.into());
        }
        let function = &self.linked.function;
        let mut stored: [Option<Vec<usize>>; MAX_STREAMS] = [Some(Vec::new()), None, None, None];
        for value in function.values() {
            let (stream, word) = match function[value].op {
                Op::Vulkan(VulkanOp::EmitVertex { stream }) => (stream, None),
                Op::Vulkan(VulkanOp::StoreOutput { slot, .. }) => match slot {
                    Slot::Captured { component } => {
                        let captured = function.info.transform_feedback[usize::from(component)];
                        (captured.stream, Some(slot))
                    }
                    _ => (0, Some(slot)),
                },
                _ => continue,
            };
            let words = stored[usize::from(stream)].get_or_insert_default();
            words.extend(word.map(|slot| self.outputs.index(slot)));
        }
        let streams = (0..).zip(stored).filter_map(|(number, stored)| {
            let mut stored = stored?;
            stored.sort_unstable();
            stored.dedup();
            Some(Stream {
                number,
                stored,
                emitted: b.declare(Type::B32),
                strip: b.declare(Type::B32),
                primitives: b.declare(Type::B32),
            })
        });
        Ok(streams.collect())
    }

    /// The shader's own code.
    fn run_emitter(&mut self, b: &mut Builder, emitter: Emitter) -> Result<Emitter> {
        for variable in emitter.variables() {
            let zero = b.word(0);
            b.write(variable, zero);
        }
        self.geometry = Some(emitter);
        self.body(b)?;
        let emitter = self.geometry.take();
        emitter.ok_or_else(|| Error::internal("the emitter is gone"))
    }

    fn emitting(&self) -> Result<&Emitter> {
        let emitter = self.geometry.as_ref();
        emitter.ok_or_else(|| Error::invalid("a vertex is emitted outside a geometry shader"))
    }

    fn input_vertex_stride(&self) -> u32 {
        lds::stride(packed_words(&self.interface.inputs))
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
        Ok(match self.context.is_merged() {
            true => lds::input(b, index, self.input_vertex_stride(), location, component),
            false => rings::input(b, self.context, index, 4 * location + component),
        })
    }

    pub(super) fn emit_vertex(&mut self, b: &mut Builder, stream: u8) -> Result<Value> {
        if stream == 0 && self.emitting()?.places.is_none() {
            self.layer_from_view(b)?;
        }
        let emitter = self.emitting()?;
        let stream = emitter.stream(stream);
        let stream = stream.ok_or_else(|| Error::internal("a stream is gone"))?;
        let emitted = b.read(stream.emitted);
        let max_vertices = self.interface.geometry.max_vertices;
        let has_room = b.with_constant(Alu::ULt, emitted, max_vertices.into());
        let known = b.constant_of(has_room);
        if known.is_none() {
            b.begin_if(has_room);
        }
        if known != Some(0) {
            match &emitter.places {
                Some(places) => places.emit(b, stream, &self.outputs),
                None => self.emit_to_ring(b, stream)?,
            }
            let next = b.with_constant(Alu::IAdd, emitted, 1);
            b.write(stream.emitted, next);
        }
        if known.is_none() {
            b.end();
        }
        // The next vertex may be in another branch, which these values do not reach.
        self.outputs.words.fill(Value::NONE);
        Ok(Value::NONE)
    }

    pub(super) fn end_primitive(&self, b: &mut Builder, stream: u8) -> Result<Value> {
        let emitter = self.emitting()?;
        match (emitter.stream(stream), &emitter.places) {
            (None, _) => {}
            (Some(_), None) => self.cut_strip(b, stream)?,
            (Some(stream), Some(_)) => {
                let zero = b.word(0);
                b.write(stream.strip, zero);
            }
        }
        Ok(Value::NONE)
    }
}
