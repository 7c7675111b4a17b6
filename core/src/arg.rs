//! The arguments of a kernel or a closure.

use serde::{Deserialize, Serialize};

use crate::ElementType;

/// An index into [`Program::buffers`](crate::Program::buffers).
pub type BufferId = usize;

/// One argument of a kernel.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Arg {
    /// A buffer.
    Buffer(BufferId),
    /// A number.
    Scalar(Scalar),
}

/// A typed number.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scalar {
    /// Its type.
    pub element: ElementType,
    /// Its bits, from the lowest.
    pub bits: u64,
}

impl Scalar {
    /// A number of this type with these bits.
    pub fn new(element: ElementType, bits: u64) -> Self {
        Self { element, bits }
    }
}
