//! Transform feedback: the stores of one vertex, and where the hardware says that they go. From
//! GFX11 it no longer says, and workgroups take their room in [`ordered`] turns.

pub mod ordered;

use super::arguments::{System, field, lane_id, load_table};
use super::primitive::begin_lanes_below;
use super::{Context, Lowering};
use crate::Result;
use crate::abi::{BitField, MAX_FEEDBACK_BUFFERS, UserData};
use crate::build::Builder;
use crate::ir::{Access, Alu, Captured, Coherence, Op, Space, Type, Value};

/// Of [`System::FeedbackState`].
const FITTING_VERTICES: BitField = BitField { shift: 16, bits: 7 };
const DESCRIPTOR_BYTES: u32 = 16;

/// A value for each buffer in use.
type PerBuffer = [Value; MAX_FEEDBACK_BUFFERS];

pub struct Capture<'a> {
    context: Context<'a>,
    /// In the order of memory, each with its place in [`super::outputs::Outputs::words`].
    words: Vec<(Captured, usize)>,
}

impl Capture<'_> {
    fn descriptor(&self, b: &mut Builder, buffer: usize) -> Result<Value> {
        let table = self.context.user_address(b, UserData::FeedbackBuffers)?;
        let entry = DESCRIPTOR_BYTES * buffer as u32;
        Ok(load_table(b, table, Value::NONE, entry, 4))
    }

    /// Writes a stream's vertex of this number, counted from the byte offsets in `starts`.
    fn write_vertex(
        &self,
        b: &mut Builder,
        stream: u8,
        (starts, number): (&PerBuffer, Value),
        value_at: impl Fn(usize) -> Value,
    ) -> Result<()> {
        for (buffer, layout) in self.context.feedback.of_stream(stream) {
            let descriptor = self.descriptor(b, buffer)?;
            let offset = b.with_constant(Alu::IMul, number, layout.stride.into());
            let address = b.iadd(offset, starts[buffer]);
            let own = (self.words.iter()).filter(|(word, _)| usize::from(word.buffer) == buffer);
            let values = own.filter_map(|(word, at)| Some((word.offset, value_at(*at).present()?)));
            let values: Vec<(u32, Value)> = values.collect();
            let runs = values.chunk_by(|left, right| left.0.checked_add(4) == Some(right.0));
            for run in runs.flat_map(|run| run.chunks(4)) {
                let access = Access {
                    space: Space::Buffer,
                    coherence: Coherence::NON_TEMPORAL,
                    align: 4,
                    offset: run[0].0,
                };
                let data: Vec<Value> = run.iter().map(|entry| entry.1).collect();
                let arguments = [descriptor, address, b.tuple(&data)];
                b.emit(Op::Store(access), Type::VOID, &arguments);
            }
        }
        Ok(())
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn capture(&self) -> Capture<'a> {
        let captured = self.linked.function.info.transform_feedback.iter();
        let words = captured.map(|&word| (word, self.outputs.index(word.slot)));
        Capture {
            context: self.context,
            words: words.collect(),
        }
    }

    /// Without NGG. The wave's vertices are those of whole primitives, in order, and none is shared.
    pub(super) fn capture_vertex(&self, b: &mut Builder, stream: u8) -> Result<()> {
        let context = self.context;
        if !context.feedback.captures(stream) {
            return Ok(());
        }
        let state = context.system(b, System::FeedbackState)?;
        let fitting = field(b, state, FITTING_VERTICES);
        begin_lanes_below(b, fitting);
        let mut starts = PerBuffer::default();
        for (buffer, _) in context.feedback.of_stream(stream) {
            let words = context.system(b, System::FeedbackOffset(buffer))?;
            starts[buffer] = b.with_constant(Alu::IMul, words, 4);
        }
        let (first, lane) = (context.system(b, System::FeedbackIndex)?, lane_id(b));
        let number = b.iadd(first, lane);
        (self.capture()).write_vertex(b, stream, (&starts, number), |at| self.outputs.words[at])?;
        b.end();
        Ok(())
    }
}
