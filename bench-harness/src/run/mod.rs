//! A whole run: from workloads to results.

mod check;
mod contest;
#[cfg(feature = "criterion")]
mod criterion;
mod preflight;
mod standard;
mod tuning;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kernmark_core::{Error, ErrorKind, Level, Logger, Registry, Result, log};
use rand::SeedableRng;
use tempfile::TempDir;

pub use check::{Check, Checks};

use crate::inputs::Generator;
use crate::plan::{Contest, Planner};
use crate::sweep::{Finished, Journal};
use crate::worker::{Host, Isolation, Monotonic, Timer};
use crate::workload::OldVersion;
use crate::{BackendDevices, Environment, Options, Part, Results, Sweep, Sweeping, Workload};

/// A plan with more targets keeps only some of their samples, so that its memory stays small.
const MOST_UNTHINNED: usize = 500;

/// A contest with its case's place in the plan, which is the same on every machine.
type Placed = (usize, Contest);

/// How far a run has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The share that is done, from 0 to 1.
    pub done: f64,
    /// The case at hand.
    pub case: &'a str,
}

/// Runs workloads on the backends of a registry.
pub struct Harness {
    registry: Registry,
    logger: Arc<dyn Logger>,
    isolation: Isolation,
    stop: Arc<AtomicBool>,
    pub(crate) timer: Arc<dyn Timer>,
}

impl Harness {
    /// A harness that has not been stopped.
    pub fn new(registry: Registry, logger: Arc<dyn Logger>, isolation: Isolation) -> Self {
        Self {
            registry,
            logger,
            isolation,
            stop: Arc::default(),
            timer: Arc::new(Monotonic::default()),
        }
    }

