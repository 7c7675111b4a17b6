//! A program on one in-order queue.

use std::ptr::null_mut;

use kernmark_core::{
    Batch, BufferId, Cache, Device, DeviceTimes, Error, ErrorKind, Profiler, Program, Result,
    Runner, Span, SpanKind, Tensor,
};

use crate::api::{Owned, check, number};
use crate::device::{self, Id};
use crate::kernel::Kernel;

const PROFILING_ENABLE: u64 = 2;
const READ_WRITE: u64 = 1;
const BLOCKING: u32 = 1;
const COMMAND_START: u32 = 0x1282;
const COMMAND_END: u32 = 0x1283;

pub struct OpenClRunner {
    program: Program,
    kernels: Vec<Kernel>,
    buffers: Vec<Owned>,
    /// Made for the first cold batch, with its size.
    flush: Option<(Owned, usize)>,
    /// Of the last batch: its first launch and its last, or all of them for a profiler.
    events: Vec<Owned>,
    /// Only a profiler has any.
    spans: Option<Vec<Span>>,
    queue: Owned,
    context: Owned,
    device: Id,
}

fn allocate(Id(_, api): Id, context: &Owned, bytes: usize) -> Result<Owned> {
    // SAFETY: the context is alive, and no host memory is lent.
    unsafe {
        Owned::new("clCreateBuffer", api.clReleaseMemObject, |status| {
            (api.clCreateBuffer)(context.0, READ_WRITE, bytes, null_mut(), status)
        })
    }
}

impl OpenClRunner {
    pub fn new(device: &Device, program: &Program, is_profiler: bool) -> Result<Self> {
        let gone = || Error::new(ErrorKind::DeviceLost, format!("{} is gone", device.name));
        let device @ Id(id, api) = *device::all()?.get(device.index).ok_or_else(gone)?;
        // SAFETY: the device is the loader's own, and the queue's context is alive.
        let (queue, context) = unsafe {
            let context = Owned::new("clCreateContext", api.clReleaseContext, |status| {
                (api.clCreateContext)(null_mut(), 1, &id, null_mut(), null_mut(), status)
            })?;
            let create = |status: &mut i32| {
                (api.clCreateCommandQueue)(context.0, id, PROFILING_ENABLE, status)
            };
            (Owned::new("clCreateCommandQueue", api.clReleaseCommandQueue, create)?, context)
        };
        let buffers =
            program.buffers.iter().map(|buffer| allocate(device, &context, buffer.byte_len()));
        let buffers = buffers.collect::<Result<Vec<_>>>()?;
        let compile = |step| {
            Kernel::new(device, &context, &buffers, step).map_err(|error| error.at(&step.entry))
        };
        let kernels = program.body.steps()?.iter().map(compile).collect::<Result<_>>()?;
        let (program, spans) = (program.clone(), is_profiler.then(Vec::new));
        Ok(Self {
            program,
            kernels,
            buffers,
            flush: None,
            events: Vec::new(),
            spans,
            queue,
            context,
            device,
        })
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the queue is alive.
        check("clFinish", unsafe { (self.device.1.clFinish)(self.queue.0) })
    }

    /// When a launch started and ended, by the device's clock.
    fn times_ns(&self, event: &Owned) -> Result<[u64; 2]> {
        let [start, end] = [COMMAND_START, COMMAND_END].map(|what| {
            // SAFETY: the event is alive, and `number` gives room for as many bytes as it says.
            let get = |room, to, size| unsafe {
                (self.device.1.clGetEventProfilingInfo)(event.0, what, room, to, size)
            };
            number("clGetEventProfilingInfo", get)
        });
        Ok([start?, end?])
    }
}

impl Runner for OpenClRunner {
    fn write(&mut self, id: BufferId, bytes: &[u8]) -> Result<()> {
        self.program.buffer(id, Some(bytes.len()))?;
        let (write, queue, buffer) =
            (self.device.1.clEnqueueWriteBuffer, self.queue.0, self.buffers[id].0);
        // SAFETY: both sides have this size, and the call blocks until it has read the slice.
        let status = unsafe {
            write(
                queue,
                buffer,
                BLOCKING,
                0,
                bytes.len(),
                bytes.as_ptr(),
                0,
                null_mut(),
                null_mut(),
            )
        };
        check("clEnqueueWriteBuffer", status)
    }

    fn read(&mut self, id: BufferId) -> Result<Tensor> {
        let described = self.program.buffer(id, None)?;
        let mut bytes = vec![0; described.byte_len()];
        let (read, queue, buffer) =
            (self.device.1.clEnqueueReadBuffer, self.queue.0, self.buffers[id].0);
        // SAFETY: both sides have this size, and the call blocks until it has filled the vector.
        let status = unsafe {
            read(
                queue,
                buffer,
                BLOCKING,
                0,
                bytes.len(),
                bytes.as_mut_ptr(),
                0,
                null_mut(),
                null_mut(),
            )
        };
        check("clEnqueueReadBuffer", status)?;
        Tensor::new(described.element, described.shape.clone(), bytes)
    }

    fn arm(&mut self, batch: Batch) -> Result<()> {
        self.events.clear();
        if batch.cache == Cache::Cold && self.flush.is_none() {
            let bytes = self.device.flush_bytes()?;
            self.flush = Some((allocate(self.device, &self.context, bytes)?, bytes));
        }
        if let Some((flush, bytes)) = self.flush.as_ref().filter(|_| batch.cache == Cache::Cold) {
            let (copy, half) = (self.device.1.clEnqueueCopyBuffer, bytes / 2);
            // Both ways, since pages that were never written may all be one page.
            for (from, to) in [(0, half), (half, 0)] {
                // SAFETY: the two halves lie within the buffer and do not overlap.
                let status = unsafe {
                    copy(self.queue.0, flush.0, flush.0, from, to, half, 0, null_mut(), null_mut())
                };
                check("clEnqueueCopyBuffer", status)?;
            }
        }
        self.wait()
    }

    fn run(&mut self, batch: Batch) -> Result<()> {
        let launches = batch.iterations * self.kernels.len() as u64;
        for (number, kernel) in (1..=launches).zip(self.kernels.iter().cycle()) {
            let wants_event = number == 1 || number == launches || self.spans.is_some();
            self.events.extend(kernel.enqueue(&self.queue, wants_event)?);
        }
        self.wait()
    }

    fn collect(&mut self) -> Result<DeviceTimes> {
        let times =
            self.events.iter().map(|event| self.times_ns(event)).collect::<Result<Vec<_>>>()?;
        if let Some(spans) = &mut self.spans {
            for (&[start, end], kernel) in times.iter().zip(self.kernels.iter().cycle()) {
                let mut span =
                    Span::new(&kernel.name, SpanKind::Dispatch, end.saturating_sub(start));
                (span.start_ns, span.track) = (Some(start), "queue".into());
                span.iteration = Some((spans.len() / self.kernels.len()) as u64);
                span.attributes.global_size = Some(kernel.global.map(|items| items as u64));
                span.attributes.workgroup_size = Some(kernel.local.map(|items| items as u64));
                spans.push(span);
            }
        }
        let elapsed_ns = times
            .first()
            .zip(times.last())
            .map_or(Some(0), |([start, _], [_, end])| end.checked_sub(*start));
        Ok(DeviceTimes::new(elapsed_ns.map(|ns| ns as f64)))
    }
}

impl Profiler for OpenClRunner {
    fn finish(self: Box<Self>) -> Result<Vec<Span>> {
        Ok(self.spans.unwrap_or_default())
    }
}
