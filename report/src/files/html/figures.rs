//! The charts of a run.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use kernmark_core::text::{duration, four_digits, quantity};
use kernmark_results::{Ceiling, Clock, TargetResult};
use maud::{Markup, html};

use super::chart::{Axis, Band, Series, bands, plot};
use crate::files::answer::Answer;
use crate::names::{axes, backend, label, title};
use crate::notes::ratio_cells;

/// Of one kind, so that a large sweep's page stays small. The tables have every result.
const MOST_CHARTS: usize = 24;
const MOST_SERIES: usize = 12;
const MOST_BANDS: usize = 24;
const MOST_POINTS: usize = 150;

const TIME: Axis<'_> = Axis("time", duration, true);

/// The first charts of some, which are drawn only if they are shown.
fn grid<T>(all: impl IntoIterator<Item = T>, draw: impl Fn(T) -> Markup) -> Markup {
    let mut all = all.into_iter();
    let shown: Vec<_> = all.by_ref().take(MOST_CHARTS).map(draw).collect();
    let rest = all.count();
    html! {
        @if !shown.is_empty() { .charts { @for chart in shown { (chart) } } }
        @if rest > 0 { p.soft { "And " (rest) " more, which are in the tables." } }
    }
}

/// A title that says so if only the first of its lines are drawn.
fn cut<T>(title: String, lines: &mut Vec<T>, most: usize) -> String {
    let all = lines.len();
    lines.truncate(most);
    if all > most { format!("{title} (the first {most} of {all})") } else { title }
}

fn measured<'a>(answer: &Answer<'a>) -> impl Iterator<Item = Vec<&'a TargetResult>> {
    let timed = |rows: &'a [TargetResult]| {
        rows.iter().filter(|row| row.time.is_some() && !row.screened).collect::<Vec<_>>()
    };
    answer.cases().map(timed).filter(|rows| !rows.is_empty())
}

