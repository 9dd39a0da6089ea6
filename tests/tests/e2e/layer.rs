//! The layer in someone else's program, through the real loader.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use ash::vk::ShaderStageFlags as Stage;
use raddle_tests::amber::shader;
use raddle_tests::rig::{self, Driver, Series};

use crate::desk::{self, Desk, ends_with, text};

/// Plays a scene under the layer, which must have no complaint and change nothing that the
/// program sees. Returns the desk, on which `count` pipelines must be captured.
#[track_caller]
fn unnoticed(scene: &str, count: usize) -> Desk {
    unnoticed_on(Desk::new(), scene, count)
}

#[track_caller]
fn unnoticed_on(desk: Desk, scene: &str, count: usize) -> Desk {
    let alone = ends_with(0, &mut desk.scene_alone(rig::built("staged"), scene));
    let watched = ends_with(0, &mut desk.scene(scene));
    assert_eq!(text(&watched.stdout), text(&alone.stdout));
    // On a busy machine the program may end before its dumps do.
    let said = text(&watched.stderr);
    let late = said.matches("left for later").count();
    assert_eq!(said.matches("warning").count(), late, "{said}");
    assert_eq!(desk.captured("out").len(), count);
    assert!(late > 0 || desk.records("out").len() == count);
    desk
}

#[test]
fn vkcube_leaves_a_whole_dump_on_any_driver() {
    for driver in [Driver::Lavapipe, desk::RADV] {
        let desk = Desk::new();
        let mut run = desk.at_home(driver.windowed(rig::raddle()));
        let output = ends_with(0, run.args("run --out out -- vkcube --c 5".split(' ')));
        assert!(text(&output.stderr).contains("1 pipeline: 1 compiled"));
        let id = desk.list("out/pipelines").remove(0);
        let files = desk.list(&format!("out/pipelines/{id}"));
        for stage in ["vertex", "fragment"] {
            for ending in ["spv", "ir", "mir", "s", "bin"] {
                assert!(files.contains(&format!("{stage}.{ending}")), "{files:?}");
            }
        }
        let listing = desk.path(&format!("out/pipelines/{id}/fragment.s"));
        let listing = std::fs::read_to_string(listing).unwrap();
        for name in [
            "; tex (set 0, binding 1)",
            "; texcoord",
            "; uFragColor (colour 0)",
        ] {
            assert!(listing.contains(name), "{name} is not in\n{listing}");
        }
        ends_with(0, &mut desk.raddle("compile out --out again"));
        assert!(
            desk.dumps("again") == desk.dumps("out"),
            "the capture gives other dumps"
        );
    }
}

#[test]
fn ignored_pointers_are_not_read() {
    const MESH: &str = "#version 450
        #extension GL_EXT_mesh_shader : require
        layout(triangles, max_vertices = 3, max_primitives = 1) out;
        layout(location = 0) out float shade[];
        void main() { SetMeshOutputsEXT(0, 0); }";
    let desk = Desk::new();
    let mesh = shader::glsl(Stage::MESH_EXT, MESH, "spv1.4").unwrap();
    desk.write(
        "mesh.spv",
        Vec::from_iter(mesh.into_iter().flat_map(u32::to_le_bytes)),
    );
    let desk = unnoticed_on(desk, "ignored-pointers", 12);
    ends_with(0, &mut desk.raddle_on(desk::RADV, "replay out"));
}

#[test]
fn an_unknown_struct_is_recorded_by_number() {
    let desk = unnoticed("unknown-struct", 1);
    let compiled = desk.json("compile out");
    assert_eq!(
        compiled["pipelines"][0]["unknown_structs"][0],
        1_000_999_000
    );
}

#[test]
fn objects_may_die_early_and_their_handles_come_back() {
    unnoticed("handle-reuse", 8);
}

#[test]
fn a_batch_may_partly_fail() {
    let desk = unnoticed("batch", 3);
    let alone = ends_with(0, &mut desk.scene_alone(rig::built("staged"), "batch"));
    // Substitution takes a batch apart.
    let apart = ends_with(
        0,
        desk.scene("batch")
            .envs([("RADDLE_SUBSTITUTE", "1"), ("RADDLE_SKIP", "0-f")]),
    );
    assert_eq!(text(&apart.stdout), text(&alone.stdout));
}

#[test]
fn shader_objects_are_captured_and_replayed() {
    let desk = unnoticed("shader-objects", 2);
    assert_eq!(desk.json("compile out")["summary"]["shaders"], 3);
    ends_with(0, &mut desk.raddle_on(desk::RADV, "replay out"));
}

