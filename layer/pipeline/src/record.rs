//! `pipeline.json`.

use std::collections::BTreeMap;
use std::fmt;

use raddle_capture::Id;
use serde::{Deserialize, Serialize};

use crate::{Failure, Outcome};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub format: u32,
    pub id: Id,
    pub content: Id,
    /// The version of raddle that wrote this.
    pub raddle: String,
    pub program: String,
    /// The program's debug name for the pipeline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub target: String,
    pub abi: String,
    pub status: Status,
    /// Why the pipeline was not compiled, or not substituted.
    pub reason: Option<String>,
    pub substituted: bool,
    /// The `sType` of each struct that raddle stepped over.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unknown_structs: Vec<i32>,
    pub stages: Vec<StageRecord>,
    pub shaders: Vec<ShaderRecord>,
    /// Only beside the driver's, so that a plain dump is the same on every run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compile_microseconds: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver_error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver_compile_microseconds: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub driver_shaders: Vec<ShaderRecord>,
}

impl Record {
    pub const FORMAT: u32 = 1;
    pub const FILE_NAME: &str = "pipeline.json";
    pub const RADDLE: &str = env!("CARGO_PKG_VERSION");

    /// Whether it tells of the driver's code or of a substitution, which a capture cannot.
    pub fn has_findings(&self) -> bool {
        let fell_back = self.reason.is_some() && self.status.is_success();
        self.substituted || fell_back || self.driver.is_some()
    }

    /// All the names that the program gave to the pipeline and its modules.
    pub fn title(&self) -> String {
        let stages = self.stages.iter().map(|stage| stage.name.as_deref());
        let mut names = Vec::from_iter([self.name.as_deref()].into_iter().chain(stages).flatten());
        names.dedup();
        names.join(", ")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Compiled,
    /// No code of its own: a fast link, or a library part without shaders.
    Linked,
    Unsupported,
    #[default]
    Failed,
}

impl Status {
    pub const ALL: [Self; 4] = [
        Self::Compiled,
        Self::Linked,
        Self::Unsupported,
        Self::Failed,
    ];

    pub fn of(outcome: &Outcome) -> Self {
        match outcome {
            Ok(Some(_)) => Self::Compiled,
            Ok(None) => Self::Linked,
            Err(Failure::Unsupported(_)) => Self::Unsupported,
            Err(Failure::Failed(_)) => Self::Failed,
        }
    }

    pub fn name(self) -> &'static str {
        ["compiled", "linked", "unsupported", "failed"][self as usize]
    }

    pub fn is_success(self) -> bool {
        self <= Self::Linked
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StageRecord {
    pub stage: String,
    /// The hash that `--replace` goes by.
    pub module: Id,
    pub spirv_bytes: u64,
    /// The module's debug name, or the one that its SPIR-V has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ShaderRecord {
    pub name: String,
    pub wave_size: u32,
    pub instructions: u64,
    pub code_bytes: u64,
    pub vgprs: u64,
    pub sgprs: u64,
    pub spilled_vgprs: u64,
    pub spilled_sgprs: u64,
    pub scratch_bytes: u64,
    pub lds_bytes: u64,
    pub waves_per_simd: u64,
    pub cycles: u64,
    pub valu: u64,
    pub salu: u64,
    pub vmem: u64,
    pub smem: u64,
    pub branches: u64,
    pub copies: u64,
    /// What the driver says of its own shader, under its own names.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub reported: BTreeMap<String, u64>,
}
