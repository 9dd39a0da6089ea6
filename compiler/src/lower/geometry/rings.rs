//! Geometry shaders without NGG.
//!
//! A lane writes each vertex to a ring in memory, and tells the hardware by a message. The hardware
//! makes primitives of them, and runs a copy shader that reads each vertex back and exports it.
//! Inputs come through LDS where the stage before is merged, and else through a ring of their own.

use super::{Emitter, Stream};
use crate::Result;
use crate::abi::{BitField, RingAbi};
use crate::build::Builder;
use crate::ir::hardware::GeometryMessage;
use crate::ir::{Access, Alu, Coherence, HardwareOp, Op, Space, StorageClasses, Type, Value};
use crate::lower::arguments::{
    System, field, hardware, load_table, merged, patch, ring_table, sgpr,
};
use crate::lower::lds::packed_words;
use crate::lower::outputs::LAYER;
use crate::lower::primitive::{await_stores, begin_lanes_below, wave_primitives};
use crate::lower::{Context, Lowering, lacks};

/// These shaders have no other wave size.
const LANES: u32 = 64;
/// The rings hold each word of this many lanes together.
const INPUT_INTERLEAVE: u32 = 64;
const OUTPUT_INTERLEAVE: u32 = 16;
/// Of a descriptor's second word.
const STRIDE: BitField = BitField {
    shift: 16,
    bits: 14,
};
/// Of [`merged::WAVE_INFO`].
const GEOMETRY_WAVE: BitField = BitField { shift: 16, bits: 8 };
/// Of [`System::FeedbackState`].
const STREAM: BitField = BitField { shift: 24, bits: 2 };

pub fn lower_merged(b: &mut Builder, vertex: &mut Lowering, geometry: &mut Lowering) -> Result<()> {
    let vertices = geometry.rings()?.input_vertices;
    b.function.info.workgroup_bytes = vertices * geometry.input_vertex_stride();
    let thread = geometry.context.thread_id(b);
    vertex.pass_vertices(b, thread)?;
    let invocations = wave_primitives(b);
    begin_lanes_below(b, invocations);
    lower_geometry(b, geometry)?;
    b.end();
    Ok(())
}

/// The stage before a geometry shader that is not merged with it.
pub fn lower_vertex(b: &mut Builder, vertex: &mut Lowering) -> Result<()> {
    let context = vertex.context;
    vertex.body(b)?;
    let ring = descriptor(b, context.abi.device.geometry_input_ring.writer);
    let base = context.system(b, System::RingOffset)?;
    let words = &vertex.outputs.words[..packed_words(&vertex.interface.outputs) as usize];
    for (&word, offset) in words.iter().zip((0..).step_by(4)) {
        store(b, context, [ring, base], (Value::NONE, offset), word);
    }
    Ok(())
}

pub fn lower_geometry(b: &mut Builder, geometry: &mut Lowering) -> Result<()> {
    let emitter = Emitter {
        streams: geometry.ring_streams(b)?,
        places: None,
    };
    geometry.run_emitter(b, emitter)?;
    await_stores(b, StorageClasses::BUFFER | StorageClasses::IMAGE);
    geometry.send(b, GeometryMessage::Done)
}

/// Each wave copies vertices of one stream. `v0` has the word at which a lane's vertex starts.
pub fn lower_copy(b: &mut Builder, geometry: &mut Lowering) -> Result<()> {
    let context = geometry.context;
    // None of the geometry shader's own code runs here.
    b.function.info.scratch_bytes = 0;
    b.function.info.constant_data.clear();
    let streams = geometry.ring_streams(b)?;
    let first_word = context.first_stage_vgpr(b, 0);
    let spacing = OUTPUT_INTERLEAVE * geometry.interface.geometry.max_vertices;
    let entry = context.abi.device.geometry_output_ring.reader;
    let is_needed =
        |stream: &&Stream| stream.number == 0 || context.feedback.captures(stream.number);
    for stream in streams.iter().filter(is_needed) {
        if context.feedback.is_active() {
            let state = context.system(b, System::FeedbackState)?;
            let number = field(b, state, STREAM);
            let is_meant = b.with_constant(Alu::IEq, number, stream.number.into());
            b.begin_if(is_meant);
        }
        geometry.outputs.words.fill(Value::NONE);
        for (&at, position) in stream.stored.iter().zip(0..) {
            geometry.outputs.words[at] = load(b, entry, first_word, position * spacing);
        }
        geometry.capture_vertex(b, stream.number)?;
        if stream.number == 0 {
            geometry.export_vertex(b)?;
        }
        if context.feedback.is_active() {
            b.end();
        }
    }
    Ok(())
}

