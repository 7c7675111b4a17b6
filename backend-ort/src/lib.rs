//! kernmark's backend for ONNX Runtime. Each execution provider that the library has is a device.
//!
//! The library is loaded when first used: from `ORT_DYLIB_PATH`, or the active Python or conda environment.
//!
//! ```
//! use kernmark_backend_ort::Ort;
//! use kernmark_core::Backend;
//!
//! assert!(Ort::default().remedy("cuda").is_some_and(|advice| advice.contains("onnxruntime-gpu")));
//! ```

mod binding;
mod client;
mod device;
mod error;
mod generation;
mod input;
mod kernels;
mod keys;
mod library;
mod placement;
mod profile;
mod provider;
mod runner;
mod session;
mod spans;
#[cfg(test)]
mod tests;
mod values;

use kernmark_core::{
    Backend, Body, Capabilities, Context, Device, Profiler, Program, Result, Runner,
};

use runner::Inference;

/// The backend `ort`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Ort;

impl Backend for Ort {
    fn name(&self) -> &str {
        "ort"
    }

    fn languages(&self) -> &[&str] {
        &["onnx", kernmark_core::generation::LANGUAGE]
    }

    fn settings(&self) -> &[&str] {
        provider::SETTINGS
    }

    fn devices(&self, cx: &Context) -> Result<Vec<Device>> {
        device::list(cx)
    }

    fn remedy(&self, alias: &str) -> Option<String> {
        device::remedy(alias)
    }

    fn capabilities(&self) -> Capabilities {
        let mut own = Capabilities::default();
        own.has_clients = true;
        own.tunes_while_compiling = true;
        own
    }

    fn runner(&self, device: &Device, program: &Program, cx: &Context) -> Result<Box<dyn Runner>> {
        Ok(load(device, program, cx, false)?)
    }

    fn profiler(
        &self,
        device: &Device,
        program: &Program,
        cx: &Context,
    ) -> Result<Box<dyn Profiler>> {
        load(device, program, cx, true)
    }
}

fn load(
    device: &Device,
    program: &Program,
    cx: &Context,
    recording: bool,
) -> Result<Box<dyn Profiler>> {
    Ok(match &program.body {
        Body::Generation(plan) => {
            Box::new(generation::generator(device, program, plan, cx, recording)?)
        }
        _ => Box::new(Inference::new(device, program, cx, recording)?),
    })
}
