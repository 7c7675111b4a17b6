//! A workload with every axis resolved.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernmark_core::script::{Function, Origin};
use kernmark_core::{Body, Buffer, BufferId, Device, Role, Tensor, Warning};
use kernmark_model::Model;
use serde::Serialize;

use crate::{Fill, Point};

/// A manifest, a model or a builder's workload, expanded into its cases.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Workload {
    pub name: String,
    pub path: Option<PathBuf>,
    pub cases: Vec<Arc<Case>>,
    /// What the user should hear of before the run.
    pub notices: Vec<String>,
}

impl Workload {
    pub(crate) fn named(name: Option<String>, path: Option<&Path>, cases: Vec<Case>) -> Self {
        let stem = || path.and_then(Path::file_stem).unwrap_or_default().to_string_lossy().into();
        Self {
            name: name.filter(|name| !name.is_empty()).unwrap_or_else(stem),
            path: path.map(Path::to_owned),
            cases: cases.into_iter().map(Arc::new).collect(),
            notices: Vec::new(),
        }
    }
}

/// A workload at one point of the axes that decide its answer.
#[derive(Clone, Debug, Default, Serialize)]
#[allow(missing_docs)]
pub struct Case {
    pub axes: Point,
    /// Those of `axes` that nobody set.
    pub pinned: Vec<String>,
    pub buffers: Vec<Buffer>,
    /// One for each buffer.
    pub fills: Vec<Fill>,
    /// The contents of `expected` files, by the buffer's index.
    pub expected: Vec<(usize, Arc<Tensor>)>,
    pub tolerance: Tolerance,
    /// Those that buffers have in its place.
    pub own_tolerances: Vec<(BufferId, Tolerance)>,
    pub work: Work,
    /// In the order of the file.
    pub configurations: Vec<Configuration>,
    /// The index in `configurations` of the reference.
    pub reference: Option<usize>,
    /// The size of a model's files.
    pub model_bytes: u64,
    /// The values that a model's settings were given, by their inputs' names.
    pub settings: BTreeMap<String, Vec<f64>>,
    /// A model's real inputs, where there are several sets. The first is also in `fills`.
    pub input_sets: Arc<[InputSet]>,
    /// The size of what a Python function returns.
    pub returned_bytes: f64,
    /// What a Python process was seen to hold on its card.
    pub measured_card_bytes: f64,
    /// Whether it is a problem that none of the given candidates is for.
    pub lacks_a_candidate: bool,
    /// Where it is of a commit, the user's work tree and that commit's.
    pub trees: Option<[PathBuf; 2]>,
    pub warnings: Vec<Warning>,
}

/// The tensors that the user gave for one run of a model.
#[derive(Clone, Debug, Serialize)]
pub struct InputSet {
    /// The name of its file.
    pub name: String,
    /// One for each input.
    pub tensors: Vec<Option<Arc<Tensor>>>,
}

/// A float is right within `atol + rtol * |expected|`. What is not set follows the element type
/// and the expected values.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[allow(missing_docs)]
pub struct Tolerance {
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
}

/// What one iteration does, for throughput.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[allow(missing_docs)]
pub struct Work {
    pub bytes: Option<f64>,
    pub flops: Option<f64>,
    /// The items in a model's batch.
    pub samples: Option<f64>,
}

/// A variant at one point of its own axes.
#[derive(Clone, Debug, Default, Serialize)]
#[allow(missing_docs)]
pub struct Configuration {
    pub variant: String,
    pub axes: Point,
    /// What it does, in each language that it is written in.
    pub bodies: Vec<(String, Body)>,
    /// The outline of a model, which its file decides.
    #[serde(skip)]
    pub model: Option<Arc<Model>>,
    /// A model's own, where it is a variant of another: its outputs may have other names, and its
    /// floats another width.
    pub buffers: Option<Vec<Buffer>>,
    /// Where its Python code has turned out to run.
    pub device: Option<Device>,
}

impl Case {
    /// Whether it is an ONNX model.
    pub fn is_model(&self) -> bool {
        self.model_bytes > 0
    }

    /// Whether a buffer is an output that its first model draws random numbers for.
    pub fn is_random_output(&self, id: BufferId) -> bool {
        let model =
            self.configurations.first().and_then(|configuration| configuration.model.as_ref());
        let Buffer { name, role, .. } = &self.buffers[id];
        *role == Role::Out
            && model.is_some_and(|model| model.random_outputs.iter().any(|(own, _)| own == name))
    }

    /// Whether it is an output of a model that a sigmoid or a tanh makes.
    pub fn is_squashed_output(&self, id: BufferId) -> bool {
        let model =
            self.configurations.first().and_then(|configuration| configuration.model.as_ref());
        model.is_some_and(|model| model.squashed_outputs.contains(&self.buffers[id].name))
    }

