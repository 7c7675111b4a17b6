//! Reads the outline of a model from its file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use kernmark_core::{ElementType, Error, Result};
use prost::Message;

use crate::bounds::index_bounds;
use crate::graph::{self, Node};
use crate::input::{Input, read_input};
use crate::proto::{self, element};
use crate::size::Rule;
use crate::test_data::Container;
use crate::weights::{mapped, refuse_a_pointer, weight_file, weight_locations};
use crate::{decoder, denormal, ort_format, shapes, taint, values, words};

/// The outline of a model.
#[derive(Clone, Debug, Default)]
pub struct Model {
    /// What a caller must feed. Weights that the file lists among its inputs are left out.
    pub inputs: Vec<Input>,
    /// The outputs that can be [held](crate::values), each with the type that it is held in.
    pub outputs: Vec<(String, ElementType)>,
    /// Those of them that are no plain tensors of that type.
    pub converted_outputs: Vec<(String, Container)>,
    /// The other outputs, each with its place among all.
    pub other_outputs: Vec<(usize, String)>,
    /// The size of the file and of those that hold its weights.
    pub file_bytes: u64,
    /// The other files that hold its weights.
    pub weight_files: Vec<PathBuf>,
    /// The coarsest type that it computes in, where that is coarser than f32.
    pub precision: Option<ElementType>,
    /// The nodes that depend on its inputs' values, each after those that it reads from.
    pub nodes: Vec<Node>,
    /// What its graph requires of its inputs' open dimensions.
    pub rules: Vec<Rule>,
    /// The outputs that depend on a random operator, each with that operator.
    pub random_outputs: Vec<(String, String)>,
    /// The outputs whose shapes may depend on the inputs' values, each with the operator that selects.
    pub selected_outputs: Vec<(String, String)>,
    /// The outputs that a sigmoid or a tanh makes.
    pub squashed_outputs: Vec<String>,
    /// The outputs that are strings.
    pub text_outputs: Vec<String>,
    /// The weights that have many denormal values, each with their share.
    pub denormal_weights: Vec<(String, f64)>,
    /// What a merged decoder's branches require. Each holds only where its branch runs.
    pub(crate) branch_rules: Vec<Rule>,
    pub(crate) products: shapes::Products,
}

impl Model {
    /// Reads a model's outline, and checks that the files of its weights are there.
    pub fn read(path: &Path) -> Result<Self> {
        Self::outline(path).map_err(|error| error.at(path.display()))
    }

    /// The operations of the node at this index where the inputs have these shapes, if it is a product or
    /// a convolution whose shapes can be followed. Other nodes have 0.
    pub fn operations(&self, node: usize, shapes: &[Vec<usize>]) -> Option<f64> {
        let node = &self.nodes[node];
        if !graph::is_heavy(&node.operation) {
            return Some(0.0);
        }
        let factors = self.products.get(node.outputs.first()?)?;
        factors.iter().try_fold(2.0, |all, size| Some(all * size.at(shapes)? as f64))
    }

    fn outline(path: &Path) -> Result<Self> {
        let unreadable = |error| Error::invalid(format!("cannot read the model: {error}"));
        let bytes = mapped(path).map_err(unreadable)?;
        refuse_a_pointer(&bytes)?;
        let not_a_model = |why: &dyn std::fmt::Display| {
            Error::invalid(format!(
                "not an ONNX model, or cut short ({why}); export or download it again"
            ))
        };
        let graph = match ort_format::is_one(&bytes) {
            true => ort_format::graph(&bytes),
            false => {
                proto::Model::decode(bytes.clone()).map_err(|error| not_a_model(&error))?.graph
            }
        };
        let graph = graph
            .filter(|graph| !graph.output.is_empty())
            .ok_or_else(|| not_a_model(&"it holds no graph with outputs"))?;

        let sparse = graph.sparse_initializer.iter().filter_map(|sparse| sparse.values.as_ref());
        let weights: HashSet<&str> =
            graph.initializer.iter().chain(sparse).map(|weight| &*weight.name).collect();
        let bounds = index_bounds(&graph);
        let mut inputs: Vec<_> =
            (graph.input.iter().filter(|input| !weights.contains(&*input.name)))
                .map(|input| read_input(input, bounds.get(&*input.name).copied()))
                .collect::<Result<_>>()?;
        for input in inputs.iter_mut().filter(|input| input.is_text) {
            input.words = words::known_for(&graph, &input.name);
        }
        let weight_locations = weight_locations(&graph);
        let files = weight_locations.iter().map(|location| weight_file(path, location));
        let (weight_files, sizes): (_, Vec<_>) = files.collect::<Result<_>>()?;
        let shapes::Followed { rules, branch_rules, products } = shapes::follow(&graph, &inputs);
        let mut model = Self {
            rules: [decoder::rules(&inputs), rules].concat(),
            branch_rules,
            products,
            inputs,
            file_bytes: bytes.len() as u64 + sizes.iter().sum::<u64>(),
            weight_files,
            precision: graph::precision(&graph),
            nodes: graph::nodes(&graph, &weights),
            random_outputs: taint::outputs_after(&graph, taint::is_random),
            selected_outputs: taint::outputs_after(&graph, taint::selects),
            squashed_outputs: taint::squashed_outputs(&graph),
            text_outputs: (graph.output.iter())
                .filter(|own| own.tensor().is_some_and(|own| own.elem_type == crate::proto::STRING))
                .map(|own| own.name.clone())
                .collect(),
            denormal_weights: denormal::denormal_weights(&graph, path),
            ..Self::default()
        };
        graph.output.iter().enumerate().for_each(|(place, output)| model.add_output(place, output));
        Ok(model)
    }

    fn add_output(&mut self, place: usize, output: &proto::ValueInfo) {
        let name = output.name.clone();
        let Some((of, held)) = output.of.as_ref().and_then(|of| Some((of, values::held_type(of)?)))
        else {
            return self.other_outputs.push((place, name));
        };
        let converted = match &of.tensor {
            Some(tensor) => element(tensor.elem_type).is_none().then_some(Container::Tensor),
            None if of.map.is_some() => Some(Container::Map),
            None => Some(Container::Sequence),
        };
        self.converted_outputs.extend(converted.map(|container| (name.clone(), container)));
        self.outputs.push((name, held));
    }
}
