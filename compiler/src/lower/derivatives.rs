//! Direct3D 11 defines derivatives of a fragment shader's inputs even where the lanes of a quad
//! have parted, and games rely on it. So such derivatives, and the coordinates of such samples,
//! are computed at the start of the shader, while the quad is whole. It defines those of uniform
//! values too, which are zero.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Lowering;
use super::arguments::hardware;
use super::coordinates::Vector;
use super::outputs::convert;
use super::uniformity::is_uniform;
use crate::Result;
use crate::build::Builder;
use crate::ir::vulkan::{ImageAction, ImageArgument, Numeric};
use crate::ir::{Effect, Function, HardwareOp, Op, Type, Value, VulkanOp};

/// Each value holds a VGPR from the start of the shader, so their number is limited.
const MOST_VALUES: usize = 64;

/// By old instruction.
#[derive(Default)]
pub struct Hoisted {
    early: FxHashMap<Value, Vector>,
    /// Samples at a uniform coordinate.
    flat: FxHashSet<Value>,
}

impl Hoisted {
    pub fn derivative(&self, value: Value) -> Option<Value> {
        Some(self.early.get(&value)?[0])
    }

    pub fn coordinate(&self, value: Value) -> Option<&Vector> {
        self.early.get(&value)
    }

    /// Whether a sample's gradients are zero, though its quad may not be there to show it.
    pub fn is_flat(&self, value: Value) -> bool {
        self.flat.contains(&value)
    }
}

impl Lowering<'_> {
    pub(super) fn hoist_derivatives(&mut self, b: &mut Builder) -> Result<()> {
        if !self.interface.fragment.needs_quads {
            return Ok(());
        }
        let function = &self.linked.function;
        let mut held = Vec::new();
        for value in in_parted_quads(function) {
            if !self.linked.live.is_live(value) || held.len() >= MOST_VALUES {
                continue;
            }
            let op = function[value].op;
            let position = match op {
                Op::Subgroup(_) => 0,
                _ => ImageArgument::Coordinate as usize,
            };
            let operand = function.argument(value, position);
            let Some(mut vector) = self.recompute(b, operand)? else {
                let is_sample = matches!(op, Op::Vulkan(VulkanOp::Image(image))
                    if image.action == ImageAction::SampleImplicit);
                if is_sample && is_uniform(function, operand) {
                    self.hoisted.flat.insert(value);
                }
                continue;
            };
            if let Op::Vulkan(VulkanOp::Image(image)) = op {
                for component in &mut vector {
                    *component = convert(b, *component, Type::B32, Numeric::Float);
                }
                (self.context).convert_coordinate(b, image, &mut vector, &mut []);
                for component in &mut vector {
                    *component = hardware(b, HardwareOp::WholeQuad, Type::B32, &[*component]);
                }
            } else {
                vector[0] = b.emit(op, function[value].ty, &[vector[0]]);
            }
            held.extend_from_slice(&vector);
            held.sort_unstable();
            held.dedup();
            self.hoisted.early.insert(value, vector);
        }
        Ok(())
    }

    /// The components of an old value, if each is a constant or an input.
    fn recompute(&self, b: &mut Builder, vector: Value) -> Result<Option<Vector>> {
        let function = &self.linked.function;
        let components = match function[vector].op {
            Op::Tuple => function.arguments(vector),
            _ => &[vector],
        };
        let is_input = |&component: &Value| {
            let op = function[component].op;
            matches!(op, Op::Vulkan(VulkanOp::LoadInput { .. }))
                && op.effect() == Effect::Pure
                && function.argument(component, 0).is_none()
        };
        let is_constant = |&component: &Value| function.constant(component).is_some();
        if !components.iter().all(|it| is_input(it) || is_constant(it)) {
            return Ok(None);
        }
        let copies = components.iter().map(|&old| match function.constant(old) {
            Some(bits) => Ok(b.constant(function[old].ty, bits)),
            None => self.input(b, old, [Value::NONE; 3]),
        });
        copies.collect::<Result<_>>().map(Some)
    }
}

/// The derivatives and implicit samples that some lanes of a quad may not reach.
fn in_parted_quads(function: &Function) -> Vec<Value> {
    let mut found = Vec::new();
    let mut candidates = Vec::new();
    // Quads are parted up to here. An exit from there carries that to the end of its label.
    let mut parted_until = Value::NONE;
    let mut divergent_ifs = Vec::new();
    for value in function.values() {
        match function[value].op {
            Op::If { end, .. } if !is_uniform(function, function.argument(value, 0)) => {
                divergent_ifs.push(value);
                parted_until = parted_until.max(end);
            }
            Op::End { label, .. } => drop(divergent_ifs.pop_if(|open| *open == label)),
            Op::Exit { label, .. } if divergent_ifs.last() > Some(&label) => {
                parted_until = parted_until.max(function.end_of(label));
                // The next iteration runs the start of the loop without the lanes that left.
                if matches!(function[label].op, Op::Loop { .. }) {
                    let first = candidates.partition_point(|&candidate| candidate < label);
                    found.extend(candidates.drain(first..));
                }
            }
            Op::Terminate => parted_until = function.next_value(),
            op if op.takes_derivatives() && value < parted_until => found.push(value),
            op if op.takes_derivatives() => candidates.push(value),
            _ => {}
        }
    }
    found
}
