//! What an ONNX file says, with no engine. Internal to kernmark: nothing here is kept stable.
//!
//! ```
//! let refusal = kernmark_model::Model::read("Cargo.toml".as_ref()).unwrap_err();
//! assert!(refusal.to_string().contains("not an ONNX model"));
//! ```

mod align;
mod bounds;
mod graph;
mod proto;

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::path::{Component, Path, PathBuf};

use kernmark_core::{ElementType, Error, Result};
use prost::Message;

pub use align::EngineLayer;
pub use graph::Node;
use proto::{Graph, ValueInfo};

/// The outline of a model. Its weights are never read.
#[derive(Clone, Debug)]
pub struct Model {
    /// What a caller must feed. Weights that the file lists among its inputs are left out.
    pub inputs: Vec<Input>,
    /// The outputs that are tensors of a known element type.
    pub outputs: Vec<(String, ElementType)>,
    /// The names of the other outputs.
    pub other_outputs: Vec<String>,
    /// The size of the file and of those that hold its weights.
    pub file_bytes: u64,
    /// The other files that hold its weights.
    pub weight_files: Vec<PathBuf>,
    /// The coarsest type that it computes in, where that is coarser than f32.
    pub precision: Option<ElementType>,
    /// The nodes that depend on its inputs' values, each after those that it reads from.
    pub nodes: Vec<Node>,
}

/// A true input.
#[derive(Clone, Debug)]
pub struct Input {
    /// Its name in the graph.
    pub name: String,
    /// The type of its elements.
    pub element: ElementType,
    /// Its dimensions, unless the file leaves even their number open.
    pub dims: Option<Vec<Dim>>,
    /// The rows of the smallest table that it indexes.
    pub index_bound: Option<u64>,
}

/// One dimension of an input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dim {
    /// Set by the file.
    Fixed(usize),
    /// Left open, under a name that other inputs may share.
    Named(String),
    /// Left open.
    Open,
}

impl Model {
    /// Reads a model's outline, and checks that the files of its weights are there.
    pub fn read(path: &Path) -> Result<Self> {
        Self::outline(path).map_err(|error| error.at(path.display()))
    }

    fn outline(path: &Path) -> Result<Self> {
        let unreadable = |error| Error::invalid(format!("cannot read the model: {error}"));
        let file = File::open(path).map_err(unreadable)?;
        // SAFETY: the map is only read, within this function. As with every ONNX engine, the file
        // must not be cut short by another process in that moment.
        let bytes = unsafe { memmap2::Mmap::map(&file) }.map_err(unreadable)?;
        if bytes.starts_with(b"version https://git-lfs") {
            return Err(Error::invalid("this is a Git LFS pointer; run `git lfs pull` first"));
        }
        let not_a_model = |why: &dyn std::fmt::Display| {
            Error::invalid(format!(
                "not an ONNX model, or cut short ({why}); export or download it again"
            ))
        };
        let graph = (proto::Model::decode(&*bytes).map_err(|error| not_a_model(&error))?.graph)
            .filter(|graph| !graph.output.is_empty())
            .ok_or_else(|| not_a_model(&"it holds no graph with outputs"))?;

        let sparse = graph.sparse_initializer.iter().filter_map(|sparse| sparse.values.as_ref());
        let weights: HashSet<&str> =
            graph.initializer.iter().chain(sparse).map(|weight| &*weight.name).collect();
        let tables = bounds::Tables::new(&graph);
        let inputs = (graph.input.iter().filter(|input| !weights.contains(&*input.name)))
            .map(|input| read_input(input, &tables))
            .collect::<Result<_>>()?;
        let (mut outputs, mut other_outputs) = (Vec::new(), Vec::new());
        for output in &graph.output {
            match output.tensor().and_then(|tensor| element(tensor.elem_type)) {
                Some(element) => outputs.push((output.name.clone(), element)),
                None => other_outputs.push(output.name.clone()),
            }
        }
        let (weight_files, sizes): (_, Vec<_>) = weight_files(&graph, path)?.into_iter().unzip();
        let file_bytes = bytes.len() as u64 + sizes.iter().sum::<u64>();
        let (precision, nodes) = (graph::precision(&graph), graph::nodes(&graph, &weights));
        Ok(Self { inputs, outputs, other_outputs, file_bytes, weight_files, precision, nodes })
    }
}

fn read_input(input: &ValueInfo, tables: &bounds::Tables<'_>) -> Result<Input> {
    let name = &input.name;
    let typed = input.tensor().and_then(|tensor| Some((tensor, element(tensor.elem_type)?)));
    let (tensor, element) = typed.ok_or_else(|| {
        Error::invalid(format!(
            "input `{name}` is not a tensor of floats, integers or booleans, so it cannot be \
             generated; export the model without the step that takes it"
        ))
    })?;
    let dim = |dim: &proto::Dimension| match (dim.value.map(usize::try_from), &*dim.param) {
        (Some(Ok(extent @ 1..)), _) => Dim::Fixed(extent),
        (_, "" | "?") => Dim::Open,
        (_, name) => Dim::Named(name.into()),
    };
    Ok(Input {
        name: name.clone(),
        element,
        dims: tensor.shape.as_ref().map(|shape| shape.dim.iter().map(dim).collect()),
        index_bound: if element.is_float() { None } else { tables.bound(name) },
    })
}

/// The element type that ONNX's `TensorProto.DataType` numbers so.
fn element(data_type: i32) -> Option<ElementType> {
    use ElementType::*;
    Some(match data_type {
        1 => F32,
        2 => U8,
        3 => I8,
        4 => U16,
        5 => I16,
        6 => I32,
        7 => I64,
        9 => Bool,
        10 => F16,
        11 => F64,
        12 => U32,
        13 => U64,
        16 => Bf16,
        _ => return None,
    })
}

/// Each with its size.
fn weight_files(graph: &Graph, model: &Path) -> Result<Vec<(PathBuf, u64)>> {
    let entries = graph.initializer.iter().flat_map(|weight| &weight.external_data);
    let locations: BTreeSet<&str> =
        entries.filter(|entry| entry.key == "location").map(|entry| &*entry.value).collect();
    let size = |location| {
        let path = weights_path(model, location)?;
        path.metadata().map(|file| (path.clone(), file.len())).map_err(|error| {
            Error::invalid(format!(
                "its weights are in {}, which cannot be read ({error}); put that file beside it",
                path.display()
            ))
        })
    };
    locations.into_iter().map(size).collect()
}

/// Where the weights are that a model names by `location`.
///
/// The name may not leave the model's folder, but it may be a link that does: in a hub's cache, a
/// model and its weights are links from one folder to files with other names elsewhere. Where the
/// model alone is a link, the weights are beside its target.
pub fn weights_path(model: &Path, location: &str) -> Result<PathBuf> {
    let within = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    if !Path::new(location).components().all(within) {
        return Err(Error::invalid(format!(
            "its weights are said to be in `{location}`, outside its folder; save it again with \
             the weights beside it"
        )));
    }
    let beside = model.with_file_name(location);
    let beside_target = model.canonicalize().ok().map(|target| target.with_file_name(location));
    Ok(beside_target.filter(|path| !beside.exists() && path.exists()).unwrap_or(beside))
}
