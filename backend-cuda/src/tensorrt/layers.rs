//! An engine's layers with their source nodes, from the builder's log or the inspector.

use kernmark_core::CompiledLayer;
use kernmark_model::{EngineLayer, Model};

/// The nodes that a text names as `[ONNX Layer: x]`.
fn named_nodes(text: &str) -> Vec<String> {
    let own = |part: &str| {
        let marked = part.split(['\u{1e}', '\u{1f}']).next()?;
        Some(marked[..marked.rfind(']')?].to_owned())
    };
    text.split("[ONNX Layer: ").skip(1).filter_map(own).collect()
}

fn layer(name: &str, nodes: Vec<String>) -> CompiledLayer {
    let mut layer = CompiledLayer::default();
    (layer.name, layer.nodes) = (name.into(), nodes);
    layer
}

/// TensorRT lists the engine's layers, and those inside each part that its fusing compiler made.
pub fn from_log(messages: &[String], model: &Model) -> Vec<CompiledLayer> {
    let lines = || messages.iter().flat_map(|message| message.lines());
    let inner = lines().filter_map(|line| {
        let (name, rest) = line.strip_prefix("Name: ")?.split_once(", LayerType: ")?;
        Some(layer(name, named_nodes(rest)))
    });
    let mut layers: Vec<_> = inner.collect();
    let outer = lines().filter_map(|line| {
        line.strip_prefix("Layer(")?.split_once("): ")?.1.split(", Tactic: ").next()
    });
    let has_inner = !layers.is_empty();
    layers.extend(
        outer
            .filter(|name| !has_inner || !name.starts_with("{ForeignNode"))
            .map(|name| layer(name, Vec::new())),
    );

    let told: Vec<_> = layers
        .iter()
        .map(|layer| EngineLayer { name: &layer.name, operation: "", nodes: &layer.nodes })
        .collect();
    let sources = model.sources(&told);
    for (layer, indices) in
        layers.iter_mut().zip(sources).filter(|(layer, _)| layer.nodes.is_empty())
    {
        layer.nodes = indices.into_iter().map(|index| model.nodes[index].name.clone()).collect();
    }
    layers
}

/// Each layer with its type. An engine that was built without detail lists only names, and gives none.
pub fn from_inspector(json: &[u8]) -> Vec<(CompiledLayer, String)> {
    let document: serde_json::Value = serde_json::from_slice(json).unwrap_or_default();
    let each = |entry: &serde_json::Value| {
        let text = |key: &str| entry[key].as_str();
        Some((
            layer(text("Name")?, named_nodes(text("Metadata").unwrap_or_default())),
            text("LayerType")?.into(),
        ))
    };
    document["Layers"].as_array().into_iter().flatten().filter_map(each).collect()
}
