//! The temporary folder of a run.
//!
//! A run holds a lock on its folder. One that was killed cannot remove it, so the next run removes
//! each that nobody holds.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kernmark_core::{Error, Result};
use kernmark_host::entries;
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_64;

/// How the file begins that holds a helper's number, and its lock.
const HELPER: &str = "helper-";

/// How long its helpers get to end.
const EXIT_LIMIT: Duration = Duration::from_secs(5);

pub struct Scratch {
    folder: TempDir,
    lock: File,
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
                return Ok(Self { folder, lock });
            }
        }
    }

    /// The processes that serve the whole run, such as an interpreter that forks its sessions.
    pub fn helpers(&self) -> Vec<u32> {
        let pid = |path: PathBuf| std::fs::read_to_string(path).ok()?.parse().ok();
        entries(self.path(), HELPER).into_iter().filter_map(pid).collect()
    }

    /// Removes all but what those processes have there.
    pub fn tidy(&self) {
        let theirs = entries(self.path(), HELPER);
        for entry in entries(self.path(), "").into_iter().filter(|own| !theirs.contains(own)) {
            // What stays goes with the folder.
            let _ = std::fs::remove_file(&entry).or_else(|_| std::fs::remove_dir_all(&entry));
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Scratch {
    /// A process that serves the whole run ends when the folder's lock is free, and holds a lock of
    /// its own until then.
    fn drop(&mut self) {
        let open = |path| File::open(path).ok();
        let helpers: Vec<_> = entries(self.path(), HELPER)
            .into_iter()
            .filter(|own| own.is_file())
            .filter_map(open)
            .collect();
        let _ = self.lock.unlock();
        let begun = Instant::now();
        for helper in helpers {
            while matches!(helper.try_lock(), Err(TryLockError::WouldBlock))
                && begun.elapsed() < EXIT_LIMIT
            {
                std::thread::sleep(Duration::from_millis(2));
            }
        }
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
