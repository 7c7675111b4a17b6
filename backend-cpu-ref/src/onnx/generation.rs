//! A decoder's stages, each as a plan of tract's.

use std::sync::Arc;

use kernmark_core::flush::Flusher;
use kernmark_core::generation::{Feed, Generation, Stage};
use kernmark_core::{Batch, Details, Error, ErrorKind, Program, Result, Threading};
use kernmark_model::generation::{Engine, EngineMaker, Generator, Phase};
use tract_linalg::multithread::Executor;
use tract_onnx::prelude::*;

use super::convert::{datum_type, failed};
use super::load::{self, File};
use super::threads::{self, within};

pub struct Decoder {
    plan: Generation,
    /// By phase. Each is compiled when it first sees its inputs, since only they tell its shapes.
    states: [Option<TypedSimpleState>; 3],
    threads: usize,
    executor: Executor,
    flusher: Flusher,
}

pub fn generator(program: &Program, plan: &Generation) -> Result<Generator<Decoder>> {
    let (threads, executor) = threads::for_program(program);
    let (states, flusher) = Default::default();
    let decoder = Decoder { plan: plan.clone(), states, threads, executor, flusher };
    let mut generator = Generator::new(program, plan, decoder)?;
    generator.rehearse()?;
    Ok(generator)
}

impl Decoder {
    /// For the later steps, the length of the cache stays open.
    fn compile(&self, phase: Phase, stage: &Stage, inputs: &[&TValue]) -> Result<TypedSimpleState> {
        let switch = stage.inputs.iter().find(|input| input.feed == Feed::HasCache);
        let branch = switch.map(|input| (&*input.name, phase == Phase::Later));
        let mut file = File::read(&stage.path, branch)?;
        if file.operators.contains("MatMulInteger") {
            // A token of distilgpt2 in 8 bits takes it 6 s, so a run would take hours.
            let message =
                "tract is too slow at MatMulInteger to generate with it; use the backend `ort`";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let cached = file.symbol("cached");
        for (input, value) in stage.inputs.iter().zip(inputs) {
            let mut shape: Vec<_> = value.shape().iter().map(|extent| extent.to_dim()).collect();
            let open = match input.feed {
                _ if phase != Phase::Later => None,
                Feed::Mask => Some((1, cached.clone() + 1)),
                Feed::Kept { grows_along: Some(length), .. } => Some((length, cached.clone())),
                _ => None,
            };
            if let Some((index, extent)) = open.filter(|(index, _)| *index < shape.len()) {
                shape[index] = extent;
            }
            file.set_input(&input.name, input.element, shape)?;
        }
        file.compile(stage.outputs.iter().map(|(name, _)| &**name), self.executor.clone())
    }
}

impl Engine for Decoder {
    type Value = TValue;

    fn value(tensor: &kernmark_core::Tensor) -> Result<TValue> {
        let mut own =
            Tensor::zero_dt(datum_type(tensor.element())?, tensor.shape()).map_err(failed)?;
        own.as_bytes_mut().copy_from_slice(tensor.bytes());
        Ok(own.into_tvalue())
    }

    fn look_at(logits: &TValue) -> Result<(Vec<usize>, &[u8])> {
        Ok((logits.shape().to_vec(), logits.as_bytes()))
    }

    fn run(&mut self, phase: Phase, inputs: &[&TValue]) -> Result<Vec<TValue>> {
        let stage =
            phase.of(&self.plan).ok_or_else(|| Error::invalid("the plan has no such stage"))?;
        let state = match self.states[phase as usize].take() {
            Some(state) => state,
            None => self.compile(phase, stage, inputs)?,
        };
        let state = self.states[phase as usize].insert(state);
        let inputs = inputs.iter().copied().cloned().collect();
        Ok(within(&self.executor, || state.run(inputs)).map_err(failed)?.into_vec())
    }

    fn twin(&self) -> Result<EngineMaker<Self>> {
        let plans =
            self.states.each_ref().map(|state| state.as_ref().map(|own| Arc::clone(own.plan())));
        let (plan, threads, executor) = (self.plan.clone(), self.threads, self.executor.clone());
        Ok(Box::new(move || {
            let (mut states, flusher): ([_; 3], _) = Default::default();
            for (state, plan) in states.iter_mut().zip(&plans) {
                *state = plan.as_ref().map(TypedSimpleState::new).transpose().map_err(failed)?;
            }
            Ok(Self { plan, states, threads, executor, flusher })
        }))
    }

    fn arm(&mut self, batch: Batch) -> Result<()> {
        self.flusher.prepare(batch);
        Ok(())
    }

    fn threading(&self) -> Threading {
        Threading::Threads(self.threads)
    }

    fn details(&self) -> Details {
        load::details()
    }
}
