//! What holds of the reader for any file. The files are random, from fixed seeds.
//!
//! Nothing here is timed. Some files are large enough that work in the square of their size would
//! show as a test that seems to hang.

use prost::Message;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;

use super::memory::peak_of;
use crate::align::EngineLayer;
use crate::outline::Model;
use crate::proto::{self, Attribute, Graph, Node, Tensor, ValueInfo};

const I64: i32 = 7;

const OPERATIONS: [&str; 28] = [
    "Conv",
    "AveragePool",
    "GlobalMaxPool",
    "Gemm",
    "Flatten",
    "Range",
    "Shape",
    "Slice",
    "Squeeze",
    "Unsqueeze",
    "Transpose",
    "Div",
    "Gather",
    "GatherBlockQuantized",
    "EmbedLayerNormalization",
    "Concat",
    "Where",
    "Cast",
    "Reshape",
    "Constant",
    "Shape",
    "If",
    "Add",
    "Sum",
    "MatMul",
    "Softmax",
    "Erf",
    "",
];

/// So few that nodes share them, also in circles.
const NAMES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "é/1", ""];

const NUMBERS: [i64; 8] = [0, 1, 2, -1, 10, 500, i64::MAX, i64::MIN];

fn encoded(graph: Graph) -> Vec<u8> {
    proto::Model { graph: Some(graph) }.encode_to_vec()
}

fn value(name: &str, dims: &[i64]) -> ValueInfo {
    let dim = dims.iter().map(|extent| proto::Dimension { value: Some(*extent), param: "".into() });
    let shape = Some(proto::Shape { dim: dim.collect() });
    let tensor = Some(proto::TensorType { elem_type: I64, shape });
    ValueInfo { name: name.into(), of: Some(proto::Type { tensor, ..Default::default() }) }
}

fn node(operation: &str, inputs: &[&str], output: &str) -> Node {
    Node {
        input: inputs.iter().map(ToString::to_string).collect(),
        output: vec![output.into()],
        op_type: operation.into(),
        ..Node::default()
    }
}

fn table(name: &str, dims: Vec<i64>) -> Tensor {
    Tensor { name: name.into(), dims, ..Tensor::default() }
}

fn some<T>(random: &mut Random, most: usize, mut make: impl FnMut(&mut Random) -> T) -> Vec<T> {
    (0..random.random_range(0..=most)).map(|_| make(random)).collect()
}

fn any_name(random: &mut Random) -> String {
    NAMES.choose(random).unwrap().to_string()
}

fn any_dims(random: &mut Random) -> Vec<i64> {
    some(random, 3, |random| *NUMBERS.choose(random).unwrap())
}

fn any_graph(random: &mut Random, depth: usize) -> Graph {
    let any_table = |random: &mut Random| table(&any_name(random), any_dims(random));
    let any_attribute = |random: &mut Random| Attribute {
        name: ["axis", "gather_axis", "to", "value", "axes", "perm", "strides", "pads"]
            .choose(random)
            .unwrap()
            .to_string(),
        integer: *NUMBERS.choose(random).unwrap(),
        tensor: random.random_bool(0.3).then(|| any_table(random).into()),
        graph: (depth > 0 && random.random_bool(0.1)).then(|| any_graph(random, depth - 1).into()),
        integers: any_dims(random),
        ..Attribute::default()
    };
    let any_node = |random: &mut Random| Node {
        input: some(random, 5, any_name),
        output: some(random, 2, any_name),
        name: any_name(random),
        op_type: OPERATIONS.choose(random).unwrap().to_string(),
        attribute: some(random, 2, any_attribute),
    };
    Graph {
        node: some(random, 20, any_node),
        initializer: some(random, 3, any_table),
        input: some(random, 4, |random| value(&any_name(random), &any_dims(random))),
        output: vec![value("a", &[])],
        ..Graph::default()
    }
}

/// Reads the file and checks what memory that took.
fn read_in_proportion(file: &[u8]) -> Option<Model> {
    // An empty message takes two bytes of the file, and up to 150 in a list that doubles.
    let allowed = (64 << 10) + 250 * file.len();
    let saved = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&saved, file).unwrap();
    let (model, peak) = peak_of(|| Model::read(saved.path()));
    let shown = file[..file.len().min(200)].escape_ascii();
    assert!(peak < allowed, "{} bytes took {peak}: {shown}", file.len());
    model.ok()
}

/// Checks that nodes follow those that they read from, and that layers get only nodes that exist.
fn assert_is_consistent(model: &Model) {
    for (index, node) in model.nodes.iter().enumerate() {
        for &producer in &node.producers {
            assert!(producer < index && model.nodes[producer].consumers.contains(&index));
        }
    }
    let operations = ["MatMul", "Attention", "Gelu", "Add"].into_iter().cycle();
    let layers = NAMES.into_iter().zip(operations);
    let layers: Vec<_> =
        layers.map(|(name, operation)| EngineLayer { name, operation, nodes: &[] }).collect();
    for sources in model.sources(&layers) {
        assert!(sources.is_sorted_by(|a, b| a < b), "{sources:?}");
        assert!(sources.iter().all(|node| *node < model.nodes.len()));
    }
}

