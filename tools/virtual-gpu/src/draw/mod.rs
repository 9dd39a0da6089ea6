//! Draws. Each stage pushes its results into the next, so only a few waves' worth exist at once.

mod assembly;
mod attachments;
mod blend;
mod colour;
mod depth;
mod exports;
mod fragment;
mod geometry;
mod interpolation;
mod legacy;
mod mesh;
mod ordering;
mod outputs;
mod raster;
mod rate;
mod setup;
mod tessellation;
mod tessellator;
mod unmerged;

pub use self::assembly::Indices;
use self::assembly::Topology;
use self::geometry::Geometry;
pub use self::mesh::{draw_meshes, workgroups};
use self::tessellation::Tessellation;
use crate::fault::Result;
use crate::machine::{Machine, Statistic};
use crate::registers::*;

/// Stands in for a value that a shader left undefined. It is a NaN, so it cannot pass for right.
const GARBAGE: u32 = 0x7fc0_dead;

pub fn draw(machine: &mut Machine, count: u32, indices: Option<Indices>) -> Result {
    let registers = &machine.registers;

    if registers.flag(vgt_shader_stages_en::GS_FAST_LAUNCH) {
        return draw_meshes(machine, [count, 1, 1]);
    }
    let instances = registers.get(VGT_NUM_INSTANCES);
    let tessellated = registers.flag(vgt_shader_stages_en::HS_EN);
    let keeps_neighbours = tessellated || registers.flag(vgt_shader_stages_en::GS_EN);
    let topology = Topology::of(registers)?;
    let runs = assembly::runs(machine, count, indices)?;
    let mut tessellation = tessellated.then(|| Tessellation::new(machine));
    let mut geometry = Geometry::new(machine)?;

    let mut corners = Vec::new();
    for instance in 0..instances {
        let mut id = 0;
        for run in &runs {
            machine.count(Statistic::AssembledVertices, run.len());
            for primitive in 0..topology.primitives(run.len()) {
                machine.count(Statistic::AssembledPrimitives, 1);
                let places = match &topology.corners(primitive, run.len())[..] {
                    &[_, a, b, _] if !keeps_neighbours => vec![a, b],
                    &[a, _, b, _, c, _] if !keeps_neighbours => vec![a, b, c],
                    places => places.to_vec(),
                };
                corners.clear();
                // The instance id is the fourth VGPR, and also the second except on GFX10 and GFX11.
                let second = if machine.registers.is_gfx12() || machine.is_gcn() {
                    instance
                } else {
                    GARBAGE
                };
                corners.extend(
                    places
                        .into_iter()
                        .map(|place| [run[place], second, GARBAGE, instance]),
                );
                match &mut tessellation {
                    Some(tessellation) => {
                        tessellation.push(machine, &mut geometry, &corners, id)?
                    }
                    None => geometry.push(machine, &corners, id)?,
                }
                id += 1;
            }
        }
    }
    if let Some(tessellation) = &mut tessellation {
        tessellation.flush(machine, &mut geometry)?;
    }
    geometry.finish(machine)
}
