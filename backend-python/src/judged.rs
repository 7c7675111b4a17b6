//! A problem's reference or a candidate, as a runner. Its clock, inputs and outputs are held from here.
//!
//! Its session is frozen except during a request. A second session, the **source**, runs only the
//! problem's `get_inputs`. One call goes so:
//!
//! 1. The session makes ready, and is frozen. Only then are the inputs written into its memory.
//! 2. The clock starts, and it goes on. It makes the call, and tells where the outputs lie.
//! 3. It is frozen, and the clock stops. The outputs are read before it ever runs again.
//!
//! A card's memory cannot be reached so. There the session itself copies the inputs in, before the
//! clock starts, and the outputs out, after it stops.

use std::collections::BTreeMap;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use kernmark_core::codes::Code;
use kernmark_core::flush::Flusher;
use kernmark_core::script::{CheckSetup, Function, GRADIENT, PASS};
use kernmark_core::{
    Batch, Body, BufferId, Context, Details, Device, DeviceTimes, ElementType, Error, ErrorKind,
    Examined, Profiler, Program, Result, Runner, Survey, Tensor, Threading, Warning,
};
use rustix::process::Signal;

use crate::confine::connect;
use crate::contents::{ALIGNMENT, no_memory};
use crate::description::threads;
use crate::frozen::Frozen;
use crate::link::{Group, Link};
use crate::protocol::{self as ask, FirstCall, Output, Place};
use crate::returned::{self, Returned};
use crate::runner::{CONTEXT_BYTES, Session};
use crate::spared::Spared;

/// The empty calls that the hand-over is measured on.
const EMPTY_CALLS: usize = 25;

/// What a hand-over may take, as a multiple of an empty call's. After a real call the caches are cold.
const HAND_OVER_ROOM: f64 = 1.5;

/// How long a session has run, or may have run, for one call before that call's clock started.
struct OffTheClock {
    /// Before it knew any of the call's secrets.
    between_calls: Duration,
    /// Once it knew one from which it could work ahead.
    informed: Duration,
}

pub struct Judged {
    session: Session,
    source: Session,
    frozen: Frozen,
    /// Of the inputs that lie in the host's memory.
    places: Vec<Option<Place>>,
    /// The inputs of the next call, which the session must not see yet.
    withheld: BTreeMap<BufferId, Vec<u8>>,
    /// On the host, the inputs that are no tensors, as they were last written.
    numbers: BTreeMap<BufferId, Vec<u8>>,
    /// Where a suite's own rule judges it, the inputs of its last call, as they were before it.
    for_the_rule: Option<BTreeMap<BufferId, Vec<u8>>>,
    /// What the session said of the last call, for as long as it has not run since.
    outputs: Option<Result<Vec<Output>, String>>,
    flusher: Flusher,
    /// Whether a backward pass is timed alone, so that its forward pass must come before the clock starts.
    has_lead_up: bool,
    /// A candidate has two sets of input tensors. These are the places of the set that is not in use.
    spare_places: Option<Vec<Option<Place>>>,
    /// For the next call. Like its inputs, this is withheld until then.
    setup: CheckSetup,
    hand_over_ns: u64,
    /// For each call that counts: on the usual inputs, and on the trials. In one mean, the many calls of
    /// either kind would hide work before the others.
    off_the_clock: [Vec<OffTheClock>; 2],
    returned: Returned,
    spared: Spared,
    times: DeviceTimes,
}

