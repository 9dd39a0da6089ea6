//! Real RADV with no AMD GPU, over Mesa's DRM shim.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use raddle_pipeline::output::entries;

use crate::libraries::data_directories;

const SHIM: &str = "libamdgpu_noop_drm_shim.so";

/// What to tell a user for whom RADV did not start.
pub const ADVICE: &str = "it needs RADV and Mesa's DRM shim (on Debian, the packages \
    mesa-vulkan-drivers and mesa-drm-shim), and a chip that the shim knows";

/// Makes RADV the only driver, and has it see the chip that the shim calls `gpu_id`. `first`
/// is preloaded ahead of the shim.
pub fn pretend(command: &mut Command, gpu_id: &str, first: Option<&Path>) {
    let mut preload = Vec::from_iter(first.map(OsString::from));
    // A shim that is loaded already may be another Mesa's, and two would fight.
    let inherited = std::env::var_os("LD_PRELOAD");
    if !is_loaded() {
        preload.push(SHIM.into());
    }
    preload.extend(inherited);
    command
        .env("LD_PRELOAD", preload.join(OsStr::new(":")))
        .env("AMDGPU_GPU_ID", gpu_id)
        .env("MESA_VK_WSI_DEBUG", "sw,linear");
    let manifests = radv_manifests();
    if driver_variable().is_none() && !manifests.is_empty() {
        command.env("VK_ICD_FILENAMES", manifests.join(OsStr::new(":")));
    }
}

/// The variable with which the user has chosen the drivers, if they have.
pub fn driver_variable() -> Option<&'static str> {
    let mut names = ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"].into_iter();
    names.find(|name| std::env::var_os(name).is_some())
}

fn is_loaded() -> bool {
    std::fs::read_to_string("/proc/self/maps").is_ok_and(|maps| maps.contains(SHIM))
}

/// Asks the dynamic loader, which complains if it cannot preload a library.
pub fn is_installed() -> bool {
    let probe = || Command::new("true").env("LD_PRELOAD", SHIM).output();
    let complains = |output: Output| String::from_utf8_lossy(&output.stderr).contains("preloaded");
    is_loaded() || !probe().is_ok_and(complains)
}

fn radv_manifests() -> Vec<OsString> {
    let directories = data_directories().into_iter();
    let manifests = directories.flat_map(|directory| entries(&directory.join("vulkan/icd.d")));
    let is_radv = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default();
        name.to_string_lossy().starts_with("radeon_icd")
    };
    manifests.filter(is_radv).map(OsString::from).collect()
}
