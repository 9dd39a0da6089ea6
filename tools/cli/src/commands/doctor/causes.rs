//! Why the loader may not find the layer for a program.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::libraries::{LAYER_64, MANIFESTS};

fn has_manifest(data: &Path) -> bool {
    data.join(MANIFESTS).join(LAYER_64.manifest_name).exists()
}

/// For a layer that is not where the loader looks.
pub fn not_installed() -> String {
    let own = env::home_dir().unwrap_or_default().join(".local/share");
    let usual = [
        (own, "XDG_DATA_HOME"),
        ("/usr/share".into(), "XDG_DATA_DIRS"),
    ];
    match usual.iter().find(|(data, _)| has_manifest(data)) {
        Some((data, variable)) => format!(
            "the layer is installed in {}, but {variable} sends the loader elsewhere",
            data.display()
        ),
        None => "the layer is not installed: run `raddle install`".to_owned(),
    }
}

/// What a Flatpak application sees in place of the user's data directory.
fn flatpak_data(application: &str) -> PathBuf {
    let applications = env::home_dir().unwrap_or_default().join(".var/app");
    applications.join(application).join("data")
}

/// `None` unless the application has run here, and lacks the layer.
pub fn flatpak(application: &str) -> Option<String> {
    let data = flatpak_data(application);
    (data.parent()?.exists() && !has_manifest(&data)).then(|| flatpak_advice(application))
}

fn flatpak_advice(application: &str) -> String {
    format!(
        "a Flatpak application does not see the host's layers: \
         run `XDG_DATA_HOME=~/.var/app/{application}/data raddle install`"
    )
}

/// The id in `flatpak run ID`, or in the name of a launcher that Flatpak exports.
fn flatpak_application(words: &[OsString]) -> Option<&str> {
    let program = Path::new(&words[0]);
    if program.ends_with("flatpak") {
        let mut words = words[1..].iter().filter_map(|word| word.to_str());
        let id = words.find(|word| word.contains('.') && !word.starts_with('-'));
        return Some(id.unwrap_or("APPLICATION.ID"));
    }
    let is_exported = program.iter().any(|part| part == "flatpak");
    program.file_name()?.to_str().filter(|_| is_exported)
}

/// Whether this is a 32-bit program for Linux or for Windows.
fn is_32_bit(file: &File) -> bool {
    const PE_HEADER_POINTER: u64 = 0x3c;
    fn read<const N: usize>(file: &File, offset: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
    }
    let pe_header = read(file, PE_HEADER_POINTER).map(u32::from_le_bytes);
    read(file, 0) == Some(*b"\x7fELF\x01")
        || pe_header.and_then(|offset| read(file, offset.into())) == Some(*b"PE\0\0\x4c\x01")
}

/// Looks at the arguments too, since the program may be a launcher such as Wine.
fn runs_32_bit(words: &[OsString]) -> bool {
    let directories = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&directories)
        .map(|directory| directory.join(&words[0]))
        .find(|path| path.is_file());
    let paths = words.iter().map(PathBuf::from).chain(found);
    let mut files = paths.filter(|path| path.is_file()).flat_map(File::open);
    files.any(|file| is_32_bit(&file))
}

pub fn never_loaded(words: &[OsString], has_narrow: bool) -> String {
    if let Some(application) = flatpak_application(words) {
        if has_manifest(&flatpak_data(application)) {
            let outputs = flatpak_data(application).join("raddle");
            return format!(
                "a Flatpak cannot report to us: look in {}",
                outputs.display()
            );
        }
        return flatpak_advice(application);
    }
    let cause = if Path::new(&words[0]).ends_with("steam") {
        "Steam starts games itself, in a container: put RADDLE=1 %command% in the launch options"
    } else if !has_narrow && runs_32_bit(words) {
        "it is a 32-bit program, and only the 64-bit layer is installed"
    } else if env::var_os("RADDLE_PROGRAM").is_some() {
        "RADDLE_PROGRAM may leave it out"
    } else {
        "unless a line above says why, it does not use Vulkan, or it clears its environment"
    };
    cause.to_owned()
}
