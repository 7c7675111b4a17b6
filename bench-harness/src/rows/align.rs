//! Sets the layers of several engines side by side.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use kernmark_model::{EngineLayer, Model, Node, Twin};
use kernmark_results::{AlignedRow, Alignment, Layer, TargetResult};

/// Gives each layer of a profiled model its source nodes, and their operations. `shapes` are the inputs'.
pub fn trace_layers(row: &mut TargetResult, model: &Model, shapes: &[Vec<usize>]) {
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
    count_operations(&mut row.layers, &sources, |node| model.operations(node, shapes));
    for (layer, indices) in
        row.layers.iter_mut().zip(sources).filter(|(_, indices)| !indices.is_empty())
    {
        layer.nodes = indices.into_iter().map(|index| model.nodes[index].name.clone()).collect();
    }
}

/// An engine's own count, which may include padding, stays only where the graph's is not known. A node
/// that has several layers counts for the longest.
fn count_operations(
    layers: &mut [Layer],
    sources: &[Vec<usize>],
    operations: impl Fn(usize) -> Option<f64>,
) {
    let mut order: Vec<_> = (0..layers.len()).collect();
    let has_count = |index: &usize| layers[*index].flops.is_some();
    order.sort_by(|a, b| {
        has_count(b).cmp(&has_count(a)).then(layers[*b].mean_ns.total_cmp(&layers[*a].mean_ns))
    });
    let mut counted = HashSet::new();
    for index in order {
        let all: Option<Vec<_>> = sources[index].iter().map(|node| operations(*node)).collect();
        let Some(all) = all.filter(|all| all.iter().any(|own| *own > 0.0)) else { continue };
        let new = sources[index].iter().zip(all).filter(|(node, _)| counted.insert(**node));
        layers[index].flops = Some(new.map(|(_, own)| own).sum()).filter(|sum| *sum > 0.0);
    }
}

/// The layers of one case's rows, each with its model, if several were profiled.
pub fn align(columns: &[(&TargetResult, &Model)]) -> Option<Alignment> {
    let columns: Vec<_> = columns.iter().filter(|(row, _)| !row.layers.is_empty()).collect();
    if columns.len() < 2 {
        return None;
    }
    let mut layers = Vec::new();
    for (column, (row, model)) in columns.iter().enumerate() {
        let twins = model.twins_in(columns[0].1);
        layers.extend(row.layers.iter().map(|layer| (column, in_terms_of(&twins, layer))));
    }
    let nodes = columns.iter().rev().flat_map(|(_, model)| &model.nodes);
    let nodes: HashMap<_, _> = nodes.map(|node| (&*node.name, node)).collect();
    let (mut rows, row_of_layer) = rows_of(&layers, columns.len());
    for row in &mut rows {
        name_after_heaviest_node(row, &nodes);
    }

    let mut alignment = Alignment::default();
    alignment.targets = columns.iter().map(|(row, _)| row.id.clone()).collect();
    alignment.operations = by_difference(sums_by_operation(&rows, columns.len()));
    alignment.charged = charges(&layers, row_of_layer.iter().map(|row| &rows[*row]), columns.len());
    alignment.rows = by_difference(rows);
    Some(alignment)
}

/// A layer with the first model's nodes in place of its own, as far as they have twins there.
fn in_terms_of(twins: &HashMap<&str, Twin<'_>>, layer: &Layer) -> Layer {
    let twin_of = |node: &String| twins.get(&**node).copied();
    let name_of = |node: &String| twin_of(node).map_or(node.clone(), |twin| twin.name.into());
    // One conversion may serve several products, and must not join their rows.
    let is_sure = |node: &&String| twin_of(node).is_none_or(|twin| !twin.is_only_served);
    let mut nodes: IndexSet<_> = layer.nodes.iter().filter(is_sure).map(name_of).collect();
    if nodes.is_empty() {
        nodes.extend(layer.nodes.first().map(name_of));
    }
    let mut layer = layer.clone();
    layer.nodes = nodes.into_iter().collect();
    layer
}

/// Source nodes, in sets that are joined where one layer holds nodes of both.
#[derive(Default)]
struct NodeSets<'a> {
    /// For each node, the index of another of its set. One node of each set has its own.
    links: IndexMap<&'a str, usize>,
}

impl<'a> NodeSets<'a> {
    /// A number that only the nodes of this one's set have.
    fn set_of(&mut self, node: &'a str) -> usize {
        let next = self.links.len();
        let mut index = *self.links.entry(node).or_insert(next);
        while self.links[index] != index {
            self.links[index] = self.links[self.links[index]];
            index = self.links[index];
        }
        index
    }

