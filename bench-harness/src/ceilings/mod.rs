//! Keeps each device's ceilings between runs, and gives results as shares of them.

mod possible;
mod share;
mod store;

pub use share::Ceilings;
pub use store::save;
