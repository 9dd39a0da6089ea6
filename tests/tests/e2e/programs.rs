//! Other people's programs on the virtual GPU give the same output under the layer as without it,
//! and have a dump for each pipeline that RADV compiles.

use std::collections::BTreeSet;
use std::fs::File;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use raddle_tests::picture::Screen;
use raddle_tests::rig::{self, Driver, Series};

use crate::desk::{Desk, ends_with, text};

const GPU: Driver = Driver::VirtualGpu(Series::Mesa26, "navi21");

/// Has RADV name each pipeline that it compiles, which is a count that owes nothing to us.
const LOG_PIPELINES: (&str, &str) = ("RADV_DEBUG", "shaderstats,nogpl");

fn check_dumps(desk: &Desk, log: &str) -> Result<usize, String> {
    let hashes = log.lines().filter(|line| line.contains("pipeline hash"));
    let (compiled, records) = (BTreeSet::from_iter(hashes).len(), desk.records("out"));
    if let Some(record) = records.iter().find(|record| record["status"] != "compiled") {
        return Err(format!("no code in {record}"));
    }
    match records.len() {
        // Pipelines that differ only in state which needs no code have one hash.
        dumped if (1..=dumped).contains(&compiled) => Ok(dumped),
        dumped => Err(format!("{dumped} dumps of {compiled} pipelines")),
    }
}

/// A program on a display of its own, until this is dropped.
struct Window {
    program: Child,
    screen: Screen,
}

impl Window {
    fn open(mut command: Command, log: File) -> Self {
        let screen = Screen::open().unwrap();
        command
            .env("DISPLAY", &screen.display)
            .envs([LOG_PIPELINES]);
        command.stdin(Stdio::null()).stdout(Stdio::null());
        let program = command.stderr(log).spawn().unwrap();
        Self { program, screen }
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        let _ = self.program.kill();
        let _ = self.program.wait();
    }
}

/// Runs a program that comes to rest twice, side by side, until the screens agree in every pixel.
fn shows_the_same(name: &str, program: impl Fn() -> Command) {
    const PATIENCE: Duration = Duration::from_secs(90);
    /// A window that is not yet drawn has fewer.
    const LEAST_COLOURS: usize = 20;
    let desk = Desk::new();
    let mut watched = desk.at_home(program());
    desk.add_layer(&mut watched);
    let runs = [(desk.at_home(program()), "alone.log"), (watched, "log")];
    let mut windows =
        runs.map(|(command, log)| Window::open(command, File::create(desk.path(log)).unwrap()));
    let start = Instant::now();
    loop {
        std::thread::sleep(Duration::from_millis(500));
        let [alone, watched] = windows.each_mut().map(|one| one.screen.picture().unwrap());
        let log = text(&desk.read("log"));
        let checked = match alone == watched && alone.distinct_colours() >= LEAST_COLOURS {
            true => check_dumps(&desk, &log),
            false => Err("the screens differ, or are blank".to_owned()),
        };
        match checked {
            Ok(dumps) => {
                let directory = rig::root().join("target/pictures");
                std::fs::create_dir_all(&directory).unwrap();
                watched
                    .save(&directory.join(format!("{name}.ppm")))
                    .unwrap();
                return println!("{name}: the same screen, and {dumps} dumps");
            }
            Err(fault) => assert!(start.elapsed() < PATIENCE, "{name}: {fault}\n{log:.2000}"),
        }
    }
}

fn real_program(line: &str) {
    let (name, arguments) = line.split_once(' ').unwrap_or((line, ""));
    let program = || {
        let mut command = GPU.real_program(name);
        command.args(arguments.split_whitespace());
        command.envs([("GSK_RENDERER", "vulkan"), ("GTK_A11Y", "none")]);
        command.env("DBUS_SESSION_BUS_ADDRESS", "disabled:");
        command
    };
    if rig::fetched("programs") {
        shows_the_same(name, program);
    }
}

#[test]
#[ignore = "needs the rig's programs"]
fn gtk4_demo() {
    real_program("gtk4-demo --run=css_shadows");
}

#[test]
#[ignore = "needs the rig's programs"]
fn mpv() {
    real_program(
        "mpv --no-config --no-osc --load-scripts=no --pause --geometry=128x128+0+0 \
         --vo=gpu-next --gpu-api=vulkan --gpu-context=x11vk av://lavfi:testsrc=s=96x96",
    );
}

#[test]
#[ignore = "needs the rig's programs"]
fn direct3d_12_on_vkd3d() {
    real_program("vkd3d-triangle");
}

#[test]
#[ignore = "long"]
fn vkmark() {
    shows_the_same("vkmark", || {
        let mut command = GPU.vkmark();
        command.args("-s 128x128 -b desktop:duration=0.001 -b effect2d:duration=999".split(' '));
        command
    });
}

#[test]
#[ignore = "needs Zink"]
fn glmark2_on_zink() {
    let program = || {
        let mut command = Driver::VirtualGpu(Series::Mesa25, "navi31").zink("glmark2");
        command.args("-s 128x128 -b build:nframes=1 -b effect2d:duration=999".split(' '));
        let data = rig::rig_dir().join("bookworm/root/usr/share/glmark2");
        command.arg("--data-path").arg(data);
        command
    };
    if rig::fetched("zink") {
        shows_the_same("glmark2", program);
    }
}

#[test]
#[ignore = "needs the rig's programs"]
fn wgpu() {
    if !rig::fetched("programs") {
        return;
    }
    let (desk, wgpu) = (
        Desk::new(),
        rig::rig_dir().join("programs/wgpu/wgpu/resources"),
    );
    let mut compile = desk.at_home(Command::new("cc"));
    compile.arg(rig::root().join("tests/programs/wgpu.c"));
    compile.arg(wgpu.join("libwgpu_native-release.so"));
    rig::succeed(compile.args(["-o", "wgpu", "-I"]).arg(wgpu));
    let [mut alone, mut watched] = [(); 2].map(|()| desk.at_home(GPU.command("./wgpu")));
    desk.add_layer(&mut watched);
    let alone = text(&ends_with(0, &mut alone).stdout);
    // The Collatz steps from 4, 3, 2 and 1.
    assert!(alone.ends_with("\n2\n7\n1\n0\n"), "{alone}");
    let watched = ends_with(0, watched.envs([LOG_PIPELINES]));
    assert_eq!(text(&watched.stdout), alone);
    let dumps = check_dumps(&desk, &text(&watched.stderr)).unwrap();
    println!("wgpu: the same words, and {dumps} dumps");
}
