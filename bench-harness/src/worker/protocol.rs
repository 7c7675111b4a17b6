//! What the harness and a worker say to each other. Both are one executable, so nothing here is
//! kept stable. No large buffer is ever part of a message.

use std::collections::BTreeMap;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use kernmark_core::Survey;
use kernmark_core::contents::Bounds;
use kernmark_core::script::{CheckSetup, Outline};
use kernmark_core::{
    BufferId, Cache, Compiled, Details, Device, Examined, Level, Program, Result, Span, Tensor,
    Threading,
};
use kernmark_workload::Remedies;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::contents::{Changes, Writes};
use super::preparer::PrepareJob;
use super::{Slice, Timed};
use crate::inside::Samples;
use crate::shared::{SharedMemory, Stored};

/// The first argument of a worker. The second is the run's scratch folder.
pub const WORKER_FLAG: &str = "--kernmark-worker";

#[derive(Serialize, Deserialize)]
pub struct Message {
    /// The most detailed level that is logged.
    pub level: Level,
    /// Which of the worker's targets it is about.
    pub slot: usize,
    pub request: Request,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    Devices(String),
    /// A backend, an architecture and a program.
    Compile(String, String, Box<Program>),
    Outline(String, Box<Program>),
    Prepare(Box<Job>),
    Survey,
    Examine,
    TimedCalls,
    MakeInputs(Box<PrepareJob>),
    Check(Check),
    Overhead,
    Slice(Slice),
    Probe(Probe),
    StartProfiler(Writes),
    FinishProfiler,
    /// Samples and counts, over batches like this slice's.
    Watch(Slice),
}

impl Request {
    /// What the worker is doing meanwhile, for a message.
    pub fn activity(&self) -> &'static str {
        match self {
            Self::Devices(_) => "listing its devices",
            Self::Compile(..) | Self::Prepare(_) | Self::StartProfiler(_) => "compiling or loading",
            Self::Outline(..) => "being imported",
            Self::Survey => "running its first iteration",
            Self::Examine | Self::TimedCalls => "being verified after timing",
            Self::MakeInputs(_) => "making the inputs",
            Self::Check(check) => match check.stage {
                Stage::First => "running its first iteration",
                Stage::AsTimed | Stage::Later => "being verified after timing",
            },
            Self::Overhead | Self::Slice(_) => "running a batch",
            Self::Watch(_) => "being sampled",
            Self::Probe(_) => "running on new values",
            Self::FinishProfiler => "handing over its profile",
        }
    }

    /// Whether the harness must keep still until it is answered.
    pub fn is_timed(&self) -> bool {
        matches!(self, Self::Overhead | Self::Slice(_) | Self::Probe(_))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub backend: String,
    pub device: Device,
    pub program: Program,
    /// What is written before an iteration on new values. Each pattern gets a new key each time.
    pub renewal: Writes,
    /// What makes the new values of the inputs that a manifest prepares.
    pub preparation: Option<PrepareJob>,
    /// Whether its code is not trusted, so that some timed calls are kept to be compared.
    pub keeps_timed_calls: bool,
    /// What makes the inputs of each trial that it is timed on.
    pub trials: Vec<(Changes, CheckSetup)>,
    /// Where a single-threaded runner is pinned.
    pub core: Option<usize>,
    /// Whether the worker holds this target already, and goes on with it.
    pub is_loaded: bool,
    /// The requests in flight while it is timed, its own included.
    pub concurrency: Option<usize>,
}

impl Job {
    pub fn new(backend: &str, device: &Device, program: Program) -> Self {
        let (backend, device) = (backend.into(), device.clone());
        Self {
            backend,
            device,
            program,
            renewal: Vec::new(),
            preparation: None,
            keeps_timed_calls: false,
            trials: Vec::new(),
            core: None,
            is_loaded: false,
            concurrency: None,
        }
    }
}

/// Fills buffers, runs one iteration, and looks at what it did. Guard zones and inputs are always
/// looked at.
#[derive(Serialize, Deserialize)]
pub struct Check {
    pub stage: Stage,
    pub writes: Writes,
    pub readbacks: Vec<(BufferId, Readback)>,
    pub setup: CheckSetup,
}

impl Check {
    pub fn new(stage: Stage, writes: Writes, readbacks: Vec<(BufferId, Readback)>) -> Self {
        Self { stage, writes, readbacks, setup: CheckSetup::default() }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    First,
    /// Runs no iteration, so it sees what the timed ones left.
    AsTimed,
    Later,
}

/// What the harness wants to know of an output.
#[derive(Clone, Serialize, Deserialize)]
pub enum Readback {
    /// Where it is not plainly right, it is kept for the harness to judge.
    Compare(Expectation),
    /// Puts it into shared memory.
    Keep,
    /// Sends it, for one that is small.
    Fetch,
    /// Counts the elements that are NaN or hold this poison.
    CountVoid(u64),
    /// Sends evenly spread parts of it.
    Sample,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Expectation {
    pub answer: Stored,
    pub bounds: Bounds,
    /// Whether it is asked about again and again, so that a card may keep a copy of the answer.
    pub is_repeated: bool,
}

/// The answer to a [`Readback`].
#[derive(Serialize, Deserialize)]
pub enum Seen {
    Right,
    Kept(Stored),
    Fetched(Tensor),
    Void(Void),
    Sample(Tensor),
}

/// The elements of an output that are NaN or were never written.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Void {
    pub count: usize,
    pub all: usize,
    /// Where all are void, the first of them tells why.
    pub first_bits: u64,
    pub poison: u64,
}

/// Single iterations on the values that the timed loop sees, in turn with ones on new values.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Probe {
    pub pairs: usize,
    /// The untimed iterations that make the loop's values familiar again.
    pub repeats: u64,
    pub cache: Cache,
}

