//! One timed thing, from a live profile or a vendor's file.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// What a span stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SpanKind {
    /// A call into a runtime.
    Api,
    /// An allocation or a free.
    Allocation,
    /// A copy between memories.
    Transfer,
    /// A kernel's execution.
    Dispatch,
    /// A layer of a model.
    Layer,
    /// A device's filling of memory with one value, which is neither a kernel nor a copy.
    Fill,
    /// A framework's operator on the host, such as PyTorch's `aten::addmm`.
    Operator,
    /// A stretch of the host's time that the user named, as with `record_function`, NVTX or ROCTx.
    Range,
}

impl SpanKind {
    const ALL: [Self; 8] = [
        Self::Api,
        Self::Allocation,
        Self::Transfer,
        Self::Dispatch,
        Self::Layer,
        Self::Fill,
        Self::Operator,
        Self::Range,
    ];

    fn name(self) -> &'static str {
        ["api", "allocation", "transfer", "dispatch", "layer", "fill", "operator", "range"]
            [self as usize]
    }
}

impl fmt::Display for SpanKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for SpanKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        (Self::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(text))).ok_or_else(
            || Error::invalid("the kinds are api, allocation, transfer, dispatch, layer, fill, operator and range"),
        )
    }
}

/// One timed thing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Span {
    /// The call's, kernel's or layer's name.
    pub name: String,
    /// What it stands for.
    pub kind: SpanKind,
    /// The thread or queue that it ran on.
    pub track: String,
    /// When it began, on a clock that the spans of one profile share.
    pub start_ns: Option<u64>,
    /// How long it took.
    pub duration_ns: u64,
    /// The iteration that it belongs to, from 0.
    pub iteration: Option<u64>,
    /// All else that is known of it.
    pub attributes: Attributes,
}

impl Span {
    /// A span of which nothing else is known.
    pub fn new(name: impl Into<String>, kind: SpanKind, duration_ns: u64) -> Self {
        Self {
            name: name.into(),
            kind,
            track: String::new(),
            start_ns: None,
            duration_ns,
            iteration: None,
            attributes: Attributes::default(),
        }
    }

    /// When it ended, if its start is known.
    pub fn end_ns(&self) -> Option<u64> {
        self.start_ns?.checked_add(self.duration_ns)
    }
}

/// What is known of a span beyond its name and times. What is not known is absent, never zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Attributes {
    /// The operation that a layer or kernel performs.
    pub operation: Option<String>,
    /// The nodes of the source model that a layer came from.
    pub nodes: Vec<String>,
    /// The target that it was profiled in, where a trace holds the profiles of a run.
    pub target: Option<String>,

    /// The host process.
    pub process: Option<u64>,
    /// The host thread that made the call.
    pub thread: Option<u64>,
    /// A call's rank within its thread, from 0.
    pub sequence: Option<u64>,
    /// The number that a viewer shows for the call.
    pub displayed_sequence: Option<u64>,
    /// The interface that a call belongs to: `hsa`, `hip`, `cuda`, `cuda-driver` and the like.
    pub family: Option<String>,
    /// A call's arguments, as the profiler wrote them.
    pub arguments: Option<String>,
    /// What a call returned, as the profiler wrote it.
    pub return_value: Option<String>,
    /// The number that a call shares, within its process, with the work that it caused.
    pub correlation: Option<u64>,

    /// The arithmetic operations of a layer, by its shapes.
    pub flops: Option<u64>,
    /// How much was allocated, freed, copied or filled, or what a layer reads and writes.
    pub bytes: Option<u64>,
    /// The address that was allocated or freed.
    pub address: Option<u64>,
    /// Which way a copy went.
    pub direction: Option<Direction>,
    /// Where a copy came from.
    pub source: Option<Agent>,
    /// Where a copy went to.
    pub destination: Option<Agent>,

    /// The device that did the work, or that owns the memory.
    pub device: Option<Agent>,
    /// The number of the hardware queue.
    pub queue_index: Option<u64>,
    /// The runtime's handle of that queue.
    pub queue_handle: Option<u64>,
    /// The number of the CUDA or HIP stream.
    pub stream: Option<u64>,
    /// The runtime's handle of the kernel, or the profiler's number for it.
    pub kernel_handle: Option<u64>,
    /// When the host submitted the work, where the work's own record says so.
    pub launch_ns: Option<u64>,
    /// The work-items of one work-group, along each axis.
    pub workgroup_size: Option<[u64; 3]>,
    /// The work-items of the whole launch, along each axis. Never work-groups.
    pub global_size: Option<[u64; 3]>,
    /// The work-items of one work-group. Some formats have this and no axes.
    pub workgroup_items: Option<u64>,
    /// The work-items of the whole launch. Some formats have this and no axes.
    pub global_items: Option<u64>,
    /// How many axes the launch uses.
    pub dimension: Option<u8>,
}

/// A processor, with its memory, as a profiler names it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Agent {
    /// Its number in the profiler's list.
    pub index: Option<u64>,
    /// The runtime's handle of it.
    pub handle: Option<u64>,
    /// Its model or architecture.
    pub name: Option<String>,
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.name, self.index.or(self.handle)) {
            (Some(name), Some(number)) => write!(f, "{name} ({number})"),
            (Some(name), None) => f.write_str(name),
            (None, Some(number)) => write!(f, "device {number}"),
            (None, None) => f.write_str("device"),
        }
    }
}

/// Which way a copy goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Direction {
    /// An upload.
    HostToDevice,
    /// A download.
    DeviceToHost,
    /// Within a device, or between two.
    DeviceToDevice,
    /// Within the host's memory.
    HostToHost,
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::HostToDevice => "host to device",
            Self::DeviceToHost => "device to host",
            Self::DeviceToDevice => "device to device",
            Self::HostToHost => "host to host",
        })
    }
}
