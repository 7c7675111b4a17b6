//! Runs a manifest's `build`, and sees that a commit's tree has libraries of its own.

use std::path::Path;
use std::process::{Command, Stdio};

use kernmark_core::{Error, Result};

use super::schema::Manifest;
use super::{Document, Located};

/// Of a build's output, so many of the last lines are shown.
const MOST_LINES: usize = 60;

pub fn run(document: &Document, manifest: &Manifest) -> Result<()> {
    let steps = || manifest.variants.values().flat_map(|steps| &steps.value);
    if let Some(command) = &manifest.build {
        let folders = steps().flat_map(|step| values_of("-L", &step.flags));
        run_command(document, command, &Vec::from_iter(folders))?;
    }
    steps().try_for_each(|step| require_libraries(document, &step.flags))
}

/// What follows each such flag, in its own word or in the next.
fn values_of<'a>(name: &str, flags: &'a [String]) -> Vec<&'a str> {
    let value = |(index, flag): (usize, &'a String)| match flag.strip_prefix(name)? {
        "" => flags.get(index + 1).map(String::as_str),
        own => Some(own),
    };
    flags.iter().enumerate().filter_map(value).collect()
}

/// Where a commit's tree lacks a library that the work tree has, the linker would take the system's.
fn require_libraries(document: &Document, flags: &[String]) -> Result<()> {
    let Some([work_tree, tree]) = &document.trees else { return Ok(()) };
    let Ok(within) = document.folder.strip_prefix(tree) else { return Ok(()) };
    let has = |root: &Path, name: &str| {
        let is_in = |folder: &&str| {
            ["so", "a"]
                .iter()
                .any(|end| root.join(folder).join(format!("lib{name}.{end}")).exists())
        };
        values_of("-L", flags).iter().any(is_in)
    };
    let is_lacking =
        |name: &&str| has(&work_tree.join(within), name) && !has(&document.folder, name);
    match values_of("-l", flags).into_iter().find(is_lacking) {
        Some(name) => Err(Error::invalid(format!(
            "{}: the commit's tree has no lib{name}, since git does not track it; give the manifest a `build` that makes it",
            document.name
        ))),
        None => Ok(()),
    }
}

/// `folders` are those that libraries are linked from.
fn run_command(document: &Document, command: &Located<String>, folders: &[&str]) -> Result<()> {
    let refuse = |message: String| document.error(command.location.clone(), message);
    if let Some([work_tree, _]) = &document.trees
        && command.value.contains(&format!("{}/", work_tree.display()))
    {
        return Err(refuse(
            "`build` names the work tree, and not the commit's; use relative paths".into(),
        ));
    }
    // A folder that the command only links from is not one that it writes to.
    let is_built = |folder: &&&str| {
        let is_cmakes =
            |above: &Path| command.value.contains(&format!("--build {}", above.display()));
        let is_named = command.value.replace(&format!("-L{folder}"), "").contains(**folder);
        folder.starts_with('/')
            && (is_named
                || Path::new(folder)
                    .ancestors()
                    .filter(|own| own.iter().count() > 2)
                    .any(is_cmakes))
    };
    if let Some(folder) = folders.iter().find(is_built).filter(|_| document.trees.is_some()) {
        return Err(refuse(format!(
            "`build` names {folder}, so all commits would share one library there; use a relative folder"
        )));
    }
    let mut shell = Command::new("sh");
    // In one stream, each error stays beside the step that it came from.
    shell.arg("-c").arg(format!("exec 2>&1\n{}", command.value));
    shell.current_dir(&document.folder).stdin(Stdio::null());
    if document.trees.is_some() {
        // In a hook these would lead the build's own git to the user's index.
        shell.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE").env_remove("GIT_WORK_TREE");
    }
    let done = shell.output().map_err(|error| refuse(format!("cannot start `build`: {error}")))?;
    if done.status.success() {
        return Ok(());
    }

    let said = String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).into_owned();
    let lines: Vec<_> = said.lines().collect();
    // A parallel build may go on for long after its first error.
    let last_part = lines.len().saturating_sub(MOST_LINES);
    let first_error = lines.iter().position(|line| line.to_lowercase().contains("error:"));
    let start = first_error.map_or(last_part, |line| line.saturating_sub(5).min(last_part));
    let shown: String =
        lines[start..].iter().take(MOST_LINES).map(|line| format!("\n{line}")).collect();
    let hint = match document.trees {
        Some(_) => "\nthat was in a commit's tree, which has only the files that git tracks",
        None => "",
    };
    let status = done.status.to_string().replace(": ", " ");
    Err(refuse(format!("`build` ended with {status}")).and(shown).and(hint))
}
