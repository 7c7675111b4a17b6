//! A session's provider and options.

use std::collections::BTreeMap;
use std::ffi::CString;

use kernmark_core::{Context, Device, ElementType, Error, ErrorKind, Program, Result};
use kernmark_model::Model;
use ort::AsPointer;
use ort::ep::{self, ArbitrarilyConfigurableExecutionProvider, ExecutionProvider};
use ort::session::builder::{GraphOptimizationLevel, SessionBuilder};

use crate::error::failure;

/// `session.KEY`, `optimization.KEY` and `ep.KEY` are the library's configuration entries.
/// `PROVIDER.KEY` are a provider's options.
pub const SETTINGS: &[&str] = &[
    "optimization",
    "plugins",
    "precision",
    "session.",
    "optimization.",
    "ep.",
    "mlas.",
    "acl.",
    "coreml.",
    "cuda.",
    "dnnl.",
    "migraphx.",
    "nvtensorrtrtx.",
    "openvino.",
    "qnn.",
    "tensorrt.",
    "vitisai.",
    "webgpu.",
    "xnnpack.",
];

fn alias(device: &Device) -> &str {
    device.alias.as_deref().unwrap_or_default()
}

/// By default the physical cores, as the library itself takes.
pub fn threads(program: &Program) -> usize {
    program.threads.unwrap_or_else(|| kernmark_host::cores().min(num_cpus::get_physical()))
}

/// The option that sizes a provider's own pool, if it has one. The session's pool would compete with that.
pub fn key_of_threads(device: &Device) -> Option<&'static str> {
    match alias(device) {
        "openvino" => Some("num_of_threads"),
        "xnnpack" => Some("intra_op_num_threads"),
        _ => None,
    }
}

