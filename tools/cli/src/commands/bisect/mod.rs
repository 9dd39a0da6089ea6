//! `raddle bisect`

mod search;

use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;

use anyhow::{bail, ensure};
use raddle_capture::Id;
use raddle_pipeline::journal::Event;
use raddle_pipeline::settings::Settings;

use super::run;
use crate::terminal::counted;

/// Find the pipeline whose substitution breaks a program
///
/// Runs the program many times, with fewer and fewer pipelines substituted. An exit status other
/// than 0 is bad. Prints the id of each pipeline that it takes to break the program.
#[derive(clap::Args)]
pub struct Arguments {
    /// Ask after each run whether it was good or bad
    #[arg(long)]
    ask: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: run::Arguments,
}

struct Search<'a> {
    arguments: &'a Arguments,
    settings: Settings,
    /// Every pipeline that a run has created, and those that a run has substituted.
    seen: BTreeSet<Id>,
    substituted: BTreeSet<Id>,
    runs: u32,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let mut search = Search {
            arguments: &self,
            settings: self.run.flags.settings()?,
            seen: BTreeSet::new(),
            substituted: BTreeSet::new(),
            runs: 0,
        };
        let culprits = search.culprits()?;
        let mut out = std::io::stdout().lock();
        if self.json {
            let report = serde_json::json!({ "pipelines": culprits, "runs": search.runs });
            writeln!(out, "{report:#}")?;
        } else {
            culprits.iter().try_for_each(|id| writeln!(out, "{id}"))?;
        }
        if culprits.is_empty() {
            log::info!("the program is good with substitution: there is nothing to find");
            return Ok(ExitCode::SUCCESS);
        }
        let ids = Vec::from_iter(culprits.iter().map(Id::to_string)).join(",");
        log::info!(
            "substituting {ids} breaks the program\n\
             to dump it: raddle run --substitute --only {ids} -- PROGRAM\n\
             to play on: raddle run --substitute --skip {ids} -- PROGRAM"
        );
        Ok(ExitCode::FAILURE)
    }
}

impl Search<'_> {
    fn culprits(&mut self) -> anyhow::Result<Vec<Id>> {
        if self.is_bad("no pipeline", &[("RADDLE_SUBSTITUTE", "0")])? {
            bail!("the program is bad without substitution too");
        }
        if !self.is_bad("all pipelines", &[])? {
            return Ok(Vec::new());
        }
        let suspects = Vec::from_iter(self.substituted.iter().copied());
        ensure!(!suspects.is_empty(), "the bad run substituted no pipeline");
        search::culprits(&suspects, |chosen| {
            let only = self.ranges(chosen);
            self.is_bad(
                &counted(chosen.len() as u64, "pipeline"),
                &[("RADDLE_ONLY", &only)],
            )
        })
    }

    /// A list of thousands of ids would not fit in a variable.
    fn ranges(&self, chosen: &[Id]) -> String {
        let seen = Vec::from_iter(&self.seen);
        let runs = seen.split(|id| chosen.binary_search(id).is_err());
        let ranges = runs.filter_map(|run| Some(format!("{}-{}", run.first()?, run.last()?)));
        Vec::from_iter(ranges).join(",")
    }

    fn is_bad(&mut self, what: &str, variables: &[(&str, &str)]) -> anyhow::Result<bool> {
        self.runs += 1;
        log::info!("run {}, with {what} substituted", self.runs);
        let mut launch = self.arguments.run.launch(&self.settings)?;
        // Our own output is the answer.
        launch.command.stdout(std::io::stderr());
        launch
            .command
            .envs([("RADDLE_SUBSTITUTE", "1"), ("RADDLE_DUMP", "none")]);
        launch.command.envs(variables.iter().copied());
        let (status, events) = launch.run()?;
        ensure!(
            !events.is_empty(),
            "the layer never loaded; `raddle doctor` may say why"
        );
        for event in events {
            if let Event::Substitution { id, reason } = event {
                self.seen.insert(id);
                self.substituted.extend(reason.is_none().then_some(id));
            } else if let Event::Created { id } = event {
                self.seen.insert(id);
            }
        }
        if self.arguments.ask {
            return ask();
        }
        ensure!(status.signal() != Some(libc::SIGINT), "interrupted");
        Ok(!status.success())
    }
}

fn ask() -> anyhow::Result<bool> {
    loop {
        eprint!("raddle: was that run good or bad? ");
        let mut answer = String::new();
        ensure!(
            std::io::stdin().read_line(&mut answer)? > 0,
            "there was no answer"
        );
        match answer.trim().to_lowercase().as_str() {
            "g" | "good" => return Ok(false),
            "b" | "bad" => return Ok(true),
            _ => {}
        }
    }
}
