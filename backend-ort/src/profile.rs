//! What the library's profile says: where each node ran, and for how long.

use std::collections::BTreeMap;
use std::path::Path;

use kernmark_core::{Error, Result};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Event {
    cat: String,
    pub name: String,
    pub ts: u64,
    pub dur: u64,
    pub args: Args,
}

/// Each tensor is an element type's name with a shape.
type Shapes = Vec<BTreeMap<String, Vec<u64>>>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Args {
    pub op_name: String,
    pub provider: String,
    /// The node of a CUDA or ROCm kernel.
    parent_name: String,
    input_type_shape: Shapes,
    output_type_shape: Shapes,
}

#[derive(Deserialize)]
pub struct Profile(pub Vec<Event>);

impl Event {
    /// The node's name, if this is the host's event for one execution of it.
    pub fn node(&self) -> Option<&str> {
        self.name.strip_suffix("_kernel_time").filter(|_| self.cat == "Node")
    }

    /// The node that queued it, if this is a kernel that CUDA's or ROCm's tracing saw.
    pub fn traced_parent(&self) -> Option<&str> {
        self.args.parent_name.strip_suffix("_kernel_time").filter(|_| self.cat == "Kernel")
    }

    /// The node that queued it, if this is a WebGPU kernel. Those are named `node&operator&program`.
    pub fn webgpu_parent(&self) -> Option<&str> {
        self.name.rsplitn(3, '&').nth(2).filter(|_| self.cat == "Api")
    }

    pub fn has_a_body(&self) -> bool {
        ["If", "Loop", "Scan", "SequenceMap", "BeamSearch", "GreedySearch"]
            .contains(&&*self.args.op_name)
    }

    pub fn is_heavy(&self) -> bool {
        ["Conv", "MatMul", "Gemm", "Attention"].iter().any(|part| self.args.op_name.contains(part))
    }

    /// The operations and the bytes of a product or a convolution.
    pub fn work(&self) -> Option<(u64, u64)> {
        let shape = |all: &'_ Shapes, index: usize| all.get(index)?.values().next().cloned();
        let (inputs, outputs) = (&self.args.input_type_shape, &self.args.output_type_shape);
        let (input, second, output) = (shape(inputs, 0)?, shape(inputs, 1), shape(outputs, 0)?);
        let (count, width) = (output.iter().product::<u64>(), *output.last()?);
        // Weights that the provider has packed are not listed.
        let weights = second.filter(|weights| weights.len() > 1);
        let (depth, packed) = match &*self.args.op_name {
            // Its channels are padded to whole blocks.
            "Conv" if self.name.ends_with("_nchwc_kernel_time") => return None,
            "Conv" | "FusedConv" | "NhwcFusedConv" => (weights?[1..].iter().product(), 0),
            "Gemm" | "FusedGemm" => (
                input.iter().product::<u64>().checked_div(output[0])?,
                u64::from(weights.is_none()),
            ),
            // Its first operand may be transposed.
            "FusedMatMul" if input.len() > 1 => {
                let rows = *output.iter().nth_back(1)?;
                let matrix = input.iter().rev().take(2).product::<u64>();
                (matrix.checked_div(rows)?, u64::from(weights.is_none()))
            }
            "MatMul" => (*input.last()?, u64::from(weights.is_none())),
            _ => return None,
        };
        let size = match &**inputs[0].keys().next()? {
            "float" => 4,
            "double" => 8,
            "float16" | "bfloat16" => 2,
            _ => return None,
        };
        let listed = inputs
            .iter()
            .chain(outputs)
            .flat_map(BTreeMap::values)
            .map(|shape| shape.iter().product::<u64>());
        Some((2 * count * depth, size * (listed.sum::<u64>() + packed * depth * width)))
    }
}

impl Profile {
    pub fn read(path: &Path) -> Result<Self> {
        let events = std::fs::read(path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        events.map_err(|error| {
            Error::unavailable(format!("cannot read ONNX Runtime's profile: {error}"))
        })
    }

    /// The host's event for each execution of a node.
    pub fn nodes(&self) -> impl Iterator<Item = &Event> {
        self.0.iter().filter(|event| event.node().is_some())
    }
}
