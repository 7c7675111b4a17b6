//! The steps of a loop, and where the time of one goes.

use kernmark_core::{Span, SpanKind};
use kernmark_results::stats;
use serde::Serialize;

/// Ranges that fill this share of the time between their starts are the steps themselves.
const FILLED: f64 = 0.9;

/// A last step that is under this share of the one before was cut short by the profiler's end.
const CUT: f64 = 0.05;

/// A step stands out if it takes so many times the median.
const STANDS_OUT: f64 = 1.2;

/// One pass of a loop.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// That of the span that begins it.
    pub name: String,
    /// The rank, where the trace tells.
    pub rank: Option<u64>,
    /// On the trace's clock.
    pub start_ns: u64,
    /// Its length.
    pub duration_ns: u64,
    /// Whether the profiler stopped just after it began. No figure counts it then.
    pub is_cut: bool,
    /// Whether the trace has one more pass after it, whose length is unknown.
    #[serde(skip)]
    pub(crate) is_followed: bool,
}

/// What a device does in some time. The parts add up to that time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Parts {
    /// A kernel computes.
    pub kernels_ns: f64,
    /// A kernel communicates, and none computes.
    pub communication_ns: f64,
    /// Only a copy or a fill runs.
    pub copies_ns: f64,
    /// Nothing runs.
    pub waiting_ns: f64,
}

impl Parts {
    /// These, and so many times the others.
    pub(crate) fn plus(self, times: f64, other: Self) -> Self {
        Self {
            kernels_ns: self.kernels_ns + times * other.kernels_ns,
            communication_ns: self.communication_ns + times * other.communication_ns,
            copies_ns: self.copies_ns + times * other.copies_ns,
            waiting_ns: self.waiting_ns + times * other.waiting_ns,
        }
    }

    pub(crate) fn times(self, factor: f64) -> Self {
        Self::default().plus(factor, self)
    }

    pub(crate) fn busy_ns(self) -> f64 {
        self.kernels_ns + self.communication_ns + self.copies_ns
    }
}

/// The time of one step, or of the whole trace where it has none.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StepTime {
    /// The steps that it is over.
    pub count: usize,
    /// Their mean.
    pub mean_ns: f64,
    /// Their median.
    pub median_ns: f64,
    /// The index among the summary's steps of the longest, if that stands out.
    pub stands_out: Option<usize>,
    /// Of the mean, on an average device.
    pub parts: Option<Parts>,
}

impl StepTime {
    /// `in_steps` is what a device does in all of them together.
    pub(super) fn of(steps: &[Step], in_steps: Option<Parts>) -> Option<Self> {
        let whole = || steps.iter().enumerate().filter(|(_, step)| !step.is_cut);
        let times: Vec<_> = whole().map(|(_, step)| step.duration_ns as f64).collect();
        let (longest, step) = whole().max_by_key(|(_, step)| step.duration_ns)?;
        let (count, mean_ns, median_ns) = (times.len(), stats::mean(&times), stats::median(&times));
        let stands_out = count > 2 && step.duration_ns as f64 > STANDS_OUT * median_ns;
        let parts = in_steps.map(|all| all.times(1.0 / count as f64));
        let parts =
            parts.map(|own| Parts { waiting_ns: (mean_ns - own.busy_ns()).max(0.0), ..own });
        Some(Self { count, mean_ns, median_ns, stands_out: stands_out.then_some(longest), parts })
    }

    pub(super) fn whole(mean_ns: f64, parts: Option<Parts>) -> Self {
        Self { count: 0, mean_ns, median_ns: mean_ns, stands_out: None, parts }
    }
}

/// The spans that begin steps.
#[derive(Default)]
pub(super) struct Markers(Vec<Marker>);

struct Marker {
    step: Step,
    kind: SpanKind,
    /// The name's id, and the process or the device.
    series: (u64, Option<u64>),
}

impl Markers {
    pub fn add(&mut self, span: &Span, id: u64) {
        let Some(start_ns) = span.start_ns else { return };
        let (name, duration_ns) = (span.name.clone(), span.duration_ns);
        let device = span.attributes.device.as_ref().and_then(|device| device.index);
        let step =
            Step { name, rank: None, start_ns, duration_ns, is_cut: false, is_followed: false };
        let series = (id, device.or(span.attributes.process));
        self.0.push(Marker { step, kind: span.kind, series });
    }

    /// Where several names hold the text, a range comes before the others, and then the earliest.
    /// Names that differ in their numbers alone are one.
    pub fn finish(mut self) -> Vec<Step> {
        self.0.sort_by_key(|marker| (marker.kind != SpanKind::Range, marker.step.start_ns));
        let stem = |own: &Marker| own.step.name.replace(|c: char| c.is_ascii_digit(), "");
        let Some(first) = self.0.first() else { return Vec::new() };
        let (kind, (id, owner), first_stem) = (first.kind, first.series, stem(first));
        let is_alike = |own: &Marker| {
            own.series == (id, owner)
                || kind == SpanKind::Range && own.series.1 == owner && stem(own) == first_stem
        };
        let mut steps: Vec<_> = self.0.into_iter().filter(is_alike).map(|own| own.step).collect();

        let gaps: Vec<_> =
            steps.windows(2).map(|pair| pair[1].start_ns - pair[0].start_ns).collect();
        let shares = steps
            .iter()
            .zip(&gaps)
            .map(|(step, gap)| step.duration_ns as f64 / (*gap).max(1) as f64);
        let shares: Vec<_> = shares.collect();
        let is_own_length =
            kind == SpanKind::Range && (shares.is_empty() || stats::median(&shares) >= FILLED);
        if !is_own_length {
            steps.pop();
            steps.last_mut().into_iter().for_each(|last| last.is_followed = true);
            steps.iter_mut().zip(gaps).for_each(|(step, gap)| step.duration_ns = gap);
        } else if let [.., before, last] = &mut steps[..] {
            last.is_cut = (last.duration_ns as f64) < CUT * before.duration_ns as f64;
        }
        steps
    }
}

/// The stretches of time that lie in steps.
pub(super) struct InSteps(Vec<[u64; 3]>);

impl InSteps {
    /// Each with the time in steps before it.
    pub fn new(steps: &[Step]) -> Self {
        let (mut all, mut before, mut reached) = (Vec::new(), 0, 0);
        for step in steps.iter().filter(|step| !step.is_cut) {
            let start = step.start_ns.max(reached);
            reached = (step.start_ns + step.duration_ns).max(start);
            all.push([start, reached, before]);
            before += reached - start;
        }
        Self(all)
    }

    pub fn between(&self, from: u64, to: u64) -> u64 {
        let before = |time: u64| match self.0[..self.0.partition_point(|own| own[0] <= time)] {
            [.., [start, end, before]] => before + time.min(end) - start,
            [] => 0,
        };
        before(to) - before(from)
    }
}
