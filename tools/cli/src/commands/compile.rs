//! `raddle compile`

use std::collections::BTreeMap;
use std::fmt::Write;
use std::num::NonZero;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use parking_lot::Mutex;
use raddle_capture::foz::Key;
use raddle_compiler::{Options, Skip, Timings};
use raddle_pipeline::output::Output;
use raddle_pipeline::record::Record;
use raddle_pipeline::settings::{Level, Settings};
use raddle_pipeline::{Destination, Detail, Dump};
use rayon::prelude::*;
use serde::Serialize;

use crate::flags::{CompileFlags, start_workers};
use crate::input::{self, Inputs, Opened, Source};
use crate::summary::Summary;
use crate::terminal::{self, Table};

/// Compile SPIR-V modules, archives and captures. Needs no GPU or driver
///
/// Prints the assembly of a single module, and otherwise a summary. Writes dumps only with --out.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    flags: CompileFlags,
    /// Print the summary and each pipeline's record as JSON
    #[arg(long)]
    json: bool,
    /// Print this stage of each shader's compile in place of the summary
    #[arg(long, value_name = "WHAT", conflicts_with = "json", ignore_case = true)]
    print: Option<Listing>,
    #[command(flatten)]
    switches: Switches,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Listing {
    Ir,
    Mir,
    #[value(alias = "s", alias = "assembly")]
    Asm,
}

#[derive(clap::Args)]
#[command(next_help_heading = "For work on the compiler")]
pub struct Switches {
    /// Check the IR after each pass, and the register assignment
    #[arg(long)]
    verify: bool,
    /// Show the time that each pass takes
    #[arg(long)]
    timings: bool,
    /// Leave out optional passes, like unroll,schedule
    #[arg(long, value_name = "PASSES", value_delimiter = ',', value_parser = optional_pass)]
    without: Vec<Skip>,
    /// Use at most this many VGPRs, and spill the rest
    #[arg(long, value_name = "N")]
    most_vgprs: Option<u16>,
}

fn optional_pass(name: &str) -> Result<Skip, String> {
    Skip::from_name(&name.trim().to_uppercase().replace('-', "_")).ok_or_else(|| {
        let names = Vec::from_iter(Skip::all().iter_names().map(|(name, _)| name));
        let names = names.join(", ").to_lowercase().replace('_', "-");
        format!("the optional passes are {names}")
    })
}

impl Switches {
    pub fn options(&self) -> Options {
        Options {
            verify: self.verify,
            timings: self.timings,
            skip: self.without.iter().copied().collect(),
            most_vgprs: self.most_vgprs,
            ..Options::default()
        }
    }
}

/// Compiles pipelines, writes their dumps if there is somewhere to, and keeps the totals.
pub struct Batch<'a> {
    settings: &'a Settings,
    options: Options,
    output: Option<Output>,
    /// The output is a program's, and this batch would only make its dumps again.
    is_filling_in: bool,
    pub detail: Detail,
    /// The bytes that dumps may still take.
    room: Mutex<u64>,
    totals: Mutex<(Summary, Timings)>,
}

impl<'a> Batch<'a> {
    /// `needed` is what the caller wants of each dump, whatever is written.
    pub fn new(settings: &'a Settings, options: Options, needed: Detail) -> anyhow::Result<Self> {
        let output = settings.out.as_ref().map(Output::new);
        let output = output.filter(|_| settings.dump >= Level::Stats);
        let mut detail = needed;
        if let Some(output) = &output {
            output.prepare().with_context(|| cannot_write(output))?;
            detail = detail.max(settings.dump.into());
        }
        let is_usual = !settings.compare && options.skip.is_empty() && options.most_vgprs.is_none();
        let has_capture = |output: &Output| output.capture_directory().is_dir();
        Ok(Self {
            is_filling_in: is_usual && output.as_ref().is_some_and(has_capture),
            settings,
            options: Options {
                listings: detail == Detail::Files,
                ..options
            },
            output,
            detail,
            room: Mutex::new(u64::MAX),
            totals: Mutex::default(),
        })
    }

    /// Stops at the quota, as the layer does.
    pub fn within_quota(mut self) -> Self {
        let used = self.output.as_ref().map_or(0, Output::dumped_bytes);
        *self.room.get_mut() = self.settings.quota().saturating_sub(used);
        self
    }

    /// `finish` sees each dump before it is written, and `keep` after.
    pub fn run<T: Send>(
        &self,
        sources: Vec<Source>,
        finish: impl Fn(&Source, Key, &mut Dump) -> anyhow::Result<()> + Sync,
        keep: impl Fn(Dump) -> Option<T> + Sync,
    ) -> anyhow::Result<Vec<T>> {
        let count = sources.iter().map(|source| source.keys.len()).sum();
        let progress = terminal::progress("Compiling", count);
        // Each source is dropped, with its cache, when its last pipeline is done.
        let work = sources
            .into_iter()
            .map(std::sync::Arc::new)
            .flat_map(|source| {
                (0..source.keys.len()).map(move |index| (source.clone(), source.keys[index]))
            });
        let work = work.take_while(|_| *self.room.lock() > 0);
        let kept = work
            .enumerate()
            .par_bridge()
            .map(|(position, (source, key))| {
                let mut dump = self.compile(&source, key);
                finish(&source, key, &mut dump)?;
                self.write(&mut dump)?;
                self.totals.lock().0.add(&dump.record);
                progress.inc(1);
                Ok(keep(dump).map(|kept| (position, kept)))
            });
        let mut kept: Vec<_> = kept
            .filter_map(Result::transpose)
            .collect::<anyhow::Result<_>>()?;
        kept.sort_by_key(|(position, _)| *position);
        Ok(kept.into_iter().map(|(_, kept)| kept).collect())
    }

