//! The commands and the layer, on the pipelines of real programs.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::os::unix::fs::symlink;

use raddle_isa::{Chip, Isa, WaveSize};
use raddle_tests::rig;
use serde_json::Value;

use crate::desk::{Desk, RADV, ends_with, text};

const OTHER_RDNA: [Chip; 3] = [Chip::NAVI10, Chip::STRIX1, Chip::GFX1201];
const GCN: [Chip; 3] = [Chip::VEGA10, Chip::POLARIS10, Chip::KAVERI];

/// A desk on which `corpus` is the corpus.
fn with_corpus() -> Option<Desk> {
    let desk = Desk::new();
    symlink(rig::shared("corpus")?, desk.path("corpus")).unwrap();
    Some(desk)
}

/// Like `Desk::json`, but pipelines may be refused.
fn records(mut command: std::process::Command) -> Vec<Value> {
    let output = command.arg("--json").output().unwrap();
    assert!(
        matches!(output.status.code(), Some(0 | 1)),
        "{}",
        text(&output.stderr)
    );
    let printed: Value = serde_json::from_slice(&output.stdout).unwrap();
    printed["pipelines"].as_array().unwrap().clone()
}

/// Assembles many listings in one run, one after another.
pub fn assemble(desk: &Desk, isa: Isa, names: &[String]) {
    let (mut source, mut expected) = (String::new(), Vec::new());
    for (index, name) in names.iter().enumerate() {
        let listing = text(&desk.read(&format!("{name}.s")));
        // The padding comes next, and before RDNA it is no instruction.
        let (code, _data) = listing.split_once(".rept").unwrap_or((&listing, ""));
        assert!(
            !code.contains(".long") && !code.contains(".byte"),
            "{name} has raw data"
        );
        let own_labels = listing.replace("BB", &format!("S{index}BB"));
        writeln!(
            source,
            "{}",
            own_labels.replace("constant_data", &format!("data{index}"))
        )
        .unwrap();
        expected.push(desk.read(&format!("{name}.bin")));
    }
    desk.write("all.s", source);
    let mut assembler = desk.at_home(rig::tool("llvm-mc-22"));
    ends_with(
        0,
        assembler
            .args(isa.llvm_arguments())
            .args(["-filetype=obj", "-o", "all.o", "all.s"]),
    );
    let mut extract = desk.at_home(rig::tool("llvm-objcopy-22"));
    ends_with(
        0,
        extract.args(["-O", "binary", "--only-section=.text", "all.o", "all.bin"]),
    );
    let assembled = desk.read("all.bin");
    let mut rest = &assembled[..];
    for (name, bytes) in names.iter().zip(expected) {
        assert!(
            rest.split_off(..bytes.len()) == Some(&bytes[..]),
            "{name}.s gives other bytes"
        );
    }
    assert!(rest.is_empty());
}

fn compiles_and_assembles(choice: &str, chips: &[Chip]) {
    let Some(desk) = with_corpus() else { return };
    for &chip in chips {
        let out = chip.name();
        let all = records(desk.raddle(&format!(
            "compile corpus {choice} --verify --target {out} --out {out}"
        )));
        let refused = Vec::from_iter(all.iter().filter(|record| !record["reason"].is_null()));
        assert!(
            20 * refused.len() <= all.len(),
            "{} of {} are refused",
            refused.len(),
            all.len()
        );
        assert!(
            refused
                .iter()
                .all(|record| record["status"] == "unsupported"),
            "{refused:?}"
        );
        println!(
            "{out}: {} of {} pipelines are refused",
            refused.len(),
            all.len()
        );
        let mut by_wave: BTreeMap<u64, Vec<String>> = BTreeMap::new();
        for record in &all {
            for shader in record["shaders"].as_array().unwrap() {
                let [id, name] = [&record["id"], &shader["name"]].map(|one| one.as_str().unwrap());
                let names = by_wave
                    .entry(shader["wave_size"].as_u64().unwrap())
                    .or_default();
                names.push(format!("{out}/pipelines/{id}/{name}"));
            }
        }
        for (lanes, names) in by_wave {
            let isa = Isa::new(chip, WaveSize::from_lanes(lanes as u32).unwrap());
            names
                .chunks(300)
                .for_each(|names| assemble(&desk, isa, names));
        }
    }
}

#[test]
fn a_sample_compiles_and_llvm_assembles_each_listing_to_its_binary() {
    compiles_and_assembles("--shard 1/40", &[Chip::NAVI21, Chip::NAVI31]);
    compiles_and_assembles("--shard 1/80", &GCN);
    compiles_and_assembles("--shard 2/80", &OTHER_RDNA);
}

#[test]
#[ignore = "long"]
fn all_compiles_and_llvm_assembles_each_listing_to_its_binary() {
    compiles_and_assembles("", &[Chip::NAVI21, Chip::NAVI31]);
    compiles_and_assembles("", &GCN);
    compiles_and_assembles("", &OTHER_RDNA);
}

/// An archive that is replayed under the layer is captured as the same pipelines, with the same
/// code from us and from RADV.
fn survives_capture(archives: &[String]) {
    let Some(desk) = with_corpus() else { return };
    for archive in archives {
        let mut run = desk.raddle_on(RADV, &format!("run --dump capture --out {archive}.out --"));
        ends_with(
            0,
            run.arg(rig::raddle())
                .args(["replay", &format!("corpus/{archive}")]),
        );
        let results = [format!("corpus/{archive}"), format!("{archive}.out")].map(|input| {
            let all = records(desk.raddle_on(RADV, &format!("compare {input}")));
            let figures =
                |one: &Value| [&one["shaders"], &one["driver_shaders"]].map(Value::to_string);
            BTreeMap::from_iter(
                all.iter()
                    .map(|one| (one["content"].to_string(), figures(one))),
            )
        });
        assert!(results[0] == results[1], "{archive}");
    }
}

#[test]
fn small_archives_survive_capture() {
    survives_capture(&["vkmark.foz", "zink-glmark2.foz"].map(str::to_owned));
}

#[test]
#[ignore = "long"]
fn all_archives_survive_capture() {
    let names = with_corpus()
        .map(|desk| desk.list("corpus"))
        .unwrap_or_default();
    survives_capture(&Vec::from_iter(
        names.into_iter().filter(|name| name.ends_with(".foz")),
    ));
}

/// RADV leaves out the `s_nop`s that align loops, which are a small part of any large shader.
#[test]
fn the_meter_agrees_with_radv() {
    let Some(desk) = with_corpus() else { return };
    for chip in rig::CHIPS {
        let line =
            format!("compare corpus/ncnn.foz corpus/supertuxkart.foz --shard 1/8 --target {chip}");
        for record in records(desk.raddle_on(RADV, &line)) {
            assert!(record["driver_error"].is_null(), "{record}");
            for shader in record["driver_shaders"].as_array().unwrap() {
                let id = &record["id"];
                let [counted, reported] =
                    [&shader["instructions"], &shader["reported"]["Instructions"]]
                        .map(|count| count.as_u64().unwrap());
                assert!(
                    (reported..reported + 32 + reported / 16).contains(&counted),
                    "{id}"
                );
                assert_eq!(shader["smem"], shader["reported"]["SMEM"], "{id}");
                assert_eq!(shader["branches"], shader["reported"]["Branches"], "{id}");
            }
        }
    }
}
