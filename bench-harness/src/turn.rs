//! Keeps two runs on one machine from timing at once.

use std::fs::{File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use kernmark_core::codes::Code;
use kernmark_core::{Device, Error, ErrorKind, Level, Logger, Result, Warning, log};
use kernmark_host::folder_in;

/// What a run does about another on the same machine.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum WhenBusy {
    /// It does not look.
    #[default]
    Ignore,
    /// It waits for the other's end. A Slurm job only warns: jobs that share a node have been given
    /// their parts of it, and their time is limited.
    Wait,
    /// It goes on, with a warning.
    Warn,
    /// It goes on, and waits only to time, for the device that it times on. It ends with its parent.
    TakeTurns,
}

/// The right to time on this machine, until it is dropped or the process ends.
#[derive(Debug, Default)]
pub struct Turn {
    _lock: Option<File>,
    /// Set where it goes on although another run has the machine.
    pub warning: Option<Warning>,
}

impl Turn {
    pub fn take(when_busy: WhenBusy, stop: &AtomicBool, logger: &dyn Logger) -> Result<Self> {
        if matches!(when_busy, WhenBusy::Ignore | WhenBusy::TakeTurns) {
            return Ok(Self::default());
        }
        let path = lock_path();
        let tried = open_for_all(&path).map(|file| (file.try_lock(), file));
        let file = match tried {
            Ok((Ok(()), file)) => return Ok(Self { _lock: Some(file), warning: None }),
            Ok((Err(TryLockError::WouldBlock), file)) => file,
            _ => {
                log!(
                    logger,
                    Level::Warning,
                    "cannot lock {}, so another run would go unseen; set KERNMARK_LOCK",
                    path.display()
                );
                return Ok(Self::default());
            }
        };
        if when_busy == WhenBusy::Warn || std::env::var_os("SLURM_JOB_ID").is_some() {
            let message = "another kernmark run was using this machine, so each may disturb the other; repeat it alone";
            log!(logger, Level::Warning, "{message}");
            return Ok(Self {
                _lock: None,
                warning: Some(Warning::new(Code::SharedMachine, message)),
            });
        }
        log!(
            logger,
            Level::Warning,
            "waiting for another kernmark run on this machine to end; --no-wait goes on beside it"
        );
        wait_for(|| file.try_lock(), stop)?;
        Ok(Self { _lock: Some(file), warning: None })
    }
}

/// The right to time on one device, until it is dropped. Those that hold such turns on other devices
/// go on, and a run that takes the whole machine waits.
pub struct DeviceTurn(Vec<File>);

impl DeviceTurn {
    pub fn take(device: &Device, stop: &AtomicBool) -> Result<Self> {
        // Processes that are each shown one card all know it as their first.
        let visible = ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"]
            .iter()
            .find_map(|own| std::env::var(own).ok());
        let name = match device.index.checked_sub(1) {
            None => "host".into(),
            Some(card) => visible
                .and_then(|own| Some(own.split(',').nth(card)?.replace('/', "-")))
                .unwrap_or(card.to_string()),
        };
        let (machine, mut turn) = (lock_path(), Self(Vec::new()));
        // Where there are no locks, nothing can be done about others.
        if let [Ok(machine), Ok(own)] =
            [&machine, &machine.with_added_extension(name)].map(|own| open_for_all(own))
        {
            wait_for(|| own.try_lock(), stop)?;
            wait_for(|| machine.try_lock_shared(), stop)?;
            turn.0 = vec![machine, own];
        }
        Ok(turn)
    }
}

impl Drop for DeviceTurn {
    fn drop(&mut self) {
        self.0.iter().for_each(|file| drop(file.unlock()));
    }
}

/// Not under TMPDIR, which differs between users and jobs.
fn lock_path() -> PathBuf {
    folder_in("KERNMARK_LOCK").unwrap_or("/tmp/kernmark.lock".into())
}

fn wait_for(lock: impl Fn() -> Result<(), TryLockError>, stop: &AtomicBool) -> Result<()> {
    let begun = Instant::now();
    while matches!(lock(), Err(TryLockError::WouldBlock)) {
        if stop.load(Ordering::Relaxed) {
            return Err(Error::new(ErrorKind::Interrupted, "interrupted"));
        }
        std::thread::sleep(
            (begun.elapsed() / 20).clamp(Duration::from_millis(3), Duration::from_millis(100)),
        );
    }
    Ok(())
}

/// Other users must be able to open it too.
fn open_for_all(path: &Path) -> io::Result<File> {
    let share = |file: File| file.set_permissions(Permissions::from_mode(0o644)).map(|()| file);
    File::create_new(path).and_then(share).or_else(|_| File::open(path))
}
