//! A first manifest for a user's C, C++, CUDA or HIP file. Internal to kernmark: nothing here is kept
//! stable.
//!
//! The compiler's preprocessor follows macros, includes and conditions, and tree-sitter parses what it
//! leaves. Shapes and values are guesses from how the code uses its pointers, for the user to correct.
//!
//! ```
//! assert!(kernmark_draft::Draft::is_for("kernels/gemm.h".as_ref()));
//! ```

mod call;
mod choose;
mod draft;
mod extents;
mod functions;
mod language;
mod manifest;
mod parameters;
mod preprocess;
mod project;
mod syntax;
mod types;

pub use draft::Draft;
