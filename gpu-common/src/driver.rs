//! What CUDA and HIP each provide.

use std::ffi::{CStr, c_void};

use kernmark_core::{Agent, Launch, Logger, Result};

use crate::Calls;

/// A driver's opaque pointer to a stream, an event, a module, a function or a graph.
pub type Handle = *mut c_void;

/// What a driver has made, and must be given back.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Resource {
    /// Device memory: its address and its size.
    Memory(u64, usize),
    /// Pinned host memory: its address and its size.
    Host(Handle, usize),
    Module(Handle),
    Stream(Handle),
    Event(Handle),
    Graph(Handle),
}

/// What the runner needs to know of a device.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Card {
    /// The device, as spans name it.
    pub agent: Agent,
    /// What to compile for.
    pub architecture: String,
    /// The size of its last-level cache.
    pub cache_bytes: usize,
    /// The rate of the clock that the gate reads.
    pub ticks_per_second: u64,
    /// The runtime's major and minor version, if it is HIP.
    pub hip_version: Option<[i32; 2]>,
}

/// A device's state at one moment.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// Whether it holds its clock down.
    pub throttled: bool,
    /// What could be read, each named with its unit.
    pub values: Vec<(&'static str, f64)>,
}

/// One device of one vendor's runtime, current on this thread. Work is queued on a stream, and is
/// done only after a wait.
///
/// Handles and device addresses must be this driver's own and still alive. Only
/// [`Session`](crate::Session) makes and destroys them, and it keeps to that.
#[allow(missing_docs)]
pub trait Driver {
    fn card(&self) -> &Card;
    fn calls(&self) -> &Calls;
    /// The vendor's own timeline, where its library is installed.
    fn timeline(&self) -> Option<&dyn Logger>;
    fn telemetry(&self) -> Reading {
        Reading::default()
    }
    /// Has the vendor's tracing library [keep](crate::Traced::keep) the kernels that have ended. The
    /// first call starts it.
    fn flush_tracer(&self) -> Result<()>;

    fn allocate(&self, bytes: usize) -> Result<u64>;
    /// Pinned memory that the device can reach while a kernel runs, and its address there.
    fn allocate_host(&self, bytes: usize) -> Result<(Handle, u64)>;
    /// A blocking stream and the default one wait for each other.
    fn create_stream(&self, is_blocking: bool) -> Result<Handle>;
    fn create_event(&self) -> Result<Handle>;
    /// `image` ends in a zero.
    fn load(&self, image: &[u8]) -> Result<Handle>;
    fn destroy(&self, resource: Resource) -> Result<()>;

    /// A module's kernel, allowed so much dynamic shared memory.
    fn function(&self, module: Handle, name: &CStr, shared_bytes: u32) -> Result<Handle>;
    /// The size of each of a kernel's parameters, where the driver tells.
    fn parameter_sizes(&self, _function: Handle) -> Option<Vec<usize>> {
        None
    }

    /// # Safety
    ///
    /// `from` must hold `bytes` bytes until the stream has been waited for.
    unsafe fn upload(&self, to: u64, from: *const u8, bytes: usize, stream: Handle) -> Result<()>;
    /// # Safety
    ///
    /// `to` must have room for `bytes` bytes, and be left alone until the stream has been waited for.
    unsafe fn download(&self, to: *mut u8, from: u64, bytes: usize, stream: Handle) -> Result<()>;
    /// # Safety
    ///
    /// `args` must point to a value of the right size for each of the kernel's parameters.
    unsafe fn launch(
        &self,
        function: Handle,
        launch: &Launch,
        args: *mut Handle,
        stream: Handle,
    ) -> Result<()>;
    fn zero(&self, address: u64, bytes: usize, stream: Handle) -> Result<()>;
    /// Makes the lines that a kernel has pinned in the cache ordinary ones.
    fn unpin_cache(&self) -> Result<()> {
        Ok(())
    }

    fn record(&self, event: Handle, stream: Handle) -> Result<()>;
    fn elapsed_ms(&self, start: Handle, end: Handle) -> Result<f32>;
    fn wait_for_stream(&self, stream: Handle) -> Result<()>;
    fn wait_for_device(&self) -> Result<()>;

    /// From here on, what the stream is given goes into a graph. A driver that has no graphs gives
    /// an unsupported error.
    fn begin_capture(&self, stream: Handle) -> Result<()>;
    /// The graph, ready to launch.
    fn end_capture(&self, stream: Handle) -> Result<Handle>;
    fn launch_graph(&self, graph: Handle, stream: Handle) -> Result<()>;
}
