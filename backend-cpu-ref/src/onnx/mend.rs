//! Holds tract to ONNX's meaning where it has another.

use tract_onnx::Onnx;
use tract_onnx::model::ParsingContext;
use tract_onnx::pb::{GraphProto, NodeProto};
use tract_onnx::prelude::*;
use tract_onnx::tract_core::ops::gru_seq::GruSeq;
use tract_onnx::tract_core::ops::logic::IfThenElse;
use tract_onnx::tract_core::ops::scan::Scan;
use tract_onnx::tract_hir::infer::InferenceOp;

/// tract tells `RandomNormalLike` from `RandomNormal` by how the node's name ends, not its operator's.
pub fn random_operators(onnx: &mut Onnx) {
    fn named_like(
        context: &ParsingContext<'_>,
        node: &NodeProto,
    ) -> TractResult<(Box<dyn InferenceOp>, Vec<String>)> {
        let renamed = NodeProto { name: node.op_type.clone(), ..node.clone() };
        context.framework.op_register.0["RandomNormal"](context, &renamed)
    }
    if onnx.op_register.0.contains_key("RandomNormal") {
        onnx.op_register.insert("RandomNormalLike", named_like);
        onnx.op_register.insert("RandomUniformLike", named_like);
    }
}

/// tract is made for streams, and carries a recurrent layer's state from one run into the next.
pub fn recurrent_states(model: &mut TypedModel) {
    for node in model.nodes_mut() {
        if let Some(scan) = node.op_as_mut::<Scan>() {
            scan.reset_every_turn = true;
            recurrent_states(&mut scan.body);
        } else if let Some(gru) = node.op_as_mut::<GruSeq>() {
            gru.reset_every_turn = true;
        } else if let Some(branch) = node.op_as_mut::<IfThenElse>() {
            recurrent_states(&mut branch.then_body);
            recurrent_states(&mut branch.else_body);
        }
    }
}

/// Puts one branch in the place of each `If` that the input `switch` steers. tract would want both
/// branches to fit the same shapes, which those of a merged decoder do not.
pub fn take_branch(graph: &mut GraphProto, switch: &str, value: bool) {
    let wanted = if value { "then_branch" } else { "else_branch" };
    for mut node in std::mem::take(&mut graph.node) {
        let is_steered =
            node.op_type == "If" && node.input.first().is_some_and(|own| own == switch);
        let attribute = node.attribute.iter_mut().find(|own| is_steered && own.name == wanted);
        let Some(branch) = attribute.and_then(|own| own.g.take()) else {
            graph.node.push(node);
            continue;
        };
        graph.initializer.extend(branch.initializer);
        graph.node.extend(branch.node);
        let renamed = branch
            .output
            .into_iter()
            .zip(node.output)
            .filter(|(inner, outer)| inner.name != *outer);
        graph.node.extend(renamed.map(|(inner, outer)| NodeProto {
            op_type: "Identity".into(),
            input: vec![inner.name],
            output: vec![outer],
            ..NodeProto::default()
        }));
    }
}
