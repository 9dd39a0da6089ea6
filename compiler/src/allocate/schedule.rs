use super::liveness::{Liveness, Pressure};
use crate::mir::Program;
use raddle_isa::Chip;
pub fn schedule(_: &mut Program, _: &Liveness, _: Pressure, _: Chip) {}