/// One word of the input vertex that starts at `first_word`.
pub(super) fn input(b: &mut Builder, context: Context, first_word: Value, word: u8) -> Value {
    let entry = context.abi.device.geometry_input_ring.reader;
    load(b, entry, first_word, INPUT_INTERLEAVE * u32::from(word))
}

fn descriptor(b: &mut Builder, entry: u32) -> Value {
    let table = ring_table(b);
    load_table(b, table, Value::NONE, entry, 4)
}

fn load(b: &mut Builder, entry: u32, first_word: Value, word: u32) -> Value {
    let access = Access {
        space: Space::Buffer,
        coherence: Coherence::COHERENT | Coherence::READ_ONLY,
        align: 4,
        offset: 4 * word,
    };
    let arguments = [
        descriptor(b, entry),
        b.with_constant(Alu::IMul, first_word, 4),
    ];
    b.emit(Op::Load(access), Type::B32, &arguments)
}

/// `offset` may be absent. It and `constant` count bytes of the lane's own share.
fn store(
    b: &mut Builder,
    context: Context,
    [ring, base]: [Value; 2],
    (offset, constant): (Value, u32),
    word: Value,
) {
    if word.is_none() {
        return;
    }
    let (offset, constant) = match offset.present().map_or(Some(0), |it| b.constant_of(it)) {
        Some(known) => (None, constant + known as u32),
        None => (Some(offset), constant),
    };
    let near = constant % (context.chip.generation().max_buffer_offset() as u32 + 1);
    let offset = match (offset, constant - near) {
        (None, 0) => Value::NONE,
        (None, far) => b.word(far),
        (Some(offset), far) => b.with_constant(Alu::IAdd, offset, far.into()),
    };
    let op = HardwareOp::RingStore {
        offset: near as u16,
    };
    hardware(b, op, Type::VOID, &[ring, offset, base, word]);
}

impl Lowering<'_> {
    fn rings(&self) -> Result<RingAbi> {
        self.context.shader.rings.ok_or_else(|| lacks("rings"))
    }

    /// The geometry shader and its copy shader both lay out a vertex by this.
    fn ring_streams(&self, b: &mut Builder) -> Result<Vec<Stream>> {
        let mut streams = self.streams(b)?;
        if self.context.state.graphics.view_mask != 0 && !streams[0].stored.contains(&LAYER) {
            streams[0].stored.push(LAYER);
        }
        Ok(streams)
    }

    pub(super) fn emit_to_ring(&self, b: &mut Builder, stream: &Stream) -> Result<()> {
        let context = self.context;
        let (rooms, number) = (self.rings()?.stream_words, usize::from(stream.number));
        // A lane's share has its first word of every vertex, then its second, and so on.
        let spacing = 4 * self.interface.geometry.max_vertices;
        let share = |words: &u8| spacing * u32::from(*words);
        let stride = share(&rooms[number]);
        if stream.stored.len() > rooms[number].into() || stride >> STRIDE.bits != 0 {
            return Err(lacks("room in the geometry ring"));
        }
        let ring = descriptor(b, context.abi.device.geometry_output_ring.writer);
        let ring = patch(b, ring, 1, Alu::Or, stride << STRIDE.shift);
        // The table's descriptor has no records.
        let ring = patch(b, ring, 2, Alu::Or, LANES);
        let earlier = LANES * rooms[..number].iter().map(share).sum::<u32>();
        let base = context.system(b, System::RingOffset)?;
        let base = b.with_constant(Alu::IAdd, base, earlier.into());
        let emitted = b.read(stream.emitted);
        let offset = b.with_constant(Alu::IMul, emitted, 4);
        for (&at, position) in stream.stored.iter().zip(0..) {
            let word = self.outputs.words[at];
            store(b, context, [ring, base], (offset, position * spacing), word);
        }
        let stream = stream.number;
        self.send(b, GeometryMessage::Emit { stream })
    }

    pub(super) fn cut_strip(&self, b: &mut Builder, stream: u8) -> Result<()> {
        self.send(b, GeometryMessage::Cut { stream })
    }

    fn send(&self, b: &mut Builder, message: GeometryMessage) -> Result<()> {
        let wave = if self.context.is_merged() {
            let info = sgpr(b, merged::WAVE_INFO);
            field(b, info, GEOMETRY_WAVE)
        } else {
            self.context.system(b, System::GeometryWave)?
        };
        hardware(b, HardwareOp::GeometryMessage(message), Type::VOID, &[wave]);
        Ok(())
    }
}
