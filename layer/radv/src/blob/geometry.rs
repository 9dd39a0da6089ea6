//! Reads and checks what a header says of geometry rings and transform feedback.

use raddle_compiler::abi::{FeedbackInterface, MAX_FEEDBACK_BUFFERS, RingAbi, StageInterface};

use super::{Blob, expect};
use crate::Refusal;

impl Blob {
    pub fn is_ngg(&self) -> bool {
        self.flag(self.layout.vertex.is_ngg)
    }

    pub fn culls(&self) -> bool {
        self.is_ngg() && self.flag(self.layout.vertex.culling)
    }

    pub(super) fn rings(&self, geometry: &StageInterface) -> Result<RingAbi, Refusal> {
        let fields = &self.layout.rings;
        let input_bytes = self.get(fields.input_size) * fields.input_unit;
        let slots = (geometry.inputs.last()).map_or(0, |last| u32::from(last.location) + 1);
        expect(input_bytes >= 16 * slots, "geometry inputs")?;
        // The hardware looks at its limit only after it has taken a whole primitive.
        let corners = geometry.geometry.input.map_or(1, |input| input.vertices());
        Ok(RingAbi {
            input_vertices: self.get(fields.input_vertices).wrapping_add(corners - 1),
            stream_words: std::array::from_fn(|at| self.get(fields.stream_words.element(at)) as u8),
        })
    }

    pub(super) fn check_feedback(&self, feedback: &FeedbackInterface) -> Result<(), Refusal> {
        let fields = &self.layout.feedback;
        let strides = std::array::from_fn(|buffer| 4 * self.get(fields.strides.element(buffer)));
        let wanted = (feedback.buffers).map(|buffer| buffer.map_or(0, |buffer| buffer.stride));
        let bit = |number, stream| 1u32 << (MAX_FEEDBACK_BUFFERS * usize::from(stream) + number);
        let bits = (feedback.used()).map(|(number, buffer)| bit(number, buffer.stream));
        expect(
            strides == wanted && self.get(fields.stream_buffers) == bits.sum::<u32>(),
            "transform feedback buffers",
        )
    }
}
