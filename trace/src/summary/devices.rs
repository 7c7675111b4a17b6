//! What each device does, and why it idles.

use std::cmp::Reverse;

use foldhash::HashMap;
use kernmark_core::codes::Code;
use kernmark_core::{Agent, Span, SpanKind, Warning};
use serde::Serialize;

use super::host::Host;
use super::launches::Launch;
use super::steps::{InSteps, Parts};
use crate::facts::Facts;
use crate::filter::Window;
use crate::ledger::Ledger;
use crate::link::is_device_work;
use crate::read::HOUR_NS;

/// A shorter gap before work that was already queued is the device's own, between two kernels.
const SHORT_GAP_NS: u64 = 30_000;

/// The operators and calls that are named as what the host was in.
const MOST_NAMED: usize = 10;

/// One device, from the start of its first work to the end of its last. Filters by kind and name
/// do not apply: a device is not idle while it runs something else.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DeviceUse {
    /// Which device, as far as the trace tells.
    pub device: Agent,
    /// The target, where the trace holds the profiles of a run.
    pub target: Option<String>,
    /// The rank, where the trace tells.
    pub rank: Option<u64>,
    /// The time in which at least one kernel, copy or fill ran.
    pub busy_ns: u64,
    /// The time in which none did.
    pub idle_ns: u64,
    /// The time in which a kernel computed.
    pub compute_ns: u64,
    /// The time in which a kernel communicated, as NCCL's and RCCL's do.
    pub communication_ns: u64,
    /// The time in which both happened.
    pub overlap_ns: u64,
    /// They add up to `idle_ns`, from the longest.
    pub idle_causes: Vec<IdleCause>,
}

/// A part of a device's idle time.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct IdleCause {
    /// What it waited for.
    pub cause: Waiting,
    /// The operator, range or call that the host was in. `None` stands for all others, and for none.
    pub name: Option<String>,
    /// How long.
    pub idle_ns: u64,
}

/// Why a device did not begin its next work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Waiting {
    /// The host had not launched it.
    Host,
    /// It was queued, behind the work of another stream.
    OtherStream,
    /// It was queued, and began within 30 µs.
    ShortGap,
    /// The trace does not tell, as where it has no calls.
    Unknown,
}

impl DeviceUse {
    pub(super) fn parts(&self) -> Parts {
        let communication_ns = self.communication_ns - self.overlap_ns;
        Parts {
            kernels_ns: self.compute_ns as f64,
            communication_ns: communication_ns as f64,
            copies_ns: (self.busy_ns - self.compute_ns - communication_ns) as f64,
            waiting_ns: self.idle_ns as f64,
        }
    }

    /// Names the host's part of its idle time, as far as these do.
    pub(super) fn name_waits(&mut self, mut named: Vec<(String, u64)>) {
        named.sort_by(|a, b| (Reverse(a.1), &a.0).cmp(&(Reverse(b.1), &b.0)));
        for (name, idle_ns) in named.into_iter().take(MOST_NAMED) {
            let unnamed = &mut self.idle_causes[Waiting::Host as usize].idle_ns;
            *unnamed = unnamed.saturating_sub(idle_ns);
            self.idle_causes.push(IdleCause { cause: Waiting::Host, name: Some(name), idle_ns });
        }
        self.idle_causes.retain(|own| own.idle_ns > 0);
        self.idle_causes.sort_by_key(|own| Reverse(own.idle_ns));
    }
}

/// The surest thing that a span says of its device: records of one device differ in the rest.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Identity {
    Handle(u64),
    Index(u64),
    Name(String),
    Unknown,
}

/// What a piece of work does, in the lowest bits of its lane. Its stream and its device's number follow.
const COMPUTES: u64 = 0;
const COMMUNICATES: u64 = 1;
const COPIES: u64 = 2;
const STREAM_SHIFT: u32 = 2;
const DEVICE_SHIFT: u32 = 34;

#[derive(Default)]
struct Device {
    agent: Agent,
    has_kernels: bool,
    /// The start, duration and lane of each piece of work. Then its launch's start plus one, duration
    /// and thread plus one, or zeros.
    work: Ledger<6>,
}

pub(super) struct Devices {
    window: Window,
    numbers: HashMap<(Option<String>, Identity), usize>,
    all: Vec<Device>,
}

/// A device's figures, with its number and what it does within steps.
pub(super) struct Swept {
    pub number: u64,
    pub used: DeviceUse,
    pub in_steps: Parts,
}

impl Devices {
    pub fn new(window: Window) -> Self {
        Self { window, numbers: HashMap::default(), all: Vec::new() }
    }

    /// A number that tells a piece of work's device, stream and sort. Other spans have none.
    pub fn lane_of(&mut self, span: &Span, communicates: bool) -> Option<u64> {
        span.start_ns.filter(|_| is_device_work(span.kind))?;
        self.window.clip(span.start_ns?, span.duration_ns)?;
        let known = &span.attributes;
        let identity = match &known.device {
            Some(Agent { handle: Some(handle), .. }) => Identity::Handle(*handle),
            Some(Agent { index: Some(index), .. }) => Identity::Index(*index),
            Some(Agent { name: Some(name), .. }) => Identity::Name(name.clone()),
            _ => Identity::Unknown,
        };
        let number =
            *self.numbers.entry((known.target.clone(), identity)).or_insert(self.all.len());
        self.all.resize_with(self.all.len().max(number + 1), Device::default);
        let device = &mut self.all[number];
        if !device.has_kernels {
            device.agent = known.device.clone().unwrap_or_default();
            device.has_kernels = span.kind == SpanKind::Dispatch;
        }
        let sort = match span.kind {
            SpanKind::Dispatch if communicates => COMMUNICATES,
            SpanKind::Dispatch => COMPUTES,
            _ => COPIES,
        };
        let stream = u64::from(known.stream.unwrap_or(0) as u32);
        Some((number as u64) << DEVICE_SHIFT | stream << STREAM_SHIFT | sort)
    }

