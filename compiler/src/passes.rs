//! The order of the passes.

use raddle_isa::{Isa, Usage, WaveSize};

use crate::abi::{Abi, PipelineState, Stage};
use crate::finish::{Job, assemble, listing};
use crate::ir::{self, Function, HardwareOp, Op};
use crate::lower::Lowered;
use crate::{
    Compiled, Listings, Options, Pass, Prepared, Result, Shader, Skip, Source, Target, Timings,
};
use crate::{allocate, link, lower, mir, optimise, select, spirv};

/// Translates, optimises and links the stages of one pipeline or library.
pub fn prepare(sources: &[Source], state: &PipelineState, target: &Target) -> Result<Prepared> {
    let options = target.options;
    let mut run = Runner::new(options, Timings::default());
    let unroll = !options.skip.contains(Skip::UNROLL);
    let mut functions = Vec::with_capacity(sources.len());
    for source in sources {
        let function = run.ir(Pass::Translate, || {
            spirv::translate(source, options.listings)
        })?;
        functions.push(run.ir(Pass::Optimise, || optimise::optimise(function, unroll))?);
    }
    let (stages, interface) = run.pass(Pass::Link, || link::link(functions, sources, state))?;
    Ok(Prepared {
        target: *target,
        state: state.clone(),
        stages,
        interface,
        timings: run.timings,
    })
}

/// Makes machine code for the driver's ABI.
pub fn finish(prepared: Prepared, abi: &Abi) -> Result<Compiled> {
    let Prepared {
        target,
        state,
        stages,
        interface,
        timings,
    } = prepared;
    let mut run = Runner::new(target.options, timings);
    let lowered = run.pass(Pass::Lower, || {
        lower::lower(&stages, &interface, &state, abi, target.chip)
    })?;
    let shaders = lowered
        .into_iter()
        .map(|shader| generate(shader, &target, &mut run));
    Ok(Compiled {
        shaders: shaders.collect::<Result<_>>()?,
        timings: run.timings,
    })
}

fn generate(
    lowered: Lowered,
    &Target { chip, options }: &Target,
    run: &mut Runner,
) -> Result<Shader> {
    let mut usage = usage(&lowered);
    let (wave, merged) = (usage.wave, lowered.merged);
    let isa = Isa::new(chip, wave);

    let function = run.ir(Pass::Close, || Ok(optimise::close(lowered.function)))?;
    let info = &function.info;
    let program = run.pass(Pass::Select, || {
        select::select(&function, select::Options { chip, wave, merged })
    })?;
    if options.verify {
        mir::verify(&program)?;
    }
    usage.lds_bytes = program.lds_bytes;
    let float_mode = program.float_mode;
    let mir = options.listings.then(|| program.to_string());
    let mut allocated = run.pass(Pass::Allocate, || {
        allocate::allocate(program, chip, usage, &options)
    })?;
    if allocated.scratch_bytes > 0 {
        let offset = lowered.scratch_offset_sgpr.unwrap_or_default();
        allocated
            .program
            .prepend(&select::scratch_prologue(chip, info.stage, offset));
    }
    let job = Job {
        isa,
        after_prolog: has_prolog(&function),
        constant_data: &info.constant_data,
        skip: options.skip,
    };
    let binary = run.pass(Pass::Finish, || assemble(allocated.program, job))?;

    let mut shader = Shader {
        stages: lowered.stages,
        wave_size: lowered.wave_size,
        code: Vec::new(),
        executable_bytes: 4 * binary.executable as u32,
        instructions: binary.instructions,
        vgprs: allocated.vgprs,
        sgprs: allocated.sgprs,
        spilled_vgprs: allocated.spilled_vgprs,
        spilled_sgprs: allocated.spilled_sgprs,
        scratch_bytes: allocated.scratch_bytes,
        lds_bytes: usage.lds_bytes,
        float_mode,
        waves_per_simd: allocated.waves_per_simd,
        listings: None,
    };
    shader.listings = mir.map(|mir| Listings {
        ir: function.to_string(),
        mir,
        assembly: listing(&binary, &function, &shader),
    });
    shader.code = binary.words;
    Ok(shader)
}

/// What limits a shader's occupancy, besides the registers that it has yet to be given.
fn usage(lowered: &Lowered) -> Usage {
    let info = &lowered.function.info;
    Usage {
        wave: WaveSize::from_lanes(lowered.wave_size.into()).unwrap_or(WaveSize::Wave64),
        vgprs: 0,
        sgprs: 0,
        lds_bytes: info.workgroup_bytes,
        workgroup_size: lowered.workgroup_size,
        wgp_mode: info.stage != Stage::Fragment,
    }
}

fn has_prolog(function: &Function) -> bool {
    let is_loaded = |value| {
        matches!(
            function[value].op,
            Op::Hardware(HardwareOp::PrologArgument { .. })
        )
    };
    function.info.stage < Stage::Fragment && function.values().any(is_loaded)
}

/// Times each pass and checks what it gives, as the options ask.
struct Runner {
    options: Options,
    timings: Timings,
}

impl Runner {
    fn new(options: Options, timings: Timings) -> Runner {
        Runner { options, timings }
    }

    fn pass<T>(&mut self, pass: Pass, work: impl FnOnce() -> T) -> T {
        self.timings.measure(self.options.timings, pass, work)
    }

    fn ir(&mut self, pass: Pass, work: impl FnOnce() -> Result<Function>) -> Result<Function> {
        let function = self.pass(pass, work)?;
        if self.options.verify {
            ir::verify(&function, pass == Pass::Close)?;
        }
        Ok(function)
    }
}
