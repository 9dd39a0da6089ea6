//! Random compute programs, on which our code must agree with ACO's and with lavapipe.
//!
//! ACO's results become a script's expectations, so a failure is a script that stands alone.

mod operations;
mod program;
mod script;
mod shrink;

use std::collections::HashMap;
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
    /// Programs on which the virtual GPU stopped ACO's code, so that there is nothing to compare.
    pub unjudged: Vec<Failure>,
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self {
            agreed,
            budgeted,
            confirmed,
            ..
        } = self;
        let (failed, unjudged) = (self.failures.len(), self.unjudged.len());
        write!(
            f,
            "{agreed} agree with ACO ({budgeted} under a register budget), {confirmed} confirmed \
             by lavapipe, {failed} fail, {unjudged} have no result from ACO"
        )
    }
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
            let (mut programs, mut scripts) = (Vec::new(), Vec::new());
            let drawn = Vec::from_iter(batch.iter().map(|&seed| self.draw(seed)));
            for (script, program) in self.scripts(&drawn)?.into_iter().zip(drawn) {
                match script {
                    Ok(script) => {
                        programs.push(program);
                        scripts.push(script);
                    }
                    Err(failure) => tally.unjudged.push(failure),
                }
            }
            let ours = self.ours(batch[0]);
            let verdicts = failures(ours, &scripts)?;
            let agreed = verdicts.iter().filter(|verdict| verdict.is_none()).count();
            tally.agreed += agreed;
            tally.budgeted += if ours.variables.is_empty() { 0 } else { agreed };
            for ((program, script), verdict) in programs.iter().zip(&scripts).zip(verdicts) {
                if let Some(reason) = verdict {
                    let failure = Failure {
                        seed: program.seed,
                        reason,
                        script: script.clone(),
                    };
                    let shrink = tally.failures.len() < self.shrink;
                    tally.failures.push(self.failure(program, failure, shrink));
                }
            }
            if self.lavapipe {
                confirm(&programs, &scripts, &mut tally)?;
            }
            progress(&tally);
        }
        Ok(tally)
    }

    /// A seed's program, in a wave size that the chip has.
    fn draw(&self, seed: u64) -> Program {
        let mut program = Program::random(seed);
        if let Driver::VirtualGpu(_, chip) = self.driver
            && raddle_isa::Chip::from_name(chip).is_some_and(|chip| chip.generation().is_gcn())
        {
            program.wave_size = program.wave_size.and(Some(64));
        }
        program
    }

    fn ours(&self, seed: u64) -> Setup<'_> {
        let mut setup = Setup::new(self.driver, true);
        if seed / BATCH % 3 == 2 {
            setup.variables = &[("RADDLE_TEST_MOST_VGPRS", SPILLING_VGPRS)];
        }
        setup
    }

    fn failure(&self, program: &Program, mut failure: Failure, shrink: bool) -> Failure {
        let setup = self.ours(program.seed);
        if shrink {
            shrink::shrink(program.clone(), |batch| {
                let scripts = self.scripts(batch).ok()?.into_iter().enumerate();
                let (indices, scripts): (Vec<_>, Vec<_>) = scripts
                    .filter_map(|(index, script)| Some((index, script.ok()?)))
                    .unzip();
                let mut verdicts = failures(setup, &scripts).ok()?.into_iter().enumerate();
                let (place, reason) =
                    verdicts.find_map(|(place, reason)| Some((place, reason?)))?;
                (failure.reason, failure.script) = (reason, scripts[place].clone());
                Some(indices[place])
            });
        }
        for (name, value) in setup.variables {
            failure.reason += &format!(" (with {name}={value})");
        }
        failure
    }

    /// Each program's script, which expects the results of ACO's code.
    fn scripts(&self, programs: &[Program]) -> Result<Vec<Result<String, Failure>>> {
        let plain = Vec::from_iter(programs.iter().map(script::script));
        let folder = tempfile::tempdir()?;
        let tests = write(folder.path(), &plain)?;
        let mut scripts = Vec::new();
        // A fault ends the process, and the next one takes up after it.
        while scripts.len() < plain.len() {
            let paths = tests[scripts.len()..].iter().map(|test| &test.path);
            let mut command = self.driver.command(rig::built("amber"));
            let output = command.arg("--print-last-buffer").args(paths).output()?;
            let (said, complaints) = (
                String::from_utf8_lossy(&output.stdout),
                String::from_utf8_lossy(&output.stderr),
            );
            ensure!(
                !said.contains("amber: fail") && !said.contains("amber: skip"),
                "a script is invalid: {complaints}{said}"
            );
            for words in said.lines().filter_map(|line| line.strip_prefix("words: ")) {
                scripts.push(Ok(format!(
                    "{}EXPECT output IDX 0 EQ {words}\n",
                    plain[scripts.len()]
                )));
            }
            if let Some(program) = programs.get(scripts.len()) {
                scripts.push(Err(Failure {
                    seed: program.seed,
                    reason: format!(
                        "ACO's code stopped: {}",
                        complaints.lines().last().unwrap_or("")
                    ),
                    script: plain[scripts.len()].clone(),
                }));
            }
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
    let (tests, mut reasons) = (write(folder.path(), scripts)?, HashMap::new());
    setup.run(&tests, |test, outcome| {
        if let Outcome::FellBack(reason) | Outcome::Skip(reason) | Outcome::Fail(reason) = outcome {
            reasons.insert(test.path.clone(), reason);
        }
    })?;
    Ok(tests
        .iter()
        .map(|test| reasons.remove(&test.path))
        .collect())
}

fn write(folder: &Path, scripts: &[String]) -> Result<Vec<Test>> {
    let tests = scripts.iter().enumerate().map(|(index, script)| {
        let path = folder.join(format!("{index}.amber"));
        fs::write(&path, script)?;
        Ok(Test::file(path))
    });
    tests.collect()
}
