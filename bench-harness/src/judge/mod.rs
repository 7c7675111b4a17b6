//! Turns what was measured into results. Nothing here runs anything.

mod comparison;
mod conditions;
mod doubts;
mod layers;
mod time;
mod timeline;

use kernmark_core::{Body, Cache, ErrorKind, Threading, Warning};

use crate::measure::{Failure, Record};
use crate::plan::Target;
use crate::{Clock, Options, Status, TargetResult, Throughput, Verification, WarmupResult};
pub use comparison::{Pairing, compare_rows, gate};

/// The chance that an interval misses.
pub const RISK: f64 = 0.05;

/// A target's row before it has run, which is all that a skipped one gets.
pub fn blank_row(target: &Target, options: &Options) -> TargetResult {
    let (case, form) = (&target.case, target.form());
    TargetResult {
        id: target.id(),
        workload: target.workload.clone(),
        axes: target.axes(),
        variant_axes: form.axes.keys().cloned().collect(),
        pinned: case.pinned.clone(),
        variant: form.variant.clone(),
        model: form.bodies.iter().find_map(|(_, body)| match body {
            Body::Model(path) => Some(path.display().to_string()),
            _ => None,
        }),
        backend: target.backend.clone(),
        device: target.device().map(|device| device.name.clone()).unwrap_or_default(),
        against: target.against.clone(),
        reason: target.program().err(),
        cache: options.cache,
        inputs: case.described_inputs(),
        ..TargetResult::default()
    }
}

/// The row of a target that was measured. `verification` is what it earned if no check failed.
pub fn row(
    target: &Target,
    options: &Options,
    record: Record,
    verification: Verification,
) -> TargetResult {
    let mut row = blank_row(target, options);
    row.accuracy = record.accuracy;
    if let Some((prepared, first_run_ns)) = record.first {
        row.build = prepared.details.facts;
        row.warnings = prepared.details.warnings;
        if let Threading::Threads(threads) = prepared.threading {
            row.threads = Some(threads);
        }
        if record.failure.is_none() {
            (row.compile_ns, row.first_run_ns) =
                (Some(prepared.compile_ns as f64), Some(first_run_ns as f64));
        }
    }
    match record.failure {
        Some(Failure::Wrong(why)) => {
            return TargetResult {
                status: Status::Wrong,
                verification: Verification::Failed,
                reason: Some(why),
                ..row
            };
        }
        Some(Failure::Error(error)) => {
            let status = match error.kind() {
                ErrorKind::Timeout => Status::Timeout,
                ErrorKind::Crashed => Status::Crashed,
                _ => Status::Failed,
            };
            let mut reason = error.to_string();
            if status == Status::Crashed && target.case.is_model() {
                reason += "; if it cannot take generated inputs, give real ones with --input";
            }
            return TargetResult { status, reason: Some(reason), ..row };
        }
        None => {
            (row.status, row.verification, row.samples) =
                (Status::Ok, verification, record.generations)
        }
    }

    let samples = &row.samples;
    let (clock, clock_doubt) = time::best_clock(samples);
    let (time, sorted_times) = time::summarise(samples, clock);
    let unsteady = doubts::unsteady(samples, clock, record.unsettled);
    row.warmup = WarmupResult { steady: unsteady.is_none(), ..time::warmup(samples) };
    row.warnings.extend(record.warnings.into_iter().chain(clock_doubt).chain(unsteady));
    row.warnings.extend(doubts::of_time(&time, sorted_times, record.overhead_ns));
    row.warnings.extend(doubts::skipped_work(samples, &record.checked_ns, record.overhead_ns));
    if row.cache == Cache::Cold && row.threads.is_some_and(|threads| threads > 1) {
        let message =
            "only one core's own caches are flushed, so it is partly warm; use --threads 1";
        row.warnings.push(Warning::new("partly-cold", message));
    }
    row.host_time = (clock == Clock::Device).then(|| time::summarise(samples, Clock::Host).0);

    let (work, per_second) = (target.case.work, |amount: f64| amount / time.median_ns * 1e9);
    row.throughput = work.bytes.or(work.flops).or(work.samples).map(|_| Throughput {
        bytes_per_second: work.bytes.map(per_second),
        flops_per_second: work.flops.map(per_second),
        samples_per_second: work.samples.map(per_second),
    });
    row.time = Some(time);
    conditions::add(&mut row, &record.usage);
    if let Some(profile) = record.profile {
        layers::add(&mut row, profile);
        target.form().model.iter().for_each(|model| crate::engines::trace_layers(&mut row, model));
        row.timeline = timeline::typical(&row.spans);
    }
    crate::peak::add_ceilings(&mut row, target);
    row
}
