//! The backends that are built in.

use kernmark_core::{Registry, Result};

/// The backends of this build's features, and its plugins.
pub fn registry() -> Result<Registry> {
    Registry::new(vec![
        #[cfg(feature = "cpu-kernels")]
        std::sync::Arc::new(kernmark_backend_cpu_ref::CpuRef::default()),
        #[cfg(feature = "cuda")]
        std::sync::Arc::new(kernmark_backend_cuda::Cuda::default()),
        #[cfg(feature = "ort")]
        std::sync::Arc::new(kernmark_backend_ort::Ort::default()),
        #[cfg(feature = "python")]
        std::sync::Arc::new(kernmark_backend_python::Python::default()),
        #[cfg(feature = "rocm")]
        std::sync::Arc::new(kernmark_backend_rocm::Rocm::default()),
        #[cfg(feature = "tensorrt")]
        std::sync::Arc::new(kernmark_backend_cuda::TensorRt::default()),
        #[cfg(feature = "wgpu")]
        std::sync::Arc::new(kernmark_backend_wgpu::Wgpu::default()),
    ])
}
