//! One profiled iteration of each target.

use std::collections::HashSet;

use indexmap::IndexMap;
use kernmark_core::SpanKind;
use kernmark_core::text::duration;
use kernmark_results::{Results, TargetResult};
use maud::Markup;

use super::layout::{MOST_SERIES, cut, grid};
use crate::files::html::chart::{Axis, Band, Tone, bands};
use crate::names::in_full;

const MOST_BARS: usize = 1500;

/// The spans of one operation, kernel or call.
#[derive(Default)]
struct Lane<'a> {
    /// Each one's start and end.
    bars: Vec<[f64; 2]>,
    /// The names of those that are layers or kernels.
    layers: HashSet<&'a str>,
}

pub fn timelines(results: &Results) -> Markup {
    grid(results.results.iter().filter(|row| !row.timeline.is_empty()), |row| {
        let mut all: Vec<_> =
            lanes(row).into_iter().map(|(name, lane)| band(row, name, &lane)).collect();
        all.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut all: Vec<_> = all.into_iter().map(|(_, band)| band).collect();
        let title = cut(in_full(row), &mut all, MOST_SERIES);
        bands(&title, Axis("time", duration, false), None, &all)
    })
}

fn lanes(row: &TargetResult) -> IndexMap<&str, Lane<'_>> {
    let origin = row.timeline.iter().filter_map(|span| span.start_ns).min().unwrap_or(0);
    let (mut lanes, mut next_ns) = (IndexMap::<&str, Lane<'_>>::new(), 0.0);
    for span in &row.timeline {
        // Spans with no start are known only to have followed each other.
        let start_ns = span.start_ns.map_or(next_ns, |start| (start - origin) as f64);
        next_ns = start_ns + span.duration_ns as f64;
        let operation = span.attributes.operation.as_ref().filter(|_| span.kind == SpanKind::Layer);
        let lane = lanes.entry(operation.unwrap_or(&span.name)).or_default();
        lane.bars.push([start_ns, next_ns]);
        if matches!(span.kind, SpanKind::Layer | SpanKind::Dispatch) {
            lane.layers.insert(&span.name);
        }
    }
    lanes
}

/// A lane after its time, which is that of the table of layers where it is in that.
fn band(row: &TargetResult, name: &str, lane: &Lane<'_>) -> (f64, Band) {
    let own_layers = row.layers.iter().filter(|layer| lane.layers.contains(&*layer.name));
    let mean_ns = own_layers.map(|layer| layer.mean_ns).reduce(|a, b| a + b);
    let ns = mean_ns.unwrap_or_else(|| lane.bars.iter().map(|[start, end]| end - start).sum());
    let tones = [Tone::Plain, Tone::Light].into_iter().cycle();
    let band = Band {
        name: name.into(),
        figure: duration(ns),
        detail: mean_ns.is_none().then(|| "in this iteration".into()),
        bars: lane.bars.iter().copied().zip(tones).take(MOST_BARS).collect(),
        ..Band::default()
    };
    (ns, band)
}
