//! Starts a program under the layer.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};
use std::{env, fs};

use anyhow::{Context, ensure};
use raddle_isa::Chip;
use raddle_pipeline::journal::{self, Event};
use raddle_pipeline::settings;
use tempfile::TempDir;

use crate::gpu::shim;
use crate::libraries::{self, LAYER_32, LAYER_64, MANIFESTS, VIRTUAL_GPU};

const EMULATED: [Chip; 13] = [
    Chip::BONAIRE,
    Chip::POLARIS10,
    Chip::VEGA10,
    Chip::NAVI10,
    Chip::NAVI21,
    Chip::VANGOGH,
    Chip::REMBRANDT,
    Chip::RAPHAEL_MENDOCINO,
    Chip::NAVI31,
    Chip::NAVI33,
    Chip::PHOENIX,
    Chip::STRIX1,
    Chip::GFX1201,
];

/// The variable with which a user hides the usual directories of implicit layers.
pub const ONLY_LAYER_PATH: &str = "VK_IMPLICIT_LAYER_PATH";

pub struct Launch {
    pub command: Command,
    /// Holds the manifests and the journal.
    directory: TempDir,
}

impl Launch {
    /// The program, with the layer turned on if it is installed.
    pub fn new(words: &[OsString]) -> anyhow::Result<Self> {
        let directory = TempDir::with_prefix("raddle-");
        let mut launch = Self {
            command: Command::new(&words[0]),
            directory: directory.context("cannot make a temporary directory")?,
        };
        let journal = launch.journal();
        fs::write(&journal, "")?;
        let command = launch.command.args(&words[1..]);
        command
            .env(settings::ENABLE, "1")
            .env(settings::JOURNAL, journal);
        Ok(launch)
    }

    fn journal(&self) -> PathBuf {
        self.directory.path().join("journal")
    }

    /// Shows the loader this build's layer. It keeps the first layer of each name, and reads
    /// configuration directories before data directories, so this one beats any that is installed.
    pub fn add_layer(&mut self) -> anyhow::Result<()> {
        let manifests = self.directory.path().join(MANIFESTS);
        fs::create_dir_all(&manifests)?;
        let narrow = libraries::find(LAYER_32.file)
            .ok()
            .map(|path| (LAYER_32, path));
        for (layer, path) in narrow
            .into_iter()
            .chain([(LAYER_64, libraries::find(LAYER_64.file)?)])
        {
            fs::write(manifests.join(layer.manifest_name), layer.manifest(&path)?)?;
        }
        let ahead_of = |first: &OsStr, rest: &OsStr| [first, rest].join(OsStr::new(":"));
        let others = env::var_os("XDG_CONFIG_DIRS").filter(|given| !given.is_empty());
        let others = others.unwrap_or("/etc/xdg".into());
        let directories = ahead_of(self.directory.path().as_ref(), &others);
        self.command
            .env("XDG_CONFIG_DIRS", directories)
            .env_remove(settings::DISABLE);
        if let Some(others) = env::var_os(ONLY_LAYER_PATH) {
            self.command
                .env(ONLY_LAYER_PATH, ahead_of(manifests.as_ref(), &others));
        }
        Ok(())
    }

    pub fn add_virtual_gpu(&mut self, chip: Chip) -> anyhow::Result<()> {
        ensure!(
            EMULATED.contains(&chip),
            "the virtual GPU can be one of {}",
            EMULATED.map(Chip::name).join(", ")
        );
        ensure!(
            shim::is_installed(),
            "the virtual GPU cannot start: {}",
            shim::ADVICE
        );
        // `LD_PRELOAD` splits at spaces, which the library's own path may have.
        let link = self.directory.path().join(VIRTUAL_GPU);
        std::os::unix::fs::symlink(libraries::find(VIRTUAL_GPU)?, &link)?;
        shim::pretend(&mut self.command, chip.name(), Some(&link));
        Ok(())
    }

    /// Runs the program to its end, and returns what the layer reported.
    pub fn run(mut self) -> anyhow::Result<(ExitStatus, Vec<Event>)> {
        let program = self.command.get_program().display().to_string();
        let mut child = self
            .command
            .spawn()
            .with_context(|| format!("cannot run {program}"))?;
        CHILD.store(child.id().cast_signed(), Ordering::Relaxed);
        // The terminal sends these two to the program as well. It decides, and then we sum up.
        let mut handlers = [
            (libc::SIGINT, libc::SIG_IGN),
            (libc::SIGQUIT, libc::SIG_IGN),
            (libc::SIGTERM, pass_on as *const () as libc::sighandler_t),
            (libc::SIGHUP, pass_on as *const () as libc::sighandler_t),
        ];
        swap_handlers(&mut handlers);
        let status = child.wait();
        swap_handlers(&mut handlers);
        Ok((status?, journal::read(&self.journal()).unwrap_or_default()))
    }
}

static CHILD: AtomicI32 = AtomicI32::new(0);

extern "C" fn pass_on(signal: libc::c_int) {
    // SAFETY: `kill` may be called in a handler, which is in place only while the child lives.
    unsafe { libc::kill(CHILD.load(Ordering::Relaxed), signal) };
}

fn swap_handlers(handlers: &mut [(libc::c_int, libc::sighandler_t)]) {
    for (signal, handler) in handlers {
        // SAFETY: each handler is ours or the one that ours replaced.
        *handler = unsafe { libc::signal(*signal, *handler) };
    }
}

/// As a shell gives it.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    ExitCode::from(code.unwrap_or(1) as u8)
}
