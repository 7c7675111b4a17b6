//! Finds the nodes of a model that each layer of an engine came from. docs/models.md has the rules.

use std::collections::{HashMap, HashSet, VecDeque};

use crate::graph::{Node, is_heavy};
use crate::outline::Model;

/// Engines give some fused layers no name but their kind's. Each kind holds one of these operators.
const SIGNS: [(&str, &[&str]); 5] = [
    ("Attention", &["Softmax"]),
    ("LayerNorm", &["LayerNormalization", "Sqrt"]),
    ("QuickGelu", &["Sigmoid"]),
    ("FastGelu", &["Tanh"]),
    ("Gelu", &["Erf", "Gelu"]),
];

/// How far from its sign such a layer reaches.
const REACH: usize = 5;

/// Names that are longer are not searched for, which bounds the work on a long layer name.
const LONGEST_NAME: usize = 400;

/// A layer as an engine tells of it.
#[derive(Clone, Copy, Debug)]
pub struct EngineLayer<'a> {
    /// Its name.
    pub name: &'a str,
    /// What the engine says it does.
    pub operation: &'a str,
    /// The source nodes that the engine names.
    pub nodes: &'a [String],
}

struct Search<'a> {
    nodes: &'a [Node],
    layers: &'a [EngineLayer<'a>],
    /// For each layer, its nodes.
    found: Vec<Vec<usize>>,
    /// For each node, the last layer that has it.
    owners: Vec<Option<usize>>,
}

impl Model {
    /// For each of an engine's layers, in the order that they run, its indices in [`Model::nodes`].
    pub fn sources(&self, layers: &[EngineLayer<'_>]) -> Vec<Vec<usize>> {
        let (found, owners) = (vec![Vec::new(); layers.len()], vec![None; self.nodes.len()]);
        let mut search = Search { nodes: &self.nodes, layers, found, owners };
        search.by_name();
        search.back_to_heavy_nodes();
        search.forwards(
            |node| {
                node.producers.len() == 1
                    && ["Add", "BatchNormalization"].contains(&&*node.operation)
            },
            true,
        );
        search.by_sign();
        search.forwards(Node::is_elementwise, false);
        search.found.iter_mut().for_each(|nodes| nodes.sort_unstable());
        search.found
    }
}

impl Search<'_> {
    fn give(&mut self, layer: usize, node: usize) {
        if self.owners[node].is_none() || !self.found[layer].contains(&node) {
            self.found[layer].push(node);
        }
        self.owners[node] = self.owners[node].max(Some(layer));
    }

    fn by_name(&mut self) {
        let (nodes, layers) = (self.nodes.iter().enumerate(), self.layers);
        let tensors = nodes
            .clone()
            .flat_map(|(index, node)| node.outputs.iter().map(move |name| (&**name, index)));
        let names: HashMap<_, _> =
            tensors.chain(nodes.map(|(index, node)| (&*node.name, index))).collect();
        for (index, layer) in layers.iter().enumerate() {
            let own = layer.nodes.iter().filter_map(|name| names.get(&**name).copied());
            let anchor =
                layer.nodes.is_empty().then(|| longest_within(layer.name, &names)).flatten();
            own.chain(anchor).for_each(|node| self.give(index, node));
        }
    }

    /// A product is often named after the last node that was fused into it.
    fn back_to_heavy_nodes(&mut self) {
        let heavy: Vec<_> = (0..self.layers.len())
            .filter(|layer| is_heavy(self.layers[*layer].operation))
            .collect();
        let mut claimed = vec![false; self.nodes.len()];
        heavy.iter().flat_map(|layer| &self.found[*layer]).for_each(|node| claimed[*node] = true);
        for layer in heavy {
            if self.found[layer].iter().any(|node| self.nodes[*node].is_heavy()) {
                continue;
            }
            let mut paths: VecDeque<_> = self.found[layer].iter().map(|node| vec![*node]).collect();
            // Only the first path to a node is followed: there can be billions of others.
            let mut reached: HashSet<_> = self.found[layer].iter().copied().collect();
            while let Some(path) = paths.pop_front() {
                let last = &self.nodes[path[path.len() - 1]];
                if last.is_heavy() {
                    for node in path {
                        claimed[node] = true;
                        self.give(layer, node);
                    }
                    break;
                } else if last.is_elementwise() && path.len() < 12 {
                    let open = last.producers.iter().filter(|node| !claimed[**node]);
                    let open = open.filter(|node| reached.insert(**node));
                    paths.extend(open.map(|node| [&path[..], &[*node]].concat()));
                }
            }
        }
    }

