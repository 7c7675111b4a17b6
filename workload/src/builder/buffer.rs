//! A buffer, described in Rust.

use std::path::Path;

use kernmark_core::{ElementType, Result, Role};

use super::number::{Number, Part, numbers, path_text};
use crate::manifest::schema::{self, NameOr, TypeName};

/// Memory that a workload's variants read and write. Its shape lists its extents, row-major.
///
/// Unless told otherwise, inputs are random: floats from -1 to 1, and integers from 0 to 99.
#[derive(Clone, Debug)]
#[must_use]
pub struct Buffer {
    element: TypeName,
    shape: Vec<Number>,
    role: Role,
    init: Option<Init>,
    expected: Option<String>,
    rtol: Option<f64>,
    atol: Option<f64>,
    mismatch: Option<f64>,
}

#[derive(Clone, Debug)]
enum Init {
    Uniform([Number; 2]),
    Normal([Number; 2]),
    Constant(Number),
    File(String),
}

impl Buffer {
    fn new(role: Role, element: ElementType, shape: Vec<Number>) -> Self {
        let element = TypeName(element.to_string());
        Self {
            element,
            shape,
            role,
            init: None,
            expected: None,
            rtol: None,
            atol: None,
            mismatch: None,
        }
    }

    pub(super) fn describe(&self, part: &Part<'_>) -> Result<schema::Buffer> {
        let init = match &self.init {
            None => None,
            Some(Init::Uniform(ends)) => Some(schema::Init::Uniform(part.numbers(ends)?)),
            Some(Init::Normal(pair)) => Some(schema::Init::Normal(part.numbers(pair)?)),
            Some(Init::Constant(value)) => Some(schema::Init::Constant(part.number(value)?)),
            Some(Init::File(path)) => Some(schema::Init::File(path.clone())),
        };
        Ok(schema::Buffer {
            element: part.locate(self.element.clone()),
            mismatch: self.mismatch.map(|share| part.locate(share)),
            rtol: self.rtol.map(|rtol| part.locate(rtol)),
            atol: self.atol.map(|atol| part.locate(atol)),
            shape: self.shape.iter().map(|extent| part.located(extent)).collect::<Result<_>>()?,
            role: self.role,
            init: init.map(|init| part.locate(NameOr::Table(init))),
            expected: self.expected.clone().map(|path| part.locate(path)),
        })
    }

    /// One that is filled, and that variants must leave alone.
    pub fn input(element: ElementType, shape: impl IntoIterator<Item = impl Into<Number>>) -> Self {
        Self::new(Role::In, element, numbers(shape))
    }

    /// One that variants write all of, and that is verified.
    pub fn output(
        element: ElementType,
        shape: impl IntoIterator<Item = impl Into<Number>>,
    ) -> Self {
        Self::new(Role::Out, element, numbers(shape))
    }

    /// One that is filled, that variants change, and that is verified.
    pub fn inout(element: ElementType, shape: impl IntoIterator<Item = impl Into<Number>>) -> Self {
        Self::new(Role::InOut, element, numbers(shape))
    }

    /// One that is a variant's own, and is not verified.
    pub fn scratch(
        element: ElementType,
        shape: impl IntoIterator<Item = impl Into<Number>>,
    ) -> Self {
        Self::new(Role::Scratch, element, numbers(shape))
    }

    /// Takes its element type from an [axis of them](super::Workload::text_axis).
    pub fn type_axis(self, axis: &str) -> Self {
        Self { element: TypeName(axis.into()), ..self }
    }

    /// Its relative tolerance, in place of the workload's.
    pub fn rtol(self, rtol: f64) -> Self {
        Self { rtol: Some(rtol), ..self }
    }

    /// Its absolute tolerance, in place of the workload's.
    pub fn atol(self, atol: f64) -> Self {
        Self { atol: Some(atol), ..self }
    }

    /// The share of its elements that may be outside the tolerance.
    pub fn mismatch(self, share: f64) -> Self {
        Self { mismatch: Some(share), ..self }
    }

    /// Fills it at random from `low` up to, but for integers not including, `high`.
    pub fn uniform(self, low: impl Into<Number>, high: impl Into<Number>) -> Self {
        Self { init: Some(Init::Uniform([low.into(), high.into()])), ..self }
    }

    /// Fills it at random from a normal distribution.
    pub fn normal(self, mean: impl Into<Number>, deviation: impl Into<Number>) -> Self {
        Self { init: Some(Init::Normal([mean.into(), deviation.into()])), ..self }
    }

    /// Fills it with one value.
    pub fn constant(self, value: impl Into<Number>) -> Self {
        Self { init: Some(Init::Constant(value.into())), ..self }
    }

    /// Fills it from a `.npy` file.
    pub fn file(self, file: impl AsRef<Path>) -> Self {
        Self { init: Some(Init::File(path_text(file))), ..self }
    }

    /// A `.npy` file with its right contents. No input may then be random.
    pub fn expected(self, file: impl AsRef<Path>) -> Self {
        Self { expected: Some(path_text(file)), ..self }
    }
}
