//! Fossilize archives, as `raddle compile` and `raddle corpus` take them.

#![no_main]

use std::io;

use fastrand::Rng;
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use raddle_capture::foz::{self, Archive, Copier, Writer};
use raddle_fuzz::{dump, edge, hand_back};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

fn open(data: &[u8]) -> Option<(NamedTempFile, Archive)> {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, data).unwrap();
    let archive = Archive::open(file.path()).ok()?;
    Some((file, archive))
}

fuzz_target!(|data: &[u8]| {
    let Some((_file, archive)) = open(data) else {
        return;
    };
    let mut copier = Copier::new(io::sink());
    for &key in archive.pipelines() {
        let _ = copier.copy(&archive, key);
        if let Ok(pipeline) = archive.pipeline(key) {
            dump(&pipeline);
        }
    }
});

// Checksums and compression would turn away nearly every change to the file's own bytes.
fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    let random = &mut Rng::with_seed(seed.into());
    let mutant = (random.u32(..8) > 0).then(|| mutate_entry(&data[..size], random));
    (mutant
        .flatten()
        .and_then(|mutant| hand_back(&mutant, data, most)))
    .unwrap_or_else(|| fuzzer_mutate(data, size, most))
});

fn mutate_entry(data: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let (file, archive) = open(data)?;
    let mut entries = Vec::new();
    let read = |key| entries.extend(archive.payload(key).map(|payload| (key, payload)));
    foz::read_keys(file.path(), read).ok()?;
    let other = random.choice(&entries)?.0.id;
    let (_, payload) = random.choice(&mut entries)?;
    match serde_json::from_slice(payload) {
        Ok(mut document) => {
            mutate_json(&mut document, &other.to_string(), random);
            *payload = document.to_string().into_bytes();
        }
        Err(_) => {
            let size = payload.len();
            let size = fuzzer_mutate(payload, size, size);
            payload.truncate(size);
        }
    }
    let mut writer = Writer::new(Vec::new());
    for (key, payload) in entries {
        writer.add(key, &payload).ok()?;
    }
    writer.finish().ok()
}

/// Walks to some value and changes it. `key` is another entry's.
fn mutate_json(value: &mut Value, key: &str, random: &mut Rng) {
    let goes_on = random.u32(..8) > 0;
    match value {
        Value::Object(members) if goes_on && !members.is_empty() => {
            let member = random.choice(members.values_mut()).unwrap();
            mutate_json(member, key, random);
        }
        Value::Array(items) if !items.is_empty() => {
            let at = random.usize(..items.len());
            match random.u32(..4) {
                0 => drop(items.remove(at)),
                1 => items.extend(vec![items[at].clone(); random.usize(1..40)]),
                _ => mutate_json(&mut items[at], key, random),
            }
        }
        Value::Number(_) if goes_on => *value = json!(edge(random) >> random.u32(..32)),
        Value::Number(_) if random.bool() => *value = json!(edge(random)),
        Value::String(_) if goes_on => *value = json!(key),
        _ => {
            let odd = [json!(null), json!(-1), json!(1e40), json!([]), json!({})];
            *value = random.choice(odd).unwrap();
        }
    }
}
