//! What only the pairing of calls with device work can tell: missing kernels, launch delays, and
//! the sizes of copies that only their calls record.

use kernmark_core::codes::Code;
use kernmark_core::{Direction, Span, SpanKind, Warning};
use serde::Serialize;

use crate::ledger::Ledger;
use crate::link;
use crate::names;
use crate::tally::{Tally, Times};

/// How launch calls and kernels pair up. The counts are of the whole trace, whatever the filter.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Launches {
    /// The calls that start a kernel or a graph.
    pub calls: u64,
    /// The kernels that were recorded.
    pub dispatches: u64,
    /// The launch calls whose kernel was not.
    pub missing: u64,
    /// From the start of a call to the start of its kernel, over the chosen kernels that have one.
    pub delay: Option<Times>,
}

/// The copies that go one way.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Transfers {
    /// Which way, where the trace tells.
    pub direction: Option<Direction>,
    /// How many there are.
    pub count: u64,
    /// The sum of their durations.
    pub total_ns: u64,
    /// How many of them have a known size.
    pub sized: u64,
    /// The sum of the known sizes.
    pub bytes: Option<u64>,
    /// Those bytes over the time of the same copies.
    pub bytes_per_second: Option<f64>,
}

/// What a span's name and kind mean for the pairing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Launch,
    /// A call of the layer below HIP. Where it is traced, kernels carry its id, not their launch's.
    Hsa,
    /// The start of a graph's capture, in which launches run nothing.
    Capture,
    /// Any other call of a GPU runtime.
    Call,
    None,
}

impl Role {
    pub fn of(span: &Span) -> Self {
        match (span.kind, names::family(&span.name)) {
            (SpanKind::Api, _) if names::is_launch(&span.name) => Self::Launch,
            (SpanKind::Api, _) if span.name.contains("BeginCapture") => Self::Capture,
            (SpanKind::Api, Some("hsa")) => Self::Hsa,
            (SpanKind::Api, Some(_)) => Self::Call,
            _ => Self::None,
        }
    }
}

const DIRECTIONS: [Option<Direction>; 5] = [
    Some(Direction::HostToDevice),
    Some(Direction::DeviceToHost),
    Some(Direction::DeviceToDevice),
    Some(Direction::HostToHost),
    None,
];

/// What a piece of work wants from its call. Lower numbers are copies that want a size, by their
/// index in [`DIRECTIONS`].
const KERNEL: u64 = 5;
const KERNEL_WANTING_DELAY: u64 = 6;
const NOTHING: u64 = 7;

#[derive(Clone, Copy, Default)]
struct Copies {
    all: Tally,
    sized: Tally,
    bytes: u64,
}

impl Copies {
    fn add_size(&mut self, bytes: u64, duration_ns: u64) {
        self.sized.add(duration_ns);
        self.bytes = self.bytes.saturating_add(bytes);
    }
}

/// The call that queued a piece of work.
#[derive(Clone, Copy)]
pub(super) struct Launch {
    pub start_ns: u64,
    pub duration_ns: u64,
    pub thread: Option<u64>,
}

/// The end of a link with a call's role, its size plus one or else zero, its duration, and its thread likewise.
type Call = [u64; 7];

/// The other end, with what the work wants, its duration, and its lane plus one or else zero.
type Work = [u64; 6];

#[derive(Default)]
pub(super) struct Links {
    calls: Ledger<7>,
    work: Ledger<6>,
    counts: Counts,
}

#[derive(Default)]
struct Counts {
    has_gpu_calls: bool,
    has_capture: bool,
    launches: u64,
    answered_launches: u64,
    dispatches: u64,
    /// Kernels that may belong to a launch although no id says so.
    loose_dispatches: u64,
    /// Kernels whose id leads to a call.
    called_dispatches: u64,
    /// Kernels that start before their own launch.
    early: u64,
    delay: Tally,
    copies: [Copies; 5],
}

