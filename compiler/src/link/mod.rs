//! Links the stages of a pipeline, and says what they need of the driver.
//!
//! Stages are visited from last to first, so that each knows what is read of its outputs. Edits
//! are made in place: what they leave dead goes in lowering's rebuild.

mod attributes;
mod feedback;
mod interface;
mod modes;
mod narrow;
mod outputs;
mod stand_ins;
mod varyings;

use raddle_isa::{Chip, Generation};

use crate::abi::{Interface, PipelineState, Stage};
use crate::ir::vulkan::Slot;
use crate::ir::{Function, Op, VulkanOp};
use crate::optimise::Liveness;
use crate::{Error, Result, Source};
pub use modes::rasterised;

/// A stage after linking.
#[derive(Clone, Debug)]
pub struct Linked {
    pub function: Function,
    pub live: Liveness,
}

/// `functions` are translated from `sources`, in any order. The result is in pipeline order.
pub fn link(
    mut functions: Vec<Function>,
    sources: &[Source],
    state: &PipelineState,
    chip: Chip,
) -> Result<(Vec<Linked>, Interface)> {
    functions.sort_by_key(|function| function.info.stage);
    let graphics = &state.graphics;
    if graphics.library {
        stand_ins::add(&mut functions);
    }
    check_stages(&functions)?;
    // Only the last stage can have a neighbour in another library. Per-vertex inputs need GFX10.3.
    let is_open = |last: &mut Function| {
        graphics.library && (last.info.stage < Stage::Fragment || sources.len() == 1)
    };
    if chip.generation() >= Generation::Gfx10_3
        && let Some(last) = functions.pop_if(is_open)
    {
        functions.push(narrow::pass_as_bits(last)?);
    }
    let mut linked: Vec<Linked> = Vec::with_capacity(functions.len());
    for mut function in functions.into_iter().rev() {
        let consumer = linked.last_mut();
        let next_stage = consumer.as_ref().map(|next| next.function.info.stage);
        feedback::prepare(&mut function, next_stage)?;
        match (function.info.stage, next_stage) {
            (Stage::Compute | Stage::Task, _) => {}
            (Stage::Fragment, _) => {
                outputs::move_colors(&mut function, graphics)?;
                outputs::drop_unused_colors(&mut function, graphics);
            }
            (_, None | Some(Stage::Fragment)) => {
                outputs::drop_unused_point_size(&mut function, graphics);
            }
            _ => {}
        }
        if function.info.stage == Stage::Vertex {
            function = attributes::fold_absent(function, graphics)?;
        }
        match consumer {
            Some(consumer) => varyings::connect(&mut function, consumer)?,
            None if function.info.stage >= Stage::Fragment || graphics.library => {}
            None => varyings::drop_all(&mut function),
        }
        let live = Liveness::of(&function);
        linked.push(Linked { function, live });
    }
    linked.reverse();
    let interface = interface::gather(&linked, sources, state)?;
    Ok((linked, interface))
}

fn check_stages(functions: &[Function]) -> Result<()> {
    use Stage::*;
    let stages: Vec<Stage> = functions.iter().map(|each| each.info.stage).collect();
    let before_rasteriser = stages.strip_suffix(&[Fragment]).unwrap_or(&stages);
    match before_rasteriser {
        [] | [Compute] | [Vertex] | [Vertex, Geometry] => Ok(()),
        [Vertex, TessellationControl, TessellationEvaluation]
        | [
            Vertex,
            TessellationControl,
            TessellationEvaluation,
            Geometry,
        ] => Ok(()),
        [Task] | [Mesh] | [Task, Mesh] => Ok(()),
        [first, ..] if *first != Vertex => Err(Error::unsupported(format!(
            "a {} shader without the stages before it",
            first.name()
        ))),
        _ => Err(Error::invalid(format!("a pipeline with stages {stages:?}"))),
    }
}

/// Removes the output stores that `is_needed` refuses.
pub fn retain_outputs(function: &mut Function, is_needed: impl Fn(Slot) -> bool) {
    move_outputs(function, |slot| is_needed(slot).then_some(slot));
}

/// Gives each output the slot that `place` says. One with none goes, unless it is captured.
fn move_outputs(function: &mut Function, place: impl Fn(Slot) -> Option<Slot>) {
    let rescued = feedback::follow(&mut function.info, &place);
    let rescue = |slot| Some(rescued.iter().find(|entry| entry.0 == slot)?.1);
    for access in function.values() {
        if let Op::Vulkan(VulkanOp::StoreOutput { slot, .. } | VulkanOp::LoadOutput { slot, .. }) =
            &mut function[access].op
            && !matches!(slot, Slot::Captured { .. })
        {
            match place(*slot).or_else(|| rescue(*slot)) {
                Some(new) => *slot = new,
                None => function.remove(access),
            }
        }
    }
}
