//! What the library's profile says: where each node ran, and for how long.

use std::collections::BTreeMap;
use std::path::Path;

use kernmark_core::{Device, Error, ErrorKind, Result, Span, SpanKind};
use serde::Deserialize;

use crate::device::CPU;
use crate::{kernels, placement};

/// The providers whose nodes only queue their work, so that a node's own time is the queueing.
const QUEUEING: [&str; 8] =
    ["cuda", "rocm", "tensorrt", "nvtensorrtrtx", "migraphx", "dml", "cann", "webgpu"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Event {
    cat: String,
    pub name: String,
    ts: u64,
    pub dur: u64,
    pub args: Args,
}

/// Each tensor is an element type's name with a shape.
type Shapes = Vec<BTreeMap<String, Vec<u64>>>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Args {
    pub op_name: String,
    pub provider: String,
    /// The node of a CUDA or ROCm kernel.
    parent_name: String,
    input_type_shape: Shapes,
    output_type_shape: Shapes,
}

#[derive(Deserialize)]
pub struct Profile(Vec<Event>);

impl Event {
    /// The node's name, if this is the host's event for one execution of it.
    pub fn node(&self) -> Option<&str> {
        self.name.strip_suffix("_kernel_time").filter(|_| self.cat == "Node")
    }

    /// The node that queued it, if this is a kernel that CUDA's or ROCm's tracing saw.
    pub fn traced_parent(&self) -> Option<&str> {
        self.args.parent_name.strip_suffix("_kernel_time").filter(|_| self.cat == "Kernel")
    }

    /// The node that queued it, if this is a WebGPU kernel. Those are named `node&operator&program`.
    pub fn webgpu_parent(&self) -> Option<&str> {
        self.name.rsplitn(3, '&').nth(2).filter(|_| self.cat == "Api")
    }

    pub fn is_heavy(&self) -> bool {
        ["Conv", "MatMul", "Gemm", "Attention"].iter().any(|part| self.args.op_name.contains(part))
    }

    /// The operations and the bytes of a product or a convolution.
    fn work(&self) -> Option<(u64, u64)> {
        let shape = |all: &'_ Shapes, place: usize| all.get(place)?.values().next().cloned();
        let (inputs, outputs) = (&self.args.input_type_shape, &self.args.output_type_shape);
        let (input, second, output) = (shape(inputs, 0)?, shape(inputs, 1), shape(outputs, 0)?);
        let (count, width) = (output.iter().product::<u64>(), *output.last()?);
        // Weights that the provider has packed are not listed.
        let weights = second.filter(|weights| weights.len() > 1);
        let (depth, packed) = match &*self.args.op_name {
            "Conv" | "FusedConv" | "NhwcFusedConv" => (weights?[1..].iter().product(), 0),
            "Gemm" | "FusedGemm" => (
                input.iter().product::<u64>().checked_div(output[0])?,
                u64::from(weights.is_none()),
            ),
            "MatMul" | "FusedMatMul" => (*input.last()?, u64::from(weights.is_none())),
            _ => return None,
        };
        let size = match &**inputs[0].keys().next()? {
            "float" => 4,
            "double" => 8,
            "float16" | "bfloat16" => 2,
            _ => return None,
        };
        let listed = inputs
            .iter()
            .chain(outputs)
            .flat_map(BTreeMap::values)
            .map(|shape| shape.iter().product::<u64>());
        Some((2 * count * depth, size * (listed.sum::<u64>() + packed * depth * width)))
    }
}

impl Profile {
    pub fn read(path: &Path) -> Result<Self> {
        let events = std::fs::read(path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        events.map_err(|error| {
            Error::unavailable(format!("cannot read ONNX Runtime's profile: {error}"))
        })
    }

    /// The host's event for each execution of a node.
    pub fn nodes(&self) -> impl Iterator<Item = &Event> {
        self.0.iter().filter(|event| event.node().is_some())
    }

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
