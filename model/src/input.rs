//! What a caller must feed a model.

use kernmark_core::{ElementType, Error, Result};

use crate::proto::{self, ValueInfo, element};

/// A true input.
#[derive(Clone, Debug)]
pub struct Input {
    /// Its name in the graph.
    pub name: String,
    /// The type of its elements.
    pub element: ElementType,
    /// Its dimensions, unless the file leaves even their number open.
    pub dims: Option<Vec<Dim>>,
    /// The rows of the smallest table that it indexes.
    pub index_bound: Option<u64>,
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
    let typed = input.tensor().and_then(|tensor| Some((tensor, element(tensor.elem_type)?)));
    let (tensor, element) = typed.ok_or_else(|| {
        Error::invalid(format!(
            "input `{name}` is not a tensor of floats, integers or booleans, so it cannot be \
             generated; export the model without the step that takes it"
        ))
    })?;
    let dim = |dim: &proto::Dimension| match (dim.value.map(usize::try_from), &*dim.param) {
        (Some(Ok(extent @ 1..)), _) => Dim::Fixed(extent),
        (_, "" | "?") => Dim::Open,
        (_, name) => Dim::Named(name.into()),
    };
    Ok(Input {
        name: name.clone(),
        element,
        dims: tensor.shape.as_ref().map(|shape| shape.dim.iter().map(dim).collect()),
        index_bound: if element.is_float() { None } else { index_bound },
    })
}
