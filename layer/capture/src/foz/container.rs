//! The framing of an archive: headers, checksums and compression.

use std::cell::RefCell;
use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::FileExt;

use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc, Decompress, FlushDecompress, Status};

use crate::Id;
use crate::member::Invalid;

const MAGIC: &[u8; 12] = b"\x81FOSSILIZEDB";
pub(super) const FILE_HEADER: &[u8; 16] = b"\x81FOSSILIZEDB\0\0\0\x06";
const VERSIONS: [u8; 2] = [5, 6];

const TAG_DIGITS: usize = 24;
const NAME_DIGITS: usize = TAG_DIGITS + 16;
const ENTRY_HEADER_BYTES: usize = NAME_DIGITS + 16;

const STORED: u32 = 1;
const COMPRESSED: u32 = 2;

/// The limit on one entry, compressed or not.
pub const MAX_ENTRY_BYTES: u32 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("not a Fossilize archive")]
    NotAnArchive,
    #[error("Fossilize archive version {0}, but only 5 and 6 are known")]
    Version(u8),
    #[error("capture format {0}, which needs a newer raddle")]
    Format(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag(pub u32);

impl Tag {
    pub const APPLICATION: Self = Self(0);
    pub const SAMPLER: Self = Self(1);
    pub const SET_LAYOUT: Self = Self(2);
    pub const PIPELINE_LAYOUT: Self = Self(3);
    pub const MODULE: Self = Self(4);
    pub const RENDER_PASS: Self = Self(5);
    pub const GRAPHICS_PIPELINE: Self = Self(6);
    pub const COMPUTE_PIPELINE: Self = Self(7);
    pub const LINK: Self = Self(8);
    pub const RAY_TRACING_PIPELINE: Self = Self(9);
    // Our own tags, which other readers skip, start with "rd".
    pub const SHADER_OBJECTS: Self = Self(0x7264_0001);
    pub const PIPELINE_NAME: Self = Self(0x7264_0002);
    pub const MODULE_NAME: Self = Self(0x7264_0003);
    pub const MODULE_IDENTIFIER: Self = Self(0x7264_0004);

    pub fn key(self, id: Id) -> Key {
        Key { tag: self, id }
    }

    /// The tag under which an object of this kind has its debug name.
    pub fn name_tag(self) -> Option<Self> {
        match self {
            Self::MODULE => Some(Self::MODULE_NAME),
            _ => self.is_pipeline().then_some(Self::PIPELINE_NAME),
        }
    }

    pub fn is_pipeline(self) -> bool {
        matches!(
            self,
            Self::GRAPHICS_PIPELINE
                | Self::COMPUTE_PIPELINE
                | Self::RAY_TRACING_PIPELINE
                | Self::SHADER_OBJECTS
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub tag: Tag,
    pub id: Id,
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.tag {
            Tag::APPLICATION => "application",
            Tag::SAMPLER => "sampler",
            Tag::SET_LAYOUT => "set layout",
            Tag::PIPELINE_LAYOUT => "pipeline layout",
            Tag::MODULE => "module",
            Tag::RENDER_PASS => "render pass",
            tag if tag.is_pipeline() => "pipeline",
            _ => "entry",
        };
        write!(f, "{kind} {}", self.id)
    }
}

/// Where an entry's payload is, and how it is stored.
#[derive(Clone, Copy)]
pub(super) struct Location {
    pub offset: u64,
    stored_bytes: u32,
    storage: u32,
    checksum: u32,
    pub bytes: u32,
}

pub fn is_archive(start: &[u8]) -> bool {
    start.starts_with(MAGIC)
}

fn parse_header(header: &[u8; ENTRY_HEADER_BYTES], offset: u64) -> Option<(Key, Location)> {
    let (name, numbers) = header.split_at(NAME_DIGITS);
    let (tag, id) = str::from_utf8(name).ok()?.split_at_checked(TAG_DIGITS)?;
    // Mesa's shader cache has the same framing, with a hash where the tag is.
    let tag = u128::from_str_radix(tag, 16).ok()?;
    let key = Key {
        tag: Tag(tag.try_into().unwrap_or(u32::MAX)),
        id: id.parse().ok()?,
    };
    let number = |index: usize| u32::from_le_bytes(numbers.as_chunks().0[index]);
    let location = Location {
        offset,
        stored_bytes: number(0),
        storage: number(1),
        checksum: number(2),
        bytes: number(3),
    };
    Some((key, location))
}

/// Calls `visit` for each whole entry. Returns the offset of the damage, if the file does not
/// end with a whole entry.
pub(super) fn scan(
    file: &File,
    mut visit: impl FnMut(Key, Location),
) -> Result<Option<u64>, Error> {
    let length = file.metadata()?.len();
    let mut reader = BufReader::with_capacity(4096, file);
    let mut start = Vec::new();
    let header_bytes = FILE_HEADER.len() as u64;
    reader.by_ref().take(header_bytes).read_to_end(&mut start)?;
    match start.get(FILE_HEADER.len() - 1) {
        // A writer has just created the file, or was killed at that point.
        None if FILE_HEADER.starts_with(&start) => return Ok(None),
        Some(version) if is_archive(&start) && VERSIONS.contains(version) => {}
        Some(&version) if is_archive(&start) => return Err(Error::Version(version)),
        _ => return Err(Error::NotAnArchive),
    }
    let mut offset = header_bytes;
    while offset < length {
        let payload = offset + ENTRY_HEADER_BYTES as u64;
        if payload > length {
            return Ok(Some(offset));
        }
        let mut header = [0; ENTRY_HEADER_BYTES];
        reader.read_exact(&mut header)?;
        let entry = parse_header(&header, payload);
        let whole = |entry: &(Key, Location)| payload + u64::from(entry.1.stored_bytes) <= length;
        let Some((key, location)) = entry.filter(whole) else {
            return Ok(Some(offset));
        };
        visit(key, location);
        reader.seek_relative(location.stored_bytes.into())?;
        offset = payload + u64::from(location.stored_bytes);
    }
    Ok(None)
}

/// Calls `visit` with the key of each whole entry of a file.
pub fn read_keys(path: &std::path::Path, mut visit: impl FnMut(Key)) -> Result<(), Error> {
    scan(&File::open(path)?, |key, _| visit(key)).map(drop)
}

fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = Crc::new();
    crc.update(bytes);
    crc.sum()
}

impl Location {
    /// The payload as it is in the file.
    fn read_stored(&self, file: &File) -> Result<Vec<u8>, Invalid> {
        if self.stored_bytes.max(self.bytes) > MAX_ENTRY_BYTES {
            let limit = MAX_ENTRY_BYTES >> 20;
            return Err(Invalid(format!("larger than the limit of {limit} MiB")));
        }
        let mut stored = vec![0; self.stored_bytes as usize];
        let read = file.read_exact_at(&mut stored, self.offset);
        read.map_err(|error| Invalid(error.to_string()))?;
        if self.checksum != 0 && self.checksum != checksum(&stored) {
            return Err(Invalid("bad checksum".into()));
        }
        Ok(stored)
    }

    pub fn read(&self, file: &File) -> Result<Vec<u8>, Invalid> {
        thread_local!(static INFLATER: RefCell<Decompress> = RefCell::new(Decompress::new(true)));
        let stored = self.read_stored(file)?;
        match self.storage {
            STORED => Ok(stored),
            COMPRESSED => INFLATER.with_borrow_mut(|inflater| {
                let mut payload = Vec::with_capacity(self.bytes as usize);
                inflater.reset(true);
                match inflater.decompress_vec(&stored, &mut payload, FlushDecompress::Finish) {
                    Ok(Status::StreamEnd) => Ok(payload),
                    _ => Err(Invalid("damaged compressed data".into())),
                }
            }),
            other => Err(Invalid(format!("unknown storage method {other}"))),
        }
    }

    /// Equal for entries that are stored alike.
    pub fn fingerprint(&self, file: &File) -> Result<u64, Invalid> {
        match self.checksum {
            0 => Ok(Id::of_bytes(&self.read_stored(file)?).0),
            checksum => Ok(u64::from(checksum) << 32 | u64::from(self.stored_bytes)),
        }
    }

    /// The whole entry, for another archive.
    pub fn copy(&self, file: &File, key: Key) -> Result<Vec<u8>, Invalid> {
        let stored = self.read_stored(file)?;
        Ok(frame(key, &stored, self.storage, self.bytes))
    }
}

fn frame(key: Key, stored: &[u8], storage: u32, bytes: u32) -> Vec<u8> {
    let mut entry = format!("{:0TAG_DIGITS$x}{}", key.tag.0, key.id).into_bytes();
    for number in [stored.len() as u32, storage, checksum(stored), bytes] {
        entry.extend(number.to_le_bytes());
    }
    entry.extend(stored);
    entry
}

/// A whole entry that holds `payload`.
pub(super) fn pack(key: Key, payload: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(2));
    encoder.write_all(payload)?;
    Ok(frame(
        key,
        &encoder.finish()?,
        COMPRESSED,
        payload.len() as u32,
    ))
}
