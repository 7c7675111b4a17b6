//! An OpenCL backend for kernmark, written as any plugin would be: against `kernmark-core` alone.
//!
//! It brings the language `opencl`. This is all that a program needs to have the whole command line
//! with it:
//!
//! ```no_run
//! use kernmark_opencl as _;
//!
//! fn main() -> std::process::ExitCode {
//!     kernmark::main()
//! }
//! ```

mod api;
mod device;
mod kernel;
mod runner;

use kernmark_core::{Backend, Context, Device, Profiler, Program, Result, Runner};

use runner::OpenClRunner;

/// Every device of every platform that the OpenCL loader finds.
pub struct OpenCl;

kernmark_core::register_backend!(OpenCl);

impl Backend for OpenCl {
    fn name(&self) -> &str {
        "opencl"
    }

    fn languages(&self) -> &[&str] {
        &["opencl"]
    }

    fn devices(&self, _: &Context) -> Result<Vec<Device>> {
        device::all()?.into_iter().enumerate().map(|(index, id)| id.describe(index)).collect()
    }

    fn runner(&self, device: &Device, program: &Program, _: &Context) -> Result<Box<dyn Runner>> {
        Ok(Box::new(OpenClRunner::new(device, program, false)?))
    }

    fn profiler(
        &self,
        device: &Device,
        program: &Program,
        _: &Context,
    ) -> Result<Box<dyn Profiler>> {
        Ok(Box::new(OpenClRunner::new(device, program, true)?))
    }
}

#[cfg(test)]
mod tests {
    const ADVANCE: &str = "
        kernel void advance(uint n, uint rounds, global const uint *x, global uint *y) {
          size_t i = get_global_id(0);
          if (i >= n) return;
          uint value = y[i];
          for (uint r = 0; r < rounds; r++) value = value * 1664525u + x[i];
          y[i] = value;
        }";

    #[test]
    fn it_conforms() {
        if std::env::var_os("KERNMARK_POCL").is_none() {
            assert!(std::env::var_os("CI").is_none(), "KERNMARK_POCL is not set");
            // Past the test harness's capture, so that it shows although the test passes.
            let line = b"SKIP the plugin's conformance: KERNMARK_POCL is not set\n";
            return std::io::Write::write_all(&mut std::io::stderr(), line).unwrap();
        }
        kernmark::conformance::check(&super::OpenCl, Some(ADVANCE)).unwrap();
    }
}
