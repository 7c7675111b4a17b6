//! What a caller must feed a model.

use kernmark_core::{ElementType, Error, Result};

use crate::proto::{self, STRING, ValueInfo};
use crate::test_data::Container;
use crate::values::{held_element, is_plain};

/// A true input.
#[derive(Clone, Debug)]
pub struct Input {
    /// Its name in the graph.
    pub name: String,
    /// The type that its elements are [held](crate::values) in.
    pub element: ElementType,
    /// Its dimensions, unless the file leaves even their number open.
    pub dims: Option<Vec<Dim>>,
    /// The rows of the smallest table that it indexes.
    pub index_bound: Option<u64>,
    /// Whether its elements are strings. Its buffer then has one dimension more than `dims`.
    pub is_text: bool,
    /// For strings, some that the graph knows.
    pub words: Vec<Vec<u8>>,
    /// What holds its elements.
    pub container: Container,
}

/// One dimension of an input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dim {
    /// Set by the file.
    Fixed(usize),
    /// Left open, under a name that other inputs may share.
    Named(String),
    /// Left open.
    Open,
}

pub(crate) fn read_input(input: &ValueInfo, index_bound: Option<u64>) -> Result<Input> {
    let name = &input.name;
    let member =
        input.of.as_ref().and_then(|of| of.sequence.as_ref()?.member.as_ref()?.tensor.as_ref());
    if member.is_some_and(|member| is_plain(member.elem_type)) {
        return Ok(Input {
            name: name.clone(),
            element: ElementType::U8,
            dims: None,
            index_bound: None,
            is_text: false,
            words: Vec::new(),
            container: Container::InputSequence,
        });
    }
    let optional = input.of.as_ref().and_then(|of| of.optional.as_ref()?.member.as_ref());
    let tensor = input.tensor().or_else(|| optional?.tensor.as_ref());
    let typed = tensor.and_then(|tensor| Some((tensor, held_element(tensor.elem_type)?)));
    let (tensor, element) = typed.ok_or_else(|| {
        Error::invalid(format!(
            "input `{name}` is not a tensor of real numbers, booleans or strings, so it cannot be \
             generated; export the model without the step that takes it"
        ))
    })?;
    let is_text = tensor.elem_type == STRING;
    let dim = |dim: &proto::Dimension| match (dim.value.map(usize::try_from), &*dim.param) {
        (Some(Ok(extent @ 1..)), _) => Dim::Fixed(extent),
        (_, "" | "?") => Dim::Open,
        (_, name) => Dim::Named(name.into()),
    };
    Ok(Input {
        name: name.clone(),
        element,
        dims: tensor.shape.as_ref().map(|shape| shape.dim.iter().map(dim).collect()),
        index_bound: if element.is_float() || is_text { None } else { index_bound },
        is_text,
        words: Vec::new(),
        container: if optional.is_some() { Container::Optional } else { Container::Tensor },
    })
}