impl Judged {
    pub fn open(
        function: &Function,
        device: &Device,
        program: &Program,
        cx: &Context,
    ) -> Result<Self> {
        let mut source = Session::open(Link::open(program, cx, Group::Own)?, device, program, cx)?;
        let link = connect(function, program, cx, &mut source.carrier.link)?;
        let mut session = Session::open(link, device, program, cx)?;
        let places = session.carrier.ask(ask::Places { tracer: std::process::id() })?;
        // Once it has a candidate's code, it could name places where writing the inputs does its work.
        let spare_places = function
            .candidate
            .as_ref()
            .map(|_| session.carrier.ask(ask::SpareInputs {}))
            .transpose()?;
        let frozen =
            Frozen::of(&session.carrier.link, (cx.scripting().memory_bytes / 4.0) as usize)?;
        let (withheld, numbers, outputs, flusher, times) = Default::default();
        let mut judged = Self {
            session,
            source,
            frozen,
            places,
            withheld,
            numbers,
            for_the_rule: function
                .suite
                .as_ref()
                .and(function.candidate.as_ref())
                .map(|_| BTreeMap::new()),
            outputs,
            flusher,
            has_lead_up: function
                .case_axes
                .get(PASS)
                .is_some_and(|own| own.to_string() == "backward"),
            spare_places,
            setup: CheckSetup::default(),
            hand_over_ns: 0,
            off_the_clock: Default::default(),
            returned: Returned::default(),
            spared: Spared::default(),
            times,
        };
        judged.measure_hand_over()?;

        judged.session.note_facts()?;

        // From here on the session may be running a candidate's code.
        let session = &mut judged.session;
        session.carrier.link.note_loading(true);
        session.carrier.link.runs_a_candidate = function.candidate.is_some();
        session.details.advice = session.carrier.ask(ask::Load {})?;
        session.carrier.link.note_loading(false);
        session.details.is_confined = function.candidate.as_ref().map(|_| cx.scripting().confines);
        session.note_facts()?;
        Ok(judged)
    }

    fn measure_hand_over(&mut self) -> Result<()> {
        let mut all = Vec::new();
        for _ in 0..EMPTY_CALLS {
            self.arm(Batch::new(0, Default::default()))?;
            all.push(self.go(0)?);
        }
        all.sort();
        self.hand_over_ns = all[EMPTY_CALLS / 2].mul_f64(HAND_OVER_ROOM).as_nanos() as u64;
        Ok(())
    }

    /// The session, for a request. What it left of its last call can no longer be believed then.
    fn thawed(&mut self) -> &mut Session {
        self.outputs = None;
        &mut self.session
    }

    /// Lets the armed session make its calls. Returns how long it was not frozen.
    fn go(&mut self, iterations: u64) -> Result<Duration> {
        let link = &mut self.session.carrier.link;
        // Stamps that no batch has collected would be taken for this one's.
        link.clock.elapsed_ns();
        link.send(ask::Go {})?;
        let begun = Instant::now();
        link.signal(Signal::CONT);
        let outputs = link.receive()?;
        let ended = self.frozen.freeze(link)?;
        self.outputs = (iterations > 0).then_some(outputs);
        self.warn_if_reordered();
        Ok(ended - begun)
    }

    fn warn_if_reordered(&mut self) {
        let warnings = &mut self.session.details.warnings;
        let mut outputs = self.outputs.iter().flatten().flatten();
        if outputs.any(|own| own.was_reordered)
            && !warnings.iter().any(|own| own.is(Code::OutputReordered))
        {
            let message = "it returns a strided tensor where the reference's is contiguous, so its time holds a copy";
            warnings.push(Warning::new(Code::OutputReordered, message));
        }
    }

    /// Ends the last call as a caller would: by keeping its outputs, or by changing and dropping them.
    fn let_go_of_outputs(&mut self) -> Result<()> {
        let (Some(Ok(outputs)), Some(function)) =
            (self.outputs.take(), kernel_bench_candidate(&self.session.program))
        else {
            return Ok(());
        };
        let is_on_the_host = self.session.opened.card.is_none();
        if is_on_the_host
            && self.returned.keep_or_spoil(&outputs, &function.reference, &self.frozen)?
        {
            self.session.carrier.ask(ask::KeepOutputs {})?;
        }
        Ok(())
    }

    /// Whether a call's seed or plain numbers let it do a part of its work before it has its inputs.
    fn can_work_ahead(&self) -> bool {
        let Body::Function(function) = &self.session.program.body else { return false };
        let has_a_state = function.reference.state.iter().any(|(own, _)| !own.ends_with(".grad"));
        let has_secrets =
            has_a_state || !function.reference.seeded.is_empty() || !self.numbers.is_empty();
        has_secrets && self.session.opened.card.is_none()
    }