/// The provider's options: those that the precision stands for, and then the user's.
pub fn options(device: &Device, program: &Program) -> Result<BTreeMap<String, String>> {
    let alias = alias(device);
    let implied: &[(&str, &str)] = match (
        alias,
        program.settings.get("precision").map(|name| &**name),
    ) {
        ("cuda", Some("f32")) => &[("use_tf32", "0")],
        // The processor's provider stays in f32, as the reference does.
        (_, None | Some("f32" | "tf32")) | ("cpu", _) => &[],
        ("tensorrt", Some("f16")) => &[("trt_fp16_enable", "1")],
        ("tensorrt", Some("bf16")) => &[("trt_bf16_enable", "1")],
        ("tensorrt", Some("i8")) => {
            require_scales(program)?;
            &[("trt_int8_enable", "1")]
        }
        ("migraphx", Some("f16")) => &[("migraphx_fp16_enable", "1")],
        ("migraphx", Some("bf16")) => &[("migraphx_bf16_enable", "1")],
        ("acl", Some("bf16")) => &[("enable_fast_math", "1")],
        (_, Some(precision)) => {
            let message = format!(
                "the provider `{alias}` cannot lower a model to {precision}; convert the model instead"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
    };
    let mut options = own_options(alias, program);
    if let Some(key) = key_of_threads(device) {
        options.entry(key.into()).or_insert(threads(program).to_string());
    }
    for (key, value) in implied {
        options.entry(key.to_string()).or_insert(value.to_string());
    }
    Ok(options)
}

/// The options that the user has set for a provider.
fn own_options(alias: &str, program: &Program) -> BTreeMap<String, String> {
    let own = |(key, value): (&String, &String)| {
        Some((key.strip_prefix(alias)?.strip_prefix('.')?.to_owned(), value.clone()))
    };
    program.settings.iter().filter_map(own).collect()
}

/// With no scales TensorRT fails, or builds floats that would be reported as integers.
fn require_scales(program: &Program) -> Result<()> {
    const TABLE: &str = "tensorrt.trt_int8_calibration_table_name";
    let models = program.body.files().into_iter().map(Model::read).collect::<Result<Vec<_>>>()?;
    if program.settings.contains_key(TABLE)
        || models.iter().all(|model| model.precision == Some(ElementType::I8))
    {
        return Ok(());
    }
    let message = format!(
        "--precision i8 needs scales, and this model has none; quantise it, or name a calibration \
         table with --set ort.{TABLE}=FILE"
    );
    Err(Error::new(ErrorKind::Unsupported, message))
}

/// The options of the CUDA provider, where it takes the nodes that TensorRT's does not.
pub fn cuda_behind_tensorrt(program: &Program) -> BTreeMap<String, String> {
    let mut options = own_options("cuda", program);
    // Both must be on one card. The user's `cuda.device_id` is for the device `cuda`.
    let card = program.settings.get("tensorrt.device_id").map_or("0", String::as_str);
    options.insert("device_id".into(), card.into());
    if program.settings.get("precision").is_some_and(|precision| precision == "f32") {
        options.entry("use_tf32".into()).or_insert("0".into());
    }
    options
}

/// The name of the coarsest type that the provider may compute in, where that is coarser than f32,
/// and the element type that has as many bits.
pub fn precision(device: &Device, program: &Program) -> Option<(&'static str, ElementType)> {
    let (alias, options) = (alias(device), options(device, program).ok()?);
    let is_true = |value: &String| !["0", "false", "False"].contains(&&**value);
    let is_on =
        |part: &str| options.iter().any(|(key, value)| key.contains(part) && is_true(value));
    let is_on_by_default = |key: &str| options.get(key).is_none_or(is_true);
    let has = |key: &str, parts: &[&str]| {
        options.get(key).is_some_and(|value| parts.iter().any(|part| value.contains(part)))
    };
    let has_tf32 = !kernmark_host::tf32::is_turned_off()
        && (alias.contains("tensorrt") || alias == "cuda" && is_on_by_default("use_tf32"));
    let has_f16 = match alias {
        "openvino" => {
            has("precision", &["FP16"])
                || has("device_type", &["GPU", "NPU"]) && !has("precision", &["FP32", "ACCURACY"])
        }
        "qnn" => is_on_by_default("enable_htp_fp16_precision"),
        _ => is_on("fp16"),
    };
    let fast_math = program.settings.get("mlas.enable_gemm_fastmath_arm64_bfloat16");
    let has_bf16 = is_on("bf16")
        || is_on("fast_math")
        || cfg!(target_arch = "aarch64") && fast_math.is_some_and(is_true);
    let kinds = [
        (is_on("int8_enable"), ("i8", ElementType::I8)),
        (has_bf16, ("bf16", ElementType::Bf16)),
        (has_f16, ("f16", ElementType::F16)),
        (has_tf32, ("tf32", ElementType::F16)),
    ];
    kinds.into_iter().find_map(|(holds, precision)| holds.then_some(precision))
}

pub fn configure(
    mut builder: SessionBuilder,
    device: &Device,
    program: &Program,
    cx: &Context,
) -> Result<SessionBuilder> {
    for (key, value) in &program.settings {
        let refused = |error| failure(ErrorKind::Invalid, &format!("take `{key}`"), error);
        builder = match (&**key, key.split('.').next()) {
            ("optimization", _) => {
                builder.with_optimization_level(level(value)?).map_err(refused)?
            }
            (_, Some("session" | "optimization" | "ep" | "mlas")) => {
                builder.with_config_entry(key, value).map_err(refused)?
            }
            _ => builder,
        };
    }
    if key_of_threads(device).is_some() {
        let refused = |error| failure(ErrorKind::Invalid, "stop its threads spinning", error);
        builder =
            builder.with_config_entry("session.intra_op.allow_spinning", "0").map_err(refused)?;
    }
    let mut options = options(device, program)?;
    if alias(device) == "tensorrt" {
        // Or else each worker would build the engine again.
        options.entry("trt_engine_cache_enable".into()).or_insert("1".into());
        let key = std::hash::BuildHasher::hash_one(
            &std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default(),
            format!("{program:?}"),
        );
        options
            .entry("trt_engine_cache_path".into())
            .or_insert(cx.scratch().join(format!("ort-{key:x}")).display().to_string());
        options.extend(
            program
                .settings
                .get("plugins")
                .map(|paths| ("trt_extra_plugin_lib_paths".into(), paths.replace(':', ";"))),
        );
    }
    let is_on = |key: &str| options.get(key).is_some_and(|value| value != "0");
    // Registering directly is strict: the usual way goes on without a provider that fails.
    let registered = match alias(device) {
        "cpu" => Ok(()),
        "cuda" => with(ep::CUDA::default(), &options).register(&mut builder),
        "tensorrt" => {
            with(ep::TensorRT::default(), &options).register(&mut builder).and_then(|()| {
                with(ep::CUDA::default(), &cuda_behind_tensorrt(program)).register(&mut builder)
            })
        }
        "dnnl" => with(ep::OneDNN::default(), &options).register(&mut builder),
        "acl" => {
            ep::ACL::default().with_fast_math(is_on("enable_fast_math")).register(&mut builder)
        }
        // Before 1.23 it cannot be had by name.
        "migraphx" => by_name(&mut builder, device, &options).or_else(|error| {
            match options.keys().all(|key| key == "migraphx_fp16_enable") {
                true => ep::MIGraphX::default()
                    .with_fp16(is_on("migraphx_fp16_enable"))
                    .register(&mut builder),
                false => Err(error),
            }
        }),
        _ => by_name(&mut builder, device, &options),
    };
    registered.map_err(|error| {
        failure(ErrorKind::Unavailable, &format!("use its {}", device.name), error)
    })?;
    Ok(builder)
}

fn level(name: &str) -> Result<GraphOptimizationLevel> {
    Ok(match name {
        "none" => GraphOptimizationLevel::Disable,
        "basic" => GraphOptimizationLevel::Level1,
        "extended" => GraphOptimizationLevel::Level2,
        "all" => GraphOptimizationLevel::All,
        _ => {
            return Err(Error::invalid(format!(
                "ort.optimization is none, basic, extended or all, not `{name}`"
            )));
        }
    })
}

fn with<P: ArbitrarilyConfigurableExecutionProvider>(
    provider: P,
    options: &BTreeMap<String, String>,
) -> P {
    options
        .iter()
        .fold(provider, |provider, (key, value)| provider.with_arbitrary_config(key, value))
}

fn by_name(
    builder: &mut SessionBuilder,
    device: &Device,
    options: &BTreeMap<String, String>,
) -> ort::Result<()> {
    let text = |text: &String| CString::new(&**text).unwrap_or_default();
    let name = device.facts.get("provider").map(text).unwrap_or_default();
    let (keys, values): (Vec<_>, Vec<_>) =
        options.iter().map(|(key, value)| (text(key), text(value))).unzip();
    let [key_list, value_list] =
        [&keys, &values].map(|all| all.iter().map(|each| each.as_ptr()).collect::<Vec<_>>());
    // SAFETY: both lists hold so many C strings, which outlive the call.
    unsafe {
        let append = ort::api().SessionOptionsAppendExecutionProvider;
        ort::Error::result_from_status(append(
            builder.ptr_mut(),
            name.as_ptr(),
            key_list.as_ptr(),
            value_list.as_ptr(),
            keys.len(),
        ))
    }
}
