//! Finds the old version of a workload, in another file or another commit.

use std::path::{Path, PathBuf};

use kernmark_core::{Error, Result};

use crate::environment::git;

/// The file to read in place of a workload's own.
pub struct OldVersion {
    pub path: PathBuf,
    /// The commit, where it came from git.
    pub commit: Option<String>,
}

impl OldVersion {
    /// `against` is a file, a folder with a file of the same name, or else a revision, whose tree is
    /// written out under `scratch`.
    pub fn find(against: &str, workload: &Path, scratch: &Path) -> Result<Self> {
        let name = workload.file_name().unwrap_or_default();
        let paths = [PathBuf::from(against), Path::new(against).join(name)];
        if let Some(path) = paths.into_iter().find(|path| path.is_file()) {
            return Ok(Self { path, commit: None });
        }
        let folder = workload.with_file_name(".");
        let neither = |why: Error| {
            Error::invalid(format!(
                "--against {against} is neither a file nor a git revision: {why}"
            ))
        };
        let revision = format!("{against}^{{commit}}");
        let commit = git(&folder, &["rev-parse", "--verify", "--end-of-options", &revision], None)
            .map_err(neither)?;
        let top = PathBuf::from(git(&folder, &["rev-parse", "--show-toplevel"], None)?);
        let within = PathBuf::from(git(&folder, &["rev-parse", "--show-prefix"], None)?).join(name);

        // The whole tree, since sources may include from anywhere in it. An index of its own leaves
        // the user's index, work tree and list of work trees alone.
        let tree = scratch.join(format!("tree-{commit}"));
        if !tree.exists() {
            let index = scratch.join(format!("index-{commit}"));
            git(&top, &["read-tree", "--no-sparse-checkout", &commit], Some(&index))?;
            let prefix = format!("--prefix={}/", tree.display());
            git(&top, &["checkout-index", "--all", &prefix], Some(&index))?;
        }
        let path = tree.join(&within);
        if !path.is_file() {
            let within = within.display();
            return Err(Error::invalid(format!(
                "{against} has no {within}; name a revision that has"
            )));
        }
        Ok(Self { path, commit: Some(commit) })
    }
}