impl Links {
    /// `place` is a call's thread, or the lane of work that [`Self::finish`] is to give back.
    pub fn add(&mut self, span: &Span, role: Role, is_chosen: bool, place: Option<u64>) {
        let (known, counts) = (&span.attributes, &mut self.counts);
        let place = place.map_or(0, |own| own + 1);
        let wants = match span.kind {
            SpanKind::Api => {
                counts.has_gpu_calls |= role != Role::None;
                counts.has_capture |= role == Role::Capture;
                match link::end(span, role as u64, known.bytes.map_or(0, |n| n.saturating_add(1))) {
                    Some([id, start, process, role, size]) => {
                        self.calls.push([id, start, process, role, size, span.duration_ns, place]);
                    }
                    None => counts.launches += u64::from(role == Role::Launch),
                }
                return;
            }
            SpanKind::Dispatch => {
                counts.dispatches += 1;
                counts.loose_dispatches += u64::from(known.correlation.is_none());
                let own_times = known.launch_ns.zip(span.start_ns).filter(|_| is_chosen);
                own_times.into_iter().for_each(|(launch, start)| counts.add_delay(launch, start));
                if is_chosen && own_times.is_none() { KERNEL_WANTING_DELAY } else { KERNEL }
            }
            SpanKind::Transfer if is_chosen => {
                let way = DIRECTIONS.iter().position(|way| *way == known.direction).unwrap_or(4);
                counts.copies[way].all.add(span.duration_ns);
                if let Some(bytes) = known.bytes {
                    counts.copies[way].add_size(bytes, span.duration_ns);
                }
                known.bytes.map_or(way as u64, |_| NOTHING)
            }
            kind if link::is_device_work(kind) => NOTHING,
            _ => return,
        };
        if let Some([id, start, process, wants, duration]) =
            link::end(span, wants, span.duration_ns)
        {
            self.work.push([id, start, process, wants, duration, place]);
        }
    }

    /// Gives `visit` the lane, the start, the duration and the launch of each piece of work that has a lane.
    pub fn finish(
        mut self,
        warnings: &mut Vec<Warning>,
        mut visit: impl FnMut(u64, u64, u64, Option<Launch>),
    ) -> (Launches, Vec<Transfers>) {
        let mut counts = self.counts;
        let mut callers = Vec::new();
        link::join(self.calls.sorted(), self.work.sorted(), |calls, work| {
            counts.pair_launches(calls, work, &mut callers);
            counts.pair_work(calls, work);
            for &([_, start, _, _, duration, lane], call) in work.iter().filter(|own| own.0[5] > 0)
            {
                let launch =
                    call.map(|call| calls[call]).map(|[_, start_ns, .., duration_ns, thread]| {
                        Launch { start_ns, duration_ns, thread: thread.checked_sub(1) }
                    });
                visit(lane - 1, start, duration, launch);
            }
        });
        let Counts { launches, answered_launches, dispatches, loose_dispatches, .. } = counts;
        // Ids that pair nothing say nothing, and only the counts can be compared.
        let explained =
            if answered_launches == 0 { dispatches } else { answered_launches + loose_dispatches };
        let missing = launches.saturating_sub(explained);
        for warning in counts.warnings(missing) {
            // An exported trace already carries what was said of its source.
            if warnings.iter().all(|known| known.code != warning.code) {
                warnings.push(warning);
            }
        }
        let launches =
            Launches { calls: launches, dispatches, missing, delay: counts.delay.times() };
        (launches, counts.transfers())
    }
}

/// Finds what a summary would say of missing device data, without making one.
#[derive(Default)]
pub(crate) struct LaunchCheck(Links);

impl LaunchCheck {
    pub fn add(&mut self, span: &Span) {
        self.0.add(span, Role::of(span), false, None);
    }

    pub fn warn(self, warnings: &mut Vec<Warning>) {
        self.0.finish(warnings, |_, _, _, _| {});
    }
}

impl Counts {
    fn add_delay(&mut self, launch_ns: u64, start_ns: u64) {
        match start_ns.checked_sub(launch_ns) {
            Some(delay) => self.delay.add(delay),
            None => self.early += 1,
        }
    }

