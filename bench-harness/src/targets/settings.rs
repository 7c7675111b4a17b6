//! Threads, concurrency and backends' settings, as axes of a target's own.

use kernmark_core::DeviceKind;
use kernmark_core::axis::AxisValue;
use kernmark_results::judge::serving::CONCURRENCY;

use super::Target;
use crate::Options;

pub const THREADS: &str = "threads";

/// The target at each combination of the axes that concern it.
pub fn vary(target: Target, options: &Options) -> Vec<Target> {
    let Some(kind) = target.device().map(|device| device.kind) else { return vec![target] };
    let swept = options.swept_settings.get(&target.backend).into_iter().flatten();
    let (backend, serves_requests) = (target.backend.clone(), target.case.policy.serves_requests);
    let mut all = vec![target];
    for (key, values) in swept {
        all = along(all, &format!("{backend}.{key}"), values, |target, value| {
            target.settings.insert(key.clone(), value.clone());
        });
    }
    if kind == DeviceKind::Cpu {
        all = along(all, THREADS, &options.thread_counts, |target, count| {
            target.threads = Some(*count)
        });
    }
    if serves_requests {
        all = along(all, CONCURRENCY, &options.concurrency, |target, count| {
            target.concurrency = Some(*count)
        });
    }
    all
}

fn along<T: ToString>(
    all: Vec<Target>,
    axis: &str,
    values: &[T],
    set: impl Fn(&mut Target, &T),
) -> Vec<Target> {
    if values.is_empty() {
        return all;
    }
    let mut varied = Vec::new();
    for (target, value) in
        all.iter().flat_map(|target| values.iter().map(move |value| (target, value)))
    {
        let (mut target, text) = (target.clone(), value.to_string());
        let integer = text.parse().ok().filter(|integer: &i64| integer.to_string() == text);
        target
            .setting_axes
            .insert(axis.into(), integer.map_or(AxisValue::Word(text), AxisValue::Integer));
        set(&mut target, value);
        varied.push(target);
    }
    varied
}

/// The names of all these axes, and the most targets that they make of one.
pub fn axes(options: &Options) -> (Vec<String>, f64) {
    let mut all = vec![
        (THREADS.to_owned(), options.thread_counts.len()),
        (CONCURRENCY.into(), options.concurrency.len()),
    ];
    for (backend, settings) in &options.swept_settings {
        all.extend(settings.iter().map(|(key, values)| (format!("{backend}.{key}"), values.len())));
    }
    all.retain(|(_, count)| *count > 0);
    let product = all.iter().map(|(_, count)| *count as f64).product();
    (all.into_iter().map(|(name, _)| name).collect(), product)
}
