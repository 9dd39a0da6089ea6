//! The code of a substituted pipeline, and the way from it back to a dump.

use raddle_capture::describe::Pipeline;
use raddle_compiler::{Compiled, Options, Target};
use raddle_radv::{Blob, Calibration, EmbeddedSamplers};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Destination, Failure, Input, Outcome, guarded};

/// What the driver was given. It outlives the device.
pub struct Code {
    pub(super) calibration: Calibration,
    pub(super) options: Options,
    pub(super) samplers: EmbeddedSamplers,
    pub(super) blobs: Vec<Blob>,
    /// `None` if the blobs come from the cache.
    pub(super) compiled: Option<Compiled>,
}

impl Code {
    pub fn destination(&self) -> Destination {
        Destination {
            chip: self.calibration.chip,
            series: self.calibration.series,
        }
    }

    pub fn is_cached(&self) -> bool {
        self.compiled.is_none()
    }

    pub(super) fn bytes(&self) -> Vec<&[u8]> {
        self.blobs.iter().map(Blob::bytes).collect()
    }

    /// Of each shader's instructions, as the virtual GPU's trace names them.
    pub fn hashes(&self) -> impl Iterator<Item = u64> {
        let words = self.blobs.iter().map(Blob::executable_words);
        words.map(|words| xxh3_64(bytemuck::cast_slice(&words)))
    }

    /// The compile that gave this code. What was not kept of it is made again, for the ABI that
    /// the blobs' own headers report.
    pub fn outcome(self, pipeline: &Pipeline, listings: bool) -> Outcome {
        if self.compiled.is_some() && !listings {
            return Ok(self.compiled);
        }
        guarded(|| {
            let Some(input) = Input::of(pipeline)? else {
                return Ok(None);
            };
            let prepared = input.prepare(&Target {
                chip: self.calibration.chip,
                options: Options {
                    listings,
                    ..self.options
                },
            })?;
            let abi = self
                .calibration
                .abi(&self.blobs, prepared.state(), prepared.interface());
            let mut abi = abi.map_err(|refusal| Failure::Failed(refusal.to_string()))?;
            self.samplers.add_to(&mut abi);
            let compiled = raddle_compiler::finish(prepared, &abi)?;
            let again = compiled
                .shaders
                .iter()
                .map(|shader| bytemuck::cast_slice::<_, u8>(&shader.code));
            match again.eq(self.blobs.iter().map(Blob::code)) {
                true => Ok(Some(compiled)),
                false => Err(Failure::Failed(
                    "a second compile gave other code than the one that ran".into(),
                )),
            }
        })?
    }
}
