//! Shader objects of every stage.

use std::fs::File;
use std::path::Path;

use ash::vk::{self, ShaderCreateFlagsEXT as Flags, ShaderStageFlags as Stage};

use crate::vulkan::Gpu;

/// A stage, its file, and the stage that follows it.
type Step = (Stage, &'static str, Stage);

const CONTROL: Stage = Stage::TESSELLATION_CONTROL;
const EVALUATION: Stage = Stage::TESSELLATION_EVALUATION;
const VERTICES: [Step; 5] = [
    (Stage::VERTEX, "vertex.spv", CONTROL),
    (CONTROL, "control.spv", EVALUATION),
    (EVALUATION, "evaluation.spv", Stage::GEOMETRY),
    (Stage::GEOMETRY, "geometry.spv", Stage::FRAGMENT),
    (Stage::FRAGMENT, "fragment.spv", Stage::empty()),
];
const MESHES: [Step; 3] = [
    (Stage::TASK_EXT, "task.spv", Stage::MESH_EXT),
    (Stage::MESH_EXT, "mesh.spv", Stage::FRAGMENT),
    VERTICES[4],
];

/// Creates each run of consecutive stages, linked if it has several.
pub fn every_run(directory: &Path) {
    let gpu = Gpu::new();
    create(
        &gpu,
        directory,
        &[(Stage::COMPUTE, "compute.spv", Stage::empty())],
    );
    for chain in [&VERTICES[..], &MESHES] {
        for run in (1..=chain.len()).flat_map(|length| chain.windows(length)) {
            create(&gpu, directory, run);
        }
    }
}

fn create(gpu: &Gpu, directory: &Path, run: &[Step]) {
    let read = |name| ash::util::read_spv(&mut File::open(directory.join(name)).unwrap()).unwrap();
    let modules = Vec::from_iter(run.iter().map(|step| read(step.1)));
    let sets = [gpu.set_layout];
    let flags = match run {
        [_] => Flags::empty(),
        _ => Flags::LINK_STAGE,
    };
    let infos = run.iter().zip(&modules).map(|(&(stage, _, next), words)| {
        let mut info = vk::ShaderCreateInfoEXT::default().flags(flags);
        (info.p_code, info.code_size) = (words.as_ptr().cast(), size_of_val(&words[..]));
        info.stage(stage)
            .next_stage(next)
            .name(c"main")
            .code_type(vk::ShaderCodeTypeEXT::SPIRV)
            .set_layouts(&sets)
    });
    let extension = ash::ext::shader_object::Device::new(&gpu.instance, &gpu.device);
    // SAFETY: the create infos are valid, and nothing uses the shaders.
    unsafe {
        let shaders = extension.create_shaders(&Vec::from_iter(infos), None);
        for shader in shaders.unwrap() {
            extension.destroy_shader(shader, None);
        }
    }
}
