//! Test scripts on the virtual GPU. With ACO's code they test the virtual GPU, and with ours the
//! compiler. `tools/suite` runs any of them by name.

use raddle_tests::rig::{self, Driver, Series};
use raddle_tests::suite::{List, Outcome, Setup, Test, piglit_dir};

/// The share of tests that may run the driver's code in place of ours, or be known to fail.
const MOST_EXCUSED: f64 = 0.05;

/// Shares the tests out among the chips and series, so that each runs on one in `every` of them.
fn run(tests: &[Test], every: usize, substitute: bool) {
    let whose = if substitute { "our" } else { "ACO's" };
    // In this order, a test that runs on two of them runs on both chips.
    for (index, driver) in [0, 1, 3, 2].into_iter().zip(Driver::virtual_gpus()) {
        let share: Vec<_> = tests
            .iter()
            .skip(index % every)
            .step_by(every)
            .cloned()
            .collect();
        let totals = Setup::new(driver, substitute).assert_passes(&share);
        println!("{driver}, {whose} code: {totals}");
        let allowed = (totals.all() as f64 * MOST_EXCUSED).ceil() as usize;
        assert!(totals.fell_back <= allowed, "{driver}: {totals}");
        // Known failures must stay rare too, where there are enough tests to tell.
        assert!(
            totals.all() < 90 || totals.failed + totals.skipped <= allowed,
            "{driver}: {totals}"
        );
    }
}

fn tests(lists: &[List]) -> Vec<Test> {
    lists
        .iter()
        .flat_map(|list| list.tests().unwrap())
        .collect()
}

#[test]
fn our_scripts_with_our_code() {
    run(&tests(&[List::Own]), 2, true);
}

#[test]
fn our_scripts_with_aco() {
    run(&tests(&[List::Own]), 4, false);
}

#[test]
fn a_sample_of_public_scripts() {
    let tests = tests(&[List::Compute, List::Graphics]);
    run(&tests, 40, false);
    run(&tests, 13, true);
}

#[test]
fn other_generations() {
    let tests = tests(&[List::Own]);
    for (index, chip) in ["navi10", "strix1", "gfx1201"].into_iter().enumerate() {
        let share: Vec<_> = tests.iter().skip(index).step_by(3).cloned().collect();
        for substitute in [false, true] {
            let setup = Setup {
                variables: &[("RADDLE_TEST_UNLISTED", "1")],
                ..Setup::new(Driver::VirtualGpu(Series::Mesa26, chip), substitute)
            };
            let totals = setup.assert_passes(&share);
            println!("{chip}, substituting {substitute}: {totals}");
            assert!(2 * totals.fell_back < totals.all(), "{chip}: {totals}");
        }
    }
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

#[test]
#[ignore = "long"]
fn all_scripts_with_aco() {
    run(&tests(&[List::Own]), 2, false);
    run(&tests(&[List::Compute]), 2, false);
    run(&tests(&[List::Graphics]), 2, false);
}

#[test]
#[ignore = "long"]
fn all_scripts_with_our_code() {
    run(&tests(&[List::Own, List::Compute, List::Graphics]), 1, true);
}

#[test]
#[ignore = "long"]
fn piglit_with_aco() {
    run(&tests(&[List::PiglitCompute]), 2, false);
    run(&tests(&[List::PiglitGraphics]), 2, false);
}

#[test]
#[ignore = "long"]
fn piglit_with_our_code() {
    run(&tests(&[List::PiglitCompute]), 1, true);
    run(&tests(&[List::PiglitGraphics]), 2, true);
}

/// AmberScript has no transform feedback or queries, so piglit's programs test them.
#[test]
#[ignore = "long"]
fn transform_feedback_and_queries() {
    const PROGRAMS: [&str; 7] = [
        "ext_transform_feedback-tessellation triangle_strip flat_first",
        "ext_transform_feedback-position primgen primwritten",
        "ext_transform_feedback-overflow-edge-cases",
        "ext_transform_feedback-geometry-shaders-basic",
        "arb_transform_feedback2-draw-auto",
        "arb_gpu_shader5-xfb-streams",
        "occlusion_query",
    ];
    for driver in Driver::virtual_gpus().filter(|_| rig::fetched("zink")) {
        for program in PROGRAMS {
            let words: Vec<_> = program.split(' ').collect();
            let mut command = driver.zink(piglit_dir().join("bin").join(words[0]));
            let output = rig::succeed(command.args(&words[1..]).args(["-auto", "-fbo"]));
            let said = String::from_utf8_lossy(&output.stdout);
            assert!(
                said.contains(r#""result": "pass""#),
                "{program} on {driver}: {said}"
            );
        }
    }
}
