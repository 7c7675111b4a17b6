//! The runtime calls, allocations, transfers and dispatches of a profile.

use std::fmt;

use indexmap::IndexMap;
use kernmark_core::text::{duration, quantity};
use kernmark_core::{Span, SpanKind};
use kernmark_results::TargetResult;

use crate::screen::Screen;
use crate::table::Kind::{Figure, Name};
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

fn of_kind(spans: &[Span], kind: SpanKind) -> impl Iterator<Item = &Span> {
    spans.iter().filter(move |span| span.kind == kind)
}

/// The copies of setting up and of the profiled iterations, summed by their direction.
pub fn transfers(screen: &mut Screen<'_>, row: &TargetResult) -> fmt::Result {
    let mut ways: IndexMap<String, Vec<&Span>> = IndexMap::new();
    for span in of_kind(&row.spans, SpanKind::Transfer) {
        let way = shown(span.attributes.direction).unwrap_or_else(|| span.name.clone());
        ways.entry(way).or_default().push(span);
    }
    let mut table =
        Table::new(&[("direction", Name), ("count", Figure), ("size", Figure), ("time", Figure)]);
    for (way, spans) in ways {
        let bytes: Option<f64> = spans.iter().map(|span| Some(span.attributes.bytes? as f64)).sum();
        let size = bytes.map(|bytes| quantity(bytes, "B")).unwrap_or_default();
        table.row([way, spans.len().to_string(), size, duration(total_ns(&spans))]);
    }
    screen.section("transfers, of setting up and of the profiled iterations", &table)
}

/// Says where the calls are, if the backend makes any into a runtime.
pub fn mention(screen: &mut Screen<'_>, row: &TargetResult) -> fmt::Result {
    match of_kind(&row.spans, SpanKind::Api).count() {
        0 => Ok(()),
        count => screen.indented(&format!("--layers all shows the runtime's {count} calls")),
    }
}

/// Nothing, for a backend that makes no calls into a runtime.
pub fn write(screen: &mut Screen<'_>, row: &TargetResult) -> fmt::Result {
    if of_kind(&row.spans, SpanKind::Api).next().is_none() {
        return Ok(());
    }
    let title =
        "runtime calls, of setting up and of the profiled iterations; --trace FILE keeps each";
    screen.section(title, &totals(of_kind(&row.spans, SpanKind::Api)))?;
    let listings = [
        ("calls of one iteration", &row.timeline, SpanKind::Api, CALLS),
        ("dispatches of that iteration", &row.timeline, SpanKind::Dispatch, DISPATCHES),
        ("allocations and frees", &row.spans, SpanKind::Allocation, ALLOCATIONS),
        ("each transfer", &row.spans, SpanKind::Transfer, TRANSFERS),
    ];
    listings.into_iter().try_for_each(|(title, spans, kind, columns)| {
        screen.section(title, &listing(of_kind(spans, kind), columns))
    })
}

fn total_ns(spans: &[&Span]) -> f64 {
    spans.iter().map(|span| span.duration_ns as f64).sum()
}

fn totals<'a>(calls: impl Iterator<Item = &'a Span>) -> Table {
    let mut by_name: IndexMap<&str, Vec<&Span>> = IndexMap::new();
    calls.for_each(|call| by_name.entry(&call.name).or_default().push(call));
    by_name.sort_by(|_, a, _, b| total_ns(b).total_cmp(&total_ns(a)));
    let mut table =
        Table::new(&[("count", Figure), ("total", Figure), ("mean", Figure), ("call", Name)]);
    for (name, calls) in by_name {
        let (count, total_ns) = (calls.len(), total_ns(&calls));
        table.row([
            count.to_string(),
            duration(total_ns),
            duration(total_ns / count as f64),
            name.into(),
        ]);
    }
    table
}

fn listing<'a>(spans: impl Iterator<Item = &'a Span>, columns: &[Column]) -> Table {
    let times = [("start µs", Figure), ("end µs", Figure)];
    let headings: Vec<_> =
        times.into_iter().chain(columns.iter().map(|(name, _)| (*name, Name))).collect();
    let mut table = Table::new(&headings);
    table.optional = &["device handle", "queue handle", "handle", "thread", "dimension", "device"];
    for span in spans {
        let times =
            [span.start_ns, span.end_ns()].map(|ns| ns.map(|ns| format!("{:.3}", ns as f64 / 1e3)));
        table.row(times.into_iter().chain(columns.iter().map(|(_, cell)| cell(span))));
    }
    table
}
