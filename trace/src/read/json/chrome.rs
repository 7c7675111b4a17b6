//! The events of PyTorch's profiler (Kineto) and ONNX Runtime's.

use kernmark_core::codes::Code;
use kernmark_core::{Attributes, Direction, Span, SpanKind};

use super::scan::Object;
use super::stream::Record;
use crate::format::Format;
use crate::link::is_device_work;
use crate::names;
use crate::read::reading::Reading;
use crate::read::values::{agent, axes, set_grid};

/// Times are microseconds, whatever `displayTimeUnit` says.
const MICROSECONDS: u32 = 3;

/// Categories that give no span, but show that one of the two profilers wrote the file.
const OTHER_CATEGORIES: [&str; 9] = [
    "gpu_user_annotation",
    "python_function",
    "cuda_sync",
    "cuda_event",
    "cuda_profiler_range",
    "overhead",
    "Trace",
    "Session",
    "Node",
];

#[derive(Default)]
pub(super) struct Events {
    pub has_known_category: bool,
    /// An ONNX Runtime provider that runs its nodes on a device.
    device_provider: Option<String>,
}

impl Events {
    pub fn event(&mut self, category: &[u8], record: Record, reading: &mut Reading) {
        let Record { fields, args, .. } = record;
        let is = |names: &[&str]| names.iter().any(|n| category.eq_ignore_ascii_case(n.as_bytes()));
        let name = || fields.text("name").unwrap_or_default();
        let is_ort = reading.format == Some(Format::OnnxRuntime);
        let kind = if is(&["kernel"]) {
            if is_ort { ort_device_work(&name()) } else { SpanKind::Dispatch }
        } else if is(&["cuda_runtime", "runtime", "cuda_driver", "xpu_runtime"]) {
            SpanKind::Api
        } else if is(&["cpu_op", "operator"]) {
            // Until 2022 these had the users' ranges among them.
            let is_a_step =
                fields.bare("name").is_some_and(|own| own.starts_with(b"ProfilerStep#"));
            if is_a_step { SpanKind::Range } else { SpanKind::Operator }
        } else if is(&["user_annotation"])
            || is(&["python_function"]) && name().starts_with("nn.Module: ")
        {
            SpanKind::Range
        } else if is(&["gpu_memcpy", "memcpy"]) {
            SpanKind::Transfer
        } else if is(&["gpu_memset", "memset"]) {
            SpanKind::Fill
        } else if is(&["node"]) && name().ends_with("_kernel_time") {
            SpanKind::Layer
        } else if is_ort && is(&["api"]) {
            // The WebGPU provider files its shaders' device times here, as node&operation&program.
            if name().contains('&') { SpanKind::Dispatch } else { SpanKind::Api }
        } else {
            self.has_known_category = self.has_known_category
                || OTHER_CATEGORIES.iter().any(|known| known.as_bytes() == category);
            return;
        };
        self.has_known_category = true;
        if kind == SpanKind::Range && args.bare("finished") == Some(b"false") {
            return reading.note_unended(name());
        }
        let (start, duration) = (fields.time("ts", MICROSECONDS), fields.time("dur", MICROSECONDS));
        let Some(mut span) = reading.lasting(name(), kind, start, duration) else { return };
        let known = &mut span.attributes;
        known.correlation = args.integer("correlation").filter(|id| *id != 0);
        if !is_device_work(kind) {
            (known.process, known.thread) = (fields.integer("pid"), fields.integer("tid"));
        } else {
            (known.device, known.stream) = (agent(args.integer("device")), args.integer("stream"));
        }
        match kind {
            SpanKind::Api => known.bytes = args.integer("size").or_else(|| args.integer("bytes")),
            SpanKind::Layer => self.describe_node(&mut span, args),
            SpanKind::Operator => {
                known.arguments = shapes(args);
                known.operation = reading.is_full().then(|| signature(&span.name, args)).flatten();
            }
            SpanKind::Dispatch | SpanKind::Range => {}
            _ => describe_copy(&mut span, args),
        }
        if reading.is_full() && matches!(kind, SpanKind::Api | SpanKind::Dispatch) {
            describe_launch(&mut span.attributes, &span.name, args);
            if kind == SpanKind::Dispatch && repeats_its_call(args) {
                span.attributes.global_size = None;
            }
        }
        reading.emit(span);
    }

