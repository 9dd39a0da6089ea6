//! The owned description of a Vulkan pipeline.
//!
//! ```text
//! a program's create info ─ live::Registry ─► describe::Pipeline ─ live::Factory ─► a driver
//!                                                │           ▲
//!                                         foz::Writer    foz::Archive
//! ```
//!
//! Each Vulkan struct is declared once in [`describe`], and all four arrows derive from that
//! declaration through the traits of [`member`].

pub mod describe;
pub mod foz;
pub mod live;
pub mod member;
mod object;

pub use object::{Id, Object, Ref, Stored};
