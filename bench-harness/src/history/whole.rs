//! Searches a range for each target of some workloads.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use kernmark_core::{Error, ErrorKind, Level, Logger, Record, Result, log};
use kernmark_results::history::{Change, Commit, Curve, CurvePoint, History};
use kernmark_results::{SCHEMA, Status, stats};
use kernmark_workload::Workload;
use kernmark_workload::past::{self, PastWorkload, Range};

use super::checkouts::Checkouts;
use super::measure::{Bench, Surroundings, backwards};
use super::search::{Finding, Findings, Question, Search};
use crate::resolve::{outline, preflight};
use crate::scratch::Scratch;
use crate::targets::{Placer, Target};
use crate::turn::{Turn, WhenBusy};
use crate::worker::Host;
use crate::{Harness, Options};

/// Which commits are searched, and how.
#[derive(Clone, Copy, Debug)]
pub struct Searching<'a> {
    /// Such as `v1.0..HEAD`.
    pub range: &'a str,
    /// Whether what an earlier search has kept is measured again.
    pub is_fresh: bool,
    /// What it does about another run on this machine.
    pub when_busy: WhenBusy,
}

/// Passes on what single runs say, as details. A commit that fails is a finding here, and no error.
struct Details(Arc<dyn Logger>);

impl Logger for Details {
    fn enabled(&self, level: Level) -> bool {
        level != Level::None && self.0.enabled(Level::Verbose)
    }

    fn log(&self, record: &Record<'_>) {
        self.0.log(&Record::new(Level::Verbose, record.message));
    }
}

impl Harness {
    /// Names each commit that changed the speed of a target of these manifests and Python files.
    pub fn history(
        &self,
        paths: &[PathBuf],
        options: &Options,
        searching: Searching<'_>,
    ) -> Result<History> {
        let first = paths
            .first()
            .ok_or_else(|| Error::invalid("name a manifest (.toml) or a Python file (.py)"))?;
        if !options.thread_counts.is_empty() || !options.swept_settings.is_empty() {
            return Err(Error::invalid("`history` takes one value of --threads, and no --sweep"));
        }
        if let Some(absent) = paths.iter().find(|path| !path.is_file()) {
            return Err(Error::invalid(format!("{} is no file", absent.display())));
        }
        let range = Range::read(searching.range, first)?;
        let pasts = paths
            .iter()
            .map(|path| PastWorkload::new(path, &range, options))
            .collect::<Result<Vec<_>>>()?;
        let _turn = Turn::take(searching.when_busy, &self.stop_flag(), &*self.logger)?;
        // Not the host's own folder, whose code the cache would not keep for the runs.
        let (host, trees) = (self.host(options)?, Scratch::new()?);
        let mut all: Vec<_> = pasts
            .into_iter()
            .map(|past| Checkouts::new(past, &host, options, trees.path()))
            .collect();
        let targets = targets_of(&mut all, paths, &host, options, range.commits.len())?;

        let mut history = History {
            schema: SCHEMA,
            environment: self.environment(first, options),
            commits: range.commits.iter().map(unvisited).collect(),
            ..History::default()
        };
        let harness = self.within(Arc::new(Details(Arc::clone(&self.logger))));
        let around =
            Surroundings { harness: &harness, host: &host, options, commits: &range.commits };
        for (number, (file, target)) in targets.iter().enumerate() {
            log!(&*self.logger, Level::Info, "searching {}", target.id());
            host.progress.begin_case(
                &target.id(),
                [number, number + 1].map(|own| own as f64 / targets.len() as f64),
            );
            let mut bench = Bench::new(around, &mut all[*file], target);
            let findings =
                search(&mut bench, around, targets.len(), searching.is_fresh).map_err(|error| {
                    match error.kind() {
                        ErrorKind::Interrupted => error.and(
                            "; what was measured is kept, and the same command goes on from there",
                        ),
                        _ => error.at(target.id()),
                    }
                })?;
            add(&mut history, target.id(), &findings, &bench);
        }
        let mut steps = std::mem::take(&mut history.steps);
        steps.sort_by_cached_key(|step| history.index_of(&step.commit));
        Ok(History { steps, ..history })
    }
}

fn unvisited(own: &past::Commit) -> Commit {
    let (commit, date, subject) = (own.hash.clone(), own.date.clone(), own.subject.clone());
    Commit { commit, date, subject, status: Status::Skipped, faults: Vec::new() }
}

