//! The providers that need a card, on profiles that are laid out as the library writes them.
#![allow(clippy::unwrap_used)]

use kernmark_core::{Body, Device, DeviceKind, Program};
use serde_json::{Value, json};

use crate::profile::Profile;
use crate::{placement, provider};

fn device(alias: &str) -> Device {
    let mut device = Device::new(1, format!("{alias} provider"), DeviceKind::Gpu);
    device.alias = Some(alias.into());
    device
}

fn profile(events: &[Value]) -> Profile {
    serde_json::from_value(events.into()).unwrap()
}

fn node(name: &str, operation: &str, provider: &str, ts: u64) -> Value {
    let args = json!({"op_name": operation, "provider": format!("{provider}ExecutionProvider")});
    json!({"cat": "Node", "name": format!("{name}_kernel_time"), "ts": ts, "dur": 1, "args": args})
}

/// A run of 90 µs.
fn run(ts: u64) -> Value {
    json!({"cat": "Session", "name": "model_run", "ts": ts, "dur": 90})
}

fn cuda_kernel(name: &str, node: &str, dur: u64) -> Value {
    let args = json!({"parent_name": format!("{node}_kernel_time")});
    json!({"cat": "Kernel", "name": name, "dur": dur, "args": args})
}

fn webgpu_kernel(name: &str, node: &str, dur: u64) -> Value {
    json!({"cat": "Api", "name": format!("{node}&Op&{name}"), "dur": dur})
}

