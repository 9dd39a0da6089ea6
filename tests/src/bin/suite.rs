//! Runs test lists on the virtual GPU or on lavapipe.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use raddle_tests::rig::{Driver, Series};
use raddle_tests::suite::{List, Outcome, Setup, Test, Totals};

#[derive(Parser)]
#[command(about = "Runs test lists on the virtual GPU, and prints what does not pass")]
struct Arguments {
    /// Lists (own, compute, graphics, piglit-compute, piglit-graphics, piglit-all), files, and parts of
    /// names that select from the lists
    #[arg(required = true)]
    tests: Vec<String>,
    /// As Mesa's DRM shim names it
    #[arg(long, default_value = "navi31")]
    chip: String,
    #[arg(long, default_value = "25.0")]
    mesa: Series,
    /// Run on lavapipe instead
    #[arg(long, conflicts_with_all = ["chip", "mesa", "substitute"])]
    lavapipe: bool,
    /// Run raddle's code instead of ACO's, and check that it ran
    #[arg(long, short)]
    substitute: bool,
    /// Take only every Nth test
    #[arg(long, value_name = "N", default_value = "1")]
    every: std::num::NonZeroUsize,
    /// Start from the Nth test, counting from 0
    #[arg(long, value_name = "N", default_value = "0")]
    from: usize,
    /// Take N at random of those that run a shader and are in no shorter list. Print only those
    /// that pass with ACO's code and not with raddle's
    #[arg(long, value_name = "N", requires_all = ["seed", "substitute"])]
    draw: Option<usize>,
    /// Decides the draw
    #[arg(long, requires = "draw")]
    seed: Option<u64>,
    /// Leave out tests with geometry or tessellation stages or transform feedback
    #[arg(long)]
    basic: bool,
    /// Have the layer dump every pipeline here
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Show all that the tests print
    #[arg(long, short)]
    verbose: bool,
}

fn select(arguments: &Arguments) -> Result<Vec<Test>> {
    let (mut lists, mut files, mut filters) = (Vec::new(), Vec::new(), Vec::new());
    for word in &arguments.tests {
        match List::from_str(word, true) {
            Ok(list) => lists.push(list),
            Err(_) if Path::new(word).is_file() => files.push(Test::file(word)),
            Err(_) => filters.push(word),
        }
    }
    if lists.is_empty() && !filters.is_empty() {
        lists.extend(
            List::value_variants()
                .iter()
                .filter(|&&list| list != List::PiglitAll),
        );
    }
    let mut tests = Vec::new();
    for list in lists {
        tests.extend(list.tests()?);
    }
    tests.retain(|test| filters.is_empty() || filters.iter().any(|part| test.name.contains(*part)));
    tests.retain(|test| !(arguments.basic && test.has_more_stages()));
    if let Some((count, seed)) = arguments.draw.zip(arguments.seed) {
        tests = draw(tests, count, seed)?;
    }
    files.extend(
        tests
            .into_iter()
            .skip(arguments.from)
            .step_by(arguments.every.get()),
    );
    Ok(files)
}

fn draw(mut tests: Vec<Test>, count: usize, seed: u64) -> Result<Vec<Test>> {
    let usual = [List::PiglitCompute.tests()?, List::PiglitGraphics.tests()?];
    let usual: HashSet<_> = usual.iter().flatten().map(|test| &test.name).collect();
    fastrand::Rng::with_seed(seed).shuffle(&mut tests);
    let further = tests.into_iter().filter(|test| !usual.contains(&test.name));
    Ok(further.filter(Test::runs_a_shader).take(count).collect())
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    let tests = select(&arguments)?;
    anyhow::ensure!(!tests.is_empty(), "no test matches");
    let setup = Setup {
        driver: match arguments.lavapipe {
            true => Driver::Lavapipe,
            false => Driver::VirtualGpu(arguments.mesa, &arguments.chip),
        },
        substitute: arguments.substitute,
        dump: arguments.out.as_deref(),
        verbose: arguments.verbose,
        variables: &[],
    };
    let (mut totals, mut status) = (Totals::default(), ExitCode::SUCCESS);
    let mut regressions = 0;
    setup.run(&tests, |test, outcome| {
        totals.count(&outcome);
        let name = &test.name;
        if arguments.draw.is_some() {
            if let Outcome::Fail(reason) | Outcome::FellBack(reason) = outcome
                && setup.passes_with_driver(test)
            {
                println!("ONLY WITH ACO {name}: {reason}");
                regressions += 1;
                status = ExitCode::FAILURE;
            }
            return;
        }
        let known = setup.known_failure(test, &outcome);
        match (outcome, known) {
            (Outcome::Pass | Outcome::NoShader, _) => {}
            (Outcome::FellBack(reason), _) => println!("FALLBACK {name}: {reason}"),
            (_, Some(reason)) => println!("KNOWN {name}: {reason}"),
            (Outcome::Skip(reason), _) => println!("SKIP {name}: {reason}"),
            (Outcome::Fail(reason), _) if setup.substitute && !setup.passes_with_driver(test) => {
                println!("FAIL WITH ACO TOO {name}: {reason}");
                status = ExitCode::FAILURE;
            }
            (Outcome::Fail(reason), _) => {
                println!("FAIL {name}: {reason}");
                status = ExitCode::FAILURE;
            }
        }
    })?;
    println!("{}: {totals}", setup.driver);
    if arguments.draw.is_some() {
        println!("{regressions} pass only with ACO's code");
    }
    Ok(status)
}
