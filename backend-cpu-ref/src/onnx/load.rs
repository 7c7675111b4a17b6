//! Turns an ONNX file into tract's optimised plan for the shapes of its inputs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernmark_core::{Details, ElementType, Error, ErrorKind, Result};
use tract_linalg::multithread::Executor;
use tract_onnx::data_resolver::{MmapDataResolver, ModelDataResolver};
use tract_onnx::pb::{ModelProto, ValueInfoProto, type_proto};
use tract_onnx::prelude::*;
use tract_onnx::tract_core::runtime::RunOptions;
use tract_onnx::tract_core::tract_data::knobs;
use tract_onnx::{Onnx, tract_hir::infer::InferenceFact};

use super::convert::{briefly, datum_type};
use super::mend;
use crate::closure::debug_build;

pub fn details() -> Details {
    let mut details = Details::default();
    details.facts.insert("engine".into(), "tract 0.23".into());
    details.warnings.extend(debug_build());
    details
}

/// A file that has been read, and whose inputs are being given their shapes.
pub struct File<'a> {
    path: &'a Path,
    model: InferenceModel,
    /// In the order that the plan will take them.
    inputs: Vec<OutletId>,
    /// The inputs and outputs that kernmark holds in another type than their own.
    converted: Vec<String>,
    /// The names of its nodes.
    pub nodes: Vec<String>,
    pub operators: BTreeSet<String>,
}

fn refused(path: &Path, error: &TractError) -> Error {
    let message = format!("tract cannot load {}: {}", path.display(), briefly(error));
    Error::new(ErrorKind::Compile, message)
}

impl<'a> File<'a> {
    /// `branch` is a boolean input with its value. Only the branch that this picks is kept.
    pub fn read(path: &'a Path, branch: Option<(&str, bool)>) -> Result<Self> {
        if kernmark_model::is_in_ort_format(path) {
            let message =
                "tract cannot read ONNX Runtime's own format, which is for the backend `ort`";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        // The shapes that a file states for inner tensors often hold for one batch size only.
        let mut onnx =
            tract_onnx::onnx().with_ignore_output_shapes(true).with_ignore_value_info(true);
        onnx.provider = Arc::new(Weights { model: path.to_owned() });
        mend::random_operators(&mut onnx);
        let mut proto = onnx.proto_model_for_path(path).map_err(|error| refused(path, &error))?;
        if let Some((graph, (switch, value))) = proto.graph.as_mut().zip(branch) {
            mend::take_branch(graph, switch, value);
        }
        check_operators(&onnx, &proto).map_err(|error| error.at(path.display()))?;
        let model = onnx.parse(&proto, Some(".")).map_err(|error| refused(path, &error))?.model;

        let graph = proto.graph.unwrap_or_default();
        let converted = graph.input.into_iter().chain(graph.output).filter(|own| !is_plain(own));
        let converted = converted.map(|value| value.name).collect();
        let operators = graph.node.iter().map(|node| node.op_type.clone()).collect();
        let nodes = graph.node.into_iter().map(node_name).collect();
        Ok(Self { path, model, inputs: Vec::new(), converted, nodes, operators })
    }

    /// An extent that stays open.
    pub fn symbol(&self, name: &str) -> TDim {
        self.model.symbols.new_with_prefix(name).into()
    }

    fn outlet(&self, name: &str) -> Result<OutletId> {
        if self.converted.iter().any(|own| own == name) {
            let message = format!(
                "tract takes and gives only tensors of plain numbers, and `{name}` is none"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let source = || Some(self.model.node_by_name(name).ok()?.id.into());
        let outlet = self.model.find_outlet_label(name).or_else(source);
        outlet.ok_or_else(|| Error::invalid(format!("{} has no `{name}`", self.path.display())))
    }

    /// Adds the next input.
    pub fn set_input(&mut self, name: &str, element: ElementType, shape: Vec<TDim>) -> Result<()> {
        let is_named = |outlet: &&OutletId| self.model.node(outlet.node).name == name;
        let source = self.model.inputs.iter().find(is_named).copied();
        let outlet = self.outlet(name).map(|other| source.unwrap_or(other))?;
        let fact = InferenceFact::dt_shape(datum_type(element)?, shape);
        self.inputs.push(outlet);
        self.model.set_outlet_fact(outlet, fact).map_err(|error| refused(self.path, &error))
    }

    /// The state of a plan that gives these outputs.
    pub fn compile<'n>(
        mut self,
        outputs: impl Iterator<Item = &'n str>,
        executor: Executor,
    ) -> Result<TypedSimpleState> {
        let outputs = outputs.map(|name| self.outlet(name)).collect::<Result<Vec<_>>>()?;
        if outputs.is_empty() {
            let message = "no output of the model is a tensor of numbers; export it with one";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        // tract's own, finer split of a product among threads costs a convolutional net about 4%. This
        // yields to the environment, and fails only where the calling program has chosen a split.
        let _ = knobs::set_config_global("TRACT_MMM_CHUNKS_PER_THREAD", "2");
        let options = RunOptions { executor: Some(executor), ..RunOptions::default() };
        let compile = || {
            self.model.set_input_outlets(&self.inputs)?;
            self.model.select_output_outlets(&outputs)?;
            let mut model = self.model.into_typed()?;
            mend::recurrent_states(&mut model);
            let plan = TypedSimplePlan::new_with_options(model.into_optimized()?, &options)?;
            TypedSimpleState::new(&plan)
        };
        compile().map_err(|error| refused(self.path, &error))
    }
}

fn is_plain(value: &ValueInfoProto) -> bool {
    let of = value.r#type.as_ref().and_then(|of| of.value.as_ref());
    of.is_some_and(|type_proto::Value::TensorType(tensor)| {
        kernmark_model::values::is_plain(tensor.elem_type)
    })
}

/// A node's name, or like tract its first output's where it has none.
fn node_name(node: tract_onnx::pb::NodeProto) -> String {
    if node.name.is_empty() {
        node.output.into_iter().next().unwrap_or_default()
    } else {
        node.name
    }
}

/// Names the operators that tract lacks, which it would report only as a failure to infer types.
fn check_operators(onnx: &Onnx, proto: &ModelProto) -> Result<()> {
    let mut missing = std::collections::BTreeMap::new();
    for node in proto.graph.iter().flat_map(|graph| &graph.node) {
        if !onnx.op_register.0.contains_key(&node.op_type) {
            missing.entry(&node.op_type).or_insert_with(|| node_name(node.clone()));
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    let list: Vec<_> = missing.iter().map(|(op, node)| format!("{op} (node `{node}`)")).collect();
    let message = format!(
        "tract lacks the operator {}; export the model with other operators in its place",
        list.join(", ")
    );
    Err(Error::new(ErrorKind::Unsupported, message))
}

/// Finds weights in a second file. tract's own way refuses the links of a hub's cache.
struct Weights {
    model: PathBuf,
}

impl ModelDataResolver for Weights {
    fn read_bytes_from_path(
        &self,
        buffer: &mut Vec<u8>,
        path: &Path,
        offset: usize,
        length: Option<usize>,
    ) -> TractResult<()> {
        MmapDataResolver.read_bytes_from_path(buffer, path, offset, length)
    }

    fn read_external(
        &self,
        buffer: &mut Vec<u8>,
        _folder: &str,
        location: &str,
        offset: usize,
        length: Option<usize>,
    ) -> TractResult<()> {
        let path = kernmark_model::weights_path(&self.model, location)?;
        self.read_bytes_from_path(buffer, &path, offset, length)
    }
}
