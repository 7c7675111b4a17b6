//! A worker's side of each request.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kernmark_core::script::Scripting;
use kernmark_core::{Context, Error, ErrorKind, Level, Logger, Record, Registry, Result};

use super::loaded::{Loaded, out_of_turn};
use super::preparer::Preparer;
use super::protocol::{Answer, Job, Message, Reply, Request};
use super::slice::Timer;
use crate::inside::BufferRange;
use crate::shared::SharedMemory;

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
    shared: Arc<SharedMemory>,
    /// By slot.
    targets: HashMap<usize, Loaded>,
}

impl Session {
    pub fn new(
        registry: Registry,
        timer: Arc<dyn Timer>,
        scratch: PathBuf,
        shared: Arc<SharedMemory>,
        scripting: Scripting,
    ) -> Self {
        let held = Arc::new(Held::default());
        let cx = Context::new(held.clone(), scratch).with_scripting(scripting);
        Self { registry, timer, held, cx, shared, targets: HashMap::new() }
    }

    pub fn answer(&mut self, Message { level, slot, request }: Message) -> Answer {
        self.held.lock().level = Some(level);
        let activity = request.activity();
        // After an error the harness drops the worker, so no half-changed state is ever used.
        let reply =
            catch_unwind(AssertUnwindSafe(|| self.reply(slot, request))).unwrap_or_else(|panic| {
                let text = panic.downcast_ref::<String>().map(|text| &**text);
                let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
                Err(Error::new(ErrorKind::Crashed, format!("it panicked while {activity}: {text}")))
            });
        Answer { records: std::mem::take(&mut self.held.lock().records), reply }
    }

    /// Where the buffers of a target lie, if they are in this process's own memory.
    pub fn buffer_ranges(&mut self, slot: usize) -> Vec<BufferRange> {
        self.targets.get_mut(&slot).map(Loaded::buffer_ranges).unwrap_or_default()
    }

    fn reply(&mut self, slot: usize, request: Request) -> Result<Reply> {
        let (timer, cx, targets) = (&*self.timer, &self.cx, &mut self.targets);
        let backend = |name: &str| self.registry.get(name).ok_or_else(out_of_turn);
        let preparer_of = |job: &Job| {
            job.preparation.clone().map(|own| Preparer::load(own, &self.registry, cx)).transpose()
        };
        let target = targets.get_mut(&slot).ok_or_else(out_of_turn);
        Ok(match request {
            Request::Devices(name) => Reply::Devices(backend(&name)?.devices(cx)?),
            Request::Compile(name, arch, program) => {
                Reply::Compiled(backend(&name)?.compile(&program, &arch, cx)?)
            }
            Request::Outline(name, program) => {
                Reply::Outline(backend(&name)?.outline(&program, cx)?)
            }
            Request::Survey => Reply::Survey(target?.runner().survey()?),
            Request::Examine => Reply::Examined(target?.runner().examine()?),
            Request::TimedCalls => Reply::TimedCalls(target?.take_timed_calls()?),
            Request::Prepare(job) if job.is_loaded => {
                let preparer = preparer_of(&job)?;
                Reply::Prepared(target?.go_on_as(*job, preparer)?)
            }
            Request::Prepare(job) => {
                // A slot that is used again frees its last target first.
                targets.remove(&slot);
                let backend = backend(&job.backend)?;
                let (preparer, shared) = (preparer_of(&job)?, Arc::clone(&self.shared));
                let (loaded, prepared) =
                    Loaded::prepare(*job, preparer, backend, cx, timer, shared)?;
                targets.insert(slot, loaded);
                Reply::Prepared(prepared)
            }
            Request::MakeInputs(job) => {
                Reply::Inputs(Preparer::load(*job, &self.registry, cx)?.into_stored(&self.shared)?)
            }
            Request::Check(check) => Reply::Inspection(target?.check(&check, timer)?),
            Request::Overhead => Reply::Overhead(target?.overhead_ns(timer)?),
            Request::Slice(slice) => Reply::Timed(target?.slice(slice, timer)?),
            Request::Watch(slice) => Reply::Inside(target?.watch(slice)?),
            Request::Probe(probe) => Reply::Pairs(target?.probe(probe, timer)?),
            Request::StartProfiler(writes) => {
                let plain = targets.remove(&slot).ok_or_else(out_of_turn)?;
                let backend = backend(&plain.job.backend)?;
                targets.insert(slot, plain.into_profiled(backend, cx, &writes)?);
                Reply::Done
            }
            Request::FinishProfiler => {
                Reply::Spans(targets.remove(&slot).ok_or_else(out_of_turn)?.into_spans()?)
            }
        })
    }
}
