//! Calls the compiler for a description.

use ash::vk;
use raddle_capture::Ref;
use raddle_capture::describe::{
    Application, Chain, GraphicsPipeline, Kind, Pipeline, PipelineLayout, RequiredSubgroupSize,
    ShaderObject, Stage,
};
use raddle_compiler::abi::{GraphicsState, PipelineState};
use raddle_compiler::{Compiled, Options, Prepared, Skip, Source, Target};
use raddle_isa::Chip;
use raddle_radv::model::{self, Series};

use crate::settings::Settings;
use crate::{Failure, guarded, state};

use vk::PipelineShaderStageCreateFlags as StageFlags;

/// `VK_PIPELINE_CREATE_2_DESCRIPTOR_HEAP_BIT_EXT`, which is newer than `ash`.
const DESCRIPTOR_HEAP: vk::PipelineCreateFlags2KHR = vk::PipelineCreateFlags2KHR::from_raw(1 << 36);

/// `None` is a pipeline with no code of its own.
pub type Outcome = Result<Option<Compiled>, Failure>;

/// The chip and the driver that code is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Destination {
    pub chip: Chip,
    pub series: Series,
}

impl Default for Destination {
    fn default() -> Self {
        Self {
            chip: Chip::NAVI31,
            series: Series::default(),
        }
    }
}

impl Destination {
    /// What the user asked for, else what the program ran on, else the defaults.
    pub fn choose(settings: &Settings, application: &Application) -> Self {
        let origin = application.raddle.as_ref();
        let chip = origin.and_then(|origin| Chip::from_name(origin.target.as_ref()?));
        let series = origin.and_then(|origin| Series::from_name(origin.mesa.as_ref()?));
        Self {
            chip: settings.target.or(chip).unwrap_or(Self::default().chip),
            series: settings.abi.or(series).unwrap_or_default(),
        }
    }
}

/// What the compiler needs of a pipeline.
pub struct Input {
    /// In pipeline order.
    pub stages: Vec<Stage>,
    pub state: PipelineState,
}

/// Compiles with the ABI that the model predicts.
pub fn compile(pipeline: &Pipeline, destination: Destination, options: Options) -> Outcome {
    let Destination { chip, series } = destination;
    guarded(|| {
        let Some(input) = Input::of(pipeline)? else {
            return Ok(None);
        };
        let prepared = input.prepare(&Target { chip, options })?;
        let abi = model::abi(series, chip, prepared.state(), prepared.interface());
        Ok(Some(raddle_compiler::finish(prepared, &abi)?))
    })?
}

/// The CPU time of a compile that makes no listings and reuses nothing, if it gives code.
pub fn time(pipeline: &Pipeline, destination: Destination) -> Option<u64> {
    let options = Options {
        skip: Skip::REUSE,
        ..Options::default()
    };
    let start = thread_microseconds();
    compile(pipeline, destination, options).ok()??;
    Some(thread_microseconds() - start)
}

/// The CPU time that this thread has used.
pub fn thread_microseconds() -> u64 {
    let mut time = libc::timespec::default();
    // SAFETY: the call only writes `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as u64 * 1_000_000 + time.tv_nsec as u64 / 1000
}

impl Input {
    /// The stages that creating the pipeline compiles, in pipeline order.
    pub fn stages_of(pipeline: &Pipeline) -> Vec<Stage> {
        let mut stages = match &pipeline.kind {
            Kind::Compute(compute) => vec![compute.stage.clone()],
            Kind::Graphics(link) if link.is_optimised_link() => link.flattened().stages.clone(),
            Kind::Graphics(graphics) => graphics.stages.clone(),
            Kind::ShaderObjects(objects) => objects.shaders.iter().map(object_stage).collect(),
        };
        stages.sort_by_key(|stage| state::stage(stage.stage).ok());
        stages
    }

