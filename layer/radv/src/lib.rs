//! All that knows RADV's internals.

pub mod model;
