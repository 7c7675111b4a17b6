//! Reads the graph of a file in ONNX Runtime's own format, `.ort`, as far as an outline needs it.
//!
//! The file is a FlatBuffer. The numbers of the fields are those of ONNX Runtime's `ort.fbs`.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::proto::{
    Attribute, Dimension, Graph, MapType, Node, Shape, Tensor, TensorType, Type, ValueInfo, Wrapped,
};
use crate::weights::mapped;

/// Of bodies within bodies, and of types within types.
const MOST_DEPTH: usize = 16;

/// Only the elements of so small a tensor may be sizes.
const MOST_RAW_BYTES: usize = 128;

/// Whether this is such a file, whatever its name.
pub fn is_in_ort_format(path: &Path) -> bool {
    mapped(path).is_ok_and(|file| is_one(&file))
}

pub fn is_one(file: &[u8]) -> bool {
    file.get(4..8) == Some(b"ORTM")
}

/// `None` if the file is damaged.
pub fn graph(file: &[u8]) -> Option<Graph> {
    let file = File { bytes: file, room: Cell::new(8 * file.len()) };
    let session = Table { file: &file, at: file.follow(0)?, depth: 0 };
    let graph = read_graph(session.table(1)?.table(7)?)?;
    (file.room.get() > 0).then_some(graph)
}

struct File<'a> {
    bytes: &'a [u8],
    /// The bytes that may yet be read. A damaged file may point to one part again and again.
    room: Cell<usize>,
}

impl<'a> File<'a> {
    fn part(&self, at: usize, length: usize) -> Option<&'a [u8]> {
        let part = self.bytes.get(at..at.checked_add(length)?)?;
        self.room.set(self.room.get().saturating_sub(length));
        (self.room.get() > 0).then_some(part)
    }

    fn number<const N: usize>(&self, at: usize) -> Option<[u8; N]> {
        self.part(at, N)?.try_into().ok()
    }

    fn follow(&self, at: usize) -> Option<usize> {
        at.checked_add(u32::from_le_bytes(self.number(at)?) as usize)
    }

    /// The start and the length of the list at this place.
    fn list(&self, at: usize) -> Option<(usize, usize)> {
        let length = u32::from_le_bytes(self.number(at)?) as usize;
        (length <= self.bytes.len()).then_some((at + 4, length))
    }

    fn text(&self, at: usize) -> Option<String> {
        let (start, length) = self.list(at)?;
        Some(String::from_utf8_lossy(self.part(start, length)?).into())
    }
}

#[derive(Clone, Copy)]
struct Table<'a> {
    file: &'a File<'a>,
    at: usize,
    depth: usize,
}

impl Table<'_> {
    /// Where a field lies, unless it is absent.
    fn field(self, number: usize) -> Option<usize> {
        let back = i32::from_le_bytes(self.file.number(self.at)?);
        let layout = self.at.checked_add_signed(-(back as isize))?;
        let entry = |at| Some(usize::from(u16::from_le_bytes(self.file.number(layout + at)?)));
        let place = 4 + 2 * number;
        let offset = if place < entry(0)? { entry(place)? } else { 0 };
        (offset > 0).then_some(self.at + offset)
    }

    /// An absent number is zero.
    fn number<const N: usize>(self, field: usize) -> [u8; N] {
        self.field(field).and_then(|at| self.file.number(at)).unwrap_or([0; N])
    }

    fn pointer(self, field: usize) -> Option<usize> {
        self.file.follow(self.field(field)?)
    }

    fn table(self, field: usize) -> Option<Self> {
        Some(Self { at: self.pointer(field)?, ..self })
    }

    fn deeper(self) -> Option<Self> {
        (self.depth < MOST_DEPTH).then_some(Self { depth: self.depth + 1, ..self })
    }

    fn text(self, field: usize) -> String {
        self.pointer(field).and_then(|at| self.file.text(at)).unwrap_or_default()
    }

    /// The places of a list's members, each of so many bytes.
    fn members(self, field: usize, size: usize) -> impl Iterator<Item = usize> {
        let (start, length) =
            self.pointer(field).and_then(|at| self.file.list(at)).unwrap_or((0, 0));
        (0..length).map(move |index| start + index * size)
    }

    fn tables(self, field: usize) -> impl Iterator<Item = Self> {
        self.members(field, 4).map_while(move |at| Some(Self { at: self.file.follow(at)?, ..self }))
    }

    fn texts(self, field: usize) -> Vec<String> {
        self.members(field, 4).map_while(|at| self.file.text(self.file.follow(at)?)).collect()
    }

    fn integers(self, field: usize) -> Vec<i64> {
        self.members(field, 8)
            .map_while(|at| self.file.number(at))
            .map(i64::from_le_bytes)
            .collect()
    }
}

