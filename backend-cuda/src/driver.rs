//! The CUDA driver's side of [`Driver`].

use std::ffi::{CStr, c_char, c_int};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use kernmark_core::{Device, Error, ErrorKind, Launch, Level, Logger, Result};
use kernmark_gpu_common::{
    Calls, Card, Driver, Handle, Library, Marks, Reading, Resource, raw_call, text_at,
};

use crate::telemetry::Telemetry;

/// Calls the driver through an [`Api`].
macro_rules! cu {
    ($api:expr, $name:ident($($arg:expr),*)) => {
        // SAFETY: cudarc's declaration gives the types. Each pointer is to a live value of the size
        // that is passed with it, or is a handle under the contract of `Driver`.
        unsafe {
            kernmark_gpu_common::checked_call!($api, std::convert::identity::<unsafe fn($(kernmark_gpu_common::inferred!($arg)),*) -> _>(cudarc::driver::sys::$name), $name($($arg),*))
        }
    };
}
pub(crate) use cu;

/// As `cu!`, and a failure keeps its status.
macro_rules! cu_with_status {
    ($api:expr, $name:ident($($arg:expr),*)) => {
        // SAFETY: cudarc's declaration gives the types. Each pointer is to a live value of the size
        // that is passed with it, or is a handle under the contract of `Driver`.
        unsafe {
            kernmark_gpu_common::call_with_status!($api, std::convert::identity::<unsafe fn($(kernmark_gpu_common::inferred!($arg)),*) -> _>(cudarc::driver::sys::$name), $name($($arg),*))
        }
    };
}
pub(crate) use cu_with_status;

/// The driver's library, before any device is chosen.
pub struct Api {
    pub library: &'static Library,
    pub calls: Calls,
}

impl Api {
    pub fn load(recording: bool) -> Result<Self> {
        // The one that matches the kernel's module is on the loader's path, whatever CUDA_HOME holds.
        static LIBRARY: LazyLock<Result<Library>> = LazyLock::new(|| {
            Library::open("libcuda.so.1".as_ref())
                .or_else(|_| crate::libraries::find(&["libcuda.so.1"]))
        });
        Ok(Self {
            library: LIBRARY.as_ref().map_err(Error::clone)?,
            calls: Calls::new("cuda-driver", recording),
        })
    }

    /// What `cuGetErrorName` or `cuGetErrorString` says. They take any status.
    fn describe(&self, function: &str, status: c_int) -> Option<String> {
        let mut text = null();
        // SAFETY: both have this type, and give a static C string or null.
        unsafe {
            let describe: unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int =
                self.library.function(function).ok()?;
            (describe(status, &mut text) == 0).then(|| text_at(text))
        }
    }

    pub fn status_name(&self, status: c_int) -> String {
        self.describe("cuGetErrorName", status).unwrap_or_else(|| format!("status {status}"))
    }

    pub fn check(&self, call: &str, status: c_int) -> Result<()> {
        let kind = match status {
            0 => return Ok(()),
            2 => ErrorKind::OutOfMemory,
            3 | 34 | 35 | 46 | 100 | 101 | 802..=804 => ErrorKind::Unavailable,
            200..=222 | 500 => ErrorKind::Compile,
            700 | 702 | 710 | 714..=719 | 999 => ErrorKind::DeviceLost,
            801 => ErrorKind::Unsupported,
            _ => ErrorKind::Invalid,
        };
        let text = self.describe("cuGetErrorString", status).unwrap_or_default();
        Err(Error::new(kind, format!("{call} failed with {}: {text}", self.status_name(status))))
    }

    pub fn attribute(&self, device: c_int, attribute: Attribute) -> Result<usize> {
        let mut value = 0;
        cu!(self, cuDeviceGetAttribute(&mut value, attribute, device))
            .map(|()| value.max(0) as usize)
    }
}

/// One card, whose primary context is current on this thread. The context is never released, since
/// making one takes longer than screening a kernel does.
pub struct Gpu {
    api: Api,
    card: Card,
    /// Cards before Ampere cannot pin lines in their cache.
    pins_lines: bool,
    telemetry: Option<Telemetry>,
    marks: Option<Marks>,
}

