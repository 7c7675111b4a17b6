//! kernmark's backend for WGSL on Vulkan, Metal and DX12, timed by the device's own clock.
//!
//! A step's buffers are bound in group 0 in the order of its `args`, and then one uniform block of
//! its scalars. Its `defines` set the shader's `override` constants.
//!
//! ```
//! use kernmark_backend_wgpu::Wgpu;
//! use kernmark_core::Backend;
//!
//! assert_eq!(Wgpu::default().languages(), ["wgsl"]);
//! ```

mod compile;
mod device;
mod runner;
mod shader;
mod stamps;

use kernmark_core::{Backend, Context, Device, Profiler, Program, Result, Runner};

use runner::Pipeline;

/// The backend `wgpu`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Wgpu;

impl Backend for Wgpu {
    fn name(&self) -> &str {
        "wgpu"
    }

    fn languages(&self) -> &[&str] {
        &["wgsl"]
    }

    fn devices(&self, _: &Context) -> Result<Vec<Device>> {
        device::list()
    }

    fn runner(&self, device: &Device, program: &Program, _: &Context) -> Result<Box<dyn Runner>> {
        Ok(Box::new(Pipeline::new(device, program)?))
    }

    fn profiler(
        &self,
        device: &Device,
        program: &Program,
        _: &Context,
    ) -> Result<Box<dyn Profiler>> {
        Ok(Box::new(Pipeline::new(device, program)?.recording()?))
    }
}
