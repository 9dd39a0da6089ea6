//! What both targets share.

use fastrand::Rng;
use raddle_capture::Object;
use raddle_capture::describe::Pipeline;
use raddle_compiler::Options;
use raddle_isa::Chip;
use raddle_pipeline::{Destination, Detail, Dump};

/// Makes the pipeline's dump. Any refusal will do, but for one that hides a panic.
pub fn dump(pipeline: &Object<Pipeline>) {
    let id = pipeline.content();
    let destination = Destination {
        chip: Chip::ALL[id.0 as usize % Chip::ALL.len()],
        ..Destination::default()
    };
    let mut dump = Dump::empty(id, "", destination);
    dump.add_pipeline(pipeline, Detail::Record);
    let outcome = raddle_pipeline::compile(pipeline, destination, Options::default());
    if let Err(failure) = &outcome {
        let (reason, chip) = (failure.to_string(), destination.chip.name());
        assert!(!reason.contains(".rs:"), "on {chip}: {reason}");
    }
    dump.add_outcome(outcome, destination.chip, Detail::Status);
}

/// A number at or beside a boundary.
pub fn edge(random: &mut Rng) -> u32 {
    let power = 1u64 << random.u32(..=32);
    power.wrapping_add_signed(random.i64(-1..=1)) as u32
}

/// Gives libFuzzer the mutant, if it fits.
pub fn hand_back(mutant: &[u8], data: &mut [u8], most: usize) -> Option<usize> {
    data[..most]
        .get_mut(..mutant.len())?
        .copy_from_slice(mutant);
    Some(mutant.len())
}
