//! What a run's code was built with, as its compilers told.

use std::collections::BTreeMap;
use std::path::Path;

use kernmark_core::{Error, Result, sources};

/// The system's own headers and libraries are too many to keep, and change with the compiler.
const SYSTEM_FOLDERS: [&str; 3] = ["/usr/include/", "/usr/lib", "/lib"];

/// Each file's digest by its path, and each variable's value by `$NAME`. It is empty where nothing
/// was compiled.
pub fn built_with(scratch: &Path) -> BTreeMap<String, String> {
    let mut all = sources::noted(scratch);
    if !all.is_empty() {
        all.extend(sources::VARIABLES.map(|name| (format!("${name}"), value_of(name))));
    }
    let is_passing = |path: &str| Path::new(path).starts_with(scratch);
    all.retain(|name, _| {
        !is_passing(name) && !SYSTEM_FOLDERS.iter().any(|own| name.starts_with(own))
    });
    all
}

fn value_of(variable: &str) -> String {
    std::env::var_os(variable).unwrap_or_default().to_string_lossy().into()
}

/// Fails if any of it is no longer as it was.
pub fn check(built_with: &BTreeMap<String, String>) -> Result<()> {
    let has_changed = |(name, before): &(&String, &String)| match name.strip_prefix('$') {
        Some(variable) => value_of(variable) != **before,
        None => sources::digest(Path::new(name)) != **before,
    };
    let changed: Vec<_> =
        built_with.iter().filter(has_changed).map(|(name, _)| &**name).take(10).collect();
    if changed.is_empty() {
        return Ok(());
    }
    Err(Error::invalid(format!("they differ in {}", changed.join("; "))))
}
