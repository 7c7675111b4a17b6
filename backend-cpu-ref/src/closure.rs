//! Runs a Rust closure.

use kernmark_core::closure::{Closure, Loop, MAX_PARAMETERS, Value};
use kernmark_core::codes::Code;
use kernmark_core::{
    Arg, Batch, BufferId, Details, Error, Overrun, Program, Result, Runner, Tensor, Threading,
    Warning,
};

use crate::memory::{Guarded, no_buffer};
use kernmark_core::flush::Flusher;

pub struct Calls {
    closure: Closure,
    code: Loop,
    memory: Vec<Guarded>,
    flusher: Flusher,
}

impl Calls {
    pub fn new(program: &Program, closure: &Closure) -> Result<Self> {
        let code = closure.code.clone().ok_or_else(|| {
            Error::invalid(
                "a new start of this program has no such closure; `main` must build the same \
                 workloads each time, whatever its arguments",
            )
        })?;
        let buffers = program.buffers.iter().enumerate();
        let memory = buffers.map(|(id, buffer)| Guarded::new(id, buffer)).collect::<Result<_>>()?;
        Ok(Self { closure: closure.clone(), code, memory, flusher: Flusher::default() })
    }
}

impl Runner for Calls {
    fn write(&mut self, buffer: BufferId, bytes: &[u8]) -> Result<()> {
        let contents = self.host_memory(buffer).filter(|contents| contents.len() == bytes.len());
        contents.ok_or_else(|| no_buffer(buffer))?.copy_from_slice(bytes);
        Ok(())
    }

    fn read(&mut self, buffer: BufferId) -> Result<Tensor> {
        self.memory.get_mut(buffer).ok_or_else(|| no_buffer(buffer))?.tensor()
    }

    fn arm(&mut self, batch: Batch) -> Result<()> {
        self.flusher.prepare(batch);
        Ok(())
    }

    fn run(&mut self, batch: Batch) -> Result<()> {
        let args = &self.closure.args;
        // On the stack, since this is timed.
        let mut values: [_; MAX_PARAMETERS] = std::array::from_fn(|index| match args.get(index) {
            Some(Arg::Scalar(scalar)) => Value::Scalar(*scalar),
            _ => Value::Bytes(&mut []),
        });
        for (id, memory) in self.memory.iter_mut().enumerate() {
            let index = args.iter().position(|arg| matches!(arg, Arg::Buffer(own) if *own == id));
            if let Some(value) = index.and_then(|index| values.get_mut(index)) {
                *value = Value::Bytes(memory.contents());
            }
        }
        let done = values.get_mut(..args.len()).and_then(|all| (self.code)(all, batch.iterations));
        done.ok_or_else(|| Error::invalid("the arguments are not those that the closure takes"))
    }

    fn host_memory(&mut self, buffer: BufferId) -> Option<&mut [u8]> {
        self.memory.get_mut(buffer).map(Guarded::contents)
    }

    fn guards(&mut self) -> Result<Vec<Overrun>> {
        Ok(self.memory.iter_mut().filter_map(Guarded::overrun).collect())
    }

    fn threading(&self) -> Threading {
        self.closure.threads.map_or(Threading::Unknown, Threading::Threads)
    }

    fn details(&self) -> Details {
        let mut details = Details::default();
        details.warnings.extend(debug_build());
        details
    }
}

/// The warning for Rust code that is timed in a debug build.
pub fn debug_build() -> Option<Warning> {
    let message = "this is a debug build, many times slower than a real one; build with --release";
    cfg!(debug_assertions).then(|| Warning::new(Code::Unoptimised, message))
}
