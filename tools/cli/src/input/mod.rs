//! The pipelines that a command is pointed at.

mod find;
mod lone;
mod shard;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use raddle_capture::Object;
use raddle_capture::describe::{Application, Pipeline};
use raddle_capture::foz::{Archive, Key, Tag};
use raddle_pipeline::Failure;
use raddle_pipeline::settings::Filter;
use serde::{Deserialize, Serialize};

use shard::Shard;
pub use shard::scatter;

#[derive(clap::Args, Default)]
pub struct Inputs {
    /// SPIR-V modules, Fossilize archives, captures, and directories of them
    #[arg(value_name = "INPUT", required = true)]
    pub paths: Vec<PathBuf>,
    /// Take only this entry point of a SPIR-V module
    #[arg(long, value_name = "NAME")]
    pub entry: Option<String>,
    /// Take only the Kth of N equal parts of the pipelines, counting from 1
    #[arg(long, value_name = "K/N")]
    pub shard: Option<Shard>,
}

/// Files that are read together.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Files {
    Archives(Vec<OsString>),
    Module(OsString),
}

/// An archive, or a module as a pipeline for each of its entry points.
pub struct Source {
    pub files: Files,
    name: String,
    /// `None` for a module, which is read again when it is needed, so that a directory of
    /// them takes little memory.
    pub archive: Option<Archive>,
    /// The pipelines that were asked for.
    pub keys: Vec<Key>,
}

/// The sources that could be read.
pub struct Opened {
    pub sources: Vec<Source>,
    /// Each has had its message.
    pub unreadable: usize,
}

impl Files {
    fn first(&self) -> &Path {
        match self {
            Self::Archives(paths) => paths[0].as_ref(),
            Self::Module(path) => path.as_ref(),
        }
    }
}

impl Inputs {
    pub fn open(&self, filter: &Filter) -> anyhow::Result<Opened> {
        let mut opened = Opened {
            sources: Vec::new(),
            unreadable: 0,
        };
        for found in self.paths.iter().flat_map(|path| find::find(path)) {
            match found.and_then(|files| Source::open(files, self.entry.as_deref())) {
                Ok(source) => opened.sources.push(source),
                Err(error) if self.paths.len() == 1 && !self.paths[0].is_dir() => bail!(error),
                Err(error) => {
                    log::error!("{error:#}");
                    opened.unreadable += 1;
                }
            }
        }
        if opened.sources.is_empty() {
            bail!("found no SPIR-V module or Fossilize archive to read");
        }
        let all = opened.count();
        for source in &mut opened.sources {
            source.keys.retain(|key| filter.takes(|| key.id));
        }
        if opened.count() == 0 && all > 0 {
            bail!("--only and --skip leave none of the {all} pipelines");
        }
        for source in &mut opened.sources {
            (source.keys).retain(|key| self.shard.is_none_or(|shard| shard.has(key.id)));
        }
        Ok(opened)
    }
}

impl Opened {
    pub fn count(&self) -> usize {
        self.sources.iter().map(|source| source.keys.len()).sum()
    }

    pub fn is_one_module(&self) -> bool {
        matches!(&self.sources[..], [source] if source.archive.is_none())
    }
}

/// Unreadable input outweighs any other result.
pub fn exit_code(unreadable: usize, success: bool) -> std::process::ExitCode {
    match unreadable {
        0 => crate::terminal::exit_code(success),
        _ => crate::BAD_INPUT.into(),
    }
}

impl Source {
    pub fn open(files: Files, entry: Option<&str>) -> anyhow::Result<Self> {
        let (archive, keys) = match &files {
            Files::Archives(paths) => {
                let archive = open_archives(paths)?;
                let keys = archive.pipelines().to_vec();
                (Some(archive), keys)
            }
            Files::Module(path) => {
                let pipelines = lone::pipelines(path.as_ref(), entry);
                let pipelines = pipelines.with_context(|| path.display().to_string())?;
                (None, pipelines.iter().map(|p| p.key()).collect())
            }
        };
        Ok(Self {
            name: find::name(&files),
            files,
            archive,
            keys,
        })
    }

    pub fn application(&self, key: Key) -> Arc<Application> {
        let archive = self.archive.as_ref();
        archive.map_or_else(Arc::default, |archive| archive.application(key))
    }

    /// The name that the layer recorded, else the file's, unless that holds several programs.
    pub fn program(&self, key: Key) -> String {
        let application = self.application(key);
        let own_name = application
            .application_info
            .application_name
            .to_string_lossy();
        let is_mixed = (self.archive.as_ref()).is_some_and(Archive::has_several_applications);
        match &application.raddle {
            Some(origin) => origin.program.clone(),
            None if is_mixed && !own_name.is_empty() => own_name.into_owned(),
            None => self.name.clone(),
        }
    }

    /// A driver cannot do without a layout, so a module gets the one that its code implies.
    pub fn pipeline_for_driver(&self, key: Key) -> Result<Arc<Object<Pipeline>>, Failure> {
        let pipeline = self.pipeline(key)?;
        match self.archive {
            Some(_) => Ok(pipeline),
            None => lone::with_layout(&pipeline).map(Object::new),
        }
    }

    pub fn pipeline(&self, key: Key) -> Result<Arc<Object<Pipeline>>, Failure> {
        if key.tag == Tag::RAY_TRACING_PIPELINE {
            return Err(Failure::Unsupported("ray tracing".into()));
        }
        let pipeline = match &self.archive {
            Some(archive) => archive.pipeline(key).map_err(anyhow::Error::from),
            None => lone::pipelines(self.files.first(), None).and_then(|all| {
                let pipeline = all.into_iter().find(|pipeline| pipeline.key() == key);
                pipeline.context("the file has changed")
            }),
        };
        pipeline.map_err(|error| Failure::Failed(format!("unreadable: {error:#}")))
    }
}

/// One bad file among several costs only itself.
fn open_archives(paths: &[OsString]) -> anyhow::Result<Archive> {
    let mut archive = Archive::default();
    for path in paths {
        match archive.add(path.as_ref()) {
            Err(error) if paths.len() == 1 => bail!("{}: {error}", path.display()),
            Err(error) => log::warn!("{}: {error}", path.display()),
            Ok(()) => {}
        }
    }
    Ok(archive)
}
