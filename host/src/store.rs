//! What outlasts a run.

use std::path::{Path, PathBuf};

use kernmark_core::{Error, Result};

use crate::files::{entries, folder_in};

/// The folder for one kind of thing that outlasts a run. It may not exist yet.
pub fn cache_folder(kind: &str) -> Result<PathBuf> {
    let root = folder_in("KERNMARK_CACHE").or_else(|| Some(dirs::cache_dir()?.join("kernmark")));
    root.map(|root| root.join(kind))
        .ok_or_else(|| Error::unavailable("there is no folder to cache in; set KERNMARK_CACHE"))
}

/// Removes from a folder of the cache what was used longest ago, until it is within its size.
pub fn make_room(folder: &Path, most_bytes: u64) {
    let mut all = Vec::new();
    for path in entries(folder, "") {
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
