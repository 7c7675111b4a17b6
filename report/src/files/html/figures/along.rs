//! Times and throughputs along the axes of a sweep.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use kernmark_core::text::{duration, four_digits, quantity};
use kernmark_results::{Results, TargetResult};
use maud::Markup;

use super::layout::{MOST_SERIES, cut, grid};
use crate::files::html::chart::{Axis, Point, Series, plot};
use crate::names::{axes, backend, version};
use crate::notes;

/// A line with more points has no marks.
const MOST_MARKS: usize = 40;

/// What a chart shows of each row.
#[derive(Clone, Copy)]
struct Measure {
    axis: Axis<'static>,
    of: fn(&TargetResult) -> Option<f64>,
    /// A value as the table has it.
    show: fn(f64) -> String,
}

const TIME: Measure = Measure {
    axis: Axis("time", duration, true),
    of: |row| Some(row.time.as_ref()?.median_ns),
    show: duration,
};

const RATES: [Measure; 3] = [
    Measure {
        axis: Axis("FLOP/s", prefixed, true),
        of: |row| row.throughput.as_ref()?.flops_per_second,
        show: |rate| quantity(rate, "FLOP/s"),
    },
    Measure {
        axis: Axis("B/s", prefixed, true),
        of: |row| row.throughput.as_ref()?.bytes_per_second,
        show: |rate| quantity(rate, "B/s"),
    },
    Measure {
        axis: Axis("samples/s", prefixed, true),
        of: |row| row.throughput.as_ref()?.samples_per_second,
        show: four_digits,
    },
];

fn prefixed(value: f64) -> String {
    if value.abs() < 1e4 { four_digits(value) } else { quantity(value, "") }
}

fn varies(rows: &[&TargetResult], axis: &str) -> bool {
    rows.iter().filter_map(|row| row.point().remove(axis)).collect::<BTreeSet<_>>().len() > 1
}

/// For each numeric axis that varies, a chart of the time and one of each throughput.
pub fn along_axes(results: &Results) -> Markup {
    let mut swept: IndexMap<(&str, &String), Vec<&TargetResult>> = IndexMap::new();
    for row in results.results.iter().filter(|row| row.time.is_some()) {
        row.axes.keys().for_each(|axis| swept.entry((&row.workload, axis)).or_default().push(row));
    }
    let mut charts = Vec::new();
    for ((_, axis), rows) in swept.iter().filter(|((_, axis), rows)| varies(rows, axis)) {
        let rates =
            RATES.into_iter().filter(|rate| rows.iter().all(|row| (rate.of)(row).is_some()));
        charts.extend([TIME].into_iter().chain(rates).map(|measure| (axis, rows, measure)));
    }
    grid(charts, |(axis, rows, measure)| along(axis, rows, measure))
}

/// A line for each target at each point of the other axes.
fn along(axis: &String, rows: &[&TargetResult], measure: Measure) -> Markup {
    let all_axes = rows.iter().flat_map(|row| row.axes.keys().chain(row.text_axes.keys()));
    let mut others: BTreeSet<_> = all_axes.collect();
    others.retain(|other| *other != axis && varies(rows, other));
    let mut lines: IndexMap<String, BTreeMap<i64, &TargetResult>> = IndexMap::new();
    for row in rows {
        let point = axes(row, |name| others.contains(name));
        let name = format!("{}{point}{} on {}", row.variant, version(row), backend(row));
        lines.entry(name).or_default().insert(row.axes[axis], row);
    }
    let point = |(x, row): (i64, &TargetResult)| {
        let y = (measure.of)(row)?;
        let figures =
            format!("{axis}={x}, {}", notes::as_known(row.time.as_ref()?, y, measure.show));
        Some(((x as f64, y), Point { figures: Some(figures), ..Point::default() }))
    };
    let series = |(name, rows): (String, BTreeMap<i64, &TargetResult>)| {
        let has_marks = rows.len() <= MOST_MARKS;
        let (points, notes) = rows.into_iter().filter_map(point).unzip();
        Series { name, points, notes, has_line: true, has_marks, ..Series::default() }
    };
    let mut all: Vec<_> = lines.into_iter().map(series).collect();
    let title = format!("{}: {} against {axis}", rows[0].workload, measure.axis.0);
    let x = Axis(axis, |size| size.to_string(), true);
    plot(&cut(title, &mut all, MOST_SERIES), x, measure.axis, &all)
}
