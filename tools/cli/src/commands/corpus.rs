//! `raddle corpus`

use std::fs;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use parking_lot::Mutex;
use raddle_capture::describe::Pipeline;
use raddle_capture::foz::{Archive, Copier, Key};
use raddle_capture::{Id, Object};
use raddle_compiler::Options;
use raddle_pipeline::output;
use raddle_pipeline::record::{StageRecord, Status};
use raddle_pipeline::settings::Settings;
use raddle_pipeline::{Destination, Detail, Dump, Failure, Input};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::Serialize;
use serde_json::json;

use crate::files;
use crate::flags::{SelectFlags, TargetFlags, start_workers};
use crate::input::{self, Inputs, Opened, Source, scatter};
use crate::terminal::{self, Table, counted, number};

const STAGES: [&str; 8] = [
    "vertex",
    "tessellation-control",
    "tessellation-evaluation",
    "geometry",
    "task",
    "mesh",
    "fragment",
    "compute",
];

/// Keep regression corpora
#[derive(clap::Subcommand)]
pub enum Arguments {
    /// List pipelines with their programs, stages and sizes
    List(Common<SelectFlags>),
    /// Write one archive with every pipeline once
    Merge {
        #[command(flatten)]
        common: Common<SelectFlags>,
        #[command(flatten)]
        archive: NewArchive,
    },
    /// Write an archive with some of the pipelines, and all that they need
    Select {
        #[command(flatten)]
        common: Common<TargetFlags>,
        #[command(flatten)]
        archive: NewArchive,
        #[command(flatten)]
        choice: Choice,
    },
    /// Write each module once, as DIR/HASH.STAGE.spv
    Extract {
        #[command(flatten)]
        common: Common<SelectFlags>,
        /// The directory to write to
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
}

#[derive(clap::Args)]
pub struct Common<Flags: clap::Args> {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    flags: Flags,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct NewArchive {
    /// The archive to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Replace FILE even if pipelines that it has are lost
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args, Default)]
pub struct Choice {
    /// Take pipelines that have any of these stages
    #[arg(long, value_delimiter = ',', value_parser = STAGES, ignore_case = true)]
    stage: Vec<String>,
    /// Compile the pipelines, and take those that end so
    #[arg(long, value_delimiter = ',', value_parser = Status::ALL.map(Status::name), ignore_case = true)]
    status: Vec<String>,
    /// Take this many at random
    #[arg(long, value_name = "N")]
    sample: Option<usize>,
    /// Which sample to take
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (settings, inputs) = match &self {
            Self::Select { common, .. } => (common.flags.settings()?, &common.inputs),
            Self::List(common) | Self::Merge { common, .. } | Self::Extract { common, .. } => {
                (common.flags.settings()?, &common.inputs)
            }
        };
        start_workers(&settings)?;
        let opened = inputs.open(&settings.filter)?;
        let mut walk = Walk { opened, damaged: 0 };
        match self {
            Self::List(common) => list(&mut walk, common.json)?,
            Self::Extract { common, out } => extract(&mut walk, &out, common.json)?,
            Self::Merge { common, archive } => {
                archive.write(&mut walk, &settings, &Choice::default(), common.json)?
            }
            Self::Select {
                common,
                archive,
                choice,
            } => archive.write(&mut walk, &settings, &choice, common.json)?,
        }
        Ok(input::exit_code(walk.opened.unreadable, walk.damaged == 0))
    }
}

/// Goes through the pipelines, and counts those that cannot be read.
struct Walk {
    opened: Opened,
    damaged: usize,
}

/// A pipeline, by the index of its source.
type Place = (usize, Key);

