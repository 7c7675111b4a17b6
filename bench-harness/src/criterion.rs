//! A workload as a group of criterion's benchmarks.

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, BenchmarkId, Criterion, Throughput};
use kernmark_core::text::describe_point;
use kernmark_core::{Batch, Cache, Error, Level, Result, Values, log};
use kernmark_results::Verification;
use kernmark_workload::{Work, Workload};

use crate::record::{Attempt, Failure, Record};
use crate::resolve::{are_all_known, preflight};
use crate::targets::{Placer, Target};
use crate::time::{Conditions, TargetState};
use crate::verify::{Effort, Verifier, right_answers};
use crate::warmup::Goal;
use crate::worker::{Host, Slice, Worker};
use crate::{Harness, LaunchMode, Options};

/// A device records every launch of a batch before it starts, so long batches are cut up.
const MOST_ON_A_DEVICE: u64 = 1024;

impl Harness {
    /// Adds a benchmark for each target that can run. The error names each one that failed.
    pub fn criterion(
        &self,
        criterion: &mut Criterion,
        workload: &Workload,
        options: &Options,
    ) -> Result<()> {
        if !are_all_known(std::slice::from_ref(workload)) {
            return Err(Error::invalid(
                "criterion takes no Python file; use `kernmark run`, or a manifest's step",
            ));
        }
        preflight::check(std::slice::from_ref(workload), options, &self.registry)?;
        let host = self.host(options)?;
        let mut placer = Placer::new(&host, options);
        for backend in &options.backends {
            placer.devices(backend)?;
        }
        let mut group = criterion.benchmark_group(&workload.name);
        let mut outcomes = Vec::new();
        for case in &workload.cases {
            let _answers = host.shared.scope()?;
            let targets = runnable(placer.targets(&workload.name, case, None)?, &host);
            let Some(first) = targets.first() else { continue };
            let reference = placer.reference(first)?;
            if let Some(work) = throughput(case.work) {
                group.throughput(work);
            }
            let benches = CaseBenches {
                host: &host,
                options,
                targets: &targets,
                reference,
                verifier: OnceCell::new(),
            };
            for target in &targets {
                outcomes.push(
                    benches
                        .run(target, &mut group)
                        .map_err(|failure| error_of(failure).at(target.id())),
                );
            }
        }
        group.finish();
        if outcomes.is_empty() {
            let message = format!(
                "no device here can run `{}`; turn on its backends' features",
                workload.name
            );
            return Err(Error::unavailable(message));
        }
        let failures: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
        let messages: Vec<_> = failures.iter().map(Error::to_string).collect();
        failures.first().map_or(Ok(()), |first| Err(Error::new(first.kind(), messages.join("\n"))))
    }
}

fn runnable(mut targets: Vec<Target>, host: &Host) -> Vec<Target> {
    targets.retain(|target| match target.program() {
        Ok(_) => true,
        Err(why) => {
            log!(&*host.logger, Level::Warning, "{} is skipped: {why}", target.id());
            false
        }
    });
    targets
}

/// The benchmarks of one case. Nothing is prepared until criterion's filter lets a target through.
struct CaseBenches<'a> {
    host: &'a Host,
    options: &'a Options,
    targets: &'a [Target],
    reference: Option<Target>,
    verifier: OnceCell<Attempt<Verifier>>,
}

