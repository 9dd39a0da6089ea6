//! `raddle run`

use std::ffi::OsString;
use std::process::ExitCode;

use raddle_capture::Id;
use raddle_compiler::Options;
use raddle_isa::Chip;
use raddle_pipeline::journal::Event;
use raddle_pipeline::output::Output;
use raddle_pipeline::settings::{self, Level, Settings};
use raddle_pipeline::{Destination, Detail, Dump};
use rustc_hash::{FxHashMap, FxHashSet};

use super::compile::Batch;
use crate::comparison::{Comparison, Side};
use crate::flags::{LayerFlags, start_workers};
use crate::input::{Files, Source};
use crate::launch::{self, Launch};
use crate::summary::{Reasons, Summary};
use crate::terminal::{counted, number};

/// Run a program under the layer, with nothing installed
///
/// Finishes any dumps still owed, prints a summary to stderr, and exits with the program's status.
#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    pub flags: LayerFlags,
    /// Use real RADV on an emulated chip, like navi31 or polaris10
    #[arg(long, value_name = "CHIP", value_parser = |name: &str| settings::chip(name.as_ref()))]
    virtual_gpu: Option<Chip>,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Arguments {
    /// The program, ready to start under the layer with these flags.
    pub fn launch(&self, settings: &Settings) -> anyhow::Result<Launch> {
        let mut launch = Launch::new(&self.command)?;
        launch.add_layer()?;
        launch.command.envs(self.flags.variables(settings));
        if let Some(chip) = self.virtual_gpu {
            launch.add_virtual_gpu(chip)?;
        }
        Ok(launch)
    }

    pub fn run(self) -> anyhow::Result<ExitCode> {
        let settings = self.flags.settings()?;
        let (status, events) = self.launch(&settings)?.run()?;
        if let Err(error) = conclude(&events, &settings) {
            log::error!("{error:#}");
        }
        Ok(launch::exit_code(status))
    }
}

fn conclude(events: &[Event], settings: &Settings) -> anyhow::Result<()> {
    let (mut outputs, mut created, mut hidden) = (Vec::new(), FxHashSet::default(), 0);
    let mut substitutions = FxHashMap::default();
    for event in events {
        match event {
            Event::Loaded { out, .. } if !outputs.contains(&out) => outputs.push(out),
            Event::Loaded { .. } => {}
            Event::Created { id } => drop(created.insert(*id)),
            Event::Hidden => hidden += 1,
            Event::Substitution { id, reason } => drop(substitutions.insert(*id, reason)),
        }
    }
    if outputs.is_empty() && !settings.programs.is_empty() {
        let names = settings.programs.join(" or ");
        log::warn!("the layer loaded in no program named {names}");
    } else if outputs.is_empty() {
        log::warn!(
            "the layer never loaded: did the program use Vulkan? `raddle doctor` may say why"
        );
    } else if created.is_empty() || settings.dump < Level::Stats {
        let captured = if settings.dump == Level::None {
            "seen"
        } else {
            "captured"
        };
        log::info!("{} {captured}", counted(created.len() as u64, "pipeline"));
    } else {
        start_workers(settings)?;
        for out in outputs {
            conclude_output(&Output::new(out), &created, settings)?;
        }
    }
    if hidden > 0 {
        log::warn!("{} had no SPIR-V to capture", counted(hidden, "pipeline"));
    }
    if settings.substitute {
        report_substitutions(&substitutions);
    }
    Ok(())
}

/// Makes the dumps that the program left no time for, and sums up the run's.
fn conclude_output(
    output: &Output,
    ids: &FxHashSet<Id>,
    settings: &Settings,
) -> anyhow::Result<()> {
    let captures = Vec::from_iter(output.captures().into_iter().map(OsString::from));
    if captures.is_empty() {
        return Ok(());
    }
    let mut source = Source::open(Files::Archives(captures), None)?;
    let mut keys = std::mem::take(&mut source.keys);
    keys.retain(|key| ids.contains(&key.id) && settings.filter.takes(|| key.id));
    let owed = keys.iter().copied().filter(|&key| {
        let destination = Destination::choose(settings, &source.application(key));
        let record = Dump::empty(key.id, "", destination).record;
        // The pipeline may be in the capture from a run on another device.
        let is_this_runs = settings.target.is_none() && output.record(key.id).is_ok();
        !is_this_runs && !output.has(&record, settings.dump)
    });
    source.keys = owed.collect();
    if !source.keys.is_empty() {
        let settings = Settings {
            out: Some(output.root().to_owned()),
            compare: false,
            ..settings.clone()
        };
        let batch = Batch::new(&settings, Options::default(), Detail::Status)?.within_quota();
        batch.run(vec![source], |_, _, _| Ok(()), |_| None::<()>)?;
    }

    let records = Vec::from_iter(keys.iter().flat_map(|key| output.record(key.id)));
    let mut summary = Summary::default();
    records.iter().for_each(|record| summary.add(record));
    log::info!("dumps are in {}\n{summary}", output.root().display());
    if settings.compare {
        let pairs = records.iter().map(|record| (record, record));
        let comparison = Comparison::new(pairs, [Side::Driver, Side::Raddle], 5);
        log::info!("{}", comparison.display(["RADV", "raddle"]));
    }
    Ok(())
}

fn report_substitutions(substitutions: &FxHashMap<Id, &Option<String>>) {
    let (mut reasons, mut substituted) = (Reasons::default(), 0);
    for (id, reason) in substitutions {
        match reason {
            Some(reason) => reasons.add("fell back", reason, *id, ""),
            None => substituted += 1,
        }
    }
    let tried = counted(substitutions.len() as u64, "pipeline");
    log::info!("substituted {} of {tried}\n{reasons}", number(substituted));
}
