//! A profile's nodes as spans.

use kernmark_core::{Device, Error, ErrorKind, Result, Span, SpanKind};

use crate::device::CPU;
use crate::profile::{Event, Profile};
use crate::{kernels, placement};

/// The providers whose nodes only queue their work, so that a node's own time is the queueing.
const QUEUEING: [&str; 8] =
    ["cuda", "rocm", "tensorrt", "nvtensorrtrtx", "migraphx", "dml", "cann", "webgpu"];

impl Profile {
    /// A span for each execution of a node, timed on the device that did its work.
    pub fn spans(&self, device: &Device) -> Result<Vec<Span>> {
        let runs: Vec<_> = self.0.iter().filter(|event| event.name == "model_run").collect();
        if !QUEUEING.contains(&device.alias.as_deref().unwrap_or_default()) {
            return Ok(self.nodes().map(|node| host_span(node, &runs, device)).collect());
        }

        let executions = kernels::executions(&self.0)?;
        if executions.is_empty() {
            let message = format!(
                "this build of ONNX Runtime times only how long the {} takes to queue each node; use `kernmark trace record`",
                device.name
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let on_the_cpu = self.nodes().filter(|node| node.args.provider == CPU);
        let mut spans: Vec<_> = on_the_cpu.map(|node| host_span(node, &runs, device)).collect();
        for kernels::Execution { node, kernels } in executions {
            let mut span = host_span(node, &runs, device);
            span.start_ns = kernels.first().map(|kernel| 1000 * kernel.ts);
            span.duration_ns = kernels.iter().map(|kernel| 1000 * kernel.dur).sum();
            spans.push(span);
        }
        Ok(spans)
    }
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
