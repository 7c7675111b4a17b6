//! The contract between the harness and a backend.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Survey;
use crate::contents::DeviceChecks;
use crate::script::{CheckSetup, Outline, Scripting};
use crate::{
    BufferId, Capabilities, Compiled, Device, ElementType, Error, ErrorKind, Logger, Program,
    Result, Snapshot, Span, Tensor, Warning,
};

/// A way to run programs: a driver, a compiler or an inference engine.
pub trait Backend: Send + Sync {
    /// The name that users select it by.
    fn name(&self) -> &str;

    /// The languages that it runs, such as `c`, `wgsl` or `onnx`. This must load no driver: it
    /// decides whether a workload needs the backend at all.
    fn languages(&self) -> &[&str];

    /// The keys that `--set` may give it. One that ends in a dot stands for all that begin so.
    fn settings(&self) -> &[&str] {
        &[]
    }

    /// Its devices. With none, an [`ErrorKind::Unavailable`] that says what to install.
    fn devices(&self, cx: &Context) -> Result<Vec<Device>>;

    /// What to install for a device that it knows by this alias but does not have here.
    fn remedy(&self, _alias: &str) -> Option<String> {
        None
    }

    /// Those of the `named` architectures that are this backend's to compile for; with none named,
    /// its usual ones. The default, `None`, is for a backend that has no such choice.
    fn architectures(&self, _named: &[String]) -> Option<Vec<String>> {
        None
    }

    /// Compiles a program for one of [`Backend::architectures`], or with an empty name where there
    /// are none. It needs no device. A refusal is an [`ErrorKind::Compile`] that holds the log.
    fn compile(&self, _program: &Program, _architecture: &str, _cx: &Context) -> Result<Compiled> {
        let message = format!("{} cannot compile without running", self.name());
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// Compiles a program and allocates its buffers on a device.
    fn runner(&self, device: &Device, program: &Program, cx: &Context) -> Result<Box<dyn Runner>>;

    /// As [`Backend::runner`], for a runner that records what it does.
    fn profiler(
        &self,
        _device: &Device,
        _program: &Program,
        _cx: &Context,
    ) -> Result<Box<dyn Profiler>> {
        Err(Error::new(ErrorKind::Unsupported, format!("{} has no profiler", self.name())))
    }

    /// How the harness must treat it. This must load no driver.
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    /// What the code of the worker with this process id is doing. The harness asks in its own
    /// process, when that worker is late or its code has crashed.
    fn snapshot(&self, _worker: u32, _cx: &Context) -> Snapshot {
        Snapshot::default()
    }

    /// The axes and variants of each workload in a function's file.
    fn outline(&self, _program: &Program, _cx: &Context) -> Result<Vec<Outline>> {
        Err(Error::new(ErrorKind::Unsupported, format!("{} reads no such file", self.name())))
    }
}

/// A program, compiled and allocated on a device. It need not be `Send`: drivers bind to threads.
///
/// For each batch the harness calls `arm`, `run` and `collect` in that order, and times only `run`.
pub trait Runner {
    /// Replaces all of a buffer's contents.
    fn write(&mut self, buffer: BufferId, bytes: &[u8]) -> Result<()>;

    /// A buffer's contents as the last batch left them.
    fn read(&mut self, buffer: BufferId) -> Result<Tensor>;

    /// Comes after these buffers have been written for a check, and runs each step's
    /// [`Pack`](crate::call::Pack) that is due.
    fn pack(&mut self, _written: &[BufferId]) -> Result<()> {
        Ok(())
    }

    /// Does what must not be timed: flushes caches, records commands. The default cannot flush, so
    /// it refuses a cold batch.
    fn arm(&mut self, batch: Batch) -> Result<()> {
        match batch.cache {
            Cache::Warm => Ok(()),
            Cache::Cold => {
                Err(Error::new(ErrorKind::Unsupported, "this backend cannot flush its caches"))
            }
        }
    }

    /// Runs the program `batch.iterations` times, and returns once the device is idle. A batch of
    /// no iterations should cost what any other does beyond its iterations: it sizes the batches.
    fn run(&mut self, batch: Batch) -> Result<()>;

    /// What the device's own clock says of the last batch.
    fn collect(&mut self) -> Result<DeviceTimes> {
        Ok(DeviceTimes::default())
    }

    /// The writes outside a buffer so far. The default checks nothing.
    fn guards(&mut self) -> Result<Vec<Overrun>> {
        Ok(Vec::new())
    }

    /// How it uses the host's cores.
    fn threading(&self) -> Threading {
        Threading::Unknown
    }