    /// `None` if the pipeline has no code of its own.
    pub fn of(pipeline: &Pipeline) -> Result<Option<Self>, Failure> {
        let stages = Self::stages_of(pipeline);
        if stages.is_empty() {
            return Ok(None);
        }
        if pipeline.flags().contains(DESCRIPTOR_HEAP) {
            return Err(Failure::Unsupported("a descriptor heap".into()));
        }
        let application = &pipeline.application;
        let state = |chain: &Chain, layout, graphics| {
            Ok::<_, Failure>(PipelineState {
                layout: state::layout(layout)?,
                robustness: state::robustness(
                    &application.physical_device_features,
                    chain,
                    &stages,
                ),
                graphics,
            })
        };
        let state = match &pipeline.kind {
            Kind::Compute(compute) => state(&compute.p_next, &compute.layout, Default::default())?,
            Kind::Graphics(graphics) => {
                let whole = graphics.flattened();
                let graphics = graphics_state(&whole, stages.len(), application)?;
                state(&whole.p_next, &whole.layout, graphics)?
            }
            Kind::ShaderObjects(objects) => {
                let graphics = GraphicsState {
                    library: true,
                    smooth_lines: application.smooth_lines(),
                    counts_primitives: true,
                    ..GraphicsState::default()
                };
                state(
                    &Chain::default(),
                    &object_layout(&objects.shaders[0]),
                    graphics,
                )?
            }
        };
        Ok(Some(Self { stages, state }))
    }

    pub fn prepare(&self, target: &Target) -> Result<Prepared, Failure> {
        let constants = self.stages.iter().map(|stage| {
            let given = stage.specialization_info.iter();
            Vec::from_iter(given.flat_map(|given| given.values()))
        });
        let constants = Vec::from_iter(constants);
        let sources = self.stages.iter().zip(&constants);
        let sources = sources.map(|(stage, constants)| source(stage, constants));
        let sources = sources.collect::<Result<Vec<_>, _>>()?;
        Ok(raddle_compiler::prepare(&sources, &self.state, target)?)
    }
}

fn source<'a>(stage: &'a Stage, constants: &'a [(u32, u64)]) -> Result<Source<'a>, Failure> {
    let no_spirv = || Failure::Unsupported("a stage without SPIR-V".into());
    let bad_name = |_| Failure::Failed("the entry point's name is not UTF-8".into());
    let required = stage.p_next.get::<RequiredSubgroupSize>();
    Ok(Source {
        stage: state::stage(stage.stage)?,
        spirv: &stage.module.get().ok_or_else(no_spirv)?.words,
        entry_point: stage.name.to_str().map_err(bad_name)?,
        specialisation: constants,
        required_wave_size: required.map(|size| size.required_subgroup_size.min(255) as u8),
        allows_varying_wave_size: stage
            .flags
            .contains(StageFlags::ALLOW_VARYING_SUBGROUP_SIZE),
        requires_full_waves: stage.flags.contains(StageFlags::REQUIRE_FULL_SUBGROUPS),
    })
}

fn graphics_state(
    whole: &GraphicsPipeline,
    compiled_stages: usize,
    application: &Application,
) -> Result<GraphicsState, Failure> {
    let mut state = state::graphics(whole)?;
    // Stages beside a library's finished code are compiled as if they were a library too.
    state.library |= compiled_stages < whole.stages.len();
    state.counts_primitives = application.physical_device_features.counts_primitives();
    state.smooth_lines = application.smooth_lines() && state::may_smooth_lines(whole);
    Ok(state)
}

fn object_stage(shader: &ShaderObject) -> Stage {
    use vk::ShaderCreateFlagsEXT as Flags;
    let mut flags = StageFlags::empty();
    if shader.flags.contains(Flags::ALLOW_VARYING_SUBGROUP_SIZE) {
        flags |= StageFlags::ALLOW_VARYING_SUBGROUP_SIZE;
    }
    if shader.flags.contains(Flags::REQUIRE_FULL_SUBGROUPS) {
        flags |= StageFlags::REQUIRE_FULL_SUBGROUPS;
    }
    Stage {
        p_next: shader.p_next.clone(),
        flags,
        stage: shader.stage,
        module: shader.module.clone(),
        name: shader.name.clone(),
        specialization_info: shader.specialization_info.clone(),
    }
}

fn object_layout(shader: &ShaderObject) -> Ref<PipelineLayout> {
    Ref::new(PipelineLayout {
        set_layouts: shader.set_layouts.clone(),
        push_constant_ranges: shader.push_constant_ranges.clone(),
        ..PipelineLayout::default()
    })
}
