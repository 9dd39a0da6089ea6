//! The `raddle` command.

mod commands;
mod comparison;
mod flags;
mod gpu;
mod input;
mod launch;
mod libraries;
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
}

/// The exit status for bad usage or unreadable input.
const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    terminal::start_logging();
    let result = match Command::parse() {
        Command::Run(arguments) => arguments.run(),
        Command::Compile(arguments) => arguments.run(),
        Command::Replay(arguments) => arguments.run(),
        Command::Bisect(arguments) => arguments.run(),
        Command::Selftest(arguments) => arguments.run(),
        Command::Compare(arguments) => arguments.run(),
        Command::CompareWorker(arguments) => arguments.run(),
    };
    result.unwrap_or_else(|error| {
        let cause = error.downcast_ref::<std::io::Error>();
        if cause.is_none_or(|cause| cause.kind() != ErrorKind::BrokenPipe) {
            log::error!("{error:#}");
        }
        ExitCode::from(BAD_INPUT)
    })
}
