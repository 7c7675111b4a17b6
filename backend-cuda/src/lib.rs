//! kernmark's backends for NVIDIA's cards: CUDA kernels, and under the feature `tensorrt`, models.
//!
//! No library is needed to build it. The driver, NVRTC and NVML are loaded when first used.
//!
//! ```
//! use kernmark_backend_cuda::Cuda;
//! use kernmark_core::Backend;
//!
//! let named = ["sm_80".to_owned(), "gfx942".to_owned()];
//! assert_eq!(Cuda::default().architectures(&named), Some(vec!["sm_80".to_owned()]));
//! ```

mod compile;
mod cupti;
mod device;
mod driver;
mod libraries;
mod telemetry;
#[cfg(feature = "tensorrt")]
mod tensorrt;

use kernmark_core::{
    Backend, Compiled, Context, Device, Level, Logger, Profiler, Program, Result, Runner,
};
use kernmark_gpu_common::{Pipeline, Recording};

use compile::Nvrtc;
use driver::Gpu;
#[cfg(feature = "tensorrt")]
pub use tensorrt::TensorRt;

/// The backend `cuda`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Cuda;

impl Backend for Cuda {
    fn name(&self) -> &str {
        "cuda"
    }

    fn languages(&self) -> &[&str] {
        &["cuda"]
    }

    fn settings(&self) -> &[&str] {
        Pipeline::SETTINGS
    }

    fn devices(&self, _: &Context) -> Result<Vec<Device>> {
        device::with_compiler()
    }

    fn architectures(&self, named: &[String]) -> Option<Vec<String>> {
        let own = named.iter().filter(|name| name.starts_with("sm_")).cloned();
        Some(if named.is_empty() { vec!["sm_90".into()] } else { own.collect() })
    }

    fn compile(&self, program: &Program, architecture: &str, cx: &Context) -> Result<Compiled> {
        kernmark_gpu_common::compile(&Nvrtc, program, architecture, cx)
    }

    fn runner(&self, device: &Device, program: &Program, cx: &Context) -> Result<Box<dyn Runner>> {
        Ok(Box::new(Pipeline::new(Gpu::open(device, false)?, &Nvrtc, program, cx)?))
    }

    fn profiler(
        &self,
        device: &Device,
        program: &Program,
        cx: &Context,
    ) -> Result<Box<dyn Profiler>> {
        Ok(Box::new(Recording::new(
            Pipeline::new(Gpu::open(device, true)?, &Nvrtc, program, cx)?,
            cx,
        )?))
    }
}

/// A logger that puts records up to a level on Nsight's timeline, as NVTX marks.
pub fn nvtx_logger(level: Level) -> Result<impl Logger> {
    libraries::marks(level)
}
