//! The code for the corpus, ours and ACO's: checked statically, and executed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use raddle_emulator::Generation;
use raddle_emulator::check::dump::{self, Dumped, Producer};
use raddle_emulator::check::{self, Rule, Violation};
use raddle_isa::{Chip, Isa, Opcode};
use raddle_tests::executed::Executed;
use raddle_tests::exercise::{Bench, Compiler, Subject, Verdict};
use raddle_tests::rig::{self, CHIPS, Driver, OTHER_CHIPS, Series};
use rayon::prelude::*;

/// Partial-forwarding hazards in ACO's code for the corpus. They run through a loop's back edge,
/// where its search stops, or through the kept half of a 16-bit result.
fn missed_by_aco(generation: Generation) -> usize {
    match generation {
        Generation::Gfx11 => 6,
        Generation::Gfx11_5 => 24,
        _ => 0,
    }
}

/// Dumps both compilers' code for the pipelines of `input` whose ids `only` selects.
fn dump_both(input: &Path, chip: &str, only: &str) -> [Vec<Dumped>; 2] {
    let out = tempfile::tempdir().unwrap();
    let mut command = Driver::Shim(Series::Mesa26, chip).command(rig::raddle());
    command
        .arg("compare")
        .arg(input)
        .args(["--target", chip, "--only", only, "--out"])
        .arg(out.path());
    // A pipeline that does not compile is for other tests to report.
    assert!(matches!(
        command.output().unwrap().status.code(),
        Some(0 | 1)
    ));
    [Producer::Raddle, Producer::Driver].map(|producer| dump::read(out.path(), producer).unwrap())
}

#[track_caller]
fn assert_accepted(shaders: &[Dumped]) {
    assert!(!shaders.is_empty());
    let mut missed = 0;
    for shader in shaders {
        let mut violations = shader.check();
        if shader.producer == Producer::Driver {
            let is_missed = |violation: &mut Violation| violation.rule == Rule::PartialForwarding;
            missed += violations.extract_if(.., is_missed).count();
        }
        assert_eq!(violations, [], "{}", shader.path.display());
    }
    let allowed = missed_by_aco(shaders[0].declared.generation);
    assert!(missed <= allowed, "{missed} forwarding hazards");
}

/// Turns each wait of a shader into `s_nop` in turn, and counts the rules that then break.
fn delete_waits(shader: &Dumped, chip: &str, caught: &mut BTreeMap<Option<Rule>, usize>) {
    const S_NOP: [u8; 4] = 0xbf80_0000_u32.to_le_bytes();
    let isa = Isa::new(Chip::from_name(chip).unwrap(), shader.declared.wave);
    let words: Vec<_> = shader
        .bytes
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word))
        .collect();
    let before = check::check(&shader.bytes, &shader.declared);
    let mut at = 0;
    while let Ok((instruction, length)) = isa.decode(&words[at..]) {
        match instruction.opcode {
            Opcode::SCodeEnd => break,
            Opcode::SWaitcnt | Opcode::SWaitcntVscnt | Opcode::SWaitcntDepctr => {
                let mut bytes = shader.bytes.clone();
                bytes[4 * at..][..4].copy_from_slice(&S_NOP);
                let new = check::check(&bytes, &shader.declared)
                    .into_iter()
                    .find(|violation| !before.contains(violation));
                *caught
                    .entry(new.map(|violation| violation.rule))
                    .or_default() += 1;
            }
            _ => {}
        }
        at += length;
    }
}

#[test]
fn code_for_a_sample_passes_the_checker() {
    let Some(archive) = rig::shared("corpus/vkmark.foz") else {
        return;
    };
    for chip in CHIPS.iter().chain(OTHER_CHIPS) {
        dump_both(&archive, chip, "0-f")
            .iter()
            .for_each(|shaders| assert_accepted(shaders));
    }
}

#[test]
#[ignore]
fn all_code_passes_the_checker_and_deleted_waits_are_caught() {
    const MOST_BYTES: usize = 3000;
    let Some(corpus) = rig::shared("corpus") else {
        return;
    };
    let mut caught = BTreeMap::new();
    for chip in CHIPS {
        let [ours, drivers] = dump_both(&corpus, chip, "0-f");
        assert_accepted(&ours);
        assert_accepted(&drivers);
        let small = drivers
            .iter()
            .filter(|shader| shader.bytes.len() <= MOST_BYTES);
        small.for_each(|shader| delete_waits(shader, chip, &mut caught));
    }
    println!("deleted waits, by the rule that caught them: {caught:?}");
    use Rule::*;
    for rule in [
        VectorLoadWait,
        ScalarLoadWait,
        LdsWait,
        ExportWait,
        BarrierWait,
        AttributeWait,
        TranscendentalUse,
        PartialForwarding,
        MaskWrite,
    ] {
        assert!(caught.contains_key(&Some(rule)), "{rule:?} caught nothing");
    }
}

