//! `raddle selftest`: runs built-in shaders with the driver's code and with ours, and compares.

mod bindings;
mod cases;
mod scene;

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, ensure};
use ash::vk::{self, Handle};
use raddle_capture::describe::{Application, Kind, Libraries, Pipeline};
use raddle_capture::live::Factory;
use raddle_capture::member::Native;
use raddle_capture::{Object, Ref};
use raddle_pipeline::settings::DISABLE;
use raddle_pipeline::substitute::{Substituter, cache_directory};
use raddle_radv::{CreateInfo, Driver, Identity, with_pipeline_binaries};
use serde::Serialize;

use crate::gpu::{Adapter, Gpu};
use bindings::Bindings;
use cases::Case;
use scene::Scene;

/// Check substitution on this machine's GPU
///
/// Runs built-in shaders with the driver's code and with raddle's, and compares the results. A
/// pass lets RADDLE_UNVERIFIED=1 substitute on this driver build. Save your work first: wrong
/// code can hang a GPU.
#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    driver: String,
    verified: bool,
    passed: bool,
    cases: Vec<Verdict>,
}

#[derive(Serialize)]
struct Verdict {
    name: &'static str,
    failure: Option<String>,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        // SAFETY: there is no other thread yet. The layer would substitute the reference too.
        unsafe { std::env::set_var(DISABLE, "1") };
        let application = Application::default();
        let adapter = Adapter::open(&application, |origin| origin.target.is_some().into())?;
        let get_properties = adapter.instance.fp_v1_1().get_physical_device_properties2;
        // SAFETY: the physical device is the instance's own.
        let identity = unsafe { Identity::query(get_properties, adapter.physical) }
            .context("cannot substitute")?;
        // SAFETY: the create info is valid.
        let gpu = adapter.into_gpu(&application, |info, create| unsafe {
            with_pipeline_binaries(info, create)
        })?;

        // A failure, or a hang, must not leave an earlier pass on record.
        let record = cache_directory().map(|cache| identity.selftest_record(&cache));
        let record = record.context("there is no home directory to record the result in")?;
        let _ = std::fs::remove_file(&record);
        let cases = run_cases(&gpu, &identity)?;
        let report = Report {
            driver: identity.to_string(),
            verified: identity.is_verified(),
            passed: cases.iter().all(|case| case.failure.is_none()),
            cases,
        };
        if report.passed && !report.verified {
            let folder = record.parent().unwrap_or(&record);
            let written = std::fs::create_dir_all(folder)
                .and_then(|()| std::fs::write(&record, &report.driver));
            written.with_context(|| format!("cannot write {}", record.display()))?;
        }
        self.print(&report)?;
        Ok(ExitCode::from(u8::from(!report.passed)))
    }

    fn print(&self, report: &Report) -> anyhow::Result<()> {
        let mut out = std::io::stdout().lock();
        if self.json {
            return Ok(writeln!(out, "{}", serde_json::to_string_pretty(report)?)?);
        }
        for Verdict { name, failure } in &report.cases {
            match failure {
                None => writeln!(out, "ok      {name}")?,
                Some(failure) => writeln!(out, "FAILED  {name}: {failure}")?,
            }
        }
        let conclusion = match (report.passed, report.verified) {
            (false, _) => "failed: do not substitute on it",
            (true, true) => "passed",
            (true, false) => "passed: set RADDLE_UNVERIFIED=1 to substitute on it",
        };
        Ok(writeln!(out, "{} {conclusion}", report.driver)?)
    }
}

