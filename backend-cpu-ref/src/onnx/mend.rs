//! Holds tract to ONNX's meaning where it has another.

use tract_onnx::Onnx;
use tract_onnx::model::ParsingContext;
use tract_onnx::pb::NodeProto;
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
