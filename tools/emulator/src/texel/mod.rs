//! How texels are stored. Image instructions and the render back end both go through here.

mod format;
mod surface;

pub use format::{Format, Layout, Number, Texel};
pub use surface::{Level, Surface};
