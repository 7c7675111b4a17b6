//! Code that an interpreter runs, and that must run before its buffers are known.
//!
//! A file's **outline** is its axes and variants. The **survey** of one of its cases runs the
//! reference once, and so finds the buffers and the device.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::axis::{AxisValue, Point};

/// The language, and the backend that runs it.
pub const PYTHON: &str = "python";

/// The variant that is a problem's own code.
pub const REFERENCE: &str = "reference";

/// The variant that is `torch.compile` of the reference.
pub const COMPILED: &str = "compiled";

/// The axis that says whether the forward pass is timed, the backward pass, or both.
pub const PASS: &str = "pass";

/// The input that a backward pass begins with. A pass may destroy it.
pub const GRADIENT: &str = "incoming gradient";

/// What all of a run's interpreters go by.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scripting {
    /// The interpreter that the user named.
    pub python: Option<PathBuf>,
    /// The run's seed.
    pub seed: u64,
    /// The memory that was free when the run began.
    pub memory_bytes: f64,
    /// Whether candidates are held to their own files and processes.
    pub confines: bool,
}

impl Default for Scripting {
    fn default() -> Self {
        Self { python: None, seed: 1, memory_bytes: f64::MAX, confines: true }
    }
}

/// Where a function comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    /// A file of decorated functions.
    #[default]
    File,
    /// A problem, in KernelBench's format or another suite's.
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
    /// Its workload's index in a file that has several.
    pub workload: usize,
    /// Its name.
    pub variant: String,
    /// Whether it is `torch.compile` of the reference.
    pub is_compiled: bool,
    /// The file of a problem's candidate.
    pub candidate: Option<PathBuf>,
    /// What a problem that is in another suite's format says of this case.
    pub suite: Option<Suite>,
    /// The point of the axes that decide its answer.
    pub case_axes: Point,
    /// The point of its own axes.
    pub own_axes: Point,
    /// The arguments that it may destroy. An empty name stands for all.
    pub overwrites: Vec<String>,
    /// What the survey of its case has shown.
    pub reference: ReferenceFacts,
}

/// One case of a problem that has a rule of its own for what is right.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Suite {
    /// As JSON, for the module of the Python package that its `format` names.
    pub description: String,
    /// The files that it needs beside the problem's own.
    pub files: Vec<PathBuf>,
}

/// What the survey has learnt of the reference, and each variant's process must know.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReferenceFacts {
    /// The generators that it draws from, which are seeded before each call.
    pub seeded: Vec<String>,
    /// Whether `inputs` returns the same arrays each time, so that calls must get copies.
    pub reuses_inputs: bool,
    /// Whether it leaves gradients, which are then cleared before each call.
    pub leaves_gradients: bool,
    /// Whether it adds to the containers that it is given, as to a cache, so that each call must get its own.
    pub changes_containers: bool,
    /// The attributes of its modules that each call changes. They are restored before a batch.
    pub restored: Vec<String>,
    /// The name and the shape of each tensor of its own that is an output.
    pub state: Vec<(String, Vec<usize>)>,
    /// The value and the length of each of its parameters that is all one value.
    pub constants: Vec<(f64, usize)>,
    /// For a problem, its outputs that are expanded, or share memory with an input or another output.
    pub views: Vec<String>,
    /// For a problem, its outputs that are not contiguous.
    pub strided: Vec<String>,
    /// For a problem, the outputs of which a third or more is the same on other inputs.
    pub steady: Vec<String>,
    /// For a problem, what decides on its further trials.
    pub guards: Guards,
}

/// The steps of a reference that its usual inputs may never reach.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Guards {
    /// Of the numbers that it clamps to or compares with, as a multiple of the largest value that met it.
    pub farthest_bound: f64,
    /// The index of an input, and a value that it tests that input for and does not find.
    pub sentinel: Option<(usize, f64)>,
    /// Whether it looks for values that are NaN or infinite.
    pub looks_for_nan: bool,
    /// Whether it multiplies along an axis, where the usual inputs soon give zero.
    pub has_a_product: bool,
    /// Whether it is a recurrence, which soon forgets its early steps under the usual weights.
    pub is_recurrent: bool,
    /// Whether that has gates.
    pub has_gates: bool,
    /// Whether a norm follows its last product. That takes a bias away again, and a large one only costs digits.
    pub ends_with_a_norm: bool,
}

/// What holds for the next iteration alone, which is checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CheckSetup {
    /// The weights that the code holds.
    pub weights: Weights,
    /// How those weights are nudged, if they are.
    pub nudge: Option<Nudge>,
    /// Whether its 16-bit inputs and weights are widened to f32, so that it rounds less on the way.
    pub is_widened: bool,
    /// Whether the user's own check judges the iteration.
    pub runs_own_check: bool,
    /// If there is one, it moves the state that calls change, and seeds the generators that they draw from.
    pub seed: Option<u32>,
    /// Whether it is a timed call on a trial's inputs. A candidate is not told.
    pub is_a_timed_trial: bool,
    /// Whether a problem's iteration is several calls, each of which finds the state that the last one left.
    pub carries_state: bool,
}

/// Which weights an iteration has. Only a problem can have more than the first two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Weights {
    /// As the code made them.
    #[default]
    Usual,
    /// Moved off their initial values, and for a problem drawn again.
    Varied,
    /// Large enough that a signal does not fade from layer to layer.
    Larger,
    /// Larger still, with a mean that is not zero, and with biases that differ from end to end.
    Leaning,
    /// All of one sign, so that a layer's units rise and fall together.
    Positive,
    /// Positive, larger and without biases, so that a recurrence stays with the sign that it last took.
    Latching,
    /// With a heavy tail, so that a few weights and a few units outweigh the rest.
    Uneven,
    /// With such low biases in the last layer that few of its units fire, and others for each input.
    Sparse,
    /// With vectors spread widely either way, so that some gains are negative and some decays are slow.
    Spread,
}

/// Moves each float by a random -1, 0 or +1 step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Nudge {
    /// It decides which way each moves.
    pub seed: u64,
    /// The least unit is the last place of a type with so many bits after the point.
    pub fraction_bits: u32,
    /// The units in a step. Its negative moves each float the other way.
    pub units: i64,
}

/// Each axis with its values.
pub type Axes = Vec<(String, Vec<AxisValue>)>;

/// What a file says of one of its workloads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outline {
    /// Its name, where that is not the file's.
    pub name: Option<String>,
    /// The axes of its cases.
    pub axes: Axes,
    /// Whether those move together, so that its cases are their first values, their second, and so on.
    pub are_axes_zipped: bool,
    /// Whether its variants draw their own inputs, and need not compute the same.
    pub may_differ: bool,
    /// Each with its own axes.
    pub variants: Vec<(String, Axes)>,
    /// For each variant in turn, the arguments that it may destroy.
    pub overwrites: Vec<Vec<String>>,
    /// The variant that gives the right answers.
    pub reference: Option<String>,
}
