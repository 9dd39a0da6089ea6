//! Our Direct3D programs, on DXVK under Wine, as players run games.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use raddle_tests::rig::{self, Driver, Series};
use raddle_tests::suite::{Outcome, Setup};

use crate::desk::{Desk, ends_with, text};

const GPUS: [Driver; 2] = [
    Driver::VirtualGpu(Series::Mesa25, "navi31"),
    Driver::VirtualGpu(Series::Mesa26, "navi21"),
];

const OUTPUTS: &str = "home/.local/share/raddle";

/// A desk with `API.exe`, and DXVK beside it.
fn install(api: &str) -> Desk {
    let (desk, wine) = (Desk::new(), rig::rig_dir().join("wine/root/usr"));
    let source = |ending| rig::root().join(format!("tests/programs/direct3d/{api}.{ending}"));
    let mut compile = desk.at_home(Command::new(wine.join("bin/x86_64-w64-mingw32-gcc-win32")));
    compile.arg(source("c")).args(["-l", api, "-ld3dcompiler"]);
    rig::succeed(compile.arg("-o").arg(format!("{api}.exe")));
    fs::copy(source("hlsl"), desk.path(&format!("{api}.hlsl"))).unwrap();
    for name in [api, "dxgi"] {
        let library = wine.join(format!("lib/dxvk/wine64/{name}.dll.so"));
        fs::copy(library, desk.path(&format!("{name}.dll"))).unwrap();
    }
    desk
}

/// Starts `game`, under `raddle run` if there are flags for it.
fn play(desk: &Desk, driver: Driver, flags: Option<&str>, game: &str) -> Command {
    let mut command = desk.at_home(driver.with_wine("timeout"));
    command.arg("300").env("DXVK_STATE_CACHE", "0");
    if let Some(flags) = flags {
        command.arg(rig::raddle()).arg("run");
        command.args(flags.split_whitespace());
    }
    command.arg("wine64").args(game.split(' '));
    command
}

/// Each line is a scene's name and its bytes in hex. Compilers may round differently.
fn assert_alike(ours: &[u8], theirs: &[u8]) {
    let scene = |line: &str| {
        let (name, hex) = line.split_once(' ').unwrap();
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        let bytes = Vec::from_iter((0..hex.len()).step_by(2).map(byte));
        (name.to_owned(), bytes)
    };
    let [ours, theirs] = [ours, theirs].map(|said| Vec::from_iter(text(said).lines().map(scene)));
    assert!(!ours.is_empty() && ours.len() == theirs.len());
    for ((name, ours), (_, theirs)) in ours.iter().zip(&theirs) {
        assert!(BTreeSet::from_iter(ours).len() > 10, "{name} is blank");
        let is_near = |(a, b): (&u8, &u8)| a.abs_diff(*b) <= 1;
        assert!(ours.iter().zip(theirs).all(is_near), "{name} differs");
    }
}

fn draws_the_same(api: &str) {
    if !rig::fetched("wine") {
        return;
    }
    let (desk, game) = (install(api), format!("{api}.exe"));
    for driver in GPUS {
        let alone = ends_with(0, &mut play(&desk, driver, None, &game)).stdout;

        let dumping = ends_with(0, &mut play(&desk, driver, Some(""), &game));
        assert!(dumping.stdout == alone);
        assert_eq!(desk.list(OUTPUTS), [&*game]);
        let out = format!("{OUTPUTS}/{game}");
        let dumps = desk.records(&out);
        assert_eq!(dumps.len(), desk.captured(&out).len());
        let statuses = BTreeSet::from_iter(dumps.iter().flat_map(|one| one["status"].as_str()));
        assert_eq!(statuses, BTreeSet::from(["compiled", "linked"]));
        fs::remove_dir_all(desk.path(&out)).unwrap();

        // The second run has warm caches.
        for _ in 0..2 {
            let mut command = play(&desk, driver, Some("--substitute"), &game);
            command.envs([
                ("MESA_SHADER_CACHE_DISABLE", "false"),
                ("RADDLE_LOG", "warn,raddle::substitute=debug"),
                ("RADDLE_VIRTUAL_GPU_TRACE", "1"),
            ]);
            let ours = ends_with(0, &mut command);
            assert_alike(&ours.stdout, &alone);
            let verdict = Setup::new(driver, true).judge(&text(&ours.stderr));
            assert_eq!(verdict, Outcome::Pass);
        }
        let records = desk.records(&out);
        let substituted = records.iter().filter(|one| one["substituted"] == true);
        let (dumps, substituted) = (dumps.len(), substituted.count());
        assert!(substituted > dumps / 2);
        println!("{game} on {driver}: {dumps} dumps, and {substituted} substituted");
        fs::remove_dir_all(desk.path(&out)).unwrap();
    }
}

#[test]
#[ignore = "needs Wine"]
fn direct3d_11() {
    draws_the_same("d3d11");
}

#[test]
#[ignore = "needs Wine"]
fn direct3d_9() {
    draws_the_same("d3d9");
}

/// Wine ends the threads that are in our hooks, and then gives the process little time.
#[test]
#[ignore = "needs Wine"]
fn a_game_that_quits_while_it_loads_keeps_its_status() {
    if !rig::fetched("wine") {
        return;
    }
    let desk = install("d3d11");
    for flags in ["--out dumped", "--out substituted --substitute"] {
        ends_with(7, &mut play(&desk, GPUS[0], Some(flags), "d3d11.exe 7"));
    }
    assert!(!desk.captured("dumped substituted").is_empty());
}
