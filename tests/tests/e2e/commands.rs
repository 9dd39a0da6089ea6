//! The commands, on the project's own shaders.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use raddle_tests::amber::shader;
use raddle_tests::rig;
use serde_json::Value;

use crate::desk::{self, Desk, RADV, ends_with, text};

/// A desk with a capture of `count` compute pipelines in `out`.
fn with_capture(count: u32) -> Desk {
    let desk = Desk::new();
    ends_with(0, &mut desk.scene(&format!("plain {count}")));
    desk
}

#[test]
fn one_module_prints_its_assembly_however_it_was_saved() {
    let desk = Desk::new();
    let swapped = desk.read("compute.spv");
    let swapped = swapped
        .chunks(4)
        .flat_map(|word| word.iter().rev().copied());
    desk.write("SWAPPED.BIN", Vec::from_iter(swapped));
    let assembly = ends_with(0, &mut desk.raddle("compile compute.spv --target NAVI21")).stdout;
    assert!(text(&assembly).contains("gfx1030") && text(&assembly).contains("s_endpgm"));
    let mut again = desk.raddle("compile SWAPPED.BIN");
    assert_eq!(
        ends_with(0, again.env("RADDLE_TARGET", "gfx1030")).stdout,
        assembly
    );
    for name in ["vertex.spv", "fragment.spv"] {
        ends_with(0, &mut desk.raddle(&format!("compile {name}")));
    }
    assert_eq!(desk.list("home"), [""; 0]);
}

