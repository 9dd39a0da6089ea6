//! `raddle compare`

pub mod worker;

use std::process::ExitCode;

use raddle_isa::Chip;
use raddle_pipeline::record::Record;
use raddle_pipeline::{Destination, Detail, Dump};
use raddle_radv::model::Series;
use serde::Serialize;

use super::compile::{Batch, Switches};
use crate::comparison::{Comparison, Side};
use crate::flags::{CompileFlags, start_workers};
use crate::input::{self, Inputs};
use crate::summary::Summary;
use crate::terminal;
use worker::Pool;

/// Compare raddle's code and compile time with RADV's
///
/// With no such AMD GPU present, RADV runs over Mesa's DRM shim. Writes dumps only with --out.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    flags: CompileFlags,
    /// Print the comparison and each pipeline's record as JSON
    #[arg(long)]
    json: bool,
    /// How many of the worst shaders to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    worst: usize,
    #[command(flatten)]
    switches: Switches,
}

#[derive(Serialize)]
struct Json {
    format: u32,
    summary: Summary,
    comparison: Comparison,
    pipelines: Vec<Record>,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let mut settings = self.flags.settings()?;
        start_workers(&settings)?;
        let opened = self.inputs.open(&settings.filter)?;
        let mut applications = (opened.sources.iter())
            .filter_map(|source| Some(source.application(*source.keys.first()?)));
        let recorded = Destination::choose(&settings, &applications.next().unwrap_or_default());
        let pool = Pool::start(settings.target, recorded.chip)?;
        let greeting = &pool.greeting;
        settings.compare = true;
        settings.target = Chip::from_name(&greeting.chip);
        settings.abi = settings.abi.or(Series::from_name(&greeting.mesa));

        let batch = Batch::new(&settings, self.switches.options(), Detail::Record)?;
        let chip = settings.target.unwrap_or(recorded.chip);
        let pipelines = batch.run(
            opened.sources,
            |source, key, dump| {
                dump.add_verdict(pool.judge(&source.files, key)?, chip, batch.detail);
                Ok(())
            },
            |dump: Dump| Some(dump.record),
        )?;
        let (summary, _) = batch.totals();
        let success = summary.is_success();
        let pairs = pipelines.iter().map(|record| (record, record));
        let comparison = Comparison::new(pairs, [Side::Driver, Side::Raddle], self.worst);
        if self.json {
            terminal::print_json(&Json {
                format: Record::FORMAT,
                summary,
                comparison,
                pipelines,
            })?;
        } else {
            let (driver, device) = (&greeting.driver, &greeting.device);
            let comparison = comparison.display(["RADV", "raddle"]);
            terminal::print(format_args!(
                "{driver} on {device}\n{summary}\n{comparison}"
            ))?;
        }
        Ok(input::exit_code(opened.unreadable, success))
    }
}
