//! The `raddle` command.

mod commands;
mod comparison;
mod files;
mod flags;
mod gpu;
mod input;
mod launch;
mod libraries;
mod records;
mod summary;
mod terminal;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::Parser;

/// Dump, compare and substitute AMD shader code in Vulkan programs
#[derive(Parser)]
#[command(version)]
enum Command {
    Run(commands::run::Arguments),
    Compile(commands::compile::Arguments),
    Replay(commands::replay::Arguments),
    Bisect(commands::bisect::Arguments),
    Selftest(commands::selftest::Arguments),
    Compare(commands::compare::Arguments),
    #[command(name = commands::compare::worker::COMMAND, hide = true)]
    CompareWorker(commands::compare::worker::Arguments),
    Diff(commands::diff::Arguments),
    Report(commands::report::Arguments),
    #[command(subcommand)]
    Corpus(commands::corpus::Arguments),
    Install(commands::install::Install),
    Uninstall(commands::install::Uninstall),
    Doctor(commands::doctor::Arguments),
    #[cfg(feature = "manuals")]
    #[command(hide = true)]
    Manuals(commands::manuals::Arguments),
}

/// The exit status for bad usage or unreadable input.
const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    raddle_pipeline::start_logging(terminal::Stderr);
    let result = match Command::parse() {
        Command::Run(arguments) => arguments.run(),
        Command::Compile(arguments) => arguments.run(),
        Command::Replay(arguments) => arguments.run(),
        Command::Bisect(arguments) => arguments.run(),
        Command::Selftest(arguments) => arguments.run(),
        Command::Compare(arguments) => arguments.run(),
        Command::CompareWorker(arguments) => arguments.run(),
        Command::Diff(arguments) => arguments.run(),
        Command::Report(arguments) => arguments.run(),
        Command::Corpus(arguments) => arguments.run(),
        Command::Install(arguments) => arguments.run(),
        Command::Uninstall(arguments) => arguments.run(),
        Command::Doctor(arguments) => arguments.run(),
        #[cfg(feature = "manuals")]
        Command::Manuals(arguments) => arguments.run(),
    };
    result.unwrap_or_else(|error| {
        let cause = error.downcast_ref::<std::io::Error>();
        if cause.is_none_or(|cause| cause.kind() != ErrorKind::BrokenPipe) {
            log::error!("{error:#}");
        }
        ExitCode::from(BAD_INPUT)
    })
}
