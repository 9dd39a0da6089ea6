//! Real programs draw the same on the virtual GPU as on lavapipe, and the same with our code as
//! with ACO's. Every picture is left in `target/pictures`.

use std::process::Command;

use raddle_tests::executed::Executed;
use raddle_tests::picture::Picture;
use raddle_tests::rig::{self, Driver, Series};
use raddle_tests::suite::{Outcome, Setup};

const SIZE: usize = 128;

/// How many steps of 255 a channel may be off, and the share of pixels that may be off by more.
type Tolerance = (u8, f64);

/// The two differ in texture filtering, and in the odd pixel on an edge.
const FROM_LAVAPIPE: Tolerance = (4, 0.005);
/// Only rounding differs, which can tip a pixel over an edge or a threshold.
const FROM_ACO: Tolerance = (1, 0.001);

#[derive(Clone, Copy, Debug)]
enum Scene {
    Vkcube,
    Vkmark(&'static str),
    Glmark2(&'static str),
}

impl Scene {
    /// Draws one frame, which does not depend on the time.
    fn command(self, driver: Driver) -> Command {
        let (side, size) = (SIZE.to_string(), format!("{SIZE}x{SIZE}"));
        let mut command;
        match self {
            Scene::Vkcube => {
                command = driver.command("vkcube");
                command.args(["--c", "1", "--width", &side, "--height", &side]);
            }
            Scene::Vkmark(name) => {
                command = driver.vkmark();
                command.args(["-s", &size, "-b", &format!("{name}:duration=0.000001")]);
            }
            Scene::Glmark2(name) => {
                command = driver.zink("glmark2");
                command.args([
                    "-s",
                    &size,
                    "-b",
                    &format!("{name}:nframes=1"),
                    "--data-path",
                ]);
                command.arg(rig::rig_dir().join("bookworm/root/usr/share/glmark2"));
            }
        }
        command
    }

    /// With what the program and the virtual GPU printed.
    fn picture(self, driver: Driver, substitute: bool) -> (Picture, String) {
        // So that both compilers' vertex shaders do the same work.
        self.picture_with(driver, substitute, "nonggc")
    }

    fn picture_with(self, driver: Driver, substitute: bool, debug: &str) -> (Picture, String) {
        let (setup, scratch) = (Setup::new(driver, substitute), tempfile::tempdir().unwrap());
        let mut command = self.command(driver);
        setup.load_layer(&mut command, scratch.path()).unwrap();
        command.envs([("RADDLE_VIRTUAL_GPU_COUNT", "1"), ("RADV_DEBUG", debug)]);
        let (picture, log) = Picture::take(&mut command, SIZE).unwrap();

        let name = format!(
            "{self:?} {driver} {}",
            if substitute { "raddle" } else { "own" }
        );
        let words: Vec<_> = name
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        let directory = rig::root().join("target/pictures");
        std::fs::create_dir_all(&directory).unwrap();
        picture
            .save(&directory.join(words.join("-") + ".ppm"))
            .unwrap();
        assert_eq!(setup.judge(&log), Outcome::Pass, "{name}");

        (picture, log)
    }

    /// Says what is wrong with the scene on each driver, and counts its instructions there.
    fn faults(self, drivers: &mut [(Driver, Executed)], with_lavapipe: bool) -> Vec<String> {
        let reference = with_lavapipe.then(|| self.picture(Driver::Lavapipe, false).0);
        let mut faults = Vec::new();
        for (driver, executed) in drivers {
            let [(aco, aco_log), (ours, our_log)] =
                [false, true].map(|ours| self.picture(*driver, ours));
            executed.add_logs(format!("{self:?}"), [&our_log, &aco_log]);
            let mut compare = |what, other: &Picture, (steps, most): Tolerance| {
                let share = aco.share_differing(other, steps);
                let report = format!(
                    "{self:?} on {driver}: {:.2}% differ from {what}",
                    100.0 * share
                );
                println!("{report}");
                faults.extend((share > most).then_some(report));
            };
            reference
                .iter()
                .for_each(|reference| compare("lavapipe", reference, FROM_LAVAPIPE));
            compare("our code", &ours, FROM_ACO);
        }
        faults
    }
}

const TWO_GPUS: [Driver; 2] = [
    Driver::VirtualGpu(Series::Mesa25, "navi31"),
    Driver::VirtualGpu(Series::Mesa26, "navi21"),
];

fn assert_right(scenes: &[Scene], drivers: &[Driver], with_lavapipe: bool) {
    let mut drivers = Vec::from_iter(drivers.iter().map(|&driver| (driver, Executed::default())));
    let faults = scenes
        .iter()
        .flat_map(|scene| scene.faults(&mut drivers, with_lavapipe));
    let faults = Vec::from_iter(faults);
    for (driver, executed) in drivers {
        println!("{driver}: {executed}");
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn vkcube_and_a_vkmark_scene() {
    assert_right(
        &[Scene::Vkcube, Scene::Vkmark("shading:shading=phong")],
        &TWO_GPUS,
        true,
    );
}

#[test]
#[ignore = "long"]
fn culling_changes_no_pixel() {
    let scenes = ["vertex", "shading:shading=gouraud", "shading:shading=phong"];
    for series in Series::ALL {
        let driver = Driver::VirtualGpu(series, "navi21");
        let mut executed = Executed::default();
        for scene in scenes.map(Scene::Vkmark) {
            let (plain, _) = scene.picture(driver, true);
            let [(culled, our_log), (_, aco_log)] =
                [true, false].map(|ours| scene.picture_with(driver, ours, ""));
            assert_eq!(plain.share_differing(&culled, 0), 0.0, "{scene:?}");
            executed.add_logs(format!("{scene:?}"), [&our_log, &aco_log]);
        }
        println!("{driver}: {executed}");
    }
}

#[test]
#[ignore = "long"]
fn every_vkmark_scene() {
    let scenes = [
        "cube",
        "desktop",
        "effect2d:kernel=blur",
        "effect2d:kernel=edge",
        "shading:shading=blinn-phong-inf",
        "shading:shading=cel",
        "shading:shading=gouraud",
        "shading:shading=phong",
        "texture:anisotropy=0",
        "vertex",
    ];
    let drivers: Vec<_> = Driver::virtual_gpus().collect();
    let scenes = [&[Scene::Vkcube][..], &scenes.map(Scene::Vkmark)].concat();
    assert_right(&scenes, &drivers, true);
}

#[test]
#[ignore = "long"]
fn glmark2_on_zink() {
    let scenes = [
        "buffer",
        "build",
        "bump:bump-render=height",
        "conditionals",
        "desktop:effect=blur",
        "effect2d",
        "function",
        "loop",
        "shading:shading=phong",
        "texture:texture-filter=mipmap",
    ];
    if rig::fetched("zink") {
        let drivers = Vec::from_iter(Driver::virtual_gpus());
        assert_right(&scenes.map(Scene::Glmark2), &drivers, false);
    }
}