pub fn ratios(answer: &Answer<'_>) -> Markup {
    let band = |row: &&TargetResult| {
        let comparison = answer.verdicts.of(row)?;
        let label =
            format!("{}: {}, {}", label(row), ratio_cells(comparison)[0], comparison.verdict);
        Some(Band {
            label,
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

/// A chart for each axis that varies, with a line for each target at each point of the other axes.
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

pub fn along_axes(answer: &Answer<'_>) -> Markup {
    let mut charts: IndexMap<(&str, &String), Vec<&TargetResult>> = IndexMap::new();
    for row in answer.results.results.iter().filter(|row| row.time.is_some()) {
        row.axes.keys().for_each(|axis| charts.entry((&row.workload, axis)).or_default().push(row));
    }
    let varies = |rows: &[&TargetResult], axis: &String| {
        rows.iter().filter_map(|row| row.point().remove(axis)).collect::<BTreeSet<_>>().len() > 1
    };
    charts.retain(|(_, axis), rows| varies(rows, axis));
    grid(charts, |((workload, axis), rows)| {
        type Measure = (Axis<'static>, fn(&TargetResult) -> Option<f64>);
        let rates: [Measure; 3] = [
            (Axis("B/s", |rate| quantity(rate, ""), true), |row| {
                row.throughput.as_ref()?.bytes_per_second
            }),
            (Axis("FLOP/s", |rate| quantity(rate, ""), true), |row| {
                row.throughput.as_ref()?.flops_per_second
            }),
            (Axis("samples/s", |rate| quantity(rate, ""), true), |row| {
                row.throughput.as_ref()?.samples_per_second
            }),
        ];
        let rate = rates.into_iter().find(|(_, of)| rows.iter().all(|row| of(row).is_some()));
        let (y, of) = rate.unwrap_or((TIME, |row| Some(row.time.as_ref()?.median_ns)));
        let others: BTreeSet<_> =
            rows.iter().flat_map(|row| row.axes.keys().chain(row.text_axes.keys())).collect();
        let others: BTreeSet<_> =
            others.into_iter().filter(|other| *other != axis && varies(&rows, other)).collect();
        let mut lines: IndexMap<String, BTreeMap<i64, f64>> = IndexMap::new();
        for row in &rows {
            let old =
                row.against.as_ref().map(|against| format!(" ({against})")).unwrap_or_default();
            let name = format!(
                "{}{}{old} on {}",
                row.variant,
                axes(row, |name| others.contains(name)),
                backend(row)
            );
            lines.entry(name).or_default().extend(of(row).map(|value| (row.axes[axis], value)));
        }
        let series = |(name, points): (String, BTreeMap<i64, f64>)| Series {
            name,
            has_line: true,
            has_marks: points.len() <= 40,
            points: points.into_iter().map(|(x, y)| (x as f64, y)).collect(),
        };
        let mut all: Vec<_> = lines.into_iter().map(series).collect();
        let x = Axis(
            axis,
            |value| if value.abs() < 1e4 { four_digits(value) } else { quantity(value, "") },
            true,
        );
        plot(&cut(format!("{workload} along {axis}"), &mut all, MOST_SERIES), x, y, &all)
    })
}

pub fn distributions(answer: &Answer<'_>) -> Markup {
    let band = |row: &&TargetResult| {
        let is_device = row.time.as_ref()?.clock == Clock::Device;
        let batches = row.samples.iter().flat_map(|process| process.timed());
        let mut times: Vec<_> = batches
            .filter_map(|batch| if is_device { batch.device_ns } else { Some(batch.host_ns) })
            .collect();
        times.sort_unstable_by(f64::total_cmp);
        let last = times.len().checked_sub(1)? as f64;
        let at = |share: f64| times[(share * last).round() as usize];
        Some(Band {
            label: label(row),
            whisker: Some([at(0.01), at(0.99)]),
            bars: vec![([at(0.25), at(0.75)], 0)],
            mark: Some(at(0.5)),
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
        Some(Series { name: label(row), points, has_line: true, has_marks: false })
    };
    let has_warmed = |rows: &Vec<&TargetResult>| {
        rows.iter()
            .flat_map(|row| row.samples.first())
            .any(|process| process.warmup().next().is_some())
    };
    grid(measured(answer).filter(has_warmed), |mut rows| {
        let title = cut(title(rows[0]), &mut rows, MOST_SERIES);
        let mut all: Vec<_> = rows.iter().filter_map(series).collect();
        let levels = all.iter().flat_map(|series| &series.points).map(|point| point.1);
        let (low, high) =
            levels.fold((1.0_f64, 1.0_f64), |(low, high), level| (low.min(level), high.max(level)));
        all.push(Series { points: vec![(0.0, low), (0.0, high)], ..Series::default() });
        let x = Axis(
            "running time from the end of the warm-up",
            |ns| if ns == 0.0 { "cut".into() } else { duration(ns) },
            false,
        );
        plot(&title, x, Axis("over its median", |ratio| four_digits(ratio) + "×", true), &all)
    })
}

/// A chart for each device and count of threads, with a roof for each level of memory that is used.
pub fn rooflines(answer: &Answer<'_>) -> Markup {
    type Placed<'a> = (String, (f64, f64), &'a Ceiling);
    let mut charts: IndexMap<String, Vec<Placed<'_>>> = IndexMap::new();
    for row in answer.results.results.iter().filter(|row| !row.screened) {
        let rates = row
            .throughput
            .as_ref()
            .map(|rates| (rates.flops_per_second, rates.bytes_per_second, 1.0, &row.ceiling));
        let layers = row
            .layers
            .iter()
            .map(|layer| (layer.flops, layer.bytes, 1e9 / layer.mean_ns, &layer.ceiling));
        for (flops, bytes, per_second, ceiling) in rates.into_iter().chain(layers) {
            if let (Some(flops), Some(bytes), Some(ceiling)) = (flops, bytes, ceiling) {
                let threads = row.threads.map(|threads| format!(" ×{threads}")).unwrap_or_default();
                let name = if row.model.is_some() {
                    row.variant.clone()
                } else {
                    format!("{} {}", row.workload, row.variant)
                };
                charts
                    .entry(format!("{}: {}{threads}", backend(row), row.device))
                    .or_default()
                    .push((name, (flops / bytes, flops * per_second), ceiling));
            }
        }
    }
    grid(charts, |(title, placed)| {
        let mut points: IndexMap<&String, Vec<_>> = IndexMap::new();
        placed.iter().for_each(|(name, point, _)| points.entry(name).or_default().push(*point));
        let mut all: Vec<_> = points
            .into_iter()
            .map(|(name, points)| Series {
                name: name.clone(),
                points,
                has_line: false,
                has_marks: true,
            })
            .collect();
        let title = cut(title, &mut all, MOST_SERIES);
        let roofs = placed.iter().filter_map(|(.., ceiling)| {
            Some((ceiling.bytes_per_second?.to_bits(), ceiling.flops_per_second?.to_bits()))
        });
        let roofs: Vec<_> = roofs
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(|(bandwidth, rate)| [bandwidth, rate].map(f64::from_bits))
            .collect();
        let intensities = placed
            .iter()
            .map(|(_, point, _)| point.0)
            .chain(roofs.iter().map(|[bandwidth, rate]| rate / bandwidth));
        let (low, high) = intensities
            .fold((f64::MAX, 0.0_f64), |(low, high), x| (low.min(x / 3.0), high.max(x * 3.0)));
        let roof = |&[bandwidth, rate]: &[f64; 2]| Series {
            points: vec![(low, low * bandwidth), (rate / bandwidth, rate), (high, rate)],
            ..Series::default()
        };
        all.extend(roofs.iter().map(roof));
        plot(
            &title,
            Axis("operations for each byte", four_digits, true),
            Axis("FLOP/s", |rate| quantity(rate, ""), true),
            &all,
        )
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
                .map(|(index, bar)| (bar, 5 * (index % 2)))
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