    /// The same model on another set of the user's inputs.
    pub fn on_set(&self, set: &InputSet) -> Self {
        let mut case = Self { input_sets: Arc::default(), ..self.clone() };
        for (id, tensor) in set.tensors.iter().enumerate() {
            let Some(tensor) = tensor else { continue };
            let of_configurations = case
                .configurations
                .iter_mut()
                .filter_map(|configuration| configuration.buffers.as_mut());
            for buffers in of_configurations.chain([&mut case.buffers]) {
                buffers[id].shape = tensor.shape().to_vec();
            }
            case.fills[id] = Fill::File(Arc::clone(tensor));
        }
        case
    }

    /// Its first variant, if that is a Python function. All of them are, then.
    pub fn function(&self) -> Option<&Function> {
        match &self.configurations.first()?.bodies.first()?.1 {
            Body::Function(function) => Some(function),
            _ => None,
        }
    }

    /// Whether it is a problem in KernelBench's format.
    pub fn is_problem(&self) -> bool {
        self.function().is_some_and(|function| function.origin == Origin::Problem)
    }

    /// The buffer that holds the seed of a problem's weights.
    pub fn weights(&self) -> Option<BufferId> {
        self.buffers.iter().rposition(Buffer::is_input).filter(|_| self.is_problem())
    }

    /// What one buffer is held to.
    pub fn tolerance_of(&self, id: BufferId) -> Tolerance {
        let own = self.own_tolerances.iter().find(|(buffer, _)| *buffer == id);
        let own = own.map(|(_, tolerance)| *tolerance).unwrap_or_default();
        Tolerance { rtol: own.rtol.or(self.tolerance.rtol), atol: own.atol.or(self.tolerance.atol) }
    }

    /// The buffers that one of its configurations runs on.
    pub fn buffers_of<'a>(&'a self, configuration: &'a Configuration) -> &'a [Buffer] {
        configuration.buffers.as_ref().unwrap_or(&self.buffers)
    }

    /// The buffers that the harness fills with data, and with what.
    pub fn inputs(&self) -> impl Iterator<Item = (&Buffer, &Fill)> {
        let all = self.buffers.iter().zip(&self.fills);
        all.filter(|(buffer, _)| buffer.is_input())
    }

    /// Each input's type, shape and contents, in words.
    pub fn described_inputs(&self) -> BTreeMap<String, String> {
        let describe = |(buffer, fill): (&Buffer, &Fill)| {
            (buffer.name.clone(), format!("{}{:?} {fill}", buffer.element, buffer.shape))
        };
        self.inputs().map(describe).collect()
    }

    /// Whether any input is random, so that it can have values that no code has seen.
    pub fn has_random_input(&self) -> bool {
        self.inputs().any(|(_, fill)| fill.is_random())
    }

    /// The names of the inputs that come from files.
    pub fn file_inputs(&self) -> Vec<&str> {
        let from_files = self.inputs().filter(|(_, fill)| matches!(fill, Fill::File(_)));
        from_files.map(|(buffer, _)| &*buffer.name).collect()
    }

    /// The host memory of one target's process. An engine holds a model's file, its tensors and
    /// their packed forms at once.
    pub fn worker_bytes(&self) -> f64 {
        self.buffers.iter().map(bytes_of).sum::<f64>()
            + 3.0 * self.model_bytes as f64
            + self.returned_bytes
    }

    /// The memory of one target on a card: its buffers and the two right answers that it is held
    /// to, or more where that has been measured.
    pub fn card_bytes(&self) -> f64 {
        let outputs = self.buffers.iter().filter(|buffer| buffer.is_output());
        let answers_bytes = 2.0 * outputs.map(bytes_of).sum::<f64>();
        (self.worker_bytes() + answers_bytes).max(self.measured_card_bytes)
    }

    /// The host memory that one process at a time needs as well: a copy of its largest buffer on
    /// the way to or from a device, or of the buffers that its iterations change.
    pub fn copying_bytes(&self) -> f64 {
        let changed = self.inputs().map(|(buffer, _)| buffer).filter(|buffer| buffer.is_output());
        self.buffers.iter().map(bytes_of).fold(changed.map(bytes_of).sum(), f64::max)
    }

    /// The memory that all processes share: the inputs from files, and two sets of right answers
    /// and of the inputs that Python makes.
    pub fn shared_bytes(&self) -> f64 {
        let files = self.inputs().filter(|(_, fill)| matches!(fill, Fill::File(_)));
        let outputs = self.buffers.iter().filter(|buffer| buffer.is_output());
        let drawn = self.inputs().filter(|(_, fill)| matches!(fill, Fill::Drawn { .. }));
        let in_sets = outputs.chain(drawn.map(|(buffer, _)| buffer));
        files.map(|(buffer, _)| bytes_of(buffer)).sum::<f64>()
            + 2.0 * (in_sets.map(bytes_of).sum::<f64>() + self.returned_bytes)
    }
}

fn bytes_of(buffer: &Buffer) -> f64 {
    buffer.byte_len() as f64
}
