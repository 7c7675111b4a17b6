//! Ceilings, kept in the cache folder by device and driver.

use std::path::PathBuf;
use std::sync::LazyLock;

use kernmark_core::{Device, DeviceKind, Error, Result};
use kernmark_host::cache_folder;
use kernmark_results::{OutputFile, Peak};

/// Backends that run on one device share its file: a home folder may serve many machines.
fn path(device: &Device) -> Result<PathBuf> {
    static HOST: LazyLock<String> = LazyLock::new(crate::machine::processor);
    // An engine names itself before the driver that it runs on.
    let driver = device.driver.as_deref().and_then(|driver| driver.rsplit(", ").next());
    let key = match device.kind {
        _ if device.reference => HOST.clone(),
        DeviceKind::Cpu => format!("{} {driver:?} {}", device.name, *HOST),
        _ => format!("{} {driver:?}", device.name),
    };
    Ok(cache_folder("peaks")?
        .join(format!("{:016x}.json", xxhash_rust::xxh3::xxh3_64(key.as_bytes()))))
}

/// In order of threads. A file that cannot be read is as good as none, and the next `peak` replaces it.
pub fn load(device: &Device) -> Vec<Peak> {
    let bytes = path(device).ok().and_then(|path| std::fs::read(path).ok());
    bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}

pub fn save(device: &Device, peak: &Peak) -> Result<()> {
    let (mut all, path) = (load(device), path(device)?);
    all.retain(|old| old.threads != peak.threads);
    all.push(peak.clone());
    all.sort_by_key(|peak| peak.threads);
    std::fs::create_dir_all(path.with_file_name("")).map_err(|error| {
        Error::unavailable(format!(
            "cannot keep the ceilings in {}: {error}; set KERNMARK_CACHE",
            path.display()
        ))
    })?;
    OutputFile::new(&path)?.write_json(&all)
}
