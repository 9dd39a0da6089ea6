//! The rig gives each test the driver that it asks for.

use raddle_tests::rig::{Driver, Series, succeed};

#[test]
fn each_driver_is_the_one_asked_for() {
    for (driver, device, version) in [
        (Driver::Lavapipe, "llvmpipe", "Mesa 25.0"),
        (
            Driver::Shim(Series::Mesa25, "navi21"),
            "NAVI21",
            "Mesa 25.0",
        ),
        (
            Driver::Shim(Series::Mesa26, "navi31"),
            "NAVI31",
            "Mesa 26.1",
        ),
    ] {
        let output = succeed(driver.command("vulkaninfo").arg("--summary"));
        let summary = String::from_utf8_lossy(&output.stdout);
        assert!(summary.contains(device), "{driver}: {summary}");
        assert!(summary.contains(version), "{driver}: {summary}");
    }
}
