//! All that knows RADV's internals.
