//! An output directory: `capture/` and `pipelines/ID/`. Several processes may write to it at
//! once, and any may be killed, so a dump appears whole or not at all.

use std::ffi::CString;
use std::fs;
use std::io;
use std::io::ErrorKind::{AlreadyExists, DirectoryNotEmpty};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use raddle_capture::Id;
use rustc_hash::FxHashMap;

use crate::Dump;
use crate::record::{Record, StageRecord};
use crate::roll::ROLLS;
use crate::settings::Level;

pub const CAPTURE: &str = "capture";
pub const PIPELINES: &str = "pipelines";
pub const REPORT: &str = "report";
const UNFINISHED: &str = ".unfinished";

/// A dump that has been unfinished for this long was left by a killed process.
const ABANDONED: Duration = Duration::from_secs(600);

#[derive(Clone, Debug)]
pub struct Output {
    root: PathBuf,
}

/// `$XDG_DATA_HOME`, which counts only if it is absolute.
pub fn data_home() -> Option<PathBuf> {
    let given = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from);
    let given = given.filter(|path| path.is_absolute());
    given.or_else(|| Some(std::env::home_dir()?.join(".local/share")))
}

/// Makes any text one harmless component of a path.
pub fn file_name(text: &str) -> String {
    let harmless = |c: char| c.is_alphanumeric() || " ._+-()".contains(c);
    let name = text.chars().map(|c| if harmless(c) { c } else { '_' });
    let name = String::from_iter(name.take(60));
    match name.trim_start_matches(['.', '-', ' ']) {
        "" => "unnamed".to_owned(),
        name => name.to_owned(),
    }
}

