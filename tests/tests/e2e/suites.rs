//! Test scripts on the virtual GPU. With ACO's code they test the virtual GPU, and with ours the
//! compiler. `tools/suite` runs any of them by name.

use raddle_tests::rig::{self, Driver};
use raddle_tests::suite::{List, Setup, Test};

/// The share of tests that may run the driver's code in place of ours.
const MOST_FALL_BACKS: f64 = 0.05;

/// Shares the tests out among the chips and series, so that each runs on one in `every` of them.
fn run(tests: &[Test], every: usize, substitute: bool) {
    // In this order, a test that runs on two of them runs on both chips.
    for (index, driver) in [0, 1, 3, 2].into_iter().zip(Driver::virtual_gpus()) {
        let share: Vec<_> = tests
            .iter()
            .skip(index % every)
            .step_by(every)
            .cloned()
            .collect();
        let totals = Setup::new(driver, substitute).assert_passes(&share);
        println!("{driver}: {totals}");
        let allowed = (totals.all() as f64 * MOST_FALL_BACKS).ceil() as usize;
        assert!(totals.fell_back <= allowed, "{driver}: {totals}");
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
            matches!(outcome, raddle_tests::suite::Outcome::Fail(_)),
            "{} did not fail",
            test.name
        );
    };
    setup.run(&doomed, check).unwrap();
}

#[test]
#[ignore = "long"]
fn all_scripts_with_aco() {
    run(
        &tests(&[List::Own, List::Compute, List::Graphics]),
        1,
        false,
    );
}

#[test]
#[ignore = "long"]
fn all_scripts_with_our_code() {
    run(&tests(&[List::Own, List::Compute, List::Graphics]), 1, true);
}

#[test]
#[ignore = "long"]
fn piglit_with_aco() {
    run(
        &tests(&[List::PiglitCompute, List::PiglitGraphics]),
        2,
        false,
    );
}

#[test]
#[ignore = "long"]
fn piglit_with_our_code() {
    run(
        &tests(&[List::PiglitCompute, List::PiglitGraphics]),
        1,
        true,
    );
}
