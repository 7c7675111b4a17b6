//! Runs the gauges of each device, and keeps what they show.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use kernmark_core::codes::Code;
use kernmark_core::{Backend, Device, ElementType, Error, ErrorKind, Result, Values, Warning};
use kernmark_host::cores;
use kernmark_results::{CacheLevel, Peak, Peaks, Results, SCHEMA, Status};
use kernmark_workload::{Trials, Workload};

use super::workloads::{self, Gauge, Measures};
use crate::resolve::preflight;
use crate::targets::{Placer, is_selected};
use crate::turn::Turn;
use crate::{Harness, Options, Warmup, WhenBusy, ceilings};

/// The timed iterations of each kernel. The best is the ceiling.
const COUNT: u64 = 16;

/// The warnings that say something of a ceiling.
const TELLING: [Code; 5] = [
    Code::BusyMachine,
    Code::Throttled,
    Code::SoftwareDevice,
    Code::NoReference,
    Code::FrequencyScaling,
];

impl Harness {
    /// Measures the ceilings of the devices that the options select, and keeps them for later runs.
    pub fn peaks(&self, options: &Options) -> Result<Peaks> {
        let _turn = Turn::take(WhenBusy::Wait, &self.stop_flag(), &*self.logger)?;
        preflight::check_names(&[], options, &self.registry)?;
        let host = self.host(options)?;
        let mut placer = Placer::new(&host, options);
        let mut found = Peaks { schema: SCHEMA, peaks: Vec::new(), failures: Vec::new() };
        for backend in self.registry.iter() {
            if options.backends.is_empty()
                || options.backends.iter().any(|name| name == backend.name())
            {
                self.add_peaks_of(backend, options, &mut placer, &mut found)?;
            }
        }
        Ok(found)
    }

    fn add_peaks_of(
        &self,
        backend: &dyn Backend,
        options: &Options,
        placer: &mut Placer<'_>,
        found: &mut Peaks,
    ) -> Result<()> {
        let name = backend.name();
        let is_named = !options.backends.is_empty();
        let mut languages = ["c", "cuda", "hip", "wgsl"].into_iter();
        let Some(language) = languages.find(|language| backend.languages().contains(language))
        else {
            if is_named {
                found.failures.push(format!("{name} runs no kernels that measure ceilings; it uses those of its device's other backend"));
            }
            return Ok(());
        };
        let listed = placer.devices(name)?;
        if let Some(reason) = &listed.reason
            && is_named
        {
            found.failures.push(format!("{name} is unavailable: {reason}"));
        }
        for device in
            listed.devices.iter().filter(|device| is_selected(options.device.as_deref(), device))
        {
            for gauges in sets_of_gauges(device, language, options.threads) {
                match self.peak(name, device, &gauges) {
                    Ok(peak) => {
                        found.failures.extend(
                            ceilings::save(device, &peak).err().map(|error| error.to_string()),
                        );
                        found.peaks.push(peak);
                    }
                    Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                    Err(error) => found.failures.push(format!("{name}, {}: {error}", device.name)),
                }
            }
        }
        Ok(())
    }

    fn peak(&self, backend: &str, device: &Device, gauges: &[Gauge]) -> Result<Peak> {
        let workloads = gauges.iter().map(expand).collect::<Result<Vec<_>>>()?;
        let cases = workloads.iter().flat_map(|workload| &workload.cases);
        let mut own = Options::default();
        own.backends = vec![backend.into()];
        own.device = Some(format!("#{}", device.index));
        let timed = cases.flat_map(|case| &case.configurations[1..]);
        own.variants = timed.map(|configuration| configuration.variant.clone()).collect();
        own.count = Some(COUNT);
        own.warmup = Warmup::Time(Duration::from_millis(10));
        own.values = Some(Values::Same);
        let results = self.run(&workloads, &own)?;
        check_whole(&results)?;

        let mut peak = Peak {
            backend: backend.into(),
            device: device.name.clone(),
            driver: device.driver.clone(),
            warnings: telling_warnings(&results),
            ..Peak::default()
        };
        for (gauge, workload) in gauges.iter().zip(&workloads) {
            let best = best_rate(&results, workload);
            peak.threads = gauge.threads;
            match gauge.measures.clone() {
                Measures::Memory => peak.bytes_per_second = best,
                Measures::Cache(name, bytes) => {
                    peak.caches.push(CacheLevel { name, bytes, bytes_per_second: best })
                }
                Measures::Arithmetic(ElementType::F64) => peak.flops_per_second.f64 = Some(best),
                Measures::Arithmetic(_) => peak.flops_per_second.f32 = Some(best),
            }
        }
        Ok(peak)
    }
}

/// A processor has a set for one thread and a set for all, unless the user gave a number.
fn sets_of_gauges(device: &Device, language: &str, threads: Option<usize>) -> Vec<Vec<Gauge>> {
    if language != "c" {
        return vec![workloads::card(device, language)];
    }
    let counts = threads.map_or_else(|| BTreeSet::from([1, cores()]), |threads| [threads].into());
    counts.into_iter().map(workloads::processor).collect()
}

fn expand(gauge: &Gauge) -> Result<Workload> {
    let mut workload = gauge.workload.expand(&Default::default())?;
    // The reference has no use for the memory, and filling it would take as long as measuring.
    for case in workload.cases.iter_mut().map(Arc::make_mut) {
        let mut buffers = case.buffers.clone();
        buffers.iter_mut().skip(2).for_each(|memory| memory.shape = vec![1]);
        case.configurations[0].buffers = Some(buffers);
        case.policy.trials = Trials::None;
    }
    Ok(workload)
}

fn check_whole(results: &Results) -> Result<()> {
    if results.interrupted {
        return Err(Error::new(ErrorKind::Interrupted, "interrupted"));
    }
    let Some(row) = results.results.iter().find(|row| row.status != Status::Ok) else {
        return Ok(());
    };
    let reason = row.reason.as_deref().unwrap_or_default();
    Err(Error::unavailable(format!("{} is {}: {reason}", row.id, row.status)))
}

/// The bytes or operations a second of a workload's best iteration.
fn best_rate(results: &Results, workload: &Workload) -> f64 {
    let work = workload.cases[0].work;
    let rows = results.results.iter().filter(|row| row.workload == workload.name);
    let rates = rows.filter_map(|row| {
        // An update reads each byte and writes it again.
        let passes = if row.variant == "update" { 2.0 } else { 1.0 };
        Some(passes * work.bytes.or(work.flops)? / row.time.as_ref()?.min_ns * 1e9)
    });
    rates.fold(0.0, f64::max)
}

/// One of each code.
fn telling_warnings(results: &Results) -> Vec<Warning> {
    let all = results.results.iter().flat_map(|row| &row.warnings);
    let telling = all.filter(|warning| TELLING.iter().any(|code| warning.is(*code)));
    let by_code: BTreeMap<_, _> = telling.map(|warning| (&warning.code, warning)).collect();
    by_code.into_values().cloned().collect()
}
