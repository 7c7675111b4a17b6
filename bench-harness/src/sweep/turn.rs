//! Keeps two runs on one machine from timing at once.

use std::fs::{File, Permissions, TryLockError};
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kernmark_core::{Error, ErrorKind, Level, Logger, Result, Warning, log};

/// The right to time on this machine, until it is dropped or the process ends.
#[derive(Debug)]
pub struct Turn {
    _lock: Option<File>,
    /// Set where it goes on although another run has the machine.
    pub warning: Option<Warning>,
}

impl Turn {
    /// Waits for any other run to end, or else warns of it.
    pub fn take(waits: bool, stop: &AtomicBool, logger: &dyn Logger) -> Result<Self> {
        // Not under TMPDIR, which differs between users and jobs.
        let path =
            kernmark_core::host::folder_in("KERNMARK_LOCK").unwrap_or("/tmp/kernmark.lock".into());
        let shared =
            |file: File| file.set_permissions(Permissions::from_mode(0o644)).map(|()| file);
        let file = File::create_new(&path).and_then(shared).or_else(|_| File::open(&path));
        let mut has_told = false;
        loop {
            match file.as_ref().map(File::try_lock) {
                Ok(Ok(())) => return Ok(Self { _lock: file.ok(), warning: None }),
                Ok(Err(TryLockError::WouldBlock)) if waits => {}
                Ok(Err(TryLockError::WouldBlock)) => {
                    let message = "another kernmark run was using this machine, so each may disturb the other; repeat it alone";
                    log!(logger, Level::Warning, "{message}");
                    return Ok(Self {
                        _lock: None,
                        warning: Some(Warning::new("shared-machine", message)),
                    });
                }
                _ => {
                    log!(
                        logger,
                        Level::Warning,
                        "cannot lock {}, so another run would go unseen; set KERNMARK_LOCK",
                        path.display()
                    );
                    return Ok(Self { _lock: None, warning: None });
                }
            }
            if !std::mem::replace(&mut has_told, true) {
                log!(
                    logger,
                    Level::Warning,
                    "waiting for another kernmark run on this machine to end; --no-wait goes on beside it"
                );
            }
            if stop.load(Ordering::Relaxed) {
                return Err(Error::new(ErrorKind::Interrupted, "interrupted"));
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}
