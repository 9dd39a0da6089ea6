//! The user's edited modules.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use raddle_capture::describe::Module;
use raddle_capture::{Id, Object};
use raddle_pipeline::output::entries;
use rustc_hash::FxHashMap;

/// Files by the hash of the module that each replaces.
#[derive(Default)]
pub struct Replacements(FxHashMap<Id, PathBuf>);

/// The hash that a file's name starts with, as in `HASH.spv` or `HASH.fragment.spv`.
fn hash_in_name(path: &Path) -> Option<Id> {
    let name = path.file_name()?.to_str()?.to_lowercase();
    let (hash, _) = name.split_once('.')?;
    hash.parse()
        .ok()
        .filter(|_| name.ends_with(".spv") && hash.len() == 16)
}

impl Replacements {
    pub fn find(directory: &Path) -> Self {
        let paths = entries(directory).into_iter();
        let found = Self(
            paths
                .filter_map(|path| Some((hash_in_name(&path)?, path)))
                .collect(),
        );
        if found.0.is_empty() {
            let directory = directory.display();
            log::warn!(
                "nothing to replace: {directory} has no file named like 0123456789abcdef.spv"
            );
        }
        found
    }

    /// Reads the file anew each time, so a program that reloads its shaders gets each edit.
    pub fn get(&self, module: &Object<Module>) -> Option<Arc<Object<Module>>> {
        if self.0.is_empty() {
            return None;
        }
        let path = self.0.get(&module.content())?;
        match Module::read_file(path) {
            Ok(edited) => {
                log::info!("running {} in place of its module", path.display());
                Some(Object::new(edited))
            }
            Err(error) => {
                log::warn!("{}: {error}", path.display());
                None
            }
        }
    }
}
