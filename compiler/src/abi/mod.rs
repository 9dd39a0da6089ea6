//! The data that passes between the compiler and its caller, free of any Vulkan binding.
//!
//! The caller describes a pipeline in a [`PipelineState`]. Preparing its shaders gives an
//! [`Interface`]: what they need of the driver. The driver's answer is an [`Abi`]: where it puts
//! each of those things. `docs/abi.md` has the conventions that no field can change.

mod format;
mod hardware;
mod interface;
mod state;
mod ycbcr;

pub use format::*;
pub use hardware::*;
pub use interface::*;
pub use state::*;
pub use ycbcr::*;

pub const MAX_SETS: usize = 32;
pub const MAX_VERTEX_ATTRIBUTES: usize = 32;
pub const MAX_VARYING_LOCATIONS: usize = 32;
pub const MAX_COLOR_TARGETS: usize = 8;
pub const MAX_STREAMS: usize = 4;
pub const MAX_FEEDBACK_BUFFERS: usize = 4;

/// A Vulkan shader stage, in pipeline order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Stage {
    Vertex,
    TessellationControl,
    TessellationEvaluation,
    Geometry,
    Task,
    Mesh,
    Fragment,
    #[default]
    Compute,
}

impl Stage {
    pub fn is_tessellation(self) -> bool {
        matches!(
            self,
            Self::TessellationControl | Self::TessellationEvaluation
        )
    }

    /// The name used in dumps.
    pub fn name(self) -> &'static str {
        match self {
            Self::Vertex => "vertex",
            Self::TessellationControl => "tessellation-control",
            Self::TessellationEvaluation => "tessellation-evaluation",
            Self::Geometry => "geometry",
            Self::Task => "task",
            Self::Mesh => "mesh",
            Self::Fragment => "fragment",
            Self::Compute => "compute",
        }
    }
}
