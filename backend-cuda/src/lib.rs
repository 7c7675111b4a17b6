//! CUDA kernels.

#[cfg(feature = "tensorrt")]
mod tensorrt;

#[cfg(feature = "tensorrt")]
pub use tensorrt::*;

use kernmark_core::{Backend, Context, Device, Error, ErrorKind, Program, Result, Runner};

/// The backend `cuda`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Cuda;

impl Backend for Cuda {
    fn name(&self) -> &str {
        "cuda"
    }

    fn languages(&self) -> &[&str] {
        &[]
    }

    fn devices(&self, _: &Context) -> Result<Vec<Device>> {
        Err(Error::new(ErrorKind::Unavailable, "it is not written yet"))
    }

    fn runner(&self, _: &Device, _: &Program, _: &Context) -> Result<Box<dyn Runner>> {
        Err(Error::new(ErrorKind::Unavailable, "it is not written yet"))
    }
}
