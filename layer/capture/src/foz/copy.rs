//! Copies pipelines between archives, entry by entry, so that keys and unknown structs survive.

use std::io::{self, Write};

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::{Archive, Key, Keys, Tag, Writer};
use crate::describe::GraphicsPipeline;
use crate::member::Invalid;
use crate::{Id, Ref};

/// The members that hold keys, and the tags that they imply. `None` is the entry's own tag.
const REFERENCES: [(&str, Option<Tag>); 7] = [
    ("immutableSamplers", Some(Tag::SAMPLER)),
    ("setLayouts", Some(Tag::SET_LAYOUT)),
    ("layout", Some(Tag::PIPELINE_LAYOUT)),
    ("module", Some(Tag::MODULE)),
    ("renderPass", Some(Tag::RENDER_PASS)),
    ("libraries", None),
    ("basePipelineHandle", None),
];

fn references(object: &Value, own: Tag) -> Vec<Key> {
    let mut keys = Vec::new();
    let mut pending = vec![(None, object)];
    while let Some((tag, value)) = pending.pop() {
        match value {
            Value::Object(members) => pending.extend(members.iter().map(|(name, member)| {
                let reference = REFERENCES.iter().find(|(known, _)| known == name);
                (reference.map(|(_, tag)| tag.unwrap_or(own)), member)
            })),
            Value::Array(items) => pending.extend(items.iter().map(|item| (tag, item))),
            Value::String(text) => {
                let id = text.parse().ok().filter(|id| *id != Id::NULL);
                keys.extend(tag.zip(id).map(|(tag, id)| Key { tag, id }));
            }
            _ => {}
        }
    }
    keys
}

/// Writes one archive from the pipelines of others.
pub struct Copier<W> {
    writer: Writer<W>,
    /// What each key stands for so far.
    copied: FxHashMap<Key, Meaning>,
}

/// An entry's fingerprint and, for a pipeline, its application.
type Meaning = (u64, Option<Id>);

impl<W: Write> Copier<W> {
    pub fn new(out: W) -> Self {
        Self {
            writer: Writer::new(out),
            copied: FxHashMap::default(),
        }
    }

    pub fn finish(self) -> io::Result<W> {
        self.writer.finish()
    }

    /// Copies a pipeline with all that it refers to, its application and its names.
    ///
    /// Keys need not be hashes, so two archives can use one for different things. The later
    /// pipeline is then written anew, under content hashes.
    pub fn copy(&mut self, from: &Archive, key: Key) -> io::Result<()> {
        let entries = needed(from, key).map_err(io::Error::other)?;
        let clashes = |(key, meaning): &(Key, Meaning)| {
            self.copied.get(key).is_some_and(|known| known != meaning)
        };
        if entries.iter().any(clashes) {
            return self.rewrite(from, key);
        }
        for &(key, meaning) in entries.iter().rev() {
            if self.copied.insert(key, meaning).is_none() && !self.writer.contains(key) {
                let (file, location) = from.locate(key).map_err(io::Error::other)?;
                let entry = location.copy(&file, key).map_err(io::Error::other)?;
                self.writer.append(key, &entry)?;
                if let (_, Some(owner)) = meaning {
                    self.writer.add_link(owner, key)?;
                }
            }
        }
        Ok(())
    }

    fn rewrite(&mut self, from: &Archive, key: Key) -> io::Result<()> {
        let pipeline = from.pipeline(key).map_err(io::Error::other)?;
        if let [first, ..] = pipeline.unknown_structs()[..] {
            log::warn!("{key} gets a new key, and loses the contents of its struct {first:?}");
        }
        let owner = self.writer.add_application(&pipeline.application)?;
        self.writer.add_pipeline(&pipeline)?;
        let parts = pipeline.graphics().map(GraphicsPipeline::with_libraries);
        let libraries = parts.iter().flatten().flat_map(|part| part.libraries());
        let mut all = libraries.filter_map(Ref::get).chain([&*pipeline]);
        all.try_for_each(|one| self.writer.add_link(owner, one.key()))
    }
}

/// The entries that make up a pipeline, itself first.
fn needed(from: &Archive, root: Key) -> Result<Vec<(Key, Meaning)>, Invalid> {
    let mut entries = Vec::new();
    let mut seen = Keys::default();
    let owner = from.owner(root);
    let application = owner.map(|id| Tag::APPLICATION.key(id));
    let mut pending = Vec::from_iter(application.filter(|key| from.contains(*key)));
    pending.push(root);
    while let Some(key) = pending.pop() {
        if !seen.insert(key) {
            continue;
        }
        let about = |cause| Invalid(format!("{key}: {cause}"));
        let (file, location) = from.locate(key).map_err(about)?;
        let fingerprint = location.fingerprint(&file).map_err(about)?;
        entries.push((key, (fingerprint, owner.filter(|_| key.tag.is_pipeline()))));
        if key.tag.is_pipeline() || [Tag::PIPELINE_LAYOUT, Tag::SET_LAYOUT].contains(&key.tag) {
            let found = from.with_entry(key, |_, object, _| Ok(references(object, key.tag)));
            pending.extend(found.map_err(about)?.0);
        }
        let name = key.tag.name_tag().map(|tag| tag.key(key.id));
        pending.extend(name.filter(|name| from.contains(*name)));
    }
    Ok(entries)
}
