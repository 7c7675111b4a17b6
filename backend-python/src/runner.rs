//! One function in a session, as a runner.

use std::os::fd::AsRawFd;
use std::path::Path;
use std::time::{Duration, Instant};

use kernmark_core::codes::Code;
use kernmark_core::script::{CheckSetup, Function, ReferenceFacts};
use kernmark_core::{
    Batch, Body, Buffer, BufferId, Cache, Context, Details, Device, DeviceTimes, Error, Examined,
    Overrun, Profiler, Program, Result, Role, Runner, Span, SpanKind, Survey, Tensor, Threading,
    Warning, flush,
};

use kernmark_host::sources;
use kernmark_trace::Trace;

use crate::card::Card;
use crate::contents::Carrier;
use crate::description::{describe, reference_facts};
use crate::link::Link;
use crate::protocol::{self as ask, CardFacts, FirstCall, Opened};
use crate::survey;

/// A first call is slow if it takes this much longer than a later one, and twice as long.
const SLOW_FIRST_CALL: Duration = Duration::from_secs(1);

/// Loading is slow past this, where each session must import the file itself.
const SLOW_LOADING: Duration = Duration::from_secs(5);

/// The range that `_profile.py` puts around each call.
const ITERATION: &str = "kernmark iteration";

/// What a process takes of a card beyond its arrays: its context, and its libraries' kernels.
pub const CONTEXT_BYTES: f64 = 1e9;

pub struct Session {
    pub carrier: Carrier,
    cx: Context,
    pub program: Program,
    pub opened: Opened,
    pub first: Option<(FirstCall, Duration)>,
    /// The quickest iteration after the first.
    pub quickest: Duration,
    is_loading_slow: bool,
    /// Absent where only the host's clock can be read.
    card: Option<Card>,
    /// A profile is taken with no gate, which it would list as a kernel.
    is_recording: bool,
    /// Its counts of compilations and interpreted kernels as its warm-up began, until it is checked again.
    counts: Option<[u64; 2]>,
    /// Of the last batch.
    times: DeviceTimes,
    pub details: Details,
}

impl Session {
    pub fn open(mut link: Link, device: &Device, program: &Program, cx: &Context) -> Result<Self> {
        let request = ask::Open { program: describe(program, Some(device), cx)? };
        let begun = Instant::now();
        let opened = link.ask(request)?;
        link.note_loading(false);
        let clock = opened.facts.filter(|_| opened.has_clock);
        let card = clock.map(|facts| Card::new(facts, program)).transpose()?;
        let mut session = Self {
            carrier: Carrier::new(link),
            cx: cx.clone(),
            program: program.clone(),
            opened,
            first: None,
            quickest: Duration::MAX,
            is_loading_slow: false,
            card,
            is_recording: false,
            counts: None,
            times: DeviceTimes::default(),
            details: Details::default(),
        };
        session.is_loading_slow = begun.elapsed() > SLOW_LOADING;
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
        self.carrier.ask(ask::Record {})?;
        Ok(self)
    }

    fn first_call(&mut self, iterations: u64) -> Result<()> {
        let begun = Instant::now();
        let first = self.carrier.ask(ask::FirstRun { iterations })?;
        self.first = Some((first, begun.elapsed()));
        self.note_facts()
    }

    /// A first call may import more, so this comes after it.
    pub fn note_facts(&mut self) -> Result<()> {
        let (facts, mut files) = self.carrier.ask(ask::Facts {})?;
        // A candidate must not have the command read what it may not, or write in the results.
        let candidate = match &self.program.body {
            Body::Function(function) => function.candidate.as_ref(),
            _ => None,
        };
        if candidate.is_none() || self.details.facts.is_empty() {
            self.details.facts = facts;
        }
        let folder = candidate.and_then(|own| Some(own.canonicalize().ok()?.parent()?.to_owned()));
        let is_beside = |file: &Path| {
            folder
                .as_ref()
                .is_none_or(|own| file.canonicalize().is_ok_and(|file| file.starts_with(own)))
        };
        files.retain(|file| file.is_file() && is_beside(file));
        sources::note(self.cx.scratch(), &files)
    }

