//! The library's providers, as devices.

use std::ffi::CStr;
use std::path::Path;

use kernmark_core::{Context, Device, DeviceKind, ErrorKind, Program, Result};
use kernmark_host::entries;
use ort::session::Session;

use crate::error::failure;
use crate::{library, provider};

pub const CPU: &str = "CPUExecutionProvider";

/// The providers that work on the host's processor.
const ON_THE_HOST: [&str; 6] = ["cpu", "acl", "armnn", "dnnl", "xnnpack", "openvino"];

pub fn remedy(alias: &str) -> Option<String> {
    let package = match alias {
        "cuda" | "tensorrt" => "`pip install onnxruntime-gpu`, with CUDA and cuDNN",
        "migraphx" => "install AMD's onnxruntime-migraphx",
        "webgpu" => "`pip install onnxruntime-webgpu`",
        "openvino" => "`pip install onnxruntime-openvino`",
        "acl" | "dnnl" | "xnnpack" | "qnn" | "coreml" | "rocm" => "build it with that provider",
        _ => return None,
    };
    Some(format!(
        "no ONNX Runtime here has the provider `{alias}`; {package}, and see `kernmark devices`"
    ))
}

pub fn list(cx: &Context) -> Result<Vec<Device>> {
    let library = library::load(cx)?;
    let mut names = available()?;
    // Azure's only calls a service.
    names.retain(|name| name != "AzureExecutionProvider");
    names.sort_by_key(|name| name != CPU);
    let device = |(index, full): (usize, String)| {
        let short = full.trim_end_matches("ExecutionProvider");
        let alias = short.to_lowercase();
        let is_software = alias == "webgpu" && has_no_gpu();
        let kind = if is_software || ON_THE_HOST.contains(&&*alias) {
            DeviceKind::Cpu
        } else {
            DeviceKind::Gpu
        };
        let mut device = Device::new(
            index,
            format!("{short} provider{}", if is_software { " [software]" } else { "" }),
            kind,
        );
        (device.driver, device.reference) =
            (Some(format!("ONNX Runtime {}", library.version)), full == CPU);
        device.alias = Some(alias);
        device.facts.extend([
            ("provider".into(), full),
            ("library".into(), library.path.display().to_string()),
        ]);
        // A library lists what it was built with, whether or not that works here.
        let empty = Program::new(Vec::new(), kernmark_core::Body::Steps(Vec::new()));
        let builder = Session::builder(&library.environment)
            .map_err(|error| failure(ErrorKind::Unavailable, "start", error));
        if let Err(error) =
            builder.and_then(|builder| provider::configure(builder, &device, &empty, cx))
        {
            device.on_request = true;
            device.facts.insert("unavailable".into(), error.to_string());
        }
        device
    };
    Ok(names.into_iter().enumerate().map(device).collect())
}

/// WebGPU does not tell which adapter it took. With no card in reach, it is a software one.
fn has_no_gpu() -> bool {
    let has_card = !entries("/dev/dri".as_ref(), "renderD").is_empty()
        || ["/dev/nvidiactl", "/dev/dxg"].iter().any(|path| Path::new(path).exists());
    let drivers = std::env::var("VK_DRIVER_FILES").or_else(|_| std::env::var("VK_ICD_FILENAMES"));
    let is_forced = drivers.is_ok_and(|all| {
        all.split(':').all(|file| file.contains("lvp") || file.contains("swiftshader"))
    });
    !has_card || is_forced
}

fn available() -> Result<Vec<String>> {
    let (api, mut names, mut count) = (ort::api(), std::ptr::null_mut(), 0);
    // SAFETY: on success the library gives so many C strings, which last until they are released.
    let all = unsafe {
        ort::Error::result_from_status((api.GetAvailableProviders)(&mut names, &mut count))
            .and_then(|()| {
                let all = (0..count as usize)
                    .map(|index| CStr::from_ptr(*names.add(index)).to_string_lossy().into())
                    .collect();
                ort::Error::result_from_status((api.ReleaseAvailableProviders)(names, count))
                    .map(|()| all)
            })
    };
    all.map_err(|error: ort::Error| failure(ErrorKind::Unavailable, "list its providers", error))
}
