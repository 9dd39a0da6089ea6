//! A virtual Radeon: a library that is preloaded ahead of Mesa's DRM shim and executes what RADV
//! submits.
//!
//! ```text
//! preload ─► commands ─┬─► compute
//! (ioctl)    (PM4)     └─► draw: assembly ─► tessellation ─► geometry or legacy ─► outputs
//!                                ─► setup ─► raster ─► fragment ─► depth, colour
//! ```
//!
//! A submission runs to its end inside its `ioctl`. Whatever would hang real hardware, or give
//! garbage on it, ends the process with a message.

mod commands;
mod compute;
mod draw;
mod fault;
mod machine;
mod memory;
mod preload;
mod registers;
mod stage;
mod survey;