    /// Warns of what has happened since its warm-up began.
    fn note_counts(&mut self) -> Result<()> {
        let Some([compiled, interpreted]) = self.counts.take() else { return Ok(()) };
        if self.carrier.ask(ask::Counts {})?[0] > compiled {
            let message = "its code was compiled again while it was warmed up or timed, so its time may hold that, \
                           or be that of eager code";
            self.details.warnings.push(Warning::new(Code::Recompiled, message));
        }
        self.warn_if_interpreted(interpreted)
    }

    /// `before` is the count of interpreted kernels that were not its own.
    pub fn warn_if_interpreted(&mut self, before: u64) -> Result<()> {
        if self.carrier.ask(ask::Counts {})?[1] > before {
            let message =
                "its Triton kernels were only interpreted, so its time says nothing of a card";
            self.details.warnings.push(Warning::new(Code::Interpreted, message));
        }
        Ok(())
    }

    /// Runs the function once, and adds its buffers and what the variants must know.
    fn survey_function(&mut self, survey: &mut Survey) -> Result<()> {
        let inputs = self.opened.inputs.clone();
        let tried = survey::try_once(self, inputs.len(), self.cx.scripting().seed)?;
        let told = self.carrier.ask(ask::Survey {})?;
        survey.buffers = inputs
            .iter()
            .zip(tried.roles)
            .map(|(own, role)| own.buffer(role))
            .collect::<Result<_>>()?;
        (survey.is_random, survey.has_graph) = (tried.is_random, told.has_graph);

        for output in told.returned {
            survey.returned_bytes += output.buffer(Role::Out)?.byte_len() as f64;
            survey.plain_numbers.extend(output.is_plain.then_some(survey.buffers.len()));
            // Its shape may follow the values, so it is each answer's own.
            survey.buffers.push(Buffer::new(&output.name, output.element, Vec::new(), Role::Out)?);
        }
        if !survey.buffers.iter().any(Buffer::is_output) && !told.may_return_nothing {
            let name = self.function().map_or("", |function| &function.variant);
            return Err(Error::invalid(format!(
                "`{name}` returns no array or number and changes no input, so nothing could be verified (with {})",
                self.details.facts.get("interpreter").map_or("", |path| path)
            )));
        }
        let seeded = self.first.iter().flat_map(|(first, _)| first.generators.clone()).collect();
        survey.reference = ReferenceFacts { seeded, ..told.reference };
        // The user's check calls the reference, which would have the usual weights.
        survey.has_other_weights = told.has_other_weights && told.own_check.is_none();
        (survey.weights, survey.opaque, survey.own_check) =
            (told.weights, told.opaque, told.own_check);
        Ok(())
    }
}

impl Runner for Session {
    fn write(&mut self, buffer: BufferId, bytes: &[u8]) -> Result<()> {
        self.program.buffer(buffer, Some(bytes.len()))?;
        self.carrier.write(buffer, bytes)
    }

    fn read(&mut self, buffer: BufferId) -> Result<Tensor> {
        if buffer >= self.opened.inputs.len() {
            self.program.buffer(buffer, None)?;
        }
        self.carrier.read(buffer)
    }

    fn arm(&mut self, batch: Batch) -> Result<()> {
        self.carrier.settled()?;
        if let Some(card) = self.card.as_ref().filter(|_| !self.is_recording) {
            card.capture(self.carrier.settled()?, batch)?;
        }
        if batch.cache == Cache::Warm || batch.iterations == 0 {
            return Ok(());
        }
        let bytes = self.opened.facts.map_or_else(flush::filler_bytes, CardFacts::flush_bytes);
        self.carrier.ask(ask::Flush { byte_count: bytes })
    }

