//! The nodes of a model that do work on its inputs.

use std::collections::{HashMap, HashSet};

use kernmark_core::ElementType;

use crate::proto::{Graph, element};

/// One node. Those that work on weights or shapes alone are left out, since engines fold them.
#[derive(Clone, Debug)]
pub struct Node {
    /// Its name or, where it has none, its first output's.
    pub name: String,
    /// Its operator.
    pub operation: String,
    pub(crate) outputs: Vec<String>,
    /// The indices of the nodes that it reads from.
    pub(crate) producers: Vec<usize>,
    pub(crate) consumers: Vec<usize>,
}

/// Whether an operator, ONNX's or an engine's own, is a product or a convolution.
pub(crate) fn is_heavy(operation: &str) -> bool {
    let name = operation.to_lowercase();
    ["conv", "matmul", "gemm", "einsum"].iter().any(|part| name.contains(part))
        && !name.contains("pack")
}

impl Node {
    /// Whether it is a product or a convolution.
    pub fn is_heavy(&self) -> bool {
        is_heavy(&self.operation)
    }

    /// Whether it only moves or renames elements.
    pub fn is_layout(&self) -> bool {
        ["Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Dropout"]
            .contains(&&*self.operation)
    }

    /// Whether an engine may work it out on the way out of the node before.
    pub(crate) fn is_elementwise(&self) -> bool {
        const ALL: &str = "Add Sub Mul Div Sum Pow Sqrt Erf Exp Neg Max Min Cast Clip Relu LeakyRelu PRelu Sigmoid Tanh \
                           HardSigmoid HardSwish Gelu BatchNormalization QuantizeLinear DequantizeLinear";
        self.is_layout() || ALL.split(' ').any(|name| name == self.operation)
    }
}

pub fn nodes(graph: &Graph, weights: &HashSet<&str>) -> Vec<Node> {
    let inputs =
        graph.input.iter().map(|input| &*input.name).filter(|name| !weights.contains(name));
    let mut live: HashMap<&str, Option<usize>> = inputs.map(|name| (name, None)).collect();
    let mut nodes: Vec<Node> = Vec::new();
    for node in graph.node.iter().filter(|node| !["Shape", "Size"].contains(&&*node.op_type)) {
        let read: Vec<_> =
            node.input.iter().filter_map(|name| live.get(&**name).copied()).collect();
        // The bodies of a branch or a loop read tensors that it does not list.
        if read.is_empty() && node.attribute.iter().all(|attribute| attribute.graph.is_none()) {
            continue;
        }
        let (index, producers): (_, Vec<_>) = (nodes.len(), read.into_iter().flatten().collect());
        producers.iter().for_each(|producer| nodes[*producer].consumers.push(index));
        live.extend(
            node.output.iter().filter(|name| !name.is_empty()).map(|name| (&**name, Some(index))),
        );
        let name = Some(&node.name).filter(|name| !name.is_empty()).or(node.output.first());
        nodes.push(Node {
            name: name.cloned().unwrap_or_default(),
            operation: node.op_type.clone(),
            outputs: node.output.clone(),
            producers,
            consumers: Vec::new(),
        });
    }
    nodes
}

pub fn precision(graph: &Graph) -> Option<ElementType> {
    let is_quantised = |operation: &str| {
        ["uantize", "QLinear", "Integer", "NBits"].iter().any(|part| operation.contains(part))
    };
    if graph.node.iter().any(|node| is_quantised(&node.op_type)) {
        return Some(ElementType::I8);
    }
    let casts = graph.node.iter().filter_map(|node| Some(node.attribute("to")?.integer as i32));
    let inputs = graph.input.iter().filter_map(|input| Some(input.tensor()?.elem_type));
    let types = graph.initializer.iter().map(|weight| weight.data_type).chain(casts).chain(inputs);
    let types: Vec<_> = types.filter_map(element).collect();
    [ElementType::Bf16, ElementType::F16].into_iter().find(|coarse| types.contains(coarse))
}
