//! Follows the shaders of scripts through their capture to offline code.

use raddle_emulator::check::dump::{self, Producer};
use raddle_isa::{Chip, Isa, WaveSize};
use raddle_tests::rig::{Driver, Series};
use raddle_tests::suite::{List, Setup, Test};

use crate::corpus::assemble;
use crate::desk::{Desk, ends_with, text};

pub fn scripts(folder: &str, names: &[&str]) -> Vec<Test> {
    let mut all = List::Own.tests().unwrap();
    all.retain(|test| {
        test.name.contains(&format!("/{folder}/"))
            && names.iter().any(|name| test.name.contains(name))
    });
    all
}

/// The code that ran passes the checker and assembles from its listing, the model predicts the
/// driver's ABI for the captured pipelines, and they compile with no driver.
pub fn check(series: Series, chip: &str, tests: &[Test], stages: &[&str]) {
    let desk = Desk::new();
    let out = desk.path("out");
    let setup = Setup {
        dump: Some(&out),
        ..Setup::new(Driver::VirtualGpu(series, chip), true)
    };
    assert_eq!(setup.assert_passes(tests).passed, tests.len());

    let shaders = dump::read(&out, Producer::Raddle).unwrap();
    for &stage in stages {
        assert!(
            shaders
                .iter()
                .any(|shader| shader.path.file_stem().unwrap() == stage)
        );
    }
    for shader in &shaders {
        assert_eq!(shader.check(), [], "{}", shader.path.display());
    }
    for wave in [WaveSize::Wave32, WaveSize::Wave64] {
        let of_size = shaders.iter().filter(|shader| shader.declared.wave == wave);
        let names = of_size.map(|shader| shader.path.with_extension("").display().to_string());
        assemble(
            &desk,
            Isa::new(Chip::from_name(chip).unwrap(), wave),
            &Vec::from_iter(names),
        );
    }

    let mut replay = desk.raddle_on(Driver::Shim(series, chip), "replay out");
    desk.add_layer(&mut replay);
    replay.envs([
        ("RADDLE_SUBSTITUTE", "1"),
        ("RADDLE_OUT", "again"),
        ("RADDLE_DUMP", "none"),
        ("RADDLE_LOG", "raddle::substitute=debug,raddle::model=debug"),
    ]);
    let said = text(&ends_with(0, &mut replay).stderr);
    let agrees = said.contains("the model agrees") && !said.contains("the model differs");
    assert!(agrees && !said.contains("fell back"), "{said}");
    let summary = &desk.json("compile out --verify")["summary"];
    assert!(
        summary["shaders"].as_u64() >= Some(shaders.len() as u64),
        "{summary}"
    );
}