    /// Gives each node that has no layer to the latest one that it reads from.
    fn forwards(&mut self, is_fusable: impl Fn(&Node) -> bool, only_after_heavy: bool) {
        for (index, node) in self.nodes.iter().enumerate() {
            let fits = |producer: &&usize| !only_after_heavy || self.nodes[**producer].is_heavy();
            let latest = node
                .producers
                .iter()
                .filter(fits)
                .filter_map(|producer| self.owners[*producer])
                .max();
            if let Some(layer) = latest.filter(|_| self.owners[index].is_none() && is_fusable(node))
            {
                self.give(layer, index);
            }
        }
    }

    /// Pairs nameless layers with their signs in order, if there are as many of each, and lets all
    /// grow at one pace into the nodes around them.
    fn by_sign(&mut self) {
        let mut front = VecDeque::new();
        for (kind, signs) in SIGNS {
            let is_kind = |layer: &usize| {
                self.found[*layer].is_empty() && self.layers[*layer].operation.contains(kind)
            };
            let is_sign = |node: &usize| {
                self.owners[*node].is_none() && signs.contains(&&*self.nodes[*node].operation)
            };
            let layers: Vec<_> = (0..self.layers.len()).filter(is_kind).collect();
            let nodes: Vec<_> = (0..self.nodes.len()).filter(is_sign).collect();
            for (&layer, &node) in layers.iter().zip(&nodes).filter(|_| layers.len() == nodes.len())
            {
                self.give(layer, node);
                front.push_back((layer, node, if kind == "Attention" { 2 * REACH } else { REACH }));
            }
        }
        while let Some((layer, node, left)) = front.pop_front() {
            let (node, is_attention) =
                (&self.nodes[node], self.layers[layer].operation.contains("Attention"));
            // Every attention reads one mask, which is none's own.
            let own = node
                .producers
                .iter()
                .filter(|next| !is_attention || self.nodes[**next].consumers.len() == 1);
            for &next in own.chain(&node.consumers) {
                if left > 0
                    && self.owners[next].is_none()
                    && (is_attention || !self.nodes[next].is_heavy())
                {
                    self.give(layer, next);
                    front.push_back((layer, next, left - 1));
                }
            }
        }
    }
}

/// The longest of the names that stands in a layer's name as whole words.
pub(crate) fn longest_within(layer: &str, names: &HashMap<&str, usize>) -> Option<usize> {
    // ONNX Runtime numbers the nodes that it makes, and old exporters number tensors.
    let layer = layer.split("_token_").next().unwrap_or(layer);
    let gaps = layer.char_indices().filter(|(_, c)| !c.is_alphanumeric());
    let mut cuts: Vec<_> =
        gaps.flat_map(|(at, c)| [at, at + c.len_utf8()]).chain([0, layer.len()]).collect();
    cuts.sort_unstable();
    let parts = cuts.iter().enumerate().flat_map(|(index, &start)| {
        cuts[index..]
            .iter()
            .take_while(move |end| *end - start <= LONGEST_NAME)
            .map(move |&end| (start, &layer[start..end]))
    });
    let is_telling = |(start, part): &(usize, &str)| {
        !part.is_empty() && (*start == 0 || part.parse::<u64>().is_err())
    };
    parts
        .filter(is_telling)
        .filter_map(|(_, part)| Some((part.len(), *names.get(part)?)))
        .max()
        .map(|(_, node)| node)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_counts_only_as_whole_words() {
        let names = [("r1", 0), ("r12", 1), ("/a/Conv", 2), ("/a/Conv_1", 3), ("211", 4)].into();
        let layers = [
            "r12_nchwc",
            "r123",
            "fused /a/Conv_1/Fusion",
            "/a/Conv_token_1",
            "Transpose_211",
            "211_nchwc",
        ];
        assert_eq!(
            layers.map(|layer| super::longest_within(layer, &names)),
            [Some(1), None, Some(3), Some(2), None, Some(4)]
        );
    }
}