    /// Has the session make ready for a call, and returns how long it ran. It is frozen then.
    fn make_ready(&mut self, batch: Batch) -> Result<OffTheClock> {
        let begun = Instant::now();
        let mut seed = None;
        if batch.iterations > 0 {
            let mut setup = std::mem::take(&mut self.setup);
            seed = setup.seed.take();
            self.thawed().carrier.ask(ask::Prepare { setup })?;
        }
        let informed = Instant::now();
        self.hand_over_unplaced()?;
        if self.session.opened.card.is_some() {
            self.thawed().arm(batch)?;
        }
        self.thawed().carrier.ask(ask::Arm { iterations: batch.iterations, seed })?;
        let ended = self.frozen.freeze(&mut self.session.carrier.link)?;
        Ok(match self.can_work_ahead() {
            true => OffTheClock { between_calls: informed - begun, informed: ended - informed },
            false => OffTheClock { between_calls: ended - begun, informed: Duration::ZERO },
        })
    }

    /// Has the session write the inputs that cannot be written from here.
    fn hand_over_unplaced(&mut self) -> Result<()> {
        let unplaced: Vec<_> =
            self.withheld.extract_if(.., |id, _| self.places[*id].is_none()).collect();
        unplaced.iter().try_for_each(|(id, bytes)| self.thawed().write(*id, bytes))?;
        if self.session.opened.card.is_none() {
            self.numbers.extend(unplaced);
        }
        Ok(())
    }

    /// Writes the others, but for those whose names begin so. The session must be frozen.
    fn write_withheld(&mut self, later: Option<&str>) -> Result<()> {
        let buffers = &self.session.program.buffers;
        let is_later = |id: &BufferId| {
            later.zip(buffers.get(*id)).is_some_and(|(name, own)| own.name.starts_with(name))
        };
        let now: Vec<_> = self.withheld.extract_if(.., |id, _| !is_later(id)).collect();
        for (id, bytes) in now {
            if let Some(place) = &self.places[id] {
                let buffer = self.session.program.buffer(id, Some(bytes.len()))?;
                self.frozen.write(place, buffer, &bytes)?;
                self.refuse_if_shared(place, buffer.element, &buffer.shape, &buffer.name)?;
            }
        }
        Ok(())
    }

    /// One page at two addresses would be a copy that costs nothing.
    fn refuse_if_shared(
        &self,
        place: &Place,
        element: ElementType,
        shape: &[usize],
        name: &str,
    ) -> Result<()> {
        let span = self.frozen.span(place, element, shape).filter(|own| !own.is_empty());
        if self.spare_places.is_some() && span.is_some_and(|own| self.frozen.is_shared(own)) {
            let message = format!("it has mapped a file or shared memory over `{name}`");
            return Err(Error::new(ErrorKind::Crashed, message));
        }
        Ok(())
    }

    fn output(&self, name: &str) -> Option<&Output> {
        self.outputs.as_ref()?.as_ref().ok()?.iter().find(|output| output.name == name)
    }
}

impl Runner for Judged {
    fn write(&mut self, buffer: BufferId, bytes: &[u8]) -> Result<()> {
        if buffer >= self.places.len() {
            self.let_go_of_outputs()?;
            return self.thawed().write(buffer, bytes);
        }
        self.withheld.insert(buffer, bytes.to_vec());
        Ok(())
    }

    fn draw(&mut self, buffer: BufferId, seed: u64) -> Result<()> {
        self.source.draw(buffer, seed)?;
        self.withheld.insert(buffer, self.source.read(buffer)?.into_bytes());
        Ok(())
    }

