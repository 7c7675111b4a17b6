//! Refuses a run that cannot go well, before anything is compiled or allocated.

use std::collections::HashSet;

use kernmark_core::text::quantity;
use kernmark_core::{Error, Registry, Result, Role};

use crate::machine::Memory;
use crate::plan::{Contest, is_named, split_baseline};
use crate::workload::{Case, check_size, describe_point, suggestion};
use crate::{MAX_COUNT, Options, Warmup, Workload};

/// Past this, a thread pool would exhaust the system before it failed.
const MAX_THREADS: usize = 4096;

pub fn check(workloads: &[Workload], options: &Options, registry: &Registry) -> Result<()> {
    check_names(workloads, options, registry)?;
    workloads.iter().try_for_each(check_memory)
}

/// Whether the options are in range, and name only what there is.
pub fn check_names(workloads: &[Workload], options: &Options, registry: &Registry) -> Result<()> {
    check_values(options)?;
    let backends: Vec<_> = registry.iter().map(|backend| backend.name()).collect();
    let named = options.backends.iter().chain(options.settings.keys());
    known("backend", named.map(|name| &**name), &backends)
        .map_err(|error| Error::invalid(format!("this build has {error}")))?;
    for (backend, settings) in &options.settings {
        let keys = registry.get(backend).map_or(&[][..], |backend| backend.settings());
        let is_open =
            |key: &&str| keys.iter().any(|open| open.ends_with('.') && key.starts_with(open));
        known(
            &format!("{backend} setting"),
            settings.keys().map(|key| &**key).filter(|key| !is_open(key)),
            keys,
        )?;
    }

    let cases = || workloads.iter().flat_map(|workload| &workload.cases);
    let variants: Vec<&str> =
        cases().flat_map(|case| &case.forms).map(|form| &*form.variant).collect();
    let baseline = options.baseline.as_deref().map(|baseline| split_baseline(baseline).0);
    known("variant", options.variants.iter().map(|name| &**name).chain(baseline), &variants)?;

    let own_axes = cases().flat_map(|case| &case.forms).flat_map(|form| form.axes.keys());
    let axes: Vec<&str> =
        cases().flat_map(|case| case.axes.keys()).chain(own_axes).map(|name| &**name).collect();
    known("axis or open dimension", options.axes.keys().map(|name| &**name), &axes)?;

    let buffers = |of: fn(&Case) -> bool, outputs: bool| -> Vec<&str> {
        let firsts = workloads.iter().filter_map(|workload| workload.cases.first());
        let buffers = firsts.filter(|case| of(case)).flat_map(|case| &case.buffers);
        buffers.filter(|b| (b.role == Role::Out) == outputs).map(|buffer| &*buffer.name).collect()
    };
    known("input", options.inputs.keys().map(|name| &**name), &buffers(|_| true, false))?;
    known(
        "model input",
        options.shapes.keys().map(|name| &**name),
        &buffers(Case::is_model, false),
    )?;
    known(
        "model output",
        options.expected.keys().map(|name| &**name),
        &buffers(Case::is_model, true),
    )
}

fn check_values(options: &Options) -> Result<()> {
    let warmup = if let Warmup::Iterations(count) = options.warmup { count } else { 0 };
    let fault = if options.count.is_some_and(|count| !(1..=MAX_COUNT).contains(&count)) {
        format!("the count must be from 1 to {MAX_COUNT}")
    } else if warmup > MAX_COUNT {
        format!("a warm-up may have at most {MAX_COUNT} iterations; give a time instead")
    } else if options.threads.is_some_and(|threads| !(1..=MAX_THREADS).contains(&threads)) {
        format!("the threads must be from 1 to {MAX_THREADS}")
    } else if !(0.0..1.0).contains(&options.margin) {
        "the margin must be from 0% to below 100%".into()
    } else if options
        .rtol
        .iter()
        .chain(&options.atol)
        .any(|bound| !(0.0..f64::INFINITY).contains(bound))
    {
        "a tolerance must be finite and not negative".into()
    } else if let Some((name, _)) = options.axes.iter().find(|(_, values)| values.is_empty()) {
        format!("the axis `{name}` has no values")
    } else if options.against.is_some() && options.baseline.is_some() {
        "--against makes each target's old version its baseline; leave out --baseline".into()
    } else {
        return Ok(());
    };
    Err(Error::invalid(fault))
}

fn known<'a>(what: &str, mut names: impl Iterator<Item = &'a str>, all: &[&str]) -> Result<()> {
    names.find(|name| !all.contains(name)).map_or(Ok(()), |name| {
        Err(Error::invalid(format!(
            "no {what} `{name}`; {}",
            suggestion(name, all.iter().copied())
        )))
    })
}

fn check_memory(workload: &Workload) -> Result<()> {
    let total = Memory::now().total_bytes;
    let needed = |case: &Case| case.worker_bytes() + case.checking_bytes();
    workload.cases.iter().find(|case| needed(case) > total).map_or(Ok(()), |case| {
        Err(Error::invalid(format!(
            "{} {} needs {} of memory, with the copies that verify it, and this machine has {}; \
             make it smaller",
            workload.name,
            describe_point(&case.axes),
            quantity(needed(case), "B"),
            quantity(total, "B")
        )))
    })
}

/// The workload, if this machine has the memory for it.
pub fn fitting(workload: Workload) -> Result<Workload> {
    check_memory(&workload).map(|()| workload)
}

/// A name for each workload. Those that share one, as two files called `model.onnx` do, go by
/// their paths.
pub fn distinct_names(workloads: &[Workload]) -> Result<Vec<String>> {
    let name = |workload: &Workload| {
        let is_shared = workloads.iter().filter(|other| other.name == workload.name).count() > 1;
        let path = workload.path.as_ref().filter(|_| is_shared);
        path.map_or_else(|| workload.name.clone(), |path| path.display().to_string())
    };
    let (names, mut seen): (Vec<_>, _) = (workloads.iter().map(name).collect(), HashSet::new());
    match names.iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(Error::invalid(format!("{name} is given twice; give it once"))),
        None => Ok(names),
    }
}

pub fn check_plan(contests: &[Contest], options: &Options) -> Result<()> {
    let targets = || contests.iter().flat_map(|contest| &contest.targets);
    check_size(targets().count() as f64)?;
    let is_absent =
        |name: &&str| targets().next().is_some() && !targets().any(|t| is_named(name, t));
    options.baseline.as_deref().filter(is_absent).map_or(Ok(()), |baseline| {
        Err(Error::invalid(format!(
            "the baseline `{baseline}` is no target of this run; check its backend, --backend and --device"
        )))
    })
}
