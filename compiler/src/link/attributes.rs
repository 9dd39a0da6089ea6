//! Vertex attributes that no buffer feeds are constants, which may then reach the next stage.

use crate::Result;
use crate::abi::{GraphicsState, Packing};
use crate::ir::vulkan::{Numeric, Slot};
use crate::ir::{Function, Op, VulkanOp};
use crate::optimise::simplify;

pub fn fold_absent(mut function: Function, graphics: &GraphicsState) -> Result<Function> {
    let Some(input) = &graphics.vertex_input else {
        return Ok(function);
    };
    let mut lacks_attribute = false;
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
            None => {
                lacks_attribute = true;
                0
            }
        };
        function.replace_with_constant(load, bits);
    }
    // A missing channel is common and folds little, so that waits for lowering.
    if lacks_attribute {
        simplify(function)
    } else {
        Ok(function)
    }
}
