//! The charts of a run.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use kernmark_core::text::{duration, four_digits, quantity};
use kernmark_results::{Clock, TargetResult, Verdict};
use maud::{Markup, html};

use super::chart::{Axis, Band, Series, Tone, bands, plot};
use crate::change;
use crate::files::answer::Answer;
use crate::names::{axes, backend, label, title};

/// Of one kind, so that a large sweep's page stays small. The tables have every result.
const MOST_CHARTS: usize = 24;
pub const MOST_SERIES: usize = 12;
const MOST_BANDS: usize = 24;
const MOST_POINTS: usize = 150;

const TIME: Axis<'_> = Axis("time", duration, true);

/// The first charts of some, which are drawn only if they are shown.
pub fn grid<T>(all: impl IntoIterator<Item = T>, draw: impl Fn(T) -> Markup) -> Markup {
    let mut all = all.into_iter();
    let shown: Vec<_> = all.by_ref().take(MOST_CHARTS).map(draw).collect();
    let rest = all.count();
    html! {
        @if !shown.is_empty() { .charts { @for chart in shown { (chart) } } }
        @if rest > 0 { p.soft { "And " (rest) " more, which are in the tables." } }
    }
}

/// A title that says so if only the first of its lines are drawn.
pub fn cut<T>(title: String, lines: &mut Vec<T>, most: usize) -> String {
    let all = lines.len();
    lines.truncate(most);
    if all > most { format!("{title} (the first {most} of {all})") } else { title }
}

fn measured<'a>(answer: &Answer<'a>) -> impl Iterator<Item = Vec<&'a TargetResult>> {
    let timed = |rows: &'a [TargetResult]| {
        rows.iter().filter(|row| row.time.is_some() && !row.screened).collect::<Vec<_>>()
    };
    answer.cases.each().map(timed).filter(|rows| !rows.is_empty())
}

pub fn ratios(answer: &Answer<'_>) -> Markup {
    let band = |row: &&TargetResult| {
        let comparison = answer.cases.comparison(row)?;
        let tone = match comparison.verdict {
            Verdict::Faster => Tone::Gain,
            Verdict::Slower => Tone::Loss,
            _ => Tone::Ink,
        };
        Some(Band {
            label: format!("{}: {}", label(row), change::verdict(comparison)),
            tone,
            whisker: comparison.interval,
            mark: Some(comparison.ratio),
            ..Band::default()
        })
    };
    let cases = measured(answer)
        .map(|rows| (title(rows[0]), rows.iter().filter_map(band).collect::<Vec<_>>()));
    grid(cases.filter(|(_, all)| !all.is_empty()), |(title, mut all)| {
        let axis = Axis("time over the baseline's", |ratio| four_digits(ratio) + "×", true);
        bands(&cut(title, &mut all, MOST_BANDS), axis, Some(1.0), &all)
    })
}

/// One chart for a whole suite, with the fastest first.
pub fn speed_ups(answer: &Answer<'_>) -> Markup {
    let mut all = crate::suite::speed_ups(answer.results);
    all.sort_by(|a, b| b.1.total_cmp(&a.1));
    let band = |(problem, speed_up, whisker)| Band {
        label: format!("{problem}: {}×", four_digits(speed_up)),
        whisker,
        mark: Some(speed_up),
        ..Band::default()
    };
    // Evenly spread, so that the chart keeps its shape.
    let step = all.len().div_ceil(MOST_BANDS).max(1);
    let shown: Vec<_> = all.into_iter().step_by(step).map(band).collect();
    let title = if step > 1 { format!("One problem in {step}") } else { "Each problem".into() };
    grid(Some(shown).filter(|shown| shown.len() > 1), |shown| {
        let axis = Axis("speed-up over the reference", |ratio| four_digits(ratio) + "×", true);
        bands(&title, axis, Some(1.0), &shown)
    })
}

