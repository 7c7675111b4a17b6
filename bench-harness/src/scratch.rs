//! The temporary folder of a run.
//!
//! A run holds a lock on its folder. One that was killed cannot remove it, so the next run removes
//! each that nobody holds.

use std::fs::File;
use std::io;
use std::path::Path;

use kernmark_core::host::entries;
use kernmark_core::{Error, Result};
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_64;

pub struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        // Machines may share a TMPDIR without seeing each other's locks.
        let machine = xxh3_64(sysinfo::System::host_name().unwrap_or_default().as_bytes());
        let prefix = format!("kernmark-{:08x}-", machine as u32);
        for folder in entries(&std::env::temp_dir(), &prefix) {
            remove_if_abandoned(&folder);
        }
        Self::locked(&prefix).map_err(|error| {
            Error::unavailable(format!("cannot make a temporary folder: {error}; set TMPDIR"))
        })
    }

    fn locked(prefix: &str) -> io::Result<Self> {
        loop {
            let folder = tempfile::Builder::new().prefix(prefix).tempdir()?;
            // Until it is locked, another run may take it for abandoned.
            let lock = match File::open(&folder) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                lock => lock?,
            };
            // Where there are no locks, no run can take one and remove it either.
            let _ = lock.lock();
            if folder.path().exists() {
                return Ok(Self { folder, _lock: lock });
            }
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn remove_if_abandoned(folder: &Path) {
    if folder.symlink_metadata().is_ok_and(|own| own.is_dir())
        && let Ok(lock) = File::open(folder)
        && lock.try_lock().is_ok()
    {
        let _ = std::fs::remove_dir_all(folder);
    }
}
