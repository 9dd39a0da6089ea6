//! Substitution on one device: from an interface to carriers, and from our code to a pipeline.

use std::hash::Hash;
use std::sync::Arc;

use parking_lot::RwLock;
use raddle_capture::describe::Pipeline;
use raddle_compiler::Shader;
use raddle_compiler::abi::{Abi, Interface, PipelineState};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::Xxh3;

use crate::blob::Blob;
use crate::carrier::Recipe;
use crate::{Calibration, DiskCache, Driver, Identity, Refusal, model};

/// About 10 MB of headers. A program with more starts again.
const MAX_CARRIERS: usize = 4096;

/// The log target that says of each pipeline whether the model predicts its ABI.
const MODEL_TRACE: &str = "raddle::model";

pub struct Device {
    pub driver: Driver,
    pub calibration: Calibration,
    global_key: [u8; 32],
    cache: Option<&'static DiskCache>,
    carriers: RwLock<FxHashMap<u128, Arc<[Blob]>>>,
}

/// The headers that RADV made for a pipeline, and the ABI that they report.
pub struct Carriers {
    blobs: Arc<[Blob]>,
    pub abi: Abi,
}

impl Device {
    /// Calibrates, unless the cache remembers the result for this driver build and its options.
    pub fn new(
        driver: Driver,
        identity: &Identity,
        cache: Option<&'static DiskCache>,
    ) -> Result<Self, Refusal> {
        const SUBJECT: &str = "calibration";
        let mut device = Self {
            calibration: Calibration::expected(identity),
            global_key: driver.global_key()?,
            carriers: RwLock::default(),
            driver,
            cache,
        };
        let helps_samplers = match device.cached(SUBJECT) {
            Some(remembered) => remembered == [[1]],
            None => {
                let measured = device.calibration.run_probes(&device.driver)?;
                device.store(SUBJECT, &[&[measured.into()]]);
                measured
            }
        };
        device.calibration.set_helps_samplers(helps_samplers);
        Ok(device)
    }

    /// What was stored for `subject` by this build of raddle, on a device like this one.
    pub fn cached(&self, subject: impl Hash) -> Option<Vec<Vec<u8>>> {
        self.cache?.get(self.key(subject))
    }

    pub fn store(&self, subject: impl Hash, parts: &[&[u8]]) {
        if let Some(cache) = self.cache
            && let Err(error) = cache.put(self.key(subject), parts)
        {
            log::debug!("cannot write to the cache: {error}");
        }
    }

    /// A hash of `subject` and of all that the driver contributes to a binary.
    fn key(&self, subject: impl Hash) -> u128 {
        let mut hasher = Xxh3::new();
        (self.global_key, self.calibration, subject).hash(&mut hasher);
        hasher.digest128()
    }

    /// `state` and `interface` are what the compiler made of `pipeline`.
    pub fn carriers(
        &self,
        pipeline: &Pipeline,
        state: &PipelineState,
        interface: &Interface,
    ) -> Result<Carriers, Refusal> {
        let recipe = Recipe::new(&pipeline.kind, state, interface, self.calibration.chip);
        let key = self.key(&recipe);
        let cached = self.carriers.read().get(&key).cloned();
        let blobs = match cached {
            Some(blobs) => blobs,
            None => {
                let blobs = recipe.compile(&self.driver)?;
                let blobs: Arc<[Blob]> = self.calibration.parse(blobs)?.into();
                let mut carriers = self.carriers.write();
                if carriers.len() >= MAX_CARRIERS {
                    carriers.clear();
                }
                carriers.insert(key, blobs.clone());
                blobs
            }
        };
        let abi = self.calibration.abi(&blobs, state, interface)?;
        if log::log_enabled!(target: MODEL_TRACE, log::Level::Debug) {
            self.compare_with_model(&abi, state, interface);
        }
        Ok(Carriers { blobs, abi })
    }

    /// The carriers' blobs with our code in them, which must have been compiled for their ABI.
    pub fn patch(
        &self,
        carriers: &Carriers,
        interface: &Interface,
        code: &[Shader],
    ) -> Result<Vec<Blob>, Refusal> {
        crate::blob::expect(code.len() == carriers.blobs.len(), "number of shaders")?;
        let parts = carriers.blobs.iter().zip(code).zip(&carriers.abi.shaders);
        let chip = self.calibration.chip;
        parts
            .map(|((blob, code), abi)| {
                let stages = interface.stages_of(abi);
                blob.patched(code, &stages[stages.len() - 1], abi, chip)
            })
            .collect()
    }

    /// An offline dump shows code that could run only as far as the model is right.
    fn compare_with_model(&self, abi: &Abi, state: &PipelineState, interface: &Interface) {
        let Calibration { series, chip, .. } = self.calibration;
        let mut exports = abi.shaders.iter().flat_map(|shader| &shader.primitive);
        let choices = model::Choices {
            culls: exports.any(|exports| exports.culls),
            ..model::Choices::usual(chip, interface)
        };
        let predicted = model::abi_with(series, chip, state, interface, choices);
        let mut differences = Vec::new();
        for (real, predicted) in abi.shaders.iter().zip(&predicted.shaders) {
            // The model only bounds how many patches or primitives a workgroup takes.
            let mut real = real.clone();
            real.patches = real.patches.and(predicted.patches);
            if let Some((real, predicted)) = real.rings.as_mut().zip(predicted.rings) {
                real.input_vertices = predicted.input_vertices;
            }
            if let Some((real, predicted)) =
                real.primitive.as_mut().zip(predicted.primitive.as_ref())
                && real.output_vertices != 0
            {
                real.workgroup_size = predicted.workgroup_size;
                real.input_vertices = predicted.input_vertices;
                real.output_vertices = predicted.output_vertices;
            }
            if real != *predicted {
                differences.push(format!(
                    "the driver has {real:?}\nthe model has {predicted:?}"
                ));
            }
        }
        match differences.is_empty() && abi.sets == predicted.sets {
            true => log::debug!(target: MODEL_TRACE, "the model agrees"),
            false => {
                log::debug!(target: MODEL_TRACE, "the model differs\n{}", differences.join("\n"))
            }
        }
    }
}
