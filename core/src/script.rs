//! Code that an interpreter runs, and that must run before its buffers are known.
//!
//! A file's **outline** is its axes and variants. The **survey** of one of its cases runs the
//! reference once, and so finds the buffers and the device.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::axis::{AxisValue, Point};
use crate::{Buffer, BufferId};

/// The language, and the backend that runs it.
pub const PYTHON: &str = "python";

/// What all of a run's interpreters go by.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scripting {
    /// The interpreter that the user named.
    pub python: Option<PathBuf>,
    /// The run's seed.
    pub seed: u64,
    /// The memory that was free when the run began.
    pub memory_bytes: f64,
}

impl Default for Scripting {
    fn default() -> Self {
        Self { python: None, seed: 1, memory_bytes: f64::MAX }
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
pub struct Function {
    /// The kind of its file.
    pub origin: Origin,
    /// Its file, or for a candidate its problem's.
    pub path: PathBuf,
    /// Its name.
    pub variant: String,
    /// The file of a problem's candidate.
    pub candidate: Option<PathBuf>,
    /// The point of the axes that decide its answer.
    pub case_axes: Point,
    /// The point of its own axes.
    pub own_axes: Point,
    /// What the survey of its case has shown.
    pub reference: ReferenceFacts,
}

/// What the survey has learnt of the reference, and each variant's process must know.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReferenceFacts {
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
pub struct Outline {
    /// The axes of its cases.
    pub axes: Axes,
    /// Each with its own axes.
    pub variants: Vec<(String, Axes)>,
    /// The variant that gives the right answers.
    pub reference: Option<String>,
}

/// What running one case has shown. Of a manifest's step it tells only the device.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    /// The index of the device that holds its inputs.
    pub device: usize,
    /// Whether that device's clock can be read from this code.
    pub has_clock: bool,
    /// On a card, the memory that one process holds there after a call.
    pub card_bytes: f64,
    /// What that card had free for it.
    pub free_card_bytes: Option<u64>,
    /// The inputs; for a problem then the seed of its weights; and then what is returned.
    pub buffers: Vec<Buffer>,
    /// Whether another seed gives other inputs of the same shapes.
    pub is_random: bool,
    /// The outputs that are Python's own numbers, and so have no precision of their own.
    pub plain_numbers: Vec<BufferId>,
    /// The size of what is returned.
    pub returned_bytes: f64,
    /// The bytes and the floating-point operations of one call.
    pub work: [Option<f64>; 2],
    /// For every variant's function.
    pub reference: ReferenceFacts,
}
