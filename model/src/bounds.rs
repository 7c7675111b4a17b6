//! How large an integer input may be before it indexes past the end of a table.

use std::collections::HashMap;
use std::rc::Rc;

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

/// For each tensor, the rows of the smallest table that its values index.
pub fn index_bounds(graph: &Graph) -> HashMap<&str, u64> {
    let mut tables = Tables::default();
    tables.add(graph);
    tables.bounds()
}

/// A graph and its subgraphs, indexed for following a table's indices back to where they came from.
#[derive(Default)]
struct Tables<'a> {
    /// A dimension that is not known is not positive. A chain of casts shares one shape.
    shapes: HashMap<&'a str, Rc<[i64]>>,
    nodes: Vec<&'a Node>,
    /// The nodes that write each tensor, by their index in `nodes`. Subgraphs may repeat a name.
    writers: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Tables<'a> {
    fn add(&mut self, graph: &'a Graph) {
        for value in graph.input.iter().chain(&graph.value_info) {
            if let Some(shape) = value.tensor().and_then(|tensor| tensor.shape.as_ref()) {
                let dims = shape.dim.iter().map(|dim| dim.value.unwrap_or(0));
                self.shapes.insert(&value.name, dims.collect());
            }
        }
        self.shapes.extend(graph.initializer.iter().map(|t| (&*t.name, t.dims[..].into())));
        for node in &graph.node {
            for output in &node.output {
                self.writers.entry(output).or_default().push(self.nodes.len());
            }
            self.nodes.push(node);
            if let (Some(shape), Some(output)) = (self.output_shape(node), node.output.first()) {
                self.shapes.insert(output, shape);
            }
            for subgraph in node.attribute.iter().filter_map(|a| a.graph.as_ref()) {
                self.add(subgraph);
            }
        }
    }

    fn output_shape(&self, node: &Node) -> Option<Rc<[i64]>> {
        match &*node.op_type {
            "Constant" => Some(node.attribute("value")?.tensor.as_ref()?.dims[..].into()),
            op if KEEPS_SHAPE.contains(&op) => self.input_shape(node, 0).cloned(),
            _ => None,
        }
    }

    fn input_shape(&self, node: &Node, input: usize) -> Option<&Rc<[i64]>> {
        self.shapes.get(&**node.input.get(input)?)
    }

    /// The extent along `axis` of a node's input.
    fn rows(&self, node: &Node, input: usize, axis: i64) -> Option<u64> {
        let shape = self.input_shape(node, input)?;
        let axis = if axis < 0 { axis.checked_add(shape.len() as i64)? } else { axis };
        u64::try_from(*shape.get(usize::try_from(axis).ok()?)?).ok().filter(|rows| *rows > 0)
    }

    /// The rows of the table that this input of a node indexes, if it indexes one.
    fn indexed_rows(&self, node: &Node, input: usize) -> Option<u64> {
        let axis = |name| node.attribute(name).map_or(0, |axis| axis.integer);
        match (&*node.op_type, input) {
            ("Gather" | "GatherElements", 1) => self.rows(node, 0, axis("axis")),
            ("GatherBlockQuantized", 1) => self.rows(node, 0, axis("gather_axis")),
            // Word ids index the third input and segment ids the fifth.
            ("EmbedLayerNormalization", 0 | 1) => self.rows(node, 2 + 2 * input, 0),
            _ => None,
        }
    }

    /// Each tensor that indexes a table, after that table's rows.
    fn indices(&self) -> Vec<(u64, &'a str)> {
        let mut indices = Vec::new();
        for node in &self.nodes {
            for (input, name) in node.input.iter().enumerate() {
                indices.extend(self.indexed_rows(node, input).map(|rows| (rows, &**name)));
            }
        }
        indices
    }

    /// Walks back from the smallest table first. The first bound to reach a tensor is then its
    /// least, so no node is visited twice however many inputs lead to it.
    fn bounds(&self) -> HashMap<&'a str, u64> {
        let mut indices = self.indices();
        indices.sort_unstable();
        let mut bounds = HashMap::new();
        let mut is_visited = vec![false; self.nodes.len()];
        for (rows, tensor) in indices {
            let mut open = vec![tensor];
            while let Some(tensor) = open.pop() {
                if bounds.contains_key(tensor) {
                    continue;
                }
                bounds.insert(tensor, rows);
                for &writer in self.writers.get(tensor).into_iter().flatten() {
                    if !is_visited[writer] {
                        is_visited[writer] = true;
                        open.extend(moved_inputs(self.nodes[writer]));
                    }
                }
            }
        }
        bounds
    }
}

/// The inputs whose values a node's outputs hold.
fn moved_inputs(node: &Node) -> impl Iterator<Item = &str> {
    let is_moved = |input: usize| match (&*node.op_type, input) {
        ("Concat", _) | ("Where", 1 | 2) | ("Unsqueeze", 0) => true,
        (op, input) => input == 0 && MOVES.contains(&op),
    };
    node.input
        .iter()
        .enumerate()
        .filter(move |(input, _)| is_moved(*input))
        .map(|(_, name)| &**name)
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
        let bounds = index_bounds(&graph);
        let found = ["ids", "other", "mask"].map(|input| bounds.get(input).copied());
        assert_eq!(found, [Some(500), Some(70), None]);
    }
}
