//! What the harness and a worker say to each other. Both are one executable, so nothing here is
//! kept stable.

use std::io::{self, Read, Write};

use kernmark_core::{
    BufferId, Compiled, Details, Device, Level, Program, Result, Span, Tensor, Threading,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Slice, Timed};
use crate::inputs::{Check, Fill};

/// The first argument of a worker. The second is the run's scratch folder.
pub const WORKER_FLAG: &str = "--kernmark-worker";

#[derive(Serialize, Deserialize)]
pub enum Request {
    Devices(String),
    /// A backend, an architecture and a program.
    Compile(String, String, Box<Program>),
    Prepare(Box<Job>),
    Check(Check),
    Inspect,
    Overhead,
    Slice(Slice),
    StartProfiler,
    FinishProfiler,
}

impl Request {
    /// What the worker is doing meanwhile, for a message.
    pub fn activity(&self) -> &'static str {
        match self {
            Self::Devices(_) => "listing its devices",
            Self::Compile(..) | Self::Prepare(_) | Self::StartProfiler => "compiling or loading",
            Self::Check(Check::Before) => "running its first iteration",
            Self::Check(Check::After) | Self::Inspect => "being verified after timing",
            Self::Overhead | Self::Slice(_) => "running a batch",
            Self::FinishProfiler => "handing over its profile",
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub backend: String,
    pub device: Device,
    pub program: Program,
    pub fills: Vec<Fill>,
    pub seed: u64,
    /// Where a single-threaded runner is pinned.
    pub core: Option<usize>,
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
    Prepared(Prepared),
    Inspection(Inspection),
    Overhead(f64),
    Timed(Timed),
    Done,
    Spans(Vec<Span>),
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
    /// A write outside a buffer or into an input.
    pub fault: Option<String>,
    pub outputs: Vec<(BufferId, Tensor)>,
    pub usage: Usage,
}

/// How a process has fared so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub details: Details,
    /// Its largest resident size, where it has a process of its own.
    pub peak_memory_bytes: Option<u64>,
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
