//! Members as Fossilize writes them: enums, flags and booleans are numbers, and handles are keys.

use std::ffi::CString;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::describe::{Application, Bytes};
use crate::foz::{Archive, Entry};
use crate::{Id, Ref, Stored};

pub type Members = serde_json::Map<String, Value>;

/// Why an archive entry cannot be read.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

impl Invalid {
    pub(crate) fn expected(what: &str) -> Self {
        Self(format!("expected {what}"))
    }
}

/// Collects the objects that the encoded members refer to, and the structs that they lack.
#[derive(Default)]
pub struct Encoder {
    pub(crate) references: Vec<std::sync::Arc<dyn Entry>>,
    pub(crate) unknown: Vec<ash::vk::StructureType>,
}

/// The archive entry that is being decoded.
pub struct Decoder<'a> {
    pub(crate) archive: &'a Archive,
    pub(crate) application: &'a std::sync::Arc<Application>,
    /// The member of the entry's JSON that holds the object.
    pub(crate) section: &'a str,
    /// What follows the JSON.
    pub(crate) binary: &'a [u8],
    /// How many references were followed to get here.
    pub(crate) depth: u32,
}

pub trait Json: Default {
    fn encode(&self, encoder: &mut Encoder) -> Value;

    fn decode(value: &Value, decoder: &Decoder) -> Result<Self, Invalid>;

    /// Appends bytes that differ wherever the JSON does. Types override this to make no JSON,
    /// which takes several times as long.
    fn fingerprint(&self, bytes: &mut Vec<u8>) {
        bytes.extend(
            Id::of_json(&self.encode(&mut Encoder::default()), 0)
                .0
                .to_le_bytes(),
        );
    }

    fn put(&self, name: &str, members: &mut Members, encoder: &mut Encoder) {
        match self.encode(encoder) {
            Value::Null => {}
            value => drop(members.insert(name.to_owned(), value)),
        }
    }

    /// An absent member has its default value.
    fn member(name: &str, members: &Members, decoder: &Decoder) -> Result<Self, Invalid> {
        let Some(value) = members.get(name) else {
            return Ok(Self::default());
        };
        Self::decode(value, decoder).map_err(|cause| Invalid(format!("{name}: {cause}")))
    }
}

fn fingerprint_each<T: Json>(items: &[T], bytes: &mut Vec<u8>) {
    items.len().fingerprint(bytes);
    items.iter().for_each(|item| item.fingerprint(bytes));
}

pub(crate) fn members_of(value: &Value) -> Result<&Members, Invalid> {
    value
        .as_object()
        .ok_or_else(|| Invalid::expected("an object"))
}

fn text_of(value: &Value) -> Result<&str, Invalid> {
    value.as_str().ok_or_else(|| Invalid::expected("a string"))
}

/// A name that is built at compile time.
pub(crate) struct Name {
    bytes: [u8; 64],
    length: usize,
}

impl Name {
    pub(crate) const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.length).0) {
            Ok(name) => name,
            Err(_) => panic!("member names are ASCII"),
        }
    }
}

pub(crate) const fn camel_case(snake: &str) -> Name {
    let snake = snake.as_bytes();
    let mut name = Name {
        bytes: [0; 64],
        length: 0,
    };
    let mut index = 0;
    while index < snake.len() {
        name.bytes[name.length] = snake[index];
        if snake[index] == b'_' {
            index += 1;
            name.bytes[name.length] = snake[index].to_ascii_uppercase();
        }
        name.length += 1;
        index += 1;
    }
    name
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Json for $type {
            fn fingerprint(&self, bytes: &mut Vec<u8>) {
                bytes.extend(self.to_le_bytes());
            }

            fn encode(&self, _: &mut Encoder) -> Value {
                (*self).into()
            }

            // Fossilize writes some enums signed and others unsigned.
            fn decode(value: &Value, _: &Decoder) -> Result<Self, Invalid> {
                let bits = value.as_u64().or(value.as_i64().map(i64::cast_unsigned));
                Ok(bits.ok_or_else(|| Invalid::expected("an integer"))? as Self)
            }
        }
    )*};
}

integers!(u16 i32 u32 u64 usize);

impl Json for bool {
    fn fingerprint(&self, bytes: &mut Vec<u8>) {
        bytes.push((*self).into());
    }

    fn encode(&self, _: &mut Encoder) -> Value {
        u32::from(*self).into()
    }

    fn decode(value: &Value, decoder: &Decoder) -> Result<Self, Invalid> {
        match value {
            Value::Bool(value) => Ok(*value),
            _ => Ok(u32::decode(value, decoder)? != 0),
        }
    }
}

