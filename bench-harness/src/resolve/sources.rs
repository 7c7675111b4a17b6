//! Turns workloads into cases: it has Python files outlined, and reads the old versions of `--against`.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernmark_core::script::{Function, PYTHON};
use kernmark_core::{Body, Error, ErrorKind, Level, Program, Result, log};
use kernmark_results::ChangedWorkload;
use kernmark_workload::{Case, Kind, OldVersion, Workload};

use super::preflight;
use crate::Options;
use crate::worker::{Host, Worker};

/// All cases of a run.
#[derive(Default)]
pub struct Resolved {
    /// The user's, and then their old versions.
    pub workloads: Vec<Workload>,
    pub cases: Vec<Versions>,
    pub against_commit: Option<String>,
    pub changed_workloads: BTreeSet<ChangedWorkload>,
    /// One for each new workload that may be a mistake.
    doubts: Vec<Error>,
}

/// A case, and under `--against` its old version.
#[derive(Clone)]
pub struct Versions {
    pub workload: String,
    pub new: Arc<Case>,
    pub old: Option<Arc<Case>>,
}

/// Draws a seed if there are candidates, since they could know a fixed one's answers.
pub fn with_seed(options: &Options, workloads: &[Workload]) -> Options {
    let mut cases = workloads.iter().flat_map(|workload| &workload.cases);
    let mut options = options.clone();
    options.may_draw_seed &= cases.any(|case| !case.policy.is_trusted);
    if options.may_draw_seed {
        // Short enough to type, and for any reader of JSON to hold.
        options.seed = RandomState::new().hash_one(0) >> 32;
    }
    options
}

/// Whether their cases are known without running any of the user's code.
pub fn are_all_known(workloads: &[Workload]) -> bool {
    workloads.iter().all(|workload| matches!(workload.kind, Kind::Manifest | Kind::Model))
}

impl Resolved {
    /// Refuses what cannot go well. An old version from git is written out in the run's folder.
    pub fn new(host: &Host, workloads: &[Workload], options: &Options) -> Result<Self> {
        let workloads = outline_all(host, workloads, options)?;
        preflight::check(&workloads, options, &host.registry)?;
        let mut resolved = Self { workloads: workloads.clone(), ..Self::default() };
        for (workload, name) in workloads.iter().zip(preflight::distinct_names(&workloads)?) {
            let old_cases = match options.against.as_deref().zip(workload.path.as_deref()) {
                Some((against, path)) => {
                    let version = OldVersion::find(against, path, host.scratch.path())?;
                    resolved.note_changes(&version, &name, path);
                    let old = resolved.add_old_version(host, &version, &workload.name, options);
                    old.map_err(|error| error.at(format!("--against {against}")))?
                }
                None => Vec::new(),
            };
            let old: HashMap<_, _> = old_cases.iter().map(|case| (&case.axes, case)).collect();
            resolved.cases.extend(workload.cases.iter().map(|case| Versions {
                workload: name.clone(),
                new: Arc::clone(case),
                old: old.get(&case.axes).copied().cloned(),
            }));
        }
        match &resolved.doubts[..] {
            [first, ..] if resolved.doubts.len() == workloads.len() => Err(first.clone()),
            _ => Ok(resolved),
        }
    }

    fn note_changes(&mut self, version: &OldVersion, name: &str, path: &Path) {
        let (workload, path) = (name.to_owned(), path.display().to_string());
        let all = &mut self.changed_workloads;
        all.extend(
            version.removed.iter().cloned().map(|old_path| ChangedWorkload::Removed { old_path }),
        );
        if let Some(old_path) = version.renamed_from.clone() {
            all.insert(ChangedWorkload::Renamed { workload, path, old_path });
        } else if version.is_absent() {
            all.insert(ChangedWorkload::New { workload, path });
        }
        for change in all.clone() {
            if let ChangedWorkload::Renamed { old_path, .. } = change {
                all.remove(&ChangedWorkload::Removed { old_path });
            }
        }
        self.doubts.extend(version.doubt.clone());
        self.against_commit = self.against_commit.take().or(version.commit.clone());
    }

    fn add_old_version(
        &mut self,
        host: &Host,
        version: &OldVersion,
        name: &str,
        options: &Options,
    ) -> Result<Vec<Arc<Case>>> {
        let read = version.read(options);
        // Ctrl-C ends a `build` too.
        host.check_stop()?;
        let Some(read) = read? else { return Ok(Vec::new()) };
        let mut all = outline(host, &read, version.trees.as_ref(), options)?;
        let mut old = all.swap_remove(all.iter().position(|own| own.name == name).unwrap_or(0));
        preflight::check_cases(&old, options)?;
        for case in &mut old.cases {
            Arc::make_mut(case).set_trees(version.trees.as_ref());
        }
        self.workloads.push(old.clone());
        Ok(old.cases)
    }
}

/// The same workloads, with the cases of those that are Python files.
pub fn outline_all(
    host: &Host,
    workloads: &[Workload],
    options: &Options,
) -> Result<Vec<Workload>> {
    for notice in workloads.iter().flat_map(|workload| &workload.notices) {
        log!(&*host.logger, Level::Warning, "{notice}");
    }
    let each = workloads.iter().map(|workload| outline(host, workload, None, options));
    Ok(each.collect::<Result<Vec<_>>>()?.concat())
}

/// The workloads of one file, of which there is at least one.
pub fn outline(
    host: &Host,
    workload: &Workload,
    trees: Option<&[PathBuf; 2]>,
    options: &Options,
) -> Result<Vec<Workload>> {
    let Kind::Functions(file) = &workload.kind else {
        return Ok(vec![with_tolerances(workload, options)?]);
    };
    if host.registry.get(PYTHON).is_none() {
        return Err(Error::invalid("this build cannot run Python; turn on the feature `python`"));
    }
    host.progress.begin_phase(format!("importing {}", workload.name));
    let mut program = Program::new(Vec::new(), Body::Function(file.clone()));
    program.threads = options.threads;
    program.trees = trees.cloned();
    let outlines =
        Worker::start(host)?.outline(PYTHON, program).map_err(|error| match error.kind() {
            ErrorKind::Interrupted => error,
            _ => Error::invalid(error.to_string()).at(file
                .path
                .file_name()
                .unwrap_or_default()
                .display()),
        })?;
    let outlined = |(index, outline)| {
        workload.outlined(&Function { workload: index, ..*file.clone() }, outline, options)
    };
    outlines.iter().enumerate().map(outlined).collect()
}

/// A case that needs a survey takes them after that.
fn with_tolerances(workload: &Workload, options: &Options) -> Result<Workload> {
    let mut workload = workload.clone();
    for case in workload
        .cases
        .iter_mut()
        .filter(|case| !case.needs_survey && !options.tolerances.is_empty())
    {
        Arc::make_mut(case)
            .take_tolerances(&options.tolerances)
            .map_err(|error| error.at(&workload.name))?;
    }
    Ok(workload)
}
