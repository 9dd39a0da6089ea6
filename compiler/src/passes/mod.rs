//! The order of the passes.

mod back_end;
mod reuse;
mod runner;

use crate::Pass::{Allocate, Close, Finish, Link, Lower, Optimise, Select, Translate};
use crate::abi::{Abi, PipelineState};
use crate::link::link;
use crate::lower::{Lowered, lower};
use crate::optimise::{close, optimise};
use crate::spirv::translate;
use crate::{Compiled, Prepared, Result, Shader, Skip, Source, Target};
use back_end::BackEnd;
use reuse::{GENERATED, Key, OPTIMISED};
use runner::Runner;

/// Translates, optimises and links the stages of one pipeline or library.
pub fn prepare(sources: &[Source], state: &PipelineState, target: &Target) -> Result<Prepared> {
    let (options, timings) = (target.options, Default::default());
    let mut run = Runner { options, timings };
    let unroll = !options.skip.contains(Skip::UNROLL);
    let mut functions = Vec::with_capacity(sources.len());
    for source in sources {
        let key = Key::of((source, state.robustness), &options);
        functions.push(OPTIMISED.recall_or(key, || {
            let function = run.ir(Translate, || translate(source, state.robustness, &options))?;
            run.ir(Optimise, || optimise(function, unroll))
        })?);
    }
    let (stages, interface) = run.pass(Link, || link(functions, sources, state, target.chip))?;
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
    let (stages, interface, state) = (&prepared.stages, &prepared.interface, &prepared.state);
    let Prepared {
        target, timings, ..
    } = prepared;
    let Target { chip, options } = target;
    let mut run = Runner { options, timings };
    let lowered = run.pass(Lower, || lower(stages, interface, state, abi, chip))?;
    let generate = |shader| generate(shader, &target, &mut run);
    let shaders = lowered.into_iter().map(generate).collect::<Result<_>>()?;
    let timings = run.timings;
    Ok(Compiled { shaders, timings })
}

fn generate(lowered: Lowered, target: &Target, run: &mut Runner) -> Result<Shader> {
    let key = Key::of((&lowered, target.chip), &target.options);
    GENERATED.recall_or(key, || {
        let mut back_end = BackEnd::new(&lowered, target);
        let function = run.ir(Close, || Ok(close(lowered.function)))?;
        let program = run.mir(Select, || back_end.select(&function))?;
        let program = run.pass(Allocate, || back_end.allocate(program, function.info.stage))?;
        run.pass(Finish, || back_end.finish(program, &function))
    })
}