    /// How it was built and how it has fared so far, to be kept with the result. It is asked for
    /// again after timing, and never between two batches of a slice.
    fn details(&self) -> Details {
        Details::default()
    }

    /// A buffer where it lies in the host's memory, so that the harness fills and checks it
    /// without a copy.
    fn host_memory(&mut self, _buffer: BufferId) -> Option<&mut [u8]> {
        None
    }

    /// Its own way to fill and check a buffer, where that is quicker than copying it.
    fn device_checks(&mut self, _buffer: BufferId) -> Option<&mut dyn DeviceChecks> {
        None
    }

    /// Runs the program once, to find its buffers if it has none, and its device.
    fn survey(&mut self) -> Result<Survey> {
        Err(Error::new(ErrorKind::Unsupported, "it cannot tell its own buffers"))
    }

    /// Goes on as the runner of the same code in a later generation, after a survey or where it is
    /// [slow to start](Details::is_slow_to_start). The program's buffers may have become known.
    fn go_on_as(&mut self, _program: &Program) -> Result<()> {
        Ok(())
    }

    /// Fills an input with what the program itself makes under a seed, as the user's Python does.
    fn draw(&mut self, _buffer: BufferId, _seed: u64) -> Result<()> {
        Err(Error::new(ErrorKind::Unsupported, "this backend cannot make inputs"))
    }

    /// Comes before the iteration of a check.
    fn before_check(&mut self, _setup: CheckSetup) -> Result<()> {
        Ok(())
    }

    /// Why the last iteration is wrong whatever its values, as when it returned nothing.
    fn fault(&mut self) -> Result<Option<String>> {
        Ok(None)
    }

    /// What instruments show of one iteration. It comes after all timing, and may run iterations.
    fn examine(&mut self) -> Result<Examined> {
        Ok(Examined::default())
    }

    /// Itself as a profiler, so that a slow start is not repeated. With `None` it is freed, and
    /// [`Backend::profiler`] makes one.
    fn into_profiler(self: Box<Self>) -> Result<Option<Box<dyn Profiler>>> {
        Ok(None)
    }

    /// A further caller of the same engine, with the inputs as they are now.
    fn client(&mut self) -> Result<Client> {
        Err(Error::new(ErrorKind::Unsupported, "it takes one request at a time"))
    }

    /// Comes once, after the first check and before the first slice. It may run the program to
    /// find out how to time it.
    fn before_warm_up(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Sends one request after another. After each it asks its argument whether to go on.
pub type Client = Box<dyn FnOnce(&mut dyn FnMut() -> bool) -> Result<()> + Send>;

/// A runner that records what it does. It is an object of its own, so it never disturbs a timing.
pub trait Profiler: Runner {
    /// All that was recorded. Spans number the iterations from 0, over all batches.
    fn finish(self: Box<Self>) -> Result<Vec<Span>>;
}

/// What a backend may use of its surroundings.
#[derive(Clone)]
pub struct Context {
    logger: Arc<dyn Logger>,
    scratch: PathBuf,
    scripting: Scripting,
}

impl Context {
    /// A context with a logger and an existing folder.
    pub fn new(logger: Arc<dyn Logger>, scratch: PathBuf) -> Self {
        Self { logger, scratch, scripting: Scripting::default() }
    }

    /// The same context, with what interpreters go by.
    #[must_use]
    pub fn with_scripting(self, scripting: Scripting) -> Self {
        Self { scripting, ..self }
    }

    /// What interpreters go by.
    pub fn scripting(&self) -> &Scripting {
        &self.scripting
    }

    /// Where messages go.
    pub fn logger(&self) -> &dyn Logger {
        &*self.logger
    }

    /// The same logger, for a callback that outlives the call.
    pub fn shared_logger(&self) -> Arc<dyn Logger> {
        Arc::clone(&self.logger)
    }

    /// A folder that all processes of a run share and that goes with it: the place for compiled code.
    pub fn scratch(&self) -> &Path {
        &self.scratch
    }
}

/// Iterations that are timed as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Batch {
    /// How many.
    pub iterations: u64,
    /// Whether `arm` flushes the caches. A cold batch has at most one iteration.
    pub cache: Cache,
    /// Whether its time is reported. Checks and warm-up are not, and always come first.
    pub counts: bool,
}

impl Batch {
    /// A batch of so many iterations, whose time does not count.
    pub fn new(iterations: u64, cache: Cache) -> Self {
        Self { iterations, cache, counts: false }
    }

