//! Runs one stage of a decoder with I/O binding, so that its cache stays where the provider made it.

use std::ffi::CString;
use std::ptr::{NonNull, null, null_mut};
use std::sync::Arc;

use kernmark_core::generation::{LOGITS, Stage};
use kernmark_core::{Device, ErrorKind, Program, Result};
use ort::AsPointer;
use ort::memory::{AllocationDevice, Allocator, AllocatorType, MemoryInfo, MemoryType};
use ort::session::{IoBinding, Session, SharedSessionInner};
use ort::value::DynTensor;

use crate::error::failure;

/// The memory that a provider computes in: the library's names for it, and the number of its card.
#[derive(Clone, Copy)]
pub struct Memory {
    names: &'static [&'static str],
    card: i32,
}

impl Memory {
    const HOST: Self = Self { names: &["Cpu"], card: 0 };

    /// The host's, for a provider whose own is not known here.
    pub fn of(device: &Device, program: &Program) -> Self {
        let alias = device.alias.as_deref().unwrap_or_default();
        let names: &[_] = match alias {
            "cuda" | "tensorrt" | "nvtensorrtrtx" => &["Cuda"],
            "rocm" | "migraphx" => &["Hip"],
            // The name has changed between versions.
            "webgpu" => &["WebGPU_Buf", "WebGPU_Buffer"],
            _ => return Self::HOST,
        };
        let card = program.settings.get(&format!("{alias}.device_id"));
        Self { names, card: card.and_then(|card| card.parse().ok()).unwrap_or(0) }
    }

    pub fn is_the_hosts(self) -> bool {
        self.names == Self::HOST.names
    }

    fn info(self) -> ort::Result<MemoryInfo<'static>> {
        let named = |name: &str| {
            let device = AllocationDevice::new(name);
            MemoryInfo::new(device, self.card, AllocatorType::Device, MemoryType::Default)
        };
        let mut tried = self.names.iter().map(|name| named(name));
        tried.find(Result::is_ok).unwrap_or_else(|| named(self.names[0]))
    }
}

/// A stage that has not yet been given to the thread that runs it.
pub struct Unbound {
    binding: IoBinding,
    session: Arc<SharedSessionInner>,
    stage: Stage,
    memory: Memory,
}

pub struct Bound {
    binding: IoBinding,
    inputs: Vec<CString>,
    /// Each with the memory that it is made in.
    outputs: Vec<(CString, MemoryInfo<'static>)>,
    allocator: Allocator,
    session: Arc<SharedSessionInner>,
}

fn unready(error: ort::Error) -> kernmark_core::Error {
    failure(ErrorKind::Unavailable, "bind a decoder's cache", error)
}

impl Unbound {
    pub fn new(session: &Session, stage: &Stage, memory: Memory) -> Result<Self> {
        let binding = session.create_binding().map_err(unready)?;
        Ok(Self { binding, session: session.inner(), stage: stage.clone(), memory })
    }

    pub fn bind(self) -> Result<Bound> {
        let Self { binding, session, stage, memory } = self;
        let text = |name: &str| CString::new(name).unwrap_or_default();
        let mut outputs = Vec::new();
        for (name, slot) in &stage.outputs {
            let memory = if *slot == LOGITS { Memory::HOST } else { memory };
            outputs.push((text(name), memory.info().map_err(unready)?));
        }
        let inputs = stage.inputs.iter().map(|input| text(&input.name)).collect();
        Ok(Bound { binding, inputs, outputs, allocator: Allocator::default(), session })
    }
}

impl Bound {
    /// The outputs must be dropped before the session is.
    pub fn run(&mut self, inputs: &[&DynTensor]) -> Result<Vec<DynTensor>> {
        let outputs = self.bind_and_run(inputs);
        // An output that stayed bound would be written again, and its shape changes with each step.
        self.binding.clear();
        outputs.map_err(|error| failure(ErrorKind::Invalid, "run the model", error))
    }

    /// The library lets several threads run one session, but the crate's own call needs it to itself.
    fn bind_and_run(&mut self, inputs: &[&DynTensor]) -> ort::Result<Vec<DynTensor>> {
        let (api, binding) = (ort::api(), self.binding.ptr_mut());
        let allocator = self.allocator.ptr().cast_mut();
        let (mut values, mut count) = (null_mut(), 0);
        // SAFETY: the session, the binding, the names, the inputs and the memories outlive the calls. On
        // success the library gives a list of `count` values from that allocator. Each gets one owner,
        // and the list is freed once.
        unsafe {
            let check = |status| ort::Error::<()>::result_from_status(status);
            for (name, value) in self.inputs.iter().zip(inputs) {
                check((api.BindInput)(binding, name.as_ptr(), value.ptr()))?;
            }
            for (name, memory) in &self.outputs {
                check((api.BindOutputToDevice)(binding, name.as_ptr(), memory.ptr()))?;
            }
            check((api.SynchronizeBoundInputs)(binding))?;
            check((api.RunWithBinding)(self.session.ptr().cast_mut(), null(), binding))?;
            check((api.SynchronizeBoundOutputs)(binding))?;
            check((api.GetBoundOutputValues)(binding, allocator, &mut values, &mut count))?;
            let pointers = (0..count).filter_map(|index| NonNull::new(*values.add(index)));
            let outputs =
                pointers.map(|own| DynTensor::from_ptr(own, Some(&self.allocator))).collect();
            check((api.AllocatorFree)(allocator, values.cast()))?;
            Ok(outputs)
        }
    }
}
