//! The process that runs trials on the Vulkan driver, as a [`Worker`](super::worker::Worker) asks.

use std::io::Write;

use anyhow::{Context, Result};

use super::Subject;
use super::fill::{Filler, Trial};
use super::scene::Scene;
use crate::amber::vulkan::{Gpu, Session};

/// Printed before and after each trial's draw or dispatch, to frame what the virtual GPU says.
pub const BEGIN: &str = "exercise: begin";
pub const END: &str = "exercise: end";
/// Printed before the answer is written: a count of bytes, then every output buffer before the
/// trial, and every one after it.
pub const DONE: &str = "exercise: done";

/// A subject's archive, id and whether it has mipmaps, and a trial. Each is a line of JSON.
pub type Request = ((String, String, bool), Trial);

pub fn serve(nudged: bool) -> Result<()> {
    let parse = |line: String| serde_json::from_str::<Request>(&line).ok();
    let lines = std::io::stdin().lines().map_while(Result::ok);
    let (mut requests, mut gpu) = (lines.map_while(parse).peekable(), None);
    while let Some((name, _)) = requests.peek().cloned() {
        let (archive, id, mipmaps) = &name;
        let subject = Subject::all(archive.as_ref(), id)?.pop();
        let scene = Scene::new(&subject.context("no such pipeline")?.stages, *mipmaps)?;
        let gpu = match &gpu {
            Some(gpu) => gpu,
            None => gpu.insert(Gpu::open(&scene.script)?),
        };
        let (mut session, mut last) = (Session::new(gpu, &scene.script)?, None);
        while let Some((_, trial)) = requests.next_if(|(other, _)| *other == name) {
            let before = fill(&scene, &mut session, &trial, last.as_ref(), nudged)?;
            eprintln!("{BEGIN}");
            session.execute(&scene.command)?;
            eprintln!("{END}");
            let mut answer = [&before.len().to_ne_bytes(), &before[..]].concat();
            for index in (0..scene.contents.len()).filter(|&at| scene.contents[at].is_output) {
                answer.extend_from_slice(&session.read(index)?);
            }
            eprintln!("{DONE}");
            std::io::stdout().write_all(&answer)?;
            std::io::stdout().flush()?;
            last = Some(trial);
        }
    }
    Ok(())
}

/// Writes the buffers that do not hold the trial's contents already, and returns the outputs.
fn fill(
    scene: &Scene,
    session: &mut Session,
    trial: &Trial,
    last: Option<&Trial>,
    nudged: bool,
) -> Result<Vec<u8>> {
    let mut outputs = Vec::new();
    for (index, contents) in scene.contents.iter().enumerate() {
        let mut filler = Filler::new(trial, index, nudged);
        if !contents.is_output && last.is_some_and(|last| filler.is_as_in(last, index)) {
            continue;
        }
        if scene.indexes_descriptors() && scene.script.pipelines[0].push_constants == Some(index) {
            filler.keep_integers_small();
        }
        let address = |pointee| {
            let buffer = scene.pointees.get(&(contents.stage, pointee));
            buffer.map_or(0, |&buffer| session.address(buffer))
        };
        let size = scene.script.buffers[index].bytes.len();
        let bytes = filler.fill(&contents.cells, size, address);
        session.write(index, 0, &bytes)?;
        if contents.is_output {
            outputs.extend_from_slice(&bytes);
        }
    }
    Ok(outputs)
}
