//! Substitution: what runs, what is refused, the cache, and the commands around it.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::ops::Range;
use std::process::{Command, Output};

use raddle_tests::generator::Trial;
use raddle_tests::rig::{self, Driver, Series};
use xxhash_rust::xxh3::xxh3_64;

use crate::desk::{self, Desk, ends_with, text};

const GPU: Driver = Driver::VirtualGpu(Series::Mesa25, "navi31");
const UNVERIFIED: Driver = Driver::VirtualGpu(Series::Mesa25, "gfx1150");

const SCRIPT: &str = "#!amber
SHADER compute triple GLSL
#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer Words { uint words[]; };
void main() { words[gl_LocalInvocationIndex] *= 3; }
END
BUFFER words DATA_TYPE uint32 DATA 1 2 3 4 END
PIPELINE compute pipeline
  ATTACH triple
  BIND BUFFER words AS storage DESCRIPTOR_SET 0 BINDING 0
END
RUN pipeline 1 1 1
EXPECT words IDX 0 EQ 3 6 9 12
";

/// Runs the script under the layer, with Mesa's cache and ours on.
fn script(desk: &Desk, driver: Driver) -> Command {
    desk.write("triple.amber", SCRIPT);
    let mut command = desk.at_home(driver.command(rig::built("amber")));
    desk.add_layer(&mut command);
    command.arg("triple.amber").envs([
        ("RADDLE_SUBSTITUTE", "1"),
        ("RADDLE_VIRTUAL_GPU_TRACE", "1"),
        ("MESA_SHADER_CACHE_DISABLE", "false"),
    ]);
    command
}

/// Whether the GPU launched the code that the one dump in `out` has.
fn launched_dump(desk: &Desk, out: &str, output: &Output) -> bool {
    let record = desk.records(out).remove(0);
    let code = desk.read(&format!(
        "{out}/pipelines/{}/compute.bin",
        record["id"].as_str().unwrap()
    ));
    let length = record["shaders"][0]["code_bytes"].as_u64().unwrap() as usize;
    let launch = format!("launched compute {:016x}", xxh3_64(&code[..length]));
    let launched = text(&output.stderr).contains(&launch);
    assert_eq!(record["substituted"], launched);
    launched
}

/// A run that misses the cache adds one.
fn cache_packs(desk: &Desk) -> Vec<String> {
    let names = desk.list("data/raddle/pipelines").into_iter();
    let packs = names.filter(|name| name.ends_with(".pack"));
    packs
        .map(|name| format!("data/raddle/pipelines/{name}"))
        .collect()
}

#[test]
fn the_selftest_passes_on_each_chip_and_series() {
    let others = rig::OTHER_CHIPS
        .iter()
        .map(|chip| Driver::VirtualGpu(Series::Mesa26, chip));
    for driver in Driver::virtual_gpus().chain(others) {
        ends_with(0, &mut Desk::new().raddle_on(driver, "selftest"));
    }
}

#[test]
fn the_selftest_does_not_pass_where_nothing_executes() {
    let desk = Desk::new();
    let output = ends_with(
        1,
        &mut desk.raddle_on(Driver::Shim(Series::Mesa25, "vangogh"), "selftest"),
    );
    assert!(text(&output.stdout).contains("the driver's own code had no effect"));
    assert_eq!(desk.list("home/.cache/raddle/selftest"), [""; 0]);
    let output = ends_with(2, &mut desk.raddle_on(Driver::Lavapipe, "selftest"));
    assert!(text(&output.stderr).contains("not RADV"));
}

#[test]
fn the_selftests_spirv_is_that_of_its_sources() {
    let (desk, shaders) = (
        Desk::new(),
        rig::root().join("tools/cli/src/commands/selftest/shaders"),
    );
    let files = fs::read_dir(shaders)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let modules = Vec::from_iter(files.filter(|path| path.extension().unwrap() == "spv"));
    assert!(!modules.is_empty());
    for module in modules {
        let mut compile = rig::tool("glslangValidator");
        compile.args(["-V", "-g0", "--target-env", "vulkan1.1", "-o"]);
        rig::succeed(compile.args([desk.path("new.spv"), module.with_extension("")]));
        assert!(
            desk.read("new.spv") == fs::read(&module).unwrap(),
            "rerun {compile:?}"
        );
    }
}

