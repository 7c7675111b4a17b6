//! A timeline in the JSON object form of Chrome's Trace Event Format.

use std::fmt;
use std::io::{self, BufWriter, Write};

use kernmark_core::{Span, Warning};
use serde_json::{Value, json};

use super::lanes::{Layout, Place};
use super::spans::Spans;
use crate::link::{Linked, Pair, Pairing};
use crate::names;
use crate::own::escape::printable_json;
use crate::own::timeline::Header;

/// Nanoseconds as exact microseconds.
struct Micros(u64);

impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

/// The spans must come in order of start.
pub(super) fn write(
    spans: &mut dyn Spans,
    warnings: &[Warning],
    out: &mut dyn Write,
) -> io::Result<()> {
    // The file opens with all its threads, and a thread's id depends on the number of processes.
    let mut layout = Layout::default();
    spans.each(&mut |span| {
        layout.place(span);
        Ok(())
    })?;

    let mut timeline = Timeline { out: BufWriter::new(out), layout, separator: "" };
    timeline.header(warnings)?;
    timeline.names()?;
    let pairing = timeline.slices(spans)?;
    timeline.arrows(pairing)?;
    writeln!(timeline.out, "\n]}}")?;
    timeline.out.flush()
}

struct Timeline<'a> {
    out: BufWriter<&'a mut dyn Write>,
    layout: Layout,
    /// What goes before the next event.
    separator: &'static str,
}

impl Timeline<'_> {
    fn origin_ns(&self) -> u64 {
        self.layout.origin_ns.unwrap_or(0)
    }

    /// Viewers treat id 0 apart, and take a thread with its process's id for the main one.
    fn ids(&self, thread: usize) -> String {
        let (process, _) = self.layout.threads[thread];
        format!(r#""pid":{},"tid":{}"#, process + 1, self.layout.processes.len() + thread + 1)
    }

    fn at(&self, place: Place) -> String {
        format!(r#"{},"ts":{}"#, self.ids(place.thread), Micros(place.start_ns))
    }

    fn event(&mut self, members: &str) -> io::Result<()> {
        let separator = std::mem::replace(&mut self.separator, ",");
        let members = printable_json(members);
        write!(self.out, "{separator}\n{{{members}}}")
    }

    fn header(&mut self, warnings: &[Warning]) -> io::Result<()> {
        let header = Header { schema: 1, origin_ns: self.origin_ns(), warnings: warnings.to_vec() };
        let header = json!(header).to_string();
        let header = printable_json(&header);
        write!(self.out, r#"{{"kernmark":{header},"displayTimeUnit":"ns","traceEvents":["#)
    }

    fn names(&mut self) -> io::Result<()> {
        let mut events = Vec::new();
        for (name, process) in &self.layout.processes {
            let (pid, args) = (process + 1, json!({ "name": name }));
            events.push(format!(r#""ph":"M","name":"process_name","pid":{pid},"args":{args}"#));
        }
        for (thread, (_, name)) in self.layout.threads.iter().enumerate() {
            let (ids, args) = (self.ids(thread), json!({ "name": name }));
            events.push(format!(r#""ph":"M","name":"thread_name",{ids},"args":{args}"#));
        }
        events.iter().try_for_each(|event| self.event(event))
    }

    /// Writes a slice for each span. Gives the ends of the arrows, each tagged with its thread.
    fn slices(&mut self, spans: &mut dyn Spans) -> io::Result<Pairing> {
        // Laying the spans out again gives the same places, without having kept one for each.
        let mut layout = Layout::default();
        let mut pairing = Pairing::default();
        let mut short_names = foldhash::HashMap::default();
        spans.each(&mut |span| {
            let place = layout.place(span);
            pairing.add(span, place.thread as u64);
            let short: &String = short_names
                .entry((span.kind, span.name.clone()))
                .or_insert_with(|| names::shorten(span.kind, &span.name));
            let (kind, at, duration) = (span.kind, self.at(place), Micros(span.duration_ns));
            let (name, args) = (json!(short), arguments(span, short));
            self.event(&format!(
                r#""ph":"X","cat":"{kind}","name":{name},{at},"dur":{duration},"args":{args}"#
            ))
        })?;
        Ok(pairing)
    }

    fn arrows(&mut self, pairing: Pairing) -> io::Result<()> {
        let mut written = Ok(());
        let mut id = 0;
        pairing.each(|pair| {
            id += 1;
            if written.is_ok() {
                written = self.arrow(id, &pair);
            }
        });
        written
    }

    fn arrow(&mut self, id: u64, pair: &Pair) -> io::Result<()> {
        let at = |end: Linked| {
            self.at(Place { thread: end.tag as usize, start_ns: end.start_ns - self.origin_ns() })
        };
        let (from, to) = (at(pair.call), at(pair.work));
        self.event(&format!(r#""ph":"s","cat":"launch","name":"launch","id":{id},{from}"#))?;
        // Without `bp` an arrow would end at the slice after this one.
        self.event(&format!(r#""ph":"f","cat":"launch","name":"launch","id":{id},{to},"bp":"e""#))
    }
}

/// All that the event's own members leave out, so that reading it back loses nothing.
fn arguments(span: &Span, shown_name: &str) -> Value {
    let mut args = json!(span.attributes);
    args["track"] = json!(span.track);
    args["iteration"] = json!(span.iteration);
    args["recorded_name"] = json!((shown_name != span.name).then_some(&span.name));
    args["start_unknown"] = json!(span.start_ns.is_none().then_some(true));
    drop_absent(&mut args);
    args
}

fn drop_absent(value: &mut Value) {
    if let Value::Object(members) = value {
        members
            .retain(|_, member| !member.is_null() && !member.as_array().is_some_and(Vec::is_empty));
        members.values_mut().for_each(drop_absent);
    }
}
