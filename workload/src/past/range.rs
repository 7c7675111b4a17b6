//! The commits of a range, and what each of them changed.

use std::path::{Path, PathBuf};

use kernmark_core::{Error, Result};

use crate::{git, tree};

/// A commit on the first-parent line of a range.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Commit {
    pub hash: String,
    /// When it was committed, in RFC 3339.
    pub date: String,
    pub subject: String,
    /// The files that differ from its first parent's, by their paths from the top.
    pub changed: Vec<PathBuf>,
}

/// The commits from `A` to `B`.
pub struct Range {
    /// The top of the work tree.
    pub top: PathBuf,
    /// The oldest first, which is the one that the range starts from.
    pub commits: Vec<Commit>,
}

impl Range {
    /// Reads `A..B` in the repository of a file.
    pub fn read(range: &str, file: &Path) -> Result<Self> {
        let refuse = |why: String| Error::invalid(format!("--range {range} {why}"));
        let ends =
            range.split_once("..").filter(|(from, to)| !from.is_empty() && !to.starts_with('.'));
        let (from, to) =
            ends.ok_or_else(|| refuse("is no range; write it as v1.0..HEAD".into()))?;
        let to = if to.is_empty() { "HEAD" } else { to };
        let (top, _) = tree::place_of(file).map_err(|why| {
            Error::invalid(format!("{} is in no git repository: {why}", file.display()))
        })?;
        let commit_of = |name: &str| {
            tree::commit_of(&top, name).map_err(|_| {
                refuse(format!(
                    "names `{name}`, which is no commit here{}",
                    tree::hint_if_shallow(&top)
                ))
            })
        };
        let (first, last) = (commit_of(from)?, commit_of(to)?);
        if first == last {
            return Err(refuse(format!(
                "has no commit after `{from}`{}",
                tree::hint_if_shallow(&top)
            )));
        }
        if git(&top, &["merge-base", "--is-ancestor", &first, &last], None).is_err() {
            let hint = tree::hint_if_shallow(&top);
            return Err(refuse(format!(
                "does not lead from `{from}` to `{to}`; name the older commit first{hint}"
            )));
        }

        let later = log(&top, &[&format!("{first}..{last}")])?;
        // Where the first was merged in from a branch, the line starts at that merge's other parent.
        let start =
            later.first().map(|oldest| commit_of(&format!("{}^", oldest.hash))).transpose()?;
        let mut commits = log(&top, &["-1", &start.unwrap_or(first)])?;
        commits.extend(later);
        Ok(Self { top, commits })
    }

    /// The index of the first commit that has a file.
    pub(super) fn first_with(&self, file: &Path) -> Option<usize> {
        let at_start = format!("{}:{}", self.commits.first()?.hash, file.display());
        match git(&self.top, &["cat-file", "-e", &at_start], None) {
            Ok(_) => Some(0),
            Err(_) => (1..self.commits.len())
                .find(|index| self.commits[*index].changed.iter().any(|own| own == file)),
        }
    }
}

fn log(top: &Path, revisions: &[&str]) -> Result<Vec<Commit>> {
    let options = [
        "log",
        "--first-parent",
        "-m",
        "--reverse",
        "--name-only",
        "--no-renames",
        "--no-show-signature",
        "-z",
        "--format=%x01%H%x00%cI%x00%s",
    ];
    let listing = git(top, &[&options[..], revisions, &["--"]].concat(), None)?;
    let commit = |entry: &str| {
        let mut fields = entry.split('\0');
        let (hash, date, subject) =
            (fields.next()?.into(), fields.next()?.into(), fields.next()?.into());
        let names =
            fields.map(|name| name.trim_start_matches('\n')).filter(|name| !name.is_empty());
        Some(Commit { hash, date, subject, changed: names.map(PathBuf::from).collect() })
    };
    Ok(listing.split('\u{1}').filter_map(commit).collect())
}
