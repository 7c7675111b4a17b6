//! A device with one stream, and all that has been made on it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use kernmark_core::{Batch, Cache, Details, Result, launch};

use crate::{Driver, Handle, Resource};

/// Telemetry is slow to read, and clocks change slowly.
const TELEMETRY_PERIOD: Duration = Duration::from_millis(10);

/// The stream that a session works on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stream {
    /// A new one that nothing else waits for.
    Apart,
    /// The one that most launchers use. All blocking streams wait for it, and it for them.
    Default,
    /// A new blocking one. It can be captured, and a launch on the default stream meanwhile fails.
    Blocking,
}

/// Owns a driver's resources, and gives them back when it is dropped.
pub struct Session {
    /// The device.
    pub driver: Box<dyn Driver>,
    /// The stream that all work is queued on.
    pub stream: Handle,
    owned: Vec<Resource>,
    /// Memory that is overwritten to empty the cache.
    flush: Option<(u64, usize)>,
    /// The device memory that is the harness's and not the program's.
    aside_bytes: usize,
}

impl Session {
    /// A session with a new stream.
    pub fn new(driver: Box<dyn Driver>) -> Result<Self> {
        Self::on(driver, Stream::Apart)
    }

    pub(crate) fn on(driver: Box<dyn Driver>, kind: Stream) -> Result<Self> {
        let (mut stream, mut owned) = (std::ptr::null_mut(), Vec::new());
        if kind != Stream::Default {
            stream = driver.create_stream(kind == Stream::Blocking)?;
            owned.push(Resource::Stream(stream));
        }
        Ok(Self { driver, stream, owned, flush: None, aside_bytes: 0 })
    }

    /// Waits for the whole device, and tells how long that took once its own stream had ended.
    pub(crate) fn wait_for_all_streams(&self) -> Result<Duration> {
        self.driver.wait_for_stream(self.stream)?;
        let ended = Instant::now();
        self.driver.wait_for_device()?;
        Ok(ended.elapsed())
    }

    /// Device memory.
    pub fn allocate(&mut self, bytes: usize) -> Result<u64> {
        let address = self.driver.allocate(bytes.max(1))?;
        self.driver.calls().allocated(address, bytes);
        self.owned.push(Resource::Memory(address, bytes));
        Ok(address)
    }

    /// Device memory that does not count as the program's.
    pub(crate) fn allocate_aside(&mut self, bytes: usize) -> Result<u64> {
        self.allocate(bytes).inspect(|_| self.aside_bytes += bytes)
    }

    /// Pinned host memory, and its address on the device.
    pub fn allocate_host(&mut self, bytes: usize) -> Result<(Handle, u64)> {
        let (host, device) = self.driver.allocate_host(bytes.max(1))?;
        self.owned.push(Resource::Host(host, bytes));
        Ok((host, device))
    }

    /// An event that keeps time.
    pub fn event(&mut self) -> Result<Handle> {
        self.driver.create_event().inspect(|event| self.owned.push(Resource::Event(*event)))
    }

    pub(crate) fn load(&mut self, image: &[u8]) -> Result<Handle> {
        let image = [image, &[0]].concat();
        self.driver.load(&image).inspect(|module| self.owned.push(Resource::Module(*module)))
    }

    /// A graph of what `queue` gives the stream.
    pub(crate) fn capture(&mut self, queue: impl FnOnce(&Self) -> Result<()>) -> Result<Handle> {
        self.driver.begin_capture(self.stream)?;
        let (queued, graph) = (queue(self), self.driver.end_capture(self.stream));
        self.owned.extend(graph.iter().map(|graph| Resource::Graph(*graph)));
        queued.and(graph)
    }

    pub(crate) fn destroy(&mut self, resource: Resource) -> Result<()> {
        self.owned.retain(|owned| *owned != resource);
        self.driver.destroy(resource)
    }

    /// Copies to the device, and waits.
    pub fn upload(&self, to: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: the slice is borrowed until after the wait.
        unsafe { self.driver.upload(to, bytes.as_ptr(), bytes.len(), self.stream)? };
        self.driver.wait_for_stream(self.stream)
    }

    /// Copies from the device, and waits.
    pub fn download(&self, from: u64, bytes: usize) -> Result<Vec<u8>> {
        let mut host = vec![0; bytes];
        // SAFETY: the vector has that size, and is not touched until after the wait.
        unsafe { self.driver.download(host.as_mut_ptr(), from, bytes, self.stream)? };
        self.driver.wait_for_stream(self.stream).map(|()| host)
    }

    /// The time between two events that have happened.
    pub fn elapsed_ns(&self, start: Handle, end: Handle) -> Result<f64> {
        self.driver.elapsed_ms(start, end).map(|ms| f64::from(ms) * 1e6)
    }

    /// Empties the cache if the batch is a cold one.
    pub fn flush(&mut self, batch: Batch) -> Result<()> {
        if batch.cache != Cache::Cold {
            return Ok(());
        }
        let bytes = launch::flush_bytes(self.driver.card().cache_bytes);
        let (address, bytes) = match self.flush {
            Some(made) => made,
            None => (self.allocate_aside(bytes)?, bytes),
        };
        self.flush = Some((address, bytes));
        self.driver.unpin_cache()?;
        self.driver.zero(address, bytes, self.stream)?;
        self.driver.wait_for_stream(self.stream)
    }

    /// The device memory that it holds for the program.
    pub fn memory_bytes(&self) -> u64 {
        let size =
            |owned: &Resource| if let Resource::Memory(_, bytes) = owned { *bytes } else { 0 };
        (self.owned.iter().map(size).sum::<usize>() - self.aside_bytes) as u64
    }

    /// Gives everything back. After a fault on the device every call fails, and that is known already.
    pub(crate) fn release(&mut self) {
        if !self.owned.is_empty() {
            let _ = self.driver.wait_for_device();
        }
        while let Some(resource) = self.owned.pop() {
            if let (Ok(()), Resource::Memory(address, bytes)) =
                (self.driver.destroy(resource), resource)
            {
                self.driver.calls().allocated(address, bytes);
            }
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.release();
    }
}

/// A device's clocks and power over the batches that count.
#[derive(Default)]
pub struct Conditions {
    read_at: Option<Instant>,
    throttled: bool,
    /// The sum and the count of each reading.
    sums: BTreeMap<&'static str, (f64, f64)>,
}

impl Conditions {
    /// Whether the device is holding its clock down, just after a batch.
    pub fn is_throttled(&mut self, driver: &dyn Driver) -> bool {
        if self.read_at.is_none_or(|then| then.elapsed() > TELEMETRY_PERIOD) {
            let reading = driver.telemetry();
            (self.throttled, self.read_at) = (reading.throttled, Some(Instant::now()));
            for (name, value) in reading.values {
                let (sum, count) = self.sums.entry(name).or_default();
                (*sum, *count) = (*sum + value, *count + 1.0);
            }
        }
        self.throttled
    }

    /// Adds the mean of each reading.
    pub fn add_to(&self, details: &mut Details) {
        details
            .telemetry
            .extend(self.sums.iter().map(|(name, (sum, count))| (name.to_string(), sum / count)));
    }
}