    fn describe_node(&mut self, span: &mut Span, args: Object) {
        span.name.truncate(span.name.len() - "_kernel_time".len());
        span.attributes.nodes = vec![span.name.clone()];
        span.attributes.operation = args.text("op_name").map(Into::into);
        if self.device_provider.is_none() {
            let on_device = ["CUDA", "ROCM", "Tensorrt", "MIGraphX", "Dml", "WebGpu", "NvTensorRT"];
            let provider = args.text("provider");
            let provider =
                provider.filter(|name| on_device.iter().any(|gpu| name.starts_with(gpu)));
            self.device_provider = provider.map(Into::into);
        }
    }

    pub fn finish(self, reading: &mut Reading) {
        if let Some(provider) = self.device_provider {
            let message = format!(
                "layers on {provider} are timed on the host, which may only queue their work; \
                 device times are the dispatches, if there are any"
            );
            reading.warn(Code::HostTimes, message);
        }
    }
}

/// Those of an operator's tensors, with a space after each comma however the file has them.
fn shapes(args: Object) -> Option<String> {
    let written = args.raw("Input Dims").or_else(|| args.raw("Input dims"))?;
    let dense: String = String::from_utf8_lossy(written).split_whitespace().collect();
    let tensors = dense.replace(",[]", "").replace("[[],", "[");
    tensors.contains(|c: char| c.is_ascii_digit()).then(|| tensors.replace(',', ", "))
}

/// An operator with its tensors' types and shapes, such as `aten::mm(float[8, 4], float[4, 2])`. A plain
/// number is recorded as a tensor with no dimensions, so those are left out.
fn signature(name: &str, args: Object) -> Option<String> {
    let shapes: Vec<serde_json::Value> = serde_json::from_slice(args.raw("Input Dims")?).ok()?;
    let types: Vec<String> = serde_json::from_slice(args.raw("Input type")?).ok()?;
    let tensor = |(shape, element): (serde_json::Value, String)| {
        let shape = serde_json::from_value::<Vec<u64>>(shape).ok().filter(|own| !own.is_empty())?;
        Some(format!("{}{shape:?}", element.trim_start_matches("c10::")))
    };
    let tensors: Vec<_> = shapes.into_iter().zip(types).filter_map(tensor).collect();
    Some(format!("{name}({})", tensors.join(", ")))
}

/// ONNX Runtime files copies and fills under the category of kernels.
fn ort_device_work(name: &str) -> SpanKind {
    match name.trim_start_matches("hip") {
        name if name.starts_with("Memcpy") => SpanKind::Transfer,
        name if name.starts_with("Memset") => SpanKind::Fill,
        _ => SpanKind::Dispatch,
    }
}

/// On AMD, Kineto gives device work a `kind`, and any size beside it is repeated from the call: all
/// of its bytes on each of its copies, and its grid in whichever unit that call takes.
fn repeats_its_call(args: Object) -> bool {
    args.raw("kind").is_some()
}

fn describe_copy(span: &mut Span, args: Object) {
    let known = &mut span.attributes;
    known.bytes = args.integer("bytes").filter(|_| !repeats_its_call(args));
    if span.kind != SpanKind::Transfer {
        return;
    }
    known.direction = names::direction(&span.name);
    let device = || known.device.clone();
    (known.source, known.destination) = match known.direction {
        Some(Direction::HostToDevice) => (None, device()),
        Some(Direction::DeviceToHost) => (device(), None),
        Some(Direction::DeviceToDevice) if span.name.contains("DtoD") => (device(), device()),
        _ => (agent(args.integer("fromDevice")), agent(args.integer("toDevice"))),
    };
    if known.device.is_none() {
        known.device = agent(args.integer("inDevice"));
    }
}

fn describe_launch(known: &mut Attributes, name: &str, args: Object) {
    let by_axis = |keys: [&str; 3]| axes(keys.map(|key| args.integer(key)));
    let grid = args.axes("grid").or_else(|| by_axis(["grid_x", "grid_y", "grid_z"]));
    let block = args.axes("block").or_else(|| by_axis(["block_x", "block_y", "block_z"]));
    if matches!(name, "hipExtModuleLaunchKernel" | "hipHccModuleLaunchKernel") {
        // These calls take work-items where all others take work-groups.
        (known.global_size, known.workgroup_size) = (grid, block);
    } else {
        set_grid(known, grid, block);
    }
    known.operation = args.text("op_name").map(Into::into);
    let parent = args.text("parent_name").filter(|name| !name.is_empty());
    known.nodes.extend(parent.map(|name| name.trim_end_matches("_kernel_time").to_owned()));
}
