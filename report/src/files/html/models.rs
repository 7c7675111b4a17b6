//! The charts of models: where they part from the reference, and what they serve.

use indexmap::IndexMap;
use kernmark_core::text::{duration, four_digits, printable};
use kernmark_results::judge::serving::{p99_ns, rate};
use kernmark_results::{Results, TargetResult};
use maud::{Markup, html};

use super::chart::{Axis, Point, Series, plot};
use super::figures::{MOST_SERIES, cut, grid};
use crate::names::{in_full, label, telling, with_workload};
use crate::{models, notes, serving};

/// A tensor that a mask's huge values dwarf has a smaller error, which would flatten the rest of the chart.
const LEAST_ERROR: f64 = 1e-9;

pub fn divergences(results: &Results) -> Markup {
    let rows = results.results.iter().filter_map(|row| Some((row, row.divergence.as_ref()?)));
    grid(rows, |(row, found)| {
        let errors = (1..).zip(&found.tensors).filter_map(|(number, tensor)| {
            let error = tensor.relative_error.filter(|error| *error >= LEAST_ERROR)?;
            let figures = Some(format!("{}, off by {error:.1e}", tensor.name));
            Some(((f64::from(number), error), Point { figures, ..Point::default() }))
        });
        let (points, notes): (Vec<_>, _) = errors.unzip();
        let has_marks = points.len() <= 40;
        let mut all = vec![Series {
            name: label(row),
            points,
            notes,
            has_line: true,
            has_marks,
            ..Series::default()
        }];
        let is_first = |node: &String| found.first.as_ref() == Some(node);
        if let Some((number, _)) = (1..).zip(&found.tensors).find(|(_, own)| is_first(&own.node)) {
            all.push(Series {
                caption: "first to differ".into(),
                ..Series::upright(f64::from(number), &all)
            });
        }
        let x = Axis("tensors, in the order of the graph", four_digits, false);
        let y = Axis("relative error", |error| format!("{error:.1e}"), true);
        let words = models::divergence(row).unwrap_or_default();
        html! { div { (plot(&in_full(row), x, y, &all)) p.soft { (printable(&words)) } } }
    })
}

/// A line for each target, through its cases, and the limit of `--p99-under`.
pub fn throughput_against_p99(results: &Results) -> Markup {
    let (rows, limit_ns) = (serving::rows(results), results.environment.p99_under_ns);
    let mut lines: IndexMap<String, Vec<_>> = IndexMap::new();
    for row in rows {
        lines.entry(with_workload(row, label(row))).or_default().push(row);
    }
    let series = |(name, rows): (String, Vec<&TargetResult>)| {
        let cases = if rows.len() > 1 { telling(&rows) } else { vec![String::new()] };
        let placed = rows.iter().zip(cases).filter_map(|(row, case)| served(row, case, limit_ns));
        let (points, notes) = placed.unzip();
        Series { name, points, notes, has_line: true, has_marks: true, ..Series::default() }
    };
    let all: Vec<_> = lines.into_iter().map(series).collect();
    grid(Some(all).filter(|all| !all.is_empty()), |mut all| {
        let title = cut("Throughput against p99".into(), &mut all, MOST_SERIES);
        all.extend(
            limit_ns
                .map(|limit| Series { caption: "limit".into(), ..Series::upright(limit, &all) }),
        );
        plot(&title, Axis("p99", duration, true), Axis("samples/s", four_digits, true), &all)
    })
}

/// A row's point. Its slowest iteration stands in for a p99 that it lacks.
fn served(row: &TargetResult, case: String, limit_ns: Option<f64>) -> Option<((f64, f64), Point)> {
    let (time, rate) = row.time.as_ref().zip(rate(row))?;
    let (shown_rate, tail) =
        (notes::as_known(time, rate, four_digits), serving::tail(row, limit_ns));
    let lead = if case.is_empty() { String::new() } else { format!("{case}, ") };
    let figures = Some(format!("{lead}{shown_rate} a second, p99 {tail}"));
    let point = Point { label: case, figures, is_hollow: p99_ns(row).is_none() };
    Some(((p99_ns(row).unwrap_or(time.max_ns), rate), point))
}
