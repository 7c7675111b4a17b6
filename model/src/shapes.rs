//! Follows the inputs' open dimensions through a graph, and notes what its nodes require of them.
//!
//! It knows the common operators. What lies behind any other has no shape, and sets no rule.

use std::collections::HashMap;

use indexmap::IndexSet;

use crate::input::{Dim, Input};
use crate::proto::{Graph, Node, Tensor};
use crate::size::{Arithmetic, Relation, Rule, Size};

/// A tensor's extents, or the elements of a short list of sizes. Each may be unknown.
type Sizes = Vec<Option<Size>>;

/// A longer list is data, and no shape.
const MOST_SIZES: usize = 16;

/// The first rules are those nearest to the inputs, and later layers repeat them.
const MOST_RULES: usize = 1000;

const KEEPS_SHAPE: &str = "Abs BatchNormalization Cast Ceil Clip Cos CumSum DequantizeLinear Dropout \
    DynamicQuantizeLinear Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity InstanceNormalization \
    LayerNormalization LeakyRelu Log LogSoftmax Neg Not PRelu QuantizeLinear Reciprocal Relu Round Sigmoid \
    Sin Softmax Softplus Sqrt Tanh Trilu";
const BROADCASTS: &str =
    "Add And Div Equal Greater GreaterOrEqual Less LessOrEqual Max Min Mul Or Pow Sub Sum Where";

fn is_among(operation: &str, names: &str) -> bool {
    names.split(' ').any(|name| name == operation)
}

#[derive(Clone, Default)]
struct Walk<'a> {
    shapes: HashMap<&'a str, Sizes>,
    /// Of the small integer tensors that shapes are worked out in.
    values: HashMap<&'a str, Sizes>,
    /// Of the tensors that count positions: one past the last.
    limits: HashMap<&'a str, Size>,
    rules: IndexSet<Rule>,
    products: Products,
}

/// By the first output of each product or convolution, the factors of its count of multiplications.
pub type Products = HashMap<String, Vec<Size>>;

pub struct Followed {
    pub rules: Vec<Rule>,
    /// Those within the first branch that an input steers, as a merged decoder's does.
    pub branch_rules: Vec<Rule>,
    pub products: Products,
}

pub fn follow(graph: &Graph, inputs: &[Input]) -> Followed {
    let mut walk = Walk::default();
    for (index, input) in inputs.iter().enumerate() {
        let size = |(dimension, dim): (usize, &Dim)| match dim {
            Dim::Fixed(extent) => i64::try_from(*extent).ok().map(Size::Known),
            _ => Some(Size::Input(index, dimension)),
        };
        if let Some(dims) = input.dims.as_ref().filter(|dims| dims.len() <= MOST_SIZES) {
            walk.shapes.insert(&input.name, dims.iter().enumerate().map(size).collect());
        }
    }
    walk.add_graph(graph);

    let is_steered = |node: &&Node| {
        node.op_type == "If" && inputs.iter().any(|input| node.input.first() == Some(&input.name))
    };
    let attributes =
        graph.node.iter().find(is_steered).into_iter().flat_map(|node| &node.attribute);
    let mut branch_rules = Vec::new();
    for branch in attributes.filter_map(|attribute| attribute.graph.as_ref()).take(2) {
        let mut inside = Walk { rules: IndexSet::new(), ..walk.clone() };
        inside.add_graph(branch);
        branch_rules.extend(inside.rules);
    }
    Followed { rules: walk.rules.into_iter().collect(), branch_rules, products: walk.products }
}

fn known(numbers: &[i64]) -> Sizes {
    numbers.iter().map(|number| Some(Size::Known(*number))).collect()
}

/// An axis that may count from the end.
fn index(axis: i64, rank: usize) -> Option<usize> {
    usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok().filter(|own| *own < rank)
}

fn with(a: &Option<Size>, arithmetic: Arithmetic, b: &Option<Size>) -> Option<Size> {
    a.as_ref()?.with(arithmetic, b.as_ref()?)
}

