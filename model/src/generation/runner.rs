//! The loop as a runner, whose iteration is one whole generation.

use std::collections::VecDeque;

use kernmark_core::generation::Generation;
use kernmark_core::{
    Batch, Buffer, BufferId, Client, Details, DeviceTimes, Error, Profiler, Program, Result,
    Runner, Span, Tensor, Threading,
};

use super::engine::Engine;
use super::steps::{Made, Request};

/// The times of so many steps are kept, or of one generation if that has more.
const MOST_KEPT_STEPS: usize = 20_000;

/// Runs a [`Generation`] on an engine.
pub struct Generator<E> {
    engine: E,
    request: Request,
    made: Made,
    /// Whether an input has been written since `made` was.
    is_stale: bool,
    generations: u64,
    /// Of the latest generations that counted.
    steps_ns: VecDeque<Vec<u64>>,
}

impl<E: Engine> Generator<E> {
    /// `engine` must have loaded `plan`, which is the program's body.
    pub fn new(program: &Program, plan: &Generation, engine: E) -> Result<Self> {
        let zeros = |buffer: &Buffer| Tensor::from_bits(buffer.element, buffer.shape.clone(), || 0);
        let inputs: Vec<_> =
            program.buffers.iter().filter(|own| own.is_input()).map(zeros).collect();
        let logits_type = program.buffer(inputs.len(), None)?.element;
        let request = Request { plan: plan.clone(), inputs, takes_own_tokens: false, logits_type };
        let (made, steps_ns) = Default::default();
        Ok(Self { engine, request, made, is_stale: true, generations: 0, steps_ns })
    }

    /// Runs each stage once, for an engine that compiles a stage when it first sees its inputs.
    pub fn rehearse(&mut self) -> Result<()> {
        let mut request = self.request.clone();
        let [batch, steps] = request.extents();
        let tokens = &mut request.inputs[request.plan.tokens];
        *tokens = Tensor::from_bits(tokens.element(), vec![batch, steps.min(2)], || 0);
        request.generate(&mut self.engine, &mut Made::default())
    }

    fn generate(&mut self) -> Result<()> {
        self.request.generate(&mut self.engine, &mut self.made)?;
        self.is_stale = false;
        self.generations += 1;
        Ok(())
    }

    fn keep_times(&mut self) {
        if self.steps_ns.len() * self.made.steps_ns.len() >= MOST_KEPT_STEPS {
            self.steps_ns.pop_front();
        }
        self.steps_ns.push_back(self.made.steps_ns.clone());
    }
}

impl<E: Engine> Runner for Generator<E> {
    fn write(&mut self, id: BufferId, bytes: &[u8]) -> Result<()> {
        let input = self.request.inputs.get_mut(id);
        let input = input.ok_or_else(|| Error::invalid("an output cannot be written"))?;
        *input = Tensor::new(input.element(), input.shape().to_vec(), bytes.to_vec())?;
        if id == self.request.plan.tokens {
            self.request.takes_own_tokens = false;
        }
        self.is_stale = true;
        Ok(())
    }

    /// The prompt alone decides the tokens, so they need no seed.
    fn draw(&mut self, id: BufferId, _seed: u64) -> Result<()> {
        if id != self.request.plan.tokens {
            return Err(Error::invalid("a decoder makes only its tokens"));
        }
        self.request.takes_own_tokens = true;
        self.is_stale = true;
        Ok(())
    }

    fn read(&mut self, id: BufferId) -> Result<Tensor> {
        if id == self.request.plan.tokens && self.request.takes_own_tokens {
            if self.is_stale {
                self.generate()?;
            }
            return Ok(self.made.top_tokens(&self.request));
        }
        self.request.inputs.get(id).cloned().map_or_else(|| self.made.logits(&self.request), Ok)
    }

    fn arm(&mut self, batch: Batch) -> Result<()> {
        self.engine.arm(batch)
    }

    fn run(&mut self, batch: Batch) -> Result<()> {
        for _ in 0..batch.iterations {
            self.generate()?;
            if batch.counts {
                self.keep_times();
            }
        }
        Ok(())
    }

    fn collect(&mut self) -> Result<DeviceTimes> {
        if self.generations > 0 {
            self.engine.after_batch()?;
        }
        Ok(DeviceTimes::default())
    }

    fn client(&mut self) -> Result<Client> {
        let (twin, request) = (self.engine.twin()?, self.request.clone());
        Ok(Box::new(move |goes_on| {
            let (mut engine, mut made) = (twin()?, Made::default());
            loop {
                request.generate(&mut engine, &mut made)?;
                if !goes_on() {
                    return Ok(());
                }
            }
        }))
    }

    fn threading(&self) -> Threading {
        self.engine.threading()
    }

    fn details(&self) -> Details {
        let mut details = self.engine.details();
        details.steps_ns = self.steps_ns.iter().cloned().collect();
        details
    }
}

impl<E: Engine> Profiler for Generator<E> {
    fn finish(self: Box<Self>) -> Result<Vec<Span>> {
        let [_, steps] = self.request.extents();
        self.engine.into_spans(self.generations, steps as u64)
    }
}
