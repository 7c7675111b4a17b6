//! The user's files and folders.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use kernmark_core::{Error, Result};

/// The folder that an environment variable names, unless it is unset or empty.
pub fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The entries of a folder whose names start so, in order of name.
pub fn entries(folder: &Path, start: &str) -> Vec<PathBuf> {
    let all = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let named = all.filter(|entry| entry.file_name().to_string_lossy().starts_with(start));
    let mut paths: Vec<_> = named.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// A user's file, unless it is larger than the limit.
pub fn read_within(path: &Path, limit_bytes: u64) -> Result<Vec<u8>> {
    let unreadable = |error| Error::invalid(format!("cannot read {}: {error}", path.display()));
    let file = File::open(path).map_err(unreadable)?;
    let stated_bytes = file.metadata().map_err(unreadable)?.len();
    let mut bytes = Vec::new();
    if stated_bytes <= limit_bytes {
        file.take(limit_bytes + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    }
    if stated_bytes.max(bytes.len() as u64) > limit_bytes {
        return Err(Error::invalid(format!(
            "{} is over the limit of {} MiB for such a file",
            path.display(),
            limit_bytes >> 20
        )));
    }
    Ok(bytes)
}
