//! Vulkan objects that descriptions share and refer to, and their ids.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed, xxh3_128};

use crate::foz::{Key, Tag};
use crate::member::{Encoder, Json};

/// An archive key or a content hash, written as 16 hex digits. Zero stands for a null handle.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub u64);

impl Id {
    pub const NULL: Self = Self(0);

    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(xxh3_64(bytes).max(1))
    }

    pub(crate) fn of_json(value: &Value, seed: u64) -> Self {
        let json = serde_json::to_vec(value).unwrap_or_default();
        Self(xxh3_64_with_seed(&json, seed).max(1))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Id {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(text, 16).map(Self)
    }
}

impl serde::Serialize for Id {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Id {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(serde::de::Error::custom)
    }
}

/// A description that is an archive entry of its own.
pub trait Stored: Json + Send + Sync + 'static {
    /// The tag under which a reference to this kind of object is looked up.
    const TAG: Tag;

    /// The entry's tag, and the member of its JSON that holds the object.
    fn section(&self) -> (Tag, &'static str);

    /// Bytes that follow the JSON in the entry.
    fn append_binary(&self, _payload: &mut Vec<u8>) {}

    /// The [`Json::fingerprint`] of a reference to one.
    fn fingerprint_object(object: &Object<Self>, bytes: &mut Vec<u8>) {
        object.value.fingerprint(bytes);
    }

    /// Hashes the JSON, which has sorted members and names other objects by their own hashes.
    fn hash_content(&self) -> Id {
        Id::of_json(&self.encode(&mut Encoder::default()), 0)
    }
}

/// A description, with the handle it had in the running program.
#[derive(Debug)]
pub struct Object<T> {
    value: T,
    handle: AtomicU64,
    content: OnceLock<Id>,
    name: OnceLock<String>,
}

impl<T: Stored> Object<T> {
    pub fn new(value: T) -> Arc<Self> {
        Self::with_handle(value, 0)
    }

    pub fn with_handle(value: T, handle: u64) -> Arc<Self> {
        Arc::new(Self {
            value,
            handle: handle.into(),
            content: OnceLock::new(),
            name: OnceLock::new(),
        })
    }

    /// The hash of this object and all that it refers to: the same on every run.
    pub fn content(&self) -> Id {
        *self.content.get_or_init(|| self.value.hash_content())
    }

    /// A hash that differs wherever [`Self::content`] does. It is far cheaper, but changes with
    /// the build of raddle.
    pub fn quick_hash(&self) -> u128 {
        let mut bytes = Vec::with_capacity(1000);
        T::fingerprint_object(self, &mut bytes);
        xxh3_128(&bytes)
    }

    /// Spares the work of [`Self::content`], given that of an object with the same quick hash.
    pub fn recall_content(&self, content: Id) {
        let _ = self.content.set(content);
    }

    /// The key under which a capture has this object.
    pub fn key(&self) -> Key {
        self.section().0.key(self.content())
    }

    /// The program's debug name, which is no part of the content.
    pub fn name(&self) -> Option<&str> {
        self.name.get().map(String::as_str)
    }

    /// The first name stays.
    pub fn set_name(&self, name: String) {
        let _ = self.name.set(name);
    }

    /// Zero if the object did not come from a running program.
    pub fn handle(&self) -> u64 {
        self.handle.load(Ordering::Relaxed)
    }

    /// For an object that is described before the driver creates it.
    pub fn set_handle(&self, handle: u64) {
        self.handle.store(handle, Ordering::Relaxed);
    }
}

impl<T> Deref for Object<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// What stands in a description where Vulkan has a handle, which may be null.
#[derive(Debug)]
pub struct Ref<T>(pub Option<Arc<Object<T>>>);

impl<T: Stored> Ref<T> {
    pub fn new(value: T) -> Self {
        Self(Some(Object::new(value)))
    }

    pub fn get(&self) -> Option<&Object<T>> {
        self.0.as_deref()
    }

    pub fn is_null(&self) -> bool {
        self.0.is_none()
    }
}

impl<T> Clone for Ref<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for Ref<T> {
    fn default() -> Self {
        Self(None)
    }
}
