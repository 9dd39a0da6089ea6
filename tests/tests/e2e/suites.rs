//! Test scripts on the virtual GPU. With ACO's code they test the virtual GPU, and with ours the
//! compiler. `tools/suite` runs any of them by name.

use raddle_isa::{Chip, Generation};
use raddle_tests::rig::{self, Driver, Series};
use raddle_tests::suite::{List, Outcome, Setup, Test, Totals, piglit_dir};

/// The share of tests that may run the driver's code in place of ours, or be known to fail.
const MOST_EXCUSED: f64 = 0.05;

/// Each row is a module of three tests. The quick one takes one in so many of the scripts.
macro_rules! configurations {
    ($($name:ident: $chip:literal, $series:ident, one in $every:literal;)*) => {
        #[allow(non_camel_case_types)]
        enum Row { $($name),* }

        $(mod $name {
            use super::*;

            const DRIVER: Driver = Driver::VirtualGpu(Series::$series, $chip);

            #[test]
            fn a_sample() {
                sample(DRIVER, Row::$name as usize, $every);
            }

            #[test]
            #[ignore = "long"]
            fn every_list_with_aco() {
                every_list(DRIVER, false);
            }

            #[test]
            #[ignore = "long"]
            fn every_list_with_our_code() {
                every_list(DRIVER, true);
            }
        })*
    };
}

configurations! {
    navi21_mesa25: "navi21", Mesa25, one in 2;
    navi21_mesa26: "navi21", Mesa26, one in 2;
    navi31_mesa25: "navi31", Mesa25, one in 2;
    navi31_mesa26: "navi31", Mesa26, one in 2;

    navi10_mesa25: "navi10", Mesa25, one in 6;
    navi10_mesa26: "navi10", Mesa26, one in 6;
    strix1: "strix1", Mesa26, one in 3;
    gfx1201: "gfx1201", Mesa26, one in 3;

    vega10_mesa25: "vega10", Mesa25, one in 12;
    vega10_mesa26: "vega10", Mesa26, one in 12;
    polaris10_mesa25: "polaris10", Mesa25, one in 12;
    polaris10_mesa26: "polaris10", Mesa26, one in 12;
    bonaire_mesa25: "bonaire", Mesa25, one in 12;
    bonaire_mesa26: "bonaire", Mesa26, one in 12;
}

/// Neighbouring rows take different shares.
fn sample(driver: Driver, row: usize, every: usize) {
    let share = |list: List, every| {
        let tests = list.tests().unwrap().into_iter();
        tests.skip(row % every).step_by(every)
    };
    for (substitute, every) in [(false, 2 * every), (true, every)] {
        let public = [List::Compute, List::Graphics].map(|list| share(list, 10 * every + 1));
        let tests = share(List::Own, every).chain(public.into_iter().flatten());
        run(
            Setup::new(driver, substitute),
            "a sample",
            &Vec::from_iter(tests),
        );
    }
}

fn every_list(driver: Driver, substitute: bool) {
    use List::*;
    // Many of our own scripts are there because ACO fails them, so their failures have no quota.
    let setup = Setup::new(driver, substitute);
    let own = execute(setup, "our scripts", &Own.tests().unwrap());
    assert!(own.fell_back <= allowance(own), "{driver}: {own}");
    for (name, lists) in [
        ("public scripts", &[Compute, Graphics][..]),
        ("piglit compute", &[PiglitCompute]),
        ("piglit graphics", &[PiglitGraphics]),
    ] {
        let tests = lists.iter().flat_map(|list| list.tests().unwrap());
        run(setup, name, &Vec::from_iter(tests));
    }
    if substitute {
        linked(driver, &List::Graphics.tests().unwrap());
    }
}

/// From libraries, as DXVK has it: each script gets a fast link or an optimised one.
fn linked(driver: Driver, tests: &[Test]) {
    for (first, link) in ["fast", "optimised"].into_iter().enumerate() {
        let setup = Setup {
            variables: &[("RADDLE_TEST_LINK", link)],
            ..Setup::new(driver, true)
        };
        let share = Vec::from_iter(tests.iter().skip(first).step_by(2).cloned());
        run(setup, &format!("{link} links"), &share);
    }
}

fn has_mesh_shaders(driver: Driver) -> bool {
    let Driver::VirtualGpu(_, chip) = driver else {
        return true;
    };
    Chip::from_name(chip).is_some_and(|chip| chip.generation() >= Generation::Gfx10_3)
}

/// Each failure must be a known one.
fn execute(setup: Setup, name: &str, tests: &[Test]) -> Totals {
    let (driver, mut tests) = (setup.driver, tests.to_vec());
    tests.retain(|test| has_mesh_shaders(driver) || !test.name.starts_with("tests/scripts/mesh/"));
    let totals = setup.assert_passes(&tests);
    let whose = if setup.substitute { "our" } else { "ACO's" };
    println!("{driver}, {whose} code, {name}: {totals}");
    assert!(2 * totals.passed >= totals.all(), "{driver}: {totals}");
    totals
}

/// A small sample may have more than its share.
fn allowance(totals: Totals) -> usize {
    (totals.all().max(200) as f64 * MOST_EXCUSED) as usize
}

