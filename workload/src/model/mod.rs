//! ONNX models as workloads: a shape and sensible contents for each true input.

mod advice;
mod cases;
mod contents;
mod dimensions;
mod fit;
mod sets;
pub mod variants;

pub use cases::cases;
