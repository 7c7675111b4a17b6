//! One function in a session, as a runner.

use std::io;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use kernmark_core::codes::Code;
use kernmark_core::script::{Function, Origin, ReferenceFacts, Survey};
use kernmark_core::{
    Batch, Body, Buffer, BufferId, Cache, Context, Details, Device, DeviceTimes, Error, ErrorKind,
    Overrun, Profiler, Program, Result, Role, Runner, Span, Tensor, Threading, Warning, flush,
};

use kernmark_host::sources;

use crate::card::Card;
use crate::description::{describe, reference_facts};
use crate::link::Link;
use crate::protocol::{self as ask, CardFacts, FirstCall, Opened};
use crate::survey;

/// A first call is slow if it takes this much longer than a later one, and twice as long.
const SLOW_FIRST_CALL: Duration = Duration::from_secs(1);

/// Loading is slow past this, where each session must import the file itself.
const SLOW_LOADING: Duration = Duration::from_secs(5);

/// Larger contents are not left in the file that they went through.
const MOST_KEPT_BYTES: usize = 4 << 20;

/// What a process takes of a card beyond its arrays: its context, and its libraries' kernels.
const CONTEXT_BYTES: f64 = 1e9;

pub struct Session {
    link: Link,
    cx: Context,
    program: Program,
    opened: Opened,
    first: Option<(FirstCall, Duration)>,
    /// The quickest iteration after the first.
    quickest: Duration,
    is_loading_slow: bool,
    /// Absent where only the host's clock can be read.
    card: Option<Card>,
    /// A profile is taken with no gate, which it would list as a kernel.
    is_recording: bool,
    /// Of the last batch.
    times: DeviceTimes,
    details: Details,
}

fn no_memory(error: io::Error) -> Error {
    Error::new(ErrorKind::OutOfMemory, format!("cannot share a buffer with Python: {error}"))
}

impl Session {
    pub fn open(device: &Device, program: &Program, cx: &Context) -> Result<Self> {
        let request = ask::Open { program: describe(program, Some(device), cx)? };
        let mut link = Link::open(program, cx)?;
        let begun = Instant::now();
        let opened = link.ask(request)?;
        link.note_loading(false);
        let clock = opened.facts.filter(|_| opened.has_clock);
        let card = clock.map(|facts| Card::new(facts, program)).transpose()?;
        let mut session = Self {
            link,
            cx: cx.clone(),
            program: program.clone(),
            opened,
            first: None,
            quickest: Duration::MAX,
            is_loading_slow: false,
            card,
            is_recording: false,
            times: DeviceTimes::default(),
            details: Details::default(),
        };
        // What a candidate compiles as it loads is kept for its later processes.
        let is_a_problem = session.function().is_some_and(|own| own.origin == Origin::Problem);
        session.is_loading_slow = begun.elapsed() > SLOW_LOADING && !is_a_problem;
        session.go_on_as(program)?;
        Ok(session)
    }

    fn function(&self) -> Option<&Function> {
        match &self.program.body {
            Body::Function(function) => Some(function),
            _ => None,
        }
    }

    pub fn recording(mut self: Box<Self>) -> Result<Box<dyn Profiler>> {
        self.is_recording = true;
        self.link.ask(ask::Record {})?;
        Ok(self)
    }

    fn first_call(&mut self, iterations: u64) -> Result<()> {
        let begun = Instant::now();
        let first = self.link.ask(ask::FirstRun { iterations })?;
        self.first = Some((first, begun.elapsed()));
        self.note_facts()
    }

    /// A first call may import more, so this comes after it.
    fn note_facts(&mut self) -> Result<()> {
        let (facts, files) = self.link.ask(ask::Facts {})?;
        self.details.facts = facts;
        sources::note(self.cx.scratch(), &files)
    }

    fn release(&self, bytes: usize) -> Result<()> {
        if bytes > MOST_KEPT_BYTES {
            self.link.contents.set_len(0).map_err(no_memory)
        } else {
            Ok(())
        }
    }