/// Those that can run here, each with the index of its file.
fn targets_of(
    all: &mut [Checkouts<'_>],
    paths: &[PathBuf],
    host: &Host,
    options: &Options,
    commits: usize,
) -> Result<Vec<(usize, Target)>> {
    let (mut files, mut workloads) = (Vec::new(), Vec::new());
    for (file, checkouts) in all.iter_mut().enumerate() {
        for mut workload in newest_workloads(checkouts, host, options, commits)? {
            // Two of one name go by their paths, which must not be a commit's.
            workload.path = Some(paths[file].clone());
            files.push(file);
            workloads.push(workload);
        }
    }
    preflight::check(&workloads, options, &host.registry)?;
    let (mut placer, mut targets) = (Placer::new(host, options), Vec::new());
    for ((workload, name), file) in
        workloads.iter().zip(preflight::distinct_names(&workloads)?).zip(files)
    {
        for case in &workload.cases {
            let own = placer.targets(&name, case, None)?.into_iter().filter(Target::can_run);
            targets.extend(own.map(|target| (file, target)));
        }
    }
    if targets.is_empty() {
        return Err(Error::unavailable(
            "nothing could run: no device here fits the variants' languages, --backend and --device; see `kernmark devices`",
        ));
    }
    Ok(targets)
}

/// A file's workloads, at the newest commit that they can be read at.
fn newest_workloads(
    checkouts: &mut Checkouts<'_>,
    host: &Host,
    options: &Options,
    commits: usize,
) -> Result<Vec<Workload>> {
    let mut first_error = None;
    for commit in backwards(commits) {
        match checkouts
            .workload(commit)
            .and_then(|(own, trees)| outline(host, own, Some(trees), options))
        {
            Err(error) if error.kind() == ErrorKind::Invalid => {
                first_error = first_error.or(Some(error))
            }
            outcome => return outcome,
        }
    }
    let why =
        checkouts.without_folders(&first_error.map(|error| error.to_string()).unwrap_or_default());
    Err(Error::invalid(format!(
        "at the last commit of the range, and each earlier one that was tried: {why}"
    )))
}

fn search(
    bench: &mut Bench<'_, '_>,
    around: Surroundings<'_>,
    targets: usize,
    is_fresh: bool,
) -> Result<Findings> {
    let Some(anchor) = bench.find_anchor(is_fresh)? else {
        return Ok(Findings {
            faulty: bench.faults.keys().map(|own| (*own, *own)).collect(),
            ..Findings::default()
        });
    };
    // By name, so that a file is followed when it moves. A submodule is changed as a whole.
    let names: Option<BTreeSet<_>> =
        anchor.read.as_ref().map(|read| read.iter().flat_map(|file| file.iter()).collect());
    let is_candidate = |commit: &past::Commit| {
        let is_read = |file: &PathBuf| {
            names
                .as_ref()
                .is_none_or(|names| file.file_name().is_some_and(|own| names.contains(own)))
        };
        around.options.exhaustive || commit.changed.iter().any(is_read)
    };
    let question = Question {
        is_candidate: around.commits.iter().map(is_candidate).collect(),
        also_probed: bench.faults.keys().copied().chain([anchor.commit]).collect(),
        is_exhaustive: around.options.exhaustive,
        margin: around.options.margin,
        targets,
    };
    Search::run(bench, &question)
}

fn add(history: &mut History, id: String, findings: &Findings, bench: &Bench<'_, '_>) {
    for commit in findings.levels.keys() {
        let status = &mut history.commits[*commit].status;
        *status = if *status == Status::Skipped { Status::Ok } else { *status };
    }
    for (commit, shown_by) in &findings.faulty {
        let own = &mut history.commits[*commit];
        own.faults.extend(bench.faults.get(shown_by).cloned());
        own.status = own.faults.first().map_or(own.status, |fault| fault.status);
    }

    let hash = |commit: usize| history.commits[commit].commit.clone();
    let change = |&Finding { pair: [old, new], ratio, interval }: &Finding| Change {
        commit: hash(new),
        id: id.clone(),
        ratio,
        interval,
        after: hash(old),
        range: (new > old + 1).then(|| [hash(old + 1), hash(new)]),
    };
    history.steps.extend(findings.steps.iter().map(change));
    history.creeps.extend(findings.creeps.iter().map(change));

    // Times of different moments cannot be set side by side, so they give only the curve's height.
    let height = |(commit, level): (&usize, &f64)| {
        Some(bench.kept.measured.times_ns.get(&hash(*commit))?.ln() - level)
    };
    let heights: Vec<_> = findings.levels.iter().filter_map(height).collect();
    let point = |(commit, level): (&usize, &f64)| CurvePoint {
        commit: hash(*commit),
        ratio: level.exp(),
        time_ns: (!heights.is_empty()).then(|| (stats::median(&heights) + level).exp()),
    };
    let last_fault = bench.faults.values().next_back().filter(|_| findings.levels.len() < 2);
    history.curves.push(Curve {
        points: findings.levels.iter().map(point).collect(),
        highest_unnamed_ratio: findings.highest_unnamed_ratio.max(1.0),
        reason: last_fault.map(|fault| format!("{}: {}", fault.status, fault.reason)),
        id,
    });
    history.read.extend_from_slice(&bench.read);
    history.measured += bench.measured;
    history.recalled += bench.recalled;
}
