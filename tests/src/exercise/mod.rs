//! Executes captured pipelines on generated inputs, with the driver's code and with ours.
//!
//! Each pipeline runs a number of trials with the driver's code and with ours. If they differ, the
//! driver's code runs again on slightly nudged floats, with infinities and NaNs as poison. Outputs
//! that change are a compiler's choice, so they are left out. The rest must agree.

mod fill;
mod judge;
mod record;
mod reflect;
mod scene;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ash::vk::ShaderStageFlags as Stages;
use raddle_capture::Id;
use raddle_capture::describe::{Kind, Stage};
use raddle_capture::foz::Archive;

pub use self::judge::Comparison;
use self::judge::Run;
use crate::rig::{self, Driver, Series};

/// A wave that runs longer has been given a senseless loop count.
const INSTRUCTION_LIMIT: u32 = 100_000;

/// A compute or vertex+fragment pipeline of an archive.
#[derive(Clone)]
pub struct Subject {
    pub archive: PathBuf,
    pub id: Id,
    pub stages: Vec<Stage>,
    /// Whether its textures get several levels.
    pub mipmaps: bool,
}

/// Whose code runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compiler {
    Aco {
        nudged: bool,
    },
    /// RADV's other back end, in Mesa 25.0. It shows how far two correct compilers differ.
    Llvm,
    Raddle {
        dump: bool,
    },
}

pub enum Verdict {
    Compared(Comparison),
    /// It cannot be given inputs, or the driver's code ran in place of ours.
    Skipped(String),
}

impl Subject {
    /// Those with different code, the largest first.
    pub fn all(path: &Path, id_prefix: &str) -> Result<Vec<Subject>> {
        let archive = Archive::open(path)?;
        let mut subjects = Vec::new();
        for &key in archive
            .pipelines()
            .iter()
            .filter(|key| key.id.to_string().starts_with(id_prefix))
        {
            let mut stages = match &archive.pipeline(key)?.kind {
                Kind::Compute(compute) => vec![compute.stage.clone()],
                Kind::Graphics(graphics) => graphics.flattened().stages.clone(),
                Kind::ShaderObjects(_) => continue,
            };
            stages.sort_by_key(|stage| stage.stage);
            let kinds: Vec<_> = stages.iter().map(|stage| stage.stage).collect();
            if let [Stages::COMPUTE] | [Stages::VERTEX, Stages::FRAGMENT] = kinds[..] {
                subjects.push(Subject {
                    archive: path.into(),
                    id: key.id,
                    stages,
                    mipmaps: true,
                });
            }
        }
        subjects.sort_by_cached_key(|subject| {
            (
                std::cmp::Reverse(subject.words()),
                subject.code(),
                subject.id,
            )
        });
        subjects.dedup_by_key(|subject| subject.code());
        Ok(subjects)
    }

    fn words(&self) -> usize {
        self.stages
            .iter()
            .filter_map(|stage| stage.module.get())
            .map(|module| module.words.len())
            .sum()
    }

    /// What the compiler is given.
    fn code(&self) -> Vec<impl Ord + use<>> {
        let of_stage = |stage: &Stage| {
            let constants = stage
                .specialization_info
                .iter()
                .flat_map(|given| given.values());
            (
                stage.module.get().map(|module| module.content()),
                Vec::from_iter(constants),
            )
        };
        self.stages.iter().map(of_stage).collect()
    }

    /// The work of the process that [`Subject::compare`] starts.
    pub fn record(&self, directory: &Path, nudged: bool) -> Result<()> {
        record::record(
            &scene::Scene::new(&self.stages, self.mipmaps)?,
            self.trials(),
            nudged,
            directory,
        )
    }

    /// Large shaders have many branches to find.
    fn trials(&self) -> usize {
        (self.words() / 500).clamp(16, 40)
    }

    /// Compares with ACO. Everything is kept under `directory`.
    pub fn compare(&self, driver: Driver, rival: Compiler, directory: &Path) -> Result<Verdict> {
        let indexes_descriptors = match scene::Scene::new(&self.stages, self.mipmaps) {
            Ok(scene) => scene.indexes_descriptors(),
            Err(reason) => return Ok(Verdict::Skipped(reason.to_string())),
        };
        let (ours, said) = self.run(driver, &directory.join("rival"), rival)?;
        if let Some((_, reason)) = said.lines().find_map(|line| line.split_once("fell back ")) {
            return Ok(Verdict::Skipped(format!("fell back {reason}")));
        }
        ensure!(
            rival == Compiler::Llvm || ours_ran(&said),
            "our code did not run"
        );
        let (theirs, _) = self.run(
            driver,
            &directory.join("aco"),
            Compiler::Aco { nudged: false },
        )?;
        let judge = |nudged: &[Run]| {
            // What lies beyond a descriptor array depends on what else the process has allocated.
            let wild =
                |fault: &String| fault.contains("`s_load") && fault.ends_with("is not mapped");
            // A compiler may end a loop that runs off its array, so a senseless count need not show in both.
            let endless = |run: &Run| {
                run.fault
                    .as_ref()
                    .is_some_and(|fault| fault.contains("has not ended"))
            };
            let ends = |run: &&Run| !endless(run);
            let mostly_ends =
                2 * ours.iter().filter(ends).count() >= theirs.iter().filter(ends).count();
            let mut comparison = Comparison::default();
            for (trial, ours) in ours.iter().enumerate() {
                if !(indexes_descriptors && ours.fault.as_ref().is_some_and(wild)
                    || mostly_ends && endless(ours))
                {
                    comparison.add(trial, &theirs[trial], &nudged[trial], ours);
                }
            }
            comparison
        };
        let mut comparison = judge(&theirs);
        if !comparison.agrees() {
            comparison = judge(
                &self
                    .run(
                        driver,
                        &directory.join("nudged"),
                        Compiler::Aco { nudged: true },
                    )?
                    .0,
            );
        }
        // Where ACO's two series differ from each other, the shader has left the output undefined.
        if !comparison.agrees()
            && let Driver::VirtualGpu(own, chip) = driver
            && let Some(other) = Series::ALL.into_iter().find(|&series| series != own)
        {
            let (other, aco) = (
                Driver::VirtualGpu(other, chip),
                Compiler::Aco { nudged: false },
            );
            let second = judge(&self.run(other, &directory.join("other"), aco)?.0);
            if second.agrees() && second.trials > 0 {
                comparison = second;
            }
        }
        // A sample in divergent code has an undefined level of detail, which one level hides.
        if !comparison.agrees() && self.mipmaps {
            return Subject {
                mipmaps: false,
                ..self.clone()
            }
            .compare(driver, rival, &directory.join("flat"));
        }
        comparison.without_mipmaps = !self.mipmaps;
        Ok(match (comparison.trials, &theirs[0].fault) {
            (0, Some(fault)) => Verdict::Skipped(format!("the driver's code faults: {fault}")),
            _ => Verdict::Compared(comparison),
        })
    }

