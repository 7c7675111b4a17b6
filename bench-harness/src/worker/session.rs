//! A worker's side of each request.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kernmark_core::{
    Backend, Batch, Buffer, BufferId, Cache, Context, Error, ErrorKind, Level, Logger, Profiler,
    Record, Registry, Result, Role, Runner, Tensor, Threading,
};

use super::protocol::{Answer, Inspection, Job, Prepared, Reply, Request, Usage};
use super::slice::{Timer, overhead_ns, time_batch, time_slice};
use crate::inputs::Check;
use crate::workload::is_output;
use crate::{machine, verify};

/// Keeps records until the request is answered.
#[derive(Default)]
pub struct Held(Mutex<Pending>);

#[derive(Default)]
struct Pending {
    level: Option<Level>,
    records: Vec<(Level, String)>,
}

impl Held {
    fn lock(&self) -> MutexGuard<'_, Pending> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Logger for Held {
    fn enabled(&self, level: Level) -> bool {
        level != Level::None && Some(level) <= self.lock().level
    }

    fn log(&self, record: &Record<'_>) {
        let message = record.message.to_string();
        self.lock().records.push((record.level, message));
    }
}

pub struct Session {
    registry: Registry,
    timer: Arc<dyn Timer>,
    pub held: Arc<Held>,
    cx: Context,
    target: Option<Loaded>,
}

struct Loaded {
    job: Job,
    subject: Subject,
    /// What the `in` buffers must still hold.
    inputs: Vec<(BufferId, Arc<Tensor>)>,
}

enum Subject {
    Runner(Box<dyn Runner>),
    Profiler(Box<dyn Profiler>),
}

impl Subject {
    fn runner(&mut self) -> &mut dyn Runner {
        match self {
            Self::Runner(runner) => &mut **runner,
            Self::Profiler(profiler) => &mut **profiler,
        }
    }
}

impl Session {
    pub fn new(registry: Registry, timer: Arc<dyn Timer>, scratch: PathBuf) -> Self {
        let held = Arc::new(Held::default());
        let cx = Context::new(held.clone(), scratch);
        Self { registry, timer, held, cx, target: None }
    }

    pub fn answer(&mut self, level: Level, request: Request) -> Answer {
        self.held.lock().level = Some(level);
        let activity = request.activity();
        // After an error the harness drops the worker, so no half-changed state is ever used.
        let reply =
            catch_unwind(AssertUnwindSafe(|| self.reply(request))).unwrap_or_else(|panic| {
                let text = panic.downcast_ref::<String>().map(|text| &**text);
                let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
                Err(Error::new(ErrorKind::Crashed, format!("it panicked while {activity}: {text}")))
            });
        Answer { records: std::mem::take(&mut self.held.lock().records), reply }
    }

    fn reply(&mut self, request: Request) -> Result<Reply> {
        let (timer, cx) = (&*self.timer, &self.cx);
        let out_of_turn = || Error::new(ErrorKind::Crashed, "the worker was asked out of turn");
        let backend = |name: &str| -> Result<&dyn Backend> {
            self.registry.get(name).ok_or_else(out_of_turn)
        };
        Ok(match (request, &mut self.target) {
            (Request::Devices(name), _) => Reply::Devices(backend(&name)?.devices(cx)?),
            (Request::Compile(name, arch, program), _) => {
                Reply::Compiled(backend(&name)?.compile(&program, &arch, cx)?)
            }
            (Request::Prepare(job), target) => {
                // A worker that is used again frees its last target first.
                *target = None;
                let start = timer.now_ns();
                let runner = backend(&job.backend)?.runner(&job.device, &job.program, cx)?;
                let compile_ns = timer.now_ns() - start;
                let (threading, details) = (runner.threading(), runner.details());
                if let (Threading::Threads(1), Some(core)) = (threading, job.core) {
                    machine::pin_to(core);
                }
                *target = Some(Loaded {
                    job: *job,
                    subject: Subject::Runner(runner),
                    inputs: Vec::new(),
                });
                Reply::Prepared(Prepared { compile_ns, threading, details })
            }
            (_, None) => return Err(out_of_turn()),
            (Request::Check(check), Some(target)) => {
                target.inputs.clear();
                target.inputs = fill(target.subject.runner(), &target.job, check)?;
                let (run_ns, _) =
                    time_batch(target.subject.runner(), timer, Batch::new(1, Cache::Warm))?;
                Reply::Inspection(Inspection { run_ns, ..target.inspect()? })
            }
            (Request::Inspect, Some(target)) => Reply::Inspection(target.inspect()?),
            (Request::Overhead, Some(target)) => {
                Reply::Overhead(overhead_ns(target.subject.runner(), timer)?)
            }
            (Request::Slice(slice), Some(target)) => {
                Reply::Timed(time_slice(target.subject.runner(), timer, slice)?)
            }
            (Request::StartProfiler, target) => {
                let job = target.take().map(|loaded| loaded.job).ok_or_else(out_of_turn)?;
                let mut profiler =
                    backend(&job.backend)?.profiler(&job.device, &job.program, cx)?;
                fill(&mut *profiler, &job, Check::Before)?;
                *target =
                    Some(Loaded { job, subject: Subject::Profiler(profiler), inputs: Vec::new() });
                Reply::Done
            }
            (Request::FinishProfiler, target) => {
                let Some(Loaded { job, subject: Subject::Profiler(mut profiler), .. }) =
                    target.take()
                else {
                    return Err(out_of_turn());
                };
                // So that the profile shows what fetching the results costs.
                let buffers = job.program.buffers.iter().enumerate();
                buffers
                    .filter(|(_, buffer)| is_output(buffer))
                    .try_for_each(|(id, _)| profiler.read(id).map(drop))?;
                Reply::Spans(profiler.finish()?)
            }
        })
    }
}

/// Writes every buffer for a check, and returns the contents of those that must not change.
fn fill(runner: &mut dyn Runner, job: &Job, check: Check) -> Result<Vec<(BufferId, Arc<Tensor>)>> {
    let mut inputs = Vec::new();
    for (id, (buffer, fill)) in job.program.buffers.iter().zip(&job.fills).enumerate() {
        if let Some(contents) = fill.contents(buffer, job.seed, check) {
            runner.write(id, contents.bytes())?;
            inputs.extend((buffer.role == Role::In).then_some((id, contents)));
        }
    }
    Ok(inputs)
}

impl Loaded {
    fn inspect(&mut self) -> Result<Inspection> {
        let buffers: &[Buffer] = &self.job.program.buffers;
        let usage = Usage { details: self.subject.runner().details(), peak_memory_bytes: None };
        let overrun = self.subject.runner().guards()?.into_iter().next();
        let mut fault = overrun.map(|overrun| verify::describe_overrun(buffers, overrun));
        for (id, before) in &self.inputs {
            if fault.is_none() {
                fault =
                    verify::changed_input(&buffers[*id], before, &self.subject.runner().read(*id)?);
            }
        }
        let outputs = (0..buffers.len()).filter(|id| is_output(&buffers[*id]));
        let outputs =
            outputs.map(|id| Ok((id, self.subject.runner().read(id)?))).collect::<Result<_>>()?;
        Ok(Inspection { run_ns: 0, fault, outputs, usage })
    }
}
