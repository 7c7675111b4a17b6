//! The harness's hold on one target in a worker.

use std::cell::RefCell;
use std::ffi::OsString;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use kernmark_core::Survey;
use kernmark_core::script::Outline;
use kernmark_core::{
    Capabilities, Compiled, Device, DeviceKind, Error, ErrorKind, Examined, Level, Program, Result,
    Span, Threading, log,
};
use kernmark_results::Isolation;

use super::process::{Deadline, Process};
use super::protocol::{
    Check, Inside, Inspection, Job, Message, Pair, Prepared, Probe, Reply, Request, TimedCall,
};
use super::session::Session;
use super::{Host, PrepareJob, Slice, Timed, Writes};
use crate::shared::Stored;

/// The time that a request gets for each byte that it may have to fill or look at.
const FILLING_NS_PER_BYTE: u64 = 50;

/// The least time that a whole file of C++, CUDA or HIP gets to compile.
const WHOLE_FILE_LIMIT: Duration = Duration::from_secs(600);

/// The least time that a model gets to load on a card, where an engine may be built for it first.
const ENGINE_LIMIT: Duration = Duration::from_secs(1800);

/// What code that compiles late gets beyond the time-out: nine more of it, within these bounds.
const LEAST_GRACE: Duration = Duration::from_secs(10);
const MOST_GRACE: Duration = Duration::from_secs(30);

/// What an iteration on a trial gets, beyond a multiple of its usual time.
const LEAST_BRIEF_LIMIT: Duration = Duration::from_secs(3);

/// The limit on compiling and loading a target.
fn loading_limit(program: &Program, is_tuned: bool, timeout: Duration) -> Duration {
    let steps = program.body.steps().map_or(1, <[_]>::len);
    if is_tuned { timeout.max(ENGINE_LIMIT) } else { timeout.saturating_mul(steps as u32) }
}

/// The most workers that are kept at once: those of a group, and the next group's first.
const MOST_KEPT: usize = 9;

enum Link {
    Local(Box<Session>),
    Process(Process),
}

/// A worker ends when the last handle on it is dropped.
struct Connection {
    link: Link,
    /// The handles that have been made.
    slots: usize,
    /// The targets that have been prepared in it.
    targets: usize,
}

