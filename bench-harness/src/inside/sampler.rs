//! Samples stacks by a timer, which needs no privilege and no hardware counter.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use kernmark_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::stack::{self, DEPTH, Stack};

const MOST_SAMPLES: usize = 8192;

/// A prime, so that the samples keep in step with no loop.
const PERIOD_US: libc::suseconds_t = 211;

static STACKS: [[AtomicUsize; DEPTH]; MOST_SAMPLES] =
    [const { [const { AtomicUsize::new(0) }; DEPTH] }; MOST_SAMPLES];
static TAKEN: AtomicUsize = AtomicUsize::new(0);
static IS_WANTED: AtomicBool = AtomicBool::new(false);

#[derive(Default, Serialize, Deserialize)]
pub struct Samples {
    pub stacks: Vec<Stack>,
    /// The process's `/proc/self/maps`, which says whose each address is.
    pub maps: String,
}

extern "C" fn take_sample(_: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {
    if IS_WANTED.load(Relaxed)
        && let Some(slots) = STACKS.get(TAKEN.fetch_add(1, Relaxed))
    {
        for (slot, address) in slots.iter().zip(stack::interrupted()) {
            slot.store(address, Relaxed);
        }
    }
}

/// The process's one sampler. Its timer runs until it is dropped.
pub struct Sampler {
    timer: c_int,
}

impl Sampler {
    /// One thread is sampled by the wall clock. Several are sampled by the processor time that they use,
    /// which reaches whichever is running, but only at each tick of the system.
    pub fn start(has_one_thread: bool) -> Result<Self> {
        let (timer, signal) = match has_one_thread {
            true => (libc::ITIMER_REAL, libc::SIGALRM),
            false => (libc::ITIMER_PROF, libc::SIGPROF),
        };
        TAKEN.store(0, Relaxed);
        // SAFETY: the handler only reads the stack and stores into atomics.
        unsafe { stack::handle(signal, take_sample, libc::SA_RESTART) };
        let sampler = Self { timer };
        sampler.set_period(PERIOD_US).map(|()| sampler)
    }

    fn set_period(&self, period_us: libc::suseconds_t) -> Result<()> {
        let period = libc::timeval { tv_sec: 0, tv_usec: period_us };
        let setting = libc::itimerval { it_interval: period, it_value: period };
        // SAFETY: the setting is valid, and the old one is not asked for.
        match unsafe { libc::setitimer(self.timer, &setting, std::ptr::null_mut()) } {
            0 => Ok(()),
            _ => Err(Error::unavailable(format!(
                "cannot set a timer: {}",
                std::io::Error::last_os_error()
            ))),
        }
    }

    /// Samples are taken only within this.
    pub fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        IS_WANTED.store(true, Relaxed);
        let outcome = work();
        IS_WANTED.store(false, Relaxed);
        outcome
    }

    pub fn taken(&self) -> usize {
        TAKEN.load(Relaxed).min(MOST_SAMPLES)
    }

    pub fn finish(self) -> Samples {
        let taken = self.taken();
        drop(self);
        let stack = |slots: &[AtomicUsize; DEPTH]| slots.each_ref().map(|slot| slot.load(Relaxed));
        let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
        Samples {
            stacks: STACKS[..taken].iter().map(stack).collect(),
            maps: String::from_utf8_lossy(&maps).into(),
        }
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        let _ = self.set_period(0);
    }
}
