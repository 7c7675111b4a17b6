//! Each device's busy and idle time.

use foldhash::HashMap;
use kernmark_core::codes::Code;
use kernmark_core::{Agent, Span, SpanKind, Warning};
use serde::Serialize;

use crate::facts::Facts;
use crate::filter::Window;
use crate::ledger::Ledger;
use crate::link::is_device_work;
use crate::read::HOUR_NS;

/// One device, from the start of its first work to the end of its last. Filters by kind and name
/// do not apply: a device is not idle while it runs something else.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DeviceUse {
    /// Which device, as far as the trace tells.
    pub device: Agent,
    /// The target, where the trace holds the profiles of a run.
    pub target: Option<String>,
    /// The time in which at least one kernel, copy or fill ran.
    pub busy_ns: u64,
    /// The time in which none did.
    pub idle_ns: u64,
}

/// The surest thing that a span says of its device: records of one device differ in the rest.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Identity {
    Handle(u64),
    Index(u64),
    Name(String),
    Unknown,
}

#[derive(Default)]
struct Device {
    agent: Agent,
    has_kernels: bool,
    /// The start and duration of each piece of work.
    work: Ledger<2>,
}

#[derive(Default)]
pub(super) struct Devices(HashMap<(Option<String>, Identity), Device>);

impl Devices {
    pub fn add(&mut self, span: &Span, window: Window) {
        let Some([start, end]) = window.clip(span).filter(|_| is_device_work(span.kind)) else {
            return;
        };
        let agent = span.attributes.device.as_ref();
        let identity = match agent {
            Some(Agent { handle: Some(handle), .. }) => Identity::Handle(*handle),
            Some(Agent { index: Some(index), .. }) => Identity::Index(*index),
            Some(Agent { name: Some(name), .. }) => Identity::Name(name.clone()),
            _ => Identity::Unknown,
        };
        let device = self.0.entry((span.attributes.target.clone(), identity)).or_default();
        if !device.has_kernels {
            device.agent = agent.cloned().unwrap_or_default();
            device.has_kernels = span.kind == SpanKind::Dispatch;
        }
        device.work.push([start, end - start]);
    }

    pub fn finish(self, facts: &Facts, warnings: &mut Vec<Warning>) -> Vec<DeviceUse> {
        let mut devices: Vec<_> = self.0.into_iter().collect();
        // Copies that name no device are not evidence of one more.
        devices.retain(|((_, id), device)| device.has_kernels || *id != Identity::Unknown);
        devices.sort_by(|a, b| a.0.cmp(&b.0));
        let mut longest_gap = 0;
        let used = devices.into_iter().map(|((target, _), Device { mut agent, mut work, .. })| {
            let (mut busy_ns, mut idle_ns, mut reached) = (0, 0, None);
            for [start, duration] in work.sorted() {
                let (from, end) = (reached.unwrap_or(start), start + duration);
                idle_ns += start.saturating_sub(from);
                longest_gap = longest_gap.max(start.saturating_sub(from));
                busy_ns += end.saturating_sub(from.max(start));
                reached = Some(from.max(end));
            }
            facts.name_agent(&mut agent);
            DeviceUse { device: agent, target, busy_ns, idle_ns }
        });
        let used = used.collect();
        if longest_gap > HOUR_NS {
            let message = "a device does nothing for over an hour at a stretch; if the records \
                           come from separate runs, its idle time means nothing";
            warnings.push(Warning::new(Code::LongGap, message));
        }
        used
    }
}
