//! Turns GLSL and SPIR-V assembly into SPIR-V with the rig's tools, and keeps the results by
//! content, as the tools take far longer than most tests.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ash::vk::ShaderStageFlags as Stage;
use xxhash_rust::xxh3::xxh3_128;

use crate::rig;

/// Each stage with its name in AmberScript and for glslang.
pub const STAGES: [(Stage, &str, &str); 8] = [
    (Stage::VERTEX, "vertex", "vert"),
    (Stage::TESSELLATION_CONTROL, "tessellation_control", "tesc"),
    (
        Stage::TESSELLATION_EVALUATION,
        "tessellation_evaluation",
        "tese",
    ),
    (Stage::GEOMETRY, "geometry", "geom"),
    (Stage::TASK_EXT, "task", "task"),
    (Stage::MESH_EXT, "mesh", "mesh"),
    (Stage::FRAGMENT, "fragment", "frag"),
    (Stage::COMPUTE, "compute", "comp"),
];

const PASSTHROUGH: &str = "#version 430
layout(location = 0) in vec4 position;
void main() { gl_Position = position; }
";

/// The vertex shader that passes location 0 on as the position.
pub fn passthrough() -> Result<Vec<u32>> {
    glsl(Stage::VERTEX, PASSTHROUGH, "spv1.0")
}

/// Compiles GLSL. `target_env` is as `spirv-as` names it: `spv1.3`, `vulkan1.1spv1.4`…
pub fn glsl(stage: Stage, source: &str, target_env: &str) -> Result<Vec<u32>> {
    compile(stage, source, target_env, &[])
}

/// Compiles HLSL whose entry point is `main`.
pub fn hlsl(stage: Stage, source: &str, target_env: &str) -> Result<Vec<u32>> {
    compile(stage, source, target_env, &["-D", "-e", "main"])
}

/// Assembles SPIR-V.
pub fn assemble(source: &str, target_env: &str) -> Result<Vec<u32>> {
    cached("spirv-as", &["--target-env", target_env], source.as_bytes())
}

/// Runs `spirv-opt` with these passes.
pub fn optimise(spirv: &[u32], passes: &[&str]) -> Result<Vec<u32>> {
    let bytes: Vec<_> = spirv.iter().flat_map(|word| word.to_le_bytes()).collect();
    cached("spirv-opt", passes, &bytes)
}

fn compile(stage: Stage, source: &str, target_env: &str, options: &[&str]) -> Result<Vec<u32>> {
    let (.., stage) = (STAGES.iter().find(|entry| entry.0 == stage)).context("no single stage")?;
    let (vulkan, version) = target_env.split_once("spv").unwrap_or((target_env, ""));
    let vulkan = match (vulkan, version) {
        ("", "1.0") => "vulkan1.0",
        ("", "1.5") => "vulkan1.2",
        ("", "1.6") => "vulkan1.3",
        ("", _) => "vulkan1.1",
        _ => vulkan,
    };
    let spirv = format!("spirv{version}");
    let mut arguments = vec!["-V", "-S", stage, "--target-env", vulkan];
    if !version.is_empty() {
        arguments.extend(["--target-env", &spirv]);
    }
    arguments.extend(options);
    cached("glslangValidator", &arguments, source.as_bytes())
}

fn cached(tool: &str, arguments: &[&str], source: &[u8]) -> Result<Vec<u32>> {
    let directory = rig::rig_dir().join("spirv");
    let key = xxh3_128(&[format!("{tool} {arguments:?} ").as_bytes(), source].concat());
    let path = directory.join(format!("{key:032x}.spv"));
    if !path.exists() {
        fs::create_dir_all(&directory)?;
        let scratch = tempfile::tempdir_in(&directory)?;
        fs::write(scratch.path().join("shader"), source)?;
        let output = Command::new(rig::rig_dir().join("bin").join(tool))
            .args(arguments)
            .args(["shader", "-o", "shader.spv"])
            .current_dir(&scratch)
            .env_remove("LD_PRELOAD")
            .output()
            .with_context(|| format!("cannot run {tool}; run `tools/rig fetch trixie`"))?;
        let said = [output.stdout, output.stderr].concat();
        ensure!(
            output.status.success(),
            "{tool}: {}",
            String::from_utf8_lossy(&said).trim()
        );
        fs::rename(scratch.path().join("shader.spv"), &path)?;
    }
    Ok(ash::util::read_spv(&mut fs::File::open(path)?)?)
}
