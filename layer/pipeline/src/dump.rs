//! A pipeline's record and files.

use raddle_capture::describe::Pipeline;
use raddle_capture::{Id, Object};
use raddle_compiler::Shader;
use raddle_isa::{Chip, Generation, Isa, WaveSize};

use crate::record::{Record, ShaderRecord, StageRecord, Status};
use crate::rival::{RivalShader, Verdict};
use crate::settings::Level;
use crate::{Destination, Input, Outcome, state};

pub struct Dump {
    pub record: Record,
    /// All but the record's.
    pub files: Vec<(String, Vec<u8>)>,
}

/// How much work goes into a dump. Each has all of the ones before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// The status, and the figures that the compiler has at hand.
    Status,
    /// The whole record.
    Record,
    Files,
}

impl From<Level> for Detail {
    fn from(level: Level) -> Self {
        match level {
            Level::None | Level::Capture => Self::Status,
            Level::Stats => Self::Record,
            Level::Full => Self::Files,
        }
    }
}

impl Dump {
    /// The dump of a pipeline of which nothing is known but its id.
    pub fn empty(id: Id, program: &str, destination: Destination) -> Self {
        let record = Record {
            format: Record::FORMAT,
            id,
            content: id,
            raddle: Record::RADDLE.to_owned(),
            program: program.to_owned(),
            target: destination.chip.gfx_name().to_owned(),
            abi: destination.series.name().to_owned(),
            ..Record::default()
        };
        Self {
            record,
            files: Vec::new(),
        }
    }

    pub fn add_pipeline(&mut self, pipeline: &Object<Pipeline>, detail: Detail) {
        if detail == Detail::Status {
            return;
        }
        self.record.content = pipeline.content();
        self.record.name = pipeline.name().map(str::to_owned);
        let unknown = pipeline.unknown_structs().into_iter();
        self.record.unknown_structs = unknown.map(|kind| kind.as_raw()).collect();
        for stage in Input::stages_of(pipeline) {
            let (Ok(kind), Some(module)) = (state::stage(stage.stage), stage.module.get()) else {
                continue;
            };
            let name = module.name().map(str::to_owned);
            self.record.stages.push(StageRecord {
                stage: kind.name().to_owned(),
                module: module.content(),
                spirv_bytes: module.bytes().len() as u64,
                name: name.or_else(|| module.embedded_name()),
            });
            if detail == Detail::Files {
                self.add_file(kind.name(), "spv", module.bytes());
            }
        }
    }

    pub fn add_outcome(&mut self, outcome: Outcome, chip: Chip, detail: Detail) {
        self.record.status = Status::of(&outcome);
        match outcome {
            Ok(compiled) => {
                for shader in compiled.into_iter().flat_map(|compiled| compiled.shaders) {
                    self.add_shader(shader, chip, detail);
                }
            }
            Err(failure) => self.record.reason = Some(failure.to_string()),
        }
    }

    fn add_shader(&mut self, shader: Shader, chip: Chip, detail: Detail) {
        let name = shader.name();
        let isa = isa(chip, shader.wave_size.into());
        let bytes = shader.executable_bytes.into();
        let claimed = claimed(isa, shader.instructions.into(), bytes);
        let counted = match detail {
            Detail::Status => claimed,
            _ => measure(isa, &shader.code, bytes).unwrap_or_else(|cause| {
                log::warn!(
                    "pipeline {}: raddle's {name} shader {cause}",
                    self.record.id
                );
                claimed
            }),
        };
        if detail == Detail::Files {
            self.add_file(&name, "bin", bytemuck::cast_slice(&shader.code));
            if let Some(listings) = shader.listings {
                self.add_file(&name, "ir", listings.ir);
                self.add_file(&name, "mir", listings.mir);
                self.add_file(&name, "s", listings.assembly);
            } else {
                self.add_file(&name, "s", isa.disassemble(&shader.code));
            }
        }
        self.record.shaders.push(ShaderRecord {
            name,
            vgprs: chip.allocated_vgprs(shader.vgprs.into(), isa.wave).into(),
            spilled_vgprs: shader.spilled_vgprs.into(),
            spilled_sgprs: shader.spilled_sgprs.into(),
            scratch_bytes: u64::from(shader.scratch_bytes) * u64::from(shader.wave_size),
            lds_bytes: shader.lds_bytes.into(),
            waves_per_simd: shader.waves_per_simd.into(),
            ..counted
        });
    }

