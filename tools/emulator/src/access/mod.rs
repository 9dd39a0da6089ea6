//! Memory instructions other than images.
//!
//! Each kind of memory is a [`transfer::Space`] that says where a lane's bytes are. Loads, stores
//! and atomics are written once, in `transfer`, for all of them.

pub mod atomic;
mod buffer;
mod flat;
pub mod formatted;
pub mod gds;
mod lds;
mod scalar;
mod scratch;
mod transfer;

pub use buffer::bind as bind_buffer;
pub use flat::bind_global;
pub use lds::bind as bind_lds;
pub use scalar::bind as bind_scalar;
pub use scratch::bind as bind_scratch;
