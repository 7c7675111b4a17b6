//! What the user chose for a run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use kernmark_core::axis::AxisValue;
use kernmark_core::{Cache, Values};
use serde::Serialize;

use crate::Tolerance;

/// The most iterations that a count or a fixed warm-up may ask for. Each one is stored.
pub const MAX_COUNT: u64 = 10_000_000;

/// The choices for a run. Each field is the `kernmark run` option of its name.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Options {
    /// The backends to use; empty for all that can run a case.
    pub backends: Vec<String>,
    /// Part of a device's name, or its kind.
    pub device: Option<String>,
    /// The variants to time; empty for all.
    pub variants: Vec<String>,
    /// Values in place of a manifest's axes, or for a model's open dimensions.
    pub axes: BTreeMap<String, Vec<i64>>,
    /// The same for axes of words.
    pub text_axes: BTreeMap<String, Vec<String>>,
    /// `VARIANT` or `VARIANT@BACKEND`.
    pub baseline: Option<String>,
    /// A path or a git revision whose workload is the baseline.
    pub against: Option<String>,
    /// Whether the gate passes an answer that differs from that version's.
    pub accept_new_answers: bool,
    /// The change that counts as none, as a fraction.
    pub margin: f64,
    /// The timed budget of each target; `None` to size it from a pilot.
    pub time: Option<Duration>,
    /// Exactly so many single timed iterations, in one process.
    pub count: Option<u64>,
    /// When warming up ends.
    pub warmup: Warmup,
    /// Whether caches are flushed before each iteration.
    pub cache: Cache,
    /// What timed iterations run on; `None` for new values only where repeats are faster.
    pub values: Option<Values>,
    /// Whether iterations are timed in batches or one by one.
    pub launch: LaunchMode,
    /// Whether every configuration is measured in full, instead of screened first.
    pub exhaustive: bool,
    /// The limit on one compile, load or batch.
    pub timeout: Duration,
    /// Whether to time each layer or kernel, in a pass of its own.
    pub profile: bool,
    /// Whether to look inside each kernel, in a pass of its own.
    pub explain: bool,
    /// Whole shapes of a model's inputs.
    pub shapes: BTreeMap<String, Vec<usize>>,
    /// Other such shapes, each a case of its own: `--shapes` with a name several times.
    pub further_shapes: Vec<BTreeMap<String, Vec<usize>>>,
    /// The tokens that a decoder makes through its cache, as an axis; empty to run one step.
    pub generate: Vec<usize>,
    /// The tokens of its prompt, as an axis.
    pub prompt: Vec<usize>,
    /// `.npy` files for inputs.
    pub inputs: BTreeMap<String, PathBuf>,
    /// An `.npz` file with a model's inputs, a folder of them, or ONNX's test data: `--input` with no name.
    pub input_sets: Option<PathBuf>,
    /// Whether no reference is run, so that no output is verified.
    pub no_verify: bool,
    /// Whether a model's inner tensors are compared with the reference's.
    pub diverge: bool,
    /// The folder that outputs are written to.
    pub save_outputs: Option<PathBuf>,
    /// `.npy` files that outputs must match.
    pub expected: BTreeMap<String, PathBuf>,
    /// The relative tolerance of each element, in place of the workload's.
    pub rtol: Option<f64>,
    /// The absolute tolerance of each element, in place of the workload's.
    pub atol: Option<f64>,
    /// The share of an output's elements that may be outside the tolerance.
    pub mismatch: Option<f64>,
    /// In place of those three, for an output or an element type by its name: `--rtol NAME=X`.
    pub tolerances: BTreeMap<String, Tolerance>,
    /// Whether all checks are made, and nothing is timed.
    pub verify_only: bool,
    /// The threads of a model or an OpenMP kernel; `None` for all cores.
    pub threads: Option<usize>,
    /// Several counts of threads, as an axis: `--threads` with commas.
    pub thread_counts: Vec<usize>,
    /// The numbers of a model's requests that are in flight, as an axis. It needs workers.
    pub concurrency: Vec<usize>,
    /// The limit within which the configuration with the most samples a second is named.
    pub p99_under: Option<Duration>,
    /// For each backend by name, the values of those settings that are axes: each `--sweep`.
    pub swept_settings: BTreeMap<String, BTreeMap<String, Vec<String>>>,
    /// For each backend by name, its own settings.
    pub settings: BTreeMap<String, BTreeMap<String, String>>,
    /// The seed of the inputs and of the order of slices.
    pub seed: u64,
    /// Whether nobody chose the seed, so that a run with candidates draws its own.
    #[serde(skip)]
    pub may_draw_seed: bool,
    /// Whether a Python file stands for the functions of the process that called `kernmark.compare`.
    #[doc(hidden)]
    pub in_caller: bool,
    /// The interpreter for Python; `None` for the wheel's own, the active environment's or `python3`.
    pub python: Option<PathBuf>,
    /// The files and folders of the candidates for problems: each `--candidate`.
    pub candidates: Vec<PathBuf>,
    /// The passes of Python code that are timed, as an axis: `forward`, `backward` or `both`.
    pub passes: Vec<String>,
    /// Whether `torch.compile` of a Python reference is a variant.
    pub compiled: bool,
    /// Whether candidates run with all of the user's rights.
    pub no_confine: bool,
    /// Whether a candidate that ran no kernel of its own is wrong.
    pub require_own_kernel: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            backends: Vec::new(),
            device: None,
            variants: Vec::new(),
            axes: BTreeMap::new(),
            text_axes: BTreeMap::new(),
            baseline: None,
            against: None,
            accept_new_answers: false,
            margin: 0.01,
            time: None,
            count: None,
            warmup: Warmup::Auto,
            cache: Cache::Warm,
            values: None,
            launch: LaunchMode::Batch,
            settings: BTreeMap::new(),
            timeout: Duration::from_secs(60),
            exhaustive: false,
            profile: false,
            explain: false,
            shapes: BTreeMap::new(),
            further_shapes: Vec::new(),
            generate: Vec::new(),
            prompt: Vec::new(),
            inputs: BTreeMap::new(),
            expected: BTreeMap::new(),
            rtol: None,
            atol: None,
            mismatch: None,
            tolerances: BTreeMap::new(),
            verify_only: false,
            input_sets: None,
            no_verify: false,
            diverge: false,
            save_outputs: None,
            threads: None,
            thread_counts: Vec::new(),
            concurrency: Vec::new(),
            p99_under: None,
            swept_settings: BTreeMap::new(),
            seed: 1,
            may_draw_seed: false,
            in_caller: false,
            python: None,
            candidates: Vec::new(),
            passes: Vec::new(),
            compiled: false,
            no_confine: false,
            require_own_kernel: false,
        }
    }
}