    /// The same batch, as one whose time is reported.
    #[must_use]
    pub fn counted(self) -> Self {
        Self { counts: true, ..self }
    }
}

/// The state of the caches when an iteration starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cache {
    /// As the iteration before left them.
    #[default]
    Warm,
    /// Flushed.
    Cold,
}

/// What timed iterations run on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Values {
    /// The same inputs each time.
    #[default]
    Same,
    /// Random inputs that the code has never seen, written before each iteration.
    New,
}

impl std::fmt::Display for Values {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// What a device's clock says of one batch.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct DeviceTimes {
    /// The whole batch's time; `None` where there is no clock or its reading was unusable.
    pub elapsed_ns: Option<f64>,
    /// Whether the device was holding its clock down meanwhile.
    pub throttled: bool,
    /// The batch by the host's clock, where [`Runner::run`] holds more than the batch: a gate, or
    /// messages to another process.
    pub host_ns: Option<u64>,
    /// How long the host took to queue the batch on a card.
    pub launch_ns: Option<f64>,
}

impl DeviceTimes {
    /// The reading of a batch.
    pub fn new(elapsed_ns: Option<f64>) -> Self {
        Self { elapsed_ns, ..Self::default() }
    }
}

/// A write outside a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Overrun {
    /// The buffer beside it.
    pub buffer: BufferId,
    /// The index of the nearest element written: negative, or at least the buffer's length.
    pub index: i64,
}

impl Overrun {
    /// A write at this index of a buffer.
    pub fn new(buffer: BufferId, index: i64) -> Self {
        Self { buffer, index }
    }
}

/// What instruments have shown of one iteration.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Examined {
    /// The most that it allocates beyond its inputs, on its device.
    pub call_memory_bytes: Option<u64>,
    /// For a candidate, the share of its time that is in kernels of its own.
    pub own_kernel_share: Option<f64>,
    /// For a candidate, its longest operators and kernels, each with its share of the time.
    pub longest: Vec<(String, f64)>,
}

/// How a runner uses the host's cores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Threading {
    /// Not known, so it is never pinned.
    Unknown,
    /// This many threads. A single one is pinned to the core of those that it is compared with.
    Threads(usize),
}

/// How a runner was built, and how it has fared.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Details {
    /// Facts needed to repeat the run, such as `compiler` and `flags`.
    pub facts: BTreeMap<String, String>,
    /// Reasons to doubt its times, such as an unoptimised build.
    pub warnings: Vec<Warning>,
    /// How a batch of several iterations reaches the device, such as `graph replay`.
    pub batching: Option<String>,
    /// The coarsest type that an engine computes in, where that may be coarser than its outputs'.
    pub precision: Option<ElementType>,
    /// The parts of one iteration, such as `enqueue` or `copy in`, each with its mean nanoseconds.
    pub phases: Vec<(String, f64)>,
    /// For a generation, the nanoseconds of each step, in the latest iterations that counted.
    #[serde(default)]
    pub steps_ns: Vec<Vec<u64>>,
    /// Readings taken while it was timed, each named with its unit, such as `power_watts`. What
    /// could not be read is absent.
    pub telemetry: BTreeMap<String, f64>,
    /// The most memory that it has held on a device that has its own.
    pub device_memory_bytes: Option<u64>,
    /// Whether a launcher has to do without the gate that its backend has.
    #[serde(default)]
    pub is_ungated: bool,
    /// Its first iteration, where that came before the first check.
    #[serde(default)]
    pub first_run_ns: Option<u64>,
    /// The time that its steps' first [`Runner::pack`] took, where they have one.
    #[serde(default)]
    pub pack_ns: Option<f64>,
    /// Whether its start is so slow that its process should serve every generation.
    #[serde(default)]
    pub is_slow_to_start: bool,
    /// The size of the inputs that it has made itself, which a survey gets time for.
    #[serde(default)]
    pub made_bytes: u64,
    /// Whether it holds none of the weights that a check moves, and may have folded them away.
    #[serde(default)]
    pub lacks_weights: bool,
    /// What may explain a wrong answer.
    #[serde(default)]
    pub advice: Option<String>,
    /// For code that is not trusted, the most that it could hide of an iteration's time.
    #[serde(default)]
    pub hand_over_ns: Option<f64>,
    /// There, how long its process usually runs between two timed calls.
    #[serde(default)]
    pub between_calls_ns: Option<f64>,
    /// For a candidate, whether the system holds it to its own files and processes.
    #[serde(default)]
    pub is_confined: Option<bool>,
}
