//! Statistics, as pure functions of samples. None is given an empty list or a NaN.

mod estimate;
mod middles;
mod shape;

pub use estimate::{Estimate, student};
pub use middles::{mean, median, median_is_above, quantile, sorted, trimmed_mean};
pub use shape::{blocks, noise, shift, two_modes};
