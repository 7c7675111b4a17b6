//! Plans a run, and goes through its cases.

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use kernmark_core::script::Scripting;
use kernmark_core::{Error, ErrorKind, Level, Logger, Registry, Result, log};
use kernmark_host::sources;
use kernmark_results::merge::Finished;
use kernmark_results::{BackendDevices, Environment, Isolation, Part, Results, Sweep};
use kernmark_workload::{Memory, Workload};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use rustix::process::{Signal, set_parent_process_death_signal};

use super::case::CaseRun;
use super::known::{Known, KnownCase};
use super::{FinishedRun, environment};
use crate::Options;
use crate::compile::compile_ahead;
use crate::journal::Journal;
use crate::plan::{CasePlan, Plan, PlannedCase};
use crate::progress::{Display, Progress, Reporter};
use crate::record::Failure;
use crate::resolve::{Resolved, Surveyed, Surveyor, describe_plan, with_seed};
use crate::rows::Rows;
use crate::scratch::Scratch;
use crate::shared::SharedMemory;
use crate::targets::{Placer, Target};
use crate::turn::{Turn, WhenBusy};
use crate::verify::{RERUN, make_folder};
use crate::worker::{Host, Monotonic, Sharing, Timer};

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

    /// One for the runs that are part of a larger task. It stops with this one, and shows nothing.
    pub(crate) fn within(&self, logger: Arc<dyn Logger>) -> Self {
        let (timer, stop) = (Arc::clone(&self.timer), self.stop_flag());
        Self { timer, stop, ..Self::new(self.registry.clone(), logger, self.isolation) }
    }

    /// Where a task that begins with this file is run.
    pub(crate) fn environment(&self, file: &Path, options: &Options) -> Environment {
        environment::capture(Some(file), options, self.isolation)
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
                seed: options.seed,
                confines: !options.no_confine,
                memory_bytes: Memory::now().available_bytes.min(f64::MAX),
            },
            sharing: Sharing::Alone,
            kept: Mutex::default(),
        })
    }

    /// Each backend's devices, or why it has none.
    pub fn devices(&self) -> Result<Vec<BackendDevices>> {
        let options = Options::default();
        let host = self.host(&options)?;
        let mut placer = Placer::new(&host, &options);
        self.registry.iter().map(|backend| placer.devices(backend.name()).cloned()).collect()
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
        let options = &with_seed(options, workloads);
        let mut host = self.host(options)?;
        if sweeping.when_busy == WhenBusy::TakeTurns {
            set_parent_process_death_signal(Some(Signal::TERM))
                .map_err(|error| Error::unavailable(error.to_string()))?;
            host.sharing = Sharing::WithParts { parent: std::os::unix::process::parent_id() };
        }
        self.run_on(&host, workloads, options, sweeping, &turn, None)
    }

    /// With `known`, it takes what earlier runs have learnt, and adds to that.
    pub(super) fn run_on(
        &self,
        host: &Host,
        workloads: &[Workload],
        options: &Options,
        sweeping: &Sweeping<'_>,
        turn: &Turn,
        mut known: Option<&mut Known>,
    ) -> Result<FinishedRun> {
        let resolved = Resolved::new(host, workloads, options)?;
        if self.isolation != Isolation::Workers && !options.concurrency.is_empty() {
            return Err(Error::invalid(
                "concurrency needs a process for each target; use `main_with`",
            ));
        }
        options.save_outputs.as_deref().map_or(Ok(()), make_folder)?;
        let first_file = workloads.iter().find_map(|workload| workload.path.as_deref());
        let mut environment = environment::capture(first_file, options, self.isolation);

        let mut placer = Placer::new(host, options);
        placer.card =
            sweeping.shard.filter(|_| host.sharing != Sharing::Alone).map_or(0, |(own, _)| own - 1);
        placer.found.extend(known.iter().flat_map(|known| known.devices.clone()));
        let mut plan = Plan::new(resolved.cases, options, &mut placer)?;
        known.iter_mut().for_each(|known| known.devices.clone_from(&placer.found));
        environment.against_commit = resolved.against_commit;
        environment.changed_workloads = resolved.changed_workloads.into_iter().collect();
        environment.backends = placer.found.values().cloned().collect();
        let mut journal =
            self.open_journal(&resolved.workloads, &plan, options, sweeping, environment)?;
        plan.is_sweep |= sweeping.shard.is_some();
        plan.cases.retain(|case| {
            let is_in_shard = sweeping.shard.is_none_or(|(own, all)| case.index % all + 1 == own);
            is_in_shard && !journal.has(&case.name)
        });

        let mut cases = Cases {
            host,
            known,
            options,
            shard: sweeping.shard.map(|(own, _)| own),
            turn,
            gated: if sweeping.is_gated { plan.comparisons.max(1) } else { 1 },
        };
        let stopped = cases.run(&plan, &mut placer, &mut journal).err();
        let (unfinished, error) = stopped.map(|stopped| *stopped).unzip();
        let mut results = journal.close(unfinished);
        if results.sweep.parts.is_empty() {
            results.environment.backends = placer.found.into_values().collect();
        }
        let finished = FinishedRun {
            results,
            failure: error.filter(|error| error.kind() != ErrorKind::Interrupted),
            read: sources::noted(host.scratch.path()).into_keys().map(Into::into).collect(),
            is_shard: sweeping.shard.is_some(),
            file: sweeping.file.map(Path::to_owned),
            is_resumed: sweeping.resume,
            shards_folder: None,
        };
        // Bad input that showed only when it ran leaves nothing to save.
        if let Some(refusal) =
            finished.failure.as_ref().filter(|own| own.kind() == ErrorKind::Invalid)
            && finished.has_nothing_to_save()
        {
            finished.remove_working_files();
            return Err(refusal.clone());
        }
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
            sweep.plan = describe_plan(workloads.iter(), options)?;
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
fn refuse_if_alone(plan: &Plan, failed: &[(Target, Failure)]) -> Result<()> {
    match failed.iter().find(|(_, failure)| failure.is(ErrorKind::Invalid)) {
        Some((target, Failure::Error(error))) if !plan.is_sweep => {
            Err(error.clone().at(&target.workload))
        }
        _ => Ok(()),
    }
}

/// The loop over a run's cases.
struct Cases<'a> {
    host: &'a Host,
    options: &'a Options,
    known: Option<&'a mut Known>,
    shard: Option<usize>,
    turn: &'a Turn,
    /// The comparisons that the gate will correct for, or 1.
    gated: usize,
}

