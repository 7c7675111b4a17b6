//! The strings that a graph knows, so that generated ones find something in its tables.

use std::collections::HashSet;

use crate::proto::Graph;

/// Where ONNX's operators list the strings that they look up.
const TABLES: [&str; 4] = ["cats_strings", "keys_strings", "pool_strings", "classes_strings"];

const MOST_WORDS: usize = 1000;

/// Those of the first table that an input's values reach.
pub fn known_for(graph: &Graph, input: &str) -> Vec<Vec<u8>> {
    let mut reached = HashSet::from([input]);
    for node in &graph.node {
        if !node.input.iter().any(|name| reached.contains(&**name)) {
            continue;
        }
        if let Some(table) = TABLES.iter().find_map(|name| node.attribute(name)) {
            return table.texts.iter().take(MOST_WORDS).cloned().collect();
        }
        reached.extend(node.output.iter().map(String::as_str));
    }
    Vec::new()
}
