//! Gathers a summary in one pass over the spans, and a few bytes for each.

use kernmark_core::codes::Code;
use kernmark_core::{Error, Result, Span, SpanKind, Warning};

use super::devices::{Devices, Swept};
use super::figures::Summary;
use super::groups::Groups;
use super::host::{Findings, Host};
use super::launches::{Launch, Links};
use super::ranks::Recording;
use super::steps::{InSteps, Markers, Parts, StepTime};
use crate::facts::Facts;
use crate::filter::{Filter, Window, nothing_selected};
use crate::format::Format;

/// What is kept of the spans so far.
pub(super) struct Gathered<'a> {
    filter: &'a Filter,
    window: Window,
    groups: Groups<'a>,
    host: Host,
    devices: Devices,
    links: Links,
    markers: Markers,
    /// The first start and the last end.
    extent: Option<[u64; 2]>,
}

impl<'a> Gathered<'a> {
    pub fn new(filter: &'a Filter, window: Window) -> Self {
        let (groups, devices) = (Groups::new(filter), Devices::new(window));
        let (host, links, markers, extent) = Default::default();
        Self { filter, window, groups, host, devices, links, markers, extent }
    }

    pub fn add(&mut self, span: &Span) {
        let (known, is_in_window) = (&span.attributes, self.window.takes(span));
        let seen = self.groups.add(span, is_in_window);
        let thread = self.host.add(span, seen);
        let mut lane = self.devices.lane_of(span, seen.communicates);
        if let Some(start) = span.start_ns {
            // Other work gets its launch once all calls are known.
            if let Some(lane) =
                lane.take_if(|_| known.correlation.is_none() || known.launch_ns.is_some())
            {
                let launch = known.launch_ns.map(|start_ns| Launch {
                    start_ns,
                    duration_ns: 0,
                    thread: None,
                });
                self.devices.add(lane, start, span.duration_ns, launch);
            }
            if let Some([start, end]) = self.window.clip(start, span.duration_ns) {
                let [first, last] = self.extent.unwrap_or([start, end]);
                self.extent = Some([first.min(start), last.max(end)]);
            }
        }
        self.links.add(span, seen.role, seen.is_chosen, thread.or(lane));
        if seen.is_step && is_in_window {
            self.markers.add(span, seen.id);
        }
    }

    pub fn finish(self, format: Format, mut facts: Facts) -> Result<(Summary, Recording)> {
        let Self { filter, groups, mut host, mut devices, links, markers, extent, .. } = self;
        let mut warnings = std::mem::take(&mut facts.warnings);
        let mut steps = markers.finish();
        if let Some(text) = filter.step.as_ref().filter(|_| steps.is_empty()) {
            return Err(Error::invalid(format!(
                "no range holds `{text}` in its name, and no two kernels or calls do; see the names without --step"
            )));
        }
        let (launches, transfers) =
            links.finish(&mut warnings, |lane, start_ns, duration_ns, launch| {
                devices.add(lane, start_ns, duration_ns, launch);
                if let Some(Launch { start_ns, thread: Some(thread), .. }) = launch {
                    host.charge(thread, start_ns, duration_ns);
                }
            });
        let mut swept = Vec::new();
        if launches.dispatches > 0 {
            swept = devices.finish(&facts, &InSteps::new(&steps), &mut host, &mut warnings);
        }
        let process = host.process;
        let findings = host.finish();
        name_findings(&findings, &groups, &mut swept, &mut warnings);

        let had_spans = !groups.is_empty();
        let groups = groups.finish(&findings.nested);
        if had_spans && groups.is_empty() {
            warnings.push(nothing_selected());
        }
        let is_one_program = groups.iter().all(|group| group.target.is_none());
        let whole =
            whole_time(&swept, extent).filter(|_| is_one_program && facts.inferences.is_none());
        let step = StepTime::of(&steps, mean_parts(&swept, |own| own.in_steps)).or(whole.clone());
        for step in &mut steps {
            (step.rank, step.start_ns) = (facts.rank, step.start_ns.saturating_add(facts.base_ns));
        }
        let extent = extent.filter(|_| format == Format::Kineto);
        let extent = extent.map(|own| own.map(|ns| ns.saturating_add(facts.base_ns)));
        let recording =
            Recording { rank: facts.rank, world_size: facts.world_size, process, extent };

        let is_whole = *filter == Filter::default();
        facts.layers.retain(|layer| filter.takes(SpanKind::Layer, &layer.name));
        facts.counters.retain(|kernel| filter.takes(SpanKind::Dispatch, &kernel.name));
        let summary = Summary {
            schema: 1,
            format,
            step,
            steps,
            waited_for_rank: None,
            whole,
            groups,
            transfers,
            devices: swept.into_iter().map(|own| own.used).collect(),
            launches,
            inferences: facts.inferences.filter(|_| is_whole),
            layers: facts.layers,
            counters: facts.counters,
            warnings,
        };
        Ok((summary, recording))
    }
}

/// Puts names in the place of the ids that the host's findings have.
fn name_findings(
    findings: &Findings,
    groups: &Groups<'_>,
    devices: &mut [Swept],
    warnings: &mut Vec<Warning>,
) {
    let names = groups.names();
    for device in devices {
        let own = findings.waited_in.iter().filter(|((number, _), _)| *number == device.number);
        device.used.name_waits(own.map(|((_, id), ns)| (names[id].into(), *ns)).collect());
    }
    if let Some((count, [outer, inner])) = findings.crossings {
        let message = format!(
            "`{}` begins within `{}` and ends after it ({count} such in all), so their own times and their kernels may be mixed up",
            names[&inner], names[&outer]
        );
        warnings.push(Warning::new(Code::CrossingRanges, message));
    }
}

/// Over the devices that compute.
fn mean_parts(devices: &[Swept], of: impl Fn(&Swept) -> Parts) -> Option<Parts> {
    let computing = || devices.iter().filter(|own| own.used.compute_ns > 0);
    let all = computing().map(of).reduce(|all, own| all.plus(1.0, own))?;
    Some(all.times(1.0 / computing().count() as f64))
}

/// From a device's first work to its last, or else over all spans.
fn whole_time(devices: &[Swept], extent: Option<[u64; 2]>) -> Option<StepTime> {
    let parts = mean_parts(devices, |own| own.used.parts());
    let of_devices = parts.map(|parts| parts.busy_ns() + parts.waiting_ns);
    Some(StepTime::whole(of_devices.or(extent.map(|[first, last]| (last - first) as f64))?, parts))
}
