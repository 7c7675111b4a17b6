//! kernmark's CPU reference: C and C++ through `$CC` and `$CXX`, Rust closures, and ONNX models through tract.
//!
//! ```
//! use kernmark_backend_cpu_ref::CpuRef;
//! use kernmark_core::Backend;
//!
//! assert!(CpuRef::default().languages().contains(&"c"));
//! ```

mod c;
mod closure;
mod memory;
#[cfg(feature = "onnx")]
mod onnx;

use kernmark_core::{
    Backend, Body, Capabilities, Compiled, Context, Device, DeviceKind, Error, ErrorKind, Profiler,
    Program, Result, Runner,
};

/// The backend `cpu-ref`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct CpuRef;

impl Backend for CpuRef {
    fn name(&self) -> &str {
        "cpu-ref"
    }

    fn languages(&self) -> &[&str] {
        if cfg!(feature = "onnx") {
            &["c", "cpp", "onnx", kernmark_core::generation::LANGUAGE, "closure"]
        } else {
            &["c", "cpp", "closure"]
        }
    }

    fn devices(&self, _: &Context) -> Result<Vec<Device>> {
        let cpus = sysinfo::RefreshKind::nothing().with_cpu(sysinfo::CpuRefreshKind::nothing());
        let system = sysinfo::System::new_with_specifics(cpus).ok();
        let brand = system.as_ref().and_then(|system| Some(system.cpus().first()?.brand().trim()));
        let name = brand.filter(|brand| !brand.is_empty()).unwrap_or(std::env::consts::ARCH);
        let mut device = Device::new(0, name, DeviceKind::Cpu);
        device.reference = true;
        Ok(vec![device])
    }

    fn capabilities(&self) -> Capabilities {
        let mut own = Capabilities::default();
        own.has_clients = true;
        own.fixes_shapes = true;
        own
    }

    fn compile(&self, program: &Program, _: &str, cx: &Context) -> Result<Compiled> {
        match &program.body {
            Body::Steps(steps) => c::compile(program, steps, cx),
            _ => Err(unsupported("compile")),
        }
    }

    fn runner(&self, _: &Device, program: &Program, cx: &Context) -> Result<Box<dyn Runner>> {
        Ok(match &program.body {
            Body::Steps(steps) => Box::new(c::Pipeline::new(program, steps, cx)?),
            #[cfg(feature = "onnx")]
            Body::Model(path) => Box::new(onnx::Inference::new(program, path)?),
            #[cfg(feature = "onnx")]
            Body::Generation(plan) => Box::new(onnx::generator(program, plan)?),
            Body::Closure(call) => Box::new(closure::Calls::new(program, call)?),
            _ => return Err(unsupported("run")),
        })
    }

    fn profiler(&self, _: &Device, program: &Program, cx: &Context) -> Result<Box<dyn Profiler>> {
        Ok(match &program.body {
            Body::Steps(steps) => Box::new(c::Pipeline::new(program, steps, cx)?.recording()),
            #[cfg(feature = "onnx")]
            Body::Model(path) => Box::new(onnx::Inference::new(program, path)?.recording()),
            _ => return Err(unsupported("profile")),
        })
    }
}

fn unsupported(what: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("cpu-ref cannot {what} this kind of program"))
}
