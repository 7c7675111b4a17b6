//! Finds adapters and opens one.

use std::sync::{Arc, Mutex, PoisonError};

use kernmark_core::{Device, DeviceKind, ElementType, Error, ErrorKind, Result};
use wgpu::Features;

/// The features that a kernel or the clock may want. Each is taken where the adapter has it.
const WANTED: Features = Features::TIMESTAMP_QUERY
    .union(Features::SHADER_F16)
    .union(Features::SHADER_F64)
    .union(Features::SHADER_I16)
    .union(Features::SHADER_INT64)
    .union(Features::SHADER_FLOAT32_ATOMIC)
    .union(Features::SUBGROUP)
    .union(Features::SUBGROUP_BARRIER);

fn adapters() -> Vec<wgpu::Adapter> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
    // A debug build would otherwise turn on the validation layers, and time them.
    descriptor.flags = wgpu::InstanceFlags::empty().with_env();
    let backends = descriptor.backends;
    pollster::block_on(wgpu::Instance::new(descriptor).enumerate_adapters(backends))
}

pub fn list() -> Result<Vec<Device>> {
    let mut devices: Vec<_> = adapters().iter().enumerate().map(describe).collect();
    // Vulkan ignores the variables by which Slurm hands out cards, and numbers them its own way.
    let given = std::env::var("SLURM_STEP_GPUS").or_else(|_| std::env::var("SLURM_JOB_GPUS"));
    let cards = devices.iter().filter(|device| device.kind == DeviceKind::Gpu).count();
    if std::env::var_os("SLURM_JOB_ID").is_some()
        && cards > given.map_or(0, |list| list.split(',').count())
    {
        for device in devices.iter_mut().filter(|device| device.kind == DeviceKind::Gpu) {
            device.on_request = true;
            device.facts.insert(
                "slurm".into(),
                "may be another job's, so it runs only if --device names it".into(),
            );
        }
    }
    if devices.is_empty() {
        let message = "no Vulkan adapter; install the card's Vulkan driver and the Vulkan loader, \
                       or Mesa's lavapipe to run in software";
        return Err(Error::unavailable(message));
    }
    Ok(devices)
}

fn describe((index, adapter): (usize, &wgpu::Adapter)) -> Device {
    let (info, features, limits) = (adapter.get_info(), adapter.features(), adapter.limits());
    let mut device = match info.device_type {
        wgpu::DeviceType::Cpu => {
            Device::new(index, format!("{} [software]", info.name), DeviceKind::Cpu)
        }
        _ => Device::new(index, info.name, DeviceKind::Gpu),
    };
    device.driver =
        Some(format!("{} {} {}", info.backend, info.driver, info.driver_info).trim().into());
    device.max_buffer_bytes =
        Some(limits.max_storage_buffer_binding_size.min(limits.max_buffer_size));
    device.device_clock = features.contains(Features::TIMESTAMP_QUERY);
    // Types that WGSL lacks stay possible, since kernels unpack them from 32-bit words.
    use ElementType::*;
    let mut elements = vec![F16, Bf16, F32, Bool, I8, I16, I32, I64, U8, U16, U32, U64];
    elements.extend(features.contains(Features::SHADER_F64).then_some(F64));
    device.elements = Some(elements);
    device
}

/// An open device. wgpu reports errors through callbacks, and by default panics in them; here they
/// are kept for [`Gpu::check`].
pub struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    failure: Arc<Mutex<Option<Error>>>,
}

impl Gpu {
    pub fn open(wanted: &Device) -> Result<Self> {
        let gone = |why: String| Error::unavailable(format!("cannot open {}: {why}", wanted.name));
        let adapter = (adapters().into_iter().nth(wanted.index))
            .filter(|adapter| describe((wanted.index, adapter)).name == wanted.name)
            .ok_or_else(|| gone("it is no longer listed".into()))?;
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.features() & WANTED,
            required_limits: adapter.limits(),
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|error| gone(error.to_string()))?;

        let failure = Arc::new(Mutex::new(None));
        let slot = Arc::clone(&failure);
        let keep_first = move |kind, message: String| {
            let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
            slot.get_or_insert(Error::new(kind, message.trim_end()));
        };
        let on_loss = keep_first.clone();
        device.set_device_lost_callback(move |_, why| {
            on_loss(ErrorKind::DeviceLost, format!("the device was lost: {why}"));
        });
        device.on_uncaptured_error(Arc::new(move |error| match error {
            wgpu::Error::OutOfMemory { .. } => {
                keep_first(ErrorKind::OutOfMemory, "the device is out of memory".into());
            }
            other => keep_first(ErrorKind::Invalid, other.to_string()),
        }));
        Ok(Self { device, queue, failure })
    }

    /// The first error so far. It stays, since all that follows it is void.
    pub fn check(&self) -> Result<()> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).clone().map_or(Ok(()), Err)
    }

    pub fn buffer(&self, label: &str, size: u64, usage: wgpu::BufferUsages) -> wgpu::Buffer {
        let size = size.max(1).next_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT);
        let descriptor =
            wgpu::BufferDescriptor { label: Some(label), size, usage, mapped_at_creation: false };
        self.device.create_buffer(&descriptor)
    }

    /// Queues a copy to the device, padded to the whole words that wgpu copies.
    pub fn upload(&self, buffer: &wgpu::Buffer, bytes: &[u8]) {
        let (words, rest) = bytes.split_at(bytes.len() / 4 * 4);
        self.queue.write_buffer(buffer, 0, words);
        if !rest.is_empty() {
            let mut last = [0; 4];
            last[..rest.len()].copy_from_slice(rest);
            self.queue.write_buffer(buffer, words.len() as u64, &last);
        }
    }

    pub fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    /// Submits commands and waits until the device is idle.
    pub fn execute(&self, commands: impl IntoIterator<Item = wgpu::CommandBuffer>) -> Result<()> {
        self.check()?;
        self.queue.submit(commands);
        self.wait()
    }

    fn wait(&self) -> Result<()> {
        let waited = self.device.poll(wgpu::PollType::wait_indefinitely());
        self.check()?;
        waited.map(drop).map_err(|error| lost("poll", error))
    }

    /// Runs what `encoder` holds, and then copies the start of a buffer to the host.
    pub fn download(
        &self,
        mut encoder: wgpu::CommandEncoder,
        source: &wgpu::Buffer,
        bytes: usize,
    ) -> Result<Vec<u8>> {
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let staging = self.buffer("download", bytes as u64, usage);
        encoder.copy_buffer_to_buffer(source, 0, &staging, 0, staging.size());
        self.execute([encoder.finish()])?;
        // A mapping that failed shows as an error of `get_mapped_range`.
        staging.map_async(wgpu::MapMode::Read, .., drop);
        self.wait()?;
        let view = staging.get_mapped_range(..).map_err(|error| lost("get_mapped_range", error))?;
        Ok(view[..bytes].to_vec())
    }
}

fn lost(call: &str, error: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::DeviceLost, format!("wgpu's {call} failed: {error}"))
}
