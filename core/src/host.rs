//! Where things are on the user's machine. Internal to kernmark's own crates.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use crate::{Error, Result};

/// The folder that an environment variable names, unless it is unset or empty.
pub fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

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

/// The roots of the active Python and conda environments.
pub fn environments() -> impl Iterator<Item = PathBuf> {
    ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(folder_in)
}

/// The folders that pip installs into: the active environments', else those of `python3`.
pub fn site_packages() -> Vec<PathBuf> {
    let pythons = environments().flat_map(|root| entries(&root.join("lib"), "python3"));
    static DEFAULT: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let code =
            "import site; print(site.getusersitepackages(), *site.getsitepackages(), sep='\\n')";
        let said = Command::new("python3").args(["-I", "-c", code]).stdin(Stdio::null()).output();
        let said = said.map(|said| said.stdout).unwrap_or_default();
        String::from_utf8_lossy(&said).lines().map(PathBuf::from).collect()
    });
    match environments().next() {
        Some(_) => pythons.map(|python| python.join("site-packages")).collect(),
        None => DEFAULT.clone(),
    }
}

/// The entries of a folder whose names start so, in order of name.
pub fn entries(folder: &Path, start: &str) -> Vec<PathBuf> {
    let all = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let named = all.filter(|entry| entry.file_name().to_string_lossy().starts_with(start));
    let mut paths: Vec<_> = named.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The cores that this process may use.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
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
