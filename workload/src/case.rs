//! A workload with every axis resolved.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernmark_core::script::Function;
use kernmark_core::{
    Body, Buffer, BufferId, Device, ElementType, Error, Result, Role, Tensor, Warning,
};
use kernmark_host::sources::with_includes;
use kernmark_model::Model;
use serde::Serialize;

use crate::tree::Trees;
use crate::{Fill, OutputRule, Point, Policy, Tolerance, Trials, suggestion};

/// A manifest, a model or a builder's workload, expanded into its cases.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Workload {
    pub name: String,
    pub path: Option<PathBuf>,
    pub kind: Kind,
    pub cases: Vec<Arc<Case>>,
    /// What the user should hear of before the run.
    pub notices: Vec<String>,
    /// The files that its manifest names.
    pub named_files: BTreeSet<PathBuf>,
    /// For a Python file, the models that are variants of its reference.
    pub exports: Vec<Workload>,
}

/// What a workload was read from. Nothing after the first phase asks.
#[derive(Clone, Debug)]
pub enum Kind {
    /// A manifest, or a builder's workload.
    Manifest,
    /// An ONNX file, named by itself.
    Model,
    /// A Python file, which has no cases until its interpreter has outlined it.
    Functions(Box<Function>),
    /// A problem in KernelBench's format, with its reference.
    Problem(Box<Function>),
}

impl Workload {
    /// One that is no more than this case.
    pub fn of_case(name: &str, case: Case) -> Self {
        Self::named(Some(name.into()), None, Kind::Manifest, vec![case])
    }

    /// The files that it is known to read before anything is compiled.
    pub fn files(&self) -> BTreeSet<PathBuf> {
        let code = self.cases.iter().take(1).flat_map(|case| case.all_code());
        let steps =
            code.flat_map(|own| &own.bodies).flat_map(|(_, body)| body.steps().unwrap_or_default());
        let mut seen = BTreeSet::new();
        let distinct =
            steps.filter(|step| seen.insert(Vec::from_iter(step.sources().map(|own| &own.path))));
        distinct.flat_map(with_includes).chain(self.named_files.clone()).collect()
    }

