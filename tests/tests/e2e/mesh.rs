//! Task and mesh shaders, from a script through its capture to offline code.

use raddle_tests::rig::{self, Series};

use crate::scripted;

fn check(series: Series, chip: &str, names: &[&str]) {
    let tests = scripted::scripts("mesh", names);
    scripted::check(series, chip, &tests, &["task", "mesh", "fragment"]);
}

#[test]
fn a_sample_is_checked_assembled_and_modelled() {
    if rig::fetched("llvm") {
        check(Series::Mesa25, "navi21", &["task-payload", "barriers"]);
        check(Series::Mesa26, "navi31", &["multiview", "workgroup-sizes"]);
    }
}

#[test]
#[ignore = "long"]
fn every_script_is_checked_assembled_and_modelled() {
    if rig::fetched("llvm") {
        for series in [Series::Mesa25, Series::Mesa26] {
            for chip in rig::CHIPS {
                check(series, chip, &[""]);
            }
        }
    }
}
