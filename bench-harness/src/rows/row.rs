//! The row of one target.

use std::os::unix::process::ExitStatusExt;

use indexmap::IndexMap;
use kernmark_core::axis;
use kernmark_core::codes::Code;
use kernmark_core::{Cache, ErrorKind, Threading, Warning};
use kernmark_results::judge::Timing;
use kernmark_results::{Phase, Status, TargetResult, Throughput, Verification, judge, stats};

use super::align::trace_layers;
use super::feedback::add_feedback;
use super::generation::generation;
use crate::Options;
use crate::buffers::accuracy;
use crate::ceilings::Ceilings;
use crate::record::{Failure, FirstRun, Launching, Record, Times, add_time_off_the_clock};
use crate::targets::Target;
use crate::verify::Verifier;
use crate::worker::Usage;

/// Makes the rows of one run.
pub struct Rows<'a> {
    options: &'a Options,
    ceilings: Ceilings,
}

impl<'a> Rows<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, ceilings: Ceilings::default() }
    }

    /// A target's row before it has run, which is all that a skipped one gets.
    pub fn blank(&self, target: &Target) -> TargetResult {
        let (case, configuration) = (&target.case, target.configuration());
        let mut row = TargetResult::default();
        row.id = target.id();
        row.workload.clone_from(&target.workload);
        (row.axes, row.text_axes) = axis::split(target.axes());
        row.variant_axes = target.own_axes().into_keys().collect();
        row.pinned.clone_from(&case.pinned);
        row.chosen.clone_from(&case.settings);
        row.variant.clone_from(&configuration.variant);
        let files = configuration.bodies.iter().flat_map(|(_, body)| body.files());
        let file = files.last().filter(|_| configuration.graph.is_some());
        row.model = file.map(|path| path.display().to_string());
        row.problem = !case.policy.is_trusted;
        row.backend.clone_from(&target.backend);
        row.device = target.device().map(|device| device.name.clone()).unwrap_or_default();
        row.against.clone_from(&target.against);
        row.reason = target.program().err();
        row.cache = self.options.cache;
        row.inputs = case.described_inputs();
        if let Some(name) = target.unmeasured_change.as_ref().and_then(|path| path.file_name()) {
            let message = format!("{} has changed, and nothing here runs it", name.display());
            row.warnings.push(Warning::new(Code::UnmeasuredChange, message));
        }
        row
    }

    /// The row of a target that could not be started.
    pub fn failed(&self, target: &Target, failure: Failure) -> TargetResult {
        let mut row = self.blank(target);
        add_failure(&mut row, failure, target);
        with_feedback(row, &[], "")
    }

    /// The row of a target that has its times or its failure.
    pub fn measured(
        &self,
        target: &Target,
        record: Record,
        verifier: &Verifier,
        renews: bool,
    ) -> TargetResult {
        let mut row = self.blank(target);
        (row.values, row.restored) = target.values(renews);
        row.accuracy = accuracy(&record.findings.nearness);
        if let Some(accuracy) = &mut row.accuracy {
            accuracy.spreads = record.findings.spreads;
        }
        if let Some(first) = record.first {
            add_first_run(&mut row, first);
        }
        if target.concurrency > Some(1) {
            row.threads = target.threads;
        }
        if let Some(failure) = record.failure {
            add_failure(&mut row, failure, target);
            return with_feedback(row, &[], &record.printed);
        }
        row.status = Status::Ok;
        row.warnings.extend(record.repeats_are_faster);
        self.add_times(&mut row, record.times, target);
        let longest = record.findings.examined.longest.clone();
        verifier.conclude(&mut row, target, record.findings);
        with_feedback(row, &longest, &record.printed)
    }

    fn add_times(&self, row: &mut TargetResult, times: Times, target: &Target) {
        let launching = times.launching();
        row.samples = times.generations;
        row.stopped_by = times.stopped_by;
        row.warnings.extend(times.warnings);
        let mut warned = times.usage.iter().flat_map(|usage| &usage.details.warnings);
        let uses_another_stream = warned.any(|warning| warning.code == Code::OtherStream.name());
        judge::add_time(row, Timing { uses_another_stream, ..times.timing });
        if row.cache == Cache::Cold && row.threads.is_some_and(|threads| threads > 1) {
            let message =
                "only one core's own caches are flushed, so it is partly warm; use --threads 1";
            row.warnings.push(Warning::new(Code::PartlyCold, message));
        }
        row.throughput =
            row.time.as_ref().and_then(|time| throughput(target, time.median_ns, &times.usage));
        row.generation = generation(target, &times.usage);
        if self.options.wants_p99() {
            let limit_ns = self.options.p99_under_ns().unwrap_or(f64::INFINITY);
            row.warnings.extend(judge::serving::few_samples(row, limit_ns));
        }
        row.warnings.extend(target.configuration().warnings.iter().cloned());
        add_usage(row, &times.usage, &launching);
        row.launch_ns = (!times.launch_ns.is_empty()).then(|| stats::median(&times.launch_ns));
        if let Some(profile) = times.profile {
            judge::add_profile(row, profile);
        }
        if let Some(model) =
            target.configuration().graph.as_ref().filter(|_| !row.layers.is_empty())
        {
            let shape_of = |name: &str| {
                Some(target.buffers().iter().find(|own| own.name == name)?.shape.clone())
            };
            let shapes: Vec<_> =
                model.inputs.iter().map_while(|input| shape_of(&input.name)).collect();
            trace_layers(row, model, &shapes);
        }
        self.ceilings.add_to(row, target);
    }
}

