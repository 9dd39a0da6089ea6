//! Large inputs.

use std::fs::File;
use std::io::{BufWriter, Write};

use raddle_tests::rig;

use crate::desk::{Desk, text};

/// The length of the comment that pads each module.
const PADDING_WORDS: usize = 25_000;

fn varint(words: &[u32]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for &(mut word) in words {
        while word >= 0x80 {
            bytes.push(word as u8 | 0x80);
            word >>= 7;
        }
        bytes.push(word as u8);
    }
    bytes
}

/// Writes pipelines that each have a module of their own, stored without compression.
fn write_archive(desk: &Desk, name: &str, pipelines: u64) {
    const OP_SOURCE_EXTENSION: u32 = 4;
    const OP_SOURCE: u32 = 3;
    let module = desk.read("compute.spv");
    let mut words = Vec::from_iter(
        module
            .as_chunks()
            .0
            .iter()
            .map(|word| u32::from_le_bytes(*word)),
    );
    let source = words
        .iter()
        .position(|word| *word == 3 << 16 | OP_SOURCE)
        .unwrap();
    let mut comment = vec![0x7878_7878; PADDING_WORDS];
    (comment[0], comment[PADDING_WORDS - 1]) =
        ((PADDING_WORDS as u32) << 16 | OP_SOURCE_EXTENSION, 0);
    words.splice(source..source, comment);
    let code = varint(&words);

    let mut file = BufWriter::new(File::create(desk.path(name)).unwrap());
    file.write_all(b"\x81FOSSILIZEDB\0\0\0\x06").unwrap();
    for key in 1..=pipelines {
        let (bytes, size) = (4 * words.len(), code.len());
        let module = format!(r#"{{"codeSize":{bytes},"varintSize":{size}}}"#);
        let pipeline = format!(r#"{{"stage":{{"stage":32,"name":"main","module":"{key:016x}"}}}}"#);
        let entries = [
            (4, "shaderModules", module, &code[..]),
            (7, "computePipelines", pipeline, &[]),
        ];
        for (tag, section, object, binary) in entries {
            let json = format!("{{\"{section}\":{{\"{key:016x}\":{object}}}}}\0");
            let size = (json.len() + binary.len()) as u32;
            write!(file, "{tag:024x}{key:016x}").unwrap();
            file.write_all([size, 1, 0, size].map(u32::to_le_bytes).as_flattened())
                .unwrap();
            file.write_all(json.as_bytes()).unwrap();
            file.write_all(binary).unwrap();
        }
    }
}

/// Runs raddle on the archive. Returns its CPU and wall seconds, and its peak megabytes.
///
/// A child of this process would start with our own peak, so `time` stands between.
fn measure(desk: &Desk, command: &str) -> (f64, f64, f64) {
    let mut time = desk.at_home(rig::tool("time"));
    time.args(["--output", "usage", "--format", "%U %S %e %M"]);
    time.arg(rig::raddle()).args(command.split(' '));
    rig::succeed(time.arg("large.foz"));
    let usage = text(&desk.read("usage"));
    let figures: Vec<f64> = usage.split_whitespace().flat_map(str::parse).collect();
    (figures[0] + figures[1], figures[2], figures[3] / 1000.0)
}

#[test]
#[ignore = "long"]
fn an_archive_of_2_gb_lists_and_compiles_in_300_mb() {
    let desk = Desk::new();
    let runs = [
        (1_600, ["compile --jobs 1", "compile --jobs 2"]),
        (16_000, ["corpus list", "compile --jobs 2"]),
    ];
    for (pipelines, commands) in runs {
        write_archive(&desk, "large.foz", pipelines);
        let size = desk.path("large.foz").metadata().unwrap().len() / 1_000_000;
        for command in commands {
            let (cpu, wall, megabytes) = measure(&desk, command);
            println!(
                "{size} MB, {command}: {cpu:.1} s of CPU in {wall:.1} s, {megabytes:.0} MB of memory"
            );
            assert!(megabytes < 300.0);
        }
    }
}
