//! `raddle doctor` names the cause when nothing is dumped.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use raddle_tests::rig::{self, Driver, Series};

use crate::desk::{Desk, RADV, ends_with, text};

fn installed() -> Desk {
    let desk = Desk::new();
    ends_with(0, &mut desk.raddle("install"));
    desk
}

#[track_caller]
fn says(desk: &Desk, line: &str, variables: &[(&str, &str)], cause: &str) {
    let mut doctor = desk.raddle_on(RADV, &format!("doctor {line}"));
    let said = text(
        &doctor
            .envs(variables.iter().copied())
            .output()
            .unwrap()
            .stdout,
    );
    assert!(said.contains(cause), "{said}");
}

/// A launcher that starts nothing.
fn add_launcher(desk: &Desk, name: &str) {
    desk.write(name, "#!/bin/sh\n");
    std::fs::set_permissions(desk.path(name), Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_flatpak_needs_the_layer_in_its_own_directory() {
    let desk = installed();
    add_launcher(&desk, "flatpak");
    let line = "./flatpak run --branch=1.0 org.example.Game";
    says(
        &desk,
        line,
        &[],
        "~/.var/app/org.example.Game/data raddle install",
    );
    desk.write("home/.var/app/com.valvesoftware.Steam/data/file", "");
    says(&desk, "", &[], "Steam is installed as a Flatpak");
}

#[test]
fn steams_container_needs_launch_options_and_a_shared_output() {
    let desk = installed();
    add_launcher(&desk, "steam");
    says(&desk, "./steam", &[], "RADDLE=1 %command%");
    desk.write("home/.steam/file", "");
    says(
        &desk,
        "",
        &[("RADDLE_OUT", "/mnt/dumps")],
        "PRESSURE_VESSEL_FILESYSTEMS_RW",
    );
}

#[test]
fn a_path_variable_can_hide_the_layer() {
    let desk = installed();
    says(
        &desk,
        "",
        &[("XDG_DATA_HOME", "/none")],
        "but XDG_DATA_HOME sends",
    );
    // Debian 12's loader ignores this one.
    let mut doctor = desk.raddle_on(Driver::Shim(Series::Mesa26, "navi31"), "doctor");
    let said = text(&ends_with(1, doctor.env("VK_IMPLICIT_LAYER_PATH", "/none")).stdout);
    assert!(said.contains("VK_IMPLICIT_LAYER_PATH is set"), "{said}");
    assert!(said.contains("does not load the layer"), "{said}");
}

#[test]
fn a_32_bit_program_needs_its_own_layer() {
    let desk = installed();
    add_launcher(&desk, "wine");
    desk.write("game", b"\x7fELF\x01");
    let windows = [&b"MZ"[..], &[0; 0x3a], b"\x40\0\0\0PE\0\0\x4c\x01"];
    desk.write("game.exe", windows.concat());
    says(&desk, "./wine game", &[], "it is a 32-bit program");
    says(&desk, "./wine game.exe", &[], "it is a 32-bit program");
    let wide = format!("./wine {}", rig::raddle().display());
    says(&desk, &wide, &[], "it does not use Vulkan");
}

#[test]
fn a_driver_without_substitution_still_dumps() {
    let desk = installed();
    says(&desk, "", &[], "substitution is available");
    let said = text(&ends_with(0, &mut desk.raddle_on(Driver::Lavapipe, "doctor")).stdout);
    assert!(said.contains("dumps only, no substitution"), "{said}");
}
