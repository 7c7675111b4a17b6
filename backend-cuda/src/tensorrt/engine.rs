//! A loaded engine with its execution context.

use std::ffi::{c_char, c_void};

use kernmark_core::{Buffer, ElementType, Error, ErrorKind, Result, Role};
use kernmark_gpu_common::{Handle, text_at};

use super::compile::{c_string, shape};
use super::log::LOG;
use super::shim::{Shim, into_vector};

/// What `IProfiler` was told: each layer's name and milliseconds.
type Reports = std::cell::RefCell<Vec<(String, f32)>>;

pub struct Engine {
    shim: &'static Shim,
    handle: Handle,
    reports: Box<Reports>,
}

unsafe extern "C" fn report(reports: *mut c_void, name: *const c_char, ms: f32) {
    // SAFETY: the context is the engine's own reports, and TensorRT calls this within an enqueue,
    // on its thread, with a C string.
    unsafe { (*reports.cast::<Reports>()).borrow_mut().push((text_at(name), ms)) }
}

impl Engine {
    pub fn load(shim: &'static Shim, plan: &[u8], origin: &str) -> Result<Self> {
        // SAFETY: TensorRT reads so many bytes, and keeps none.
        let handle = unsafe { (shim.load)(plan.as_ptr(), plan.len()) };
        if handle.is_null() {
            let doing =
                format!("load {origin}, which must be from {} and this kind of card", shim.version);
            return Err(LOG.failure(ErrorKind::Compile, &doing));
        }
        Ok(Self { shim, handle, reports: Box::default() })
    }

    /// The names of its inputs and outputs.
    pub fn tensors(&self) -> Vec<String> {
        // SAFETY: the engine is alive, and gives its own C string, or null past the last.
        let name = |index| unsafe { text_at((self.shim.tensor_name)(self.handle, index)) };
        (0..).map(name).take_while(|name| !name.is_empty()).collect()
    }

    /// A buffer with the shape that the engine gives it. Inputs must come before outputs.
    pub fn shaped(&self, buffer: &Buffer) -> Result<Buffer> {
        let name = c_string(buffer.name.as_bytes())?;
        let mut shape = shape(buffer, &name)?;
        // SAFETY: the engine is alive, and the name outlives the call.
        let element = match unsafe { (self.shim.tensor)(self.handle, &mut shape) } {
            ..0 => {
                return Err(LOG.failure(
                    ErrorKind::Invalid,
                    &format!("take `{}` {:?}", buffer.name, buffer.shape),
                ));
            }
            // By `nvinfer1::DataType`.
            kind => {
                use ElementType::*;
                [
                    Some(F32),
                    Some(F16),
                    Some(I8),
                    Some(I32),
                    Some(Bool),
                    Some(U8),
                    None,
                    Some(Bf16),
                    Some(I64),
                ]
                .get(kind as usize)
                .copied()
                .flatten()
            }
        };
        let extents = shape
            .extents
            .iter()
            .take(shape.rank as usize)
            .map(|extent| usize::try_from(*extent).ok());
        let fault = match extents.collect::<Option<Vec<_>>>() {
            _ if element != Some(buffer.element) => {
                format!("is not {} in the engine", buffer.element)
            }
            Some(extents) if buffer.role == Role::Out || extents == buffer.shape => {
                return Buffer::new(&buffer.name, buffer.element, extents, buffer.role);
            }
            Some(extents) => {
                format!("has the shape {extents:?} in the engine; set it with --shapes")
            }
            None => "has a shape that depends on the data".into(),
        };
        Err(Error::new(ErrorKind::Unsupported, format!("`{}` {fault}", buffer.name)))
    }

    /// # Safety
    ///
    /// The device memory must fit the tensor, and outlive the engine's use.
    pub unsafe fn bind(&self, name: &str, address: u64) -> Result<()> {
        // SAFETY: the engine is alive, and the caller vouches for the memory.
        let is_bound = unsafe {
            (self.shim.bind)(self.handle, c_string(name.as_bytes())?.as_ptr(), address as Handle)
        };
        is_bound
            .then_some(())
            .ok_or_else(|| LOG.failure(ErrorKind::Invalid, &format!("bind `{name}`")))
    }

    pub fn enqueue(&self, stream: Handle) -> Result<()> {
        // SAFETY: the engine is alive. It refuses to run with a tensor that is not bound.
        unsafe { (self.shim.enqueue)(self.handle, stream) }
            .then_some(())
            .ok_or_else(|| LOG.failure(ErrorKind::DeviceLost, "run the engine"))
    }

    /// The device memory for what passes between its layers.
    pub fn memory_bytes(&self) -> u64 {
        // SAFETY: the engine is alive.
        unsafe { (self.shim.memory)(self.handle) }.max(0) as u64
    }

    pub fn start_profiling(&self) {
        // SAFETY: the reports are boxed, and outlive the engine.
        unsafe {
            (self.shim.profile)(
                self.handle,
                report,
                std::ptr::from_ref(&*self.reports).cast_mut().cast(),
            )
        }
    }

    pub fn take_reports(&self) -> Vec<(String, f32)> {
        self.reports.take()
    }

    /// Its layers, as JSON.
    pub fn inspect(&self) -> Vec<u8> {
        let mut json = Vec::new();
        // SAFETY: the engine is alive, and the context is a vector.
        unsafe { (self.shim.inspect)(self.handle, into_vector, (&raw mut json).cast()) };
        json
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // SAFETY: nothing uses the handle after this.
        unsafe { (self.shim.destroy)(self.handle) }
    }
}
