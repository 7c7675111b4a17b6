//! A worker holds one target and does as it is told. It makes no decision and keeps no statistic.
//!
//! It is a process of its own where the program allows that, so a crash or a hang costs one row.

mod child;
mod process;
mod protocol;
mod session;
mod slice;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kernmark_core::{
    Body, Compiled, Device, Error, ErrorKind, Level, Logger, Program, Registry, Result, Span, log,
};
use serde::{Deserialize, Serialize};

use crate::inputs::Check;
pub use child::serve_if_worker;
use process::Process;
pub use protocol::{Inspection, Job, Prepared, Usage};
use protocol::{Reply, Request};
use session::Session;
pub use slice::{Monotonic, Slice, Timed, Timer};

/// Where targets run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Isolation {
    /// In the calling process, where a crash or a hang is the caller's.
    #[default]
    InProcess,
    /// Each in a new start of this executable, whose `main` must serve as a worker.
    Workers,
}

/// What all workers of a run share.
pub struct Host {
    pub registry: Registry,
    pub logger: Arc<dyn Logger>,
    pub timer: Arc<dyn Timer>,
    pub isolation: Isolation,
    pub scratch: PathBuf,
    pub stop: Arc<AtomicBool>,
    pub timeout: Duration,
}

impl Host {
    fn check_stop(&self) -> Result<()> {
        match self.stop.load(Ordering::Relaxed) {
            true => Err(Error::new(ErrorKind::Interrupted, "interrupted")),
            false => Ok(()),
        }
    }
}

enum Link {
    Local(Box<Session>),
    Process(Process),
}

pub struct Worker<'a> {
    host: &'a Host,
    link: Link,
    /// The size of its target's buffers.
    bytes: u64,
}

/// Sends a request and takes apart the one kind of reply that it can have.
macro_rules! ask {
    ($worker:ident, $request:expr, $reply:path) => {
        match $worker.call($request)? {
            $reply(value) => Ok(value),
            _ => Err(Error::new(ErrorKind::Crashed, "the worker answered out of turn")),
        }
    };
}

impl<'a> Worker<'a> {
    pub fn start(host: &'a Host) -> Result<Self> {
        host.check_stop()?;
        let link = match host.isolation {
            Isolation::Workers => Link::Process(Process::spawn(&host.scratch)?),
            Isolation::InProcess => {
                let (registry, timer) = (host.registry.clone(), Arc::clone(&host.timer));
                Link::Local(Box::new(Session::new(registry, timer, host.scratch.clone())))
            }
        };
        Ok(Self { host, link, bytes: 0 })
    }

    /// The time-out is on one compile or batch, so a request gets room for what else it does.
    fn limit(&self, request: &Request) -> Duration {
        const FILLING_NS_PER_BYTE: u64 = 50;
        let compilations = |program: &Program| match &program.body {
            Body::Steps(steps) => steps.len() as u32,
            _ => 1,
        };
        let (timeouts, extra_ns) = match request {
            Request::Prepare(job) => (compilations(&job.program), 0),
            Request::Compile(_, _, program) => (compilations(program), 0),
            Request::Slice(_) => (1, Slice::LIMIT_NS),
            _ => (1, self.bytes.saturating_mul(FILLING_NS_PER_BYTE)),
        };
        self.host.timeout.saturating_mul(timeouts).saturating_add(Duration::from_nanos(extra_ns))
    }

    fn call(&mut self, request: Request) -> Result<Reply> {
        let (host, logger) = (self.host, &*self.host.logger);
        host.check_stop()?;
        let level =
            Level::ALL.into_iter().rfind(|level| logger.enabled(*level)).unwrap_or(Level::None);
        let limit = self.limit(&request);
        let answer = match &mut self.link {
            Link::Local(session) => session.answer(level, request),
            Link::Process(process) => process.call(host, level, request, limit)?,
        };
        for (level, message) in answer.records {
            log!(logger, level, "{message}");
        }
        answer.reply
    }

    pub fn devices(&mut self, backend: &str) -> Result<Vec<Device>> {
        ask!(self, Request::Devices(backend.into()), Reply::Devices)
    }

    pub fn compile(&mut self, backend: &str, arch: &str, program: Program) -> Result<Compiled> {
        ask!(
            self,
            Request::Compile(backend.into(), arch.into(), Box::new(program)),
            Reply::Compiled
        )
    }

    pub fn prepare(&mut self, job: Job) -> Result<Prepared> {
        self.bytes = job.program.buffers.iter().map(|buffer| buffer.byte_len() as u64).sum();
        ask!(self, Request::Prepare(Box::new(job)), Reply::Prepared)
    }

    /// Fills the buffers for a check, runs one iteration, and looks at what it did.
    pub fn check(&mut self, check: Check) -> Result<Inspection> {
        ask!(self, Request::Check(check), Reply::Inspection)
    }

    /// Looks at the buffers as they are.
    pub fn inspect(&mut self) -> Result<Inspection> {
        ask!(self, Request::Inspect, Reply::Inspection)
    }

    /// The clock's resolution plus the cost of a call to `run`.
    pub fn overhead_ns(&mut self) -> Result<f64> {
        ask!(self, Request::Overhead, Reply::Overhead)
    }

    pub fn slice(&mut self, slice: Slice) -> Result<Timed> {
        ask!(self, Request::Slice(slice), Reply::Timed)
    }

    /// Puts a profiler in the place of the runner, with the same inputs.
    pub fn start_profiler(&mut self) -> Result<()> {
        self.call(Request::StartProfiler).map(drop)
    }

    pub fn finish_profiler(&mut self) -> Result<Vec<Span>> {
        ask!(self, Request::FinishProfiler, Reply::Spans)
    }

    /// Freezes the process until the next request, so that no idle thread pool of its own spins
    /// through another target's slice.
    pub fn rest(&mut self) {
        if let Link::Process(process) = &mut self.link {
            process.freeze();
        }
    }
}
