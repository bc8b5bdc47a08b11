//! Immutable, checksummed files that any number of jobs may fill at once, with no locks.
//!
//! An entry is `<kind>/<SHA-256 of its key>`. It holds its contents and then their checksum, which
//! covers the key too. It is written under a temporary name and renamed into place.

use crate::shutdown::Temporary;
use crate::{Error, Result, environment};
use serde::Serialize;
use sha2::{Digest, Sha256};
use std::hash::Hasher;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::SystemTime;
use std::{env, fs};

const CHECKSUM_BYTES: usize = size_of::<u64>();
const DEFAULT_CAPACITY: u64 = 8_000_000_000;

/// One file of the cache.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Entry {
    pub kind: String,
    pub name: String,
    pub bytes: u64,
}

/// `$XDG_CACHE_HOME/volx`, or `~/.cache/volx`.
pub fn folder() -> Option<PathBuf> {
    let named = env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    Some(named.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("volx"))
}

/// The bytes past which the entries that have lain unused the longest are dropped.
pub fn capacity() -> Result<u64> {
    Ok(environment::bytes("VOLX_MAX_CACHE_BYTES")?.unwrap_or(DEFAULT_CAPACITY))
}

/// The contents stored under a key. A damaged entry counts as absent.
pub fn load(kind: &str, key: &str) -> Option<Vec<u8>> {
    read(&folder()?.join(kind), key)
}

/// Whether a key has an entry, sound or not.
pub fn has(kind: &str, key: &str) -> bool {
    folder().is_some_and(|folder| folder.join(kind).join(file_name(key)).exists())
}

/// Stores contents under a key, and keeps to the capacity.
pub fn store(kind: &str, key: &str, contents: &[u8]) {
    add(kind, key, contents);
    keep_to_capacity();
}

/// Stores one of several entries, which [`keep_to_capacity`] must follow. A cache that cannot be written costs
/// only time, so that is a warning, given once.
pub fn add(kind: &str, key: &str, contents: &[u8]) {
    static WARNING: Once = Once::new();
    let Some(folder) = folder() else { return };
    if let Err(error) = write(&folder.join(kind), key, contents) {
        WARNING.call_once(|| {
            log::warn!(
                "cannot write the cache in {}: {error}; the next run will be as slow to start, \
                 unless XDG_CACHE_HOME names a writable folder",
                folder.display()
            );
        });
    }
}

/// It looks at every entry, and a cache may have thousands.
pub fn keep_to_capacity() {
    if let Some(folder) = folder() {
        prune(&folder, capacity().unwrap_or(DEFAULT_CAPACITY));
    }
}

/// Every file of the cache, by kind and name.
pub fn entries() -> Result<Vec<Entry>> {
    let Some(folder) = folder().filter(|folder| folder.exists()) else { return Ok(Vec::new()) };
    list(&folder).map_err(|error| failure("read", &folder, &error))
}

/// Removes every entry, and returns what there was. Running jobs come to no harm.
pub fn clear() -> Result<Vec<Entry>> {
    let entries = entries()?;
    let Some(folder) = folder() else { return Ok(entries) };
    for entry in &entries {
        match fs::remove_file(folder.join(&entry.kind).join(&entry.name)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(failure("clear", &folder, &error));
            }
            _ => {}
        }
    }
    Ok(entries)
}

fn failure(verb: &str, folder: &Path, error: &io::Error) -> Error {
    Error::Failed(format!("cannot {verb} the cache in {}: {error}", folder.display()))
}

fn file_name(key: &str) -> String {
    hex::encode(Sha256::digest(key))
}

/// XXH3 keeps up with the disk, which SHA-256 does not on processors without its instructions.
fn checksum(key: &str, contents: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let mut hasher = twox_hash::XxHash3_64::new();
    hasher.write(key.as_bytes());
    hasher.write(contents);
    hasher.finish().to_le_bytes()
}

/// Entries hold code, and a node's cache may lie in /tmp, where anyone could have put them.
fn is_trusted(owner: u32) -> bool {
    owner == 0 || fs::metadata("/proc/self").map_or(true, |process| process.uid() == owner)
}

/// Fills `contents` from an entry of just that length, if there is a sound one.
pub fn load_into(kind: &str, key: &str, contents: &mut [u8]) -> Option<()> {
    let (mut file, mut stored) = (open(&folder()?.join(kind), key)?, Vec::new());
    file.read_exact(contents).ok()?;
    file.read_to_end(&mut stored).ok()?;
    (stored == checksum(key, contents)).then_some(())
}

/// Opens a trusted entry and marks it as used, which few mounts do by themselves.
fn open(folder: &Path, key: &str) -> Option<fs::File> {
    let file = fs::File::open(folder.join(file_name(key))).ok()?;
    let _ = file.set_times(fs::FileTimes::new().set_accessed(SystemTime::now()));
    is_trusted(file.metadata().ok()?.uid()).then_some(file)
}

fn read(folder: &Path, key: &str) -> Option<Vec<u8>> {
    let mut contents = Vec::new();
    open(folder, key)?.read_to_end(&mut contents).ok()?;
    let stored = contents.split_off(contents.len().checked_sub(CHECKSUM_BYTES)?);
    (stored == checksum(key, &contents)).then_some(contents)
}

fn write(folder: &Path, key: &str, contents: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    // Readable as far as the umask allows, so that an administrator can fill a cache for all.
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    let _registered = Temporary::register(file.path());
    file.as_file_mut().write_all(contents)?;
    file.as_file_mut().write_all(&checksum(key, contents))?;
    file.persist(folder.join(file_name(key)))?;
    Ok(())
}

/// Removes the least recently used entries until the rest fit. Files that are being written, or that
/// are not ours, have other names and stay.
fn prune(folder: &Path, capacity: u64) {
    let is_entry = |entry: &Entry| hex::decode(&entry.name).is_ok_and(|hash| hash.len() == Sha256::output_size());
    let entries: Vec<Entry> = list(folder).unwrap_or_default().into_iter().filter(is_entry).collect();
    let mut total: u64 = entries.iter().map(|entry| entry.bytes).sum();
    if total <= capacity {
        return;
    }
    let mut files: Vec<_> =
        entries.iter().map(|entry| (folder.join(&entry.kind).join(&entry.name), entry.bytes)).collect();
    files.sort_by_cached_key(|(path, _)| fs::metadata(path).and_then(|file| file.accessed()).ok());
    for (path, bytes) in files {
        // Another job may have removed it first.
        if total > capacity && (fs::remove_file(&path).is_ok() || !path.exists()) {
            total -= bytes;
        }
    }
}

fn list(folder: &Path) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for kind in fs::read_dir(folder)? {
        let kind = kind?;
        if !kind.file_type()?.is_dir() {
            continue;
        }
        for file in fs::read_dir(kind.path())? {
            let file = file?;
            // A running job may have renamed its temporary file since.
            if let Some(metadata) = file.metadata().ok().filter(fs::Metadata::is_file) {
                entries.push(Entry {
                    kind: kind.file_name().to_string_lossy().into_owned(),
                    name: file.file_name().to_string_lossy().into_owned(),
                    bytes: metadata.len(),
                });
            }
        }
    }
    entries.sort();
    Ok(entries)
}

#[cfg(test)]
mod tests;
