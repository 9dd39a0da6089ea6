//! The tests that there are: our own scripts, and other people's under `../shared/suites`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;

use super::window;
use crate::rig;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum List {
    /// Our own scripts, in tests/scripts
    Own,
    /// Compute scripts of the Vulkan CTS and of Amber that fail when nothing executes
    Compute,
    /// The same for graphics
    Graphics,
    /// Piglit's compute tests, through Zink
    PiglitCompute,
    /// A sample of piglit's other shader tests, through Zink
    PiglitGraphics,
    /// All of piglit's shader tests, including those that no driver passes
    PiglitAll,
}

/// The program that runs a test.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Runner {
    Amber { target_env: String },
    Piglit,
}

#[derive(Clone, Debug)]
pub struct Test {
    pub name: String,
    pub path: PathBuf,
    pub runner: Runner,
}

/// What a test asks of its runner. In this order, neighbours mostly share a device or a context.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Needs {
    runner: Runner,
    pub window: Option<window::Size>,
    requirements: Vec<String>,
}

impl Needs {
    pub fn share_a_process(&self, other: &Needs) -> bool {
        self.runner == other.runner && self.window == other.window
    }
}

impl Test {
    /// A file of either runner, told apart by its extension.
    pub fn file(path: impl Into<PathBuf>) -> Test {
        let path = path.into();
        let runner = match path.extension() {
            Some(extension) if extension == "shader_test" => Runner::Piglit,
            _ => Runner::Amber {
                target_env: "spv1.3".into(),
            },
        };
        let name = match path.strip_prefix(piglit_dir()) {
            Ok(name) => format!("piglit/{}", name.display()),
            Err(_) => path
                .strip_prefix(rig::root())
                .unwrap_or(&path)
                .display()
                .to_string(),
        };
        Test { name, path, runner }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.path).unwrap_or_default()).into_owned()
    }

    pub(super) fn needs(&self) -> Needs {
        const STARTS: [&str; 5] = [
            "GL ",
            "GLSL ",
            "SIZE ",
            "DEVICE_EXTENSION",
            "DEVICE_FEATURE robust",
        ];
        let text = self.text();
        let lines = text.lines().map(str::trim);
        let requirements = lines.filter(|line| STARTS.iter().any(|start| line.starts_with(start)));
        Needs {
            runner: self.runner.clone(),
            window: window::smaller(&text).filter(|_| self.runner == Runner::Piglit),
            requirements: requirements.map(String::from).collect(),
        }
    }

    /// Some tests only link or clear. Zink never submits a draw whose result nobody asks for.
    pub fn runs_a_shader(&self) -> bool {
        let bytes = fs::read(&self.path).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let has = |wanted: &[&str]| {
            let mut commands = text
                .lines()
                .filter(|line| !line.starts_with("verify program_"))
                .filter_map(|line| line.split_whitespace().next());
            commands.any(|word| wanted.contains(&word))
        };
        has(&["draw", "multidraw", "compute", "RUN"])
            && (self.runner != Runner::Piglit || has(&["probe", "relative", "verify"]))
    }

    /// Whether it has geometry or tessellation stages, or transform feedback.
    pub fn has_more_stages(&self) -> bool {
        const SIGNS: [&str; 7] = [
            "[geometry shader",
            "[tessellation ",
            "SHADER geometry",
            "SHADER tessellation_",
            "TYPE geometry",
            "TYPE tessellation_",
            "\nxfb ",
        ];
        let text = self.text();
        SIGNS.iter().any(|sign| text.contains(sign))
    }
}

impl List {
    /// The list's tests. Where they are absent, says so and gives none.
    pub fn tests(self) -> Result<Vec<Test>> {
        match self {
            List::Own => files(&rig::root().join("tests/scripts"), "amber"),
            List::PiglitAll if !rig::fetched("zink") => Ok(Vec::new()),
            List::PiglitAll => files(&piglit_dir(), "shader_test"),
            List::Compute => amber("telling-compute.txt"),
            List::Graphics => amber("telling-graphics.txt"),
            List::PiglitCompute => piglit("pass-compute.txt"),
            List::PiglitGraphics => piglit("pass-graphics-sample.txt"),
        }
    }
}

pub fn piglit_dir() -> PathBuf {
    rig::rig_dir().join("bookworm/root/usr/lib/x86_64-linux-gnu/piglit")
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

fn files(directory: &Path, kind: &str) -> Result<Vec<Test>> {
    let mut tests = Vec::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path.is_dir() {
            tests.extend(files(&path, kind)?);
        } else if path.extension().is_some_and(|extension| extension == kind) {
            tests.push(Test::file(path));
        }
    }
    tests.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(tests)
}

fn amber(list: &str) -> Result<Vec<Test>> {
    let mut tests = Vec::new();
    for suite in ["amber-tests", "vk-cts-amber"] {
        let Some(directory) = rig::shared(&format!("suites/{suite}")) else {
            continue;
        };
        let results = read(&directory.join("results.tsv"))?;
        let rows = results.lines().map(|row| row.split('\t'));
        let environments: HashMap<_, _> = rows
            .filter_map(|mut row| Some((row.next()?, row.nth(1)?)))
            .collect();
        for name in read(&directory.join(list))?.lines() {
            let target_env = environments.get(name).unwrap_or(&"spv1.0").to_string();
            tests.push(Test {
                name: format!("{suite}/{name}"),
                path: directory.join("tests").join(name),
                runner: Runner::Amber { target_env },
            });
        }
    }
    Ok(tests)
}

fn piglit(list: &str) -> Result<Vec<Test>> {
    let directory = rig::shared("suites/piglit-zink").filter(|_| rig::fetched("zink"));
    let Some(directory) = directory else {
        return Ok(Vec::new());
    };
    let test = |name| Test::file(piglit_dir().join(name));
    Ok(read(&directory.join(list))?.lines().map(test).collect())
}
