//! Commands that run on the drivers and tools that `tools/rig` unpacks, and the paths of what
//! the workspace builds.

use std::ffi::OsStr;
use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use clap::ValueEnum;
use raddle_isa::{Chip, Generation};

/// The chips that every suite runs on, by the names that Mesa's DRM shim knows.
pub const CHIPS: [&str; 2] = ["navi21", "navi31"];

/// A chip of each other generation, for which the corpus is compiled and checked too.
pub const OTHER_CHIPS: &[&str] = &[
    "bonaire",
    "polaris10",
    "vega10",
    "navi10",
    "strix1",
    "gfx1201",
];

/// A Mesa release series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Series {
    #[value(name = "25.0", alias = "25")]
    Mesa25,
    #[value(name = "26.1", alias = "26")]
    Mesa26,
}

impl Series {
    pub const ALL: [Series; 2] = [Series::Mesa25, Series::Mesa26];

    fn major(self) -> u32 {
        match self {
            Series::Mesa25 => 25,
            Series::Mesa26 => 26,
        }
    }
}

/// A Vulkan driver to run a program on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver<'chip> {
    Lavapipe,
    /// RADV over the DRM shim alone: it compiles for the chip, and executes nothing.
    Shim(Series, &'chip str),
    /// RADV over the virtual GPU, which executes what it submits.
    VirtualGpu(Series, &'chip str),
}

impl Driver<'_> {
    /// The virtual GPU as each chip under each series.
    pub fn virtual_gpus() -> impl Iterator<Item = Driver<'static>> {
        Series::ALL
            .into_iter()
            .flat_map(|series| CHIPS.map(|chip| Driver::VirtualGpu(series, chip)))
    }

    /// Whether it is a chip before GFX10, for which RADV leaves out features that many tests need.
    pub fn lacks_features(self) -> bool {
        let (Driver::Shim(_, chip) | Driver::VirtualGpu(_, chip)) = self else {
            return false;
        };
        Chip::from_name(chip).is_some_and(|chip| chip.generation() < Generation::Gfx10)
    }

    /// Runs `program` on this driver. The rig's own programs, like `vkcube`, go by bare name.
    pub fn command(self, program: impl AsRef<OsStr>) -> Command {
        self.wrapped(&[], program.as_ref())
    }

    /// Like [`Driver::command`], with an X display of its own.
    pub fn windowed(self, program: impl AsRef<OsStr>) -> Command {
        self.wrapped(&["xvfb".as_ref(), script().as_ref()], program.as_ref())
    }

    /// Runs an OpenGL program through Zink on this driver. Needs the rig's `zink` set.
    pub fn zink(self, program: impl AsRef<OsStr>) -> Command {
        self.wrapped(&["zink".as_ref()], program.as_ref())
    }

    /// Like [`Driver::zink`], with an X display of its own.
    pub fn zink_windowed(self, program: impl AsRef<OsStr>) -> Command {
        let script = script();
        let wrappers = ["xvfb".as_ref(), script.as_ref(), "zink".as_ref()];
        self.wrapped(&wrappers, program.as_ref())
    }

    /// Runs a program of the rig's `programs` set, which needs Mesa 26.1.
    pub fn real_program(self, program: impl AsRef<OsStr>) -> Command {
        self.wrapped(&["programs".as_ref()], program.as_ref())
    }

    /// Runs `program` on the virtual GPU where it can start `wine64`, with DXVK's options for
    /// RADV, a display and no network. Needs the rig's `wine` set.
    pub fn with_wine(self, program: impl AsRef<OsStr>) -> Command {
        self.start(&[], "wine", program.as_ref())
    }

    /// Runs vkmark on the X display that the caller sets. It is a Debian 13 program.
    pub fn vkmark(self) -> Command {
        let mut command = match self {
            Driver::Shim(Series::Mesa26, _) | Driver::VirtualGpu(Series::Mesa26, _) => {
                self.command("vkmark")
            }
            _ => {
                let mut command = self.command(script());
                command.args(["trixie", "vkmark"]);
                command
            }
        };
        let files = rig_dir().join("trixie/root/usr");
        command
            .args(["--winsys", "xcb", "--winsys-dir"])
            .arg(files.join("lib/x86_64-linux-gnu/vkmark"));
        command.arg("--data-dir").arg(files.join("share/vkmark"));
        command
    }

    fn wrapped(self, wrappers: &[&OsStr], program: &OsStr) -> Command {
        self.start(wrappers, "vgpu", program)
    }

    /// `virtual_gpu` is the rig's command for it, without the series.
    fn start(self, wrappers: &[&OsStr], virtual_gpu: &str, program: &OsStr) -> Command {
        let mut command = Command::new(script());
        command.args(wrappers).env("RIG_BUILD_DIR", build_dir());
        // A warm cache would hide compiles from the tests, and fill the user's home.
        command.env("MESA_SHADER_CACHE_DISABLE", "true");
        match self {
            Driver::Lavapipe => command.arg("lavapipe"),
            Driver::Shim(series, chip) => command
                .arg(format!("radv{}", series.major()))
                .env("AMDGPU_GPU_ID", chip),
            Driver::VirtualGpu(series, chip) => command
                .arg(format!("{virtual_gpu}{}", series.major()))
                .env("AMDGPU_GPU_ID", chip),
        };
        command.arg(program);
        command
    }
}

