//! Executes captured pipelines on generated inputs, with the driver's code and with ours.
//!
//! Each pipeline runs a number of trials with the driver's code and with ours. If they differ, the
//! driver's code runs again on slightly nudged floats, with infinities and NaNs as poison, and then
//! with its arithmetic rounded in two other ways. Ours runs again rounded another way, and with zeros
//! for the variables that the shader never set. Outputs that change are a compiler's choice, so they are left out, as are
//! trials that index past the end of a local array. The rest must agree.

mod bench;
mod fill;
mod judge;
mod record;
mod reflect;
mod scene;
mod search;
mod worker;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ash::vk::ShaderStageFlags as Stages;
use raddle_capture::Id;
use raddle_capture::describe::{Kind, Stage};
use raddle_capture::foz::Archive;

pub use self::bench::Bench;
pub use self::judge::Comparison;
pub use self::record::serve;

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
    /// ACO's, nudged and with these bits set in its float mode.
    Rounding(u8),
    /// Ours, with such bits. Noise that crosses a threshold only rarely may not do so in ACO's runs.
    RaddleRounding(u8),
    /// Ours, stopping at an index out of range, and with undefined values as zero like Mesa's.
    Strict,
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

    pub fn is_compute(&self) -> bool {
        self.stages.len() == 1
    }

    /// Large shaders have many branches to find.
    fn trials(&self) -> usize {
        (self.words() / 2000).clamp(8, 24)
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let archive = self.archive.file_stem().unwrap_or_default();
        write!(f, "{} {}", archive.display(), self.id)
    }
}
