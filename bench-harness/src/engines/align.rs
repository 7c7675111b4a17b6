//! Sets the layers of several engines side by side.

use std::collections::HashMap;

use indexmap::IndexMap;
use kernmark_model::{EngineLayer, Model};

use super::{AlignedRow, Alignment};
use crate::TargetResult;

/// Gives each layer of a profiled model its source nodes.
pub fn trace_layers(row: &mut TargetResult, model: &Model) {
    let told: Vec<_> = row
        .layers
        .iter()
        .map(|layer| EngineLayer {
            name: &layer.name,
            operation: layer.operation.as_deref().unwrap_or_default(),
            nodes: &layer.nodes,
        })
        .collect();
    let sources = model.sources(&told);
    for (layer, places) in
        row.layers.iter_mut().zip(sources).filter(|(_, places)| !places.is_empty())
    {
        layer.nodes = places.into_iter().map(|place| model.nodes[place].name.clone()).collect();
    }
}

/// The layers of one case's rows, each with its model, if several were profiled.
pub fn align(columns: &[(&TargetResult, &Model)]) -> Option<Alignment> {
    let columns: Vec<_> = columns.iter().filter(|(row, _)| !row.layers.is_empty()).collect();
    if columns.len() < 2 {
        return None;
    }
    let nodes = columns.iter().rev().flat_map(|(_, model)| &model.nodes);
    let known: HashMap<_, _> = nodes.map(|node| (&*node.name, node)).collect();
    let layers = || {
        columns
            .iter()
            .enumerate()
            .flat_map(|(column, (row, _))| row.layers.iter().map(move |layer| (column, layer)))
    };

    // Layers that share a node form one row.
    let mut leaders: IndexMap<&str, usize> = IndexMap::new();
    fn leader(leaders: &mut IndexMap<&str, usize>, mut place: usize) -> usize {
        while leaders[place] != place {
            leaders[place] = leaders[leaders[place]];
            place = leaders[place];
        }
        place
    }
    for (_, layer) in layers() {
        let mut first = None;
        for name in &layer.nodes {
            let next = leaders.len();
            let place = *leaders.entry(name).or_insert(next);
            let own = leader(&mut leaders, place);
            leaders[own] = *first.get_or_insert(own);
        }
    }

    let empty = |name: &str, operation: Option<&String>| AlignedRow {
        name: name.into(),
        operation: operation.cloned(),
        nodes: Vec::new(),
        mean_ns: vec![None; columns.len()],
    };
    let mut rows: IndexMap<Result<usize, &str>, AlignedRow> = IndexMap::new();
    for (column, layer) in layers() {
        let place = layer.nodes.first().and_then(|name| leaders.get_index_of(&**name));
        let key = place.map(|place| leader(&mut leaders, place)).ok_or(&*layer.name);
        let row = rows.entry(key).or_insert_with(|| empty(&layer.name, layer.operation.as_ref()));
        *row.mean_ns[column].get_or_insert(0.0) += layer.mean_ns;
        let new: Vec<_> =
            layer.nodes.iter().filter(|name| !row.nodes.contains(name)).cloned().collect();
        row.nodes.extend(new);
    }
    let mut operations: IndexMap<String, AlignedRow> = IndexMap::new();
    for row in rows.values_mut() {
        let members = row.nodes.iter().filter_map(|name| known.get(&**name));
        if let Some(node) = members.min_by_key(|node| (!node.is_heavy(), node.is_layout())) {
            (row.name, row.operation) = (node.name.clone(), Some(node.operation.clone()));
        }
        let operation = row.operation.clone().unwrap_or_else(|| "other".into());
        let total = operations
            .entry(operation.clone())
            .or_insert_with(|| empty(&operation, row.operation.as_ref()));
        for (sum, ns) in total.mean_ns.iter_mut().zip(&row.mean_ns) {
            *sum = ns.map(|ns| ns + sum.unwrap_or(0.0)).or(*sum);
        }
    }
    let targets = columns.iter().map(|(row, _)| row.id.clone()).collect();
    Some(Alignment {
        targets,
        rows: by_difference(rows.into_values()),
        operations: by_difference(operations.into_values()),
    })
}

fn by_difference(rows: impl Iterator<Item = AlignedRow>) -> Vec<AlignedRow> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by(|a, b| b.difference_ns().total_cmp(&a.difference_ns()));
    rows
}
