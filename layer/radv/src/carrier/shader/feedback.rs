//! Carriers with transform feedback.
//!
//! RADV needs only each buffer's stream and stride. But it sizes rings and LDS by the words that
//! are emitted and captured, so a carrier has as many as our shader, and captures them all.

use raddle_compiler::abi::{MAX_STREAMS, MAX_VARYING_LOCATIONS, Stage, StageInterface};
use spirv::{Capability, Decoration, ExecutionMode, StorageClass};

use super::{Carrier, Scalar, Shape};
use crate::carrier::module::Id;

/// An output that stands for words which only transform feedback reads.
#[derive(Clone, Copy)]
pub struct Spare {
    pub location: u8,
    stream: u8,
    words: u8,
}

/// They take the locations that no varying has. Should those run out, the header is refused.
pub fn spare_outputs(interface: &StageInterface) -> impl Iterator<Item = Spare> {
    let feedback = interface.feedback;
    let of_stream = move |stream: u8| {
        let mut words = feedback.private_words[usize::from(stream)];
        // Each buffer needs an output of its own. The position is one.
        let others = usize::from(stream == 0) * (1 + interface.outputs.len());
        let least = feedback.of_stream(stream).count().saturating_sub(others);
        let count = usize::from(words.div_ceil(4)).max(least);
        (0..count as u8).rev().map(move |later| {
            let own = words.saturating_sub(later).clamp(1, 4);
            words = words.saturating_sub(own);
            (stream, own)
        })
    };
    let is_free = |location: &u8| interface.outputs.iter().all(|it| it.location != *location);
    let locations = (0..MAX_VARYING_LOCATIONS as u8).filter(is_free);
    let wanted = (0..MAX_STREAMS as u8).flat_map(of_stream);
    wanted
        .zip(locations)
        .map(|((stream, words), location)| Spare {
            location,
            stream,
            words,
        })
}

impl Carrier<'_> {
    /// Adds the stream's spare outputs to `outputs`, and deals them all out to its buffers.
    pub(super) fn capture(&mut self, stream: u8, mut outputs: Vec<Id>) {
        const SLOT_BYTES: u32 = 16;
        if !self.interface.feedback.captures(stream) {
            return;
        }
        for spare in spare_outputs(self.interface).filter(|spare| spare.stream == stream) {
            let shape = Shape::Vector(Scalar::Float, spare.words.into());
            let variable = self.located(StorageClass::Output, spare.location.into(), shape);
            self.write(variable, shape);
            outputs.push(variable);
        }
        let buffers: Vec<_> = self.interface.feedback.of_stream(stream).collect();
        for (position, output) in outputs.into_iter().enumerate() {
            let (number, buffer) = buffers[position % buffers.len()];
            let offset = SLOT_BYTES * (position / buffers.len()) as u32;
            let module = &mut self.module;
            module.decorate(output, Decoration::XfbBuffer, &[number as u32]);
            module.decorate(output, Decoration::XfbStride, &[buffer.stride]);
            module.decorate(output, Decoration::Offset, &[offset]);
            if self.interface.stage == Stage::Geometry {
                module.require(Capability::GeometryStreams);
                module.decorate(output, Decoration::Stream, &[stream.into()]);
            }
        }
    }

    pub(super) fn declare_feedback(&mut self) {
        if self.interface.feedback.is_active() {
            self.module.require(Capability::TransformFeedback);
            self.module.mode(ExecutionMode::Xfb, &[]);
        }
    }
}
