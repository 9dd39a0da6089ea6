//! Reads the shaders of a dump directory, to check them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use raddle_isa::{Chip, Features, WaveSize};
use serde::Deserialize;

use super::{Declared, Rule, Violation};
use crate::Generation;

/// Whose code to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Producer {
    Raddle,
    Driver,
}

pub struct Dumped {
    pub path: PathBuf,
    pub producer: Producer,
    pub bytes: Vec<u8>,
    pub declared: Declared,
}

impl Dumped {
    /// The driver knows which lanes each load writes, and waits only for those. Raddle always waits.
    pub fn check(&self) -> Vec<Violation> {
        let mut violations = super::check(&self.bytes, &self.declared);
        violations.retain(|violation| {
            self.producer == Producer::Raddle || violation.rule != Rule::WaitInOtherLanes
        });
        violations
    }
}

#[derive(Deserialize)]
struct Pipeline {
    target: String,
    #[serde(default)]
    shaders: Vec<Shader>,
    #[serde(default)]
    driver_shaders: Vec<Shader>,
}

#[derive(Deserialize)]
struct Shader {
    name: String,
    wave_size: u32,
    vgprs: u32,
    lds_bytes: u32,
    scratch_bytes: u32,
}

/// Every shader under `OUT/pipelines`, in the order of their paths.
pub fn read(out: &Path, producer: Producer) -> io::Result<Vec<Dumped>> {
    let mut dumped = Vec::new();
    for entry in fs::read_dir(out.join("pipelines"))? {
        let directory = entry?.path();
        let in_context = |error: io::Error| {
            io::Error::new(error.kind(), format!("{}: {error}", directory.display()))
        };
        dumped.extend(read_pipeline(&directory, producer).map_err(in_context)?);
    }
    dumped.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(dumped)
}

fn read_pipeline(directory: &Path, producer: Producer) -> io::Result<Vec<Dumped>> {
    let pipeline: Pipeline = serde_json::from_slice(&fs::read(directory.join("pipeline.json"))?)?;
    let chip = Chip::from_name(&pipeline.target);
    let generation = chip
        .and_then(Generation::of)
        .ok_or_else(|| io::Error::other(format!("there are no rules for {}", pipeline.target)))?;
    let (shaders, extension) = match producer {
        Producer::Raddle => (pipeline.shaders, "bin"),
        Producer::Driver => (pipeline.driver_shaders, "driver.bin"),
    };
    // Before GFX9, a vertex shader writes the LDS that the control shader declares.
    let control = shaders
        .iter()
        .find(|shader| shader.name == "tessellation-control");
    let lds_of_vertices = control.map_or(0, |control| control.lds_bytes);
    let read_shader = |Shader {
                           name,
                           wave_size,
                           vgprs,
                           lds_bytes,
                           scratch_bytes,
                       }| {
        let wave =
            WaveSize::from_lanes(wave_size).ok_or_else(|| io::Error::other("bad wave size"))?;
        let path = directory.join(format!("{name}.{extension}"));
        // The driver's statistics leave out GFX10's shared registers, of which it uses at most 16.
        let shares = producer == Producer::Driver
            && matches!(generation, Generation::Gfx10 | Generation::Gfx10_3)
            && wave == WaveSize::Wave64;
        let vgprs = vgprs + if shares { 16 } else { 0 };
        let lds_bytes = lds_bytes.max(if name == "vertex" { lds_of_vertices } else { 0 });
        let declared = Declared {
            generation,
            // Mesa 25.0 allows for replays, as raddle does. 26.1 holds that graphics has none.
            replays_loads: producer == Producer::Raddle
                && chip.is_some_and(|chip| chip.has(Features::XNACK)),
            wave,
            vgprs,
            lds_bytes,
            scratch_bytes,
        };
        Ok(Dumped {
            bytes: fs::read(&path)?,
            path,
            producer,
            declared,
        })
    };
    shaders.into_iter().map(read_shader).collect()
}
