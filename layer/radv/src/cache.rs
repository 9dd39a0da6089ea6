//! Finished blobs on disk, since pipelines made from binaries bypass the driver's caches.
//!
//! An entry is one file, which a rename publishes and a checksum guards, so any number of
//! processes may share the cache or be killed. Each of 256 folders is held to its share of the
//! size limit by dropping the entries that were used longest ago.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Changes with the format of an entry.
const MAGIC: &[u8; 8] = b"raddle\0\x01";
const FOLDERS: u64 = 256;
/// How stale an entry's time may be before a hit refreshes it.
const USE_RESOLUTION: Duration = Duration::from_secs(24 * 60 * 60);

pub struct DiskCache {
    root: PathBuf,
    folder_limit: u64,
    /// Tells this build of raddle from others, whose entries it must not use.
    pub(crate) build: [i64; 3],
}

impl DiskCache {
    pub const DEFAULT_LIMIT: u64 = 1 << 30;

    pub fn new(root: PathBuf, limit: u64, build: [i64; 3]) -> Self {
        let folder_limit = limit / FOLDERS;
        Self {
            root,
            folder_limit,
            build,
        }
    }

    /// A damaged entry is a miss.
    pub fn get(&self, key: u128) -> Option<Vec<Vec<u8>>> {
        let mut file = File::open(self.path(key)).ok()?;
        let metadata = file.metadata().ok()?;
        let mut entry = vec![0; metadata.len().min(self.folder_limit) as usize];
        file.read_exact(&mut entry).ok()?;
        let age = metadata.modified().ok()?.elapsed();
        if age.is_ok_and(|age| age > USE_RESOLUTION) {
            // A read-only cache still serves hits.
            let _ = file.set_modified(SystemTime::now());
        }
        decode(key, &entry)
    }

    pub fn put(&self, key: u128, blobs: &[&[u8]]) -> io::Result<()> {
        let (path, entry) = (self.path(key), encode(key, blobs));
        let Some(room) = self.folder_limit.checked_sub(entry.len() as u64) else {
            return Ok(());
        };
        let folder = path.parent().unwrap_or(&self.root);
        fs::create_dir_all(folder)?;
        shrink(folder, room)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&entry)?;
        file.persist(&path)?;
        Ok(())
    }

    fn path(&self, key: u128) -> PathBuf {
        let folder = key as u64 % FOLDERS;
        self.root.join(format!("{folder:02x}/{key:032x}"))
    }
}

/// Removes the oldest files, those that killed writers left among them, until the rest fit.
fn shrink(folder: &Path, limit: u64) -> io::Result<()> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        // Another process may be removing it.
        if let Ok(metadata) = entry.metadata() {
            files.push((metadata.modified()?, metadata.len(), entry));
        }
    }
    files.sort_by_key(|file| std::cmp::Reverse(file.0));
    let mut total = 0;
    for (_, size, entry) in files {
        total += size;
        if total > limit {
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}

fn checksum(key: u128, body: &[u8]) -> [u8; 8] {
    xxh3_64_with_seed(body, (key >> 64) as u64 ^ key as u64).to_le_bytes()
}

fn encode(key: u128, blobs: &[&[u8]]) -> Vec<u8> {
    let mut body = Vec::new();
    for blob in blobs {
        body.extend((blob.len() as u32).to_le_bytes());
        body.extend(*blob);
    }
    [MAGIC.as_slice(), &checksum(key, &body), &body].concat()
}

fn decode(key: u128, entry: &[u8]) -> Option<Vec<Vec<u8>>> {
    let (stored, mut body) = entry.strip_prefix(MAGIC)?.split_first_chunk()?;
    if *stored != checksum(key, body) {
        return None;
    }
    let mut blobs = Vec::new();
    while let Some((length, rest)) = body.split_first_chunk() {
        let (blob, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        blobs.push(blob.to_vec());
        body = rest;
    }
    Some(blobs)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cache(folder_limit: u64) -> (tempfile::TempDir, DiskCache) {
        let root = tempfile::tempdir().unwrap();
        let cache = DiskCache::new(root.path().join("new"), folder_limit * FOLDERS, [0; 3]);
        (root, cache)
    }

    #[test]
    fn any_damage_is_a_miss() {
        let (_root, cache) = cache(1000);
        cache.put(7, &[b"vertex", b"fragment"]).unwrap();
        assert_eq!(cache.get(7).unwrap(), [&b"vertex"[..], b"fragment"]);
        let entry = fs::read(cache.path(7)).unwrap();
        for at in 0..entry.len() {
            fs::write(cache.path(7), &entry[..at]).unwrap();
            assert_eq!(cache.get(7), None, "cut at {at}");
            let mut flipped = entry.clone();
            flipped[at] ^= 1;
            fs::write(cache.path(7), flipped).unwrap();
            assert_eq!(cache.get(7), None, "flipped at {at}");
        }
        fs::write(cache.path(7 + 256), entry).unwrap();
        assert_eq!(cache.get(7 + 256), None, "under another key");
    }

    #[test]
    fn a_full_folder_drops_what_was_used_longest_ago() {
        let (_root, cache) = cache(1000);
        let key = |number: u32| u128::from(number) * 256;
        for number in 0..3 {
            cache.put(key(number), &[&[0; 300]]).unwrap();
            let time = SystemTime::now() - USE_RESOLUTION * (10 - number);
            let file = File::open(cache.path(key(number))).unwrap();
            file.set_modified(time).unwrap();
        }
        assert!(cache.get(key(0)).is_some());
        cache.put(key(3), &[&[0; 300]]).unwrap();
        cache.put(key(4), &[&[0; 2000]]).unwrap();
        let kept = [0, 1, 2, 3, 4].map(|number| cache.get(key(number)).is_some());
        assert_eq!(kept, [true, false, true, true, false]);
    }

    #[test]
    fn concurrent_writers_never_expose_a_partial_entry() {
        let (_root, cache) = cache(1 << 20);
        let blob = vec![5; 50_000];
        cache.put(1, &[&blob]).unwrap();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for _ in 0..50 {
                        cache.put(1, &[&blob]).unwrap();
                        assert_eq!(cache.get(1).unwrap()[0], blob);
                    }
                });
            }
        });
    }
}
