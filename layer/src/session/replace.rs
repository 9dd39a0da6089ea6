//! The user's edited modules.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use raddle_capture::describe::Module;
use raddle_capture::{Id, Object};
use raddle_pipeline::output::module_files;
use rustc_hash::FxHashMap;

/// Files by the hash of the module that each replaces.
#[derive(Default)]
pub struct Replacements(FxHashMap<Id, PathBuf>);

impl Replacements {
    pub fn find(directory: &Path) -> Self {
        let found = Self(module_files(directory));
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
