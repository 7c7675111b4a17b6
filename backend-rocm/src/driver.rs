//! HIP's side of [`Driver`].

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::ptr::null_mut;
use std::sync::LazyLock;

use cubecl_hip_sys as sys;
use kernmark_core::{Device, Error, ErrorKind, Launch, Level, Logger, Result};
use kernmark_gpu_common::{Calls, Card, Driver, Handle, Library, Marks, Resource, text_at};

/// Calls HIP through an [`Api`].
macro_rules! hip {
    ($api:expr, $name:ident($($arg:expr),*)) => {
        // SAFETY: cubecl-hip-sys's declaration gives the types. Each pointer is to a live value of
        // the size that is passed with it, or is a handle under the contract of `Driver`.
        unsafe {
            kernmark_gpu_common::checked_call!($api, std::convert::identity::<unsafe extern "C" fn($(kernmark_gpu_common::inferred!($arg)),*) -> _>(cubecl_hip_sys::$name), $name($($arg),*))
        }
    };
}
pub(crate) use hip;

/// As `hip!`, and a failure keeps its status.
macro_rules! hip_with_status {
    ($api:expr, $name:ident($($arg:expr),*)) => {
        // SAFETY: cubecl-hip-sys's declaration gives the types. Each pointer is to a live value of
        // the size that is passed with it, or is a handle under the contract of `Driver`.
        unsafe {
            kernmark_gpu_common::call_with_status!($api, std::convert::identity::<unsafe extern "C" fn($(kernmark_gpu_common::inferred!($arg)),*) -> _>(cubecl_hip_sys::$name), $name($($arg),*))
        }
    };
}
pub(crate) use hip_with_status;

/// HIP's library, before any device is chosen.
pub struct Api {
    pub library: &'static Library,
    pub calls: Calls,
}

impl Api {
    pub fn load(recording: bool) -> Result<Self> {
        static LIBRARY: LazyLock<Result<Library>> = LazyLock::new(|| {
            crate::libraries::find(&[
                "libamdhip64.so",
                "libamdhip64.so.7",
                "libamdhip64.so.6",
                "libamdhip64.so.5",
            ])
        });
        Ok(Self {
            library: LIBRARY.as_ref().map_err(Error::clone)?,
            calls: Calls::new("hip", recording),
        })
    }

    fn describe(&self, function: &str, status: c_int) -> String {
        // SAFETY: `hipGetErrorName` and `hipGetErrorString` have this type, take any status, and
        // give a static C string.
        unsafe {
            let describe =
                self.library.function::<unsafe extern "C" fn(c_int) -> *const c_char>(function);
            describe
                .map_or_else(|_| format!("status {status}"), |describe| text_at(describe(status)))
        }
    }

    pub fn status_name(&self, status: c_int) -> String {
        self.describe("hipGetErrorName", status)
    }

    pub fn check(&self, call: &str, status: c_int) -> Result<()> {
        let kind = match status {
            0 => return Ok(()),
            2 => ErrorKind::OutOfMemory,
            3 | 35 | 100 | 101 => ErrorKind::Unavailable,
            200..=218 | 303 | 500 => ErrorKind::Compile,
            700 | 702 | 710 | 719 | 999 => ErrorKind::DeviceLost,
            801 => ErrorKind::Unsupported,
            _ => ErrorKind::Invalid,
        };
        let text = self.describe("hipGetErrorString", status);
        Err(Error::new(kind, format!("{call} failed with {}: {text}", self.status_name(status))))
    }

    /// HIP's major version, minor version and build.
    pub fn version(&self) -> Result<[c_int; 3]> {
        let mut version = 0;
        hip!(self, hipRuntimeGetVersion(&mut version))?;
        Ok([version / 10_000_000, version / 100_000 % 100, version % 100_000])
    }

    fn attribute(&self, device: c_int, attribute: c_uint) -> Result<usize> {
        let mut value = 0;
        hip!(self, hipDeviceGetAttribute(&mut value, attribute, device))
            .map(|()| value.max(0) as usize)
    }
}

/// One card, which is current on this thread.
pub struct Gpu {
    api: Api,
    card: Card,
    marks: Option<Marks>,
}