#[test]
fn instances_come_and_go_on_any_thread() {
    unnoticed("instances 4", 8);
}

#[test]
fn a_forked_child_leaves_our_work_alone() {
    unnoticed("fork", 20);
}

#[test]
fn signals_variables_directory_and_inherited_files_are_left_alone() {
    unnoticed("manners", 1);
}

#[test]
fn the_programs_float_modes_do_not_reach_the_compiler() {
    let source = desk::COMPUTE.replace("+= number", "+= floatBitsToUint(float(number + 16777217))");
    let desk = Desk::new();
    desk.write("compute.spv", desk::spirv(Stage::COMPUTE, &source));
    let desk = unnoticed_on(desk, "float-modes", 1);
    let variables = [("RADDLE_SUBSTITUTE", "1"), ("RADDLE_OUT", "substituted")];
    ends_with(0, desk.scene("float-modes").envs(variables));
    for out in ["out", "substituted"] {
        let id = desk.list(&format!("{out}/pipelines")).remove(0);
        let listing = text(&desk.read(&format!("{out}/pipelines/{id}/compute.s")));
        // 2^24, which is the nearest even float.
        assert!(listing.contains("0x4b800000"), "{listing}");
    }
}

#[test]
fn our_messages_do_not_kill_a_program_whose_launcher_has_gone() {
    let desk = Desk::new();
    ends_with(0, &mut desk.scene("closed-pipe"));
    assert_eq!(desk.list("out"), ["capture"]);
}

#[test]
fn a_program_may_exit_without_destroying() {
    unnoticed("exit 10", 10);
}

#[test]
fn a_program_may_use_vulkan_in_an_exit_handler() {
    unnoticed("exit-handler", 2);
}

#[test]
fn only_creation_is_hooked_and_only_where_the_driver_has_it() {
    let said = text(&ends_with(0, &mut Desk::new().scene("hooks")).stdout);
    let owners = Vec::from_iter(said.lines().map(|line| line.split_once(' ').unwrap().1));
    assert_eq!(owners[..2], ["Some(true)", "None"]);
    assert_eq!(owners[2..], ["Some(false)"; 4]);
}

/// Returns the bytes of heap that stay in use.
fn crowd(count: usize) -> usize {
    let desk = Desk::new();
    let mut scene = desk.scene(&format!("threads {count}"));
    let output = ends_with(
        0,
        scene.envs([("RADDLE_DUMP", "capture"), ("RADV_DEBUG", "nocache")]),
    );
    assert_eq!(desk.captured("out").len(), count);
    text(&output.stdout).trim().parse().unwrap()
}

#[test]
fn threads_with_small_stacks_lose_nothing() {
    crowd(1000);
}

#[test]
fn a_small_stack_is_enough_to_substitute_nested_code() {
    let nest = |level| format!("if (words[{level}] > gl_LocalInvocationIndex) {{ words[0]++;");
    let body = String::from_iter((0..30).map(nest)) + &"}".repeat(30);
    let source = desk::COMPUTE.replace("main() {", &format!("main() {{ {body}"));
    let desk = Desk::new();
    desk.write("compute.spv", desk::spirv(Stage::COMPUTE, &source));
    ends_with(0, desk.scene("threads 2").env("RADDLE_SUBSTITUTE", "1"));
    let records = desk.records("out");
    assert!(records.len() == 2 && records.iter().all(|one| one["substituted"] == true));
}

#[test]
#[ignore = "long"]
fn memory_grows_by_at_most_64_bytes_a_pipeline() {
    let count = 100_000;
    let bytes = crowd(count);
    println!("{} bytes of heap a pipeline", bytes / count);
    assert!(bytes <= 64 * count, "{bytes}");
}

#[test]
fn a_second_run_adds_only_what_is_new() {
    let desk = unnoticed("plain 2", 2);
    let id = desk.list("out/pipelines").remove(0);
    desk.write(&format!("out/pipelines/{id}/note.txt"), "kept");
    ends_with(0, &mut desk.scene("plain 2"));
    assert_eq!(desk.list("out/capture"), ["0001.foz"]);
    assert_eq!(desk.read(&format!("out/pipelines/{id}/note.txt")), b"kept");
    ends_with(0, &mut desk.scene("plain 3"));
    assert_eq!(desk.captured("out/capture/0002.foz").len(), 1);
}

#[test]
fn synchronous_mode_keeps_the_pipeline_that_crashes_the_driver() {
    let desk = Desk::new();
    let output = desk
        .scene("crash")
        .env("RADDLE_SYNC", "on")
        .output()
        .unwrap();
    assert_eq!(output.status.code(), None);
    assert_eq!(desk.captured("out").len(), 1);
}