impl Gpu {
    pub fn open(described: &Device, recording: bool) -> Result<Box<dyn Driver>> {
        let (api, mut device, mut context) = (Api::load(recording)?, 0, null_mut());
        cu!(api, cuInit(0))?;
        cu!(api, cuDeviceGet(&mut device, described.index as c_int))?;
        let mut card = Card {
            architecture: described.facts.get("architecture").cloned().unwrap_or_default(),
            cache_bytes: api.attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
            ticks_per_second: 1_000_000_000,
            ..Card::default()
        };
        (card.agent.index, card.agent.handle) = (Some(described.index as u64), Some(device as u64));
        card.agent.name = Some(described.name.clone());
        let pins_lines =
            api.attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE)? > 0;
        cu!(api, cuDevicePrimaryCtxRetain(&mut context, device))?;
        let telemetry = described.facts.get("pci").and_then(|pci| Telemetry::new(pci));
        // Looking for a library can be slow, so it is done only under Nsight.
        let marks = std::env::var_os("NVTX_INJECTION64_PATH")
            .and_then(|_| crate::libraries::marks(Level::Info).ok());
        let gpu = Self { api, card, pins_lines, telemetry, marks };
        cu!(gpu.api, cuCtxSetCurrent(context))?;
        Ok(Box::new(gpu))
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

    fn telemetry(&self) -> Reading {
        self.telemetry.as_ref().and_then(Telemetry::read).unwrap_or_default()
    }

    fn flush_tracer(&self) -> Result<()> {
        crate::cupti::flush()
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        let mut address = 0;
        cu!(self.api, cuMemAlloc_v2(&mut address, bytes)).map(|()| address)
    }

    fn allocate_host(&self, bytes: usize) -> Result<(Handle, u64)> {
        let (mut host, mut address) = (null_mut(), 0);
        cu!(self.api, cuMemHostAlloc(&mut host, bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP))?;
        cu!(self.api, cuMemHostGetDevicePointer_v2(&mut address, host, 0)).map(|()| (host, address))
    }

    fn create_stream(&self, is_blocking: bool) -> Result<Handle> {
        let mut stream = null_mut();
        let flags =
            if is_blocking { 0 } else { sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32 };
        cu!(self.api, cuStreamCreate(&mut stream, flags)).map(|()| stream.cast())
    }

    fn create_event(&self) -> Result<Handle> {
        let mut event = null_mut();
        cu!(self.api, cuEventCreate(&mut event, 0)).map(|()| event.cast())
    }

    fn load(&self, image: &[u8]) -> Result<Handle> {
        let (mut module, image) = (null_mut(), image.as_ptr().cast());
        cu!(self.api, cuModuleLoadData(&mut module, image)).map(|()| module.cast())
    }

    fn destroy(&self, resource: Resource) -> Result<()> {
        match resource {
            Resource::Memory(address, _) => cu!(self.api, cuMemFree_v2(address)),
            Resource::Host(host, _) => cu!(self.api, cuMemFreeHost(host)),
            Resource::Module(it) => cu!(self.api, cuModuleUnload(it as sys::CUmodule)),
            Resource::Stream(it) => cu!(self.api, cuStreamDestroy_v2(it as sys::CUstream)),
            Resource::Event(it) => cu!(self.api, cuEventDestroy_v2(it as sys::CUevent)),
            Resource::Graph(it) => cu!(self.api, cuGraphExecDestroy(it as sys::CUgraphExec)),
        }
    }

    fn function(&self, module: Handle, name: &CStr, shared_bytes: u32) -> Result<Handle> {
        let (mut function, module) = (null_mut(), module.cast());
        cu!(self.api, cuModuleGetFunction(&mut function, module, name.as_ptr()))?;
        // A kernel gets 48 KiB, its static memory included, unless it asks for more.
        if shared_bytes > 0 {
            let most = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            let allowed = cu!(self.api, cuFuncSetAttribute(function, most, shared_bytes as c_int));
            allowed.map_err(|error| error.at(format!("{shared_bytes} shared bytes")))?;
        }
        Ok(function.cast())
    }

