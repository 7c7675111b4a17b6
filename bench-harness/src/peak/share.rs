//! A result as a share of its device's ceilings.

use kernmark_core::{Cache, ElementType, Warning};

use super::{Bound, Ceiling, Peak, store};
use crate::TargetResult;
use crate::plan::Target;

/// Sets a timed row and its layers against the cached peaks of its device, if there are any.
pub fn add_ceilings(row: &mut TargetResult, target: &Target) {
    let (Some(device), Some(time), work) = (target.device(), &row.time, target.case.work) else {
        return;
    };
    let Some(peak) = for_threads(&store::load(device), row.threads) else { return };
    let buffers = target.case.buffers_of(target.form());
    let has = |element| buffers.iter().any(|buffer| buffer.element == element);
    // No ceiling is known for integers or for narrow floats.
    let rate = match target.form().model.as_ref() {
        Some(model) if model.precision.is_some() => None,
        _ if has(ElementType::F32) => peak.flops_per_second.f32,
        _ if has(ElementType::F64) => peak.flops_per_second.f64,
        model => model.and(peak.flops_per_second.f32),
    };
    let is_warm = row.cache == Cache::Warm;
    let against = |bytes: Option<f64>, flops: Option<f64>, resident: f64, ns: f64| {
        let level = peak.caches.iter().find(|level| is_warm && resident <= level.bytes as f64);
        let bandwidth = level.map_or(peak.bytes_per_second, |level| level.bytes_per_second);
        let shares =
            [(bytes.zip(Some(bandwidth)), Bound::Memory), (flops.zip(rate), Bound::Arithmetic)];
        let shares = shares.into_iter().filter_map(|(known, bound)| {
            known.map(|(amount, most)| (amount / most / ns * 1e9, bound))
        });
        let (share, bound) =
            shares.filter(|(share, _)| share.is_finite()).max_by(|a, b| a.0.total_cmp(&b.0))?;
        let cache = level.map(|level| level.name.clone());
        Some(Ceiling {
            share,
            bound,
            cache,
            bytes_per_second: Some(bandwidth),
            flops_per_second: rate,
        })
    };
    let allocated: f64 = buffers.iter().map(|buffer| buffer.byte_len() as f64).sum();
    row.ceiling = against(
        work.bytes,
        work.flops,
        work.bytes.unwrap_or(allocated).min(allocated),
        time.median_ns,
    );
    for layer in row.layers.iter_mut().filter(|layer| layer.flops.is_some() && rate.is_some()) {
        layer.ceiling =
            against(layer.bytes, layer.flops, layer.bytes.unwrap_or(f64::MAX), layer.mean_ns);
    }

    if let Some(ceiling) = row.ceiling.as_ref().filter(|ceiling| ceiling.is_exceeded()) {
        let cause = match ceiling.bound {
            Bound::Memory if is_warm && ceiling.share < 10.0 => {
                "part of its data may stay in a nearer cache, so try --cache cold; or [work] counts more bytes than it moves"
            }
            Bound::Memory => "[work] may count more bytes than it moves",
            Bound::Arithmetic if peak.threads.is_none() => {
                "it may use tensor cores or a narrower type, or [work] counts more operations than it does"
            }
            Bound::Arithmetic => {
                "[work] may count more operations than it does, or it uses more threads than it says"
            }
        };
        let message = format!(
            "it runs at {:.0}% of its {} ceiling: {cause}; if neither, run `kernmark peak` on a quiet machine",
            100.0 * ceiling.share,
            ceiling.bound
        );
        row.warnings.push(Warning::new("above-ceiling", message));
    }
}

/// The ceilings for so many threads: those of the nearest count above, and no more than so many
/// single threads would reach. With no count above, there are none.
fn for_threads(all: &[Peak], threads: Option<usize>) -> Option<Peak> {
    let Some(threads) = threads.filter(|_| all.iter().any(|peak| peak.threads.is_some())) else {
        return all.last().cloned();
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut peak = all.iter().find(|peak| peak.threads >= Some(threads.min(cores)))?.clone();
    if peak.threads > Some(threads) {
        let single = all.first().filter(|first| first.threads == Some(1))?;
        let cap = |rate: f64, single: f64| rate.min(single * threads as f64);
        peak.bytes_per_second = cap(peak.bytes_per_second, single.bytes_per_second);
        let (rates, singles) = (&mut peak.flops_per_second, &single.flops_per_second);
        rates.f32 = rates.f32.zip(singles.f32).map(|(rate, single)| cap(rate, single));
        rates.f64 = rates.f64.zip(singles.f64).map(|(rate, single)| cap(rate, single));
        for (level, single) in peak.caches.iter_mut().zip(&single.caches) {
            level.bytes_per_second = cap(level.bytes_per_second, single.bytes_per_second);
            level.bytes = level.bytes.min(single.bytes * threads as u64);
        }
    }
    Some(peak)
}
