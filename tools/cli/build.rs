//! `cargo install` installs only programs, so a release build carries both libraries inside it.
//! Set `RADDLE_BUILD_LEAN=1` to leave them out, and to find them beside the program.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const LEAN: &str = "RADDLE_BUILD_LEAN";
const LIBRARIES: [&str; 2] = ["libraddle_layer.so", "libraddle_virtual_gpu.so"];
const SOURCES: [&str; 5] = [
    "Cargo.lock",
    "compiler",
    "layer",
    "tools/emulator",
    "tools/virtual-gpu",
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-env-changed={LEAN}");
    // Relocating the tables of SPIR-V's grammar and of the instruction set would be a third of the
    // time that a small shader takes.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    if env::var("PROFILE")? != "release" || env::var_os(LEAN).is_some() {
        return Ok(LIBRARIES
            .iter()
            .try_for_each(|name| fs::write(out.join(name), ""))?);
    }
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    for source in SOURCES {
        println!("cargo::rerun-if-changed={}", root.join(source).display());
    }
    let target = env::var("TARGET")?;
    // The outer cargo holds the lock on its own build directory.
    let status = Command::new(env::var("CARGO")?)
        .args(["build", "--release", "--locked", "--target", &target])
        .args([
            "-p",
            "raddle-layer",
            "-p",
            "raddle-virtual-gpu",
            "--target-dir",
        ])
        .arg(out.join("libraries"))
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env("CARGO_BUILD_BUILD_DIR", out.join("libraries"))
        .current_dir(root)
        .status()?;
    if !status.success() {
        return Err("the libraries did not build".into());
    }
    for name in LIBRARIES {
        fs::copy(
            out.join("libraries")
                .join(&target)
                .join("release")
                .join(name),
            out.join(name),
        )?;
    }
    Ok(())
}
