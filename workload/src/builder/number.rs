//! Numbers and expressions, as a program gives them.

use std::fmt::Display;
use std::path::Path;

use kernmark_core::{Error, Result};

use crate::expr::Expr;
use crate::manifest::{Document, Located, Location, schema};

/// A number, or in a string an expression over the axes, such as `"ceil_div(n, 256)"`.
#[derive(Clone, Debug)]
pub struct Number(Given);

#[derive(Clone, Debug)]
enum Given {
    Integer(i64),
    Float(f64),
    /// It is parsed when the workload is run, since that is when a mistake can be reported.
    Expression(String),
}

macro_rules! numbers {
    ($($type:ty),+ => $given:expr) => {$(
        impl From<$type> for Number {
            fn from(number: $type) -> Self {
                Self($given(number))
            }
        }
    )+};
}

numbers!(i32, u32, bool => |number| Given::Integer(i64::from(number)));
numbers!(i64 => Given::Integer);
numbers!(f32 => |number| Given::Float(f64::from(number)));
numbers!(f64 => Given::Float);
numbers!(&str, String => |text| Given::Expression(Into::into(text)));
// As an expression, one that is too large gets the manifest's error.
numbers!(u64, usize => |number| Given::Expression(format!("{number}")));

pub(super) fn numbers(all: impl IntoIterator<Item = impl Into<Number>>) -> Vec<Number> {
    all.into_iter().map(Into::into).collect()
}

pub(super) fn path_text(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().into_owned()
}

/// One part of a workload, such as a buffer, while it is put into the description.
pub(super) struct Part<'a> {
    document: &'a Document,
    location: Location,
}

impl<'a> Part<'a> {
    /// `name` is what messages call it.
    pub fn new(document: &'a Document, name: &str) -> Self {
        Self { document, location: Location::built(name) }
    }

    pub fn locate<T>(&self, value: T) -> Located<T> {
        self.location.of(value)
    }

    pub fn error(&self, message: impl Display) -> Error {
        self.document.error(self.location.clone(), message)
    }

    pub fn expression(&self, text: &str) -> Result<Expr> {
        Expr::parse(text).map_err(|why| self.error(why))
    }

    pub fn number(&self, number: &Number) -> Result<schema::Number> {
        Ok(match &number.0 {
            Given::Integer(value) => schema::Number(Expr::Number(*value)),
            Given::Float(value) => schema::Number(Expr::Float(*value)),
            Given::Expression(text) => schema::Number(self.expression(text)?),
        })
    }

    pub fn numbers(&self, all: &[Number]) -> Result<Vec<schema::Number>> {
        all.iter().map(|number| self.number(number)).collect()
    }

    pub fn located(&self, number: &Number) -> Result<Located<schema::Number>> {
        self.number(number).map(|number| self.locate(number))
    }

    pub fn optional(&self, number: Option<&Number>) -> Result<Option<Located<schema::Number>>> {
        number.map(|number| self.located(number)).transpose()
    }
}
