//! Where the layer and the virtual GPU are, and the manifest that shows the loader to the layer.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, bail};
use raddle_capture::Id;
use raddle_pipeline::substitute::cache_directory;
use serde_json::Value;

use crate::files;

pub const LAYER: &str = "libraddle_layer.so";
pub const VIRTUAL_GPU: &str = "libraddle_virtual_gpu.so";

/// Empty, except in a release build: see `build.rs`.
static CARRIED: [(&str, &[u8]); 2] = [
    (
        LAYER,
        include_bytes!(concat!(env!("OUT_DIR"), "/libraddle_layer.so")),
    ),
    (
        VIRTUAL_GPU,
        include_bytes!(concat!(env!("OUT_DIR"), "/libraddle_virtual_gpu.so")),
    ),
];

/// Where the loader looks for implicit layers, under each data directory.
pub const MANIFESTS: &str = "vulkan/implicit_layer.d";

/// The layer for programs of one word size.
pub struct Layer {
    pub manifest_name: &'static str,
    manifest: &'static str,
    /// Where the library is, among the others.
    pub file: &'static str,
}

pub const LAYER_64: Layer = Layer {
    manifest_name: "raddle_64.json",
    manifest: include_str!("../../../manifest/raddle_64.json"),
    file: LAYER,
};

pub const LAYER_32: Layer = Layer {
    manifest_name: "raddle_32.json",
    manifest: include_str!("../../../manifest/raddle_32.json"),
    file: "32/libraddle_layer.so",
};

impl Layer {
    /// The manifest's text, for a library at `path`: absolute, or relative to the manifest.
    pub fn manifest(&self, path: &Path) -> anyhow::Result<String> {
        let mut manifest: Value = serde_json::from_str(self.manifest)?;
        let path = path.to_str().context("the loader needs a path in UTF-8")?;
        manifest["layer"]["library_path"] = path.into();
        Ok(format!("{manifest:#}\n"))
    }
}

/// `$XDG_DATA_DIRS`, or its default.
pub fn data_directories() -> Vec<PathBuf> {
    let given = env::var_os("XDG_DATA_DIRS").filter(|given| !given.is_empty());
    env::split_paths(&given.unwrap_or("/usr/local/share:/usr/share".into())).collect()
}

/// The words that started this program, up to its arguments. There are several if it was started
/// through a dynamic loader, which `/proc/self/exe` then names in its place.
pub fn launch_words() -> anyhow::Result<Vec<OsString>> {
    let line = fs::read("/proc/self/cmdline")?;
    let words = line
        .strip_suffix(&[0])
        .unwrap_or(&line)
        .split(|byte| *byte == 0);
    let mut words = Vec::from_iter(words.map(|word| OsString::from_vec(word.to_vec())));
    words.truncate(words.len().saturating_sub(env::args_os().len()) + 1);
    words[0] = env::current_exe()?.into();
    Ok(words)
}

/// Starts this program again.
pub fn own_command() -> anyhow::Result<Command> {
    let words = launch_words()?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    Ok(command)
}

/// Puts a library that this program carries where a dynamic loader can open it.
fn unpack(file: &str, bytes: &[u8]) -> anyhow::Result<PathBuf> {
    let cache = cache_directory().context("there is no home directory; set XDG_CACHE_HOME")?;
    let path = cache
        .join("libraries")
        .join(Id::of_bytes(bytes).to_string())
        .join(file);
    if !path
        .metadata()
        .is_ok_and(|found| found.len() == bytes.len() as u64)
    {
        files::write(&path, bytes)?;
    }
    Ok(path)
}

/// Finds a library inside this program, beside it, or where a package puts it.
pub fn find(file: &str) -> anyhow::Result<PathBuf> {
    if let Some((_, bytes)) = CARRIED
        .iter()
        .find(|(name, bytes)| *name == file && !bytes.is_empty())
    {
        return unpack(file, bytes);
    }
    let program = PathBuf::from(launch_words()?.pop().unwrap_or_default());
    let directory = program.canonicalize()?.with_file_name("");
    for place in ["", "../lib/raddle"] {
        if let Ok(path) = directory.join(place).join(file).canonicalize() {
            return Ok(path);
        }
    }
    bail!(
        "{file} is not in {}; `cargo build` makes it",
        directory.display()
    )
}
