//! Code that an interpreter runs, and that must run before its buffers are known. Internal to
//! kernmark's own crates.
//!
//! A Python file's **outline** is its axes and variants, which planning needs.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::axis::{AxisValue, Point};

/// The language, and the backend that runs it.
pub const PYTHON: &str = "python";

/// The longest that one call may spend in a compiler or an autotuner.
pub const COMPILING_LIMIT: Duration = Duration::from_secs(1800);

/// What all of a run's interpreters go by.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scripting {
    /// The interpreter that the user named.
    pub python: Option<PathBuf>,
    /// The limit on a batch.
    pub timeout: Duration,
    /// The run's seed.
    pub seed: u64,
    /// The memory that was free when the run began.
    pub memory_bytes: f64,
}

impl Default for Scripting {
    fn default() -> Self {
        Self { python: None, timeout: Duration::from_secs(60), seed: 1, memory_bytes: f64::MAX }
    }
}

/// Where a function comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    /// A file of decorated functions.
    #[default]
    File,
    /// A problem in KernelBench's format.
    Problem,
    /// The process that called `kernmark.compare`. It listens beside the path, which is no file.
    Caller,
}

/// One variant of a Python workload, at one point of the axes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Function {
    pub origin: Origin,
    pub path: PathBuf,
    /// Empty until the file has been outlined.
    pub variant: String,
    pub candidate: Option<PathBuf>,
    pub case_axes: Point,
    pub own_axes: Point,
    pub habits: Habits,
}

/// What the survey has learnt of the reference, and each variant's process must know.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Habits {
    /// The generators that it draws from, which are seeded before each call.
    pub seeded: Vec<String>,
    /// The operators that a problem uses.
    pub operators: Vec<String>,
    /// Whether `inputs` returns the same arrays each time, so that calls must get copies.
    pub reuses_inputs: bool,
}

/// Each axis with its values.
pub type Axes = Vec<(String, Vec<AxisValue>)>;

/// What a file's decorators say.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Outline {
    pub axes: Axes,
    /// Each with its own axes.
    pub variants: Vec<(String, Axes)>,
    pub reference: Option<String>,
}
