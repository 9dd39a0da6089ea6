//! Runs lists of tests on a driver, many to a process, with ACO's code or with ours.

mod catalogue;
mod transcript;
mod window;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;

use self::catalogue::Runner;
pub use self::catalogue::{List, Test, piglit_dir};
pub use self::transcript::Outcome;
use self::transcript::{NOTHING_RAN, Transcript};

use crate::rig::{self, Driver};

/// A runner that is silent for this long has hung.
const PATIENCE: Duration = Duration::from_secs(300);

/// More paths than this may not fit on a command line.
const LARGEST_BATCH: usize = 2000;

/// How to run tests.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub driver: Driver<'a>,
    /// Run our code in place of the driver's, and check that it ran.
    pub substitute: bool,
    /// Where the layer dumps pipelines.
    pub dump: Option<&'a Path>,
    /// Pass on all that the runners print.
    pub verbose: bool,
    /// Added to the runners' environment.
    pub variables: &'a [(&'a str, &'a str)],
}

impl<'a> Setup<'a> {
    pub fn new(driver: Driver<'a>, substitute: bool) -> Setup<'a> {
        Setup {
            driver,
            substitute,
            dump: None,
            verbose: false,
            variables: &[],
        }
    }

    /// Runs the tests, in an order of its own, and reports each outcome as it is known.
    pub fn run(&self, tests: &[Test], mut report: impl FnMut(&Test, Outcome)) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let mut run = |batch: &[&Test], window| {
            let mut command = self.command(batch, window);
            command.envs(self.variables.iter().copied());
            self.load_layer(&mut command, scratch.path())?;
            // Piglit's runner carries state from test to test, so a failure counts only in a
            // fresh process, with the whole window.
            let final_word =
                batch[0].runner != Runner::Piglit || batch.len() == 1 && window.is_none();
            self.run_batch(command, batch, final_word, &mut report)
        };
        let mut tests = Vec::from_iter(tests.iter().map(|test| (test.needs(), test)));
        tests.sort_by(|(a, _), (b, _)| a.cmp(b));
        let groups = tests.chunk_by(|(a, _), (b, _)| a.share_a_process(b));
        for group in groups.flat_map(|group| group.chunks(LARGEST_BATCH)) {
            let (window, group) = (
                group[0].0.window,
                Vec::from_iter(group.iter().map(|entry| entry.1)),
            );
            // A fault ends a process, and the next one takes up after the test that caused it.
            let mut batch = &group[..];
            while !batch.is_empty() {
                batch = &batch[run(batch, window)?..];
                if let [suspect, rest @ ..] = batch
                    && suspect.runner == Runner::Piglit
                {
                    run(&[suspect], None)?;
                    batch = rest;
                }
            }
        }
        Ok(())
    }

    /// Whether a test passes with the driver's own code.
    pub fn passes_with_driver(&self, test: &Test) -> bool {
        let mut passes = false;
        let run = Setup::new(self.driver, false).run(std::slice::from_ref(test), |_, outcome| {
            passes = outcome == Outcome::Pass
        });
        run.is_ok() && passes
    }

    /// Panics unless each test passes, needs what an old chip lacks, or is listed in
    /// `tests/known-failures.txt`.
    #[track_caller]
    pub fn assert_passes(&self, tests: &[Test]) -> Totals {
        let (mut totals, mut failures) = (Totals::default(), String::new());
        let result = self.run(tests, |test, outcome| {
            totals.count(&outcome);
            if let Outcome::Skip(reason) = &outcome
                && self.driver.lacks_features()
            {
                println!("SKIPPED {} on {}: {reason}", test.name, self.driver);
            } else if let Outcome::Fail(reason) | Outcome::Skip(reason) = &outcome
                && self.known_failure(test, &outcome).is_none()
            {
                failures += &format!("{}: {reason}\n", test.name);
            }
        });
        result.expect("the tests start");
        assert!(
            failures.is_empty(),
            "on {}: {totals}\n{failures}",
            self.driver
        );
        totals
    }

    fn command(&self, batch: &[&Test], window: Option<window::Size>) -> Command {
        let paths = batch.iter().map(|test| &test.path);
        let mut command;
        match &batch[0].runner {
            Runner::Amber { target_env } => {
                command = self.driver.command(rig::built("amber"));
                command.args(["--target-env", target_env]).args(paths);
            }
            Runner::Piglit => {
                command = self
                    .driver
                    .zink(catalogue::piglit_dir().join("bin/shader_runner"));
                command
                    .args(paths)
                    .args(["-auto", "-fbo", "-report-subtests"]);
                command.envs(window.map(|[x, y]| ("PIGLIT_DEFAULT_SIZE", format!("{x}x{y}"))));
            }
        }
        command
    }