impl Json for f32 {
    fn fingerprint(&self, bytes: &mut Vec<u8>) {
        self.to_bits().fingerprint(bytes);
    }

    // JSON has no NaN or infinity.
    fn encode(&self, _: &mut Encoder) -> Value {
        let finite = self.clamp(f32::MIN, f32::MAX);
        f64::from(if finite.is_nan() { 0.0 } else { finite }).into()
    }

    fn decode(value: &Value, _: &Decoder) -> Result<Self, Invalid> {
        let number = value.as_f64().ok_or_else(|| Invalid::expected("a number"));
        Ok(number? as f32)
    }
}

impl Json for String {
    fn encode(&self, _: &mut Encoder) -> Value {
        self.as_str().into()
    }

    fn decode(value: &Value, _: &Decoder) -> Result<Self, Invalid> {
        text_of(value).map(str::to_owned)
    }
}

impl Json for CString {
    fn fingerprint(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.as_bytes_with_nul());
    }

    fn encode(&self, _: &mut Encoder) -> Value {
        self.to_string_lossy().into()
    }

    fn decode(value: &Value, _: &Decoder) -> Result<Self, Invalid> {
        Self::new(text_of(value)?).map_err(|_| Invalid::expected("a string without NUL"))
    }
}

impl Json for Id {
    fn encode(&self, _: &mut Encoder) -> Value {
        self.to_string().into()
    }

    fn decode(value: &Value, _: &Decoder) -> Result<Self, Invalid> {
        let id = text_of(value)?.parse();
        id.map_err(|_| Invalid::expected("16 hex digits"))
    }
}

impl Json for Bytes {
    fn fingerprint(&self, bytes: &mut Vec<u8>) {
        self.0.len().fingerprint(bytes);
        bytes.extend(&self.0);
    }

    fn encode(&self, _: &mut Encoder) -> Value {
        BASE64_STANDARD.encode(&self.0).into()
    }

    fn decode(value: &Value, _: &Decoder) -> Result<Self, Invalid> {
        let bytes = BASE64_STANDARD.decode(text_of(value)?);
        bytes.map(Self).map_err(|_| Invalid::expected("base64"))
    }
}

impl<T: Json> Json for Option<T> {
    fn fingerprint(&self, bytes: &mut Vec<u8>) {
        fingerprint_each(self.as_slice(), bytes);
    }

    fn encode(&self, encoder: &mut Encoder) -> Value {
        self.as_ref().map(|value| value.encode(encoder)).into()
    }

    fn decode(value: &Value, decoder: &Decoder) -> Result<Self, Invalid> {
        T::decode(value, decoder).map(Some)
    }
}

impl<T: Json> Json for Vec<T> {
    fn fingerprint(&self, bytes: &mut Vec<u8>) {
        fingerprint_each(self, bytes);
    }

    fn encode(&self, encoder: &mut Encoder) -> Value {
        self.iter().map(|item| item.encode(encoder)).collect()
    }

    fn decode(value: &Value, decoder: &Decoder) -> Result<Self, Invalid> {
        let items = value.as_array().ok_or_else(|| Invalid::expected("a list"));
        items?.iter().map(|item| T::decode(item, decoder)).collect()
    }
}

impl<T: Json, const N: usize> Json for [T; N]
where
    Self: Default,
{
    fn fingerprint(&self, bytes: &mut Vec<u8>) {
        fingerprint_each(self, bytes);
    }

    fn encode(&self, encoder: &mut Encoder) -> Value {
        self.iter().map(|item| item.encode(encoder)).collect()
    }

    fn decode(value: &Value, decoder: &Decoder) -> Result<Self, Invalid> {
        let items = Vec::decode(value, decoder)?.try_into();
        items.map_err(|_| Invalid(format!("expected a list of {N}")))
    }
}

impl<T: Stored> Json for Ref<T> {
    fn fingerprint(&self, bytes: &mut Vec<u8>) {
        self.is_null().fingerprint(bytes);
        if let Some(object) = self.get() {
            T::fingerprint_object(object, bytes);
        }
    }

    fn encode(&self, encoder: &mut Encoder) -> Value {
        let Some(object) = &self.0 else {
            return Id::NULL.encode(encoder);
        };
        encoder.references.push(object.clone());
        object.content().encode(encoder)
    }

    fn decode(value: &Value, decoder: &Decoder) -> Result<Self, Invalid> {
        match Id::decode(value, decoder)? {
            Id::NULL => Ok(Self(None)),
            key => Ok(Self(Some(decoder.follow(key)?))),
        }
    }
}
