//! The cards that HIP sees, or why there are none.

use std::ffi::{CStr, c_int};
use std::path::Path;

use kernmark_core::{Device, DeviceKind, Error, Result};
use kernmark_gpu_common::{Compiler, Refusal};

use crate::compile::Hiprtc;
use crate::driver::{Api, hip, hip_with_status};
use crate::hsa::{self, Agent};

/// The first with `hipDeviceAttributeWallClockRate` at its present number.
const OLDEST_RUNTIME: [c_int; 3] = [5, 7, 0];

/// `hipErrorInsufficientDriver`.
const INSUFFICIENT_DRIVER: c_int = 35;

pub fn list() -> Result<Vec<Device>> {
    let api = Api::load(false).map_err(|error| {
        Error::unavailable(format!("no library: {error}; install ROCm, or set ROCM_PATH"))
    })?;
    let mut count = 0;
    hip_with_status!(api, hipInit(0)).map_err(explain)?;
    hip_with_status!(api, hipGetDeviceCount(&mut count)).map_err(explain)?;
    let version @ [major, minor, _] = api.version()?;
    let driver = format!("HIP {major}.{minor}");
    if version < OLDEST_RUNTIME {
        return Err(Error::unavailable(format!(
            "old driver: it has {driver}, and 5.7 is needed; upgrade ROCm"
        )));
    }
    let agents = hsa::agents()?;
    (0..count).map(|index| describe(&api, index, &driver, &agents)).collect()
}

/// HIP says "no device" whatever is wrong, so the kernel's driver is looked at.
fn explain(Refusal { error, status }: Refusal) -> Error {
    if status == Some(INSUFFICIENT_DRIVER) {
        return Error::unavailable(format!("old driver: {error}; upgrade amdgpu"));
    }
    let hsa = hsa::agents().err().map(|error| format!(", and {error}")).unwrap_or_default();
    let advice = match std::fs::File::options()
        .read(true)
        .write(true)
        .open(Path::new("/dev/kfd"))
        .map_err(|error| error.kind())
    {
        Err(std::io::ErrorKind::NotFound) => {
            "there is no driver either (/dev/kfd), so load amdgpu, or pass it into the container"
        }
        Err(std::io::ErrorKind::PermissionDenied) => {
            "you may not open /dev/kfd, so join the group `render`"
        }
        _ => "check `rocminfo`, HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES",
    };
    Error::unavailable(format!("no device: {error}{hsa}; {advice}"))
}

fn describe(api: &Api, index: c_int, driver: &str, agents: &[Agent]) -> Result<Device> {
    let (mut name, mut pci) = ([0_u8; 256], [0_u8; 32]);
    let (to_name, to_pci) = (name.as_mut_ptr().cast(), pci.as_mut_ptr().cast());
    hip!(api, hipDeviceGetName(to_name, 255, index))?;
    hip!(api, hipDeviceGetPCIBusId(to_pci, 31, index))?;
    let text = |bytes: &[u8]| {
        CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
    };
    let (name, pci) = (text(&name), text(&pci).to_lowercase());
    // HIP_VISIBLE_DEVICES hides and reorders HIP's devices, and not HSA's agents.
    let agent = agents.iter().find(|agent| pci.starts_with(&agent.pci));
    let agent = agent.ok_or_else(|| {
        Error::unavailable(format!(
            "HSA has no agent at {pci}; check that HIP and HSA are of one ROCm"
        ))
    })?;
    let name = Some(name)
        .filter(|name| !name.is_empty())
        .or_else(|| agent.facts.get("architecture").cloned());

    let mut device = Device::new(index as usize, name.unwrap_or_default(), DeviceKind::Gpu);
    (device.driver, device.device_clock, device.facts) =
        (Some(driver.into()), true, agent.facts.clone());
    device.memory_bytes = agent.memory_bytes;
    let compiler = Hiprtc.version().unwrap_or_else(|error| error.to_string());
    device.facts.extend([("pci".into(), pci), ("compiler".into(), compiler)]);
    Ok(device)
}
