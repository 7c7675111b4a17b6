//! Copies of a model for checks: one with its inner tensors as outputs, and one with other weights.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use kernmark_core::ElementType;
use prost::Message;
use prost::bytes::Bytes;

use crate::ort_format;
use crate::outline::Model;
use crate::proto::{self, Attribute, Graph, Node, TensorType, Type, ValueInfo};
use crate::weights::{mapped, weight_locations, weights_path};

/// ONNX's numbers for f32, and for an attribute that is one integer.
const FLOAT: i32 = 1;
const INTEGER: i32 = 2;

/// One tensor within a model.
#[derive(Clone, Copy, Debug)]
pub struct Inner<'a> {
    /// Its name.
    pub name: &'a str,
    /// The node that makes it.
    pub node: &'a str,
}

impl Inner<'_> {
    /// The output that holds it as f32, in the copy.
    pub fn output(&self) -> String {
        format!("kernmark/{}", self.name)
    }
}

impl Model {
    /// The first output of each node that makes a tensor of numbers, in the order of the graph.
    pub fn inner_tensors(&self) -> Vec<Inner<'_>> {
        let makes_numbers = |operation: &str| {
            !["Sequence", "Optional", "ZipMap", "String"]
                .iter()
                .any(|part| operation.contains(part))
        };
        let nodes = self.nodes.iter().filter(|node| makes_numbers(&node.operation));
        let all =
            nodes.filter_map(|node| Some(Inner { name: node.outputs.first()?, node: &node.name }));
        let mut others = Vec::from_iter(self.other_outputs.iter().map(|(_, name)| &**name));
        others.extend(self.converted_outputs.iter().map(|(name, _)| &**name));
        all.filter(|own| !own.name.is_empty() && !others.contains(&own.name)).collect()
    }

    /// Writes the copy of the model at `path` into an empty folder, and returns its path. Two
    /// Protocol Buffers in a row read as one, so the new nodes are only appended.
    pub fn write_exposed(
        &self,
        path: &Path,
        tensors: &[Inner<'_>],
        folder: &Path,
    ) -> io::Result<PathBuf> {
        let mut added = Graph::default();
        for tensor in tensors {
            let to = Attribute {
                name: "to".into(),
                integer: FLOAT.into(),
                kind: INTEGER,
                ..Attribute::default()
            };
            added.node.push(Node {
                input: vec![tensor.name.into()],
                output: vec![tensor.output()],
                name: tensor.output(),
                op_type: "Cast".into(),
                attribute: vec![to],
            });
            let floats = Some(TensorType { elem_type: FLOAT, shape: None });
            let of = Some(Type { tensor: floats, ..Type::default() });
            added.output.push(ValueInfo { name: tensor.output(), of });
        }
        let (whole, graph) = read(path)?;
        let copy = folder.join("kernmark-exposed.onnx");
        let mut file = std::fs::File::create(&copy)?;
        file.write_all(&whole)?;
        file.write_all(&proto::Model { graph: Some(added) }.encode_to_vec())?;
        link_weights(path, &graph, folder).map(|()| copy)
    }
}

/// As [`Model::write_exposed`], for a copy in which `change` has had the bytes of each float weight that
/// lies in the model's own file.
pub fn write_changed(
    path: &Path,
    folder: &Path,
    change: impl Fn(ElementType, &mut [u8]),
) -> io::Result<PathBuf> {
    let (whole, graph) = read(path)?;
    let mut bytes = whole.to_vec();
    for weight in graph.initializer.iter().filter(|weight| !weight.raw.is_empty()) {
        // Decoding copies no bytes, so a weight's lie within the file's.
        let start = weight.raw.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
        let own = bytes.get_mut(start..).and_then(|rest| rest.get_mut(..weight.raw.len()));
        if let Some((element, own)) =
            proto::element(weight.data_type).filter(|own| own.is_float()).zip(own)
        {
            change(element, own);
        }
    }
    let copy = folder.join("kernmark-changed.onnx");
    std::fs::write(&copy, bytes)?;
    link_weights(path, &graph, folder).map(|()| copy)
}

fn read(path: &Path) -> io::Result<(Bytes, Graph)> {
    let whole = mapped(path)?;
    if ort_format::is_one(&whole) {
        return Err(io::Error::new(io::ErrorKind::Unsupported, "an .ort file cannot be changed"));
    }
    let graph = proto::Model::decode(whole.clone())?.graph.unwrap_or_default();
    Ok((whole, graph))
}

/// ONNX Runtime refuses a symbolic link that leads out of the model's folder.
fn link_weights(model: &Path, graph: &Graph, folder: &Path) -> io::Result<()> {
    for location in weight_locations(graph) {
        let weights = weights_path(model, &location).map_err(io::Error::other)?;
        let beside = folder.join(location);
        std::fs::create_dir_all(beside.with_file_name(""))?;
        std::fs::hard_link(weights.canonicalize()?, &beside)
            .or_else(|_| std::fs::copy(weights, &beside).map(drop))?;
    }
    Ok(())
}
