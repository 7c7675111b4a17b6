//! The three files that trtexec exports: layer times, inference times and layer information.

use kernmark_core::{Direction, SpanKind};

use super::scan::{self, Object};
use super::stream::Record;
use crate::facts::{self, Layer};
use crate::format::Format;
use crate::read::reading::Reading;
use crate::tally::Tally;

const MILLISECONDS: u32 = 6;

pub(super) fn layer_time(fields: Object, reading: &mut Reading) {
    reading.format = Some(Format::TrtexecProfile);
    let Some(name) = fields.text("name") else { return };
    let mean = fields.time("averageMs", MILLISECONDS);
    if let Some(mut span) = reading.lasting(name, SpanKind::Layer, None, mean) {
        span.attributes.nodes = nodes_in_name(&span.name);
        reading.emit(span);
    }
}

pub(super) fn layer_information(Record { raw, fields, .. }: Record, reading: &mut Reading) {
    // Without detailed profiling, a layer is its name and nothing else.
    let bare_name = || raw.starts_with(b"\"").then(|| scan::string(raw));
    let Some(name) = fields.text("Name").or_else(bare_name) else { return };
    reading.format = Some(Format::TrtexecLayers);
    let nodes = fields.text("Metadata").map_or_else(|| nodes_in_name(&name), |all| nodes_in(&all));
    let operation = fields.text("LayerType").map(Into::into);
    reading.facts.layers.push(Layer { name: name.into(), operation, nodes });
}

fn nodes_in(metadata: &str) -> Vec<String> {
    let entries = metadata.split("[ONNX Layer: ").skip(1);
    let entries = entries.filter_map(|entry| entry.split(['\u{1e}', '\u{1f}']).next());
    entries.filter_map(|entry| Some(entry.rsplit_once(']')?.0.to_owned())).collect()
}

/// TensorRT 8 names a fused layer after its nodes. Layers of its own making reveal none.
fn nodes_in_name(name: &str) -> Vec<String> {
    let generated =
        ["Reformatting CopyNode", "reshape_after_", "reshape_before_", "__myl", "{Foreign"];
    if generated.iter().any(|prefix| name.starts_with(prefix)) {
        return Vec::new();
    }
    let name = name.rsplit_once(" [profile ").map_or(name, |(name, _)| name);
    let parts = name.split(" + ").flat_map(|part| part.split(" || "));
    let nodes = parts.flat_map(|part| match part.starts_with("PWN(") {
        true => {
            part.split(", ").map(|n| n.trim_start_matches("PWN(").trim_end_matches(')')).collect()
        }
        false => vec![part],
    });
    nodes.filter(|node| !node.starts_with("(Unnamed Layer")).map(str::to_owned).collect()
}

/// The inferences of a times file.
#[derive(Default)]
pub(super) struct Inferences {
    seen: u64,
    compute: Tally,
    latency: Tally,
    end_to_end: Tally,
    /// The first upload's start and the last download's end.
    wall: Option<(u64, u64)>,
}

impl Inferences {
    pub fn add(&mut self, fields: Object, reading: &mut Reading) {
        reading.format = Some(Format::TrtexecTimes);
        // Version 7 says In and Out for H2d and D2h.
        let time = |keys: &[&str]| keys.iter().find_map(|key| fields.time(key, MILLISECONDS));
        let since = |start: Option<u64>, end: Option<u64>| end?.checked_sub(start?);
        let (enqueued, computed) = (time(&["startEnqMs"]), time(&["startComputeMs"]));
        let (uploaded, downloaded) =
            (time(&["startH2dMs", "startInMs"]), time(&["startD2hMs", "startOutMs"]));
        let compute = time(&["computeMs"]);
        // Late starts resolve only 10 µs, so durations come from their own fields where they can.
        let stages = [
            ("enqueue", SpanKind::Api, enqueued, since(enqueued, time(&["endEnqMs"]))),
            ("H2D", SpanKind::Transfer, uploaded, time(&["h2dMs", "inMs"])),
            ("compute", SpanKind::Dispatch, computed, compute),
            ("D2H", SpanKind::Transfer, downloaded, time(&["d2hMs", "outMs"])),
        ];
        for (name, kind, start, duration) in stages {
            if (start.is_some() || duration.is_some())
                && let Some(mut span) = reading.lasting(name, kind, start, duration)
            {
                span.iteration = Some(self.seen);
                span.attributes.direction = match name {
                    "H2D" => Some(Direction::HostToDevice),
                    "D2H" => Some(Direction::DeviceToHost),
                    _ => None,
                };
                reading.emit(span);
            }
        }
        self.seen += 1;

        let first = uploaded.or(computed);
        let last = time(&["endD2hMs", "endOutMs", "endComputeMs"]);
        let end_to_end = time(&["endToEndMs"]).or(since(first, last));
        let tallies = [&mut self.compute, &mut self.latency, &mut self.end_to_end];
        for (tally, ns) in tallies.into_iter().zip([compute, time(&["latencyMs"]), end_to_end]) {
            ns.into_iter().for_each(|ns| tally.add(ns));
        }
        if let Some((first, last)) = first.zip(last) {
            let (from, to) = self.wall.unwrap_or((first, last));
            self.wall = Some((from.min(first), to.max(last)));
        }
    }

    pub fn finish(self) -> Option<facts::Inferences> {
        let wall_ns = self.wall.and_then(|(from, to)| to.checked_sub(from)).filter(|ns| *ns > 0);
        (self.seen > 0).then(|| facts::Inferences {
            count: self.seen,
            wall_ns,
            per_second: wall_ns.map(|ns| self.seen as f64 * 1e9 / ns as f64),
            compute: self.compute.times(),
            latency: self.latency.times(),
            end_to_end: self.end_to_end.times(),
        })
    }
}
