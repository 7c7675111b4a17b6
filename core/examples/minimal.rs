//! A whole backend, for the routines of a library that is linked into the program.

use kernmark_core::{
    Arg, Backend, Batch, BufferId, Context, Device, DeviceKind, Error, Program, Result, Runner,
    Tensor,
};

/// Its language is `routine`, whose source files list the routines that they offer.
pub struct Library;

kernmark_core::register_backend!(Library);

impl Backend for Library {
    fn name(&self) -> &str {
        "library"
    }

    fn languages(&self) -> &[&str] {
        &["routine"]
    }

    fn devices(&self, _: &Context) -> Result<Vec<Device>> {
        Ok(vec![Device::new(0, "this processor", DeviceKind::Cpu)])
    }

    fn runner(&self, _: &Device, program: &Program, _: &Context) -> Result<Box<dyn Runner>> {
        if let [step] = program.body.steps()?
            && step.entry == "advance"
            && step.source.text.contains("advance")
            && let [_, Arg::Scalar(rounds), Arg::Buffer(0), Arg::Buffer(1)] = step.args[..]
        {
            let memory = program.buffers.iter().map(|buffer| vec![0; buffer.byte_len()]).collect();
            return Ok(Box::new(Advance { program: program.clone(), memory, rounds: rounds.bits }));
        }
        Err(Error::invalid("the one routine is advance(n, rounds, x, y)"))
    }
}

struct Advance {
    program: Program,
    memory: Vec<Vec<u8>>,
    rounds: u64,
}

impl Runner for Advance {
    fn write(&mut self, id: BufferId, bytes: &[u8]) -> Result<()> {
        self.program.buffer(id, Some(bytes.len()))?;
        self.memory[id].copy_from_slice(bytes);
        Ok(())
    }

    fn read(&mut self, id: BufferId) -> Result<Tensor> {
        let buffer = self.program.buffer(id, None)?;
        Tensor::new(buffer.element, buffer.shape.clone(), self.memory[id].clone())
    }

    fn run(&mut self, batch: Batch) -> Result<()> {
        let (x, y) = self.memory.split_at_mut(1);
        for _ in 0..batch.iterations * self.rounds {
            for (x, y) in x[0].as_chunks().0.iter().zip(y[0].as_chunks_mut().0) {
                let product = u32::from_le_bytes(*y).wrapping_mul(1_664_525);
                *y = product.wrapping_add(u32::from_le_bytes(*x)).to_le_bytes();
            }
        }
        Ok(())
    }
}
