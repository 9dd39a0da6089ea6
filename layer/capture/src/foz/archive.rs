//! Reads descriptions out of archives. Only an index and a small cache stay in memory.

use std::any::Any;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::container::{self, Error, Key, Location, Tag};
use crate::describe::{Application, MAX_LIBRARIES, Module, Origin, Pipeline};
use crate::member::{Decoder, Invalid, Json, members_of, structs};
use crate::{Id, Object, Stored};

/// The limit on references from a pipeline through nested libraries down to a sampler.
const MAX_DEPTH: u32 = MAX_LIBRARIES as u32 + 3;

/// The cache starts afresh past this many bytes of entries.
const CACHE_BYTES: usize = 8 << 20;

/// A capture can have a file for each run of a program, more than a process may keep open.
const MAX_OPEN_FILES: usize = 16;

structs! {
    /// Says which application made an object.
    Link {
        application: Id,
        tag: u32,
        hash: Id,
    };
}

/// One or more files whose entries may refer to each other. Of equal keys the first wins.
#[derive(Default)]
pub struct Archive {
    files: Vec<Part>,
    index: FxHashMap<Key, (u32, Location)>,
    pipelines: Vec<Key>,
    is_cut_off: bool,
    applications: FxHashMap<Id, Arc<Application>>,
    /// Kept only for files with several applications.
    owners: FxHashMap<Key, Id>,
    open: Mutex<FxHashMap<u32, Arc<File>>>,
    cache: Mutex<Cache>,
}

struct Part {
    path: PathBuf,
    application: Option<Id>,
}