#[test]
fn the_dump_is_the_code_that_ran_whatever_the_cache_holds() {
    let desk = Desk::new();
    let run = |out: &str| {
        let output = ends_with(0, script(&desk, GPU).env("RADDLE_OUT", out));
        assert!(launched_dump(&desk, out, &output), "{out}");
    };
    run("cold");
    let packs = cache_packs(&desk);
    run("warm");
    assert_eq!(cache_packs(&desk), packs, "the second run missed");
    assert!(desk.dumps("warm") == desk.dumps("cold"));

    let bytes = desk.read(&packs[0]);
    desk.write(&packs[0], &bytes[..bytes.len() - 8]);
    run("torn");
    run("mended");
    assert_eq!(cache_packs(&desk).len(), 2);
}

#[test]
fn drivers_and_their_options_share_no_entry() {
    let desk = Desk::new();
    for driver in Driver::virtual_gpus() {
        ends_with(0, &mut script(&desk, driver));
    }
    ends_with(0, script(&desk, GPU).env("RADV_PERFTEST", "cswave32"));
    // A calibration takes a few bytes.
    let has_code = |pack: &&String| desk.read(pack).len() > 100;
    assert_eq!(cache_packs(&desk).iter().filter(has_code).count(), 5);
}

#[test]
fn our_code_does_not_enter_the_drivers_cache() {
    let desk = Desk::new();
    let ours = ends_with(0, &mut script(&desk, GPU));
    assert!(launched_dump(&desk, "out", &ours));
    let mut again = script(&desk, GPU);
    let theirs = ends_with(
        0,
        again.envs([("RADDLE_SUBSTITUTE", "0"), ("RADDLE_OUT", "later")]),
    );
    assert!(!launched_dump(&desk, "later", &theirs));
}

/// The device must be refused in one line, which the dump repeats.
#[track_caller]
fn assert_refused(desk: &Desk, command: &mut Command, reason: &str) {
    let said = text(&command.output().unwrap().stderr);
    let lines = Vec::from_iter(
        said.lines()
            .filter(|line| line.contains("not substituting")),
    );
    assert!(lines.len() == 1 && lines[0].contains(reason), "{said}");
    let record = desk.records("out").remove(0);
    assert_eq!(record["substituted"], false);
    let recorded = record["reason"].as_str().unwrap();
    assert!(
        recorded.contains(reason) || record["status"] == "unsupported",
        "{record}"
    );
}

#[test]
fn other_drivers_and_chips_get_dumps_and_a_reason() {
    for (driver, opt_in, reason) in [
        (Driver::Lavapipe, "1", "not RADV"),
        (
            Driver::Shim(Series::Mesa26, "pitcairn"),
            "1",
            "never been executed",
        ),
        (UNVERIFIED, "0", "is not verified"),
        (UNVERIFIED, "1", "`raddle selftest` has not passed"),
    ] {
        let desk = Desk::new();
        assert_refused(
            &desk,
            script(&desk, driver).env("RADDLE_UNVERIFIED", opt_in),
            reason,
        );
    }
}

#[test]
fn the_opt_in_substitutes_once_the_selftest_has_passed() {
    let desk = Desk::new();
    let mut selftest = desk.raddle_on(UNVERIFIED, "selftest");
    // Where the layer of these tests looks.
    let passed = ends_with(0, selftest.env("XDG_CACHE_HOME", desk.path("data")));
    assert!(text(&passed.stdout).contains("set RADDLE_UNVERIFIED=1"));
    assert_refused(&desk, &mut script(&desk, UNVERIFIED), "is not verified");
    let output = ends_with(0, script(&desk, UNVERIFIED).env("RADDLE_UNVERIFIED", "1"));
    assert!(launched_dump(&desk, "out", &output));
}

/// The hashes that follow `prefix` and one more word, in the lines that a program printed.
fn hashes_after(output: &Output, prefix: &str) -> BTreeSet<String> {
    let said = text(&output.stderr);
    let lines = said.lines().filter_map(|line| line.strip_prefix(prefix));
    lines
        .flat_map(|rest| rest.split(' ').skip(1))
        .map(String::from)
        .collect()
}

