//! Expressions over axes, which mean what they would in C.

mod parse;
mod tree;

pub use tree::{Expr, Operator, Value, element_of};