impl<'a> Walk<'a> {
    fn add_graph(&mut self, graph: &'a Graph) {
        for weight in &graph.initializer {
            self.add_constant(&weight.name, weight);
        }
        for node in &graph.node {
            self.add_node(node);
        }
    }

    fn add_constant(&mut self, name: &'a str, tensor: &Tensor) {
        if tensor.dims.len() <= MOST_SIZES {
            self.shapes.insert(name, known(&tensor.dims));
        }
        if let Some(numbers) = tensor.integers(MOST_SIZES).filter(|_| tensor.dims.len() <= 1) {
            self.values.insert(name, known(&numbers));
        }
    }

    fn add_node(&mut self, node: &'a Node) {
        let Some(output) = node.output.first() else { return };
        if let ("Constant", Some(value)) = (&*node.op_type, node.attribute("value")) {
            return value.tensor.iter().for_each(|tensor| self.add_constant(output, tensor));
        }
        let is_short = |sizes: &Sizes| sizes.len() <= MOST_SIZES;
        let (shape, values) = (self.shape_of(node), self.values_of(node));
        let factors = shape.as_ref().and_then(|shape| self.factors(node, shape));
        self.products.extend(factors.map(|factors| (output.clone(), factors)));
        self.shapes.extend(shape.filter(is_short).map(|shape| (&**output, shape)));
        self.values.extend(values.filter(is_short).map(|values| (&**output, values)));
        if let Some(limit) = self.limit_of(node) {
            self.limits.insert(output, limit);
        }
    }

    /// The output's extents, and those that each of its elements is a sum over.
    fn factors(&self, node: &Node, output: &Sizes) -> Option<Vec<Size>> {
        let first = self.shape(node, 0)?;
        let depth = match &*node.op_type {
            "Conv" | "ConvInteger" => self.shape(node, 1)?.get(1..)?.to_vec(),
            "QLinearConv" => self.shape(node, 3)?.get(1..)?.to_vec(),
            "Gemm" if node.integer("transA", 0) != 0 => vec![first.first()?.clone()],
            "Gemm" | "MatMul" | "MatMulInteger" => vec![first.last()?.clone()],
            _ => return None,
        };
        output.iter().chain(&depth).cloned().collect()
    }

    fn shape(&self, node: &Node, input: usize) -> Option<Sizes> {
        self.shapes.get(&**node.input.get(input)?).cloned()
    }

    fn values(&self, node: &Node, input: usize) -> Option<Sizes> {
        self.values.get(&**node.input.get(input)?).cloned()
    }

    /// A list that older operator sets give as an attribute, and later ones as an input.
    fn numbers(&self, node: &Node, name: &str, input: usize) -> Option<Vec<i64>> {
        match node.attribute(name) {
            Some(attribute) => {
                Some(attribute.integers.clone()).filter(|own| own.len() <= MOST_SIZES)
            }
            None => self.values(node, input)?.into_iter().map(|size| size?.known()).collect(),
        }
    }

    fn require(&mut self, a: &Option<Size>, relation: Relation, b: &Option<Size>) {
        if let (Some(a), Some(b)) = (a, b)
            && a != b
            && a.known().and(b.known()).is_none()
            && self.rules.len() < MOST_RULES
        {
            self.rules.insert(Rule { sides: [a.clone(), b.clone()], relation });
        }
    }

