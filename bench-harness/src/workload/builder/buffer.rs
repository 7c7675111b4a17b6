//! A buffer, described in Rust.

use std::path::Path;

use kernmark_core::ElementType;
use toml::{Table, Value};

use super::{Number, list, pair, path};

/// Memory that a workload's variants read and write. Its shape lists its extents, row-major.
///
/// Unless told otherwise, inputs are random: floats from -1 to 1, and integers from 0 to 99.
#[derive(Clone, Debug)]
#[must_use]
pub struct Buffer(pub(super) Table);

impl Buffer {
    fn new(role: &str, element: ElementType, shape: Value) -> Self {
        let empty = Self(Table::new());
        empty
            .with("type", element.to_string().into())
            .with("shape", shape)
            .with("role", role.into())
    }

    fn with(mut self, key: &str, value: Value) -> Self {
        self.0.insert(key.into(), value);
        self
    }

    /// One that is filled, and that variants must leave alone.
    pub fn input(element: ElementType, shape: impl IntoIterator<Item = impl Into<Number>>) -> Self {
        Self::new("in", element, list(shape))
    }

    /// One that variants write all of, and that is verified.
    pub fn output(
        element: ElementType,
        shape: impl IntoIterator<Item = impl Into<Number>>,
    ) -> Self {
        Self::new("out", element, list(shape))
    }

    /// One that is filled, that variants change, and that is verified.
    pub fn inout(element: ElementType, shape: impl IntoIterator<Item = impl Into<Number>>) -> Self {
        Self::new("inout", element, list(shape))
    }

    /// One that is a variant's own, and is not verified.
    pub fn scratch(
        element: ElementType,
        shape: impl IntoIterator<Item = impl Into<Number>>,
    ) -> Self {
        Self::new("scratch", element, list(shape))
    }

    /// Fills it at random from `low` up to, but for integers not including, `high`.
    pub fn uniform(self, low: impl Into<Number>, high: impl Into<Number>) -> Self {
        self.with("init", pair("uniform", list([low.into(), high.into()])))
    }

    /// Fills it at random from a normal distribution.
    pub fn normal(self, mean: impl Into<Number>, deviation: impl Into<Number>) -> Self {
        self.with("init", pair("normal", list([mean.into(), deviation.into()])))
    }

    /// Fills it with one value.
    pub fn constant(self, value: impl Into<Number>) -> Self {
        self.with("init", pair("constant", value.into().0))
    }

    /// Fills it from a `.npy` file.
    pub fn file(self, file: impl AsRef<Path>) -> Self {
        self.with("init", pair("file", path(file)))
    }

    /// A `.npy` file with its right contents. No input may then be random.
    pub fn expected(self, file: impl AsRef<Path>) -> Self {
        self.with("expected", path(file))
    }
}