    /// Setting this, from any thread or a signal handler, ends a run with what has finished.
    pub fn stop_flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.stop)
    }

    pub(crate) fn host(&self, options: &Options) -> Result<(Host, TempDir)> {
        let scratch = tempfile::Builder::new().prefix("kernmark-").tempdir().map_err(|error| {
            Error::new(
                ErrorKind::Unavailable,
                format!("cannot make a temporary folder: {error}; set TMPDIR"),
            )
        })?;
        let host = Host {
            registry: self.registry.clone(),
            logger: Arc::clone(&self.logger),
            timer: Arc::clone(&self.timer),
            isolation: self.isolation,
            scratch: scratch.path().to_owned(),
            stop: Arc::clone(&self.stop),
            timeout: options.timeout,
        };
        Ok((host, scratch))
    }

    /// Each backend's devices, or why it has none.
    pub fn devices(&self) -> Result<Vec<BackendDevices>> {
        let options = Options::default();
        let (host, _scratch) = self.host(&options)?;
        let mut planner = Planner::new(&host, &options);
        self.registry.iter().map(|backend| planner.devices(backend.name()).cloned()).collect()
    }

    /// Verifies, times and compares. An error means that nothing was measured: what goes wrong
    /// with one target is in its row. `progress` is called only while nothing is being timed.
    pub fn run(
        &self,
        workloads: &[Workload],
        options: &Options,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Results> {
        self.run_sweep(workloads, options, &Sweeping::default(), progress)
            .map(|(results, _)| results)
    }

    /// As [`Harness::run`], for a part of the plan or with a journal. The inner error is one of
    /// saving, which stopped the run: the results then hold what had finished.
    pub fn run_sweep(
        &self,
        workloads: &[Workload],
        options: &Options,
        sweeping: &Sweeping<'_>,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<(Results, Option<Error>)> {
        preflight::check(workloads, options, &self.registry)?;
        let (host, _scratch) = self.host(options)?;
        let first_path = workloads.iter().find_map(|workload| workload.path.as_deref());
        let mut environment = Environment::capture(first_path, options, self.isolation);
        let mut planner = Planner::new(&host, options);
        let (mut contests, old) =
            self.plan(workloads, options, &host, &mut planner, &mut environment)?;
        environment.backends = planner.found.values().cloned().collect();

        let targets = contests
            .iter()
            .flat_map(|(_, contest)| &contest.targets)
            .filter(|target| target.device().is_some());
        let mut sweep = Sweep {
            thinned: targets.count() > MOST_UNTHINNED,
            shards: sweeping.shard.map(|(_, all)| all),
            ..Sweep::default()
        };
        if sweeping.file.is_some() || sweeping.shard.is_some() {
            sweep.plan = crate::sweep::describe_plan(workloads.iter().chain(&old), options);
        }
        let shard = sweeping.shard.map(|(own, _)| own);
        let part = Part { shard, environment, cases: Default::default() };
        let mut journal = Journal::open(sweeping, sweep, part, &*self.logger)?;
        contests.retain(|(place, contest)| {
            sweeping.shard.is_none_or(|(own, all)| place % all + 1 == own)
                && !journal.has(&contest.case())
        });

        let (all, mut before) =
            (contests.iter().map(|(_, c)| c.targets.len()).sum::<usize>() as f64, 0.0);
        let mut unfinished = None;
        let outcome = contests.into_iter().try_for_each(|(place, contest)| {
            let (case, size) = (contest.case(), contest.targets.len() as f64);
            log!(&*self.logger, Level::Info, "measuring {case}");
            let found = Finished { place, case: case.clone(), ..Finished::default() };
            let random = Generator::seed_from_u64(options.seed.wrapping_add(place as u64));
            let mut runs = contest::Runs {
                host: &host,
                options,
                planner: &mut planner,
                journal: &mut journal,
                found,
                random,
            };
            let outcome = runs.run(&contest, &|done| {
                progress(Progress { done: (before + done * size) / all, case: &case })
            });
            let mut found = runs.found;
            found.rows.iter_mut().for_each(|row| row.shard = shard);
            for row in found.rows.iter_mut().filter(|row| row.time.is_some()) {
                row.warnings.extend(sweeping.warning.clone());
            }
            before += size;
            match outcome {
                Ok(()) => journal.add(found),
                Err(_) => outcome.inspect_err(|_| unfinished = Some(found)),
            }
        });
        let mut results = journal.close(unfinished, outcome.is_err());
        if results.sweep.parts.is_empty() {
            results.environment.backends = planner.found.into_values().collect();
        }
        Ok((results, outcome.err().filter(|error| error.kind() != ErrorKind::Interrupted)))
    }

    /// Refuses what a run would refuse before it looks for devices.
    pub fn preflight(&self, workloads: &[Workload], options: &Options) -> Result<()> {
        preflight::check_names(workloads, options, &self.registry)
    }

    /// The contests that have a target, and the old versions of `--against`.
    fn plan(
        &self,
        workloads: &[Workload],
        options: &Options,
        host: &Host,
        planner: &mut Planner<'_>,
        environment: &mut Environment,
    ) -> Result<(Vec<Placed>, Vec<Workload>)> {
        for backend in &options.backends {
            planner.devices(backend)?;
        }
        let (mut contests, mut olds) = (Vec::new(), Vec::new());
        for (workload, name) in workloads.iter().zip(preflight::distinct_names(workloads)?) {
            let mut old = None;
            if let Some((against, path)) = options.against.as_deref().zip(workload.path.as_deref())
            {
                let version = OldVersion::find(against, path, &host.scratch)?;
                let read = version.read(options).and_then(preflight::fitting);
                old = Some(read.map_err(|error| error.at(format!("--against {against}")))?);
                environment.against_commit = environment.against_commit.take().or(version.commit);
            }
            let old_cases = old.iter().flat_map(|old| &old.cases).map(|case| (&case.axes, case));
            let old_cases: std::collections::HashMap<_, _> = old_cases.collect();
            for case in &workload.cases {
                let targets = planner.targets(&name, case, None)?;
                contests.push(match (&old, old_cases.get(&case.axes)) {
                    (None, _) => Contest::with_baseline(targets, options),
                    (Some(_), None) => Contest::against(targets, &[]),
                    (Some(_), Some(old)) => Contest::against(
                        targets,
                        &planner.targets(&name, old, options.against.as_deref())?,
                    ),
                });
            }
            olds.extend(old);
        }
        preflight::check_plan(&contests, options)?;
        Ok((
            contests
                .into_iter()
                .enumerate()
                .filter(|(_, contest)| !contest.targets.is_empty())
                .collect(),
            olds,
        ))
    }
}