    fn shape_of(&mut self, node: &Node) -> Option<Sizes> {
        let first = self.shape(node, 0);
        match &*node.op_type {
            operation if is_among(operation, KEEPS_SHAPE) => first,
            operation if is_among(operation, BROADCASTS) => {
                let others = (1..node.input.len()).map(|input| self.shape(node, input));
                let others: Vec<_> = others.collect::<Option<_>>()?;
                Some(others.iter().fold(first?, |all, other| self.broadcast(&all, other)))
            }
            "Conv" | "ConvInteger" => self.convolution(node, &first?, &self.shape(node, 1)?),
            "QLinearConv" => self.convolution(node, &first?, &self.shape(node, 3)?),
            "MaxPool" | "AveragePool" if node.integer("ceil_mode", 0) == 0 => {
                self.windows(node, first?, &node.attribute("kernel_shape")?.integers)
            }
            "GlobalAveragePool" | "GlobalMaxPool" => {
                let mut shape = first?;
                shape.get_mut(2..)?.fill(Some(Size::Known(1)));
                Some(shape)
            }
            "MatMul" | "MatMulInteger" => self.product(first?, self.shape(node, 1)?),
            "Gemm" => {
                let turned = |mut shape: Sizes, name| {
                    if node.integer(name, 0) != 0 {
                        shape.reverse();
                    }
                    shape
                };
                self.product(turned(first?, "transA"), turned(self.shape(node, 1)?, "transB"))
            }
            "LSTM" | "GRU" | "RNN" => {
                self.require(first?.last()?, Relation::Equal, self.shape(node, 1)?.last()?);
                None
            }
            "Concat" => self.joined(node),
            "Gather" => self.gathered(node, first?),
            "Slice" => self.sliced(node, first?),
            "Flatten" if node.integer("axis", 1) == 1 => {
                let first = first?;
                Some(vec![first.first()?.clone(), elements(&first[1..])])
            }
            "Reshape" => Some(reshaped(first, self.values(node, 1)?)),
            "Range" => Some(vec![self.count_of_range(node)]),
            "Transpose" => {
                let (first, order) = (first?, &node.attribute("perm")?.integers);
                order.iter().map(|axis| Some(first[index(*axis, first.len())?].clone())).collect()
            }
            "Unsqueeze" => {
                let (first, axes) = (first?, self.numbers(node, "axes", 1)?);
                let rank = first.len() + axes.len();
                let mut old = first.into_iter();
                let is_new = |own| axes.iter().any(|axis| index(*axis, rank) == Some(own));
                (0..rank)
                    .map(|own| if is_new(own) { Some(Some(Size::Known(1))) } else { old.next() })
                    .collect()
            }
            "Squeeze" => {
                let (first, axes) = (first?, self.numbers(node, "axes", 1)?);
                let stays =
                    |own: &usize| axes.iter().all(|axis| index(*axis, first.len()) != Some(*own));
                Some((0..first.len()).filter(stays).map(|own| first[own].clone()).collect())
            }
            "ReduceMean" | "ReduceSum" | "ReduceMax" if node.integer("keepdims", 1) == 1 => {
                let mut shape = first?;
                for axis in self.numbers(node, "axes", 1).filter(|axes| !axes.is_empty())? {
                    let axis = index(axis, shape.len())?;
                    shape[axis] = Some(Size::Known(1));
                }
                Some(shape)
            }
            _ => None,
        }
    }

    fn broadcast(&mut self, a: &[Option<Size>], b: &[Option<Size>]) -> Sizes {
        let (longer, shorter) = if a.len() >= b.len() { (a, b) } else { (b, a) };
        let mut shape = longer.to_vec();
        for (own, other) in shape.iter_mut().rev().zip(shorter.iter().rev()) {
            let one = Some(Size::Known(1));
            if *own == one {
                own.clone_from(other);
            } else if *other != one {
                self.require(own, Relation::Broadcast, other);
                // An open one may be 1, and give way to the other.
                let is_known = |size: &Option<Size>| size.as_ref().and_then(Size::known).is_some();
                if is_known(other) || other.is_none() && !is_known(own) {
                    own.clone_from(other);
                }
            }
        }
        shape
    }

    fn convolution(&mut self, node: &Node, input: &Sizes, weights: &Sizes) -> Option<Sizes> {
        let groups = Some(Size::Known(node.integer("group", 1)));
        self.require(
            input.get(1)?,
            Relation::Equal,
            &with(weights.get(1)?, Arithmetic::Mul, &groups),
        );
        let window: Vec<_> =
            weights[2..].iter().map(|size| size.as_ref()?.known()).collect::<Option<_>>()?;
        let mut shape = self.windows(node, input.clone(), &window)?;
        shape[1].clone_from(&weights[0]);
        Some(shape)
    }