impl Gpu {
    pub fn open(described: &Device, recording: bool) -> Result<Box<dyn Driver>> {
        let (api, device) = (Api::load(recording)?, described.index as c_int);
        hip!(api, hipInit(0))?;
        hip!(api, hipSetDevice(device))?;
        let fact = |name: &str| described.facts.get(name);
        let kilohertz =
            api.attribute(device, sys::hipDeviceAttribute_t_hipDeviceAttributeWallClockRate)?;
        let l2_bytes =
            api.attribute(device, sys::hipDeviceAttribute_t_hipDeviceAttributeL2CacheSize)?;
        let mut card = Card {
            architecture: fact("architecture").cloned().unwrap_or_default(),
            // The Infinity Cache lies behind the L2, and only HSA tells its size.
            cache_bytes: fact("cache_bytes")
                .and_then(|bytes| bytes.parse().ok())
                .unwrap_or(0)
                .max(l2_bytes),
            // 100 MHz on all but a few cards.
            ticks_per_second: if kilohertz > 0 { 1000 * kilohertz as u64 } else { 100_000_000 },
            ..Card::default()
        };
        let [major, minor, _] = api.version()?;
        card.hip_version = Some([major, minor]);
        (card.agent.index, card.agent.handle) = (Some(described.index as u64), Some(device as u64));
        card.agent.name = Some(described.name.clone());
        // Looking for a library can be slow, so it is done only under a profiler.
        let is_watched = ["ROCP_TOOL_LIBRARIES", "HSA_TOOLS_LIB"]
            .iter()
            .any(|name| std::env::var_os(name).is_some());
        let marks = is_watched.then(|| crate::libraries::marks(Level::Info).ok()).flatten();
        Ok(Box::new(Self { api, card, marks }))
    }

    /// HIP gives status 719 both for a fault on the device and for a work-group that is larger than
    /// the kernel was compiled for. The kernel's bound tells which it is.
    fn explain_launch(&self, error: Error, function: sys::hipFunction_t, size: [u32; 3]) -> Error {
        if error.kind() != ErrorKind::DeviceLost {
            return error;
        }
        let mut bound = 0;
        let key = sys::hipFunction_attribute_HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
        let asked = hip!(self.api, hipFuncGetAttribute(&mut bound, key, function));
        let items: i128 = size.into_iter().map(i128::from).product();
        if asked.is_err() || items <= i128::from(bound) {
            return error;
        }
        Error::invalid(format!(
            "{error}; the work-group has {items} items, and the kernel was compiled for at most \
             {bound}, so lower the launch's `size` or raise its __launch_bounds__"
        ))
    }
}

impl Driver for Gpu {
    fn card(&self) -> &Card {
        &self.card
    }

    fn calls(&self) -> &Calls {
        &self.api.calls
    }

    fn timeline(&self) -> Option<&dyn Logger> {
        self.marks.as_ref().map(|marks| marks as _)
    }

    fn flush_tracer(&self) -> Result<()> {
        crate::roctracer::flush()
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        let mut address = null_mut();
        hip!(self.api, hipMalloc(&mut address, bytes)).map(|()| address as u64)
    }

    fn allocate_host(&self, bytes: usize) -> Result<(Handle, u64)> {
        let (mut host, mut address) = (null_mut(), null_mut());
        // Only coherent memory shows the host's writes to a kernel that is running.
        let flags = sys::hipHostMallocMapped | sys::hipHostMallocCoherent;
        hip!(self.api, hipHostMalloc(&mut host, bytes, flags))?;
        hip!(self.api, hipHostGetDevicePointer(&mut address, host, 0))
            .map(|()| (host, address as u64))
    }

    fn create_stream(&self, is_blocking: bool) -> Result<Handle> {
        let mut stream = null_mut();
        let flags = if is_blocking { sys::hipStreamDefault } else { sys::hipStreamNonBlocking };
        hip!(self.api, hipStreamCreateWithFlags(&mut stream, flags)).map(|()| stream.cast())
    }

    fn create_event(&self) -> Result<Handle> {
        let mut event = null_mut();
        // A plain event writes back and invalidates the caches, which would count in the time and
        // leave the next kernel cold. These only keep time: results are read after a wait.
        let flags = sys::hipEventDisableSystemFence;
        hip!(self.api, hipEventCreateWithFlags(&mut event, flags)).map(|()| event.cast())
    }

    fn load(&self, image: &[u8]) -> Result<Handle> {
        let (mut module, image) = (null_mut(), image.as_ptr().cast());
        hip!(self.api, hipModuleLoadData(&mut module, image)).map(|()| module.cast())
    }