impl Walk {
    /// `visit` gets `None` for a pipeline of a kind that we can copy but not describe.
    fn map<T: Send>(
        &mut self,
        visit: impl Fn(&Source, Key, Option<&Object<Pipeline>>) -> T + Sync,
    ) -> Vec<(Place, T)> {
        let progress = terminal::progress("Reading", self.opened.count());
        let mut results = Vec::new();
        for (index, source) in self.opened.sources.iter().enumerate() {
            results.par_extend(source.keys.par_iter().filter_map(|&key| {
                progress.inc(1);
                let pipeline = source.pipeline(key);
                if let Err(Failure::Failed(reason)) = &pipeline {
                    log::error!("{}: {key}: {reason}", source.program(key));
                    return None;
                }
                Some(((index, key), visit(source, key, pipeline.as_deref().ok())))
            }));
            source.archive.iter().for_each(|archive| archive.release());
        }
        self.damaged += self.opened.count() - results.len();
        results
    }
}

#[derive(Serialize)]
struct Listed {
    id: Id,
    content: Id,
    program: String,
    name: String,
    stages: Vec<StageRecord>,
}

fn list(walk: &mut Walk, as_json: bool) -> anyhow::Result<()> {
    let listed = walk.map(|source, key, pipeline| {
        let mut dump = Dump::empty(key.id, &source.program(key), Destination::default());
        pipeline.inspect(|pipeline| dump.add_pipeline(pipeline, Detail::Record));
        let record = dump.record;
        Listed {
            id: record.id,
            content: record.content,
            name: record.title(),
            program: record.program,
            stages: record.stages,
        }
    });
    let listed = Vec::from_iter(listed.into_iter().map(|(_, one)| one));
    if as_json {
        return Ok(terminal::print_json(&listed)?);
    }
    let mut table = Table::new(&["pipeline", "program", "stages", ">SPIR-V bytes", "name"]);
    let mut modules = FxHashSet::default();
    let count = counted(listed.len() as u64, "pipeline");
    for one in listed {
        let stages = Vec::from_iter(one.stages.iter().map(|stage| &*stage.stage)).join("+");
        let bytes = one.stages.iter().map(|stage| stage.spirv_bytes).sum();
        modules.extend(one.stages.iter().map(|stage| stage.module));
        table.row([
            one.id.to_string(),
            one.program,
            stages,
            number(bytes),
            one.name,
        ]);
    }
    let modules = counted(modules.len() as u64, "module");
    Ok(terminal::print(format_args!(
        "{table}{count}, {modules}\n"
    ))?)
}

/// A file that is there already may be an edit for `--replace`, so it stays.
fn extract(walk: &mut Walk, out: &Path, as_json: bool) -> anyhow::Result<()> {
    let (earlier, written) = (output::module_files(out), Mutex::new(FxHashSet::default()));
    let results = walk.map(|_, _, pipeline| {
        for stage in pipeline.iter().flat_map(|one| Input::stages_of(one)) {
            let name = raddle_pipeline::stage(stage.stage).map_or("other", |kind| kind.name());
            if let Some(module) = stage.module.get()
                && written.lock().insert(module.content())
            {
                let path = out.join(format!("{}.{name}.spv", module.content()));
                match earlier.get(&module.content()) {
                    None => files::write(&path, module.bytes())?,
                    Some(path) if fs::read(path).is_ok_and(|old| old == module.bytes()) => {}
                    Some(path) => log::warn!("{} is edited, so it stays", path.display()),
                }
            }
        }
        anyhow::Ok(())
    });
    results.into_iter().try_for_each(|(_, result)| result)?;
    report_written(written.into_inner().len(), "module", out, as_json)
}

fn report_written(count: usize, noun: &str, out: &Path, as_json: bool) -> anyhow::Result<()> {
    let (count, out) = (count as u64, out.display());
    Ok(match as_json {
        true => terminal::print_json(&json!({ format!("{noun}s"): count, "out": out.to_string() })),
        false => terminal::print(format_args!("{} written to {out}\n", counted(count, noun))),
    }?)
}

/// The content hash, or the archive's key where the hash does not cover all the content.
fn identity(key: Key, pipeline: Option<&Object<Pipeline>>) -> Id {
    let known = pipeline.filter(|pipeline| pipeline.unknown_structs().is_empty());
    known.map_or(key.id, Object::content)
}