    fn run(
        &self,
        driver: Driver,
        directory: &Path,
        compiler: Compiler,
    ) -> Result<(Vec<Run>, String)> {
        std::fs::create_dir_all(directory)?;
        // The rival must not fail for being a little slower.
        let limit = INSTRUCTION_LIMIT
            * if matches!(compiler, Compiler::Aco { .. }) {
                1
            } else {
                3
            };
        let mut command = driver.command(rig::built("exercise"));
        command
            .arg(&self.archive)
            .args(["--only", &self.id.to_string(), "--record"])
            .arg(directory);
        command
            .env("RADDLE_VIRTUAL_GPU_SURVEY", limit.to_string())
            .env("RADDLE_VIRTUAL_GPU_TRACE", "1");
        // A shader that culls would drop triangles before the survey could move them.
        command.env("RADV_DEBUG", "nonggc");
        if let Compiler::Raddle { dump } = compiler {
            rig::load_layer(&mut command, directory)?;
            command
                .env("RADDLE_SUBSTITUTE", "1")
                .env("RADDLE_LOG", "warn,raddle::substitute=debug");
            command
                .env("RADDLE_OUT", directory)
                .env("RADDLE_DUMP", if dump { "full" } else { "none" });
            command.env("RADDLE_COMPARE", if dump { "1" } else { "0" });
        } else if compiler == Compiler::Llvm {
            command.env("RADV_DEBUG", "nonggc,llvm");
        } else if compiler == (Compiler::Aco { nudged: true }) {
            command.arg("--nudge").env("RADDLE_VIRTUAL_GPU_FINITE", "1");
        }
        command.args((!self.mipmaps).then_some("--flat"));
        let output = command.output()?;
        let said = String::from_utf8_lossy(&output.stderr).into_owned();
        ensure!(
            output.status.success(),
            "{}: {}",
            output.status,
            said.lines().next_back().unwrap_or("")
        );
        let runs = said
            .split(record::BEGIN)
            .skip(1)
            .enumerate()
            .map(|(run, said)| read_run(directory, run, said));
        let runs = runs.collect::<Result<Vec<_>>>()?;
        ensure!(runs.len() == self.trials(), "trials are missing");
        Ok((runs, said))
    }
}

/// Whether the virtual GPU launched code with a hash that the layer says it substituted.
fn ours_ran(said: &str) -> bool {
    let words_after = |prefix| {
        said.lines()
            .filter_map(move |line| line.strip_prefix(prefix))
            .flat_map(|rest| rest.split(' '))
    };
    let ours: Vec<_> = words_after("raddle: substituted ").collect();
    words_after("virtual GPU: launched ").any(|hash| ours.contains(&hash))
}

fn read_run(directory: &Path, run: usize, said: &str) -> Result<Run> {
    let [before, after] = record::files(directory, run).map(|path| {
        let bytes = std::fs::read(path)?;
        anyhow::Ok(
            bytes
                .as_chunks()
                .0
                .iter()
                .map(|&word| u32::from_le_bytes(word))
                .collect(),
        )
    });
    let said = said
        .split_once(record::END)
        .context("a trial did not end")?
        .0;
    let after_prefix = |prefix| {
        said.lines()
            .rev()
            .find_map(|line| line.strip_prefix(prefix))
    };
    // Uploads come first: the last submission is the trial's own.
    let shaders = after_prefix("virtual GPU: reached")
        .unwrap_or("")
        .split_whitespace();
    let reached = shaders.filter_map(|shader| shader.split_once('='));
    let (mut before, mut after): (Vec<u32>, Vec<u32>) = (before?, after?);
    for position in after_prefix("virtual GPU: positions")
        .unwrap_or("")
        .split_whitespace()
    {
        before.push(0);
        after.push(u32::from_str_radix(position, 16)?);
    }
    Ok(Run {
        before,
        after,
        fault: after_prefix("virtual GPU: skipped ").map(String::from),
        reached: reached
            .map(|(name, blocks)| {
                (
                    name.into(),
                    blocks.chars().map(|block| block == '1').collect(),
                )
            })
            .collect(),
    })
}