#[derive(Default)]
struct Cache {
    objects: FxHashMap<Key, Arc<dyn Any + Send + Sync>>,
    bytes: usize,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let mut archive = Self::default();
        archive.add(path)?;
        Ok(archive)
    }

    /// Adds a file's entries. Damage costs only the entries that it touches, with a warning.
    pub fn add(&mut self, path: &Path) -> Result<(), Error> {
        let file = File::open(path)?;
        let part = self.files.len() as u32;
        let earlier_pipelines = self.pipelines.len();
        let (mut applications, mut links) = (Vec::new(), Vec::new());
        self.files.push(Part {
            path: path.to_owned(),
            application: None,
        });
        let damage = container::scan(&file, |key, location| match key.tag {
            // Steam's lists of pipelines that are known to work have keys and nothing else.
            _ if location.bytes == 0 => {}
            Tag::LINK => links.push(location),
            _ => {
                if key.tag == Tag::APPLICATION {
                    applications.push((key, location));
                }
                if let Entry::Vacant(entry) = self.index.entry(key) {
                    entry.insert((part, location));
                    self.pipelines.extend(key.tag.is_pipeline().then_some(key));
                }
            }
        })?;
        if let Some(offset) = damage {
            self.is_cut_off = true;
            let path = path.display();
            log::warn!("{path}: cut off or damaged at byte {offset}; the entries before are kept");
        }
        for &(key, location) in &applications {
            match self.decode_plain::<Application>(&file, location, None) {
                Ok(application) => self.add_application(key.id, application)?,
                // Steam keeps videos in archives too, with other meanings for the tags.
                Err(_) if self.pipelines.len() == earlier_pipelines => {}
                Err(cause) => log::warn!("{}: {key}: {cause}", path.display()),
            }
        }
        if applications.len() > 1 {
            for location in links {
                if let Ok(link) = self.decode_plain::<Link>(&file, location, Some("link")) {
                    self.add_link(&link);
                }
            }
        }
        Ok(())
    }

    fn add_application(&mut self, id: Id, application: Application) -> Result<(), Error> {
        let format = application.raddle.as_ref().map(|origin| origin.format);
        if let Some(format) = format.filter(|format| *format > Origin::FORMAT) {
            return Err(Error::Format(format));
        }
        self.applications.entry(id).or_insert(Arc::new(application));
        if let Some(part) = self.files.last_mut() {
            part.application.get_or_insert(id);
        }
        Ok(())
    }

    fn add_link(&mut self, link: &Link) {
        let key = Key {
            tag: Tag(link.tag),
            id: link.hash,
        };
        if key.tag.is_pipeline() {
            self.owners.entry(key).or_insert(link.application);
        }
    }

    /// Decodes an entry that refers to no other.
    fn decode_plain<T: Json>(
        &self,
        file: &File,
        location: Location,
        member: Option<&str>,
    ) -> Result<T, Invalid> {
        let document = parse(&location.read(file)?)?;
        let decoder = Decoder {
            archive: self,
            application: &Arc::default(),
            section: "",
            binary: &[],
            depth: MAX_DEPTH,
        };
        T::decode(member.map_or(&document, |name| &document[name]), &decoder)
    }

    /// Gives back the memory and the files that reading has taken.
    pub fn release(&self) {
        *self.cache.lock() = Cache::default();
        self.open.lock().clear();
    }

    /// Whether a file goes on past the last entry that could be found.
    pub fn is_cut_off(&self) -> bool {
        self.is_cut_off
    }

    pub fn has_several_applications(&self) -> bool {
        self.applications.len() > 1
    }

    /// In the order of the files.
    pub fn pipelines(&self) -> &[Key] {
        &self.pipelines
    }

    pub fn contains(&self, key: Key) -> bool {
        self.index.contains_key(&key)
    }

    /// The key of the application that made a pipeline.
    pub(super) fn owner(&self, pipeline: Key) -> Option<Id> {
        let (part, _) = self.index.get(&pipeline)?;
        let linked = self.owners.get(&pipeline).copied();
        let mut files = std::iter::once(&self.files[*part as usize]).chain(&self.files);
        linked.or_else(|| files.find_map(|file| file.application))
    }

    pub fn application(&self, pipeline: Key) -> Arc<Application> {
        let application = self
            .owner(pipeline)
            .and_then(|id| self.applications.get(&id));
        application.cloned().unwrap_or_default()
    }

    /// Loads a pipeline with all that it refers to.
    pub fn pipeline(&self, key: Key) -> Result<Arc<Object<Pipeline>>, Invalid> {
        self.load(key, &self.application(key), 0)
    }

    pub fn module(&self, id: Id) -> Result<Arc<Object<Module>>, Invalid> {
        self.load(Tag::MODULE.key(id), &Arc::default(), 1)
    }

    pub fn payload(&self, key: Key) -> Result<Vec<u8>, Invalid> {
        let (file, location) = self.locate(key)?;
        location.read(&file)
    }

    /// The text of one of our own entries, such as a debug name.
    pub fn text(&self, key: Key) -> Option<String> {
        String::from_utf8(self.payload(key).ok()?).ok()
    }

    pub(super) fn locate(&self, key: Key) -> Result<(Arc<File>, Location), Invalid> {
        let missing = || Invalid("not in the archive".into());
        let &(part, location) = self.index.get(&key).ok_or_else(missing)?;
        let mut open = self.open.lock();
        if let Some(file) = open.get(&part) {
            return Ok((file.clone(), location));
        }
        if open.len() >= MAX_OPEN_FILES {
            open.clear();
        }
        let file = File::open(&self.files[part as usize].path);
        let file = Arc::new(file.map_err(|error| Invalid(error.to_string()))?);
        open.insert(part, file.clone());
        Ok((file, location))
    }

    /// Calls `read` with an entry's section name, its object and the bytes after its JSON.
    pub(super) fn with_entry<R>(
        &self,
        key: Key,
        read: impl FnOnce(&str, &Value, &[u8]) -> Result<R, Invalid>,
    ) -> Result<(R, usize), Invalid> {
        let payload = self.payload(key)?;
        let mut halves = payload.splitn(2, |byte| *byte == 0);
        let document = parse(halves.next().unwrap_or_default())?;
        let id = key.id.to_string();
        let mut sections = members_of(&document)?.iter();
        let found = sections.find_map(|(name, section)| Some((name, section.get(&id)?)));
        let (section, value) = found.ok_or_else(|| Invalid::expected("its key in its JSON"))?;
        let result = read(section, value, halves.next().unwrap_or_default())?;
        Ok((result, payload.len()))
    }

    fn load<T: Stored>(
        &self,
        key: Key,
        application: &Arc<Application>,
        depth: u32,
    ) -> Result<Arc<Object<T>>, Invalid> {
        let cached = self.cache.lock().objects.get(&key).cloned();
        if let Some(object) = cached.and_then(|object| object.downcast().ok()) {
            return Ok(object);
        }
        let (value, bytes) = self.with_entry(key, |section, value, binary| {
            let decoder = Decoder {
                archive: self,
                application,
                section,
                binary,
                depth,
            };
            T::decode(value, &decoder)
        })?;
        let object = Object::new(value);
        let name = key.tag.name_tag().map(|tag| tag.key(key.id));
        if let Some(name) = name.and_then(|name| self.text(name)) {
            object.set_name(name);
        }
        if depth > 0 {
            let mut cache = self.cache.lock();
            if cache.bytes > CACHE_BYTES {
                *cache = Cache::default();
            }
            cache.bytes += bytes;
            cache.objects.insert(key, object.clone());
        }
        Ok(object)
    }
}

fn parse(json: &[u8]) -> Result<Value, Invalid> {
    serde_json::from_slice(json).map_err(|error| Invalid(format!("bad JSON: {error}")))
}

impl Decoder<'_> {
    pub(crate) fn follow<T: Stored>(&self, id: Id) -> Result<Arc<Object<T>>, Invalid> {
        let key = Key { tag: T::TAG, id };
        if self.depth >= MAX_DEPTH {
            return Err(Invalid(format!("references nest deeper than {MAX_DEPTH}")));
        }
        let object = self.archive.load(key, self.application, self.depth + 1);
        object.map_err(|cause| Invalid(format!("{key}: {cause}")))
    }
}