#[test]
fn a_module_may_have_several_entry_points() {
    let desk = Desk::new();
    let source = r#"OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "first"
        OpEntryPoint GLCompute %main "second"
        OpExecutionMode %main LocalSize 1 1 1
        %void = OpTypeVoid
        %signature = OpTypeFunction %void
        %main = OpFunction %void None %signature
        %start = OpLabel
        OpReturn
        OpFunctionEnd"#;
    let words = shader::assemble(source, "spv1.0").unwrap();
    desk.write(
        "two.spv",
        Vec::from_iter(words.into_iter().flat_map(u32::to_le_bytes)),
    );
    assert_eq!(desk.json("compile two.spv")["summary"]["pipelines"], 2);
    assert_eq!(
        desk.json("compile two.spv --entry second")["summary"]["pipelines"],
        1
    );
    let refusal = ends_with(2, &mut desk.raddle("compile two.spv --entry main"));
    assert!(text(&refusal.stderr).contains(r#"only "first", "second""#));
}

#[test]
fn what_is_not_spirv_is_named_with_its_converter() {
    let desk = Desk::new();
    let module = desk.read("compute.spv");
    let mistakes: [(&[u8], &str); 6] = [
        (desk::COMPUTE.as_bytes(), "glslangValidator"),
        (b"float4 main() : SV_Target { return 0; }", "dxc"),
        (b"DXBC\0\0\0\0", "vkd3d-compiler"),
        (b"OpCapability Shader", "spirv-as"),
        (b"", "empty"),
        (&module[..module.len() - 1], "cut off"),
    ];
    for (bytes, advice) in mistakes {
        desk.write("mistake.spv", bytes);
        let said = text(&ends_with(2, &mut desk.raddle("compile mistake.spv")).stderr);
        assert!(
            said.contains("mistake.spv") && said.contains(advice),
            "{said}"
        );
    }
    let rest = ends_with(2, &mut desk.raddle("compile ."));
    assert!(text(&rest.stdout).starts_with("3 pipelines: 3 compiled"));
}

#[test]
fn damage_to_an_archive_costs_only_the_entry() {
    let desk = with_capture(3);
    let whole = desk.read("out/capture/0001.foz");
    let pipeline_tag = format!("{:024x}", 7).into_bytes();
    let last = whole
        .windows(24)
        .rposition(|name| name == pipeline_tag)
        .unwrap();
    desk.write("cut.foz", &whole[..whole.len() - 5]);
    let cut = ends_with(0, &mut desk.raddle("compile cut.foz"));
    assert!(text(&cut.stdout).starts_with("2 pipelines: 2 compiled"));
    assert!(text(&cut.stderr).contains("cut.foz: cut off"));
    // What follows the damage may be most of a corpus.
    ends_with(
        2,
        &mut desk.raddle("corpus merge cut.foz out --out cut.foz"),
    );

    let mut flipped = whole.clone();
    flipped[last + 70] ^= 1;
    desk.write("flipped.foz", flipped);
    let said = text(&ends_with(1, &mut desk.raddle("compile flipped.foz")).stdout);
    assert!(
        said.contains("2 compiled, 1 failed") && said.contains("bad checksum"),
        "{said}"
    );
}

#[test]
fn a_steam_shader_cache_is_read_as_it_lies() {
    let desk = with_capture(2);
    let whole = desk.read("out/capture/0001.foz");
    let pipeline_tag = format!("{:024x}", 7).into_bytes();
    let first = whole
        .windows(24)
        .position(|name| name == pipeline_tag)
        .unwrap();
    let header = &whole[..16];
    let bare_key = [header, &pipeline_tag, b"00000000000000ab", &[0; 16]].concat();
    let mesa = [
        header,
        &[b'e'; 40],
        &[1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 7],
    ]
    .concat();
    let files = [
        (
            "fozpipelinesv6/steam_pipeline_cache.foz",
            whole[..first].to_vec(),
        ),
        (
            "fozpipelinesv6/steamapprun_pipeline_cache.1.foz",
            [header, &whole[first..]].concat(),
        ),
        (
            "fozpipelinesv6/steam_pipeline_cache_whitelist.foz",
            bare_key,
        ),
        ("mesa_shader_cache_sf/foz_cache.foz", mesa),
        ("DXVK_state_cache/game.dxvk-cache", b"DXVK".to_vec()),
    ];
    for (name, bytes) in files {
        desk.write(&format!("shadercache/570/{name}"), bytes);
    }
    symlink("..", desk.path("shadercache/570/loop")).unwrap();
    let output = ends_with(0, &mut desk.raddle("compile shadercache"));
    assert!(text(&output.stdout).starts_with("2 pipelines: 2 compiled"));
    assert_eq!(text(&output.stderr), "");
}

#[test]
fn equal_keys_with_other_content_overwrite_nothing() {
    use raddle_capture::Id;
    use raddle_capture::foz::{Tag, Writer};
    let desk = Desk::new();
    for (name, flags) in [("a.foz", 0), ("b.foz", 1)] {
        let mut writer = Writer::new(fs::File::create(desk.path(name)).unwrap());
        let json = format!(
            r#"{{"graphicsPipelines":{{"{}":{{"flags":{flags}}}}}}}"#,
            Id(1)
        );
        writer
            .add(Tag::GRAPHICS_PIPELINE.key(Id(1)), json.as_bytes())
            .unwrap();
    }
    for _ in 0..2 {
        ends_with(0, &mut desk.raddle("compile a.foz b.foz --out out"));
        assert_eq!(desk.records("out").len(), 2);
    }
    ends_with(
        0,
        &mut desk.raddle("corpus merge a.foz b.foz a.foz --out both.foz"),
    );
    let both = desk.captured("both.foz");
    assert!(both.len() == 2 && both[0]["content"] != both[1]["content"]);
}

#[test]
fn corpora_are_selected_merged_and_extracted() {
    let desk = with_capture(6);
    ends_with(0, &mut desk.scene("shader-objects"));
    let write = |line: &str| desk.json(&format!("corpus {line}"))["pipelines"].clone();
    assert_eq!(write("select out --stage fragment --out a.foz"), 1);
    assert_eq!(
        write("select out --stage compute --status compiled --sample 3 --out b.foz"),
        3
    );
    ends_with(2, &mut desk.raddle("corpus merge b.foz --out a.foz"));
    assert_eq!(write("merge a.foz b.foz --out a.foz"), 4);
    assert_eq!(write("merge a.foz out --out a.foz"), 8);
    assert_eq!(
        desk.json("compile a.foz")["summary"]["statuses"]["compiled"],
        8
    );
    assert_eq!(
        desk.json("corpus extract a.foz --out modules")["modules"],
        3
    );
    let name = desk
        .list("modules")
        .into_iter()
        .find(|name| name.ends_with(".vertex.spv"));
    let file = format!("modules/{}", name.unwrap());
    assert_eq!(desk.read(&file), desk.read("vertex.spv"));
    desk.write(&file, "edited");
    let again = ends_with(0, &mut desk.raddle("corpus extract a.foz --out modules"));
    assert_eq!(text(&again.stderr).matches("is edited").count(), 1);
    assert_eq!(desk.read(&file), b"edited");
}

#[test]
fn filling_in_dumps_keeps_what_only_the_program_could_tell() {
    for setting in ["RADDLE_COMPARE", "RADDLE_SUBSTITUTE"] {
        let desk = Desk::new();
        ends_with(0, desk.scene("plain 2").env(setting, "1"));
        let missing = desk.list("out/pipelines").remove(1);
        fs::remove_dir_all(desk.path(&format!("out/pipelines/{missing}"))).unwrap();
        let kept = desk.records("out").remove(0);
        ends_with(0, &mut desk.raddle("compile out --out out"));
        let records = desk.records("out");
        assert_eq!((records.len(), &records[0]), (2, &kept));
    }
}

#[test]
fn diff_reads_shards_together_and_fails_on_a_regression() {
    let desk = with_capture(6);
    for part in 1..=2 {
        ends_with(
            0,
            &mut desk.raddle(&format!("compile out --shard {part}/2 --out shards/{part}")),
        );
    }
    assert_eq!(desk.json("diff out shards")["matched"], 6);

    let mut run = desk.json("compile out");
    let shader = &mut run["pipelines"][0]["shaders"][0];
    shader["instructions"] = (shader["instructions"].as_u64().unwrap() + 1).into();
    desk.write("worse.json", run.to_string());
    let said = text(&ends_with(1, &mut desk.raddle("diff out worse.json")).stdout);
    assert!(
        said.contains(run["pipelines"][0]["id"].as_str().unwrap()),
        "{said}"
    );
    ends_with(0, &mut desk.raddle("diff worse.json out"));
    ends_with(
        0,
        &mut desk.raddle("diff out worse.json --limit instructions=5%"),
    );
    run["pipelines"][0]["shaders"] = Value::Array(Vec::new());
    desk.write("lost.json", run.to_string());
    ends_with(
        1,
        &mut desk.raddle("diff out lost.json --limit instructions=5"),
    );
}

#[test]
fn compare_starts_radv_over_the_shim_and_its_meter_agrees_with_radv() {
    let desk = with_capture(2);
    let mut compare = desk.at_home(rig::tool(rig::raddle()));
    compare.env(
        "XDG_DATA_DIRS",
        rig::rig_dir().join("bookworm/root/usr/share"),
    );
    let line = "compare out compute.spv vertex.spv fragment.spv --target gfx1030 --out ab";
    ends_with(0, compare.args(line.split(' ')));
    assert_eq!(desk.records("ab").len(), 5);
    for record in desk.records("ab") {
        let theirs = &record["driver_shaders"][0];
        // RADV does not count the `s_nop`s that align its loops.
        let [counted, reported] = [&theirs["instructions"], &theirs["reported"]["Instructions"]]
            .map(|n| n.as_u64().unwrap());
        assert!((reported..reported + 16).contains(&counted));
        assert_eq!(theirs["valu"], theirs["reported"]["VALU"]);
        assert_eq!(theirs["wave_size"], record["shaders"][0]["wave_size"]);
    }
    assert_eq!(
        desk.json("diff ab ab --driver")["comparison"]["totals"]["shaders"],
        5
    );
}

#[test]
fn compare_goes_on_after_the_driver_crashes() {
    let desk = Desk::new();
    ends_with(0, &mut desk.scene("plain 3"));
    // RADV trusts its input: this module is valid but for its cut-off end.
    let module = desk.read("compute.spv");
    desk.write("compute.spv", &module[..module.len() / 8 * 4]);
    let _ = desk
        .scene("plain")
        .envs([("RADDLE_SYNC", "1"), ("RADDLE_OUT", "bad")])
        .output();
    let output = ends_with(1, &mut desk.raddle_on(RADV, "compare bad out --jobs 1"));
    let said = text(&output.stdout);
    assert!(
        said.contains("it crashed") && said.contains("3 shaders on both sides"),
        "{said}"
    );
}

#[test]
fn run_ends_as_its_program_does_and_makes_the_dumps_that_are_owed() {
    let desk = Desk::new();
    let output = ends_with(7, desk.raddle("run -- sh -c").arg("exit 7"));
    assert!(text(&output.stderr).contains("never loaded"));
    ends_with(2, &mut desk.raddle("run -- no-such-program"));
    ends_with(2, &mut desk.raddle("run --dump everything -- true"));
    ends_with(2, &mut desk.raddle("run --only= -- true"));
    let mut crash = desk.raddle_on(RADV, "run --sync --out out --");
    ends_with(
        128 + 9,
        crash.arg(rig::built("staged")).args(["crash", "."]),
    );
    assert_eq!(desk.records("out")[0]["status"], "compiled");
}

#[test]
fn install_doctor_and_uninstall() {
    let desk = Desk::new();
    let doctor = |status, scene: &str| {
        let mut doctor = desk.raddle_on(RADV, "doctor");
        if !scene.is_empty() {
            doctor.arg(rig::built("staged")).args([scene, "."]);
        }
        text(&ends_with(status, &mut doctor).stdout)
    };
    assert!(doctor(1, "plain").contains("never loaded"));
    ends_with(0, &mut desk.raddle("install"));
    ends_with(0, &mut desk.scene_alone(rig::built("staged"), "plain"));
    assert_eq!(desk.list("home/.local/share/raddle"), [""; 0]);
    assert!(doctor(1, "hooks").contains("loaded, and saw no pipelines"));
    assert!(doctor(0, "plain").contains("saw 1 pipeline"));
    let disabled = ends_with(1, desk.raddle_on(RADV, "doctor").env("RADDLE_DISABLE", "0"));
    assert!(text(&disabled.stdout).contains("RADDLE_DISABLE is set"));
    ends_with(0, &mut desk.raddle("uninstall"));
    assert_eq!(desk.list("home/.local/share"), ["raddle"]);
    assert_eq!(desk.records("home/.local/share/raddle/staged").len(), 1);
}

/// Each `sh` block of the walk-throughs runs, in order, with `vkcube` as the game.
#[test]
fn the_walk_throughs_work() {
    let desk = Desk::new();
    let page = include_str!("../../../docs/walk-throughs.md");
    let blocks = page.split("```sh\n").skip(1);
    let script = String::from_iter(blocks.map(|rest| rest.split("```").next().unwrap()));
    let mut shell = desk.at_home(RADV.windowed("bash"));
    let path = [rig::build_dir().into(), std::env::var_os("PATH").unwrap()]
        .join(":".as_ref() as &std::ffi::OsStr);
    ends_with(0, shell.env("PATH", path).args(["-euc", &script]));
    assert!(desk.path("ab/report/index.html").exists());
}

#[test]
fn the_manual_has_every_command_flag_and_variable() {
    let manual = include_str!("../../../docs/commands.md").to_owned()
        + include_str!("../../../docs/settings.md")
        + include_str!("../../../docs/substitution.md");
    let help = |words: &[&str]| {
        text(&rig::succeed(Command::new(rig::raddle()).args(words).arg("-h")).stdout)
    };
    let mut pending = vec![Vec::new()];
    while let Some(words) = pending.pop() {
        let help = help(&Vec::from_iter(words.iter().map(String::as_str)));
        let commands = help.split("Commands:\n").nth(1).unwrap_or_default().lines();
        let names = commands.map_while(|line| line.split_whitespace().next());
        for name in names.filter(|name| *name != "help") {
            assert!(manual.contains(name), "{name}");
            pending.push([words.clone(), vec![name.to_owned()]].concat());
        }
        for word in help.split([' ', '\n', '[', ']', ',', '.']) {
            let is_name = (word.starts_with("--") && word.len() > 2) || word.starts_with("RADDLE_");
            assert!(!is_name || manual.contains(word), "{word} of {words:?}");
        }
    }
}
