//! Finds the nodes of an original model that a converted or quantised one's nodes stand for.

use std::collections::HashMap;

use crate::align::longest_within;
use crate::outline::Model;

/// A node of the original model.
#[derive(Clone, Copy, Debug)]
pub struct Twin<'a> {
    /// Its name.
    pub name: &'a str,
    /// Whether it is a product, and the converted model's node only prepares or finishes its work.
    pub is_only_served: bool,
}

impl Model {
    /// For the names of its nodes, their twins in `original`.
    pub fn twins_in<'a>(&'a self, original: &'a Self) -> HashMap<&'a str, Twin<'a>> {
        let theirs = original.nodes.iter().enumerate();
        let names: HashMap<_, _> =
            theirs.clone().map(|(index, node)| (&*node.name, index)).collect();
        let outputs: HashMap<_, _> =
            theirs.filter_map(|(index, node)| Some((&**node.outputs.first()?, index))).collect();

        // A quantiser keeps names where it can, and adds a suffix to those of the products.
        let mut twins = Vec::new();
        for node in &self.nodes {
            let renamed = || longest_within(&node.name, &names).filter(|_| node.is_heavy());
            let by_output = || outputs.get(&**node.outputs.first()?).copied();
            twins.push(names.get(&*node.name).copied().or_else(renamed).or_else(by_output));
        }
        // What it adds to convert a tensor belongs to the node that needs the conversion: the one
        // after it, unless it turns a product's integers back into floats.
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let is_own = |other: &&usize| {
                self.nodes[**other].is_heavy() && node.operation != "DynamicQuantizeLinear"
            };
            let of_product =
                node.producers.iter().filter(is_own).find_map(|producer| twins[*producer]);
            let of_consumer = node.consumers.iter().find_map(|consumer| twins[*consumer]);
            twins[index] = twins[index].or(of_product).or(of_consumer);
        }
        let mut found = HashMap::new();
        for (node, twin) in self.nodes.iter().zip(twins) {
            let Some(twin) = twin.map(|index| &original.nodes[index]) else { continue };
            let is_only_served = twin.is_heavy() && !node.is_heavy();
            found.insert(&*node.name, Twin { name: &twin.name, is_only_served });
        }
        found
    }
}