#[test]
fn an_optimised_link_that_falls_back_has_none_of_its_libraries_code() {
    for driver in Driver::virtual_gpus() {
        let desk = Desk::new();
        let run = |variables: &[(&str, &str)]| {
            let mut command = desk.at_home(driver.command(rig::built("amber")));
            desk.add_layer(&mut command);
            command.arg(rig::root().join("tests/scripts/stages/prolog-attributes.amber"));
            command.envs([
                ("RADDLE_TEST_LINK", "optimised"),
                ("RADDLE_SUBSTITUTE", "1"),
                ("RADDLE_LOG", "raddle::substitute=debug"),
                ("RADDLE_VIRTUAL_GPU_TRACE", "1"),
                ("MESA_SHADER_CACHE_DISABLE", "false"),
            ]);
            let output = ends_with(0, command.envs(variables.iter().copied()));
            ["raddle: substituted ", "virtual GPU: launched "]
                .map(|prefix| hashes_after(&output, prefix))
        };
        let [ours, launched] = run(&[]);
        assert_eq!(ours.intersection(&launched).count(), 2, "{driver}");
        let has_both =
            |record: &serde_json::Value| record["shaders"].as_array().unwrap().len() == 2;
        let link = desk.records("out").into_iter().find(has_both).unwrap();

        let [libraries, launched] = run(&[("RADDLE_SKIP", link["id"].as_str().unwrap())]);
        assert!(
            libraries.len() == 2 && launched.is_disjoint(&ours),
            "{driver}"
        );
        // Nor has the driver's cache been given any.
        let [_, launched] = run(&[("RADDLE_SUBSTITUTE", "0")]);
        assert!(launched.is_disjoint(&ours), "{driver}");
    }
}

#[test]
fn a_dump_that_was_deleted_or_replaced_is_made_again() {
    let desk = Desk::new();
    let run = || launched_dump(&desk, "out", &ends_with(0, &mut script(&desk, GPU)));
    assert!(run() && run());
    fs::remove_dir_all(desk.path("out/pipelines")).unwrap();
    assert!(run());
    ends_with(0, &mut desk.raddle("compile out --out out --target navi21"));
    assert!(run());
}

#[test]
fn a_workaround_that_changes_code_leaves_the_program_to_the_driver() {
    let desk = Desk::new();
    assert_refused(
        &desk,
        script(&desk, GPU).env("radv_split_fma", "true"),
        "radv_split_fma",
    );
    let rule = |option| {
        format!(
            r#"<driconf><device driver="radv"><application name="test" executable="amber">
               <option name="{option}" value="true"/></application></device></driconf>"#
        )
    };
    desk.write("home/.drirc", rule("radv_tex_non_uniform"));
    assert_refused(&desk, &mut script(&desk, GPU), "radv_tex_non_uniform");
    desk.write("home/.drirc", rule("radv_disable_trunc_coord"));
    let output = ends_with(0, &mut script(&desk, GPU));
    assert!(launched_dump(&desk, "out", &output));
}

#[test]
fn bisect_names_the_pipeline_that_breaks_a_command() {
    let desk = Desk::new();
    ends_with(0, &mut desk.scene("plain 12"));
    let culprit = desk.list("out/pipelines").remove(7);
    let bisect = |options: &str, id: &str| {
        let mut command = desk.raddle_on(desk::RADV, &format!("bisect {options} -- sh -c"));
        let test =
            r#"! RADDLE_LOG=raddle::substitute=debug "$0" plain . 12 2>&1 | grep "substituted $1""#;
        command.arg(test).arg(rig::built("staged")).arg(id);
        command
    };
    assert_eq!(
        text(&ends_with(1, &mut bisect("", &culprit)).stdout).trim(),
        culprit
    );
    assert_eq!(ends_with(0, &mut bisect("", "nothing")).stdout, b"");
    assert_eq!(
        ends_with(0, &mut bisect(&format!("--skip {culprit}"), &culprit)).stdout,
        b""
    );

    desk.write(
        "answers",
        " Good\r\nwhat?\nBAD\n".to_owned() + &"b\n".repeat(8),
    );
    let answers = fs::File::open(desk.path("answers")).unwrap();
    let asked = ends_with(1, bisect("--ask", "nothing").stdin(answers));
    assert_eq!(text(&asked.stdout).trim(), desk.list("out/pipelines")[0]);
}