#[test]
fn programs_that_write_at_once_may_be_killed() {
    let desk = Desk::new();
    let scenes = [1, 2, 3].map(|part| desk.scene(&format!("endless {}", part << 20)));
    let children = scenes.map(|mut scene| {
        let scene = scene.env("RADDLE_SYNC", "1").stderr(Stdio::null());
        scene.stdout(Stdio::piped()).spawn().unwrap()
    });
    let mut created = 0;
    for (mut child, lines) in children.into_iter().zip([3, 17, 41]) {
        let mut said = BufReader::new(child.stdout.take().unwrap()).lines();
        created += said.by_ref().take(lines).count();
        child.kill().unwrap();
        child.wait().unwrap();
        created += said.count();
    }
    assert!((created..=created + 3).contains(&desk.captured("out").len()));
    assert_eq!(desk.dumps("out").len(), 6 * desk.records("out").len());
}

#[test]
fn an_output_that_cannot_be_written_costs_only_a_warning() {
    let desk = Desk::new();
    for out in ["compute.spv/out", "/proc/out"] {
        let output = ends_with(0, desk.scene("plain 20").env("RADDLE_OUT", out));
        assert_eq!(text(&output.stderr).matches("warning").count(), 2, "{out}");
    }
    // A limit on file size stands in for a full disk. The shim's own memory file is exempt,
    // since the limit is set only once the first pipeline is there.
    let mut child = desk
        .scene("endless 0")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut said = BufReader::new(child.stdout.take().unwrap()).lines();
    said.next();
    let limit = ["--fsize=8000", "--pid", &child.id().to_string()];
    rig::succeed(Command::new("prlimit").args(limit));
    let mut warnings = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(warnings.any(|line| line.unwrap().contains("stops")));
    assert_eq!(said.take(300).count(), 300);
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn past_the_quota_the_capture_goes_on() {
    let desk = Desk::new();
    let output = ends_with(
        0,
        desk.scene("plain 20")
            .envs([("RADDLE_QUOTA", "10k"), ("RADDLE_JOBS", "1")]),
    );
    assert_eq!(text(&output.stderr).matches("quota").count(), 1);
    assert!((1..10).contains(&desk.records("out").len()));
    assert_eq!(desk.captured("out").len(), 20);
}

#[test]
fn a_game_under_wine_has_its_own_name_and_can_be_singled_out() {
    let desk = Desk::new();
    for program in ["Launcher.exe", "Game.exe"] {
        symlink(rig::built("staged"), desk.path(program)).unwrap();
        let mut scene = desk.scene_alone(desk.path(program), "plain");
        desk.add_layer(&mut scene);
        ends_with(
            0,
            scene.env_remove("RADDLE_OUT").env("RADDLE_PROGRAM", "game"),
        );
    }
    assert_eq!(desk.list("data/raddle"), ["Game.exe"]);
}

#[test]
fn pipelines_behind_identifiers_are_captured() {
    let desk = Desk::new();
    let play = |variables: &[(&str, &str)]| {
        let mut scene = desk.scene("identifier");
        scene
            .env_remove("MESA_SHADER_CACHE_DISABLE")
            .envs(variables.iter().copied());
        text(&ends_with(0, &mut scene).stdout)
    };
    let asked = "PIPELINE_COMPILE_REQUIRED, then Ok(())\n";
    assert_eq!(play(&[("RADDLE_DISABLE", "1")]), asked);
    assert_eq!(play(&[("RADDLE_KEEP_IDENTIFIERS", "1")]), "by identifier\n");
    assert_eq!(desk.list("out/capture").len(), 0);
    assert_eq!(play(&[]), asked);
    std::fs::remove_dir_all(desk.path("out/pipelines")).unwrap();
    assert_eq!(play(&[]), "by identifier\n");
    assert_eq!(desk.records("out")[0]["id"], desk.captured("out")[0]["id"]);
}

#[test]
fn debug_names_reach_the_dump_and_stay_text() {
    let desk = unnoticed("names", 1);
    ends_with(0, &mut desk.raddle("compile out --out again"));
    for out in ["out", "again"] {
        let record = &desk.records(out)[0];
        assert_eq!(record["name"], "=1+1,\"<img src=x>\x1b[31m");
        assert_eq!(record["stages"][0]["name"], "blur.comp");
    }
    let listed = text(&ends_with(0, &mut desk.raddle("corpus list out")).stdout);
    assert!(listed.contains("<img src=x>\\u{1b}[31m"), "{listed}");
    let csv = text(&ends_with(0, &mut desk.raddle("diff out again --csv")).stdout);
    assert!(csv.contains(",\"'=1+1,\"\"<img"), "{csv}");
}

#[test]
fn an_edited_module_reaches_the_driver() {
    let desk = Desk::new();
    let play = |out: &str| {
        let variables = [
            ("RADDLE_OUT", out),
            ("RADDLE_COMPARE", "1"),
            ("RADDLE_REPLACE", "edits"),
        ];
        ends_with(0, desk.scene("plain").envs(variables));
        desk.records(out).remove(0)
    };
    let before = play("before");
    let module = before["stages"][0]["module"].as_str().unwrap();
    let edited = desk::spirv(
        Stage::COMPUTE,
        &desk::COMPUTE.replace("+= number", "/= i + 3"),
    );
    desk.write(&format!("edits/{module}.compute.spv"), &edited);
    let after = play("after");
    assert_eq!(after["stages"][0]["spirv_bytes"], edited.len());
    let size = |record: &serde_json::Value| record["driver_shaders"][0]["instructions"].as_u64();
    assert!(size(&after) > size(&before));
}

#[test]
fn a_misspelt_setting_names_the_right_one() {
    let output = ends_with(0, Desk::new().scene("plain").env("RADDLE_SUBSTITUE", "1"));
    assert!(text(&output.stderr).contains("did you mean RADDLE_SUBSTITUTE?"));
}

#[test]
fn validation_has_nothing_new_to_say_above_or_below_us() {
    const VALIDATION: &str = "VK_LAYER_KHRONOS_validation";
    let desk = Desk::new();
    let explicit = rig::rig_dir().join("trixie/root/usr/share/vulkan/explicit_layer.d");
    let manifest = include_str!("../../../manifest/raddle_64.json");
    let manifest = manifest.replace("../../../lib/raddle", rig::build_dir().to_str().unwrap());
    desk.write("layers/raddle.json", manifest);
    let path = std::env::join_paths([explicit, desk.path("layers")]).unwrap();
    let ours = "VK_LAYER_RADDLE_compiler_64";
    let complaints = |scene: &str, layers: &[&str], compare: &str| {
        let driver = Driver::Shim(Series::Mesa26, "navi31");
        let mut command = desk.at_home(driver.command(rig::built("staged")));
        command.args([scene, "."]).envs([
            ("VK_LAYER_PATH", path.to_str().unwrap()),
            ("VK_INSTANCE_LAYERS", &layers.join(":")),
            ("VK_LOADER_DEBUG", "layer"),
            ("RADDLE_COMPARE", compare),
        ]);
        let output = ends_with(0, &mut command);
        let log = text(&output.stderr);
        let (_, order) = log.rsplit_once("vkCreateDevice layer callstack").unwrap();
        assert!(layers.is_sorted_by_key(|layer| order.find(layer).unwrap()));
        let said = text(&output.stdout);
        let rules = said.lines().filter(|line| line.starts_with("Validation"));
        BTreeSet::from_iter(rules.map(|line| line.split(']').next().unwrap().to_owned()))
    };
    let scenes = [
        "plain",
        "batch",
        "names",
        "shader-objects",
        "unknown-struct",
    ];
    for scene in scenes {
        let alone = complaints(scene, &[VALIDATION], "0");
        // This shows that validation speaks where we listen.
        assert!(scene != "unknown-struct" || !alone.is_empty());
        for layers in [[ours, VALIDATION], [VALIDATION, ours]] {
            for compare in ["0", "1"] {
                let found = complaints(scene, &layers, compare);
                assert_eq!(found, alone, "{scene}, {layers:?}, compare {compare}");
            }
        }
    }
}

#[test]
fn the_library_exports_one_symbol_and_needs_only_the_c_library() {
    let dump =
        |option| text(&rig::succeed(Command::new("objdump").arg(option).arg(rig::layer())).stdout);
    let symbols = dump("-T");
    let exported = Vec::from_iter(symbols.lines().filter(|line| line.contains(" .text")));
    assert!(
        matches!(exported[..], [only] if only.ends_with("vkNegotiateLoaderLayerInterfaceVersion"))
    );
    let headers = dump("-p");
    let mut needed = headers
        .lines()
        .filter_map(|line| line.trim().strip_prefix("NEEDED"));
    let system = ["libc.", "libm.", "libgcc_s.", "ld-linux"];
    assert!(
        needed.all(|name| system.iter().any(|known| name.contains(known))),
        "{headers}"
    );
}
