//! Runs a model in one session. Inputs and outputs are in the host's memory, so copies count.

use kernmark_core::codes::Code;
use kernmark_core::{
    Batch, Buffer, BufferId, Cache, Client, Context, Details, Device, DeviceKind, DeviceTimes,
    ElementType, Error, ErrorKind, Profiler, Program, Result, Role, Runner, Span, Tensor,
    Threading, Warning,
};
use ort::memory::Allocator;
use ort::session::{HasSelectedOutputs, OutputSelector, RunOptions, Session, SessionInputValue};
use ort::value::{DynTensor, DynTensorValueType, DynValue, TensorElementType};
use tempfile::TempDir;

use crate::client::client;
use crate::error::failure;
use crate::profile::Profile;
use crate::{keys, library, placement, provider};

pub struct Inference {
    inputs: Vec<DynTensor>,
    outputs: Vec<DynValue>,
    selection: RunOptions<HasSelectedOutputs>,
    session: Session,
    program: Program,
    device: Device,
    threads: usize,
    details: Details,
    flusher: kernmark_core::flush::Flusher,
    /// Whether the session records its first run, to see where its nodes are.
    is_probing: bool,
    _profiles: TempDir,
}

impl Inference {
    pub fn new(device: &Device, program: &Program, cx: &Context, recording: bool) -> Result<Self> {
        let (library, path) = (library::load(cx)?, program.body.model()?);
        let threads = provider::threads(program);
        let profiles = tempfile::tempdir_in(cx.scratch())
            .map_err(|error| failure(ErrorKind::Unavailable, "have a folder", error))?;
        let is_probing = !recording && !device.reference;
        let builder = || -> ort::Result<_> {
            let builder = Session::builder(&library.environment)?.with_intra_threads(threads)?;
            Ok(if recording || is_probing {
                builder.with_profiling(profiles.path().join("ort"))?
            } else {
                builder
            })
        };
        let builder = builder().map_err(|error| failure(ErrorKind::Unavailable, "start", error))?;
        let session = provider::configure(builder, device, program, cx)?.commit_from_file(path);
        let session =
            session.map_err(|error| failure(ErrorKind::Compile, "load the model", error))?;

        let (inputs, outputs): (Vec<_>, Vec<_>) =
            program.buffers.iter().partition(|buffer| buffer.role == Role::In);
        let unready = |error| failure(ErrorKind::OutOfMemory, "allocate", error);
        let wanted = outputs
            .iter()
            .fold(OutputSelector::no_default(), |wanted, buffer| wanted.with(&buffer.name));
        let mut details = Details::default();
        details.facts.insert("engine".into(), format!("ONNX Runtime {}", library.version));
        details.facts.extend(
            program.settings.iter().map(|(key, value)| (format!("ort.{key}"), value.clone())),
        );
        details.warnings.extend(keys::unknown(&program.settings, &library.path));
        let precision = provider::precision(device, program);
        details.precision = precision.map(|(_, element)| element);
        // What was asked for may not be what the provider does.
        details.facts.remove("ort.precision");
        let name = precision.map_or("the model's own", |(name, _)| name);
        details.facts.insert("precision".into(), name.into());
        if device.name.ends_with("[software]") {
            details.warnings.push(Warning::new(
                Code::SoftwareDevice,
                "this adapter runs on the CPU, so its times say nothing of a real GPU",
            ));
        }
        Ok(Self {
            inputs: inputs.into_iter().map(allocate).collect::<Result<_>>()?,
            outputs: Vec::new(),
            selection: RunOptions::new().map_err(unready)?.with_outputs(wanted),
            session,
            program: program.clone(),
            device: device.clone(),
            threads,
            details,
            flusher: Default::default(),
            is_probing,
            _profiles: profiles,
        })
    }

    fn profile(&mut self) -> Result<Profile> {
        let file = self
            .session
            .end_profiling()
            .map_err(|error| failure(ErrorKind::Unavailable, "write its profile", error))?;
        Profile::read(file.as_ref())
    }
}

impl Runner for Inference {
    fn write(&mut self, id: BufferId, bytes: &[u8]) -> Result<()> {
        self.program.buffer(id, Some(bytes.len()))?;
        let input =
            self.inputs.get_mut(id).ok_or_else(|| Error::invalid("an output cannot be written"))?;
        fill(input, bytes);
        Ok(())
    }

