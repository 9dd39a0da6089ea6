//! How texels are stored. Image instructions and the render back end both go through here.

mod compressed;
mod format;
mod surface;
mod swizzle;
mod tiling;

pub use format::{Format, Layout, Number, Texel};
pub use surface::{Level, Surface};
pub(crate) use swizzle::Swizzle;
pub(crate) use tiling::Stack;
pub use tiling::{Tiles, Tiling};
