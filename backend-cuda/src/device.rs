//! The cards that the driver sees, or why there are none.

use std::ffi::{CStr, c_int};

use cudarc::driver::sys::CUdevice_attribute::*;
use kernmark_core::text::quantity;
use kernmark_core::{Device, DeviceKind, Error, Result};
use kernmark_gpu_common::{Compiler, Refusal};

use crate::compile::Nvrtc;
use crate::driver::{Api, cu, cu_with_status};

/// The first with `cuGraphInstantiateWithFlags`.
const OLDEST_DRIVER: c_int = 11040;

// The driver's statuses that have advice of their own.
const INSUFFICIENT_DRIVER: c_int = 35;
const NO_DEVICE: c_int = 100;
const SYSTEM_DRIVER_MISMATCH: c_int = 803;
const COMPAT_NOT_SUPPORTED_ON_DEVICE: c_int = 804;

/// As [`list`], with what is known of NVRTC.
pub fn with_compiler() -> Result<Vec<Device>> {
    match (list(), Nvrtc.version()) {
        (Err(no_card), Err(no_compiler)) => {
            Err(Error::unavailable(format!("{no_card}. Also {no_compiler}")))
        }
        (Err(no_card), Ok(version)) => {
            Err(Error::unavailable(format!("{no_card}. `kernmark check` compiles with {version}")))
        }
        (Ok(mut devices), version) => {
            let compiler = version.unwrap_or_else(|error| error.to_string());
            devices
                .iter_mut()
                .for_each(|device| device.facts.extend([("compiler".into(), compiler.clone())]));
            Ok(devices)
        }
    }
}

pub fn list() -> Result<Vec<Device>> {
    let api = Api::load(false).map_err(|error| {
        Error::unavailable(format!("no driver: {error}; install NVIDIA's driver"))
    })?;
    let (mut version, mut count) = (0, 0);
    cu_with_status!(api, cuDriverGetVersion(&mut version)).map_err(explain)?;
    let driver = format!("CUDA {}.{}", version / 1000, version % 1000 / 10);
    if version < OLDEST_DRIVER {
        return Err(Error::unavailable(format!(
            "old driver: it has {driver}, and 11.4 is needed; upgrade it"
        )));
    }
    cu_with_status!(api, cuInit(0)).map_err(explain)?;
    cu_with_status!(api, cuDeviceGetCount(&mut count)).map_err(explain)?;
    if count == 0 {
        return Err(Error::unavailable(
            "no device: the driver sees none; check CUDA_VISIBLE_DEVICES",
        ));
    }
    (0..count).map(|index| describe(&api, index, &driver)).collect()
}

fn explain(Refusal { error, status }: Refusal) -> Error {
    Error::unavailable(match status {
        Some(NO_DEVICE) => {
            format!("no device: {error}; check `nvidia-smi` and CUDA_VISIBLE_DEVICES")
        }
        Some(INSUFFICIENT_DRIVER | SYSTEM_DRIVER_MISMATCH | COMPAT_NOT_SUPPORTED_ON_DEVICE) => {
            format!("old driver: {error}; upgrade it, or restart if you just have")
        }
        _ => format!("no driver that works: {error}; check `nvidia-smi`"),
    })
}

fn describe(api: &Api, index: c_int, driver: &str) -> Result<Device> {
    let (mut handle, mut memory, mut name, mut pci) = (0, 0, [0_u8; 256], [0_u8; 32]);
    let (to_name, to_pci) = (name.as_mut_ptr().cast(), pci.as_mut_ptr().cast());
    cu!(api, cuDeviceGet(&mut handle, index))?;
    cu!(api, cuDeviceGetName(to_name, 255, handle))?;
    cu!(api, cuDeviceGetPCIBusId(to_pci, 31, handle))?;
    cu!(api, cuDeviceTotalMem_v2(&mut memory, handle))?;
    let text = |bytes: &[u8]| {
        CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
    };
    let of = |attribute| api.attribute(handle, attribute);
    let (major, minor) = (
        of(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
        of(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
    );

    let mut device = Device::new(index as usize, text(&name), DeviceKind::Gpu);
    (device.driver, device.device_clock) = (Some(driver.into()), true);
    device.memory_bytes = Some(memory as u64);
    let facts = [
        ("architecture", format!("sm_{major}{minor}")),
        ("compute_units", of(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?.to_string()),
        ("memory", quantity(memory as f64, "B")),
        ("l2_cache", quantity(of(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as f64, "B")),
        ("shared_bytes", of(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?.to_string()),
        ("pci", text(&pci)),
    ];
    device.facts.extend(facts.map(|(name, value)| (name.into(), value)));
    Ok(device)
}
