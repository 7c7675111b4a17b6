//! Gives each span a place on a timeline.
//!
//! Slices of one thread must nest, and a viewer drops those that merely overlap. Kernels on one
//! queue do overlap, so a track gets as many lanes as it needs. An arrow names its slice only by
//! thread and time, so no two slices of a lane start together.

use std::collections::BTreeMap;

use kernmark_core::Span;

use crate::link::is_device_work;

/// Past this, spans share the last lane: no screen shows more, and the search stays short.
const LANES_PER_TRACK: usize = 256;

#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    pub process: usize,
    pub thread: usize,
    /// From the timeline's origin.
    pub start_ns: u64,
}

#[derive(Default)]
pub(super) struct Layout {
    /// One for each span.
    pub places: Vec<Place>,
    /// The number of each process, by name.
    pub processes: BTreeMap<String, usize>,
    /// The process and name of each thread, whose number is its index.
    pub threads: Vec<(usize, String)>,
}

/// A thread of the timeline, and the ends of the slices that are open on it.
struct Lane {
    thread: usize,
    open: Vec<u64>,
    last_start: Option<u64>,
}

#[derive(Default)]
struct Track {
    lanes: Vec<Lane>,
    /// Spans with no start are laid end to end, up to here so far.
    laid_to: u64,
}

fn process_name(span: &Span) -> String {
    let known = &span.attributes;
    let owner = match (is_device_work(span.kind), known.process) {
        (true, _) => known.device.clone().unwrap_or_default().to_string(),
        (false, Some(process)) => format!("process {process}"),
        (false, None) => "host".into(),
    };
    known.target.as_ref().map_or(owner.clone(), |target| format!("{target}: {owner}"))
}

pub(super) fn lay_out(spans: &[Span], origin_ns: u64) -> Layout {
    let mut layout = Layout { places: vec![Place::default(); spans.len()], ..Layout::default() };
    let mut tracks = BTreeMap::<_, Track>::new();
    let mut order: Vec<_> = spans.iter().enumerate().collect();
    order.sort_by_key(|(_, span)| span.start_ns.map(|start| (start, !span.duration_ns)));
    for (index, span) in order {
        let next = layout.processes.len();
        let process = *layout.processes.entry(process_name(span)).or_insert(next);
        let track = tracks.entry((process, &span.track, span.start_ns.is_some())).or_default();
        let start_ns = span.start_ns.map_or(track.laid_to, |start| start.saturating_sub(origin_ns));
        let end = start_ns.saturating_add(span.duration_ns);
        track.laid_to = end;

        let may_nest = !is_device_work(span.kind);
        let free = track.lanes.iter_mut().position(|lane| {
            while lane.open.pop_if(|open| *open <= start_ns).is_some() {}
            let starts_with_last = span.start_ns.is_some() && lane.last_start == span.start_ns;
            !starts_with_last && lane.open.last().is_none_or(|open| may_nest && end <= *open)
        });
        let lane = free.unwrap_or(track.lanes.len().min(LANES_PER_TRACK - 1));
        if lane == track.lanes.len() {
            track.lanes.push(Lane {
                thread: layout.threads.len(),
                open: Vec::new(),
                last_start: None,
            });
            let suffix = if lane == 0 { String::new() } else { format!(" ({})", lane + 1) };
            layout.threads.push((process, format!("{}{suffix}", span.track)));
        }
        track.lanes[lane].open.push(end);
        track.lanes[lane].last_start = span.start_ns;
        layout.places[index] = Place { process, thread: track.lanes[lane].thread, start_ns };
    }
    layout
}
