//! One workload at each commit that is asked for.

use std::collections::HashMap;
use std::path::Path;

use kernmark_core::{Error, Result};
use kernmark_host::code;
use kernmark_workload::past::PastWorkload;
use kernmark_workload::{Case, Trees, Workload};

use crate::Options;
use crate::worker::Host;

/// A commit's tree is written and built once, for all targets.
pub struct Checkouts<'a> {
    pub past: PastWorkload<'a>,
    host: &'a Host,
    options: &'a Options,
    folder: &'a Path,
    read: HashMap<usize, Result<(Workload, Trees)>>,
}

impl<'a> Checkouts<'a> {
    pub fn new(
        past: PastWorkload<'a>,
        host: &'a Host,
        options: &'a Options,
        folder: &'a Path,
    ) -> Self {
        Self { past, host, options, folder, read: HashMap::new() }
    }

    pub fn workload(&mut self, commit: usize) -> Result<&(Workload, Trees)> {
        self.host.check_stop()?;
        self.host.progress.tick();
        let read = || self.past.at(commit, self.folder, self.options);
        let outcome = self.read.entry(commit).or_insert_with(read);
        // Ctrl-C ends a `build` too.
        self.host.check_stop()?;
        outcome.as_ref().map_err(Error::clone)
    }

    /// A message with each file of a commit's tree named from the top of that tree.
    pub fn without_folders(&self, text: &str) -> String {
        let trees = self
            .read
            .keys()
            .map(|commit| self.past.tree_of(*commit, self.folder))
            .map(|tree| format!("{}/", tree.display()));
        trees.fold(text.into(), |text: String, tree| text.replace(&tree, ""))
    }

    /// A commit's version of another's case.
    pub fn case(&mut self, commit: usize, other: &Case) -> Result<Case> {
        let (workload, trees) = self.workload(commit)?;
        let mut case =
            workload.version_of(other).ok_or_else(|| Error::invalid("it has no such case"))?;
        case.set_trees(Some(trees));
        Ok(case)
    }
}

/// A digest of the shared libraries in a commit's tree. A target may load any of them.
pub fn libraries(tree: &Path) -> String {
    let files = walkdir::WalkDir::new(tree).sort_by_file_name().into_iter().flatten();
    let is_a_library = |file: &walkdir::DirEntry| {
        let name = file.file_name().to_string_lossy();
        file.file_type().is_file() && (name.ends_with(".so") || name.contains(".so."))
    };
    let digest = |file: walkdir::DirEntry| {
        code::digest(&std::fs::read(file.path()).unwrap_or_default(), Some(tree))
    };
    files.filter(is_a_library).map(digest).collect()
}
