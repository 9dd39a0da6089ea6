//! What a script's results alone do not show: that the code which gave them has the instructions
//! meant for the job, that they need no optional pass, and that those for one chip have run.

use std::path::Path;

use raddle_emulator::check::dump::{self, Producer};
use raddle_tests::rig::{self, Driver, Series};
use raddle_tests::suite::{List, Setup, Test};

const NAVI21: Driver = Driver::VirtualGpu(Series::Mesa26, "navi21");
const NAVI31: Driver = Driver::VirtualGpu(Series::Mesa26, "navi31");
const GFX1201: Driver = Driver::VirtualGpu(Series::Mesa26, "gfx1201");

/// Unlike the lists, this excuses no script.
fn pass(setup: Setup, scripts: &[&str]) {
    let test = |name| Test::file(rig::root().join(format!("tests/scripts/{name}.amber")));
    let totals = setup.assert_passes(&Vec::from_iter(scripts.iter().map(test)));
    assert_eq!(
        totals.passed,
        scripts.len(),
        "{scripts:?} on {}",
        setup.driver
    );
}

fn assert_checked(out: &Path) {
    let shaders = dump::read(out, Producer::Raddle).unwrap();
    assert!(!shaders.is_empty());
    let violations = shaders
        .iter()
        .flat_map(|shader| shader.check().into_iter().map(|it| (&shader.path, it)));
    let lines = violations.map(|(path, violation)| format!("{}: {violation:?}\n", path.display()));
    let lines = String::from_iter(lines);
    assert!(lines.is_empty(), "{lines}");
}

/// Runs a script with our code, which the static checker must accept too. Gives its listings' lines.
fn executed(driver: Driver, script: &str) -> Vec<String> {
    let out = tempfile::tempdir().unwrap();
    let setup = Setup {
        dump: Some(out.path()),
        variables: &[("RADDLE_SYNC", "1")],
        ..Setup::new(driver, true)
    };
    pass(setup, &[script]);
    assert_checked(out.path());
    let entries = |path| {
        std::fs::read_dir(path)
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    let files = entries(out.path().join("pipelines")).flat_map(entries);
    let listings = files.filter(|path| path.extension().is_some_and(|it| it == "s"));
    let text = String::from_iter(listings.map(|path| std::fs::read_to_string(path).unwrap()));
    text.lines().map(|line| line.trim().into()).collect()
}

/// Each of `wanted` is the words of one line.
#[track_caller]
fn assert_uses(driver: Driver, script: &str, wanted: &[&str]) {
    let lines = executed(driver, script);
    let is_used =
        |words: &str| (lines.iter()).any(|line| words.split(' ').all(|word| line.contains(word)));
    let missing = Vec::from_iter(wanted.iter().filter(|words| !is_used(words)));
    assert!(missing.is_empty(), "{script} on {driver} lacks {missing:?}");
}

#[test]
fn sparse_samples_make_one_clause() {
    for driver in [NAVI21, NAVI31] {
        let lines = executed(driver, "images/sparse");
        let is_sparse = |line: &String| line.starts_with("image_sample") && line.contains("tfe");
        let is_clause =
            |five: &[String]| five[0].starts_with("s_clause") && five[1..].iter().all(is_sparse);
        assert!(lines.windows(5).any(is_clause), "{driver}: {lines:#?}");
    }
}

#[test]
fn four_samples_share_a_load() {
    assert_uses(NAVI31, "images/multisample", &["image_msaa_load"]);
    assert_uses(
        NAVI31,
        "images/multisample-groups",
        &["image_msaa_load tfe", "image_msaa_load a16 d16"],
    );
}

#[test]
fn amds_extensions_are_single_instructions() {
    let wanted = [
        "v_min3_u32",
        "v_min3_i32",
        "v_min3_f32",
        "v_min3_f16",
        "v_min3_i16",
        "v_max3_u32",
        "v_max3_i32",
        "v_max3_f32",
        "v_max3_f16",
        "v_max3_i16",
        "v_med3_u32",
        "v_med3_i32",
        "v_med3_f32",
        "v_med3_f16",
        "v_med3_i16",
        "v_min3_u16",
        "v_max3_u16",
        "v_med3_u16",
        "v_mbcnt_lo",
        "v_writelane",
        "v_cubeid",
        "v_cubesc",
        "v_cubetc",
        "quad_perm",
    ];
    for driver in [NAVI21, NAVI31] {
        assert_uses(driver, "subgroup/amd-extensions", &wanted);
    }
}

#[test]
fn ordered_sections_wait() {
    assert_uses(
        NAVI21,
        "fragment/interlock",
        &["src_pops_exiting_wave_id", "s_sleep"],
    );
    assert_uses(NAVI31, "fragment/interlock", &["s_wait_event"]);
}

#[test]
fn derivatives_need_no_optional_pass() {
    let scripts = [
        "fragment/divergent-derivatives",
        "lowering/divergent-derivatives",
    ];
    let passes = ["UNROLL", "SCHEDULE", "DUAL_ISSUE", "CLAUSES", "DELAY_HINTS"];
    for (pass_name, driver) in passes
        .into_iter()
        .flat_map(|it| [(it, NAVI21), (it, NAVI31)])
    {
        let variables = &[("RADDLE_TEST_SKIP_PASS", pass_name)];
        pass(
            Setup {
                variables,
                ..Setup::new(driver, true)
            },
            &scripts,
        );
    }
}

#[test]
fn invited_hazards_are_avoided() {
    assert_uses(NAVI21, "selection/hazards", &["v_cmpx"]);
    for driver in [NAVI31, GFX1201] {
        assert_uses(
            driver,
            "selection/hazards",
            &["v_cmpx", "v_exp_f32", "v_cndmask"],
        );
    }
    assert_uses(
        NAVI31,
        "selection/hazards",
        &["v_permlane64", "s_waitcnt_depctr"],
    );
}

#[test]
#[ignore = "long"]
fn the_checker_accepts_the_code_of_every_script() {
    for driver in [NAVI21, NAVI31, GFX1201] {
        let out = tempfile::tempdir().unwrap();
        let setup = Setup {
            dump: Some(out.path()),
            variables: &[("RADDLE_SYNC", "1")],
            ..Setup::new(driver, true)
        };
        setup.assert_passes(&List::Own.tests().unwrap());
        assert_checked(out.path());
    }
}

/// The list of known failures excuses these on every chip, because some lack them.
#[test]
fn what_only_some_chips_offer_runs_on_those() {
    let both = [
        "arithmetic/mixed-dots",
        "fragment/coverage-and-rate",
        "images/sparse",
        "lowering/barycentrics",
        "memory/untyped-pointers",
    ];
    let navi21 = [
        "images/amd-levels",
        "images/float-extremes",
        "images/fragment-masks",
        "memory/double-extremes",
    ];
    for substitute in [false, true] {
        pass(
            Setup::new(NAVI21, substitute),
            &[&both[..], &navi21].concat(),
        );
        pass(
            Setup::new(NAVI31, substitute),
            &[&both[..], &["memory/float-sums"]].concat(),
        );
        pass(
            Setup::new(GFX1201, substitute),
            &["images/float-extremes", "images/float-sums"],
        );
    }
    // ACO uses instructions for these that the emulator lacks.
    pass(
        Setup::new(GFX1201, true),
        &["arithmetic/small-floats", "arithmetic/small-float-dots"],
    );
}
