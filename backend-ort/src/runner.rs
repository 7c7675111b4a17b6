//! Runs a model in one session. Inputs and outputs are in the host's memory, so copies count.

use kernmark_core::flush::Flusher;
use kernmark_core::{
    Batch, BufferId, Client, Context, Details, Device, DeviceTimes, Error, ErrorKind, Profiler,
    Program, Result, Role, Runner, Span, Tensor, Threading,
};
use ort::session::{HasSelectedOutputs, OutputSelector, RunOptions};
use ort::value::DynValue;

use crate::client::client;
use crate::error::failure;
use crate::input::Input;
use crate::session::{self, Loaded};
use crate::values;

pub struct Inference {
    inputs: Vec<Input>,
    outputs: Vec<DynValue>,
    selection: RunOptions<HasSelectedOutputs>,
    loaded: Loaded,
    program: Program,
    device: Device,
    details: Details,
    flusher: Flusher,
}

impl Inference {
    pub fn new(device: &Device, program: &Program, cx: &Context, recording: bool) -> Result<Self> {
        let loaded = Loaded::new(program.body.model()?, device, program, cx, recording)?;
        let (inputs, outputs): (Vec<_>, Vec<_>) =
            program.buffers.iter().partition(|buffer| buffer.role == Role::In);
        let inputs = inputs.into_iter().map(|buffer| Input::new(buffer, &loaded.session));
        let unready = |error| failure(ErrorKind::OutOfMemory, "allocate", error);
        let wanted = outputs
            .iter()
            .fold(OutputSelector::no_default(), |wanted, buffer| wanted.with(&buffer.name));
        Ok(Self {
            inputs: inputs.collect::<Result<_>>()?,
            outputs: Vec::new(),
            selection: RunOptions::new().map_err(unready)?.with_outputs(wanted),
            loaded,
            program: program.clone(),
            device: device.clone(),
            details: session::details(device, program, cx)?,
            flusher: Flusher::default(),
        })
    }
}

impl Runner for Inference {
    fn write(&mut self, id: BufferId, bytes: &[u8]) -> Result<()> {
        self.program.buffer(id, Some(bytes.len()))?;
        let input = self.inputs.get_mut(id);
        input.ok_or_else(|| Error::invalid("an output cannot be written"))?.write(bytes)
    }

    fn read(&mut self, id: BufferId) -> Result<Tensor> {
        let buffer = self.program.buffer(id, None)?;
        if let Some(input) = self.inputs.get(id) {
            return input.read();
        }
        let output = self.outputs.get(id - self.inputs.len());
        let tensor = output.map(|output| values::from_value(output, buffer.element)).transpose()?;
        tensor.filter(|tensor| tensor.element() == buffer.element).ok_or_else(|| {
            Error::invalid(format!("`{}` is not a tensor of {}", buffer.name, buffer.element))
        })
    }

    fn arm(&mut self, batch: Batch) -> Result<()> {
        session::refuse_a_cold_card(&self.device, batch)?;
        self.flusher.prepare(batch);
        Ok(())
    }

    fn run(&mut self, batch: Batch) -> Result<()> {
        let (inputs, outputs) = self.program.buffers.split_at(self.inputs.len());
        for _ in 0..batch.iterations {
            self.outputs.clear();
            let fed = inputs
                .iter()
                .zip(&self.inputs)
                .map(|(buffer, input)| Ok((&*buffer.name, input.value()?)));
            let fed = fed.collect::<Result<Vec<_>>>()?;
            let got = self.loaded.session.run_with_options(fed, &self.selection);
            let mut got =
                got.map_err(|error| failure(ErrorKind::Invalid, "run the model", error))?;
            self.outputs.extend(outputs.iter().filter_map(|buffer| got.remove(&buffer.name)));
        }
        Ok(())
    }

    fn collect(&mut self) -> Result<DeviceTimes> {
        if !self.outputs.is_empty() {
            self.details.warnings.extend(self.loaded.fallbacks(&self.device)?);
        }
        Ok(DeviceTimes::default())
    }

    fn client(&mut self) -> Result<Client> {
        let inputs = self.inputs.iter().map(Input::copy).collect::<Result<_>>()?;
        Ok(client(&self.loaded.session, &self.program.buffers, inputs))
    }

    fn threading(&self) -> Threading {
        session::threading(&self.device, &self.program)
    }

    fn details(&self) -> Details {
        self.details.clone()
    }
}

impl Profiler for Inference {
    fn finish(mut self: Box<Self>) -> Result<Vec<Span>> {
        self.loaded.spans(&self.device)
    }
}