    fn join(&mut self, nodes: &'a [String]) {
        let Some(first) = nodes.first().map(|node| self.set_of(node)) else { return };
        for node in nodes {
            let own = self.set_of(node);
            self.links[own] = first;
        }
    }
}

fn empty_row(name: &str, operation: Option<&String>, columns: usize) -> AlignedRow {
    let mut row = AlignedRow::default();
    row.name = name.into();
    row.operation = operation.cloned();
    row.mean_ns = vec![None; columns];
    row.spread_ns = vec![None; columns];
    row
}

/// Layers that share a node form one row. Those with no node go by their names. With the rows
/// comes the index of each layer's.
fn rows_of(layers: &[(usize, Layer)], columns: usize) -> (Vec<AlignedRow>, Vec<usize>) {
    let mut sets = NodeSets::default();
    for (_, layer) in layers {
        sets.join(&layer.nodes);
    }
    let (mut rows, mut row_of_layer) = (IndexMap::new(), Vec::new());
    for (column, layer) in layers {
        let set_or_name = layer.nodes.first().map(|node| sets.set_of(node)).ok_or(&layer.name);
        let entry = rows.entry(set_or_name);
        row_of_layer.push(entry.index());
        let row =
            entry.or_insert_with(|| empty_row(&layer.name, layer.operation.as_ref(), columns));
        add(&mut row.mean_ns[*column], Some(layer.mean_ns));
        add(&mut row.spread_ns[*column], layer.spread_ns);
        let new: Vec<_> =
            layer.nodes.iter().filter(|name| !row.nodes.contains(name)).cloned().collect();
        row.nodes.extend(new);
    }
    (rows.into_values().collect(), row_of_layer)
}

fn name_after_heaviest_node(row: &mut AlignedRow, nodes: &HashMap<&str, &Node>) {
    let members = row.nodes.iter().filter_map(|name| nodes.get(&**name));
    if let Some(node) = members.min_by_key(|node| (!node.is_heavy(), node.is_layout())) {
        row.name.clone_from(&node.name);
        row.operation = Some(node.operation.clone());
    }
}

fn sums_by_operation(rows: &[AlignedRow], columns: usize) -> Vec<AlignedRow> {
    let mut totals = IndexMap::new();
    for row in rows {
        let name = or_other(&row.operation);
        let total =
            totals.entry(name).or_insert_with(|| empty_row(name, row.operation.as_ref(), columns));
        for column in 0..columns {
            add(&mut total.mean_ns[column], row.mean_ns[column]);
            add(&mut total.spread_ns[column], row.spread_ns[column]);
        }
    }
    totals.into_values().collect()
}

fn or_other(operation: &Option<String>) -> &str {
    operation.as_deref().unwrap_or("other")
}

/// The layers' times by what their engine calls them, and by the operation of the row that has each.
fn charges<'a>(
    layers: &[(usize, Layer)],
    rows: impl Iterator<Item = &'a AlignedRow>,
    columns: usize,
) -> Vec<AlignedRow> {
    let mut totals = IndexMap::new();
    for ((column, layer), row) in layers.iter().zip(rows) {
        let (name, charged_to) = (or_other(&layer.operation), or_other(&row.operation));
        let total = totals
            .entry((name, charged_to))
            .or_insert_with(|| empty_row(name, Some(&charged_to.into()), columns));
        add(&mut total.mean_ns[*column], Some(layer.mean_ns));
        add(&mut total.spread_ns[*column], layer.spread_ns);
    }
    let longest_ns = |row: &AlignedRow| row.mean_ns.iter().flatten().fold(0.0, |a, b| b.max(a));
    totals.sort_by(|_, a, _, b| longest_ns(b).total_cmp(&longest_ns(a)));
    totals.into_values().collect()
}

fn add(sum: &mut Option<f64>, ns: Option<f64>) {
    if let Some(ns) = ns {
        *sum.get_or_insert(0.0) += ns;
    }
}

/// One stall makes a large difference of means, and a larger spread. Such rows go last.
fn by_difference(mut rows: Vec<AlignedRow>) -> Vec<AlignedRow> {
    rows.sort_by(|a, b| b.difference_ns().total_cmp(&a.difference_ns()));
    rows.sort_by_key(AlignedRow::is_within_spread);
    rows
}
