//! Runs an engine. An iteration copies the inputs in, computes, copies the outputs out and waits.

use std::time::Instant;

use kernmark_core::codes::Code;
use kernmark_core::{
    Batch, Buffer, BufferId, Context, Details, Device, DeviceTimes, ElementType, Error, Profiler,
    Program, Result, Role, Runner, Span, SpanKind, Tensor, Warning,
};
use kernmark_gpu_common::{Conditions, Handle, Session};

use super::engine::Engine;
use super::{compile, layers, precision};
use crate::driver::Gpu;

const PHASES: [&str; 4] = ["enqueue", "copy in", "compute", "copy out"];

/// A tensor on the device, and its pinned copy on the host.
struct Binding {
    buffer: Buffer,
    device: u64,
    host: *mut u8,
}

pub struct Inference {
    engine: Engine,
    bindings: Vec<Binding>,
    /// The start of the batch, and then the edges of its last iteration's three parts.
    events: [Handle; 5],
    last: Option<(Batch, f64)>,
    /// The sum of each phase over the batches that counted, and their number.
    phases: ([f64; 4], f64),
    conditions: Conditions,
    details: Details,
    /// Each iteration's layers, where this is a profiler.
    recorded: Option<Vec<Vec<(String, f32)>>>,
    program: Program,
    session: Session,
}

impl Inference {
    pub fn new(device: &Device, program: &Program, cx: &Context) -> Result<Self> {
        let shim = compile::start(program, cx)?;
        // TensorRT builds for, and runs on, the context that is current.
        let mut session = Session::new(Gpu::open(device, false)?)?;
        let (plan, origin) = compile::plan(shim, device, program, cx)?;
        let engine = Engine::load(shim, &plan, &origin)?;
        let (own, asked): (_, Vec<_>) =
            (engine.tensors(), program.buffers.iter().map(|buffer| buffer.name.clone()).collect());
        if own.iter().any(|name| !asked.contains(name))
            || asked.iter().any(|name| !own.contains(name))
        {
            return Err(Error::invalid(format!(
                "the engine has the tensors {own:?}, and the model {asked:?}; build it from this model"
            )));
        }
        let bind = |buffer: &Buffer| {
            let buffer = engine.shaped(buffer)?;
            let (device, host) = (
                session.allocate(buffer.byte_len())?,
                session.allocate_host(buffer.byte_len())?.0.cast::<u8>(),
            );
            // SAFETY: both have the tensor's size, and are the session's, which outlives the engine.
            unsafe {
                host.write_bytes(0, buffer.byte_len());
                engine.bind(&buffer.name, device)?;
            }
            Ok(Binding { buffer, device, host })
        };
        let bindings = program.buffers.iter().map(bind).collect::<Result<_>>()?;

        let (mut details, precision) = (Details::default(), precision::in_force(program)?);
        let facts = [("engine", &*shim.version), ("precision", precision), ("plan", &origin)];
        details.facts.extend(facts.map(|(name, value)| (name.into(), value.into())));
        // TF32 keeps as many bits as f16.
        details.precision = match precision {
            "f32" => None,
            "bf16" => Some(ElementType::Bf16),
            "i8" => Some(ElementType::I8),
            _ => Some(ElementType::F16),
        };
        details.device_memory_bytes =
            Some(session.memory_bytes() + engine.memory_bytes() + plan.len() as u64);
        let events = [
            session.event()?,
            session.event()?,
            session.event()?,
            session.event()?,
            session.event()?,
        ];
        Ok(Self {
            engine,
            bindings,
            events,
            last: None,
            phases: Default::default(),
            conditions: Conditions::default(),
            details,
            recorded: None,
            program: program.clone(),
            session,
        })
    }

    pub fn recording(mut self) -> Self {
        self.engine.start_profiling();
        self.recorded = Some(Vec::new());
        self
    }

