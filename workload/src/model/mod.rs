//! ONNX models as workloads: a shape and sensible contents for each true input.

mod advice;
mod cases;
mod contents;
mod dimensions;
pub mod exports;
mod families;
mod fit;
pub mod generation;
mod inputs;
mod sets;
mod test_data;
pub mod variants;

pub use cases::cases;
