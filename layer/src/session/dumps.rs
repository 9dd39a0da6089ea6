//! Compiles pipelines and writes their dumps.

use std::io;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use raddle_capture::describe::Pipeline;
use raddle_capture::{Id, Object};
use raddle_compiler::Options;
use raddle_pipeline::output::Output;
use raddle_pipeline::record::Record;
use raddle_pipeline::rival::Verdict;
use raddle_pipeline::roll::Roll;
use raddle_pipeline::settings::Settings;
use raddle_pipeline::{Destination, Detail, Dump};
use rustc_hash::FxHashMap;

use crate::substitute::Substitution;
use crate::warn_once;

/// What the create call found out, which the capture cannot give again.
#[derive(Default)]
pub struct Findings {
    pub verdict: Option<Verdict>,
    pub substitution: Option<Substitution>,
}

impl Findings {
    pub fn is_empty(&self) -> bool {
        self.verdict.is_none() && self.substitution.is_none()
    }

    /// Where the code runs, if all that there is to tell is that it came from the cache.
    fn only_a_hit(&self) -> Option<Destination> {
        let code = self.substitution.as_ref()?.as_ref().ok()?;
        (self.verdict.is_none() && code.is_cached()).then(|| code.destination())
    }
}

pub struct Dumps {
    output: Output,
    /// The size of all dumps, once it is known. Held while a record is written.
    bytes: Mutex<Option<u64>>,
    rolls: Mutex<FxHashMap<Destination, Roll>>,
}

impl Dumps {
    pub fn new(output: Output) -> Self {
        Self {
            output,
            bytes: Mutex::new(None),
            rolls: Mutex::default(),
        }
    }

    /// Whether an earlier run is known to have dumped the code that was substituted.
    pub fn is_on_roll(
        &self,
        id: impl FnOnce() -> Id,
        findings: &Findings,
        settings: &Settings,
    ) -> bool {
        let is_there = |destination| self.roll(destination, settings).has(id());
        findings.only_a_hit().is_some_and(is_there)
    }

    fn roll(&self, destination: Destination, settings: &Settings) -> MappedMutexGuard<'_, Roll> {
        MutexGuard::map(self.rolls.lock(), |rolls| {
            let read = || Roll::read(&self.output, destination, settings.dump);
            rolls.entry(destination).or_insert_with(read)
        })
    }

    pub fn dump(
        &self,
        pipeline: &Object<Pipeline>,
        findings: Findings,
        program: &str,
        settings: &Settings,
    ) -> io::Result<()> {
        let destination = match &findings.substitution {
            Some(Ok(code)) => code.destination(),
            _ => Destination::choose(settings, &pipeline.application),
        };
        let mut dump = Dump::empty(pipeline.content(), program, destination);
        dump.record.substituted = matches!(findings.substitution, Some(Ok(_)));
        let is_old_news = findings.is_empty() || findings.only_a_hit().is_some();
        let enrol = |record: &Record| match record.substituted {
            true => self.roll(destination, settings).add(record.id),
            false => Ok(()),
        };
        if is_old_news && self.output.has(&dump.record, settings.dump) {
            // The directory may be read-only by now, and then there is nothing to complain of.
            return enrol(&dump.record).or(Ok(()));
        }
        if !self.has_room(settings)? {
            return Ok(());
        }

        let detail = Detail::from(settings.dump);
        let options = Options {
            listings: detail == Detail::Files,
            ..Options::default()
        };
        let compile = || raddle_pipeline::compile(pipeline, destination, options);
        let outcome = match findings.substitution {
            Some(Ok(code)) => code.outcome(pipeline, options.listings),
            Some(Err(reason)) => {
                dump.record.reason = Some(reason);
                compile()
            }
            None => compile(),
        };
        dump.add_pipeline(pipeline, detail);
        dump.add_outcome(outcome, destination.chip, detail);
        if let Some(verdict) = findings.verdict {
            dump.record.compile_microseconds = raddle_pipeline::time(pipeline, destination);
            dump.add_verdict(verdict, destination.chip, detail);
        }

        let mut bytes = self.bytes.lock();
        // The program may have named the pipeline during the compile.
        dump.record.name = pipeline.name().map(str::to_owned);
        *bytes.get_or_insert(0) += self.output.write(&mut dump, settings.dump)?;
        enrol(&dump.record)
    }

    fn has_room(&self, settings: &Settings) -> io::Result<bool> {
        let mut bytes = self.bytes.lock();
        if bytes.is_none() {
            self.output.prepare()?;
        }
        let has_room = *bytes.get_or_insert_with(|| self.output.dumped_bytes()) < settings.quota();
        if !has_room {
            warn_once!("{}", settings.quota_message());
        }
        Ok(has_room)
    }

    /// Gives a name to a pipeline that may have its dump already.
    pub fn name(&self, id: Id, name: &str) -> io::Result<()> {
        let _writing = self.bytes.lock();
        match self.output.record(id) {
            Ok(mut record) if record.name.is_none() => {
                record.name = Some(name.to_owned());
                self.output.update(&record)
            }
            _ => Ok(()),
        }
    }
}
