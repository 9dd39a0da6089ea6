//! Gives each pass after lowering what it needs, and gathers what each learns of the shader.

use raddle_isa::{Isa, Usage, WaveSize};

use crate::abi::Stage;
use crate::finish::{self, Job};
use crate::ir::{Function, HardwareOp, Op};
use crate::lower::Lowered;
use crate::{Listings, Options, Result, Shader, Target, allocate, mir, select};

pub struct BackEnd {
    isa: Isa,
    options: Options,
    merged: bool,
    scratch_offset_sgpr: u8,
    usage: Usage,
    shader: Shader,
}

impl BackEnd {
    pub fn new(lowered: &Lowered, target: &Target) -> BackEnd {
        let wave = WaveSize::from_lanes(lowered.wave_size.into()).unwrap_or(WaveSize::Wave64);
        BackEnd {
            isa: Isa::new(target.chip, wave),
            options: target.options,
            merged: lowered.hardware.is_merged(),
            scratch_offset_sgpr: lowered.scratch_offset_sgpr.unwrap_or_default(),
            usage: Usage {
                wave,
                vgprs: 0,
                sgprs: 0,
                lds_bytes: 0,
                workgroup_size: lowered.workgroup_size,
                wgp_mode: lowered.function.info.stage != Stage::Fragment
                    && !target.chip.generation().is_gcn(),
            },
            shader: Shader {
                stages: lowered.stages.clone(),
                hardware: lowered.hardware,
                wave_size: lowered.wave_size,
                uses_mesh_ring: lowered.uses_mesh_ring,
                ..Shader::default()
            },
        }
    }

    pub fn select(&mut self, function: &Function) -> Result<mir::Program> {
        let (Isa { chip, wave }, merged) = (self.isa, self.merged);
        let program = select::select(function, select::Options { chip, wave, merged })?;
        self.usage.lds_bytes = program.lds_bytes;
        self.shader.lds_bytes = program.lds_bytes;
        self.shader.float_mode = program.float_mode;
        self.shader.listings = self.options.listings.then(|| Listings {
            ir: function.to_string(),
            mir: program.to_string(),
            assembly: String::new(),
        });
        Ok(program)
    }

    pub fn allocate(&mut self, program: mir::Program, stage: Stage) -> Result<finish::Program> {
        let chip = self.isa.chip;
        let mut allocated = {
            // Before RDNA a wave has only the SGPRs that it asks for, those of its launch included.
            let sgprs =
                u32::from(chip.generation().is_gcn()) * u32::from(self.scratch_offset_sgpr + 1);
            allocate::allocate(
                program,
                chip,
                Usage {
                    sgprs,
                    ..self.usage
                },
                &self.options,
            )?
        };
        if allocated.scratch_bytes > 0 {
            let prologue = select::scratch_prologue(
                chip,
                stage,
                self.scratch_offset_sgpr,
                allocated.scratch_descriptor,
            );
            allocated.program.prepend(&prologue);
        }
        let shader = &mut self.shader;
        shader.vgprs = allocated.vgprs;
        shader.sgprs = allocated.sgprs;
        shader.spilled_vgprs = allocated.spilled_vgprs;
        shader.spilled_sgprs = allocated.spilled_sgprs;
        shader.scratch_bytes = allocated.scratch_bytes;
        shader.waves_per_simd = allocated.waves_per_simd;
        Ok(allocated.program)
    }

    pub fn finish(self, program: finish::Program, function: &Function) -> Result<Shader> {
        let job = Job {
            isa: self.isa,
            after_prolog: has_prolog(function),
            merged: self.merged,
            constant_data: &function.info.constant_data,
            skip: self.options.skip,
        };
        let binary = finish::assemble(program, job)?;
        let mut shader = self.shader;
        shader.executable_bytes = 4 * binary.executable as u32;
        shader.instructions = binary.instructions;
        shader.listings = shader.listings.take().map(|listings| Listings {
            assembly: finish::listing(&binary, function, &shader),
            ..listings
        });
        shader.code = binary.words;
        Ok(shader)
    }
}

fn has_prolog(function: &Function) -> bool {
    let is_loaded = |op| matches!(op, Op::Hardware(HardwareOp::PrologArgument { .. }));
    function.info.stage < Stage::Fragment && function.values().any(|it| is_loaded(function[it].op))
}