    /// A runtime call and the driver call within it may share an id, so each process that
    /// launched under this id counts once.
    fn pair_launches(
        &mut self,
        calls: &[Call],
        work: &[(Work, Option<usize>)],
        callers: &mut Vec<(u64, bool)>,
    ) {
        callers.clear();
        let launches = calls.iter().filter(|call| call[3] == Role::Launch as u64);
        callers.extend(launches.map(|call| (call[2], false)));
        callers.sort_unstable();
        callers.dedup();
        let kernels =
            work.iter().filter(|(piece, _)| matches!(piece[3], KERNEL | KERNEL_WANTING_DELAY));
        for call in kernels.filter_map(|(_, call)| calls.get((*call)?)) {
            self.called_dispatches += 1;
            match callers.binary_search_by_key(&call[2], |(process, _)| *process) {
                Ok(index) => callers[index].1 = true,
                Err(_) => self.loose_dispatches += u64::from(call[3] == Role::Hsa as u64),
            }
        }
        self.launches += callers.len() as u64;
        self.answered_launches += callers.iter().filter(|(_, answered)| *answered).count() as u64;
    }

    fn pair_work(&mut self, calls: &[Call], work: &[(Work, Option<usize>)]) {
        for (index, &([_, start, _, wants, duration, _], call)) in work.iter().enumerate() {
            let Some([_, launch, _, _, size, ..]) = call.map(|call| calls[call]) else { continue };
            // A call that caused several spans does not say how its size divides among them.
            let shares_call = |other: usize| work.get(other).is_some_and(|other| other.1 == call);
            let is_alone = !shares_call(index.wrapping_sub(1)) && !shares_call(index + 1);
            if wants == KERNEL_WANTING_DELAY {
                self.add_delay(launch, start);
            } else if wants < KERNEL && size > 0 && is_alone {
                self.copies[wants as usize].add_size(size - 1, duration);
            }
        }
    }

    fn warnings(&self, missing: u64) -> Vec<Warning> {
        let Self { launches, dispatches, early, .. } = *self;
        let mut warnings = Vec::new();
        if dispatches == 0 && self.has_gpu_calls {
            let calls =
                if launches > 0 { format!("{launches} launch calls") } else { "GPU calls".into() };
            let message = format!(
                "device data is missing: the trace has {calls} but no dispatch records, so GPU \
                 time is unknown; record with kernel tracing on, and name all of the run's files"
            );
            warnings.push(Warning::new(Code::DeviceDataMissing, message));
        } else if missing > 0 {
            let unless = if self.has_capture {
                ", unless those launches were captured into a graph"
            } else {
                ""
            };
            let uncalled = match dispatches - self.called_dispatches {
                count if count == 0 || count == dispatches => String::new(),
                count => format!(" (and {count} of the {dispatches} dispatches have no call)"),
            };
            let message = format!(
                "the dispatch records of {missing} of {launches} launch calls are missing{uncalled}, \
                 so device totals are partial{unless}; the profiler may have dropped records or \
                 stopped before the device finished"
            );
            warnings.push(Warning::new(Code::DeviceDataPartial, message));
        }
        if early > 0 {
            let message = format!(
                "{early} kernels start before their launch, so the host's and the device's clocks \
                 disagree; they are left out of the launch delay, and the rest of it is off too"
            );
            warnings.push(Warning::new(Code::ClocksDisagree, message));
        }
        warnings
    }

    fn transfers(&self) -> Vec<Transfers> {
        let used =
            DIRECTIONS.into_iter().zip(self.copies).filter(|(_, copies)| copies.all.count > 0);
        let transfers = used.map(|(direction, Copies { all, sized, bytes })| Transfers {
            direction,
            count: all.count,
            total_ns: all.total_ns,
            sized: sized.count,
            bytes: (sized.count > 0).then_some(bytes),
            bytes_per_second: (sized.total_ns > 0)
                .then(|| bytes as f64 * 1e9 / sized.total_ns as f64),
        });
        transfers.collect()
    }
}
