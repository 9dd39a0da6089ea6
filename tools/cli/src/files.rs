//! Files that appear whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Context;

/// Replaces `path` with what `fill` writes. A program that has the old file open keeps it.
pub fn write_with<T>(
    path: &Path,
    fill: impl FnOnce(&mut File) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let cannot = || format!("cannot write {}", path.display());
    let directory = std::path::absolute(path)?.with_file_name("");
    fs::create_dir_all(&directory).with_context(cannot)?;
    let mut builder = tempfile::Builder::new();
    builder.permissions(Permissions::from_mode(0o666));
    let mut file = builder.tempfile_in(directory).with_context(cannot)?;
    let result = fill(file.as_file_mut())?;
    file.persist(path)
        .map_err(|failure| failure.error)
        .with_context(cannot)?;
    Ok(result)
}

pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> anyhow::Result<()> {
    write_with(path, |file| {
        let written = file.write_all(bytes.as_ref());
        written.with_context(|| format!("cannot write {}", path.display()))
    })
}
