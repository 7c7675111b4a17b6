//! A profile's nodes as spans.

use std::cmp::Reverse;
use std::collections::HashMap;

use kernmark_core::{Device, Error, ErrorKind, Result, Span, SpanKind};

use crate::device::CPU;
use crate::profile::{Event, Profile};
use crate::{kernels, placement};

/// The providers whose nodes only queue their work, so that a node's own time is the queueing.
const QUEUEING: [&str; 8] =
    ["cuda", "rocm", "tensorrt", "nvtensorrtrtx", "migraphx", "dml", "cann", "webgpu"];

impl Profile {
    /// The event for each run of the whole model.
    pub fn runs(&self) -> Vec<&Event> {
        self.0.iter().filter(|event| event.name == "model_run").collect()
    }

    /// A span for each execution of a node, timed on the device that did its work.
    pub fn spans(&self, device: &Device) -> Result<Vec<Span>> {
        let runs = self.runs();
        if !QUEUEING.contains(&device.alias.as_deref().unwrap_or_default()) {
            return Ok(self.host_spans(&runs, device, |_| true));
        }

        let executions = kernels::executions(&self.0)?;
        if executions.is_empty() {
            let message = format!(
                "this build of ONNX Runtime times only how long the {} takes to queue each node; use `kernmark trace record`",
                device.name
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let mut spans = self.host_spans(&runs, device, |node| node.args.provider == CPU);
        for kernels::Execution { node, kernels } in executions {
            let mut span = host_span(node, &runs, device);
            span.start_ns = kernels.first().map(|kernel| 1000 * kernel.ts);
            span.duration_ns = kernels.iter().map(|kernel| 1000 * kernel.dur).sum();
            spans.push(span);
        }
        Ok(spans)
    }

    /// The library's time for a branch or a loop holds those of the nodes in its body. Here it keeps only
    /// what is left, and a node's executions within one loop are added up.
    fn host_spans(
        &self,
        runs: &[&Event],
        device: &Device,
        is_wanted: fn(&Event) -> bool,
    ) -> Vec<Span> {
        let mut nodes: Vec<_> = self.nodes().enumerate().collect();
        // An event is written when it ends, so of two that start together the later is the outer.
        nodes.sort_by_key(|(index, node)| {
            (node.ts, !node.has_a_body(), node.has_a_body().then_some(Reverse(*index)))
        });
        let mut spans: Vec<(Span, bool)> = Vec::new();
        // Each with its index among the events, and that of its span.
        let mut open: Vec<(usize, usize)> = Vec::new();
        let mut repeated = HashMap::new();
        for (index, node) in nodes {
            open.retain(|(outer, _)| *outer > index);
            let span = host_span(node, runs, device);
            let mut own = spans.len();
            if let Some((_, outer)) = open.last() {
                let outer = &mut spans[*outer].0;
                outer.duration_ns = outer.duration_ns.saturating_sub(span.duration_ns);
                own = *repeated.entry((open[0].0, &node.name)).or_insert(own);
            }
            match spans.get_mut(own) {
                Some((earlier, _)) => add(earlier, &span),
                None => spans.push((span, is_wanted(node))),
            }
            open.extend(node.has_a_body().then_some((index, own)));
        }
        spans.into_iter().filter_map(|(span, is_wanted)| is_wanted.then_some(span)).collect()
    }
}

pub fn add(sum: &mut Span, more: &Span) {
    sum.duration_ns += more.duration_ns;
    let (sum, more) = (&mut sum.attributes, &more.attributes);
    sum.flops = sum.flops.zip(more.flops).map(|(a, b)| a + b);
    sum.bytes = sum.bytes.zip(more.bytes).map(|(a, b)| a + b);
}

/// One execution of a node, as the host timed it. Its iteration is the run that it lies in.
fn host_span(node: &Event, runs: &[&Event], device: &Device) -> Span {
    let mut span = Span::new(node.node().unwrap_or_default(), SpanKind::Layer, 1000 * node.dur);
    span.start_ns = Some(1000 * node.ts);
    span.iteration = Some(runs.partition_point(|run| run.ts + run.dur < node.ts) as u64);
    (span.attributes.flops, span.attributes.bytes) = node.work().unzip();
    let operation = &node.args.op_name;
    if let Some(fallback) = placement::fallback(node, device) {
        span.track = fallback.alias.into();
        span.attributes.operation = Some(format!("{operation} on the {}", fallback.name));
    } else {
        span.track = device.alias.clone().unwrap_or_default();
        span.attributes.operation = Some(operation.clone());
    }
    span
}