impl Output {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// The directory that holds each program's output, unless the user names another.
    pub fn default_parent() -> Option<PathBuf> {
        Some(data_home()?.join("raddle"))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn capture_directory(&self) -> PathBuf {
        self.root.join(CAPTURE)
    }

    /// The archives of the capture, sorted.
    pub fn captures(&self) -> Vec<PathBuf> {
        let mut paths = entries(&self.capture_directory());
        paths.retain(|path| path.extension().is_some_and(|ending| ending == "foz"));
        paths
    }

    pub fn directory(&self, id: Id) -> PathBuf {
        self.root.join(PIPELINES).join(id.to_string())
    }

    /// The ids of the dumps, sorted.
    pub fn ids(&self) -> Vec<Id> {
        let entries = fs::read_dir(self.root.join(PIPELINES))
            .into_iter()
            .flatten()
            .flatten();
        let mut ids = Vec::from_iter(entries.filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            name.parse().ok().filter(|id: &Id| id.to_string() == name)
        }));
        ids.sort_unstable();
        ids
    }

    pub fn record(&self, id: Id) -> io::Result<Record> {
        let bytes = fs::read(self.directory(id).join(Record::FILE_NAME))?;
        let record: Record = serde_json::from_slice(&bytes)?;
        if record.format > Record::FORMAT {
            let format = record.format;
            return Err(io::Error::other(format!(
                "format {format} needs a newer raddle"
            )));
        }
        Ok(record)
    }

    /// Whether there is a dump that this version made of the same pipeline for the same chip
    /// and ABI, with all that `level` asks for.
    pub fn has(&self, wanted: &Record, level: Level) -> bool {
        let Ok(found) = self.record(wanted.id) else {
            return false;
        };
        let module = |stage: &StageRecord| format!("{}.spv", stage.stage);
        let mut files = found.stages.iter().map(module).take(1);
        (found.content, &found.raddle) == (wanted.content, &wanted.raddle)
            && (&found.target, &found.abi) == (&wanted.target, &wanted.abi)
            && (found.substituted || !wanted.substituted)
            && (level < Level::Full
                || files.all(|file| self.directory(found.id).join(file).exists()))
    }

    /// The size of all dumps.
    pub fn dumped_bytes(&self) -> u64 {
        let files = (self.ids().into_iter()).flat_map(|id| entries(&self.directory(id)));
        files.flat_map(fs::metadata).map(|file| file.len()).sum()
    }

    /// Creates the directories, and clears away what killed processes left.
    pub fn prepare(&self) -> io::Result<()> {
        fs::create_dir_all(self.root.join(PIPELINES))?;
        for path in entries(&self.root.join(UNFINISHED)) {
            let modified = path.metadata().and_then(|metadata| metadata.modified());
            if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED)) {
                let _ = fs::remove_dir_all(path);
            }
        }
        Ok(())
    }

    fn scratch_directory(&self) -> io::Result<tempfile::TempDir> {
        let parent = self.root.join(UNFINISHED);
        tempfile::tempdir_in(&parent)
            .or_else(|_| fs::create_dir_all(&parent).and_then(|()| tempfile::tempdir_in(&parent)))
    }

    /// Writes a dump, in place of an earlier one of the same pipeline. If another pipeline has
    /// its id, the record takes its content hash as its id. Returns the bytes written.
    pub fn write(&self, dump: &mut Dump, level: Level) -> io::Result<u64> {
        let scratch = self.scratch_directory()?;
        let new = scratch.path();
        let mut size = 0;
        for (name, bytes) in dump.files.iter().filter(|_| level == Level::Full) {
            fs::write(new.join(name), bytes)?;
            size += bytes.len() as u64;
        }
        let record = &mut dump.record;
        loop {
            size += write_record(&new.join(Record::FILE_NAME), record)?;
            let directory = self.directory(record.id);
            match fs::rename(new, &directory) {
                // XFS gives the second.
                Err(error) if matches!(error.kind(), DirectoryNotEmpty | AlreadyExists) => {}
                result => return result.map(|()| size),
            }
            // A roll may vouch for the dump that is about to go.
            let _ = fs::remove_dir_all(self.root.join(ROLLS));
            match self.record(record.id) {
                Ok(other) if other.content != record.content && record.id != record.content => {
                    record.id = record.content;
                }
                // The id is never free, or a pipeline with the same key could take it.
                _ if exchange(new, &directory).is_ok() => return Ok(size),
                // Not every file system can exchange. If this fails too, another process is
                // replacing the same dump.
                _ if fs::rename(&directory, self.scratch_directory()?.path()).is_err() => {
                    return Ok(0);
                }
                _ => {}
            }
        }
    }

    /// Replaces only the record of a dump.
    pub fn update(&self, record: &Record) -> io::Result<()> {
        let scratch = self.scratch_directory()?;
        let new = scratch.path().join(Record::FILE_NAME);
        write_record(&new, record)?;
        fs::rename(new, self.directory(record.id).join(Record::FILE_NAME))
    }
}

fn exchange(one: &Path, other: &Path) -> io::Result<()> {
    let c_path = |path: &Path| CString::new(path.as_os_str().as_bytes());
    let (one, other, here) = (c_path(one)?, c_path(other)?, libc::AT_FDCWD);
    // SAFETY: both paths are strings that outlive the call.
    match unsafe {
        libc::renameat2(
            here,
            one.as_ptr(),
            here,
            other.as_ptr(),
            libc::RENAME_EXCHANGE,
        )
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn write_record(path: &Path, record: &Record) -> io::Result<u64> {
    let mut json = serde_json::to_vec_pretty(record)?;
    json.push(b'\n');
    fs::write(path, &json)?;
    Ok(json.len() as u64)
}

/// The files of a directory that are named `HASH.spv` or `HASH.ANYTHING.spv`, by that hash.
pub fn module_files(directory: &Path) -> FxHashMap<Id, PathBuf> {
    let hashed = |path: PathBuf| {
        let name = path.file_name()?.to_str()?.to_lowercase();
        let (hash, _) = name.split_once('.')?;
        (name.ends_with(".spv") && hash.len() == 16).then_some((hash.parse().ok()?, path))
    };
    entries(directory).into_iter().filter_map(hashed).collect()
}

/// The paths in a directory, sorted. None if it cannot be read.
pub fn entries(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.path()));
    paths.sort();
    paths
}