/// What a chart shows of each row, and on which axis.
type Measure = (Axis<'static>, fn(&TargetResult) -> Option<f64>);

const MEDIAN: Measure = (TIME, |row| Some(row.time.as_ref()?.median_ns));

const RATES: [Measure; 3] = [
    (Axis("B/s", prefixed, true), |row| row.throughput.as_ref()?.bytes_per_second),
    (Axis("FLOP/s", prefixed, true), |row| row.throughput.as_ref()?.flops_per_second),
    (Axis("samples/s", prefixed, true), |row| row.throughput.as_ref()?.samples_per_second),
];

fn prefixed(value: f64) -> String {
    if value.abs() < 1e4 { four_digits(value) } else { quantity(value, "") }
}

fn varies(rows: &[&TargetResult], axis: &str) -> bool {
    rows.iter().filter_map(|row| row.point().remove(axis)).collect::<BTreeSet<_>>().len() > 1
}

/// For each numeric axis that varies, a chart of the time and one of the throughput.
pub fn along_axes(answer: &Answer<'_>) -> Markup {
    let mut swept: IndexMap<(&str, &String), Vec<&TargetResult>> = IndexMap::new();
    for row in answer.results.results.iter().filter(|row| row.time.is_some()) {
        row.axes.keys().for_each(|axis| swept.entry((&row.workload, axis)).or_default().push(row));
    }
    let mut charts = Vec::new();
    for ((_, axis), rows) in swept.iter().filter(|((_, axis), rows)| varies(rows, axis)) {
        let rate = RATES.into_iter().find(|(_, of)| rows.iter().all(|row| of(row).is_some()));
        charts.extend([MEDIAN].into_iter().chain(rate).map(|measure| (axis, rows, measure)));
    }
    grid(charts, |(axis, rows, measure)| along(axis, rows, measure))
}

/// A line for each target at each point of the other axes.
fn along(axis: &String, rows: &[&TargetResult], (y, of): Measure) -> Markup {
    let all_axes = rows.iter().flat_map(|row| row.axes.keys().chain(row.text_axes.keys()));
    let mut others: BTreeSet<_> = all_axes.collect();
    others.retain(|other| *other != axis && varies(rows, other));
    let mut lines: IndexMap<String, BTreeMap<i64, f64>> = IndexMap::new();
    for row in rows {
        let old = row.against.as_ref().map(|against| format!(" ({against})")).unwrap_or_default();
        let point = axes(row, |name| others.contains(name));
        let name = format!("{}{point}{old} on {}", row.variant, backend(row));
        lines.entry(name).or_default().extend(of(row).map(|value| (row.axes[axis], value)));
    }
    let series = |(name, points): (String, BTreeMap<i64, f64>)| Series {
        name,
        has_line: true,
        has_marks: points.len() <= 40,
        points: points.into_iter().map(|(x, y)| (x as f64, y)).collect(),
        ..Series::default()
    };
    let mut all: Vec<_> = lines.into_iter().map(series).collect();
    let title = format!("{}: {} against {axis}", rows[0].workload, y.0);
    plot(&cut(title, &mut all, MOST_SERIES), Axis(axis, prefixed, true), y, &all)
}

pub fn distributions(answer: &Answer<'_>) -> Markup {
    let band = |row: &&TargetResult| {
        let time = row.time.as_ref()?;
        let is_device = time.clock == Clock::Device;
        let batches = row.samples.iter().flat_map(|process| process.timed());
        let mut times: Vec<_> = batches
            .filter_map(|batch| if is_device { batch.device_ns } else { Some(batch.host_ns) })
            .collect();
        times.sort_unstable_by(f64::total_cmp);
        let last = times.len().checked_sub(1)? as f64;
        let at = |share: f64| times[(share * last).round() as usize];
        Some(Band {
            label: format!("{}: {}", label(row), duration(time.median_ns)),
            whisker: Some([at(0.01), at(0.99)]),
            bars: vec![([at(0.25), at(0.75)], Tone::Light)],
            mark: Some(time.median_ns),
            tone: Tone::Ink,
        })
    };
    grid(measured(answer).filter(|_| !answer.results.sweep.thinned), |mut rows| {
        let title = cut(title(rows[0]), &mut rows, MOST_BANDS);
        bands(&title, TIME, None, &rows.iter().filter_map(band).collect::<Vec<_>>())
    })
}

/// Each target's first process, as a share of its usual time, with the cut at zero.
pub fn warm_ups(answer: &Answer<'_>) -> Markup {
    let series = |row: &&TargetResult| {
        let (process, usual_ns) =
            (row.samples.first()?, row.host_time.as_ref().or(row.time.as_ref())?.median_ns);
        let mut at_ns =
            -process.warmup().map(|batch| batch.host_ns * batch.batch as f64).sum::<f64>();
        let mut place = |batch: kernmark_results::Iteration| {
            at_ns += batch.host_ns * batch.batch as f64;
            (at_ns, batch.host_ns / usual_ns)
        };
        let parts: [Vec<_>; 2] =
            [process.warmup().map(&mut place).collect(), process.timed().map(&mut place).collect()];
        let middle = |some: &[(f64, f64)]| {
            let mut levels: Vec<_> = some.iter().map(|point| point.1).collect();
            levels.sort_unstable_by(f64::total_cmp);
            (some[some.len() / 2].0, levels[some.len() / 2])
        };
        let points = parts
            .iter()
            .flat_map(|part| part.chunks(part.len().div_ceil(MOST_POINTS / 4).max(1)).map(middle))
            .collect();
        Some(Series { name: label(row), points, has_line: true, ..Series::default() })
    };
    let has_warmed = |rows: &Vec<&TargetResult>| {
        rows.iter()
            .flat_map(|row| row.samples.first())
            .any(|process| process.warmup().next().is_some())
    };
    grid(measured(answer).filter(has_warmed), |mut rows| {
        let title = cut(title(rows[0]), &mut rows, MOST_SERIES);
        let mut all: Vec<_> = rows.iter().filter_map(series).collect();
        all.push(Series::upright(0.0, &all));
        let x = Axis(
            "running time from the end of the warm-up",
            |ns| if ns == 0.0 { "cut".into() } else { duration(ns) },
            false,
        );
        plot(&title, x, Axis("over its median", |ratio| four_digits(ratio) + "×", true), &all)
    })
}

/// One profiled iteration of each target, with a line for each operation and for the runtime's calls.
pub fn timelines(answer: &Answer<'_>) -> Markup {
    grid(answer.results.results.iter().filter(|row| !row.timeline.is_empty()), |row| {
        let origin = row.timeline.iter().filter_map(|span| span.start_ns).min().unwrap_or(0);
        let (mut lanes, mut next_ns) = (IndexMap::<String, Vec<[f64; 2]>>::new(), 0.0);
        for span in &row.timeline {
            // Spans with no start are known only to have followed each other.
            let start_ns = span.start_ns.map_or(next_ns, |start| (start - origin) as f64);
            next_ns = start_ns + span.duration_ns as f64;
            let operation = span
                .attributes
                .operation
                .as_ref()
                .filter(|_| span.kind == kernmark_core::SpanKind::Layer);
            lanes
                .entry(operation.unwrap_or(&span.name).clone())
                .or_default()
                .push([start_ns, next_ns]);
        }
        let total_ns =
            |bars: &Vec<[f64; 2]>| bars.iter().map(|[start, end]| end - start).sum::<f64>();
        lanes.sort_by(|_, a, _, b| total_ns(b).total_cmp(&total_ns(a)));
        let band = |(name, bars): (String, Vec<[f64; 2]>)| Band {
            label: format!("{name}: {}", duration(total_ns(&bars))),
            bars: bars
                .into_iter()
                .take(10 * MOST_POINTS)
                .enumerate()
                .map(|(index, bar)| (bar, [Tone::Plain, Tone::Light][index % 2]))
                .collect(),
            ..Band::default()
        };
        let mut all: Vec<_> = lanes.into_iter().map(band).collect();
        bands(
            &cut(format!("{}, {}", title(row), label(row)), &mut all, 8),
            Axis("time", duration, false),
            None,
            &all,
        )
    })
}
