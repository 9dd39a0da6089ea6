//! Appends entries to an archive, each after those that it refers to.

use std::io::{self, Write};
use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::JSON_VERSION;
use super::archive::Link;
use super::container::{self, FILE_HEADER, Key, Tag};
use crate::describe::{Application, Pipeline};
use crate::member::{Encoder, Json};
use crate::{Id, Object, Stored};

/// An object of any kind.
pub(crate) trait Entry {
    fn key(&self) -> Key;
    fn name(&self) -> Option<&str>;
    fn encode(&self, encoder: &mut Encoder) -> Value;
    fn payload(&self, encoder: &mut Encoder) -> Vec<u8>;
}

impl<T: Stored> Entry for Object<T> {
    fn key(&self) -> Key {
        Object::key(self)
    }

    fn name(&self) -> Option<&str> {
        Object::name(self)
    }

    fn encode(&self, encoder: &mut Encoder) -> Value {
        T::encode(self, encoder)
    }

    fn payload(&self, encoder: &mut Encoder) -> Vec<u8> {
        let (section, id) = (self.section().1, self.content());
        let object = T::encode(self, encoder);
        let json = format!(r#"{{"version":{JSON_VERSION},"{section}":{{"{id}":{object}}}}}"#);
        let mut payload = json.into_bytes();
        self.append_binary(&mut payload);
        payload
    }
}

/// A set of keys in eight bytes each, since the layer keeps one for every pipeline it has seen.
#[derive(Default)]
pub struct Keys(FxHashSet<u64>);

impl Keys {
    fn fold(key: Key) -> u64 {
        let ids = [key.id.0, key.tag.0.into()];
        xxhash_rust::xxh3::xxh3_64(bytemuck::bytes_of(&ids))
    }

    pub fn contains(&self, key: Key) -> bool {
        self.0.contains(&Self::fold(key))
    }

    /// Whether the key is new.
    pub fn insert(&mut self, key: Key) -> bool {
        self.0.insert(Self::fold(key))
    }
}

/// Writes each entry with one call to `W`, and nothing at all until the first.
pub struct Writer<W> {
    out: W,
    started: bool,
    written: Keys,
}

impl<W: Write> Writer<W> {
    pub fn new(out: W) -> Self {
        Self {
            out,
            started: false,
            written: Keys::default(),
        }
    }

    pub fn destination(&self) -> &W {
        &self.out
    }

    pub fn contains(&self, key: Key) -> bool {
        self.written.contains(key)
    }

    /// Makes even an empty archive whole, and gives back its destination.
    pub fn finish(mut self) -> io::Result<W> {
        self.start()?;
        self.out.flush()?;
        Ok(self.out)
    }

    fn start(&mut self) -> io::Result<()> {
        if !std::mem::replace(&mut self.started, true) {
            self.out.write_all(FILE_HEADER)?;
        }
        Ok(())
    }

    pub(super) fn append(&mut self, key: Key, entry: &[u8]) -> io::Result<()> {
        self.start()?;
        self.out.write_all(entry)?;
        self.written.insert(key);
        Ok(())
    }

    /// Adds an entry, unless its key is there already.
    pub fn add(&mut self, key: Key, payload: &[u8]) -> io::Result<()> {
        if self.contains(key) {
            return Ok(());
        }
        self.append(key, &container::pack(key, payload)?)
    }

    /// The first application of an archive owns all pipelines that no link gives to another.
    pub fn add_application(&mut self, application: &Application) -> io::Result<Id> {
        let mut document = application.encode(&mut Encoder::default());
        document["version"] = JSON_VERSION.into();
        let key = Tag::APPLICATION.key(application.id());
        self.add(key, document.to_string().as_bytes())?;
        Ok(key.id)
    }

    /// Adds a pipeline and all that it refers to, under their content hashes.
    pub fn add_pipeline(&mut self, pipeline: &Arc<Object<Pipeline>>) -> io::Result<()> {
        self.add_object(&**pipeline)
    }

    fn add_object(&mut self, object: &dyn Entry) -> io::Result<()> {
        let key = object.key();
        if self.contains(key) {
            return Ok(());
        }
        let mut encoder = Encoder::default();
        let payload = object.payload(&mut encoder);
        for reference in &encoder.references {
            self.add_object(&**reference)?;
        }
        if let Some((tag, name)) = key.tag.name_tag().zip(object.name()) {
            self.add(tag.key(key.id), name.as_bytes())?;
        }
        self.add(key, &payload)
    }

    /// Says which application made a pipeline, for an archive that has several.
    pub fn add_link(&mut self, application: Id, pipeline: Key) -> io::Result<()> {
        let link = Link {
            application,
            tag: pipeline.tag.0,
            hash: pipeline.id,
        };
        let link = link.encode(&mut Encoder::default());
        let document = json!({ "version": JSON_VERSION, "link": link });
        let key = Tag::LINK.key(Id::of_json(&document, 0));
        self.add(key, document.to_string().as_bytes())
    }
}