    /// The number of places that a window has along each dimension after the channels.
    fn windows(&mut self, node: &Node, mut shape: Sizes, window: &[i64]) -> Option<Sizes> {
        let setting = |name, at: usize, usual| {
            node.attribute(name).and_then(|own| own.integers.get(at).copied()).unwrap_or(usual)
        };
        let is_same = node.attribute("auto_pad").is_some_and(|own| own.text.starts_with(b"SAME"));
        let rank = window.len();
        let extents = shape.get_mut(2..).filter(|extents| extents.len() == rank)?;
        for (at, (extent, window)) in extents.iter_mut().zip(window).enumerate() {
            let [stride, dilation] = ["strides", "dilations"].map(|name| setting(name, at, 1));
            let padding = setting("pads", at, 0).checked_add(setting("pads", at + rank, 0))?;
            let reach = window.checked_sub(1)?.checked_mul(dilation)?.checked_sub(padding)?;
            let added = stride.checked_sub(1)?.checked_sub(if is_same { 0 } else { reach })?;
            let padded = with(extent, Arithmetic::Add, &Some(Size::Known(added)));
            *extent = with(&padded, Arithmetic::Div, &Some(Size::Known(stride)));
            self.require(&Some(Size::Known(1)), Relation::AtMost, extent);
        }
        Some(shape)
    }

    fn product(&mut self, a: Sizes, b: Sizes) -> Option<Sizes> {
        let ([a_batch @ .., rows, depth], [b_batch @ .., b_depth, columns]) = (&a[..], &b[..])
        else {
            return None;
        };
        self.require(depth, Relation::Equal, b_depth);
        let mut shape = self.broadcast(a_batch, b_batch);
        shape.extend([rows.clone(), columns.clone()]);
        Some(shape)
    }

    fn joined(&mut self, node: &Node) -> Option<Sizes> {
        let mut shape = self.shape(node, 0)?;
        let axis = index(node.attribute("axis")?.integer, shape.len())?;
        for input in 1..node.input.len() {
            let other = self.shape(node, input).filter(|other| other.len() == shape.len())?;
            for (at, (own, other)) in shape.iter_mut().zip(&other).enumerate() {
                if at == axis {
                    *own = with(own, Arithmetic::Add, other);
                } else {
                    self.require(own, Relation::Equal, other);
                }
            }
        }
        Some(shape)
    }

    /// Positions that index a table must stay within it.
    fn gathered(&mut self, node: &Node, table: Sizes) -> Option<Sizes> {
        let axis = index(node.integer("axis", 0), table.len())?;
        let limit = self.limits.get(&**node.input.get(1)?).cloned();
        self.require(&limit, Relation::AtMost, &table[axis]);
        Some([&table[..axis], &self.shape(node, 1)?, &table[axis + 1..]].concat())
    }

    /// A slice up to an open size, of a table of a known one, is of positions too.
    fn sliced(&mut self, node: &Node, mut shape: Sizes) -> Option<Sizes> {
        let (starts, ends) = (self.values(node, 1)?, self.values(node, 2)?);
        let is_given = |input: usize| node.input.get(input).is_some_and(|name| !name.is_empty());
        let axes = if is_given(3) {
            self.numbers(node, "", 3)?
        } else {
            (0..starts.len() as i64).collect()
        };
        let steps = if is_given(4) { self.numbers(node, "", 4)? } else { Vec::new() };
        for ((axis, start), end) in axes.into_iter().zip(&starts).zip(&ends) {
            let axis = index(axis, shape.len())?;
            let is_open = end.as_ref().is_some_and(|end| end.known().is_none());
            let is_of_a_table =
                shape[axis].as_ref().and_then(Size::known).is_some_and(|rows| rows > 1);
            let is_forward = steps.iter().all(|step| *step == 1)
                && start.as_ref().and_then(Size::known).is_none_or(|start| start >= 0);
            if is_open && is_of_a_table && is_forward {
                self.require(end, Relation::AtMost, &shape[axis]);
                shape[axis] = with(end, Arithmetic::Sub, start);
            } else {
                shape[axis] = None;
            }
        }
        Some(shape)
    }

