//! How the time of a step changed, and why.

use kernmark_core::SpanKind;
use kernmark_results::RISK;
use kernmark_results::stats::Estimate;
use serde::Serialize;

use super::{Change, Side};
use crate::summary::{Parts, Summary};

/// With so many steps on each side, their ratio has an interval.
const LEAST_STEPS: usize = 5;

/// A range or a name is blamed if it has this share of the change.
const BLAMED: f64 = 0.25;

/// The mean step of two traces or, unless both have steps, the whole of each.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StepChange {
    /// The steps of the earlier and the later trace. They are 0 for whole traces.
    pub counts: [usize; 2],
    /// The earlier time.
    pub before_ns: f64,
    /// The later. A whole trace's is scaled to the earlier one's length.
    pub after_ns: f64,
    /// The later over the earlier.
    pub ratio: f64,
    /// Its 95% interval over the steps. It cannot see noise between processes.
    pub interval: Option<[f64; 2]>,
    /// The change in each part, where both traces have a device.
    pub parts: Option<Parts>,
    /// The range that changed most for its size, of those that have much of the change.
    pub range: Option<String>,
    /// The kernel, copy, operator or call that has the most of it, if that is much.
    pub name: Option<String>,
    /// That operator's inputs, where one set of shapes has most of its change.
    pub shapes: Option<String>,
}

impl StepChange {
    pub(super) fn between(
        traces: [&Summary; 2],
        changes: &[Change],
        length_ratio: f64,
    ) -> Option<Self> {
        let have_steps =
            traces.iter().all(|own| own.step.as_ref().is_some_and(|step| step.count > 0));
        let [before, after] =
            traces.map(|own| if have_steps { &own.step } else { &own.whole }.as_ref());
        let (before, after) = before.zip(after).filter(|(before, _)| before.mean_ns > 0.0)?;
        let scale = if have_steps { 1.0 } else { 1.0 / length_ratio };
        let (before_ns, after_ns) = (before.mean_ns, scale * after.mean_ns);
        let mut step = Self {
            counts: [before.count, after.count],
            before_ns,
            after_ns,
            ratio: after_ns / before_ns,
            interval: interval(traces, after_ns / before_ns).filter(|_| have_steps),
            parts: before.parts.zip(after.parts).map(|(old, new)| new.times(scale).plus(-1.0, old)),
            range: None,
            name: None,
            shapes: None,
        };
        step.blame(changes, length_ratio);
        Some(step)
    }

    fn blame(&mut self, changes: &[Change], length_ratio: f64) {
        let whole_ns = (self.after_ns - self.before_ns) * self.counts[0].max(1) as f64;
        if whole_ns == 0.0 {
            return;
        }
        let is_on_device =
            self.parts.is_some_and(|parts| parts.busy_ns().abs() > parts.waiting_ns.abs());
        let times = |change: &Change, of: &dyn Fn(&Side) -> u64| {
            let [before, after] =
                [&change.before, &change.after].map(|side| side.as_ref().map_or(0, of));
            [before as f64, after as f64 / length_ratio]
        };
        let share = |[before, after]: [f64; 2]| (after - before) / whole_ns;

        let of_range =
            |side: &Side| if is_on_device { side.device_ns.unwrap_or(0) } else { side.total_ns };
        let ranges = changes.iter().filter(|own| own.kind == SpanKind::Range && !own.is_step);
        let ranges =
            ranges.map(|own| (own, times(own, &of_range))).filter(|own| share(own.1) >= BLAMED);
        let growth = |[before, after]: [f64; 2]| (after - before).abs() / (before + after);
        self.range =
            ranges.max_by(|a, b| growth(a.1).total_cmp(&growth(b.1))).map(|own| own.0.name.clone());

        let is_in_copies =
            self.parts.is_some_and(|own| 2.0 * own.copies_ns.abs() > own.busy_ns().abs());
        let kinds: &[_] = match is_on_device {
            true if is_in_copies => &[SpanKind::Transfer, SpanKind::Fill],
            true => &[SpanKind::Dispatch],
            false => &[SpanKind::Operator, SpanKind::Api],
        };
        let own_time = |side: &Side| side.self_ns.unwrap_or(side.total_ns);
        let named = changes.iter().filter(|own| kinds.contains(&own.kind));
        let most =
            named.map(|own| (own, share(times(own, &own_time)))).max_by(|a, b| a.1.total_cmp(&b.1));
        let Some((blamed, own_share)) = most.filter(|own| own.1 >= BLAMED) else { return };
        self.name = Some(blamed.name.clone());

        let share_of = |shapes: &&String| {
            let total = |side: &Side| {
                side.shapes
                    .iter()
                    .filter(|own| own.shapes == **shapes)
                    .map(|own| own.total_ns)
                    .sum()
            };
            share(times(blamed, &total))
        };
        let all = blamed
            .before
            .iter()
            .chain(&blamed.after)
            .flat_map(|side| &side.shapes)
            .map(|own| &own.shapes);
        let most = all.max_by(|a, b| share_of(a).total_cmp(&share_of(b)));
        self.shapes = most.filter(|shapes| share_of(shapes) >= own_share / 2.0).cloned();
    }
}

/// Ranks keep step with each other, so only the first one's steps are independent.
fn interval(traces: [&Summary; 2], ratio: f64) -> Option<[f64; 2]> {
    let [before, after] = traces.map(|own| {
        let steps = own.steps.iter().filter(|step| !step.is_cut && step.rank == own.steps[0].rank);
        let mean_ns = own.step.as_ref()?.mean_ns;
        let shares: Vec<_> = steps.map(|step| step.duration_ns as f64 / mean_ns).collect();
        Estimate::of(&shares).filter(|_| shares.len() >= LEAST_STEPS && mean_ns > 0.0)
    });
    let reach = after?.minus(before?).half_width(RISK)?.exp();
    Some([ratio / reach, ratio * reach])
}
