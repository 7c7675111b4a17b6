//! The one store behind every cache.
//!
//! An entry is a plain file, so that a library can be loaded from it and an engine named to the user.
//! Its checksum is in a second file beside it. A damaged entry counts as absent. Trying it would not
//! do: the loader crashes on a library that is cut short.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use kernmark_core::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_128;

use crate::files::{entries, folder_in};

/// The folder for one kind of thing that outlasts a run. It may not exist yet.
pub fn cache_folder(kind: &str) -> Result<PathBuf> {
    let root = folder_in("KERNMARK_CACHE").or_else(|| Some(dirs::cache_dir()?.join("kernmark")));
    root.map(|root| root.join(kind))
        .ok_or_else(|| Error::unavailable("there is no folder to cache in; set KERNMARK_CACHE"))
}

/// A folder of entries, which any number of processes may read and write at once.
#[derive(Clone, Debug)]
pub struct Store {
    folder: PathBuf,
    most_bytes: Option<u64>,
}

impl Store {
    /// The store for one kind of thing that outlasts a run. Beyond `most_bytes`, what was used longest
    /// ago is removed.
    pub fn in_cache(kind: &str, most_bytes: u64) -> Result<Self> {
        Ok(Self { folder: cache_folder(kind)?, most_bytes: Some(most_bytes) })
    }

    /// A store that a run's workers share. Nothing is removed from it.
    pub fn in_scratch(scratch: &Path) -> Self {
        Self { folder: scratch.into(), most_bytes: None }
    }

    /// It may not exist yet.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The place of one file. `key` is a digest of all that it is made from.
    pub fn entry(&self, key: u128, extension: &str) -> Entry {
        let path = self.folder.join(format!("{key:032x}.{extension}"));
        Entry { store: self.clone(), checksum_path: path.with_added_extension("sum"), path }
    }

    fn make_room(&self) {
        let Some(most_bytes) = self.most_bytes else { return };
        let mut all = Vec::new();
        for path in entries(&self.folder, "") {
            all.extend(path.metadata().ok().map(|own| (own.modified().ok(), own.len(), path)));
        }
        all.sort();
        let mut bytes: u64 = all.iter().map(|(_, length, _)| length).sum();
        for (_, length, path) in all {
            if bytes > most_bytes && std::fs::remove_file(path).is_ok() {
                bytes -= length;
            }
        }
    }

    /// Writes beside the file and then renames, so that a reader never sees a part.
    fn replace(&self, path: &Path, contents: &[u8]) -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        draft.write_all(contents)?;
        draft.persist(path)?;
        Ok(())
    }
}

/// The place of one file in a [`Store`].
#[derive(Debug)]
pub struct Entry {
    store: Store,
    path: PathBuf,
    checksum_path: PathBuf,
}

impl Entry {
    /// It holds the contents and nothing else. Use it only after a read or a write has succeeded.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its contents, if it is there and whole.
    pub fn read(&self) -> Option<Vec<u8>> {
        let stated = std::fs::read(&self.checksum_path).ok()?;
        let contents = std::fs::read(&self.path).ok()?;
        if stated != checksum(&contents) {
            return None;
        }
        for path in [&self.path, &self.checksum_path] {
            // An entry that cannot be marked as used is only removed sooner.
            let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        }
        Some(contents)
    }

    /// Two processes that write at once may leave the contents of one with the checksum of the other.
    /// The entry then counts as absent, and the next write mends it.
    pub fn write(&self, contents: &[u8]) -> io::Result<()> {
        // A scratch folder that is gone belongs to a run that has ended, and must not come back.
        if self.store.most_bytes.is_some() {
            std::fs::create_dir_all(&self.store.folder)?;
        }
        // Room is made first, so that even an entry that is larger than the store can be used.
        self.store.make_room();
        self.store.replace(&self.path, contents)?;
        self.store.replace(&self.checksum_path, &checksum(contents))
    }

    /// The value that [`Self::save`] wrote.
    pub fn load<T: DeserializeOwned>(&self) -> Option<T> {
        postcard::from_bytes(&self.read()?).ok()
    }

    /// Writes a value in a compact form that names no fields, so the key must change with its type.
    pub fn save(&self, value: &impl Serialize) -> io::Result<()> {
        self.write(&postcard::to_stdvec(value).map_err(io::Error::other)?)
    }
}

fn checksum(contents: &[u8]) -> [u8; 16] {
    xxh3_128(contents).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_damaged_entry_counts_as_absent_until_it_is_written_again() {
        let folder = tempfile::tempdir().unwrap();
        let entry = Store::in_scratch(folder.path()).entry(1, "so");
        assert_eq!(entry.read(), None);
        for file in [&entry.path, &entry.checksum_path] {
            entry.write(b"contents").unwrap();
            let whole = std::fs::read(file).unwrap();
            let mut flipped = whole.clone();
            flipped[3] ^= 1;
            for damaged in [&flipped[..], &whole[..4], &[], &whole.repeat(2)] {
                std::fs::write(file, damaged).unwrap();
                assert_eq!(entry.read(), None);
            }
            std::fs::remove_file(file).unwrap();
            assert_eq!(entry.read(), None);
        }
        entry.write(b"contents").unwrap();
        assert_eq!(entry.read().unwrap(), b"contents");
        assert_eq!(std::fs::read(entry.path()).unwrap(), b"contents");
    }

    #[test]
    fn what_was_used_longest_ago_makes_room() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store { folder: folder.path().join("new"), most_bytes: Some(2500) };
        let all = [0, 1, 2, 3].map(|key| store.entry(key, "bin"));
        for (seconds, entry) in (1..).zip(&all[..3]) {
            entry.write(&[0; 1000]).unwrap();
            let written = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
            for path in [&entry.path, &entry.checksum_path] {
                File::open(path).unwrap().set_modified(written).unwrap();
            }
        }
        all[0].read().unwrap();
        all[3].write(&[0; 5000]).unwrap();
        assert_eq!(all.map(|entry| entry.read().is_some()), [true, false, true, true]);
    }
}
