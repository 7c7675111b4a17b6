//! What a run's code was built with, as its compilers told.

use std::collections::BTreeMap;
use std::path::Path;

use kernmark_core::{Error, Result};
use kernmark_host::{find_program, sources};

/// The system's own headers and libraries are too many to keep, and change with the compiler.
const SYSTEM_FOLDERS: [&str; 3] = ["/usr/include/", "/usr/lib", "/lib"];

/// Comes before the name of a program that was found on `PATH`, where a later run may find another.
const ON_PATH: &str = "PATH: ";

/// Each file's digest by its path, and each variable's value by `$NAME`. It is empty where nothing
/// was compiled.
pub fn built_with(scratch: &Path) -> BTreeMap<String, String> {
    let mut all = sources::noted(scratch);
    all.extend(programs_on_path(&all));
    if !all.is_empty() {
        all.extend(sources::VARIABLES.map(|name| (format!("${name}"), value_of(name))));
    }
    let is_passing = |path: &str| Path::new(path).starts_with(scratch);
    all.retain(|name, _| {
        !is_passing(name) && !SYSTEM_FOLDERS.iter().any(|own| name.starts_with(own))
    });
    all
}

fn programs_on_path(files: &BTreeMap<String, String>) -> Vec<(String, String)> {
    let folders: Vec<_> = std::env::split_paths(&value_of("PATH")).collect();
    let program = |(path, digest): (&String, &String)| {
        let path = Path::new(path);
        let name = path.file_name()?;
        // Most files are headers, for which a search would only cost time.
        let is_in_a_folder = folders.iter().any(|folder| path.parent() == Some(folder));
        let is_found = is_in_a_folder && find_program(name).is_some_and(|found| found == path);
        is_found.then(|| (format!("{ON_PATH}{}", name.display()), digest.clone()))
    };
    files.iter().filter_map(program).collect()
}

/// What [`built_with`] would hold under a name now.
fn present(name: &str) -> String {
    if let Some(variable) = name.strip_prefix('$') {
        value_of(variable)
    } else if let Some(program) = name.strip_prefix(ON_PATH) {
        sources::digest(&find_program(program).unwrap_or_default())
    } else {
        sources::digest(Path::new(name))
    }
}

fn value_of(variable: &str) -> String {
    std::env::var_os(variable).unwrap_or_default().to_string_lossy().into()
}

/// Fails if any of it is no longer as it was.
pub fn check(built_with: &BTreeMap<String, String>) -> Result<()> {
    let has_changed = |(name, before): &(&String, &String)| present(name) != **before;
    let changed: Vec<_> =
        built_with.iter().filter(has_changed).map(|(name, _)| &**name).take(10).collect();
    if changed.is_empty() {
        return Ok(());
    }
    Err(Error::invalid(format!("they differ in {}", changed.join("; "))))
}
