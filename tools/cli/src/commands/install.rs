//! `raddle install` and `raddle uninstall`

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use raddle_pipeline::output::{self, Output};
use raddle_pipeline::substitute::cache_directory;

use crate::libraries::{self, LAYER_32, LAYER_64, MANIFESTS};
use crate::{files, terminal};

/// Under the user's data directory, and apart from the captures, which outlast the layer.
const LIBRARIES: &str = "raddle-layer";

/// Install the layer for this user, so that RADDLE=1 turns it on in any program
#[derive(clap::Args)]
pub struct Install {}

/// Remove the layer and raddle's cache. Captures and dumps stay
#[derive(clap::Args)]
pub struct Uninstall {}

fn data_home() -> anyhow::Result<PathBuf> {
    output::data_home().context("there is no home directory; set XDG_DATA_HOME")
}

impl Install {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let home = data_home()?;
        let wide = libraries::find(LAYER_64.file)?;
        for (layer, source) in [
            (LAYER_64, Some(wide)),
            (LAYER_32, libraries::find(LAYER_32.file).ok()),
        ] {
            let library = home.join(LIBRARIES).join(layer.file);
            let manifest = home.join(MANIFESTS).join(layer.manifest_name);
            let Some(source) = source else {
                remove(&manifest, &home)?;
                remove(&library, &home)?;
                continue;
            };
            files::write(&library, fs::read(source)?)?;
            files::write(&manifest, layer.manifest(&library)?)?;
            terminal::print(format_args!("Installed {}\n", manifest.display()))?;
        }
        terminal::print("Turn it on with RADDLE=1 PROGRAM, or in Steam with RADDLE=1 %command%\n")?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Uninstall {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let home = data_home()?;
        let manifests =
            [LAYER_64, LAYER_32].map(|one| home.join(MANIFESTS).join(one.manifest_name));
        let others = [Some(home.join(LIBRARIES)), cache_directory()];
        let mut removed = false;
        for path in manifests.into_iter().chain(others.into_iter().flatten()) {
            if remove(&path, &home)? {
                terminal::print(format_args!("Removed {}\n", path.display()))?;
                removed = true;
            }
        }
        if !removed {
            terminal::print("Nothing was installed for this user\n")?;
        }
        if let Some(outputs) = Output::default_parent().filter(|path| path.exists()) {
            terminal::print(format_args!(
                "Your captures stay in {}\n",
                outputs.display()
            ))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Also removes the directories under `home` that this leaves empty. Returns whether it was there.
fn remove(path: &Path, home: &Path) -> anyhow::Result<bool> {
    let removed = match path.is_dir() {
        true => fs::remove_dir_all(path),
        false => fs::remove_file(path),
    };
    match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        result => result.with_context(|| format!("cannot remove {}", path.display()))?,
    }
    let parents = path.ancestors().skip(1);
    let mut parents = parents.take_while(|parent| parent.starts_with(home) && *parent != home);
    let _ = parents.try_for_each(fs::remove_dir);
    Ok(true)
}
