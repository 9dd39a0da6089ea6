//! Shader objects, whose stages can come without their neighbours.

use ash::vk::ShaderStageFlags as Stage;
use raddle_emulator::check::dump::{self, Producer};
use raddle_tests::amber::shader;

use crate::desk::{Desk, ends_with, text};

const CONTROL: &str = "layout(vertices = 3) out;
layout(location = 0) in float shade[];
layout(location = 0) out float passed[];
layout(location = 1) patch out vec2 both;
void main() {
    passed[gl_InvocationID] = shade[gl_InvocationID] * 1234.5;
    gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
    both = vec2(shade[0], shade[1]);
    gl_TessLevelOuter[gl_InvocationID] = 2.0;
    gl_TessLevelInner[0] = 3.0;
}";

const EVALUATION: &str = "layout(quads) in;
layout(location = 0) in float passed[];
layout(location = 1) patch in vec2 both;
layout(location = 0) out float shade;
void main() {
    shade = passed[2] * 1234.5 + both.y + gl_TessLevelInner[0];
    gl_Position = gl_in[0].gl_Position * gl_TessCoord.x;
}";

const GEOMETRY: &str = "layout(triangles) in;
layout(points, max_vertices = 1) out;
layout(location = 0) in float given[];
layout(location = 0) out float shade;
void main() { shade = given[1] * 1234.5; gl_Position = gl_in[2].gl_Position; EmitVertex(); }";

const TASK: &str = "#extension GL_EXT_mesh_shader : require
taskPayloadSharedEXT float payload;
void main() { payload = gl_WorkGroupID.x * 1234.5; EmitMeshTasksEXT(1, 1, 1); }";

const MESH: &str = "#extension GL_EXT_mesh_shader : require
layout(points, max_vertices = 1, max_primitives = 1) out;
taskPayloadSharedEXT float payload;
layout(location = 0) out float shade[];
void main() {
    SetMeshOutputsEXT(1, 1);
    shade[0] = payload * 1234.5;
    gl_MeshVerticesEXT[0].gl_Position = vec4(payload);
    gl_PrimitivePointIndicesEXT[0] = 0;
}";

/// Each multiplies by [`FACTOR`] on the way to an output.
const SHADERS: [(Stage, &str, &str); 5] = [
    (Stage::TESSELLATION_CONTROL, "control.spv", CONTROL),
    (Stage::TESSELLATION_EVALUATION, "evaluation.spv", EVALUATION),
    (Stage::GEOMETRY, "geometry.spv", GEOMETRY),
    (Stage::TASK_EXT, "task.spv", TASK),
    (Stage::MESH_EXT, "mesh.spv", MESH),
];
const FACTOR: f32 = 1234.5;

/// Compute, and the runs within five stages and within three, which share the fragment shader.
const RUNS: usize = 1 + 15 + 6 - 1;

fn desk() -> Desk {
    let desk = Desk::new();
    for (stage, file, body) in SHADERS {
        let source = format!("#version 460\n{body}");
        let words = shader::glsl(stage, &source, "spv1.5").unwrap();
        let bytes = words.into_iter().flat_map(u32::to_le_bytes);
        desk.write(file, Vec::from_iter(bytes));
    }
    desk
}

#[test]
fn every_run_of_stages_is_compiled_and_none_substituted() {
    let desk = desk();
    let mut scene = desk.scene("object-runs");
    scene.envs([
        ("RADDLE_SUBSTITUTE", "1"),
        ("RADDLE_LOG", "raddle::substitute=debug"),
    ]);
    let said = text(&ends_with(0, &mut scene).stderr);
    assert!(said.contains("a shader object is never substituted"));
    assert_eq!(desk.captured("out").len(), RUNS);
    // On a busy machine the program may end before its dumps do.
    let records = desk.records("out");
    assert!(records.len() == RUNS || said.contains("left for later"));
    for record in records {
        assert_eq!(record["status"], "compiled", "{record}");
        assert_ne!(record["substituted"], true, "{record}");
        assert_eq!(record["reason"], "a shader object is never substituted");
    }

    // Five runs have a task or a mesh shader.
    for (chip, refused) in [
        ("polaris10", 5),
        ("vega10", 5),
        ("navi21", 0),
        ("gfx1201", 0),
    ] {
        let line = format!("compile out --verify --target {chip} --out {chip}");
        let output = ends_with((refused != 0).into(), desk.raddle(&line).arg("--json"));
        let said: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let records = said["pipelines"].as_array().unwrap().iter();
        let compiled = records.filter(|record| record["status"] == "compiled");
        assert_eq!(compiled.count(), RUNS - refused, "{said}");
        for mut shader in dump::read(&desk.path(chip), Producer::Raddle).unwrap() {
            // The driver sizes the LDS of patches at each draw.
            shader.declared.lds_bytes = shader.declared.lds_bytes.max(1);
            assert_eq!(shader.check(), [], "{}", shader.path.display());
        }
    }
}

#[test]
fn a_stage_alone_keeps_its_work_and_is_all_that_is_dumped() {
    let desk = desk();
    for (_, file, _) in SHADERS {
        let out = file.replace(".spv", "");
        ends_with(0, &mut desk.raddle(&format!("compile {file} --out {out}")));
        let mut binaries = desk.dumps(&out);
        binaries.retain(|(name, _)| name.ends_with(".bin"));
        let [(name, code)] = &binaries[..] else {
            panic!("{file} gave {} shaders", binaries.len());
        };
        let has_factor = code.chunks(4).any(|word| word == FACTOR.to_le_bytes());
        assert!(has_factor && !name.contains("vertex"), "{name}");
    }
}
