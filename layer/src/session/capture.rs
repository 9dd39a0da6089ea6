//! Appends pipelines to the capture.
//!
//! Each process writes archives of its own, one for each set of device features. An archive has
//! all that its pipelines refer to, so it also replays alone, but no pipeline that an earlier one
//! has.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::sync::Arc;

use raddle_capture::describe::{Application, Module, Pipeline};
use raddle_capture::foz::{self, Key, Keys, Tag, Writer};
use raddle_capture::{Id, Object};
use raddle_pipeline::output::Output;

/// Modules, each with the hash of the driver's identifier for it.
pub type Identified = Vec<(Id, Arc<Object<Module>>)>;

/// A program that creates ever new devices must not use up its file descriptors.
const MAX_OPEN_ARCHIVES: usize = 8;

pub struct Capture {
    output: Output,
    /// The pipelines, names and identifiers in the archives of earlier runs.
    earlier: Keys,
    /// The last one used is last.
    open: Vec<(Arc<Application>, Writer<File>)>,
}

impl Capture {
    pub fn open(output: Output) -> Self {
        let mut earlier = Keys::default();
        for path in output.captures() {
            let read = foz::read_keys(&path, |key| {
                let kept = [Tag::PIPELINE_NAME, Tag::MODULE_IDENTIFIER];
                if key.tag.is_pipeline() || kept.contains(&key.tag) {
                    earlier.insert(key);
                }
            });
            if let Err(error) = read {
                log::warn!("{}: {error}", path.display());
            }
        }
        Self {
            output,
            earlier,
            open: Vec::new(),
        }
    }

    fn has(&self, key: Key) -> bool {
        self.earlier.contains(key) || self.open.iter().any(|(_, writer)| writer.contains(key))
    }

    pub fn add(
        &mut self,
        pipeline: &Arc<Object<Pipeline>>,
        modules: &Identified,
    ) -> io::Result<()> {
        let application = &pipeline.application;
        if !self.has(pipeline.key()) {
            self.writer(application)?.add_pipeline(pipeline)?;
        }
        for (identifier, module) in modules {
            let key = Tag::MODULE_IDENTIFIER.key(*identifier);
            self.add_text(application, key, &module.content().to_string())?;
        }
        Ok(())
    }

    pub fn add_text(&mut self, owner: &Arc<Application>, key: Key, text: &str) -> io::Result<()> {
        if self.has(key) {
            return Ok(());
        }
        self.writer(owner)?.add(key, text.as_bytes())
    }

    /// Makes the last entries outlast a hang of the whole machine.
    pub fn sync(&self) -> io::Result<()> {
        let last = self.open.last();
        last.map_or(Ok(()), |(_, writer)| writer.destination().sync_data())
    }

    fn writer(&mut self, application: &Arc<Application>) -> io::Result<&mut Writer<File>> {
        let is_same = |(known, _): &(Arc<Application>, _)| {
            Arc::ptr_eq(known, application) || known.id() == application.id()
        };
        let writer = match self.open.iter().rposition(is_same) {
            Some(index) => self.open.remove(index).1,
            None => self.create(application)?,
        };
        if self.open.len() >= MAX_OPEN_ARCHIVES {
            self.open.remove(0);
        }
        Ok(&mut self.open.push_mut((application.clone(), writer)).1)
    }

    fn create(&self, application: &Application) -> io::Result<Writer<File>> {
        let directory = self.output.capture_directory();
        fs::create_dir_all(&directory)?;
        let mut number = self.output.captures().len();
        let file = loop {
            number += 1;
            match File::create_new(directory.join(format!("{number:04}.foz"))) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                result => break result?,
            }
        };
        let mut writer = Writer::new(file);
        writer.add_application(application)?;
        Ok(writer)
    }
}
