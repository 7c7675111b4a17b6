//! A whole run: from workloads to results.

mod check;
mod contest;
#[cfg(feature = "criterion")]
mod criterion;
mod preflight;
mod standard;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kernmark_core::{Error, ErrorKind, Level, Logger, Registry, Result, log};
use tempfile::TempDir;

pub use check::{Check, Checks};

use crate::plan::{Contest, Planner};
use crate::worker::{Host, Isolation, Monotonic, Timer};
use crate::workload::{OldVersion, describe_point};
use crate::{BackendDevices, Environment, Options, Results, SCHEMA, Workload};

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
        preflight::check(workloads, options, &self.registry)?;
        let (host, _scratch) = self.host(options)?;
        let first_path = workloads.iter().find_map(|workload| workload.path.as_deref());
        let mut results = Results {
            schema: SCHEMA,
            environment: Environment::capture(first_path, options, self.isolation),
            results: Vec::new(),
            comparisons: Vec::new(),
            aligned: Vec::new(),
            sweep: Default::default(),
            gate: None,
            interrupted: false,
        };
        let mut planner = Planner::new(&host, options);
        let contests =
            self.plan(workloads, options, &host, &mut planner, &mut results.environment)?;

        let mut runs = contest::Runs::new(&host, options, &mut planner, &mut results);
        let (all, mut before) =
            (contests.iter().map(|c| c.targets.len()).sum::<usize>() as f64, 0.0);
        let outcome = contests.iter().try_for_each(|contest| {
            let (first, size) = (&contest.targets[0], contest.targets.len() as f64);
            let case = format!("{} {}", first.workload, describe_point(&first.case.axes));
            log!(&*self.logger, Level::Info, "measuring {case}");
            runs.run(contest, &|done| {
                progress(Progress { done: (before + done * size) / all, case: &case })
            })?;
            before += size;
            Ok::<_, Error>(())
        });
        results.interrupted = outcome.is_err() || self.stop.load(Ordering::Relaxed);
        results.environment.backends = planner.found.into_values().collect();
        for (fact, value) in results.results.iter().flat_map(|row| &row.build) {
            results.environment.build.entry(fact.clone()).or_default().insert(value.clone());
        }
        Ok(results)
    }

    fn plan(
        &self,
        workloads: &[Workload],
        options: &Options,
        host: &Host,
        planner: &mut Planner<'_>,
        environment: &mut Environment,
    ) -> Result<Vec<Contest>> {
        for backend in &options.backends {
            planner.devices(backend)?;
        }
        let mut contests = Vec::new();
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
        }
        contests.retain(|contest| !contest.targets.is_empty());
        preflight::check_plan(&contests, options)?;
        Ok(contests)
    }
}