    fn parameter_sizes(&self, function: Handle) -> Option<Vec<usize>> {
        let (mut sizes, mut offset, mut size) = (Vec::new(), 0, 0);
        let declared: unsafe fn(_, _, _, _) -> _ = sys::cuFuncGetParamInfo;
        loop {
            // SAFETY: as in `cu!`. An index past the last parameter is an invalid value.
            match unsafe {
                raw_call!(
                    self.api.library,
                    declared,
                    cuFuncGetParamInfo(function.cast(), sizes.len(), &mut offset, &mut size)
                )
            } {
                Ok(0) => sizes.push(size),
                Ok(1) => return Some(sizes),
                _ => return None,
            }
        }
    }

    unsafe fn upload(&self, to: u64, from: *const u8, bytes: usize, stream: Handle) -> Result<()> {
        let (from, stream) = (from.cast(), stream.cast());
        cu!(self.api, cuMemcpyHtoDAsync_v2(to, from, bytes, stream))
    }

    unsafe fn download(&self, to: *mut u8, from: u64, bytes: usize, stream: Handle) -> Result<()> {
        let (to, stream) = (to.cast(), stream.cast());
        cu!(self.api, cuMemcpyDtoHAsync_v2(to, from, bytes, stream))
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
        cu!(
            self.api,
            cuLaunchKernel(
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
    }

    fn zero(&self, address: u64, bytes: usize, stream: Handle) -> Result<()> {
        cu!(self.api, cuMemsetD8Async(address, 0, bytes, stream as sys::CUstream))
    }

    fn unpin_cache(&self) -> Result<()> {
        match self.pins_lines.then(|| cu!(self.api, cuCtxResetPersistingL2Cache())) {
            // A card that is shared out cannot pin lines either.
            Some(Err(error)) if error.kind() != ErrorKind::Unsupported => Err(error),
            _ => Ok(()),
        }
    }

    fn record(&self, event: Handle, stream: Handle) -> Result<()> {
        cu!(self.api, cuEventRecord(event as sys::CUevent, stream as sys::CUstream))
    }

    fn elapsed_ms(&self, start: Handle, end: Handle) -> Result<f32> {
        let (mut ms, start, end) = (0.0, start.cast(), end.cast());
        // Drivers before 12.8 have only the first version, which cudarc declares for those alone.
        let declared: unsafe fn(_, _, _) -> _ = sys::cuEventElapsedTime_v2;
        // SAFETY: as in `cu!`; both versions have the same parameters.
        unsafe {
            kernmark_gpu_common::checked_call!(
                self.api,
                declared,
                cuEventElapsedTime(&mut ms, start, end)
            )
        }
        .map(|()| ms)
    }

    fn wait_for_stream(&self, stream: Handle) -> Result<()> {
        cu!(self.api, cuStreamSynchronize(stream as sys::CUstream))
    }

    fn wait_for_device(&self) -> Result<()> {
        cu!(self.api, cuCtxSynchronize())
    }

    fn begin_capture(&self, stream: Handle) -> Result<()> {
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        cu!(self.api, cuStreamBeginCapture_v2(stream as sys::CUstream, mode))
    }

    fn end_capture(&self, stream: Handle) -> Result<Handle> {
        let (mut graph, mut ready, stream) = (null_mut(), null_mut(), stream.cast());
        cu!(self.api, cuStreamEndCapture(stream, &mut graph))?;
        let made = cu!(self.api, cuGraphInstantiateWithFlags(&mut ready, graph, 0));
        made.and(cu!(self.api, cuGraphDestroy(graph)))?;
        // Or else its first launch would upload it, behind the gate and within the time.
        cu!(self.api, cuGraphUpload(ready, stream))?;
        cu!(self.api, cuStreamSynchronize(stream)).map(|()| ready.cast())
    }

    fn launch_graph(&self, graph: Handle, stream: Handle) -> Result<()> {
        cu!(self.api, cuGraphLaunch(graph as sys::CUgraphExec, stream as sys::CUstream))
    }
}
