//! The charts of single batches: how they are spread, and how they settle.

use kernmark_core::text::duration;
use kernmark_results::{Clock, Iteration, TargetResult, stats};
use maud::Markup;

use super::layout::{MOST_BANDS, cut, grid, measured};
use crate::cases::Cases;
use crate::files::html::chart::{Axis, Band, Series, Tone, bands, plot};
use crate::names::{Namer, label, title};
use crate::notes;

/// On a logarithmic axis, iterations that are nearer than this factor share a point.
const LEAST_STEP: f64 = 1.05;

/// A warm-up with more points has no marks.
const MOST_MARKS: usize = 20;

pub fn distributions(cases: &Cases<'_>) -> Markup {
    let band = |row: &&TargetResult| {
        let time = row.time.as_ref()?;
        let is_device = time.clock == Clock::Device;
        let batches = row.samples.iter().flat_map(|process| process.timed());
        let times = stats::sorted(
            batches.filter_map(|own| if is_device { own.device_ns } else { Some(own.host_ns) }),
        );
        let last = times.len().checked_sub(1)? as f64;
        let at = |share: f64| times[(share * last).round() as usize];
        Some(Band {
            name: label(row),
            figure: notes::time(time),
            whisker: Some([at(0.01), at(0.99)]),
            bars: vec![([at(0.25), at(0.75)], Tone::Light)],
            mark: Some(time.median_ns),
            ..Band::default()
        })
    };
    grid(measured(cases).filter(|_| !cases.results.sweep.thinned), |mut rows| {
        let title = cut(title(rows[0]), &mut rows, MOST_BANDS);
        let all: Vec<_> = rows.iter().filter_map(band).collect();
        bands(&title, Axis("time", duration, true), None, &all)
    })
}

/// A chart for each target's first process. Targets differ too much in their pace to share one.
pub fn warm_ups(cases: &Cases<'_>) -> Markup {
    let namer = Namer::new(&cases.results.results);
    let rows = measured(cases).flatten().filter(|_| !cases.results.sweep.thinned);
    grid(rows.filter_map(|row| Some((row, row.samples.first()?))), |(row, process)| {
        let mut done = f64::from(row.first_run_ns.is_some());
        let first = Vec::from_iter(row.first_run_ns.map(|ns| (1.0, ns)));
        let warm_up = course(process.warmup(), &mut done);
        let timed = course(process.timed(), &mut done);
        let series = |(name, points): (&str, Vec<_>)| Series {
            name: name.into(),
            has_line: true,
            has_marks: points.len() <= MOST_MARKS,
            points,
            ..Series::default()
        };
        // In this order, each has the same colour on every chart.
        let parts = [("timed", timed), ("first run", first), ("warm-up", warm_up)];
        let all: Vec<_> = parts.into_iter().filter(|part| !part.1.is_empty()).map(series).collect();
        let x = Axis("iteration", |number| format!("{number:.0}"), true);
        plot(&namer.name(row), x, Axis("time", duration, true), &all)
    })
}

/// The time of an iteration against its number, which goes on from `done`. Early ones each have a
/// point, and later ones share their median.
fn course(batches: impl Iterator<Item = Iteration>, done: &mut f64) -> Vec<(f64, f64)> {
    let numbered = batches.filter(|own| own.batch > 0).map(|own| {
        *done += own.batch as f64;
        (*done, own.host_ns)
    });
    let all: Vec<_> = numbered.collect();
    let step = |(number, _): &(f64, f64)| number.log(LEAST_STEP).floor();
    let middle = |some: &[(f64, f64)]| {
        (some[some.len() / 2].0, stats::median(&Vec::from_iter(some.iter().map(|own| own.1))))
    };
    all.chunk_by(|a, b| step(a) == step(b)).map(middle).collect()
}