#[test]
#[ignore]
fn all_code_for_other_generations_passes_the_checker() {
    let Some(corpus) = rig::shared("corpus") else {
        return;
    };
    for chip in OTHER_CHIPS {
        let both = dump_both(&corpus, chip, "0-f");
        both.iter().for_each(|shaders| assert_accepted(shaders));
    }
}

/// Runs each subject with its steps of search. None may differ. Returns those that count.
fn telling<'a>(driver: Driver, subjects: &[(&'a Subject, usize)]) -> Vec<&'a Subject> {
    let directory = tempfile::tempdir().unwrap();
    let mut bench = Bench::new(driver, Compiler::Raddle { dump: false }, directory.path());
    let (mut telling, mut different, mut executed) = (Vec::new(), Vec::new(), Executed::default());
    for &(subject, steps) in subjects {
        match bench.compare(subject, steps) {
            Ok(Verdict::Compared(result)) if !result.agrees() => {
                different.push(format!("{subject}: {result}"))
            }
            Ok(Verdict::Compared(result)) if result.is_telling() => {
                executed.add(subject.to_string(), result.executed);
                telling.push(subject);
            }
            Ok(_) => {}
            Err(error) => different.push(format!("{subject}: {error}")),
        }
    }
    let archives = BTreeSet::from_iter(telling.iter().map(|subject| &subject.archive)).len();
    println!(
        "{driver}: {} pipelines run; {} from {archives} archives agree and count; {executed}",
        subjects.len(),
        telling.len()
    );
    assert!(different.is_empty(), "{driver}:\n{}", different.join("\n"));
    telling
}

#[test]
fn a_sample_gives_the_same_outputs_as_with_aco() {
    let Some(corpus) = rig::shared("corpus") else {
        return;
    };
    let largest = ["vkcube.foz", "slang.foz"]
        .map(|name| Subject::all(&corpus.join(name), "").unwrap().remove(0));
    let subjects = largest.each_ref().map(|subject| (subject, SHORT_SEARCH));
    assert_eq!(
        telling(Driver::VirtualGpu(Series::Mesa25, "navi31"), &subjects).len(),
        2
    );
}

const SHORT_SEARCH: usize = 20;
const LONG_SEARCH: usize = 2000;

/// Each chip and series takes the largest shaders of Godot and Dolphin, and another third of the rest.
#[test]
#[ignore]
fn the_corpus_gives_the_same_outputs_as_with_aco() {
    let Some(corpus) = rig::shared("corpus") else {
        return;
    };
    let files = std::fs::read_dir(&corpus).unwrap();
    let files = BTreeSet::from_iter(files.map(|entry| entry.unwrap().path()));
    let archives = files
        .iter()
        .filter(|path| path.extension().is_some_and(|end| end == "foz"));
    let all = Vec::from_iter(archives.flat_map(|path| Subject::all(path, "").unwrap()));
    let mut largest = Vec::new();
    for name in ["godot-forward.foz", "godot-mobile.foz", "dolphin.foz"] {
        let own = all.iter().filter(|subject| subject.archive.ends_with(name));
        largest.extend(own.clone().find(|subject| subject.is_compute()));
        largest.extend(own.clone().find(|subject| !subject.is_compute()));
    }
    let is_among = |list: &[&Subject], subject: &Subject| {
        list.iter().any(|&other| std::ptr::eq(other, subject))
    };

    let drivers = Vec::from_iter(Driver::virtual_gpus().enumerate());
    drivers.into_par_iter().for_each(|(index, driver)| {
        let rest = all.iter().filter(|subject| !is_among(&largest, subject));
        let share = rest
            .skip(index % 3)
            .step_by(3)
            .map(|subject| (subject, SHORT_SEARCH));
        let subjects = largest.iter().map(|&subject| (subject, LONG_SEARCH));
        let telling = telling(driver, &Vec::from_iter(subjects.chain(share)));
        let archives = BTreeSet::from_iter(telling.iter().map(|subject| &subject.archive));
        assert!(telling.len() >= 300 && archives.len() >= 12, "{driver}");
        for subject in &largest {
            assert!(
                is_among(&telling, subject),
                "{subject} does not count on {driver}"
            );
        }
    });
}
