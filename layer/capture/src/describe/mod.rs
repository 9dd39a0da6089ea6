//! Owned mirrors of the Vulkan structs that make up a pipeline.
//!
//! Members have Vulkan's names without the `p_` prefix, arrays are vectors, and handles are
//! [`Ref`](crate::Ref)s to the descriptions of their objects.

mod application;
mod chain;
mod entry_point;
mod extensions;
mod layout;
mod library;
mod module;
mod pipeline;
mod render_pass;
mod shader;
mod state;

pub use application::*;
pub use chain::*;
pub use extensions::*;
pub use layout::*;
pub use library::*;
pub use module::*;
pub use pipeline::*;
pub use render_pass::*;
pub use shader::*;
pub use state::*;

/// A `flags` member that Vulkan reserves. Fossilize wants to find it in the JSON.
pub type Reserved = u32;