    pub fn add(&mut self, lane: u64, start_ns: u64, duration_ns: u64, launch: Option<Launch>) {
        let Some([start, end]) = self.window.clip(start_ns, duration_ns) else { return };
        let [launched, lasting, thread] = launch.map_or([0; 3], |own| {
            [own.start_ns.saturating_add(1), own.duration_ns, own.thread.map_or(0, |own| own + 1)]
        });
        let work = &mut self.all[(lane >> DEVICE_SHIFT) as usize].work;
        work.push([start, end - start, lane, launched, lasting, thread]);
    }

    /// Tells the host when each device waited for it. The causes of idling are not named yet.
    pub fn finish(
        mut self,
        facts: &Facts,
        steps: &InSteps,
        host: &mut Host,
        warnings: &mut Vec<Warning>,
    ) -> Vec<Swept> {
        let mut devices: Vec<_> = self.numbers.into_iter().collect();
        // Copies that name no device are not evidence of one more.
        devices
            .retain(|((_, id), number)| self.all[*number].has_kernels || *id != Identity::Unknown);
        devices.sort();
        let (mut all, mut longest_gap) = (Vec::new(), 0);
        for ((target, _), number) in devices {
            let Device { agent, work, .. } = &mut self.all[number];
            let mut sweep = Sweep::default();
            for row in work.sorted() {
                if let Some((gap, thread)) = sweep.add(row, steps) {
                    longest_gap = longest_gap.max(gap[1] - gap[0]);
                    thread.inspect(|thread| host.note_wait(*thread, gap, number as u64));
                }
            }
            facts.name_agent(agent);
            all.push(sweep.finish(number as u64, agent.clone(), target, facts.rank));
        }
        if longest_gap > HOUR_NS {
            let message = "a device does nothing for over an hour at a stretch; if the records \
                           come from separate runs, its idle time means nothing";
            warnings.push(Warning::new(Code::LongGap, message));
        }
        all
    }
}

/// The time in which at least one of some pieces of work runs. They come in order of start.
#[derive(Default)]
struct Union {
    reached: Option<u64>,
    total_ns: u64,
    in_steps_ns: u64,
}

impl Union {
    fn add(&mut self, start: u64, end: u64, steps: &InSteps) {
        let from = self.reached.unwrap_or(0).max(start);
        if end >= from {
            self.total_ns += end - from;
            self.in_steps_ns += steps.between(from, end);
            self.reached = Some(end);
        }
    }
}

/// One device's work, in order of start.
#[derive(Default)]
struct Sweep {
    busy: Union,
    kernels: Union,
    compute: Union,
    communication: Union,
    /// Of the work that has reached furthest.
    last_stream: u64,
    /// By [`Waiting`].
    idle_ns: [u64; 4],
}

impl Sweep {
    /// Returns the gap before it, if there is one, with the thread that the device waited for.
    fn add(&mut self, row: [u64; 6], steps: &InSteps) -> Option<([u64; 2], Option<u64>)> {
        let [start, duration, lane, launched, lasting, thread] = row;
        let (end, stream, sort) =
            (start + duration, lane >> STREAM_SHIFT, lane % (1 << STREAM_SHIFT));
        let gap = self.busy.reached.filter(|from| *from < start).map(|from| {
            let is_short = start - from < SHORT_GAP_NS;
            // A launch that has begun may itself be slow, as a copy from pageable memory is.
            let queued = launched
                .checked_sub(1)
                .map(|at| at.saturating_add(if is_short { 0 } else { lasting }));
            let cause = match queued {
                Some(at) if at > from => Waiting::Host,
                Some(_) if stream != self.last_stream => Waiting::OtherStream,
                _ if is_short => Waiting::ShortGap,
                _ => Waiting::Unknown,
            };
            self.idle_ns[cause as usize] += start - from;
            ([from, start], thread.checked_sub(1).filter(|_| cause == Waiting::Host))
        });
        if Some(end) >= self.busy.reached {
            self.last_stream = stream;
        }
        let unions = [
            (&mut self.busy, true),
            (&mut self.kernels, sort != COPIES),
            (&mut self.compute, sort == COMPUTES),
            (&mut self.communication, sort == COMMUNICATES),
        ];
        unions.into_iter().filter(|own| own.1).for_each(|(union, _)| union.add(start, end, steps));
        gap
    }

    fn finish(
        self,
        number: u64,
        device: Agent,
        target: Option<String>,
        rank: Option<u64>,
    ) -> Swept {
        let Self { busy, kernels, compute, communication, idle_ns, .. } = self;
        let causes = [Waiting::Host, Waiting::OtherStream, Waiting::ShortGap, Waiting::Unknown];
        let cause = |cause| IdleCause { cause, name: None, idle_ns: idle_ns[cause as usize] };
        let used = DeviceUse {
            device,
            target,
            rank,
            busy_ns: busy.total_ns,
            idle_ns: idle_ns.iter().sum(),
            compute_ns: compute.total_ns,
            communication_ns: communication.total_ns,
            overlap_ns: communication.total_ns - (kernels.total_ns - compute.total_ns),
            idle_causes: causes.map(cause).into(),
        };
        let in_steps = Parts {
            kernels_ns: compute.in_steps_ns as f64,
            communication_ns: (kernels.in_steps_ns - compute.in_steps_ns) as f64,
            copies_ns: (busy.in_steps_ns - kernels.in_steps_ns) as f64,
            waiting_ns: 0.0,
        };
        Swept { number, used, in_steps }
    }
}
