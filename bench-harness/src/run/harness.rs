//! Plans a run, and goes through its cases.

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use kernmark_core::script::Scripting;
use kernmark_core::{Error, ErrorKind, Level, Logger, Registry, Result, log};
use kernmark_results::merge::Finished;
use kernmark_results::{BackendDevices, Environment, Isolation, Part, Results, Sweep};
use kernmark_workload::{Memory, Workload};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::case::CaseRun;
use super::{FinishedRun, Turn, WhenBusy, environment};
use crate::Options;
use crate::compile::compile_ahead;
use crate::journal::Journal;
use crate::plan::{Plan, Planner, Target, describe_plan, preflight};
use crate::progress::{Display, Progress, Reporter};
use crate::rows::Rows;
use crate::scratch::Scratch;
use crate::scripts::outline_all;
use crate::shared::SharedMemory;
use crate::survey::{Surveyed, Surveyor};
use crate::verify::make_folder;
use crate::worker::{Host, Monotonic, Timer};

/// A plan with more targets keeps only some of their samples, so that its memory stays small.
const MOST_UNTHINNED: usize = 500;

/// Runs workloads on the backends of a registry.
pub struct Harness {
    pub(crate) registry: Registry,
    pub(crate) logger: Arc<dyn Logger>,
    pub(crate) display: Display,
    pub(crate) timer: Arc<dyn Timer>,
    isolation: Isolation,
    stop: Arc<AtomicBool>,
}

/// Which part of a plan is run, where finished cases are kept meanwhile, and how it is judged.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sweeping<'a> {
    /// Its own number, from 1, and the number of shards.
    pub shard: Option<(usize, usize)>,
    /// The result file, beside which the journal is kept.
    pub file: Option<&'a Path>,
    /// Whether it goes on from that journal or file.
    pub resume: bool,
    /// What it does about another run on this machine.
    pub when_busy: WhenBusy,
    /// Whether the results get a gate.
    pub is_gated: bool,
}

impl Sweeping<'_> {
    /// Refuses what cannot be done with these options.
    pub fn check(&self, options: &Options) -> Result<()> {
        if self.is_gated && options.count.is_some() {
            return Err(Error::invalid(
                "a fixed count gives no verdict for --fail-on-regression; leave out --count and unset COUNT",
            ));
        }
        if self.resume {
            self.needed_file()?;
        }
        Ok(())
    }

    pub(crate) fn needed_file(&self) -> Result<&Path> {
        self.file.ok_or_else(|| {
            Error::invalid("--resume and --slurm need the result's file; add --json FILE")
        })
    }
}

impl Harness {
    /// A harness that has not been stopped, and shows no progress.
    pub fn new(registry: Registry, logger: Arc<dyn Logger>, isolation: Isolation) -> Self {
        Self {
            registry,
            logger,
            display: Arc::new(|_| {}),
            timer: Arc::new(Monotonic::default()),
            isolation,
            stop: Arc::default(),
        }
    }

    /// `display` is called a few times a second, and never while a batch is being timed.
    #[must_use]
    pub fn showing(self, display: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Self {
        Self { display: Arc::new(display), ..self }
    }

    /// Setting this, from any thread or a signal handler, ends a run with what has finished.
    pub fn stop_flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.stop)
    }

    pub(crate) fn host(&self, options: &Options) -> Result<Host> {
        Ok(Host {
            registry: self.registry.clone(),
            logger: Arc::clone(&self.logger),
            timer: Arc::clone(&self.timer),
            progress: Reporter::new(Arc::clone(&self.display), Arc::clone(&self.logger)),
            isolation: self.isolation,
            scratch: Scratch::new()?,
            shared: Arc::new(SharedMemory::new()?),
            stop: Arc::clone(&self.stop),
            timeout: options.timeout,
            scripting: Scripting {
                python: options.python.clone(),
                timeout: options.timeout,
                seed: options.seed,
                memory_bytes: Memory::now().available_bytes.min(f64::MAX),
            },
            kept: Mutex::default(),
        })
    }

    /// Each backend's devices, or why it has none.
    pub fn devices(&self) -> Result<Vec<BackendDevices>> {
        let options = Options::default();
        let host = self.host(&options)?;
        let mut planner = Planner::new(&host, &options);
        self.registry.iter().map(|backend| planner.devices(backend.name()).cloned()).collect()
    }

    /// Verifies, times and compares. An error means that nothing was measured: what goes wrong
    /// with one target is in its row.
    pub fn run(&self, workloads: &[Workload], options: &Options) -> Result<Results> {
        let finished = self.run_sweep(workloads, options, &Sweeping::default())?;
        finished.failure.map_or(Ok(finished.results), Err)
    }

    /// As [`Harness::run`], for a part of the plan, with a journal or with a gate.
    pub fn run_sweep(
        &self,
        workloads: &[Workload],
        options: &Options,
        sweeping: &Sweeping<'_>,
    ) -> Result<FinishedRun> {
        sweeping.check(options)?;
        let turn = Turn::take(sweeping.when_busy, &self.stop, &*self.logger)?;
        let host = self.host(options)?;
        let workloads = &outline_all(&host, workloads, options)?;
        preflight::check(workloads, options, &self.registry)?;
        if self.isolation != Isolation::Workers && !options.concurrency.is_empty() {
            return Err(Error::invalid(
                "concurrency needs a process for each target; use `main_with`",
            ));
        }
        options.save_outputs.as_deref().map_or(Ok(()), make_folder)?;
        let mut environment = environment::capture(workloads, options, self.isolation);

        let mut planner = Planner::new(&host, options);
        let mut plan = Plan::new(workloads, options, &mut planner)?;
        environment.against_commit = plan.against_commit.take();
        environment.backends = planner.found.values().cloned().collect();
        let mut journal = self.open_journal(workloads, &plan, options, sweeping, environment)?;
        plan.is_sweep = sweeping.shard.is_some() || plan.cases.len() > 1;
        plan.cases.retain(|(index, case)| {
            let is_in_shard = sweeping.shard.is_none_or(|(own, all)| index % all + 1 == own);
            is_in_shard && !journal.has(&case.name())
        });

        let cases =
            Cases { host: &host, options, shard: sweeping.shard.map(|(own, _)| own), turn: &turn };
        let stopped = cases.run(&plan, &mut planner, &mut journal).err();
        let (unfinished, error) = stopped.map(|stopped| *stopped).unzip();
        let mut results = journal.close(unfinished);
        if results.sweep.parts.is_empty() {
            results.environment.backends = planner.found.into_values().collect();
        }
        let finished = FinishedRun {
            results,
            failure: error.filter(|error| error.kind() != ErrorKind::Interrupted),
            is_shard: sweeping.shard.is_some(),
            file: sweeping.file.map(Path::to_owned),
            is_resumed: sweeping.resume,
            shards_folder: None,
        };
        Ok(finished.with_gate(sweeping.is_gated))
    }

    fn open_journal(
        &self,
        workloads: &[Workload],
        plan: &Plan,
        options: &Options,
        sweeping: &Sweeping<'_>,
        environment: Environment,
    ) -> Result<Journal> {
        let mut sweep = Sweep::default();
        sweep.thinned =
            plan.targets().filter(|target| target.device().is_some()).count() > MOST_UNTHINNED;
        sweep.shards = sweeping.shard.map(|(_, all)| all);
        if sweeping.file.is_some() || sweeping.shard.is_some() {
            sweep.plan = describe_plan(workloads.iter().chain(&plan.old_versions), options)?;
        }
        let mut part = Part::default();
        part.shard = sweeping.shard.map(|(own, _)| own);
        part.environment = environment;
        match sweeping.file {
            None => Ok(Journal::in_memory(sweep, part)),
            Some(file) => Journal::beside(file, sweeping.resume, sweep, part, &*self.logger),
        }
    }
}