    /// Runs the function once, and adds its buffers and what the variants must know.
    fn survey_function(&mut self, survey: &mut Survey, is_problem: bool) -> Result<()> {
        let inputs = self.opened.inputs.clone();
        let drawn = inputs.len() - usize::from(is_problem);
        let tried = survey::try_once(self, drawn, self.cx.scripting().seed)?;
        let roles = tried.roles.into_iter().chain([Role::In]);
        survey.buffers =
            inputs.iter().zip(roles).map(|(own, role)| own.buffer(role)).collect::<Result<_>>()?;
        survey.is_random = tried.is_random;

        for output in self.link.ask(ask::Returned {})? {
            survey.returned_bytes += output.buffer(Role::Out)?.byte_len() as f64;
            survey.plain_numbers.extend(output.is_plain.then_some(survey.buffers.len()));
            // Its shape may follow the values, so it is each answer's own.
            survey.buffers.push(Buffer::new(&output.name, output.element, Vec::new(), Role::Out)?);
        }
        if !survey.buffers.iter().any(Buffer::is_output) {
            let name = self.function().map_or("", |function| &function.variant);
            return Err(Error::invalid(format!(
                "`{name}` returns no array or number and changes no input, so nothing could be verified (with {})",
                self.details.facts.get("interpreter").map_or("", |path| path)
            )));
        }
        survey.reference = ReferenceFacts {
            seeded: self.first.iter().flat_map(|(first, _)| first.generators.clone()).collect(),
            operators: if is_problem {
                self.link.ask(ask::ListOperators {})?.used
            } else {
                Vec::new()
            },
            reuses_inputs: self.opened.reuses_inputs,
        };
        Ok(())
    }
}

impl Runner for Session {
    fn write(&mut self, buffer: BufferId, bytes: &[u8]) -> Result<()> {
        self.program.buffer(buffer, Some(bytes.len()))?;
        self.link.contents.write_all_at(bytes, 0).map_err(no_memory)?;
        self.link.ask(ask::Write { index: buffer, byte_count: bytes.len() })?;
        self.release(bytes.len())
    }

    fn read(&mut self, buffer: BufferId) -> Result<Tensor> {
        if buffer >= self.opened.inputs.len() {
            self.program.buffer(buffer, None)?;
        }
        let (element, shape) = self.link.ask(ask::Read { index: buffer })?;
        let length = Buffer::new("", element, shape.clone(), Role::Out)?.byte_len();
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(length).map_err(|error| no_memory(error.into()))?;
        bytes.resize(length, 0);
        self.link.contents.read_exact_at(&mut bytes, 0).map_err(no_memory)?;
        self.release(length)?;
        Tensor::new(element, shape, bytes)
    }

    fn arm(&mut self, batch: Batch) -> Result<()> {
        if let Some(card) = self.card.as_ref().filter(|_| !self.is_recording) {
            card.capture(&mut self.link, batch)?;
        }
        if batch.cache == Cache::Warm || batch.iterations == 0 {
            return Ok(());
        }
        let bytes = self.opened.facts.map_or_else(flush::filler_bytes, CardFacts::flush_bytes);
        self.link.ask(ask::Flush { byte_count: bytes })
    }

    fn run(&mut self, batch: Batch) -> Result<()> {
        // Stamps that no batch has collected would be taken for this one's.
        self.link.clock.elapsed_ns();
        self.times = DeviceTimes::default();
        if self.first.is_none() && batch.iterations > 0 {
            return self.first_call(batch.iterations);
        }
        let begun = Instant::now();
        match self.card.as_mut().filter(|_| !self.is_recording) {
            Some(card) => self.times = card.run(&mut self.link, batch)?,
            None => self.link.ask(ask::Run { iterations: batch.iterations })?,
        }
        if batch.iterations > 0 {
            self.quickest = self.quickest.min(begun.elapsed().div_f64(batch.iterations as f64));
        }
        Ok(())
    }

    fn collect(&mut self) -> Result<DeviceTimes> {
        let mut times = self.times;
        times.host_ns = times.host_ns.or_else(|| self.link.clock.elapsed_ns());
        Ok(times)
    }

    fn guards(&mut self) -> Result<Vec<Overrun>> {
        if self.function().is_some() {
            return Ok(Vec::new());
        }
        let found = self.link.ask(ask::Guards {})?;
        Ok(found.into_iter().map(|(buffer, index)| Overrun::new(buffer, index)).collect())
    }

