//! Operations that depend on their operands alone.

pub mod arithmetic;
pub mod composite;
pub mod elementary;
pub mod encodings;
pub mod glsl;
pub mod integer;
pub mod intel;
pub mod linear;
pub mod packing;
