//! Turns records into the rows and comparisons of a result. Nothing here runs anything.

mod align;
mod feedback;
mod generation;
mod pairs;
mod row;

pub use align::align;
pub use pairs::compare_pairs;
pub use row::Rows;