#[test]
fn any_graph_has_a_consistent_outline() {
    let random = &mut Random::seed_from_u64(1);
    let mut bounded = 0;
    for _ in 0..2000 {
        let model = read_in_proportion(&encoded(any_graph(random, 2))).unwrap();
        assert_is_consistent(&model);
        for bound in model.inputs.iter().filter_map(|input| input.index_bound) {
            assert!(bound > 0 && NUMBERS.contains(&bound.cast_signed()), "{bound}");
            bounded += 1;
        }
    }
    assert!(bounded > 100, "only {bounded} inputs reached a table");
}

#[test]
fn any_damage_is_read_or_refused() {
    let random = &mut Random::seed_from_u64(2);
    let mut accepted = 0;
    for _ in 0..4000 {
        let mut file = encoded(any_graph(random, 1));
        let at = random.random_range(0..file.len());
        match random.random_range(0..5) {
            0 => file.truncate(at),
            // Where a length stands, this claims gigabytes.
            1 => drop(file.splice(at..=at, [0xff, 0xff, 0xff, 0xff, 0x7f])),
            2 => file[at] ^= 1 << random.random_range(0..8),
            _ => file[at] = random.random(),
        }
        if let Some(model) = read_in_proportion(&file) {
            assert_is_consistent(&model);
            accepted += 1;
        }
    }
    assert!((200..3000).contains(&accepted), "{accepted} files were accepted");
}

/// A graph with one input, `t0`, and these nodes.
fn graph_of(node: Vec<Node>) -> Graph {
    Graph {
        node,
        input: vec![value("t0", &[1])],
        output: vec![value("y", &[])],
        ..Graph::default()
    }
}

/// Nodes from `t0` to `t{length}`, each of which reads the one before it `reads` times.
fn chain(operation: &str, length: usize, reads: usize) -> Vec<Node> {
    let link = |at| node(operation, &vec![&*format!("t{at}"); reads], &format!("t{}", at + 1));
    (0..length).map(link).collect()
}

#[test]
fn the_smallest_messages_take_memory_in_proportion() {
    let with_attribute = Node { attribute: vec![Attribute::default()], ..Node::default() };
    for node in [Node::default(), with_attribute] {
        // One more than a power of two, so that the list has just doubled.
        assert!(read_in_proportion(&encoded(graph_of(vec![node; 16_385]))).is_some());
    }
}

#[test]
fn a_long_shape_is_not_copied_along_a_chain_of_casts() {
    let mut graph = graph_of(chain("Cast", 2000, 1));
    graph.initializer.push(table("t0", vec![9; 20_000]));
    graph.input.push(value("ids", &[1]));
    graph.node.push(node("Gather", &["t2000", "ids"], "y"));
    assert_eq!(read_in_proportion(&encoded(graph)).unwrap().inputs[0].index_bound, Some(9));
}

#[test]
fn many_inputs_that_share_a_long_way_to_a_table_all_get_its_bound() {
    const COUNT: usize = 40_000;
    let names: Vec<_> = (0..COUNT).map(|index| format!("i{index}")).collect();
    let mut graph = graph_of(chain("Reshape", COUNT, 1));
    graph.input = names.iter().map(|name| value(name, &[1])).collect();
    graph.node.insert(0, Node { input: names, ..node("Concat", &[], "t0") });
    graph.node.push(node("Gather", &["words", &format!("t{COUNT}")], "y"));
    graph.initializer.push(table("words", vec![70, 8]));
    let inputs = read_in_proportion(&encoded(graph)).unwrap().inputs;
    assert_eq!(inputs.iter().filter(|input| input.index_bound == Some(70)).count(), COUNT);
}

#[test]
fn branches_nested_past_the_decoders_limit_are_refused() {
    let nested = |depth| {
        let mut graph = graph_of(vec![]);
        for _ in 0..depth {
            let attribute = vec![Attribute { graph: Some(graph.into()), ..Attribute::default() }];
            graph = graph_of(vec![Node { attribute, ..node("If", &[], "y") }]);
        }
        read_in_proportion(&encoded(graph))
    };
    assert!(nested(20).is_some());
    assert!(nested(50).is_none());
}

#[test]
fn a_layer_finds_its_product_behind_sums_with_many_paths_through_them() {
    let mut nodes = vec![node("MatMul", &["x"], "t0")];
    nodes.extend(chain("Sum", 10, 4));
    let graph = Graph { input: vec![value("x", &[1])], ..graph_of(nodes) };
    let model = read_in_proportion(&encoded(graph)).unwrap();
    let layer = EngineLayer { name: "t10", operation: "FusedMatMul", nodes: &[] };
    let (sources, peak) = peak_of(|| model.sources(&[layer]));
    assert_eq!(sources, [Vec::from_iter(0..=10)]);
    assert!(peak < 64 << 10, "{peak} bytes");
}
