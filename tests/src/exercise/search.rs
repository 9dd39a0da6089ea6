//! Looks for inputs that reach more of a pipeline's blocks, by changing a few fields at a time.

use std::collections::BTreeSet;

use anyhow::Result;
use fastrand::Rng;

use super::fill::{Content, Trial};
use super::judge::{Reached, Run};
use super::reflect::Scalar;
use super::scene::Scene;

/// More than the half that counts, as a trial may yet be dropped.
const ENOUGH_PERCENT: usize = 60;
/// How many integer fields, and how many others, a step changes at most.
const MOST_CHANGES: [usize; 2] = [8, 3];

/// Adds to `trials` each one of at most `steps` that reaches a new block.
pub fn extend(
    trials: &mut Vec<(Trial, Run)>,
    scene: &Scene,
    steps: usize,
    mut run: impl FnMut(&Trial) -> Result<Run>,
) -> Result<()> {
    let mut all = Reached::default();
    // The trial that reaches most by itself, which is the one to change.
    let mut best = (0, Trial::default());
    for (trial, run) in trials.iter().filter(|(_, run)| run.fault.is_none()) {
        all.add(run);
        best = best.max((run.blocks_reached(), trial.clone()));
    }
    let (fields, mut random) = (fields(scene), Rng::with_seed(0));
    for _ in 0..steps {
        let (reached, blocks) = all.count();
        if blocks > 0 && 100 * reached >= ENOUGH_PERCENT * blocks
            || fields[0].len() + fields[1].len() == 0
        {
            break;
        }
        let mut trial = best.1.clone();
        for (fields, most) in fields.iter().zip(MOST_CHANGES) {
            for _ in 0..random.usize(1..=most) {
                if let Some(&field) = random.choice(fields) {
                    trial.1.retain(|change| change.0 != field);
                    trial.1.push((field, random.u64(..)));
                }
            }
        }
        let outcome = run(&trial)?;
        if outcome.fault.is_some() {
            continue;
        }
        // To wander among equals finds the branches that several fields guard.
        if outcome.blocks_reached() >= best.0 {
            best = (outcome.blocks_reached(), trial.clone());
        }
        all.add(&outcome);
        if all.count().0 > reached {
            trials.push((trial, outcome));
        }
    }
    Ok(())
}

/// The fields of the scene's blocks, with their buffers: the integers, and the others.
fn fields(scene: &Scene) -> [Vec<(usize, u32)>; 2] {
    let mut fields = [BTreeSet::new(), BTreeSet::new()];
    for (buffer, contents) in scene.contents.iter().enumerate() {
        for cell in contents.cells.iter().filter(|cell| cell.field != 0) {
            if let Content::Number(scalar) = cell.content {
                fields[usize::from(scalar == Scalar::Float)].insert((buffer, cell.field));
            }
        }
    }
    fields.map(Vec::from_iter)
}