pub struct Worker<'a> {
    host: &'a Host,
    connection: Rc<RefCell<Connection>>,
    slot: usize,
    /// The size of its target's buffers.
    bytes: u64,
    /// Of its target.
    loading_limit: Duration,
    /// Of its target.
    backend: String,
    capabilities: Capabilities,
    threads: Option<usize>,
    /// Whether it holds its target already, from an earlier generation.
    is_kept: bool,
    /// Whether its target has said that its process should be kept.
    is_slow_to_start: bool,
    is_spoilt: bool,
    /// The limit on one batch.
    timeout: Duration,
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
            Isolation::Workers => Link::Process(Process::spawn(host, &[])?),
            _ => Link::Local(Box::new(Session::new(
                host.registry.clone(),
                Arc::clone(&host.timer),
                host.scratch.path().into(),
                Arc::clone(&host.shared),
                host.scripting.clone(),
            ))),
        };
        Ok(Self::first_on(host, link))
    }

    /// A worker that a profiler starts, given with its arguments.
    pub fn start_under(host: &'a Host, profiler: &[OsString]) -> Result<Self> {
        Ok(Self::first_on(host, Link::Process(Process::spawn(host, profiler)?)))
    }

    /// Lets its process end by itself, so that a profiler writes its files. Returns what it printed.
    pub fn let_end(self) -> String {
        match &mut self.connection.borrow_mut().link {
            Link::Process(process) => process.let_end(self.host),
            Link::Local(_) => String::new(),
        }
    }

    fn first_on(host: &'a Host, link: Link) -> Self {
        Self::new(host, Rc::new(RefCell::new(Connection { link, slots: 1, targets: 0 })), 0)
    }

    fn new(host: &'a Host, connection: Rc<RefCell<Connection>>, slot: usize) -> Self {
        Self {
            host,
            connection,
            slot,
            bytes: 0,
            loading_limit: host.timeout,
            backend: String::new(),
            capabilities: Capabilities::default(),
            threads: None,
            is_kept: false,
            is_slow_to_start: false,
            is_spoilt: false,
            timeout: host.timeout,
        }
    }

    /// The worker that was kept under a target's key, or else a fresh one.
    pub fn kept_or_fresh(host: &'a Host, key: &str) -> Result<Self> {
        let kept = host.kept().extract_if(.., |(own, _)| own == key).next();
        match kept.and_then(|(_, process)| process.downcast().ok()) {
            Some(process) => {
                Ok(Self { is_kept: true, ..Self::first_on(host, Link::Process(*process)) })
            }
            None => Self::start(host),
        }
    }

    /// Freezes its process until its target's next start.
    pub fn keep(self, key: String) {
        let alone = Rc::into_inner(self.connection).map(RefCell::into_inner);
        if let Some(Connection { link: Link::Process(mut process), .. }) = alone {
            process.freeze();
            let mut kept = self.host.kept();
            kept.insert(0, (key, Box::new(process)));
            kept.truncate(MOST_KEPT);
        }
    }

    /// Whether its target took so long to start that its process should be kept.
    pub fn is_slow_to_start(&self) -> bool {
        self.is_slow_to_start && !self.is_spoilt && self.host.isolation == Isolation::Workers
    }

    /// After a fault that was let pass, its process is not fit for another generation.
    pub fn spoil(&mut self) {
        self.is_spoilt = true;
    }

    /// Does some work under a shorter time-out, where the inputs may make the code hang.
    pub fn briefly<T>(&mut self, usual_ns: u64, work: impl FnOnce(&mut Self) -> T) -> T {
        self.timeout = self
            .host
            .timeout
            .min(LEAST_BRIEF_LIMIT + Duration::from_nanos(usual_ns).saturating_mul(200));
        let outcome = work(self);
        self.timeout = self.host.timeout;
        outcome
    }

    /// The end of what its process has printed.
    pub fn last_printed(&self) -> String {
        match &self.connection.borrow().link {
            Link::Process(process) => process.last_printed.clone(),
            Link::Local(_) => String::new(),
        }
    }

    /// Room for another target in the same process.
    pub fn beside(&self) -> Self {
        let mut connection = self.connection.borrow_mut();
        connection.slots += 1;
        Self::new(self.host, Rc::clone(&self.connection), connection.slots - 1)
    }

    /// The targets that its process has held. With more than one, a fault may be another's doing.
    pub fn targets_served(&self) -> usize {
        self.connection.borrow().targets
    }

    fn deadline(&self, request: &Request) -> Deadline<'_> {
        let grace = self.host.timeout.saturating_mul(9).clamp(LEAST_GRACE, MOST_GRACE);
        let mut limit = self.limit(request);
        let is_loading = matches!(request, Request::Compile(..) | Request::Prepare(_));
        let mut shown = if is_loading { limit } else { self.timeout };
        if self.capabilities.compiles_late && !request.is_timed() {
            limit = limit.saturating_add(grace);
            shown = shown.saturating_add(grace);
        }
        Deadline { limit, shown, grace, backend: &self.backend, threads: self.threads }
    }

    fn use_backend(&mut self, backend: &str) {
        self.backend = backend.into();
        self.capabilities = self.host.capabilities(backend);
    }

    /// The time-out is on one compile or batch, so a request gets room for what else it does.
    fn limit(&self, request: &Request) -> Duration {
        let filling = Duration::from_nanos(self.bytes.saturating_mul(FILLING_NS_PER_BYTE));
        let one = self.timeout;
        match request {
            Request::Prepare(_) => self.loading_limit,
            Request::StartProfiler(_) => self.loading_limit.saturating_add(filling),
            Request::Compile(_, _, program) => {
                let is_slow = program.has_whole_files() && !self.capabilities.compiles_late;
                let each = if is_slow { one.max(WHOLE_FILE_LIMIT) } else { one };
                loading_limit(program, false, each)
            }
            Request::MakeInputs(_) => one.saturating_add(filling),
            Request::Slice(slice) => {
                let filling = if slice.renews { filling } else { Duration::ZERO };
                one.saturating_add(Duration::from_nanos(Slice::LIMIT_NS) + filling)
            }
            Request::Watch(_) => {
                one.saturating_add(filling).saturating_mul(2).saturating_add(Duration::from_secs(1))
            }
            Request::Probe(probe) => {
                one.saturating_add(filling).saturating_mul(3 * probe.pairs as u32)
            }
            _ => one.saturating_add(filling),
        }
    }

    fn call(&mut self, request: Request) -> Result<Reply> {
        let (host, logger) = (self.host, &*self.host.logger);
        host.check_stop()?;
        host.progress.tick();
        let level =
            Level::ALL.into_iter().rfind(|level| logger.enabled(*level)).unwrap_or(Level::None);
        let deadline = self.deadline(&request);
        let message = Message { level, slot: self.slot, request };
        let answer = match &mut self.connection.borrow_mut().link {
            Link::Local(session) => session.answer(message),
            Link::Process(process) => process.call(host, &message, &deadline)?,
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
        self.use_backend(backend);
        let request = Request::Compile(backend.into(), arch.into(), Box::new(program));
        ask!(self, request, Reply::Compiled)
    }

    pub fn outline(&mut self, backend: &str, program: Program) -> Result<Vec<Outline>> {
        self.use_backend(backend);
        ask!(self, Request::Outline(backend.into(), Box::new(program)), Reply::Outline)
    }

    pub fn survey(&mut self) -> Result<Survey> {
        ask!(self, Request::Survey, Reply::Survey)
    }

    pub fn examine(&mut self) -> Result<Examined> {
        ask!(self, Request::Examine, Reply::Examined)
    }

    /// Those that were kept since the last time.
    pub fn timed_calls(&mut self) -> Result<Vec<TimedCall>> {
        ask!(self, Request::TimedCalls, Reply::TimedCalls)
    }

    /// Compiles and loads a target, in place of any that this handle had.
    pub fn prepare(&mut self, mut job: Job) -> Result<Prepared> {
        job.is_loaded = std::mem::take(&mut self.is_kept);
        self.use_backend(&job.backend);
        self.connection.borrow_mut().targets += 1;
        let program = &job.program;
        self.bytes = program.buffers.iter().map(|buffer| buffer.byte_len() as u64).sum();
        let steps = program.body.steps().unwrap_or_default();
        self.threads = steps.iter().filter_map(|step| step.threads).max().or(program.threads);
        let is_tuned =
            self.capabilities.tunes_while_compiling && job.device.kind == DeviceKind::Gpu;
        self.loading_limit = loading_limit(program, is_tuned, self.host.timeout);

        let prepared = ask!(self, Request::Prepare(Box::new(job)), Reply::Prepared)?;
        self.bytes = self.bytes.max(prepared.details.made_bytes);
        if let Threading::Threads(threads) = prepared.threading {
            self.threads = Some(threads);
        }
        Ok(prepared)
    }

    /// Runs a manifest's `[prepare]`.
    pub fn make_inputs(&mut self, job: PrepareJob) -> Result<Vec<(usize, Stored)>> {
        self.bytes = job.program.buffers.iter().map(|buffer| buffer.byte_len() as u64).sum();
        ask!(self, Request::MakeInputs(Box::new(job)), Reply::Inputs)
    }

    pub fn check(&mut self, check: Check) -> Result<Inspection> {
        let inspection = ask!(self, Request::Check(check), Reply::Inspection)?;
        self.is_slow_to_start = inspection.usage.details.is_slow_to_start;
        Ok(inspection)
    }

    /// The clock's resolution plus the cost of a call to `run`.
    pub fn overhead_ns(&mut self) -> Result<f64> {
        ask!(self, Request::Overhead, Reply::Overhead)
    }

    pub fn slice(&mut self, slice: Slice) -> Result<Timed> {
        ask!(self, Request::Slice(slice), Reply::Timed)
    }

    pub fn probe(&mut self, probe: Probe) -> Result<Vec<Pair>> {
        ask!(self, Request::Probe(probe), Reply::Pairs)
    }

    pub fn look_inside(&mut self, slice: Slice) -> Result<Inside> {
        ask!(self, Request::Watch(slice), Reply::Inside)
    }

    /// Puts a profiler in the place of the runner, and fills its buffers.
    pub fn start_profiler(&mut self, writes: Writes) -> Result<()> {
        self.call(Request::StartProfiler(writes)).map(drop)
    }

    pub fn finish_profiler(&mut self) -> Result<Vec<Span>> {
        ask!(self, Request::FinishProfiler, Reply::Spans)
    }

    /// Freezes the process until the next request, so that no idle thread pool of its own spins
    /// through another target's slice.
    pub fn rest(&mut self) {
        if let Link::Process(process) = &mut self.connection.borrow_mut().link {
            process.freeze();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_engine_for_a_card_is_not_held_to_the_limit_on_a_batch() {
        let model = Program::new(Vec::new(), kernmark_core::Body::Model("net.onnx".into()));
        let minutes = |is_tuned, given| {
            loading_limit(&model, is_tuned, Duration::from_mins(given)).as_secs() / 60
        };
        assert_eq!([minutes(true, 1), minutes(true, 90)], [30, 90]);
        assert_eq!(minutes(false, 1), 1);
    }
}