    fn read(&mut self, id: BufferId) -> Result<Tensor> {
        let buffer = self.program.buffer(id, None)?;
        let unread =
            || Error::invalid(format!("`{}` is not a tensor of {}", buffer.name, buffer.element));
        let tensor = match self.inputs.get(id) {
            Some(input) => input.view(),
            None => self
                .outputs
                .get(id - self.inputs.len())
                .and_then(|output| output.view().downcast::<DynTensorValueType>().ok())
                .ok_or_else(unread)?,
        };
        if *tensor.data_type() != element_type(buffer.element)? {
            return Err(unread());
        }
        let shape: Vec<_> = tensor.shape().iter().map(|extent| *extent as usize).collect();
        let bytes = match shape.iter().product::<usize>() * buffer.element.size() {
            0 => Vec::new(),
            size => {
                // SAFETY: a plain run gives its tensors in the host's memory, and this one has that type and shape.
                unsafe { std::slice::from_raw_parts(tensor.data_ptr().cast::<u8>(), size) }.to_vec()
            }
        };
        Tensor::new(buffer.element, shape, bytes)
    }

    fn arm(&mut self, batch: Batch) -> Result<()> {
        if batch.cache == Cache::Cold && self.device.kind == DeviceKind::Gpu {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "ONNX Runtime cannot flush a card's caches; leave out --cache cold",
            ));
        }
        self.flusher.prepare(batch);
        Ok(())
    }

    fn run(&mut self, batch: Batch) -> Result<()> {
        let (inputs, outputs) = self.program.buffers.split_at(self.inputs.len());
        for _ in 0..batch.iterations {
            self.outputs.clear();
            let fed: Vec<(&str, SessionInputValue<'_>)> = inputs
                .iter()
                .zip(&self.inputs)
                .map(|(buffer, value)| (&*buffer.name, value.into()))
                .collect();
            let got = self.session.run_with_options(fed, &self.selection);
            let mut got =
                got.map_err(|error| failure(ErrorKind::Invalid, "run the model", error))?;
            self.outputs.extend(outputs.iter().filter_map(|buffer| got.remove(&buffer.name)));
        }
        Ok(())
    }

    fn collect(&mut self) -> Result<DeviceTimes> {
        if !self.outputs.is_empty() && std::mem::take(&mut self.is_probing) {
            let fallbacks = placement::check(&self.profile()?, &self.device)?;
            self.details.warnings.extend(fallbacks);
        }
        Ok(DeviceTimes::default())
    }

    fn client(&mut self) -> Result<Client> {
        let mut inputs = Vec::new();
        for id in 0..self.inputs.len() {
            let mut copy = allocate(&self.program.buffers[id])?;
            fill(&mut copy, self.read(id)?.bytes());
            inputs.push(copy);
        }
        Ok(client(&self.session, &self.program.buffers, inputs))
    }

    fn threading(&self) -> Threading {
        if self.device.reference { Threading::Threads(self.threads) } else { Threading::Unknown }
    }

    fn details(&self) -> Details {
        self.details.clone()
    }
}

impl Profiler for Inference {
    fn finish(mut self: Box<Self>) -> Result<Vec<Span>> {
        self.profile()?.spans(&self.device)
    }
}

fn allocate(buffer: &Buffer) -> Result<DynTensor> {
    DynTensor::new(&Allocator::default(), element_type(buffer.element)?, &buffer.shape[..])
        .map_err(|error| failure(ErrorKind::OutOfMemory, "allocate", error))
}

/// Bytes of another length than the tensor's are not written.
fn fill(tensor: &mut DynTensor, bytes: &[u8]) {
    if !bytes.is_empty()
        && tensor.data_type().byte_size(tensor.shape().num_elements()) == Some(bytes.len())
    {
        // SAFETY: the tensor is in the host's memory, and has as many bytes.
        unsafe {
            tensor.data_ptr_mut().cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
    }
}

fn element_type(element: ElementType) -> Result<TensorElementType> {
    Ok(match element {
        ElementType::F16 => TensorElementType::Float16,
        ElementType::Bf16 => TensorElementType::Bfloat16,
        ElementType::F32 => TensorElementType::Float32,
        ElementType::F64 => TensorElementType::Float64,
        ElementType::Bool => TensorElementType::Bool,
        ElementType::I8 => TensorElementType::Int8,
        ElementType::I16 => TensorElementType::Int16,
        ElementType::I32 => TensorElementType::Int32,
        ElementType::I64 => TensorElementType::Int64,
        ElementType::U8 => TensorElementType::Uint8,
        ElementType::U16 => TensorElementType::Uint16,
        ElementType::U32 => TensorElementType::Uint32,
        ElementType::U64 => TensorElementType::Uint64,
        other => {
            return Err(Error::new(ErrorKind::Unsupported, format!("ONNX Runtime has no {other}")));
        }
    })
}
