//! Workloads worth running, each in a folder beside this crate's `src`:
//!
//! ```sh
//! cargo run --release -- run examples/matmul/matmul.toml
//! cargo run --release -p kernmark-examples -- run examples/matmul/matmul.toml   # with OpenCL
//! cargo bench -p kernmark-examples                                              # under criterion
//! ```
//!
//! `matmul`, `reduction`, `softmax`, `stencil` and `attention` have a plain C reference, and variants
//! in C, CUDA, HIP and WGSL. `libraries` sets whole files beside cuBLAS, hipBLAS and CUB.
//! `model` holds a small ONNX model and the script that made it. `opencl`
//! is a plugin, for which `matmul` and `stencil` have variants too.