    fn read(&mut self, buffer: BufferId) -> Result<Tensor> {
        let own = &self.session.program.buffer(buffer, None)?.clone();
        if let Some(bytes) = self.withheld.get(&buffer) {
            return Tensor::new(own.element, own.shape.clone(), bytes.clone());
        }
        match (self.places.get(buffer), self.output(&own.name)) {
            (Some(Some(place)), _) => self.frozen.read(place, own.element, &own.shape),
            (None, Some(Output { element, shape, place: Some(place), .. })) => {
                let tensor = self.frozen.read(place, *element, shape)?;
                self.refuse_if_shared(place, *element, shape, &own.name).map(|()| tensor)
            }
            (None, None) => Err(Error::invalid("it has returned nothing to read")),
            _ if self.session.opened.card.is_some() => self.session.read(buffer),
            // A number cannot be changed in place.
            _ => match self.numbers.get(&buffer) {
                Some(bytes) => Tensor::new(own.element, own.shape.clone(), bytes.clone()),
                None => self.source.read(buffer),
            },
        }
    }

    fn arm(&mut self, batch: Batch) -> Result<()> {
        self.let_go_of_outputs()?;
        // Each checked call gets the other set, so that code which keeps a call's tensors is wrong.
        let is_a_check = batch.iterations > 0 && self.setup.seed.is_none();
        if let Some(spare) = self.spare_places.as_mut().filter(|_| is_a_check) {
            std::mem::swap(&mut self.places, spare);
            self.thawed().carrier.ask(ask::MoveInputs {})?;
        }
        if let Some(inputs) = &mut self.for_the_rule {
            inputs.extend(self.withheld.clone());
        }
        let is_a_trial = std::mem::take(&mut self.setup.is_a_timed_trial);
        let mut ran = self.make_ready(batch)?;
        // An empty batch would show the inputs of the next.
        if batch.iterations > 0 {
            if self.has_lead_up {
                self.write_withheld(Some(GRADIENT))?;
                let begun = Instant::now();
                self.session.carrier.ask(ask::LeadUp {})?;
                ran.between_calls += self.frozen.freeze(&mut self.session.carrier.link)? - begun;
            }
            self.write_withheld(None)?;
            if batch.counts {
                self.off_the_clock[usize::from(is_a_trial)].push(ran);
            }
        }
        if self.session.opened.card.is_none() {
            self.flusher.prepare(batch);
        }
        Ok(())
    }

    /// The time is the session's own, which holds no hand-over, unless the clock here shows that to be too short.
    fn run(&mut self, batch: Batch) -> Result<()> {
        let outside = self.go(batch.iterations)?;
        let outside_ns = outside.as_nanos() as u64;
        let told_ns = self.session.carrier.link.clock.elapsed_ns().unwrap_or(outside_ns);
        self.times.host_ns =
            Some(told_ns.clamp(outside_ns.saturating_sub(self.hand_over_ns), outside_ns));
        if batch.iterations == 0 {
            return Ok(());
        }
        if let (true, Some(Ok(outputs)), Body::Function(function)) =
            (batch.counts, &self.outputs, &self.session.program.body)
        {
            self.spared.note_call(outputs, &function.reference, &self.frozen);
        }
        if self.session.first.is_some() {
            self.session.quickest =
                self.session.quickest.min(outside.div_f64(batch.iterations as f64));
        } else {
            let first = FirstCall {
                is_single_threaded: self.frozen.threads() == 1,
                generators: Vec::new(),
            };
            self.session.first = Some((first, outside));
        }
        Ok(())
    }

    fn collect(&mut self) -> Result<DeviceTimes> {
        Ok(self.times)
    }

    fn fault(&mut self) -> Result<Option<String>> {
        match self.malformed().or_else(|| self.misplaced()) {
            None if self.outputs.is_some() => match self.returned.fault(&self.frozen)? {
                None => self.objection_of_its_suite(),
                why => Ok(why),
            },
            why => Ok(why),
        }
    }

    fn threading(&self) -> Threading {
        threads(&self.session.program).map_or(self.session.threading(), Threading::Threads)
    }

    fn details(&self) -> Details {
        let mut details = self.session.details();
        let spared_ns = self.spared.time().as_nanos() as f64;
        details.between_calls_ns = self.mean_ns(|own| own.between_calls).map(|ns| ns + spared_ns);
        let informed_ns = self.mean_ns(|own| own.informed).unwrap_or(0.0);
        details.hand_over_ns = Some(self.hand_over_ns as f64 + informed_ns);
        details
    }

