//! Runs the trials of one pipeline on the Vulkan driver, in a process of its own.

use std::path::Path;

use anyhow::Result;

use super::fill::Filler;
use super::scene::Scene;
use crate::amber::vulkan::{Gpu, Session};

/// Printed before and after each trial's draw or dispatch, to frame what the virtual GPU says.
pub const BEGIN: &str = "exercise: begin";
pub const END: &str = "exercise: end";

/// The files of a trial: every output buffer in turn, before and after.
pub fn files(directory: &Path, run: usize) -> [std::path::PathBuf; 2] {
    ["before", "after"].map(|name| directory.join(format!("{run}.{name}")))
}

pub fn record(scene: &Scene, trials: usize, nudged: bool, directory: &Path) -> Result<()> {
    let gpu = Gpu::open(&scene.script)?;
    let mut session = Session::new(&gpu, &scene.script)?;
    for trial in 0..trials {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for (index, contents) in scene.contents.iter().enumerate() {
            let size = scene.script.buffers[index].bytes.len();
            let address = |pointee| {
                scene
                    .pointees
                    .get(&(contents.stage, pointee))
                    .map_or(0, |&buffer| session.address(buffer))
            };
            let mut filler = Filler::new(trial, index, nudged);
            if scene.indexes_descriptors()
                && scene.script.pipelines[0].push_constants == Some(index)
            {
                filler.keep_integers_small();
            }
            let bytes = filler.fill(&contents.cells, size, address);
            session.write(index, 0, &bytes)?;
            if contents.is_output {
                before.extend_from_slice(&bytes);
            }
        }
        eprintln!("{BEGIN}");
        session.execute(&scene.command)?;
        eprintln!("{END}");
        for index in (0..scene.contents.len()).filter(|&index| scene.contents[index].is_output) {
            after.extend(session.read(index)?);
        }
        for (path, bytes) in files(directory, trial).into_iter().zip([before, after]) {
            std::fs::write(path, bytes)?;
        }
    }
    Ok(())
}
