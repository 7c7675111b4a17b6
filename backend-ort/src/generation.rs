//! A decoder's files, each in a session of its own.

use std::collections::HashMap;
use std::path::PathBuf;

use kernmark_core::flush::Flusher;
use kernmark_core::generation::Generation;
use kernmark_core::{
    Batch, Context, Details, Device, Error, ErrorKind, Program, Result, Span, Tensor, Threading,
};
use kernmark_model::generation::{Engine, EngineMaker, Generator, Phase};
use ort::value::DynTensor;

use crate::binding::{Bound, Memory, Unbound};
use crate::session::{self, Loaded};
use crate::{spans, values};

pub struct Decoder {
    stages: Vec<(Phase, Bound)>,
    /// A further caller has none of its own.
    files: Vec<File>,
    plan: Generation,
    memory: Memory,
    device: Device,
    threading: Threading,
    details: Details,
    flusher: Flusher,
}

struct File {
    path: PathBuf,
    loaded: Loaded,
    has_run: bool,
}

pub fn generator(
    device: &Device,
    program: &Program,
    plan: &Generation,
    cx: &Context,
    recording: bool,
) -> Result<Generator<Decoder>> {
    let mut files = Vec::new();
    for path in program.body.files() {
        let loaded = Loaded::new(path, device, program, cx, recording)?;
        files.push(File { path: path.into(), loaded, has_run: false });
    }
    let (memory, mut details) =
        (Memory::of(device, program), session::details(device, program, cx)?);
    let cache = if memory.is_the_hosts() { "in the host's memory" } else { "on the device" };
    details.facts.insert("cache".into(), cache.into());
    let mut decoder = Decoder {
        stages: Vec::new(),
        files,
        plan: plan.clone(),
        memory,
        device: device.clone(),
        threading: session::threading(device, program),
        details,
        flusher: Flusher::default(),
    };
    decoder.stages = bind_all(decoder.unbound()?)?;
    Generator::new(program, plan, decoder)
}

fn bind_all(stages: Vec<(Phase, Unbound)>) -> Result<Vec<(Phase, Bound)>> {
    stages.into_iter().map(|(phase, stage)| Ok((phase, stage.bind()?))).collect()
}

impl Decoder {
    fn unbound(&self) -> Result<Vec<(Phase, Unbound)>> {
        let mut stages = Vec::new();
        for phase in Phase::ALL {
            if let Some(stage) = phase.of(&self.plan)
                && let Some(file) = self.files.iter().find(|file| file.path == stage.path)
            {
                stages.push((phase, Unbound::new(&file.loaded.session, stage, self.memory)?));
            }
        }
        Ok(stages)
    }
}

impl Engine for Decoder {
    type Value = DynTensor;

    fn value(tensor: &Tensor) -> Result<DynTensor> {
        values::to_plain(tensor)
    }

    fn look_at(logits: &DynTensor) -> Result<(Vec<usize>, &[u8])> {
        values::look_at(logits)
    }

    fn run(&mut self, phase: Phase, inputs: &[&DynTensor]) -> Result<Vec<DynTensor>> {
        let path = phase.of(&self.plan).map(|stage| &stage.path);
        for file in self.files.iter_mut().filter(|file| !file.has_run && Some(&file.path) == path) {
            file.has_run = true;
        }
        let stage = self.stages.iter_mut().find(|(own, _)| *own == phase);
        stage.ok_or_else(|| Error::invalid("the plan has no such stage"))?.1.run(inputs)
    }

    fn twin(&self) -> Result<EngineMaker<Self>> {
        let (stages, plan, device) = (self.unbound()?, self.plan.clone(), self.device.clone());
        let (memory, threading) = (self.memory, self.threading);
        Ok(Box::new(move || {
            let (files, details, flusher) = Default::default();
            let stages = bind_all(stages)?;
            Ok(Self { stages, files, plan, memory, device, threading, details, flusher })
        }))
    }

    fn arm(&mut self, batch: Batch) -> Result<()> {
        session::refuse_a_cold_card(&self.device, batch)?;
        self.flusher.prepare(batch);
        Ok(())
    }

    fn after_batch(&mut self) -> Result<()> {
        for file in self.files.iter_mut().filter(|file| file.has_run) {
            self.details.warnings.extend(file.loaded.fallbacks(&self.device)?);
        }
        Ok(())
    }

    fn threading(&self) -> Threading {
        self.threading
    }

    fn details(&self) -> Details {
        self.details.clone()
    }

    /// A layer has the sum of a node's times over all steps of a generation.
    fn into_spans(mut self, generations: u64, steps: u64) -> Result<Vec<Span>> {
        let (mut all, has_several) = (Vec::<Span>::new(), self.files.len() > 1);
        for file in self.files.iter_mut().filter(|file| file.has_run) {
            let stages = self.plan.stages().filter(|stage| stage.path == file.path).count() as u64;
            let runs = if self.plan.later.path == file.path { stages + steps - 2 } else { stages };
            let profile = file.loaded.profile()?;
            if profile.runs().len() as u64 != generations * runs {
                let message =
                    "ONNX Runtime's profile cannot hold so many steps; generate fewer tokens";
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            let mut places = HashMap::new();
            for mut span in profile.spans(&self.device)? {
                span.iteration = span.iteration.map(|run| run / runs);
                span.start_ns = None;
                if has_several {
                    let stem = file.path.file_stem().unwrap_or_default().display();
                    span.name = format!("{stem}: {}", span.name);
                }
                let place = *places.entry((span.iteration, span.name.clone())).or_insert(all.len());
                match all.get_mut(place) {
                    Some(sum) => spans::add(sum, &span),
                    None => all.push(span),
                }
            }
        }
        all.sort_by_key(|span| span.iteration);
        Ok(all)
    }
}
