//! A scratch directory with a user's shaders in it, and the commands that a user runs there.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use ash::vk::ShaderStageFlags as Stage;
use raddle_tests::amber::shader;
use raddle_tests::rig::{self, Driver, Series};
use serde_json::Value;
use tempfile::TempDir;

pub const RADV: Driver = Driver::Shim(Series::Mesa25, "navi31");

pub const COMPUTE: &str = "#version 450
layout(local_size_x = 64) in;
layout(constant_id = 0) const uint number = 0;
layout(binding = 0) buffer Words { uint words[]; };
void main() {
    for (uint i = 0; i < words[0]; i++) words[gl_GlobalInvocationID.x + i] += number;
}";

const VERTEX: &str = "#version 450
layout(location = 0) out float shade;
void main() { shade = gl_VertexIndex; gl_Position = vec4(shade); }";

const FRAGMENT: &str = "#version 450
layout(location = 0) in float shade;
layout(location = 0) out vec4 colour;
void main() { colour = vec4(shade * 0.5); }";

pub struct Desk(TempDir);

pub fn spirv(stage: Stage, source: &str) -> Vec<u8> {
    let words = shader::glsl(stage, source, "spv1.0").unwrap();
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Runs a command that must end with `status`.
#[track_caller]
pub fn ends_with(status: i32, command: &mut Command) -> Output {
    let output = command.output().unwrap();
    let said = text(&output.stdout) + &text(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{said}");
    output
}

impl Desk {
    /// Its path has a space and an accent, as people's do.
    pub fn new() -> Self {
        let desk = Self(TempDir::with_prefix("Mes données ").unwrap());
        desk.write("compute.spv", spirv(Stage::COMPUTE, COMPUTE));
        desk.write("vertex.spv", spirv(Stage::VERTEX, VERTEX));
        desk.write("fragment.spv", spirv(Stage::FRAGMENT, FRAGMENT));
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The names in a directory, sorted.
    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).into_iter().flatten();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names = Vec::from_iter(names);
        names.sort();
        names
    }

    /// Has the command run here, with a home of its own.
    pub fn at_home(&self, mut command: Command) -> Command {
        command
            .current_dir(self.0.path())
            .env("HOME", self.path("home"));
        command
            .env_remove("XDG_DATA_HOME")
            .env_remove("XDG_CACHE_HOME");
        command
    }

    /// `raddle`, with arguments that are split at spaces.
    pub fn raddle(&self, line: &str) -> Command {
        let mut command = self.at_home(Command::new(rig::raddle()));
        command.args(line.split_whitespace());
        command
    }

    /// The same on a driver.
    pub fn raddle_on(&self, driver: Driver, line: &str) -> Command {
        let mut command = self.at_home(driver.command(rig::raddle()));
        command.args(line.split_whitespace());
        command
    }

    /// A scene of the staged program on RADV, without the layer.
    pub fn scene_alone(&self, program: impl AsRef<OsStr>, scene: &str) -> Command {
        let mut command = self.at_home(RADV.command(program));
        let mut words = scene.split(' ');
        command.args(words.next()).arg(".").args(words);
        command
    }

    /// The same under the layer as a player turns it on, with `out` for its output.
    pub fn scene(&self, scene: &str) -> Command {
        let mut command = self.scene_alone(rig::built("staged"), scene);
        self.add_layer(&mut command);
        command
    }

    pub fn add_layer(&self, command: &mut Command) {
        rig::load_layer(command, &self.path("data")).unwrap();
        command.env("RADDLE_OUT", "out");
    }

    /// What a `raddle` command prints with `--json`. It must succeed.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        let output = ends_with(0, self.raddle(line).arg("--json"));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// The pipelines of an input, each of which must be whole.
    #[track_caller]
    pub fn captured(&self, input: &str) -> Vec<Value> {
        self.json(&format!("corpus list {input}"))
            .as_array()
            .unwrap()
            .clone()
    }

    /// Each `pipeline.json` of an output directory.
    pub fn records(&self, out: &str) -> Vec<Value> {
        let ids = self.list(&format!("{out}/pipelines")).into_iter();
        let files = ids.map(|id| self.read(&format!("{out}/pipelines/{id}/pipeline.json")));
        files
            .map(|file| serde_json::from_slice(&file).unwrap())
            .collect()
    }

    /// Each file of each dump.
    pub fn dumps(&self, out: &str) -> Vec<(String, Vec<u8>)> {
        let mut files = Vec::new();
        for id in self.list(&format!("{out}/pipelines")) {
            for name in self.list(&format!("{out}/pipelines/{id}")) {
                let bytes = self.read(&format!("{out}/pipelines/{id}/{name}"));
                files.push((format!("{id}/{name}"), bytes));
            }
        }
        files
    }
}