    pub(crate) fn named(
        name: Option<String>,
        path: Option<&Path>,
        kind: Kind,
        cases: Vec<Case>,
    ) -> Self {
        let stem = || path.and_then(Path::file_stem).unwrap_or_default().to_string_lossy().into();
        Self {
            name: name.filter(|name| !name.is_empty()).unwrap_or_else(stem),
            path: path.map(Path::to_owned),
            kind,
            cases: cases.into_iter().map(Arc::new).collect(),
            notices: Vec::new(),
            named_files: BTreeSet::new(),
            exports: Vec::new(),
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
    /// What shapes the inputs after they are filled.
    pub preparation: Option<Preparation>,
    /// The contents of `expected` files, by the buffer's index.
    pub expected: Vec<(usize, Arc<Tensor>)>,
    pub tolerance: Tolerance,
    /// In its place, for outputs of a type.
    pub tolerances_by_type: Vec<(ElementType, Tolerance)>,
    /// For the outputs that have any.
    pub rules: BTreeMap<BufferId, OutputRule>,
    pub policy: Policy,
    /// Whether only running it can tell its buffers. No such case is planned.
    pub needs_survey: bool,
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
    /// The size of what a Python function returns, or of a decoder's logits.
    pub returned_bytes: f64,
    /// What a Python process was seen to hold on its card.
    pub measured_card_bytes: f64,
    /// Why all of its targets are skipped, if they are.
    pub skipped: Option<&'static str>,
    pub warnings: Vec<Warning>,
}

/// The user's code that shapes a case's inputs on the host.
#[derive(Clone, Debug, Serialize)]
pub struct Preparation {
    /// It has one body.
    pub code: Configuration,
    /// The buffers that it names. What it leaves in the inputs among them is the input of all variants.
    pub buffers: Vec<BufferId>,
}

/// The tensors that the user gave for one run of a model.
#[derive(Clone, Debug, Default, Serialize)]
pub struct InputSet {
    /// The name of its file.
    pub name: String,
    /// One for each input.
    pub tensors: Vec<Option<Arc<Tensor>>>,
    /// One for each output, or none.
    pub expected: Vec<Option<Arc<Tensor>>>,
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
    /// Its nodes, where it has any. Its file decides them.
    #[serde(skip)]
    pub graph: Option<Arc<Model>>,
    /// Those that hold wherever it runs.
    pub warnings: Vec<Warning>,
    /// Its own, where they differ from the case's. It may destroy an input. A model's outputs may have
    /// other names, and its floats another width.
    pub buffers: Option<Vec<Buffer>>,
    /// Where its Python code has turned out to run.
    pub device: Option<Device>,
    /// Where it is of a commit, the user's work tree and that commit's.
    #[serde(skip)]
    pub trees: Option<Trees>,
    /// Whether it runs only on the inputs that the checks have, and never on new values.
    pub has_no_new_values: bool,
}

impl Case {
    /// Notes that its code is a commit's.
    pub fn set_trees(&mut self, trees: Option<&Trees>) {
        self.configurations.iter_mut().for_each(|own| own.trees = trees.cloned());
    }

    /// The case of one configuration that is a file of its own, with that file as the reference.
    pub fn of_configuration(&self, index: usize) -> Self {
        let buffers = self.buffers_of(&self.configurations[index]).to_vec();
        let mut case =
            Self { buffers, reference: Some(index), expected: Vec::new(), ..self.clone() };
        case.policy.allows_approximations = false;
        case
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
        let outputs = self.inputs().count()..;
        case.expected =
            outputs.zip(&set.expected).filter_map(|(id, own)| Some((id, own.clone()?))).collect();
        case
    }

    /// What one output is held to, where it has its buffer's type.
    pub fn rule(&self, id: BufferId) -> OutputRule {
        self.rule_for(id, self.buffers[id].element)
    }

    /// Its own tolerance comes first, then its type's, and then the case's.
    pub fn rule_for(&self, id: BufferId, element: ElementType) -> OutputRule {
        let mut rule = self.rules.get(&id).cloned().unwrap_or_default();
        let of_type = self.tolerances_by_type.iter().find(|(own, _)| *own == element);
        let of_type = of_type.map(|(_, tolerance)| *tolerance).unwrap_or_default();
        rule.tolerance = rule.tolerance.or(of_type).or(self.tolerance);
        rule
    }

    /// Takes tolerances that each name an output or an element type.
    pub fn take_tolerances(&mut self, named: &BTreeMap<String, Tolerance>) -> Result<()> {
        for (name, tolerance) in named {
            let outputs = || self.buffers.iter().enumerate().filter(|(_, own)| own.is_output());
            if let Some((id, _)) = outputs().find(|(_, own)| own.name == *name) {
                let rule = self.rules.entry(id).or_default();
                rule.tolerance = tolerance.or(rule.tolerance);
            } else if let Some(element) = ElementType::named(name) {
                self.tolerances_by_type.push((element, *tolerance));
            } else {
                let hint = suggestion(name, outputs().map(|(_, own)| &*own.name));
                return Err(Error::invalid(format!(
                    "a tolerance names `{name}`, which is no output and no element type; {hint}"
                )));
            }
        }
        Ok(())
    }

    /// Lets one configuration destroy these inputs. They are then written before each iteration.
    pub fn let_overwrite(&mut self, configuration: usize, inputs: &[BufferId]) {
        let mut buffers = self.buffers.clone();
        inputs.iter().for_each(|id| buffers[*id].role = Role::InOut);
        if !inputs.is_empty() {
            self.configurations[configuration].buffers = Some(buffers);
        }
    }

    /// Whether any configuration may destroy an input.
    pub fn is_any_input_overwritten(&self) -> bool {
        let own =
            self.configurations.iter().filter_map(|configuration| configuration.buffers.as_ref());
        own.flat_map(|own| own.iter().zip(&self.buffers)).any(|(own, usual)| own.role != usual.role)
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
            let is_prepared = self.prepared_inputs().any(|id| self.buffers[id].name == buffer.name);
            let then = if is_prepared { ", prepared" } else { "" };
            (buffer.name.clone(), format!("{}{:?} {fill}{then}", buffer.element, buffer.shape))
        };
        self.inputs().map(describe).collect()
    }

    /// The inputs that its preparation names.
    pub fn prepared_inputs(&self) -> impl Iterator<Item = BufferId> {
        let named = self.preparation.iter().flat_map(|own| &own.buffers).copied();
        named.filter(|id| self.buffers[*id].is_input())
    }

    /// The variants' code, and the preparation's.
    pub fn all_code(&self) -> impl Iterator<Item = &Configuration> {
        self.configurations.iter().chain(self.preparation.iter().map(|own| &own.code))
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

    /// The memory that all processes share: the inputs from files, two sets of right answers and of
    /// the inputs that Python makes, the answers of two trials or a candidate's five, and an answer
    /// that is being compared.
    pub fn shared_bytes(&self) -> f64 {
        let files = self.inputs().filter(|(_, fill)| matches!(fill, Fill::File(_)));
        let outputs = self.buffers.iter().filter(|buffer| buffer.is_output());
        let drawn = self.inputs().filter(|(_, fill)| matches!(fill, Fill::Drawn { .. }));
        let answers = match self.policy.trials {
            Trials::None => 2.0,
            _ if self.policy.is_trusted => 5.0,
            _ => 8.0,
        };
        let prepared = self.prepared_inputs().map(|id| bytes_of(&self.buffers[id]));
        files.map(|(buffer, _)| bytes_of(buffer)).sum::<f64>()
            + answers * prepared.sum::<f64>()
            + 2.0 * drawn.map(|(buffer, _)| bytes_of(buffer)).sum::<f64>()
            + answers * (outputs.map(bytes_of).sum::<f64>() + self.returned_bytes)
    }
}

fn bytes_of(buffer: &Buffer) -> f64 {
    buffer.byte_len() as f64
}
