//! What an ONNX file says, with no engine. Internal to kernmark: nothing here is kept stable.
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
mod graph;
mod input;
mod outline;
mod proto;
mod shapes;
mod size;
mod taint;
#[cfg(test)]
mod tests;
mod twins;
mod weights;

pub use align::EngineLayer;
pub use exposed::Inner;
pub use graph::Node;
pub use input::{Dim, Input};
pub use outline::Model;
pub use size::{Relation, Rule, Size, Term};
pub use twins::Twin;
pub use weights::weights_path;
