//! `raddle doctor`

mod causes;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};
use std::{env, fs};

use raddle_capture::describe::Application;
use raddle_pipeline::journal::Event;
use raddle_pipeline::output::{self, Output};
use raddle_pipeline::plain;
use raddle_pipeline::settings::{self, Scope, Settings};
use raddle_radv::Identity;
use serde::{Deserialize, Serialize};

use crate::gpu::Adapter;
use crate::launch::{Launch, ONLY_LAYER_PATH};
use crate::libraries::{self, LAYER_32, LAYER_64, Layer, MANIFESTS};
use crate::terminal::{self, counted};

const STEAM_FLATPAK: &str = "com.valvesoftware.Steam";

/// Say whether the layer loads, and if not, why
#[derive(clap::Args)]
pub struct Arguments {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// Open Vulkan and print what is there
    #[arg(long, hide = true)]
    probe: bool,
    /// A program to try with the installed layer
    #[arg(value_name = "PROGRAM", trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Grade {
    Ok,
    Note,
    Problem,
}

#[derive(Serialize, Deserialize)]
struct Finding {
    grade: Grade,
    text: String,
}

#[derive(Default, Serialize, Deserialize)]
struct Findings(Vec<Finding>);

impl Arguments {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let mut findings = Findings::default();
        if self.probe {
            findings.check_driver();
            terminal::print_json(&findings)?;
            return Ok(ExitCode::SUCCESS);
        }
        let has_narrow = findings.check_installation();
        findings.check_variables();
        findings.check_loading()?;
        findings.check_sandboxes();
        match self.command.is_empty() {
            true => findings.check_earlier_runs(),
            false => findings.check_program(&self.command, has_narrow)?,
        }
        if self.json {
            terminal::print_json(&findings)?;
        } else {
            for Finding { grade, text } in &findings.0 {
                let grade = ["ok", "note", "PROBLEM"][*grade as usize];
                terminal::print(format_args!("{grade:<8} {}\n", plain(text)))?;
            }
        }
        Ok(terminal::exit_code(
            findings.0.iter().all(|one| one.grade != Grade::Problem),
        ))
    }
}

/// The manifest that the loader would take, and the library that it names.
fn installed(layer: &Layer) -> Option<(PathBuf, Option<PathBuf>)> {
    let directories = [Some("/etc".into()), output::data_home()]
        .into_iter()
        .flatten();
    let directories = directories.chain(libraries::data_directories());
    let mut manifests = directories.map(|one| one.join(MANIFESTS).join(layer.manifest_name));
    let manifest = manifests.find(|path| path.exists())?;
    let library = || {
        let json: serde_json::Value = serde_json::from_slice(&fs::read(&manifest).ok()?).ok()?;
        let path = manifest
            .parent()?
            .join(json["layer"]["library_path"].as_str()?);
        path.canonicalize().ok()
    };
    let library = library();
    Some((manifest, library))
}

impl Findings {
    fn add(&mut self, grade: Grade, text: impl ToString) {
        let text = text.to_string();
        self.0.push(Finding { grade, text });
    }

    /// Returns whether there is a layer for 32-bit programs.
    fn check_installation(&mut self) -> bool {
        match installed(&LAYER_64) {
            None => self.add(Grade::Problem, causes::not_installed()),
            Some((manifest, None)) => self.add(
                Grade::Problem,
                format!(
                    "{} names no library that exists: run `raddle install`",
                    manifest.display()
                ),
            ),
            Some((manifest, Some(library))) => {
                self.add(
                    Grade::Ok,
                    format!("the layer is installed: {}", manifest.display()),
                );
                let own = libraries::find(LAYER_64.file)
                    .ok()
                    .and_then(|path| fs::read(path).ok());
                if own.is_some() && own != fs::read(library).ok() {
                    self.add(
                        Grade::Note,
                        "it is from another build; `raddle install` updates it",
                    );
                }
            }
        }
        let has_narrow = matches!(installed(&LAYER_32), Some((_, Some(_))));
        if !has_narrow {
            self.add(
                Grade::Note,
                "there is no layer for 32-bit programs; the packages have one",
            );
        }
        has_narrow
    }

    fn check_variables(&mut self) {
        let disabling = [
            settings::DISABLE,
            ONLY_LAYER_PATH,
            "VK_LOADER_LAYERS_DISABLE",
        ];
        let effects = [
            (
                Grade::Problem,
                "which turns the layer off whatever its value",
            ),
            (
                Grade::Note,
                "so newer loaders look for implicit layers only there",
            ),
            (Grade::Note, "which can turn the layer off"),
        ];
        for (name, (grade, effect)) in disabling.into_iter().zip(effects) {
            if let Some(value) = env::var_os(name) {
                self.add(grade, format!("{name} is set to {value:?}, {effect}"));
            }
        }
        if let Some(value) = env::var_os(settings::ENABLE).filter(|value| value != "1") {
            self.add(
                Grade::Problem,
                format!("RADDLE is {value:?}, but the loader takes only 1"),
            );
        }
        for complaint in Settings::from_variables(env::vars_os(), Scope::Layer).1 {
            self.add(Grade::Problem, complaint);
        }
    }

