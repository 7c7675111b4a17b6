//! Reads one of today's workloads in a commit's tree.
//!
//! A manifest and its `.npy` files are today's, and its sources the commit's. A Python file is both
//! the workload and its source, so it is the commit's.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use kernmark_core::{Body, Error, Result, Step};
use kernmark_host::sources::included;

use super::Range;
use crate::against::refuse_leaks;
use crate::database::resolved;
use crate::manifest::{Document, read_source};
use crate::tree::{self, Trees};
use crate::{Case, Kind, Options, Workload};

/// A manifest or a Python file, to be run on each commit of a range.
pub struct PastWorkload<'a> {
    range: &'a Range,
    path: PathBuf,
    /// Its path from the top of the work tree.
    within: PathBuf,
    /// The sources that the range's first commit lacks, each with the first commit that has it. A
    /// benchmark is often younger than the code that it measures.
    late_files: Vec<(PathBuf, Option<usize>)>,
    /// A digest of what it takes from the work tree.
    pub todays_part: String,
}

impl<'a> PastWorkload<'a> {
    /// Refuses what has no history to measure.
    pub fn new(path: &Path, range: &'a Range, options: &Options) -> Result<Self> {
        let refuse = |why: &str| Err(Error::invalid(format!("{} {why}", path.display())));
        let (top, within) = tree::place_of(path)?;
        if top != range.top {
            return refuse("is in another repository than the first path; run it by itself");
        }
        let other_kind =
            "is no manifest of kernels and no Python file of variants, which `history` takes";
        let (mut todays, sources) = if is_a_manifest(path) {
            let document = Document::read(path)?;
            let manifest = document.manifest()?;
            if manifest.model.is_some() {
                return refuse(other_kind);
            }
            let files = manifest.steps().flat_map(|step| step.source.value.values());
            let named = files.flat_map(|files| &files.value.0).map(|own| document.file(&own.path));
            let database = manifest.compile_commands.iter().filter(|_| manifest.build.is_none());
            let todays = database.map(|own| document.file(&own.value)).chain([path.to_owned()]);
            (todays.collect(), with_neighbours(named.collect()))
        } else if path.extension().is_some_and(|ending| ending == "py")
            && matches!(Workload::read(path, options)?.kind, Kind::Functions(_))
        {
            (Vec::new(), BTreeSet::from([top.join(&within)]))
        } else {
            return refuse(other_kind);
        };

        let inside = sources.iter().filter_map(|file| file.strip_prefix(&top).ok());
        let mut late_files: Vec<_> =
            inside.map(|file| (file.to_owned(), range.first_with(file))).collect();
        // What git ignores may be made by `build`, which must then make the commit's own.
        let is_ignored = |file: &Path| {
            crate::git(&top, &["check-ignore", "-q", "--", &file.to_string_lossy()], None).is_ok()
        };
        late_files.retain(|(file, first)| {
            first.map_or_else(|| top.join(file).is_file() && !is_ignored(file), |first| first > 0)
        });
        todays.extend(
            late_files.iter().filter(|(_, first)| first.is_none()).map(|(file, _)| top.join(file)),
        );
        let todays_part = todays.iter().map(|file| kernmark_host::sources::digest(file)).collect();
        Ok(Self { range, path: path.into(), within, late_files, todays_part })
    }

    /// Where a commit's tree is written.
    pub fn tree_of(&self, commit: usize, scratch: &Path) -> PathBuf {
        tree::folder_of(&self.range.commits[commit].hash, scratch)
    }

    /// Writes a commit's tree under `scratch`, runs `build` there, and reads the workload.
    pub fn at(
        &self,
        commit: usize,
        scratch: &Path,
        options: &Options,
    ) -> Result<(Workload, Trees)> {
        let Range { top, commits } = self.range;
        let trees = tree::write_out(top, &commits[commit].hash, scratch)?;
        let own = trees[1].join(&self.within);
        for (file, first) in
            self.late_files.iter().filter(|(_, first)| first.is_none_or(|first| commit < first))
        {
            let origin = match first {
                Some(first) => tree::write_out(top, &commits[*first].hash, scratch)?[1].join(file),
                None => top.join(file),
            };
            make_folder_of(&trees[1].join(file))?;
            std::fs::copy(&origin, trees[1].join(file)).map_err(|error| unwritten(file, &error))?;
        }
        let workload = if is_a_manifest(&self.path) {
            make_folder_of(&own)?;
            let mut document = Document::read(&self.path)?;
            document.folder = own.with_file_name("");
            document.trees = Some(trees.clone());
            let manifest = document.manifest()?;
            Workload::of_manifest(document, manifest, Some(&own), options)?
        } else if own.is_file() {
            Workload::read(&own, options)?
        } else {
            return Err(Error::invalid(format!("the commit has no {}", self.within.display())));
        };
        refuse_leaks(&workload, &trees)?;
        Ok((workload, trees))
    }
}

impl Workload {
    /// Its own version of another commit's case. A Python file is not imported for that.
    pub fn version_of(&self, other: &Case) -> Option<Case> {
        let Kind::Functions(file) = &self.kind else {
            return self
                .cases
                .iter()
                .find(|own| own.axes == other.axes)
                .map(|own| Case::clone(own));
        };
        let mut case = other.clone();
        for (_, body) in case.configurations.iter_mut().flat_map(|own| &mut own.bodies) {
            if let Body::Function(function) = body {
                function.path.clone_from(&file.path);
            }
        }
        Some(case)
    }
}

fn is_a_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml"))
}

/// With all that they include from beside them.
fn with_neighbours(mut left: Vec<PathBuf>) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    while let Some(path) = left.pop().map(|path| resolved(&path)) {
        if found.insert(path.clone()) {
            left.extend(included(&Step::default(), &path, &read_source(&path).unwrap_or_default()));
        }
    }
    found
}

fn make_folder_of(file: &Path) -> Result<()> {
    std::fs::create_dir_all(file.with_file_name("")).map_err(|error| unwritten(file, &error))
}

fn unwritten(file: &Path, error: &std::io::Error) -> Error {
    Error::unavailable(format!("cannot write a copy of {}: {error}", file.display()))
}
