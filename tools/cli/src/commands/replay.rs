//! `raddle replay`

use std::process::ExitCode;
use std::sync::Arc;

use ash::prelude::VkResult;
use indicatif::ProgressBar;
use parking_lot::Mutex;
use raddle_capture::Object;
use raddle_capture::describe::{Kind, Pipeline};
use raddle_capture::foz::Key;
use raddle_capture::live::Factory;
use raddle_pipeline::settings::Settings;
use raddle_pipeline::thread_microseconds;
use rayon::prelude::*;
use serde::Serialize;

use crate::flags::{SelectFlags, start_workers};
use crate::gpu::{Adapter, Gpu};
use crate::input::{self, Inputs, Source};
use crate::summary::Reasons;
use crate::terminal::{self, counted};

/// Create the archived pipelines on the Vulkan driver, and nothing else
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    flags: SelectFlags,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Replayed {
    device: String,
    pipelines: u64,
    created: u64,
    /// The calling thread's CPU time for a pipeline, with its modules and layouts.
    median_microseconds: Option<u64>,
    #[serde(skip)]
    microseconds: Vec<u64>,
    reasons: Reasons,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        // The variables are for the layer, under which a replay often runs.
        let settings = self.flags.applied_to(Settings::default())?;
        start_workers(&settings)?;
        let opened = self.inputs.open(&settings.filter)?;
        let replayed = Mutex::new(Replayed::default());
        let progress = terminal::progress("Replaying", opened.count());
        for mut source in opened.sources {
            let mut keys = std::mem::take(&mut source.keys);
            while let Some(&first) = keys.first() {
                let application = source.application(first);
                let same = |key: &mut Key| {
                    *key == first || Arc::ptr_eq(&source.application(*key), &application)
                };
                let batch = Vec::from_iter(keys.extract_if(.., same));
                let adapter = Adapter::open(&application, |origin| origin.target.is_some().into())?;
                let gpu = adapter.into_gpu(&application, |info, create| create(info))?;
                replay(&gpu, &source, &batch, &replayed, &progress);
            }
        }
        drop(progress);
        let mut replayed = replayed.into_inner();
        let times = &mut replayed.microseconds;
        times.sort_unstable();
        replayed.median_microseconds = times.get(times.len() / 2).copied();
        if self.json {
            terminal::print_json(&replayed)?;
        } else {
            terminal::print(format_args!(
                "{} of {} created on {}\n{}",
                terminal::number(replayed.created),
                counted(replayed.pipelines, "pipeline"),
                replayed.device,
                replayed.reasons,
            ))?;
        }
        let success = replayed.created == replayed.pipelines;
        Ok(input::exit_code(opened.unreadable, success))
    }
}

fn replay(gpu: &Gpu, source: &Source, keys: &[Key], total: &Mutex<Replayed>, bar: &ProgressBar) {
    total.lock().device = gpu.adapter.origin.device.clone();
    let factory = Factory::new(&gpu.device);
    keys.iter().par_bridge().for_each(|&key| {
        log::debug!("creating {key}");
        let pipeline = source
            .pipeline_for_driver(key)
            .map_err(|failure| failure.to_string());
        let result = pipeline.and_then(|pipeline| {
            pipeline.check_complete()?;
            let start = thread_microseconds();
            create(gpu, &factory, &pipeline).map_err(|code| format!("the driver says {code:?}"))?;
            Ok(thread_microseconds() - start)
        });
        let mut total = total.lock();
        total.pipelines += 1;
        match result {
            Ok(microseconds) => {
                total.created += 1;
                total.microseconds.push(microseconds);
            }
            Err(reason) => (total.reasons).add("failed", &reason, key.id, &source.program(key)),
        }
        bar.inc(1);
    });
}

fn create(gpu: &Gpu, factory: &Factory, pipeline: &Object<Pipeline>) -> VkResult<()> {
    let mut builder = factory.builder();
    if pipeline.is_library() {
        // The factory keeps it for the pipelines that link it.
        return builder.handle(pipeline).map(drop);
    }
    // SAFETY: the builder makes valid create infos, and nothing else uses what is created.
    unsafe {
        if let Kind::ShaderObjects(objects) = &pipeline.kind {
            if !gpu.has_shader_objects {
                return Err(ash::vk::Result::ERROR_EXTENSION_NOT_PRESENT);
            }
            let extension =
                ash::ext::shader_object::Device::new(&gpu.adapter.instance, &gpu.device);
            let created = extension.create_shaders(&builder.shader_objects(objects)?, None);
            for shader in created.map_err(|(_, code)| code)? {
                extension.destroy_shader(shader, None);
            }
        } else {
            let handle = builder.create_pipeline(pipeline, std::ptr::null_mut(), None)?;
            gpu.device.destroy_pipeline(handle, None);
        }
    }
    Ok(())
}