    /// Returns how long the enqueue took.
    fn iteration(&self) -> Result<f64> {
        let (driver, stream) = (&self.session.driver, self.session.stream);
        let of = |role| {
            self.bindings
                .iter()
                .filter(move |binding| binding.buffer.role == role && binding.buffer.byte_len() > 0)
        };
        driver.record(self.events[1], stream)?;
        // SAFETY: both sides have the buffer's size, and the host's is left alone until the wait below.
        of(Role::In).try_for_each(|it| unsafe {
            driver.upload(it.device, it.host, it.buffer.byte_len(), stream)
        })?;
        driver.record(self.events[2], stream)?;
        let start = Instant::now();
        self.engine.enqueue(stream)?;
        let enqueue_ns = start.elapsed().as_nanos() as f64;
        driver.record(self.events[3], stream)?;
        // SAFETY: as for the inputs.
        of(Role::Out).try_for_each(|it| unsafe {
            driver.download(it.host, it.device, it.buffer.byte_len(), stream)
        })?;
        driver.record(self.events[4], stream)?;
        driver.wait_for_stream(stream).map(|()| enqueue_ns)
    }
}

impl Runner for Inference {
    fn write(&mut self, id: BufferId, bytes: &[u8]) -> Result<()> {
        self.program.buffer(id, Some(bytes.len()))?;
        let Binding { buffer, host, .. } = &self.bindings[id];
        // SAFETY: no more than the buffer's size is copied, and the device is idle.
        unsafe {
            host.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len().min(buffer.byte_len()))
        };
        Ok(())
    }

    fn read(&mut self, id: BufferId) -> Result<Tensor> {
        self.program.buffer(id, None)?;
        let Binding { buffer, host, .. } = &self.bindings[id];
        // SAFETY: the memory has that size and was filled, and the device is idle.
        let bytes = unsafe { std::slice::from_raw_parts(*host, buffer.byte_len()) };
        Tensor::new(buffer.element, buffer.shape.clone(), bytes.to_vec())
    }

    fn arm(&mut self, batch: Batch) -> Result<()> {
        self.session.flush(batch)
    }

    fn run(&mut self, batch: Batch) -> Result<()> {
        self.session.driver.record(self.events[0], self.session.stream)?;
        self.last = None;
        for _ in 0..batch.iterations {
            self.last = Some((batch, self.iteration()?));
            self.recorded.iter_mut().for_each(|all| all.push(self.engine.take_reports()));
        }
        self.session.driver.wait_for_device()
    }

    fn collect(&mut self) -> Result<DeviceTimes> {
        let Some((batch, enqueue_ns)) = self.last.take() else { return Ok(DeviceTimes::default()) };
        let between =
            |from: usize, to: usize| self.session.elapsed_ns(self.events[from], self.events[to]);
        let mut times = DeviceTimes::new(Some(between(0, 4)?));
        if batch.counts {
            let parts = [enqueue_ns, between(1, 2)?, between(2, 3)?, between(3, 4)?];
            self.phases.0.iter_mut().zip(parts).for_each(|(sum, ns)| *sum += ns);
            self.phases.1 += 1.0;
            times.throttled = self.conditions.is_throttled(&*self.session.driver);
        }
        Ok(times)
    }

    fn details(&self) -> Details {
        let (mut details, (sums, count)) = (self.details.clone(), self.phases);
        self.conditions.add_to(&mut details);
        if count > 0.0 {
            details.phases = PHASES
                .iter()
                .zip(sums)
                .map(|(name, sum)| (name.to_string(), sum / count))
                .collect();
        }
        if count > 0.0 && sums[0] > 0.8 * sums[2] {
            let message = "enqueueing takes nearly as long as computing, so the host is the limit and not the card; use a larger batch";
            details.warnings.push(Warning::new(Code::EnqueueBound, message));
        }
        details
    }
}

impl Profiler for Inference {
    /// TensorRT tells how long each layer took, but not when.
    fn finish(self: Box<Self>) -> Result<Vec<Span>> {
        let known = layers::from_inspector(&self.engine.inspect());
        let known: std::collections::HashMap<_, _> =
            known.iter().map(|(layer, kind)| (&layer.name, (&layer.nodes, kind))).collect();
        let span = |(iteration, (name, ms)): (u64, &(String, f32))| {
            let mut span = Span::new(name, SpanKind::Layer, (f64::from(*ms) * 1e6).round() as u64);
            (span.iteration, span.track) = (Some(iteration), "tensorrt".into());
            if let Some(&(nodes, kind)) = known.get(name) {
                (span.attributes.nodes, span.attributes.operation) =
                    (nodes.clone(), Some(kind.clone()));
            }
            span
        };
        let iterations = (0..).zip(self.recorded.iter().flatten());
        Ok(iterations
            .flat_map(|(number, layers)| layers.iter().map(move |layer| (number, layer)))
            .map(span)
            .collect())
    }
}
