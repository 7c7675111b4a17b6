//! The times of a plan's nodes, as spans.

use std::collections::HashSet;
use std::time::Instant;

use kernmark_core::{Span, SpanKind};
use tract_onnx::tract_core::internal::{Cost, TDim, TypedModel, TypedNode};
use tract_onnx::tract_core::ops::matmul::optimized::{MatMulOperand, OptMatMul, ProtoFusedSpec};

#[derive(Default)]
pub struct Recording {
    iterations: u64,
    evaluations: Vec<Evaluation>,
}

struct Evaluation {
    node: usize,
    iteration: u64,
    start: Instant,
    end: Instant,
}

impl Recording {
    pub fn reserve(&mut self, evaluations: usize) {
        self.evaluations.reserve(evaluations);
    }

    pub fn begin_iteration(&mut self) {
        self.iterations += 1;
    }

    /// Records a node that has just ended. Inputs and weights are nodes too, but do no work.
    pub fn push(&mut self, node: &TypedNode, start: Instant) {
        let (end, iteration) = (Instant::now(), self.iterations - 1);
        if !node.inputs.is_empty() {
            self.evaluations.push(Evaluation { node: node.id, iteration, start, end });
        }
    }

    pub fn spans(&self, model: &TypedModel, source_nodes: &[String]) -> Vec<Span> {
        let source_nodes: HashSet<&str> = source_nodes.iter().map(|name| &**name).collect();
        let work: Vec<_> = model.nodes().iter().map(|node| work(model, node)).collect();
        let span = |evaluation: &Evaluation| {
            let &Evaluation { node, iteration, start, end } = evaluation;
            let node = model.node(node);
            let mut span = Span::new(&node.name, SpanKind::Layer, (end - start).as_nanos() as u64);
            span.track = "cpu".into();
            span.start_ns = Some((start - self.evaluations[0].start).as_nanos() as u64);
            span.iteration = Some(iteration);
            span.attributes.operation = Some(node.op.name().into_owned());
            span.attributes.nodes.extend(source(&node.name, &source_nodes).map(String::from));
            (span.attributes.flops, span.attributes.bytes) = work[node.id].unzip();
            span
        };
        self.evaluations.iter().map(span).collect()
    }
}

/// The operations and the bytes of a product or a convolution.
fn work(model: &TypedModel, node: &TypedNode) -> Option<(u64, u64)> {
    let name = node.op.name();
    ["MatMul", "Conv", "EinSum"]
        .iter()
        .find(|heavy| name.contains(*heavy) && !name.contains("Pack"))?;
    let (inputs, outputs) = model.node_facts(node.id).ok()?;
    let costs = node.op.cost(&inputs).ok()?;
    let products = costs
        .iter()
        .filter(|(cost, _)| matches!(cost, Cost::FMA(_)))
        .map(|(_, count)| count.to_i64().ok());
    let sizes = inputs.iter().chain(&outputs).map(|fact| fact.mem_size());
    let bytes = sizes.chain(packed_weights(node)).map(|size| size.to_i64().ok());
    let (products, bytes) = (products.sum::<Option<i64>>()?, bytes.sum::<Option<i64>>()?);
    (products > 0).then_some((2 * products as u64, bytes as u64))
}

/// The sizes of the weights that a product holds itself, which are not among its inputs.
fn packed_weights(node: &TypedNode) -> impl Iterator<Item = TDim> {
    let steps = node.op_as::<OptMatMul>().into_iter().flat_map(|product| &product.micro_ops);
    let operands = steps.flat_map(|step| match step {
        ProtoFusedSpec::AddMatMul { a, b, .. } => vec![a, b],
        _ => Vec::new(),
    });
    operands.flat_map(|operand| match operand {
        MatMulOperand::Const(weights) => weights.exotic_fact().buffer_sizes(),
        MatMulOperand::Input(_) => Default::default(),
    })
}

/// The node that a layer is named after: tract adds suffixes to it, each after a `.` or a `#`.
fn source<'a>(layer: &'a str, nodes: &HashSet<&str>) -> Option<&'a str> {
    let stems = layer.rmatch_indices(['.', '#']).map(|(end, _)| &layer[..end]);
    std::iter::once(layer).chain(stems).find(|stem| nodes.contains(stem))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_layer_belongs_to_the_longest_node_name_that_starts_it() {
        let nodes = ["n1", "block", "block.0/Conv"].into();
        assert_eq!(super::source("block.0/Conv.im2col.1", &nodes), Some("block.0/Conv"));
        assert_eq!(super::source("n10.pack", &nodes), None);
    }
}
