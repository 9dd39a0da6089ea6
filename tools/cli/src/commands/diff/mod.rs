//! `raddle diff`

mod csv;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::str::FromStr;

use anyhow::ensure;
use raddle_capture::Id;
use raddle_pipeline::record::Record;
use serde::Serialize;

use crate::comparison::{Comparison, METRICS, Metric, Side};
use crate::records;
use crate::summary::Reasons;
use crate::terminal::{self, counted, number};

/// Compare two runs: totals, helped and hurt, and the worst regressions
///
/// Each side is an output directory, a file that --json printed, or a directory of either, such as
/// the shards of a run. Pipelines are matched by content. The exit status is 1 if a pipeline lost
/// its code or a limit is passed.
#[derive(clap::Args)]
pub struct Arguments {
    old: PathBuf,
    new: PathBuf,
    /// Compare the driver's code in both runs, as for two Mesa builds
    #[arg(long)]
    driver: bool,
    /// Compare the driver's code in OLD with raddle's in NEW
    #[arg(long, conflicts_with = "driver")]
    driver_old: bool,
    /// Fail if a total gets worse by more than this, like cycles=0.5. May be repeated
    #[arg(long, value_name = "METRIC=PERCENT", default_value = "instructions=0")]
    limit: Vec<Limit>,
    /// How many of the worst shaders to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    worst: usize,
    /// Print the comparison as JSON
    #[arg(long)]
    json: bool,
    /// Print a row for each shader of each side, with the column names of Fossilize's statistics
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

#[derive(Clone)]
struct Limit {
    metric: &'static Metric,
    percent: f64,
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, percent) = text.split_once('=').unwrap_or((text, "0"));
        let name = name.trim().to_lowercase().replace('-', "_");
        let metric = METRICS
            .iter()
            .find(|metric| metric.name == name)
            .ok_or_else(|| {
                let names = METRICS.each_ref().map(|metric| metric.name);
                format!("the metrics are {}", names.join(", "))
            })?;
        let percent = percent.trim().trim_end_matches('%').trim().parse().ok();
        let percent = percent.filter(|percent: &f64| percent.is_finite());
        let percent = percent.ok_or("expected a percentage like 0.5, with a point for decimals")?;
        Ok(Self { metric, percent })
    }
}

#[derive(Serialize)]
struct Diff {
    format: u32,
    matched: u64,
    only_old: Vec<Id>,
    only_new: Vec<Id>,
    /// Pipelines that have code only on the new side.
    gained: u64,
    /// Pipelines that have code only on the old side.
    lost: Reasons,
    passed_limits: Vec<String>,
    comparison: Comparison,
}

/// Each pipeline once.
fn distinct(records: &[Record]) -> Vec<&Record> {
    let by_content = BTreeMap::from_iter(records.iter().map(|one| (one.content, one)));
    by_content.into_values().collect()
}

/// Takes the records that have the same `key` out of both sides.
fn take_pairs<'a, Key: Ord>(
    old: &mut Vec<&'a Record>,
    new: &mut Vec<&'a Record>,
    key: impl Fn(&Record) -> Key,
) -> Vec<(&'a Record, &'a Record)> {
    let mut unpaired = BTreeMap::from_iter(old.drain(..).map(|one| (key(one), one)));
    let mut pairs = Vec::new();
    new.retain(|&one| {
        let partner = unpaired.remove(&key(one));
        pairs.extend(partner.map(|partner| (partner, one)));
        partner.is_none()
    });
    old.extend(unpaired.into_values());
    pairs
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (old, new) = (records::read(&self.old)?, records::read(&self.new)?);
        let side = |driver| if driver { Side::Driver } else { Side::Raddle };
        let sides = [side(self.driver || self.driver_old), side(self.driver)];
        let runs = [(&self.old, &old, sides[0]), (&self.new, &new, sides[1])];
        for (path, records, side) in runs {
            let compared = side == Side::Raddle || records.iter().any(|one| one.driver.is_some());
            ensure!(
                compared,
                "{path:?} has no driver's side; `raddle compare` records one"
            );
        }
        let diff = self.diff(distinct(&old), distinct(&new), sides);
        ensure!(diff.matched > 0, "the two runs have no pipeline in common");
        if self.json {
            terminal::print_json(&diff)?;
        } else if self.csv {
            terminal::print(csv::HEADER)?;
            for (path, records, side) in runs {
                terminal::print(csv::rows(&path.to_string_lossy(), records, side))?;
            }
        } else {
            terminal::print(self.text(&diff)?)?;
        }
        Ok(terminal::exit_code(
            diff.lost.is_empty() && diff.passed_limits.is_empty(),
        ))
    }

    fn diff<'a>(
        &self,
        mut old: Vec<&'a Record>,
        mut new: Vec<&'a Record>,
        sides: [Side; 2],
    ) -> Diff {
        let mut pairs = take_pairs(&mut old, &mut new, |one| one.content);
        // A later raddle may understand more of an archive's pipeline, and so hash it otherwise.
        pairs.extend(take_pairs(&mut old, &mut new, |one| {
            (
                one.id,
                Vec::from_iter(one.stages.iter().map(|stage| stage.module)),
            )
        }));
        if let Some((old, new)) = pairs.iter().find(|(old, new)| old.target != new.target) {
            log::warn!(
                "the runs are for different chips: {} and {}",
                old.target,
                new.target
            );
        }
        let (mut gained, mut lost) = (0, Reasons::default());
        for (old, new) in &pairs {
            match (sides[0].shaders(old), sides[1].shaders(new)) {
                ([], [_, ..]) => gained += 1,
                ([_, ..], []) => {
                    let reason = if self.driver {
                        &new.driver_error
                    } else {
                        &new.reason
                    };
                    lost.add(
                        "lost",
                        reason.as_deref().unwrap_or("no code"),
                        new.id,
                        &new.program,
                    );
                }
                _ => {}
            }
        }
        let comparison = Comparison::new(pairs.iter().copied(), sides, self.worst);
        let passed = self.limit.iter().filter_map(|Limit { metric, percent }| {
            let change = comparison.totals.metric(metric.name).percent();
            let worse = if metric.more_is_better {
                -change
            } else {
                change
            };
            let name = metric.name;
            (worse > *percent)
                .then(|| format!("{name} {change:+.3}% is past the limit of {percent}%"))
        });
        Diff {
            format: Record::FORMAT,
            matched: pairs.len() as u64,
            only_old: old.iter().map(|one| one.id).collect(),
            only_new: new.iter().map(|one| one.id).collect(),
            gained,
            lost,
            passed_limits: passed.collect(),
            comparison,
        }
    }

    fn text(&self, diff: &Diff) -> anyhow::Result<String> {
        let mut text = format!("{} in both runs", counted(diff.matched, "pipeline"));
        let others = [
            (diff.only_old.len() as u64, "only in the old"),
            (diff.only_new.len() as u64, "only in the new"),
            (diff.gained, "with code only in the new"),
        ];
        for (count, what) in others.into_iter().filter(|(count, _)| *count > 0) {
            write!(text, ", {} {what}", number(count))?;
        }
        let names = if self.driver_old {
            ["RADV", "raddle"]
        } else {
            ["old", "new"]
        };
        write!(text, "\n{}{}", diff.comparison.display(names), diff.lost)?;
        for limit in &diff.passed_limits {
            writeln!(text, "\nRegression: {limit}")?;
        }
        Ok(text)
    }
}
