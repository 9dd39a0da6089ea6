//! Finds archives and modules by their content, whatever they are called.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow};
use raddle_capture::foz;
use raddle_pipeline::output::{self, CAPTURE, PIPELINES, REPORT};

use super::{Files, lone};

/// Steam's shader cache keeps a game's pipelines in a directory whose name starts so.
const STEAM_PIPELINES: &str = "fozpipelines";

/// Enough of a file to say what it is.
const SAMPLE_BYTES: u64 = 4096;

pub fn find(path: &Path) -> Vec<anyhow::Result<Files>> {
    let mut found = Vec::new();
    if path.is_dir() {
        search(path, &mut found);
    } else {
        found.push(identify(path));
    }
    found
}

fn identify(path: &Path) -> anyhow::Result<Files> {
    let identified = || {
        anyhow::ensure!(path.metadata()?.is_file(), "not a regular file");
        let mut start = Vec::new();
        File::open(path)?
            .take(SAMPLE_BYTES)
            .read_to_end(&mut start)?;
        // A program that was killed can leave an empty archive.
        if foz::is_archive(&start) || (start.is_empty() && has_ending(path, "foz")) {
            Ok(Files::Archives(vec![path.into()]))
        } else if lone::is_spirv(&start) {
            Ok(Files::Module(path.into()))
        } else {
            Err(anyhow!(mistaken_for(path, &start)))
        }
    };
    identified().with_context(|| path.display().to_string())
}

fn has_ending(path: &Path, ending: &str) -> bool {
    (path.extension()).is_some_and(|found| found.eq_ignore_ascii_case(ending))
}

/// Whether the archives under a directory are one program's, and may refer to each other.
fn holds_one_program(directory: &Path) -> bool {
    let name = directory.file_name().unwrap_or_default().to_string_lossy();
    name == CAPTURE || name.starts_with(STEAM_PIPELINES)
}

fn search(directory: &Path, found: &mut Vec<anyhow::Result<Files>>) {
    if let Err(error) = directory.read_dir() {
        found.push(Err(error).with_context(|| directory.display().to_string()));
    }
    let first = found.len();
    for path in output::entries(directory) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with('.') || is_output_of_ours(&path) {
            continue;
        }
        if path.is_dir() {
            if !leads_back(&path) {
                search(&path, found);
            }
            continue;
        }
        let files = identify(&path);
        if files.is_ok() || has_ending(&path, "foz") || has_ending(&path, "spv") {
            found.push(files);
        }
    }
    if holds_one_program(directory) {
        let mut archives = Vec::new();
        for files in found.split_off(first) {
            match files {
                Ok(Files::Archives(paths)) => archives.extend(paths),
                other => found.push(other),
            }
        }
        found.extend((!archives.is_empty()).then_some(Ok(Files::Archives(archives))));
    }
}

/// The modules in the dumps beside a capture are in the capture too.
fn is_output_of_ours(path: &Path) -> bool {
    (path.ends_with(PIPELINES) || path.ends_with(REPORT)) && path.with_file_name(CAPTURE).is_dir()
}

/// Whether this is a link to a directory that the search is already in.
fn leads_back(path: &Path) -> bool {
    let target = path
        .is_symlink()
        .then(|| path.canonicalize().ok())
        .flatten();
    let mut visited = path.ancestors().skip(1).flat_map(Path::canonicalize);
    target.is_some_and(|target| visited.any(|directory| directory.starts_with(&target)))
}

/// What to call the program that the files came from.
pub fn name(files: &Files) -> String {
    let first = files.first();
    if let Files::Module(_) = files {
        return name_of(first.file_name());
    }
    match first
        .ancestors()
        .skip(1)
        .find(|path| holds_one_program(path))
    {
        Some(directory) => {
            let directory = directory.canonicalize().unwrap_or_default();
            name_of(directory.parent().and_then(Path::file_name))
        }
        None => name_of(first.file_stem()),
    }
}

fn name_of(name: Option<&std::ffi::OsStr>) -> String {
    name.unwrap_or_default().to_string_lossy().into_owned()
}

/// Names what a file is, if it is something that people take for SPIR-V.
fn mistaken_for(path: &Path, start: &[u8]) -> &'static str {
    // Without its zero bytes, UTF-16 has the same keywords.
    let text = Vec::from_iter(start.iter().copied().filter(|byte| *byte != 0));
    let text = String::from_utf8_lossy(&text);
    let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
    let ends = |endings: &[&str]| endings.iter().any(|ending| has_ending(path, ending));
    if start.is_empty() {
        "the file is empty"
    } else if start.starts_with(b"DXBC") && has(&["DXIL"]) {
        "this is DXIL; convert it with `dxil-spirv FILE --output shader.spv`"
    } else if start.starts_with(b"DXBC") {
        "this is DXBC; convert it with `vkd3d-compiler FILE -o shader.spv`"
    } else if has(&["OpCapability", "OpMemoryModel", "; SPIR-V"]) {
        "this is SPIR-V as text; assemble it with `spirv-as FILE -o shader.spv`"
    } else if has(&["#version", "gl_", "layout(", "layout ("]) || ends(&["glsl"]) {
        "this is GLSL; compile it with `glslangValidator -V FILE -o shader.spv`"
    } else if has(&["SV_", "numthreads", "cbuffer", "float4"]) || ends(&["hlsl", "fx"]) {
        "this is HLSL; compile it with `dxc -spirv -T PROFILE -E ENTRY FILE -Fo shader.spv`"
    } else if has(&["@vertex", "@fragment", "@compute"]) || ends(&["wgsl"]) {
        "this is WGSL; compile it with `naga FILE shader.spv`"
    } else if ends(&["vert", "frag", "comp", "geom", "tesc", "tese"]) {
        "this is shader source; compile it with `glslangValidator -V FILE -o shader.spv`"
    } else if start.starts_with(b"version https://git-lfs") {
        "this is a Git LFS pointer; fetch the file with `git lfs pull`"
    } else if ends(&["zip", "gz", "xz", "zst", "7z", "tar"]) {
        "this is a compressed file; unpack it first"
    } else {
        "neither a SPIR-V module nor a Fossilize archive"
    }
}