/// Bad input that only running shows costs a sweep one case, and a run of one case all.
fn refuse_if_alone(plan: &Plan, failed: &[(Target, Error)]) -> Result<()> {
    match failed.iter().find(|(_, error)| error.kind() == ErrorKind::Invalid) {
        Some((target, error)) if !plan.is_sweep => Err(error.clone().at(&target.workload)),
        _ => Ok(()),
    }
}

/// The loop over a run's cases.
struct Cases<'a> {
    host: &'a Host,
    options: &'a Options,
    shard: Option<usize>,
    turn: &'a Turn,
}

impl Cases<'_> {
    fn compile(&self, plan: &Plan, planner: &mut Planner<'_>, journal: &mut Journal) -> Result<()> {
        let mut targets: Vec<_> = plan.targets().cloned().collect();
        // A reference runs even where the options leave it out.
        for first in plan.cases.iter().filter_map(|(_, case)| case.targets.first()) {
            targets.extend(planner.reference(first)?);
        }
        compile_ahead(self.host, &targets, plan.cases.len() > 1)?;
        journal.add_built_with(self.host.scratch.path())
    }

    /// Adds each case to the journal. What stops it comes with the rows that the journal lacks.
    fn run(
        &self,
        plan: &Plan,
        planner: &mut Planner<'_>,
        journal: &mut Journal,
    ) -> Result<(), Box<(Finished, Error)>> {
        self.compile(plan, planner, journal).map_err(|error| (Finished::default(), error))?;
        let rows = Rows::new(self.options);
        let all_targets = plan.targets().count() as f64;
        let mut done = 0.0;
        for (index, case) in &plan.cases {
            let mut found = Finished { index: *index, case: case.name(), ..Finished::default() };
            log!(&*self.host.logger, Level::Info, "measuring {}", found.case);
            let share = case.targets.len() as f64 / all_targets;
            self.host.progress.begin_case(&found.case, [done, done + share]);
            done += share;

            let random =
                Xoshiro256PlusPlus::seed_from_u64(self.options.seed.wrapping_add(*index as u64));
            let mut surveyor = Surveyor { host: self.host, options: self.options, planner };
            let outcome = surveyor.survey(case).and_then(|Surveyed { plan: case, failed }| {
                refuse_if_alone(plan, &failed)?;
                found
                    .rows
                    .extend(failed.into_iter().map(|(target, error)| rows.failed(&target, error)));
                CaseRun::new(self.host, self.options, &case, &rows, random)
                    .run(planner, journal, &mut found)
            });
            self.host.kept().clear();
            for row in &mut found.rows {
                row.shard = self.shard;
                if row.time.is_some() {
                    row.warnings.extend(self.turn.warning.clone());
                }
            }
            let noted = journal.add_built_with(self.host.scratch.path());
            match outcome {
                Ok(()) => {
                    journal.add(found).and(noted).map_err(|error| (Finished::default(), error))?
                }
                Err(error) => return Err(Box::new((found, error))),
            }
        }
        Ok(())
    }
}
