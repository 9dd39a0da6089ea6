//! All that knows RADV's internals.
//!
//! [`model`] predicts RADV's ABI with no driver at hand. The rest gets our code into a running
//! RADV: an [`Identity`] says whether we may, a [`Device`] has the driver compile carriers and
//! reads the ABI from their headers, and a [`Driver`] creates the pipeline from the patched blobs.

mod blob;
mod cache;
mod calibration;
mod carrier;
mod device;
mod driconf;
mod driver;
mod gate;
pub mod model;
mod refusal;
mod samplers;

pub use blob::{Blob, code_of_any_blob};
pub use cache::DiskCache;
pub use calibration::Calibration;
pub use device::{Carriers, Device};
pub use driconf::Program;
pub use driver::{CreateInfo, Driver, with_pipeline_binaries};
pub use gate::{Identity, chip_of};
pub use refusal::Refusal;
pub use samplers::EmbeddedSamplers;

/// The positions of the ones in `mask`.
fn bits(mask: u64) -> impl Iterator<Item = u32> {
    (0..u64::BITS).filter(move |bit| mask >> bit & 1 != 0)
}
