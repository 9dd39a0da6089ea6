//! Compares pipelines on one virtual GPU, with processes that last from one to the next.

use std::path::Path;

use anyhow::{Result, ensure};

use super::fill::Trial;
use super::judge::{Comparison, Run};
use super::scene::Scene;
use super::worker::{INDEX_TRAP, Worker};
use super::{Compiler, Subject, Verdict, search};
use crate::rig::{Driver, Series};

const ACO: Compiler = Compiler::Aco { nudged: false };
/// Bits of the float mode.
const UPWARD: u8 = 0b0101;
const TOWARD_ZERO: u8 = 0b1111;
const UNDECIDED: &str = "every trial depends on a NaN or an undefined value";

pub struct Bench<'a> {
    driver: Driver<'a>,
    rival: Compiler,
    directory: &'a Path,
    workers: Vec<((Driver<'a>, Compiler), Worker)>,
}

impl<'a> Bench<'a> {
    /// Dumps go under `directory`.
    pub fn new(driver: Driver<'a>, rival: Compiler, directory: &'a Path) -> Self {
        Bench {
            driver,
            rival,
            directory,
            workers: Vec::new(),
        }
    }

    /// Compares with ACO, after at most `steps` of a search for inputs that reach more blocks.
    pub fn compare(&mut self, subject: &Subject, steps: usize) -> Result<Verdict> {
        let flat = Subject {
            mipmaps: false,
            ..subject.clone()
        };
        let mut verdict = self.attempt(subject, steps);
        // A sample in divergent code has an undefined level of detail, which one level hides. And
        // the addresses of buffers depend on what else a process has done.
        for (subject, afresh) in [(&flat, false), (subject, true), (&flat, true)] {
            match &verdict {
                Ok(Verdict::Compared(comparison)) if !comparison.agrees() => {}
                Ok(Verdict::Skipped(reason)) if reason == UNDECIDED && !afresh => {}
                _ => break,
            }
            if afresh {
                self.workers.clear();
            }
            verdict = self.attempt(subject, steps);
        }
        verdict.inspect_err(|_| self.workers.clear())
    }

    fn worker(&mut self, driver: Driver<'a>, compiler: Compiler) -> Result<&mut Worker> {
        let key = (driver, compiler);
        let known = self.workers.iter().position(|entry| entry.0 == key);
        let index = known.unwrap_or(self.workers.len());
        if known.is_none() {
            let worker = Worker::start(driver, compiler, self.directory)?;
            self.workers.push((key, worker));
        }
        Ok(&mut self.workers[index].1)
    }

    fn attempt(&mut self, subject: &Subject, steps: usize) -> Result<Verdict> {
        let scene = match Scene::new(&subject.stages, subject.mipmaps) {
            Ok(scene) => scene,
            Err(reason) => return Ok(Verdict::Skipped(reason.to_string())),
        };
        let (driver, rival) = (self.driver, self.rival);
        let (worker, mut trials) = (self.worker(driver, rival)?, Vec::new());
        for trial in (0..subject.trials()).map(|number| (number, Vec::new())) {
            let run = worker.run(subject, &trial)?;
            if let Some(reason) = run.fell_back {
                return Ok(Verdict::Skipped(format!("fell back {reason}")));
            }
            trials.push((trial, run));
        }
        let ours_ran = trials.iter().any(|(_, run)| run.ours_ran);
        ensure!(rival == Compiler::Llvm || ours_ran, "our code did not run");
        search::extend(&mut trials, &scene, steps, |trial| {
            worker.run(subject, trial)
        })?;
        let (trials, ours): (Vec<Trial>, Vec<Run>) = trials.into_iter().unzip();

        let mut run = |driver, compiler| -> Result<Vec<Run>> {
            let worker = self.worker(driver, compiler)?;
            trials
                .iter()
                .map(|trial| worker.run(subject, trial))
                .collect()
        };
        let theirs = run(driver, ACO)?;
        let judge = |nudged: &[Run]| judge(&scene, &ours, &theirs, nudged);
        let mut comparison = judge(&theirs);
        if !comparison.agrees() {
            comparison = judge(&run(driver, Compiler::Aco { nudged: true })?);
        }
        // Where ACO's two series differ from each other, the shader has left the output undefined.
        if !comparison.agrees()
            && let Driver::VirtualGpu(own, chip) = driver
            && let Some(other) = Series::ALL.into_iter().find(|&series| series != own)
            // The older shim lacks the newer chips.
            && let Ok(runs) = run(Driver::VirtualGpu(other, chip), ACO)
        {
            let second = judge(&runs);
            if second.agrees() && second.trials > 0 {
                comparison = second;
            }
        }
        if !comparison.agrees() {
            let strict = run(driver, Compiler::Strict)?;
            let ours_rounded = run(driver, Compiler::RaddleRounding(TOWARD_ZERO))?;
            let mut rounded = run(driver, Compiler::Rounding(TOWARD_ZERO))?;
            let trap = format!("{INDEX_TRAP:#x} is not mapped");
            for (trial, upward) in run(driver, Compiler::Rounding(UPWARD))?.iter().enumerate() {
                let run = &mut rounded[trial];
                run.unsettle(upward, &theirs[trial]);
                run.unsettle(&strict[trial], &ours[trial]);
                run.unsettle(&ours_rounded[trial], &ours[trial]);
                let trapped = strict[trial].fault.clone().filter(|it| it.ends_with(&trap));
                run.fault = run.fault.take().or(trapped);
            }
            comparison = judge(&rounded);
        }
        comparison.without_mipmaps = !subject.mipmaps;
        Ok(match (comparison.trials, &theirs[0].fault) {
            (0, Some(fault)) => Verdict::Skipped(format!("the driver's code faults: {fault}")),
            (0, None) => Verdict::Skipped(UNDECIDED.into()),
            _ => Verdict::Compared(comparison),
        })
    }
}

fn judge(scene: &Scene, ours: &[Run], theirs: &[Run], nudged: &[Run]) -> Comparison {
    // What lies beyond a descriptor array depends on what else the process has allocated.
    let wild = |fault: &String| fault.contains("`s_load") && fault.ends_with("is not mapped");
    // A compiler may end a loop that runs off its array, so a senseless count need not show in both.
    let endless =
        |run: &Run| (run.fault.as_ref()).is_some_and(|fault| fault.contains("has not ended"));
    let ending = |runs: &[Run]| runs.iter().filter(|run| !endless(run)).count();
    let mostly_ends = 2 * ending(ours) >= ending(theirs);
    let mut comparison = Comparison::default();
    comparison.excuses_arcsine = scene.has_arcsine;
    for (trial, ours) in ours.iter().enumerate() {
        let is_wild = scene.indexes_descriptors() && ours.fault.as_ref().is_some_and(wild);
        if !(is_wild || mostly_ends && endless(ours)) {
            comparison.add(trial, &theirs[trial], &nudged[trial], ours);
        }
    }
    comparison
}
