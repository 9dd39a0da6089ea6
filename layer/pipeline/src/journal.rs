//! What the layer tells the command that started the program: a file of JSON lines, to which
//! every process appends.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use raddle_capture::Id;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    /// The layer is in a process, which writes to `out`.
    Loaded {
        program: String,
        out: OsString,
    },
    Created {
        id: Id,
    },
    /// A pipeline was made from module identifiers or binaries, so there is no SPIR-V.
    Hidden,
    /// Substitution was tried. There is a reason if the driver's code ran.
    Substitution {
        id: Id,
        reason: Option<String>,
    },
}

pub struct Journal(File);

impl Journal {
    pub fn open(path: &Path) -> io::Result<Self> {
        File::options().append(true).open(path).map(Self)
    }

    /// One write, so that the lines of several processes do not mix.
    pub fn append(&self, event: &Event) -> io::Result<()> {
        let mut line = serde_json::to_vec(event)?;
        line.push(b'\n');
        (&self.0).write_all(&line)
    }
}

pub fn read(path: &Path) -> io::Result<Vec<Event>> {
    let text = fs::read_to_string(path)?;
    let events = text.lines().map(serde_json::from_str);
    Ok(events.filter_map(Result::ok).collect())
}
