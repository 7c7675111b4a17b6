//! Refuses a run that cannot go well, before anything is compiled or allocated.

use std::collections::HashSet;

use kernmark_core::text::{describe_point, quantity};
use kernmark_core::{Error, Registry, Result, Role, Values};
use kernmark_workload::{Case, Memory, Shapes, Workload, check_size, suggestion};

use crate::shared::SharedMemory;
use crate::targets::{Target, settings, split_baseline};
use crate::{MAX_COUNT, Options, Warmup};

/// Past this, a thread pool would exhaust the system before it failed.
const MAX_THREADS: usize = 4096;

pub fn check(workloads: &[Workload], options: &Options, registry: &Registry) -> Result<()> {
    check_names(workloads, options, registry)?;
    workloads.iter().try_for_each(|workload| check_cases(workload, options))
}

/// Whether the options are in range, and name only what there is.
pub fn check_names(workloads: &[Workload], options: &Options, registry: &Registry) -> Result<()> {
    check_ranges(options)?;
    check_backends(options, registry)?;
    check_variants_and_axes(workloads, options)?;
    check_buffers(workloads, options)?;
    check_model_options(workloads, options)
}

fn check_model_options(workloads: &[Workload], options: &Options) -> Result<()> {
    let cases = || workloads.iter().flat_map(|workload| &workload.cases);
    let for_models = [
        ("--diverge", options.diverge),
        ("--concurrency", !options.concurrency.is_empty()),
        ("--input with no NAME=", options.input_sets.is_some()),
    ];
    let (names, combinations) = settings::axes(options);
    check_size(combinations * cases().map(|case| case.configurations.len() as f64).sum::<f64>())?;
    let is_taken = |name: &&String| {
        cases().any(|case| {
            case.axes.contains_key(*name)
                || case.configurations.iter().any(|own| own.axes.contains_key(*name))
        })
    };
    let fault = if let Some((flag, _)) = for_models.iter().find(|(_, is_set)| *is_set)
        && !cases().any(|case| case.policy.serves_requests)
    {
        format!("{flag} is for ONNX models, and this run has none")
    } else if (options.compiled || !options.passes.is_empty())
        && !cases().any(|case| case.needs_survey)
    {
        "--passes and --compiled are for Python files and problems, and this run has none".into()
    } else if let Some(name) = names.iter().find(is_taken) {
        format!("the workload has an axis `{name}` of its own; set that with --axis")
    } else if options.no_verify && (options.diverge || !options.expected.is_empty()) {
        "--no-verify leaves nothing for --diverge or --expected to do; leave one out".into()
    } else if options.no_verify && cases().any(|case| !case.policy.is_trusted) {
        "a problem's candidates are always verified; leave out --no-verify".into()
    } else {
        return Ok(());
    };
    Err(Error::invalid(fault))
}

fn check_backends(options: &Options, registry: &Registry) -> Result<()> {
    let backends: Vec<_> = registry.iter().map(|backend| backend.name()).collect();
    let named =
        options.backends.iter().chain(options.settings.keys()).chain(options.swept_settings.keys());
    known("backend", named.map(|name| &**name), &backends)
        .map_err(|error| Error::invalid(format!("this build has {error}")))?;
    let set = options.settings.iter().map(|(backend, own)| (backend, Vec::from_iter(own.keys())));
    let swept = options.swept_settings.iter().map(|(backend, own)| (backend, own.keys().collect()));
    for (backend, settings) in set.chain(swept) {
        let keys = registry.get(backend).map_or(&[][..], |backend| backend.settings());
        let is_open =
            |key: &&str| keys.iter().any(|open| open.ends_with('.') && key.starts_with(open));
        known(
            &format!("{backend} setting"),
            settings.into_iter().map(|key| &**key).filter(|key| !is_open(key)),
            keys,
        )?;
    }
    Ok(())
}

fn check_variants_and_axes(workloads: &[Workload], options: &Options) -> Result<()> {
    let cases = || workloads.iter().flat_map(|workload| &workload.cases);
    let variants: Vec<&str> = cases()
        .flat_map(|case| &case.configurations)
        .map(|configuration| &*configuration.variant)
        .collect();
    let baseline = options.baseline.as_deref().map(|baseline| split_baseline(baseline).0);
    known("variant", options.variants.iter().map(|name| &**name).chain(baseline), &variants)?;

    let own_axes = cases()
        .flat_map(|case| &case.configurations)
        .flat_map(|configuration| configuration.axes.keys());
    let axes: Vec<&str> =
        cases().flat_map(|case| case.axes.keys()).chain(own_axes).map(|name| &**name).collect();
    known("axis or open dimension", options.axis_names().into_iter(), &axes)
}

fn check_buffers(workloads: &[Workload], options: &Options) -> Result<()> {
    let buffers = |of: fn(&Case) -> bool, outputs: bool| -> Vec<&str> {
        let firsts = workloads.iter().filter_map(|workload| workload.cases.first());
        let buffers = firsts.filter(|case| of(case)).flat_map(|case| &case.buffers);
        buffers.filter(|b| (b.role == Role::Out) == outputs).map(|buffer| &*buffer.name).collect()
    };
    known("input", options.inputs.keys().map(|name| &**name), &buffers(|_| true, false))?;
    known(
        "model input",
        options.shapes.keys().map(|name| &**name),
        &buffers(|case| case.policy.shapes == Shapes::Inferred, false),
    )?;
    known(
        "model output",
        options.expected.keys().map(|name| &**name),
        &buffers(|case| case.policy.shapes == Shapes::Inferred, true),
    )
}

