//! Ceilings, kept in the cache folder by device and driver.

use std::sync::LazyLock;

use kernmark_core::{Device, DeviceKind, Error, Result};
use kernmark_host::{Entry, Store};
use kernmark_results::Peak;

/// Enough for thousands of devices.
const MOST_KEPT_BYTES: u64 = 16 << 20;

/// Backends that run on one device share its file: a home folder may serve many machines.
fn entry(device: &Device) -> Result<Entry> {
    static HOST: LazyLock<String> = LazyLock::new(crate::machine::processor);
    // An engine names itself before the driver that it runs on.
    let driver = device.driver.as_deref().and_then(|driver| driver.rsplit(", ").next());
    let key = match device.kind {
        _ if device.reference => HOST.clone(),
        DeviceKind::Cpu => format!("{} {driver:?} {}", device.name, *HOST),
        _ => format!("{} {driver:?}", device.name),
    };
    let key = xxhash_rust::xxh3::xxh3_128(key.as_bytes());
    Ok(Store::in_cache("peaks", MOST_KEPT_BYTES)?.entry(key, "json"))
}

/// In order of threads. A file that cannot be read is as good as none, and the next `peak` replaces it.
pub fn load(device: &Device) -> Vec<Peak> {
    let bytes = entry(device).ok().and_then(|entry| entry.read());
    bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}

pub fn save(device: &Device, peak: &Peak) -> Result<()> {
    let entry = entry(device)?;
    let mut all = load(device);
    all.retain(|old| old.threads != peak.threads);
    all.push(peak.clone());
    all.sort_by_key(|peak| peak.threads);
    let json = serde_json::to_vec(&all).map_err(std::io::Error::from);
    json.and_then(|json| entry.write(&json)).map_err(|error| {
        Error::unavailable(format!(
            "cannot keep the ceilings in {}: {error}; set KERNMARK_CACHE",
            entry.path().display()
        ))
    })
}
