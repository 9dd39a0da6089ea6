//! Vertex attributes that no buffer feeds are constants, which may then reach the next stage.

use crate::abi::{GraphicsState, Packing};
use crate::ir::vulkan::{Numeric, Slot};
use crate::ir::{Function, Op, VulkanOp};

pub fn fold_absent(function: &mut Function, graphics: &GraphicsState) {
    let Some(input) = &graphics.vertex_input else {
        return;
    };
    for load in function.values() {
        let Op::Vulkan(VulkanOp::LoadInput {
            slot:
                Slot::Location {
                    location,
                    component,
                },
            numeric,
            ..
        }) = function[load].op
        else {
            continue;
        };
        let bits = match input.covering(location).map(|attribute| attribute.format) {
            Some(format) if component < format.channels || format.packing == Packing::Array(64) => {
                continue;
            }
            Some(_) if component == 3 && numeric == Numeric::Float => {
                function[load].ty.float_bits(1.0)
            }
            Some(_) => (component == 3).into(),
            None => 0,
        };
        function.replace_with_constant(load, bits);
    }
}