    fn compile(&self, source: &Source, key: Key) -> Dump {
        log::debug!("compiling {key}");
        let destination = Destination::choose(self.settings, &source.application(key));
        let mut dump = Dump::empty(key.id, &source.program(key), destination);
        let outcome = source.pipeline(key).and_then(|pipeline| {
            dump.add_pipeline(&pipeline, self.detail);
            if self.settings.compare {
                dump.record.compile_microseconds = raddle_pipeline::time(&pipeline, destination);
            }
            raddle_pipeline::compile(&pipeline, destination, self.options)
        });
        if let Ok(Some(compiled)) = &outcome {
            self.totals.lock().1 += compiled.timings;
        }
        dump.add_outcome(outcome, destination.chip, self.detail);
        dump
    }

    fn write(&self, dump: &mut Dump) -> anyhow::Result<()> {
        let Some(output) = &self.output else {
            return Ok(());
        };
        let has_findings = || (output.record(dump.record.id)).is_ok_and(|old| old.has_findings());
        if self.is_filling_in && has_findings() && output.has(&dump.record, self.settings.dump) {
            return Ok(());
        }
        let written = output.write(dump, self.settings.dump);
        let bytes = written.with_context(|| cannot_write(output))?;
        let mut room = self.room.lock();
        if (1..=bytes).contains(&*room) {
            log::warn!("{}", self.settings.quota_message());
        }
        *room = room.saturating_sub(bytes);
        Ok(())
    }

    pub fn totals(self) -> (Summary, Timings) {
        self.totals.into_inner()
    }
}

fn cannot_write(output: &Output) -> String {
    format!("cannot write to {}", output.root().display())
}

#[derive(Serialize)]
struct Json {
    format: u32,
    summary: Summary,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pass_microseconds: BTreeMap<&'static str, u128>,
    pipelines: Vec<Record>,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let mut settings = self.flags.settings()?;
        let opened = self.inputs.open(&settings.filter)?;
        // Starting a thread for each core takes longer than compiling a small shader.
        if opened.count() == 1 {
            settings.jobs = Some(NonZero::<usize>::MIN);
        }
        start_workers(&settings)?;
        let unreadable = opened.unreadable;
        let listing = (self.print).or(opened.is_one_module().then_some(Listing::Asm));
        let success = match listing {
            Some(listing) if !self.json => self.list(opened, &settings, listing)?,
            _ => self.summarise(opened, &settings)?,
        };
        Ok(input::exit_code(unreadable, success))
    }

    fn list(&self, opened: Opened, settings: &Settings, listing: Listing) -> anyhow::Result<bool> {
        let ending = ["ir", "mir", "s"][listing as usize];
        let batch = Batch::new(settings, self.switches.options(), Detail::Files)?;
        let text = |dump: Dump| {
            let record = &dump.record;
            if let Some(reason) = &record.reason {
                log::error!("{}: pipeline {}: {reason}", record.program, record.id);
            }
            let names = record
                .shaders
                .iter()
                .map(|one| format!("{}.{ending}", one.name));
            let texts = names.filter_map(|name| dump.file(&name));
            Some(Vec::from_iter(texts).join(&b'\n'))
        };
        let mut texts = batch.run(opened.sources, |_, _, _| Ok(()), text)?;
        texts.retain(|text| !text.is_empty());
        terminal::print(String::from_utf8_lossy(&texts.join(&b'\n')))?;
        let (summary, timings) = batch.totals();
        if self.switches.timings {
            eprint!("{}", time_table(&timings, summary.instructions));
        }
        Ok(summary.is_success())
    }

    fn summarise(&self, opened: Opened, settings: &Settings) -> anyhow::Result<bool> {
        let detail = if self.json {
            Detail::Record
        } else {
            Detail::Status
        };
        let batch = Batch::new(settings, self.switches.options(), detail)?;
        let record = |dump: Dump| self.json.then_some(dump.record);
        let pipelines = batch.run(opened.sources, |_, _, _| Ok(()), record)?;
        let (summary, timings) = batch.totals();
        let success = summary.is_success();
        if self.json {
            let passes = timings.iter().filter(|_| self.switches.timings);
            terminal::print_json(&Json {
                format: Record::FORMAT,
                summary,
                pass_microseconds: passes
                    .map(|(pass, time)| (pass, time.as_micros()))
                    .collect(),
                pipelines,
            })?;
        } else {
            let mut text = summary.to_string();
            if self.switches.timings {
                write!(text, "\n{}", time_table(&timings, summary.instructions))?;
            }
            terminal::print(text)?;
        }
        Ok(success)
    }
}

fn time_table(timings: &Timings, instructions: u64) -> Table {
    let total: Duration = timings.iter().map(|(_, time)| time).sum();
    let mut table = Table::new(&["pass", ">ms", ">share", ">ns/instruction"]);
    for (pass, time) in timings.iter().chain([("total", total)]) {
        table.row([
            pass.to_owned(),
            format!("{:.1}", time.as_secs_f64() * 1e3),
            format!("{}%", 100 * time.as_nanos() / total.as_nanos().max(1)),
            (time.as_nanos() / u128::from(instructions.max(1))).to_string(),
        ]);
    }
    table
}
