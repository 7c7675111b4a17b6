//! Turns an ONNX file into tract's optimised plan for fixed input shapes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernmark_core::{Buffer, Error, ErrorKind, Result, Role};
use tract_linalg::multithread::Executor;
use tract_onnx::data_resolver::{MmapDataResolver, ModelDataResolver};
use tract_onnx::pb::ModelProto;
use tract_onnx::prelude::*;
use tract_onnx::tract_core::runtime::RunOptions;
use tract_onnx::tract_core::tract_data::knobs;
use tract_onnx::{Onnx, tract_hir::infer::InferenceFact};

use super::convert::{briefly, datum_type};
use super::mend;

/// The plan's state, and the names of the file's nodes.
pub fn load(
    path: &Path,
    buffers: &[Buffer],
    executor: Executor,
) -> Result<(TypedSimpleState, Vec<String>)> {
    let refused = |error: TractError| {
        let message = format!("tract cannot load {}: {}", path.display(), briefly(&error));
        Error::new(ErrorKind::Compile, message)
    };
    // The shapes that a file states for inner tensors often hold for one batch size only.
    let mut onnx = tract_onnx::onnx().with_ignore_output_shapes(true).with_ignore_value_info(true);
    onnx.provider = Arc::new(Weights { model: path.to_owned() });
    mend::random_operators(&mut onnx);
    let proto = onnx.proto_model_for_path(path).map_err(refused)?;
    check_operators(&onnx, &proto).map_err(|error| error.at(path.display()))?;
    let mut model = onnx.parse(&proto, Some(".")).map_err(refused)?.model;
    let nodes = proto.graph.into_iter().flat_map(|graph| graph.node).map(node_name).collect();

    let (inputs, outputs): (Vec<_>, Vec<_>) = buffers.iter().partition(|b| b.role == Role::In);
    for (index, input) in inputs.into_iter().enumerate() {
        let fact = InferenceFact::dt_shape(datum_type(input.element)?, &input.shape);
        model.set_input_fact(index, fact).map_err(refused)?;
    }
    let outlet = |output: &Buffer| {
        let source = || Some(model.node_by_name(&output.name).ok()?.id.into());
        model.find_outlet_label(&output.name).or_else(source).ok_or_else(|| {
            Error::invalid(format!("{} has no output `{}`", path.display(), output.name))
        })
    };
    let outlets = outputs.into_iter().map(outlet).collect::<Result<Vec<_>>>()?;
    if outlets.is_empty() {
        let message = "no output of the model is a tensor of numbers; export it with one";
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    model.select_output_outlets(&outlets).map_err(refused)?;

    // tract's own, finer split of a product among threads costs a convolutional net about 4%. This
    // yields to the environment, and fails only where the calling program has chosen a split.
    let _ = knobs::set_config_global("TRACT_MMM_CHUNKS_PER_THREAD", "2");
    let options = RunOptions { executor: Some(executor), ..RunOptions::default() };
    let mut model = model.into_typed().map_err(refused)?;
    mend::recurrent_states(&mut model);
    let model = model.into_optimized().map_err(refused)?;
    let plan = TypedSimplePlan::new_with_options(model, &options).map_err(refused)?;
    Ok((TypedSimpleState::new(&plan).map_err(refused)?, nodes))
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
