//! The code for the corpus, ours and ACO's: checked statically, and executed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use raddle_emulator::check::dump::{self, Dumped, Producer};
use raddle_emulator::check::{self, Rule, Violation};
use raddle_isa::{Chip, Isa, Opcode};
use raddle_tests::exercise::{Compiler, Subject, Verdict};
use raddle_tests::rig::{self, CHIPS, Driver, Series};
use rayon::prelude::*;

/// Partial-forwarding hazards in ACO's code for the corpus. They run through a loop's back edge,
/// where its search stops.
const MISSED_BY_ACO: usize = 6;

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
    assert!(missed <= MISSED_BY_ACO, "{missed} forwarding hazards");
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
    for chip in CHIPS {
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

/// Whether the outputs say anything, or how they differ.
fn agrees_tellingly(subject: &Subject, driver: Driver) -> Result<bool, String> {
    let directory = tempfile::tempdir().unwrap();
    let rival = Compiler::Raddle { dump: false };
    match subject.compare(driver, rival, directory.path()) {
        Ok(Verdict::Skipped(_)) => Ok(false),
        Ok(Verdict::Compared(result)) if result.agrees() => Ok(result.is_telling()),
        Ok(Verdict::Compared(result)) => Err(result.to_string()),
        Err(error) => Err(error.to_string()),
    }
    .map_err(|how| {
        format!(
            "{} {} on {driver}: {how}",
            subject.archive.display(),
            subject.id
        )
    })
}

#[test]
fn a_sample_gives_the_same_outputs_as_with_aco() {
    let Some(corpus) = rig::shared("corpus") else {
        return;
    };
    for name in ["vkcube.foz", "slang.foz"] {
        let largest = &Subject::all(&corpus.join(name), "").unwrap()[0];
        assert_eq!(
            agrees_tellingly(largest, Driver::VirtualGpu(Series::Mesa25, "navi31")),
            Ok(true)
        );
    }
}

/// Every third pipeline of each archive, from its largest. The chips and series take turns.
#[test]
#[ignore]
fn the_corpus_gives_the_same_outputs_as_with_aco() {
    let Some(corpus) = rig::shared("corpus") else {
        return;
    };
    let files = std::fs::read_dir(corpus)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let archives =
        BTreeSet::from_iter(files.filter(|path| path.extension().is_some_and(|end| end == "foz")));
    let subjects = archives
        .iter()
        .flat_map(|path| Subject::all(path, "").unwrap().into_iter().step_by(3));
    let drivers = Vec::from_iter(Driver::virtual_gpus());
    let jobs = Vec::from_iter(subjects.zip(drivers.iter().cycle()));
    let results: Vec<_> = jobs
        .par_iter()
        .map(|(subject, driver)| (subject, agrees_tellingly(subject, **driver)))
        .collect();
    let telling = results.iter().filter(|(_, result)| *result == Ok(true));
    let (count, sources) = (
        telling.clone().count(),
        BTreeSet::from_iter(telling.map(|(subject, _)| &subject.archive)).len(),
    );
    let different = Vec::from_iter(
        results
            .iter()
            .filter_map(|(_, result)| result.clone().err()),
    );
    println!(
        "{} pipelines run; {count} from {sources} archives agree and count; {} differ",
        jobs.len(),
        different.len()
    );
    assert!(different.is_empty(), "{}", different.join("\n"));
    assert!(count >= 300 && sources >= 12);
}
