//! Writes a commit's files into a folder of their own.

use std::path::{Path, PathBuf};

use kernmark_core::{Error, Result};

use crate::git;

/// The user's work tree, and a commit's tree.
pub type Trees = [PathBuf; 2];

/// The top of the work tree that a file is in, and the file's path from there.
pub fn place_of(file: &Path) -> Result<(PathBuf, PathBuf)> {
    let folder = file.with_file_name(".");
    let top = PathBuf::from(git(&folder, &["rev-parse", "--show-toplevel"], None)?);
    let prefix = PathBuf::from(git(&folder, &["rev-parse", "--show-prefix"], None)?);
    Ok((top.canonicalize().unwrap_or(top), prefix.join(file.file_name().unwrap_or_default())))
}

/// The whole hash of the commit that a revision names.
pub fn commit_of(folder: &Path, revision: &str) -> Result<String> {
    let revision = format!("{revision}^{{commit}}");
    git(folder, &["rev-parse", "--verify", "--end-of-options", &revision], None)
}

/// What to add to a message about a commit that is not there, if the clone may only lack it.
pub fn hint_if_shallow(folder: &Path) -> &'static str {
    match git(folder, &["rev-parse", "--is-shallow-repository"], None).as_deref() {
        Ok("true") => {
            "; this clone is shallow, so run `git fetch --unshallow`, or check out with `fetch-depth: 0`"
        }
        _ => "",
    }
}

/// The folder above it is its own too, since a build may write to `../build`.
pub fn folder_of(commit: &str, scratch: &Path) -> PathBuf {
    scratch.canonicalize().unwrap_or_else(|_| scratch.into()).join(format!("tree-{commit}/tree"))
}

/// Writes the whole tree under `scratch`, unless it is there, since sources may include from anywhere in it.
pub fn write_out(top: &Path, commit: &str, scratch: &Path) -> Result<Trees> {
    let tree = folder_of(commit, scratch);
    if !tree.exists() {
        write_into(top, commit, &tree, &tree.with_file_name(""))?;
    }
    Ok([top.into(), tree])
}

/// An index of its own leaves the user's index, work tree and list of work trees alone.
fn write_into(repository: &Path, commit: &str, tree: &Path, scratch: &Path) -> Result<()> {
    std::fs::create_dir_all(tree).map_err(|error| {
        Error::unavailable(format!("cannot make {}: {error}; set TMPDIR", tree.display()))
    })?;
    let index = scratch.join(format!("index-{commit}"));
    git(repository, &["read-tree", "--no-sparse-checkout", commit], Some(&index))?;
    let prefix = format!("--prefix={}/", tree.display());
    git(repository, &["checkout-index", "--all", &prefix], Some(&index))?;
    if !tree.join(".gitmodules").exists() {
        return Ok(());
    }
    for entry in git(repository, &["ls-files", "--stage", "-z"], Some(&index))?.split('\0') {
        let submodule = entry.strip_prefix("160000 ").and_then(|rest| rest.split_once(" 0\t"));
        let Some((commit, path)) = submodule else { continue };
        // One that is not checked out, or lacks that commit, stays empty.
        let own = repository.join(path);
        if own.join(".git").exists() && commit_of(&own, commit).is_ok() {
            write_into(&own, commit, &tree.join(path), scratch)?;
        }
    }
    Ok(())
}
