//! Drops the outputs that fixed-function state ignores.

use spirv::{BuiltIn, ExecutionMode};

use super::retain_outputs;
use crate::abi::{ColorOutput, GraphicsState, Stage, Topology};
use crate::ir::vulkan::Slot;
use crate::ir::{Function, Op, VulkanOp};
use crate::{Error, Result};

const ALPHA: u8 = 0b1000;

/// Gives each colour the number of the attachment that takes it.
pub fn move_colors(function: &mut Function, graphics: &GraphicsState) -> Result<()> {
    let Some(output) = graphics
        .color_output
        .as_ref()
        .filter(|it| !it.locations.is_empty())
    else {
        return Ok(());
    };
    if output.locations[0] != 0
        && (output.alpha_to_coverage || output.dual_source || graphics.smooth_lines)
    {
        return Err(Error::unsupported(
            "moving location 0 while coverage or blending depends on it",
        ));
    }
    for store in function.values() {
        if let Op::Vulkan(VulkanOp::StoreOutput {
            slot: Slot::Location { location, .. },
            ..
        }) = &mut function[store].op
        {
            match output
                .locations
                .iter()
                .position(|&it| it == u32::from(*location))
            {
                Some(target) => *location = target as u8,
                None => function.remove(store),
            }
        }
    }
    Ok(())
}

pub fn drop_unused_colors(function: &mut Function, graphics: &GraphicsState) {
    let Some(output) = &graphics.color_output else {
        return;
    };
    retain_outputs(function, |slot| match slot {
        Slot::Location {
            location,
            component,
        } => needed_channels(output, location) >> (component % 4) & 1 != 0,
        Slot::SecondSource { .. } => output.dual_source && needed_channels(output, 0) != 0,
        _ => true,
    });
}

fn needed_channels(output: &ColorOutput, location: u8) -> u8 {
    // RADV takes location 1 for the second source too.
    let location = match location {
        1 if output.dual_source => 0,
        _ if output.dual_source && location > 1 => return 0,
        _ => location,
    };
    let coverage = u8::from(location == 0 && output.alpha_to_coverage) * ALPHA;
    match output.targets.get(usize::from(location)) {
        Some(Some(target)) if target.write_mask != 0 && output.dual_source => 0b1111,
        Some(Some(target)) if target.write_mask != 0 => {
            let blended = u8::from(target.blend_reads_source_alpha) * ALPHA;
            target.format.channel_mask() & target.write_mask | blended | coverage
        }
        _ => coverage,
    }
}

pub fn drop_unused_point_size(function: &mut Function, graphics: &GraphicsState) {
    let may_draw_points = match function.info.stage {
        Stage::Geometry | Stage::Mesh => function.info.mode(ExecutionMode::OutputPoints).is_some(),
        Stage::Vertex => matches!(graphics.topology, None | Some(Topology::Points)),
        _ => true,
    };
    if graphics.no_polygon_points && !may_draw_points {
        retain_outputs(
            function,
            |slot| !matches!(slot, Slot::BuiltIn { name, .. } if name == BuiltIn::PointSize),
        );
    }
}
