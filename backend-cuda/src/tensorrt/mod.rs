//! ONNX models through TensorRT.

use kernmark_core::{Backend, Context, Device, Error, ErrorKind, Program, Result, Runner};

/// The backend `tensorrt`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct TensorRt;

impl Backend for TensorRt {
    fn name(&self) -> &str {
        "tensorrt"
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
