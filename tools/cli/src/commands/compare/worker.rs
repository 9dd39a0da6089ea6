//! The driver runs in processes of its own, so that a crash costs one pipeline.
//!
//! A worker reads requests from stdin and answers each on stdout, as lines of JSON.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitCode, Stdio};
use std::sync::Arc;

use anyhow::{Context, bail};
use parking_lot::Mutex;
use raddle_capture::Id;
use raddle_capture::describe::Application;
use raddle_capture::foz::{Key, Tag};
use raddle_isa::Chip;
use raddle_pipeline::rival::{Rival, Verdict};
use raddle_pipeline::settings;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::gpu::{Adapter, Gpu, shim};
use crate::input::{Files, Source};
use crate::libraries::own_command;

pub const COMMAND: &str = "compare-worker";

/// Sets our lines apart from any that a driver or a layer prints.
const MARK: &str = "raddle-worker:";

/// A worker's first line: the RADV that it found.
#[derive(Clone, Serialize, Deserialize)]
pub struct Greeting {
    pub device: String,
    pub driver: String,
    pub chip: String,
    pub mesa: String,
}

#[derive(Serialize, Deserialize)]
struct Request {
    files: Files,
    tag: u32,
    id: Id,
}

/// Workers that are not in use, and the way to start another.
pub struct Pool {
    chip: Option<Chip>,
    /// The shim's name for the chip, unless the GPU is there without it.
    gpu_id: Option<&'static str>,
    pub greeting: Greeting,
    idle: Mutex<Vec<Worker>>,
}

