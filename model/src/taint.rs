//! Which outputs lie downstream of operators that no two engines need agree on.

use std::collections::{HashMap, HashSet};

use crate::proto::{Graph, Node};

pub fn is_random(node: &Node) -> bool {
    node.op_type.starts_with("Random") || ["Multinomial", "Bernoulli"].contains(&&*node.op_type)
}

/// Whether the number of its outputs' elements depends on its inputs' values.
pub fn selects(node: &Node) -> bool {
    ["NonZero", "NonMaxSuppression", "Unique", "Compress"].contains(&&*node.op_type)
}

/// Each output that depends on such a node, with that node's operator.
pub fn outputs_after(graph: &Graph, is_it: fn(&Node) -> bool) -> Vec<(String, String)> {
    let mut reached = HashMap::new();
    follow(graph, is_it, &mut reached);
    let of = |name: &String| Some((name.clone(), reached.get(&**name)?.to_string()));
    graph.output.iter().filter_map(|output| of(&output.name)).collect()
}

fn follow<'a>(graph: &'a Graph, is_it: fn(&Node) -> bool, reached: &mut HashMap<&'a str, &'a str>) {
    for node in &graph.node {
        let bodies = node.attribute.iter().filter_map(|attribute| attribute.graph.as_deref());
        bodies.clone().for_each(|body| follow(body, is_it, reached));
        let of_bodies = bodies.flat_map(|body| &body.output).map(|output| &output.name);
        let earlier = node.input.iter().chain(of_bodies).find_map(|name| reached.get(&**name));
        if let Some(cause) = earlier.copied().or(is_it(node).then_some(&node.op_type)) {
            let outputs = node.output.iter().filter(|name| !name.is_empty());
            reached.extend(outputs.map(|name| (&**name, cause)));
        }
    }
}

/// The outputs that a sigmoid or a tanh makes, with at most a change of layout or type after it.
pub fn squashed_outputs(graph: &Graph) -> Vec<String> {
    let mut squashed = HashSet::new();
    for node in &graph.node {
        let is_squashed = match &*node.op_type {
            "Sigmoid" | "Tanh" => true,
            "Cast" | "Flatten" | "Identity" | "Reshape" | "Squeeze" | "Transpose" | "Unsqueeze" => {
                node.input.first().is_some_and(|input| squashed.contains(input))
            }
            _ => false,
        };
        squashed.extend(node.output.first().filter(|_| is_squashed));
    }
    let names = graph.output.iter().map(|output| &output.name);
    names.filter(|name| squashed.contains(name)).cloned().collect()
}
