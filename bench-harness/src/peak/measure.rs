//! Measures ceilings, through the same loop and checks as any workload.

use std::sync::Arc;
use std::time::Duration;

use kernmark_core::{Device, ElementType, Error, ErrorKind, Result, Warning};

use super::workloads::{self, Measures, Probe};
use super::{CacheLevel, Peak, Peaks, store};
use crate::plan::{Planner, is_meant};
use crate::{Harness, Options, Progress, SCHEMA, Status, Warmup};

/// The timed iterations of each kernel. The best is the ceiling.
const COUNT: u64 = 16;

impl Harness {
    /// Measures the ceilings of the devices that the options select, and keeps them for later runs.
    pub fn peaks(&self, options: &Options, progress: &dyn Fn(Progress<'_>)) -> Result<Peaks> {
        self.preflight(&[], options)?;
        let (host, _scratch) = self.host(options)?;
        let (mut planner, mut found) = (
            Planner::new(&host, options),
            Peaks { schema: SCHEMA, peaks: Vec::new(), failures: Vec::new() },
        );
        for backend in host.registry.iter() {
            let (name, is_named) =
                (backend.name(), options.backends.iter().any(|name| name == backend.name()));
            let language = ["c", "cuda", "hip", "wgsl"]
                .into_iter()
                .find(|language| backend.languages().contains(language));
            let Some(language) = language.filter(|_| is_named || options.backends.is_empty())
            else {
                found.failures.extend(is_named.then(|| format!("{name} runs no kernels that measure ceilings; it uses those of its device's other backend")));
                continue;
            };
            let listed = planner.devices(name)?.clone();
            found.failures.extend(
                listed
                    .reason
                    .filter(|_| is_named)
                    .map(|reason| format!("{name} is unavailable: {reason}")),
            );
            for device in listed.devices.iter().filter(|device| {
                options.device.as_ref().map_or(!device.on_request, |text| is_meant(text, device))
            }) {
                let cores = std::thread::available_parallelism().map_or(1, usize::from);
                let counts = options.threads.map_or(vec![1, cores], |threads| vec![threads]);
                let sets = match language {
                    "c" => counts
                        .into_iter()
                        .collect::<std::collections::BTreeSet<_>>()
                        .into_iter()
                        .map(workloads::processor)
                        .collect(),
                    _ => vec![workloads::card(device, language)],
                };
                for probes in sets {
                    match self.peak(name, device, &probes, progress) {
                        Ok(peak) => {
                            found.failures.extend(
                                store::save(device, &peak).err().map(|error| error.to_string()),
                            );
                            found.peaks.push(peak);
                        }
                        Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                        Err(error) => {
                            found.failures.push(format!("{name}, {}: {error}", device.name))
                        }
                    }
                }
            }
        }
        Ok(found)
    }

    fn peak(
        &self,
        backend: &str,
        device: &Device,
        probes: &[Probe],
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Peak> {
        let mut options = Options {
            backends: vec![backend.into()],
            device: Some(format!("#{}", device.index)),
            ..Options::default()
        };
        (options.count, options.warmup) = (Some(COUNT), Warmup::Time(Duration::from_millis(10)));
        let mut workloads = probes
            .iter()
            .map(|probe| probe.workload.expand(&options))
            .collect::<Result<Vec<_>>>()?;
        let forms =
            workloads.iter().flat_map(|workload| &workload.cases).flat_map(|case| &case.forms[1..]);
        options.variants = forms.map(|form| form.variant.clone()).collect();
        // The reference has no use for the memory, and filling it would take as long as measuring.
        for case in workloads.iter_mut().flat_map(|workload| &mut workload.cases).map(Arc::make_mut)
        {
            let mut buffers = case.buffers.clone();
            buffers.iter_mut().skip(2).for_each(|memory| memory.shape = vec![1]);
            case.forms[0].buffers = Some(buffers);
        }
        let results = self.run(&workloads, &options, progress)?;
        if results.interrupted {
            return Err(Error::new(ErrorKind::Interrupted, "interrupted"));
        }
        if let Some(row) = results.results.iter().find(|row| row.status != Status::Ok) {
            return Err(Error::new(
                ErrorKind::Unavailable,
                format!(
                    "{} is {}: {}",
                    row.id,
                    row.status,
                    row.reason.as_deref().unwrap_or_default()
                ),
            ));
        }

        let mut peak = Peak {
            backend: backend.into(),
            device: device.name.clone(),
            driver: device.driver.clone(),
            ..Peak::default()
        };
        for (probe, workload) in probes.iter().zip(&workloads) {
            let rows = results.results.iter().filter(|row| row.workload == workload.name);
            let work = workload.cases[0].work;
            let rate = |row: &crate::TargetResult| {
                // An update reads each byte and writes it again.
                let passes = if row.variant == "update" { 2.0 } else { 1.0 };
                Some(passes * work.bytes.or(work.flops)? / row.time.as_ref()?.min_ns * 1e9)
            };
            let best = rows.filter_map(rate).fold(0.0, f64::max);
            peak.threads = probe.threads;
            match probe.measures.clone() {
                Measures::Memory => peak.bytes_per_second = best,
                Measures::Cache(name, bytes) => {
                    peak.caches.push(CacheLevel { name, bytes, bytes_per_second: best })
                }
                Measures::Arithmetic(ElementType::F64) => peak.flops_per_second.f64 = Some(best),
                Measures::Arithmetic(_) => peak.flops_per_second.f32 = Some(best),
            }
        }
        let is_telling = |warning: &&Warning| {
            ["busy-machine", "throttled", "software-device", "no-reference", "frequency-scaling"]
                .contains(&&*warning.code)
        };
        let doubts = results.results.iter().flat_map(|row| &row.warnings).filter(is_telling);
        peak.warnings = doubts
            .map(|warning| (&warning.code, warning.clone()))
            .collect::<std::collections::BTreeMap<_, _>>()
            .into_values()
            .collect();
        Ok(peak)
    }
}
