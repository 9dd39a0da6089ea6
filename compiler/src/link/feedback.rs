//! Transform feedback. An output that is captured outlives its use as a varying, in a slot of its
//! own that takes up no location.

use crate::abi::{FeedbackBuffer, FeedbackInterface, Stage};
use crate::ir::vulkan::Slot;
use crate::ir::{Function, Info};
use crate::{Error, Result};

/// What RADV reports as `maxTransformFeedbackBufferDataStride`.
const MAX_STRIDE: u32 = 2048;

/// Sorts the captured words by their place in memory, and takes those of later streams away from
/// the rasteriser. Only the last of the vertex, evaluation and geometry stages captures.
pub fn prepare(function: &mut Function, next: Option<Stage>) -> Result<()> {
    let captured = &mut function.info.transform_feedback;
    if function.info.stage > Stage::Geometry || next.is_some_and(|next| next != Stage::Fragment) {
        captured.clear();
    }
    if captured.len() > u8::MAX.into() {
        return Err(Error::invalid("captured outputs overlap"));
    }
    captured.sort_by_key(|word| (word.buffer, word.offset));
    let hidden = captured.iter().filter(|word| word.stream != 0);
    let hidden: Vec<Slot> = hidden.map(|word| word.slot).collect();
    if !hidden.is_empty() {
        super::retain_outputs(function, |slot| !hidden.contains(&slot));
    }
    Ok(())
}

/// Follows the captured words to where `place` moves their outputs. Gives the old and the new slot
/// of those that it drops.
pub fn follow(info: &mut Info, place: impl Fn(Slot) -> Option<Slot>) -> Vec<(Slot, Slot)> {
    let mut rescued: Vec<(Slot, Slot)> = Vec::new();
    for (word, component) in info.transform_feedback.iter_mut().zip(0..) {
        let old = word.slot;
        if !matches!(old, Slot::Captured { .. }) {
            word.slot = place(old).unwrap_or_else(|| {
                rescued.push((old, Slot::Captured { component }));
                Slot::Captured { component }
            });
        }
    }
    rescued
}

pub fn interface(info: &Info) -> Result<FeedbackInterface> {
    let mut found = FeedbackInterface::default();
    for word in &info.transform_feedback {
        let (stream, stride) = (word.stream, word.stride);
        let buffer = &mut found.buffers[usize::from(word.buffer)];
        let buffer = buffer.get_or_insert(FeedbackBuffer { stream, stride });
        if buffer.stream != stream {
            return Err(Error::invalid(
                "two streams share a transform feedback buffer",
            ));
        }
        buffer.stride = buffer.stride.max(stride);
        let is_private = matches!(word.slot, Slot::Captured { .. });
        found.private_words[usize::from(stream)] += u8::from(is_private);
    }
    let is_usable = |stride: u32| (1..=MAX_STRIDE).contains(&stride) && stride.is_multiple_of(4);
    match found.used().find(|(_, buffer)| !is_usable(buffer.stride)) {
        None => Ok(found),
        Some((number, FeedbackBuffer { stride, .. })) => Err(Error::invalid(format!(
            "transform feedback buffer {number} has a stride of {stride}"
        ))),
    }
}