impl Cases<'_> {
    fn compile(&self, plan: &Plan, placer: &mut Placer<'_>, journal: &mut Journal) -> Result<()> {
        let mut targets: Vec<_> = plan.targets().cloned().collect();
        // A reference runs even where the options leave it out.
        for first in plan.cases.iter().filter_map(|case| case.targets.first()) {
            targets.extend(placer.reference(first)?);
        }
        compile_ahead(self.host, &targets, plan.cases.len() > 1)?;
        journal.add_built_with(self.host.scratch.path())
    }

    /// Completes a case, plans it and runs it.
    fn run_one(
        &mut self,
        plan: &Plan,
        case: &PlannedCase,
        rows: &Rows<'_>,
        placer: &mut Placer<'_>,
        journal: &mut Journal,
        found: &mut Finished,
    ) -> Result<()> {
        let (host, gated, mut options) = (self.host, self.gated, self.options.clone());
        options.verify_only |= !case.versions.new.policy.is_timed;
        let (options, stays, mut unknown) = (&options, self.known.is_some(), KnownCase::default());
        let known = match &mut self.known {
            Some(known) => {
                let key = Known::key(&case.versions.new, options);
                if known.latest.replace(key.clone()).as_ref() != Some(&key) {
                    host.kept().clear();
                }
                known.cases.entry(key).or_default()
            }
            None => &mut unknown,
        };
        let Surveyed { versions, failed } =
            Surveyor { host, options, placer, known: stays.then_some(&mut known.survey) }
                .survey(&case.versions)?;
        refuse_if_alone(plan, &failed)?;
        found
            .rows
            .extend(failed.into_iter().map(|(target, failure)| rows.failed(&target, failure)));
        let Some(versions) = versions else { return Ok(()) };
        let case_plan = CasePlan::new(&versions, options, placer)?;
        let random =
            Xoshiro256PlusPlus::seed_from_u64(options.seed.wrapping_add(case.index as u64));
        let run = CaseRun::new(host, options, &case_plan, rows, random, gated);
        run.run(placer, journal, found, stays.then_some(&mut known.sides))
    }

    /// Adds each case to the journal. What stops it comes with the rows that the journal lacks.
    fn run(
        &mut self,
        plan: &Plan,
        placer: &mut Placer<'_>,
        journal: &mut Journal,
    ) -> Result<(), Box<(Finished, Error)>> {
        self.compile(plan, placer, journal).map_err(|error| (Finished::default(), error))?;
        let rows = Rows::new(self.options);
        let all_targets = plan.targets().count() as f64;
        let mut done = 0.0;
        for case in &plan.cases {
            let mut found =
                Finished { index: case.index, case: case.name.clone(), ..Finished::default() };
            log!(&*self.host.logger, Level::Info, "measuring {}", found.case);
            let share = case.targets.len() as f64 / all_targets;
            self.host.progress.begin_case(&found.case, [done, done + share]);
            done += share;

            let outcome = self.run_one(plan, case, &rows, placer, journal, &mut found);
            // The process that gives right answers has run nothing but the reference.
            self.host.kept().retain(|(key, _)| self.known.is_some() && key.starts_with(RERUN));
            self.host.progress.begin_phase("");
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
