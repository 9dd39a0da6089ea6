//! Random compute programs, on which our code must agree with ACO's and with lavapipe.
//!
//! ACO's results become a script's expectations, so a failure is a script that stands alone.

mod operations;
mod program;
mod script;
mod shrink;

use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};

use self::program::Program;
use crate::rig::{self, Driver};
use crate::suite::{Outcome, Setup, Test};

/// Programs for one process. Those of every third batch get too few registers.
const BATCH: u64 = 50;
const SPILLING_VGPRS: &str = "24";

#[derive(Default)]
pub struct Tally {
    pub agreed: usize,
    /// Of those, the ones with a register budget, and the ones that lavapipe confirms.
    pub budgeted: usize,
    pub confirmed: usize,
    pub failures: Vec<Failure>,
}

pub struct Failure {
    pub seed: u64,
    pub reason: String,
    pub script: String,
}

#[derive(Clone, Copy)]
pub struct Trial<'a> {
    /// A virtual GPU.
    pub driver: Driver<'a>,
    /// Also run on lavapipe the programs that do not depend on the wave size.
    pub lavapipe: bool,
    /// How many failures to shrink.
    pub shrink: usize,
}

impl Trial<'_> {
    pub fn run(&self, seeds: Range<u64>, mut progress: impl FnMut(&Tally)) -> Result<Tally> {
        let mut tally = Tally::default();
        for batch in Vec::from_iter(seeds).chunk_by(|a, b| a / BATCH == b / BATCH) {
            let programs = Vec::from_iter(batch.iter().copied().map(Program::random));
            let scripts = self.scripts(&programs)?;
            let ours = self.ours(batch[0]);
            let mut verdicts = failures(ours, &scripts)?;
            let agreed = verdicts.iter().filter(|verdict| verdict.is_none()).count();
            tally.agreed += agreed;
            tally.budgeted += if ours.variables.is_empty() { 0 } else { agreed };
            for (program, verdict) in programs.iter().zip(&mut verdicts) {
                if let Some(reason) = verdict.take() {
                    let shrink = tally.failures.len() < self.shrink;
                    tally.failures.push(self.failure(program, reason, shrink)?);
                }
            }
            if self.lavapipe {
                confirm(&programs, &scripts, &mut tally)?;
            }
            progress(&tally);
        }
        Ok(tally)
    }

    fn ours(&self, seed: u64) -> Setup<'_> {
        let mut setup = Setup::new(self.driver, true);
        if seed / BATCH % 3 == 2 {
            setup.variables = &[("RADDLE_TEST_MOST_VGPRS", SPILLING_VGPRS)];
        }
        setup
    }

    fn failure(&self, program: &Program, mut reason: String, shrink: bool) -> Result<Failure> {
        let setup = self.ours(program.seed);
        let mut program = program.clone();
        if shrink {
            program = shrink::shrink(program, |batch| {
                let verdicts = failures(setup, &self.scripts(batch).ok()?).ok()?;
                let mut verdicts = verdicts.into_iter().enumerate();
                let (index, found) = verdicts.find_map(|(index, found)| Some((index, found?)))?;
                reason = found;
                Some(index)
            });
        }
        for (name, value) in setup.variables {
            reason += &format!(" (with {name}={value})");
        }
        let script = self.scripts(std::slice::from_ref(&program))?.remove(0);
        Ok(Failure {
            seed: program.seed,
            reason,
            script,
        })
    }

    /// Each program's script, which expects the results of ACO's code.
    fn scripts(&self, programs: &[Program]) -> Result<Vec<String>> {
        let mut scripts = Vec::from_iter(programs.iter().map(script::script));
        let folder = tempfile::tempdir()?;
        let paths = write(folder.path(), &scripts)?
            .into_iter()
            .map(|test| test.path);
        let mut command = self.driver.command(rig::built("amber"));
        let output = command.arg("--print-last-buffer").args(paths).output()?;
        let text = String::from_utf8_lossy(&output.stdout);
        let results = Vec::from_iter(text.lines().filter_map(|line| line.strip_prefix("words: ")));
        ensure!(
            results.len() == scripts.len(),
            "ACO's code did not run for program {}: {}{}",
            programs[results.len()].seed,
            String::from_utf8_lossy(&output.stderr),
            text.lines()
                .find(|line| !line.starts_with("words: ") && !line.starts_with("amber: pass"))
                .unwrap_or(""),
        );
        for (script, words) in scripts.iter_mut().zip(results) {
            *script += &format!("EXPECT output IDX 0 EQ {words}\n");
        }
        Ok(scripts)
    }
}

/// Lavapipe's subgroups have another size than any that a program requires.
fn confirm(programs: &[Program], scripts: &[String], tally: &mut Tally) -> Result<()> {
    let portable = programs
        .iter()
        .zip(scripts)
        .filter(|(program, _)| program.wave_size.is_none());
    let (seeds, scripts): (Vec<_>, Vec<_>) = portable
        .map(|(program, script)| (program.seed, script.clone()))
        .unzip();
    let verdicts = failures(Setup::new(Driver::Lavapipe, false), &scripts)?;
    for ((seed, script), verdict) in seeds.into_iter().zip(scripts).zip(verdicts) {
        match verdict {
            None => tally.confirmed += 1,
            Some(reason) => {
                let reason = format!("lavapipe differs from ACO: {reason}");
                tally.failures.push(Failure {
                    seed,
                    reason,
                    script,
                });
            }
        }
    }
    Ok(())
}

/// Why each script did not pass, if it did not. To fall back is not to pass.
fn failures(setup: Setup, scripts: &[String]) -> Result<Vec<Option<String>>> {
    let folder = tempfile::tempdir()?;
    let mut verdicts = Vec::new();
    setup.run(&write(folder.path(), scripts)?, |_, outcome| {
        verdicts.push(match outcome {
            Outcome::Pass => None,
            Outcome::FellBack(reason) | Outcome::Skip(reason) | Outcome::Fail(reason) => {
                Some(reason)
            }
        });
    })?;
    Ok(verdicts)
}

fn write(folder: &Path, scripts: &[String]) -> Result<Vec<Test>> {
    let tests = scripts.iter().enumerate().map(|(index, script)| {
        let path = folder.join(format!("{index}.amber"));
        fs::write(&path, script)?;
        Ok(Test::file(path))
    });
    tests.collect()
}
