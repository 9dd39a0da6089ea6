//! Damaged input gets a reason, never a panic, a hang or a flood of memory.

use std::fs::File;
use std::process::Command;

use raddle_capture::foz::{self, Archive, Writer};
use raddle_tests::rig;

use crate::desk::{Desk, ends_with, text};

const BATCH: u64 = 500;
const LIMITS: [&str; 2] = ["--as=3000000000", "--cpu=300"];

fn mutate_words(module: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut words = Vec::from_iter(
        module
            .as_chunks()
            .0
            .iter()
            .map(|word| u32::from_le_bytes(*word)),
    );
    for _ in 0..random.u32(1..4) {
        let (at, other) = (random.usize(1..words.len()), random.usize(1..words.len()));
        words[at] = match random.u32(..5) {
            0 => words[at] ^ 1 << random.u32(..32),
            1 => words[at].wrapping_add_signed(random.i32(-3..4)),
            2 => [0, 1, 255, 1 << 16, 1 << 31, u32::MAX][random.usize(..6)],
            _ => words[other],
        };
    }
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// Changes a number, a key or a byte. The entry gets a new checksum, so the change is seen.
fn mutate_json(json: &mut String, random: &mut fastrand::Rng) {
    let numbers = json
        .match_indices(':')
        .filter(|(at, _)| json.as_bytes()[at + 1].is_ascii_digit());
    let Some((colon, _)) = random.choice(Vec::from_iter(numbers)) else {
        return;
    };
    let digits = json[colon + 1..]
        .find(|c: char| !c.is_ascii_digit())
        .unwrap();
    let values = [
        "0",
        "1",
        "7",
        "33",
        "255",
        "4294967295",
        "-1",
        "1e40",
        "[]",
        "{}",
        "\"0\"",
        "null",
    ];
    json.replace_range(
        colon + 1..colon + 1 + digits,
        values[random.usize(..values.len())],
    );
}

fn mutate_archive(desk: &Desk, source: &str, name: &str, random: &mut fastrand::Rng) {
    let archive = Archive::open(&desk.path(source)).unwrap();
    let mut writer = Writer::new(File::create(desk.path(name)).unwrap());
    foz::read_keys(&desk.path(source), |key| {
        let mut payload = archive.payload(key).unwrap();
        if let Ok(mut json) = String::from_utf8(payload.clone())
            && json.ends_with('}')
            && random.u32(..3) == 0
        {
            mutate_json(&mut json, random);
            payload = json.into_bytes();
        }
        writer.add(key, &payload).unwrap();
    })
    .unwrap();
    if random.u32(..4) == 0 {
        desk.write(name, mutate_words(&desk.read(name), random));
    }
}

/// Compiles `count` mutants of the modules in `seeds`, and a tenth as many of an archive.
fn survive(desk: &Desk, seeds: &str, count: u64) {
    ends_with(
        0,
        desk.scene("ignored-pointers").env("RADDLE_DUMP", "capture"),
    );
    let names = desk
        .list(seeds)
        .into_iter()
        .filter(|name| name.ends_with(".spv"));
    let mut modules = Vec::from_iter(names.map(|name| desk.read(&format!("{seeds}/{name}"))));
    modules.retain(|module| module.len() < 16 << 10);
    for batch in 0..count / BATCH {
        let random = &mut fastrand::Rng::with_seed(batch);
        for index in 0..BATCH {
            let module = &modules[random.usize(..modules.len())];
            desk.write(
                &format!("mutants/{index}.spv"),
                mutate_words(module, random),
            );
            if index % 10 == 0 {
                mutate_archive(
                    desk,
                    "out/capture/0001.foz",
                    &format!("mutants/{index}.foz"),
                    random,
                );
            }
        }
        let mut compile = desk.at_home(Command::new("prlimit"));
        compile
            .args(LIMITS)
            .arg(rig::raddle())
            .args(["compile", "mutants", "--json", "--jobs", "2"]);
        let output = compile.output().unwrap();
        assert!(
            matches!(output.status.code(), Some(0..=2)),
            "batch {batch}: {}",
            output.status
        );
        let printed: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let reasons = printed["summary"]["reasons"].as_array().unwrap().iter();
        // A panic's reason ends with its place in our source.
        let panics =
            Vec::from_iter(reasons.filter(|one| one["reason"].to_string().contains(".rs:")));
        assert!(panics.is_empty(), "batch {batch}: {panics:#?}");
        assert!(!text(&output.stderr).contains("panicked"));
    }
}

#[test]
fn mutants_of_our_own_shaders() {
    survive(&Desk::new(), ".", 2 * BATCH);
}

#[test]
#[ignore = "long"]
fn mutants_of_the_corpus() {
    let Some(corpus) = rig::shared("corpus") else {
        return;
    };
    let desk = Desk::new();
    ends_with(0, desk.raddle("corpus extract --out seeds").arg(corpus));
    survive(&desk, "seeds", 100_000);
}