fn run_cases(gpu: &Gpu, identity: &Identity) -> anyhow::Result<Vec<Verdict>> {
    let lookup = gpu.adapter.instance.fp_v1_0().get_device_proc_addr;
    // SAFETY: the device outlives the driver.
    let driver = unsafe { Driver::new(gpu.device.handle(), lookup) };
    let substituter = match driver.and_then(|driver| Substituter::new(driver, identity, None)) {
        Ok(substituter) => substituter,
        Err(refusal) => {
            let failure = Some(refusal.to_string());
            return Ok(vec![Verdict {
                name: "calibration",
                failure,
            }]);
        }
    };
    // SAFETY: the only live handles in our descriptions are the libraries of the current case.
    let factory = unsafe { Factory::with_live_handles(&gpu.device) };
    let scene = Scene::new(gpu)?;
    let mut bench = Bench {
        factory: &factory,
        substituter,
        scene,
        ours: Vec::new(),
    };
    let verdicts = cases::all().into_iter().map(|case| Verdict {
        name: case.name,
        failure: bench.compare(case).err().map(|error| format!("{error:#}")),
    });
    let verdicts = verdicts.collect();
    for pipeline in bench.ours {
        // SAFETY: the pipeline is ours, and its run has ended.
        unsafe { gpu.device.destroy_pipeline(pipeline, None) };
    }
    Ok(verdicts)
}

struct Bench<'a> {
    factory: &'a Factory<'a>,
    substituter: Substituter,
    scene: Scene<'a>,
    ours: Vec<vk::Pipeline>,
}

impl Bench<'_> {
    fn compare(&mut self, case: Case) -> anyhow::Result<()> {
        let pipeline = Object::new(Pipeline::new(Arc::default(), case.pipeline));
        // Colours may round the other way.
        let (bind_point, tolerance) = match pipeline.graphics() {
            Some(_) => (vk::PipelineBindPoint::GRAPHICS, 1),
            None => (vk::PipelineBindPoint::COMPUTE, 0),
        };
        let reference = self.factory.builder().handle(&pipeline)?;
        let ours = self.substituted(&pipeline)?;
        let bindings = Bindings::new(&self.scene, case.scheme, self.factory)?;
        // SAFETY: both pipelines are of this kind, and have this layout.
        let (expected, found) = unsafe {
            (
                self.scene.run(reference, bind_point, &bindings)?,
                self.scene.run(ours, bind_point, &bindings)?,
            )
        };
        ensure!(
            expected.iter().any(|&byte| byte != 0),
            "the driver's own code had no effect"
        );
        let wrong = expected
            .iter()
            .zip(&found)
            .filter(|(expected, found)| expected.abs_diff(**found) > tolerance);
        match wrong.count() {
            0 => Ok(()),
            wrong => anyhow::bail!("{wrong} of {} bytes differ", expected.len()),
        }
    }

    /// Creates a pipeline and its libraries with our code.
    fn substituted(&mut self, pipeline: &Pipeline) -> anyhow::Result<vk::Pipeline> {
        let mut pipeline = pipeline.clone();
        if let Kind::Graphics(link) = &mut pipeline.kind
            && !link.libraries().is_empty()
        {
            let mut libraries = Vec::new();
            for library in link.libraries().iter().filter_map(Ref::get) {
                let handle = self.substituted(library)?.as_raw();
                libraries.push(Ref(Some(Object::with_handle(
                    Pipeline::clone(library),
                    handle,
                ))));
            }
            link.p_next.set(Libraries { libraries });
        }
        let pipeline = Object::new(pipeline);
        let mut builder = self.factory.builder();
        let info = match &pipeline.kind {
            Kind::Compute(compute) => CreateInfo::Compute(compute.write(&mut builder)?),
            Kind::Graphics(graphics) => CreateInfo::Graphics(graphics.write(&mut builder)?),
            Kind::ShaderObjects(_) => anyhow::bail!("shader objects are not substituted"),
        };
        // SAFETY: the builder keeps all that the create info points to.
        let handle = unsafe {
            match self.substituter.create(&pipeline, info, None)? {
                Some((handle, _)) => handle,
                None => builder.create_pipeline(&pipeline, std::ptr::null_mut(), None)?,
            }
        };
        self.ours.push(handle);
        Ok(handle)
    }
}
