//! kernmark's backend for WGSL on Vulkan, timed by the device's own clock.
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

use kernmark_core::{
    Backend, Compiled, CompiledKernel, Context, Device, Profiler, Program, Result, Runner,
};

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

    fn compile(&self, program: &Program, _: &str, _: &Context) -> Result<Compiled> {
        let (mut compiled, mut log) = (Compiled::default(), Vec::new());
        for step in program.body.steps()? {
            log.extend(
                shader::interface(step, &program.buffers)?.warnings.into_iter().map(|w| w.message),
            );
            compiled.kernels.push(CompiledKernel::new(&step.entry));
        }
        compiled.log = log.join("\n");
        Ok(compiled)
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
