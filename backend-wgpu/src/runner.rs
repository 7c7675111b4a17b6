//! Runs a pipeline of WGSL kernels.
//!
//! There are no guard zones: WebGPU keeps every access within its binding, so a stray write lands
//! in the buffer itself, where verification sees it, or nowhere.

use kernmark_core::codes::Code;
use kernmark_core::{
    Batch, Body, Buffer, BufferId, Cache, Details, Device, DeviceKind, DeviceTimes, Error,
    ErrorKind, Profiler, Program, Result, Runner, Span, SpanKind, Tensor, Warning,
};
use wgpu::BufferUsages;

use crate::compile::Kernel;
use crate::device::Gpu;
use crate::shader;
use crate::stamps::Stamps;

/// More than the last-level cache of today's cards, whose size wgpu does not tell.
const FLUSH_BYTES: u64 = 256 << 20;

pub struct Pipeline {
    gpu: Gpu,
    described: Vec<Buffer>,
    buffers: Vec<wgpu::Buffer>,
    kernels: Vec<Kernel>,
    stamps: Option<Stamps>,
    filler: Option<wgpu::Buffer>,
    /// The commands that `arm` recorded, and their batch.
    armed: Option<(Batch, wgpu::CommandBuffer)>,
    /// The timed passes of the last batch.
    passes: u32,
    details: Details,
    /// Where this is a profiler: the dispatches so far, and the spans of those with good stamps.
    recording: Option<(usize, Vec<Span>)>,
}

impl Pipeline {
    pub fn new(device: &Device, program: &Program) -> Result<Self> {
        let Body::Steps(steps) = &program.body else {
            return Err(Error::new(ErrorKind::Unsupported, "wgpu runs only WGSL kernels"));
        };
        let gpu = Gpu::open(device)?;
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let allocate = |buffer: &Buffer| gpu.buffer(&buffer.name, buffer.byte_len() as u64, usage);
        let buffers: Vec<_> = program.buffers.iter().map(allocate).collect();
        gpu.check()?;

        let (mut kernels, mut details) = (Vec::new(), Details::default());
        for step in steps {
            let interface = shader::interface(step, &program.buffers)?;
            kernels.push(Kernel::new(&gpu, step, &interface, &buffers)?);
            details.warnings.extend(interface.warnings);
        }
        if device.kind == DeviceKind::Cpu {
            let message = "this adapter runs on the CPU, so its times say nothing of a real GPU";
            details.warnings.push(Warning::new(Code::SoftwareDevice, message));
        }
        let stamps = Stamps::new(&gpu, 1);
        let described = program.buffers.clone();
        let (filler, armed, passes, recording) = (None, None, 0, None);
        Ok(Self {
            gpu,
            described,
            buffers,
            kernels,
            stamps,
            filler,
            armed,
            passes,
            details,
            recording,
        })
    }

    pub fn recording(self) -> Result<Self> {
        if self.stamps.is_none() {
            return Err(Error::new(ErrorKind::Unsupported, "this adapter has no timestamps"));
        }
        Ok(Self { recording: Some((0, Vec::new())), ..self })
    }

    fn buffer(&self, id: BufferId) -> Result<(&Buffer, &wgpu::Buffer)> {
        let found = self.described.get(id).zip(self.buffers.get(id));
        found.ok_or_else(|| Error::invalid(format!("the program has no buffer {id}")))
    }

    fn flush_caches(&mut self) -> Result<()> {
        let size = FLUSH_BYTES.min(self.gpu.device.limits().max_buffer_size);
        let allocate = || self.gpu.buffer("cache filler", size, BufferUsages::COPY_DST);
        let mut encoder = self.gpu.encoder();
        encoder.clear_buffer(self.filler.get_or_insert_with(allocate), 0, None);
        self.gpu.execute([encoder.finish()])
    }

    /// One timed pass for the whole batch, or in a profiler one for each dispatch.
    fn record(&mut self, batch: Batch) -> Result<wgpu::CommandBuffer> {
        let dispatches = batch.iterations * self.kernels.len() as u64;
        let (passes, per_pass) =
            if self.recording.is_some() { (dispatches, 1) } else { (1, dispatches) };
        self.passes = (u32::try_from(passes).ok())
            .filter(|passes| *passes <= wgpu::QUERY_SET_MAX_QUERIES / 2)
            .ok_or_else(|| Error::new(ErrorKind::Unsupported, "too many dispatches to profile"))?;
        if self.stamps.as_ref().is_some_and(|stamps| stamps.passes < self.passes) {
            self.stamps = Stamps::new(&self.gpu, self.passes);
        }
        let (mut encoder, mut kernels) = (self.gpu.encoder(), self.kernels.iter().cycle());
        for pass in 0..self.passes {
            let timestamp_writes = self.stamps.as_ref().map(|stamps| stamps.around(pass));
            let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
            let mut pass = encoder.begin_compute_pass(&descriptor);
            kernels.by_ref().take(per_pass as usize).for_each(|kernel| kernel.dispatch(&mut pass));
        }
        let commands = encoder.finish();
        self.gpu.check().map(|()| commands)
    }
}

impl Runner for Pipeline {
    fn write(&mut self, buffer: BufferId, bytes: &[u8]) -> Result<()> {
        self.gpu.upload(self.buffer(buffer)?.1, bytes);
        // Now, or the copy would be part of the next timed submission.
        self.gpu.execute([])
    }

    fn read(&mut self, buffer: BufferId) -> Result<Tensor> {
        let (described, buffer) = self.buffer(buffer)?;
        let bytes = self.gpu.download(self.gpu.encoder(), buffer, described.byte_len())?;
        Tensor::new(described.element, described.shape.clone(), bytes)
    }

    fn arm(&mut self, batch: Batch) -> Result<()> {
        self.armed = Some((batch, self.record(batch)?));
        if batch.cache == Cache::Cold && batch.iterations > 0 {
            self.flush_caches()?;
        }
        Ok(())
    }

    fn run(&mut self, batch: Batch) -> Result<()> {
        let commands = match self.armed.take() {
            Some((armed, commands)) if armed == batch => commands,
            _ => self.record(batch)?,
        };
        self.gpu.execute([commands])
    }

    fn collect(&mut self) -> Result<DeviceTimes> {
        let Some(stamps) = self.stamps.as_ref().filter(|_| self.passes > 0) else {
            return Ok(DeviceTimes::default());
        };
        let readings = stamps.read(&self.gpu, self.passes)?;
        if let Some((dispatches, spans)) = &mut self.recording {
            for (reading, kernel) in readings.iter().zip(self.kernels.iter().cycle()) {
                if let Some(reading) = reading {
                    let elapsed_ns = reading.elapsed_ns.round() as u64;
                    let mut span = Span::new(&kernel.entry, SpanKind::Dispatch, elapsed_ns);
                    span.track = "queue".into();
                    span.start_ns = Some(reading.start_ns as u64);
                    span.iteration = Some((*dispatches / self.kernels.len()) as u64);
                    span.attributes.operation = Some("WGSL kernel".into());
                    spans.push(span);
                }
                *dispatches += 1;
            }
        }
        Ok(DeviceTimes::new(
            readings.iter().map(|reading| Some(reading.as_ref()?.elapsed_ns)).sum(),
        ))
    }

    fn details(&self) -> Details {
        self.details.clone()
    }
}

impl Profiler for Pipeline {
    fn finish(self: Box<Self>) -> Result<Vec<Span>> {
        Ok(self.recording.unwrap_or_default().1)
    }
}
