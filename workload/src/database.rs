//! A project's `compile_commands.json`, which says how each of its sources is compiled.

use std::path::{Component, Path, PathBuf};

use kernmark_core::{Error, Result};
use kernmark_host::read_within;
use serde::Deserialize;

const MAX_DATABASE_BYTES: u64 = 1 << 30;
const MAX_FLAG_FILE_BYTES: u64 = 16 << 20;

/// The flags that are taken, each with the name that it is given on under, and whether its value is
/// a path. A longer name comes before one that it begins with.
const TAKEN: [(&str, &str, bool); 10] = [
    ("-I", "-I", true),
    ("--include-path", "-I", true),
    ("-iquote", "-I", true),
    ("-idirafter", "-I", true),
    ("-isystem", "-isystem", true),
    ("-include", "-include", true),
    ("-D", "-D", false),
    ("-U", "-U", false),
    ("-std", "-std=", false),
    ("--std", "-std=", false),
];

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    #[serde(default)]
    arguments: Vec<String>,
    #[serde(default)]
    command: String,
}

/// A compilation database, as CMake, Meson and Bear write it.
pub struct Database {
    /// Each with an absolute `file` and `directory`.
    entries: Vec<Entry>,
}

impl Database {
    /// Reads one.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = read_within(path, MAX_DATABASE_BYTES)?;
        let mut entries: Vec<Entry> = serde_json::from_slice(&bytes).map_err(|error| {
            Error::invalid(format!("{} is no compilation database: {error}", path.display()))
        })?;
        for entry in &mut entries {
            entry.directory = path.with_file_name("").join(&entry.directory);
            entry.file = resolved(&entry.directory.join(&entry.file));
        }
        Ok(Self { entries })
    }

    /// Whether it has a command for this source.
    pub fn has(&self, source: &Path) -> bool {
        let source = resolved(source);
        self.entries.iter().any(|entry| entry.file == source)
    }

    /// The include paths, macros and standard of a source. One that it lacks, such as a header, gets
    /// those of its namesake, or else of the nearest source. `moved` may change each path.
    pub fn flags(&self, source: &Path, moved: impl Fn(PathBuf) -> PathBuf) -> Result<Vec<String>> {
        let source = resolved(source);
        let likeness = |entry: &&Entry| {
            let folders = entry.file.iter().zip(&source).take_while(|(own, other)| own == other);
            (entry.file == source, entry.file.file_stem() == source.file_stem(), folders.count())
        };
        // Of equals, the first.
        let Some(entry) = self.entries.iter().rev().max_by_key(likeness) else {
            return Ok(Vec::new());
        };
        let (mut words, mut flags) = (entry.words()?.into_iter().skip(1), Vec::new());
        while let Some(word) = words.next() {
            if word.starts_with("-X") && !word.contains('=') {
                words.next();
                continue;
            }
            let taken = TAKEN.iter().find(|(name, ..)| word.starts_with(name));
            let Some(&(name, given_as, is_path)) = taken else { continue };
            let value = match &word[name.len()..] {
                "" => words.next().unwrap_or_default(),
                // Another flag, such as -stdlib or -include-pch.
                rest if rest.starts_with('-')
                    || name.ends_with("std") && !rest.starts_with('=') =>
                {
                    continue;
                }
                rest => rest.trim_start_matches('=').into(),
            };
            let value = match is_path {
                true => moved(resolved(&entry.directory.join(value))).to_string_lossy().into(),
                false => value,
            };
            match given_as {
                "-isystem" | "-include" => flags.extend([given_as.into(), value]),
                _ => flags.push(format!("{given_as}{value}")),
            }
        }
        Ok(flags)
    }
}

impl Entry {
    /// With the contents of each file of flags in its place.
    fn words(&self) -> Result<Vec<String>> {
        let split = |text: &str| {
            shlex::split(text).ok_or_else(|| {
                Error::invalid(format!("the command for {} has an open quote", self.file.display()))
            })
        };
        let own =
            if self.arguments.is_empty() { split(&self.command)? } else { self.arguments.clone() };
        let (mut own, mut all) = (own.into_iter(), Vec::new());
        while let Some(word) = own.next() {
            let file = match &*word {
                "--options-file" | "-optf" => own.next(),
                _ => word.strip_prefix('@').map(String::from),
            };
            // One that the build has yet to write, such as a map of modules, holds no such flag.
            match file.map(|file| read_within(&self.directory.join(file), MAX_FLAG_FILE_BYTES)) {
                Some(bytes) => {
                    all.extend(split(&String::from_utf8_lossy(&bytes.unwrap_or_default()))?)
                }
                None => all.push(word),
            }
        }
        Ok(all)
    }
}

/// Without links and dots, as far as it exists.
pub fn resolved(path: &Path) -> PathBuf {
    let mut whole = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(whole.pop()),
            _ => whole.push(part),
        }
        if whole.is_symlink() {
            whole = whole.canonicalize().unwrap_or(whole);
        }
    }
    whole
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paths_macros_and_the_standard_are_taken_however_they_are_spelled() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        std::fs::write(root.join("more.rsp"), "-I\"a b\"").unwrap();
        let entries = serde_json::json!([
            { "directory": root, "file": "src/a.cpp",
              "command": "c++ -O0 -I ../up -DS=\"\\\"x y\\\"\" -stdlib=libc++ -std=gnu++20 -Xclang -include -Xclang p -c src/a.cpp" },
            { "directory": ".", "file": "lib/b.cu",
              "arguments": ["nvcc", "--options-file", "more.rsp", "-isystem=/sys", "-U", "OLD", "@absent"] },
        ]);
        std::fs::write(root.join("db.json"), entries.to_string()).unwrap();
        let database = Database::read(&root.join("db.json")).unwrap();
        let flags = |name: &str| database.flags(&root.join(name), |path| path).unwrap();
        let up =
            format!("-I{}/up", root.parent().unwrap().display().to_string().trim_end_matches('/'));
        assert_eq!(flags("src/../src/a.cpp"), [&up, "-DS=\"x y\"", "-std=gnu++20"]);
        assert_eq!(
            flags("lib/b.cu"),
            [&format!("-I{}/a b", root.display()), "-isystem", "/sys", "-UOLD"]
        );
        assert_eq!(
            [flags("include/b.h"), flags("src/other.h")],
            [flags("lib/b.cu"), flags("src/a.cpp")]
        );
        assert!(database.has(&root.join("lib/b.cu")) && !database.has(&root.join("include/b.h")));
    }
}
