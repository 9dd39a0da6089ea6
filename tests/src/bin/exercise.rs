//! Executes captured pipelines with the driver's code and with ours, and compares the outputs.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use raddle_tests::executed::Executed;
use raddle_tests::exercise::{self, Bench, Compiler, Subject, Verdict};
use raddle_tests::rig::{Driver, Series};

#[derive(Parser)]
#[command(
    about = "Runs the pipelines of .foz archives on generated inputs, with ACO's code and ours"
)]
struct Arguments {
    #[arg(required_unless_present = "serve")]
    archives: Vec<PathBuf>,
    /// As Mesa's DRM shim names it
    #[arg(long, default_value = "navi31")]
    chip: String,
    #[arg(long, default_value = "25.0")]
    mesa: Series,
    /// Take only the pipelines whose id starts with this
    #[arg(long, default_value = "")]
    only: String,
    /// Take only every Nth pipeline, from the largest of each archive
    #[arg(long, value_name = "N", default_value = "1")]
    every: std::num::NonZeroUsize,
    /// Try so many more inputs on a pipeline of which too few blocks are reached
    #[arg(long, value_name = "N", default_value = "100")]
    search: usize,
    /// Dump both compilers' code here
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Compare RADV's LLVM back end with ACO instead, as a control
    #[arg(long, conflicts_with = "mesa")]
    llvm: bool,
    /// Run in this process the trials that the standard input asks for
    #[arg(long, hide = true)]
    serve: bool,
    #[arg(long, hide = true)]
    nudge: bool,
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    if arguments.serve {
        return exercise::serve(arguments.nudge).map(|()| ExitCode::SUCCESS);
    }
    let driver = Driver::VirtualGpu(arguments.mesa, &arguments.chip);
    let rival = match arguments.llvm {
        true => Compiler::Llvm,
        false => Compiler::Raddle {
            dump: arguments.out.is_some(),
        },
    };
    let scratch = tempfile::tempdir()?;
    let directory = std::path::absolute(arguments.out.as_deref().unwrap_or(scratch.path()))?;
    let (mut bench, mut executed) = (Bench::new(driver, rival, &directory), Executed::default());
    let (mut agreed, mut weak, mut skipped, mut wrong) = (0, 0, 0, 0);
    for archive in &arguments.archives {
        let chosen = Subject::all(archive, &arguments.only)?;
        for subject in chosen.iter().step_by(arguments.every.get()) {
            let (count, word, detail) = match bench.compare(subject, arguments.search) {
                Ok(Verdict::Compared(result)) if !result.agrees() => {
                    (&mut wrong, "WRONG", result.to_string())
                }
                Ok(Verdict::Compared(result)) if result.is_telling() => {
                    executed.add(subject.to_string(), result.executed);
                    (&mut agreed, "agree", result.to_string())
                }
                Ok(Verdict::Compared(result)) => (&mut weak, "weak ", result.to_string()),
                Ok(Verdict::Skipped(reason)) => (&mut skipped, "skip ", reason),
                Err(error) => (&mut wrong, "ERROR", format!("{error:#}")),
            };
            *count += 1;
            println!("{word} {subject}: {detail}");
        }
    }
    println!(
        "{agreed} agree, {weak} agree but reach or vary too little, {skipped} skipped, {wrong} wrong"
    );
    if agreed > 0 {
        println!("{executed}");
    }
    Ok(ExitCode::from(u8::from(wrong > 0)))
}