fn with_feedback(mut row: TargetResult, longest: &[(String, f64)], printed: &str) -> TargetResult {
    if row.is_candidate() {
        add_feedback(&mut row, longest, printed);
    }
    row
}

fn add_first_run(row: &mut TargetResult, FirstRun { prepared, run_ns }: FirstRun) {
    row.confined = prepared.details.is_confined;
    row.build = prepared.details.facts;
    row.warnings = prepared.details.warnings;
    if let Threading::Threads(threads) = prepared.threading {
        row.threads = Some(threads);
    }
    row.compile_ns = Some(prepared.compile_ns as f64);
    row.first_run_ns = Some(run_ns as f64);
}

/// A target that failed has no time of any kind.
fn add_failure(row: &mut TargetResult, failure: Failure, target: &Target) {
    row.compile_ns = None;
    row.first_run_ns = None;
    let mut advice = "";
    row.status = match &failure {
        Failure::Wrong(_) => {
            row.verification = Verification::Failed;
            Status::Wrong
        }
        Failure::Skipped(_) => Status::Skipped,
        Failure::Error(error) => {
            row.signal = error.exit_status().and_then(|status| status.signal());
            if [ErrorKind::Crashed, ErrorKind::Invalid, ErrorKind::Compile].contains(&error.kind())
            {
                advice = &target.case.policy.remedies.refusal;
            }
            match error.kind() {
                ErrorKind::Timeout => Status::Timeout,
                ErrorKind::Crashed => Status::Crashed,
                _ => Status::Failed,
            }
        }
    };
    row.reason = Some(failure.into_reason() + advice);
}

/// Over the median or, under `--concurrency`, by the requests that ended in the wall time.
fn throughput(target: &Target, median_ns: f64, usage: &[Usage]) -> Option<Throughput> {
    let (work, inferences) = (target.case.work, target.case.policy.serves_requests.then_some(1.0));
    work.bytes.or(work.flops).or(inferences)?;
    let requests: u64 = usage.iter().map(|own| own.served.requests).sum();
    let wall_ns: u64 = usage.iter().map(|own| own.served.wall_ns).sum();
    let is_served = target.concurrency.is_some() && requests > 0 && wall_ns > 0;
    let each_ns = if is_served { wall_ns as f64 / requests as f64 } else { median_ns };
    let per_second = |amount: f64| amount / each_ns * 1e9;
    let mut throughput = Throughput::default();
    throughput.bytes_per_second = work.bytes.map(per_second);
    throughput.flops_per_second = work.flops.map(per_second);
    throughput.samples_per_second = work.samples.map(per_second);
    throughput.inferences_per_second = inferences.map(per_second);
    Some(throughput)
}

/// Adds what the backend told of each process.
fn add_usage(row: &mut TargetResult, usage: &[Usage], launching: &Launching) {
    let details = || usage.iter().map(|usage| &usage.details);
    let cache = if row.cache == Cache::Cold { "cold" } else { "warm" };
    let batching = launching.batching.as_deref().unwrap_or("batch");
    let gate = if launching.is_ungated { ", no gate" } else { "" };
    row.mode = row.time.as_ref().map(|time| match time.batch {
        1 => format!("{cache}, single{gate}"),
        batch => format!("{cache}, {batching} of {batch}{gate}"),
    });
    add_time_off_the_clock(row, usage);
    let packings: Vec<_> = details().filter_map(|details| details.pack_ns).collect();
    row.pack_ns = (!packings.is_empty()).then(|| stats::median(&packings));
    row.peak_memory_bytes = usage.iter().filter_map(|usage| usage.peak_memory_bytes).max();
    row.device_memory_bytes = details().filter_map(|details| details.device_memory_bytes).max();
    row.telemetry = means(details().flat_map(|details| &details.telemetry)).collect();
    for (name, mean_ns) in
        means(details().flat_map(|details| &details.phases).map(|(name, ns)| (name, ns)))
    {
        let mut phase = Phase::default();
        phase.name = name;
        phase.mean_ns = mean_ns;
        row.phases.push(phase);
    }
    for details in details() {
        let is_new = |warning: &&Warning| row.warnings.iter().all(|old| old.code != warning.code);
        let new: Vec<_> = details.warnings.iter().filter(is_new).cloned().collect();
        row.warnings.extend(new);
        row.build.extend(details.facts.clone());
    }
}

/// The mean of each name's values, in the order that the names first come.
fn means<'a>(
    values: impl Iterator<Item = (&'a String, &'a f64)>,
) -> impl Iterator<Item = (String, f64)> {
    let mut all: IndexMap<&String, Vec<f64>> = IndexMap::new();
    for (name, value) in values.filter(|(_, value)| value.is_finite()) {
        all.entry(name).or_default().push(*value);
    }
    all.into_iter().map(|(name, values)| (name.clone(), stats::mean(&values)))
}