    fn destroy(&self, resource: Resource) -> Result<()> {
        match resource {
            Resource::Memory(address, _) => hip!(self.api, hipFree(address as Handle)),
            Resource::Host(host, _) => hip!(self.api, hipHostFree(host)),
            Resource::Module(it) => hip!(self.api, hipModuleUnload(it as sys::hipModule_t)),
            Resource::Stream(it) => hip!(self.api, hipStreamDestroy(it as sys::hipStream_t)),
            Resource::Event(it) => hip!(self.api, hipEventDestroy(it as sys::hipEvent_t)),
            Resource::Graph(it) => hip!(self.api, hipGraphExecDestroy(it as sys::hipGraphExec_t)),
        }
    }

    /// A HIP kernel may use all of a compute unit's shared memory without asking.
    fn function(&self, module: Handle, name: &CStr, _: u32) -> Result<Handle> {
        let (mut function, module) = (null_mut(), module.cast());
        hip!(self.api, hipModuleGetFunction(&mut function, module, name.as_ptr()))
            .map(|()| function.cast())
    }

    unsafe fn upload(&self, to: u64, from: *const u8, bytes: usize, stream: Handle) -> Result<()> {
        let (from, stream, kind) =
            (from.cast(), stream.cast(), sys::hipMemcpyKind_hipMemcpyHostToDevice);
        hip!(self.api, hipMemcpyAsync(to as Handle, from, bytes, kind, stream))
    }

    unsafe fn download(&self, to: *mut u8, from: u64, bytes: usize, stream: Handle) -> Result<()> {
        let (to, stream, kind) =
            (to.cast(), stream.cast(), sys::hipMemcpyKind_hipMemcpyDeviceToHost);
        hip!(self.api, hipMemcpyAsync(to, from as Handle, bytes, kind, stream))
    }

    unsafe fn launch(
        &self,
        function: Handle,
        launch: &Launch,
        args: *mut Handle,
        stream: Handle,
    ) -> Result<()> {
        let ([x, y, z], [width, height, depth]) = (launch.groups, launch.size.unwrap_or([1; 3]));
        let (function, stream, extra) = (function.cast(), stream.cast(), null_mut());
        hip!(
            self.api,
            hipModuleLaunchKernel(
                function,
                x,
                y,
                z,
                width,
                height,
                depth,
                launch.shared_bytes,
                stream,
                args,
                extra
            )
        )
        .map_err(|error| self.explain_launch(error, function, [width, height, depth]))
    }

    fn zero(&self, address: u64, bytes: usize, stream: Handle) -> Result<()> {
        hip!(self.api, hipMemsetAsync(address as Handle, 0, bytes, stream as sys::hipStream_t))
    }

    fn record(&self, event: Handle, stream: Handle) -> Result<()> {
        hip!(self.api, hipEventRecord(event as sys::hipEvent_t, stream as sys::hipStream_t))
    }

    fn elapsed_ms(&self, start: Handle, end: Handle) -> Result<f32> {
        let (mut ms, start, end) = (0.0, start.cast(), end.cast());
        hip!(self.api, hipEventElapsedTime(&mut ms, start, end)).map(|()| ms)
    }

    fn wait_for_stream(&self, stream: Handle) -> Result<()> {
        hip!(self.api, hipStreamSynchronize(stream as sys::hipStream_t))
    }

    fn wait_for_device(&self) -> Result<()> {
        hip!(self.api, hipDeviceSynchronize())
    }

    fn begin_capture(&self, stream: Handle) -> Result<()> {
        let mode = sys::hipStreamCaptureMode_hipStreamCaptureModeThreadLocal;
        hip!(self.api, hipStreamBeginCapture(stream as sys::hipStream_t, mode))
    }

    fn end_capture(&self, stream: Handle) -> Result<Handle> {
        let (mut graph, mut ready) = (null_mut(), null_mut());
        hip!(self.api, hipStreamEndCapture(stream as sys::hipStream_t, &mut graph))?;
        let made = hip!(self.api, hipGraphInstantiateWithFlags(&mut ready, graph, 0));
        made.and(hip!(self.api, hipGraphDestroy(graph))).map(|()| ready.cast())
    }

    fn launch_graph(&self, graph: Handle, stream: Handle) -> Result<()> {
        hip!(self.api, hipGraphLaunch(graph as sys::hipGraphExec_t, stream as sys::hipStream_t))
    }
}
