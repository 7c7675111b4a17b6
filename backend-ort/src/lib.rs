//! ONNX Runtime.

use kernmark_core::{Backend, Context, Device, Error, ErrorKind, Program, Result, Runner};

/// The backend `ort`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Ort;

impl Backend for Ort {
    fn name(&self) -> &str {
        "ort"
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
