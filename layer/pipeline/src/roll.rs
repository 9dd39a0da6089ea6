//! Which pipelines of an output directory have a dump of their substituted code.
//!
//! Their records say so too, but a program that starts again would have to read each of them. A
//! roll is a file of ids, and only ever a hint: without one, the records are read.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;

use raddle_capture::Id;
use rustc_hash::FxHashSet;

use crate::Destination;
use crate::output::Output;
use crate::settings::Level;

/// Holds a roll for each version of raddle, destination and level.
pub(crate) const ROLLS: &str = ".substituted";

pub struct Roll {
    path: PathBuf,
    ids: FxHashSet<Id>,
}

impl Roll {
    pub fn read(output: &Output, destination: Destination, level: Level) -> Self {
        let (chip, series) = (destination.chip.name(), destination.series.name());
        let name = format!("{}-{chip}-{series}-{level:?}", env!("CARGO_PKG_VERSION"));
        let path = output.root().join(ROLLS).join(name);
        let bytes = fs::read(&path).unwrap_or_default();
        let listed = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        // The user may have deleted some.
        let present = FxHashSet::from_iter(output.ids());
        let ids = listed.map(Id).filter(|id| present.contains(id)).collect();
        Self { path, ids }
    }

    pub fn has(&self, id: Id) -> bool {
        self.ids.contains(&id)
    }

    pub fn add(&mut self, id: Id) -> io::Result<()> {
        if !self.ids.insert(id) {
            return Ok(());
        }
        fs::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
        let mut file = OpenOptions::new()
            .create(true)
            .append(true)
            .open(&self.path)?;
        file.write_all(&id.0.to_le_bytes())
    }
}
