//! Executes captured pipelines with the driver's code and with ours, and compares the outputs.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use raddle_tests::exercise::{Compiler, Subject, Verdict};
use raddle_tests::rig::{CHIPS, Driver, Series};

#[derive(Parser)]
#[command(
    about = "Runs the pipelines of .foz archives on generated inputs, with ACO's code and ours"
)]
struct Arguments {
    #[arg(required = true)]
    archives: Vec<PathBuf>,
    #[arg(long, default_value = "navi31", value_parser = CHIPS)]
    chip: String,
    #[arg(long, default_value = "25.0")]
    mesa: Series,
    /// Take only the pipelines whose id starts with this
    #[arg(long, default_value = "")]
    only: String,
    /// Take only every Nth pipeline, from the largest of each archive
    #[arg(long, value_name = "N", default_value = "1")]
    every: std::num::NonZeroUsize,
    /// Keep the outputs here, and dump both compilers' code
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Compare RADV's LLVM back end with ACO instead, as a control
    #[arg(long, conflicts_with = "mesa")]
    llvm: bool,
    /// Run the trials in this process, and write their outputs here
    #[arg(long, hide = true)]
    record: Option<PathBuf>,
    #[arg(long, hide = true)]
    nudge: bool,
    #[arg(long, hide = true)]
    flat: bool,
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    let driver = Driver::VirtualGpu(arguments.mesa, &arguments.chip);
    let rival = if arguments.llvm {
        Compiler::Llvm
    } else {
        Compiler::Raddle {
            dump: arguments.out.is_some(),
        }
    };
    let (mut agreed, mut weak, mut skipped, mut wrong) = (0, 0, 0, 0);
    for archive in &arguments.archives {
        let chosen = Subject::all(archive, &arguments.only)?;
        for subject in chosen.iter().step_by(arguments.every.get()) {
            if let Some(directory) = &arguments.record {
                let subject = Subject {
                    mipmaps: !arguments.flat,
                    ..subject.clone()
                };
                return subject
                    .record(directory, arguments.nudge)
                    .map(|()| ExitCode::SUCCESS);
            }
            let scratch = tempfile::tempdir()?;
            let directory = arguments
                .out
                .as_deref()
                .unwrap_or(scratch.path())
                .join(subject.id.to_string());
            let (count, word, detail) = match subject.compare(driver, rival, &directory) {
                Ok(Verdict::Compared(result)) if !result.agrees() => {
                    (&mut wrong, "WRONG", result.to_string())
                }
                Ok(Verdict::Compared(result)) if result.is_telling() => {
                    (&mut agreed, "agree", result.to_string())
                }
                Ok(Verdict::Compared(result)) => (&mut weak, "weak ", result.to_string()),
                Ok(Verdict::Skipped(reason)) => (&mut skipped, "skip ", reason),
                Err(error) => (&mut wrong, "ERROR", format!("{error:#}")),
            };
            *count += 1;
            println!(
                "{word} {} {}: {detail}",
                archive.file_stem().unwrap_or_default().display(),
                subject.id
            );
        }
    }
    println!(
        "{agreed} agree, {weak} agree but reach or vary too little, {skipped} skipped, {wrong} wrong"
    );
    Ok(ExitCode::from(u8::from(wrong > 0)))
}