/// By the device's clock where both have a reading of it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Pair {
    pub same_ns: f64,
    pub new_ns: f64,
    pub is_device_time: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    /// What was logged meanwhile. It waits until now so that no slice pays for it.
    pub records: Vec<(Level, String)>,
    pub reply: Result<Reply>,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Devices(Vec<Device>),
    Compiled(Compiled),
    Outline(Vec<Outline>),
    Prepared(Prepared),
    Survey(Survey),
    Examined(Examined),
    TimedCalls(Vec<TimedCall>),
    Inputs(Vec<(BufferId, Stored)>),
    Inspection(Inspection),
    Overhead(f64),
    Timed(Timed),
    Pairs(Vec<Pair>),
    Done,
    Spans(Vec<Span>),
    Inside(Inside),
}

#[derive(Serialize, Deserialize)]
pub struct Inside {
    pub samples: Samples,
    /// Those of one iteration, or why there are none.
    pub counters: Result<BTreeMap<String, f64>, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prepared {
    pub compile_ns: u64,
    pub threading: Threading,
    pub details: Details,
}

#[derive(Serialize, Deserialize)]
pub struct Inspection {
    /// The iteration of a check.
    pub run_ns: u64,
    pub fault: Option<Fault>,
    /// One for each look, in order.
    pub seen: Vec<(BufferId, Seen)>,
    pub usage: Usage,
}

/// What is wrong with an iteration, whatever its outputs hold.
#[derive(Serialize, Deserialize)]
pub enum Fault {
    ChangedInput(String),
    Other(String),
}

impl Fault {
    pub fn describe(self, remedies: &Remedies) -> String {
        match self {
            Self::ChangedInput(change) => format!("{change}; {}", remedies.changed_input),
            Self::Other(why) => why,
        }
    }
}

/// How a process has fared so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub details: Details,
    /// Its largest resident size, where it has a process of its own.
    pub peak_memory_bytes: Option<u64>,
    /// The requests of all threads that ended within timed slices.
    pub served: Served,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Served {
    pub requests: u64,
    pub wall_ns: u64,
}

pub fn send(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut frame = postcard::to_extend(message, vec![0; 8]).map_err(io::Error::other)?;
    let length = frame.len() as u64 - 8;
    frame[..8].copy_from_slice(&length.to_le_bytes());
    stream.write_all(&frame)
}

pub fn receive<T: DeserializeOwned>(mut stream: impl Read) -> io::Result<T> {
    let mut length = [0; 8];
    stream.read_exact(&mut length)?;
    let (length, mut frame) = (u64::from_le_bytes(length), Vec::new());
    // A kernel that wrote over its worker's memory can make the length anything.
    frame.try_reserve_exact(length as usize)?;
    stream.take(length).read_to_end(&mut frame)?;
    postcard::from_bytes(&frame).map_err(io::Error::other)
}

/// Hands a new worker the run's shared memory, before the first message.
pub fn send_shared_memory(channel: &UnixStream, memory: &SharedMemory) -> io::Result<()> {
    let files = [memory.file.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&files));
    rustix::net::sendmsg(channel, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    Ok(())
}

pub fn receive_shared_memory(channel: &UnixStream) -> io::Result<SharedMemory> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(
        channel,
        &mut [IoSliceMut::new(&mut [0])],
        &mut control,
        RecvFlags::empty(),
    )?;
    let Some(RecvAncillaryMessage::ScmRights(mut files)) = control.drain().next() else {
        return Err(io::ErrorKind::UnexpectedEof.into());
    };
    let file = files.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    // A compiler or a kernel's own child must not keep the memory alive.
    rustix::io::fcntl_setfd(&file, rustix::io::FdFlags::CLOEXEC)?;
    Ok(SharedMemory { file: file.into() })
}

/// A timed call that was kept, to be compared afterwards.
#[derive(Serialize, Deserialize)]
pub struct TimedCall<T = Stored> {
    /// The index of the trial whose kind of inputs it had, if not the usual.
    pub trial: Option<usize>,
    /// That of its setup.
    pub seed: u32,
    pub inputs: Writes,
    /// Of those inputs' bytes, in their order.
    pub digest: u64,
    /// Or why there are none.
    pub outputs: std::result::Result<Vec<(BufferId, T)>, String>,
}