    fn count_of_range(&self, node: &Node) -> Option<Size> {
        let number = |input| self.values(node, input)?.pop()?;
        with(&number(1), Arithmetic::Sub, &number(0)).filter(|_| number(2) == Some(Size::Known(1)))
    }

    fn limit_of(&self, node: &Node) -> Option<Size> {
        let limit = |input: usize| self.limits.get(&**node.input.get(input)?).cloned();
        match &*node.op_type {
            "Range" => self.count_of_range(node).and(self.values(node, 1)?.pop()?),
            "Cast" | "Expand" | "Identity" | "Reshape" | "Tile" | "Unsqueeze" => limit(0),
            "Add" => match &self.values(node, 1)?[..] {
                [offset] => with(&limit(0), Arithmetic::Add, offset),
                _ => None,
            },
            _ => None,
        }
    }

    fn part_of_list(&self, node: &Node) -> Option<Sizes> {
        let all = self.values(node, 0)?;
        let length = all.len() as i64;
        let bound = |name, input| {
            let [given] = self.numbers(node, name, input)?[..] else { return None };
            Some(if given < 0 { given + length } else { given }.clamp(0, length) as usize)
        };
        if node.input.len() > 4 && self.numbers(node, "", 4)? != [1] {
            return None;
        }
        Some(all.get(bound("starts", 1)?..bound("ends", 2)?)?.to_vec())
    }

    fn values_of(&self, node: &Node) -> Option<Sizes> {
        let arithmetic = match &*node.op_type {
            "Shape" if node.attribute.is_empty() => return self.shape(node, 0),
            "Cast" if ![6, 7].contains(&node.integer("to", 0)) => return None,
            "Cast" | "Identity" | "Reshape" | "Squeeze" | "Unsqueeze" => {
                return self.values(node, 0);
            }
            "Concat" => {
                let inputs = 0..node.input.len().min(MOST_SIZES + 1);
                let parts: Vec<_> =
                    inputs.map(|input| self.values(node, input)).collect::<Option<_>>()?;
                return Some(parts.concat());
            }
            "Gather" => {
                let all = self.values(node, 0)?;
                let chosen = self.numbers(node, "", 1)?.into_iter();
                return chosen.map(|own| Some(all[index(own, all.len())?].clone())).collect();
            }
            "Slice" => return self.part_of_list(node),
            "Add" => Arithmetic::Add,
            "Sub" => Arithmetic::Sub,
            "Mul" => Arithmetic::Mul,
            "Div" => Arithmetic::Div,
            _ => return None,
        };
        match (&self.values(node, 0)?[..], &self.values(node, 1)?[..]) {
            ([a], [b]) => Some(vec![with(a, arithmetic, b)]),
            _ => None,
        }
    }
}

fn elements(shape: &[Option<Size>]) -> Option<Size> {
    shape
        .iter()
        .try_fold(Size::Known(1), |all, extent| extent.as_ref()?.with(Arithmetic::Mul, &all))
}

/// In the new shape, 0 keeps an extent and -1 takes what is left.
fn reshaped(old: Option<Sizes>, mut new: Sizes) -> Sizes {
    for (at, extent) in new.iter_mut().enumerate().filter(|(_, own)| **own == Some(Size::Known(0)))
    {
        *extent = old.as_ref().and_then(|old| old.get(at)?.clone());
    }
    if let Some(rest) = new.iter().position(|extent| *extent == Some(Size::Known(-1))) {
        new[rest] = Some(Size::Known(1));
        new[rest] = with(&old.and_then(|old| elements(&old)), Arithmetic::Div, &elements(&new));
    }
    new
}
