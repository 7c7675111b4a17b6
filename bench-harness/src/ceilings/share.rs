//! A result as a share of its device's ceilings.

use std::cell::RefCell;
use std::collections::HashMap;

use kernmark_core::codes::Code;
use kernmark_core::{Cache, ElementType, Warning};
use kernmark_host::cores;
use kernmark_results::{Bound, Ceiling, Peak, TargetResult};

use super::{possible, store};
use crate::targets::Target;

/// The stored peaks of a run's devices, each read once.
#[derive(Default)]
pub struct Ceilings {
    /// By backend and index.
    peaks: RefCell<HashMap<(String, usize), Vec<Peak>>>,
}

impl Ceilings {
    /// Sets a timed row and its layers against the peaks of its device, if there are any.
    pub fn add_to(&self, row: &mut TargetResult, target: &Target) {
        let (Some(device), Some(time)) = (target.device(), &row.time) else { return };
        let mut all = self.peaks.borrow_mut();
        let peaks = all
            .entry((target.backend.clone(), device.index))
            .or_insert_with(|| store::load(device));
        let Some(peak) = for_threads(peaks, row.threads) else {
            row.warnings.extend(possible::warning(row, device.kind));
            return;
        };
        let roof =
            Roof { rate: arithmetic_rate(&peak, target), is_warm: row.cache == Cache::Warm, peak };

        let work = target.case.work;
        let allocated: f64 = target.buffers().iter().map(|buffer| buffer.byte_len() as f64).sum();
        let resident = work.bytes.unwrap_or(allocated).min(allocated);
        row.ceiling = roof.ceiling(work.bytes, work.flops, resident, time.median_ns);
        row.warnings.extend(row.ceiling.as_ref().and_then(|ceiling| roof.warning(ceiling)));
        for layer in &mut row.layers {
            if layer.flops.is_some() && roof.rate.is_some() {
                layer.ceiling = roof.ceiling(
                    layer.bytes,
                    layer.flops,
                    layer.bytes.unwrap_or(f64::MAX),
                    layer.mean_ns,
                );
            }
        }
    }
}

/// None is known for integers or for narrow floats.
fn arithmetic_rate(peak: &Peak, target: &Target) -> Option<f64> {
    let has = |element| target.buffers().iter().any(|buffer| buffer.element == element);
    match &target.configuration().graph {
        Some(model) if model.precision.is_some() => None,
        _ if has(ElementType::F32) => peak.flops_per_second.f32,
        _ if has(ElementType::F64) => peak.flops_per_second.f64,
        Some(_) => peak.flops_per_second.f32,
        None => None,
    }
}

/// What one target is held to.
struct Roof {
    peak: Peak,
    /// In operations a second.
    rate: Option<f64>,
    is_warm: bool,
}

impl Roof {
    /// `resident` is the size of the data, which may fit in a cache.
    fn ceiling(
        &self,
        bytes: Option<f64>,
        flops: Option<f64>,
        resident: f64,
        ns: f64,
    ) -> Option<Ceiling> {
        let level =
            self.peak.caches.iter().find(|level| self.is_warm && resident <= level.bytes as f64);
        let bandwidth = level.map_or(self.peak.bytes_per_second, |level| level.bytes_per_second);
        let of_memory =
            bytes.map(|bytes| Ceiling::new(bytes / bandwidth / ns * 1e9, Bound::Memory));
        let of_arithmetic = flops
            .zip(self.rate)
            .map(|(flops, rate)| Ceiling::new(flops / rate / ns * 1e9, Bound::Arithmetic));
        let known =
            of_memory.into_iter().chain(of_arithmetic).filter(|ceiling| ceiling.share.is_finite());
        let mut ceiling = known.max_by(|a, b| a.share.total_cmp(&b.share))?;
        ceiling.cache = level.map(|level| level.name.clone());
        ceiling.bytes_per_second = Some(bandwidth);
        ceiling.flops_per_second = self.rate;
        Some(ceiling)
    }

    fn warning(&self, ceiling: &Ceiling) -> Option<Warning> {
        let cause = match ceiling.bound {
            Bound::Memory if self.is_warm && ceiling.share < 10.0 => {
                "part of its data may stay in a nearer cache, so try --cache cold; or [work] counts more bytes than it moves"
            }
            Bound::Memory => "[work] may count more bytes than it moves",
            _ if self.peak.threads.is_none() => {
                "it may use tensor cores or a narrower type, or [work] counts more operations than it does"
            }
            _ => {
                "[work] may count more operations than it does, or it uses more threads than it says"
            }
        };
        let message = format!(
            "it runs at {:.0}% of its {} ceiling: {cause}; if neither, run `kernmark peak` on a quiet machine",
            100.0 * ceiling.share,
            ceiling.bound
        );
        ceiling.is_exceeded().then(|| Warning::new(Code::AboveCeiling, message))
    }
}

/// The ceilings for so many threads: those of the nearest count above, and no more than so many
/// single threads would reach. With no count above, there are none.
fn for_threads(all: &[Peak], threads: Option<usize>) -> Option<Peak> {
    let Some(threads) = threads.filter(|_| all.iter().any(|peak| peak.threads.is_some())) else {
        return all.last().cloned();
    };
    let mut peak = all.iter().find(|peak| peak.threads >= Some(threads.min(cores())))?.clone();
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
