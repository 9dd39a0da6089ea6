//! Compares our code with ACO's on random programs, and keeps the scripts that fail.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use raddle_tests::generator::{Failure, Trial};
use raddle_tests::rig::{Driver, Series};

#[derive(Parser)]
#[command(about = "Compares raddle's code with ACO's on random programs")]
struct Arguments {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[arg(long, default_value_t = 150)]
    count: u64,
    #[arg(long, default_value = "navi31")]
    chip: String,
    #[arg(long, default_value = "26.1")]
    mesa: Series,
    /// Also check ACO's results against lavapipe's
    #[arg(long)]
    lavapipe: bool,
    /// Shrink this many of the failures
    #[arg(long, default_value_t = 0)]
    shrink: usize,
    /// Where to write the scripts that fail
    #[arg(long, default_value = "target/generated")]
    out: PathBuf,
}

fn main() -> anyhow::Result<ExitCode> {
    let arguments = Arguments::parse();
    let trial = Trial {
        driver: Driver::VirtualGpu(arguments.mesa, &arguments.chip),
        lavapipe: arguments.lavapipe,
        shrink: arguments.shrink,
    };
    std::fs::create_dir_all(&arguments.out)?;
    let keep = |failure: &Failure| {
        let path = arguments.out.join(format!("{}.amber", failure.seed));
        match std::fs::write(&path, &failure.script) {
            Ok(()) => println!("{}: {}", path.display(), failure.reason),
            Err(error) => println!("{} ({error}): {}", failure.seed, failure.reason),
        }
    };
    let mut reported = 0;
    let tally = trial.run(arguments.seed..arguments.seed + arguments.count, |tally| {
        tally.failures[reported..].iter().for_each(keep);
        reported = tally.failures.len();
    })?;
    tally.unjudged.iter().for_each(keep);
    println!("{tally}");
    Ok(ExitCode::from(u8::from(!tally.failures.is_empty())))
}
