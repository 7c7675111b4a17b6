//! The charts of models: where they part from the reference, and what they serve.

use indexmap::IndexMap;
use kernmark_core::text::{duration, four_digits, printable};
use kernmark_results::judge::serving::{p99_ns, rate};
use kernmark_results::{Results, TargetResult};
use maud::{Markup, html};

use super::chart::{Axis, Series, plot};
use super::figures::{MOST_SERIES, cut, grid};
use crate::names::{in_full, label};
use crate::{models, serving};

/// A tensor that a mask's huge values dwarf has a smaller error, which would flatten the rest of the chart.
const LEAST_ERROR: f64 = 1e-9;

pub fn divergences(results: &Results) -> Markup {
    let rows = results.results.iter().filter_map(|row| Some((row, row.divergence.as_ref()?)));
    grid(rows, |(row, found)| {
        let errors = (1..).zip(&found.tensors).filter_map(|(number, tensor)| {
            Some((f64::from(number), tensor.relative_error.filter(|error| *error >= LEAST_ERROR)?))
        });
        let points: Vec<_> = errors.collect();
        let has_marks = points.len() <= 40;
        let mut all = vec![Series {
            name: label(row),
            points,
            has_line: true,
            has_marks,
            ..Series::default()
        }];
        let is_first = |node: &String| found.first.as_ref() == Some(node);
        if let Some((number, _)) = (1..).zip(&found.tensors).find(|(_, own)| is_first(&own.node)) {
            all.push(Series::upright(f64::from(number), &all));
        }
        let x = Axis("tensors, in the order of the graph", four_digits, false);
        let y = Axis("relative error", |error| format!("{error:.1e}"), true);
        let words = models::divergence(row).unwrap_or_default();
        html! { div { (plot(&in_full(row), x, y, &all)) p.soft { (printable(&words)) } } }
    })
}

/// A line for each target, through its cases, and the limit of `--p99-under`.
pub fn throughput_against_p99(results: &Results) -> Markup {
    let point = |row: &TargetResult| p99_ns(row).zip(rate(row));
    let mut lines: IndexMap<String, Vec<_>> = IndexMap::new();
    for (row, point) in
        serving::rows(results).into_iter().filter_map(|row| Some((row, point(row)?)))
    {
        lines.entry(format!("{}, {}", row.workload, label(row))).or_default().push(point);
    }
    let series = |(name, points)| Series {
        name,
        points,
        has_line: true,
        has_marks: true,
        ..Series::default()
    };
    let all: Vec<_> = lines.into_iter().map(series).collect();
    grid(Some(all).filter(|all| !all.is_empty()), |mut all| {
        let title = cut("Throughput against p99".into(), &mut all, MOST_SERIES);
        all.extend(results.environment.p99_under_ns.map(|limit| Series::upright(limit, &all)));
        plot(&title, Axis("p99", duration, true), Axis("samples/s", four_digits, true), &all)
    })
}