    fn run(&mut self, batch: Batch) -> Result<()> {
        // Stamps that no batch has collected would be taken for this one's.
        self.carrier.link.clock.elapsed_ns();
        self.times = DeviceTimes::default();
        if self.first.is_none() && batch.iterations > 0 {
            return self.first_call(batch.iterations);
        }
        let begun = Instant::now();
        match self.card.as_mut().filter(|_| !self.is_recording) {
            Some(card) => self.times = card.run(self.carrier.settled()?, batch)?,
            None => self.carrier.ask(ask::Run { iterations: batch.iterations })?,
        }
        if batch.iterations > 0 {
            self.quickest = self.quickest.min(begun.elapsed().div_f64(batch.iterations as f64));
        }
        Ok(())
    }

    fn collect(&mut self) -> Result<DeviceTimes> {
        let mut times = self.times;
        times.host_ns = times.host_ns.or_else(|| self.carrier.link.clock.elapsed_ns());
        Ok(times)
    }

    fn guards(&mut self) -> Result<Vec<Overrun>> {
        if self.function().is_some() {
            return Ok(Vec::new());
        }
        let found = self.carrier.ask(ask::Guards {})?;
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
        self.counts = Some(self.carrier.ask(ask::Counts {})?);
        // The harness has pinned this thread, if the session is to be. A refusal only adds noise.
        if let (Some(process), Threading::Threads(1)) =
            (self.carrier.link.process(), self.threading())
        {
            let cores = rustix::thread::sched_getaffinity(None);
            let _ =
                cores.and_then(|cores| rustix::thread::sched_setaffinity(Some(process), &cores));
        }
        let card = self.card.as_mut().filter(|_| !self.is_recording);
        card.map_or(Ok(()), |card| card.classify(self.carrier.settled()?))
    }

    fn survey(&mut self) -> Result<Survey> {
        let mut survey = Survey {
            device: self.opened.card.map_or(0, |card| card + 1),
            has_clock: self.card.is_some(),
            work: ["bytes", "flops"].map(|name| self.opened.work.get(name).copied()),
            ..Survey::default()
        };
        if self.function().is_some() {
            self.survey_function(&mut survey)?;
        }
        if let Some((held, free)) = self.carrier.ask(ask::CardMemory {})? {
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
        self.details.lacks_weights = self.carrier.ask(ask::Expect {
            buffers: program.buffers.clone(),
            reference: reference_facts(program),
        })?;
        Ok(())
    }

    fn draw(&mut self, buffer: BufferId, seed: u64) -> Result<()> {
        self.carrier.ask(ask::Draw { index: buffer, seed })
    }

    fn fault(&mut self) -> Result<Option<String>> {
        self.note_counts()?;
        self.carrier.ask(ask::Fault {})
    }

    fn examine(&mut self) -> Result<Examined> {
        self.carrier.ask(ask::Examine {})
    }

    fn before_check(&mut self, setup: CheckSetup) -> Result<()> {
        if setup == CheckSetup::default() {
            Ok(())
        } else {
            self.carrier.ask(ask::BeforeCheck { setup })
        }
    }
}

impl Profiler for Session {
    fn finish(mut self: Box<Self>) -> Result<Vec<Span>> {
        let (name, calls, has_trace) = self.carrier.ask(ask::Spans {})?;
        if has_trace {
            let file = format!("/proc/self/fd/{}", self.carrier.link.contents.as_raw_fd());
            let spans = Trace::read([file])?.into_profile(ITERATION);
            if !spans.is_empty() {
                return Ok(spans);
            }
        }
        let call = |(iteration, [start_ns, duration_ns]): (u64, [u64; 2])| {
            let mut span = Span::new(&name, SpanKind::Dispatch, duration_ns);
            span.track = "python".into();
            (span.start_ns, span.iteration) = (Some(start_ns), Some(iteration));
            span
        };
        Ok((0..).zip(calls).map(call).collect())
    }
}