impl fmt::Display for Driver<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Driver::Lavapipe => write!(f, "lavapipe"),
            Driver::Shim(series, chip) => write!(f, "{chip} shim, Mesa {}", series.major()),
            Driver::VirtualGpu(series, chip) => write!(f, "{chip}, Mesa {}", series.major()),
        }
    }
}

/// Runs one of the rig's tools: `glslangValidator`, `spirv-as`, `llvm-mc-22`…
pub fn tool(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(script());
    command.arg("with").arg(program);
    command
}

/// Runs its arguments with an X display.
pub fn xvfb() -> Command {
    let mut command = Command::new(script());
    command.arg("xvfb");
    command
}

/// Runs a command to its end, and panics with all its output unless it succeeded.
#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    let output = match command.output() {
        Ok(output) => output,
        Err(error) => panic!("{command:?} did not start: {error}"),
    };
    assert!(
        output.status.success(),
        "{command:?} ended with {}\n{}{}",
        output.status,
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    output
}

/// The root of the repository.
pub fn root() -> &'static Path {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    tests.parent().unwrap_or(tests)
}

fn script() -> PathBuf {
    root().join("tools/rig")
}

/// Where the rig is unpacked.
pub fn rig_dir() -> PathBuf {
    root().join("target/rig")
}

/// The profile directory that the running test or tool was built in.
pub fn build_dir() -> PathBuf {
    let program = std::env::current_exe().unwrap_or_default();
    let profile = program.ancestors().find(|dir| dir.join("deps").is_dir());
    // Under Debian 13's loader, the running program is that loader.
    profile.map_or_else(|| root().join("target/debug"), Path::to_path_buf)
}

/// A program or library of the workspace. `cargo test` does not build these.
#[track_caller]
pub fn built(name: &str) -> PathBuf {
    let path = build_dir().join(name);
    assert!(path.exists(), "{name} is missing: run `cargo build`");
    path
}

/// The `raddle` program.
pub fn raddle() -> PathBuf {
    built("raddle")
}

/// The layer's shared library.
pub fn layer() -> PathBuf {
    built("libraddle_layer.so")
}

/// Has a command load the layer that the workspace built. Its manifest, cache and default
/// output go under `scratch`.
pub fn load_layer(command: &mut Command, scratch: &Path) -> std::io::Result<()> {
    let manifest = serde_json::json!({
        "file_format_version": "1.1.2",
        "layer": {
            "name": "VK_LAYER_RADDLE_compiler",
            "type": "GLOBAL",
            "library_path": layer(),
            "api_version": "1.4.0",
            "implementation_version": "1",
            "description": "raddle",
            "disable_environment": { "RADDLE_DISABLE": "1" },
        },
    });
    let layers = scratch.join("vulkan/implicit_layer.d");
    std::fs::create_dir_all(&layers)?;
    std::fs::write(layers.join("raddle.json"), manifest.to_string())?;
    command.env("RADDLE", "1");
    command
        .env("XDG_DATA_HOME", scratch)
        .env("XDG_CACHE_HOME", scratch);
    Ok(())
}

/// A path under `../shared`, which holds other people's shaders and suites. Where it is absent,
/// says that the test is skipped.
pub fn shared(path: &str) -> Option<PathBuf> {
    present(root().join("../shared").join(path))
}

/// Whether `tools/rig fetch SET` has run. If not, says that the test is skipped.
pub fn fetched(set: &str) -> bool {
    present(rig_dir().join(format!("{set}.done"))).is_some()
}

fn present(path: PathBuf) -> Option<PathBuf> {
    if path.exists() {
        return Some(path);
    }
    skipped(&format!("{} is absent", path.display()));
    None
}

/// Says that the running test is skipped, and why.
fn skipped(reason: &str) {
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    // The test harness hides what `eprintln!` writes in a test that passes.
    let _ = writeln!(std::io::stderr(), "SKIPPED {test}: {reason}");
}
