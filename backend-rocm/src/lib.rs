//! HIP kernels.

use kernmark_core::{Backend, Context, Device, Error, ErrorKind, Program, Result, Runner};

/// The backend `rocm`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Rocm;

impl Backend for Rocm {
    fn name(&self) -> &str {
        "rocm"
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
