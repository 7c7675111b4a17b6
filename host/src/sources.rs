//! The files that a build reads.
//!
//! All of a run's workers add to one list in its scratch folder. So a file that is saved during the run is
//! noticed, and a later run can tell whether it may go on from this one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use kernmark_core::{Error, Result, Step};

const LIST: &str = "sources";

/// A larger file, such as a vendor's library, goes by its size and its time of modification,
/// which are the same on each node of a cluster.
const MOST_BYTES_TO_READ: u64 = 4 << 20;

/// The variables that choose a compiler, or change what it reads or makes.
pub const VARIABLES: [&str; 16] = [
    "CC",
    "CXX",
    "NVCC",
    "HIPCC",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
    "HIPCC_COMPILE_FLAGS_APPEND",
    "HIPCC_LINK_FLAGS_APPEND",
    "HIP_PLATFORM",
];

/// A word that changes whenever the file does.
pub fn digest(path: &Path) -> String {
    match path.metadata() {
        Ok(file) if file.len() > MOST_BYTES_TO_READ => {
            format!("{}@{}.{}", file.len(), file.mtime(), file.mtime_nsec())
        }
        _ => match std::fs::read(path) {
            Ok(bytes) => format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&bytes)),
            Err(_) => "absent".into(),
        },
    }
}

/// The part of a digest that a copy of the file has too: all but a large file's time of modification.
pub fn same_in_copies(digest: &str) -> &str {
    digest.split_once('@').map_or(digest, |(size, _)| size)
}

/// Adds files to the list. It fails if one was there already, and has changed since.
pub fn note(scratch: &Path, files: &[PathBuf]) -> Result<()> {
    let refused = |error: io::Error| {
        Error::unavailable(format!("cannot write in {}: {error}; set TMPDIR", scratch.display()))
    };
    let list = File::options().create(true).append(true).open(scratch.join(LIST));
    let mut list = list.and_then(|list| list.lock().map(|()| list)).map_err(refused)?;
    let (known, mut added) = (noted(scratch), String::new());
    for file in files {
        let (name, now) = (file.to_string_lossy(), digest(file));
        match known.get(&*name) {
            None => added += &format!("{now} {name}\0"),
            Some(before) if *before == now => {}
            Some(_) => {
                return Err(Error::invalid(format!(
                    "{name} was changed during the run, and one result must not mix two versions; run it again"
                )));
            }
        }
    }
    list.write_all(added.as_bytes()).map_err(refused)
}

/// Each file of the list, with its digest.
pub fn noted(scratch: &Path) -> BTreeMap<String, String> {
    let text = std::fs::read_to_string(scratch.join(LIST)).unwrap_or_default();
    let entries = text.split('\0').filter_map(|entry| entry.split_once(' '));
    entries.map(|(digest, name)| (name.into(), digest.into())).collect()
}

/// The headers that some code asks about with `__has_include`. No compiler lists those that are absent.
pub fn asked_for(code: &[u8]) -> Vec<String> {
    let name = |rest: &str| {
        let parts = rest.split(')').next()?.split(['"', '<', '>', '\\']);
        parts.filter(|part| !part.is_empty()).nth(1).map(String::from)
    };
    String::from_utf8_lossy(code).split("__has_include").skip(1).filter_map(name).collect()
}

/// The files that a source includes from beside it, or from the step's `-I` folders.
///
/// A plan is described before anything is compiled, and must be the same in every shard. So this reads
/// the text, and counts an `#include` even where a condition leaves it out. The list has what a
/// compiler really read.
pub fn included(step: &Step, file: &Path, text: &str) -> Vec<PathBuf> {
    let flags = step.flags.iter().chain(step.sources().flat_map(|source| &source.flags));
    let folders = flags.map(|flag| step.folder.join(flag.trim_start_matches("-I")));
    let folders: Vec<_> = std::iter::once(file.with_file_name("")).chain(folders).collect();
    let named = |line: &str| {
        let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
        let name = rest.split(['"', '<', '>']).nth(1)?;
        folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file())
    };
    text.lines().filter_map(named).collect()
}

/// A step's sources with all that they include, by their text.
pub fn with_includes(step: &Step) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    let mut left: Vec<_> = step.sources().map(|source| source.path.clone()).collect();
    while let Some(path) = left.pop() {
        let path = path.canonicalize().unwrap_or(path);
        if found.insert(path.clone()) {
            let bytes = std::fs::read(&path).unwrap_or_default();
            left.extend(included(step, &path, &String::from_utf8_lossy(&bytes)));
        }
    }
    found
}

/// Whether a file is a header, by its name.
pub fn is_header(path: &Path) -> bool {
    let endings = ["h", "hh", "hpp", "hxx", "cuh", "inl"];
    path.extension().is_some_and(|own| endings.iter().any(|ending| own == *ending))
}
