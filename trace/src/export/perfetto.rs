//! A timeline in the JSON object form of Chrome's Trace Event Format.

use std::fmt;
use std::io::{self, Write};

use kernmark_core::Span;
use serde_json::{Value, json};

use super::lanes::{Layout, Place, lay_out};
use crate::own::timeline::Header;
use crate::trace::Trace;
use crate::{link, names};

/// Nanoseconds as exact microseconds.
struct Micros(u64);

impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

/// Viewers treat id 0 apart, and take a thread with its process's id for the main one.
fn ids(layout: &Layout, process: usize, thread: usize) -> String {
    format!(r#""pid":{},"tid":{}"#, process + 1, layout.processes.len() + thread + 1)
}

pub(super) fn write(trace: &Trace, out: &mut dyn Write) -> io::Result<()> {
    let origin_ns = trace.spans.iter().filter_map(|span| span.start_ns).min().unwrap_or(0);
    let header = json!(Header { schema: 1, origin_ns, warnings: trace.warnings.clone() });
    write!(out, r#"{{"kernmark":{header},"displayTimeUnit":"ns","traceEvents":["#)?;
    let mut separator = "";
    let mut event = |members: fmt::Arguments| {
        write!(out, "{}\n{{{members}}}", std::mem::replace(&mut separator, ","))
    };

    let layout = lay_out(&trace.spans, origin_ns);
    for (name, process) in &layout.processes {
        let (pid, args) = (process + 1, json!({ "name": name }));
        event(format_args!(r#""ph":"M","name":"process_name","pid":{pid},"args":{args}"#))?;
    }
    for (thread, (process, name)) in layout.threads.iter().enumerate() {
        let (ids, args) = (ids(&layout, *process, thread), json!({ "name": name }));
        event(format_args!(r#""ph":"M","name":"thread_name",{ids},"args":{args}"#))?;
    }
    let at = |Place { process, thread, start_ns }| {
        format!(r#"{},"ts":{}"#, ids(&layout, process, thread), Micros(start_ns))
    };
    let mut short_names = foldhash::HashMap::default();
    for (span, place) in trace.spans.iter().zip(&layout.places) {
        let short: &String = short_names
            .entry((span.kind, &span.name))
            .or_insert_with(|| names::shorten(span.kind, &span.name));
        let (kind, at, duration) = (span.kind, at(*place), Micros(span.duration_ns));
        let (name, args) = (json!(short), arguments(span, short));
        event(format_args!(
            r#""ph":"X","cat":"{kind}","name":{name},{at},"dur":{duration},"args":{args}"#
        ))?;
    }
    for (id, (call, work)) in (1u64..).zip(link::pairs(&trace.spans)) {
        let [from, to] = [call, work].map(|index| at(layout.places[index]));
        event(format_args!(r#""ph":"s","cat":"launch","name":"launch","id":{id},{from}"#))?;
        // Without `bp` an arrow would end at the slice after this one.
        event(format_args!(r#""ph":"f","cat":"launch","name":"launch","id":{id},{to},"bp":"e""#))?;
    }
    writeln!(out, "\n]}}")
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