/// Replays corpus pipelines with substitution. The model must predict each carrier's ABI.
fn replay_corpus(driver: Driver, only: &str) {
    let Some(corpus) = rig::shared("corpus") else {
        return;
    };
    let desk = Desk::new();
    let mut replay = desk.raddle_on(driver, &format!("replay --only {only}"));
    desk.add_layer(&mut replay);
    let log = "raddle::substitute=debug,raddle::model=debug";
    replay.envs([
        ("RADDLE_SUBSTITUTE", "1"),
        ("RADDLE_DUMP", "none"),
        ("RADDLE_LOG", log),
    ]);
    let said = text(&ends_with(0, replay.arg(corpus)).stderr);
    let lines = |start| Vec::from_iter(said.lines().filter(|line| line.trim().starts_with(start)));
    let (substituted, fell_back) = (
        lines("raddle: substituted").len(),
        lines("raddle: fell back"),
    );
    let tried = substituted + fell_back.len();
    let _ = writeln!(
        std::io::stderr(),
        "corpus ids {only} on {driver}: {substituted} of {tried} substituted"
    );
    assert!(
        substituted > 0 && substituted >= 9 * fell_back.len(),
        "{driver}: {fell_back:#?}"
    );
    assert!(
        lines("raddle: the model agrees").len() >= substituted,
        "{driver}: {:#?}",
        lines("the ")
    );
}

#[test]
fn a_sample_of_the_corpus_substitutes_as_the_model_predicts() {
    replay_corpus(Driver::Shim(Series::Mesa25, "navi21"), "00-03");
    replay_corpus(Driver::Shim(Series::Mesa26, "navi31"), "04-07");
    replay_corpus(Driver::Shim(Series::Mesa26, "vangogh"), "08-09");
}

#[test]
#[ignore = "long"]
fn the_corpus_substitutes_as_the_model_predicts() {
    for series in Series::ALL {
        for chip in rig::CHIPS {
            replay_corpus(Driver::Shim(series, chip), "0-f");
        }
    }
    for chip in rig::OTHER_CHIPS {
        replay_corpus(Driver::Shim(Series::Mesa26, chip), "0-3");
    }
}

/// Returns how many agreed.
fn assert_programs_agree(driver: Driver, seeds: Range<u64>, lavapipe: bool) -> usize {
    let trial = Trial {
        driver,
        lavapipe,
        shrink: 0,
    };
    let tally = trial.run(seeds, |_| {}).unwrap();
    let _ = writeln!(std::io::stderr(), "random programs on {driver}: {tally}");
    let failures = tally
        .failures
        .iter()
        .map(|failure| (failure.seed, &failure.reason));
    let failures = Vec::from_iter(failures);
    assert!(failures.is_empty(), "{driver}, by seed: {failures:#?}");
    assert!(tally.budgeted > 0 && (tally.confirmed > 0) == lavapipe);
    tally.agreed
}

#[test]
fn some_random_programs_agree_with_aco_and_lavapipe() {
    let driver = Driver::VirtualGpu(Series::Mesa26, "navi31");
    assert_eq!(assert_programs_agree(driver, 92..108, true), 16);
}

#[test]
#[ignore = "long"]
fn random_programs_agree_before_rdna() {
    const EACH: u64 = 150;
    for (chip, index) in ["vega10", "polaris10", "bonaire"].into_iter().zip(0..) {
        let driver = Driver::VirtualGpu(Series::Mesa26, chip);
        let agreed = assert_programs_agree(driver, index * EACH..(index + 1) * EACH, false);
        // For GFX7, ACO gives no result for about one in nine.
        assert!(4 * agreed as u64 >= 3 * EACH, "{agreed} on {chip}");
    }
}

/// Lavapipe takes a second or two for each program, so only the quick test asks it.
#[test]
#[ignore = "long"]
fn ten_thousand_random_programs_agree() {
    const EACH: u64 = 2550;
    let agreed: usize = std::thread::scope(|scope| {
        let trials = Driver::virtual_gpus().zip(0..).map(|(driver, index)| {
            let seeds = index * EACH..(index + 1) * EACH;
            scope.spawn(move || assert_programs_agree(driver, seeds, false))
        });
        Vec::from_iter(trials)
            .into_iter()
            .map(|trial| trial.join().unwrap())
            .sum()
    });
    assert!(agreed >= 10_000, "{agreed}");
}
