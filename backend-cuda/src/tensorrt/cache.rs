//! The shims and engines that are kept between runs.
//!
//! A file's name ends with a digest of its contents, so a damaged one counts as none. Trying it would not
//! do: the loader crashes on a library that is cut short.

use std::io::Write;
use std::path::PathBuf;

use kernmark_core::Result;
use kernmark_host::{cache_folder, entries};
use xxhash_rust::xxh3::xxh3_64;

/// The place of one file in the cache.
pub struct Entry {
    pub folder: PathBuf,
    key: String,
    extension: &'static str,
}

impl Entry {
    /// `key` is a digest of all that the file is made from.
    pub fn new(key: u128, extension: &'static str) -> Result<Self> {
        Ok(Self { folder: cache_folder("tensorrt")?, key: format!("{key:032x}"), extension })
    }

    /// Where these contents are kept.
    pub fn path(&self, contents: &[u8]) -> PathBuf {
        self.folder.join(format!("{}-{:016x}.{}", self.key, xxh3_64(contents), self.extension))
    }

    /// The file and its contents, if it is there and whole. A damaged one is removed.
    pub fn find(&self) -> Option<(PathBuf, Vec<u8>)> {
        for path in entries(&self.folder, &self.key) {
            let Ok(contents) = std::fs::read(&path) else { continue };
            if path == self.path(&contents) {
                return Some((path, contents));
            }
            // One that cannot be removed is only passed over again.
            let _ = std::fs::remove_file(path);
        }
        None
    }

    pub fn keep(&self, contents: &[u8]) -> std::io::Result<PathBuf> {
        std::fs::create_dir_all(&self.folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        draft.write_all(contents)?;
        let path = self.path(contents);
        draft.persist(&path)?;
        Ok(path)
    }
}