fn read_graph(graph: Table<'_>) -> Option<Graph> {
    let graph = graph.deeper()?;
    let mut types: HashMap<_, _> = graph.tables(1).map(|value| (value.text(0), value)).collect();
    let inputs = graph.texts(5);
    let outputs = graph.texts(6);
    types.retain(|name, _| inputs.contains(name) || outputs.contains(name));
    let value = |name: &String| ValueInfo {
        name: name.clone(),
        of: types.get(name).and_then(|value| read_type(value.table(2)?)),
    };
    Some(Graph {
        node: in_order(graph.tables(2).map(read_node).collect()),
        initializer: graph.tables(0).map(read_tensor).collect(),
        input: inputs.iter().map(value).collect(),
        output: outputs.iter().map(value).collect(),
        ..Graph::default()
    })
}

fn read_type(info: Table<'_>) -> Option<Type> {
    let (value, mut of) = (info.deeper()?.table(2)?, Type::default());
    let inner = |field| value.table(field).and_then(read_type).map(Box::new);
    match info.number(1) {
        [1] => {
            let dims = |shape: Table<'_>| Shape { dim: shape.tables(0).map(read_dim).collect() };
            let elem_type = i32::from_le_bytes(value.number(0));
            of.tensor = Some(TensorType { elem_type, shape: value.table(1).map(dims) });
        }
        [2] => of.sequence = Some(Box::new(Wrapped { member: inner(0) })),
        [3] => of.map = Some(Box::new(MapType { values: inner(1) })),
        _ => return None,
    }
    Some(of)
}

fn read_dim(dim: Table<'_>) -> Dimension {
    let Some(value) = dim.table(0) else { return Dimension::default() };
    let is_fixed = value.number(0) == [1];
    Dimension { value: is_fixed.then(|| i64::from_le_bytes(value.number(1))), param: value.text(2) }
}

fn read_tensor(tensor: Table<'_>) -> Tensor {
    let raw = tensor.pointer(4).and_then(|at| tensor.file.list(at));
    let small = raw.filter(|(_, length)| *length <= MOST_RAW_BYTES);
    let raw = small.and_then(|(start, length)| tensor.file.part(start, length));
    Tensor {
        name: tensor.text(0),
        dims: tensor.integers(2),
        data_type: i32::from_le_bytes(tensor.number(3)),
        raw: raw.unwrap_or_default().to_vec().into(),
        ..Tensor::default()
    }
}

fn read_node(node: Table<'_>) -> Node {
    let read_attribute = |attribute: Table<'_>| Attribute {
        name: attribute.text(0),
        kind: i32::from_le_bytes(attribute.number(2)),
        integer: i64::from_le_bytes(attribute.number(4)),
        text: attribute.text(5).into(),
        tensor: attribute.table(6).map(read_tensor).map(Box::new),
        graph: attribute.table(7).and_then(read_graph).map(Box::new),
        integers: attribute.integers(9),
        texts: attribute.texts(10).into_iter().map(String::into_bytes).collect(),
    };
    Node {
        name: node.text(0),
        op_type: node.text(5),
        input: node.texts(8),
        output: node.texts(9),
        attribute: node.tables(10).map(read_attribute).collect(),
    }
}

/// The file has fused nodes at its end. Here each comes after those that it reads from.
fn in_order(nodes: Vec<Node>) -> Vec<Node> {
    let mut writers = HashMap::new();
    for (index, node) in nodes.iter().enumerate() {
        writers
            .extend(node.output.iter().filter(|name| !name.is_empty()).map(|name| (name, index)));
    }
    let (mut order, mut seen) = (Vec::new(), HashSet::new());
    // Each with whether all that it reads from has been placed.
    let mut open: Vec<_> = (0..nodes.len()).rev().map(|index| (index, false)).collect();
    while let Some((index, is_ready)) = open.pop() {
        if is_ready {
            order.push(index);
        } else if seen.insert(index) {
            open.push((index, true));
            let read = nodes[index].input.iter().filter_map(|name| writers.get(name));
            open.extend(read.map(|writer| (*writer, false)));
        }
    }
    let mut nodes: Vec<_> = nodes.into_iter().map(Some).collect();
    order.into_iter().filter_map(|index| nodes[index].take()).collect()
}