    /// Starts this program again with the layer on, so that the real loader decides.
    fn check_loading(&mut self) -> anyhow::Result<()> {
        let mut words = libraries::launch_words()?;
        words.extend(["doctor", "--probe"].map(OsString::from));
        let mut launch = Launch::new(&words)?;
        let answer = tempfile::NamedTempFile::new()?;
        let command = launch
            .command
            .stdout(answer.reopen()?)
            .stderr(Stdio::null());
        command
            .env("RADDLE_DUMP", "none")
            .env_remove("RADDLE_PROGRAM");
        let (status, events) = launch.run()?;
        match serde_json::from_reader::<_, Self>(answer) {
            Ok(driver) => self.0.extend(driver.0),
            Err(_) => self.add(
                Grade::Problem,
                format!("starting Vulkan ended with {status}"),
            ),
        }
        match events.is_empty() {
            true => self.add(
                Grade::Problem,
                "with RADDLE=1 the loader does not load the layer",
            ),
            false => self.add(Grade::Ok, "with RADDLE=1 the loader loads the layer"),
        }
        Ok(())
    }

    fn check_driver(&mut self) {
        let adapter =
            match Adapter::open(&Application::default(), |one| one.target.is_some().into()) {
                Ok(adapter) => adapter,
                Err(error) => return self.add(Grade::Problem, format!("{error:#}")),
            };
        self.add(
            Grade::Ok,
            format!("{} runs {}", adapter.origin.device, adapter.origin.driver),
        );
        let properties = adapter.instance.fp_v1_1().get_physical_device_properties2;
        // SAFETY: the physical device is the instance's own.
        let identity = unsafe { Identity::query(properties, adapter.physical) };
        match identity.and_then(|identity| identity.admit(false, None)) {
            Ok(()) => self.add(Grade::Ok, "substitution is available"),
            Err(refusal) => self.add(
                Grade::Note,
                format!("dumps only, no substitution: {refusal}"),
            ),
        }
    }

    fn check_sandboxes(&mut self) {
        let home = env::home_dir().unwrap_or_default();
        if let Some(advice) = causes::flatpak(STEAM_FLATPAK) {
            self.add(
                Grade::Note,
                format!("Steam is installed as a Flatpak: {advice}"),
            );
        }
        let has_steam =
            home.join(".steam").exists() || env::var_os("PRESSURE_VESSEL_RUNTIME").is_some();
        let out = Settings::from_variables(env::vars_os(), Scope::Layer).0.out;
        if let Some(out) = out.or_else(Output::default_parent)
            && has_steam
            && !out.starts_with(&home)
        {
            let advice = "share it with PRESSURE_VESSEL_FILESYSTEMS_RW";
            self.add(
                Grade::Note,
                format!("Steam's container may not see {}: {advice}", out.display()),
            );
        }
    }

    fn check_earlier_runs(&mut self) {
        for root in output::entries(&Output::default_parent().unwrap_or_default()) {
            let output = Output::new(&root);
            let program = root.file_name().unwrap_or_default().display();
            if !output.captures().is_empty() {
                let dumps = counted(output.ids().len() as u64, "dump");
                self.add(Grade::Ok, format!("{program}: captured, with {dumps}"));
            } else if output.capture_directory().is_dir() {
                self.add(
                    Grade::Note,
                    format!("{program}: the layer loaded, and saw no pipelines"),
                );
            }
        }
    }

    fn check_program(&mut self, words: &[OsString], has_narrow: bool) -> anyhow::Result<()> {
        let mut launch = Launch::new(words)?;
        launch.command.stdout(std::io::stderr());
        let (_, events) = launch.run()?;
        let count = |is: fn(&Event) -> bool| events.iter().filter(|event| is(event)).count() as u64;
        let created = count(|event| matches!(event, Event::Created { .. }));
        let hidden = count(|event| matches!(event, Event::Hidden));
        let program = words[0].display();
        if created > 0 {
            self.add(
                Grade::Ok,
                format!("{program}: the layer saw {}", counted(created, "pipeline")),
            );
        } else if !events.is_empty() {
            let cause = match hidden {
                0 => "it may be a launcher, or draw with OpenGL",
                _ => "its own are made from binaries or identifiers; clear its shader cache",
            };
            self.add(
                Grade::Problem,
                format!("{program}: the layer loaded, and saw no pipelines: {cause}"),
            );
        } else {
            let cause = causes::never_loaded(words, has_narrow);
            self.add(
                Grade::Problem,
                format!("{program}: the layer never loaded: {cause}"),
            );
        }
        Ok(())
    }
}
