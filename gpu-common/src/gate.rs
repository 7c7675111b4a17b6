//! Holds the stream shut while a batch is queued, so that the host's time for launching stays out
//! of the device's.
//!
//! A call that waits for the device while the gate is shut would wait for ever, so the gate has a
//! time-out. Drivers load modules on their first launch and wait then: only batches that count,
//! which come after others, are gated.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use kernmark_core::{Arg, Context, ElementType, Error, ErrorKind, Launch, Result, Scalar, Step};

use crate::kernel::Kernel;
use crate::{Compiler, Session};

/// How long it holds for kernels, which never wait for the device.
pub const TIME_OUT: Duration = Duration::from_secs(2);

pub struct Gate {
    kernel: Kernel,
    /// Whether it is open, and whether it timed out. They are the session's, which outlives this.
    flags: *const [AtomicU32; 2],
}

impl Gate {
    pub fn new(
        session: &mut Session,
        compiler: &dyn Compiler,
        time_out: Duration,
        cx: &Context,
    ) -> Result<Self> {
        let (mut step, mut launch) = (Step::default(), Launch::default());
        (launch.groups, launch.size) = ([1; 3], Some([1; 3]));
        let limit = Scalar::new(
            ElementType::U64,
            (time_out.as_secs_f64() * session.driver.card().ticks_per_second as f64) as u64,
        );
        (step.entry, step.launch, step.args) =
            ("kernmark_gate".into(), Some(launch), vec![Arg::Buffer(0), Arg::Scalar(limit)]);
        (step.source.path, step.source.text) =
            (cx.scratch().join("gate.cu"), include_str!("gate.cu").into());
        let (host, device) = session.allocate_host(size_of::<[AtomicU32; 2]>())?;
        let gate = Self {
            kernel: Kernel::load(session, compiler, &step, &[device], cx)?,
            flags: host.cast(),
        };
        gate.flags()[1].store(0, SeqCst);
        gate.open();
        gate.kernel.queue(session)?;
        session.driver.wait_for_stream(session.stream).map(|()| gate)
    }

    fn flags(&self) -> &[AtomicU32; 2] {
        // SAFETY: pinned memory is aligned to a page, has this size, and is freed with the session.
        unsafe { &*self.flags }
    }

    /// Queues what `queue` does behind the gate, and opens it whatever happens.
    pub fn hold(&self, session: &Session, queue: impl FnOnce() -> Result<()>) -> Result<()> {
        self.flags()[0].store(0, SeqCst);
        let queued = self.kernel.queue(session).and_then(|()| queue());
        self.open();
        queued
    }

    fn open(&self) {
        self.flags()[0].store(1, SeqCst);
    }

    /// After a wait for the stream: whether the host was too late to open it.
    pub fn has_timed_out(&self) -> bool {
        self.flags()[1].swap(0, SeqCst) != 0
    }

    /// As [`Self::has_timed_out`], where that is an error.
    pub fn check(&self) -> Result<()> {
        if !self.has_timed_out() {
            return Ok(());
        }
        let message = format!(
            "the launch gate timed out after {} s, since each launch waits for the device; \
             unset CUDA_LAUNCH_BLOCKING, HIP_LAUNCH_BLOCKING or AMD_SERIALIZE_KERNEL, or under a tool \
             that serialises kernels add --set BACKEND.gate=off",
            TIME_OUT.as_secs()
        );
        Err(Error::new(ErrorKind::Timeout, message))
    }
}
