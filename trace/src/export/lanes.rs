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

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub thread: usize,
    /// From the timeline's origin.
    pub start_ns: u64,
}

/// The processes and threads that the spans so far have needed.
#[derive(Default)]
pub(super) struct Layout {
    /// The start of the first span that has one.
    pub origin_ns: Option<u64>,
    /// The number of each process, by name.
    pub processes: BTreeMap<String, usize>,
    /// The process and name of each thread, whose number is its index.
    pub threads: Vec<(usize, String)>,
    /// By process, name, and whether its spans have starts.
    tracks: BTreeMap<(usize, String, bool), Track>,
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

impl Lane {
    /// Whether the span, drawn from `start` to `end`, overlaps no slice without nesting in it.
    fn has_room(&mut self, span: &Span, start: u64, end: u64) -> bool {
        while self.open.pop_if(|open| *open <= start).is_some() {}
        if span.start_ns.is_some() && self.last_start == span.start_ns {
            return false;
        }
        let may_nest = !is_device_work(span.kind);
        self.open.last().is_none_or(|open| may_nest && end <= *open)
    }
}

impl Layout {
    /// Places the next span. They must come in order of start.
    pub fn place(&mut self, span: &Span) -> Place {
        let next = self.processes.len();
        let process = *self.processes.entry(process_name(span)).or_insert(next);
        let key = (process, span.track.clone(), span.start_ns.is_some());
        let track = self.tracks.entry(key).or_default();
        let start_ns = match span.start_ns {
            Some(start) => start - *self.origin_ns.get_or_insert(start),
            None => track.laid_to,
        };
        let end_ns = start_ns.saturating_add(span.duration_ns);
        track.laid_to = end_ns;

        let free = track.lanes.iter_mut().position(|lane| lane.has_room(span, start_ns, end_ns));
        let index = free.unwrap_or(track.lanes.len().min(LANES_PER_TRACK - 1));
        if index == track.lanes.len() {
            let thread = self.threads.len();
            track.lanes.push(Lane { thread, open: Vec::new(), last_start: None });
            let suffix = if index == 0 { String::new() } else { format!(" ({})", index + 1) };
            self.threads.push((process, format!("{}{suffix}", span.track)));
        }
        let lane = &mut track.lanes[index];
        lane.open.push(end_ns);
        lane.last_start = span.start_ns;
        Place { thread: lane.thread, start_ns }
    }
}