fn check_ranges(options: &Options) -> Result<()> {
    let warmup = if let Warmup::Iterations(count) = options.warmup { count } else { 0 };
    let fault = if options.count.is_some_and(|count| !(1..=MAX_COUNT).contains(&count)) {
        format!("the count must be from 1 to {MAX_COUNT}")
    } else if warmup > MAX_COUNT {
        format!("a warm-up may have at most {MAX_COUNT} iterations; give a time instead")
    } else if options
        .threads
        .iter()
        .chain(&options.thread_counts)
        .chain(&options.concurrency)
        .any(|count| !(1..=MAX_THREADS).contains(count))
    {
        format!("the threads and the concurrency must be from 1 to {MAX_THREADS}")
    } else if has_twins(&options.thread_counts)
        || has_twins(&options.concurrency)
        || options
            .swept_settings
            .values()
            .flat_map(|own| own.values())
            .any(|values| has_twins(values))
    {
        "a value of --threads, --concurrency or --sweep is given twice; give it once".into()
    } else if !(0.0..1.0).contains(&options.margin) {
        "the margin must be from 0% to below 100%".into()
    } else if options
        .rtol
        .iter()
        .chain(&options.atol)
        .chain(options.tolerances.values().flat_map(|own| own.rtol.iter().chain(&own.atol)))
        .any(|bound| !(0.0..f64::INFINITY).contains(bound))
    {
        "a tolerance must be finite and not negative".into()
    } else if options.mismatch.is_some_and(|share| !(0.0..1.0).contains(&share)) {
        "the share of mismatches must be from 0% to below 100%".into()
    } else if let Some(name) =
        options.axis_names().iter().find(|name| options.axis_values(name).is_none())
    {
        format!("the axis `{name}` has no values")
    } else if options.against.is_some() && options.baseline.is_some() {
        "--against makes each target's old version its baseline; leave out --baseline".into()
    } else {
        return Ok(());
    };
    Err(Error::invalid(fault))
}

fn has_twins<T: Eq + std::hash::Hash>(values: &[T]) -> bool {
    HashSet::<&T>::from_iter(values).len() < values.len()
}

fn known<'a>(what: &str, mut names: impl Iterator<Item = &'a str>, all: &[&str]) -> Result<()> {
    names.find(|name| !all.contains(name)).map_or(Ok(()), |name| {
        Err(Error::invalid(format!(
            "no {what} `{name}`; {}",
            suggestion(name, all.iter().copied())
        )))
    })
}

/// Whether each case fits in this machine, and can have the values that were asked for.
pub fn check_cases(workload: &Workload, options: &Options) -> Result<()> {
    let available = Memory::now().available_bytes;
    // A Python case is checked once its buffers are known.
    let mut known = workload.cases.iter().filter(|case| !case.needs_survey);
    known.try_for_each(|case| check_within(&workload.name, case, options, available))
}

pub fn check_case(workload: &str, case: &Case, options: &Options) -> Result<()> {
    check_within(workload, case, options, Memory::now().available_bytes)
}

fn check_within(workload: &str, case: &Case, options: &Options, available: f64) -> Result<()> {
    let mut fault = lack_of_memory(case, available);
    if options.values == Some(Values::New) {
        fault = fault.or_else(|| lack_of_new_values(case));
    }
    fault.map_or(Ok(()), |fault| {
        let name = format!("{workload} {}", describe_point(&case.axes));
        Err(Error::invalid(format!("{} {fault}", name.trim_end())))
    })
}

fn lack_of_memory(case: &Case, available: f64) -> Option<String> {
    let needed = case.worker_bytes() + case.copying_bytes() + case.shared_bytes();
    if needed > available {
        return Some(format!(
            "needs {} of memory, with the copies that verify it, and this machine has {} free; make it smaller",
            quantity(needed, "B"),
            quantity(available, "B")
        ));
    }
    let limit = SharedMemory::limit_bytes()? as f64;
    (case.shared_bytes() > limit).then(|| {
        format!(
            "needs {} of shared memory for its right answers, and `ulimit -f` allows {}; raise that, or make it smaller",
            quantity(case.shared_bytes(), "B"),
            quantity(limit, "B")
        )
    })
}

fn lack_of_new_values(case: &Case) -> Option<String> {
    let cause = match &case.file_inputs()[..] {
        _ if case.configurations.iter().any(|own| own.has_no_new_values) => {
            return Some("cannot have --values new, since it takes the reference's values; leave that option out".into());
        }
        [] if case.has_random_input() => return None,
        [] => "it has no random input".into(),
        names => format!("the values of `{}` come from a file", names.join("`, `")),
    };
    Some(format!(
        "cannot have --values new, since {cause}; make its inputs random, or leave that option out"
    ))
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

/// Whether the planned targets are not too many, and hold the baseline.
pub fn check_targets(targets: &[&Target], options: &Options) -> Result<()> {
    check_size(targets.len() as f64)?;
    if let Some(baseline) = &options.baseline
        && !targets.is_empty()
        && !targets.iter().any(|target| target.is_named(baseline))
    {
        return Err(Error::invalid(format!(
            "the baseline `{baseline}` is no target of this run; check its backend, --backend and --device"
        )));
    }
    Ok(())
}
