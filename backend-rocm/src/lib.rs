//! kernmark's backend for HIP kernels on AMD's cards.
//!
//! No library is needed to build it. HIP, hiprtc and the HSA runtime are loaded when first used.
//!
//! ```
//! use kernmark_backend_rocm::Rocm;
//! use kernmark_core::Backend;
//!
//! let named = ["sm_80".to_owned(), "gfx90a".to_owned()];
//! assert_eq!(Rocm::default().architectures(&named), Some(vec!["gfx90a".to_owned()]));
//! ```

mod compile;
mod device;
mod driver;
mod hsa;
mod libraries;
mod roctracer;

use kernmark_core::{
    Backend, Compiled, Context, Device, Level, Logger, Profiler, Program, Result, Runner,
};
use kernmark_gpu_common::{Pipeline, Recording};

use compile::Hiprtc;
use driver::Gpu;

/// The backend `rocm`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Rocm;

impl Backend for Rocm {
    fn name(&self) -> &str {
        "rocm"
    }

    fn languages(&self) -> &[&str] {
        &["hip"]
    }

    fn settings(&self) -> &[&str] {
        Pipeline::SETTINGS
    }

    fn devices(&self, _: &Context) -> Result<Vec<Device>> {
        device::list()
    }

    fn architectures(&self, named: &[String]) -> Option<Vec<String>> {
        let own = named.iter().filter(|name| name.starts_with("gfx")).cloned();
        Some(if named.is_empty() { vec!["gfx942".into()] } else { own.collect() })
    }

    fn compile(&self, program: &Program, architecture: &str, cx: &Context) -> Result<Compiled> {
        kernmark_gpu_common::compile(&Hiprtc, program, architecture, cx)
    }

    fn runner(&self, device: &Device, program: &Program, cx: &Context) -> Result<Box<dyn Runner>> {
        Ok(Box::new(Pipeline::new(Gpu::open(device, false)?, &Hiprtc, program, cx)?))
    }

    fn profiler(
        &self,
        device: &Device,
        program: &Program,
        cx: &Context,
    ) -> Result<Box<dyn Profiler>> {
        let pipeline = Pipeline::new(Gpu::open(device, true)?, &Hiprtc, program, cx)?;
        Ok(Box::new(Recording::new(pipeline, cx)?))
    }
}

/// A logger that puts records up to a level on rocprofv3's timeline, as ROCTx marks.
pub fn roctx_logger(level: Level) -> Result<impl Logger> {
    libraries::marks(level)
}
