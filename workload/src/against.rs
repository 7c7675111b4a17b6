//! Finds the old version of a workload, in another file or another commit.

use std::path::{Path, PathBuf};

use kernmark_core::{Body, Error, Result};

use crate::manifest::{Document, read_source};
use crate::tree::{self, Trees};
use crate::{Options, Workload, git};

/// What stands in a workload's place on the other side of `--against`.
#[derive(Default)]
pub struct OldVersion {
    /// `None` where the workload is new.
    path: Option<PathBuf>,
    /// The commit, where it came from git.
    pub commit: Option<String>,
    /// The user's work tree and the commit's tree, where it came from git.
    pub trees: Option<Trees>,
    /// Its path in the commit, where that is another.
    pub renamed_from: Option<String>,
    /// The commit's workloads of the same kind that the work tree lacks.
    pub removed: Vec<String>,
    /// For a new workload that may be a mistake, what to say if no other is compared either.
    pub doubt: Option<Error>,
}

impl OldVersion {
    /// `against` is a file, a folder with a file of the same name, or else a revision, whose tree is
    /// written out under `scratch`.
    pub fn find(against: &str, workload: &Path, scratch: &Path) -> Result<Self> {
        let name = workload.file_name().unwrap_or_default();
        let paths = [PathBuf::from(against), Path::new(against).join(name)];
        if let Some(path) = paths.into_iter().find(|path| path.is_file()) {
            return Ok(Self { path: Some(path), ..Self::default() });
        }
        let folder = workload.with_file_name(".");
        match tree::commit_of(&folder, against) {
            Ok(commit) => Self::in_commit(against, commit, workload, scratch),
            Err(_) if Path::new(against).is_dir() => {
                let doubt =
                    Error::invalid(format!("the folder {against} has no {}", name.display()));
                Ok(Self { doubt: Some(doubt), ..Self::default() })
            }
            Err(why) => Err(Error::invalid(format!(
                "--against {against} is neither a file nor a git revision: {why}{}",
                tree::hint_if_shallow(&folder)
            ))),
        }
    }

    fn in_commit(against: &str, commit: String, workload: &Path, scratch: &Path) -> Result<Self> {
        let (top, within) = tree::place_of(workload)?;
        let trees = tree::write_out(&top, &commit, scratch)?;
        let (tree, mut found) = (&trees[1], Self::default());
        let gone = gone_files(&top, &commit)?;
        let is_alike = |old: &&String| {
            Path::new(old).extension() == within.extension() && is_a_workload(&tree.join(old))
        };
        let deleted = gone.iter().filter(|(_, new)| new.is_none()).map(|(old, _)| old);
        found.removed = deleted.filter(is_alike).cloned().collect();

        found.path = Some(tree.join(&within)).filter(|path| path.is_file());
        if found.path.is_none() {
            let by_git =
                gone.iter().find(|(_, new)| new.as_ref() == Some(&within)).map(|(old, _)| old);
            // git finds no rename to a file that it does not track yet.
            let is_same =
                |old: &&String| std::fs::read(tree.join(old)).ok() == std::fs::read(workload).ok();
            found.renamed_from = by_git.or(found.removed.iter().find(is_same)).cloned();
            found.path = found.renamed_from.as_ref().map(|old| tree.join(old));
        }
        let listed =
            ["ls-files", "--error-unmatch", "--", &format!(":(literal){}", within.display())];
        if found.path.is_none() && git(&top, &listed, None).is_err() {
            found.doubt = Some(Error::invalid(format!(
                "{against} has no {}; commit it first, or name a later revision",
                within.display()
            )));
        }
        Ok(Self { commit: Some(commit), trees: Some(trees), ..found })
    }

    /// Whether the workload is new.
    pub fn is_absent(&self) -> bool {
        self.path.is_none()
    }

    /// Reads it, unless the workload is new.
    pub fn read(&self, options: &Options) -> Result<Option<Workload>> {
        let Some(path) = &self.path else { return Ok(None) };
        let workload = Workload::read_in(path, self.trees.as_ref(), options)?;
        self.trees.iter().try_for_each(|trees| refuse_leaks(&workload, trees))?;
        Ok(Some(workload))
    }
}

/// The commit's files that the work tree lacks, each with its new name if it was renamed.
fn gone_files(top: &Path, commit: &str) -> Result<Vec<(String, Option<PathBuf>)>> {
    // Unlike `git diff`, this never writes the index.
    let listing = git(
        top,
        &["diff-index", "-M", "--diff-filter=DR", "--name-status", "-z", commit, "--"],
        None,
    )?;
    let (mut words, mut gone) = (listing.split('\0'), Vec::new());
    while let Some((status, old)) = words.next().zip(words.next()) {
        let new = status.starts_with('R').then(|| words.next()).flatten();
        gone.push((old.into(), new.map(PathBuf::from)));
    }
    Ok(gone)
}

fn is_a_workload(path: &Path) -> bool {
    match path.extension().and_then(|ending| ending.to_str()) {
        Some("toml") => Document::read(path)
            .and_then(|document| document.manifest())
            .is_ok_and(|own| own.model.is_some() || !own.variants.is_empty()),
        Some("py") => read_source(path).is_ok_and(|text| text.contains("@kernmark.")),
        _ => true,
    }
}

/// An absolute path or a link that leads back into the work tree is refused, since the new code would
/// be compared with itself.
pub fn refuse_leaks(workload: &Workload, [work_tree, tree]: &Trees) -> Result<()> {
    let configurations = workload.cases.iter().take(1).flat_map(|case| &case.configurations);
    let paths = configurations
        .flat_map(|configuration| &configuration.bodies)
        .flat_map(|(_, body)| paths_of(body));
    let is_new = |path: &PathBuf| path.starts_with(work_tree) && !path.starts_with(tree);
    let leak =
        paths.chain(workload.path.clone()).filter_map(|path| path.canonicalize().ok()).find(is_new);
    leak.map_or(Ok(()), |path| {
        Err(Error::invalid(format!(
            "the old workload would use {} as it is now; commit a manifest that names it by a \
             relative path",
            path.display()
        )))
    })
}

/// The files and folders that a body names, those in flags such as `-I/folder` included.
fn paths_of(body: &Body) -> Vec<PathBuf> {
    let flags = body.steps().unwrap_or_default().iter().flat_map(|step| &step.flags);
    let in_flags = flags.filter_map(|flag| Some(Path::new(&flag[flag.find('/')?..])));
    in_flags.chain(body.files()).map(Path::to_owned).collect()
}
