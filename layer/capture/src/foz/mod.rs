//! Fossilize archives: a header, then entries back to back, each under a tag and a key.

mod archive;
mod container;
mod copy;
pub(crate) mod varint;
mod writer;

pub use archive::Archive;
pub use container::{Error, Key, MAX_ENTRY_BYTES, Tag, is_archive, read_keys};
pub use copy::Copier;
pub(crate) use writer::Entry;
pub use writer::{Keys, Writer};

/// The `version` member of every entry's JSON.
const JSON_VERSION: u32 = 6;
