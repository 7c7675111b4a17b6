//! Finds the old version of a workload, in another file or another commit.

use std::path::{Path, PathBuf};

use kernmark_core::{Body, Error, Result};

use crate::{Options, Workload, tree};

/// The file to read in place of a workload's own.
pub struct OldVersion {
    path: PathBuf,
    /// The commit, where it came from git.
    pub commit: Option<String>,
    /// The user's work tree and the commit's tree, where it came from git.
    pub trees: Option<[PathBuf; 2]>,
}

impl OldVersion {
    /// `against` is a file, a folder with a file of the same name, or else a revision, whose tree is
    /// written out under `scratch`.
    pub fn find(against: &str, workload: &Path, scratch: &Path) -> Result<Self> {
        let name = workload.file_name().unwrap_or_default();
        let paths = [PathBuf::from(against), Path::new(against).join(name)];
        if let Some(path) = paths.into_iter().find(|path| path.is_file()) {
            return Ok(Self { path, commit: None, trees: None });
        }
        let folder = workload.with_file_name(".");
        let neither = |why: Error| {
            Error::invalid(format!(
                "--against {against} is neither a file nor a git revision: {why}"
            ))
        };
        let commit = tree::commit_of(&folder, against).map_err(neither)?;
        let (top, within) = tree::place_of(workload)?;
        let trees = tree::write_out(&top, &commit, scratch)?;
        let path = trees[1].join(&within);
        if !path.is_file() {
            let within = within.display();
            return Err(Error::invalid(format!(
                "{against} has no {within}; commit it first, or name a later revision"
            )));
        }
        Ok(Self { path, commit: Some(commit), trees: Some(trees) })
    }

    /// Reads it. An absolute path or a link that leads back into the work tree is refused, since
    /// the new code would be compared with itself.
    pub fn read(&self, options: &Options) -> Result<Workload> {
        let workload = Workload::read_in(&self.path, self.trees.as_ref(), options)?;
        let Some([work_tree, tree]) = &self.trees else { return Ok(workload) };
        let configurations = workload.cases.iter().take(1).flat_map(|case| &case.configurations);
        let paths = configurations
            .flat_map(|configuration| &configuration.bodies)
            .flat_map(|(_, body)| paths_of(body));
        let is_new = |path: &PathBuf| path.starts_with(work_tree) && !path.starts_with(tree);
        let leak = paths
            .chain([self.path.clone()])
            .filter_map(|path| path.canonicalize().ok())
            .find(is_new);
        leak.map_or(Ok(workload), |path| {
            Err(Error::invalid(format!(
                "the old workload would use {} as it is now; commit a manifest that names it by a \
                 relative path",
                path.display()
            )))
        })
    }
}

/// The files and folders that a body names, those in flags such as `-I/folder` included.
fn paths_of(body: &Body) -> Vec<PathBuf> {
    let flags = body.steps().unwrap_or_default().iter().flat_map(|step| &step.flags);
    let in_flags = flags.filter_map(|flag| Some(Path::new(&flag[flag.find('/')?..])));
    in_flags.chain(body.files()).map(Path::to_owned).collect()
}
