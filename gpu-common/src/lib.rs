//! The runner and profiler that CUDA and HIP share. Internal to kernmark.
