//! A workload as a group of criterion's benchmarks.

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput};
use kernmark_core::{Batch, Cache, Error, ErrorKind, Level, Result, log};

use super::standard::Standard;
use super::{Harness, preflight};
use crate::measure::{Failure, Record, Seat, Step};
use crate::plan::{Planner, Target};
use crate::worker::Slice;
use crate::workload::{Work, describe_point};
use crate::{LaunchMode, Options, Verification, Workload};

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
        preflight::check(std::slice::from_ref(workload), options, &self.registry)?;
        let (host, _scratch) = self.host(options)?;
        let mut planner = Planner::new(&host, options);
        options.backends.iter().try_for_each(|backend| planner.devices(backend).map(drop))?;
        let mut group = criterion.benchmark_group(&workload.name);
        let (mut failures, mut benchmarks) = (Vec::new(), 0);
        for case in &workload.cases {
            let mut targets = planner.targets(&workload.name, case, None)?;
            targets.retain(|target| {
                let skip = |why: &String| {
                    log!(&*self.logger, Level::Warning, "{} is skipped: {why}", target.id())
                };
                target.program().inspect_err(skip).is_ok()
            });
            let Some(first) = targets.first() else { continue };
            let (reference, standard) = (planner.reference(first)?, OnceCell::new());
            throughput(case.work).map(|work| group.throughput(work));
            for target in &targets {
                // criterion calls the routine only for what its filter lets through.
                let prepare = || {
                    let all: Vec<_> = targets.iter().collect();
                    let made = standard
                        .get_or_init(|| Standard::new(&host, options, &all, reference.as_ref()));
                    let (standard, record) = made.as_ref().map_err(Error::clone)?;
                    if let Some(failure) = record.as_ref().and_then(|record| record.failure.clone())
                    {
                        return Err(error_of(failure).at("the reference").into());
                    }
                    let is_reference = standard.is_reference(target);
                    let mut seat = Seat::new(
                        &host,
                        options,
                        (target, is_reference),
                        &standard.verifier,
                        Record::default(),
                    );
                    seat.start(None, false)?;
                    let own = seat
                        .record
                        .first
                        .iter()
                        .flat_map(|(prepared, _)| &prepared.details.warnings);
                    for warning in
                        own.chain(&seat.record.warnings).chain(&standard.verifier.warnings)
                    {
                        log!(&*self.logger, Level::Warning, "{}: {}", target.id(), warning.message);
                    }
                    if standard.verifier.verification(is_reference) == Verification::Unverified {
                        log!(
                            &*self.logger,
                            Level::Warning,
                            "{} is unverified; name a reference",
                            target.id()
                        );
                    }
                    Ok(seat)
                };
                let mut seat = None;
                let routine = |bencher: &mut criterion::Bencher<'_>| {
                    let seat = seat.get_or_insert_with(|| or_leave(prepare()));
                    bencher.iter_custom(|iterations| or_leave(time(seat, options, iterations)));
                };
                let ran = catch_unwind(AssertUnwindSafe(|| {
                    group.bench_function(id(target), routine);
                }));
                let outcome = match ran.map_err(|thrown| thrown.downcast::<Failure>()) {
                    Ok(()) => seat.as_mut().map_or(Ok(()), Seat::finish),
                    Err(Ok(failure)) => Err(*failure),
                    Err(Err(criterions_own)) => resume_unwind(criterions_own),
                };
                failures.extend(outcome.err().map(|failure| error_of(failure).at(target.id())));
                benchmarks += 1;
            }
        }
        group.finish();
        let messages: Vec<_> = failures.iter().map(Error::to_string).collect();
        match failures.first() {
            Some(first) => Err(Error::new(first.kind(), messages.join("\n"))),
            None if benchmarks == 0 => {
                let message = format!(
                    "no device here can run `{}`; turn on its backends' features",
                    workload.name
                );
                Err(Error::new(ErrorKind::Unavailable, message))
            }
            None => Ok(()),
        }
    }
}

/// A routine has no way to fail but to unwind. This does so without a panic's message.
fn or_leave<T>(step: Step<T>) -> T {
    step.unwrap_or_else(|failure| resume_unwind(Box::new(failure)))
}

fn error_of(failure: Failure) -> Error {
    match failure {
        Failure::Wrong(why) => Error::invalid(format!("wrong: {why}")),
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
fn time(seat: &mut Seat<'_>, options: &Options, mut left: u64) -> Step<Duration> {
    let has_clock = seat.target.device().is_some_and(|device| device.device_clock);
    let most = match (options.cache, options.launch) {
        (Cache::Warm, LaunchMode::Batch) if has_clock => MOST_ON_A_DEVICE,
        (Cache::Warm, LaunchMode::Batch) => u64::MAX,
        _ => 1,
    };
    let (mut total_ns, mut lost) = (0.0, 0);
    while left > 0 {
        let batch = Batch::new(left.min(most), options.cache).counted();
        let timed = seat.worker()?.slice(Slice { batch, batches: 1, lead_in: 0 })?;
        match if has_clock { timed.device_ns[0] } else { Some(timed.host_ns[0] as f64) } {
            Some(ns) => (total_ns, left, lost) = (total_ns + ns, left - batch.iterations, 0),
            None if lost < 8 => lost += 1,
            None => {
                let message = "the device's timestamps are unusable; `kernmark run` falls back to the host's clock";
                return Err(Error::new(ErrorKind::Unavailable, message).into());
            }
        }
    }
    Ok(Duration::from_nanos(total_ns.round() as u64))
}
