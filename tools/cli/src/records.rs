//! Reads the records of an earlier run.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use raddle_pipeline::output::{CAPTURE, Output, PIPELINES, entries};
use raddle_pipeline::record::Record;
use rayon::prelude::*;
use serde::Deserialize;

/// What `compile --json` and `compare --json` print.
#[derive(Deserialize)]
struct Printed {
    format: u32,
    pipelines: Vec<Record>,
}

/// Takes an output directory, a file that `--json` printed, or a directory of either, such as
/// the shards of a run.
pub fn read(path: &Path) -> anyhow::Result<Vec<Record>> {
    let is_output = |path: &Path| path.join(PIPELINES).is_dir();
    let is_json = |path: &Path| {
        path.extension()
            .is_some_and(|e| e.eq_ignore_ascii_case("json"))
    };
    let mut parts = vec![path.to_owned()];
    if path.is_dir() && !is_output(path) {
        parts = entries(path);
        parts.retain(|part| is_output(part) || is_json(part));
    }
    if parts.is_empty() {
        bail!(no_dumps(path));
    }
    let mut records = Vec::new();
    for part in parts {
        let read = match part.is_dir() {
            true => read_output(&Output::new(&part)),
            false => read_printed(&part).with_context(|| part.display().to_string()),
        };
        records.extend(read?);
    }
    Ok(records)
}

pub fn no_dumps(path: &Path) -> String {
    match path.join(CAPTURE).is_dir() {
        true => format!(
            "{path:?} has no dumps yet; `raddle compile {path:?} --out {path:?}` makes them"
        ),
        false => format!("{path:?} is not a directory that --out made"),
    }
}

pub fn read_output(output: &Output) -> anyhow::Result<Vec<Record>> {
    let read = |id| {
        let record = output.record(id);
        record.with_context(|| {
            output
                .directory(id)
                .join(Record::FILE_NAME)
                .display()
                .to_string()
        })
    };
    output.ids().into_par_iter().map(read).collect()
}

fn read_printed(path: &Path) -> anyhow::Result<Vec<Record>> {
    let printed = serde_json::from_reader(BufReader::new(File::open(path)?));
    let Printed { format, pipelines } =
        printed.context("not what `raddle compile --json` prints")?;
    ensure!(
        format <= Record::FORMAT,
        "format {format} needs a newer raddle"
    );
    Ok(pipelines)
}
