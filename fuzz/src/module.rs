//! SPIR-V modules, as `raddle compile` takes them.

#![no_main]

use fastrand::Rng;
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use raddle_capture::describe::{Module, Pipeline};
use raddle_capture::{Object, Ref};
use raddle_fuzz::{dump, edge, hand_back};

const HEADER_WORDS: usize = 5;

fuzz_target!(|data: &[u8]| {
    let module = Module::from_bytes(data);
    let entry_points = module.entry_points();
    let module = Ref::new(module);
    for (stage, name) in entry_points {
        dump(&Object::new(Pipeline::of_entry_point(&module, stage, name)));
    }
});

// Changes to bytes seldom leave a module that gets past the parser.
fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    let random = &mut Rng::with_seed(seed.into());
    let mutant = mutate(&Module::from_bytes(&data[..size]).words, random);
    let mutant = mutant.filter(|_| random.u32(..8) > 0);
    (mutant.and_then(|words| hand_back(Module { words }.bytes(), data, most)))
        .unwrap_or_else(|| fuzzer_mutate(data, size, most))
});

fn mutate(words: &[u32], random: &mut Rng) -> Option<Vec<u32>> {
    let (header, mut rest) = words.split_at_checked(HEADER_WORDS)?;
    let mut code = Vec::new();
    while let Some(first) = rest.first() {
        code.push(rest.split_off(..(first >> 16).max(1) as usize)?.to_vec());
    }
    let (at, other) = (random.choice(0..code.len())?, random.usize(..code.len()));
    let (operand, donor) = (random.usize(..code[at].len()), code[other].clone());
    match random.u32(..10) {
        0 => drop(code.remove(at)),
        1 => code.insert(at, donor),
        2 => code.swap(at, other),
        3 => code[at].truncate(operand + 1),
        4 => code[at].push(random.choice(donor)?),
        5 => code[at][0] = donor[0],
        6 => code[at][operand] = edge(random),
        7 => code[at][operand] = code[at][operand].wrapping_add_signed(random.i32(-8..=8)),
        _ => code[at][operand] = *donor.get(operand)?,
    }
    for instruction in &mut code {
        instruction[0] = instruction[0] & 0xffff | (instruction.len() as u32) << 16;
    }
    Some([header, &code.concat()].concat())
}
