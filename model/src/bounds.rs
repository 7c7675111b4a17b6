//! How large an integer input may be before it indexes past the end of a table.

use std::collections::{HashMap, HashSet};

use crate::proto::{Graph, Node};

/// Operations whose output holds values of their first input, only moved about.
const MOVES: [&str; 12] = [
    "Cast",
    "Expand",
    "Flatten",
    "Gather",
    "Identity",
    "Pad",
    "Reshape",
    "Slice",
    "Split",
    "Squeeze",
    "Tile",
    "Transpose",
];

/// Operations whose output has the shape of their first input.
const KEEPS_SHAPE: [&str; 4] = ["Cast", "DequantizeLinear", "Identity", "QuantizeLinear"];

/// A graph and its subgraphs, indexed for following an input to the tables that it reaches.
#[derive(Default)]
pub struct Tables<'a> {
    /// A dimension that is not known is not positive.
    shapes: HashMap<&'a str, Vec<i64>>,
    /// Each tensor's readers, with its place among their inputs.
    readers: HashMap<&'a str, Vec<(&'a Node, usize)>>,
}

impl<'a> Tables<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let mut tables = Self::default();
        tables.add(graph);
        tables
    }

    fn add(&mut self, graph: &'a Graph) {
        for value in graph.input.iter().chain(&graph.value_info) {
            if let Some(shape) = value.tensor().and_then(|tensor| tensor.shape.as_ref()) {
                let dims = shape.dim.iter().map(|dim| dim.value.unwrap_or(0));
                self.shapes.insert(&value.name, dims.collect());
            }
        }
        self.shapes.extend(graph.initializer.iter().map(|t| (&*t.name, t.dims.clone())));
        for node in &graph.node {
            for (place, input) in node.input.iter().enumerate() {
                self.readers.entry(input).or_default().push((node, place));
            }
            let shape = match &*node.op_type {
                "Constant" => node.attribute("value").and_then(|a| Some(&a.tensor.as_ref()?.dims)),
                op if KEEPS_SHAPE.contains(&op) => self.shape(node, 0),
                _ => None,
            };
            if let (Some(shape), Some(output)) = (shape.cloned(), node.output.first()) {
                self.shapes.insert(output, shape);
            }
            for subgraph in node.attribute.iter().filter_map(|a| a.graph.as_ref()) {
                self.add(subgraph);
            }
        }
    }

    fn shape(&self, node: &Node, place: usize) -> Option<&Vec<i64>> {
        self.shapes.get(&**node.input.get(place)?)
    }

    /// The extent along `axis` of a node's input.
    fn rows(&self, node: &Node, place: usize, axis: i64) -> Option<u64> {
        let shape = self.shape(node, place)?;
        let axis = if axis < 0 { axis.checked_add(shape.len() as i64)? } else { axis };
        u64::try_from(*shape.get(usize::try_from(axis).ok()?)?).ok().filter(|rows| *rows > 0)
    }

    /// The rows of the smallest table that the values of `input` index.
    pub fn bound(&self, input: &str) -> Option<u64> {
        let (mut open, mut seen, mut bounds) = (vec![input], HashSet::from([input]), Vec::new());
        while let Some(tensor) = open.pop() {
            for &(node, place) in self.readers.get(tensor).into_iter().flatten() {
                let axis = |name| node.attribute(name).map_or(0, |axis| axis.integer);
                let moved = match (&*node.op_type, place) {
                    ("Gather" | "GatherElements", 1) => {
                        bounds.extend(self.rows(node, 0, axis("axis")));
                        false
                    }
                    ("GatherBlockQuantized", 1) => {
                        bounds.extend(self.rows(node, 0, axis("gather_axis")));
                        false
                    }
                    // Word ids index the third input and segment ids the fifth.
                    ("EmbedLayerNormalization", 0 | 1) => {
                        bounds.extend(self.rows(node, 2 + 2 * place, 0));
                        false
                    }
                    ("Concat", _) | ("Where", 1 | 2) | ("Unsqueeze", 0) => true,
                    (op, place) => place == 0 && MOVES.contains(&op),
                };
                if moved {
                    open.extend(node.output.iter().map(|o| &**o).filter(|o| seen.insert(o)));
                }
            }
        }
        bounds.into_iter().min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::{Attribute, Tensor};

    fn node(op: &str, inputs: &[&str], output: &str) -> Node {
        let input = inputs.iter().map(|name| name.to_string()).collect();
        Node {
            name: String::new(),
            input,
            output: vec![output.into()],
            op_type: op.into(),
            attribute: vec![],
        }
    }

    fn table(name: &str, dims: &[i64]) -> Tensor {
        Tensor { name: name.into(), dims: dims.into(), ..Tensor::default() }
    }

    #[test]
    fn ids_are_followed_through_moves_to_the_smallest_table() {
        let mut along_columns = node("Gather", &["wide", "cast"], "b");
        let axis = Attribute { name: "axis".into(), integer: -1, ..Attribute::default() };
        along_columns.attribute.push(axis);
        let graph = Graph {
            initializer: vec![table("packed", &[500, 8]), table("wide", &[3, 70])],
            node: vec![
                node("DequantizeLinear", &["packed"], "words"),
                node("Reshape", &["ids", "shape"], "flat"),
                node("Gather", &["words", "flat"], "a"),
                node("Cast", &["other"], "cast"),
                node("Gather", &["words", "other"], "c"),
                along_columns,
                node("Shape", &["mask"], "extent"),
                node("Gather", &["words", "extent"], "d"),
            ],
            ..Graph::default()
        };
        let tables = Tables::new(&graph);
        assert_eq!(["ids", "other", "mask"].map(|i| tables.bound(i)), [Some(500), Some(70), None]);
    }
}
