//! The runtime calls, allocations, transfers and dispatches of a profile.

use std::fmt::{self, Write};

use kernmark_core::text::duration;
use kernmark_core::{Span, SpanKind};
use kernmark_results::TargetResult;

use crate::table::Align::{Left, Right};
use crate::table::Table;

type Column = (&'static str, fn(&Span) -> Option<String>);

fn shown(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}

fn handle(value: Option<u64>) -> Option<String> {
    value.map(|value| format!("{value:#x}"))
}

fn extents(value: Option<[u64; 3]>) -> Option<String> {
    value.map(|[x, y, z]| format!("{x}×{y}×{z}"))
}

const CALLS: &[Column] = &[
    ("sequence", |span| shown(span.attributes.sequence)),
    ("thread", |span| shown(span.attributes.thread)),
    ("call", |span| Some(span.name.clone())),
    ("returned", |span| span.attributes.return_value.clone()),
    ("arguments", |span| span.attributes.arguments.clone()),
];

const ALLOCATIONS: &[Column] = &[
    ("call", |span| Some(span.name.clone())),
    ("bytes", |span| shown(span.attributes.bytes)),
    ("address", |span| handle(span.attributes.address)),
];

const TRANSFERS: &[Column] = &[
    ("bytes", |span| shown(span.attributes.bytes)),
    ("source", |span| shown(span.attributes.source.as_ref())),
    ("destination", |span| shown(span.attributes.destination.as_ref())),
];

const DISPATCHES: &[Column] = &[
    ("kernel", |span| Some(span.name.clone())),
    ("handle", |span| handle(span.attributes.kernel_handle)),
    ("device", |span| span.attributes.device.as_ref()?.name.clone()),
    ("device handle", |span| handle(span.attributes.device.as_ref()?.handle)),
    ("queue", |span| shown(span.attributes.queue_index)),
    ("queue handle", |span| handle(span.attributes.queue_handle)),
    ("work-group", |span| extents(span.attributes.workgroup_size)),
    ("global", |span| extents(span.attributes.global_size)),
    ("dimension", |span| shown(span.attributes.dimension)),
];

/// Nothing, for a backend that makes no calls into a runtime.
pub fn tables(out: &mut dyn Write, row: &TargetResult, top: usize) -> fmt::Result {
    let of = |spans: &[Span], kind| {
        spans.iter().filter(|span| span.kind == kind).cloned().collect::<Vec<_>>()
    };
    let calls = of(&row.spans, SpanKind::Api);
    if calls.is_empty() {
        return Ok(());
    }
    totals(out, &calls)?;
    table(out, "calls of one iteration", &of(&row.timeline, SpanKind::Api), CALLS, top)?;
    table(
        out,
        "dispatches of that iteration",
        &of(&row.timeline, SpanKind::Dispatch),
        DISPATCHES,
        top,
    )?;
    table(out, "allocations and frees", &of(&row.spans, SpanKind::Allocation), ALLOCATIONS, top)?;
    table(out, "transfers", &of(&row.spans, SpanKind::Transfer), TRANSFERS, top)
}

fn totals(out: &mut dyn Write, calls: &[Span]) -> fmt::Result {
    let mut by_name: indexmap::IndexMap<&str, (u64, f64)> = Default::default();
    for call in calls {
        let (count, total_ns) = by_name.entry(&call.name).or_default();
        (*count, *total_ns) = (*count + 1, *total_ns + call.duration_ns as f64);
    }
    by_name.sort_by(|_, a, _, b| b.1.total_cmp(&a.1));
    let mut table =
        Table::new(&[("count", Right), ("total", Right), ("mean", Right), ("call", Left)]);
    for (name, (count, total_ns)) in by_name {
        table.row([
            count.to_string(),
            duration(total_ns),
            duration(total_ns / count as f64),
            name.into(),
        ]);
    }
    write!(
        out,
        "\nruntime calls, of setting up and of the profiled iterations; --trace FILE keeps each\n{table}"
    )
}

fn table(
    out: &mut dyn Write,
    title: &str,
    spans: &[Span],
    columns: &[Column],
    top: usize,
) -> fmt::Result {
    let times = [("start µs", Right), ("end µs", Right)];
    let headings: Vec<_> =
        times.into_iter().chain(columns.iter().map(|(name, _)| (*name, Left))).collect();
    let mut table = Table::new(&headings);
    for span in spans.iter().take(top) {
        let times =
            [span.start_ns, span.end_ns()].map(|ns| ns.map(|ns| format!("{:.3}", ns as f64 / 1e3)));
        let cells = times.into_iter().chain(columns.iter().map(|(_, cell)| cell(span)));
        table.row(cells.map(Option::unwrap_or_default));
    }
    match spans.len() {
        0 => Ok(()),
        all if all > top => {
            writeln!(out, "\n{title}\n{table}  and {} more; --layers all shows them", all - top)
        }
        _ => write!(out, "\n{title}\n{table}"),
    }
}
