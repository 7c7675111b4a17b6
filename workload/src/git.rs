//! Asks git about the user's repository.

use std::path::Path;
use std::process::{Command, Stdio};

use kernmark_core::{Error, Result};

/// What a git command prints, without its last line break. It takes no lock in the repository.
pub fn git(folder: &Path, args: &[&str], index: Option<&Path>) -> Result<String> {
    let mut command = Command::new("git");
    command.arg("--no-optional-locks").args(args).current_dir(folder).stdin(Stdio::null());
    // A hook is given GIT_DIR alone, with which git would take this folder for the top of the work tree.
    if std::env::var_os("GIT_WORK_TREE").is_none() {
        command.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE");
    }
    command.envs(index.map(|index| ("GIT_INDEX_FILE", index)));
    let done =
        command.output().map_err(|error| Error::invalid(format!("cannot start git: {error}")))?;
    if !done.status.success() {
        let said = String::from_utf8_lossy(&done.stderr);
        return Err(Error::invalid(format!("git {} says: {}", args[0], said.trim())));
    }
    Ok(String::from_utf8_lossy(&done.stdout).trim_end_matches('\n').into())
}
