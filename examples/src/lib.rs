//! Workloads worth running, each in a folder beside this crate's `src`:
//!
//! ```sh
//! cargo run --release -- run examples/matmul/matmul.toml
//! ```
//!
//! `matmul`, `reduction`, `softmax`, `stencil` and `attention` have a plain C reference, and variants
//! in C, CUDA, HIP and WGSL. `model` holds a small ONNX model and the script that made it.
