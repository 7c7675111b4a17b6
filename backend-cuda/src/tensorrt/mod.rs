//! ONNX models on TensorRT 10 and later, and on TensorRT-RTX.

mod cache;
mod compile;
mod engine;
mod layers;
mod log;
mod precision;
mod runner;
mod shim;

use kernmark_core::{
    Backend, Capabilities, Compiled, Context, Device, Error, Profiler, Program, Result, Runner,
};
use kernmark_model::Model;

use runner::Inference;

/// The backend `tensorrt`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct TensorRt;

impl Backend for TensorRt {
    fn name(&self) -> &str {
        "tensorrt"
    }

    fn languages(&self) -> &[&str] {
        &["onnx"]
    }

    fn settings(&self) -> &[&str] {
        &["engine", "plugins", "precision"]
    }

    fn capabilities(&self) -> Capabilities {
        let mut own = Capabilities::default();
        own.tunes_while_compiling = true;
        own
    }

    fn devices(&self, cx: &Context) -> Result<Vec<Device>> {
        log::LOG.attach(cx);
        let version = &shim::get()?.version;
        let mut devices = crate::device::list().map_err(|error| {
            Error::new(error.kind(), format!("{error}. {version} is installed"))
        })?;
        for device in &mut devices {
            device.driver = device.driver.as_ref().map(|driver| format!("{version}, {driver}"));
        }
        Ok(devices)
    }

    fn compile(&self, program: &Program, _: &str, cx: &Context) -> Result<Compiled> {
        compile::build(compile::start(program, cx)?, program)?;
        let mut compiled = Compiled::default();
        compiled.layers =
            layers::from_log(&log::LOG.take_layers(), &Model::read(program.body.model()?)?);
        Ok(compiled)
    }

    fn runner(&self, device: &Device, program: &Program, cx: &Context) -> Result<Box<dyn Runner>> {
        Ok(Box::new(Inference::new(device, program, cx)?))
    }

    fn profiler(
        &self,
        device: &Device,
        program: &Program,
        cx: &Context,
    ) -> Result<Box<dyn Profiler>> {
        Ok(Box::new(Inference::new(device, program, cx)?.recording()))
    }
}
