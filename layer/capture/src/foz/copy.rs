//! Copies pipelines between archives, entry by entry, so that keys and unknown structs survive.

use std::io::{self, Write};

use serde_json::Value;

use super::{Archive, Key, Tag, Writer};
use crate::Id;
use crate::member::Invalid;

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

impl<W: Write> Writer<W> {
    /// Copies a pipeline with all that it refers to, its application and its names. The inner
    /// error is the source's damage, and then the pipeline is left out.
    pub fn copy_pipeline(&mut self, from: &Archive, key: Key) -> io::Result<Result<(), Invalid>> {
        let entries = match self.missing_entries(from, key) {
            Ok(entries) => entries,
            Err(cause) => return Ok(Err(cause)),
        };
        for (entry_key, entry) in entries.iter().rev() {
            self.append(*entry_key, entry)?;
            if let Some(owner) = from.owner(key).filter(|_| entry_key.tag.is_pipeline()) {
                self.add_link(owner, *entry_key)?;
            }
        }
        Ok(Ok(()))
    }

    fn missing_entries(&self, from: &Archive, root: Key) -> Result<Vec<(Key, Vec<u8>)>, Invalid> {
        let mut entries: Vec<(Key, Vec<u8>)> = Vec::new();
        let mut seen = super::Keys::default();
        let mut pending = Vec::from_iter(from.owner(root).map(|id| Tag::APPLICATION.key(id)));
        pending.push(root);
        while let Some(key) = pending.pop() {
            if self.contains(key) || !seen.insert(key) {
                continue;
            }
            let about = |cause| Invalid(format!("{key}: {cause}"));
            let (file, location) = from.locate(key).map_err(about)?;
            entries.push((key, location.copy(&file, key).map_err(about)?));
            if key.tag.is_pipeline() || [Tag::PIPELINE_LAYOUT, Tag::SET_LAYOUT].contains(&key.tag) {
                let found = from.with_entry(key, |_, object, _| Ok(references(object, key.tag)));
                pending.extend(found.map_err(about)?.0);
            }
            let name = key.tag.name_tag().map(|tag| tag.key(key.id));
            pending.extend(name.filter(|name| from.contains(*name)));
        }
        Ok(entries)
    }
}
