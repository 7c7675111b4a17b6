//! A trace span by span.

use std::fmt;

use kernmark_core::text::printable;
use kernmark_trace::{Span, Trace, names};

use super::view::{View, time, warnings};

/// A line for each span. The columns have fixed widths, so millions of lines need no table.
pub fn listing(trace: &Trace, view: View) -> impl fmt::Display {
    fmt::from_fn(move |out| {
        let mut line = |[start, duration, kind, track, number, what]: [&str; 6]| {
            writeln!(
                out,
                "{start:>14}  {duration:>9}  {kind:<10}  {track:<16}  {number:>6}  {what}"
            )
        };
        line(["start (ms)", "duration", "kind", "track", "no.", "name"])?;
        for span in &trace.spans {
            let since =
                span.start_ns.zip(trace.origin_ns).map(|(at, origin)| at.saturating_sub(origin));
            let start = since.map(|ns| format!("{}.{:06}", ns / 1_000_000, ns % 1_000_000));
            let number = span.attributes.displayed_sequence.map(|number| number.to_string());
            let name = view.name(&span.name, &names::shorten(span.kind, &span.name));
            line([
                &start.unwrap_or_default(),
                &time(span.duration_ns),
                &span.kind.to_string(),
                &printable(&span.track),
                &number.unwrap_or_default(),
                &printable(&(name + &details(span))),
            ])?;
        }
        write!(out, "{}", warnings(&trace.warnings, view.width))
    })
}

fn details(span: &Span) -> String {
    let known = &span.attributes;
    let size = |axes: Option<[u64; 3]>, items: Option<u64>| {
        axes.map(|[x, y, z]| format!("{x}x{y}x{z}")).or(items.map(|items| items.to_string()))
    };
    let has_ends = known.source.is_some() || known.destination.is_some();
    let parts = [
        known.arguments.as_ref().map(|arguments| format!("({arguments})")),
        known.return_value.as_ref().map(|value| format!(" = {value}")),
        known.bytes.map(|bytes| format!(", {bytes} bytes")),
        known.source.as_ref().map(|agent| format!(", from {agent}")),
        known.destination.as_ref().map(|agent| format!(", to {agent}")),
        size(known.global_size, known.global_items).map(|size| format!(", {size} items")),
        size(known.workgroup_size, known.workgroup_items)
            .map(|size| format!(" in groups of {size}")),
        known.device.as_ref().filter(|_| !has_ends).map(|agent| format!(", on {agent}")),
        known.target.as_ref().map(|target| format!(", in {target}")),
    ];
    parts.into_iter().flatten().collect()
}