fn run(setup: Setup, name: &str, tests: &[Test]) {
    let (driver, totals) = (setup.driver, execute(setup, name, tests));
    let allowed = allowance(totals);
    assert!(totals.fell_back <= allowed, "{driver}: {totals}");
    let lacking = if driver.lacks_features() { allowed } else { 0 };
    assert!(
        totals.failed + totals.skipped.saturating_sub(lacking) <= allowed,
        "{driver}: {totals}"
    );
}

/// These differ from a chip above only in their register files and errata.
#[test]
fn the_other_chips_that_the_shim_knows() {
    let chips = [
        "vangogh",
        "rembrandt",
        "raphael_mendocino",
        "navi33",
        "phoenix",
    ];
    let tests = List::Own.tests().unwrap();
    for (index, chip) in chips.into_iter().enumerate() {
        let share = Vec::from_iter(tests.iter().skip(index).step_by(chips.len()).cloned());
        run(
            Setup::new(Driver::VirtualGpu(Series::Mesa26, chip), true),
            "a sample",
            &share,
        );
    }
}

/// RADV turns this on for DXVK and vkd3d, and then shaders leave their samplers alone.
#[test]
fn images_without_truncated_coordinates() {
    let mut tests = List::Own.tests().unwrap();
    tests.retain(|test| test.name.contains("images/"));
    let setup = Setup {
        variables: &[("radv_disable_trunc_coord", "true")],
        ..Setup::new(Driver::VirtualGpu(Series::Mesa26, "navi21"), true)
    };
    run(setup, "images", &tests);
}

#[test]
fn the_runner_fails_what_it_should() {
    let Some(directory) = rig::shared("suites/amber-tests/tests") else {
        return;
    };
    let paths = std::fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let doomed: Vec<_> = paths
        .filter(|path| path.to_string_lossy().contains(".expect_fail."))
        .map(Test::file)
        .collect();
    assert!(!doomed.is_empty());
    let setup = Setup::new(Driver::Lavapipe, false);
    let check = |test: &Test, outcome| {
        assert!(
            matches!(outcome, Outcome::Fail(_)),
            "{} did not fail",
            test.name
        );
    };
    setup.run(&doomed, check).unwrap();
}

/// Our scripts do not pause, draw from a counter, or move the provoking vertex.
#[test]
#[ignore = "long"]
fn transform_feedback_and_queries() {
    const PROGRAMS: [&str; 8] = [
        "ext_transform_feedback-tessellation triangle_strip flat_last",
        "ext_transform_feedback-position primgen primwritten",
        "ext_transform_feedback-overflow-edge-cases use_gs",
        "glsl-1.50-transform-feedback-builtins",
        "arb_transform_feedback2-change-objects-while-paused",
        "arb_transform_feedback2-draw-auto",
        "arb_gpu_shader5-xfb-streams",
        "occlusion_query",
    ];
    Driver::virtual_gpus()
        .chain(GCN)
        .for_each(|driver| assert_programs_pass(Setup::new(driver, true), &PROGRAMS));
}

/// Before GFX9, a render target and a descriptor must agree on where each level starts.
#[test]
#[ignore = "long"]
fn the_image_layouts_and_quirks_of_old_chips() {
    const PROGRAMS: [&str; 13] = [
        "fbo-generatemipmap-1d",
        "fbo-generatemipmap-npot",
        "fbo-generatemipmap-array",
        "fbo-generatemipmap-cubemap",
        "fbo-generatemipmap-3d",
        "s3tc-teximage",
        "depthstencil-render-miplevels 146 ds=z32f_s8",
        "texelFetch fs sampler2DMS 4",
        "textureGather fs nonconst rgba 1 int 2D repeat",
        "draw-vertices-2101010",
        "primitive-restart VBO_SEPARATE_VERTEX_AND_INDEX",
        "nv_conditional_render-drawpixels",
        "arb_viewport_array-render-viewport",
    ];
    for driver in GCN {
        for substitute in [false, true] {
            assert_programs_pass(Setup::new(driver, substitute), &PROGRAMS);
        }
    }
}

const GCN: [Driver; 3] = [
    Driver::VirtualGpu(Series::Mesa25, "vega10"),
    Driver::VirtualGpu(Series::Mesa26, "polaris10"),
    Driver::VirtualGpu(Series::Mesa25, "bonaire"),
];

fn assert_programs_pass(setup: Setup, programs: &[&str]) {
    let (driver, scratch) = (setup.driver, tempfile::tempdir().unwrap());
    for program in programs.iter().filter(|_| rig::fetched("zink")) {
        let words: Vec<_> = program.split(' ').collect();
        let mut command = driver.zink(piglit_dir().join("bin").join(words[0]));
        setup.load_layer(&mut command, scratch.path()).unwrap();
        let output = rig::succeed(command.args(&words[1..]).args(["-auto", "-fbo"]));
        let [said, log] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        assert!(
            said.contains(r#""result": "pass""#) && matches!(setup.judge(&log), Outcome::Pass),
            "{program} on {driver}: {said}{log}"
        );
    }
}

/// No shim has navi14, which is navi10 without NGG.
#[test]
fn rdna_draws_without_ngg() {
    let setup = Setup {
        variables: &[("RADV_DEBUG", "nongg")],
        ..Setup::new(Driver::VirtualGpu(Series::Mesa26, "navi10"), true)
    };
    let mut tests = List::Own.tests().unwrap();
    tests.retain(|test| test.name.contains("/stages/"));
    assert_ne!(setup.assert_passes(&tests).passed, 0);
}