    /// Judges a program that succeeded by what it printed: under substitution, did our code run?
    pub fn judge(&self, log: &str) -> Outcome {
        let mut transcript = Transcript::default();
        log.lines()
            .for_each(|line| drop(transcript.read(line, self.substitute)));
        transcript.judge("pass", self.substitute)
    }

    /// Puts a command under the layer, if this setup needs it.
    pub fn load_layer(&self, command: &mut Command, scratch: &Path) -> Result<()> {
        if !self.substitute && self.dump.is_none() {
            return Ok(());
        }

        rig::load_layer(command, scratch)?;
        match self.dump {
            Some(directory) => command.env("RADDLE_OUT", directory),
            None => command.env("RADDLE_DUMP", "none"),
        };
        if self.substitute {
            command
                .env("RADDLE_SUBSTITUTE", "1")
                .env("RADDLE_LOG", "warn,raddle::substitute=debug")
                .env("RADDLE_VIRTUAL_GPU_TRACE", "1");
        }
        Ok(())
    }

    /// Runs one process, and returns how many tests it settled. Unless it has the final word, it
    /// stops before the first that does not pass.
    fn run_batch(
        &self,
        mut command: Command,
        batch: &[&Test],
        final_word: bool,
        report: &mut impl FnMut(&Test, Outcome),
    ) -> Result<usize> {
        let (reader, writer) = std::io::pipe()?;
        command
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer);
        let mut child = command.spawn()?;
        // The command holds the pipe open.
        drop(command);
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            let mut lines = BufReader::new(reader).split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
        });

        let (mut transcript, mut settled) = (Transcript::default(), 0);
        let must_kill = loop {
            let line = match lines.recv_timeout(PATIENCE) {
                Ok(line) => line,
                Err(end) => break end == RecvTimeoutError::Timeout,
            };
            if self.verbose {
                eprintln!("{line}");
            }
            if let Some(outcome) = transcript.read(&line, self.substitute)
                && let Some(test) = batch.get(settled)
            {
                if !final_word && matches!(outcome, Outcome::Fail(_) | Outcome::Skip(_)) {
                    break true;
                }
                report(
                    test,
                    match outcome {
                        Outcome::FellBack(reason)
                            if reason == NOTHING_RAN && !test.runs_a_shader() =>
                        {
                            Outcome::NoShader
                        }
                        outcome => outcome,
                    },
                );
                settled += 1;
            }
        };
        if must_kill {
            child.kill()?;
        }
        let status = child.wait()?;
        if let Some(test) = batch.get(settled).filter(|_| final_word) {
            report(
                test,
                Outcome::Fail(format!("{} ({status})", transcript.summary())),
            );
            settled += 1;
        }
        Ok(settled)
    }
}

impl Setup<'_> {
    /// Why a test is expected to end so, if it is. A line is `NAME: REASON` or
    /// `NAME (CONDITION): REASON`, and a reason that blames ACO does not excuse our code.
    pub fn known_failure(&self, test: &Test, outcome: &Outcome) -> Option<String> {
        let list = std::fs::read_to_string(rig::root().join("tests/known-failures.txt")).ok()?;
        let holds = |condition: &str| match (condition, self.driver) {
            ("skipped", _) => matches!(outcome, Outcome::Skip(_)),
            (chips, Driver::VirtualGpu(_, chip)) => chips.split(", ").any(|it| it == chip),
            _ => false,
        };
        list.lines().find_map(|line| {
            let (condition, reason) = line.strip_prefix(&test.name)?.split_once(": ")?;
            let applies =
                condition.is_empty() || holds(condition.strip_prefix(" (")?.strip_suffix(')')?);
            (applies && !(self.substitute && reason.contains("ACO"))).then(|| reason.into())
        })
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub passed: usize,
    pub fell_back: usize,
    pub no_shader: usize,
    pub skipped: usize,
    pub failed: usize,
}

impl Totals {
    pub fn count(&mut self, outcome: &Outcome) {
        *match outcome {
            Outcome::Pass => &mut self.passed,
            Outcome::FellBack(_) => &mut self.fell_back,
            Outcome::NoShader => &mut self.no_shader,
            Outcome::Skip(_) => &mut self.skipped,
            Outcome::Fail(_) => &mut self.failed,
        } += 1;
    }

    pub fn all(&self) -> usize {
        self.passed + self.fell_back + self.no_shader + self.skipped + self.failed
    }
}

impl std::fmt::Display for Totals {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Totals {
            passed,
            fell_back,
            no_shader,
            skipped,
            failed,
        } = self;
        let all = self.all();
        write!(
            f,
            "{passed} of {all} pass, {failed} fail, {fell_back} fall back, {no_shader} run no shader, {skipped} skipped"
        )
    }
}
