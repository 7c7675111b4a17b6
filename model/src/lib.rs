//! What an ONNX file says, and a decoder's loop, with no engine. Internal to kernmark: nothing here is kept stable.
//!
//! ```
//! let refusal = kernmark_model::Model::read("Cargo.toml".as_ref()).unwrap_err();
//! assert!(refusal.to_string().contains("not an ONNX model"));
//! ```

mod align;
mod bounds;
mod decoder;
mod denormal;
mod exposed;
pub mod generation;
mod graph;
mod input;
mod ort_format;
mod outline;
mod proto;
mod shapes;
mod size;
mod taint;
pub mod test_data;
#[cfg(test)]
mod tests;
mod twins;
pub mod values;
mod weights;
mod words;

pub use align::EngineLayer;
pub use exposed::{Inner, write_changed};
pub use graph::Node;
pub use input::{Dim, Input};
pub use ort_format::is_in_ort_format;
pub use outline::Model;
pub use size::{Relation, Rule, Size, Term};
pub use twins::Twin;
pub use weights::weights_path;
