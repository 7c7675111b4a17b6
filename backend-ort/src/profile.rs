//! What the library's profile says: where each node ran, and for how long.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use kernmark_core::{Device, Error, ErrorKind, Result, Span, SpanKind, Warning};
use serde::Deserialize;

use crate::device::CPU;

/// The providers whose nodes only queue their work, so that a node's own time is the queueing.
const QUEUEING: [&str; 8] =
    ["cuda", "rocm", "tensorrt", "nvtensorrtrtx", "migraphx", "dml", "cann", "webgpu"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    cat: String,
    name: String,
    ts: u64,
    dur: u64,
    args: Args,
}

/// Each tensor is an element type's name with a shape.
type Shapes = Vec<BTreeMap<String, Vec<u64>>>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Args {
    op_name: String,
    provider: String,
    /// The node of a CUDA or ROCm kernel.
    parent_name: String,
    input_type_shape: Shapes,
    output_type_shape: Shapes,
}

pub struct Profile(Vec<Event>);

impl Event {
    fn node(&self) -> Option<&str> {
        self.name.strip_suffix("_kernel_time").filter(|_| self.cat == "Node")
    }

    /// The node that a device's own event is of.
    fn parent(&self) -> Option<&str> {
        match &*self.cat {
            "Api" => self.name.rsplitn(3, '&').nth(2),
            "Kernel" => self.args.parent_name.strip_suffix("_kernel_time"),
            _ => None,
        }
    }

    fn is_heavy(&self) -> bool {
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
        events.map(Self).map_err(|error| {
            Error::new(
                ErrorKind::Unavailable,
                format!("cannot read ONNX Runtime's profile: {error}"),
            )
        })
    }

    /// From a profile of one run: a warning if some nodes fell back to the CPU, and an error if
    /// the work did.
    pub fn placement(&self, device: &Device) -> Result<Option<Warning>> {
        let nodes = self.0.iter().filter(|event| event.node().is_some());
        let (fallen, placed): (Vec<_>, Vec<_>) =
            nodes.partition(|event| event.args.provider == CPU);
        let named = |event: &&Event| {
            format!("{} ({})", event.node().unwrap_or_default(), event.args.op_name)
        };
        let mut worst = fallen.clone();
        worst.sort_by_key(|event| std::cmp::Reverse((event.is_heavy(), event.dur)));
        let list = worst.iter().take(4).map(named).collect::<Vec<_>>().join(", ");
        let (count, all, name) = (fallen.len(), fallen.len() + placed.len(), &device.name);
        // A provider that compiles gives its part of the graph as one node, under a name of its own.
        let does_work =
            |event: &&Event| event.is_heavy() || event.args.op_name.chars().any(|c| c == '_');
        if count > 0 && (placed.is_empty() || worst[0].is_heavy() && !placed.iter().any(does_work))
        {
            let message = format!(
                "the {name} left the work to the CPU, in {count} of {all} nodes such as {list}; use --device cpu for that time"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let message = format!(
            "{count} of {all} nodes fell back to the CPU, such as {list}, so this is not the {name}'s time alone; --profile marks each"
        );
        Ok((count > 0).then(|| Warning::new("cpu-fallback", message)))
    }

    pub fn spans(&self, device: &Device) -> Result<Vec<Span>> {
        let alias = device.alias.as_deref().unwrap_or_default();
        let runs: Vec<_> = self.0.iter().filter(|event| event.name == "model_run").collect();
        let span = |event: &Event, node: &Event, iteration: usize| {
            let mut span =
                Span::new(node.node().unwrap_or_default(), SpanKind::Layer, 1000 * event.dur);
            let has_fallen = node.args.provider == CPU && alias != "cpu";
            (span.start_ns, span.iteration) = (Some(1000 * event.ts), Some(iteration as u64));
            span.track = if has_fallen { "cpu" } else { alias }.into();
            span.attributes.operation =
                Some(node.args.op_name.clone() + if has_fallen { " on the CPU" } else { "" });
            span
        };
        let mut spans = Vec::new();
        for event in self.0.iter().filter(|event| {
            event.node().is_some() && (event.args.provider == CPU || !QUEUEING.contains(&alias))
        }) {
            let mut span =
                span(event, event, runs.partition_point(|run| run.ts + run.dur < event.ts));
            (span.attributes.flops, span.attributes.bytes) = event.work().unzip();
            spans.push(span);
        }
        if !QUEUEING.contains(&alias) {
            return Ok(spans);
        }

        // The device's events are on another clock, so only their order tells the runs apart.
        let nodes: HashMap<_, _> =
            self.0.iter().filter_map(|event| Some((event.node()?, event))).collect();
        let own: Vec<_> =
            self.0.iter().filter_map(|event| Some((event, *nodes.get(event.parent()?)?))).collect();
        let Some((first, _)) = own.first() else {
            let message = format!(
                "this build of ONNX Runtime times only how long the {} takes to queue each node; use `kernmark trace record`",
                device.name
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        };
        let mut iteration = 0;
        for (place, kernels) in
            own.chunk_by(|a, b| std::ptr::eq(a.1, b.1) && a.0.name != b.0.name).enumerate()
        {
            let (event, node) = kernels[0];
            iteration += usize::from(
                place > 0 && (&event.name, event.parent()) == (&first.name, first.parent()),
            );
            let mut span = span(event, node, iteration);
            span.duration_ns = kernels.iter().map(|(event, _)| 1000 * event.dur).sum();
            (span.attributes.flops, span.attributes.bytes) = node.work().unzip();
            spans.push(span);
        }
        Ok(spans)
    }
}