/// Each span as its iteration, name and microseconds.
fn layers(events: &[Value], alias: &str) -> String {
    let spans = profile(events).spans(&device(alias)).unwrap();
    let describe = |span: &kernmark_core::Span| {
        format!("{}:{}={}", span.iteration.unwrap(), span.name, span.duration_ns / 1000)
    };
    spans.iter().map(describe).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_repeated_cuda_kernel_starts_no_iteration() {
    let iteration = |ts: u64| {
        [
            node("a", "Conv", "CUDA", ts + 1),
            cuda_kernel("transpose", "a", 1),
            cuda_kernel("transpose", "a", 2),
            cuda_kernel("gemm", "a", 4),
            node("b", "Relu", "CUDA", ts + 5),
            cuda_kernel("relu", "b", 8),
            // A loop runs the first node again.
            node("a", "Conv", "CUDA", ts + 9),
            cuda_kernel("transpose", "a", 16),
            run(ts),
        ]
    };
    let events = [iteration(0), iteration(100)].concat();
    assert_eq!(layers(&events, "cuda"), "0:a=7 0:b=8 0:a=16 1:a=7 1:b=8 1:a=16");
}

#[test]
fn webgpu_kernels_are_shared_out_among_executions_or_refused() {
    let events = |kernels: &[(&str, u64)]| {
        let host =
            [node("a", "Conv", "WebGpu", 1), run(0), node("a", "Conv", "WebGpu", 101), run(100)];
        let device = kernels.iter().map(|(name, dur)| webgpu_kernel(name, "a", *dur));
        host.into_iter().chain(device).collect::<Vec<_>>()
    };
    let twice = events(&[("copy", 1), ("copy", 2), ("copy", 4), ("copy", 8)]);
    assert_eq!(layers(&twice, "webgpu"), "0:a=3 1:a=12");
    let prepared = events(&[("pack", 1), ("pack", 2), ("conv", 4), ("conv", 8)]);
    assert_eq!(layers(&prepared, "webgpu"), "0:a=7 1:a=8");
    let irregular = profile(&events(&[("small", 1), ("large", 2)])).spans(&device("webgpu"));
    assert!(irregular.unwrap_err().to_string().contains("the node `a` queues other kernels"));
}

#[test]
fn the_cuda_provider_stands_behind_tensorrt_on_the_same_card() {
    let mut program = Program::new(Vec::new(), Body::Steps(Vec::new()));
    let settings = [("tensorrt.device_id", "1"), ("cuda.gpu_mem_limit", "9"), ("precision", "f32")];
    program.settings.extend(settings.map(|(key, value)| (key.into(), value.into())));
    let options = provider::cuda_behind_tensorrt(&program);
    assert_eq!(json!(options), json!({"device_id": "1", "gpu_mem_limit": "9", "use_tf32": "0"}));
}

#[test]
fn no_time_of_the_cuda_provider_passes_for_tensorrts() {
    let engine = node("engine", "TRTKernel_graph_0", "Tensorrt", 1);
    let copy = node("copy", "MemcpyToHost", "CUDA", 2);
    let product = node("up", "MatMul", "CUDA", 3);
    let odd = node("odd", "Softsign", "CPU", 4);
    let check = |nodes: &[&Value], alias| {
        let events: Vec<_> = nodes.iter().copied().cloned().collect();
        placement::check(&profile(&events), &device(alias))
    };
    assert_eq!(check(&[&engine, &copy], "tensorrt").unwrap(), []);
    assert_eq!(check(&[&product, &copy], "cuda").unwrap(), []);

    let warnings = check(&[&engine, &product, &copy, &odd], "tensorrt").unwrap();
    let codes: Vec<_> = warnings.iter().map(|warning| &*warning.code).collect();
    assert_eq!(codes, ["cuda-fallback", "cpu-fallback"]);
    assert!(warnings[0].message.contains("to the CUDA provider, such as up (MatMul)"));

    let refusal = check(&[&product, &copy], "tensorrt").unwrap_err().to_string();
    assert!(refusal.contains("left the work to the CUDA provider"), "{refusal}");
}

#[test]
fn int8_on_tensorrt_needs_scales() {
    let model = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/model/encoder.onnx");
    let mut program = Program::new(Vec::new(), Body::Model(model.into()));
    program.settings.insert("precision".into(), "i8".into());
    let refusal = provider::options(&device("tensorrt"), &program).unwrap_err();
    assert!(refusal.to_string().contains("needs scales"), "{refusal}");
    program.settings.insert("tensorrt.trt_int8_calibration_table_name".into(), "table".into());
    assert_eq!(provider::options(&device("tensorrt"), &program).unwrap()["trt_int8_enable"], "1");
}

#[test]
fn versions_are_compared_as_numbers() {
    let accepted = ["1.9.0", "1.21.1", "1.22.0", "1.100.0", ""].map(crate::library::is_new_enough);
    assert_eq!(accepted, [false, false, true, true, false]);
}

fn with_settings(settings: &[(&str, &str)]) -> Program {
    let mut program = Program::new(Vec::new(), Body::Steps(Vec::new()));
    program
        .settings
        .extend(settings.iter().map(|(key, value)| (key.to_string(), value.to_string())));
    program
}

#[test]
fn a_provider_with_a_pool_of_its_own_gets_the_threads() {
    let mut program = with_settings(&[]);
    program.threads = Some(3);
    for (alias, key) in [("openvino", "num_of_threads"), ("xnnpack", "intra_op_num_threads")] {
        assert_eq!(provider::options(&device(alias), &program).unwrap()[key], "3");
    }
}

#[test]
fn the_precision_is_that_which_the_provider_takes() {
    let gpu = ("openvino.device_type", "GPU.0");
    for (alias, settings, expected) in [
        ("tensorrt", &[("precision", "f32")][..], Some("tf32")),
        ("cuda", &[("precision", "f32")], None),
        ("cuda", &[], Some("tf32")),
        ("openvino", &[], None),
        ("openvino", &[gpu], Some("f16")),
        ("openvino", &[gpu, ("openvino.precision", "FP32")], None),
        ("qnn", &[], Some("f16")),
    ] {
        let found = provider::precision(&device(alias), &with_settings(settings));
        assert_eq!(found.map(|(name, _)| name), expected, "{alias} {settings:?}");
    }
}
