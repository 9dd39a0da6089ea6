//! Culling in vertex and evaluation shaders, which is on where RADV's is.

use raddle_tests::rig::{self, Driver, Series};
use raddle_tests::suite::Setup;

use crate::desk::Desk;
use crate::scripted::{check, scripts};

#[test]
fn the_code_is_checked_assembled_and_modelled() {
    if rig::fetched("llvm") {
        let tests = scripts("culling", &["strips", "patches"]);
        for series in Series::ALL {
            check(series, "navi21", &tests, &["vertex", "fragment"]);
        }
    }
}

#[test]
fn it_follows_the_drivers_choice() {
    for (chip, debug, culling) in [
        ("navi21", "", 1),
        ("navi21", "nonggc", 0),
        ("navi31", "", 0),
    ] {
        let desk = Desk::new();
        let out = desk.path("out");
        let setup = Setup {
            dump: Some(&out),
            variables: &[("RADV_DEBUG", debug)],
            ..Setup::new(Driver::VirtualGpu(Series::Mesa26, chip), true)
        };
        assert_eq!(
            setup
                .assert_passes(&scripts("culling", &["outlines"]))
                .passed,
            1
        );
        // Nothing else makes this vertex shader use LDS.
        let mut records = desk.records("out");
        records.retain(|record| record["shaders"][0]["lds_bytes"] != 0);
        assert_eq!(records.len(), culling, "{chip} {debug}");
    }
}