    fn threading(&self) -> Threading {
        match &self.first {
            Some((first, _)) if first.is_single_threaded => Threading::Threads(1),
            _ => Threading::Unknown,
        }
    }

    fn details(&self) -> Details {
        let mut details = self.details.clone();
        let inputs = self.opened.inputs.iter().flat_map(|input| input.buffer(Role::In));
        details.made_bytes =
            inputs.map(|buffer| buffer.byte_len() as u64).fold(0, u64::saturating_add);
        if let Some(card) = &self.card {
            card.describe(&mut details);
        }
        if let Some((_, first)) = self.first {
            details.first_run_ns = Some(first.as_nanos() as u64);
            let beyond = first.saturating_sub(self.quickest);
            details.is_slow_to_start =
                self.is_loading_slow || beyond > SLOW_FIRST_CALL.max(self.quickest);
        }
        details
    }

    fn into_profiler(self: Box<Self>) -> Result<Option<Box<dyn Profiler>>> {
        self.recording().map(Some)
    }

    fn before_warm_up(&mut self) -> Result<()> {
        // The harness has pinned this thread, if the session is to be. A refusal only adds noise.
        if let (Some(process), Threading::Threads(1)) = (self.link.process(), self.threading()) {
            let cores = rustix::thread::sched_getaffinity(None);
            let _ =
                cores.and_then(|cores| rustix::thread::sched_setaffinity(Some(process), &cores));
        }
        let card = self.card.as_mut().filter(|_| !self.is_recording);
        card.map_or(Ok(()), |card| card.classify(&mut self.link))
    }

    fn survey(&mut self) -> Result<Survey> {
        let mut survey = Survey {
            device: self.opened.card.map_or(0, |card| card + 1),
            has_clock: self.card.is_some(),
            work: ["bytes", "flops"].map(|name| self.opened.work.get(name).copied()),
            ..Survey::default()
        };
        if let Some(origin) = self.function().map(|function| function.origin) {
            self.survey_function(&mut survey, origin == Origin::Problem)?;
        }
        if let Some((held, free)) = self.link.ask(ask::CardMemory {})? {
            // It must also hold the next inputs, while those are drawn.
            let inputs = survey.buffers.iter().filter(|buffer| buffer.is_input());
            let drawn: usize = inputs.map(Buffer::byte_len).sum();
            survey.card_bytes = held as f64 + drawn as f64 + CONTEXT_BYTES;
            survey.free_card_bytes = Some(free.saturating_add(held));
        }
        Ok(survey)
    }

    fn go_on_as(&mut self, program: &Program) -> Result<()> {
        self.program = program.clone();
        self.link.ask(ask::Expect {
            buffers: program.buffers.clone(),
            reference: reference_facts(program),
        })
    }

    fn draw(&mut self, buffer: BufferId, seed: u64) -> Result<()> {
        self.link.ask(ask::Draw { index: buffer, seed })
    }

    fn fault(&mut self) -> Result<Option<String>> {
        self.link.ask(ask::Fault {})
    }

    fn examine(&mut self) -> Result<Option<Warning>> {
        let called = self.link.ask(ask::ListOperators {})?.called;
        let known = reference_facts(&self.program).operators;
        let message = format!(
            "it launches no kernel of its own, and only calls the reference's operators: {}",
            called.join(", ")
        );
        let adds_nothing = !called.is_empty() && called.iter().all(|name| known.contains(name));
        Ok(adds_nothing.then(|| Warning::new(Code::NoOwnKernel, message)))
    }
}

impl Profiler for Session {
    fn finish(mut self: Box<Self>) -> Result<Vec<Span>> {
        let told = self.link.ask(ask::Spans {})?;
        let origin_ns = told.iter().map(|span| span.3).min().unwrap_or(0);
        let span =
            |(name, kind, track, start_ns, duration_ns, iteration): (String, _, _, u64, _, _)| {
                let mut span = Span::new(name, kind, duration_ns);
                span.track = track;
                span.start_ns = Some(start_ns - origin_ns);
                span.iteration = Some(iteration);
                span
            };
        Ok(told.into_iter().map(span).collect())
    }
}