impl CaseBenches<'_> {
    fn run(&self, target: &Target, group: &mut BenchmarkGroup<'_, WallTime>) -> Attempt {
        let mut state = None;
        let routine = |bencher: &mut criterion::Bencher<'_>| {
            let state = state.get_or_insert_with(|| or_leave(self.prepare(target)));
            bencher.iter_custom(|iterations| or_leave(time(state, iterations)));
        };
        let ran = catch_unwind(AssertUnwindSafe(|| {
            group.bench_function(id(target), routine);
        }));
        match ran.map_err(|thrown| thrown.downcast::<Failure>()) {
            Ok(()) => state.as_mut().map_or(Ok(()), |state| state.finish(true)),
            Err(Ok(failure)) => Err(*failure),
            Err(Err(criterions_own)) => resume_unwind(criterions_own),
        }
    }

    fn verifier(&self) -> Attempt<&Verifier> {
        let found = self.verifier.get_or_init(|| {
            let targets: Vec<_> = self.targets.iter().collect();
            let (verifier, run) =
                right_answers(self.host, self.options, &targets, self.reference.clone(), None)?;
            match run.and_then(|run| run.record.failure) {
                Some(failure) => Err(error_of(failure).at("the reference").into()),
                None => Ok(verifier),
            }
        });
        found.as_ref().map_err(Failure::clone)
    }

    /// A target that has passed every check, and is ready to be timed. Each decides on its own values,
    /// since the others may never be prepared.
    fn prepare<'a>(&'a self, target: &'a Target) -> Attempt<TargetState<'a>> {
        let verifier = self.verifier()?;
        let renews =
            self.options.values == Some(Values::New) || target.case.is_any_input_overwritten();
        let conditions = Conditions { host: self.host, options: self.options, renews };
        let mut state = TargetState::new(conditions, target, verifier, Record::default());
        state.start(Worker::start(self.host)?, None)?;
        state.calibrate()?;
        state.warm_fully(&Goal::BRIEF)?;
        state.verify_after(Effort::Full)?;
        state.conditions.renews |= state.record.repeats_are_faster.is_some();
        let worker = state.take_worker()?;
        state.start(worker, None)?;
        self.log_warnings(&state, verifier);
        Ok(state)
    }

    fn log_warnings(&self, state: &TargetState<'_>, verifier: &Verifier) {
        let (id, record, logger) = (state.target.id(), &state.record, &*self.host.logger);
        let of_build = record.first.iter().flat_map(|first| &first.prepared.details.warnings);
        for warning in of_build
            .chain(&record.repeats_are_faster)
            .chain(&record.times.warnings)
            .chain(&record.findings.warnings)
            .chain(&verifier.warnings)
        {
            log!(logger, Level::Warning, "{id}: {}", warning.message);
        }
        if verifier.verification(state.target) == Verification::Unverified {
            log!(logger, Level::Warning, "{id} is unverified; name a reference");
        }
    }
}

/// A routine has no way to fail but to unwind. This does so without a panic's message.
fn or_leave<T>(step: Attempt<T>) -> T {
    step.unwrap_or_else(|failure| resume_unwind(Box::new(failure)))
}

fn error_of(failure: Failure) -> Error {
    match failure {
        Failure::Wrong(why) => Error::invalid(format!("wrong: {why}")),
        Failure::Skipped(why) => Error::unavailable(why),
        Failure::Error(error) => error,
    }
}

fn id(target: &Target) -> BenchmarkId {
    match describe_point(&target.case.axes) {
        point if point.is_empty() => BenchmarkId::from_parameter(target.name()),
        point => BenchmarkId::new(target.name(), point),
    }
}

fn throughput(work: Work) -> Option<Throughput> {
    let whole = |amount: f64| amount as u64;
    match (work.flops.or(work.samples).map(whole), work.bytes.map(whole)) {
        (Some(elements), Some(bytes)) => Some(Throughput::ElementsAndBytes { elements, bytes }),
        (elements, bytes) => elements.map(Throughput::Elements).or(bytes.map(Throughput::Bytes)),
    }
}

/// The time of so many iterations, by the device's clock where it has one.
fn time(state: &mut TargetState<'_>, mut left: u64) -> Attempt<Duration> {
    let Conditions { options, renews, .. } = state.conditions;
    let has_clock = state.target.device().is_some_and(|device| device.device_clock);
    let is_batched = options.cache == Cache::Warm && options.launch == LaunchMode::Batch && !renews;
    let most = match (is_batched, has_clock) {
        (true, true) => MOST_ON_A_DEVICE,
        (true, false) => u64::MAX,
        (false, _) => 1,
    };
    let mut total_ns = 0.0;
    let mut lost_in_a_row = 0;
    while left > 0 {
        let batch = Batch::new(left.min(most), options.cache).counted();
        let timed =
            state.worker()?.slice(Slice { batch, batches: 1, lead_in: 0, renews, trial: None })?;
        let reading = if has_clock { timed.device_ns[0] } else { Some(timed.host_ns[0] as f64) };
        if let Some(ns) = reading {
            total_ns += ns;
            left -= batch.iterations;
            lost_in_a_row = 0;
        } else if lost_in_a_row < 8 {
            lost_in_a_row += 1;
        } else {
            let message = "the device's timestamps are unusable; `kernmark run` falls back to the host's clock";
            return Err(Error::unavailable(message).into());
        }
    }
    Ok(Duration::from_nanos(total_ns.round() as u64))
}