impl Choice {
    fn takes(&self, settings: &Settings, pipeline: Option<&Object<Pipeline>>) -> bool {
        let among =
            |names: &[String], name: &str| names.iter().any(|n| n.eq_ignore_ascii_case(name));
        let stages = pipeline.iter().flat_map(|one| Input::stages_of(one));
        let mut stages = stages.flat_map(|stage| raddle_pipeline::stage(stage.stage));
        let status = || {
            pipeline.map_or(Status::Unsupported, |pipeline| {
                let destination = Destination::choose(settings, &pipeline.application);
                Status::of(&raddle_pipeline::compile(
                    pipeline,
                    destination,
                    Options::default(),
                ))
            })
        };
        (self.stage.is_empty() || stages.any(|stage| among(&self.stage, stage.name())))
            && (self.status.is_empty() || among(&self.status, status().name()))
    }

    /// The chosen pipelines and their identities, each once, in the order of the inputs.
    fn apply(&self, walk: &mut Walk, settings: &Settings) -> Vec<(Place, Id)> {
        let all = walk.map(|_, key, pipeline| {
            self.takes(settings, pipeline)
                .then(|| identity(key, pipeline))
        });
        let mut seen = FxHashSet::default();
        let chosen = all
            .into_iter()
            .filter_map(|(place, content)| Some((place, content?)));
        let mut chosen = Vec::from_iter(chosen.filter(|(_, content)| seen.insert(*content)));
        if let Some(count) = self.sample {
            let mut ranks = Vec::from_iter(seen.into_iter().map(|id| scatter(id, self.seed)));
            ranks.sort_unstable();
            if let Some(&first_left_out) = ranks.get(count) {
                chosen.retain(|(_, content)| scatter(*content, self.seed) < first_left_out);
            }
        }
        chosen
    }
}

impl NewArchive {
    fn write(
        &self,
        walk: &mut Walk,
        settings: &Settings,
        choice: &Choice,
        as_json: bool,
    ) -> anyhow::Result<()> {
        let chosen = choice.apply(walk, settings);
        ensure!(
            !chosen.is_empty(),
            "no pipeline is chosen, so nothing is written"
        );
        self.check_nothing_is_lost(&chosen)?;
        let progress = terminal::progress("Writing", chosen.len());
        files::write_with(&self.out, |file| {
            let mut copier = Copier::new(BufWriter::new(file));
            for (position, &((index, key), _)) in chosen.iter().enumerate() {
                let source = &walk.opened.sources[index];
                let Some(archive) = &source.archive else {
                    let (path, reason) = (source.program(key), "a module alone is not a pipeline");
                    bail!("{path}: {reason}; keep it beside the archive");
                };
                copier
                    .copy(archive, key)
                    .with_context(|| format!("cannot copy {key}"))?;
                if chosen
                    .get(position + 1)
                    .is_none_or(|((next, _), _)| *next != index)
                {
                    archive.release();
                }
                progress.inc(1);
            }
            Ok(copier.finish().map(drop)?)
        })?;
        drop(progress);
        report_written(chosen.len(), "pipeline", &self.out, as_json)
    }

    /// So a corpus can grow by a merge into itself, and nothing else replaces one by mistake.
    fn check_nothing_is_lost(&self, chosen: &[(Place, Id)]) -> anyhow::Result<()> {
        ensure!(
            !self.out.is_dir(),
            "{:?} is a directory; --out names an archive",
            self.out
        );
        if self.force || !self.out.exists() {
            return Ok(());
        }
        let contents = FxHashSet::from_iter(chosen.iter().map(|(_, content)| *content));
        let old = Source::open(input::Files::Archives(vec![self.out.clone().into()]), None);
        let all_kept = old.is_ok_and(|old| {
            let content = |key: Key| identity(key, old.pipeline(key).as_deref().ok());
            let is_kept = |key: &Key| contents.contains(&content(*key));
            !old.archive.as_ref().is_some_and(Archive::is_cut_off)
                && old.keys.par_iter().all(is_kept)
        });
        ensure!(
            all_kept,
            "{:?} has content that would be lost; --force replaces it",
            self.out
        );
        Ok(())
    }
}