    fn before_warm_up(&mut self) -> Result<()> {
        self.thawed().note_facts()?;
        self.session.before_warm_up()?;
        if let Some(count) = threads(&self.session.program) {
            self.frozen.freeze(&mut self.session.carrier.link)?;
            self.frozen.hold_to_cores(count);
        }
        self.session.warn_if_interpreted(0)
    }

    fn before_check(&mut self, setup: CheckSetup) -> Result<()> {
        self.setup = setup;
        Ok(())
    }

    fn survey(&mut self) -> Result<Survey> {
        let mut survey = self.thawed().survey()?;
        // The source has a context and a set of inputs of its own.
        if let Some((held, _)) = self.source.carrier.ask(ask::CardMemory {})? {
            survey.card_bytes += held as f64 + CONTEXT_BYTES;
        }
        Ok(survey)
    }

    fn go_on_as(&mut self, program: &Program) -> Result<()> {
        self.source.go_on_as(program)?;
        self.thawed().go_on_as(program)
    }

    fn examine(&mut self) -> Result<Examined> {
        let mut told = self.thawed().examine()?;
        told.own_kernel_share = told.own_kernel_share.filter(|share| (0.0..=1.0).contains(share));
        Ok(told)
    }

    fn into_profiler(mut self: Box<Self>) -> Result<Option<Box<dyn Profiler>>> {
        self.hand_over_unplaced()?;
        self.write_withheld(None)?;
        Box::new(self.session).into_profiler()
    }
}

impl Judged {
    /// Has the source, which runs none of the candidate's code, apply the suite's rule to the last call.
    fn objection_of_its_suite(&mut self) -> Result<Option<String>> {
        let Some(inputs) = &self.for_the_rule else { return Ok(None) };
        inputs.iter().try_for_each(|(id, bytes)| self.source.write(*id, bytes))?;
        self.source.carrier.settled()?;
        let (mut outputs, mut offset) = (Vec::new(), 0);
        for id in self.places.len()..self.session.program.buffers.len() {
            let tensor = self.read(id)?;
            self.source
                .carrier
                .link
                .contents
                .write_all_at(tensor.bytes(), offset)
                .map_err(no_memory)?;
            let name = self.session.program.buffers[id].name.clone();
            outputs.push((name, tensor.element(), tensor.shape().to_vec(), offset));
            offset += tensor.bytes().len().next_multiple_of(ALIGNMENT) as u64;
        }
        self.source.carrier.ask(ask::Objection { outputs })
    }

    /// On the usual inputs, or on the trials if that is more.
    fn mean_ns(&self, part: impl Fn(&OffTheClock) -> Duration) -> Option<f64> {
        let kinds = self.off_the_clock.iter().filter(|calls| !calls.is_empty());
        let mean = |calls: &Vec<OffTheClock>| {
            calls.iter().map(&part).sum::<Duration>().as_nanos() as f64 / calls.len() as f64
        };
        kinds.map(mean).reduce(f64::max)
    }

    fn misplaced(&self) -> Option<String> {
        let program = &self.session.program;
        let placed = program.buffers.iter().zip(&self.places);
        let inputs: Vec<_> = placed
            .filter_map(|(own, place)| {
                Some((own, self.frozen.span(place.as_ref()?, own.element, &own.shape)?))
            })
            .collect();
        let outputs = self.outputs.as_ref()?.as_ref().ok()?;
        let reference = &kernel_bench_candidate(program)?.reference;
        returned::misplaced(outputs, &inputs, reference, &self.frozen)
    }

    /// What is wrong with the form of what the last call gave.
    fn malformed(&self) -> Option<String> {
        let is_on_the_host = self.session.opened.card.is_none();
        match self.outputs.as_ref()? {
            Ok(all) => returned::malformed(all, &self.session.program.buffers, is_on_the_host),
            Err(why) => Some(why.clone()),
        }
    }
}

/// A suite's own rule may have a candidate write its answer into an input, or into memory that it is given.
fn kernel_bench_candidate(program: &Program) -> Option<&Function> {
    let Body::Function(function) = &program.body else { return None };
    (function.candidate.is_some() && function.suite.is_none()).then_some(function)
}
