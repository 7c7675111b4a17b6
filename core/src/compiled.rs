//! What a compiler says of a program that it accepted.

use serde::{Deserialize, Serialize};

/// The outcome of [`Backend::compile`](crate::Backend::compile).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Compiled {
    /// The compiler's warnings, against the user's files and lines.
    pub log: String,
    /// What each kernel needs.
    pub kernels: Vec<CompiledKernel>,
    /// A model's layers as the engine fused them.
    pub layers: Vec<CompiledLayer>,
    /// Whether some of it could not be checked. `log` then says which, and why.
    #[serde(default)]
    pub unchecked: bool,
    /// A word that only the same machine code has, whatever its source's comments and folder.
    #[serde(default)]
    pub code_digest: Option<String>,
}

/// What one kernel needs of a device. What the compiler does not tell is absent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CompiledKernel {
    /// Its `entry` in the manifest.
    pub name: String,
    /// The vector registers of each work-item.
    pub registers: Option<u64>,
    /// The static shared memory of each work-group.
    pub shared_bytes: Option<u64>,
    /// The registers that each work-item spills to memory.
    pub spill_bytes: Option<u64>,
    /// The further registers that AMD's matrix units take of the same file.
    pub accumulators: Option<u64>,
    /// How full these needs let a multiprocessor be.
    pub occupancy: Option<Occupancy>,
}

/// The warps of a kernel that fit on one multiprocessor or compute unit at once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Occupancy {
    /// Their share of the most that it can hold.
    pub share: f64,
    /// Their number.
    pub warps: u64,
    /// The threads of a block. Where they are not known, the figures are those of the best size.
    pub block_threads: Option<u64>,
    /// `registers`, `shared memory` or `block size`; none where it is full.
    pub limited_by: Vec<String>,
}

impl CompiledKernel {
    /// A kernel of which nothing else is known.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// One layer of an engine.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CompiledLayer {
    /// Its name in the engine.
    pub name: String,
    /// The model's nodes that it came from.
    pub nodes: Vec<String>,
}