struct Worker {
    child: Child,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Pool {
    /// Uses the machine's own GPU if it is `chip`, or any AMD GPU if no chip is asked for.
    pub fn start(chip: Option<Chip>, otherwise: Chip) -> anyhow::Result<Self> {
        let pretended = chip.unwrap_or(otherwise);
        for gpu_id in [None, Some(pretended.name()), Some(pretended.gfx_name())] {
            if let Some((worker, greeting)) = Worker::start(chip, gpu_id)? {
                return Ok(Self {
                    chip,
                    gpu_id,
                    greeting,
                    idle: Mutex::new(vec![worker]),
                });
            }
        }
        let name = pretended.name();
        let chosen = shim::driver_variable().map(|name| format!(" from the drivers in {name}"));
        bail!(
            "cannot start RADV as {name}{}. Without that GPU, {}",
            chosen.unwrap_or_default(),
            shim::ADVICE
        )
    }

    pub fn judge(&self, files: &Files, key: Key) -> anyhow::Result<Verdict> {
        let idle = self.idle.lock().pop();
        let mut worker = match idle {
            Some(worker) => worker,
            None => {
                Worker::start(self.chip, self.gpu_id)?
                    .context("RADV did not start again")?
                    .0
            }
        };
        let request = Request {
            files: files.clone(),
            tag: key.tag.0,
            id: key.id,
        };
        let sent = send(&mut worker.requests, &request);
        if let Some(verdict) = sent.ok().and_then(|()| receive(&mut worker.answers)) {
            self.idle.lock().push(worker);
            return Ok(verdict);
        }
        Ok(Verdict {
            driver: self.greeting.driver.clone(),
            error: Some(format!("it crashed, with {}", worker.child.wait()?)),
            ..Verdict::default()
        })
    }
}

impl Worker {
    fn start(chip: Option<Chip>, gpu_id: Option<&str>) -> anyhow::Result<Option<(Self, Greeting)>> {
        let mut command = own_command()?;
        command.arg(COMMAND).args(chip.map(Chip::name));
        if let Some(gpu_id) = gpu_id {
            shim::pretend(&mut command, gpu_id, None);
        }
        like_for_like(&mut command);
        if !log::log_enabled!(log::Level::Debug) {
            command.stderr(Stdio::null());
        }
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.context("cannot start a process for the driver")?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (requests, answers) = pipes.context("the driver's process has no pipes")?;
        let mut worker = Self {
            child,
            requests,
            answers: BufReader::new(answers),
        };
        Ok(receive(&mut worker.answers).map(|greeting| (worker, greeting)))
    }
}

/// RADV adds culling code to vertex shaders, which our offline code lacks.
fn like_for_like(command: &mut Command) {
    let mut debug = std::env::var_os("RADV_DEBUG").unwrap_or_default();
    debug.push(",nocache,nonggc");
    command.env("RADV_DEBUG", debug).env(settings::DISABLE, "1");
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn send(pipe: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let line = format!("\n{MARK}{}\n", serde_json::to_string(message)?);
    pipe.write_all(line.as_bytes())?;
    pipe.flush()
}

/// `None` once the other side is gone.
fn receive<T: DeserializeOwned>(pipe: &mut impl BufRead) -> Option<T> {
    let mut lines = pipe.split(b'\n').map_while(Result::ok);
    lines.find_map(|line| serde_json::from_slice(line.strip_prefix(MARK.as_bytes())?).ok())
}

#[derive(clap::Args)]
pub struct Arguments {
    chip: Option<String>,
}

/// A device with a program's features. The rival borrows the device, so it goes first.
struct Bench {
    application: Arc<Application>,
    rival: Rival,
    _gpu: Gpu,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let origin = self.adapter(&Application::default())?.origin.clone();
        let greeting = Greeting {
            device: origin.device,
            driver: origin.driver,
            chip: origin.target.unwrap_or_default(),
            mesa: origin.mesa.unwrap_or_default(),
        };
        send(&mut io::stdout(), &greeting)?;
        let (mut source, mut bench) = (None, None);
        while let Some(request) = receive(&mut io::stdin().lock()) {
            let verdict = self.answer(request, &mut source, &mut bench);
            let verdict = verdict.unwrap_or_else(|error| Verdict {
                driver: greeting.driver.clone(),
                error: Some(format!("{error:#}")),
                ..Verdict::default()
            });
            send(&mut io::stdout(), &verdict)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn adapter(&self, application: &Application) -> anyhow::Result<Adapter> {
        let suits = |target: &Option<String>| {
            target.is_some() && (self.chip.is_none() || self.chip == *target)
        };
        let adapter = Adapter::open(application, |origin| suits(&origin.target).into())?;
        anyhow::ensure!(suits(&adapter.origin.target), "RADV has no such GPU");
        Ok(adapter)
    }

    /// Keeps the source and the device for the next request, which likely wants the same.
    fn answer(
        &self,
        request: Request,
        source: &mut Option<Source>,
        bench: &mut Option<Bench>,
    ) -> anyhow::Result<Verdict> {
        source.take_if(|source| source.files != request.files);
        let source = match source {
            Some(source) => source,
            None => source.insert(Source::open(request.files, None)?),
        };
        let pipeline = source.pipeline_for_driver(Tag(request.tag).key(request.id))?;
        let application = &pipeline.application;
        bench.take_if(|bench| !Arc::ptr_eq(&bench.application, application));
        let bench = match bench {
            Some(bench) => bench,
            None => bench.insert(self.bench(application)?),
        };
        Ok(bench.rival.judge(&pipeline))
    }

    fn bench(&self, application: &Arc<Application>) -> anyhow::Result<Bench> {
        let gpu = self
            .adapter(application)?
            .into_gpu(application, |info, create| {
                // SAFETY: the create info is valid.
                unsafe { raddle_radv::with_pipeline_binaries(info, create) }
                    .or_else(|_| create(info))
            })?;
        let lookup = gpu.adapter.instance.fp_v1_0().get_device_proc_addr;
        Ok(Bench {
            application: application.clone(),
            // SAFETY: every RADV has executable properties, and the bench keeps the device.
            rival: unsafe { Rival::new(&gpu.adapter.origin.driver, &gpu.device, lookup) },
            _gpu: gpu,
        })
    }
}