#[doc(hidden)]
impl Options {
    /// That of all outputs.
    pub fn tolerance(&self) -> Tolerance {
        Tolerance { rtol: self.rtol, atol: self.atol, mismatch: self.mismatch }
    }

    pub fn p99_under_ns(&self) -> Option<f64> {
        self.p99_under.map(|limit| limit.as_nanos() as f64)
    }

    /// Whether the time of each single request is wanted.
    pub fn wants_p99(&self) -> bool {
        self.p99_under.is_some() || !self.concurrency.is_empty()
    }

    /// The axes that are set, of integers or of words.
    pub fn axis_names(&self) -> BTreeSet<&str> {
        self.axes.keys().chain(self.text_axes.keys()).map(String::as_str).collect()
    }

    /// The values that an axis is set to, if any.
    pub fn axis_values(&self, name: &str) -> Option<Vec<AxisValue>> {
        let numbers = self.axes.get(name).into_iter().flatten().copied().map(AxisValue::Integer);
        let words = self.text_axes.get(name).into_iter().flatten().cloned().map(AxisValue::Word);
        Some(Vec::from_iter(numbers.chain(words))).filter(|values| !values.is_empty())
    }
}

/// When a process has warmed up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Warmup {
    /// When its times are steady.
    Auto,
    /// After so many single iterations.
    Iterations(u64),
    /// After running for so long.
    Time(Duration),
}

/// How many iterations are timed as one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum LaunchMode {
    /// As many as make the cost of a call vanish. With a cold cache that is always one.
    #[default]
    Batch,
    /// One, with the device idle before it.
    Single,
}