    /// `chip` is the driver's.
    pub fn add_verdict(&mut self, verdict: Verdict, chip: Chip, detail: Detail) {
        self.record.driver = Some(verdict.driver);
        self.record.driver_error = verdict.error;
        self.record.driver_compile_microseconds = verdict.microseconds;
        for shader in verdict.shaders {
            self.add_rival_shader(shader, chip, detail);
        }
    }

    fn add_rival_shader(&mut self, shader: RivalShader, chip: Chip, detail: Detail) {
        let isa = isa(chip, shader.wave_size);
        let reported = |name: &str| shader.statistics.get(name).copied().unwrap_or(0);
        let counted = measure(isa, &shader.code, reported("Code size"));
        if !shader.code.is_empty() && detail == Detail::Files {
            self.add_file(
                &shader.name,
                "driver.bin",
                bytemuck::cast_slice(&shader.code),
            );
            self.add_file(&shader.name, "driver.s", isa.disassemble(&shader.code));
        }
        // Partial figures would bend the totals, so the shader gets none.
        let counted = match counted {
            Ok(counted) => counted,
            Err(cause) => {
                self.record.driver_error = Some(format!("its {} shader {cause}", shader.name));
                return;
            }
        };
        // From GFX10, RADV counts a wave of 64 as two.
        let per_wave = match chip.generation() >= Generation::Gfx10 {
            true => u64::from(isa.wave.lanes() / 32),
            false => 1,
        };
        self.record.driver_shaders.push(ShaderRecord {
            name: shader.name,
            vgprs: reported("VGPRs"),
            spilled_vgprs: reported("Spilled VGPRs"),
            spilled_sgprs: reported("Spilled SGPRs"),
            scratch_bytes: reported("Scratch size"),
            lds_bytes: reported("LDS size"),
            waves_per_simd: reported("Subgroups per SIMD") / per_wave,
            reported: shader.statistics,
            ..counted
        });
    }

    fn add_file(&mut self, stem: &str, ending: &str, bytes: impl Into<Vec<u8>>) {
        self.files.push((format!("{stem}.{ending}"), bytes.into()));
    }

    pub fn file(&self, name: &str) -> Option<&[u8]> {
        let (_, bytes) = self.files.iter().find(|(known, _)| known == name)?;
        Some(bytes)
    }
}

fn isa(chip: Chip, lanes: u32) -> Isa {
    Isa::new(
        chip,
        WaveSize::from_lanes(lanes).unwrap_or(WaveSize::Wave64),
    )
}

fn claimed(isa: Isa, instructions: u64, code_bytes: u64) -> ShaderRecord {
    ShaderRecord {
        wave_size: isa.wave.lanes(),
        instructions,
        code_bytes,
        ..ShaderRecord::default()
    }
}

/// The one meter for both compilers: all that can be read from the code itself.
fn measure(isa: Isa, code: &[u32], code_bytes: u64) -> Result<ShaderRecord, String> {
    let code = code.get(..code_bytes as usize / size_of::<u32>());
    let code = code.ok_or("has no code to measure, which needs Mesa 24.3 or later")?;
    let statistics = isa.statistics(code);
    if let Some(word) = code.get(statistics.code_bytes as usize / size_of::<u32>()) {
        return Err(format!(
            "has an instruction that we cannot decode, {word:#010x}"
        ));
    }
    Ok(ShaderRecord {
        sgprs: statistics.sgprs.into(),
        cycles: statistics.cycles,
        valu: statistics.valu.into(),
        salu: statistics.salu.into(),
        vmem: statistics.vmem.into(),
        smem: statistics.smem.into(),
        branches: statistics.branches.into(),
        copies: statistics.copies.into(),
        ..claimed(isa, statistics.instructions.into(), code_bytes)
    })
}
