//! Runs an ONNX model through tract.

mod convert;
mod generation;
mod layers;
mod load;
mod mend;
mod threads;

use std::path::Path;
use std::time::Instant;

use kernmark_core::{
    Batch, Buffer, BufferId, Client, Details, Profiler, Program, Result, Role, Runner, Span,
    Tensor, Threading,
};
use tract_linalg::multithread::Executor;
use tract_onnx::prelude::{IntoTValue, IntoTensor, TValue, TVec, ToDim, TypedSimpleState};
use tract_onnx::tract_core;

use crate::memory::no_buffer;
use convert::{datum_type, failed, zeros};
pub use generation::generator;
use kernmark_core::flush::Flusher;
use layers::Recording;
use load::File;
use threads::within;

pub struct Inference {
    state: TypedSimpleState,
    /// The names of the nodes in the file.
    source_nodes: Vec<String>,
    /// The inputs, then the outputs.
    buffers: Vec<Buffer>,
    inputs: TVec<TValue>,
    outputs: TVec<TValue>,
    threads: usize,
    executor: Executor,
    flusher: Flusher,
    recording: Option<Recording>,
}

impl Inference {
    pub fn new(program: &Program, path: &Path) -> Result<Self> {
        let (threads, executor) = threads::for_program(program);
        let (inputs, outputs): (Vec<_>, Vec<_>) =
            program.buffers.iter().partition(|buffer| buffer.role == Role::In);
        let mut file = File::read(path, None)?;
        for Buffer { name, element, shape, .. } in inputs.iter().copied() {
            file.set_input(name, *element, shape.iter().map(|extent| extent.to_dim()).collect())?;
        }
        let source_nodes = std::mem::take(&mut file.nodes);
        let state = file.compile(outputs.iter().map(|output| &*output.name), executor.clone())?;
        let inputs =
            inputs.iter().map(|input| Ok(zeros(input)?.into_tvalue())).collect::<Result<_>>()?;
        Ok(Self {
            state,
            source_nodes,
            buffers: program.buffers.clone(),
            inputs,
            outputs: TVec::new(),
            threads,
            executor,
            flusher: Flusher::default(),
            recording: None,
        })
    }

    pub fn recording(self) -> Self {
        Self { recording: Some(Recording::default()), ..self }
    }

    fn infer(&mut self, iterations: u64) -> Result<()> {
        for _ in 0..iterations {
            let inputs = self.inputs.clone();
            let outputs = match &mut self.recording {
                None => self.state.run(inputs),
                Some(recording) => {
                    recording.begin_iteration();
                    self.state.run_plan_with_eval(inputs, |cx, state, node, values| {
                        let start = Instant::now();
                        let outputs = tract_core::plan::eval(cx, state, node, values);
                        recording.push(node, start);
                        outputs
                    })
                }
            };
            self.outputs = outputs.map_err(failed)?;
        }
        Ok(())
    }
}

impl Runner for Inference {
    fn write(&mut self, buffer: BufferId, bytes: &[u8]) -> Result<()> {
        let described = self.buffers[..self.inputs.len()].get(buffer);
        let described = described.filter(|input| input.byte_len() == bytes.len());
        let mut tensor = zeros(described.ok_or_else(|| no_buffer(buffer))?)?;
        tensor.as_bytes_mut().copy_from_slice(bytes);
        self.inputs[buffer] = tensor.into_tvalue();
        Ok(())
    }

    fn read(&mut self, buffer: BufferId) -> Result<Tensor> {
        let value = self.inputs.iter().chain(&self.outputs).nth(buffer);
        let (value, described) =
            value.zip(self.buffers.get(buffer)).ok_or_else(|| no_buffer(buffer))?;
        // tract keeps the results of shape arithmetic in a symbolic type of its own.
        let plain = value.cast_to_dt(datum_type(described.element)?).map_err(failed)?;
        Tensor::new(described.element, plain.shape().to_vec(), plain.as_bytes().to_vec())
    }

    fn arm(&mut self, batch: Batch) -> Result<()> {
        if let Some(recording) = &mut self.recording {
            recording.reserve(batch.iterations as usize * self.state.model().nodes().len());
        }
        self.flusher.prepare(batch);
        Ok(())
    }

    fn run(&mut self, batch: Batch) -> Result<()> {
        within(&self.executor.clone(), || self.infer(batch.iterations))
    }

    fn client(&mut self) -> Result<Client> {
        let (plan, executor) = (self.state.plan().clone(), self.executor.clone());
        let inputs: Vec<_> = self.inputs.iter().map(|input| input.clone().into_tensor()).collect();
        Ok(Box::new(move |goes_on| {
            let mut state = TypedSimpleState::new(&plan).map_err(failed)?;
            let inputs: TVec<_> = inputs.into_iter().map(IntoTValue::into_tvalue).collect();
            loop {
                within(&executor, || state.run(inputs.clone()).map(drop)).map_err(failed)?;
                if !goes_on() {
                    return Ok(());
                }
            }
        }))
    }

    fn threading(&self) -> Threading {
        Threading::Threads(self.threads)
    }

    fn details(&self) -> Details {
        load::details()
    }
}

impl Profiler for Inference {
    fn finish(self: Box<Self>) -> Result<Vec<Span>> {
        Ok(self.recording.unwrap_or_default().spans(self.state.model(), &self.source_nodes))
    }
}
